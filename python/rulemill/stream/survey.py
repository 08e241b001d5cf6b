"""What one pass shows of a table: how common each value is, and where each column's tails begin.

All of it is counts and order statistics, so the order of the rows and blocks changes nothing.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulemill.stream.hashing import Counts, Hashed, Hashes, distinct
from rulemill.table import Floats

VALUE_BUCKETS = 2**14
"""A column's values are counted by their hash, in this many buckets and one for missing values."""
SKETCH_DEPTH, SKETCH_BITS = 3, 17
PROBED_ROWS = 4096


def buckets_of(column: Hashed) -> NDArray[np.intp]:
    """Return each cell's bucket."""
    buckets = column.hashes.view(np.int64) & (VALUE_BUCKETS - 1)
    buckets[column.is_missing] = VALUE_BUCKETS
    return buckets


class ColumnSurvey(NamedTuple):
    """A column's counts by bucket, and its `n_extreme` least and greatest numbers."""

    counts: Counts
    n_extreme: int
    least: Floats
    greatest: Floats

    @classmethod
    def of(cls, column: Hashed, n_extreme: int) -> "ColumnSurvey":
        """Survey one block's cells."""
        counts = np.bincount(buckets_of(column), minlength=VALUE_BUCKETS + 1)
        numbers = np.zeros(0) if column.numbers is None else column.numbers[~column.is_missing]
        return cls(counts, n_extreme, _least(numbers, n_extreme), -_least(-numbers, n_extreme))

    def merge(self, other: "ColumnSurvey") -> "ColumnSurvey":
        """Return the survey of both blocks."""
        least = _least(np.append(self.least, other.least), self.n_extreme)
        greatest = -_least(-np.append(self.greatest, other.greatest), self.n_extreme)
        return ColumnSurvey(self.counts + other.counts, self.n_extreme, least, greatest)


class Copies(NamedTuple):
    """How often whole rows recur.

    Attributes
    ----------
    sketch : ndarray
        A count-min sketch of the rows' hashes.
    probes, counts : ndarray
        The least hashes, which are a fair sample of the distinct rows, and their exact counts.
    """

    sketch: Counts
    probes: Hashes
    counts: Counts

    @classmethod
    def of(cls, hashes: Hashes) -> "Copies":
        """Count one block's rows."""
        sketch = [np.bincount(slots, minlength=2**SKETCH_BITS) for slots in _slots(hashes)]
        probes, counts = np.unique(hashes, return_counts=True)
        return cls(np.array(sketch), probes[:PROBED_ROWS].copy(), counts[:PROBED_ROWS].copy())

    def merge(self, other: "Copies") -> "Copies":
        """Return the counts of both blocks."""
        probes = np.append(self.probes, other.probes)
        firsts, counts = distinct(probes, np.append(self.counts, other.counts))
        return Copies(
            self.sketch + other.sketch, probes[firsts[:PROBED_ROWS]], counts[:PROBED_ROWS]
        )

    def estimator(self) -> "CopyEstimator":
        """Return what estimates any row's copies, such that the estimates add up to the rows."""
        # Most of a slot's count is other rows', and only what stands out from that is a row's own.
        excess = (self.sketch - np.quantile(self.sketch, 0.75)).clip(0).astype(np.float32)
        unexplained = self.counts - CopyEstimator(excess, 0.0)(self.probes)
        return CopyEstimator(excess, max(1.0, float(unexplained.mean())))


class CopyEstimator(NamedTuple):
    """A row's `usual` number of copies, and the sketch of what it may have in `excess` of that."""

    excess: NDArray[np.float32]
    usual: float

    def __call__(self, hashes: Hashes) -> Floats:
        """Return about how many copies each row has."""
        seen = [own[slots] for own, slots in zip(self.excess, _slots(hashes), strict=True)]
        return np.min(seen, axis=0).astype(np.float64) + self.usual


class Survey(NamedTuple):
    """The survey of a table.

    Attributes
    ----------
    n_rows : int
        The rows that have an outcome, and a weight above zero.
    n_unknown, n_read : int
        Those without an outcome, and all.
    checksum : int
        The sum of the rows' hashes.
    strata : ndarray
        The total weight in each bucket of the class or the event; without one, in a single stratum.
    """

    n_rows: int
    n_unknown: int
    n_read: int
    checksum: int
    strata: Floats
    copies: Copies
    columns: Mapping[str, ColumnSurvey]

    def merge(self, other: "Survey") -> "Survey":
        """Return the survey of both blocks."""
        return Survey(
            self.n_rows + other.n_rows,
            self.n_unknown + other.n_unknown,
            self.n_read + other.n_read,
            (self.checksum + other.checksum) % 2**64,
            self.strata + other.strata,
            self.copies.merge(other.copies),
            {name: own.merge(other.columns[name]) for name, own in self.columns.items()},
        )


def _least(numbers: Floats, count: int) -> Floats:
    return np.partition(numbers, count)[:count].copy() if len(numbers) > count else numbers


def _slots(hashes: Hashes) -> list[NDArray[np.intp]]:
    mask = np.uint64(2**SKETCH_BITS - 1)
    shifts = (np.uint64(depth * SKETCH_BITS) for depth in range(SKETCH_DEPTH))
    return [((hashes >> shift) & mask).astype(np.intp) for shift in shifts]
