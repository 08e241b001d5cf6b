"""The printout, from which a person can recompute any prediction."""

import textwrap
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from rulemill.model import Model
from rulemill.render import display_of
from rulemill.render.display import Line

LINE_WIDTH = 100
NARROWEST_WORDS = 34
INDENT = "  "


class Row(NamedTuple):
    """Some words, the cells that go with them, and a remark."""

    words: str
    cells: Sequence[str]
    remark: str = ""


def to_text(model: Model, statistics: bool) -> str:
    """Return the whole model as text, with or without each rule's support and outcome."""
    display, rules = display_of(model), model.rules

    def row(line: Line) -> Row:
        words, effects, at = line
        remark = display.statistics(rules[at]) if statistics and at is not None else ""
        return Row(words, [cell.text for cell in effects], remark)

    headings, blocks = display.as_text(display.blocks())
    lines = wrap(display.title()) + lay_out([[*map(row, block)] for block in blocks], headings)
    if appendix := display.appendix(statistics):
        lines += lay_across(appendix[0], appendix[1:])
    notes = [line for text in (*display.lists(), *display.notes()) for line in wrap(text)]
    return "\n".join([*lines, "", *notes] if notes and model.terms else lines + notes)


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
    room = LINE_WIDTH - sum(len(INDENT) + width for width in widths if width) - len(INDENT)
    longest = max(len(row.words) for row in rows)
    fits = room >= min(longest, NARROWEST_WORDS)
    pieces = {
        row.words: _break(row.words, room if fits else LINE_WIDTH - len(INDENT)) for row in rows
    }
    width = max(len(piece) for own in pieces.values() for piece in own)

    def side_by_side(row: Row) -> list[str]:
        first, *rest = pieces.get(row.words, [""])
        texts = map(str.ljust, [first, *row.cells, row.remark], [width, *widths])
        return [INDENT.join(texts).rstrip(), *rest]

    def stacked(row: Row) -> list[str]:
        named = [
            f"{name} {cell}".strip()
            for name, cell in zip(headings or [""], row.cells, strict=True)
            if cell
        ]
        items = [f"{item};" for item in named[:-1]] + named[-1:]
        if row.remark:
            items.append(f"({row.remark})")
        below = _fill(items, LINE_WIDTH - 4 * len(INDENT), "")
        return [*pieces[row.words], *(3 * INDENT + line for line in below)]

    spell = side_by_side if fits else stacked
    first, *others = filter(None, blocks)
    lines = []
    for block in [[*header, *first] if fits else first, *others]:
        lines += ["", *(INDENT + line for row in block for line in spell(row))]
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


def _break(words: str, width: int) -> list[str]:
    """Return a rule in lines, broken between its conditions where they fit."""
    first, *others = words.split(" and ")
    return _fill([first, *(f"and {other}" for other in others)], width, INDENT)


def _fill(phrases: Iterable[str], width: int, indent: str) -> list[str]:
    lines: list[str] = []
    for phrase in phrases:
        if lines and len(lines[-1]) + 1 + len(phrase) <= width:
            lines[-1] += f" {phrase}"
        else:
            lines += wrap(indent + phrase if lines else phrase, width, 2 * indent) or [""]
    return lines
