"""The population stability index of a model's score and of each column that it reads."""

from functools import singledispatch
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import chdtrc, xlogy

from rulemill import _core
from rulemill.model import Model, RuleList
from rulemill.model.formatting import distinct, format_mean, format_name, format_value, percent
from rulemill.review.rows import FEWEST_ROWS
from rulemill.table import Column, Floats, Table
from rulemill.table.cells import numbers_to_floats
from rulemill.table.counts import RowWeights
from rulemill.table.parts import read_inputs

LEVELS = {0.25: "large", 0.1: "moderate", 0.0: "slight"}
"""The customary reading of an index."""
FALSE_ALARMS = 0.01
"""The share of batches from an unchanged population that may show a shift anywhere."""
DECILES = np.arange(1, 10) / 10
ROUNDING = 1e-7
"""Values nearer than this share of their spread differ only by rounding."""
LEAST_SHARE = 0.02
"""Rarer categories share a bin, since many thin bins add up to an index by chance alone."""

Bins = tuple[NDArray[np.intp], NDArray[np.intp], list[str]]
"""Each earlier row's bin, each later row's, and the bins' names."""


class Change(NamedTuple):
    """The index, the part of it that chance gives on average, its p-value and its largest move."""

    psi: float
    chance: float
    p: float
    largest: str


def drift(
    model: Model, earlier: tuple[Table, RowWeights], later: tuple[Table, RowWeights]
) -> pd.DataFrame:
    """Return the frame that `Model.drift` describes, of rows from `read_weighted`."""
    (then, weights), (now, later_weights) = earlier, later
    binnings = [_score_bins(model, then, now, weights)]
    derived = [own for own in model.inputs if len(own.sources) > 1]
    # Later dates always differ, so one that is read only for its distance from another is left out.
    subjects = {subject for term in model.terms for subject in term.subjects}
    columns = [own for own in model.used_columns if own.kind != "date" or own in subjects]
    for column in columns:
        at = model.columns.index(column)
        before, after = numbers_to_floats(then.values[at]), numbers_to_floats(now.values[at])
        parts = [part for part in model.inputs if part.cycle and part.origin == column]
        own = [
            _column_bins(model, part, part.read(before), part.read(after), weights)
            for part in parts
        ]
        # Later dates always differ, so a date that is read only for its calendar is judged by that.
        if not parts or column in model.inputs:
            own.append(_column_bins(model, column, before, after, weights))
        binnings.append(own)
    for column in derived:
        before, after = (read_inputs(table, [column])[0] for table in (then, now))
        binnings.append([_column_bins(model, column, before, after, weights)])
    level, rows = FALSE_ALARMS / sum(map(len, binnings)), []
    for own in binnings:
        changes = [_compare(bins, weights, later_weights) for bins in own]
        shifted = [found for found in changes if _reading(found, level) in ("moderate", "large")]
        change = max(shifted or changes, key=lambda found: found.psi)
        rows.append((change.psi, _reading(change, level), change.largest, change.p))
    names = distinct(["score", *(column.name for column in (*columns, *derived))])
    return pd.DataFrame(
        rows, pd.Index(names, name="column"), ["psi", "shift", "largest_change", "p"]
    )


def _reading(change: Change, level: float) -> str:
    """Return the customary word for what chance leaves of an index."""
    if change.p >= level and _customary(change.psi) != "slight":
        return "within chance"
    return _customary(max(change.psi - change.chance, 0))


def _customary(psi: float) -> str:
    return next(name for least, name in LEVELS.items() if psi >= least)


def _compare(bins: Bins, *weights: RowWeights) -> Change:
    *rows, names = bins
    pairs = list(zip(rows, weights, strict=True))
    shares = np.array([np.bincount(at, own.values, len(names)) / own.total for at, own in pairs])
    seen = sum(np.bincount(at, own.copies, len(names)) for at, own in pairs)
    # An empty bin counts as half a row of the larger table, which keeps the logarithm finite.
    then, now = shares.clip(0.5 / max(own.n_rows for own in weights))
    psi = float((now - then) @ np.log(now / then))
    most = np.argmax(np.abs(now - then) * (seen >= FEWEST_ROWS))
    largest = f"{names[most]}: {' to '.join(map(percent, shares[:, most]))}" if psi else ""

    # By chance, the index is a scaled chi-squared. The likelihood-ratio statistic has the same
    # limit, and keeps to it in small batches, where each empty bin throws the index far out.
    sizes, filled = np.array([own.effective_rows for own in weights]), shares[:, seen > 0]
    pooled, freedom = sizes @ filled / sizes.sum(), len(filled[0]) - 1
    statistic = 2 * sizes @ xlogy(filled, filled / pooled).sum(axis=1)
    p = float(chdtrc(freedom, max(statistic, 0))) if freedom else 1.0
    return Change(psi, float(freedom * (1 / sizes).sum()), p, largest)


