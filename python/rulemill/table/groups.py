"""A frame converted once, then cut into groups of rows without going back to its library."""

import datetime as dt
from collections.abc import Collection, Hashable, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from rulemill.table.categories import UNSEEN, Matcher, category_name
from rulemill.table.cells import Cells, duration_to_float, is_pandas
from rulemill.table.sources import Coded, Raw, Source, open_source
from rulemill.table.vectors import Vector, read_vector

if TYPE_CHECKING:
    from rulemill.table.text.reader import TextReader

Rows = NDArray[np.intp]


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
        source = _open_frame(frame)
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

    def vector(self, name: str, event: str | None = None) -> Vector:
        """Return one column as a target, with the column that says which times are events."""
        happened = None if event is None else self.vector(event)
        raw = self.named_column(name)
        return Vector(name, raw.cells(), happened, raw.order)


class SomeRows(Source):
    """Some rows of a frame, or all. Each column is converted once, when any of them needs it."""

    def __init__(self, whole: Source, rows: Rows | None = None, read: Any = None) -> None:
        self.data, self._whole, self._rows = None, whole, rows
        self.named, self.has_text_names = whole.named, whole.has_text_names
        self.n_rows, self.n_columns = whole.n_rows if rows is None else len(rows), whole.n_columns
        self._read = read or cache(lambda reader, position: reader(position))

    @classmethod
    def of(cls, frame: Any) -> "SomeRows":
        """Return all the rows of a data frame, or of records."""
        return frame if isinstance(frame, SomeRows) else cls(_open_frame(frame))

    def names(self) -> list[str]:
        """Return the columns' names."""
        return self._whole.names()

    def column(self, position: int) -> Raw:
        """Return one column."""
        raw = self._read(self._whole.column, position)
        return raw if self._rows is None else raw._replace(values=raw.values[self._rows])

    def coded(self, position: int) -> Coded | None:
        """Return a column dictionary-encoded, if that is quicker than reading its cells."""
        coded = self._read(self._whole.coded, position)
        if coded is None or self._rows is None:
            return coded
        is_worth = self.n_rows >= len(coded.levels.values)
        return Coded(coded.levels, coded.codes[self._rows]) if is_worth else None

    def text(self, position: int) -> Any:
        """Return a column as an Arrow array if every cell is text or missing, or else None."""
        text = self._read(self._whole.text, position)
        return text if text is None or self._rows is None else text.take(self._rows)

    def text_reader(self) -> "TextReader":
        """Return a reader that all the frame's rows may help to settle a spelling."""
        return self._whole.text_reader()

    def take(self, rows: Rows) -> "SomeRows":
        """Return the rows at some positions."""
        return SomeRows(self._whole, rows if self._rows is None else self._rows[rows], self._read)


def _open_frame(frame: Any) -> Source:
    source = open_source(frame)
    if not source.named:
        raise TypeError("target= and by= name columns, so the data must be a data frame")
    return source


