"""The factor of a date's slope."""

from dataclasses import dataclass

from rulemill.model.clipped import Clipped
from rulemill.model.expression import Clip, Expr
from rulemill.model.formatting import format_name
from rulemill.model.lowering import lower_number
from rulemill.table.dates import DAY, EARLIEST, HOUR, LATEST, YEAR

_STEPS = {1.0: "year", DAY / YEAR: "day", HOUR / YEAR: "hour"}


@dataclass(frozen=True)
class Trend(Clipped):
    """A clipped date, in years of 365.25 days since 1970. Its bounds are in microseconds."""

    kind = "trend"

    @property
    def extent(self) -> tuple[float, float]:
        return self.low / YEAR, self.high / YEAR

    def step(self, spread: float) -> float:
        """Return a year, or in a shorter range a day or an hour."""
        width = self.high - self.low
        return (YEAR if width >= YEAR else DAY if width >= 2 * DAY else HOUR) / YEAR

    def describe(self, step: float) -> str:
        return f"{format_name(self.column.name)}, each {_STEPS[step]} {self.span}"

    def lower(self, value: Expr) -> Expr:
        return Clip(lower_number(self.column, value), self.low, self.high, self.fill) / YEAR

    def is_sound(self) -> bool:
        is_ordered = EARLIEST <= self.low <= self.fill <= self.high <= LATEST
        return self.column.kind == "date" and is_ordered
