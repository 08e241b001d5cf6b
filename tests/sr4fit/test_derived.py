"""The derived inputs and logarithms that the user asks for, or bars."""

import numpy as np
import pandas as pd
import pytest
from printout import scores_from
from sklearn.ensemble import RandomForestRegressor

from rulemill import (
    NeuroRuleClassifier,
    ScorecardClassifier,
    SR4FitClassifier,
    SR4FitRegressor,
    SR4FitSurvival,
    from_json,
)
from rulemill.errors import InputError

RATIO = "debt / income"


def borrowers(n_rows=1500, seed=0):
    rng = np.random.default_rng(seed)
    opened = pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(0, 900, n_rows), "D")
    X = pd.DataFrame(
        {
            "debt": rng.lognormal(9, 1, n_rows).round(),
            "income": rng.lognormal(10, 0.8, n_rows).round(),
            "age": rng.integers(20, 70, n_rows),
            "job": rng.choice(["clerk", "cook"], n_rows),
            "opened": opened,
            "closed": opened + pd.to_timedelta(rng.integers(0, 100, n_rows), "D"),
        }
    )
    return X, 3.0 * (X.debt / X.income > 0.4) + rng.normal(0, 0.5, n_rows)


X, Y = borrowers()


def labels(estimator):
    return [term.label for term in estimator.model_.terms]


def inputs(estimator):
    return [column.name for column in estimator.model_.inputs]


def test_a_declared_ratio_gives_its_rule():
    estimator = SR4FitRegressor(derived_features=[RATIO]).fit(X, Y)
    model = estimator.model_
    assert f"{RATIO} > 0.4" in labels(estimator)
    assert set(model.to_frame()["columns"]) == {"debt, income"}
    assert [column.name for column in model.used_columns] == ["debt", "income"]
    np.testing.assert_allclose(scores_from(str(model), X)[:, 0], estimator.predict(X))
    np.testing.assert_array_equal(from_json(model.to_json()).predict(X), estimator.predict(X))


@pytest.mark.parametrize(
    "estimator",
    [
        SR4FitClassifier(),
        ScorecardClassifier(),
        ScorecardClassifier(pdo=20),
        NeuroRuleClassifier(n_starts=1),
    ],
    ids=["sum", "bedside score", "credit scorecard", "list"],
)
def test_every_classifier_takes_one_in_its_conditions(estimator):
    estimator.set_params(derived_features=[RATIO]).fit(X, Y > 1.5)
    assert RATIO in inputs(estimator)
    assert estimator.score(X, Y > 1.5) > 0.97
    assert from_json(estimator.model_.to_json()) == estimator.model_


def test_survival_takes_one():
    times = np.random.default_rng(1).exponential(np.exp(-Y / 2))
    y = pd.DataFrame({"event": times < 2, "time": times.clip(max=2)})
    assert RATIO in inputs(SR4FitSurvival(derived_features=[RATIO]).fit(X, y))


def test_two_dates_give_a_duration():
    y = 2.0 * ((X.closed - X.opened).dt.days > 30) + np.random.default_rng(1).normal(0, 0.3, len(X))
    estimator = SR4FitRegressor(derived_features=["closed - opened"]).fit(X, y)
    assert "closed - opened > 30 days" in labels(estimator)


@pytest.mark.parametrize("offered", [None, [], ["age * debt"]])
def test_what_is_not_offered_is_not_found(offered):
    estimator = SR4FitRegressor(derived_features=offered).fit(X, Y + np.log(X.income))
    assert RATIO not in inputs(estimator)
    assert "income / debt" not in inputs(estimator)
    assert not any("log(" in label for label in labels(estimator))


@pytest.mark.parametrize(
    ("given", "label"),
    [
        ("debt/income > 0.5", f"{RATIO} > 0.5"),
        (f"0.2 < {RATIO} <= 0.5 and job = cook", f"job = cook and 0.2 < {RATIO} <= 0.5"),
        ("closed - opened > 30 days", "closed - opened > 30 days"),
        ("age * debt", "age * debt"),
        ("log(age)", "log(age)"),
        (f"log({RATIO})", f"log({RATIO})"),
        ("opened", "opened"),
    ],
)
def test_a_required_term_needs_no_declaring(given, label):
    assert label in labels(SR4FitRegressor(required_rules=[given], derived_features=None).fit(X, Y))


def test_sentinels_and_zeros_among_the_operands():
    frame = X.assign(income=X.income.mask(X.index % 9 == 0, -1).mask(X.index % 13 == 0, 0))
    frame.loc[frame.index % 26 == 0, "debt"] = 0
    settings = {"special_values": {"income": [-1]}, "required_rules": [f"{RATIO} > 0.4"]}
    model = SR4FitRegressor(**settings).fit(frame, Y).model_
    at = [term.label for term in model.terms].index(f"{RATIO} > 0.4 (not missing)")
    expected = frame.debt / frame.income.mask(frame.income == -1) > 0.4
    np.testing.assert_array_equal(model.term_values(frame)[:, at], expected)


def test_cuts_and_directions_may_name_one():
    estimator = SR4FitRegressor(cuts={"debt/income": [0.25, 0.45]}).fit(X, Y)
    (ratio,) = (column for column in estimator.model_.inputs if column.name == RATIO)
    assert {test.value for test in estimator.model_.conditions_on(ratio)} <= {0.25, 0.45}

    bump = Y - 2.0 * (X.debt / X.income > 1.5)
    estimator = SR4FitRegressor(monotone={RATIO: 1}, derived_features=None).fit(X, bump)
    assert f"never falls as these rise: {RATIO}." in str(estimator.model_)
    rising = X[:1].loc[[0] * 200].assign(debt=np.geomspace(100, 1e6, 200))
    own = [label for label in labels(estimator) if RATIO in label and " and " not in label]
    assert own
    assert (np.diff(estimator.model_.explain(rising)[own].sum(axis=1)) >= 0).all()


