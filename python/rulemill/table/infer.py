"""Decide each column's type from training data."""

import datetime as dt
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from numbers import Integral
from typing import Any

import numpy as np

from rulemill._frozen import amended
from rulemill.errors import InputError, each_or_all_errors, warn
from rulemill.limits import MAX_CATEGORIES, MAX_SPARSE_CELLS
from rulemill.table.categories import category_name
from rulemill.table.cells import (
    Cells,
    date_to_float,
    duration_to_float,
    number_to_float,
    numbers_to_floats,
    unsupported,
)
from rulemill.table.columns import SECONDS, Column, Floats, Table, lower_median
from rulemill.table.dates import EARLIEST, LATEST, central_year, known_zone, to_microseconds
from rulemill.table.sources import Raw, Source, SparseSource, arrow_to_raw, open_source
from rulemill.table.sparse import LazySource, SparseTable, SparseValues
from rulemill.table.text import MANY_VALUES, may_be_typed
from rulemill.table.typed import TableSource

Typed = tuple[Column, Floats]


def read_table(X: Any, categorical_features: Iterable[str | int] | None = None) -> Table:
    """Type the columns of training data.

    Parameters
    ----------
    X : data frame, array, sparse matrix or Table
    categorical_features : list of str or int, optional
        Columns to treat as categories whatever they hold, by name or position, or as a mask.

    Returns
    -------
    Table
    """
    return X if isinstance(X, Table) else read_source(open_source(X), categorical_features)


def read_source(source: Source, categorical_features: Iterable[str | int] | None) -> Table:
    """Type the columns of an opened source."""
    if isinstance(source, TableSource):
        return _without_identifiers(source)
    shape = (source.n_rows, source.n_columns)
    if source.n_rows == 0:
        raise ValueError("X has no rows")
    if source.n_columns == 0:
        raise ValueError(f"X has 0 feature(s) (shape={shape}) while a minimum of 1 is required.")
    if isinstance(source, LazySource):
        return _read_lazily(source, categorical_features)
    if isinstance(source, SparseSource) and shape[0] * shape[1] > MAX_SPARSE_CELLS:
        raise ValueError(
            f"a sparse X is made dense, and {shape[0]:,} x {shape[1]:,} is past the limit of "
            f"{MAX_SPARSE_CELLS:,} cells; select columns or sample rows first"
        )
    names = source.names()
    forced = find_columns(categorical_features, names, "categorical_features")
    if not forced and (matrix := source.matrix()) is not None:
        return _read_matrix(matrix, source)
    levels, orders = {}, {}

    def read(position: int) -> Typed:
        name, raw = names[position], source.column(position)
        if raw.levels is not None:
            levels[name] = raw.levels
        if raw.order and position not in forced:
            orders[name] = raw.order
        if position in forced or raw.declared_categorical:
            return _read_categories(Cells(raw.cells(), name, any_type=True), keep_case=True)
        column, values = _read_column(name, raw, source)
        return replace(column, **raw.spelling._asdict()) if raw.spelling else column, values

    typed = each_or_all_errors(read, range(len(names)))
    columns = tuple(_note_missing(column, values) for column, values in typed)
    values = [values for _, values in typed]
    is_sparse = isinstance(source, SparseSource)
    known = source.named, is_sparse, levels, orders
    return Table(columns, values, source.n_rows, *known, has_text_names=source.has_text_names)


def type_once(source: Source, categorical_features: Iterable[str | int] | None) -> TableSource:
    """Type a source's columns, so that parts of its rows can be learnt from without typing them."""
    table = read_source(source, categorical_features)
    forced = find_columns(categorical_features, source.names(), "categorical_features")
    categories = {at for at, column in enumerate(table.columns) if column.kind == "category"}
    free_text = [at for at in categories - forced if not source.column(at).declared_categorical]
    return TableSource(table, free_text)


