"""Gamma, Tweedie, quantile and Huber losses, and offsets, against statsmodels and the truth."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from printout import scores_from
from scipy.special import expit
from sklearn import metrics
from sklearn.base import clone
from sklearn.ensemble import RandomForestRegressor
from tables import labels, policies

from rulemill import SR4FitClassifier, SR4FitRegressor, load
from rulemill.review import size_curve

LOSSES = {
    "poisson": {"loss": "poisson", "exposure": "years"},
    "tweedie": {"loss": "tweedie", "power": 1.4, "exposure": "years"},
    "gamma": {"loss": "gamma"},
    "quantile": {"loss": "quantile", "quantile": 0.9},
    "huber": {"loss": "huber"},
}


def fitted(name, n=4000, **parameters):
    X, targets = policies(n)
    X = X if "exposure" in LOSSES[name] else X.drop(columns="years")
    return SR4FitRegressor(**LOSSES[name], **parameters).fit(X, targets[name]), X, targets[name]


@pytest.mark.parametrize("name", ["poisson", "tweedie", "gamma"])
def test_an_unpenalised_fit_and_its_sandwich_match_statsmodels(name):
    model = fitted(name)[0].model_
    X, targets = policies(3000, seed=1)
    years = X.years if model.exposure else np.ones(len(X))
    power = {"poisson": 1, "tweedie": 1.4, "gamma": 2}[name]
    family = sm.families.Tweedie(sm.families.links.Log(), var_power=power)
    design = sm.add_constant(model.term_values(X))
    glm = sm.GLM(targets[name] / years, design, family, var_weights=years)
    with np.errstate(all="ignore"):  # in its Tweedie likelihood, which is not used
        expected = glm.fit(tol=1e-13, tol_criterion="params", cov_type="HC0")
    found = model.inference(X, targets[name])
    np.testing.assert_allclose(found["estimate"], expected.params[1:], rtol=1e-6)
    # Ours are corrected for the sandwich's bias, which is small in so many rows.
    np.testing.assert_array_less(expected.bse[1:], found["error"])
    np.testing.assert_allclose(found["error"], expected.bse[1:], rtol=1e-2)
    np.testing.assert_allclose(found["ratio"], np.exp(expected.params[1:]), rtol=1e-6)


@pytest.mark.parametrize("level", [0.2, 0.5, 0.9])
def test_the_smoothed_quantile_fit_is_within_its_stated_error_of_the_exact_one(level):
    X, targets = policies(4000)
    model = SR4FitRegressor(loss="quantile", quantile=level).fit(X, targets["quantile"]).model_
    X, targets = policies(4000, seed=1)
    design = sm.add_constant(model.term_values(X))
    exact = sm.QuantReg(targets["quantile"], design).fit(level, p_tol=1e-9, max_iter=5000)
    found = model.inference(X, targets["quantile"])
    assert (np.abs(found["estimate"] - exact.params.to_numpy()[1:]) < found["error"]).all()


def test_the_huber_fit_matches_statsmodels():
    model = fitted("huber")[0].model_
    X, targets = policies(3001, seed=1)
    rlm = sm.RLM(targets["huber"], sm.add_constant(model.term_values(X)))

    def spread(_, errors):
        return np.median(np.abs(errors - np.median(errors))) / 0.6745

    expected = rlm.fit(scale_est=spread, tol=1e-12, conv="coefs", maxiter=200).params[1:]
    np.testing.assert_allclose(model.inference(X, targets["huber"])["estimate"], expected, 1e-6)


@pytest.mark.parametrize("name", LOSSES)
def test_it_finds_the_effects_and_prints_saves_and_explains_them(name, tmp_path):
    estimator, X, y = fitted(name, n=8000)
    model = estimator.model_
    assert {"age", "area"} <= {column.name for column in model.used_columns}
    assert "noise" not in labels(estimator)
    np.testing.assert_allclose(scores_from(str(model), X), model.scores(X), atol=1e-9)
    np.testing.assert_allclose(model.explain(X).sum(axis=1), model.scores(X)[:, 0], atol=1e-9)
    model.save(tmp_path / "model.json")
    assert load(tmp_path / "model.json") == model
    profile = model.profile(X, y).rules
    np.testing.assert_allclose(profile["support"], profile["training_support"])
    np.testing.assert_allclose(profile["outcome"], profile["training_outcome"])
    assert (profile["low"] < profile["outcome"]).all()
    assert ("of exposure" in str(model)) == ("years" in X)
    page = model.to_html(X, y)
    assert "D²" in page
    assert "R²" not in page


@pytest.mark.parametrize("name", ["poisson", "tweedie", "gamma"])
@pytest.mark.parametrize("n", [1500, 80_000])
def test_predicted_totals_balance_the_actual_ones(name, n):
    X, targets = policies(n)
    y = targets[name].mask(X.index == 7, 40 * targets[name].max())
    model = SR4FitRegressor(**LOSSES[name]).fit(X, y).model_
    assert model.predict(X).sum() / y.sum() == pytest.approx(1, abs=2e-3)


def test_each_loss_is_scored_by_its_own_measure():
    estimator, X, y = fitted("tweedie")
    rates = y / X.years, estimator.predict(X) / X.years
    expected = metrics.d2_tweedie_score(*rates, sample_weight=X.years, power=1.4)
    assert estimator.score(X, y) == pytest.approx(expected)
    assert size_curve(estimator, X, y, sizes=[2], cv=2)["scoring"].item() == "d2"
    estimator, X, y = fitted("quantile")
    expected = metrics.d2_pinball_score(y, estimator.predict(X), alpha=0.9)
    assert estimator.score(X, y) == pytest.approx(expected)
    estimator, X, y = fitted("huber")
    expected = metrics.d2_absolute_error_score(y, estimator.predict(X))
    assert estimator.score(X, y) == pytest.approx(expected)


@pytest.mark.parametrize("level", [0.1, 0.9])
def test_a_quantile_covers_its_share_of_new_rows_in_each_group(level):
    X, targets = policies(15_000)  # The smallest group's share then has a standard error of 0.01.
    model = SR4FitRegressor(loss="quantile", quantile=level).fit(X, targets["quantile"])
    X, targets = policies(30_000, seed=1)
    covered = (targets["quantile"] <= model.predict(X)).groupby([X.area == "city", X.age < 30])
    np.testing.assert_allclose(covered.mean(), level, atol=0.035)


@pytest.mark.parametrize("loss", ["huber", "quantile"])
def test_gross_errors_of_any_size_do_not_move_a_robust_fit(loss, rng):
    X = rng.normal(size=(2000, 4))
    truth = 2.0 * (X[:, 0] > 0) + X[:, 1]
    y = np.where(rng.random(2000) < 0.05, 1e30, truth + rng.normal(0, 0.1, 2000))
    assert np.abs(SR4FitRegressor(loss=loss).fit(X, y).predict(X) - truth).mean() < 0.05


@pytest.mark.parametrize("name", LOSSES)
def test_heavy_tailed_noise_seldom_gets_a_term(name):
    def has_terms(seed):
        X, targets = policies(600, seed)
        shuffled = np.random.default_rng(seed).permutation(targets[name])
        return bool(SR4FitRegressor(**LOSSES[name]).fit(X.assign(years=1), shuffled).model_.terms)

    assert sum(map(has_terms, range(50))) <= 10


@pytest.mark.parametrize("name", LOSSES)
def test_budgets_constraints_weights_and_other_forests_hold(name):
    options = {"max_terms": 3, "monotone": {"age": 1}, "required_rules": ["noise > 0"]}
    estimator, X, y = fitted(name, **options)
    assert len(estimator.model_.terms) <= 3
    assert "noise > 0" in labels(estimator)
    assert (estimator.predict(X.assign(age=X.age + 7)) >= estimator.predict(X)).all()
    assert "noise > 0" not in labels(estimator.drop_terms("noise > 0", X, y))
    kept = X.index % 3 > 0
    assert clone(estimator).fit(X, y, 2.0 * kept).model_ == estimator.fit(X[kept], y[kept]).model_
    assert fitted(name, forest=RandomForestRegressor(5, max_depth=2))[0].model_.terms


@pytest.mark.parametrize("kind", ["squared_error", "quantile", "poisson", "tweedie", "classes"])
def test_rules_correct_only_what_an_offset_misses(kind, rng, tmp_path):
    X = pd.DataFrame(rng.normal(size=(6000, 3)).round(2), columns=["known", "missed", "noise"])
    X["old"] = np.sin(3 * X.known) + 0.5
    score = X.old + 0.8 * (X.missed > 1)
    if kind == "classes":
        y = np.where(rng.random(6000) < expit(score), "bad", "good")
        estimator = SR4FitClassifier(offset="old", pos_label="bad")
    else:
        is_sum = kind in ("squared_error", "quantile")
        y = rng.normal(score, 0.5) if is_sum else rng.poisson(np.exp(score))
        estimator = SR4FitRegressor(loss=kind, offset="old")
    model = estimator.fit(X, y).model_
    assert model.column_importances()[1] > 0.9
    assert "old" not in {column.name for term in model.terms for column in term.columns}
    scores = model.scores(X)[:, 0]
    assert np.abs(scores - score).mean() < 0.1
    np.testing.assert_allclose(model.scores(X.assign(old=X.old + 2))[:, 0], scores + 2)
    np.testing.assert_allclose(model.explain(X).sum(axis=1), scores, atol=1e-9)
    np.testing.assert_allclose(scores_from(str(model), X)[:, 0], scores, atol=1e-9)
    effects = model.reasons(X, 4).filter(like="effect").sum(axis=1)
    np.testing.assert_allclose(effects, scores - scores.mean(), atol=1e-9)
    model.save(tmp_path / "model.json")
    assert load(tmp_path / "model.json") == model
    assert "old" in model.to_html(X, y)
    with pytest.raises(ValueError, match="offset column 'old' holds a missing value"):
        model.predict(X.assign(old=np.nan))


def test_rows_without_exposure_or_claims_are_left_out():
    X, targets = policies(3000)
    X, cost = X.assign(years=targets["poisson"]), targets["tweedie"]
    severity = SR4FitRegressor(loss="gamma", exposure="years")
    model = clone(severity).fit(X, cost).model_
    np.testing.assert_allclose(
        model.predict(X), severity.fit(X[cost > 0], cost[cost > 0]).predict(X)
    )


@pytest.mark.parametrize(
    ("parameters", "change", "cause"),
    [
        ({"loss": "gamma"}, {}, "'cost' to be above zero"),
        ({"loss": "tweedie", "power": 2}, {}, "'cost' to be above zero"),
        ({"loss": "tweedie", "power": 2.5}, {}, "power must be"),
        ({"loss": "tweedie", "exposure": "years"}, {"years": 0}, "'years' is zero at position"),
        ({"loss": "quantile", "quantile": 90}, {}, "quantile must be"),
        ({"loss": "quantile", "exposure": "years"}, {}, "exposure needs a loss of rates"),
        ({"quantile": 0.9}, {}, "quantile does nothing"),
        ({"offset": "area"}, {}, "'area' must hold numbers"),
        ({"offset": "years", "exposure": "years"}, {}, "both exposure and offset"),
        ({"offset": "age", "loss": "poisson"}, {"age": np.arange(300)}, "must hold logarithms"),
    ],
)
def test_bad_input_is_refused_with_its_cause(parameters, change, cause):
    X, targets = policies(300)
    with pytest.raises(ValueError, match=cause):
        SR4FitRegressor(**parameters).fit(X.assign(**change), targets["tweedie"].rename("cost"))
