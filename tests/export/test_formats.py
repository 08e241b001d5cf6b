"""What is particular to ONNX, PMML and the workbook."""

import zipfile
from dataclasses import replace

import numpy as np
import onnx
import openpyxl
import pandas as pd
import pytest
from export.engines import (
    ENGINES,
    as_in_a_sheet,
    convert,
    fill_workbook,
    load_in_jpmml,
    run_onnx,
    run_workbook,
)
from lxml import etree
from review.handmade import HOSTILE, KINDS, additive, cuts_at, make_frame, make_model
from tables import loans, target_for

from rulemill import ScorecardClassifier, SR4FitClassifier, fit_many
from rulemill.cli import main
from rulemill.model import Term
from rulemill.model.scorecard import Scorecard


@pytest.fixture(scope="module")
def table():
    X, score = loans(2000)
    return X, target_for("binary", score + np.random.default_rng(0).logistic(size=2000))


@pytest.mark.parametrize("kind", KINDS)
def test_onnx_has_named_inputs_and_only_old_plain_operators(kind, tmp_path):
    model = make_model(kind)
    model.export(tmp_path / "model.onnx")
    saved = onnx.load(tmp_path / "model.onnx")
    assert {it.name for it in saved.graph.input} == {it.name for it in model.used_columns}
    assert saved.ir_version == 7
    operators = {node.op_type for node in saved.graph.node}
    assert operators.isdisjoint({"Sigmoid", "LinearRegressor", "TreeEnsembleRegressor"})
    assert onnx.TensorProto.FLOAT not in {it.data_type for it in saved.graph.initializer}


def test_onnx_keeps_tiny_probabilities_and_follows_groups(table, tmp_path):
    frame, model = make_frame(20), replace(make_model("logit"), intercept=(-300.0,))
    found = run_onnx(model, frame, tmp_path / "model.onnx", None)["p_good"]
    np.testing.assert_allclose(found, model.predict_proba(frame)[:, 1], rtol=1e-12)
    X, y = table
    fits = fit_many(SR4FitClassifier(max_terms=3), X.assign(y=y), target="y", by="region")
    found = run_onnx(fits, X, tmp_path / "groups.onnx", None)
    assert found["prediction"].tolist() == fits.predict(X).tolist()
    for ending in ("pmml", "xlsx"):
        with pytest.raises(ValueError, match="holds one model"):
            fits.export(tmp_path / f"groups.{ending}")


@pytest.mark.parametrize("ending", ENGINES)
@pytest.mark.parametrize("classes", [[False, True], [-1, 7], [0.5, 2.0]], ids=str)
def test_labels_keep_their_type(ending, classes, tmp_path):
    frame, model = as_in_a_sheet(make_frame(40)), make_model("list", classes)
    found = ENGINES[ending](model, frame, tmp_path / f"model.{ending}", None)["prediction"]
    assert found.tolist() == model.predict(frame).tolist()
    assert found.dtype.kind == model.classes.dtype.kind or ending == "xlsx"


@pytest.mark.parametrize("ending", ENGINES)
def test_an_input_named_as_an_output_numbers_the_output(ending, tmp_path):
    frame = pd.DataFrame({"prediction": [1.0, 3.0]})
    found = ENGINES[ending](additive(frame, cuts_at([2])), frame, tmp_path / f"m.{ending}", None)
    assert found.to_dict("list") == {"prediction_2": [1, 0]}