def _without_identifiers(source: TableSource) -> Table:
    """Leave out text that differs in each of these rows, even if it recurs in the whole frame."""
    columns, values = list(source.table.columns), list(source.table.values)
    for at in source.free_text:
        if MANY_VALUES < len(columns[at].categories) == np.count_nonzero(~np.isnan(values[at])):
            columns[at], values[at] = _left_out(columns[at].name, source.n_rows)
    return replace(source.table, columns=tuple(columns), values=values)


def _read_matrix(matrix: Floats, source: Source) -> Table:
    """Type a float matrix in one pass along its memory, without a copy."""
    with np.errstate(over="ignore", invalid="ignore"):
        sums = matrix.sum(axis=0)
    columns = [*map(_number_column, source.names())]
    for at in np.flatnonzero(~np.isfinite(sums)):
        columns[at] = _note_missing(columns[at], matrix[:, at])
    return Table(
        tuple(columns), matrix.T, len(matrix), source.named, has_text_names=source.has_text_names
    )


def _read_lazily(source: LazySource, categorical_features: Iterable[str | int] | None) -> Table:
    """Type a sparse matrix. Only its columns of categories are read."""
    names, dtype, coded = source.names(), source.data.dtype, {}
    kind = _read_column("", Raw(np.zeros(1, dtype)), source)[0]
    columns = [amended(kind, name=name) for name in names]
    for at in find_columns(categorical_features, names, "categorical_features"):
        cells = Cells(source.column(at).cells(), names[at], any_type=True)
        column, coded[at] = _read_categories(cells, keep_case=True)
        columns[at] = _note_missing(column, coded[at])
    values: Any = SparseValues(source.data, coded)
    return SparseTable(tuple(columns), values, source.n_rows, named=False, is_sparse=True)


@lru_cache(4096)
def _number_column(name: str, single_precision: bool = False) -> Column:
    """Return a column that the many fits of a batch can share."""
    return Column(name, "number", single_precision=single_precision)


def _note_missing(column: Column, values: Floats) -> Column:
    return amended(column, has_gaps=True) if np.isnan(values).any() else column


def find_columns(chosen: Any, names: list[str], parameter: str) -> set[int]:
    """Return the positions of the columns that a parameter lists, or marks in a mask."""
    if chosen is None:
        return set()
    if isinstance(chosen, str) or not isinstance(chosen, Iterable):
        raise TypeError(f"{parameter} must be a list of columns, not {chosen!r}")
    keys = list(chosen)
    if keys and all(isinstance(key, bool | np.bool_) for key in keys):
        if len(keys) != len(names):
            raise ValueError(f"the {parameter} mask needs {len(names)} entries")
        return set(np.flatnonzero(keys).tolist())
    return {find_column(key, names, parameter) for key in keys}


def find_column(key: Any, names: list[str], parameter: str) -> int:
    """Return the position of the column that a parameter gives by name or position."""
    if str(key) in names:
        return names.index(str(key))
    if isinstance(key, Integral) and 0 <= int(key) < len(names):
        return int(key)
    raise ValueError(f"{parameter} names the column {key!r}, which X does not have")


def _read_column(name: str, raw: Raw, source: Source) -> Typed:
    values, dtype = raw.values, raw.values.dtype
    if dtype.kind in "cV":
        raise unsupported(dtype.name, name)
    if dtype.kind == "b":
        return Column(name, "boolean", (False, True)), values.astype(np.float64)
    if dtype.kind in "fiu":
        single = dtype.kind == "f" and dtype.itemsize == 4
        return _number_column(name, single), numbers_to_floats(values)
    if dtype.kind == "m":
        return _read_durations(name, values / np.timedelta64(1, "us"))
    if dtype.kind == "M":
        unit: Any = np.datetime_data(dtype)[0]
        if unit not in ("D", "s", "ms", "us", "ns"):
            unit = "D" if unit in "YMW" else "us"
        return _read_dates(Column(name, "date", unit=unit, zone=raw.zone), to_microseconds(values))
    return _read_objects(Cells(values, name), source)


