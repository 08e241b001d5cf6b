"""The parts of a model. Supports and outcomes are shares of the training weight."""

import math
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from rulemill import _core
from rulemill.model.conditions import Condition, by_column, common_interval, rule_label
from rulemill.model.expression import Case, Clip, Constant, Expr, call
from rulemill.model.formatting import format_amount, format_name, format_number
from rulemill.model.lowering import lower_condition
from rulemill.table import UNSEEN, Column


class Summary(NamedTuple):
    """How a term is distributed over the training rows."""

    support: float
    mean: float
    spread: float
    outcome: tuple[float, ...]


class Term(ABC):
    """A function of a row that a model weighs. A learner's candidates have no weights yet.

    Attributes
    ----------
    conditions : tuple of Condition
        Those that a row must meet for the term to apply; none for a linear term.
    support : float
        The share of training rows that meet them, or that lie within a linear term's bounds.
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
    def inputs(self) -> tuple[Column, ...]:
        """The columns that it reads, or the parts of them, such as an hour."""
        return tuple(by_column(self.conditions))

    @property
    def columns(self) -> tuple[Column, ...]:
        """The table's columns that it needs."""
        return tuple(dict.fromkeys(column.origin for column in self.inputs))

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

    def describe(self) -> str:
        """Return when, or for how much, its weight applies."""
        return self.label

    @abstractmethod
    def sign(self, directions: Mapping[str, int]) -> int | None:
        """Return the sign that monotone columns demand of its weight: 0 any, None no sign."""

    @abstractmethod
    def to_kernel(self, positions: Mapping[str, int]) -> _core.Term:
        """Return it for the Rust kernels, on columns at these positions."""

    @abstractmethod
    def lower(self, inputs: Mapping[str, Expr], weight: float) -> Expr:
        """Return its value times a weight, given each column's value."""

    def fitted(self, weights: Any, summary: Summary) -> tuple[Self, Any]:
        """Return it with the weights of its standardised form, and what the intercept gains."""
        raise NotImplementedError

    def reweighted(self, weights: Any) -> Self:
        """Return it with other weights."""
        return replace(self, weights=_floats(weights))  # type: ignore[type-var]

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
        return Case([(self.lower_test(inputs), Constant(weight))], Constant(0 * abs(weight)))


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
                conditions.append(Condition.cut(column, side[0], side[1], missing))
            else:
                conditions.append(
                    Condition(column, "is missing" if missing else "is present", None, missing)
                )
        return cls(tuple(conditions))

    def fitted(self, weights: Any, summary: Summary) -> tuple[Self, Any]:
        return type(self)(self.conditions, summary.support, _floats(weights), summary.outcome), 0.0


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
    within : float or None
        The share of them within its bounds; None in a model from a version 1 file.
    """

    kind = "linear"
    column: Column
    low: float
    high: float
    fill: float
    weights: tuple[float, ...] = ()
    mean: float = 0.0
    spread: float = 0.0
    within: float | None = None

    @classmethod
    def from_kernel(cls, columns: Sequence[Column], position: int, *clip: float) -> Self:
        """Return a linear term that the search found, with no more digits in `fill` than matter."""
        low, high, fill = clip
        if columns[position].has_gaps and low < fill < high:
            slack = min(fill - low, high - fill, high / 2000 - low / 2000)
            fill = _core.roundest(fill - slack, fill + slack) if fill - slack < fill else fill
        return cls(columns[position], low, high, fill)

    @property
    def label(self) -> str:
        return self.column.name

    @property
    def moments(self) -> tuple[float, float]:
        return self.mean, self.spread

    @property
    def support(self) -> float:  # type: ignore[override]
        return 1.0 if self.within is None else self.within

    @property
    def inputs(self) -> tuple[Column, ...]:
        return (self.column,)

    @property
    def bounds(self) -> tuple[float, ...]:
        return self.low, self.high

    @property
    def printed_scale(self) -> tuple[float, float]:
        """Its lower bound, and a power of ten that its range holds a few times."""
        third = self.high / 3 - self.low / 3
        is_handy = third == 0 or 1 <= 3 * third < 100
        if is_handy:
            return self.low, 1.0
        # A long tail stretches the range, but should not stretch the step.
        usual = min(third, max(10 * self.spread, third / 10))
        return self.low, 10.0 ** math.floor(math.log10(usual))

    def describe(self) -> str:
        low, high, fill = map(format_number, (self.low, self.high, self.fill))
        step, unit = self.printed_scale[1], self.column.duration_unit
        each = f"{format_amount(step)} {unit or ''}" if step != 1 else (unit or "unit ")[:-1]
        gap = "a code or missing" if self.column.special else "missing"
        if_missing = f" ({fill} if {gap})" if self.column.has_gaps else ""
        return f"{format_name(self.label)}, each {each.strip()} from {low} to {high}{if_missing}"

    def sign(self, directions: Mapping[str, int]) -> int | None:
        return directions.get(self.column.name, 0)

    def to_kernel(self, positions: Mapping[str, int]) -> _core.Term:
        return _core.Term.linear(positions[self.column.name], self.low, self.high, self.fill)

    def lower(self, inputs: Mapping[str, Expr], weight: float) -> Expr:
        return Constant(weight) * Clip(inputs[self.column.name], self.low, self.high, self.fill)

    def fitted(self, weights: Any, summary: Summary) -> tuple[Self, Any]:
        within, mean, spread, _ = summary
        slopes = weights / (spread or 1.0)
        fitted = replace(self, weights=_floats(slopes), mean=mean, spread=spread, within=within)
        return fitted, -slopes * mean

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


def _floats(values: Any) -> tuple[float, ...]:
    return tuple(np.asarray(values, np.float64).tolist())


_KERNEL_TERMS: dict[str, Any] = {term.kind: term for term in (RuleTerm, LinearTerm)}


def from_kernel(parts: tuple[str, tuple[Any, ...]], columns: Sequence[Column]) -> Term:
    """Return the term that a kernel's `Term.parts` describe."""
    return _KERNEL_TERMS[parts[0]].from_kernel(columns, *parts[1])


def to_kernel(terms: Sequence[Term], columns: Sequence[Column]) -> list[_core.Term]:
    """Return terms for the Rust kernels, on a table of these columns."""
    positions = {column.name: position for position, column in enumerate(columns)}
    return [term.to_kernel(positions) for term in terms]


def inputs_of(terms: Iterable[Term]) -> list[Column]:
    """Return all that some terms read, in order of first appearance."""
    return list({it.name: it for term in terms for it in term.inputs}.values())
