"""Sets of categories as inputs, for an effect that is spread over too many to have a bit each."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import entr

from rulemill.table import Floats

FEWEST_GROUPED = 13
FEWEST_LEVEL_ROWS = 4
LEAST_EXCESSES = (0.0, 2.5)
"""In standard errors: one for an effect in most categories, and one for an effect in a few."""


def level_groups(codes: Floats, labels: NDArray[Any], weights: Floats | None) -> list[list[int]]:
    """Return categories grouped by the class that they have in excess, or none if that is luck.

    The groups are picked by the target, so they must gain more log-likelihood than it takes to
    describe them: the entropy of the assignment, for each category.
    """
    present = ~np.isnan(codes)
    levels, n_classes = codes[present].astype(np.intp), int(labels.max()) + 1
    known = np.flatnonzero(np.bincount(levels) >= FEWEST_LEVEL_ROWS)
    if len(known) < 2 * FEWEST_GROUPED:
        return []
    cells, size = levels * n_classes + labels[present], (levels.max() + 1) * n_classes
    counts = np.bincount(cells, None if weights is None else weights[present], size)
    counts = counts.reshape(-1, n_classes)[known]
    shares = counts.sum(axis=0) / counts.sum()
    expected = counts.sum(axis=1, keepdims=True) * shares
    excess = (counts - expected) / np.sqrt(expected * (1 - shares)).clip(min=1e-9)

    def assign(least: float) -> NDArray[np.intp]:
        return np.where(excess.max(axis=1) > least, excess.argmax(axis=1), n_classes)

    def net_gain(groups: NDArray[np.intp]) -> float:
        merged = sum(_entropy(counts[groups == group].sum(axis=0)) for group in np.unique(groups))
        length = _entropy(np.bincount(groups)) + n_classes * math.log(len(known))
        return _entropy(counts.sum(axis=0)) - merged - length

    best = max(map(assign, LEAST_EXCESSES), key=net_gain)
    found = [known[best == group].tolist() for group in np.unique(best)]
    found.remove(max(found, key=len))  # It is the absence of the others.
    return found if net_gain(best) > 0 and sum(map(len, found)) >= FEWEST_GROUPED else []


def _entropy(counts: NDArray[Any]) -> float:
    """Return the description length of things that fall into groups with these counts."""
    return float(counts.sum() * entr(counts / counts.sum()).sum())
