"""Each format's cells, in batches of rows under their header."""

from collections.abc import Collection
from pathlib import Path

from rulemill.files import ReadOptions
from rulemill.files.formats.columnar import open_feather, open_parquet
from rulemill.files.formats.delimited import COMPRESSIONS, open_delimited
from rulemill.files.formats.grid import Grid
from rulemill.files.formats.research import PACKAGES, open_arff, open_statistical
from rulemill.files.formats.workbook import open_workbook

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET = (".parquet", ".pq")
FEATHER = (".feather", ".arrow")
ARFF = ".arff"
NOT_WRITTEN = (*WORKBOOKS, *FEATHER, *PACKAGES, ARFF, *COMPRESSIONS, ".zip")


def open_grid(path: Path, options: ReadOptions, wanted: Collection[str]) -> Grid:
    """Open a file in the format that its name gives; any other name is delimited text."""
    if path.is_dir():
        return open_parquet(path)
    if path.exists() and not path.is_file():
        raise ValueError("it is a pipe or a device, not a file")
    path.open("rb").close()  # for the system's own words on a file that is absent or locked
    ending = path.suffix.lower()
    if ending in PARQUET:
        return open_parquet(path)
    if ending in FEATHER:
        return open_feather(path)
    if ending in PACKAGES:
        return open_statistical(path, options)
    if (Path(path.stem).suffix.lower() if ending in COMPRESSIONS else ending) == ARFF:
        return open_arff(path, options)
    return (open_workbook if ending in WORKBOOKS else open_delimited)(path, options, wanted)
