"""Survival curves and concordance, for times of which some are censored."""

import math
from typing import Any

import numpy as np

from rulemill import _core
from rulemill.measures.intervals import Estimate, Z
from rulemill.table import Floats
from rulemill.table.counts import RowWeights
from rulemill.table.lifetimes import Lifetimes, events_and_times, signed_times, time_order


def concordance(y: Lifetimes, risks: Floats, weights: Floats | None = None) -> float:
    """Return Harrell's concordance; NaN if no event came before another row's time."""
    weights = np.ones(len(y)) if weights is None else weights
    vectors = (np.ascontiguousarray(vector, float) for vector in (signed_times(y), risks, weights))
    return _core.concordance(*vectors)


def kaplan_meier(y: Lifetimes, at: Any, weights: Floats | None = None) -> Floats:
    """Return the share that lasts beyond each of some times; NaN where it cannot be known."""
    order = time_order(y)
    events, times = events_and_times(y[order])
    weights = np.ones(len(y)) if weights is None else weights[order]
    # Tied events can be taken one at a time, since their factors telescope.
    curve = np.cumprod(np.append(1.0, 1 - events * weights / weights[::-1].cumsum()[::-1]))
    shares = curve[times.searchsorted(at, "right")]
    return np.where((np.asarray(at) > times.max(initial=-1)) & (shares > 0), np.nan, shares)


def survival_estimate(y: Lifetimes, at: float, weights: RowWeights) -> Estimate:
    """Return the Kaplan-Meier share at a time, with an interval on the log-log scale.

    The variance is the infinitesimal jackknife's, which for equal weights is Greenwood's.
    """
    share = float(kaplan_meier(y, at, weights.values))
    if not 0 < share < 1:
        return Estimate(share)
    order = time_order(y)
    (events, times), weights = events_and_times(y[order]), weights.take(order)
    at_risk = weights.values[::-1].cumsum()[::-1]
    left = np.append(at_risk[1:], np.inf)
    own = (events & (times <= at)) / left
    influences = own - (own * weights.values / at_risk).cumsum()
    reach = math.exp(Z * math.sqrt(weights.squared_sum(influences**2)) / -math.log(share))
    return Estimate(share, share**reach, share ** (1 / reach))


def cumulative_hazard(y: Lifetimes, risks: Floats, weights: Floats | None) -> tuple[Floats, Floats]:
    """Return the times of events, and Efron's baseline at each, given relative risks."""
    order = time_order(y)
    events, times = events_and_times(y[order])
    weights = np.ones(len(y)) if weights is None else weights[order]
    risks = risks[order] * weights
    rows = np.flatnonzero(events)
    firsts = np.flatnonzero(np.diff(times[rows], prepend=-1.0))
    counts = np.diff(firsts, append=len(rows))
    tie = np.repeat(np.arange(len(firsts)), counts)
    tied_risk, tied_weight = (np.bincount(tie, values[rows]) for values in (risks, weights))
    later = np.append(risks[::-1].cumsum()[::-1], 0.0)[rows[firsts] + counts]
    left = 1 - (np.arange(len(rows)) - firsts[tie]) / counts[tie]
    jumps = (tied_weight / counts)[tie] / (later[tie] + left * tied_risk[tie])
    return times[rows[firsts]], np.bincount(tie, jumps).cumsum()
