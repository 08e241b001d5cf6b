"""The work for one data set, wherever it runs."""

from collections.abc import Callable
from copy import copy, deepcopy
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from rulemill import _core
from rulemill.batch.compiled import compile_model
from rulemill.batch.entries import Entry
from rulemill.batch.folder import Folder, SaveError
from rulemill.batch.jobs import Arguments, Job, Pooled
from rulemill.errors import held_warnings
from rulemill.model.file import to_json
from rulemill.table.fingerprint import fingerprint

# They change no model, and the run has its own cores and progress bar.
RUN_PARAMETERS = ("n_jobs", "verbose")


@dataclass(frozen=True)
class Recipe:
    """What every job of a run shares.

    Attributes
    ----------
    estimator : estimator
        Unfitted, and only ever copied.
    threads : int
        The cores that one fit may use.
    folder : Folder or None
    settings : str
        A digest of the estimator's parameters and of rulemill's version.
    cv : int, splitter or None
    """

    estimator: Any
    threads: int
    folder: Folder | None
    settings: str
    cv: Any

    def own_run_parameters(self) -> dict[str, Any]:
        """Return the estimator's `RUN_PARAMETERS`, which a copy gets back once it is fitted."""
        return {
            name: value for name, value in vars(self.estimator).items() if name in RUN_PARAMETERS
        }

    def copy_for(self, start: Any) -> Any:
        """Return a copy of the estimator, with its share of the cores and any own `start`."""
        estimator = copy(self.estimator)
        # `set_params` would inspect the signature each time, which shows beside a small fit.
        vars(estimator).update(dict.fromkeys(self.own_run_parameters(), False), n_jobs=self.threads)
        estimator.random_state = deepcopy(estimator.random_state)  # Use changes a generator.
        if start is not None:
            estimator.start_from = start
        return estimator


class Result(NamedTuple):
    """What came of a job. Its warnings are for the caller to issue."""

    position: int
    outcome: Entry | Exception
    warnings: list[Any]
    n_rows: int


class Task:
    """One job's three steps, which may each run on another thread: `prepare`, `fit` and `finish`.

    Once a step has an outcome, such as an error or a reused model, the later steps do nothing.
    `start` gives the model to start from. It is called where the job runs.
    """

    def __init__(
        self, recipe: Recipe, position: int, job: Job, start: Callable[[], Any] | None = None
    ) -> None:
        self._recipe, self.position, (self._key, given) = recipe, position, job
        self._arguments: Any = given
        self._start, self._n_rows = start, 0
        self._outcome: Any = given if isinstance(given, Exception) else None
        if isinstance(given, Pooled):
            self._outcome = Entry(given.n_rows, 0, None)
        self._warnings: list[Any] = []

    def prepare(self) -> Self:
        """Copy the estimator, and look in the folder for a model of the same data."""
        return self._attempt(self._prepare)

    def fit(self) -> Self:
        """Fit the estimator."""
        return self._attempt(lambda: fit_arguments(self._estimator, self._arguments))

    def submit(self, pool: _core.Pool) -> bool:
        """Read the data and queue its fit, in place of `fit`. Return whether one is to come."""

        def queue() -> None:
            X, y, weights, groups, _ = self._arguments
            self._job = self._estimator._prepare(X, y, weights, groups)
            pool.submit(self.position, self._job.problem(), self._job.settings)

        return self._attempt(queue)._outcome is None

    def receive(self, fitted: dict[str, Any] | Exception) -> Self:
        """Take the pool's answer."""
        if isinstance(fitted, Exception):
            self._outcome = self._job.in_words(fitted)
        return self._attempt(lambda: self._estimator._finish(self._job, fitted))

    def finish(self) -> Result:
        """Cross-validate and save the model."""
        self._attempt(self._finish)
        return Result(self.position, self._outcome, self._warnings, self._n_rows)

    def _attempt(self, step: Callable[[], Any]) -> Self:
        with held_warnings() as held:
            try:
                if self._outcome is None:
                    step()
            except SaveError:
                raise
            except Exception as error:
                # A traceback would keep the whole data set alive.
                error.__cause__ = error.__context__ = None
                self._outcome = error.with_traceback(None)
        self._warnings += held
        return self

    def _prepare(self) -> None:
        X, y, weights, *for_folds = self._arguments
        recipe, self._n_rows = self._recipe, _count_rows(X)
        self._estimator = recipe.copy_for(self._start and self._start())
        if recipe.folder is None:
            return
        start = getattr(self._estimator, "start_from", None)
        settings = [recipe.settings, start and to_json(getattr(start, "model_", start))]
        settings += [
            None if column is None else np.asarray(column).tolist() for column in for_folds
        ]
        self._stamp = fingerprint(ascii(settings), X, y, weights)
        if found := recipe.folder.reuse(self._key, self._stamp):
            model, digest, validation = found
            self._outcome = self._filed(model, digest, validation)._replace(reused=True)

    def _finish(self) -> None:
        recipe, estimator, validation = self._recipe, self._estimator, None
        if recipe.cv is not None:
            try:
                validation = tuple(validate(estimator, self._arguments, recipe.cv, recipe.threads))
            except ValueError as error:  # The model is good even where its rows allow no folds.
                validation = 0, {}, str(error)
        vars(estimator).update(recipe.own_run_parameters())
        model = estimator.model_
        if recipe.folder is None:
            self._outcome = Entry(self._n_rows, len(model.terms), estimator, validation=validation)
        else:
            digest = recipe.folder.write(self._key, model, self._stamp, validation)
            self._outcome = self._filed(model, digest, validation)

    def _filed(self, model: Any, digest: str, validation: Any) -> Entry:
        """Return the entry of a model in the folder, with what spares scoring from reading it."""
        known = {"validation": validation, "compiled": compile_model(model)}
        return Entry(self._n_rows, len(model.terms), digest, **known)


def fit_arguments(estimator: Any, arguments: Arguments) -> Any:
    """Fit an estimator on a job's arguments. It gets their groups if its `fit` takes those."""
    from sklearn.utils.validation import has_fit_parameter

    if arguments.groups is not None and has_fit_parameter(estimator, "groups"):
        return estimator.fit(*arguments[:3], groups=arguments.groups)
    return estimator.fit(*arguments[: 2 if arguments.weights is None else 3])


def validate(
    estimator: Any, arguments: Arguments, cv: Any, threads: int, *, may_sample: bool = False
) -> Any:
    """Return the `Validation` of an estimator on a job's arguments."""
    from rulemill.measures.validation import Data, cross_validate  # it loads scikit-learn

    X, y, weights, groups, times = arguments
    data = Data(estimator, X, y, weights, groups)
    seed = estimator.random_state if isinstance(estimator.random_state, int) else 0
    if may_sample and (rows := data.ample_rows(seed)) is not None:
        others = (None if column is None else column[rows] for column in (data.groups, times))
        found = validate(estimator, Arguments(*data.take(rows), *others), cv, threads)
        return found._replace(measures=found.measures | {"rows": len(rows)})
    return cross_validate(estimator, data, data.folds(cv, seed, times), threads)


def _count_rows(X: Any) -> int:
    X = getattr(X, "whole", X)  # A sample stands for its table.
    return X.n_rows if hasattr(X, "n_rows") else X.shape[0] if hasattr(X, "shape") else len(X)