def test_a_ratio_keeps_its_operands_directions():
    estimator = SR4FitRegressor(monotone={"income": 1}, derived_features=[RATIO]).fit(X, Y)
    rising = X[:1].loc[[0] * 200].assign(income=np.geomspace(3e3, 1e5, 200))
    assert (np.diff(estimator.predict(rising)) >= 0).all()


def test_a_refit_keeps_the_old_models_ratio():
    old = SR4FitRegressor(required_rules=[f"{RATIO} > 0.4", "age > 40"]).fit(X, Y)
    new = SR4FitRegressor(start_from=old.model_).fit(*borrowers(seed=1))
    assert f"{RATIO} > 0.4" in labels(new)
    assert f"{RATIO} > 0.4" in labels(old.drop_terms("age > 40", X, Y))
    barred = SR4FitRegressor(start_from=old.model_, derived_features=None).fit(X, Y)
    assert RATIO not in inputs(barred)
    assert RATIO not in inputs(
        SR4FitRegressor(start_from=old.model_).fit(X.drop(columns="debt"), Y)
    )


def test_an_arrays_columns_go_by_their_names():
    numbers = X[["debt", "income"]].to_numpy()
    estimator = SR4FitRegressor(derived_features=["x0 / x1"]).fit(numbers, Y)
    assert "x0 / x1 > 0.4" in labels(estimator)
    assert estimator.score(numbers, Y) > 0.85


@pytest.mark.parametrize(
    ("given", "error", "words"),
    [
        (RATIO, TypeError, "must be 'auto', None, or a list"),
        ([3], TypeError, "must be 'auto', None, or a list"),
        (["debt"], InputError, "is not log"),
        (["debt / wage"], InputError, "for columns a and b of X"),
        (["debt / income / age"], InputError, "is not log"),
        (["debt / job"], InputError, "joins a number to a category"),
        (["closed + opened"], InputError, "one of dates less another"),
        (["debt - debt"], InputError, "two different columns"),
        (["log(job)"], InputError, "has no logarithm"),
    ],
)
def test_a_bad_entry_is_refused_by_name(given, error, words):
    with pytest.raises(error, match=words):
        SR4FitRegressor(derived_features=given).fit(X, Y)


def test_methods_that_cannot_use_them_say_so():
    for estimator in (
        SR4FitRegressor.as_published(),
        SR4FitRegressor(forest=RandomForestRegressor(3)),
        NeuroRuleClassifier.as_published(),
    ):
        with pytest.raises(InputError, match="derived_features does nothing"):
            estimator.set_params(derived_features=[RATIO]).fit(X, Y > 1)
    with pytest.raises(InputError, match="a logarithm changes no cut"):
        NeuroRuleClassifier(derived_features=["log(age)"]).fit(X, Y > 1)
    with pytest.raises(ValueError, match="the exposure or the offset"):
        SR4FitRegressor(offset="age", derived_features=["debt / age"]).fit(X, Y)


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ("age from 50 to 20", "lower bound that is below"),
        ("age from young to old", "cannot read the term"),
        ("log(age) from -1 to 20", "logarithm of negative numbers"),
        ("age, where wage > 3", "expected a column of X"),
        ("job, where age > 30", "has no slope"),
    ],
)
def test_a_required_slope_that_makes_no_sense_is_refused(given, words):
    with pytest.raises(ValueError, match=words):
        SR4FitRegressor(required_rules=[given]).fit(X, Y)


def test_a_slope_under_a_condition_can_be_required():
    y = 0.1 * X.age * (X.job == "cook") + np.random.default_rng(1).normal(0, 0.3, len(X))
    required = ["age, where job = cook", "job = cook", "log(income), where age > 50"]
    model = SR4FitRegressor(required_rules=required).fit(X, y).model_
    terms = {term.label: term for term in model.terms}
    assert set(required) <= terms.keys()
    assert terms[required[0]].bounds == (20, 70)
    assert terms[required[0]].weights[0] == pytest.approx(0.1, abs=0.005)


def test_a_curves_knots_can_be_required():
    y = np.interp(X.age, [20, 35, 70], [0, 3, 1]) + np.random.default_rng(1).normal(0, 0.3, len(X))
    required = ["age from 20 to 35", "age from 35 to 70"]
    model = SR4FitRegressor(required_rules=required, max_terms=2).fit(X, y).model_
    assert [term.label for term in model.terms] == required
    np.testing.assert_allclose(model.weights[:, 0], [3 / 15, -2 / 35], rtol=0.05)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("sign", "/*+-")
def test_an_array_and_a_frame_give_the_same_derived_values(sign, order):
    X = np.random.default_rng(0).lognormal(size=(700, 3)).round(1)
    X[:4, ::2] = [[0, 0], [1, 0], [np.nan, 1], [0, 1]]
    frame = pd.DataFrame(X, columns=[*"abc"])
    values = frame.eval(f"c {sign} a")
    estimator = SR4FitRegressor(required_rules=[f"c {sign} a"]).fit(
        frame, values.clip(-5, 5).fillna(0)
    )
    expected = estimator.model_.predict(frame)
    assert (estimator.model_.predict(np.asarray(X, order=order)) == expected).all()
