"""The pruned network, for a person to look into."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_expit, softmax

from rulemill.model import Condition, Scorer, Term
from rulemill.model.conditions import rule_label
from rulemill.model.formatting import format_name
from rulemill.table import Column, Floats


class PruningStep(NamedTuple):
    """One network on the way down from the full one, measured on the training rows."""

    connections: int
    inputs: int
    hidden_units: int
    log_loss: float
    accuracy: float
    chosen: bool


class UnitRule(NamedTuple):
    """Conditions under which a hidden unit took one value on the training rows."""

    conditions: tuple[Condition, ...]
    value: float

    def __str__(self) -> str:
        when = f"if {rule_label(self.conditions)}" if self.conditions else "always"
        return f"{self.value:+.3f} {when}"


class HiddenUnit(NamedTuple):
    """A hidden unit, discretised.

    Attributes
    ----------
    values : tuple of float
        Its activation snaps to the nearest of these.
    rules : tuple of UnitRule
        They hold in any order, and each training row meets at least one. If the list was refined,
        a unit of more than seven inputs has none: they would be far longer than its formula.
    n_subnetworks : int
        The networks that were trained to explain it, in layered extraction.
    """

    values: tuple[float, ...]
    rules: tuple[UnitRule, ...]
    n_subnetworks: int


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Network:
    """A pruned network with one hidden layer of tanh units. Printing it shows each unit's rules.

    Attributes
    ----------
    inputs : tuple of Condition
        The bits that are left.
    input_weights : ndarray of shape (n_inputs, n_units)
        Zero where a connection was pruned.
    hidden_bias : ndarray of shape (n_units,)
    output_weights : ndarray of shape (n_units, n_outputs)
        Two classes share one output, which favours the second.
    output_bias : ndarray of shape (n_outputs,)
    units : tuple of HiddenUnit
    classes : ndarray
    sigmoid_outputs : bool
        Whether each class has a sigmoid of its own, as in the paper, or they share a softmax.
    decision_weights : tuple of float
        The rule list's, if it has any. `predict` weighs the classes by them, as the list does.
    """

    inputs: tuple[Condition, ...]
    input_weights: Floats
    hidden_bias: Floats
    output_weights: Floats
    output_bias: Floats
    units: tuple[HiddenUnit, ...]
    classes: NDArray[Any]
    sigmoid_outputs: bool
    columns: tuple[Column, ...]
    named: bool
    decision_weights: tuple[float, ...] = ()

    @property
    def n_connections(self) -> int:
        """The weights that pruning left, without the biases."""
        return int(np.count_nonzero(self.input_weights) + np.count_nonzero(self.output_weights))

    @property
    def output_classes(self) -> NDArray[Any]:
        """The class that each output favours."""
        return self.classes[-len(self.output_bias) :]

    @cached_property
    def _coder(self) -> Scorer:
        return Scorer([Term((bit,)) for bit in self.inputs], self.columns, self.named)

    def activations(self, X: Any, *, discrete: bool = True) -> Floats:
        """Return shape (n_rows, n_units), snapped to the units' values if `discrete`."""
        hidden = np.tanh(self._coder.values(X) @ self.input_weights + self.hidden_bias)
        for unit, activations in zip(self.units if discrete else (), hidden.T, strict=discrete):
            values = np.array(unit.values)
            activations[:] = values[np.searchsorted((values[:-1] + values[1:]) / 2, activations)]
        return hidden

    def predict(self, X: Any, *, discrete: bool = True) -> NDArray[Any]:
        """Return the class with the highest score. The rules follow the `discrete` network."""
        scores = self._scores(X, discrete) + np.log(self.decision_weights or 1.0)
        return self.classes[scores.argmax(axis=1)]

    def predict_proba(self, X: Any, *, discrete: bool = True) -> Floats:
        """Return the outputs, scaled to sum to 1, in the order of `classes`."""
        scores = self._scores(X, discrete)
        separate = self.sigmoid_outputs and len(self.classes) > 2
        return softmax(log_expit(scores) if separate else scores, axis=1)

    def _scores(self, X: Any, discrete: bool) -> Floats:
        scores = self.activations(X, discrete=discrete) @ self.output_weights + self.output_bias
        return np.hstack([np.zeros_like(scores), scores]) if len(self.classes) == 2 else scores

    def __repr__(self) -> str:
        bits = [f"[{bit}]" for bit in self.inputs]
        outputs = [f"to {format_name(label)}" for label in self.output_classes]
        lines = [f"network of {self.n_connections} connections"]
        for at, unit in enumerate(self.units):
            total = " ".join(
                [f"{self.hidden_bias[at]:+.3f}", *_terms(self.input_weights[:, at], bits)]
            )
            feeds = ", ".join(_terms(self.output_weights[at], outputs))
            lines += [f"h{at + 1} = tanh({total}); {feeds}", *(f"  {rule}" for rule in unit.rules)]
        biases = ", ".join(_terms(self.output_bias, outputs))
        return "\n".join([*lines, f"output biases: {biases or 'none'}"])


def _terms(weights: Floats, names: list[str]) -> list[str]:
    return [f"{weight:+.3f} {name}" for weight, name in zip(weights, names, strict=True) if weight]
