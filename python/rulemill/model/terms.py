"""The parts of a model. Supports and outcomes are shares of the training weight."""

import math
from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from typing import Any, ClassVar, Self

from rulemill import _core
from rulemill.model.conditions import Condition, by_column, common_interval, rule_label
from rulemill.model.expression import Case, Clip, Constant, Expr, call
from rulemill.model.formatting import format_name, format_number
from rulemill.model.lowering import lower_condition
from rulemill.table import UNSEEN, Column


class Term(ABC):
    """A function of a row that a model weighs. A learner's candidates have no weights yet.

    Attributes
    ----------
    conditions : tuple of Condition
        Those that a row must meet for the term to apply; none for a linear term.
    support : float
        The share of training rows that meet them.
    weights : tuple of float
        One for each of an ensemble's scores.
    outcome : tuple of float
        Over those rows, each class's share, or the target's mean (per unit of exposure). Empty
        for a term without conditions.
    """

    kind: ClassVar[str]
    conditions: tuple[Condition, ...] = ()
    support: float = 1.0
    weights: tuple[float, ...] = ()
    outcome: tuple[float, ...] = ()

    @property
    @abstractmethod
    def label(self) -> str:
        """The term in words, such as ``glucose > 125 and bmi > 30``, or a column's name."""

    @property
    @abstractmethod
    def moments(self) -> tuple[float, float]:
        """Its mean and standard deviation over the training rows."""

    @property
    def columns(self) -> tuple[Column, ...]:
        """The columns that it reads."""
        return tuple(by_column(self.conditions))

    @property
    def bounds(self) -> tuple[float, ...]:
        """The values at which its slope starts and ends, if it has one."""
        return ()

    @property
    def printed_scale(self) -> tuple[float, float]:
        """The value from which its printed weight counts, and the step that the weight is for."""
        return 0.0, 1.0

    @property
    def key(self) -> Hashable:
        """What it shares with terms that are the same but for a complement or bounds."""
        return self.label

    @abstractmethod
    def describe(self) -> tuple[str, str]:
        """Return when its weight applies, and any small print."""

    @abstractmethod
    def state_phrases(self) -> tuple[str, str, str]:
        """Return what is true of a row whose value of it is low, high, or stands in for a gap."""

    @abstractmethod
    def sign(self, directions: Mapping[str, int]) -> int | None:
        """Return the sign that monotone columns demand of its weight: 0 any, None no sign."""

    @abstractmethod
    def to_kernel(self, positions: Mapping[str, int]) -> _core.Term:
        """Return it for the Rust kernels, on columns at these positions."""

    @abstractmethod
    def lower(self, inputs: Mapping[str, Expr], weight: float) -> Expr:
        """Return its value times a weight, given each column's value."""

    def fitted(self, weights: Any, mean: float, spread: float, outcome: Any) -> tuple[Self, Any]:
        """Return it with the weights of its standardised form, and what the intercept gains."""
        raise NotImplementedError

    def is_sound(self, n_outcomes: int) -> bool:
        """Return whether a term from a file makes sense."""
        return len(self.outcome) == n_outcomes


@dataclass(frozen=True)
class Rule(Term):
    """Conditions that must all hold."""

    kind = "rule"
    conditions: tuple[Condition, ...] = ()
    support: float = 0.0

    @cached_property
    def label(self) -> str:
        """The conditions in words."""
        return rule_label(self.conditions)

    @property
    def moments(self) -> tuple[float, float]:
        """Its support, and the standard deviation that goes with it."""
        return self.support, math.sqrt(self.support * (1 - self.support))

    @property
    def key(self) -> Hashable:
        """Its conditions in any order; of only one, both sides."""
        own = self.conditions
        return len(own), frozenset(map(str, (*own, ~own[0]) if len(own) == 1 else own))

    def describe(self) -> tuple[str, str]:
        return f"if {self.label}", ""

    def state_phrases(self) -> tuple[str, str, str]:
        unmet = str(~self.conditions[0]) if len(self.conditions) == 1 else f"not ({self.label})"
        return unmet, self.label, self.label

    def sign(self, directions: Mapping[str, int]) -> int | None:
        sides = {">": 1, "<=": -1}
        signs = {
            sides.get(c.operator, 0) * directions.get(c.column.name, 0) for c in self.conditions
        }
        return None if signs >= {-1, 1} else sum(signs)

    def to_kernel(self, positions: Mapping[str, int]) -> _core.Term:
        tests: list[Any] = []
        for column, group in by_column(self.conditions).items():
            head = positions[column.name], all(condition.missing for condition in group)
            if column.is_ordered:
                tests.append((*head, common_interval(group), None))
            else:
                codes = frozenset.intersection(*(condition.codes for condition in group))
                flags = [code in codes for code in range(UNSEEN, len(column.categories))]
                tests.append((*head, (0, 0), flags))
        return _core.Term.rule(tests)

    def lower_test(self, inputs: Mapping[str, Expr]) -> Expr:
        """Return whether it holds, given each column's value."""
        return call("and", *(lower_condition(it, inputs[it.column.name]) for it in self.conditions))

    def lower(self, inputs: Mapping[str, Expr], weight: float) -> Expr:
        return Case([(self.lower_test(inputs), Constant(weight))], Constant(0.0))


