"""Text as the numbers, booleans, dates or durations that it spells, in frames and files alike.

`reader` does the work with Arrow. This module does not load it, since most text is plainly text.
"""

import re
from collections.abc import Iterable

MANY_VALUES = 10
"""A column of up to this many distinct values is harmless as categories, whatever they spell."""

GAP = (
    r"(?i)^(#?n/?a|n\.a\.?|<na>|na[nt]|null|none|nil|missing|unknown|#(div/0|value|num|ref)!|\\n"
    "|[?.\N{EN DASH}\N{EM DASH}]|-*)$"
)
"""Marks of a missing value, which only a column of categories keeps."""

_TYPED = re.compile(r"(?i)(?<!\w)\d|^\s*(true|false)\s*$")


def may_be_typed(texts: Iterable[str]) -> bool:
    """Return whether any text could spell a number, boolean, date or duration."""
    return any(map(_TYPED.search, texts))
