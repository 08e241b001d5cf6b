"""Folds that respect people and time, and an estimator's score on them."""

from collections.abc import Sequence
from copy import copy
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier
from sklearn.model_selection import check_cv
from sklearn.utils.validation import has_fit_parameter

from rulemill._checks import check_integer
from rulemill.errors import InputError, Parameter, held_warnings
from rulemill.measures.estimands import Predictions, predictions
from rulemill.measures.metrics import classification_measures
from rulemill.table import Table, read_table
from rulemill.table.columns import lower_median
from rulemill.table.groups import read_groups
from rulemill.table.lifetimes import signed_times
from rulemill.table.sources import open_source
from rulemill.table.splits import Rows, deal_folds, deal_groups, forward_folds
from rulemill.table.vectors import match_labels, read_labels, read_vector
from rulemill.training import read_weights

Folds: TypeAlias = list[tuple[Rows, Rows]]
AMPLE_ROWS = 500_000
AMPLE_EVENTS = 50_000


class Data:
    """The arguments of `fit`, read once so that parts of them can be taken.

    Attributes
    ----------
    strata : ndarray
        Each row's class, or whether it had its event; otherwise zeros.
    groups : ndarray or None
        A number for each row's group.
    """

    def __init__(self, estimator: Any, X: Any, y: Any, weights: Any, groups: Any = None) -> None:
        self.X = X if isinstance(X, Table) else open_source(X)
        self.n_rows = self.X.n_rows
        self.weights = read_weights(weights, self.n_rows)
        self.groups = None if groups is None else read_groups(groups, self.n_rows)
        self._fit_takes_groups = has_fit_parameter(estimator, "groups")
        self.classes: NDArray[Any] | None = None
        if is_classifier(estimator):
            self.y = read_vector(y, "the target y", self.n_rows)
            self.classes, self.strata = read_labels(self.y, "the target y")
        else:
            self.y = estimator._estimand().read(y, self.n_rows)
            self.strata = estimator._estimand().strata(self.y)

    def take(self, rows: Rows) -> tuple[Any, Any, Any]:
        """Return the `X`, `y` and `sample_weight` of some rows."""
        return self.X.take(rows), self.y[rows], None if self.weights is None else self.weights[rows]

    def to_fit(self, rows: Rows) -> tuple[Any, ...]:
        """Return the arguments of `fit` for some rows: with their groups, if it takes those."""
        if self.groups is None or not self._fit_takes_groups:
            return self.take(rows)
        return *self.take(rows), self.groups[rows]

    def ample_rows(self, seed: int) -> Rows | None:
        """Return a random part of very many rows, on which a small model scores as on them all."""
        if self.n_rows <= 2 * AMPLE_ROWS:
            return None
        outcomes: Any = self.y if self.classes is None and not self.y.dtype.names else self.strata
        events = int(np.count_nonzero(outcomes != lower_median(outcomes)))
        share = max(AMPLE_ROWS / self.n_rows, AMPLE_EVENTS / max(events, 1))
        # Spawn a new stream, since the user may have simulated a column from the same seed.
        drawn = np.random.default_rng(seed).spawn(1)[0].random(self.n_rows) < share
        return np.flatnonzero(drawn) if share < 0.5 else None

    def folds(self, cv: Any, seed: int, times: Any = None, *, evenly: bool = True) -> Folds:
        """Return the folds of a splitter or, for a number, shuffled ones that keep groups whole.

        Given `times`, each fold is instead tested on the period after that which it trains on.
        Folds that are dealt `evenly` share out amounts and times, and so hardly differ by the seed.
        """
        amounts = signed_times(self.y) if self.y.dtype.names else self.y
        order = amounts if self.classes is None else self.strata
        if not isinstance(cv, int | np.integer):
            if times is not None:
                raise InputError(Parameter("time"), " needs a number of folds, and no splitter")
            target = self.strata if self.y.dtype.names else order
            return list(check_cv(cv).split(np.arange(self.n_rows), target, self.groups))
        n_folds = check_integer("cv", cv, 2, 100_000)
        if times is not None:
            folds = forward_folds(_read_times(times, self.n_rows), n_folds, self.groups)
        elif self.groups is not None:
            folds = deal_groups(order if evenly else 0 * self.strata, self.groups, n_folds, seed)
        else:
            folds = deal_folds(order if evenly else self.strata, n_folds, seed)
        if not (folds := [(train, test) for train, test in folds if len(train) and len(test)]):
            raise ValueError("the rows have too few groups or times to leave any out")
        return folds


