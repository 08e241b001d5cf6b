"""The cells into which a column's own rules divide it. Within one, the same rules hold."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import groupby, pairwise
from typing import NamedTuple, TypeAlias

from rulemill.model.conditions import Condition, common_interval
from rulemill.model.terms import Term
from rulemill.table import Column

Holds: TypeAlias = tuple[bool, ...]
"""Which of a column's rules hold."""


class Cell(NamedTuple):
    """Which rules hold in a cell, and the rule that covers just that."""

    holds: Holds
    rule: Term


def cells_of(column: Column, rules: Sequence[Term]) -> Iterator[Cell]:
    """Yield the cells. Missing values, but not sentinels, join the first that they fit."""
    missing = tuple(all(test.missing for test in rule.conditions) for rule in rules)
    are_placed = not column.has_gaps
    for holds, make in (_ranges if column.is_ordered else _sets)(column, rules):
        takes_missing = not are_placed and holds == missing and not column.special
        are_placed |= takes_missing
        yield Cell(holds, Term(make(takes_missing)))
    if not are_placed:
        yield Cell(missing, Term((Condition(column, "is missing", None, True),)))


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
