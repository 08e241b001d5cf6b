"""A weighted sample of a table, which keeps its rare outcomes and rare values.

One pass surveys the table, and a second takes each row with a chance that follows from the survey
(Poisson sampling). The row's weight is the inverse of that chance. A hash of its content stands in
for the random number, so the same rows give the same sample in any order. Copies of a row then go
in or stay out together, so their chance grows with their number.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pandas.util import hash_array

from rulemill._core import AMOUNT_SHARES, CLASS_SHARES, INPUT_SHARES
from rulemill.errors import InputError
from rulemill.files.target import known_outcomes, tell_left_out, with_known_outcomes
from rulemill.stream.blocks import Blocks
from rulemill.stream.hashing import Hashed, Hashes, Tally, hash_column, hash_rows
from rulemill.stream.sources import open_stream
from rulemill.stream.survey import (
    VALUE_BUCKETS,
    ColumnSurvey,
    Copies,
    CopyEstimator,
    Survey,
    buckets_of,
)
from rulemill.table import Floats
from rulemill.table.groups import Columns
from rulemill.table.sources import arrow_to_raw
from rulemill.table.vectors import Vector, read_numbers


class Shares(NamedTuple):
    """The shares of a sample that go to a column's values alike, and to each of its tails.

    Its missing values get as much as a tail.
    """

    values: float
    tail: float


CLASS = Shares(*CLASS_SHARES)
AMOUNT = Shares(*AMOUNT_SHARES)
ALL_INPUTS = Shares(*INPUT_SHARES)


class Roles(NamedTuple):
    """The columns that are not inputs, and whether the target holds classes."""

    target: str
    has_classes: bool
    weights: str | None = None
    event: str | None = None
    groups: str | None = None
    time: str | None = None

    @classmethod
    def of(cls, y: Any, weights: Any, groups: Any, task: str) -> "Roles":
        """Check the arguments of `fit` that name a stream's columns."""
        event = None
        if task == "survival":
            if not (isinstance(y, list | tuple) and [*map(type, y)] == [str, str]):
                raise TypeError("X is read in blocks, so y must name two columns: (event, time)")
            event, y = y
        for what, name in (("y", y), ("sample_weight", weights), ("groups", groups)):
            if not isinstance(name, str) and (name is not None or what == "y"):
                raise TypeError(f"X is read in blocks, so {what} must be the name of its column")
        roles = cls(y, task == "classification", weights, event, groups)
        if len(set(roles.names)) < len(roles.names):
            raise ValueError(f"y and the other roles name a column twice: {roles.names}")
        return roles

    @property
    def names(self) -> list[str]:
        """All their names."""
        return [name for name in (self.target, *self[2:]) if name is not None]

    @property
    def outcomes(self) -> list[str]:
        """The target, and any event."""
        return [self.target] if self.event is None else [self.target, self.event]

    @property
    def stratum(self) -> str | None:
        """The column of classes or of events, if there is one."""
        return self.target if self.has_classes else self.event

    def counted(self, block: pa.Table) -> tuple[pa.Table, Floats]:
        """Return the rows of a block that have an outcome and some weight, and their weights."""
        block = known_outcomes(block, self.outcomes)
        if self.weights is None:
            return block, np.ones(len(block))
        what = f"the column of weights {self.weights!r}"
        if block[self.weights].null_count:
            raise InputError(f"{what} holds a missing value; drop or fill such rows")
        weights = read_numbers(arrow_to_raw(block[self.weights]).values, what)
        if (weights < 0).any():
            raise InputError(f"{what} holds a negative value; weights must be zero or more")
        return (
            (block, weights) if weights.all() else (block.filter(weights > 0), weights[weights > 0])
        )


class Whole(NamedTuple):
    """The table that a sample was drawn from, with its number of rows and their mean weight."""

    blocks: Blocks
    roles: Roles
    n_rows: int
    mean_weight: float


class Inputs(Columns):
    """A stream's inputs, whose names are all text."""

    has_text_names = True


class Sample(Inputs):
    """The inputs of a sample, which a learner may finish on the `whole` table."""

    whole: Whole


class Rows(NamedTuple):
    """The arguments of a fit in memory, and each row's time."""

    X: Columns
    y: Vector
    weights: Any
    groups: Any
    times: Any

    @classmethod
    def of(cls, columns: Columns, roles: Roles) -> "Rows":
        """Give some columns their roles."""
        named = (roles.weights, roles.groups, roles.time)
        others = (None if name is None else columns.named_column(name).values for name in named)
        inputs = Inputs(columns.without(roles.names).data, columns.n_rows)
        return cls(inputs, columns.vector(roles.target, roles.event), *others)

    @property
    def n_rows(self) -> int:
        """The number of rows in the table that they stand for."""
        return self.X.whole.n_rows if isinstance(self.X, Sample) else self.X.n_rows


def read_stream(data: Any, roles: Roles) -> Rows:
    """Return all the rows of a stream that have an outcome or, if they are too many, a sample."""
    blocks = open_stream(data, roles.names)
    if (table := blocks.whole()) is not None:
        return Rows.of(blocks.to_columns(with_known_outcomes(table, roles.outcomes)), roles)
    size = blocks.rows_in_memory // 2
    shares = _shares(blocks.names, roles)
    survey = blocks.fold(partial(_survey, roles, shares, size), Survey.merge, blocks.names)
    tell_left_out(survey.n_unknown, survey.n_read, roles.outcomes)
    if not survey.n_rows:
        raise ValueError(
            f"every weight in {roles.weights!r} is zero; at least one must be positive"
        )
    plan = _Plan.of(survey, roles, shares, size)
    table, weights = plan.weighted(blocks.fold(plan.draw, Tally.merge, blocks.names))
    rows = Rows.of(blocks.to_columns(with_known_outcomes(table, roles.outcomes)), roles)
    sample = Sample(rows.X.data, rows.X.n_rows)
    sample.whole = Whole(blocks, roles, survey.n_rows, plan.mean_weight)
    return rows._replace(X=sample, weights=weights)


