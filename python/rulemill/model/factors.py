"""What a term is a product of: conditions, and numbers that are worked out from one input."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from typing import Any, ClassVar, Self

from rulemill.model.expression import Expr
from rulemill.model.formatting import format_name
from rulemill.table import Column


class Factor(ABC):
    """A function of one input. Each kind is a frozen dataclass, whose fields are saved.

    Attributes
    ----------
    kind : str
        Its ``type`` in a model file.
    column : Column
        Its input: a column of the table, a `Part` of one, or one `Derived` from two.
    """

    kind: ClassVar[str]
    column: Column

    @property
    def key(self) -> Hashable:
        """Its structure, which is the same in any model. Fitted bounds are no part of it."""
        return self.kind, self.column.name

    @abstractmethod
    def to_kernel(self) -> tuple[Any, ...]:
        """Return its fields as the kernels' factor of this `kind` has them."""

    @classmethod
    @abstractmethod
    def from_kernel(cls, column: Column, *fields: Any) -> tuple[Self, ...]:
        """Return what a kernel's factor says of an input: one factor, or two for a range."""

    @abstractmethod
    def is_sound(self) -> bool:
        """Return whether one from a file makes sense for its input."""


class NumericFactor(Factor):
    """A factor whose value is a number, where a condition's is 0 or 1.

    Attributes
    ----------
    fill : float
        What stands in for a missing value of its input.
    """

    fill: float

    @property
    @abstractmethod
    def label(self) -> str:
        """Its name, such as ``age``."""

    @property
    @abstractmethod
    def knots(self) -> tuple[float, ...]:
        """The values of its input at which it starts, bends or ends."""

    @property
    @abstractmethod
    def extent(self) -> tuple[float, float]:
        """Its least and greatest value. A printed weight counts from the least."""

    @property
    @abstractmethod
    def span(self) -> str:
        """Its range in words, with what stands in for a missing value."""

    @property
    def is_trend(self) -> bool:
        """Whether it was carried on in time, past the training rows."""
        return self.knots[-1] == self.column.trend_end

    @property
    def argument(self) -> str:
        """What it is a function of, in words."""
        return format_name(self.column.name)

    @property
    def axis(self) -> str:
        """The scale on which it is straight, in words; empty for that of its input."""
        return ""

    @abstractmethod
    def step(self, spread: float) -> float:
        """Return the rise that a printed weight is for, given its term's standard deviation."""

    @abstractmethod
    def describe(self, step: float) -> str:
        """Return in words for how much a printed weight applies."""

    @abstractmethod
    def lower(self, value: Expr) -> Expr:
        """Return its value, given that of its input."""
