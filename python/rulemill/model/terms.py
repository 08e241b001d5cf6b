"""The parts of a model. Supports and outcomes are shares of the training weight."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, TypeAlias, cast

from rulemill._frozen import amended, cached
from rulemill.model.clipped import Clipped
from rulemill.model.conditions import Condition, rule_label
from rulemill.model.expression import Case, Constant, Expr, call
from rulemill.model.factors import Factor, NumericFactor
from rulemill.model.formatting import format_name, format_value
from rulemill.model.logarithm import Logarithm
from rulemill.model.lowering import lower_condition
from rulemill.model.trend import Trend
from rulemill.table import Column

FACTORS: tuple[type[Factor], ...] = (Condition, Clipped, Logarithm, Trend)
"""Every kind of factor that a model file may hold."""
_KINDS = {factor.kind: factor for factor in FACTORS}

KernelTerm: TypeAlias = list[tuple[str, int, tuple[Any, ...]]]
"""Each factor's kind, its input's position, and its own fields."""


@dataclass(frozen=True)
class Term:
    """A product of factors, with its weights. A learner's candidates have no weights yet.

    A rule has only conditions, and a linear term has one clipped input. In a product of several
    factors each counts from its least value, as a hinge does in MARS, so that the term adds
    nothing where any of them is least.

    Attributes
    ----------
    factors : tuple of Factor
    support : float
        The share of training rows that meet its conditions and lie within its bounds.
    weights : tuple of float
        One for each of an ensemble's scores.
    outcome : tuple of float
        Over the rows that meet its conditions, each class's share, or the target's mean (per unit
        of exposure). For survival it is their survival to the horizon, or -1, and their events. It
        is empty if the term has no conditions.
    numeric_moments : (float, float) or None
        Its `moments`, unless it is a rule, whose support gives them.
    has_support : bool
        False for a linear term from a version 1 file, whose `support` of one is a placeholder.
    form : {"plain", "segment", "power"}
        How it reads in its model, which sets this: by itself, as one stretch of a curve, or as a
        lone logarithm whose weight is an exponent.
    """

    factors: tuple[Factor, ...] = ()
    support: float = 0.0
    _: KW_ONLY
    weights: tuple[float, ...] = ()
    outcome: tuple[float, ...] = ()
    numeric_moments: tuple[float, float] | None = None
    has_support: bool = True
    form: Literal["plain", "segment", "power"] = "plain"

    @cached
    def conditions(self) -> tuple[Condition, ...]:
        """Those factors that a row must meet for the term to apply."""
        return tuple([factor for factor in self.factors if type(factor) is Condition])

    @cached
    def numeric_factors(self) -> tuple[NumericFactor, ...]:
        """The other factors."""
        return cast(Any, tuple([own for own in self.factors if type(own) is not Condition]))

    @cached
    def inputs(self) -> tuple[Column, ...]:
        """The columns that it reads, and any inputs worked out from them, such as an hour."""
        if len(self.factors) == 1:
            return (self.factors[0].column,)
        return tuple(dict.fromkeys([factor.column for factor in self.factors]))

    @property
    def columns(self) -> tuple[Column, ...]:
        """The table's columns that it needs."""
        return tuple(dict.fromkeys(own for column in self.inputs for own in column.sources))

    @property
    def subjects(self) -> tuple[Column, ...]:
        """The columns that it is about, with a derived input in the place of its operands."""
        return tuple(dict.fromkeys(column.origin for column in self.inputs))

    @property
    def structure(self) -> Hashable:
        """Its factors' structure in any order, which the segments of a curve share."""
        return frozenset([factor.key for factor in self.factors])

    @property
    def key(self) -> Hashable:
        """What identifies it across models: its `structure`, and a segment's knots."""
        return (self.structure, self.bounds) if self.form == "segment" else self.structure

    @property
    def bounds(self) -> tuple[float, ...]:
        """The lower and upper bound of each numeric factor; empty for a rule."""
        return tuple([knot for factor in self.numeric_factors for knot in factor.knots])

    @property
    def kind(self) -> str:
        """Such as "rule", "linear", "log", "curve" or "linear x rule"."""
        kinds = {"curve" if self.form == "segment" else own.kind for own in self.numeric_factors}
        return " x ".join([*sorted(kinds), "rule"] if self.conditions else sorted(kinds))

    @cached
    def label(self) -> str:
        """The term in words, such as ``glucose > 125 and bmi > 30``, or a column's name."""
        if self.form == "segment":
            (factor,) = self.numeric_factors
            low, high = (format_value(factor.column, knot) for knot in factor.knots)
            return self._words([f"{factor.label} from {low} to {high}"])
        return self._words(factor.label for factor in self.numeric_factors)

    def describe(self) -> str:
        """Return when, and for how much, its printed weight applies."""
        match self.form, self.numeric_factors:
            case "power", [Logarithm() as factor]:
                return f"{factor.describe_base()}, to the power"
            case "segment", [factor]:
                axis = factor.axis and f" on {factor.axis}"
                name = format_name(factor.column.name)
                return self._words([f"{name}, the change {factor.span}{axis}"])
        steps = zip(self.numeric_factors, self.steps, strict=True)
        return self._words(factor.describe(step) for factor, step in steps)

    def _words(self, numbers: Iterable[str]) -> str:
        return ", where ".join(filter(None, [" x ".join(numbers), rule_label(self.conditions)]))

    @property
    def moments(self) -> tuple[float, float]:
        """Its mean and standard deviation over the training rows."""
        return self.numeric_moments or (self.support, math.sqrt(self.support * (1 - self.support)))

    @property
    def extent(self) -> tuple[float, float]:
        """Its least and greatest value."""
        extents = [factor.extent for factor in self.numeric_factors]
        if len(extents) == len(self.factors) == 1:
            return extents[0]
        return 0.0, math.prod(high - low for low, high in extents)

    @property
    def steps(self) -> list[float]:
        """The rise in each numeric factor that its printed weight is for."""
        if self.form == "segment":
            return [self.extent[1] - self.extent[0] or 1.0]
        if self.form == "power":
            return [1.0]
        return [factor.step(self.moments[1]) for factor in self.numeric_factors]

    @property
    def zero(self) -> float:
        """The value from which its printed weight counts: its least, or for a power none."""
        return 0.0 if self.form == "power" else self.extent[0]

    @property
    def printed_scale(self) -> tuple[float, float]:
        """The value from which its printed weight counts, and the step that the weight is for."""
        return self.zero, math.prod(self.steps, start=1.0)

    def lower_test(self, inputs: Mapping[str, Expr]) -> Expr | None:
        """Return whether its conditions hold, given each input's value; None if it has none."""
        tests = [lower_condition(test, inputs[test.column.name]) for test in self.conditions]
        return call("and", *tests) if tests else None

    def lower(self, inputs: Mapping[str, Expr], weight: float) -> Expr:
        """Return its value times a weight, given each input's value."""
        product: Expr = Constant(weight)
        for factor in self.numeric_factors:
            value = factor.lower(inputs[factor.column.name])
            product *= value if len(self.factors) == 1 else value - factor.extent[0]
        test = self.lower_test(inputs)
        return product if test is None else Case([(test, product)], Constant(0 * abs(weight)))


