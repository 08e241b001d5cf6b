from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from review.handmade import KINDS, linear_term, make_frame, make_model

from rulemill import SR4FitRegressor
from rulemill.model import RuleEnsemble, Scorer, Term
from rulemill.model.formatting import distinct
from rulemill.model.program import output_names
from rulemill.table import Column

FRAME = make_frame().set_axis(range(1000, 1400))


@pytest.mark.parametrize("kind", ["identity", "log", "logit"])
def test_contributions_sum_to_the_score(kind):
    model = make_model(kind)
    parts = model.explain(FRAME)
    assert list(parts) == ["intercept", *(term.label for term in model.terms)]
    assert parts.index.equals(FRAME.index)
    np.testing.assert_allclose(parts.sum(axis=1), model.scores(FRAME)[:, 0], atol=1e-12)
    fired = FRAME["income"].isna()
    np.testing.assert_array_equal(parts["income is missing"], fired * model.terms[3].weights[0])


@pytest.mark.parametrize("kind", ["softmax", "one-vs-rest"])
def test_each_class_has_its_own_contributions(kind):
    model = make_model(kind)
    parts = model.explain(FRAME)
    sums = np.column_stack([parts[label].sum(axis=1) for label in model.classes])
    np.testing.assert_allclose(sums, model.scores(FRAME), atol=1e-12)


def test_a_list_names_the_first_rule_that_holds():
    model = make_model("list")
    first = np.column_stack([model.term_values(FRAME), np.ones(len(FRAME))]).argmax(axis=1)
    labels = np.array([*(term.label for term in model.terms), "otherwise"])[first].tolist()
    decided = model.explain(FRAME)
    assert decided["rule"].tolist() == model.reasons(FRAME)["reason_1"].tolist() == labels
    assert decided["position"].tolist() == first.tolist()
    assert decided["prediction"].tolist() == model.predict(FRAME).tolist()
    favouring = model.reasons(FRAME, toward="a")["reason_1"].notna()
    assert favouring.tolist() == (model.predict(FRAME) == "a").tolist()


@pytest.mark.parametrize(
    ("toward", "strength"), [(None, abs), ("good", np.positive), ("bad", np.negative)]
)
def test_reasons_are_the_largest_departures_from_the_average(toward, strength):
    model = make_model("logit")
    parts = model.explain(FRAME).drop(columns="intercept")
    departures = parts - parts.mean()
    by_column = pd.DataFrame(0.0, FRAME.index, FRAME.columns)
    for term in model.terms:
        fails = pd.DataFrame({it.name: False for it in term.columns}, FRAME.index)
        for test in term.conditions:
            fails[test.column.name] |= (
                Scorer([Term((test,))], model.columns, True).values(FRAME)[:, 0] == 0
            )
        blamed = fails.where(fails.any(axis=1), True, axis=0)
        by_column[list(blamed)] += blamed.mul(departures[term.label] / blamed.sum(axis=1), axis=0)
    given = model.reasons(FRAME, 4, toward=toward)
    for row, effects in by_column.iterrows():
        ranked = strength(effects).loc[lambda sizes: sizes > 1e-12].nlargest(4)
        assert given.loc[row].count() == 2 * len(ranked)
        facts = given.loc[row].filter(like="reason").dropna()
        assert len({fact.split(" is ")[0] for fact in facts}) == len(ranked)
        for rank, (fact, size) in enumerate(zip(facts, ranked, strict=True), 1):
            name, value = fact.split(" is ")
            assert given.loc[row, f"effect_{rank}"] == pytest.approx(effects[name])
            assert strength(effects[name]) == pytest.approx(size)
            cell = FRAME.loc[row, name]
            if pd.isna(cell) or name in ("income", "ratio"):
                assert value == "missing" if pd.isna(cell) else float(value) == pytest.approx(cell)


