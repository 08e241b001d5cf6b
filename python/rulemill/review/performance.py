"""How well a model predicts some rows: scores, and predictions against outcomes by group."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulemill.measures.estimands import estimand_of, predictions
from rulemill.measures.intervals import Estimate, share_estimate
from rulemill.measures.metrics import classification_measures
from rulemill.measures.survival import kaplan_meier
from rulemill.model import Model, SurvivalEnsemble
from rulemill.review.rows import FEWEST_ROWS
from rulemill.table import Floats, Table
from rulemill.table.lifetimes import Lifetimes, events_and_times
from rulemill.table.vectors import match_labels

MOST_GROUPS = 10
GROUP_ROWS = 20
RISK_GROUPS = 4
CURVE_POINTS = 61


class RiskGroup(NamedTuple):
    """The observed and the mean predicted survival of rows of like risk, at some times."""

    n_rows: int
    times: Floats
    observed: Floats
    predicted: Floats


def scores(model: Any, table: Table, target: NDArray[Any]) -> dict[str, float]:
    """Return the usual measures of these rows, given as in a `Sample`."""
    if model.classes is None:
        return estimand_of(model).measures(predictions(model, table, target))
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
        for rows in like_groups(predicted)
    ]


def bias(model: Any, table: Table, target: Floats) -> list[tuple[float, Estimate]]:
    """Return the mean prediction and its estimand's check, in groups of like prediction."""
    rows = predictions(model, table, target)
    rows = rows.take(rows.exposure > 0)
    rates, check = rows.predicted / rows.exposure, estimand_of(model).check
    return [(rates[group].mean(), check(rows.take(group))) for group in like_groups(rates)]


def risk_groups(model: SurvivalEnsemble, table: Table, target: Lifetimes) -> list[RiskGroup]:
    """Return groups from the lowest risk up. A curve ends where few of its rows are left."""
    grid, groups = np.linspace(0, model.baseline[-1][0], CURVE_POINTS), []
    scores, hazards = model.predict(table), model.cumulative_hazard(grid)
    for rows in like_groups(scores, RISK_GROUPS):
        last = np.sort(events_and_times(target[rows])[1])[-min(FEWEST_ROWS, len(rows))]
        ratios, times = np.exp(scores[rows]), grid[grid <= last]
        predicted = np.array([np.exp(-ratios * it).mean() for it in hazards[: len(times)]])
        groups.append(RiskGroup(len(rows), times, kaplan_meier(target[rows], times), predicted))
    return groups


def like_groups(predicted: Floats, most: int = MOST_GROUPS) -> list[NDArray[np.intp]]:
    """Return rows in groups of about equal size that never part equal predictions."""
    order = np.argsort(predicted, kind="stable")
    ranked, n_rows = predicted[order], len(order)
    n_groups = min(n_rows // GROUP_ROWS, most)
    ends = [0]
    for group in range(1, n_groups):
        value = ranked[group * n_rows // n_groups]
        for end in (ranked.searchsorted(value, "left"), ranked.searchsorted(value, "right")):
            if min(end - ends[-1], n_rows - end) >= GROUP_ROWS:
                ends.append(int(end))
                break
    return np.split(order, ends[1:])
