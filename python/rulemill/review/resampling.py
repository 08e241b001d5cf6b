"""Stability selection and a validation curve: a model fitted again on parts of the data."""

import math
import warnings
from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.base import clone, is_classifier
from sklearn.metrics import check_scoring

from rulemill._checks import check_integer, check_number, count_threads
from rulemill.batch import fit_many
from rulemill.errors import FailedFitsWarning
from rulemill.estimator import RuleEstimator
from rulemill.figures import BLUE, ORANGE, styled_axes
from rulemill.measures.validation import Data
from rulemill.model import Model, Term
from rulemill.table import Floats, Table, read_table
from rulemill.table.counts import are_counts, repeats_for
from rulemill.table.splits import Rows, draw_groups, draw_share

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SIZES = (1, 2, 3, 5, 7, 10, 15, 20, 30)
SIMILAR_CORRELATION = 0.8
COMPARED_ROWS = 20_000


def selection_frequency(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    groups: Any = None,
    n_resamples: int = 50,
    fraction: float = 0.5,
    cv: Any = None,
    random_state: int = 0,
    n_jobs: int | None = 1,
) -> pd.DataFrame:
    """Return how often each of a model's terms is chosen again on random parts of the rows.

    Parameters
    ----------
    estimator : rulemill estimator
        It is left as it is. If it is not fitted, a copy is first fitted on all the rows.
    X, y, sample_weight
        As for `fit`.
    groups : array-like of shape (n_rows,), optional
        Each row's person or site, as for `fit`. A resample takes or leaves each whole.
    n_resamples : int, default 50
    fraction : float, default 0.5
        The share of each class's rows in a resample, drawn without replacement. Halves vary as
        much as bootstrap samples do, and hold no copies to mislead a learner's own validation.
    cv : splitter or list of splits, optional
        Its training sets take the place of the random parts.
    random_state : int, default 0
    n_jobs : int or None, default 1
        Fits to run at once; -1 uses every core.

    Returns
    -------
    pandas.DataFrame
        For each ``term``, the share of resamples whose model has it ``exact`` (or its complement;
        a linear term's bounds may differ), and the share that has that or a ``similar`` one,
        whose values on the rows correlate with its own at 0.8 or more, in either sign.

    Notes
    -----
    Half the rows support fewer terms, so a weak but real term can score low.
    """
    check_integer("n_resamples", n_resamples, 1, 100_000)
    check_number("fraction", fraction, 0, 1, above=True)
    rng = np.random.default_rng(check_integer("random_state", random_state, 0, 2**32 - 1))
    data = Refitter(estimator, X, y, sample_weight, groups, n_jobs)
    model = (
        estimator if hasattr(estimator, "model_") else data.fit([np.arange(data.n_rows)])[0]
    ).model_
    compared = data.X.take(rng.permutation(data.n_rows)[:COMPARED_ROWS])
    values = _standardised(model, compared)

    def matches(other: Model) -> list[Any]:
        lone = (term.conditions for term in other.terms if len(term.factors) == 1)
        complements = [Term((~condition,)) for conditions in lone for condition in conditions]
        found = {term.key for term in (*other.terms, *complements)}
        exact = np.array([term.key in found for term in model.terms], bool)
        closest = np.abs(values.T @ _standardised(other, compared)).max(axis=1, initial=0)
        return [exact, exact | (closest >= SIMILAR_CORRELATION)]

    draw = (
        partial(draw_share, data.strata)
        if data.groups is None
        else partial(draw_groups, data.groups)
    )
    parts: Iterable[Rows] = (draw(fraction, rng) for _ in range(n_resamples))
    others = data.fit(parts if cv is None else (train for train, _ in data.folds(cv, random_state)))
    exact, similar = np.mean([matches(other.model_) for other in others], axis=0)
    labels = [term.label for term in model.terms]
    return pd.DataFrame({"term": labels, "exact": exact, "similar": similar})


