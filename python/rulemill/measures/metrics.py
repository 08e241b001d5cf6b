"""How well predictions match outcomes."""

from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn import metrics

from rulemill.table import Floats

Average: TypeAlias = Literal["weighted", "macro"]

LEAST_PROBABILITY = 1e-4
"""Log loss takes no probability below this, so that one row cannot decide a comparison."""


def classification_measures(
    y: Any,
    predicted: Any,
    scores: Floats | None = None,
    classes: Any = None,
    *,
    probabilities: bool = True,
    average: Average = "weighted",
    weights: Floats | None = None,
) -> dict[str, float]:
    """Return accuracy, precision, recall and F1, and with scores AUC and log loss.

    Parameters
    ----------
    y, predicted : array of shape (n_rows,)
    scores : ndarray of shape (n_rows, n_classes), optional
    classes : array of shape (n_classes,)
        The labels of the scores' columns. Any other label has probability zero.
    probabilities : bool, default=True
        Whether the scores are probabilities. If not, there is no log loss.
    average : {"weighted", "macro"}, default="weighted"
        Whether classes count by their rows or equally, in precision, recall, F1 and AUC.
    weights : ndarray of shape (n_rows,), optional

    Returns
    -------
    dict of str to float
    """
    codes, labels = pd.factorize(np.concatenate([_objects(y), _objects(predicted)]))
    truth, guess = np.split(codes, 2)
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(
        truth, guess, average=average, zero_division=0, sample_weight=weights
    )
    found = {
        "accuracy": np.average(truth == guess, weights=weights),
        "precision": precision,
        "recall": recall,
        "f1": f1,
    }
    if scores is not None:
        present = labels[: truth.max() + 1]
        by_label = pd.DataFrame(scores, columns=pd.Index(_objects(classes), dtype=object))
        aligned = by_label.reindex(columns=present, fill_value=0.0).to_numpy(np.float64)
        is_class = truth[:, None] == np.arange(len(present))
        if len(present) > 1:
            found["auc"] = metrics.roc_auc_score(
                is_class, aligned, average=average, sample_weight=weights
            )
        if probabilities:
            found["log_loss"] = -np.average(
                np.log(aligned[is_class].clip(LEAST_PROBABILITY)), weights=weights
            )
    return {name: float(value) for name, value in found.items()}


def regression_measures(y: Any, predicted: Any, weights: Floats | None = None) -> dict[str, float]:
    """Return the root mean squared error, the mean absolute error and R2."""
    return {
        "rmse": float(metrics.root_mean_squared_error(y, predicted, sample_weight=weights)),
        "mae": float(metrics.mean_absolute_error(y, predicted, sample_weight=weights)),
        "r2": float(metrics.r2_score(y, predicted, sample_weight=weights)),
    }


def _objects(labels: Any) -> NDArray[Any]:
    return np.asarray(labels, dtype=object).ravel()
