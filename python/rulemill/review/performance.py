"""How well a model predicts some rows: scores, and predictions against outcomes by group."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulemill.measures.estimands import estimand_of
from rulemill.measures.intervals import Estimate
from rulemill.measures.survival import kaplan_meier
from rulemill.model import Model, SurvivalEnsemble
from rulemill.review.rows import FEWEST_ROWS, Sample
from rulemill.table import Floats
from rulemill.table.counts import RowWeights
from rulemill.table.lifetimes import events_and_times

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


def scores(model: Model, sample: Sample) -> dict[str, float]:
    """Return the usual measures of some rows."""
    assert sample.target is not None
    return estimand_of(model).scores(model, sample.used, sample.target, sample.weights.values)


def calibration(model: Model, sample: Sample) -> list[tuple[float, Estimate]]:
    """Return the mean prediction and its estimand's check, in groups of like prediction."""
    assert sample.target is not None
    estimand, exposed = estimand_of(model), sample.exposure > 0
    rows = estimand.checked_rows(model, sample.used, sample.target).take(exposed)
    rates = rows.predicted / rows.exposure
    return [
        (own.mean(rates[group]), estimand.check(rows.take(group), own))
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
        times = grid[[own.copies @ (seen >= at) >= min(FEWEST_ROWS, own.n_rows) for at in grid]]
        predicted = np.array([own.mean(np.exp(-ratios * total)) for total in hazards[: len(times)]])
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
