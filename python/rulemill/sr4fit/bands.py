"""Restate each column's own rules so that a row meets at most one. No prediction changes.

The rules divide a column into cells, within which the same rules hold. One set of cells, the
reference, joins the intercept, and each of the others becomes a rule.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from rulemill.model import RuleEnsemble, RuleTerm, Term
from rulemill.model.cells import Cell, Holds, cells_of
from rulemill.table import Column, Floats

CONTRARY_COST = 2
"""The numbers that are worth reading to avoid a weight whose sign belies its rule's outcome."""
WRONG_SIGN_COST = 4
"""Those worth reading to avoid points that must be subtracted."""


class Limits(NamedTuple):
    """The most terms, conditions and weight, the least support, and any sign that reads best."""

    terms: int
    conditions: int
    support: float
    weight: float = math.inf
    sign: int = 0


def without_overlap(
    model: RuleEnsemble,
    is_fixed: Callable[[Term], bool],
    describe: Callable[[Sequence[Term]], list[Term]],
    limits: Limits,
) -> RuleEnsemble:
    """Return the model restated, in each column where that keeps within the limits.

    `describe` gives rules their supports and outcomes.
    """
    own: dict[Column, list[Term]] = defaultdict(list)
    for term in model.terms:
        if term.conditions and len(term.inputs) == 1 and not is_fixed(term):
            own[term.inputs[0]].append(term)
    divided = {
        column: list(cells_of(column, rules))
        for column, rules in own.items()
        if len(rules) > 1 or rules[0].weights[0] * limits.sign < 0
    }
    if not divided:
        return model
    described = iter(describe([cell.rule for cells in divided.values() for cell in cells]))
    terms, intercept = list(model.terms), np.array(model.intercept)
    for column, bare in divided.items():
        cells = [Cell(cell.holds, next(described)) for cell in bare]
        weights = np.array([term.weights for term in own[column]])
        others = [term for term in terms if term not in own[column]]
        options = [
            (*_restate(cells, weights, reference), -_support(cells, reference))
            for reference in dict.fromkeys(cell.holds for cell in cells)
        ]
        allowed = [
            option
            for option in options
            if len(others) + len(option[0]) <= limits.terms
            and all(len(rule.conditions) <= limits.conditions for rule in option[0])
            and all(abs(rule.weights[0]) <= limits.weight for rule in option[0])
        ]
        if allowed:
            rules, shift, _ = min(
                allowed, key=lambda it: (*_cost(model, it[0], cells, limits), it[2])
            )
            terms, intercept = others + rules, intercept + shift
    return replace(model, terms=tuple(terms), intercept=tuple(intercept.tolist()))


def as_steps(terms: Sequence[Term], directions: Mapping[str, int]) -> list[Term]:
    """Return terms with each band of a monotone column as the step at its inner end.

    A step's sign can be held in a fit, as the order of bands' weights cannot.
    """

    def side(term: Term) -> tuple[Any, bool]:
        return term.inputs, term.weights[0] > 0

    def as_step(term: Term) -> Term:
        inner = (it.weights[0] for it in bands if side(it) == side(term))
        before = max((it for it in inner if abs(it) < abs(term.weights[0])), key=abs, default=0.0)
        is_above = term.weights[0] * directions[term.inputs[0].name] > 0
        conditions = term.conditions[not is_above :][:1] or term.conditions
        return RuleTerm(conditions, weights=(term.weights[0] - before,))

    banded = {it.inputs for it in terms if it.sign(directions) is None and len(it.inputs) == 1}
    bands = [
        it
        for it in terms
        if it.inputs in banded and it.conditions and it.conditions[0].value is not None
    ]
    return [as_step(term) if term in bands else term for term in terms]


def _restate(cells: Sequence[Cell], weights: Floats, reference: Holds) -> tuple[list[Term], Floats]:
    """Return a rule for each cell outside the reference, and what the intercept gains."""
    shift = np.array(reference) @ weights
    outside = (cell for cell in cells if cell.holds != reference)
    rules = (it.rule.reweighted(np.array(it.holds) @ weights - shift) for it in outside)
    return [rule for rule in rules if any(rule.weights)], shift


def _support(cells: Sequence[Cell], reference: Holds) -> float:
    return round(sum(cell.rule.support for cell in cells if cell.holds == reference), 9)


def _cost(
    model: RuleEnsemble, rules: Sequence[Term], cells: Sequence[Cell], limits: Limits
) -> tuple[int, int]:
    """Return how many rules have too few rows, and then how much there is to read."""
    reading = sum(
        1 + sum(len(it.value) if isinstance(it.value, tuple) else 1 for it in rule.conditions)
        for rule in rules
    )
    reading += WRONG_SIGN_COST * sum(rule.weights[0] * limits.sign < 0 for rule in rules)
    if len(model.intercept) == 1:
        overall = sum(cell.rule.support * model.shown_outcome(cell.rule)[1] for cell in cells)
        contrary = (it.weights[0] * (model.shown_outcome(it)[1] - overall) < 0 for it in rules)
        reading += CONTRARY_COST * sum(contrary)
    return sum(rule.support < limits.support for rule in rules), reading
