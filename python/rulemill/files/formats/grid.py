"""An opened file, and where its header is."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress

import pyarrow as pa

from rulemill.errors import warn
from rulemill.files.labels import ValueLabels
from rulemill.files.names import loose_name
from rulemill.table.text.numbers import PLAIN

HEAD_ROWS = 100


@dataclass(frozen=True)
class Grid:
    """The header's cells, which may be empty or repeated, and the rows below it.

    Unless the format is `typed`, every cell is text and none is null. The `index` columns
    label the rows, so they are read only when asked for by name. A column that has `labels` holds
    their codes. If the format stores its columns apart, `select` reads some of them afresh.
    """

    names: list[str]
    batches: Iterator[pa.RecordBatch]
    typed: bool = False
    separator: str | None = None
    index: tuple[str, ...] = ()
    labels: Mapping[str, ValueLabels] = field(default_factory=dict)
    select: Callable[[Sequence[str]], Iterator[pa.RecordBatch]] | None = None


def count_filled(row: list[str]) -> int:
    """Return the number of cells that are not blank."""
    return len([*filter(None, map(str.strip, row))])


def usual_width(rows: list[list[str]]) -> int:
    """Return the most common length of a row."""
    counts = Counter(map(len, rows))
    return max(counts, key=lambda width: (counts[width], width), default=0)


def find_header(rows: list[list[str]], is_given: bool, wanted: Collection[str]) -> int:
    """Return the header's position, and warn of what stands above it."""
    first = next((at for at, row in enumerate(rows) if count_filled(row)), None)
    if first is None:
        raise ValueError("it is empty from --header-row on" if is_given else "it is empty")
    header = first if is_given else likeliest_header(rows, wanted)[0]
    if header > first:
        title = " ".join(rows[first]).strip()[:40]
        warn(f"skipped what stands above the header, from {title!r} on; see --header-row")
    return header


def likeliest_header(rows: list[list[str]], wanted: Collection[str]) -> tuple[int, int]:
    """Return the position of the header, and how many of the `wanted` names it has.

    It is the first row that fills most columns, since titles fill fewer, unless a second header
    has more of the names. That stands above the first number, and its names are not values that
    recur in their columns.
    """
    names = set(map(loose_name, wanted))
    sizes = [*map(count_filled, rows)]
    full = min(max(sizes, default=0), usual_width([*compress(rows, sizes)]))
    wide = [at for at, size in enumerate(sizes) if size > full / 2]
    if not wide:
        return 0, 0
    counts = {wide[0]: len(names.intersection(map(loose_name, rows[wide[0]])))}
    for at in wide[1:] if counts[wide[0]] < len(names) else ():
        if any(re.match(PLAIN, cell.strip()) for cell in rows[at]):
            break
        found = {
            loose_name(cell)
            for column, cell in enumerate(rows[at])
            if loose_name(cell) in names
            and sum(row[column : column + 1] == [cell] for row in rows[wide[1] :]) == 1
        }
        counts[at] = len(found)
    return max(counts.items(), key=lambda pair: pair[1])
