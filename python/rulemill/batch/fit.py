"""`fit_many`: check its arguments, run the jobs, and gather what comes back."""

import os
from collections.abc import Collection, Hashable, Iterator, Mapping
from contextlib import closing
from copy import copy, deepcopy
from functools import partial
from itertools import islice
from numbers import Integral
from pathlib import Path
from typing import Any

import rulemill
from rulemill._checks import check_integer, count_threads
from rulemill.batch.entries import Entry, Settings
from rulemill.batch.file import to_plain
from rulemill.batch.folder import Folder
from rulemill.batch.jobs import Job, Layout, plan_jobs
from rulemill.batch.result import Fits
from rulemill.batch.runners import run_on_backend, run_on_pool, run_on_threads
from rulemill.batch.worker import RUN_PARAMETERS, Recipe, Result, Task
from rulemill.errors import FailedFitsWarning, warn
from rulemill.stream import stream_kind

NAMED_KEYS = 5


def fit_many(
    estimator: Any,
    data: Any,
    *,
    target: Any = None,
    by: Any = None,
    sample_weight: str | None = None,
    event: str | None = None,
    pool_below: int | None = None,
    cv: Any = None,
    groups: str | None = None,
    time: str | None = None,
    n_jobs: int | None = -1,
    folder: str | os.PathLike[str] | None = None,
    append: bool = False,
    progress: bool | None = None,
) -> Fits:
    """Fit a copy of an estimator for each data set, each group of a frame, or each target.

    Each model is the one that a single fit of its data gives, except that a frame's columns are
    typed once, on all its rows. A data set that cannot be fitted has its error kept under its key,
    and one warning says how many there were. A setting that no data could be fitted with, or a
    folder that cannot be written to, raises its error at once.

    Parameters
    ----------
    estimator : rulemill estimator
        It is left unchanged. Its `start_from` may be an earlier `Fits`, for each key's own model.
    data : mapping, iterable, data frame or stream
        ``{key: (X, y)}`` or an iterable of ``(key, (X, y))``, which is read only a few data sets
        ahead of the work; `sample_weight` and then `groups` may follow `y`. With `target`, one
        frame; or a path, an Arrow dataset, a Polars LazyFrame, a Dask frame or a `Stream`, of which
        a few groups are read at a time.
    target : str or list of str, optional
        The frame's column to predict. A list gives a model for each; none of them is an input,
        and each is fitted on the rows in which it is not missing.
    by : str or list of str, optional
        The frame's columns whose values make the groups, and the keys. They are not inputs.
    sample_weight : str, optional
        The frame's column of row weights.
    event : str, optional
        For survival, the frame's column that says whether the time in `target` ended in the event.
        The estimator's `pos_label` names its value for an event.
    pool_below : int, optional
        A group of fewer rows, one that cannot be fitted, or a new one, gets a model of all the
        rows, whose key is ``()``.
    cv : int or splitter, optional
        Also cross-validate each model, for `Fits.summary`.
    groups : str, optional
        The frame's column that says which rows belong together, such as one patient's visits. It is
        passed to a `fit` that takes `groups`, and each fold keeps a group's rows together. It is
        not an input.
    time : str, optional
        The frame's column by which each fold is tested on later rows than it trains on. It is
        not an input.
    n_jobs : int or None, default -1
        The cores to use in all, as in joblib; the estimator's own `n_jobs` is not used.
        Fits run on threads, unless `joblib.parallel_config` chooses a backend such as Dask.
    folder : str or path, optional
        Where each model is written as it finishes, instead of being kept in memory. A rerun
        reuses those whose data and settings are unchanged. The last finished run stays usable until
        another finishes with a model.
    append : bool, default False
        Whether the `folder` keeps its models of keys that this run lacks, and any pooled model.
        The result then has them too.
    progress : bool, optional
        Whether to show a progress bar on standard error; by default, if that is a terminal.

    Returns
    -------
    Fits
    """
    from sklearn.base import clone  # here, so that loading a saved batch stays quick

    starts = getattr(estimator, "start_from", None)
    starts = starts if isinstance(starts, Fits) else None
    # A job gets only its own model to start from, so the batch is neither cloned nor sent.
    template = clone(estimator if starts is None else copy(estimator).set_params(start_from=None))
    settings = Settings.of(template)
    layout = Layout.of(target, by, sample_weight, event, groups, time)
    _check_settings(estimator, pool_below, cv, n_jobs)
    output = None if folder is None else Folder(Path(folder).resolve())
    kept = _kept(output, layout, settings) if append else Fits({}, layout, settings, None)
    # A pool of these few groups must not replace one of them all.
    pools = {*map(layout.pool_key, layout.targets)} & kept.models.keys() if layout.by else set()
    run = partial(
        _run, template, starts, cv, pools, n_jobs=n_jobs, folder=output, progress=progress
    )
    if stream_kind(data):
        from rulemill.batch.streams import plan_stream  # it loads Arrow

        work = partial(plan_stream(data, layout, template, pool_below), run)
    else:
        jobs, n_total = plan_jobs(data, layout, template, pool_below)
        work = partial(run, jobs, n_total and n_total - len(pools) * (pool_below is not None))
    if output is not None:
        output.start()
    results = work()
    outcomes = _with_failures_pooled(results, layout, kept)
    new = Fits(outcomes, layout, settings, output)
    fits = kept | new if append else new
    has_news = any(isinstance(own.outcome, Entry) for own in results.values())
    if output is not None and ((has_news and fits.models) or not output.index.exists()):
        output.finish(*fits._contents())
    elif output is not None:
        warn(FailedFitsWarning(f"nothing was fitted, so {folder} keeps its last finished run"))
    if errors := {key: fits.errors[key] for key in outcomes if key in fits.errors}:
        key, error = next(iter(errors.items()))
        topic = f"{len(errors):,} of {len(outcomes):,} fits failed with the causes in .errors"
        warn(FailedFitsWarning(topic, f"{key!r}: {error}"))
    return fits


