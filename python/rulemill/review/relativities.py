"""A multiplying model as a rating table: each input's levels, and their factors."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rulemill import _core
from rulemill.model import Condition, RuleEnsemble, Scorer, Term
from rulemill.model.bins import bin_label, cells_of, input_of
from rulemill.model.conditions import common_interval
from rulemill.model.formatting import format_name
from rulemill.model.scoring import unpack
from rulemill.review.rows import FEWEST_ROWS, Sample
from rulemill.table import UNSEEN, Column, Floats, Table
from rulemill.table.parts import read_inputs
from rulemill.table.splits import Rows

BANDS = 5
"""A curve is shown in about this many bands of like exposure, besides those between its knots."""


class Level(NamedTuple):
    """A range, a set of categories, a sentinel or the missing values of an input.

    Attributes
    ----------
    label : str
    weights : (float, float)
        What the input's own terms add to the score at its start and at its end, as they print.
    rows : ndarray or None
        The positions of a sample's rows that are in it.
    """

    label: str
    weights: tuple[float, float]
    rows: Rows | None


def relativities(model: RuleEnsemble, sample: Sample | None) -> dict[Column, list[Level]]:
    """Return the levels of each input that has terms of its own, the most important first."""
    own_terms = defaultdict(list)
    for term in (model.terms[at] for at in model.printed_order()):
        if len(inputs := {*map(input_of, term.factors)}) == 1:
            own_terms[inputs.pop()].append(term)
    return {own: list(_levels(model, own, terms, sample)) for own, terms in own_terms.items()}


def _levels(
    model: RuleEnsemble, column: Column, terms: Sequence[Term], sample: Sample | None
) -> Iterator[Level]:
    seen = None if sample is None else read_inputs(sample.used, [column])[0].astype(float)
    knots = [knot for term in terms for knot in term.bounds]
    if knots and sample is not None and seen is not None:
        knots += _band_ends(seen, sample) if column.kind == "number" else []
    steps = [Term((Condition(column, ">", float(knot), False),)) for knot in knots]
    cells = [Term(tests) for _, tests, _ in cells_of(column, [*terms, *steps])]
    weights, scorer = [term.weights[0] for term in terms], Scorer(terms, model.columns, model.named)
    lows = [term.zero for term in terms]
    named = {
        code
        for test in model.conditions_on(column)
        if not column.is_ordered
        for code in (test if test.operator == "in" else ~test).codes
    }
    for cell in cells:
        label, rows = bin_label(column, cell.conditions), None
        if sample is not None:
            sets = Scorer([cell], model.columns, model.named).cover(sample.used)
            if not len(rows := np.flatnonzero(unpack(sets, sample.used.n_rows))):
                continue
        if column.kind == "category" and not column.is_ordered:
            # A rare category's name may identify a person.
            unnamed = cell.conditions[0].codes - named - {UNSEEN}
            if any(seen is None or (seen == code).sum() < FEWEST_ROWS for code in unnamed):
                label = f"any other {format_name(column.name)}"
        start, end = (scorer.values(_ends(model, column, cell)) - lows) @ weights
        yield Level(label, (start, end), rows)


def _band_ends(seen: Floats, sample: Sample) -> list[float]:
    """Return round values near those that divide the rows into equal parts."""
    if not (known := np.isfinite(seen)).any():
        return []
    middles, slack = np.arange(1, BANDS) / BANDS, 0.25 / BANDS
    levels = [middles - slack, middles + slack]
    lows, highs = sample.weights.take(known).quantile(seen[known], levels)
    return [_core.roundest(low, high) for low, high in zip(lows, highs, strict=True)]


def _ends(model: RuleEnsemble, column: Column, cell: Term) -> Table:
    """Return two rows in which an input has the first and the last value of a cell."""
    first = cell.conditions[0]
    if first.column.code is not None:
        ends = [first.column.code] * 2
    elif first.operator == "is missing":
        ends = [math.nan] * 2
    elif not column.is_ordered:
        ends = [max(first.codes)] * 2
    else:
        low, high = common_interval(cell.conditions)
        start = low + 1 if column.ordinal else math.nextafter(low, math.inf)
        # Nothing changes past the outer cuts and knots, so there one end serves for both.
        finite = [end for end, cut in ((start, low), (high, high)) if math.isfinite(cut)]
        ends = (2 * finite or [0.0, 0.0])[:2]
    values = np.array(ends, float)
    table = Table(model.columns, [np.zeros(2)] * len(model.columns), 2, model.named)
    if not column.is_stored:
        return replace(table, held={column.name: values})
    columns = zip(model.columns, table.values, strict=True)
    return replace(table, values=[values if own == column else zeros for own, zeros in columns])
