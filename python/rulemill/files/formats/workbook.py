"""One sheet of a workbook."""

import datetime as dt
import re
from pathlib import Path
from typing import Any

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from rulemill.errors import warn
from rulemill.files import ReadOptions
from rulemill.files.formats.grid import HEAD_ROWS, Grid, count_filled, find_header
from rulemill.files.names import match_name


def open_workbook(path: Path, options: ReadOptions) -> Grid:
    """Open a sheet's cells as text, since its columns can mix numbers with their spellings."""
    try:
        with CalamineWorkbook.from_path(path) as workbook:
            sheet = _choose_sheet(workbook, options.sheet)
            cells = _unmerged_cells(sheet)
    except CalamineError as error:
        raise ValueError(f"it is not a readable workbook: {error}") from None
    skipped = max((options.header_row or 1) - 1 - (sheet.start or (0, 0))[0], 0)
    rows = [[_cell_text(cell, options) for cell in row] for row in cells[skipped:]]
    while rows and not count_filled(rows[-1]):
        rows.pop()
    header = find_header(rows[:HEAD_ROWS], options.header_row is not None)
    columns = [pa.array(column, pa.string()) for column in zip(*rows[header + 1 :], strict=True)]
    batch = pa.record_batch(columns, names=list(map(str, range(len(columns)))))
    return Grid(rows[header], iter([batch] if columns else []))


def _choose_sheet(workbook: Any, wanted: str | None) -> Any:
    names = [it.name for it in workbook.sheets_metadata if it.visible == SheetVisibleEnum.Visible]
    names = names if wanted is None else [match_name(wanted, workbook.sheet_names, "sheet")]
    sheets = [workbook.get_sheet_by_name(name, load_merged_cells=True) for name in names]
    tables = [sheet for sheet in sheets if sheet.height > 1 and sheet.width > 1]
    if len(tables) > 1:
        listed = ", ".join(repr(sheet.name) for sheet in tables)
        warn(f"read the first of the sheets {listed}; --sheet chooses another")
    return tables[0] if tables else max(sheets, key=lambda sheet: sheet.height)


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