def _read_objects(cells: Cells, source: Source) -> Typed:
    name = cells.name
    if cells.kinds == {"boolean"}:
        return _read_categories(cells, keep_case=False)
    if cells.kinds <= {"number", "boolean"}:
        return Column(name, "number"), cells.map(number_to_float)
    if cells.kinds == {"date"}:
        return _read_dates(_date_column(name, cells.present), cells.map(date_to_float))
    if cells.kinds == {"duration"}:
        return _read_durations(name, cells.map(duration_to_float))
    if may_be_typed(map(category_name, cells.present)):
        reader, text = source.text_reader(), cells.as_text()
        typed = reader.infer(name, text)
        if typed is not text and not (raw := arrow_to_raw(typed)).declared_categorical:
            column, values = _read_column(name, raw, source)
            return replace(column, **reader.spelling(name)._asdict()), values
    if "date" in cells.kinds:
        other = next(cell for cell in cells.present if not isinstance(cell, dt.date))
        raise InputError(f"column {name!r} holds dates and also {other!r}; make it missing")
    if cells.are_all_distinct() and len(cells.present) > MANY_VALUES:
        return _left_out(name, source.n_rows)
    return _read_categories(cells, keep_case=False)


def _left_out(name: str, n_rows: int) -> Typed:
    warn(f"column {name!r} has a different text in each row, so it is left out")
    return Column(name, "category", has_gaps=True), np.full(n_rows, np.nan)


def _date_column(name: str, dates: list[Any]) -> Column:
    # dateutil's zones cannot be hashed.
    zones = {id(zone): zone for zone in (getattr(date, "tzinfo", None) for date in dates)}
    names = {zone and known_zone(zone) for zone in zones.values()}
    if None in names and len(names) > 1:
        raise InputError(f"column {name!r} mixes dates with and without a time zone")
    unit: Any = "D" if all(type(date) is dt.date for date in dates) else "us"
    return Column(name, "date", unit=unit, zone=names.pop() if len(names) == 1 else "UTC")


def _read_dates(column: Column, values: Floats) -> Typed:
    if ((values < EARLIEST) | (values > LATEST + 1e6)).any():
        raise InputError(f"column {column.name!r} holds a date outside the years 1 to 9999")
    return replace(column, central_year=central_year(values)), values


def _read_durations(name: str, microseconds: Floats) -> Typed:
    """Count durations in the largest unit of which a usual one holds two, so cuts are round."""
    usual = lower_median(np.abs(microseconds[microseconds != 0])) / 1e6
    unit = next((unit for unit, size in SECONDS.items() if usual >= 2 * size), None) or "seconds"
    return Column(name, "number", duration_unit=unit), microseconds / (SECONDS[unit] * 1e6)


def _read_categories(cells: Cells, *, keep_case: bool) -> Typed:
    name = cells.name
    if len(cells.present) > MAX_CATEGORIES:
        raise InputError(
            f"column {name!r} has {len(cells.present):,} categories; the limit is "
            f"{MAX_CATEGORIES:,}. Group or drop it"
        )
    if cells.kinds == {"boolean"}:
        return Column(name, "boolean", (False, True)), cells.map(float)
    if cells.kinds == {"number"} and np.isfinite([*map(number_to_float, cells.present)]).all():
        numbers = {int(cell) if cell == int(cell) else float(cell) for cell in cells.present}
        column = Column(name, "category", tuple(sorted(numbers)))
    else:
        merged = cells.categories(keep_case=keep_case)
        kept = {category_name(cell): category for cell, category in merged.items()}
        aliases = sorted(pair for pair in kept.items() if pair[0].strip(" ") != pair[1])
        column = Column(name, "category", tuple(sorted({*kept.values()})), aliases=tuple(aliases))
    return column, cells.map(column.code_of)
