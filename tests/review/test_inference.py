from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from review.handmade import additive
from scipy import stats
from scipy.special import expit
from tables import loans, sr4fit_for, target_for

from rulemill import NeuroRuleClassifier, SR4FitClassifier, SR4FitRegressor, SR4FitSurvival


def noisy_loans(task, seed):
    X, score = loans(2000, seed)
    return X, target_for(task, score + np.random.default_rng(seed).normal(0, 2, 2000))


def kept_shares(design, weights, groups):
    """Return the sandwich's expectation over the true variance, from matrices of rows by rows."""
    influences = np.linalg.pinv(design * np.sqrt(weights)[:, None]) * np.sqrt(weights)
    residuals, together = np.eye(len(design)) - design @ influences, groups == groups[:, None]
    shares = []
    for errors in (np.eye(len(design)), np.eye(len(design)) + together):
        seen = (residuals @ errors @ residuals.T) * together
        shares.append(
            np.diag(influences @ seen @ influences.T / (influences @ errors @ influences.T))
        )
    return np.min(shares, axis=0)[1:]


@pytest.mark.filterwarnings("ignore:cov_type not fully supported")
@pytest.mark.parametrize("task", ["regression", "binary"])
@pytest.mark.parametrize("kind", ["plain", "clustered", "weighted", "weighted and clustered"])
def test_it_is_statsmodels_sandwich_without_its_bias(task, kind, rng):
    model = sr4fit_for(task)().fit(*noisy_loans(task, 0)).model_
    X, y = (it[:800] for it in noisy_loans(task, 1))
    groups = rng.integers(0, 60, 800) if "clustered" in kind else None
    weights = rng.uniform(0.2, 3, 800) if "weighted" in kind else np.ones(800)
    found = model.inference(X, y, weights, groups=groups)
    family = sm.families.Binomial() if task == "binary" else sm.families.Gaussian()
    values = y == "good" if task == "binary" else y
    design = sm.add_constant(model.term_values(X))
    glm = sm.GLM(values, design, family, var_weights=weights)
    how = {"cov_type": "HC0"}
    if groups is not None:
        how = {"cov_type": "cluster", "cov_kwds": {"groups": groups, "use_correction": False}}
    expected = glm.fit(tol=1e-13, **how)
    kept = kept_shares(design, weights, np.arange(800) if groups is None else groups)
    np.testing.assert_allclose(found["estimate"], expected.params[1:], 1e-4)
    np.testing.assert_allclose(found["error"], expected.bse[1:] / np.sqrt(kept), 1e-4)
    assert found.index.tolist() == [term.label for term in model.terms]
    assert ("ratio" in found) == (task == "binary")


def test_classes_are_set_against_the_first():
    model = SR4FitClassifier(max_terms=4).fit(*noisy_loans("multiclass", 0)).model_
    X, y = noisy_loans("multiclass", 1)
    expected = sm.MNLogit(y, sm.add_constant(model.term_values(X))).fit(disp=False, cov_type="HC0")
    found = model.inference(X, y)
    np.testing.assert_allclose(found["estimate"], expected.params[1:].T.to_numpy().ravel(), 1e-5)
    kept = kept_shares(expected.model.exog, np.ones(2000), np.arange(2000))
    errors = expected.bse[1:].T.to_numpy() / np.sqrt(kept)
    np.testing.assert_allclose(found["error"], errors.ravel(), 1e-4)


def one_rule():
    return additive(pd.DataFrame({"x": [0.0, 1.0]}), [(">", 0.5, False)])


def covers(found):
    """Return the share of the intervals that hold zero, and the share that were given."""
    low, high = pd.concat(found)[["low", "high"]].dropna().T.to_numpy()
    return np.mean((low < 0) & (high > 0)), len(low) / len(found)


@pytest.mark.parametrize("n_sites", [4, 6, 30])
def test_equal_sites_give_students_test_of_their_means(n_sites, rng):
    sites, y = np.arange(12 * n_sites) % n_sites, rng.normal(size=12 * n_sites)
    found = one_rule().inference(pd.DataFrame({"x": sites % 2}), y, groups=sites).iloc[0]
    means = np.bincount(sites, y) / 12
    test = stats.ttest_ind(means[1::2], means[::2])
    expected = [*test.confidence_interval(), test.pvalue, test.df]
    assert found[["low", "high", "p", "df"]].tolist() == pytest.approx(expected)


@pytest.mark.filterwarnings("ignore:some terms get no interval")
@pytest.mark.parametrize(
    ("n_sites", "n_meeting", "least_given"),
    [(3, None, 0.6), (12, None, 0.95), (15, 2, 0.5), (15, 4, 0.9), (50, 25, 1)],
)
def test_intervals_cover_with_few_unequal_sites(n_sites, n_meeting, least_given, rng):
    def draw():
        sites = np.repeat(np.arange(n_sites), np.ceil(rng.lognormal(3, 0.7, n_sites)).astype(int))
        x = sites < n_meeting if n_meeting else rng.random(len(sites)) < 0.4
        y = (1 + x) * (rng.normal(size=len(x)) + 0.5 * rng.normal(size=n_sites)[sites])
        return model.inference(pd.DataFrame({"x": 1.0 * x}), y, groups=sites)

    model = one_rule()
    covered, given = covers([draw() for _ in range(150)])
    assert covered >= 0.92
    assert given >= least_given


