"""The nodes by which one expression follows many models. Only SQL and ONNX spell them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from rulemill.model.expression import Expr


@dataclass(eq=False)
class Numbered(Expr):
    """The number that goes with a value, or zero if it is missing or has none.

    Attributes
    ----------
    value : Expr
    numbers : dict
        A positive integer for each of some constants.
    caseless : dict
        The same for other texts, by their lower case.
    """

    value: Expr
    numbers: Mapping[Any, int]
    caseless: Mapping[str, int] = field(default_factory=dict)


@dataclass(eq=False)
class Lookup(Expr):
    """The constant at a position, which is a whole number that is never missing.

    The constants are all floats, all integers or all moments.
    """

    value: Expr
    cells: Sequence[Any]
