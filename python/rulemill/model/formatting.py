"""Numbers and names as a person reads them. Cuts print exactly, in the user's units."""

import datetime as dt
import json
import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from rulemill.table import Column, spell
from rulemill.table.dates import to_datetime

SHORT_DIGITS = 10
"""A number of more digits than this was never rounded: a published fit's, or an old file's."""


def format_number(value: float) -> str:
    """Return the shortest text that reads back as `value`; whole numbers print in full."""
    if float(value).is_integer() and abs(value) <= 2**64:
        return str(int(value))
    if 1e-9 <= abs(value) < 1e-4:  # `repr` would give these an exponent.
        return np.format_float_positional(value)
    return repr(float(value))


def format_amount(value: float) -> str:
    """Return a number as `format_number` does, with its thousands apart."""
    whole, point, fraction = format_number(value).partition(".")
    return (f"{int(whole):,}" if 1000 <= abs(value) < 1e16 else whole) + point + fraction


def format_value(column: Column, value: float) -> str:
    """Return a value of an ordered column as the user would write it."""
    if column.ordinal:
        level = column.categories[int(value)]
        has_operator = any(mark in spell(level) for mark in "<=>")
        return json.dumps(level, ensure_ascii=False) if has_operator else format_category(level)
    if column.kind != "date":
        return f"{format_number(value)} {column.duration_unit or ''}".rstrip()
    moment = to_datetime(value, column.zone)
    if moment.time() == dt.time() and column.zone is None:
        return moment.date().isoformat()
    return moment.isoformat(" ", "auto" if moment.second or moment.microsecond else "minutes")


def format_name(name: Any) -> str:
    """Return a name or label, quoted only if it would otherwise be unseen or break the line."""
    text = spell(name)
    if text and text.isprintable() and text == text.strip():
        return text
    return json.dumps(text, ensure_ascii=not text.isprintable())


def format_category(category: Any) -> str:
    """Return a category, quoted if it could pass for part of a rule."""
    text = spell(category)
    is_ambiguous = any(mark in text for mark in (",", "{", "}", " and ", " missing)"))
    return (
        json.dumps(text, ensure_ascii=not text.isprintable()) if is_ambiguous else format_name(text)
    )


def short_or(value: float, rounded: float) -> float:
    """Return a number that a learner rounded, less any float error, or else its `rounded` form."""
    short = float(f"{value:.{SHORT_DIGITS}g}")
    return short if math.isclose(short, value, rel_tol=1e-13) else rounded


def magnitude(value: float) -> int:
    """Return the power of ten of a positive number's first digit."""
    return math.floor(math.log10(value)) if 0 < value < math.inf else 0


def percent(share: float) -> str:
    """Return a share as a percentage that never rounds a few to none, or most to all."""
    text = f"{share:.0%}"
    if text == "0%" and share > 1e-12:
        return "<1%"
    return ">99%" if text == "100%" and share < 1 - 1e-12 else text


def format_mean(value: float, spread: float) -> str:
    """Return a number to about a hundredth of the `spread` of such numbers."""
    size = spread or abs(value) or 1.0
    if not 1e-6 < size < 1e15:
        return f"{value:.3g}"
    decimals = 1 - math.floor(math.log10(size / 2))
    return f"{round(value, decimals) + 0.0:,.{max(decimals, 0)}f}"


def distinct(names: Iterable[str]) -> list[str]:
    """Number each name that repeats an earlier one, ignoring case as databases do: a, A_2."""
    result = list(names)
    taken = {name.casefold() for name in result}
    seen = set()
    for position, name in enumerate(result):
        if name.casefold() in seen:
            number = 2
            while f"{name}_{number}".casefold() in taken:
                number += 1
            result[position] = f"{name}_{number}"
            taken.add(result[position].casefold())
        seen.add(name.casefold())
    return result
