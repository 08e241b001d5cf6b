"""Restate each column's own rules so that a row meets at most one. No prediction changes.

The rules divide a column into cells, within which the same rules hold. One set of cells, the
reference, joins the intercept, and each of the others becomes a rule.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby, pairwise
from typing import NamedTuple, TypeAlias

import numpy as np

from rulemill.model import Condition, RuleEnsemble, RuleTerm, Term
from rulemill.model.conditions import common_interval
from rulemill.table import Column, Floats

Holds: TypeAlias = tuple[bool, ...]
"""Which of a column's rules hold."""

CONTRARY_COST = 2
"""The numbers that are worth reading to avoid a weight whose sign belies its rule's outcome."""


class _Cell(NamedTuple):
    holds: Holds
    rule: Term


def without_overlap(
    model: RuleEnsemble,
    is_fixed: Callable[[Term], bool],
    describe: Callable[[Sequence[Term]], list[Term]],
    limits: tuple[int, int, float],
) -> RuleEnsemble:
    """Return the model restated, in each column where that keeps within the limits.

    Those are the most terms, the most conditions and the least support. `describe` gives rules
    their supports and outcomes.
    """
    own: dict[Column, list[Term]] = defaultdict(list)
    for term in model.terms:
        if term.conditions and len(term.inputs) == 1 and not is_fixed(term):
            own[term.inputs[0]].append(term)
    divided = {column: list(_cells(column, it)) for column, it in own.items() if len(it) > 1}
    if not divided:
        return model
    described = iter(describe([cell.rule for cells in divided.values() for cell in cells]))
    terms, intercept = list(model.terms), np.array(model.intercept)
    for column, bare in divided.items():
        cells = [_Cell(cell.holds, next(described)) for cell in bare]
        weights = np.array([term.weights for term in own[column]])
        others = [term for term in terms if term not in own[column]]
        options = [
            (*_restate(cells, weights, reference), -_support(cells, reference))
            for reference in dict.fromkeys(cell.holds for cell in cells)
        ]
        allowed = [
            option
            for option in options
            if len(others) + len(option[0]) <= limits[0]
            and all(len(rule.conditions) <= limits[1] for rule in option[0])
        ]
        if allowed:
            rules, shift, _ = min(
                allowed, key=lambda it: (*_cost(model, it[0], cells, limits[2]), it[2])
            )
            terms, intercept = others + rules, intercept + shift
    return replace(model, terms=tuple(terms), intercept=tuple(intercept.tolist()))


def as_steps(terms: Sequence[Term], directions: Mapping[str, int]) -> list[Term]:
    """Return terms with each band of a monotone column as the step at its inner end.

    A step's sign can be held in a fit, as the order of bands' weights cannot.
    """

    def as_step(term: Term) -> Term:
        if term.sign(directions) is not None:
            return term
        is_above = term.weights[0] * directions[term.inputs[0].name] > 0
        return RuleTerm((term.conditions[not is_above],))

    return [as_step(term) for term in terms]


def _cells(column: Column, rules: Sequence[Term]) -> Iterator[_Cell]:
    """Yield the cells. Gaps, but not codes, join the first whose rules they meet, if any does."""
    gaps = tuple(all(it.missing for it in rule.conditions) for rule in rules)
    are_placed = not column.has_gaps
    for holds, make in (_ranges if column.is_ordered else _sets)(column, rules):
        has_gaps = not are_placed and holds == gaps and not column.special
        are_placed |= has_gaps
        yield _Cell(holds, RuleTerm(make(has_gaps)))
    if not are_placed:
        yield _Cell(gaps, RuleTerm((Condition(column, "is missing", None, True),)))


_Maker: TypeAlias = Callable[[bool], tuple[Condition, ...]]


def _ranges(column: Column, rules: Sequence[Term]) -> Iterator[tuple[Holds, _Maker]]:
    intervals = [common_interval(rule.conditions) for rule in rules]
    ends = sorted({-math.inf, math.inf, *(end for interval in intervals for end in interval)})

    def holds(piece: tuple[float, float]) -> Holds:
        return tuple(low <= piece[0] and piece[1] <= high for low, high in intervals)

    for key, run in groupby(pairwise(ends), holds):
        pieces = list(run)
        yield key, partial(Condition.between, column, pieces[0][0], pieces[-1][1])


def _sets(column: Column, rules: Sequence[Term]) -> Iterator[tuple[Holds, _Maker]]:
    listed, groups = [rule.conditions[0].codes for rule in rules], defaultdict(list)
    for code in range(len(column.categories)):
        groups[tuple(code in codes for codes in listed)].append(code)
    for key, codes in groups.items():
        yield key, lambda missing, codes=codes: (Condition.among(column, codes, missing),)  # type: ignore[misc]


def _restate(
    cells: Sequence[_Cell], weights: Floats, reference: Holds
) -> tuple[list[Term], Floats]:
    """Return a rule for each cell outside the reference, and what the intercept gains."""
    shift = np.array(reference) @ weights
    outside = (cell for cell in cells if cell.holds != reference)
    return [it.rule.reweighted(np.array(it.holds) @ weights - shift) for it in outside], shift


def _support(cells: Sequence[_Cell], reference: Holds) -> float:
    return round(sum(cell.rule.support for cell in cells if cell.holds == reference), 9)


def _cost(
    model: RuleEnsemble, rules: Sequence[Term], cells: Sequence[_Cell], least_support: float
) -> tuple[int, int]:
    """Return how many rules have too few rows, and then how much there is to read."""
    reading = sum(
        1 + sum(len(it.value) if isinstance(it.value, tuple) else 1 for it in rule.conditions)
        for rule in rules
    )
    if len(model.intercept) == 1:
        overall = sum(cell.rule.support * model.shown_outcome(cell.rule)[1] for cell in cells)
        contrary = (it.weights[0] * (model.shown_outcome(it)[1] - overall) < 0 for it in rules)
        reading += CONTRARY_COST * sum(contrary)
    return sum(rule.support < least_support for rule in rules), reading
