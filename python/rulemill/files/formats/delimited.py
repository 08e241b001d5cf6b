"""Text whose cells are set apart by commas, semicolons, tabs or bars.

Arrow parses blocks that this thread has read and decoded. Its own streaming reader would decode
on a thread of its own, through Python, which hangs or aborts a process that ends meanwhile.
"""

import csv
import io
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

import pyarrow as pa
import pyarrow.csv

from rulemill.files import ReadOptions
from rulemill.files.formats.grid import HEAD_ROWS, Grid, find_header, usual_width
from rulemill.limits import MAX_COLUMNS, MAX_ROW_BYTES, ROW_BYTES_PER_COLUMN

SEPARATORS = ",\t;|"
COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
HEAD_CHARACTERS = 2 * MAX_COLUMNS * ROW_BYTES_PER_COLUMN
# Each column has a fixed cost in each block, so a wide table needs larger blocks.
BLOCK_BYTES_PER_COLUMN, MOST_BLOCK_BYTES = 2**12, 2**25


def open_delimited(path: Path, options: ReadOptions, wanted: Collection[str] = ()) -> Grid:
    """Open a file with the separator that gives its rows one length."""
    skipped, left = (options.header_row or 1) - 1, HEAD_CHARACTERS
    lines: list[str] = []
    with open_text(path, options.encoding, skipped) as file:
        while len(lines) < 10 * HEAD_ROWS and (line := file.readline(left)):
            if "\0" in line:
                raise ValueError(
                    f"line {skipped + len(lines) + 1} holds a NUL, so it is not "
                    f"{options.encoding} text; remove that, or give an --encoding such as utf-16"
                )
            lines.append(line.removeprefix("\ufeff"))
            left -= len(line)
    splits = {mark: _split(lines, mark) for mark in options.separator or SEPARATORS}
    separator = max(splits, key=lambda mark: _regularity(splits[mark][0]))
    rows, line_ends = splits[separator]
    header = find_header(rows, options.header_row is not None, wanted)
    width = usual_width(rows[header + 1 :] or rows[header:])
    names = rows[header] + [""] * (width - len(rows[header]))
    if any(name.strip() for name in names[width:]):
        width = len(names)
    if width > MAX_COLUMNS:
        raise ValueError(f"it has {width:,} columns; the limit is {MAX_COLUMNS:,}")
    batches = _batches(path, options.encoding, separator, skipped + line_ends[header], width)
    return Grid(names[:width], batches, separator=separator)


@contextmanager
def open_text(path: Path, encoding: str, n_skipped: int = 0) -> Iterator[TextIO]:
    """Yield a file's text, decompressed, less its first lines."""
    stream = pa.input_stream(path, COMPRESSIONS.get(path.suffix.lower()))
    try:
        with io.TextIOWrapper(stream, encoding, newline="") as file:
            all(file.readline(HEAD_CHARACTERS) for _ in range(n_skipped))
            yield file
    except UnicodeError:
        raise ValueError(
            f"it is not {encoding} text; give its --encoding, such as cp1252 or utf-16 "
            "(a workbook's name must end in .xlsx, and Parquet's in .parquet)"
        ) from None


def _split(lines: list[str], separator: str) -> tuple[list[list[str]], list[int]]:
    """Return the first rows that are not blank, and the line on which each ends."""
    reader = csv.reader(lines, delimiter=separator)
    usual_limit = csv.field_size_limit(HEAD_CHARACTERS)
    try:
        filled = ((row, reader.line_num) for row in reader if any(map(str.strip, row)))
        found = list(islice(filled, HEAD_ROWS))
    finally:
        csv.field_size_limit(usual_limit)
    return [row for row, _ in found], [end for _, end in found]


def _regularity(rows: list[list[str]]) -> tuple[int, int]:
    """Rank a separator: first by the rows that it splits alike, then by the columns it gives."""
    width = usual_width(rows)
    return sum(len(row) == width > 1 for row in rows), width


def _batches(
    path: Path, encoding: str, separator: str, n_lines: int, width: int
) -> Iterator[pa.RecordBatch]:
    size = max(MAX_ROW_BYTES, width * ROW_BYTES_PER_COLUMN)
    block_size = max(size, min(width * BLOCK_BYTES_PER_COLUMN, MOST_BLOCK_BYTES))
    # A quote opens a cell only at the cell's start. This stops at one that is not closed yet.
    inside = rf"[^{re.escape(separator)}\r\n]"
    closed = re.compile(rf'(?:[^"]++|(?<={inside})"|"(?:[^"]++|"")*+")*+')
    with open_text(path, encoding, n_lines) as file:
        while block := file.read(block_size) + file.readline(size):
            end = 0 if '"' in block else len(block)
            while (end := closed.match(block, end).end()) < len(block):  # type: ignore[union-attr]
                if len(block) - end > size or not (line := file.readline(size)):
                    raise ValueError(f"the quote at {block[end:][:40]!r} is never closed")
                block += line
            if len(block) >= block_size + size:
                raise ValueError(f"a row passes {size >> 20} MiB")
            yield from _parse(block, separator, width, n_lines)
            n_lines += block.count("\n")


def _parse(block: str, separator: str, width: int, n_above: int) -> list[pa.RecordBatch]:
    uneven = []

    def skip(row: Any) -> str:
        uneven.extend([row] if row.text.replace(separator, "").strip() else [])
        return "skip"

    keys, content = list(map(str, range(width))), pa.BufferOutputStream()
    content.write(block.encode())
    table = pyarrow.csv.read_csv(
        pa.BufferReader(content.getvalue()),
        pyarrow.csv.ReadOptions(column_names=keys, block_size=4 * len(block), use_threads=False),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=width > 1,  # in one column, an empty line is a missing value
            invalid_row_handler=skip,
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.string())),
    )
    for row in uneven:
        raise ValueError(
            f"line {n_above + row.number} has {row.actual_columns} of {width} cells: "
            f"{row.text[:60]!r}; remove a note or total, fill up a short row, or quote a cell "
            f"that holds {separator!r}"
        )
    return table.to_batches()
