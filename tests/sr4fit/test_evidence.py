"""One standard of evidence: what holds under every loss, and for outliers and small tables."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from traps import AMOUNTS, LOSSES, as_target, normal_columns, share_explained

from rulemill import SR4FitClassifier, SR4FitRegressor

NEW = 2000
every_loss = pytest.mark.parametrize("loss", LOSSES)


def table(seed, n_rows, n_columns=6):
    rng = np.random.default_rng(seed)
    return rng, normal_columns(rng, n_rows, n_columns).assign(zero=0.0)


def fit(loss, X, y):
    return clone(LOSSES[loss]).fit(X, y)


def columns_used(estimator):
    return {column.name for term in estimator.model_.terms for column in term.columns}


def noise(rng, X):
    return rng.gamma(3, 10, len(X))


def a_faint_effect(rng, X):
    return rng.gamma(3, 10 * np.exp(0.1 * X.a))


def a_heavy_tail(rng, X):
    return rng.lognormal(0.3 * X.a, 1.2)


def skewed_inputs(rng, X):
    y = rng.gamma(3, 10 * np.exp(0.3 * X.a))
    X[["a", "b"]] = np.exp(2 * X[["a", "b"]])
    return y


def a_noisy_corner(rng, X):
    return 100 + X.a + rng.normal(size=len(X)) * np.where(X.b > 1.5, 15, 1)


@every_loss
@pytest.mark.parametrize(
    "make", [noise, a_faint_effect, a_heavy_tail, skewed_inputs, a_noisy_corner]
)
def test_a_fit_is_never_far_worse_than_a_constant_on_new_rows(loss, make):
    for seed, n in enumerate([120, 300, 900]):
        rng, X = table(seed, n + NEW)
        y = as_target(loss, pd.Series(make(rng, X)))
        assert share_explained(fit(loss, X[:n], y[:n]), X[n:], y[n:]) > -0.15


SHAPES = {
    "a line": lambda X: X.a,
    "a step": lambda X: 2.0 * (X.a > 0.8),
    "a valley": lambda X: 2 * X.a.abs().clip(upper=2),
    "a power law": lambda X: 2.5 * X.a,
}


@every_loss
@pytest.mark.parametrize("shape", SHAPES)
def test_an_overwhelming_effect_is_never_missed(loss, shape):
    for seed, n in enumerate([200, 800]):
        rng, X = table(seed, n)
        effect = SHAPES[shape](X)
        amounts = np.exp(effect + rng.normal(0, 0.6, n))
        X["a"] = np.exp(3 * X.a) if shape == "a power law" else X.a
        assert stats.spearmanr(effect, amounts).pvalue < 1e-12
        assert "a" in columns_used(fit(loss, X, as_target(loss, amounts)))


@pytest.mark.parametrize("loss", [it for it in AMOUNTS if it != "gamma"])
@pytest.mark.parametrize("zeros", [0.6, 0.8, 0.95])
def test_a_plain_group_is_found_among_zeros(loss, zeros):
    rng, X = table(3, 1500)
    X["a"] = np.arange(1500) % 25 == 0
    y = rng.gamma(4, 5, 1500) * (X.a | (rng.random(1500) > zeros)) + 40 * X.a
    predicted = fit(loss, X, y).predict(X)
    assert predicted[X.a].mean() > predicted[~X.a].mean() + 20


def residuals(loss, estimator, X, y):
    """Return each row's score under a loss, from its textbook form, in a column for each output."""
    if loss in ("logistic", "softmax"):
        return (y.to_numpy()[:, None] == estimator.classes_) - estimator.predict_proba(X)
    predicted = estimator.predict(X)
    if loss == "cox":  # Martingale residuals, under Breslow's baseline.
        ratios, at_risk = np.exp(predicted), y.time.to_numpy() >= y.time.to_numpy()[:, None]
        scores = y.event - ratios * (y.event.to_numpy() / (at_risk @ ratios) @ at_risk)
    elif estimator.loss == "quantile":
        scores = estimator.quantile - (y <= predicted)
    elif loss == "huber":
        limit = 1.345 * stats.median_abs_deviation(y - predicted, scale="normal")
        scores = (y - predicted).clip(-limit, limit)
    else:
        scores = (y - predicted) * predicted ** {"tweedie": -0.5, "gamma": -1}.get(loss, 0)
    return scores.to_numpy()[:, None]


