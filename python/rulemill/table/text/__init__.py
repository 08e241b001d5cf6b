"""Text as the numbers, booleans, dates or durations that it spells, in frames and files alike.

`reader` does the work with Arrow. This module does not load it, since most text is plainly text.
"""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

MANY_VALUES = 10
"""A column of up to this many distinct values is harmless as categories, whatever they spell."""

GAP_WORDS = (
    *("", "?", ".", "-", "--", "\N{EN DASH}", "\N{EM DASH}", "na", "n/a", "n.a", "n.a.", "<na>"),
    *("nan", "nat", "null", "none", "nil", "missing", "unknown", "\\n"),
    *("#na", "#n/a", "#div/0!", "#value!", "#num!", "#ref!"),
)
"""Marks of a missing value, in lower case, which only a column of categories keeps."""
MISSING = f"(?i)^({'|'.join(map(re.escape, GAP_WORDS))}|-*)$"

_TYPED = re.compile(r"(?i)(?<!\w)\d|^\s*(true|false)\s*$")


class Spelling(NamedTuple):
    """What a column's text showed, under the names that `Column` has for it."""

    text_format: Any
    text_marks: tuple[str, ...] | None


def marks_missing(cell: object) -> bool:
    """Return whether a cell is text that marks a missing value."""
    return isinstance(cell, str) and cell.strip().lower() in GAP_WORDS


def may_be_typed(texts: Iterable[str]) -> bool:
    """Return whether any text could spell a number, boolean, date or duration."""
    return any(map(_TYPED.search, texts))
