"""Training and test rows. A trial's split depends on the seed and its number, and nothing else."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd

from rulemill._checks import check_number
from rulemill.evaluate.datasets import Dataset
from rulemill.table.splits import Rows, shuffled_within

Splitter: TypeAlias = Callable[[Dataset, int, int], tuple[Rows, Rows]]
"""Takes a data set, a trial's number and the seed; returns positions to train and to test on."""


@dataclass(frozen=True)
class Holdout:
    """A new random split in each trial, which keeps the classes' shares.

    Attributes
    ----------
    test_size : float, default=0.2
        The share of rows to test on.
    """

    test_size: float = 0.2

    def __post_init__(self) -> None:
        check_number("test_size", self.test_size, 0, 0.99, above=True)

    def __call__(self, dataset: Dataset, trial: int, seed: int) -> tuple[Rows, Rows]:
        """Return the training and the test rows."""
        rng = np.random.default_rng([seed, trial])
        labels = dataset.y.iloc[:, 0] if dataset.task == "survival" else dataset.y
        strata = np.zeros(len(labels)) if dataset.task == "regression" else pd.factorize(labels)[0]
        order = shuffled_within(strata, rng)
        # Evenly spaced picks along the classes; unlike scikit-learn's, they allow a class of one.
        steps = np.floor(np.arange(len(order) + 1) * self.test_size + rng.random())
        tested = np.diff(steps) > 0
        return np.sort(order[~tested]), np.sort(order[tested])


@dataclass(frozen=True)
class Halves:
    """Trials 0 and 1 swap two disjoint halves, trials 2 and 3 two others, and so on.

    Stability is then measured within each pair, between models that shared no row.
    """

    def __call__(self, dataset: Dataset, trial: int, seed: int) -> tuple[Rows, Rows]:
        """Return the training and the test rows."""
        first, second = Holdout(0.5)(dataset, trial // 2, seed)
        return (second, first) if trial % 2 else (first, second)
