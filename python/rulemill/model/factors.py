"""What a term is a product of: conditions, and numbers that are worked out from one input."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from typing import Any, ClassVar, Self

from rulemill.model.expression import Expr
from rulemill.table import Column


class Factor(ABC):
    """A function of one input. Each kind is a frozen dataclass, whose fields are saved.

    Attributes
    ----------
    kind : str
        Its ``type`` in a model file.
    column : Column
        Its input: a column of the table, or a `Part` that is worked out from one.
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
    """A factor whose value is a number, where a condition's is 0 or 1."""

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

    @abstractmethod
    def step(self, spread: float) -> float:
        """Return the rise that a printed weight is for, given its term's standard deviation."""

    @abstractmethod
    def describe(self, step: float) -> str:
        """Return in words for how much a printed weight applies."""

    @abstractmethod
    def lower(self, value: Expr) -> Expr:
        """Return its value, given that of its input."""
