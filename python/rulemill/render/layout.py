"""Rows of words and numbers, set within the width of a page."""

import re
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

LINE_WIDTH = 100
NARROWEST_WORDS = 34
WIDEST_ENTRY = 44
"""A table's longer entries wrap, rather than push every weight to the right."""
INDENT = "  "


class Row(NamedTuple):
    """Some words, their cells, a remark, and the heading of any table that they are a line of."""

    words: str
    cells: Sequence[str]
    remark: str = ""
    table: str = ""


def wrap(text: str, width: int = LINE_WIDTH, indent: str = INDENT) -> list[str]:
    """Return text in lines, of which those after the first are indented."""
    return textwrap.wrap(text, width, subsequent_indent=indent, break_on_hyphens=False)


def lay_out(blocks: Sequence[Sequence[Row]], headings: Sequence[str] = ()) -> list[str]:
    """Return blocks of rows as a table or, if that is too wide, with the cells under the words."""
    rows = [row for block in blocks for row in block]
    if not rows:
        return []
    header = [Row("", headings)] if headings else []
    cells = ([*row.cells, row.remark] for row in header + rows)
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    room, wanted = room_beside(widths), width_wanted(rows)
    if room >= min(wanted, NARROWEST_WORDS):
        first, *others = filter(None, blocks)
        return side_by_side([[*header, *first], *others], min(room, wanted), widths)[1]

    def stacked(row: Row) -> list[str]:
        pairs = zip(headings or [""], row.cells, strict=True)
        named = [f"{name} {cell}".strip() for name, cell in pairs if cell]
        items = [f"{item};" for item in named[:-1]] + named[-1:]
        if row.remark:
            items.append(f"({row.remark})")
        below = _fill(items, LINE_WIDTH - 4 * len(INDENT), "")
        return [*_pieces(row, LINE_WIDTH - len(INDENT)), *(3 * INDENT + line for line in below)]

    return _with_headings(blocks, stacked)


def lay_across(headings: Sequence[str], entries: Iterable[Sequence[str]]) -> list[str]:
    """Return a table with a line for each heading, folded to the width of the page."""
    starts = [INDENT + heading.ljust(max(map(len, headings))) for heading in headings]
    blocks = [starts]
    for entry in entries:
        width = len(INDENT) + max(map(len, entry))
        if len(blocks[-1][0]) + width > LINE_WIDTH:
            blocks.append(starts)
        blocks[-1] = [
            line + cell.rjust(width) for line, cell in zip(blocks[-1], entry, strict=True)
        ]
    return [line for block in blocks for line in ["", *block]]


def room_beside(widths: Iterable[int], gap: str = INDENT) -> int:
    """Return the width that some columns leave for the words."""
    taken = [len(gap) + width for width in widths if width]
    return LINE_WIDTH - sum(taken) - 2 * len(INDENT) + len(gap)


def width_wanted(rows: Iterable[Row]) -> int:
    """Return the width that the words would like."""
    return max(
        min(len(INDENT + row.words), WIDEST_ENTRY) if row.table else len(row.words) for row in rows
    )


def side_by_side(
    blocks: Sequence[Sequence[Row]], room: int, widths: Sequence[int], gap: str = INDENT
) -> tuple[int, list[str]]:
    """Return the width that the words take, and the lines."""
    width = max(
        (len(own) for block in blocks for row in block for own in _pieces(row, room)), default=0
    )

    def spell(row: Row) -> list[str]:
        first, *rest = _pieces(row, room)
        cells = gap.join(map(str.ljust, [*row.cells, row.remark], widths))
        return [f"{first.ljust(width)}{INDENT}{cells}".rstrip(), *rest]

    return width, _with_headings(blocks, spell)


def _with_headings(blocks: Sequence[Sequence[Row]], spell: Callable[[Row], list[str]]) -> list[str]:
    """Return each block after a blank line, and each table after its heading."""

    def lines_of(block: Sequence[Row]) -> Iterator[str]:
        for table, rows in groupby(block, lambda row: row.table):
            yield from wrap(f"{table}:", LINE_WIDTH - len(INDENT), 2 * INDENT) if table else ()
            yield from (line for row in rows for line in spell(row))

    return [
        line
        for block in blocks
        if block
        for line in ["", *(INDENT + own for own in lines_of(block))]
    ]


def _pieces(row: Row, width: int) -> list[str]:
    """Return a row's words in lines, broken between phrases or levels where they fit."""
    if row.table:
        levels = re.split("(?<=,) ", row.words)
        return [INDENT + line for line in _fill(levels, width - len(INDENT), INDENT)]
    return _fill(re.split(r" (?=and |where |from |\()", row.words), width, INDENT)


def _fill(phrases: Iterable[str], width: int, indent: str) -> list[str]:
    lines: list[str] = []
    for phrase in phrases:
        if lines and len(lines[-1]) + 1 + len(phrase) <= width:
            lines[-1] += f" {phrase}"
        else:
            lines += wrap(indent + phrase if lines else phrase, width, 2 * indent) or [""]
    return lines
