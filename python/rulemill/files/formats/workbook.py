"""One sheet of a workbook."""

import datetime as dt
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from rulemill.errors import warn
from rulemill.files import ReadOptions
from rulemill.files.formats.grid import HEAD_ROWS, Grid, count_filled, find_header, likeliest_header
from rulemill.files.names import match_name


def open_workbook(path: Path, options: ReadOptions, wanted: Collection[str]) -> Grid:
    """Open a sheet's cells as text, since its columns can mix numbers with their spellings."""
    try:
        with CalamineWorkbook.from_path(path) as workbook:
            sheet = _choose_sheet(workbook, options, wanted)
            cells = _unmerged_cells(sheet)
    except CalamineError as error:
        raise ValueError(f"it is not a readable workbook: {error}") from None
    skipped = max((options.header_row or 1) - 1 - (sheet.start or (0, 0))[0], 0)
    rows = [[_cell_text(cell, options) for cell in row] for row in cells[skipped:]]
    while rows and not count_filled(rows[-1]):
        rows.pop()
    header = find_header(rows[:HEAD_ROWS], options.header_row is not None, wanted)
    columns = [pa.array(column, pa.string()) for column in zip(*rows[header + 1 :], strict=True)]
    batch = pa.record_batch(columns, names=list(map(str, range(len(columns)))))
    return Grid(rows[header], iter([batch] if columns else []))


def _choose_sheet(workbook: Any, options: ReadOptions, wanted: Collection[str]) -> Any:
    """Return the first visible table among those whose header has most of the `wanted` names."""
    names = [
        tab.name for tab in workbook.sheets_metadata if tab.visible == SheetVisibleEnum.Visible
    ]
    if options.sheet is not None:
        names = [match_name(options.sheet, workbook.sheet_names, "sheet")]
    sheets = [workbook.get_sheet_by_name(name, load_merged_cells=True) for name in names]

    def rank(sheet: Any) -> tuple[int, int, bool]:
        head = sheet.to_python(nrows=HEAD_ROWS)
        rows = [[_cell_text(cell, options) for cell in row] for row in head]
        (header, n_found), (top, _) = likeliest_header(rows, wanted), likeliest_header(rows, ())
        # A data dictionary has the names too, but further below a header of its own.
        return n_found, top - header, sheet.width > 1

    ranks = {sheet.name: rank(sheet) for sheet in sheets if sheet.height > 1}
    best = max(ranks.values(), default=(0, 0, False))
    tables = [sheet for sheet in sheets if ranks.get(sheet.name) == best]
    if not (best[0] or best[2]):
        return max(sheets, key=lambda sheet: sheet.height)
    if len(tables) > 1:
        listed = ", ".join(repr(sheet.name) for sheet in tables)
        warn(f"read the first of the sheets {listed}; --sheet chooses another")
    return tables[0]


def _unmerged_cells(sheet: Any) -> list[list[Any]]:
    """Return a sheet's rows. A cell that is merged down several rows counts in each of them."""
    cells = sheet.to_python()
    top, left = sheet.start or (0, 0)
    for (first, column), (last, _) in sheet.merged_cell_ranges or ():
        if top <= first < top + len(cells) and 0 <= column - left < sheet.width:
            for row in cells[first - top : last - top + 1]:
                row[column - left] = cells[first - top][column - left]
    return cells


def _cell_text(cell: Any, options: ReadOptions) -> str:
    if not isinstance(cell, float):
        return cell.isoformat() if isinstance(cell, dt.date) else str(cell)
    # A fourth decimal keeps 1.234 from passing for thousands.
    text = re.sub(r"\.\d{3}$", r"\g<0>0", repr(cell).removesuffix(".0"))
    return text.replace(".", options.decimal or ".")
