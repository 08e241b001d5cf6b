"""Columns as input bits, each a `Condition`, and statements about bits as rules again."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulemill.model import Condition, conjoin
from rulemill.neurorule.cuts import MAX_BINS, chimerge_cuts, quantile_cuts
from rulemill.table import UNSEEN, Floats, Table, roundest_cut

MAX_LEVELS = 100
"""A column's most common categories get a bit each; the rest share the absence of one."""


def input_bits(
    table: Table,
    labels: NDArray[Any] | None,
    weights: Floats | None,
    chimerge_level: float | None,
    max_cuts: int,
) -> list[tuple[int, Condition]]:
    """Return each bit of the code, after the position of its column.

    A number or date gets a thermometer code, ``x > cut`` for each cut. A category gets a bit for
    each value, or one in all if it has two. A column with missing values gets one more.
    """
    find_cuts: Callable[[Floats], Floats] = partial(
        quantile_cuts, weights=weights, max_cuts=max_cuts
    )
    if chimerge_level is not None and labels is not None:
        find_cuts = partial(
            chimerge_cuts, labels=labels, weights=weights, level=chimerge_level, max_bins=MAX_BINS
        )
    bits = []
    for at, (column, values) in enumerate(zip(table.columns, table.values, strict=True)):
        if column.is_ordered:
            median = table.median(at)
            own = [
                Condition.cut(column, ">", cut, False).with_gaps_as(median)
                if cut > -np.inf and chimerge_level is not None
                else rounded_bit(table, at, cut, median > cut or cut == -np.inf)
                for cut in find_cuts(values).tolist()
            ]
        else:
            own = [Condition.among(column, [code], False) for code in _levels(values, weights)]
        if column.has_gaps and 0 < np.isnan(values).sum() < table.n_rows:
            own.append(Condition(column, "is missing", None, True))
        bits += [(at, bit) for bit in own]
    return bits


def rounded_bit(table: Table, position: int, low: float, missing: bool) -> Condition:
    """Return the bit with the roundest cut that splits the rows as ``x > low`` does."""
    column, values = table.columns[position], table.values[position]
    cut = roundest_cut(column, low, float(values[values > low].min()))
    return bit_of(table, position, cut, [], missing)


def bit_of(
    table: Table, position: int, cut: float | None, codes: list[int], missing: bool
) -> Condition:
    """Return the bit for being above a cut or, without one, among some categories.

    `missing` counts for a cut only where training had missing values. Elsewhere one stands for the
    median.
    """
    column = table.columns[position]
    if cut is None:
        return Condition.among(column, codes, missing)
    bit = Condition.cut(column, ">", cut, missing)
    return bit if column.has_gaps else bit.with_gaps_as(table.median(position))


def to_conditions(
    literals: Iterable[tuple[list[int], bool]], bits: Sequence[Condition], table: Table
) -> tuple[Condition, ...]:
    """Return a rule in column order. A literal says whether one of some of `bits` is on."""
    stated = ((_any_of([bits[at] for at in positions]), on) for positions, on in sorted(literals))
    names = [column.name for column in table.columns]
    in_order = sorted(stated, key=lambda pair: names.index(pair[0].column.name))
    conditions = conjoin(condition if on else ~condition for condition, on in in_order)
    assert conditions is not None, "a rule matches some training row"
    return tuple(map(_plainest, conditions))


def _levels(values: Floats, weights: Floats | None) -> list[int]:
    present = ~np.isnan(values)
    totals = np.bincount(
        values[present].astype(np.intp), weights if weights is None else weights[present]
    )
    seen = np.flatnonzero(totals)
    if len(seen) == 1 or (len(seen) == 2 and present.all()):
        return seen[1:].tolist()
    return np.sort(seen[np.argsort(-totals[seen], kind="stable")[:MAX_LEVELS]]).tolist()


def _any_of(levels: list[Condition]) -> Condition:
    if len(levels) == 1:
        return levels[0]
    codes = frozenset().union(*(level.codes for level in levels))
    return Condition.among(levels[0].column, codes, any(level.missing for level in levels))


def _plainest(condition: Condition) -> Condition:
    column = condition.column
    if column.is_ordered or condition.value is None:
        return condition
    if len(known := condition.codes - {UNSEEN}) < len(column.categories):
        condition = Condition.plainest_among(column, known, condition.missing)
    return condition if column.has_gaps else condition.with_gaps_as(np.nan)