@dataclass(frozen=True)
class ListRule(Term):
    """A rule that decides the rows it covers, unless an earlier rule did.

    Attributes
    ----------
    factors : tuple of Condition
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


def with_forms(terms: Sequence[Term], multiplies: bool) -> tuple[Term, ...]:
    """Return a model's terms, each with its `form`, given whether their effects multiply."""
    structures = [term.structure if len(term.numeric_factors) == 1 else None for term in terms]
    counts = Counter(structures)

    def formed(term: Term, structure: Hashable) -> Term:
        form: Any = "plain"
        if structure is not None:
            is_power = multiplies and [own.kind for own in term.factors] == [Logarithm.kind]
            form = "segment" if counts[structure] > 1 else "power" if is_power else "plain"
        return term if form == term.form else amended(term, form=form)

    return tuple(map(formed, terms, structures))


def inputs_of(terms: Iterable[Term]) -> list[Column]:
    """Return all that some terms read, in order of first appearance."""
    return list({column.name: column for term in terms for column in term.inputs}.values())


def to_kernel(terms: Iterable[Term], inputs: Sequence[Column]) -> list[KernelTerm]:
    """Return terms for the Rust kernels, on a table of these inputs."""
    positions = {column.name: position for position, column in enumerate(inputs)}
    return [
        [(it.kind, positions[it.column.name], it.to_kernel()) for it in term.factors]
        for term in terms
    ]


def from_kernel(term: KernelTerm, inputs: Sequence[Column]) -> tuple[Factor, ...]:
    """Return the factors of a kernel's term."""
    factors: tuple[Factor, ...] = ()
    for kind, at, fields in term:
        factors += _KINDS[kind].from_kernel(inputs[at], *fields)
    return factors
