"""What terms read besides a column's plain value: a date's calendar, or a number's sentinels."""

import calendar
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rulemill._core import SURVEYED_ROWS
from rulemill.table.categories import spell
from rulemill.table.columns import CalendarPart, Column, Floats, Table, spread_rows
from rulemill.table.dates import DAY, HOUR, to_wall_clock

# Not the names that `calendar` has, which follow the locale.
_LEVELS: dict[CalendarPart, tuple[Any, ...]] = {
    "hour": tuple(range(24)),
    "weekday": ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"),
    "month": ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"),
}
_EPOCH_WEEKDAY = calendar.THURSDAY


@dataclass(frozen=True, kw_only=True)
class Part(Column):
    """An input that is worked out from a column.

    Attributes
    ----------
    whole : Column
    part : {"hour", "weekday", "month"} or float
        That part of a date, on the clock of its zone; or whether a number is this sentinel.
    """

    whole: Column
    part: CalendarPart | float

    __hash__ = Column.__hash__

    @classmethod
    def of(cls, whole: Column, part: CalendarPart | float) -> "Part":
        """Return a part of a column."""
        if not isinstance(part, str):
            name = f"{whole.name} = {spell(part)}"
            return cls(name, "boolean", (False, True), whole=whole, part=part)
        name, levels, ordinal = f"{part} of {whole.name}", _LEVELS[part], part != "weekday"
        return cls(
            name, "category", levels, whole.has_gaps, ordinal=ordinal, whole=whole, part=part
        )

    @property
    def origin(self) -> Column:
        """The whole column."""
        return self.whole

    @property
    def code(self) -> float | None:
        """The sentinel that it marks, if it is no part of a date."""
        return None if isinstance(self.part, str) else self.part

    @property
    def cycle(self) -> CalendarPart | None:
        """The part of a date that it is, if it marks no sentinel."""
        return self.part if isinstance(self.part, str) else None

    def read(self, values: Floats) -> Floats:
        """Return its values, given those of the whole column."""
        if self.code is not None:
            return (values == values.dtype.type(self.code)).astype(np.float64)
        clock = to_wall_clock(values, self.whole.zone)
        if self.part == "hour":
            return clock // HOUR % 24
        if self.part == "weekday":
            return (clock // DAY + _EPOCH_WEEKDAY) % 7
        days = np.nan_to_num(clock // DAY).astype(np.int64).astype("datetime64[D]")
        return np.where(np.isnan(values), np.nan, days.astype("datetime64[M]").astype(int) % 12)


def find_parts(column: Column, values: Floats) -> list[Part]:
    """Return a column's sentinels, or the parts of its dates whose whole cycle the rows cover."""
    if column.kind != "date":
        return [Part.of(column, sentinel) for sentinel in column.special]
    sample = values[spread_rows(len(values), SURVEYED_ROWS)]
    clock = np.unique(to_wall_clock(sample[np.isfinite(sample)], column.zone))
    days = np.unique(clock // DAY)
    if len(days) < 3:
        return []
    span = days[-1] - days[0]
    recurs: dict[CalendarPart, Any] = {
        # Daylight saving puts another zone's midnights on two hours, so three are needed.
        "hour": len(np.unique(clock // HOUR % 24)) > 2,
        # If dates are a week or more apart, a weekday only identifies some of them.
        "weekday": span >= 14 and np.diff(days).min() < 7,
        "month": span >= 1.5 * 365,
    }
    return [Part.of(column, part) for part, holds in recurs.items() if holds]


def read_inputs(table: Table, inputs: Sequence[Column]) -> list[Floats]:
    """Return what terms see of some of a table's columns, or of inputs worked out from them."""
    values = dict(zip((column.name for column in table.columns), table.values, strict=True))
    return [
        table.held[column.name] if column.name in table.held else column.read_from(values)
        for column in inputs
    ]
