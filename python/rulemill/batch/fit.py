"""`fit_many`: hand the jobs to joblib, and gather what comes back."""

import os
from collections.abc import Hashable, Iterator
from pathlib import Path
from typing import Any

import rulemill
from rulemill._checks import count_threads
from rulemill.batch.entries import Entry, Settings
from rulemill.batch.file import write_batch
from rulemill.batch.folder import Folder
from rulemill.batch.jobs import Job, Layout, plan_jobs
from rulemill.batch.keys import to_plain
from rulemill.batch.result import Fits
from rulemill.batch.worker import RUN_PARAMETERS, Recipe, run_job
from rulemill.errors import FailedFitsWarning, warn

# A small fit holds the GIL for about a fifth of its time, so a few threads scale well, and they
# start at once. Processes take a second or two to start, which only many jobs repay.
MOST_THREADS = 4
MANY_JOBS = 500


def fit_many(
    estimator: Any,
    data: Any,
    *,
    target: Any = None,
    by: Any = None,
    sample_weight: str | None = None,
    n_jobs: int | None = -1,
    folder: str | os.PathLike[str] | None = None,
    progress: bool | None = None,
) -> Fits:
    """Fit a copy of an estimator for each data set, each group of a frame, or each target.

    Each model is the one that a single fit of its data gives. A data set that cannot be fitted
    has its error kept under its key, and one warning says how many there were.

    Parameters
    ----------
    estimator : SR4FitClassifier, SR4FitRegressor or NeuroRuleClassifier
        It is left unchanged.
    data : mapping, iterable or data frame
        ``{key: (X, y)}`` or an iterable of ``(key, (X, y))``, which is read only a few data sets
        ahead of the work; ``(X, y, sample_weight)`` also serves. With `target`, one frame.
    target : str or list of str, optional
        The frame's column to predict. A list gives a model for each; none of them is an input.
    by : str or list of str, optional
        The frame's columns whose values make the groups, and the keys. They are not inputs.
    sample_weight : str, optional
        The frame's column of row weights.
    n_jobs : int or None, default -1
        The cores to use in all, as in joblib; the estimator's own `n_jobs` is not used.
        `joblib.parallel_config` chooses another backend, such as Dask.
    folder : str or path, optional
        Where each model is written as it finishes, instead of being kept in memory. A rerun
        reuses those whose data and settings are unchanged.
    progress : bool, optional
        Whether to show a progress bar on standard error; by default, if that is a terminal.

    Returns
    -------
    Fits
    """
    from sklearn.base import clone  # here, so that loading a saved batch stays quick

    template = clone(estimator)
    settings = Settings.of(template)
    layout = Layout.of(target, by, sample_weight)
    jobs, n_total = plan_jobs(data, layout, template)
    output = None if folder is None else Folder(Path(folder).resolve())
    if output is not None:
        output.start()
    outcomes = _run(template, jobs, n_total, n_jobs, output, progress)
    fits = Fits(outcomes, layout, settings, output)
    if output is not None:
        write_batch(output.index, outcomes, layout, settings)
    if fits.errors:
        key, error = next(iter(fits.errors.items()))
        topic = f"{len(fits.errors):,} of {len(outcomes):,} fits failed with the causes in .errors"
        warn(FailedFitsWarning(topic, f"{key!r}: {error}"))
    return fits


def _run(
    template: Any,
    jobs: Iterator[Job],
    n_total: int | None,
    n_jobs: int | None,
    folder: Folder | None,
    progress: bool | None,
) -> dict[Hashable, Entry | Exception]:
    """Return each key's entry or error, in the order of the jobs."""
    import joblib
    from joblib.parallel import get_active_backend
    from tqdm import tqdm

    cores = count_threads(n_jobs)
    backend = get_active_backend()[0]
    # A cluster's cores are not on one machine to be shared.
    on_dask = "dask" in type(backend).__module__
    threads = 1 if on_dask or not n_total else max(1, cores // n_total)
    recipe = Recipe(template, threads, folder, _digest(template) if folder else "")
    needs_processes = cores > MOST_THREADS and (n_total is None or n_total >= MANY_JOBS)
    parallel = joblib.Parallel(
        n_jobs,
        prefer="processes" if needs_processes else "threads",
        return_as="generator_unordered" if backend.supports_return_generator else "list",
        max_nbytes=None,  # memory-mapped arguments would pile up on disk until the end
    )
    positions: dict[Hashable, int] = {}
    numbered = _numbered(jobs, positions, must_save=folder is not None)
    results = parallel(joblib.delayed(run_job)((recipe, at, job)) for at, job in numbered)
    hidden = None if progress is None else not progress
    outcomes = {}
    for at, outcome, messages in tqdm(
        results, total=n_total, unit="fit", disable=hidden, leave=False
    ):
        outcomes[at] = outcome
        for message in messages:
            warn(message)
    return {key: outcomes[at] for key, at in positions.items()}


def _digest(template: Any) -> str:
    import joblib

    parameters = template.get_params(deep=False) | dict.fromkeys(RUN_PARAMETERS)
    return joblib.hash((rulemill.__version__, type(template).__name__, parameters))


def _numbered(
    jobs: Iterator[Job], positions: dict[Hashable, int], *, must_save: bool
) -> Iterator[tuple[int, Job]]:
    """Check each job's key as it is handed out, and record its position."""
    for at, (key, arguments) in enumerate(jobs):
        if positions.setdefault(key, at) != at:
            raise ValueError(f"two data sets have the key {key!r}")
        if must_save:
            to_plain(key)
        yield at, (key, arguments)
