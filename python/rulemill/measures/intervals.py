"""Means, shares, quantiles and rates with 95% confidence intervals, under any weights."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaincinv, ndtri, stdtrit
from scipy.stats import binom

from rulemill.table import Floats
from rulemill.table.counts import RowWeights

TAIL = 0.025
Z = float(ndtri(1 - TAIL))


class Estimate(NamedTuple):
    """A value and its interval; NaN where there are too few rows for one."""

    value: float = math.nan
    low: float = math.nan
    high: float = math.nan


def share_estimate(happened: NDArray[np.bool_], weights: RowWeights) -> Estimate:
    """Return a share with Wilson's interval, which stays useful at none and at all."""
    if not len(happened):
        return Estimate()
    if happened.any() and not happened.all():
        # The number of equal rows that would give this share the same variance.
        share = weights.mean(happened)
        size = share * (1 - share) * weights.total**2 / weights.squared_sum((happened - share) ** 2)
    else:
        # The other outcome may have been undersampled, so take the more cautious sample size.
        share, size = float(happened[0]), min(weights.effective_rows, weights.total / weights.unit)
    centre = (share * size + Z**2 / 2) / (size + Z**2)
    reach = Z * math.sqrt(size * share * (1 - share) + Z**2 / 4) / (size + Z**2)
    return Estimate(share, centre - reach if share else 0.0, centre + reach if share < 1 else 1.0)


def mean_estimate(values: Floats, weights: RowWeights) -> Estimate:
    """Return a mean with Student's interval."""
    if not len(values):
        return Estimate()
    mean, size = weights.mean(values), weights.effective_rows
    if size <= 1:
        return Estimate(mean)
    error = math.sqrt(weights.squared_sum((values - mean) ** 2) * size / (size - 1)) / weights.total
    reach = stdtrit(size - 1, 1 - TAIL) * error
    return Estimate(mean, mean - reach, mean + reach)


def quantile_estimate(values: Floats, level: float, weights: RowWeights) -> Estimate:
    """Return a quantile between the order statistics that the binomial law gives."""
    if not len(values):
        return Estimate()
    size = round(weights.effective_rows)
    ranks = binom.ppf([TAIL, 1 - TAIL], size, level) + np.array([0, 1])
    value, *ends = weights.quantile(values, [level, *((ranks - 0.5) / size).clip(0, 1)])
    return Estimate(value, *np.where((ranks >= 1) & (ranks <= size), ends, math.nan))


def rate_estimate(
    totals: Floats, exposure: Floats, weights: RowWeights, *, are_counts: bool = True
) -> Estimate:
    """Return a total per unit of exposure, with the exact Poisson interval.

    Where counts vary more than Poisson's law allows, the interval widens to match. That of other
    amounts follows their variance alone.
    """
    total, time = float(weights.values @ totals), float(weights.values @ exposure)
    if time == 0:
        return Estimate()
    rate = total / time
    dispersion = weights.squared_sum((totals - rate * exposure) ** 2) / (total or 1.0)
    if are_counts:
        dispersion = max(dispersion, weights.squared_sum(totals) / total if total else weights.unit)
    if dispersion == 0:
        return Estimate(rate)
    low = gammaincinv(total / dispersion, TAIL) if total else 0.0
    high = gammaincinv(total / dispersion + 1, 1 - TAIL)
    return Estimate(rate, low * dispersion / time, high * dispersion / time)