@pytest.mark.parametrize(
    ("ending", "values", "test", "cause"),
    [
        *(
            (it, [2**53 + 1, 3], ("in", (2**53 + 1,), False), "no double is")
            for it in ("onnx", "pmml", "xlsx")
        ),
        ("xlsx", [10**15 + 1, 3], ("in", (10**15 + 1,), False), "keeps 15 digits"),
        ("pmml", ["a\x01b", "c"], ("in", ("a\x01b",), False), "XML cannot hold"),
        ("xlsx", [0.0, 1.0], ("<=", 5e-324, False), "cannot hold the number"),
    ],
)
def test_what_a_format_cannot_express_is_refused(ending, values, test, cause, tmp_path):
    frame = pd.DataFrame({"x": values}, dtype="category" if test[0] == "in" else None)
    with pytest.raises(ValueError, match=cause):
        additive(frame, [test]).export(tmp_path / f"model.{ending}")
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("engine", ["pmml", "jpmml"])
def test_a_pmml_bedside_score_gives_the_models_reasons(table, engine, tmp_path):
    card = ScorecardClassifier(max_conditions=1, pos_label="bad").fit(*table).model_
    X = table[0][:200]
    found = ENGINES[engine](card, X, tmp_path / "card.pmml", None, everything=True)
    assert etree.parse(tmp_path / "card.pmml").find("{*}Scorecard") is not None
    assert found["total"].tolist() == card.points(X).tolist()
    reasons = card.reasons(X, 1, toward="bad")["reason_1"].dropna()
    assert found["reason_1"][reasons.index].tolist() == [it.split()[0] for it in reasons]


@pytest.mark.parametrize("engine", ["pmml", "jpmml"])
@pytest.mark.parametrize("missing", ["fitted", "neutral"])
def test_a_pmml_credit_scorecard_gives_the_same_reasons_and_no_more(missing, engine, tmp_path):
    X, score = loans(3000)
    X["age"] = X["age"].mask(X.index % 9 == 0, -1)
    y = target_for("binary", score + np.random.default_rng(0).logistic(size=len(X)))
    settings = {"pos_label": "bad", "missing": missing, "special_values": {"age": [-1]}}
    card, X = ScorecardClassifier(pdo=20, **settings).fit(X, y).model_, X[:300]
    found = ENGINES[engine](card, X, tmp_path / "card.pmml", None, everything=True)
    assert found["total"].tolist() == card.points(X).tolist()
    reasons = card.reasons(X, 3)
    assert reasons["reason_3"].isna().any()
    for rank in ("reason_1", "reason_2", "reason_3"):
        expected = reasons[rank].astype(object).fillna("").str.partition(" is ")[0]
        assert found[rank].fillna("").tolist() == expected.tolist()


@pytest.mark.parametrize("engine", ["pmml", "jpmml"])
@pytest.mark.parametrize("step", [0.3, -0.3])
def test_a_pmml_scorecard_shares_an_interaction_among_its_columns(step, engine, tmp_path):
    frame, model = make_frame(200), make_model("logit")
    rules = [it.conditions for it in model.terms[:8]]
    rules = [*rules[:4], rules[0] + rules[1][:1], rules[7]]
    terms = [
        Term(rule, 0.1 + 0.07 * at, weights=(step * points,), outcome=(0.5, 0.5))
        for at, (rule, points) in enumerate(zip(rules, [3, -5, 7, 2, 11, -4], strict=True))
    ]
    card = Scorecard(
        **{name: getattr(model, name) for name in ("columns", "named", "target", "classes")},
        link="logit",
        intercept=(0.0,),
        terms=tuple(terms),
        step=step,
    )
    found = ENGINES[engine](card, frame, tmp_path / "card.pmml", None, everything=True)
    assert found["total"].tolist() == card.points(frame).tolist()
    reasons = card.reasons(frame, 9, toward="good")
    for row, own in reasons.iterrows():
        pairs = own.dropna().to_numpy().reshape(-1, 2)
        effects = {reason.partition(" is ")[0]: effect for reason, effect in pairs}
        # Columns of equal effect may come in either order.
        named = found.loc[row, ["reason_1", "reason_2", "reason_3"]][: len(effects)]
        assert [effects[it] for it in named] == pytest.approx([*effects.values()][:3])


def test_jpmml_takes_empty_text_as_missing_and_refuses_other_text(tmp_path):
    model = additive(pd.DataFrame({"x": ["1.5%", "3%"]}), [(">", 2.0, True)])
    engine = load_in_jpmml(model, tmp_path / "model.pmml")
    assert [engine.evaluate({"x": it})["prediction"] for it in ("", "NaN", "1.5")] == [1, 1, 0]
    with pytest.raises(Exception, match="ValueCheckException"):
        engine.evaluate({"x": "1.5%"})


