"""What the estimators of weighted sums share."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any, ClassVar, Literal, Self, cast

import numpy as np
from numpy.typing import NDArray
from sklearn.base import TransformerMixin

from rulemill.estimator import RuleEstimator, with_parameters
from rulemill.guidance import describe_columns
from rulemill.inspection import with_leak_named
from rulemill.measures.estimands import predictions
from rulemill.model import RuleEnsemble, Term
from rulemill.sr4fit.bands import as_steps
from rulemill.sr4fit.constraints import read_directions
from rulemill.sr4fit.response import Response
from rulemill.sr4fit.search import Memory, fit_by_search
from rulemill.sr4fit.selection import Learned
from rulemill.sr4fit.settings import Settings, read_settings
from rulemill.sr4fit.weights import Weigher
from rulemill.table import Floats, conform
from rulemill.training import Training


@with_parameters
class RuleSearch(TransformerMixin, RuleEstimator):
    """Fits a `RuleEnsemble`; subclasses say how the target is read."""

    max_terms: int | None = 20
    max_conditions: int | None = 3
    min_rows: int | None = None
    stability: float = 1.0
    monotone: Mapping[str | int, int] | None = None
    required_rules: Sequence[str] | None = None
    no_interactions: Sequence[str | int] | None = None
    cuts: Mapping[str | int, Sequence[Any]] | None = None
    ordered_features: Mapping[str | int, Sequence[Any]] | None = None
    special_values: Mapping[str | int, Sequence[float]] | None = None
    categorical_features: Sequence[str | int] | None = None
    start_from: Any = None
    random_state: Any = 0
    n_jobs: int | None = 1

    # These are parameters only of `SR4Fit`.
    include, method, polish, kappa, tol = "rules", "refined", True, 1.0, 1e-4
    forest = r_max = lam = cast(Any, None)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        self._settings()
        self._estimand()

    def _settings(self) -> Settings:
        return read_settings(self)

    def _read(self, X: Any, y: Any, sample_weight: Any, groups: Any = None) -> Training:
        raise NotImplementedError

    def _response(self, training: Training, loss: str | None = None) -> Response:
        """Return what to fit, under a fitted model's `loss` if one is given."""
        raise NotImplementedError

    def _learn(self, training: Training, fit: Callable[[Response], Learned]) -> Learned:
        return fit(self._response(training))

    def _finish(self, model: RuleEnsemble, training: Training) -> RuleEnsemble:
        """Return the model with whatever follows from its terms and weights."""
        return model

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn the rules and their weights.

        Parameters
        ----------
        X : data frame, array or sparse matrix of shape (n_rows, n_columns)
            Numbers, text, categories, booleans and dates, with or without missing values.
        y : array-like of shape (n_rows,)
        sample_weight : array-like of shape (n_rows,), optional
            Only their ratios matter, unless they are the counts of a grouped table. A row of weight
            zero is as if it were absent.
        groups : array-like of shape (n_rows,), optional
            The same label for rows that are not independent, such as one patient's visits.
            Evidence is then counted by group. A key among the columns is found unasked.

        Returns
        -------
        self
        """
        settings = self._settings()
        return self._fit(self._training(X, y, sample_weight, groups), settings, Memory())

    def _fit_sizes(self, sizes: Sequence[int], *data: Any) -> list[Self]:
        """Let each search start from the last one's terms."""
        copies = [copy(self).set_params(max_terms=size) for size in sizes]
        settings = [estimator._settings() for estimator in copies]
        training, memory = self._training(*data), Memory()
        return [it._fit(training, own, memory) for it, own in zip(copies, settings, strict=True)]

    def _training(self, X: Any, y: Any, sample_weight: Any, groups: Any = None) -> Training:
        training = self._read(X, y, sample_weight, groups)
        is_own_search = self.method == "refined" and self.forest is None
        return describe_columns(training, self) if is_own_search else training

    def _fit(self, training: Training, settings: Settings, memory: Memory) -> Self:
        method: Callable[..., Learned] = partial(fit_by_search, memory=memory)
        if settings.published:
            from rulemill.sr4fit.published import fit_published as method
        learned = self._learn(training, lambda response: method(self, training, response, settings))
        model, selection, objective, n_iter, converged, _ = learned
        trace = {"objective_": objective, "n_iter_": n_iter, "converged_": converged}
        model = self._finish(model, memory.training or training)
        model = model if settings.published else with_leak_named(model, training)
        self._adopt(model, selection_=selection, beta_=selection.beta, w_=selection.w, **trace)
        return self

    def drop_terms(
        self, terms: Iterable[str | int] | str | int, X: Any, y: Any, sample_weight: Any = None
    ) -> Self:
        """Return a copy without some terms, the others' weights fitted again.

        Parameters
        ----------
        terms : str, int or a list of them
            The labels of the terms to drop, or their positions in ``model_.terms``.
        X, y, sample_weight
            The rows on which to fit, as for `fit`.

        Returns
        -------
        estimator
            A new one; this one is unchanged.
        """
        model = self._fitted_model()
        dropped = {_find_term(key, model) for key in _as_list(terms)}
        kept = [term for position, term in enumerate(model.terms) if position not in dropped]
        amended = copy(self)
        amended._adopt(self._refit(kept, X, y, sample_weight))
        return amended

    def _refit(self, terms: list[Term], X: Any, y: Any, sample_weight: Any) -> RuleEnsemble:
        model, training = self._fitted_model(), self._read(X, y, sample_weight)
        response = self._response(training, model.loss)
        names = [column.name for column in model.columns]
        used = [names.index(column.name) for column in model.used_columns]
        read = conform(training.table, model.columns, model.named, used)
        values = [np.broadcast_to(0.0, read.n_rows)] * len(names)
        for position, column in zip(used, read.values, strict=True):
            values[position] = column
        table = replace(read, columns=model.columns, values=values)
        directions = read_directions(self.monotone, table, response)
        training = replace(training, table=table, target=model.target)
        training = training.with_roles(exposure=model.exposure, offset=model.offset)
        banded = {term.inputs for term in terms if term.sign(directions) is None}
        weigher = Weigher(training, response, self._settings())
        weighed = weigher.weigh(as_steps(terms, directions), directions)
        return self._finish(
            weigher.as_printed(*weighed, lambda it: it.inputs not in banded), training
        )

    def transform(self, X: Any) -> Floats:
        """Return each term's value: 0 or 1 for a rule, the held value for a linear term.

        Parameters
        ----------
        X : data frame, array or sparse matrix

        Returns
        -------
        ndarray of shape (n_rows, n_terms)
        """
        return self._model_for(X).term_values(X)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[Any]:
        """Return the terms' labels, which name the columns of `transform`.

        Parameters
        ----------
        input_features : array-like of str, optional
            Checked against the columns of training, and not otherwise used.
        """
        model = self._fitted_model()
        if input_features is not None:
            names = [column.name for column in model.columns]
            if model.named and list(input_features) != names:
                raise ValueError("input_features is not equal to feature_names_in_")
            if len(input_features) != len(names):
                raise ValueError(f"input_features should have length equal to {len(names)}")
        return np.array([term.label for term in model.terms], object)


