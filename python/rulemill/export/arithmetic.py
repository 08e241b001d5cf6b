"""Clips and calendars as plain arithmetic, for formats that hold dates as numbers."""

import datetime as dt
from collections.abc import Sequence
from functools import cache
from typing import Any

from rulemill.model.expression import (
    AsDouble,
    Calendar,
    Case,
    Clip,
    Constant,
    Expr,
    Missing,
    Shared,
    call,
)
from rulemill.table.dates import DAY, HOUR, clock_changes, from_datetime

DAYS_FROM_MARCH_OF_YEAR_0 = 719_468
DAYS_IN_400_YEARS = 146_097


def as_number(constant: Any) -> float:
    """Return a constant as the double that an input holds for it; a moment in microseconds."""
    if isinstance(constant, dt.datetime):
        return from_datetime(constant)
    if float(constant) != constant:
        raise ValueError(f"this format holds numbers as doubles, and no double is {constant}")
    return float(constant)


def spelled_out(node: AsDouble | Clip | Calendar) -> Expr:
    """Return a node as cases and arithmetic. Calls of "floor" appear only here."""
    if isinstance(node, AsDouble):
        return node.value
    if isinstance(node, Clip):
        clipped = call("min", call("max", node.value, node.low), node.high)
        return Case([(Missing(node.value), Constant(node.fill))], clipped)
    clock = node.value
    if node.zone not in (None, "UTC"):
        clock = Shared("clock", clock + _offset(clock, *_clock_changes(node.zone)))
    if node.part == "hour":
        return _remainder(_quotient(clock, HOUR), 24)
    days = _quotient(clock, DAY)
    return _remainder(days + 3, 7) if node.part == "weekday" else _month(days)


@cache
def _clock_changes(zone: str) -> tuple[list[float], list[float]]:
    changes, seconds = clock_changes(zone)
    return [*map(from_datetime, changes)], [1e6 * offset for offset in seconds]


def _offset(moment: Expr, changes: Sequence[float], offsets: Sequence[float]) -> Expr:
    """Return the offset in force, by bisection, which keeps the nesting shallow."""
    if not changes:
        return Constant(offsets[0])
    middle = len(changes) // 2
    before = _offset(moment, changes[:middle], offsets[: middle + 1])
    after = _offset(moment, changes[middle + 1 :], offsets[middle + 1 :])
    return Case([(call("<", moment, changes[middle]), before)], after)


def _month(days: Expr) -> Expr:
    """Count in 400-year eras of years that start in March, so that a leap day comes last."""
    day = Shared("day of era", _remainder(days + DAYS_FROM_MARCH_OF_YEAR_0, DAYS_IN_400_YEARS))
    leap_days = _quotient(day, 1460) - _quotient(day, 36_524) + _quotient(day, 146_096)
    year = Shared("year of era", _quotient(day - leap_days, 365))
    day_of_year = day - (year * 365 + _quotient(year, 4) - _quotient(year, 100))
    return _remainder(_quotient(day_of_year * 5 + 2, 153) + 2, 12)


def _quotient(value: Expr, divisor: float) -> Expr:
    return call("floor", value / float(divisor))


def _remainder(value: Expr, divisor: float) -> Expr:
    value = Shared("count", value)
    return value - _quotient(value, divisor) * divisor
