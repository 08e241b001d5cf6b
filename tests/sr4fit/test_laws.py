"""The search states ordinary laws in their own terms, and combines only what makes sense."""

import warnings

import numpy as np
import pandas as pd
import pytest
from expert_laws import LAWS, fit_law
from scipy.special import expit

from rulemill import SR4FitClassifier, SR4FitRegressor, SR4FitSurvival
from rulemill.errors import LeakWarning

N = 4000


def labels(estimator):
    return sorted(term.label for term in estimator.model_.terms)


def derived_inputs(estimator):
    return [column.name for column in estimator.model_.inputs if len(column.sources) > 1]


@pytest.mark.parametrize("law", LAWS)
def test_a_law_is_stated_in_its_own_terms(law):
    # About one fit in ten has a faint term on a column of noise.
    draws = [(kind, seed) for kind in ("amount", "classes") for seed in (100, 101, 102)]
    assert sum(fit_law(law, kind, 8000, seed)[1] for kind, seed in draws) >= 4


@pytest.mark.parametrize("power", [-1.0, 0.4, 0.75, 1.9])
def test_a_power_law_has_its_exponent_and_no_price_of_zero(power):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"mass": rng.lognormal(2, 0.7, N), "grade": rng.choice([*"abc"], N)})
    y = 30 * X.mass**power * X.grade.map({"a": 1, "b": 1.5, "c": 2}) * rng.lognormal(0, 0.2, N)
    estimator = SR4FitRegressor().fit(X, y)
    weights = estimator.model_.to_frame().set_index("term").weight
    assert weights["log(mass)"] == pytest.approx(power, abs=0.04)
    assert estimator.predict(X).min() > 0


@pytest.mark.parametrize(
    "estimator",
    [
        SR4FitRegressor(loss="huber"),
        SR4FitRegressor(loss="quantile", quantile=0.8),
        SR4FitRegressor(loss="poisson"),
        SR4FitRegressor(loss="gamma"),
        SR4FitRegressor(loss="tweedie"),
        SR4FitSurvival(),
    ],
    ids=repr,
)
def test_every_loss_finds_a_cut_of_a_ratio(estimator):
    rng = np.random.default_rng(1)
    X = pd.DataFrame({"owed": rng.lognormal(8, 1, N), "pay": rng.lognormal(9, 0.7, N)})
    y = np.exp(1.2 * (X.owed / X.pay > 0.5)) * rng.gamma(8, size=N)
    if isinstance(estimator, SR4FitSurvival):
        y = pd.DataFrame({"event": 1 / y < 0.15, "time": (1 / y).clip(upper=0.15)})
    frame = estimator.fit(X, y).model_.to_frame()
    assert frame.term[frame.importance.idxmax()] in ("owed / pay > 0.5", "pay / owed > 2")


@pytest.mark.parametrize("width", [0, 10, 30])
def test_a_rise_is_a_step_only_if_it_has_no_width(width):
    rng = np.random.default_rng(2)
    X = pd.DataFrame({"dose": rng.uniform(0, 100, N)})
    rise = X.dose > 50 if width == 0 else expit((X.dose - 50) / width * 4)
    kinds = set(SR4FitRegressor().fit(X, rise + rng.normal(0, 0.2, N) - 2).model_.to_frame().kind)
    assert kinds == {"rule"} if width == 0 else "rule" not in kinds


@pytest.mark.parametrize(
    "values",
    [
        lambda rng: rng.integers(0, 24, N),
        lambda rng: rng.uniform(0, 24, N),
        lambda rng: rng.uniform(9, 17, N),
        lambda rng: rng.integers(1990, 2025, N),
        lambda rng: rng.integers(1, 9, N),
        lambda rng: rng.integers(1, 366, N),
        lambda rng: rng.normal(10, 8, N),
    ],
    ids=["hour", "clock", "opening hours", "year", "code", "day of the year", "Celsius"],
)
def test_what_has_no_true_zero_is_in_no_ratio_or_product(values):
    rng = np.random.default_rng(3)
    X = pd.DataFrame({"a": values(rng), "rain": rng.lognormal(2, 0.6, N)})
    y = (X.a - X.a.min()) / X.a.std() * X.rain / 10 + rng.normal(0, 0.2, N) - 5
    assert not [it for it in derived_inputs(SR4FitRegressor().fit(X, y)) if {*it} & {*"*/"}]


