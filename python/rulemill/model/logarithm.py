"""The factor of a logarithmic term."""

import math
from dataclasses import dataclass
from typing import Any

from rulemill.model.clipped import Clipped
from rulemill.model.expression import Expr, call
from rulemill.model.formatting import format_name, format_number


@dataclass(frozen=True)
class Logarithm(Clipped):
    """The natural logarithm of a clipped number plus `shift`, which lets that number be zero."""

    kind = "log"
    shift: float = 0.0

    @property
    def label(self) -> str:
        return f"log({self.column.name})"

    @property
    def extent(self) -> tuple[float, float]:
        return math.log(self.low + self.shift), math.log(self.high + self.shift)

    @property
    def axis(self) -> str:
        return f"a log scale of {self.argument}" if self.shift else "a log scale"

    @property
    def argument(self) -> str:
        name = format_name(self.column.name)
        return f"{name} + {format_number(self.shift)}" if self.shift else name

    def step(self, spread: float) -> float:
        """Return what a doubling adds to it."""
        return math.log(2)

    def describe(self, step: float) -> str:
        if self.shift:
            return f"{self.describe_base()}, each doubling"
        return f"{self.argument}, each doubling {self.span}"

    def describe_base(self) -> str:
        """Return in words the number whose logarithm it is: clipped, and then shifted."""
        plus = f", plus {format_number(self.shift)}" if self.shift else ""
        return f"{format_name(self.column.name)} {self.span}{plus}"

    def lower(self, value: Expr) -> Expr:
        clipped = super().lower(value)
        return call("ln", clipped + self.shift if self.shift else clipped)

    def to_kernel(self) -> tuple[Any, ...]:
        return self.low, self.high, self.fill, self.shift

    def is_sound(self) -> bool:
        least, most = min(self.low, self.fill) + self.shift, self.high + self.shift
        return super().is_sound() and least > 0 and most < math.inf
