"""How much a model beats a constant, how large it is, and how far two sets of rules agree."""

from collections.abc import Collection, Hashable, Mapping
from collections.abc import Set as AbstractSet
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from rulemill.evaluate.rules import Clause, Rule
from rulemill.table import Floats, read_table


def predictivity(y_train: Any, y: Any, predicted: Any, *, regression: bool) -> float:
    """Return the share of a constant's error that a model removes, or NaN if there is none.

    The constant is the training rows' mean or commonest class, and error is squared or 0/1.
    """
    y, predicted = np.asarray(y), np.ravel(predicted)
    if regression:
        error, naive = np.mean((y - predicted) ** 2), np.mean((y - np.mean(y_train)) ** 2)
    else:
        error, naive = np.mean(y != predicted), np.mean(y != pd.Series(y_train).mode().iloc[0])
    return float(1 - error / naive) if naive else np.nan


def size_measures(rules: Collection[Rule]) -> dict[str, float]:
    """Return the number of rules, of conditions, and of conditions per rule."""
    conditions = sum(map(len, rules))
    return {
        "rules": len(rules),
        "conditions": conditions,
        "conditions_per_rule": conditions / max(len(rules), 1),
    }


def dice(first: AbstractSet[Hashable], second: AbstractSet[Hashable]) -> float:
    """Return the Dice-Sorensen overlap of two sets of rules: ``2 * shared / (size + size)``.

    Two empty sets score 0.
    """
    return 2 * len(first & second) / max(len(first) + len(second), 1)


def cuts_to_deciles(rules: Collection[Rule], X: pd.DataFrame) -> list[Rule]:
    """Return rules with each cut replaced by the number, 1 to 9, of its nearest decile in `X`."""
    cut_columns = {clause.column for rule in rules for clause in rule if _is_cut(clause)}
    deciles = {name: _deciles(X[[name]]) for name in cut_columns.intersection(X.columns)}
    return [frozenset(_snap(clause, deciles) for clause in rule) for rule in rules]


def _is_cut(clause: Clause) -> bool:
    return clause.operator in ("<", "<=", ">", ">=") and isinstance(clause.value, Real)


def _deciles(column: pd.DataFrame) -> Floats:
    values = read_table(column).values[0]
    return np.quantile(values[np.isfinite(values)], np.arange(1, 10) / 10)


def _snap(clause: Clause, deciles: Mapping[str, Floats]) -> Clause:
    if not _is_cut(clause) or clause.column not in deciles:
        return clause
    return clause._replace(value=1 + int(np.abs(deciles[clause.column] - clause.value).argmin()))
