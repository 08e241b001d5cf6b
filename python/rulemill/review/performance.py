"""How well a model predicts some rows: scores, and predictions against outcomes by group."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulemill.measures.estimands import estimand_of, predictions
from rulemill.measures.intervals import Estimate, share_estimate
from rulemill.measures.metrics import classification_measures
from rulemill.measures.survival import kaplan_meier
from rulemill.model import Model, SurvivalEnsemble
from rulemill.review.rows import FEWEST_ROWS, Sample
from rulemill.table import Floats
from rulemill.table.counts import RowWeights
from rulemill.table.lifetimes import events_and_times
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


def scores(model: Any, sample: Sample) -> dict[str, float]:
    """Return the usual measures of some rows."""
    table, target, weights = sample.used, sample.target, sample.weights.values
    if model.classes is None:
        return estimand_of(model).measures(predictions(model, table, target, weights))
    shares = model.predict_proba(table)
    decided = match_labels(model.predict(table), model.classes)
    classes = np.arange(shares.shape[1])
    return classification_measures(target, decided, shares, classes, weights=weights)


def calibration(model: Model, sample: Sample) -> list[tuple[float, Estimate]]:
    """Return the mean probability and the observed share in groups of like probability.

    The probability is the positive class's or, of more than two, each row's predicted class's.
    """
    shares = model.predict_proba(sample.used)
    chosen = np.full(len(shares), model.positive) if shares.shape[1] == 2 else shares.argmax(axis=1)
    predicted, happened = shares[np.arange(len(shares)), chosen], chosen == sample.target
    return [
        (own.mean(predicted[rows]), share_estimate(happened[rows], own))
        for rows, own in like_groups(predicted, sample.weights)
    ]


def bias(model: Any, sample: Sample) -> list[tuple[float, Estimate]]:
    """Return the mean prediction and its estimand's check, in groups of like prediction."""
    exposed = sample.exposure > 0
    rows = predictions(model, sample.used, sample.target).take(exposed)
    rates, check = rows.predicted / rows.exposure, estimand_of(model).check
    return [
        (own.mean(rates[group]), check(rows.take(group), own))
        for group, own in like_groups(rates, sample.weights.take(exposed))
    ]


def risk_groups(model: SurvivalEnsemble, sample: Sample) -> list[RiskGroup]:
    """Return groups from the lowest risk up. A curve ends where few of its rows are left."""
    assert sample.target is not None
    grid, groups = np.linspace(0, model.baseline[-1][0], CURVE_POINTS), []
    scores, hazards = model.predict(sample.used), model.cumulative_hazard(grid)
    for rows, own in like_groups(scores, sample.weights, RISK_GROUPS):
        target, ratios = sample.target[rows], np.exp(scores[rows])
        seen = events_and_times(target)[1]
        times = grid[[own.copies @ (seen >= it) >= min(FEWEST_ROWS, own.n_rows) for it in grid]]
        predicted = np.array([own.mean(np.exp(-ratios * it)) for it in hazards[: len(times)]])
        observed = kaplan_meier(target, times, own.values)
        groups.append(RiskGroup(own.n_rows, times, observed, predicted))
    return groups


def like_groups(
    predicted: Floats, weights: RowWeights, most: int = MOST_GROUPS
) -> list[tuple[NDArray[np.intp], RowWeights]]:
    """Return groups of about equal weight that never part equal predictions, and their weights."""
    order = np.argsort(predicted, kind="stable")
    ranked, reached = predicted[order], weights.values[order].cumsum()
    before = np.append(0, weights.copies[order].cumsum())
    n_groups = min(weights.n_rows // GROUP_ROWS, most)
    ends = [0]
    for group in range(1, n_groups):
        value = ranked[reached.searchsorted(group * reached[-1] / n_groups, "right")]
        for end in (ranked.searchsorted(value, "left"), ranked.searchsorted(value, "right")):
            if min(before[end] - before[ends[-1]], before[-1] - before[end]) >= GROUP_ROWS:
                ends.append(int(end))
                break
    return [(rows, weights.take(rows)) for rows in np.split(order, ends[1:]) if len(rows)]