@every_loss
@pytest.mark.parametrize("seed", range(2))
def test_each_terms_rows_balance_within_their_noise(loss, seed):
    rng, X = table(seed, 1500)
    means = 20 * np.exp(0.2 * X.a + 0.6 * (X.b > 0.5) + 0.5 * ((X.c > 0) & (X.d > 0)))
    y = as_target(loss, pd.Series(rng.gamma(4, means / 4)))
    estimator = fit(loss, X, y)
    values, scores = np.asarray(estimator.transform(X)), residuals(loss, estimator, X, y)
    assert values.shape[1] >= 3
    values = np.column_stack([values, np.ones(len(X))])
    assert np.abs(values.T @ scores / np.sqrt(values.T**2 @ scores**2)).max() < 2


@every_loss
def test_noise_seldom_gets_a_term(loss):
    def has_terms(seed):
        rng, X = table(seed, 250, 12)
        return bool(fit(loss, X, as_target(loss, pd.Series(noise(rng, X)))).model_.terms)

    assert sum(map(has_terms, range(20))) <= 5


@every_loss
@pytest.mark.parametrize("column", ["a", "unseen"])
def test_noise_seldom_gets_a_term_under_weights_that_follow_a_column(loss, column):
    def has_terms(seed):
        rng, X = table(seed, 400, 8)
        weights = np.exp(1.2 * X.get(column, rng.normal(size=len(X))))
        y = as_target(loss, pd.Series(noise(rng, X)))
        return bool(clone(LOSSES[loss]).fit(X, y, sample_weight=weights).model_.terms)

    assert sum(map(has_terms, range(30))) <= 9


@pytest.mark.parametrize("n_rows", [12, 20, 40, 80])
def test_a_tiny_table_of_noise_seldom_gets_a_term(n_rows):
    def has_terms(seed):
        rng = np.random.default_rng(seed)
        X, y = rng.normal(size=(n_rows, 10)), rng.normal(size=n_rows)
        return bool(SR4FitRegressor().fit(X, y).model_.terms)

    assert np.mean([has_terms(seed) for seed in range(100)]) <= 0.15


@pytest.mark.parametrize(("n_classes", "most"), [(2, 0.1), (3, 0.25)])
@pytest.mark.parametrize("ratio", [10, 1e3, 1e5, 1e7])
def test_noise_seldom_gets_a_term_when_one_class_outweighs_the_rest(ratio, n_classes, most):
    weights = dict.fromkeys(range(n_classes), 1) | {0: ratio}

    def has_terms(seed):
        rng = np.random.default_rng(seed)
        X, y = rng.normal(size=(500, 8)), rng.integers(0, n_classes, 500)
        return bool(SR4FitClassifier(class_weight=weights).fit(X, y).model_.terms)

    assert np.mean([has_terms(seed) for seed in range(100)]) <= most


@pytest.mark.parametrize("offset", [None, "zero", "list_price"])
@pytest.mark.parametrize("count", [1, 2, 4, 5, 9, 20, 45])
def test_any_number_of_mistyped_targets_is_left_out(count, offset):
    rng, X = table(count, 700 + NEW)
    X["list_price"] = rng.uniform(20, 130, len(X))
    y = X.list_price + 300 + 20 * X.a + 40 * (X.b > 0) + rng.normal(size=len(X))
    typed = y[:700] * np.where(np.arange(700) < count, rng.choice([10, 100, 1000], 700), 1)
    estimator = SR4FitRegressor(offset=offset).fit(X[:700], typed)
    assert estimator.score(X[700:], y[700:]) > 0.96
    assert f"{count} target" in str(estimator.model_)


@pytest.mark.parametrize("seed", range(20))
def test_mistyped_targets_do_not_make_an_offset_look_like_a_logarithm(seed):
    rng, X = table(seed, 700)
    X["price"] = rng.uniform(20, 30, 700)
    y = X.price + 30 + 4 * X.a + rng.normal(size=700)
    typed = y * np.where(np.arange(700) < 2, 1000, 1)
    assert SR4FitRegressor(offset="price").fit(X, typed).score(X, y) > 0.9


