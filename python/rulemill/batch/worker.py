"""The work for one data set, wherever it runs."""

import multiprocessing
import threading
import warnings
from collections.abc import Hashable
from contextlib import nullcontext
from copy import copy, deepcopy
from dataclasses import dataclass
from typing import Any

from rulemill.batch.entries import Entry
from rulemill.batch.folder import Folder, SaveError
from rulemill.batch.jobs import Job, Pooled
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


def run_job(task: tuple[Recipe, int, Job]) -> tuple[int, Entry | Exception, list[Any]]:
    """Return a job's position, its entry or its error, and its warnings, for the caller to issue.

    The argument is one tuple because joblib scatters bare arrays over a Dask cluster, and what
    is scattered dies with the worker that holds it.
    """
    recipe, position, (key, arguments) = task
    # Catching other libraries' warnings is safe only where no other thread is fitting.
    is_alone = threading.current_thread() is threading.main_thread()
    is_away = is_alone and multiprocessing.parent_process()
    catching: Any = warnings.catch_warnings(record=True) if is_away else nullcontext([])
    with held_warnings() as held, catching as caught:
        outcome = _attempt(recipe, key, arguments)
    return position, outcome, [*held, *(warning.message for warning in caught)]


def validate(
    estimator: Any, arguments: tuple[Any, ...], cv: Any, threads: int, *, may_sample: bool = False
) -> Any:
    """Return the `Validation` of an estimator on a job's arguments."""
    from rulemill.measures.validation import Data, cross_validate  # it loads scikit-learn

    *data, times = arguments
    read = Data(estimator, *data)
    seed = estimator.random_state if isinstance(estimator.random_state, int) else 0
    if may_sample and (rows := read.ample_rows(seed)) is not None:
        others = (None if it is None else it[rows] for it in (read.groups, times))
        found = validate(estimator, (*read.take(rows), *others), cv, threads)
        return found._replace(measures=found.measures | {"rows": len(rows)})
    return cross_validate(estimator, read, read.folds(cv, seed, times), threads)


def _attempt(recipe: Recipe, key: Hashable, arguments: Any) -> Entry | Exception:
    try:
        if isinstance(arguments, Exception):
            return arguments.with_traceback(None)
        if isinstance(arguments, Pooled):
            return Entry(arguments.n_rows, 0, None)
        return _fit_or_reuse(recipe, key, arguments)
    except SaveError:
        raise
    except Exception as error:
        # A traceback would keep the whole data set alive.
        error.__cause__ = error.__context__ = None
        return error.with_traceback(None)


def _fit_or_reuse(recipe: Recipe, key: Hashable, arguments: tuple[Any, ...]) -> Entry:
    n_rows, estimator = _count_rows(arguments[0]), _copy_for(recipe.estimator, key)
    if recipe.folder is None:
        fitted, validation = _fit(estimator, recipe, arguments)
        return Entry(n_rows, len(fitted.model_.terms), fitted, validation=validation)
    start = getattr(estimator, "start_from", None)
    settings = [recipe.settings, start and to_json(getattr(start, "model_", start))]
    settings += [None if it is None else it.tolist() for it in arguments[3:]]
    stamp = fingerprint(ascii(settings), *arguments[:3])
    if found := recipe.folder.reuse(key, stamp):
        model, digest, validation = found
        return Entry(n_rows, len(model.terms), digest, True, validation)
    fitted, validation = _fit(estimator, recipe, arguments)
    digest = recipe.folder.write(key, fitted.model_, stamp, validation)
    return Entry(n_rows, len(fitted.model_.terms), digest, validation=validation)


def _copy_for(template: Any, key: Hashable) -> Any:
    estimator = copy(template)
    estimator.random_state = deepcopy(estimator.random_state)  # a generator changes as it is used
    if hasattr(getattr(estimator, "start_from", None), "models"):
        estimator.start_from = estimator.start_from.models.get(key)
    return estimator


def _fit(estimator: Any, recipe: Recipe, arguments: tuple[Any, ...]) -> tuple[Any, Any]:
    own = {name: value for name, value in vars(estimator).items() if name in RUN_PARAMETERS}
    # `set_params` would inspect the signature each time, which shows beside a small fit.
    vars(estimator).update(dict.fromkeys(own, False), n_jobs=recipe.threads)
    estimator.fit(*arguments[: 2 if arguments[2] is None else 3])
    validation = None
    if recipe.cv is not None:
        try:
            validation = tuple(validate(estimator, arguments, recipe.cv, recipe.threads))
        except ValueError as error:  # The model is good even where its rows allow no folds.
            validation = 0, {}, str(error)
    vars(estimator).update(own)
    return estimator, validation


def _count_rows(X: Any) -> int:
    return X.n_rows if hasattr(X, "n_rows") else X.shape[0] if hasattr(X, "shape") else len(X)
