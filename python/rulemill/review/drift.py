"""The population stability index of a model's score and of each column that it reads."""

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rulemill.model import Model, RuleEnsemble, RuleList
from rulemill.model.formatting import distinct, format_mean, format_name, format_value, percent
from rulemill.model.terms import inputs_of
from rulemill.review.rows import FEWEST_ROWS, read_used, rule_names
from rulemill.table import Column, Floats
from rulemill.table.cells import numbers_to_floats

LEVELS = {0.25: "large", 0.1: "moderate", 0.0: "slight"}
"""The customary reading of an index."""
DECILES = np.arange(1, 10) / 10
LEAST_SHARE = 0.02
"""Rarer categories share a bin, since many thin bins add up to an index by chance alone."""

Bins = tuple[NDArray[np.intp], NDArray[np.intp], list[str]]
"""Each earlier row's bin, each later row's, and the bins' names."""


def drift(model: Model, X_then: Any, X_now: Any) -> pd.DataFrame:
    """Return the frame that `Model.drift` describes."""
    then, now = read_used(model, X_then), read_used(model, X_now)
    if not (then.n_rows and now.n_rows):
        raise ValueError(f"{'X_now' if then.n_rows else 'X_then'} has no rows")
    binnings = [_score_bins(model, then, now)]
    for column in model.used_columns:
        at = model.columns.index(column)
        values = numbers_to_floats(then.values[at]), numbers_to_floats(now.values[at])
        parts = [it for it in inputs_of(model.terms) if it.cycle and it.origin == column]
        # Dates move on by nature, so one that is read only through its calendar counts by that.
        own = [_column_bins(model, column, *values)] * (
            not parts or column in inputs_of(model.terms)
        )
        binnings.append(own + [_column_bins(model, it, *map(it.read, values)) for it in parts])
    rows = [max(map(_compare, each)) for each in binnings]
    names = distinct(["score", *(column.name for column in model.used_columns)])
    frame = pd.DataFrame(rows, pd.Index(names, name="column"), ["psi", "largest_change"])
    levels = [next(name for least, name in LEVELS.items() if it >= least) for it in frame["psi"]]
    frame.insert(1, "shift", levels)
    return frame


def _compare(bins: Bins) -> tuple[float, str]:
    """Return the index, and in words the bin that moved most."""
    *rows, names = bins
    counts = np.array([np.bincount(it, minlength=len(names)) for it in rows])
    sizes = counts.sum(axis=1, keepdims=True)
    # An empty bin counts as half a row of the larger table, which keeps the logarithm finite.
    then, now = (counts / sizes).clip(0.5 / sizes.max())
    parts = (now - then) * np.log(now / then)
    most = np.argmax(np.abs(now - then) * (counts.sum(axis=0) >= FEWEST_ROWS))
    shares = " to ".join(map(percent, (counts / sizes)[:, most]))
    return float(parts.sum()), f"{names[most]}: {shares}" if parts.any() else ""


def _score_bins(model: Model, then: Any, now: Any) -> list[Bins]:
    if isinstance(model, RuleList):
        return [(model.deciding_rule(then), model.deciding_rule(now), rule_names(model))]
    assert isinstance(model, RuleEnsemble)
    score = getattr(model, "points", lambda X: model.link_function.identify(model.scores(X).T))
    pairs = zip(np.atleast_2d(score(then)), np.atleast_2d(score(now)), strict=True)
    return [_number_bins(Column("score", "number"), *pair, []) for pair in pairs]


def _column_bins(model: Model, column: Column, then: Floats, now: Floats) -> Bins:
    tests = [it for term in model.terms for it in term.conditions if it.column == column]
    if not column.categories:
        cuts = [it.value for it in tests if isinstance(it.value, int | float)]
        return _number_bins(column, then, now, cuts)
    n_categories = len(column.categories)
    shares = np.bincount(then[then >= 0].astype(np.intp), minlength=n_categories) / len(then)
    # Rare categories are pooled only with those that the same rules list.
    sets = [] if column.ordinal else [test.codes for test in tests]
    keys: list[Any] = [
        (code,) if share >= LEAST_SHARE else (*(code in codes for codes in sets), None)
        for code, share in enumerate(shares)
    ]
    numbers = {key: at for at, key in enumerate(dict.fromkeys(keys))}
    names = [
        "rare categories" if key[-1] is None else format_name(column.categories[key[0]])
        for key in numbers
    ]
    # `UNSEEN` is -1, and so takes the last entry.
    lookup = np.array([*map(numbers.get, keys), len(names), len(names) + 1])
    before, after = (
        lookup[np.nan_to_num(it, nan=n_categories).astype(np.intp)] for it in (then, now)
    )
    return before, after, [*names, "missing", "new categories"]


def _number_bins(column: Column, then: Floats, now: Floats, cuts: list[float]) -> Bins:
    """Bin at the model's cuts and the earlier deciles, with each code and the gaps apart."""
    amounts = column.read(then.astype(float))
    amounts = amounts[np.isfinite(amounts)]
    edges = np.array(cuts, float)
    if len(amounts) and (column.kind != "date" or not cuts):
        deciles = np.quantile(amounts, DECILES, method="lower")
        values, counts = np.unique(deciles, return_counts=True)
        # Where one value fills several deciles, such as zero, the other values get their own.
        if counts.max() > len(DECILES) / 2 and len(
            rest := amounts[amounts != values[counts.argmax()]]
        ):
            quartiles = np.quantile(rest, [0.25, 0.5, 0.75], method="lower")
            deciles = np.append(deciles, quartiles)
        edges = np.append(edges, deciles)
    edges = np.unique(edges)
    is_score = column.name == "score" and not cuts and (edges % 1).any()
    texts = [
        format_mean(it, np.ptp(edges) / 10) if is_score else format_value(column, it)
        for it in edges
    ]
    names = [f"up to {it}" for it in texts[:1]] or ["present"]
    names += [f"over {low}, up to {high}" for low, high in pairwise(texts)]
    names += [f"over {it}" for it in texts[-1:]]

    def bins(values: Floats) -> NDArray[np.intp]:
        found = np.where(np.isnan(values), len(names), edges.searchsorted(values))
        for at, code in enumerate(column.special, len(names) + 1):
            found[values == code] = at
        return found

    codes = [f"the code {format_value(column, code)}" for code in column.special]
    return bins(then), bins(now), [*names, "missing", *codes]
