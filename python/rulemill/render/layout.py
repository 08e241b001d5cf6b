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
NARROWEST_IN_GRID, AMPLE_IN_GRID = 24, 52
INDENT = "  "
NOTHING = "."
"""A grid's cell that adds nothing."""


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
    room, wanted = _room(widths), _wanted(rows)
    if room >= min(wanted, NARROWEST_WORDS):
        first, *others = filter(None, blocks)
        return _side_by_side([[*header, *first], *others], min(room, wanted), widths)[1]

    def stacked(row: Row) -> list[str]:
        pairs = zip(headings or [""], row.cells, strict=True)
        named = [f"{name} {cell}".strip() for name, cell in pairs if cell]
        items = [f"{item};" for item in named[:-1]] + named[-1:]
        if row.remark:
            items.append(f"({row.remark})")
        below = _fill(items, LINE_WIDTH - 4 * len(INDENT), "")
        return [*_pieces(row, LINE_WIDTH - len(INDENT)), *(3 * INDENT + line for line in below)]

    return _with_headings(blocks, stacked)


def lay_grid(blocks: Sequence[Sequence[Row]], classes: Sequence[str]) -> list[str]:
    """Return rows with a column for each class. Classes that do not fit go in a further grid.

    A remark gives up its outcome, and keeps only its share of rows, before the words must wrap.
    """
    rows = [row for block in blocks for row in block]
    wanted = _wanted(rows)
    narrow = [
        max(1, *map(len, column)) for column in zip(*(row.cells for row in rows), strict=True)
    ]
    named = list(map(max, narrow, map(len, classes)))
    remarks = max(len(row.remark) for row in rows)
    if _room([*named, remarks]) < min(wanted, AMPLE_IN_GRID):
        blocks = [
            [row._replace(remark=row.remark.partition(" ")[0]) for row in own] for own in blocks
        ]
        remarks = remarks and len(">99%")
        remark_heading = "rows" if remarks else ""
    else:
        remark_heading = ""
    widths = named if _room([*named, remarks]) >= min(wanted, NARROWEST_WORDS) else narrow

    lines = []
    for panel in _panels(widths, remarks, min(wanted, NARROWEST_IN_GRID)):
        own = [*widths[panel], remarks]
        is_whole = len(own) > len(widths)
        shown = [
            [
                row._replace(cells=[cell or NOTHING for cell in row.cells[panel]])
                for row in block
                if is_whole or row.table or any(row.cells[panel])
            ]
            for block in blocks
        ]
        width, body = _side_by_side(shown, min(_room(own), wanted), own)
        heads = _stagger([*classes[panel], remark_heading], own, width + 2 * len(INDENT))
        if max(map(len, heads)) > LINE_WIDTH:
            keys = [f"#{at + 1}" for at in range(len(classes))][panel]
            pairs = zip(keys, classes[panel], strict=True)
            heads = [line for key, name in pairs for line in wrap(f"{INDENT}{key} is {name}")]
            heads += _stagger([*keys, remark_heading], own, width + 2 * len(INDENT))
        lines += ["", *heads, *body[1:]]
    return lines


def _panels(widths: Sequence[int], remarks: int, words: int) -> list[slice]:
    """Return the fewest even runs of columns that leave room for the words."""
    for count in range(1, len(widths) + 1):
        size = -(-len(widths) // count)
        panels = [slice(start, start + size) for start in range(0, len(widths), size)]
        if all(_room([*widths[panel], remarks]) >= words for panel in panels):
            break
    return panels


def _stagger(names: Sequence[str], widths: Sequence[int], start: int) -> list[str]:
    """Return headings over their columns. One that is too long goes higher, with a line down."""
    places = [start + sum(widths[:at]) + at * len(INDENT) for at in range(len(names))]
    levels: list[dict[int, str]] = []
    for place, name in reversed(list(zip(places, names, strict=True))):
        if not name:
            continue
        is_free = (place + len(name) < min(taken) for taken in levels)
        level = next((at for at, free in enumerate(is_free) if free), len(levels))
        if level == len(levels):
            levels.append({})
        levels[level][place] = name
        for lower in levels[:level]:
            lower[place] = "|"
    lines = []
    for taken in reversed(levels):
        line = ""
        for place in sorted(taken):
            line = line.ljust(place) + taken[place]
        lines.append(line)
    return lines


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


def _room(widths: Iterable[int]) -> int:
    """Return the width that some columns leave for the words."""
    return LINE_WIDTH - sum(len(INDENT) + width for width in widths if width) - len(INDENT)


def _wanted(rows: Iterable[Row]) -> int:
    """Return the width that the words would like."""
    return max(
        min(len(INDENT + row.words), WIDEST_ENTRY) if row.table else len(row.words) for row in rows
    )


def _side_by_side(
    blocks: Sequence[Sequence[Row]], room: int, widths: Sequence[int]
) -> tuple[int, list[str]]:
    """Return the width that the words take, and the lines."""
    width = max(
        (len(own) for block in blocks for row in block for own in _pieces(row, room)), default=0
    )

    def spell(row: Row) -> list[str]:
        first, *rest = _pieces(row, room)
        texts = map(str.ljust, [first, *row.cells, row.remark], [width, *widths])
        return [INDENT.join(texts).rstrip(), *rest]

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
    """Return a row's words in lines, broken between conditions or levels where they fit."""
    if row.table:
        levels = re.split("(?<=,) ", row.words)
        return [INDENT + line for line in _fill(levels, width - len(INDENT), INDENT)]
    return _fill(re.split(" (?=and |where )", row.words), width, INDENT)


def _fill(phrases: Iterable[str], width: int, indent: str) -> list[str]:
    lines: list[str] = []
    for phrase in phrases:
        if lines and len(lines[-1]) + 1 + len(phrase) <= width:
            lines[-1] += f" {phrase}"
        else:
            lines += wrap(indent + phrase if lines else phrase, width, 2 * indent) or [""]
    return lines