def _shares(names: Sequence[str], roles: Roles) -> dict[str, Shares]:
    inputs = [name for name in names if name not in roles.names]
    shares = {name: Shares(*(share / len(inputs) for share in ALL_INPUTS)) for name in inputs}
    shares[roles.target] = AMOUNT
    return shares if roles.stratum is None else shares | {roles.stratum: CLASS}


def _hashed(block: pa.Table) -> dict[str, Hashed]:
    return {name: hash_column(block[name], name) for name in block.column_names}


def _strata(columns: dict[str, Hashed], roles: Roles) -> NDArray[np.intp]:
    if roles.stratum is None:
        return np.zeros(len(columns[roles.target].hashes), np.intp)
    return buckets_of(columns[roles.stratum])


def _survey(roles: Roles, shares: dict[str, Shares], size: int, block: pa.Table) -> Survey:
    known = known_outcomes(block, roles.outcomes)
    counted, weights = roles.counted(known)
    columns = _hashed(counted)
    hashes = hash_rows(columns.values())
    return Survey(
        len(counted),
        len(block) - len(known),
        len(block),
        int(hashes.sum()),
        np.bincount(_strata(columns, roles), weights, VALUE_BUCKETS + 1).astype(float),
        Copies.of(hashes),
        {
            name: ColumnSurvey.of(columns[name], 2 + int(size * share.tail))
            for name, share in shares.items()
        },
    )


class _Rates(NamedTuple):
    """What a column adds to a row's chance, by its bucket. Beyond `usual` the row is certain."""

    by_bucket: NDArray[np.float32]
    usual: tuple[float, float]

    @classmethod
    def of(cls, survey: ColumnSurvey, n_rows: float) -> "_Rates":
        """Spread some rows evenly over the column's values."""
        wanted = np.full(VALUE_BUCKETS + 1, n_rows / (np.count_nonzero(survey.counts[:-1]) or 1))
        wanted[-1] = survey.n_extreme
        is_ordered = len(survey.least) > 0
        usual = (survey.least.max(), survey.greatest.min()) if is_ordered else (-np.inf, np.inf)
        return cls((wanted / survey.counts.clip(1)).astype(np.float32), usual)

    def __call__(self, column: Hashed) -> Any:
        rates = self.by_bucket[buckets_of(column)]
        if column.numbers is not None:
            rates += (column.numbers < self.usual[0]) | (column.numbers > self.usual[1])
        return rates


@dataclass(frozen=True, eq=False)
class _Plan:
    """Each row's chance, given the survey."""

    roles: Roles
    salt: np.uint64
    strata: Floats
    mean_weight: float
    even_rate: float
    rates: dict[str, _Rates]
    copies: CopyEstimator

    @classmethod
    def of(cls, survey: Survey, roles: Roles, shares: dict[str, Shares], size: int) -> "_Plan":
        # Sums of weights differ in their last digits with the order of the rows.
        strata = np.array([float(f"{total:.8g}") if total else 0.0 for total in survey.strata])
        even_share = 1 - sum(share.values + 2 * share.tail for share in shares.values())
        return cls(
            roles,
            # Any change in the table changes the sample, so a digest of it serves for the table.
            np.uint64(survey.checksum),
            strata,
            strata.sum() / survey.n_rows,
            even_share * size / survey.n_rows,
            {
                name: _Rates.of(survey.columns[name], size * shares[name].values)
                for name in sorted(shares)
            },
            survey.copies.estimator(),
        )

    def _expected(self, columns: dict[str, Hashed], weights: Floats) -> tuple[Hashes, Floats]:
        """Return the rows' hashes, and how many of each one's copies a fair draw would take."""
        rates = self.even_rate * weights / self.mean_weight
        for name, own in self.rates.items():
            rates += own(columns[name])
        hashes = hash_rows(columns.values())
        return hashes, rates * self.copies(hashes)

    def draw(self, block: pa.Table) -> Tally:
        """Return a block's part of the sample."""
        block, weights = self.roles.counted(block)
        hashes, expected = self._expected(_hashed(block), weights)
        return Tally.of(
            block, hashes, np.flatnonzero(hash_array(hashes ^ self.salt) / 2**64 < expected)
        )

    def weighted(self, drawn: Tally) -> tuple[pa.Table, Floats]:
        """Return the sample in the order of its hashes, and its rows' weights."""
        parts = []
        for batch in drawn.rows.to_batches():  # All the rows' hashes at once would double them.
            block, weights = self.roles.counted(pa.table(batch))
            columns = _hashed(block)
            parts.append(
                (weights, self._expected(columns, weights)[1], _strata(columns, self.roles))
            )
        weights, expected, strata = map(np.concatenate, zip(*parts, strict=True))
        # A row that many others repeat is that much evidence, which one heavy weight would not be.
        repeats = expected.round().clip(1, drawn.counts).astype(np.intp)
        order = drawn.hashes.argsort()
        rows = np.repeat(order, repeats[order])
        weights = (weights * drawn.counts / expected.clip(max=1) / repeats)[rows]
        # Post-stratify: each class's total weight is known, so the sample is made to have it.
        weights *= self.strata[strata[rows]] / np.bincount(strata[rows], weights)[strata[rows]]
        return drawn.rows.take(rows), weights