@singledispatch
def _score_bins(model: Any, then: Table, now: Table, weights: RowWeights) -> list[Bins]:
    pairs = zip(model.comparable_scores(then), model.comparable_scores(now), strict=True)
    return [_number_bins(Column("score", "number"), *pair, [], weights) for pair in pairs]


@_score_bins.register
def _rule_bins(model: RuleList, then: Table, now: Table, weights: RowWeights) -> list[Bins]:
    return [(model.deciding_rule(then), model.deciding_rule(now), model.rule_names)]


def _column_bins(
    model: Model, column: Column, then: Floats, now: Floats, weights: RowWeights
) -> Bins:
    tests = model.conditions_on(column)
    if not column.categories:
        cuts = [test.value for test in tests if isinstance(test.value, int | float)]
        return _number_bins(column, then, now, cuts, weights)
    n_categories = len(column.categories)
    known = then >= 0
    totals = np.bincount(then[known].astype(np.intp), weights.values[known], n_categories)
    # Rare categories are pooled only with those that the same rules list.
    sets = [] if column.ordinal else [test.codes for test in tests]
    keys: list[Any] = [
        (code,) if share >= LEAST_SHARE else (*(code in codes for codes in sets), None)
        for code, share in enumerate(totals / weights.total)
    ]
    numbers = {key: at for at, key in enumerate(dict.fromkeys(keys))}
    names = [
        "rare categories" if key[-1] is None else format_name(column.categories[key[0]])
        for key in numbers
    ]
    # `UNSEEN` is -1, and so takes the last entry.
    lookup = np.array([*map(numbers.get, keys), len(names), len(names) + 1])
    before, after = (
        lookup[np.nan_to_num(codes, nan=n_categories).astype(np.intp)] for codes in (then, now)
    )
    return before, after, [*names, "missing", "new categories"]


def _number_bins(
    column: Column, then: Floats, now: Floats, cuts: list[float], weights: RowWeights
) -> Bins:
    """Bin at the model's cuts and the earlier deciles, with sentinels and missing values apart."""
    amounts = column.read(then.astype(float))
    known, edges = np.isfinite(amounts), np.array(cuts, float)
    if known.any() and (column.kind != "date" or not cuts):
        own = _quantiles(amounts[known], weights.take(known))
        edges = np.append(
            edges, own if column.kind == "date" else _between_values(own, amounts[known])
        )
    edges = np.unique(edges)
    is_score = column.name == "score" and not cuts and (edges % 1).any()
    texts = [
        format_mean(edge, np.ptp(edges) / 10) if is_score else format_value(column, edge)
        for edge in edges
    ]
    names = [f"up to {text}" for text in texts[:1]] or ["present"]
    names += [f"over {low}, up to {high}" for low, high in pairwise(texts)]
    names += [f"over {text}" for text in texts[-1:]]

    def bins(values: Floats) -> NDArray[np.intp]:
        found = np.where(np.isnan(values), len(names), edges.searchsorted(values))
        for at, sentinel in enumerate(column.special, len(names) + 1):
            found[values == sentinel] = at
        return found

    sentinels = [f"the sentinel {format_value(column, value)}" for value in column.special]
    return bins(then), bins(now), [*names, "missing", *sentinels]


def _quantiles(amounts: Floats, weights: RowWeights) -> Floats:
    """Return the deciles. Where one value fills most, such as zero, the rest get quartiles too."""
    values, counts = np.unique(weights.quantile(amounts, DECILES), return_counts=True)
    rest = amounts != values[counts.argmax()]
    if counts.max() <= len(DECILES) / 2 or not rest.any():
        return values
    return np.union1d(values, weights.take(rest).quantile(amounts[rest], [0.25, 0.5, 0.75]))


def _between_values(edges: Floats, amounts: Floats) -> list[float]:
    """Move each edge to a round number well between its value and the next.

    If many rows sat on an edge, the least change in their value would show as a large shift.
    """
    values = np.unique(amounts)
    size = np.ptp(edges) or np.abs(edges).max()
    above = values.searchsorted(edges + ROUNDING * size, "right")
    moved = []
    for edge, at in zip(edges, above, strict=True):
        below = values.searchsorted(edge - ROUNDING * size)
        last_gap = edge - values[below - 1] if below else abs(edge) or 1.0
        gap = values[at] - edge if at < len(values) else last_gap
        moved.append(_core.roundest(edge + gap / 4, edge + 3 * gap / 4))
    return moved
