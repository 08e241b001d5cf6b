"""What the estimators of weighted sums share."""

from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar, Literal, Self, cast

import numpy as np
from numpy.typing import NDArray
from sklearn.base import TransformerMixin
from sklearn.exceptions import ConvergenceWarning

from rulemill._frozen import amended
from rulemill.derivation import Offered, read_offered
from rulemill.errors import warn
from rulemill.estimator import RuleEstimator, with_parameters
from rulemill.guidance import describe_columns
from rulemill.measures.estimands import predictions
from rulemill.model import RuleEnsemble, Term
from rulemill.model.terms import inputs_of
from rulemill.problem import Response
from rulemill.sr4fit.constraints import Demands, read_demands, read_directions, with_demanded_inputs
from rulemill.sr4fit.incumbents import derived_inputs, read_incumbents, read_start
from rulemill.sr4fit.job import Job
from rulemill.sr4fit.screening import lazy_if_wide, screened
from rulemill.sr4fit.settings import Settings, read_settings
from rulemill.table import Floats, conform
from rulemill.table.parts import Part
from rulemill.table.sparse import SparseTable
from rulemill.training import Training


@with_parameters
class RuleSearch(TransformerMixin, RuleEstimator):
    """Fits a `RuleEnsemble`; subclasses say how the target is read."""

    max_terms: int | None = None
    max_conditions: int | None = 3
    min_rows: float | None = None
    stability: float = 1.0
    derived_features: Literal["auto"] | Sequence[str] | None = "auto"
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

    def _response(self, training: Training, old: RuleEnsemble | None = None) -> Response:
        """Return what to fit, in the form of an `old` model if one is given."""
        raise NotImplementedError

    def _model_fields(self) -> dict[str, Any]:
        """Return what the model records of the parameters, besides the `Settings`."""
        return {}

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn the rules and their weights.

        Parameters
        ----------
        X : data frame, array or sparse matrix of shape (n_rows, n_columns)
            Numbers, text, categories, booleans and dates, with or without missing values.
            A path, an Arrow dataset, a Polars LazyFrame, a Dask frame or a `Stream` is read a block
            at a time, and the other arguments then name its columns.
        y : array-like of shape (n_rows,)
        sample_weight : array-like of shape (n_rows,), optional
            Only their ratios matter, unless they are the counts of an aggregated table. A row of
            weight zero is as if it were absent.
        groups : array-like of shape (n_rows,), optional
            The same label for rows that are not independent, such as one patient's visits.
            Evidence is then counted by group. A key among the columns is detected automatically.

        Returns
        -------
        self
        """
        job = self._prepare(X, y, sample_weight, groups)
        return self._finish(job, *job.run())

    def _fit_sizes(self, sizes: Sequence[int], *data: Any) -> list[Self]:
        """Let each search start from the last one's terms."""
        if self.method != "refined" or self.forest is not None:
            # A forest's candidates may depend on the budget.
            return super()._fit_sizes(sizes, *data)
        copies = [copy(self).set_params(max_terms=size) for size in sizes]
        job = copies[0]._prepare(*data)
        answers = job.run(*(estimator._settings() for estimator in copies))
        return [it._finish(job, fitted) for it, fitted in zip(copies, answers, strict=True)]

    def _to_read(self, X: Any) -> Any:
        return lazy_if_wide(X) if self.method == "refined" and self.forest is None else X

    def _is_one_kernel(self) -> bool:
        return self.method == "refined" and self.forest is None and type(self).fit is RuleSearch.fit

    def _prepare(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Job:
        """Read and check all that the kernels need."""
        settings, old = self._settings(), read_start(self.start_from)
        training = self._read(self._to_read(X), y, sample_weight, groups)
        response = self._response(training, old)
        if is_screened := isinstance(training.table, SparseTable):
            training = screened(training, response, self, old)
        offered = Offered()
        if settings.method == "search":
            training = describe_columns(training, self)
            offered = read_offered(self.derived_features, training)
        if old is not None and offered.discovers:
            offered = offered._replace(inputs=derived_inputs(old, training))
        training = with_demanded_inputs(self, training, offered)
        demands = read_demands(self, training, response, settings, offered)
        job = Job(training, response, settings, demands)
        if old is not None:
            incumbents = read_incumbents(old, training, response, settings, demands)
            job = amended(job, incumbents=incumbents, wanted=old.used_columns)
        # These load scikit-learn's ensembles, which take long to import.
        if settings.method == "published":
            from rulemill.sr4fit.published import published_candidates

            job = replace(
                job, candidates=published_candidates(self.forest, training, response, settings)
            )
        elif settings.method == "supplied":
            from rulemill.sr4fit.forests import forest_rules

            job = replace(
                job,
                candidates=[*map(Term, forest_rules(self.forest, training, response, settings))],
            )
        return job.narrowed() if is_screened else job

    def _finish(self, job: Job, fitted: dict[str, Any]) -> Self:
        """Take on the model in the kernels' answer."""
        if job.training.whole is not None:
            from rulemill.sr4fit.streamed import scanned  # it loads Arrow

            fitted = scanned(job, fitted)
        model, selection = job.read(fitted, **self._model_fields())
        model = self._on_all_rows(model, job, fitted)
        objective, n_iter, converged = fitted["trace"] or (None, 0, True)
        if job.settings.method == "published" and not converged:
            warn(
                ConvergenceWarning(
                    f"SR3 did not settle in {n_iter:,} steps; raise tol or lower kappa"
                )
            )
        self._adopt(
            model,
            job.training.table.has_text_names,
            selection_=selection,
            beta_=selection.beta,
            w_=selection.w,
            objective_=objective,
            n_iter_=n_iter,
            converged_=converged,
        )
        return self

    def _on_all_rows(self, model: RuleEnsemble, job: Job, fitted: dict[str, Any]) -> RuleEnsemble:
        """Return the model in an answer, refitted on the whole table if the job had a sample."""
        if job.training.whole is None:
            return model
        from rulemill.sr4fit.streamed import on_all_rows

        return on_all_rows(model, job, fitted, self._refit_job)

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
        amended._adopt(self._refit(kept, X, y, sample_weight), hasattr(self, "feature_names_in_"))
        return amended

    def _refit(self, terms: list[Term], X: Any, y: Any, sample_weight: Any) -> RuleEnsemble:
        training = self._read(lazy_if_wide(X), y, sample_weight)
        job = self._refit_job(self._fitted_model(), terms, training)
        job = job.narrowed() if isinstance(training.table, SparseTable) else job
        [fitted] = job.run()
        return self._on_all_rows(job.read(fitted, **self._model_fields())[0], job, fitted)

    def _refit_job(self, model: RuleEnsemble, terms: Sequence[Term], training: Training) -> Job:
        """Return the job that weighs some of a model's terms on some rows."""
        names = [column.name for column in model.columns]
        used = [names.index(column.name) for column in model.used_columns]
        read = conform(training.table, model.columns, model.named, used)
        values = [np.broadcast_to(0.0, read.n_rows)] * len(names)
        for position, column in zip(used, read.values, strict=True):
            values[position] = column
        parts = [column for column in inputs_of(terms) if not column.is_stored]
        sentinels = [Part.of(own, code) for own in model.used_columns for code in own.special]
        training = replace(
            training,
            table=replace(read, columns=model.columns, values=values),
            target=model.target,
            parts=tuple(dict.fromkeys([*parts, *sentinels])),
            ignored=frozenset(range(len(names))).difference(used),
        ).with_roles(exposure=model.exposure, offset=model.offset)
        response = self._response(training, model)
        directions = read_directions(self.monotone, training, response)
        demands = Demands(directions, rules=[(term.label, term) for term in terms])
        settings = replace(self._settings(), method="refit", chooses_link=False, grow=False)
        if settings.max_points or settings.scale:  # A card's points are searched for again.
            settings = replace(settings, max_terms=len(terms))
        return Job(training, response, settings, demands)

    def transform(self, X: Any) -> Floats:
        """Return each term's value: 0 or 1 for a rule, the clipped value for a linear term.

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
