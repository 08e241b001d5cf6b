"""The factor of a linear term."""

import math
from dataclasses import dataclass
from typing import Any, Self

from rulemill.model.expression import Clip, Expr
from rulemill.model.factors import NumericFactor
from rulemill.model.formatting import format_amount, format_name, format_number, format_value
from rulemill.table import Column

LEAST_GROUPED = 10_000
"""Smaller bounds may be years, whose thousands are not set apart."""


@dataclass(frozen=True)
class Clipped(NumericFactor):
    """A number clipped to the range from `low` to `high`, or `fill` where it is missing."""

    kind = "linear"
    column: Column
    low: float
    high: float
    fill: float

    @property
    def label(self) -> str:
        return self.column.name

    @property
    def knots(self) -> tuple[float, ...]:
        return self.low, self.high

    @property
    def extent(self) -> tuple[float, float]:
        return self.low, self.high

    @property
    def span(self) -> str:
        low, high = (_format(self.column, end) for end in self.knots)
        if self.column.kind == "number" and max(map(abs, self.knots)) >= LEAST_GROUPED:
            low, high = map(format_amount, self.knots)
        return f"from {low} to {high}{if_missing(self.column, self.fill)}"

    def step(self, spread: float) -> float:
        """Return a power of ten that its range holds a few times."""
        third = self.high / 3 - self.low / 3
        if third == 0 or 1 <= 3 * third < 100:
            return 1.0
        # A long tail stretches the range, but should not stretch the step.
        return 10.0 ** math.floor(math.log10(min(third, max(10 * spread, third / 10))))

    def describe(self, step: float) -> str:
        unit = self.column.duration_unit
        each = f"{format_amount(step)} {unit or ''}" if step != 1 else (unit or "unit ")[:-1]
        return f"{format_name(self.column.name)}, each {each.strip()} {self.span}"

    def lower(self, value: Expr) -> Expr:
        return Clip(value, self.low, self.high, self.fill)

    def to_kernel(self) -> tuple[Any, ...]:
        return self.low, self.high, self.fill

    @classmethod
    def from_kernel(cls, column: Column, *fields: Any) -> tuple[Self, ...]:
        return (cls(column, *fields),)

    def is_sound(self) -> bool:
        return self.column.kind == "number" and self.low <= self.high


def if_missing(column: Column, fill: float) -> str:
    """Return the words for what stands in for a missing value, if training had any."""
    return f" ({_format(column, fill)} if missing)" if column.has_gaps else ""


def _format(column: Column, value: float) -> str:
    return format_value(column, value) if column.kind == "date" else format_number(value)
