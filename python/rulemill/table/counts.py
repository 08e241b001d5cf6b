"""Tell a table that was grouped, with counts as its weights, from a weighted sample."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulemill._core import MERGED_Z, MOST_ADDED_ROWS
from rulemill.table.columns import Floats, Table


@dataclass(frozen=True, eq=False)
class RowWeights:
    """What each row counts for in a figure, and in that figure's sampling error.

    Attributes
    ----------
    values : ndarray
        The weights, all above zero.
    copies : ndarray
        The observed rows that each stands for: its count in a grouped table, and otherwise one.
    unit : float
        The weight that makes up one effective row in the whole table.
    """

    values: Floats
    copies: Floats
    unit: float = 1.0

    @classmethod
    def equal(cls, n_rows: int) -> "RowWeights":
        """Return those of rows that each count once."""
        return cls(ones := np.ones(n_rows), ones)

    @classmethod
    def sampling(cls, weights: Floats) -> "RowWeights":
        """Return those of a sample, where only the weights' ratios matter."""
        scaled = weights / weights.max()
        return cls(scaled, np.ones(len(scaled)), float(scaled @ scaled / scaled.sum()))

    @property
    def n_rows(self) -> int:
        """The number of rows that were observed."""
        return int(self.copies.sum())

    @property
    def total(self) -> float:
        """The sum of the weights."""
        return float(self.values.sum())

    @property
    def effective_rows(self) -> float:
        """Kish's number of equal rows that would give a mean as precisely."""
        return self.total**2 / self.squared_sum(1.0)

    def take(self, rows: NDArray[Any]) -> "RowWeights":
        """Return those of some rows."""
        return RowWeights(self.values[rows], self.copies[rows], self.unit)

    def mean(self, amounts: NDArray[Any]) -> float:
        """Return the weighted mean of an amount for each row."""
        return float(self.values @ amounts) / self.total

    def quantile(self, amounts: Floats, levels: Any) -> Any:
        """Return the least amounts at or below which some shares of the weight lie."""
        is_equal = self.values.min() == self.values.max()  # which spares a sort
        weights = None if is_equal else self.values
        return np.quantile(amounts, levels, weights=weights, method="inverted_cdf")

    def squared_sum(self, variances: Any) -> float:
        """Return the variance of a weighted sum, given that of each row's amount."""
        return float((self.values**2 / self.copies * variances).sum())


def are_counts(table: Table, target: NDArray[Any], weights: Floats) -> bool:
    """Return whether whole weights count rows, as frequency weights do.

    In a sample, rows with equal inputs share their target at least as often as any two rows do. In
    a grouped table they were merged, so those left share it plainly less often, or never.
    """
    if (weights != np.floor(weights)).any() or weights.max() == 1:
        return False
    cells = _cells(table)
    shared = np.bincount(cells)[cells] > 1
    if not shared.any():
        return False
    cells, outcomes = cells[shared], np.unique(target[shared], return_inverse=True)[1]
    sizes = np.bincount(cells).astype(np.float64)
    alike = np.unique(cells * len(cells) + outcomes, return_counts=True)[1]
    matches, pairs = (alike @ (alike - 1)) / 2, (sizes @ (sizes - 1)) / 2
    totals = np.bincount(outcomes)
    # The chance that two rows match, drawn without replacement: zero if all targets differ.
    two = (totals @ (totals - 1.0)) / (len(cells) * (len(cells) - 1.0))
    if two == 0 or two == 1:
        return False
    if matches == 0 and 2 * len(cells) >= table.n_rows and totals.min() > 1:
        return True
    three = np.sum((totals / len(cells)) ** 3) - np.sum((totals / len(cells)) ** 2) ** 2
    variance = pairs * two * (1 - two) + (sizes * (sizes - 1) * (sizes - 2)).sum() * max(three, 0)
    return bool(pairs * two - matches >= MERGED_Z * math.sqrt(variance))


def repeats_for(counts: Floats, most: int = MOST_ADDED_ROWS) -> NDArray[np.intp]:
    """Return how often to repeat each row: its count, or a share of that if they are many."""
    return np.ceil(counts * min(1.0, most / counts.sum())).astype(np.intp)


def _cells(table: Table) -> NDArray[np.intp]:
    """Return a number for each row, the same for rows with equal inputs."""
    cells = np.zeros(table.n_rows, np.intp)
    for values in table.values:
        codes = np.unique(values, return_inverse=True)[1]
        distinct, cells = np.unique(cells * table.n_rows + codes, return_inverse=True)
        if len(distinct) == table.n_rows:
            break
    return cells
