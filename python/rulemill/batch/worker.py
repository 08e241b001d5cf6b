"""The work for one data set, wherever it runs."""

import multiprocessing
import threading
import warnings
from collections.abc import Hashable
from copy import copy, deepcopy
from dataclasses import dataclass
from typing import Any

from rulemill.batch.entries import Entry
from rulemill.batch.folder import Folder
from rulemill.batch.jobs import Job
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
    """

    estimator: Any
    threads: int
    folder: Folder | None
    settings: str


def run_job(task: tuple[Recipe, int, Job]) -> tuple[int, Entry | Exception, list[Warning | str]]:
    """Return a job's position, its entry or its error, and the warnings that the caller missed.

    The argument is one tuple because joblib scatters bare arrays over a Dask cluster, and what
    is scattered dies with the worker that holds it.
    """
    recipe, position, (key, arguments) = task
    # Catching warnings is safe only where no other thread is fitting.
    is_alone = threading.current_thread() is threading.main_thread()
    if not (is_alone and multiprocessing.parent_process()):
        return position, _attempt(recipe, key, arguments), []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        outcome = _attempt(recipe, key, arguments)
    return position, outcome, [warning.message for warning in caught]


def _attempt(recipe: Recipe, key: Hashable, arguments: Any) -> Entry | Exception:
    try:
        if isinstance(arguments, Exception):
            return arguments.with_traceback(None)
        return _fit_or_reuse(recipe, key, arguments)
    except Exception as error:
        # A traceback would keep the whole data set alive.
        error.__cause__ = error.__context__ = None
        return error.with_traceback(None)


def _fit_or_reuse(recipe: Recipe, key: Hashable, arguments: tuple[Any, ...]) -> Entry:
    if recipe.folder is None:
        fitted = _fit(recipe, arguments)
        return Entry(_count_rows(arguments[0]), len(fitted.model_.terms), fitted)
    stamp = fingerprint(recipe.settings, *arguments)
    found = recipe.folder.reuse(key, stamp)
    model: Any = found[0] if found else _fit(recipe, arguments).model_
    digest = found[1] if found else recipe.folder.write(key, model, stamp)
    return Entry(_count_rows(arguments[0]), len(model.terms), digest, reused=found is not None)


def _fit(recipe: Recipe, arguments: tuple[Any, ...]) -> Any:
    estimator = copy(recipe.estimator)
    estimator.random_state = deepcopy(estimator.random_state)  # a generator changes as it is used
    own = {name: value for name, value in vars(estimator).items() if name in RUN_PARAMETERS}
    estimator.set_params(**dict.fromkeys(own, False) | {"n_jobs": recipe.threads})
    estimator.fit(*arguments)
    return estimator.set_params(**own)


def _count_rows(X: Any) -> int:
    return X.n_rows if hasattr(X, "n_rows") else X.shape[0] if hasattr(X, "shape") else len(X)
