"""The rows of a file under its column names, less what is not data."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterator
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulemill.errors import RulemillWarning, warn
from rulemill.files.formats import Grid
from rulemill.table.text.numbers import PLAIN
from rulemill.table.text.reader import tidy

TOTAL = re.compile(r"(grand |sub)?(totals?|sum|average|mean)\s*:?", re.IGNORECASE)


def column_names(grid: Grid) -> list[str]:
    """Return the names of the columns that have one."""
    names = [name for name in _header(grid) if name]
    name, count = Counter(names).most_common(1)[0] if names else ("", 0)
    if count > 1:
        raise ValueError(f"{count} columns are named {name!r}; rename all but one")
    return names


def refuse_numbers_as_header(names: list[str]) -> None:
    """Stop at a first row of data, which would be lost as a header. 0, 1, 2, ... is a header."""
    are_positions = names == list(map(str, range(len(names))))
    if not are_positions and any(re.match(PLAIN, name.replace(",", "")) for name in names):
        raise ValueError("its first row holds numbers, not names; add a header")


def data_rows(grid: Grid, only: Collection[str] | None = None) -> Iterator[pa.Table]:
    """Yield batches of rows. In every column, or `only` some, text is trimmed and null if empty."""
    if grid.typed:
        yield from map(pa.table, grid.batches)
        return
    header = _header(grid)
    n_rows, n_filled = 0, np.zeros(len(header), int)
    held = None  # one batch is held back, so that the last is checked before it is used
    for batch in grid.batches:
        cells = [
            tidy(column) if only is None or not name or name in only else column
            for name, column in zip(header, batch.columns, strict=True)
        ]
        cells = _drop_dashes(cells) if held is None else cells
        if not len(cells[0]):
            continue
        if held is not None:
            yield held
        n_rows += len(cells[0])
        n_filled += [len(column) - column.null_count for column in cells]
        _check_unnamed(header, cells, (n_filled > n_rows / 2).tolist())
        held = pa.table({name: c for name, c in zip(header, cells, strict=True) if name})
        _refuse_repeated_header(held)
        _refuse_swallowed_rows(held, grid.separator)
    if held is not None:
        _refuse_total(held)
        yield held


def without_empty_rows(table: pa.Table) -> pa.Table:
    """Return the rows in which some cell is filled."""
    if not table.num_columns or not all(column.null_count for column in table.columns):
        return table
    return table.filter(reduce(pc.or_, map(pc.is_valid, table.columns)))


def refuse_row_of_sums(columns: list[pa.ChunkedArray]) -> None:
    """Stop at a total in any language: a last row that adds up most of the number columns."""
    numbers = [column for column in columns if column.type in (pa.int64(), pa.float64())]
    filled = [column for column in numbers if len(column) > 5 and column[-1].is_valid]
    if sum(map(_ends_with_sum, filled)) > len(filled) / 2:
        raise ValueError("the last row is a total of the rows above it; remove it")


def _ends_with_sum(column: pa.ChunkedArray) -> bool:
    above, last = column[:-1].cast(pa.float64(), safe=False), column[-1].as_py()
    largest, total = pc.max(above).as_py() or 0, pc.sum(above).as_py() or 0
    return last > largest > 0 and math.isclose(last, total, rel_tol=1e-4)


def _header(grid: Grid) -> list[str]:
    return grid.names if grid.typed else [name.strip() for name in grid.names]


def _drop_dashes(cells: list[pa.Array]) -> list[pa.Array]:
    """Drop a first row that underlines the header, or that says no column has a unit."""
    heads = (column[0].as_py() or "" for column in cells if len(column))
    first = [*filter(None, map(str.strip, heads))]
    if len(first) < 2 or not all(re.fullmatch(r"[-=]+|[(\[]-?[)\]]", cell) for cell in first):
        return cells
    warn("skipped the row of dashes under the header")
    return [column[1:] for column in cells]


def _check_unnamed(header: list[str], cells: list[pa.Array], mostly_filled: list[bool]) -> None:
    """Pass over row labels and stray cells, but stop at a column of data that has no name."""
    for position, (name, column) in enumerate(zip(header, cells, strict=True)):
        if name or column.null_count == len(column):
            continue
        example = repr(column.drop_null()[0].as_py()[:60])
        if not mostly_filled[position]:
            topic = f"column {position + 1} has no name, so its stray cells are left out"
            warn(RulemillWarning(topic, example))
        elif any(header[:position]):
            raise ValueError(
                f"column {position + 1} holds {example} but has no name; "
                "the header must be one row that names every column"
            )
        else:
            warn("the first column has no name, so it is taken for row labels and left out")


def _refuse_repeated_header(table: pa.Table) -> None:
    for name in table.column_names:
        is_name = pc.equal(tidy(table[name]), name)
        if not pc.any(is_name).as_py():
            return
        table = table.filter(is_name)
    if table.num_columns > 1:
        raise ValueError("the header comes again among the rows; remove the repeats")


def _refuse_swallowed_rows(table: pa.Table, separator: str | None) -> None:
    """Catch a stray quote, which makes one cell of all the rows up to the next quote."""
    if separator is None or table.num_columns < 3:
        return
    for name, column in zip(table.column_names, table.columns, strict=True):
        # Searching a column's bytes as a whole is many times quicker than searching each cell.
        if not any(b"\n" in bytes(chunk.buffers()[2] or b"") for chunk in column.chunks):
            continue
        for cell in tidy(column).filter(pc.match_substring(tidy(column), "\n")).to_pylist():
            whole = [line.count(separator) >= table.num_columns - 1 for line in cell.split("\n")]
            if len(whole) > 2 and all(whole[1:-1]):
                raise ValueError(
                    f"a quote in column {name!r} is not closed, so {cell[:40]!r} takes in the "
                    "rows below it"
                )


def _refuse_total(table: pa.Table) -> None:
    """Stop at a last row, other than empty ones, that starts with a word such as Total."""
    if not table.num_columns:
        return
    first = tidy(table.column(0))
    if len(first) and first[-1].is_valid and not TOTAL.fullmatch(first[-1].as_py()):
        return  # This clears most tables without a look at their other columns.
    table = without_empty_rows(pa.table([*map(tidy, table.columns)], table.column_names))
    for name, column in zip(table.column_names, table.columns, strict=True):
        last = column[-1].as_py() if len(column) else None
        if last is None:
            continue
        is_label = TOTAL.fullmatch(last) and pc.equal(column, last).combine_chunks().true_count == 1
        if is_label and len(table) > 2:
            raise ValueError(f"the last row is a total, with {last!r} under {name!r}; remove it")
        return
