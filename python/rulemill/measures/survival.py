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
    weights = np.ones(len(y)) if weights is None else np.ascontiguousarray(weights, float)
    shares = _core.kaplan_meier(signed_times(y), weights, np.ravel(at).tolist())
    return np.reshape(shares, np.shape(at))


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


def brier_losses(y: Lifetimes, survivals: Floats, at: float, weights: Floats) -> Floats:
    """Return each row's part of the Brier score, given its predicted survival to a time.

    A row that was censored before then counts for nothing, and the others are weighted by the
    inverse of the chance of having been seen (Graf and others). `survivals` may have a row for each
    of several predictions. All are NaN if no row was followed that long.
    """
    events, times = events_and_times(y)
    # An event comes just before any censoring at the same time.
    ends = np.where(events, np.nextafter(times, 0), times)
    censorings, until = np.where(events, -ends, ends), np.minimum(ends, at)
    seen = np.array(_core.kaplan_meier(censorings, np.ascontiguousarray(weights), until.tolist()))
    lasted = times > at
    if not lasted.any():
        return np.full_like(survivals, math.nan)
    counts = np.divide(1, seen, out=np.zeros(len(y)), where=lasted | events)
    return counts * (lasted - survivals) ** 2
