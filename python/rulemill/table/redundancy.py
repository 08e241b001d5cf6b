"""Columns that a learner should pass over: row numbers, and copies of another column."""

from collections.abc import Collection
from typing import Any

import numpy as np

from rulemill.table.columns import Column, Floats, Table, spread_rows

FEWEST_ROWS = 30
"""In a smaller table, a measurement can look like a row number, or like a copy, by chance."""
PROBE_ROWS = 512
NEIGHBOURS = 4
ROUNDING = 0.005
"""How far a copy may differ, in standard deviations: inches and rounded centimetres are copies."""


def row_numbers(table: Table) -> list[int]:
    """Return the columns of whole numbers that are all different and skip few.

    A row number is such a column, and so is a time axis. A measurement would repeat a value.
    """
    if not table.named or table.n_rows < FEWEST_ROWS or len(table.columns) == 1:
        return []
    return [
        at
        for at, column in enumerate(table.columns)
        if column.kind == "number" and _numbers_rows(column, table.values[at])
    ]


def _numbers_rows(column: Column, values: Floats) -> bool:
    if column.has_gaps or column.duration_unit or values[0] != np.floor(values[0]):
        return False
    for rows in (values[:FEWEST_ROWS], values[:PROBE_ROWS], values):
        ordered = np.sort(rows)
        if (ordered[1:] == ordered[:-1]).any() or (rows != np.floor(rows)).any():
            return False
    return bool(ordered[-1] - ordered[0] <= 4 * len(values))


def is_sorted_by(target: Floats, numbers: Floats, is_class: bool) -> bool:
    """Return whether rows were numbered after they had been sorted by the target.

    Classes then come in a few runs. Amounts only rise or only fall, and by erratic steps, which a
    steady trend does not.
    """
    steps = np.diff(target[np.argsort(numbers)])
    if is_class:
        shares = np.bincount(target.astype(np.intp)) / len(target)
        by_chance = len(target) * (1 - shares @ shares)
        return bool(np.count_nonzero(steps) <= len(shares) - 1 + by_chance / 20)
    is_monotone = (steps >= 0).all() or (steps <= 0).all()
    return bool(is_monotone and np.abs(np.diff(steps)).sum() > np.abs(steps).sum() / 2)


def copies(
    table: Table, preferred: Collection[int] = (), unused: Collection[int] = ()
) -> list[int]:
    """Return the columns that repeat another in other units, or under other category names.

    Of each set of copies the first is left, as are all that are `preferred`. An `unused` column
    stands in for no other.
    """
    if table.n_rows < FEWEST_ROWS:
        return []
    probe = spread_rows(table.n_rows, PROBE_ROWS)
    shapes = _shapes(table, range(len(table.columns)), probe)
    # Copies have the same projection, up to its sign, so sorting by it brings them together.
    order = np.argsort(np.abs(shapes @ np.cos(np.arange(shapes.shape[1]) ** 2.0)), kind="stable")
    shapes, original = shapes[order], list(range(len(order)))
    for offset in range(1, min(NEIGHBOURS + 1, len(order))):
        likeness = np.abs(np.einsum("ij,ij->i", shapes[:-offset], shapes[offset:]))
        for at in np.flatnonzero(likeness > (1 - ROUNDING**2) * shapes.shape[1]):
            pair = {original[order[at]], original[order[at + offset]]}
            kept, *others = sorted(pair, key=lambda it: (it not in preferred, it in unused, it))
            if others and _is_copy(table, kept, others[0]):
                original = [kept if it == others[0] else it for it in original]
    return [at for at, kept in enumerate(original) if at != kept and at not in preferred]


def _is_copy(table: Table, first: int, second: int) -> bool:
    pair = table.columns[first], table.columns[second]
    if not np.array_equal(np.isnan(table.values[first]), np.isnan(table.values[second])):
        return False
    if any(len(column.categories) > 2 for column in pair):
        one, other = (_by_appearance(table.values[at]) for at in (first, second))
        are_categories = all(column.categories for column in pair)
        return are_categories and np.array_equal(one, other, equal_nan=True)
    if (pair[0].kind == "date") != (pair[1].kind == "date"):
        return False
    one, other = _shapes(table, (first, second), slice(None))
    # Far values inflate a standard deviation, so the bulk of the rows sets the tolerance.
    tolerance = ROUNDING * np.median(np.abs(one - np.median(one))) + 1e-6
    return bool(np.abs(one - np.sign(one @ other) * other).max() <= 3 * tolerance)


def _shapes(table: Table, positions: Collection[int], rows: Any) -> Floats:
    """Return some rows of each column, standardised, and zero where they are not finite."""
    shapes = np.array(
        [
            table.values[at][rows]
            if not table.columns[at].categories
            else _by_appearance(table.values[at][rows])
            for at in positions
        ],
        np.float64,
    )
    finite = np.isfinite(shapes)
    shapes[~finite] = 0
    shapes /= np.abs(shapes).max(axis=1, keepdims=True).clip(min=1e-300)
    shapes -= shapes.sum(axis=1, keepdims=True) / finite.sum(axis=1, keepdims=True).clip(min=1)
    shapes *= finite
    return shapes / np.sqrt(np.square(shapes).mean(axis=1, keepdims=True)).clip(min=1e-12)


def _by_appearance(codes: Floats) -> Floats:
    """Return each category as the first row that has it, which no renaming changes."""
    _, first, which = np.unique(codes, return_index=True, return_inverse=True)
    return np.where(np.isnan(codes), np.nan, first[which])
