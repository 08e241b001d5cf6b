"""The peers' rules are checked by evaluating them, apart from the code that read them."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.special import logit
from sklearn.base import clone
from sklearn.tree import DecisionTreeRegressor

from rulemill.evaluate import MODELS, Clause, compare, make_model, read_rules
from rulemill.evaluate.peers.lists import pessimistic_errors

pytestmark = pytest.mark.filterwarnings("ignore")  # the peers' own

QUICK = {"rulefit": {"cv": False, "n_estimators": 8, "max_rules": 8}, "sirus": {"num_trees": 60}}
QUICK |= {"forest": {"n_estimators": 20}, "ebm": {"max_rounds": 200, "interactions": 0}}
QUICK |= {"mars": {"max_terms": 7, "max_degree": 1}, "fastrisk": {"k": 2}}
PEERS = [name for name in MODELS if not name.startswith(("sr4fit", "neurorule"))]


def table(n_rows=240):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "age (years)": rng.integers(20, 70, n_rows).astype(float),
            "region": rng.choice(["N", "E", "S"], n_rows),
            "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.permutation(n_rows), "D"),
            "member": rng.random(n_rows) < 0.5,
        }
    )
    level = (X["age (years)"] > 45).astype(int) + (X["region"] == "N")
    X.loc[::25, "age (years)"] = np.nan
    X.loc[3::40, "region"] = None
    return X, level


X, LEVEL = table()
TARGETS = {
    "binary": LEVEL.map({0: "no", 1: "yes", 2: "yes"}),
    "multiclass": LEVEL.map({0: "low", 1: "mid", 2: "high"}),
    "regression": LEVEL * 1000.0 + np.random.default_rng(1).normal(0, 50, len(X)),
}


def peer(name, task):
    return make_model(name, task, **QUICK.get(name, {}))


def fitted(name, task):
    model = peer(name, task)
    if "estimator__random_state" in model.get_params():
        model.set_params(estimator__random_state=0)
    return model.fit(X, TARGETS[task])


def value_of(clause):
    cells = X[clause.column]
    if clause.column == "joined":
        cells = (cells - pd.Timestamp(0)) / pd.Timedelta(microseconds=1)
    if clause.operator == "linear":
        return cells.fillna(cells.quantile(0.5, interpolation="lower"))
    if clause.operator.startswith("hinge"):
        beyond = value_of(clause._replace(operator="linear")) - clause.value
        return (beyond if clause.operator == "hinge >" else -beyond).clip(lower=0)
    if clause.operator in ("in", "not in"):
        meets = cells.isin(clause.value) == (clause.operator == "in")
    elif clause.operator in (">", "<="):
        meets = (cells > clause.value) == (clause.operator == ">")
    else:
        meets = cells.isna() == (clause.operator == "is missing")
    return meets.where(cells.notna(), clause.missing)


def matrix_of(rules):
    return np.column_stack([np.prod([*map(value_of, rule)], axis=0) for rule in rules]).astype(
        float
    )


@pytest.mark.parametrize("task", TARGETS)
@pytest.mark.parametrize("name", PEERS)
def test_every_peer_learns_a_table_of_text_dates_and_gaps(name, task):
    if peer(name, task) is None:
        assert (name, task) in {(it, "regression") for it in ("c45", "ripper", "fastrisk")}
        return
    row = compare({name: peer(name, task)}, {"t": (X, TARGETS[task])}, trials=1).iloc[0]
    assert row["status"] == "ok", row["error"]
    assert row["r2"] > 0.6 if task == "regression" else row["auc"] > 0.8
    assert (row["rules"] > 0) == (name not in ("forest", "svm", "linear", "xgboost", "ebm"))


@pytest.mark.parametrize("name", ["tree", "rulefit", "figs", "sirus", "mars"])
def test_the_rules_read_out_span_the_predictions(name):
    model = fitted(name, "regression")
    design = np.column_stack([np.ones(len(X)), matrix_of(read_rules(model))])
    design /= np.abs(design).max(axis=0)
    predicted = model.predict(X)
    assert design @ np.linalg.lstsq(design, predicted)[0] == approx(predicted, abs=0.01)


def test_a_risk_scores_rules_span_its_log_odds():
    model = fitted("fastrisk", "binary")
    design = np.column_stack([np.ones(len(X)), matrix_of(read_rules(model))])
    total = model.parts_[0].decision_function(model._encode(X))
    assert design @ np.linalg.lstsq(design, total)[0] == approx(total)


def test_values_count_weights_cuts_categories_and_bounds():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"x": rng.random(2000), "z": rng.random(2000)})
    rows["kind"] = rng.choice([*"abcde"], 2000)
    y = 3 * rows.x + ((rows.z > 0.5) & rows.kind.isin(["a", "b"])) * 4 + rng.normal(-9, 0.1, 2000)
    row = compare(["sr4fit"], {"t": (rows, y)}, trials=1).iloc[0]
    assert (row["rules"], row["values"]) == (2, (1 + 2) + (1 + 1 + 2))


def test_rulefit_gives_the_sigmoid_of_its_score():
    model = fitted("rulefit", "binary")
    distorted = model.parts_[0].predict_proba(model._encode(X))[:, 1]
    assert 2 * logit(model.predict_proba(X)[:, 1]) - 1 == approx(logit(distorted))


def test_c45_leaves_part_the_rows_and_pruning_drops_some():
    model = fitted("c45", "multiclass")
    leaves = matrix_of(read_rules(model))
    assert (leaves.sum(axis=1) == 1).all()
    assert (pd.Series(model.predict(X)).groupby(leaves.argmax(axis=1)).nunique() == 1).all()
    assert 3 <= leaves.shape[1] < model.estimator_.complexity_ + 1


def test_pessimistic_errors_solve_the_binomial_limit():
    assert pessimistic_errors(0, 6) == approx(6 * (1 - 0.25 ** (1 / 6)))
    assert pessimistic_errors(1, 2) == approx(2 * 0.75**0.5)


def test_ripper_predicts_as_wittgenstein_does():
    model = fitted("ripper", "binary")
    bits = pd.DataFrame(model._encode(X).astype(int)).rename(columns=str)
    own = clone(model.estimator)
    own.fit(bits, (TARGETS["binary"] == "no").astype(int).to_numpy(), pos_class=1)
    assert (model.predict(X) == "no").tolist() == own.predict(bits)
    assert matrix_of(read_rules(model)).any(axis=1).tolist() == own.predict(bits)


def test_the_coding_is_learnt_from_training_rows_alone():
    train = pd.DataFrame({"x": [1.0, 2.0, 9.0], "kind": list("abc")})
    model = make_model("linear", "regression").fit(train, [1.0, 2.0, 3.0])
    new = pd.DataFrame({"kind": ["z", "b"], "x": [np.nan, 100.0]})
    assert model._encode(new).tolist() == [[2, 0, 0, 0], [100, 0, 1, 0]]


def test_a_path_counts_one_range_for_each_column():
    steps = pd.DataFrame({"x": np.arange(8.0)})
    rules = read_rules(DecisionTreeRegressor().fit(steps, steps["x"]))
    assert sorted(map(len, rules)) == [1, 1, 2, 2, 2, 2, 2, 2]
    assert frozenset([Clause("x", ">", 2.5), Clause("x", "<=", 3.5)]) in rules


def test_any_estimator_may_offer_its_rules():
    class Mine:
        def rules(self):
            return [[("x", ">", 1.0), ("y", "in", ("a",))]]

    assert read_rules(Mine()) == [{Clause("x", ">", 1.0), Clause("y", "in", ("a",))}]


@pytest.mark.parametrize("name", ["sr4fit", "neurorule"])
def test_our_own_rules_are_the_models_terms(name):
    estimator = make_model(name, "binary").fit(X, TARGETS["binary"])
    is_rule = [bool(term.conditions) for term in estimator.model_.terms]
    expected = estimator.model_.term_values(X)[:, is_rule]
    assert matrix_of(read_rules(estimator))[:, is_rule].tolist() == expected.tolist()