class Validation(NamedTuple):
    """Cross-validated measures, the estimator's own first, or why there are none.

    If they are from a sample, its size is among them as ``rows``.
    """

    n_folds: int
    measures: dict[str, float]
    problem: str | None = None


def cross_validate(estimator: Any, data: Data, folds: Folds, threads: int = 1) -> Validation:
    """Return the measures of pooled out-of-fold predictions; a concordance is averaged by fold."""
    from joblib import Parallel, delayed

    def held_out(train: Rows, test: Rows) -> Any:
        with held_warnings():  # such as of a category that one fold lacks
            try:
                model = copy(estimator).set_params(n_jobs=1).fit(*data.to_fit(train)).model_
                return _predict(model, data, test)
            except (ValueError, TypeError) as error:
                return error

    work = (delayed(held_out)(*fold) for fold in folds)
    parts = Parallel(threads, backend="threading" if threads > 1 else "sequential")(work)
    for error in (part for part in parts if isinstance(part, Exception)):
        return Validation(len(folds), {}, f"in one fold, {error}")
    rows = np.concatenate([test for _, test in folds])
    if data.classes is not None:
        return Validation(len(folds), _class_measures(data, rows, parts))
    return Validation(len(folds), _number_measures(estimator._estimand(), parts))


def _predict(model: Any, data: Data, test: Rows) -> Any:
    X, y, weights = data.take(test)
    if data.classes is None:
        return predictions(model, X, y)._replace(weights=weights)
    shares = np.zeros((len(y), len(data.classes)))
    shares[:, match_labels(model.classes, data.classes)] = model.predict_proba(X)
    return match_labels(model.predict(X), data.classes), shares


def _class_measures(data: Data, rows: Rows, parts: Sequence[Any]) -> dict[str, float]:
    decided, shares = map(np.concatenate, zip(*parts, strict=True))
    truth, weights = data.strata[rows], None if data.weights is None else data.weights[rows]
    classes = np.arange(shares.shape[1])
    found = classification_measures(truth, decided, shares, classes, weights=weights)
    totals = np.bincount(truth, weights)
    own = ["auc", "accuracy"] if len(classes) == 2 and "auc" in found else ["accuracy"]
    return {name: found[name] for name in own} | {"largest": float(totals.max() / totals.sum())}


def _number_measures(estimand: Any, parts: Sequence[Predictions]) -> dict[str, float]:
    if estimand.is_absolute:
        fields = zip(*parts, strict=True)
        pooled: Any = (None if field[0] is None else np.concatenate(field) for field in fields)
        found = estimand.measures(Predictions(*pooled))
        return {estimand.criterion: found.pop(estimand.criterion), **found}
    scores = np.array([estimand.measures(part)[estimand.criterion] for part in parts])
    known = scores[~np.isnan(scores)]
    return {estimand.criterion: float(known.mean()) if len(known) else np.nan}


def _read_times(times: Any, n_rows: int) -> NDArray[np.float64]:
    table = read_table(read_vector(times, "time", n_rows)[:, None])
    if not table.columns[0].is_ordered or np.isnan(table.values[0]).any():
        raise InputError(Parameter("time"), " must hold dates or numbers, with none missing")
    return table.values[0]
