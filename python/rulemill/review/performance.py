"""How well a model predicts some rows: scores, and predictions against outcomes by group."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulemill.model import Model
from rulemill.review.intervals import Estimate, mean_estimate, share_estimate
from rulemill.review.metrics import classification_measures, regression_measures
from rulemill.table import Floats, Table
from rulemill.table.vectors import match_labels

MOST_GROUPS = 10
GROUP_ROWS = 20


def scores(model: Model, table: Table, target: NDArray[Any]) -> dict[str, float]:
    """Return the usual measures of these rows, given as in a `Sample`."""
    if model.classes is None:
        return regression_measures(target, model.predict(table))
    shares = model.predict_proba(table)
    decided = match_labels(model.predict(table), model.classes)
    return classification_measures(target, decided, shares, np.arange(shares.shape[1]))


def calibration(model: Model, table: Table, target: NDArray[Any]) -> list[tuple[float, Estimate]]:
    """Return the mean probability and the observed share in groups of like probability.

    The probability is the positive class's or, of more than two, each row's predicted class's.
    """
    shares = model.predict_proba(table)
    chosen = np.full_like(target, model.positive) if shares.shape[1] == 2 else shares.argmax(axis=1)
    predicted, happened = shares[np.arange(len(target)), chosen], target == chosen
    return [
        (predicted[rows].mean(), share_estimate(happened[rows].sum(), len(rows)))
        for rows in _groups(predicted)
    ]


def residuals(model: Model, table: Table, target: Floats) -> list[tuple[float, Estimate]]:
    """Return the mean prediction and the mean residual in groups of like prediction."""
    predicted = model.predict(table)
    errors = target - predicted
    return [(predicted[rows].mean(), mean_estimate(errors[rows])) for rows in _groups(predicted)]


def _groups(predicted: Floats) -> list[NDArray[np.intp]]:
    """Return rows in groups of about equal size that never part equal predictions."""
    order = np.argsort(predicted, kind="stable")
    ranked, n_rows = predicted[order], len(order)
    n_groups = min(n_rows // GROUP_ROWS, MOST_GROUPS)
    ends = [0]
    for group in range(1, n_groups):
        value = ranked[group * n_rows // n_groups]
        for end in (ranked.searchsorted(value, "left"), ranked.searchsorted(value, "right")):
            if min(end - ends[-1], n_rows - end) >= GROUP_ROWS:
                ends.append(int(end))
                break
    return np.split(order, ends[1:])
