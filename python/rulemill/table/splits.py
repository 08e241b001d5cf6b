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


def deal_groups(
    strata: NDArray[Any], groups: Rows, n_folds: int, seed: int
) -> list[tuple[Rows, Rows]]:
    """Return folds that keep each group's rows together; groups are dealt by their mean stratum."""
    groups = np.unique(groups, return_inverse=True)[1]
    means = np.bincount(groups, strata) / np.bincount(groups)
    tested = (np.isin(groups, test) for _, test in deal_folds(means, n_folds, seed))
    return [(np.flatnonzero(~rows), np.flatnonzero(rows)) for rows in tested]


def forward_folds(
    times: NDArray[Any], n_folds: int, groups: Rows | None
) -> list[tuple[Rows, Rows]]:
    """Return folds that each test on a period and train on those before, less its groups."""
    shares = np.arange(1, n_folds + 1) / (n_folds + 1)
    periods = np.unique(np.quantile(times, shares, method="higher")).searchsorted(times, "right")
    folds = []
    for period in np.unique(periods)[1:]:
        train, test = periods < period, periods == period
        train &= True if groups is None else ~np.isin(groups, groups[test])
        folds.append((np.flatnonzero(train), np.flatnonzero(test)))
    return folds


def draw_groups(groups: Rows, share: float, rng: np.random.Generator) -> Rows:
    """Return the rows of a share of the groups."""
    chosen = draw_share(np.zeros(groups.max() + 1, np.intp), share, rng)
    return np.flatnonzero(np.isin(groups, chosen))


def draw_share(strata: NDArray[np.intp], share: float, rng: np.random.Generator) -> Rows:
    """Return a share of each stratum's rows, and at least one, in the table's order."""
    groups = np.split(shuffled_within(strata, rng), np.bincount(strata).cumsum())
    return np.sort(np.concatenate([rows[: math.ceil(share * len(rows))] for rows in groups]))
