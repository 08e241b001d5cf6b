"""Grow a forest if it is not fitted yet, and count its rules."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import chain, zip_longest
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from rulemill import _core
from rulemill.model import Condition, conjoin
from rulemill.problem import Response
from rulemill.sr4fit.forests import boosters, scikit
from rulemill.sr4fit.forests.axes import Axis, encode
from rulemill.sr4fit.forests.parameters import names_categories, restate
from rulemill.sr4fit.forests.trees import Conditions, Tree
from rulemill.sr4fit.settings import Settings
from rulemill.table import Column, Floats, Table, roundest_cut
from rulemill.training import Training, class_factors

_READERS = {"xgboost": boosters.read_xgboost, "lightgbm": boosters.read_lightgbm}


def forest_rules(
    forest: Any, training: Training, response: Response, settings: Settings
) -> list[Conditions]:
    """Return a forest's rules, the most frequent first: its leaves as published, else all nodes."""
    table = training.table
    inputs = [at for at in range(len(table.columns)) if at not in training.reserved]
    forest = forest.estimator if isinstance(forest, FrozenEstimator) else forest
    if is_fitted := _is_fitted(forest):
        trees = list(read_trees(forest, fitted_axes(forest, table, inputs)))
    else:
        trees = _grow(forest, training, inputs, response, settings)
    counts = Counter(
        rule
        for tree in trees
        for node, rule in tree.rules(settings.max_conditions)
        if settings.method != "published" or tree.left[node] < 0
    )
    shorten, median = _cut_shortener(table), cache(table.median)
    positions = {column.name: at for at, column in enumerate(table.columns)}
    reserved = [table.columns[at] for at in training.reserved]
    tidied: Counter[Conditions] = Counter()
    for rule, count in counts.items():
        ordered = sorted(
            map(shorten, rule) if is_fitted else rule, key=lambda it: positions[it.column.name]
        )
        # Rules that differ only in missing values that training never had are one rule.
        routed = conjoin(
            it if it.column.has_gaps else it.with_gaps_as(median(positions[it.column.name]))
            for it in ordered
        )
        if routed and all(part.column not in reserved for part in routed):
            tidied[routed] += count
    return [rule for rule, _ in tidied.most_common()]


def _cut_shortener(table: Table) -> Callable[[Condition], Condition]:
    """Return a function that moves a cut to the roundest number that splits the rows as it does."""

    @cache
    def distinct(column: Column) -> Floats:
        values = table.values[table.columns.index(column)]
        return np.unique(np.append(values[np.isfinite(values)], [-np.inf, np.inf]))

    @cache
    def shorten(condition: Condition) -> Condition:
        if not isinstance(condition.value, float):
            return condition
        values = distinct(condition.column)
        above = values.searchsorted(condition.value, "right")
        low, high = values[above - 1 : above + 1].tolist()
        return replace(condition, value=roundest_cut(condition.column, low, high))

    return shorten


def read_trees(forest: Any, axes: Sequence[Axis]) -> Iterator[Tree]:
    """Yield the trees of a fitted forest whose inputs were `axes`."""
    return _READERS.get(_library(forest), scikit.read_trees)(forest, axes)


def fitted_axes(forest: Any, table: Table, inputs: Sequence[int]) -> list[Axis]:
    """Match a fitted forest's inputs to the table's columns: by name if both have names."""
    count, names = _inputs_of(forest)
    if names is not None and table.named:
        # LightGBM writes each space in a name as an underscore.
        columns = {column.name.replace(" ", "_"): at for at, column in enumerate(table.columns)}
        columns.update((column.name, at) for at, column in enumerate(table.columns))
        absent = [name for name in names if name not in columns]
        if absent:
            raise ValueError(f"the forest was fitted on columns that X lacks: {str(absent)[1:-1]}")
        return [Axis.of(table, columns[name]) for name in names]
    if count not in (len(table.columns), len(inputs)):
        raise ValueError(
            f"the forest was fitted on {count} columns, but X has {len(table.columns)}"
        )
    return [Axis.of(table, at) for at in (inputs if count == len(inputs) else range(count))]


def _library(forest: Any) -> str:
    homes = (kind.__module__.partition(".")[0] for kind in type(forest).__mro__)
    return next((home for home in homes if home in _READERS), "sklearn")


def _inputs_of(forest: Any) -> tuple[int, list[str] | None]:
    if _library(forest) == "lightgbm":
        names = getattr(forest, "booster_", forest).feature_name()
        return len(names), None if names == [f"Column_{at}" for at in range(len(names))] else names
    if hasattr(forest, "num_features"):
        return forest.num_features(), forest.feature_names
    names = getattr(forest, "feature_names_in_", None)
    return forest.n_features_in_, None if names is None else [str(name) for name in names]


def _is_fitted(forest: Any) -> bool:
    if _library(forest) in _READERS and type(forest).__name__ == "Booster":
        return True
    if isinstance(forest, type) or not hasattr(forest, "get_params"):
        raise TypeError(
            f"forest must be a tree ensemble of scikit-learn, XGBoost or LightGBM, not {forest!r}"
        )
    try:
        check_is_fitted(forest)
    except NotFittedError:
        return False
    return True


def _grow(
    forest: Any, training: Training, inputs: Sequence[int], response: Response, settings: Settings
) -> list[Tree]:
    table = training.table
    if is_classifier(forest) and training.classes is None:
        raise TypeError("forest is a classifier, but the target is a number; pass a regressor")
    own = forest.get_params(deep=False)
    is_booster = _library(forest) in _READERS
    X, axes = encode(
        table,
        inputs,
        takes_gaps=is_booster or get_tags(forest).input_tags.allow_nan,
        takes_categories=is_booster or names_categories(own),
    )
    unset = {"random_state": settings.seed, "n_jobs": settings.threads}
    changes = restate(own, [table.columns[at].name for at in inputs], axes)
    changes |= {name: value for name, value in unset.items() if own.get(name, value) is None}
    weights, residuals = _core.null_residuals(response)
    if isinstance(own.get("class_weight"), Mapping) and training.classes is not None:
        factors = class_factors(own["class_weight"], training.classes, training.y, weights)
        weights = factors[training.y] * (1.0 if weights is None else weights)
        changes["class_weight"] = None
    if _library(forest) == "xgboost":
        changes["enable_categorical"] = True
        if groups := changes.get("interaction_constraints"):
            changes["interaction_constraints"] = str(groups)  # in a list it would look for names
    if _library(forest) == "lightgbm" and not {"verbose", "verbosity"} & own.keys():
        changes["verbose"] = -1

    targets = residuals
    if is_classifier(forest):
        is_split = len(residuals) > 1 and settings.method == "published"
        targets = (
            [response.values == code for code in range(len(residuals))]
            if is_split
            else [response.values]
        )
    options = {} if weights is None else {"sample_weight": weights}
    # Single precision drops the last digits, which are all that a change of unit can move.
    dtype = np.int64 if is_classifier(forest) else np.float32
    grown = [
        clone(forest).set_params(**changes).fit(X, y.astype(dtype), **options) for y in targets
    ]
    # Taking turns gives each class its share of equally frequent rules.
    turns = zip_longest(*(read_trees(each, axes) for each in grown))
    return [tree for tree in chain.from_iterable(turns) if tree is not None]
