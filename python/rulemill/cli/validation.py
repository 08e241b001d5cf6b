"""The cross-validated score that `rulemill fit` prints."""

import warnings
from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier

from rulemill.batch import fit_many
from rulemill.batch.jobs import Layout
from rulemill.cli.messages import describe
from rulemill.measures.metrics import classification_measures, regression_measures
from rulemill.table.groups import Columns, group_rows
from rulemill.table.splits import deal_folds
from rulemill.table.vectors import read_labels, read_numbers

Folds = list[tuple[NDArray[np.intp], NDArray[np.intp]]]


def cross_validate(
    estimator: Any, columns: Columns, layout: Layout, n_folds: int
) -> dict[Hashable, str]:
    """Return, for each group, a line with the score of its pooled out-of-fold predictions."""
    target = layout.targets[0]
    groups = group_rows(columns, layout.by)

    def split(rows: NDArray[np.intp]) -> Folds:
        y = columns.vector(target).values[rows]
        folds = deal_folds(
            y.astype(str) if y.dtype == object else y, n_folds, estimator.random_state
        )
        return [(rows[train], rows[test]) for train, test in folds]

    def training_sets() -> Iterator[Any]:
        for key, rows in groups.items():
            for fold, (train, _) in enumerate(split(rows)):
                yield (key, fold), layout.arguments(columns.take(train), target)

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # a fold's rare category is no news about the model
        fits = fit_many(estimator, training_sets(), n_jobs=estimator.n_jobs)
        lines = {}
        for key, rows in groups.items():
            folds = split(rows)
            errors = [fits.errors[key, at] for at in range(len(folds)) if (key, at) in fits.errors]
            if errors:
                lines[key] = f"No cross-validated score: in one fold, {describe(errors[0])}"
                continue
            held_out = [(fits.models[key, at], test) for at, (_, test) in enumerate(folds)]
            score = _score(held_out, columns, layout, is_classifier(estimator))
            lines[key] = f"Cross-validated ({len(folds)} folds): {score}"
    return lines


def _score(held_out: list[Any], columns: Columns, layout: Layout, classify: bool) -> str:
    rows = np.concatenate([test for _, test in held_out])
    _, y, weights = layout.arguments(columns.take(rows), layout.targets[0])
    weights = None if weights is None else read_numbers(weights, "the weights")
    predicted = np.concatenate([model.predict(columns.take(test)) for model, test in held_out])
    if not classify:
        found = regression_measures(read_numbers(y.values, "the target"), predicted, weights)
        rmse = np.format_float_positional(found["rmse"], 4, False, False, "-")
        return f"R2 {found['r2']:.3f}, RMSE {rmse}"
    classes, codes = read_labels(y.values, "the target")
    totals, shares = np.bincount(codes, weights), None
    if len(classes) == 2:
        shares = np.concatenate([model.predict_proba(columns.take(t)) for model, t in held_out])
    found = classification_measures(classes[codes], predicted, shares, classes, weights=weights)
    line = (
        f"accuracy {found['accuracy']:.3f} (the largest class is {totals.max() / totals.sum():.3f})"
    )
    return line if shares is None else f"{line}, AUC {found['auc']:.3f}"