def test_a_rule_that_one_site_meets_gets_no_interval(rng):
    sites = np.arange(900) % 12
    with pytest.warns(UserWarning, match="or their groups are too few"):
        found = one_rule().inference(
            pd.DataFrame({"x": 1.0 * (sites == 7)}), rng.normal(size=900), groups=sites
        )
    assert found[["low", "high", "p"]].isna().all(axis=None)


@pytest.mark.filterwarnings("ignore:some terms get no interval")
@pytest.mark.parametrize(("level", "n_rows"), [(0.5, 200), (0.92, 400), (0.98, 800)])
def test_intervals_of_a_quantile_cover_far_into_its_tail(level, n_rows, rng):
    model = replace(one_rule(), loss="quantile", loss_parameter=level)
    X = pd.DataFrame({"x": 1.0 * (np.arange(n_rows) % 4 == 0)})
    covered, given = covers([model.inference(X, rng.gamma(2, size=n_rows)) for _ in range(150)])
    assert covered >= 0.92
    assert given > 0.95


@pytest.mark.parametrize("task", ["binary", "survival"])
def test_a_grouped_table_gives_the_intervals_of_its_rows(task, rng):
    def draw():
        X = pd.DataFrame(rng.integers(0, 4, (3000, 2)), columns=["a", "b"])
        months = rng.geometric(0.15 + 0.1 * (X.a > 1) + 0.1 * (X.b > 0))
        return X.assign(left=months < 4, months=months.clip(max=4))[["a", "b", *target]]

    def fit_or_infer(method, rows, *weights):
        return method(rows[["a", "b"]], rows[target].squeeze(), *weights)

    target = ["left"] if task == "binary" else ["left", "months"]
    estimator = SR4FitClassifier() if task == "binary" else SR4FitSurvival()
    model, rows = fit_or_infer(estimator.fit, draw()).model_, draw()
    grouped = rows.value_counts().reset_index()
    found = fit_or_infer(model.inference, grouped, grouped["count"])
    pd.testing.assert_frame_equal(found, fit_or_infer(model.inference, rows))
    assert found["p"].min() < 0.001
    if task == "binary":
        census = fit_or_infer(model.inference, grouped, 10_000 * grouped["count"])
        np.testing.assert_allclose(census["error"], found["error"] / 100, rtol=0.01)


@pytest.mark.parametrize("task", ["regression", "binary"])
def test_intervals_cover_what_the_chosen_terms_estimate(task, rng):
    def draw(n):
        X = rng.normal(size=(n, 6)).round(2)
        mean = 0.9 * (X[:, 0] > 0) + 0.4 * X[:, 1] + 0.3 * X[:, 2] * X[:, 3] + 0.15 * X[:, 4]
        if task == "binary":
            return X, rng.random(n) < expit(mean), expit(mean)
        return X, mean + rng.normal(0, 0.5 + np.abs(X[:, 1])), mean

    population, _, means = draw(20_000)
    family = sm.families.Binomial() if task == "binary" else sm.families.Gaussian()
    covered = []
    for _ in range(60):
        model = sr4fit_for(task)(min_rows=30).fit(*draw(700)[:2]).model_
        design = sm.add_constant(model.term_values(population))
        truth = sm.GLM(means, design, family).fit().params[1:]
        for found in (model.inference(*draw(1000)[:2]) for _ in range(6)):
            covered += ((found["low"] < truth) & (truth < found["high"])).tolist()
    assert len(covered) > 800
    assert 0.93 <= np.mean(covered) <= 0.97


def test_training_rows_get_a_warning():
    X, y = noisy_loans("regression", 0)
    with pytest.warns(UserWarning, match="rows that chose the model's terms"):
        SR4FitRegressor().fit(X, y).model_.inference(X, y)


def test_what_the_rows_cannot_tell_is_left_empty(rng):
    X = pd.DataFrame(rng.random((600, 5)) < 0.3, columns=list("abcde"))
    y = rng.random(600) < 0.5
    rules = [f"{name} is true" for name in X]
    model = SR4FitClassifier(required_rules=rules, max_terms=5).fit(X, y).model_
    new = X.assign(a=False, b=X.b & y, c=X.index < 4)
    with pytest.warns(UserWarning, match="no interval"):
        found = model.inference(new, y)
    assert found["p"].isna()[rules].tolist() == [True, True, True, False, False]
    with pytest.warns(UserWarning, match="no interval"):
        assert model.inference(X.assign(a=X.b), y)["estimate"].isna().sum() == 1


def test_a_list_and_bad_groups_are_refused():
    X, y = noisy_loans("binary", 0)
    with pytest.raises(TypeError, match="profile"):
        NeuroRuleClassifier(n_starts=1).fit(X[:200], y[:200]).model_.inference(X, y)
    model = SR4FitClassifier().fit(X[:900], y[:900]).model_
    with pytest.raises(ValueError, match="group is missing at position"):
        model.inference(X, y, groups=X.purpose)
