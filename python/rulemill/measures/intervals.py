"""Means, shares, quantiles and rates with 95% confidence intervals."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import gammaincinv, ndtri, stdtrit
from scipy.stats import binom

from rulemill.table import Floats

TAIL = 0.025
Z = float(ndtri(1 - TAIL))


class Estimate(NamedTuple):
    """A value and its interval; NaN where there are too few rows for one."""

    value: float = math.nan
    low: float = math.nan
    high: float = math.nan


def share_estimate(count: int, n_rows: int) -> Estimate:
    """Return a share with Wilson's interval, which stays useful at none and at all."""
    if n_rows == 0:
        return Estimate()
    z, share = Z, count / n_rows
    centre = (count + z**2 / 2) / (n_rows + z**2)
    reach = z * math.sqrt(count * (1 - share) + z**2 / 4) / (n_rows + z**2)
    return Estimate(share, centre - reach if count else 0.0, centre + reach if share < 1 else 1.0)


def mean_estimate(values: Floats) -> Estimate:
    """Return a mean with Student's interval."""
    if len(values) < 2:
        return Estimate(*values.tolist())
    mean = values.mean()
    reach = stdtrit(len(values) - 1, 1 - TAIL) * values.std(ddof=1) / math.sqrt(len(values))
    return Estimate(mean, mean - reach, mean + reach)


def quantile_estimate(values: Floats, level: float) -> Estimate:
    """Return a quantile between the order statistics that the binomial law gives."""
    if not len(values):
        return Estimate()
    low, high = binom.ppf([TAIL, 1 - TAIL], len(values), level).astype(int)
    ordered = np.concatenate([[math.nan], np.sort(values), [math.nan]])
    return Estimate(ordered[math.ceil(level * len(values))], ordered[low], ordered[high + 1])


def rate_estimate(totals: Floats, exposure: Floats, *, are_counts: bool = True) -> Estimate:
    """Return a total per unit of exposure, with the exact Poisson interval.

    Where counts vary more than Poisson's law allows, the interval widens to match. That of other
    amounts follows their variance alone.
    """
    total, time = totals.sum(), exposure.sum()
    if time == 0:
        return Estimate()
    rate = total / time
    dispersion = max(((totals - rate * exposure) ** 2).sum() / (total or 1.0), float(are_counts))
    if dispersion == 0:
        return Estimate(rate)
    low = gammaincinv(total / dispersion, TAIL) if total else 0.0
    high = gammaincinv(total / dispersion + 1, 1 - TAIL)
    return Estimate(rate, low * dispersion / time, high * dispersion / time)
