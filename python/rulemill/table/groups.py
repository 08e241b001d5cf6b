"""A frame converted once, then cut into groups of rows without going back to its library."""

import datetime as dt
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulemill.table.categories import UNSEEN, Matcher
from rulemill.table.cells import Cells
from rulemill.table.sources import Raw, Source, open_source
from rulemill.table.vectors import read_vector


class Columns(Source):
    """Named arrays, which estimators and models read as they would the frame they came from."""

    named = True

    def __init__(self, columns: dict[str, Raw], n_rows: int) -> None:
        self.data, self._raws = columns, list(columns.values())
        self.n_rows, self.n_columns = n_rows, len(columns)

    @classmethod
    def of(cls, frame: Any) -> "Columns":
        """Convert a data frame."""
        if isinstance(frame, Columns):
            return frame
        source = open_source(frame)
        if not source.named:
            raise TypeError("target= and by= name columns, so the data must be a data frame")
        columns = {name: source.column(at) for at, name in enumerate(source.names())}
        return cls(columns, source.n_rows)

    def names(self) -> list[str]:
        """Return the columns' names."""
        return list(self.data)

    def column(self, position: int) -> Raw:
        """Return one column."""
        return self._raws[position]

    def take(self, rows: NDArray[np.intp]) -> "Columns":
        """Return the rows at some positions."""
        taken = {name: raw._replace(values=raw.values[rows]) for name, raw in self.data.items()}
        return Columns(taken, len(rows))

    def without(self, names: Sequence[str]) -> "Columns":
        """Return the other columns."""
        kept = {name: raw for name, raw in self.data.items() if name not in names}
        return Columns(kept, self.n_rows)

    def named_column(self, name: str) -> Raw:
        """Return the column of a name, or raise an error that gives the name."""
        if name not in self.data:
            raise ValueError(f"the data has no column {name!r}")
        return self.data[name]

    def vector(self, name: str, event: str | None = None) -> "Vector":
        """Return one column as a target, with the column that says which times are events."""
        happened = None if event is None else self.vector(event)
        raw = self.named_column(name)
        return Vector(name, raw.cells(), happened, raw.order)


@dataclass(frozen=True)
class Vector:
    """An array with a name, which a model prints as its target's.

    Times have an `event`, and ordered classes their `order`.
    """

    name: str
    values: NDArray[Any]
    event: "Vector | None" = None
    order: Sequence[Any] | None = None

    def take(self, rows: NDArray[np.intp]) -> "Vector":
        """Return some of the rows."""
        return replace(self, values=self.values[rows], event=self.event and self.event.take(rows))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self.values, dtype)


def group_rows(
    columns: Columns, by: Sequence[str], known: Collection[Hashable] | None = None
) -> dict[Hashable, NDArray[np.intp]]:
    """Return each group's rows, in order of first appearance.

    A key is the value in the one `by` column, or a tuple of those in several. Rows with a missing
    value there are a group too, under None. Without `by`, all rows are one group, under ``()``.
    Spacing and Unicode form set no groups apart. Given the `known` groups, keys are matched to
    them as categories are.
    """
    if not by:
        return {(): np.arange(columns.n_rows)}
    parts = [key if isinstance(key, tuple) else (key,) for key in known or ()]
    coded = [
        _encode(columns.named_column(name), name, [key[at] for key in parts if at < len(key)])
        for at, name in enumerate(by)
    ]
    codes = np.array([codes for _, codes in coded])
    order = np.lexsort(codes)
    starts = np.flatnonzero(np.diff(codes[:, order]).any(axis=0)) + 1
    groups = sorted(np.split(order, starts), key=lambda rows: rows[0]) if len(order) else []
    keys = [tuple(values[codes[rows[0]]] for values, codes in coded) for rows in groups]
    return {key if len(by) > 1 else key[0]: rows for key, rows in zip(keys, groups, strict=True)}


def read_groups(groups: Any, n_rows: int) -> NDArray[np.intp]:
    """Return a number for each row, the same for rows of one group. No row may lack one."""
    keys, codes = _encode(Raw(read_vector(groups, "groups", n_rows)), "groups", [])
    if (missing := codes == len(keys) - 1).any():
        raise ValueError(f"the group is missing at position {missing.argmax()}; each row needs one")
    return codes


def _encode(raw: Raw, name: str, known: list[Hashable]) -> tuple[list[Hashable], NDArray[np.intp]]:
    """Return a column's distinct keys, ending with None, and each row's position in them."""
    cells = Cells(raw.values, name)
    keys = {cell: _as_key(cell, raw.zone) for cell in cells.present}
    if known:
        known = [key for key in dict.fromkeys(known) if key is not None]
        matcher = Matcher.of(known)
        codes = {cell: matcher.code(key) for cell, key in keys.items()}
        keys.update((cell, known[code]) for cell, code in codes.items() if code != UNSEEN)
    elif cells.kinds == {"text"}:
        keys.update(cells.categories(keep_case=True))
    positions = {key: position for position, key in enumerate(dict.fromkeys(keys.values()))}
    rows = np.nan_to_num(cells.map(lambda cell: positions[keys[cell]]), nan=len(positions))
    return [*positions, None], rows.astype(np.intp)


def _as_key(cell: Any, zone: str | None) -> Hashable:
    if isinstance(cell, float) and cell.is_integer():
        return int(cell)  # One missing value turns a column of integers into floats.
    if not isinstance(cell, np.datetime64):
        return cell
    moment = cell.item() if cell.dtype == "datetime64[D]" else cell.astype("datetime64[us]").item()
    return moment.replace(tzinfo=dt.UTC) if zone else moment