@dataclass(frozen=True)
class RuleTerm(Rule):
    """A rule that adds its weights to the scores of the rows it covers."""

    weights: tuple[float, ...] = ()
    outcome: tuple[float, ...] = ()

    @classmethod
    def from_kernel(cls, columns: Sequence[Column], tests: Sequence[Any]) -> Self:
        """Return a rule that the search found, each of whose ranges has one side."""
        conditions = []
        for position, missing, (low, high), flags in tests:
            column = columns[position]
            if flags is not None:
                codes = [code for code, passes in enumerate(flags[1:]) if passes]
                conditions.append(Condition.plainest_among(column, codes, missing))
            elif math.isfinite(low) or math.isfinite(high):
                side: Any = (">", low) if math.isfinite(low) else ("<=", high)
                conditions.append(Condition(column, side[0], side[1], missing))
            else:
                conditions.append(
                    Condition(column, "is missing" if missing else "is present", None, missing)
                )
        return cls(tuple(conditions))

    def fitted(self, weights: Any, mean: float, spread: float, outcome: Any) -> tuple[Self, Any]:
        return replace(self, support=mean, weights=tuple(weights.tolist()), outcome=outcome), 0.0


@dataclass(frozen=True)
class LinearTerm(Term):
    """A number column that adds its weights times its value to the scores.

    Attributes
    ----------
    column : Column
    low, high : float
        The value is held within these.
    fill : float
        Stands in for a missing value.
    weights : tuple of float
        One for each of the model's scores, per unit of the column.
    mean, spread : float
        The held value's mean and standard deviation over the training rows.
    """

    kind = "linear"
    column: Column
    low: float
    high: float
    fill: float
    weights: tuple[float, ...] = ()
    mean: float = 0.0
    spread: float = 0.0

    @classmethod
    def from_kernel(cls, columns: Sequence[Column], position: int, *clip: Any) -> Self:
        """Return a linear term that the search found."""
        return cls(columns[position], *clip)

    @property
    def label(self) -> str:
        return self.column.name

    @property
    def moments(self) -> tuple[float, float]:
        return self.mean, self.spread

    @property
    def columns(self) -> tuple[Column, ...]:
        return (self.column,)

    @property
    def bounds(self) -> tuple[float, ...]:
        return self.low, self.high

    @property
    def printed_scale(self) -> tuple[float, float]:
        """Its lower bound, and a power of ten that its range holds a few times."""
        third = self.high / 3 - self.low / 3
        is_handy = third == 0 or 1 <= 3 * third < 100
        return self.low, 1.0 if is_handy else 10.0 ** math.floor(math.log10(third))

    def describe(self) -> tuple[str, str]:
        low, high, fill = map(format_number, (self.low, self.high, self.fill))
        step, unit = self.printed_scale[1], self.column.duration_unit
        each = f"{format_number(step)} {unit or ''}" if step != 1 else (unit or "unit ")[:-1]
        words = f"per {each.strip()} of {format_name(self.label)} above {low}"
        if_missing = f"; {fill} if missing" if self.column.has_gaps else ""
        return words, f" (up to {high}{if_missing})"

    def state_phrases(self) -> tuple[str, str, str]:
        # Not "above average": this is the mean of the held value, which is not the column's mean.
        # Each side is rounded so that it stays true.
        name, mean = format_name(self.label), Decimal(repr(float(self.mean)))
        step = Decimal(10) ** (Decimal(self.spread).adjusted() - 1)
        up, down = (format_number(float(to(mean / step) * step)) for to in (math.ceil, math.floor))
        return f"{name} is at most {up}", f"{name} is above {down}", f"{name} is missing"

    def sign(self, directions: Mapping[str, int]) -> int | None:
        return directions.get(self.column.name, 0)

    def to_kernel(self, positions: Mapping[str, int]) -> _core.Term:
        return _core.Term.linear(positions[self.column.name], self.low, self.high, self.fill)

    def lower(self, inputs: Mapping[str, Expr], weight: float) -> Expr:
        return Constant(weight) * Clip(inputs[self.column.name], self.low, self.high, self.fill)

    def fitted(self, weights: Any, mean: float, spread: float, outcome: Any) -> tuple[Self, Any]:
        slopes = weights / (spread or 1.0)
        return replace(
            self, weights=tuple(slopes.tolist()), mean=mean, spread=spread
        ), -slopes * mean

    def is_sound(self, n_outcomes: int) -> bool:
        return self.column.kind == "number" and self.low <= self.high


@dataclass(frozen=True)
class ListRule(Rule):
    """A rule that decides the rows it covers, unless an earlier rule did.

    Attributes
    ----------
    conditions : tuple of Condition
        Empty for the default rule.
    support : float
        The share of training rows that it decided.
    accuracy : float
        The share of those that had its class.
    shares : tuple of float
        Each class's smoothed share of those rows.
    class_index : int
        The position of the rule's class among the model's; by default the most probable.
    """

    accuracy: float = 0.0
    shares: tuple[float, ...] = ()
    class_index: int = -1

    def __post_init__(self) -> None:
        if self.class_index < 0 and self.shares:
            object.__setattr__(self, "class_index", self.shares.index(max(self.shares)))


_KERNEL_TERMS: dict[str, Any] = {term.kind: term for term in (RuleTerm, LinearTerm)}


def from_kernel(parts: tuple[str, tuple[Any, ...]], columns: Sequence[Column]) -> Term:
    """Return the term that a kernel's `Term.parts` describe."""
    return _KERNEL_TERMS[parts[0]].from_kernel(columns, *parts[1])


def to_kernel(terms: Sequence[Term], columns: Sequence[Column]) -> list[_core.Term]:
    """Return terms for the Rust kernels, on a table of these columns."""
    positions = {column.name: position for position, column in enumerate(columns)}
    return [term.to_kernel(positions) for term in terms]