@pytest.mark.parametrize("toward", [None, "a"])
def test_multiclass_effects_add_up_to_the_class_lead_over_its_average(toward):
    model = make_model("softmax")
    leads = np.log(model.predict_proba(FRAME))
    leads -= leads.mean(axis=1, keepdims=True)
    chosen = leads.argmax(axis=1) if toward is None else 1
    expected = (leads - leads.mean(axis=0))[np.arange(len(FRAME)), chosen]
    effects = model.reasons(FRAME, 10, toward=toward).filter(like="effect")
    if toward is None:
        np.testing.assert_allclose(effects.sum(axis=1), expected, atol=1e-9)
    else:
        assert effects.min(axis=None) > 0
        assert (effects.sum(axis=1) >= expected - 1e-9).all()


@pytest.mark.parametrize("kind", KINDS)
def test_any_frame_no_rows_and_no_terms(kind):
    model = make_model(kind)
    other = pl.from_pandas(FRAME.astype({"grade": float}).drop(columns="region").iloc[:, ::-1])
    pd.testing.assert_frame_equal(model.reasons(other), model.reasons(FRAME).reset_index(drop=True))
    assert len(model.explain(FRAME[:0])) == len(model.reasons(FRAME[:0])) == 0
    empty = replace(model, terms=())
    assert len(empty.explain(FRAME)) == len(empty.reasons(FRAME)) == len(FRAME)


def test_an_array_goes_by_position_and_a_column_may_be_called_intercept():
    columns = Column("x0", "number"), Column("intercept", "number")
    term = linear_term(columns[1], 0.0, 9.0, 0.0, (2.0,), 1.0, 1.0)
    fields = {"named": False, "target": "y", "classes": None, "link": "identity"}
    model = RuleEnsemble(**fields, columns=columns, intercept=(5.0,), terms=(term,))
    assert model.explain([[7, 3]]).iloc[0].to_dict() == {"intercept_2": 5, "intercept": 6}
    assert model.reasons([[7, 3]], 1).iloc[0].tolist() == ["intercept is 3", 4]
    assert model.reasons([[7, 3]], 1, toward="lower").isna().all(axis=None)


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("logit", {"n": 0}, "number of reasons"),
        ("logit", {"n": 2.5}, "number of reasons"),
        ("logit", {"toward": "fair"}, "not a class"),
        ("identity", {"toward": "up"}, "'higher' or 'lower'"),
    ],
)
def test_bad_options_are_named(kind, options, message):
    with pytest.raises(ValueError, match=message):
        make_model(kind).reasons(FRAME, **options)


def test_names_that_differ_only_in_case_are_numbered():
    assert output_names(make_model("identity").classes) == ["prediction"]
    assert output_names(make_model("logit", [False, True]).classes) == [
        "prediction",
        "p_false",
        "p_true",
    ]
    assert distinct(["ab", "AB", "ab_2", "Ab"]) == ["ab", "AB_3", "ab_2", "Ab_4"]


def test_reasons_of_many_rows_are_those_of_each_part(rng):
    X = pd.DataFrame(rng.normal(size=(40_000, 4)) * [1e-6, 1, 1e3, 1e18], columns=[*"abcd"])
    model = SR4FitRegressor().fit(X[:2000], (X[:2000] / X.std()).sum(axis=1)).model_
    whole = model.reasons(X, 5)
    parts = pd.concat(model.reasons(X[at : at + 7001], 5) for at in range(0, len(X), 7001))
    pd.testing.assert_frame_equal(whole.astype(object), parts.astype(object))
    assert whole["reason_5"].isna().all()
    for row, fact in whole["reason_1"][::50].items():
        name, value = fact.split(" is ")
        assert float(value) == pytest.approx(X[name][row], rel=0.005, abs=0)


def test_two_values_may_be_spelled_alike():
    X = pd.DataFrame({"state": np.resize(np.array(["missing", "found", None]), 300)})
    model = SR4FitRegressor().fit(X, np.resize([1.0, 5.0, -4.0], 300)).model_
    reasons = model.reasons(X[:3], 2)
    assert reasons["reason_1"].tolist() == [
        f"state is {it}" for it in ("missing", "found", "missing")
    ]
    assert reasons["reason_2"].isna().all()