def _kept(folder: Folder | None, layout: Layout, settings: Settings) -> Fits:
    """Return the batch that a run adds to, having checked that it can."""
    if folder is None:
        raise ValueError("append needs folder=, the models to add to; or merge batches with |")
    nothing = Fits({}, layout, settings, None)
    return Fits.load(folder.root) | nothing if folder.index.exists() else nothing


def _with_failures_pooled(
    results: Mapping[Hashable, Result], layout: Layout, kept: Fits
) -> dict[Hashable, Entry | Exception]:
    """Return each key's outcome. A group that failed gets the pooled model, if there is one."""
    outcomes = {key: result.outcome for key, result in results.items()}
    for key, result in results.items() if layout.by else ():
        pool = layout.pool_key(layout.target_of(key))
        has_pool = isinstance(outcomes.get(pool), Entry) or pool in kept.models
        if has_pool and isinstance(result.outcome, Exception):
            outcomes[key] = Entry(result.n_rows, 0, None, error=result.outcome)
    return outcomes


def _check_settings(template: Any, pool_below: int | None, cv: Any, n_jobs: int | None) -> None:
    """Refuse once what would otherwise be an error of every fit."""
    count_threads(n_jobs)
    trial = copy(template)
    trial.random_state, trial.n_jobs = deepcopy(template.random_state), 1
    trial._check_parameters()
    if pool_below is not None:
        check_integer("pool_below", pool_below, 1, 2**62)
    if isinstance(cv, Integral):
        check_integer("cv", cv, 2, 100_000)
    elif not isinstance(cv, Iterator | None):  # The check would use up an iterator.
        from sklearn.model_selection import check_cv

        check_cv(cv)


def _run(
    template: Any,
    starts: Fits | None,
    cv: Any,
    skipped: Collection[Hashable],
    jobs: Iterator[Job],
    n_total: int | None,
    n_jobs: int | None,
    folder: Folder | None,
    progress: bool | None,
) -> dict[Hashable, Result]:
    """Return each key's result, in the order of the jobs."""
    from joblib.parallel import ThreadingBackend, get_active_backend
    from tqdm import tqdm

    cores = count_threads(n_jobs)
    backend = get_active_backend(prefer="threads")[0]  # Threads, unless the user chose another.
    n_workers = min(cores, n_total or cores)
    # A cluster's cores are not on one machine to be shared.
    threads = 1 if "dask" in type(backend).__module__ else cores // n_workers
    recipe = Recipe(template, threads, folder, _digest(template, cv) if folder else "", cv)
    positions: dict[Hashable, int] = {}

    def tasks() -> Iterator[Task]:
        for position, (key, arguments) in enumerate(job for job in jobs if job[0] not in skipped):
            if positions.setdefault(key, position) != position:
                raise ValueError(f"two data sets have the key {key!r}")
            if folder is not None:
                to_plain(key)  # Refuses a key that cannot be saved, before its fit.
            start = None if starts is None else starts._loader(key)
            yield Task(recipe, position, (key, arguments), start)

    if not isinstance(backend, ThreadingBackend):
        results = run_on_backend(tasks(), backend, n_jobs)
    elif n_workers > 1 and threads == 1 and cv is None and template._is_one_kernel():
        results = run_on_pool(tasks(), n_workers)
    else:
        results = run_on_threads(tasks(), n_workers)
    hidden = None if progress is None else not progress
    with closing(results):
        shown = tqdm(results, total=n_total, unit="fit", disable=hidden, leave=False)
        done = {result.position: result for result in shown}
    _warn_once_each({key: done[at].warnings for key, at in positions.items()})
    return {key: done[at] for key, at in positions.items()}


def _warn_once_each(warnings: Mapping[Hashable, list[Warning]]) -> None:
    """Issue each kind of warning once, with the first keys that had it."""
    kinds: dict[str, tuple[Warning, dict[Hashable, None]]] = {}
    for key, own in warnings.items():
        for warning in own:
            kinds.setdefault(getattr(warning, "topic", str(warning)), (warning, {}))[1][key] = None
    for warning, keys in kinds.values():
        named = ", ".join(map(repr, islice(keys, NAMED_KEYS)))
        others = f" and {len(keys) - NAMED_KEYS:,} more" if len(keys) > NAMED_KEYS else ""
        warn(type(warning)(f"in {named}{others}: {warning}"))


def _digest(template: Any, cv: Any) -> str:
    import joblib

    # Each job adds the model that it starts from.
    parameters = template.get_params(deep=False) | dict.fromkeys([*RUN_PARAMETERS, "start_from"])
    return joblib.hash((rulemill.__version__, type(template).__name__, parameters, cv))
