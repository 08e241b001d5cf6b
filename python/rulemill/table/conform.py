"""Read new rows as the columns that training had: there, the model's types decide."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from rulemill import _core
from rulemill.errors import InputError, RulemillWarning, each_or_all_errors, warn
from rulemill.table.categories import UNSEEN, as_moment, spell
from rulemill.table.cells import (
    Cells,
    date_to_float,
    duration_to_float,
    kind_of,
    number_to_float,
    numbers_to_floats,
)
from rulemill.table.columns import SECONDS, Column, Floats, Table
from rulemill.table.dates import to_microseconds
from rulemill.table.sources import Coded, Raw, Source, arrow_to_raw, open_source
from rulemill.table.text import marks_missing
from rulemill.table.typed import TableSource

_BOOLEANS = {"false": 0, "0": 0, "0.0": 0, "true": 1, "1": 1, "1.0": 1}
FEW_DATES = 100
"""Fewer dates in plain text are read in Python, in less time than Arrow takes to start."""


def conform(
    X: Any,
    columns: Sequence[Column],
    named: bool,
    wanted: Sequence[int] | None = None,
    *,
    keep_single: bool = False,
) -> Table:
    """Read `X` under the column types of training.

    Parameters
    ----------
    X : data frame, array, sparse matrix or Table
    columns : sequence of Column
        All the columns of training, in order.
    named : bool
        Whether their names are the user's. A frame is then matched by name.
    wanted : sequence of int, optional
        Positions in `columns` of those to read; all by default. A frame may lack the others.
    keep_single : bool, default False
        Whether float32 stays as it is, rather than becoming the doubles that it prints as.

    Returns
    -------
    Table
        The wanted columns. A category that training did not have is `UNSEEN`, with a warning.
    """
    source = TableSource(X) if isinstance(X, Table) else open_source(X)
    wanted = range(len(columns)) if wanted is None else wanted
    chosen = tuple(columns[position] for position in wanted)

    def read(located: tuple[Column, int]) -> Floats:
        column, position = located
        if isinstance(X, Table) and X.columns[position] == column:
            return X.values[position]
        if column.kind == "category" and (coded := source.coded(position)):
            return _recode(column, coded, source, np.float32 if keep_single else np.float64)
        is_long_dates = column.kind == "date" and source.n_rows >= FEW_DATES
        if is_long_dates and (text := source.text(position)) is not None:
            return _convert_text(column, text, source)
        raw = source.column(position)
        is_single = raw.values.dtype == np.float32 and raw.values.flags.aligned
        if keep_single and is_single and column.kind == "number" and not column.duration_unit:
            return raw.values
        return _convert(column, raw, source)

    positions = _locate(source, columns, named, wanted)
    values = each_or_all_errors(read, zip(chosen, positions, strict=True))
    return Table(chosen, values, source.n_rows, named, held=X.held if isinstance(X, Table) else {})


def _locate(
    source: Source, columns: Sequence[Column], named: bool, wanted: Sequence[int]
) -> Sequence[int]:
    if source.named and named:
        positions = {name: position for position, name in enumerate(source.names())}
        absent = [columns[at].name for at in wanted if columns[at].name not in positions]
        if absent:
            raise ValueError(f"X lacks columns that the model needs: {str(absent)[1:-1]}")
        return [positions[columns[at].name] for at in wanted]
    if source.n_columns != len(columns):
        raise ValueError(
            f"X has {source.n_columns} features, but rulemill is expecting {len(columns)} "
            "features as input, in the order of training"
        )
    return wanted


def _recode(column: Column, coded: Coded, source: Source, dtype: Any) -> Floats:
    """Return a column's values from those of its levels."""
    levels, codes = coded
    used = np.arange(len(levels.values))
    # A level that no row has must not be warned of, or change how the others are read.
    if len(used) > len(column.categories) or UNSEEN in map(column.code_of, levels.values):
        used = np.flatnonzero(np.bincount(codes[codes >= 0]))
    values = np.full(len(levels.values), np.nan)
    values[used] = _convert(column, levels._replace(values=levels.values[used]), source)
    return _core.decode(values.tolist(), np.ascontiguousarray(codes)).astype(dtype, copy=False)


