"""Tell a table that was grouped, with counts as its weights, from a weighted sample."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulemill.table.columns import Floats, Table

PLAIN_Z = 3.0
MOST_ADDED_ROWS = 200_000


def are_counts(table: Table, target: NDArray[Any], weights: Floats) -> bool:
    """Return whether whole weights count rows, as frequency weights do.

    In a sample, rows with equal inputs share their target at least as often as any two rows do. In
    a grouped table they were merged, so those left share it plainly less often, or never.
    """
    if (weights != np.floor(weights)).any() or weights.max() == 1:
        return False
    cells = _cells(table)
    shared = np.bincount(cells)[cells] > 1
    if not shared.any():
        return False
    cells, outcomes = cells[shared], np.unique(target[shared], return_inverse=True)[1]
    sizes = np.bincount(cells).astype(np.float64)
    alike = np.unique(cells * len(cells) + outcomes, return_counts=True)[1]
    matches, pairs = (alike @ (alike - 1)) / 2, (sizes @ (sizes - 1)) / 2
    totals = np.bincount(outcomes)
    # The chance that two rows match, drawn without replacement: zero if all targets differ.
    two = (totals @ (totals - 1.0)) / (len(cells) * (len(cells) - 1.0))
    if two == 0 or two == 1:
        return False
    if matches == 0 and 2 * len(cells) >= table.n_rows and totals.min() > 1:
        return True
    three = np.sum((totals / len(cells)) ** 3) - np.sum((totals / len(cells)) ** 2) ** 2
    variance = pairs * two * (1 - two) + (sizes * (sizes - 1) * (sizes - 2)).sum() * max(three, 0)
    return bool(pairs * two - matches >= PLAIN_Z * math.sqrt(variance))


def repeats_for(counts: Floats) -> NDArray[np.intp]:
    """Return how often to repeat each row: its count, or a share of that if they are many."""
    return np.ceil(counts * min(1.0, MOST_ADDED_ROWS / counts.sum())).astype(np.intp)


def _cells(table: Table) -> NDArray[np.intp]:
    """Return a number for each row, the same for rows with equal inputs."""
    cells = np.zeros(table.n_rows, np.intp)
    for values in table.values:
        codes = np.unique(values, return_inverse=True)[1]
        distinct, cells = np.unique(cells * table.n_rows + codes, return_inverse=True)
        if len(distinct) == table.n_rows:
            break
    return cells
