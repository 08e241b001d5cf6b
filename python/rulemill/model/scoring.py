"""Evaluate terms on new rows."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from rulemill import _core
from rulemill.errors import warn
from rulemill.model.conditions import Condition, by_column, common_interval
from rulemill.model.terms import LinearTerm
from rulemill.table import UNSEEN, Column, Floats, Table, conform

Scored: TypeAlias = Sequence[Condition] | LinearTerm

_FLOAT64 = np.dtype(np.float64)


def columns_read(terms: Iterable[Scored]) -> set[str]:
    """Return the names of the columns that some terms read."""
    parts = ([term] if isinstance(term, LinearTerm) else term for term in terms)
    return {part.column.name for term in parts for part in term}


class Scorer:
    """Rules and linear terms, compiled for the Rust kernel.

    Parameters
    ----------
    terms : sequence
        Each is a rule's conditions, or a linear term.
    columns : sequence of Column
        All the columns of training, in order.
    named : bool
        Whether a frame's columns are matched by name.
    """

    def __init__(self, terms: Sequence[Scored], columns: Sequence[Column], named: bool) -> None:
        self._terms, self._columns, self._named = terms, columns, named
        names = columns_read(terms)
        self._used = [at for at, column in enumerate(columns) if column.name in names]
        self._slots = {columns[at].name: slot for slot, at in enumerate(self._used)}
        self._reads_numbers_only = all(
            columns[at].kind == "number" and not columns[at].duration_unit for at in self._used
        )
        self._kernel = _core.Scorer([self._compile(term) for term in terms], len(self._used))

    def __reduce__(self) -> tuple[Any, ...]:
        return Scorer, (self._terms, self._columns, self._named)

    def sum(self, X: Any, intercept: Floats, weights: Floats) -> Floats:
        """Return scores of shape (n_rows, n_outputs); `weights` is flat, a term at a time."""
        scores, with_gaps = self._kernel.sum(self._source(X), intercept, weights)
        if with_gaps:
            self._report(with_gaps)
        return scores

    def first(self, X: Any) -> NDArray[np.int64]:
        """Return the position of the first rule that each row meets, or the number of rules."""
        positions, with_gaps = self._kernel.first(self._source(X))
        if with_gaps:
            self._report(with_gaps)
        return positions

    def cover(self, X: Any) -> NDArray[np.uint64]:
        """Return each term's rows as a bit set: row `i` is bit ``i % 64`` of word ``i // 64``."""
        sets, with_gaps = self._kernel.cover(self._source(X))
        self._report(with_gaps)
        return sets

    def values(self, X: Any) -> Floats:
        """Return shape (n_rows, n_terms): 0 or 1 for a rule, the held value for a linear term."""
        table = conform(X, self._columns, self._named, self._used)
        sets, with_gaps = self._kernel.cover(_source_of(table))
        self._report(with_gaps)
        values = unpack(sets, table.n_rows).astype(np.float64)
        for row, term in zip(values, self._terms, strict=True):
            if isinstance(term, LinearTerm):
                column = table.values[self._slots[term.column.name]]
                row[:] = np.where(np.isnan(column), term.fill, column.clip(term.low, term.high))
        return values.T

    def _compile(self, term: Scored) -> Any:
        if isinstance(term, LinearTerm):
            return self._slots[term.column.name], term.low, term.high, term.fill
        tests: list[tuple[Any, ...]] = []
        for column, group in by_column(term).items():
            head = self._slots[column.name], all(condition.missing for condition in group)
            if column.is_ordered:
                tests.append((*head, *common_interval(group)))
            else:
                codes = frozenset.intersection(*(condition.codes for condition in group))
                flags = [code in codes for code in range(UNSEEN, len(column.categories))]
                tests.append((*head, flags))
        return tests

    def _source(self, X: Any) -> tuple[Any, Sequence[int], int]:
        if (
            type(X) is np.ndarray
            and X.dtype is _FLOAT64
            and self._reads_numbers_only
            and X.shape[1:] == (len(self._columns),)
            and X.flags.aligned
        ):
            return X.T, self._used, len(X)
        return _source_of(conform(X, self._columns, self._named, self._used))

    def _report(self, with_gaps: list[int]) -> None:
        for slot in with_gaps:
            column = self._columns[self._used[slot]]
            if not column.has_gaps:
                treated = "as its training median" if column.is_ordered else "as an unseen category"
                warn(f"column {column.name!r} had no gaps in training; a gap counts {treated}")


def _source_of(table: Table) -> tuple[Any, Sequence[int], int]:
    return table.values, range(len(table.columns)), table.n_rows


def unpack(sets: NDArray[np.uint64], n_rows: int) -> NDArray[np.bool_]:
    """Return bit sets as booleans of shape (n_sets, n_rows)."""
    octets = sets.astype("<u8", copy=False).view(np.uint8)
    return np.unpackbits(octets, axis=1, count=n_rows, bitorder="little").view(np.bool_)
