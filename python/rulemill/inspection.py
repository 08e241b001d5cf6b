"""What the training rows show before and after a fit, each finding with its note for the printout.

Naming a column in `monotone`, `required_rules` or `cuts` keeps it as it is, whatever is found.
"""

from collections.abc import Collection
from dataclasses import replace
from typing import TypeVar

import numpy as np

from rulemill import _core
from rulemill.errors import LeakWarning, warn
from rulemill.model import Model
from rulemill.model.formatting import format_name
from rulemill.table import Column, Floats
from rulemill.table.columns import spread_rows
from rulemill.table.lifetimes import events_and_times, is_lifetimes
from rulemill.table.redundancy import copies, is_sorted_by, row_numbers
from rulemill.training import Training

_Model = TypeVar("_Model", bound=Model)

LEAK_ROWS = 4096
LEAK_BINS = 50
LUCKY_ROWS = 50
"""So few rows can all be told apart by luck, and somewhat more need a closer fit."""
UNEXPLAINED_CLASS, UNEXPLAINED_RANK = 0.1, 0.02
"""A column gives the target away if it leaves less than this share of the variance of a class, or
of an amount's ranks."""


def inspected(training: Training, wanted: Collection[str] = ()) -> Training:
    """Return the training data with redundant columns ignored, and any groups of rows known.

    Columns that are `wanted` by name stay as they are.
    """
    names = [column.name for column in training.table.columns]
    kept = {at for at, name in enumerate(names) if name in wanted or name in training.cuts}
    kept.update(training.reserved)
    training = _without_redundant_columns(training, kept)
    if training.groups is None:
        training = _with_key(training, kept)
    ignored = {names[at] for at in training.ignored}
    return replace(
        training, parts=tuple(it for it in training.parts if it.origin.name not in ignored)
    )


def _without_redundant_columns(training: Training, kept: set[int]) -> Training:
    table, is_class = training.table, training.classes is not None
    numbering = [at for at in row_numbers(table) if at not in kept]
    leaking = [
        at for at in numbering if is_sorted_by(training.magnitudes, table.values[at], is_class)
    ]
    notes = [
        f"Not used, as it only numbers the rows: {format_name(table.columns[at].name)}."
        for at in leaking
    ]
    ignored = {*(training.ignored - kept), *leaking, *copies(table, kept, leaking)}
    # A count that starts near zero is seldom more than a row number, as a year is.
    doubtful = frozenset(at for at in numbering if table.values[at].min() <= table.n_rows)
    return replace(
        training, ignored=frozenset(ignored), doubtful=doubtful, notes=(*training.notes, *notes)
    )


def _with_key(training: Training, kept: set[int]) -> Training:
    """Return the training data grouped by a key among its columns, which is then a category."""
    table = training.table
    usable = [at for at in range(len(table.columns)) if at not in training.ignored]
    kinds = [
        "other" if at in kept or it.ordinal or it.special or it.duration_unit else it.kind
        for at in usable
        for it in [table.columns[at]]
    ]
    values = table.values if not training.ignored else [table.values[at] for at in usable]
    found = _core.find_key(values, kinds, training.magnitudes, training.order)
    if found is None:
        return training
    key = usable[found]
    column, (labels, groups) = table.columns[key], np.unique(table.values[key], return_inverse=True)
    if column.kind == "number":
        columns, values = list(table.columns), list(table.values)
        columns[key] = Column(column.name, "category", tuple(map(int, labels)), column.has_gaps)
        values[key] = groups.astype(np.float64)
        table = replace(table, columns=tuple(columns), values=values)
    note = (
        f"Rows with the same {format_name(column.name)} were not counted as independent; "
        f"there are {len(labels):,} such groups."
    )
    return replace(
        training,
        table=table,
        groups=groups.astype(np.uint32),
        key=key,
        notes=(*training.notes, note),
    )


def without_gross_errors(training: Training, gap: float) -> Training:
    """Return the rows less those whose target lies beyond a `gap` that no column explains.

    Winsorising keeps such a value from making a term, but it would still move the mean.
    """
    table, y = training.table, training.y
    errors = _core.gross_errors(table.values, [it.is_ordered for it in table.columns], y, gap)
    if not errors:
        return training
    counted = "1 target was" if len(errors) == 1 else f"{len(errors):,} targets were"
    note = f"{counted} far from all others, for no reason that a column gives, and left out."
    training = training.take(np.delete(np.arange(len(y)), errors))
    return replace(training, notes=(*training.notes, note))


def with_leak_named(model: _Model, training: Training) -> _Model:
    """Warn, and say in the printout, if the model's chief column all but gives the target away."""
    if not model.terms:
        return model
    at = int(model.column_importances().argmax())
    rows = training.order[spread_rows(training.table.n_rows, LEAK_ROWS)]
    values, y, column = training.table.values[at][rows], training.y[rows], model.columns[at]
    outcomes = events_and_times(y) if is_lifetimes(y) else (y,)
    bins = _bins(values) if column.is_ordered else np.nan_to_num(values + 1).astype(np.intp)
    if not any(_determines(bins, outcome) for outcome in outcomes):
        return model
    message = (
        f"{format_name(column.name)} all but gives the target away; check that it is known "
        "before the outcome is"
    )
    warn(LeakWarning(f"the column {message}"))
    return replace(model, notes=(*model.notes, f"The column {message}."))


def _ranks(values: Floats) -> Floats:
    """Return the share of values below each, counting half of its ties. NaN ranks last."""
    ordered = np.sort(values)
    return (ordered.searchsorted(values) + ordered.searchsorted(values, "right")) / (
        2 * len(values)
    )


def _bins(values: Floats) -> np.ndarray:
    count = min(LEAK_BINS, len(values) // 4)
    return np.where(np.isnan(values), 0, 1 + _ranks(values) * count).astype(np.intp)


def _determines(bins: np.ndarray, outcome: np.ndarray) -> bool:
    """Return whether bins leave hardly any of an outcome's variance, allowing for their number."""
    sizes, n_rows = np.bincount(bins).clip(min=1), len(bins)
    if outcome.dtype.kind == "f":
        ranks, most = _ranks(outcome) - 0.5, UNEXPLAINED_RANK
        total = ranks @ ranks
        within = total - np.sum(np.bincount(bins, ranks) ** 2 / sizes)
    else:  # Gini's impurity is the variance of a class.
        codes, most = outcome.astype(np.intp), UNEXPLAINED_CLASS
        counts = np.bincount(codes * len(sizes) + bins, minlength=(codes.max() + 1) * len(sizes))
        counts = counts.reshape(-1, len(sizes))
        total = n_rows - np.sum(counts.sum(axis=1) ** 2) / n_rows
        within = n_rows - np.sum(counts**2 / sizes)
    most *= 1 - LUCKY_ROWS / n_rows
    return bool(within * (n_rows - 1) < most * total * (n_rows - len(np.unique(bins))))
