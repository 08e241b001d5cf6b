"""The reviewer's say, and counts with exposure."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import PoissonRegressor
from tables import labels, loans, sr4fit_for, target_for

from rulemill import SR4FitClassifier, SR4FitRegressor, load

directions = st.sampled_from([-1, 1])


@given(
    st.sampled_from(["binary", "regression"]),
    st.integers(0, 999),
    directions,
    directions,
    st.booleans(),
)
def test_monotone_holds_for_all_inputs(task, seed, age, income, own_forest):
    X, score = loans(400, seed)
    y = target_for(task, score + 2 * np.sin(X.age / 6) * (X.income > 20_000))
    monotone = {"age": age, "income": income, "opened": -1}
    forest = None if own_forest else ExtraTreesRegressor(5, max_depth=3)
    named = {} if y.dtype.kind in "fi" else {"pos_label": "good"}
    model = sr4fit_for(task)(monotone=monotone, forest=forest, **named).fit(X, y).model_
    sweeps = {
        "age": np.arange(-10, 120),
        "income": np.linspace(-1e4, 2e5, 130),
        "opened": pd.date_range("2022-06-01", "2025-06-01", 130),
    }
    rows = X.iloc[np.arange(40).repeat(130)]
    for name, values in sweeps.items():
        scores = model.scores(rows.assign(**{name: np.tile(values, 40)})).reshape(40, 130)
        assert (monotone[name] * np.diff(scores) >= -1e-12).all()


def test_a_true_direction_costs_no_accuracy():
    (X, score), new = loans(2000), loans(2000, seed=1)
    free = SR4FitRegressor().fit(X, score)
    held = SR4FitRegressor(monotone={"age": 1, "ratio": 1, "opened": 1}).fit(X, score)
    assert held.score(*new) > free.score(*new) - 0.005
    assert "never falls as these rise: age, ratio, opened" in str(held.model_)


@pytest.mark.parametrize("polish", [True, False])
def test_required_rules_are_kept_in_their_words_within_the_budget(task, polish):
    X, score = loans()
    rules = [
        "age <= 25",
        "30 <= age < 40 and purpose not in {car, tv} (or missing)",
        "income is not missing and owner is false and opened >= 2023-06-01",
    ]
    estimator = sr4fit_for(task)(required_rules=rules, max_terms=5, polish=polish)
    assert set(rules) < set(labels(estimator.fit(X, target_for(task, score))))
    assert len(labels(estimator)) <= 5
    values = estimator.transform(X)[:, labels(estimator).index(rules[1])]
    np.testing.assert_array_equal(values, X.age.between(30, 39) & ~X.purpose.isin(["car", "tv"]))


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"required_rules": ["agee > 3"]}, "expected a column"),
        ({"required_rules": ["age > old"]}, "cannot read the rule"),
        ({"required_rules": ["region = Q"]}, "no category 'Q'"),
        ({"required_rules": ["region > 3"]}, "holds categories"),
        ({"required_rules": ["age > 500"]}, "covers no rows"),
        ({"required_rules": ["age > 50 and age <= 20"]}, "covers no rows"),
        ({"required_rules": ["age > 50", "age <= 50"]}, "just as an earlier"),
        ({"required_rules": ["age > 50", "age > 60"], "max_terms": 1}, "max_terms=1"),
        ({"required_rules": ["20 < age <= 30"], "max_conditions": 1}, "max_conditions=1"),
        ({"required_rules": ["20 < age <= 30"], "monotone": {"age": 1}}, "cannot be monotone"),
        ({"monotone": {"region": 1}}, "is a category"),
        ({"monotone": {"age": 2}}, "must be 1, -1 or 0"),
        ({"monotone": {"agee": 1}}, "'agee'"),
    ],
)
def test_a_demand_that_cannot_be_met_is_named(parameters, cause):
    with pytest.raises(ValueError, match=cause):
        SR4FitRegressor(**parameters).fit(*loans(200))


def test_monotone_has_no_meaning_for_many_classes():
    X, score = loans(200)
    with pytest.raises(ValueError, match="two classes or a number"):
        SR4FitClassifier(monotone={"age": 1}).fit(X, target_for("multiclass", score))


def test_dropping_a_term_refits_the_others():
    X, score = loans(5000)
    estimator = SR4FitRegressor().fit(X, score)
    before = labels(estimator)
    amended = estimator.drop_terms([before[0], 2], X[X.columns[::-1]], score)
    assert labels(estimator) == before
    assert set(labels(amended)) == set(before) - {before[0], before[2]}
    Z = np.column_stack([np.ones(len(X)), amended.transform(X)])
    unshrunk = Z @ np.linalg.lstsq(Z, score)[0]
    assert np.std(amended.predict(X) - unshrunk) < 0.02 * score.std()
    with pytest.raises(ValueError, match="no term 'nothing'"):
        estimator.drop_terms("nothing", X, score)


def claims(n):
    rng = np.random.default_rng(0)
    X, _ = loans(n)
    X["years"] = rng.uniform(0, 3, n).round(1)
    rate = 0.1 * np.where(X.age <= 25, 3, 1) * np.where(X.region == "N", 2, 1)
    return X, pd.Series(rng.poisson(rate * X.years), name="claims")


def test_poisson_recovers_rates_and_multiplies_by_exposure(tmp_path):
    X, y = claims(20_000)
    estimator = SR4FitRegressor(loss="poisson", exposure="years").fit(X, y)
    ratios = {term.label: np.exp(term.weights[0]) for term in estimator.model_.terms}
    assert ratios["age > 25"] == pytest.approx(1 / 3, rel=0.1)
    assert ratios["region = N"] == pytest.approx(2, rel=0.1)
    assert "years" not in " ".join(ratios)

    Z, exposed = estimator.transform(X), X.years > 0
    Z = (Z - Z.mean(axis=0)) / Z.std(axis=0)
    reference = PoissonRegressor(alpha=0, solver="newton-cholesky")
    reference.fit(Z[exposed], (y / X.years)[exposed], X.years[exposed])
    estimator.model_.save(tmp_path / "model.json")
    predicted = load(tmp_path / "model.json").predict(X)
    np.testing.assert_allclose(predicted, reference.predict(Z) * X.years, rtol=0.05)
    assert estimator.drop_terms(0, X, y).predict(X).sum() == pytest.approx(y.sum(), rel=2e-3)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda X, y: (X, y - 1), "zero or more"),
        (lambda X, y: (X.assign(years=-X.years), y), "'years' holds a negative"),
        (lambda X, y: (X.assign(years=np.nan), y), "'years' holds a missing"),
        (lambda X, y: (X.assign(years=0.0), y), "is zero at position"),
        (lambda X, y: (X.drop(columns="years"), y), "exposure names the column"),
    ],
)
def test_bad_counts_or_exposure_are_named(change, cause):
    with pytest.raises(ValueError, match=cause):
        SR4FitRegressor(loss="poisson", exposure="years").fit(*change(*claims(200)))
