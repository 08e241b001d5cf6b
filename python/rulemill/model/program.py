"""All that an export reads of a model: its outputs as expressions, and their structure."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

from numpy.typing import NDArray

from rulemill.errors import InputError, Parameter
from rulemill.model.expression import Expr, Input, call, operands
from rulemill.model.formatting import distinct
from rulemill.model.lowering import lower_column, lower_condition
from rulemill.table import Column, spell


@dataclass(frozen=True)
class TermForm:
    """A term, for the formats that have a place for one.

    Attributes
    ----------
    label : str
    sides : dict of str to Expr
        For each column that a rule reads, whether the row meets its conditions on that.
    test : Expr or None
        Whether a rule holds.
    value : Expr
        What its weights multiply.
    weights : tuple of float
        One for each score; on a card, its points.
    mean : float
        Its value's mean in training.
    group : int
        The same for neighbouring rules of which at most one can hold.
    decides : label, optional
        A list rule's class.
    baseline : float, optional
        The points from which a credit scorecard's reasons count, in place of the mean.
    """

    label: str
    sides: Mapping[str, Expr]
    test: Expr | None
    value: Expr
    weights: tuple[float, ...]
    mean: float
    group: int
    decides: Any = None
    baseline: float | None = None

    @classmethod
    def of(cls, term: Any, inputs: Mapping[str, Expr], group: int, **own: Any) -> Self:
        """Return the form of a term of an ensemble or a list."""
        tests: dict[str, list[Expr]] = {}
        for test in term.conditions:
            own_test = lower_condition(test, inputs[test.column.name])
            tests.setdefault(test.column.origin.name, []).append(own_test)
        sides = {name: call("and", *side) for name, side in tests.items()}
        parts = {"weights": term.weights, "mean": term.moments[0], "group": group} | own
        return cls(term.label, sides, term.lower_test(inputs), term.lower(inputs, 1.0), **parts)


class Printout(NamedTuple):
    """A model's table as text, between what leads it and its notes."""

    lead: str
    headings: list[str]
    rows: list[list[str]]
    notes: list[str]


@dataclass(frozen=True)
class Program:
    """A model's outputs, and the structure within them that some formats show.

    Attributes
    ----------
    outputs : dict of str to Expr
    kind : {"sum", "card", "list", "groups"}
    totals : list of Expr
        The nodes of the outputs that give each sum, a card's points, or a list's deciding rule.
    starts, offset
        What a total holds besides its `terms`.
    shares : list of (str, Expr)
        What each term adds, as it is printed, or the number of the deciding rule.
    more_is_risk : bool
        Whether a card's points rise with the positive class.
    columns : sequence of Column
        All those of training.
    reads : sequence of Expr
        The nodes of the outputs that give what terms see of each input.
    """

    outputs: dict[str, Expr]
    kind: Literal["sum", "card", "list", "groups"] = "groups"
    target: str = ""
    terms: Sequence[TermForm] = ()
    totals: Sequence[Expr] = ()
    starts: Sequence[float] = ()
    offset: Expr | None = None
    shares: Sequence[tuple[str, Expr]] = ()
    more_is_risk: bool = True
    printout: Printout | None = None
    columns: Sequence[Column] = ()
    reads: Sequence[Expr] = ()

    @cached_property
    def inputs(self) -> dict[str, Input]:
        """The columns that it reads, by name, in order of first use."""
        found: dict[Expr, None] = {}
        pending = [*self.outputs.values(), *(term.value for term in self.terms)][::-1]
        while pending:
            if (node := pending.pop()) not in found:
                found[node] = None
                pending += operands(node)[::-1]
        return {node.name: node for node in found if isinstance(node, Input)}

    @cached_property
    def counting_inputs(self) -> dict[str, Input]:
        """The `inputs` or, if there are none, a column that tells how many rows there are."""
        if self.inputs:
            return self.inputs
        column = min(
            self.columns, key=lambda column: (column.kind != "number", column.kind == "category")
        )
        return Program({"": lower_column(column, ())}).inputs

    def outputs_apart(self) -> dict[str, Expr]:
        """Return the outputs, with any that has an input's name numbered."""
        names = distinct([*self.counting_inputs, *self.outputs])[-len(self.outputs) :]
        return dict(zip(names, self.outputs.values(), strict=True))


def output_names(classes: NDArray[Any] | None) -> list[str]:
    """Return ``prediction``, then ``p_<class>`` for each class, distinct in any letter case."""
    labels = () if classes is None else classes
    return distinct(["prediction", *(f"p_{spell(label)}" for label in labels)])


def named_outputs(
    classes: NDArray[Any] | None, outputs: Sequence[Expr], times: Any
) -> dict[str, Expr]:
    """Return the prediction and any probabilities under their `output_names`."""
    return dict(zip(output_names(classes), outputs, strict=True)) | without_times(times)


def without_times(times: Any) -> dict[str, Any]:
    """Return no further outputs, and refuse `times`, as any model but one of survival does."""
    if times is not None:
        raise InputError(Parameter("times"), " is for a survival model, and this is not one")
    return {}
