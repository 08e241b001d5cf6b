"""An opened file, and where its header is."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa

from rulemill.errors import warn

HEAD_ROWS = 100


@dataclass(frozen=True)
class Grid:
    """The header's cells, which may be empty or repeated, and the rows below it.

    Unless the format is `typed`, every cell is text and none is null. The `index` columns
    label the rows, so they are read only when asked for by name.
    """

    names: list[str]
    batches: Iterator[pa.RecordBatch]
    typed: bool = False
    separator: str | None = None
    index: tuple[str, ...] = ()


def count_filled(row: list[str]) -> int:
    """Return the number of cells that are not blank."""
    return sum(bool(cell.strip()) for cell in row)


def usual_width(rows: list[list[str]]) -> int:
    """Return the most common length of a row."""
    counts = Counter(map(len, rows))
    return max(counts, key=lambda width: (counts[width], width), default=0)


def find_header(rows: list[list[str]], is_given: bool) -> int:
    """Return the position of the first row that fills most columns; titles fill fewer."""
    filled = [at for at, row in enumerate(rows) if count_filled(row)]
    if not filled:
        raise ValueError("it is empty from --header-row on" if is_given else "it is empty")
    full = min(max(map(count_filled, rows)), usual_width([rows[at] for at in filled]))
    header = next(at for at in filled if is_given or count_filled(rows[at]) > full / 2)
    if header > filled[0]:
        title = " ".join(rows[filled[0]]).strip()[:40]
        warn(f"skipped what stands above the header, from {title!r} on; see --header-row")
    return header
