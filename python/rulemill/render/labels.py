"""Conditions in words. Cuts print exactly, in the user's units."""

import datetime as dt
import json
import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from rulemill.model.conditions import Condition, by_column
from rulemill.table import Column, spell
from rulemill.table.dates import to_datetime


def rule_label(conditions: Iterable[Condition]) -> str:
    """Return a rule in words, with each column's range as one phrase."""
    return " and ".join(_phrase(column, group) for column, group in by_column(conditions).items())


def format_number(value: float) -> str:
    """Return the shortest text that reads back as `value`; whole numbers print in full."""
    if float(value).is_integer() and abs(value) <= 2**64:
        return str(int(value))
    if 1e-9 <= abs(value) < 1e16:
        return np.format_float_positional(value)
    return repr(float(value))


def format_value(column: Column, value: float) -> str:
    """Return a value of a number or date column as the user would write it."""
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


def _format_category(category: Any) -> str:
    text = spell(category)
    is_ambiguous = any(mark in text for mark in (",", "{", "}", " and ", " missing)"))
    return (
        json.dumps(text, ensure_ascii=not text.isprintable()) if is_ambiguous else format_name(text)
    )


def _phrase(column: Column, group: list[Condition]) -> str:
    name = format_name(column.name)
    if [condition.operator for condition in group] == [">", "<="]:
        above, low = _cut(group[0])
        text = f"{low} {above.replace('>', '<')} {name} {' '.join(_cut(group[1]))}"
    else:
        text = " and ".join(f"{name} {_comparison(condition)}" for condition in group)
    if not column.has_gaps or all(condition.value is None for condition in group):
        return text
    return f"{text} ({'or' if all(condition.missing for condition in group) else 'not'} missing)"


def _comparison(condition: Condition) -> str:
    column, operator, value = condition.column, condition.operator, condition.value
    if value is None:
        return "is missing" if condition.missing else "is not missing"
    if not isinstance(value, tuple):
        return " ".join(_cut(condition))
    if len(value) != 1:
        return f"{operator} {{{', '.join(map(_format_category, value))}}}"
    if column.kind == "boolean":
        return f"is {spell(value[0] == (operator == 'in'))}"
    return f"{'=' if operator == 'in' else '!='} {_format_category(value[0])}"


def _cut(condition: Condition) -> tuple[str, str]:
    """Return a cut's operator and value: ``>= 60`` rather than ``> 59.99999999999999``."""
    column, (low, high) = condition.column, condition.interval
    value = low if condition.operator == ">" else high
    following = value + 1 if column.kind == "date" else math.nextafter(value, math.inf)
    plain, closed = format_value(column, value), format_value(column, following)
    if len(closed) + 5 < len(plain):
        return ">=" if condition.operator == ">" else "<", closed
    return condition.operator, plain
