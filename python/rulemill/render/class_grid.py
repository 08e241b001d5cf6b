"""The printout's grid of weights, with a column for each class."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from rulemill.render.layout import (
    INDENT,
    NARROWEST_WORDS,
    Row,
    room_beside,
    side_by_side,
    width_wanted,
    wrap,
)

NARROWEST_IN_GRID, AMPLE_WORDS = 20, 44
LONGEST_HEADING = 24
"""If a class has a longer name, the classes are numbered, and their names go above the grid."""
NOTHING = "."
"""A cell that adds nothing."""


class Plan(NamedTuple):
    """The width of each class's column and then of the remarks, and the gap between them."""

    widths: list[int]
    gap: str

    def room(self, headings: Sequence[str]) -> int:
        """Return the width left for the words, once no heading passes the edge of the page."""
        starts = accumulate((width + len(self.gap) for width in self.widths), initial=0)
        last = max(start + len(heading) for heading, start in zip(headings, starts, strict=False))
        return min(room_beside(self.widths, self.gap), room_beside([last]))


def lay_grid(blocks: Sequence[Sequence[Row]], classes: Sequence[str]) -> list[str]:
    """Return rows under a heading for each class. Those that cannot fit get a further grid.

    To leave the words room, the remarks first keep only their share of rows. Then the columns
    narrow to their numbers, and then the gaps between them.
    """
    lines, rows = [], [row for block in blocks for row in block]
    if max(map(len, classes)) > LONGEST_HEADING:
        keys = [f"#{at + 1}" for at in range(len(classes))]
        legend = (f"{INDENT}{key} is {name}" for key, name in zip(keys, classes, strict=True))
        lines, classes = ["", *(line for text in legend for line in wrap(text))], keys
    wanted, remarks = width_wanted(rows), max(len(row.remark) for row in rows)
    columns = zip(*(row.cells for row in rows), strict=True)
    narrow = [max(len(NOTHING), *map(len, column)) for column in columns]
    wide = list(map(max, narrow, map(len, classes)))

    remark_heading = ""
    if remarks and room_beside([*wide, remarks]) < min(wanted, AMPLE_WORDS):
        blocks = [[row._replace(remark=row.remark.split(" ")[0]) for row in own] for own in blocks]
        remark_heading, remarks = "rows", len(">99%")

    def plan(panel: slice) -> tuple[Plan, int]:
        plans = (wide, INDENT, AMPLE_WORDS), (narrow, INDENT, NARROWEST_WORDS), (narrow, " ", 0)
        for widths, gap, enough in plans:
            own = Plan([*widths[panel], remarks], gap)
            if (room := own.room(classes[panel])) >= min(wanted, enough):
                break
        return own, min(room, wanted)

    for size in dict.fromkeys(-(-len(classes) // count) for count in range(1, len(classes) + 1)):
        panels = [slice(start, start + size) for start in range(0, len(classes), size)]
        if all(plan(panel)[1] >= min(wanted, NARROWEST_IN_GRID) for panel in panels):
            break
    for panel in panels:
        own, room = plan(panel)
        shown = [_within(panel, block, rows[0]) for block in blocks]
        width, body = side_by_side(shown, max(room, NARROWEST_IN_GRID), *own)
        headings = _stagger([*classes[panel], remark_heading], own, width + 2 * len(INDENT))
        lines += ["", *headings, *body[1:]]
    return lines


def _within(panel: slice, block: Sequence[Row], start: Row) -> list[Row]:
    """Return some classes' cells, less the lines that say something only of other classes."""
    return [
        row._replace(cells=[cell or NOTHING for cell in row.cells[panel]])
        for row in block
        if row.table or row.words == start.words or any(row.cells[panel]) or not any(row.cells)
    ]


def _stagger(names: Sequence[str], plan: Plan, start: int) -> list[str]:
    """Return headings that each start over their column, on as many lines as keep them apart."""
    lines = [""]
    for at, name in enumerate(names):
        place = start + sum(plan.widths[:at]) + at * len(plan.gap)
        if name:
            lines += [""] if min(map(len, lines)) >= place else []
            level = next(level for level, line in enumerate(lines) if len(line) < place)
            lines[level] = lines[level].ljust(place) + name
    return lines
