"""Evaluate terms on new rows."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulemill import _core
from rulemill.errors import warn
from rulemill.model.terms import Term, inputs_of, to_kernel
from rulemill.table import Column, Floats, Table, conform
from rulemill.table.derived import Derived
from rulemill.table.parts import read_inputs
from rulemill.table.ranges import LEAST_BATCH, RangeCheck, check_trend

_FLOAT64 = np.dtype(np.float64)


class Scorer:
    """Terms, compiled for the Rust kernel.

    Parameters
    ----------
    terms : sequence of Term
    columns : sequence of Column
        All the columns of training, in order.
    named : bool
        Whether a frame's columns are matched by name.
    """

    def __init__(self, terms: Sequence[Term], columns: Sequence[Column], named: bool) -> None:
        self._terms, self._columns, self._named = terms, columns, named
        positions = {column.name: at for at, column in enumerate(columns)}
        # In the table's order, neighbouring columns share their cache lines in the kernel.
        self._inputs = sorted(inputs_of(terms), key=lambda own: positions[own.sources[0].name])
        sources = {source.name: source for own in self._inputs for source in own.sources}
        self._used = [positions[name] for name in sources]
        self._reads_numbers_only = all(
            source.kind == "number" and not source.duration_unit for source in sources.values()
        )
        places = [_place(own, positions) for own in self._inputs]
        self._places = None if None in places else places
        factors = (factor for term in terms for factor in term.numeric_factors)
        self._trends = [self._inputs.index(own.column) for own in factors if own.is_trend]
        self._kernel = _core.Scorer(to_kernel(terms, self._inputs))

    def __reduce__(self) -> tuple[Any, ...]:
        return Scorer, (self._terms, self._columns, self._named)

    @cached_property
    def _range_checks(self) -> list[tuple[int, RangeCheck]]:
        """The place among the used columns of each that has a usual range, and its check."""
        columns = (self._columns[position] for position in self._used)
        return [
            (slot, RangeCheck(column)) for slot, column in enumerate(columns) if column.usual_range
        ]

    def sum(self, X: Any, intercept: Floats, weights: Floats) -> Floats:
        """Return scores of shape (n_rows, n_outputs); `weights` is flat, a term at a time."""
        return self._run(self._kernel.sum, X, intercept, weights)

    def first(self, X: Any) -> NDArray[np.int64]:
        """Return the position of the first rule that each row meets, or the number of rules."""
        return self._run(self._kernel.first, X)

    def cover(self, X: Any) -> NDArray[np.uint64]:
        """Return each term's rows as a bit set: row `i` is bit ``i % 64`` of word ``i // 64``."""
        return self._run(self._kernel.cover, X)

    def values(self, X: Any) -> Floats:
        """Return shape (n_rows, n_terms): 0 or 1 for a rule, or a linear term's clipped input."""
        return self._run(self._kernel.values, X).T

    def reasons(self, X: Any, plan: Any, n: int) -> tuple[NDArray[np.int32], Floats]:
        """Return the subjects and effects of each row's strongest reasons, of shape (n, n_rows)."""
        return self._run(self._kernel.reasons, X, plan, n)

    def _run(self, kernel: Callable[..., Any], X: Any, *arguments: Any) -> Any:
        if (
            type(X) is np.ndarray
            and X.dtype is _FLOAT64
            and self._reads_numbers_only
            and X.shape[1:] == (len(self._columns),)
            and X.flags.aligned
        ):
            if self._places is not None:
                source: Any = X.T, self._places, len(X)
            else:
                stored = {self._columns[at].name: X[:, at] for at in self._used}
                values = [own.read_from(stored) for own in self._inputs]
                source = values, range(len(values)), len(X)
            result, with_missing = kernel(source, *arguments)
            if len(X) >= LEAST_BATCH:
                for slot, usual in self._range_checks:
                    usual.check(X[:, self._used[slot]])
        else:
            table = conform(X, self._columns, self._named, self._used, keep_single=True)
            source = read_inputs(table, self._inputs), range(len(self._inputs)), table.n_rows
            result, with_missing = kernel(source, *arguments)
            # A `Table` holds training rows or rows under review, which need no range warning.
            if table.n_rows >= LEAST_BATCH and not isinstance(X, Table):
                for slot, usual in self._range_checks:
                    usual.check(table.values[slot])
        for slot in () if isinstance(X, Table) else self._trends:
            check_trend(self._inputs[slot], source[0][source[1][slot]])
        for column in (self._inputs[slot] for slot in with_missing):
            if not column.has_gaps:
                warn_of_missing(column)
        return result


def _place(column: Column, positions: Mapping[str, int]) -> int | tuple[Any, ...] | None:
    """Return where the kernel finds an input in an array, unless Python must work it out."""
    if any(source.special for source in column.sources):
        return None
    if isinstance(column, Derived):
        return column.operation, *(positions[own.name] for own in column.operands)
    return positions[column.name] if column.is_stored else None


def warn_of_missing(column: Column) -> None:
    """Say how a missing value counts in an input that had none in training."""
    treated = "as its training median" if column.is_ordered else "as an unseen category"
    warn(f"column {column.name!r} had no gaps in training; a gap counts {treated}")


def unpack(sets: NDArray[np.uint64], n_rows: int) -> NDArray[np.bool_]:
    """Return bit sets as booleans of shape (n_sets, n_rows)."""
    octets = sets.astype("<u8", copy=False).view(np.uint8)
    return np.unpackbits(octets, axis=1, count=n_rows, bitorder="little").view(np.bool_)
