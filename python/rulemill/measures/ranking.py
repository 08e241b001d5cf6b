"""AUC and concordance, with each row's influence on them, from which their intervals follow."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit, stdtrit

from rulemill import _core
from rulemill.measures.intervals import TAIL, Estimate
from rulemill.table import Floats
from rulemill.table.counts import RowWeights


class Ranking(NamedTuple):
    """The share of comparable pairs that are ranked rightly, and what each row adds to it."""

    value: float
    influences: Floats

    @classmethod
    def of(cls, pairs: Floats) -> "Ranking":
        """Return that of some `pair_sums`, which may be added up over folds."""
        concordant, comparable = pairs
        if (total := comparable.sum()) == 0:
            return cls(math.nan, comparable)
        value = float(concordant.sum() / total)
        return cls(value, 2 * (concordant - value * comparable) / total)

    @classmethod
    def mean(cls, rankings: list["Ranking"], weights: Floats) -> "Ranking":
        """Return the weighted mean of those of some that are defined."""
        known = [at for at, own in enumerate(rankings) if not math.isnan(own.value)]
        if not known:
            return rankings[0]
        shares = weights[known] / weights[known].sum()
        values, influences = zip(*(rankings[at] for at in known), strict=True)
        return cls(float(shares @ values), shares @ np.array(influences))

    def variance(self, weights: RowWeights, groups: NDArray[Any] | None) -> tuple[float, int]:
        """Return its variance, which for AUC is DeLong's, and the degrees of freedom."""
        if groups is None:
            return float((self.influences**2 / weights.copies).sum()), weights.n_rows - 1
        sums = np.bincount(np.unique(groups, return_inverse=True)[1], self.influences)
        return float(sums @ sums) * len(sums) / max(len(sums) - 1, 1), len(sums) - 1


def pair_sums(times: Floats, risks: Floats, weights: Floats) -> Floats:
    """Return for each row the weight of its concordant pairs, and of its comparable ones.

    Times are negative where they were censored.
    """
    vectors = (np.ascontiguousarray(vector, float) for vector in (times, risks, weights))
    return np.array(_core.pair_sums(*vectors)) * weights


def as_times(happened: NDArray[np.bool_]) -> Floats:
    """Return times whose concordance is the AUC: cases end just when all others are censored."""
    return np.where(happened, 1.0, -1.0)


def share_interval(value: float, variance: float, degrees: int) -> Estimate:
    """Return a value between 0 and 1 with Student's interval on the scale of log-odds."""
    if not (0 < value < 1 and variance > 0 and degrees > 0):
        return Estimate(value)
    reach = stdtrit(degrees, 1 - TAIL) * math.sqrt(variance) / (value * (1 - value))
    return Estimate(value, float(expit(logit(value) - reach)), float(expit(logit(value) + reach)))
