"""Write results to a file that appears whole or not at all, or to standard output."""

import csv
import io
import os
import sys
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from rulemill._atomic import atomic_path
from rulemill.files.formats import NOT_WRITTEN, PARQUET
from rulemill.table.text.numbers import PLAIN

FORMULA = r"(?s)^(\s*[-+=@].|[\t\r])"


def write_tables(tables: Iterable[Any], path: str | os.PathLike[str] | None) -> None:
    """Write Arrow tables or pandas frames, all with the same columns, as one table.

    Parameters
    ----------
    tables : iterable
        At least one. They are written as they come.
    path : str, path or None
        Its ending chooses Parquet, TSV or CSV. None is CSV on standard output. In CSV and TSV,
        text that a spreadsheet would run as a formula gets a leading apostrophe.
    """
    batches = map(_to_arrow, tables)
    if path is None:
        sys.stdout.flush()
        _write_text(batches, sys.stdout.buffer, ",")
        return
    suffix = Path(path).suffix.lower()
    if suffix in NOT_WRITTEN:
        raise ValueError(f"cannot write {path}: use a name that ends in .csv, .tsv or .parquet")
    with atomic_path(path) as scratch, scratch.open("wb") as file:
        if suffix in PARQUET:
            _write_parquet(batches, file)
        else:
            _write_text(batches, file, "\t" if suffix == ".tsv" else ",")


def _to_arrow(table: Any) -> pa.Table:
    if isinstance(table, pa.Table):
        return table
    return pa.Table.from_pandas(table, preserve_index=False)


def _write_parquet(tables: Iterable[pa.Table], file: BinaryIO) -> None:
    import pyarrow.parquet

    rest = iter(tables)
    first = next(rest)
    with pyarrow.parquet.ParquetWriter(file, first.schema) as writer:
        for table in chain([first], rest):
            writer.write_table(table.cast(first.schema))


def _write_text(tables: Iterable[pa.Table], file: BinaryIO, separator: str) -> None:
    for position, table in enumerate(tables):
        columns = list(map(_harmless, table.columns, table.column_names))
        if position == 0:
            header = io.StringIO()
            names = _harmless(pa.array(table.column_names), "header").to_pylist()
            csv.writer(header, delimiter=separator).writerow(names)
            file.write(header.getvalue().removesuffix("\r\n").encode() + b"\n")
        texts = (column for column in columns if column.type == pa.string())
        # Arrow quotes all text or none. Some spreadsheets split at a semicolon too.
        quote = any(pc.any(pc.match_substring_regex(t, r'[,;\t"\r\n]')).as_py() for t in texts)
        options = pyarrow.csv.WriteOptions(
            include_header=False, delimiter=separator, quoting_style="needed" if quote else "none"
        )
        pyarrow.csv.write_csv(pa.table(columns, names=table.column_names), file, options)
    file.flush()


def _harmless(column: Any, name: str) -> Any:
    """Return a column with an apostrophe before any text that starts like a formula."""
    if pa.types.is_primitive(column.type):
        return column
    try:
        text = column.cast(pa.string())
    except pa.ArrowException:
        raise ValueError(f"column {name!r} holds {column.type}, which only Parquet can") from None
    runs = pc.and_not(
        pc.match_substring_regex(text, FORMULA), pc.match_substring_regex(text, PLAIN)
    )
    return pc.if_else(runs, pc.utf8_replace_slice(text, 0, 0, "'"), text)
