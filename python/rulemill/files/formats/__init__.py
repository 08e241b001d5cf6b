"""Each format's cells, in batches of rows under their header."""

from pathlib import Path

from rulemill.files import ReadOptions
from rulemill.files.formats.delimited import open_delimited
from rulemill.files.formats.grid import Grid
from rulemill.files.formats.parquet import open_parquet
from rulemill.files.formats.workbook import open_workbook

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET = (".parquet", ".pq")


def open_grid(path: Path, options: ReadOptions) -> Grid:
    """Open a file in the format that its name gives; any other name is delimited text."""
    if path.is_dir():
        return open_parquet(path)
    if path.exists() and not path.is_file():
        raise ValueError("it is a pipe or a device, not a file")
    path.open("rb").close()  # for the system's own words on a file that is absent or locked
    if path.suffix.lower() in PARQUET:
        return open_parquet(path)
    return (open_workbook if path.suffix.lower() in WORKBOOKS else open_delimited)(path, options)