def _convert(column: Column, raw: Raw, source: Source | None) -> Floats:
    """Return a column's values. Given its `source`, text is first read as the column's type."""
    kind = raw.values.dtype.kind
    if column.duration_unit is not None:
        if kind == "m":
            return raw.values / np.timedelta64(1, "us") / (SECONDS[column.duration_unit] * 1e6)
    elif column.kind == "number" and kind in "fiub":
        return numbers_to_floats(raw.values)
    elif column.kind == "date" and kind == "M":
        if not np.isnat(raw.values).all():
            _check_zone(column, raw.zone is not None)
        return to_microseconds(raw.values)
    cells = Cells(raw.cells(), column.name, any_type=column.kind == "category")
    if source is not None and "text" in cells.kinds and _needs_typing(column, cells):
        return _convert_text(column, cells.as_text(), source)
    if column.kind != "category":
        return cells.map(lambda cell: _to_float(column, cell))
    codes = {cell: column.code_of(cell) for cell in cells.present}
    unseen = [cell for cell, code in codes.items() if code == UNSEEN]
    # Among ordered categories a word such as "unknown" is a missing value, and nothing new.
    if new := [cell for cell in unseen if not (column.ordinal and marks_missing(cell))]:
        warn_of_unseen(column, new[0])
    if column.ordinal:  # It has no place in the order.
        codes |= dict.fromkeys(unseen, np.nan)
    return cells.map(codes.__getitem__)


def warn_of_unseen(column: Column, example: Any) -> None:
    """Say that a column holds a category that its model does not know."""
    topic = f"column {column.name!r} holds categories not seen in training, which no rule lists"
    warn(RulemillWarning(topic, repr(example)))


def _convert_text(column: Column, text: Any, source: Source) -> Floats:
    return _convert(column, arrow_to_raw(source.text_reader().conform(column, text)), None)


def _needs_typing(column: Column, cells: Cells) -> bool:
    """Return whether text is more than plain, which alone is worth loading Arrow for."""
    if column.kind != "category":
        return any(_plain(column, cell) is None for cell in cells.present)
    is_typed = column.has_number_categories or column.has_date_categories
    return is_typed and UNSEEN in map(column.code_of, cells.present)


def _plain(column: Column, cell: Any) -> Any:
    """Return what text spells as 12.5, true or 2024-12-31 do, or None. Other cells stay."""
    if not isinstance(cell, str):
        return cell
    if column.kind == "number":
        is_plain = column.text_format is None and re.fullmatch(r"-?\d+(\.\d\d?)?", cell)
        return (float if "." in cell else int)(cell) if is_plain else None
    return as_moment(cell) if column.kind == "date" else _BOOLEANS.get(cell.lower())


def _to_float(column: Column, cell: Any) -> float:
    cell = cell if (plain := _plain(column, cell)) is None else plain
    kind = kind_of(cell)
    if column.duration_unit is not None:
        if kind == "duration":
            return duration_to_float(cell) / (SECONDS[column.duration_unit] * 1e6)
    elif column.kind == "number" and kind in ("number", "boolean"):
        return number_to_float(cell)
    elif column.kind == "date" and kind == "date":
        _check_zone(column, getattr(cell, "tzinfo", None) is not None)
        return date_to_float(cell)
    elif column.kind == "boolean" and spell(cell).lower() in _BOOLEANS:
        return _BOOLEANS[spell(cell).lower()]
    held = "duration" if column.duration_unit else column.kind
    raise InputError(
        f"column {column.name!r} held {held}s in training, but now holds {cell!r}; "
        "convert it, or make it a missing value"
    )


def _check_zone(column: Column, has_zone: bool) -> None:
    if has_zone != (column.zone is not None):
        had, fix = ("no", "remove the zone") if has_zone else (f"the {column.zone}", "give it one")
        raise InputError(f"column {column.name!r} had {had} time zone in training; {fix}")
