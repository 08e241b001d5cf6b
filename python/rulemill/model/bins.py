"""A credit scorecard as a table of bins, of which each row meets exactly one for each input."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise
from typing import NamedTuple, TypeAlias

import numpy as np

from rulemill.model.conditions import Condition
from rulemill.model.factors import Factor
from rulemill.model.formatting import format_name
from rulemill.model.terms import Term
from rulemill.table import UNSEEN, Column, Floats
from rulemill.table.parts import Part

MOST_LISTED = 12
"""A bin of no points that has more categories than this is only called "any other"."""

Holds: TypeAlias = tuple[bool, ...]
"""Which of an input's rules hold."""


class Bin(NamedTuple):
    """One line of a credit scorecard.

    Attributes
    ----------
    label : str
    rule : Term
        It covers just this bin. It has an `outcome` if training recorded the bin's figures.
    points : int
    is_observed : bool
        False for missing values, for a sentinel, and for categories that training did not have.
    """

    label: str
    rule: Term
    points: int
    is_observed: bool


class Characteristic(NamedTuple):
    """An input and its bins: the observed values in order, any sentinels, and missing values."""

    input: Column
    bins: tuple[Bin, ...]

    @property
    def observed_points(self) -> list[int]:
        """The points of the bins of observed values."""
        return [own.points for own in self.bins if own.is_observed] or [0]

    def earns_average(self, line: Bin) -> bool:
        """Return whether a bin of missing values or a sentinel has the observed values' average."""
        observed = [own for own in self.bins if own.is_observed]
        total = sum(own.rule.support for own in observed)
        if line.is_observed or not (line.points and line.rule.outcome and total):
            return False
        return line.points == round(sum(own.rule.support * own.points for own in observed) / total)


class BinFigures(NamedTuple):
    """What `Scorecard.bins` gives for each of a characteristic's bins; NaN where it is unknown."""

    rows: Floats
    share: Floats
    events: Floats
    rate: Floats
    woe: Floats
    iv: Floats


def weights_of_evidence(events: Floats, others: Floats) -> tuple[Floats, Floats]:
    """Return each bin's weight of evidence, positive where it is safe, and its information value.

    A bin that lacks one outcome has half a row added to both, so that its figures are finite.
    """
    if not (events.sum() > 0 and others.sum() > 0):
        return np.full(len(events), np.nan), np.full(len(events), np.nan)
    is_empty = events + others == 0
    added = np.where(np.minimum(events, others) < 1e-6, 0.5, 0.0)
    bad, good = (events + added) / events.sum(), (others + added) / others.sum()
    woe = np.log(good / bad)
    return np.where(is_empty, np.nan, woe), np.where(is_empty, 0.0, (good - bad) * woe)


def input_of(test: Factor) -> Column:
    """Return the input in whose bins a factor belongs: a sentinel goes with its column."""
    return test.column if test.column.code is None else test.column.origin


def characteristics(rules: Sequence[Term], step: float) -> list[Characteristic]:
    """Return the bins of some rules, given the weight of a point.

    Rules that are not bins already, as in an older file, are restated as bins.
    """
    by_input = defaultdict(list)
    for rule in rules:
        by_input[input_of(rule.conditions[0])].append(rule)
    return [Characteristic(column, _bins(column, own, step)) for column, own in by_input.items()]


def _bins(column: Column, rules: Sequence[Term], step: float) -> tuple[Bin, ...]:
    cells = list(cells_of(column, rules))
    n_cells = Counter(at for holds, *_ in cells for at, met in enumerate(holds) if met)
    bins = []
    for holds, conditions, is_observed in cells:
        met = [at for at in range(len(rules)) if holds[at]]
        points = sum(round(rules[at].weights[0] / step) for at in met)
        rule = Term(conditions, weights=(points * step,))
        if len(met) == 1 and n_cells[met[0]] == 1:
            recorded = rules[met[0]]
            rule = replace(rule, support=recorded.support, outcome=recorded.outcome)
        bins.append(Bin(bin_label(column, conditions), rule, points, is_observed))
    if not column.is_ordered:
        bins.sort(key=lambda own: (not own.is_observed, own.points * own.is_observed))
    return tuple(bins)


def cells_of(
    column: Column, rules: Sequence[Term]
) -> Iterator[tuple[Holds, tuple[Condition, ...], bool]]:
    """Yield the rules that hold in each cell, its conditions, and whether it is observed."""
    tests = [test for rule in rules for test in rule.conditions]
    codes_of = {test: test.codes for test in tests if not test.column.is_ordered}

    def admits(test: Condition, value: float, sentinel: float | None) -> bool:
        if test.column.code is not None:
            return (test.column.code == sentinel) in codes_of[test]
        if math.isnan(value):
            return test.missing
        if test in codes_of:
            return value in codes_of[test]
        return test.interval[0] < value <= test.interval[1]

    def holds(value: float, sentinel: float | None = None) -> Holds:
        return tuple(all(admits(own, value, sentinel) for own in rule.conditions) for rule in rules)

    # Where training had no missing values, they count as some other value.
    homeless = [] if column.has_gaps else [holds(math.nan)]

    def takes_missing(key: Holds) -> bool:
        return key in homeless and bool(homeless.pop())

    if column.is_ordered:
        cuts = (test.interval for test in tests if test.column.is_ordered)
        ends = sorted({-math.inf, math.inf, *(end for interval in cuts for end in interval)})
        for key, run in groupby(pairwise(ends), lambda piece: holds(piece[1])):
            pieces = list(run)
            low, high = pieces[0][0], pieces[-1][1]
            yield key, Condition.between(column, low, high, takes_missing(key)), True
    else:
        sets = defaultdict(list)
        for code in range(0 if column.kind == "boolean" else UNSEEN, len(column.categories)):
            sets[holds(code)].append(code)
        for key, codes in sets.items():
            yield key, (Condition.among(column, codes, takes_missing(key)),), codes != [UNSEEN]
    marks = [Condition(Part.of(column, code), "in", (True,), False) for code in column.special]
    for sentinel, mark in zip(column.special, marks, strict=True):
        yield holds(math.nan, sentinel), (mark,), False
    if column.has_gaps or homeless:
        blank = Condition(column, "is missing", None, True)
        unmarked = (replace(mark, value=(False,)) for mark in marks)
        yield holds(math.nan), (blank, *unmarked), False


def bin_label(column: Column, conditions: tuple[Condition, ...]) -> str:
    """Return a bin in words. It need not say that missing values and sentinels are elsewhere."""
    first, name = conditions[0], format_name(column.name)
    if first.operator == "is missing":
        return f"{name} is missing"
    if first.operator != "not in":
        return Term(conditions).label.removesuffix(" (not missing)")
    codes = first.codes - {UNSEEN}
    if not 0 < len(codes) <= MOST_LISTED:
        return f"any other {name}"
    listed = bin_label(column, (Condition.among(column, codes, False),))
    return listed if len(column.categories) == 2 else f"{listed}, or any other"