@pytest.mark.parametrize(("n", "n_columns"), [(500, 5), (1000, 30), (3000, 100)])
def test_an_interaction_without_main_effects_is_found(n, n_columns, rng):
    X = rng.normal(size=(n + NEW, n_columns))
    y = rng.random(len(X)) < np.where((X[:, 0] > 0) ^ (X[:, 1] > 0), 0.88, 0.12)
    assert SR4FitClassifier().fit(X[:n], y[:n]).score(X[n:], y[n:]) > 0.83
    product = X[:, 0] * X[:, 1] + 0.3 * rng.normal(size=len(X))
    assert SR4FitRegressor().fit(X[:n], product[:n]).score(X[n:], product[n:]) > 0.5


@pytest.mark.parametrize("loss", ["huber", "quantile"])
@pytest.mark.parametrize("zeros", [0.6, 0.7, 0.8, 0.9, 0.97])
def test_a_robust_fit_among_zeros_is_about_as_good_as_their_median(loss, zeros, rng):
    X = rng.normal(size=(600, 5))
    propensity = (X[:, 1] > 0) + rng.normal(size=600)
    y = 60 * rng.lognormal(0, 0.2, 600) * (propensity > np.quantile(propensity, zeros))
    # Huber's centre is no median, but is scored as one.
    least = -0.05 if loss == "huber" else -0.01
    assert SR4FitRegressor(loss=loss).fit(X, y).score(X, y) > least


def test_far_targets_that_a_column_explains_are_kept(rng):
    X = pd.DataFrame({"is_firm": np.arange(800) < 25, "a": rng.normal(size=800)})
    y = rng.normal(100, 10, 800) * np.where(X.is_firm, 200, 1)
    estimator = SR4FitRegressor().fit(X, y)
    assert estimator.predict(X)[:25].mean() == pytest.approx(20_000, rel=0.05)
    assert "left out" not in str(estimator.model_)


@pytest.mark.parametrize("loss", ["poisson", "tweedie", "gamma"])
def test_large_claims_are_priced_in_their_segment(loss):
    shares = []
    for seed in range(4):
        rng, X = table(seed, 12_000, 5)
        X["fleet"] = rng.random(len(X)) < 0.15
        y = rng.gamma(2, 400, len(X)) * np.where(X.fleet & (rng.random(len(X)) < 0.04), 25, 1)
        predicted = fit(loss, X, y).predict(X)
        shares.append([predicted[it].sum() / y[it].sum() for it in (X.fleet, ~X.fleet)])
    assert np.mean(shares, axis=0) == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize(("n", "n_columns", "effect"), [(120, 6, 0.5), (200, 12, 0.35)])
def test_many_modest_effects_in_few_rows_are_level_with_a_linear_model(n, n_columns, effect):
    gaps = []
    for seed in range(15):
        rng, X = table(seed, n + NEW, n_columns)
        y = rng.random(len(X)) < expit(effect * X.sum(axis=1))
        linear, ours = (
            roc_auc_score(y[n:], it.fit(X[:n], y[:n]).predict_proba(X[n:])[:, 1])
            for it in (LogisticRegression(), SR4FitClassifier())
        )
        gaps.append(linear - ours)
    assert np.mean(gaps) < 0.025


def test_an_offset_that_may_be_a_logarithm_needs_a_loss(rng):
    years = rng.uniform(0.2, 8, 1000)
    X = pd.DataFrame({"young": rng.random(1000) < 0.3, "log_years": np.log(years)})
    y = rng.poisson(3 * years * np.where(X.young, 2, 1))
    with pytest.raises(ValueError, match=r"'log_years'.*logarithm.*loss.*'poisson'"):
        SR4FitRegressor(offset="log_years").fit(X, y)
    model = SR4FitRegressor(offset="log_years", loss="poisson").fit(X, y).model_
    assert np.exp(abs(model.terms[0].weights[0])) == pytest.approx(2, rel=0.05)
    added = SR4FitRegressor(offset="log_years", loss="squared_error").fit(X, y)
    assert added.model_.link == "identity"


def test_an_offset_that_adds_needs_none(rng):
    X = pd.DataFrame({"a": rng.normal(size=500), "forecast": rng.uniform(5, 12, 500)})
    y = X.forecast + (X.a > 0) + rng.normal(0, 0.3, 500)
    assert SR4FitRegressor(offset="forecast").fit(X, y).score(X, y) > 0.95