class Grouper:
    """Finds each row's group.

    A key is the value in the one `by` column, or a tuple of those in several. Rows with a missing
    value there are a group too, under None. Without `by`, all rows are one group, under ``()``.
    Spacing and Unicode form set no groups apart. Given the `known` groups, keys are matched to
    them as categories are.
    """

    def __init__(self, by: Sequence[str], known: Collection[Hashable] = ()) -> None:
        parts = [key if isinstance(key, tuple) else (key,) for key in known]
        self._columns = [
            _KeyColumn(name, [key[at] for key in parts if at < len(key)])
            for at, name in enumerate(by)
        ]

    def encode(self, source: Source) -> tuple[list[Hashable], Rows]:
        """Return the keys that some rows have, and each row's position among them."""
        keys: list[Any] = [()]
        codes = np.zeros(source.n_rows, np.intp)
        for column in self._columns:
            values, own = column.encode(source)
            pairs, codes = _distinct(codes * len(values) + own)
            keys = [(*keys[at // len(values)], values[at % len(values)]) for at in pairs.tolist()]
        return [key[0] for key in keys] if len(self._columns) == 1 else keys, codes


def group_rows(
    source: Source, by: Sequence[str], known: Collection[Hashable] = ()
) -> dict[Hashable, Rows]:
    """Return the rows of each of a `Grouper`'s groups, in order of first appearance."""
    keys, codes = Grouper(by, known).encode(source)
    return {keys[code]: rows for code, rows in rows_by_code(codes).items()}


def rows_by_code(codes: Rows) -> dict[int, Rows]:
    """Return the positions of each distinct integer, in order of first appearance."""
    order = np.argsort(codes, kind="stable")
    parts = np.split(order, np.flatnonzero(np.diff(codes[order])) + 1) if len(order) else []
    return {int(codes[rows[0]]): rows for rows in sorted(parts, key=lambda rows: rows[0])}


def read_groups(groups: Any, n_rows: int) -> Rows:
    """Return a number for each row, the same for rows of one group. No row may lack one."""
    keys, codes = _KeyColumn("groups", []).encode_raw(Raw(read_vector(groups, "groups", n_rows)))
    if (missing := codes == len(keys) - 1).any():
        raise ValueError(f"the group is missing at position {missing.argmax()}; each row needs one")
    return codes


def stored_key(key: Hashable) -> Hashable:
    """Return a key as a file or a database holds it, where that has no such type."""
    if is_pandas(key, "Period"):
        return key.start_time.to_pydatetime()  # type: ignore[attr-defined]
    if isinstance(key, dt.time):
        return dt.timedelta(microseconds=duration_to_float(key))
    return key


class _KeyColumn:
    """A column whose values are keys, or parts of keys, and any such that are known."""

    def __init__(self, name: str, known: list[Hashable]) -> None:
        self._name, self._known = name, [key for key in dict.fromkeys(known) if key is not None]
        forms = (map(stored_key, self._known), self._known)
        self._matcher = Matcher(
            {category_name(key): code for keys in forms for code, key in enumerate(keys)}
        )

    def encode(self, source: Source) -> tuple[list[Hashable], Rows]:
        """Return distinct keys, ending with None, and each row's position in them."""
        if self._name not in (names := source.names()):
            raise ValueError(f"the data has no column {self._name!r}")
        position = names.index(self._name)
        # New keys are named by their commonest spelling, which only all the cells can show.
        if not (self._known and (coded := source.coded(position))):
            raw = source.column(position)
            if raw.values.dtype.kind not in "fiubmM":
                return self.encode_raw(raw)
            values, codes = _distinct(raw.values)
            coded = Coded(raw._replace(values=values), codes)
        keys, codes = self.encode_raw(coded.levels)
        return keys, np.append(codes, len(keys) - 1)[coded.codes]

    def encode_raw(self, raw: Raw) -> tuple[list[Hashable], Rows]:
        """Return the same for some cells."""
        cells = Cells(raw.values, self._name, any_type=True)
        keys = {cell: _as_key(cell, raw.zone) for cell in cells.present}
        if self._known:
            codes = {cell: self._matcher.code(key) for cell, key in keys.items()}
            keys.update((cell, self._known[at]) for cell, at in codes.items() if at != UNSEEN)
        elif cells.kinds == {"text"}:
            keys.update(cells.categories(keep_case=True))
        positions = {key: position for position, key in enumerate(dict.fromkeys(keys.values()))}
        rows = np.nan_to_num(cells.map(lambda cell: positions[keys[cell]]), nan=len(positions))
        return [*positions, None], rows.astype(np.intp)


def _distinct(values: NDArray[Any]) -> tuple[NDArray[Any], Rows]:
    """Return the distinct values in order, and each one's position among them."""
    if values.dtype.kind == "i" and len(values) and 0 <= values.min() <= values.max() < len(values):
        is_used = np.bincount(values) > 0  # Counting takes a tenth of the time of sorting.
        return np.flatnonzero(is_used), (is_used.cumsum() - 1)[values]
    return np.unique(values, return_inverse=True)


def _as_key(cell: Any, zone: str | None) -> Hashable:
    if isinstance(cell, float) and cell.is_integer():
        return int(cell)  # One missing value turns a column of integers into floats.
    if isinstance(cell, np.timedelta64 | dt.timedelta):
        return dt.timedelta(microseconds=duration_to_float(cell))
    if not isinstance(cell, np.datetime64):
        return cell
    moment = cell.item() if cell.dtype == "datetime64[D]" else cell.astype("datetime64[us]").item()
    return moment.replace(tzinfo=dt.UTC) if zone else moment
