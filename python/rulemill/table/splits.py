"""Random parts of a table's rows that keep each stratum's share, even a stratum of one row."""

import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Rows: TypeAlias = NDArray[np.intp]


def shuffled_within(strata: NDArray[Any], rng: np.random.Generator) -> Rows:
    """Return the rows in order of their stratum, which may be an amount, and randomly within it."""
    order = rng.permutation(len(strata))
    return order[strata[order].argsort(kind="stable")]


def deal_folds(strata: NDArray[Any], n_folds: int, seed: int) -> list[tuple[Rows, Rows]]:
    """Return the training and test rows of each fold."""
    folds = shuffled_within(strata, np.random.default_rng(seed)).argsort() % n_folds
    return [(np.flatnonzero(folds != at), np.flatnonzero(folds == at)) for at in np.unique(folds)]


def draw_share(strata: NDArray[np.intp], share: float, rng: np.random.Generator) -> Rows:
    """Return a share of each stratum's rows, and at least one, in the table's order."""
    groups = np.split(shuffled_within(strata, rng), np.bincount(strata).cumsum())
    return np.sort(np.concatenate([rows[: math.ceil(share * len(rows))] for rows in groups]))
