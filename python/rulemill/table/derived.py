"""Inputs that are worked out from two columns, such as a ratio or the days between two dates."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias

from rulemill import _core
from rulemill.table.cells import numbers_to_floats
from rulemill.table.columns import Column, Floats

Operation: TypeAlias = Literal["/", "*", "+", "-", "days"]
"""Arithmetic on two numbers, or one date less another."""


@dataclass(frozen=True, kw_only=True)
class Derived(Column):
    """A number that is worked out from two columns, in double precision.

    It is missing where either is missing or a sentinel, and where the result is undefined, as for
    zero over zero. Any other number over zero is infinite.

    Attributes
    ----------
    operation : {"/", "*", "+", "-", "days"}
    operands : (Column, Column)
    """

    operation: Operation
    operands: tuple[Column, Column]

    __hash__ = Column.__hash__

    @classmethod
    def of(
        cls,
        operation: Operation,
        first: Column,
        second: Column,
        has_gaps: bool = False,
        taken: Collection[str] = (),
    ) -> "Derived":
        """Return an input under a name such as ``debt / income``, in brackets if that is `taken`.

        Raises
        ------
        ValueError
            If the operation does not fit what the columns hold.
        """
        sign = "-" if operation == "days" else operation
        name = f"{operand_name(first.name)} {sign} {operand_name(second.name)}"
        if {first.kind, second.kind} != {"date" if operation == "days" else "number"}:
            raise ValueError(
                f"{name} joins a {first.kind} to a {second.kind}; it needs two columns of "
                "numbers, or one of dates less another"
            )
        unit = first.duration_unit if sign in "+-" else None
        if sign in "+-" and unit != second.duration_unit:
            raise ValueError(f"{name} joins columns whose units differ")
        while name in taken:
            name = f"({name})"
        return cls(
            name,
            "number",
            has_gaps=has_gaps,
            duration_unit="days" if operation == "days" else unit,
            operation=operation,
            operands=(first, second),
        )

    @property
    def sources(self) -> tuple[Column, ...]:
        """Its operands."""
        return self.operands

    def read_from(self, stored: Mapping[str, Floats]) -> Floats:
        """Return its values, given those of the table's columns by name."""
        first, second = (numbers_to_floats(own.read_from(stored)) for own in self.operands)
        return _core.derive(self.operation, first, second)


def operand_name(name: str) -> str:
    """Return a column's name, in brackets if it would pass for arithmetic itself."""
    return f"({name})" if re.search(" [-+*/] ", name) else name
