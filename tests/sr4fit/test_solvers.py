"""The solvers against plain NumPy and against scikit-learn."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.datasets import load_iris, make_friedman1
from sklearn.linear_model import Lasso, LogisticRegression
from sklearn.metrics import log_loss
from tables import labels

from rulemill import SR4FitClassifier, SR4FitRegressor
from rulemill.model import Scorer, Term
from rulemill.model.parse import parse_rule

X, Y = make_friedman1(150, 5, noise=1.0, random_state=0)
Y = (Y - Y.mean()) / Y.std()


def design(estimator, X, linear_spread):
    """The candidates' columns, rebuilt from their labels."""
    columns = estimator.model_.columns
    names = [column.name for column in columns]

    def values(label):
        if label in names:
            x = X[:, names.index(label)]
            return linear_spread * (x - x.mean()) / x.std()
        return Scorer([Term(tuple(parse_rule(label, columns)))], columns, False).values(X)[:, 0]

    return np.column_stack([values(label) for label in estimator.selection_.labels])


def alternate(solve_beta, shape, thresholds):
    """SR3's plain alternation, run to convergence; a term's weights shrink as a group."""
    w = np.zeros(shape)
    for _ in range(200_000):
        beta = solve_beta(w)
        norms = np.linalg.norm(beta, axis=1, keepdims=True)
        w, previous = beta * np.maximum(1 - thresholds / np.maximum(norms, 1e-300), 0), w
        if np.abs(w - previous).max() < 1e-10:
            return beta, w
    raise AssertionError("the reference did not converge")


def ridge_solver(Z, targets, kappa):
    Z, targets = Z - Z.mean(axis=0), targets - targets.mean(axis=0)
    inverse = np.linalg.inv(Z.T @ Z / len(Z) + kappa * np.eye(Z.shape[1]))
    return lambda w: inverse @ (Z.T @ targets / len(Z) + kappa * w)


@pytest.mark.parametrize("kappa", [0.1, 1.0])
def test_published_regression_is_the_plain_alternation(kappa):
    estimator = SR4FitRegressor.as_published(r_max=15, kappa=kappa, tol=1e-14).fit(X, Y)
    Z = design(estimator, X, 1.0)
    beta, w = alternate(ridge_solver(Z, Y[:, None], kappa), (Z.shape[1], 1), 0.01 / kappa)
    np.testing.assert_allclose(estimator.beta_, beta, atol=1e-4)
    np.testing.assert_allclose(estimator.w_, w, atol=1e-4)
    pruned = (Y - Z @ beta[:, 0]).mean() + Z @ np.where(w != 0, beta, 0)[:, 0]
    np.testing.assert_allclose(estimator.predict(X), pruned, atol=1e-3)


def test_published_classification_minimises_the_logistic_objective():
    lam, kappa, y = 0.01, 0.1, Y > 0
    estimator = SR4FitClassifier.as_published(r_max=15, kappa=kappa, tol=1e-14).fit(X, y)
    Z = design(estimator, X, 1.0)

    def objective(point):
        scores, beta = point[0] + Z @ point[1:], point[1:]
        gap = beta.clip(-lam / kappa, lam / kappa)
        value = (np.logaddexp(0, scores) - y * scores).mean()
        value += lam * np.abs(beta - gap).sum() + kappa / 2 * gap @ gap
        errors = (expit(scores) - y) / len(y)
        return value, np.r_[errors.sum(), Z.T @ errors + kappa * gap]

    best = minimize(objective, np.zeros(Z.shape[1] + 1), jac=True, tol=1e-10).x
    np.testing.assert_allclose(estimator.beta_[:, 0], best[1:], atol=1e-3)
    assert set(labels(estimator)) == set(
        np.compress(estimator.w_[:, 0] != 0, estimator.selection_.labels)
    )


def test_published_multiclass_is_one_against_the_rest_within_r_max():
    X, y = load_iris(return_X_y=True)
    estimator = SR4FitClassifier.as_published(r_max=12).fit(X, y)
    assert estimator.w_.shape == (12 + 4, 3)
    against_rest = expit(estimator.model_.scores(X))
    np.testing.assert_allclose(
        estimator.predict_proba(X), against_rest / against_rest.sum(axis=1, keepdims=True)
    )
    assert estimator.score(X, y) > 0.9


def test_the_published_tolerance_stops_the_alternation():
    loose, tight = (SR4FitRegressor.as_published(tol=tol).fit(X, Y) for tol in (1e-2, 1e-6))
    assert loose.selection_.n_iter < tight.selection_.n_iter


@pytest.mark.parametrize("classes", [1, 3])
@pytest.mark.parametrize("kappa", [0.1, 1.0])
def test_the_path_is_the_plain_alternation(classes, kappa):
    y = Y if classes == 1 else np.digitize(Y, [-0.5, 0.5])
    kind = SR4FitRegressor if classes == 1 else SR4FitClassifier
    estimator = kind(r_max=15, lam=0.004, kappa=kappa, max_terms=100, polish=False).fit(X, y)
    Z, targets = design(estimator, X, 0.4), Y[:, None] if classes == 1 else np.eye(3)[y]
    thresholds = 0.004 * estimator.selection_.factors[:, None] / kappa
    beta, w = alternate(ridge_solver(Z, targets, kappa), (Z.shape[1], classes), thresholds)
    np.testing.assert_allclose(estimator.beta_, beta, atol=1e-5)
    np.testing.assert_allclose(estimator.w_, w, atol=1e-5)
    assert len(labels(estimator)) == w.any(axis=1).sum() > 3


@pytest.mark.parametrize("lam", [0.02, 0.002])
def test_a_large_kappa_gives_the_lasso(lam):
    estimator = SR4FitRegressor(r_max=20, lam=lam, kappa=1e5, max_terms=100).fit(X, Y)
    Z, factors = design(estimator, X, 0.4), estimator.selection_.factors
    lasso = Lasso(lam, tol=1e-12, max_iter=100_000).fit(Z / factors, Y)
    np.testing.assert_allclose(estimator.w_[:, 0], lasso.coef_ / factors, atol=1e-4)


@pytest.mark.parametrize("classes", [2, 4])
def test_with_many_rows_the_refit_is_maximum_likelihood(classes):
    rng = np.random.default_rng(0)
    X, weights = rng.random((30_000, 3)), rng.random(30_000)
    y = np.digitize(X[:, 0] + (X[:, 1] > 0.5) + rng.normal(size=len(X)), np.arange(1, classes) / 2)
    estimator = SR4FitClassifier(max_terms=2).fit(X, y, weights)
    Z = estimator.transform(X)
    reference = LogisticRegression(C=np.inf, solver="newton-cg").fit(Z, y, weights)
    found, best = estimator.predict_proba(X), reference.predict_proba(Z)
    np.testing.assert_allclose(found, best, atol=0.015)
    # Rounding the weights costs next to nothing.
    assert (
        log_loss(y, found, sample_weight=weights) < log_loss(y, best, sample_weight=weights) + 1e-4
    )