def size_curve(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    groups: Any = None,
    sizes: Iterable[int] | None = None,
    cv: Any = 5,
    scoring: str | None = None,
    random_state: int = 0,
    n_jobs: int | None = 1,
) -> pd.DataFrame:
    """Return the cross-validated score at each budget of terms.

    Parameters
    ----------
    estimator : rulemill estimator
        Copies of it are fitted, with `max_terms` set to each size. SR4-Fit's search at each size
        starts from the terms of the size before, so a fresh fit scores alike but may have other
        terms.
    X, y, sample_weight
        As for `fit`. The weights also weigh the scores.
    groups : array-like of shape (n_rows,), optional
        Each row's person or site, for `fit` and the splitter. By default no fold splits a group.
    sizes : list of int, optional
        By default 1, 2, 3, 5, 7, 10, 15, 20 and 30, less any too small for the required rules.
    cv : int, splitter or list of splits, default 5
        An integer gives shuffled, stratified folds.
    scoring : str, optional
        A scikit-learn scorer's name: by default "roc_auc" for two classes, "accuracy" for more,
        and otherwise the estimator's own `score`: "r2", "d2" or "concordance".
    random_state : int, default 0
    n_jobs : int or None, default 1
        Fits to run at once; -1 uses every core.

    Returns
    -------
    pandas.DataFrame
        For each ``max_terms``, the mean number of ``terms``, the mean ``score`` by ``scoring``,
        and its standard ``error`` over the folds. The ``suggested`` size is the smallest within
        one standard error of the best.
    """
    data = Refitter(estimator, X, y, sample_weight, groups, n_jobs)
    if sizes is None:
        least = len(getattr(estimator, "required_rules", None) or ())
        sizes = {max(size, least) for size in SIZES}
    sizes = sorted({check_integer("each of sizes", size, 1, 100_000) for size in sizes})
    if not sizes:
        raise ValueError("sizes is empty")
    if scoring is None and is_classifier(estimator):
        scoring = "roc_auc" if data.strata.max() == 1 else "accuracy"
    scorer = check_scoring(estimator, scoring)
    scoring = scoring or estimator._estimand().criterion
    folds = data.folds(cv, random_state)

    def measure(train: Rows, test: Rows) -> list[tuple[int, float]]:
        X, y, weights = data.take(test)
        options = {} if weights is None else {"sample_weight": weights}
        own = clone(estimator).set_params(n_jobs=max(1, count_threads(n_jobs) // len(folds)))
        fits = own._fit_sizes(sizes, *data.to_fit(train))
        return [(len(fit.model_.terms), scorer(fit, X, y, **options)) for fit in fits]

    by_fold = Parallel(n_jobs, prefer="threads")(delayed(measure)(*fold) for fold in folds)
    results = np.swapaxes(by_fold, 0, 1)
    terms, scores = results.mean(axis=1).T
    if np.isnan(scores).any():
        raise ValueError(f"{scoring} is undefined on a fold; use fewer folds or another scoring")
    errors = results[:, :, 1].std(axis=1) / math.sqrt(max(len(folds) - 1, 1))
    suggested = sizes[np.argmax(scores >= scores.max() - errors[scores.argmax()])]
    curve = {"max_terms": sizes, "terms": terms, "scoring": scoring, "score": scores}
    return pd.DataFrame({**curve, "error": errors, "suggested": np.equal(sizes, suggested)})


def plot_size_curve(curve: pd.DataFrame, ax: "Axes | None" = None) -> "Axes":
    """Plot the cross-validated score against the budget of terms.

    Parameters
    ----------
    curve : pandas.DataFrame
        From `size_curve`.
    ax : matplotlib Axes, optional
    """
    ax = styled_axes(ax)
    sizes, scores, errors = curve["max_terms"], curve["score"], curve["error"]
    ax.fill_between(sizes, scores - errors, scores + errors, color=BLUE, alpha=0.15, linewidth=0)
    ax.plot(sizes, scores, "o-", color=BLUE, markersize=4, label="mean ± standard error")
    for size, score in curve.loc[curve["suggested"], ["max_terms", "score"]].to_numpy():
        ring: dict[str, Any] = {"markersize": 11, "fillstyle": "none", "markeredgewidth": 2}
        ax.plot(size, score, "o", color=ORANGE, label=f"suggested: {size:.0f}", **ring)
    ax.set(xlabel="most terms allowed", ylabel=f"cross-validated {curve['scoring'].iloc[0]}")
    ax.locator_params("x", integer=True)
    ax.legend(frameon=False, loc="lower right")
    return ax


class Refitter(Data):
    """Data typed once, to fit copies of an estimator on parts of it."""

    X: Table

    def __init__(
        self, estimator: Any, X: Any, y: Any, weights: Any, groups: Any, n_jobs: int | None
    ) -> None:
        if not isinstance(estimator, RuleEstimator):
            raise TypeError(f"pass a rulemill estimator to refit, not a {type(estimator).__name__}")
        table = read_table(estimator._to_read(X), getattr(estimator, "categorical_features", None))
        super().__init__(estimator, table, y, weights, groups)
        self._estimator, self._n_jobs = estimator, n_jobs

    def observed(self) -> "Refitter":
        """Return the same with a grouped table's rows repeated, and none of weight zero."""
        if self.weights is None:
            return self
        repeats = (self.weights > 0).astype(np.intp)
        X, y, weights = self.take(rows := np.flatnonzero(repeats))
        if are_counts(X, y if self.classes is None else self.strata[rows], weights):
            repeats = repeats_for(self.weights)
        X, y, weights = self.take(rows := np.repeat(np.arange(self.n_rows), repeats))
        groups = None if self.groups is None else self.groups[rows]
        return Refitter(self._estimator, X, y, weights / repeats[rows], groups, self._n_jobs)

    def fit(self, parts: Iterable[Rows]) -> list[Any]:
        """Return an estimator that is fitted on each part."""
        with warnings.catch_warnings(action="ignore", category=FailedFitsWarning):
            data = ((f"resample {at + 1}", self.to_fit(rows)) for at, rows in enumerate(parts))
            fits = fit_many(self._estimator, data, n_jobs=self._n_jobs, progress=False)
        for error in fits.errors.values():
            raise error
        return list(fits.estimators.values())


def _standardised(model: Model, table: Table) -> Floats:
    """Return the terms' values, scaled so that the product of two columns is their correlation."""
    values = model.term_values(table)
    values -= values.mean(axis=0)
    lengths = np.linalg.norm(values, axis=0)
    return values / np.where(lengths > 0, lengths, 1.0)
