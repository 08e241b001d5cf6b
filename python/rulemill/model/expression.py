"""The small form that a model lowers to, and that every export reads.

Missing values, new categories, dates, links and float32 are settled before this, so an export only
spells these nodes. A value is missing where an operand is, and a test of a missing value is false.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from rulemill.table.columns import CalendarPart
from rulemill.table.text import Spelling

# Some engines raise an error where a float overflows or underflows, so no step may do either.
# Stopping here moves no probability by more than 1e-300.
MOST_EXPONENT = 700

InputType: TypeAlias = Literal[
    "number",  # a double; NaN is missing, and a float32 counts as it prints
    "single",  # the same, but a float32 is exact, since the cuts were moved for it
    "whole",  # a number as it is stored, since a double cannot hold those that matter
    "text",  # without spaces at its ends, and missing if nothing is left
    "exact text",
    "boolean",
    "moment",
    "nanosecond moment",
    "zoned moment",
    "duration",  # in microseconds
]


class Expr:
    """A value for each row. Nodes are told apart by identity."""

    def __add__(self, other: "Expr | float") -> "Expr":
        return call("+", self, other)

    def __sub__(self, other: "Expr | float") -> "Expr":
        return call("-", self, other)

    def __mul__(self, other: "Expr | float") -> "Expr":
        return call("*", self, other)

    def __truediv__(self, other: "Expr | float") -> "Expr":
        return call("/", self, other)


@dataclass(eq=False)
class Input(Expr):
    """A column of the table.

    Attributes
    ----------
    name : str
    type : InputType
    caseless : dict
        By its lower case, each category that `predict` matches in any letter case.
    spelling : Spelling or None
        How training's text was written, if it was more than plain digits or ISO dates.
    """

    name: str
    type: InputType
    caseless: Mapping[str, str] = field(default_factory=dict)
    spelling: Spelling | None = None

    @property
    def is_percentage(self) -> bool:
        """Whether training read ``8.9%`` as 8.9."""
        return self.spelling is not None and "%" in (self.spelling.text_marks or ())

    def describe(self) -> str:
        """Return what it holds, in a format that has only numbers and text."""
        if "moment" in self.type:
            return f"microseconds since 1970{', in UTC' if self.type == 'zoned moment' else ''}"
        if self.is_percentage:
            return "a number, 8.9 for 8.9%"
        own = {"boolean": "1 or 0", "duration": "microseconds"}
        return own.get(self.type, "text" if holds_text(self) else "a number")


@dataclass(eq=False)
class Constant(Expr):
    """A bool, int, float, str or datetime, or None for a missing value."""

    value: Any


@dataclass(eq=False)
class Call(Expr):
    """Arithmetic on doubles, from left to right, or a test: comparisons, "and" and "or"."""

    function: Literal[
        "+",
        "-",
        "*",
        "/",
        "exp",
        "ln",
        "abs",
        "floor",
        "min",
        "max",
        "<",
        "<=",
        "=",
        ">",
        "and",
        "or",
    ]
    arguments: tuple[Expr, ...]


@dataclass(eq=False)
class Among(Expr):
    """Whether a value is one of some constants or, if `negated`, present and none of them."""

    value: Expr
    listed: tuple[Any, ...]
    negated: bool

    @property
    def caseless(self) -> list[str]:
        """In lower case, the listed texts that match in any letter case."""
        column = text_input(self.value)
        return (
            [key for key, text in column.caseless.items() if text in self.listed] if column else []
        )


@dataclass(eq=False)
class Missing(Expr):
    """Whether a value is missing or, if `negated`, present."""

    value: Expr
    negated: bool = False


@dataclass(eq=False)
class Clip(Expr):
    """A number clipped to bounds, or `fill` if it is missing."""

    value: Expr
    low: float
    high: float
    fill: float


@dataclass(eq=False)
class AsDouble(Expr):
    """A number as a double, missing if it is NaN; or a moment as its microseconds since 1970."""

    value: Expr
    held_as: Literal["number", "moment", "zoned moment"] = "number"


@dataclass(eq=False)
class Calendar(Expr):
    """A moment's hour, weekday or month, counted from midnight, Monday or January as zero.

    A zoned moment is read on the clock of `zone`.
    """

    value: Expr
    part: CalendarPart
    zone: str | None


@dataclass(eq=False)
class Case(Expr):
    """The value of the first branch whose test holds, or else the default."""

    branches: list[tuple[Expr, Expr]]
    default: Expr


@dataclass(eq=False)
class Shared(Expr):
    """A value that is used several times, and so is worth computing once."""

    name: str
    value: Expr


def operands(node: Any) -> list[Expr]:
    """Return the nodes that a node reads."""
    match node:
        case Call(_, arguments):
            return list(arguments)
        case Case(branches, default):
            return [*(part for branch in branches for part in branch), default]
    return [] if isinstance(node, Constant | Input) else [node.value]


def _results(node: Any) -> list[Expr]:
    """Return the nodes whose value a node can take or pass on."""
    return (
        [*(result for _, result in node.branches), node.default]
        if isinstance(node, Case)
        else operands(node)
    )


def text_input(value: Expr) -> Input | None:
    """Return the column of text that a value is, if it is one."""
    inner = value.value if isinstance(value, Shared) else value
    return inner if isinstance(inner, Input) and inner.type in ("text", "exact text") else None


def holds_text(value: Expr) -> bool:
    """Return whether a value is a column of text."""
    return text_input(value) is not None


def may_be_missing(value: Expr) -> bool:
    """Return whether some row could have no such value."""
    match value:
        case Constant(constant):
            return constant is None
        case Input() | Clip():
            return isinstance(value, Input)
    return any(map(may_be_missing, _results(value)))


def possible_values(value: Expr) -> list[Any] | None:
    """Return the constants among which a value only chooses, or None if it computes."""
    if isinstance(value, Constant):
        return [value.value]
    parts = [*map(possible_values, _results(value))] if isinstance(value, Case) else [None]
    return (
        None
        if None in parts
        else list(dict.fromkeys(constant for own in parts for constant in own or ()))
    )


def result_type(value: Expr) -> type:
    """Return the type of a label, int for a sum of whole numbers, and otherwise float."""
    match value:
        case Constant(constant):
            return type(constant)
        case Case() | Shared() | Call("+"):
            kinds = set(map(result_type, _results(value))) - {type(None)}
            return kinds.pop() if len(kinds) == 1 else float
    return float


def call(function: Any, *arguments: Any) -> Expr:
    """Return a `Call`. An argument that is no node becomes a constant."""
    return Call(
        function, tuple(own if isinstance(own, Expr) else Constant(own) for own in arguments)
    )


def choose(tests: list[Expr], values: list[Any]) -> Expr:
    """Return the constant that goes with the first test that holds, or else the last."""
    *chosen, default = map(Constant, values)
    return Case(list(zip(tests, chosen, strict=True)), default)
