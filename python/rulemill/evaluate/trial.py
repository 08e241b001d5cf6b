"""Fit one model on one split, and measure it."""

import hashlib
import time
import warnings
from dataclasses import dataclass
from typing import Any, Literal

import msgspec
import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from rulemill.evaluate import measures
from rulemill.evaluate.datasets import Dataset, as_frame
from rulemill.evaluate.rules import Rule, count_values, read_rules
from rulemill.evaluate.splits import Rows
from rulemill.measures import metrics
from rulemill.measures.estimands import Predictions
from rulemill.table import Floats


@dataclass(frozen=True, eq=False)
class Trial:
    """One model on one split. The estimator is None if the model cannot do the table's task."""

    dataset: Dataset
    model: str
    number: int
    estimator: Any
    train: Rows
    test: Rows
    average: metrics.Average


class Outcome(msgspec.Struct):
    """What came of a trial. Rules are kept as digests, which is all that stability needs."""

    status: Literal["ok", "failed", "timeout", "unsupported"]
    error: str = ""
    measures: dict[str, float | None] = {}
    exact_rules: frozenset[str] | None = None
    decile_rules: frozenset[str] | None = None
    time_limit: float | None = None


def run_trial(trial: Trial) -> Outcome:
    """Return a trial's outcome, whatever the estimator raises."""
    try:
        # Peers warn thousands of times a fit, one of them past every filter, hence `record`.
        with warnings.catch_warnings(action="ignore", record=True):
            return _measure(trial)
    except Exception as error:
        return Outcome("failed", f"{type(error).__name__}: {error}")


def _measure(trial: Trial) -> Outcome:
    X, y = trial.dataset.X, trial.dataset.y
    estimator, X_train, y_train = clone(trial.estimator), X.iloc[trial.train], y.iloc[trial.train]
    start = time.process_time()
    estimator.fit(X_train, y_train)
    found = {"fit_seconds": time.process_time() - start, **_predictive_measures(estimator, trial)}

    learner, inputs = _final_learner(estimator, X)
    rules = read_rules(learner)
    if rules is None:
        return Outcome("ok", measures={**found})
    snapped = measures.cuts_to_deciles(rules, as_frame(inputs))
    return Outcome(
        "ok",
        measures={**found, **measures.size_measures(rules), "values": count_values(learner, rules)},
        exact_rules=frozenset(map(_digest, rules)),
        decile_rules=frozenset(map(_digest, snapped)),
    )


def _predictive_measures(estimator: Any, trial: Trial) -> dict[str, float]:
    X, y = trial.dataset.X.iloc[trial.test], trial.dataset.y.iloc[trial.test]
    regression = trial.dataset.task == "regression"
    predicted = estimator.predict(X)
    if trial.dataset.kind not in ("binary", "multiclass", "regression"):
        return _own_measures(trial.dataset, X, y, predicted)
    if regression:
        found = metrics.regression_measures(y, predicted)
    else:
        found = metrics.classification_measures(
            y,
            predicted,
            _class_scores(estimator, X),
            getattr(estimator, "classes_", None),
            probabilities=hasattr(estimator, "predict_proba"),
            average=trial.average,
        )
    y_train = trial.dataset.y.iloc[trial.train]
    found["predictivity"] = measures.predictivity(y_train, y, predicted, regression=regression)
    return found


def _own_measures(dataset: Dataset, X: pd.DataFrame, y: Any, predicted: Any) -> dict[str, float]:
    estimand, column = dataset.estimand, dataset.settings.get("exposure")
    exposure = np.ones(len(X)) if column is None else X[column].to_numpy(float)
    found = estimand.measures(Predictions(estimand.read(y, len(X)), np.ravel(predicted), exposure))
    gain = found["d2"] if "d2" in found else 2 * found["concordance"] - 1
    return {estimand.criterion: found[estimand.criterion], "predictivity": gain}


def _class_scores(estimator: Any, X: pd.DataFrame) -> Floats | None:
    if hasattr(estimator, "predict_proba"):
        return np.asarray(estimator.predict_proba(X))
    if not hasattr(estimator, "decision_function"):
        return None
    scores = np.asarray(estimator.decision_function(X))
    return scores if scores.ndim == 2 else np.column_stack([-scores, scores])


def _final_learner(estimator: Any, X: Any) -> tuple[Any, Any]:
    """Look inside searches and pipelines, for the last step and the table as it sees it."""
    if hasattr(estimator, "best_estimator_"):
        return _final_learner(estimator.best_estimator_, X)
    if isinstance(estimator, Pipeline):
        inputs = estimator[:-1].transform(X) if len(estimator) > 1 else X
        return _final_learner(estimator[-1], inputs)
    return estimator, X


def _digest(rule: Rule) -> str:
    text = "\n".join(sorted(map(repr, rule)))
    return hashlib.blake2b(text.encode(), digest_size=8).hexdigest()
