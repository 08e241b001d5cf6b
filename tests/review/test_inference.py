import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit
from tables import loans, sr4fit_for, target_for

from rulemill import NeuroRuleClassifier, SR4FitClassifier, SR4FitRegressor


def noisy_loans(task, seed):
    X, score = loans(2000, seed)
    return X, target_for(task, score + np.random.default_rng(seed).normal(0, 2, 2000))


@pytest.mark.parametrize("task", ["regression", "binary"])
@pytest.mark.parametrize("kind", ["plain", "clustered", "weighted"])
def test_it_matches_statsmodels(task, kind, rng):
    model = sr4fit_for(task)().fit(*noisy_loans(task, 0)).model_
    X, y = noisy_loans(task, 1)
    groups = rng.integers(0, 60, 2000) if kind == "clustered" else None
    weights = rng.uniform(0.2, 3, 2000) if kind == "weighted" else None
    found = model.inference(X, y, weights, groups=groups)
    family = sm.families.Binomial() if task == "binary" else sm.families.Gaussian()
    values = y == "good" if task == "binary" else y
    glm = sm.GLM(values, sm.add_constant(model.term_values(X)), family, var_weights=weights)
    how = {"cov_type": "HC0"}
    if groups is not None:
        how = {"cov_type": "cluster", "cov_kwds": {"groups": groups}}
    expected = glm.fit(tol=1e-13, **how)
    columns = np.column_stack([expected.params, expected.conf_int(), expected.pvalues])[1:]
    np.testing.assert_allclose(found[["estimate", "low", "high", "p"]], columns, 1e-4, 1e-12)
    assert found.index.tolist() == [term.label for term in model.terms]
    assert ("ratio" in found) == (task == "binary")


def test_classes_are_set_against_the_first():
    model = SR4FitClassifier(max_terms=4).fit(*noisy_loans("multiclass", 0)).model_
    X, y = noisy_loans("multiclass", 1)
    expected = sm.MNLogit(y, sm.add_constant(model.term_values(X))).fit(disp=False, cov_type="HC0")
    found = model.inference(X, y)
    np.testing.assert_allclose(found["estimate"], expected.params[1:].T.to_numpy().ravel(), 1e-5)
    np.testing.assert_allclose(found["error"], expected.bse[1:].T.to_numpy().ravel(), 1e-4)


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