@pytest.mark.parametrize("unit", [8, 1000])
def test_unlike_quantities_are_not_added(unit):
    rng = np.random.default_rng(4)
    a, b = rng.normal(size=(2, N))
    estimator = SR4FitRegressor().fit(pd.DataFrame({"a": a, "b": unit * b}), (a + b > 0) - 2.0)
    assert derived_inputs(estimator) == []


def test_effects_that_only_add_are_not_joined():
    joined = 0
    for seed in range(10):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame(rng.lognormal(0, 0.5, (2000, 6)), columns=[*"abcdef"])
        terms = SR4FitRegressor().fit(X, X.a + X.b - X.c + rng.normal(0, 0.5, 2000)).model_.terms
        joined += sum(len(term.columns) > 1 for term in terms)
    assert joined <= 1


def test_main_effects_are_not_packed_into_conjunctions():
    rng = np.random.default_rng(5)
    X = pd.DataFrame(rng.random((N, 26)) < 0.5).add_prefix("flag_")
    estimator = SR4FitRegressor().fit(X, X.sum(axis=1) + rng.normal(size=N) - 20)
    assert [len(term.columns) for term in estimator.model_.terms] == [1] * 26


def test_the_default_budget_is_the_length_and_max_terms_is_a_hard_limit():
    rng = np.random.default_rng(6)
    X = pd.DataFrame(rng.uniform(-1, 1, (N, 40))).add_prefix("x")
    y = np.sin(4 * X).sum(axis=1)
    terms = SR4FitRegressor().fit(X, y).model_.terms
    knots = {(term.columns, bound) for term in terms for bound in term.bounds}
    printed = len(terms) + len(knots) + sum(len(term.conditions) for term in terms)
    assert 50 < printed <= 100
    assert [len(SR4FitRegressor(max_terms=it).fit(X, y).model_.terms) for it in (7, 60)] == [7, 60]


def test_a_tables_base_is_its_commonest_level():
    rng = np.random.default_rng(7)
    X = pd.DataFrame({"plan": rng.choice([*"pqrs"], N, p=[0.2, 0.15, 0.4, 0.25])})
    y = X.plan.map({"p": 0, "q": 1, "r": 3, "s": 2}) + rng.normal(size=N)
    assert labels(SR4FitRegressor().fit(X, y)) == ["plan = p", "plan = q", "plan = s"]


@pytest.mark.parametrize("direction", [1, -1])
def test_curves_and_ratios_keep_a_monotone_direction(direction):
    rng = np.random.default_rng(8)
    X = pd.DataFrame({"a": rng.lognormal(0, 0.6, N), "b": rng.lognormal(0, 0.6, N)})
    score = np.sin(2 * X.a) + 2 * direction * (X.a / X.b > 1) + X.a * (X.b > 2)
    estimator = SR4FitClassifier(monotone={"a": direction}).fit(X, rng.random(N) < expit(score))
    assert derived_inputs(estimator)
    grid = pd.MultiIndex.from_product([np.linspace(0, 9, 40)] * 2, names=["b", "a"]).to_frame()
    with warnings.catch_warnings(action="ignore"):  # zero over zero is missing
        scores = estimator.decision_function(grid).reshape(40, 40)
    assert (direction * np.diff(scores) >= -1e-12).all()


@pytest.mark.parametrize(
    "times",
    [
        pd.date_range("2015-01-01", periods=1400),
        np.arange(1400),
        np.repeat(np.arange(1, 141), 10),
        np.repeat(np.arange(1990, 2025), 40),
    ],
    ids=["dates", "a series", "a panel", "years"],
)
def test_a_trend_goes_on_and_then_warns(times):
    rng = np.random.default_rng(9)
    X = pd.DataFrame({"when": times, "price": rng.uniform(1, 2, 1400)})
    y = np.linspace(10, 60, 1400) - 5 * X.price + rng.normal(size=1400)
    with warnings.catch_warnings():
        warnings.simplefilter("error", LeakWarning)
        estimator = SR4FitRegressor().fit(X[:1000], y[:1000])
    assert estimator.score(X[1000:], y[1000:]) > 0.85
    far = X[-1:].assign(when=times[-1] + 3 * (times[-1] - times[0]))
    with pytest.warns(UserWarning, match="trend"):
        estimator.predict(far)


def test_the_years_in_which_things_were_built_are_no_trend():
    rng = np.random.default_rng(10)
    X = pd.DataFrame({"built": 2020 - rng.exponential(25, N).clip(max=150).round()})
    model = SR4FitRegressor().fit(X, X.built / 50 - 50 + rng.normal(0, 0.3, N)).model_
    assert max(model.terms[-1].bounds) <= 2025
