"""`from_network`: rules for another model."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from scipy.special import expit, softmax
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import r2_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from rulemill import (
    NeuroRuleClassifier,
    ScorecardClassifier,
    SR4FitClassifier,
    SR4FitRegressor,
    SR4FitSurvival,
)


def model_of(predict, **more):
    return SimpleNamespace(predict=predict, **more)


@pytest.mark.parametrize("kind", [NeuroRuleClassifier, SR4FitClassifier, ScorecardClassifier])
def test_the_probabilities_of_a_rare_outcome_are_learned(rng, kind):
    X = pd.DataFrame({"load": rng.random(900), "site": rng.choice(list("abc"), 900)})
    y = np.where(rng.random(900) < expit(3 * X.load + (X.site == "b") - 4.5), "failed", "ran")
    coder = make_column_transformer((OneHotEncoder(), ["site"]), remainder="passthrough")
    pipeline = make_pipeline(coder, LogisticRegression()).fit(X, y)
    assert set(pipeline.predict(X)) == {"ran"}
    imitation = kind.from_network(pipeline, X)
    assert r2_score(pipeline.predict_proba(X), imitation.predict_proba(X)) > 0.75
    assert imitation.fidelity_ == 1 and "probabilities with an R² of" in str(imitation.model_)
    assert not hasattr(imitation.fit(X, y), "teacher_")


@pytest.mark.parametrize("n_classes", [2, 4])
def test_a_prediction_may_be_the_probabilities(rng, n_classes):
    def shares(X):
        return softmax(np.outer(X[:, 0] > 0.5, np.arange(n_classes)) - np.arange(n_classes) / 2, 1)

    X = rng.random((600, 3)).round(1)
    booster = model_of(lambda X: shares(X)[:, 1] if n_classes == 2 else shares(X))
    imitation = NeuroRuleClassifier.from_network(booster, X)
    np.testing.assert_allclose(imitation.predict_proba(X), shares(X), atol=0.03)
    assert imitation.fidelity(X) == imitation.fidelity(X, per_class=True)[0] == 1


@pytest.mark.parametrize(
    "form", [np.asarray, pd.DataFrame, pl.DataFrame, sparse.csr_array, "arrow"]
)
def test_the_model_is_asked_in_its_own_form(rng, form):
    values = rng.normal(size=(80, 3))
    X = pa.table(dict(zip("abc", values.T, strict=True))) if form == "arrow" else form(values)
    line, asked = LinearRegression().fit(values, values @ [2, -1, 0]), []

    def predict(rows):
        asked.append(rows)
        return line.predict(rows.toarray() if sparse.issparse(rows) else np.asarray(rows))

    imitation = SR4FitRegressor.from_network(model_of(predict), X, new_rows=500)
    assert [(type(rows), rows.shape) for rows in asked] == [(type(X), (80, 3)), (type(X), (564, 3))]
    assert imitation.fidelity_ > 0.95 and imitation.fidelity(X) > 0.95


def test_new_rows_help_a_small_table(rng):
    X, X_new = rng.random((100, 5)), rng.random((2000, 5))
    model = model_of(lambda X: X[:, :3].sum(axis=1) > 1.5)
    asked, unasked = (NeuroRuleClassifier.from_network(model, X, new_rows=n) for n in (None, 0))
    assert asked.fidelity(X_new) > unasked.fidelity(X_new) + 0.03


def test_no_held_out_value_is_learned_from(rng):
    X, asked = rng.random((200, 4)), []

    def coin(rows):
        asked.append(rows)
        return (rows[:, 0] * 1e6).astype(int) % 2

    imitation = NeuroRuleClassifier.from_network(model_of(coin), X, held_out=0.5, new_rows=1000)
    seen = np.isin(X, asked[1])
    assert (seen.all(axis=1) == seen.any(axis=1)).all() and abs(seen.mean() - 0.5) < 0.01
    assert imitation.fidelity_ == imitation.fidelity(X[~seen[:, 0]]) < 0.65


def test_a_risk_is_taken_as_a_log_hazard_ratio(rng):
    X = rng.normal(size=(500, 3))
    imitation = SR4FitSurvival.from_network(model_of(lambda X: X[:, 0] - X[:, 1] / 2), X)
    assert imitation.fidelity_ > 0.95
    assert np.polyfit(X[:, 0] - X[:, 1] / 2, imitation.predict(X), 1)[0] == pytest.approx(1, 0.1)


def test_errors_name_their_cause(rng):
    X = rng.random((50, 2))
    with pytest.raises(TypeError, match="predict method"):
        SR4FitRegressor.from_network(object(), X)
    with pytest.raises(ValueError, match="prediction holds only one class"):
        NeuroRuleClassifier.from_network(model_of(lambda X: [1] * len(X)), X)
    with pytest.raises(ValueError, match="too few to hold out"):
        SR4FitRegressor.from_network(model_of(lambda X: X[:, 0]), X[:3])
    with pytest.raises(ValueError, match="from_network"):
        SR4FitRegressor().fit(X, X[:, 0]).fidelity(X)