@with_parameters
class SR4Fit(RuleSearch):
    """A search with real weights and slopes, or else the paper's method."""

    _PUBLISHED: ClassVar[dict[str, Any]] = {
        "method": "published",
        "max_terms": None,
        "max_conditions": None,
        "r_max": 200,
        "lam": 0.01,
        "kappa": 1.0,
    }

    include: Literal["both", "rules", "linear"] = "both"
    forest: Any = None
    method: Literal["refined", "published"] = "refined"
    r_max: int | None = None
    lam: float | None = None
    kappa: float = 1.0
    polish: bool = True
    tol: float = 1e-4

    @classmethod
    def as_published(cls, **overrides: Any) -> Self:
        """Return an estimator that follows the paper.

        It grows a random forest for each class, takes its `r_max` most frequent leaves, solves
        SR3 under logistic or squared loss, and keeps beta where w is not zero. It has no budgets,
        polish or refit.

        Parameters
        ----------
        **overrides
            Any parameters to set otherwise, such as `lam`, `kappa`, `r_max` or `forest`.
        """
        return cls(**{**cls._PUBLISHED, **overrides})

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the measure that goes with the loss; higher is better.

        That is R2 under "auto" and squared error, Harrell's concordance for survival, and otherwise
        D2: the share of a constant's deviance, pinball loss or, for Huber, absolute error that is
        explained. Rates count by their exposure.

        Parameters
        ----------
        X, y, sample_weight
            As for `fit`.
        """
        estimand, rows = self._estimand(), predictions(self._model_for(X), X, y, sample_weight)
        return estimand.measures(rows)[estimand.criterion]


def _as_list(keys: Any) -> list[Any]:
    return list(keys) if isinstance(keys, Iterable) and not isinstance(keys, str) else [keys]


def _find_term(key: Any, model: RuleEnsemble) -> int:
    labels = [term.label for term in model.terms]
    if isinstance(key, Integral) and -len(labels) <= int(key) < len(labels):
        return int(key) % len(labels)
    if getattr(key, "label", key) not in labels:
        raise ValueError(f"the model has no term {key!r}; its terms are {labels}")
    return labels.index(getattr(key, "label", key))