def test_pmml_uses_no_function_that_came_after_its_version(tmp_path):
    make_model("softmax").export(tmp_path / "model.pmml")
    functions = set(etree.parse(tmp_path / "model.pmml").xpath("//@function"))
    assert "trimBlanks" in functions
    assert "stringLength" not in functions


def test_a_percentage_counts_as_the_workbook_shows_it(tmp_path):
    model = additive(pd.DataFrame({"x": ["1.5%", "30%"]}), cuts_at([17.74]), linear=[1.0])
    path = tmp_path / "model.xlsx"
    fill_workbook(model, pd.DataFrame({"x": [0.1774, 17.74, "17.74%"]}), path)
    book = openpyxl.load_workbook(path)
    book["Score"]["B2"].number_format = "0.00%"
    book.save(path)
    sheet = openpyxl.load_workbook(convert(path, "xlsx"), data_only=True)["Score"]
    assert [it.value for it in sheet["C"][1:]] == [pytest.approx(18.74)] * 2 + ["#N/A"]


def test_a_list_is_a_pmml_rule_set(tmp_path):
    make_model("list").export(tmp_path / "list.pmml")
    rules = etree.parse(tmp_path / "list.pmml").findall("{*}RuleSetModel/{*}RuleSet/{*}SimpleRule")
    assert len(rules) == len(make_model("list").rules)


@pytest.mark.parametrize("kind", ["logit", "list"])
def test_the_workbook_shows_each_terms_share_or_the_deciding_rule(kind, tmp_path):
    frame, model = as_in_a_sheet(make_frame(80)), make_model(kind)
    found = run_workbook(model, frame, tmp_path / "model.xlsx", None, everything=True)
    explained = model.explain(frame)
    if kind == "list":
        assert found["rule"].iloc[:, 0].tolist() == (explained["position"] + 1).tolist()
    else:
        shares = found.iloc[:, 3 : 3 + len(model.terms)]
        assert list(shares) == list(explained)[1:]
        np.testing.assert_allclose(shares, explained.iloc[:, 1:], atol=1e-12)


def test_users_text_is_in_no_formula_and_the_sheet_is_blank_until_typed_in(tmp_path):
    model, path = make_model("softmax", HOSTILE), tmp_path / "model.xlsx"
    model.export(path)
    with zipfile.ZipFile(path) as parts:
        sheets = [
            etree.fromstring(parts.read(it)) for it in parts.namelist() if "sheets/sheet" in it
        ]
    formulas = "".join(it.text for sheet in sheets for it in sheet.iter("{*}f"))
    assert "EXACT" in formulas
    assert not any(text in formulas for text in ["1+1", "DROP", "script", "frac"])
    book = openpyxl.load_workbook(convert(path, "xlsx"), data_only=True)
    assert not any(cell for row in book["Score"].iter_rows(2, values_only=True) for cell in row)
    shown = [row[0] for row in book["Model"].iter_rows(values_only=True)]
    assert all(term.describe() in shown for term in model.terms)


def test_a_word_among_numbers_is_an_error_in_the_workbook(tmp_path):
    model = additive(pd.DataFrame({"x": [1.0, 3.0]}), [("<=", 2.0, False), (">", 2.0, True)])
    typed = pd.DataFrame({"x": [0, None, " ", "many"]}, dtype=object)
    found = run_workbook(model, typed, tmp_path / "model.xlsx", None)
    assert found["prediction"].tolist() == [1, 2, 2, "#N/A"]


@pytest.mark.parametrize("ending", ["onnx", "pmml", "sql"])
def test_the_command_writes_what_the_library_does(ending, tmp_path):
    model, saved = make_model("logit"), tmp_path / "model.json"
    model.save(saved)
    model.export(tmp_path / f"a.{ending}")
    with pytest.raises(SystemExit) as stop:
        main(["export", str(saved), "-o", str(tmp_path / f"b.{ending}")])
    assert not stop.value.code
    assert (tmp_path / f"a.{ending}").read_bytes() == (tmp_path / f"b.{ending}").read_bytes()
