"""Repeated trials of several models on several tables."""

import os
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import closing
from itertools import product
from operator import attrgetter
from typing import Any

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from sklearn.base import clone
from sklearn.utils import get_tags
from tqdm import tqdm

from rulemill._checks import check_choice, check_integer, check_number
from rulemill.evaluate.catalog import model_for
from rulemill.evaluate.datasets import Dataset
from rulemill.evaluate.journal import Journal
from rulemill.evaluate.results import tidy
from rulemill.evaluate.splits import Halves, Holdout, Rows, Splitter
from rulemill.evaluate.trial import Outcome, Trial
from rulemill.evaluate.workers import run_trials
from rulemill.measures.metrics import Average

MAX_TRIALS = 10_000


def compare(
    models: Iterable[str] | Mapping[str, Any],
    tables: Iterable[Dataset] | Mapping[str, tuple[Any, Any]],
    *,
    trials: int = 10,
    max_trials: Mapping[str, int] | None = None,
    splitter: Splitter | None = None,
    average: Average = "weighted",
    random_state: int = 0,
    n_jobs: int = 1,
    timeout: float | None = None,
    folder: str | os.PathLike[str] | None = None,
    redo: Collection[str] = (),
    progress: bool = False,
) -> pd.DataFrame:
    """Fit every model on the same splits of every table, and measure each fit.

    Parameters
    ----------
    models : list of str, or dict
        Names that `make_model` knows. Or a dict from your own names to such a name, a scikit-learn
        estimator, or a function that takes a `Dataset` and returns an estimator. Your estimators
        get the table unchanged, as a pandas frame.
    tables : list of Dataset, or dict of str to (X, y)
    trials : int, default=10
        The number of splits of each table.
    max_trials : dict of str to int, optional
        Slow models that run only the first few trials.
    splitter : callable, default=Holdout(0.2)
        `Holdout`, `Halves`, or a function of ``(dataset, trial, seed)`` that returns the
        positions of the training rows and of the test rows.
    average : {"weighted", "macro"}, default="weighted"
        Whether classes count by their rows or equally, in precision, recall, F1 and AUC.
    random_state : int, default=0
        Seeds the splits. Each estimator's own `random_state` is set to this plus the trial.
    n_jobs : int, default=1
        The number of processes; -1 is one for each core.
    timeout : float, optional
        Seconds after which a trial is stopped. With a timeout or several jobs, trials run in
        other processes, so that a crash too is only recorded.
    folder : path, optional
        Where each trial is saved as it finishes. A later call reuses it if the table's contents,
        the split, the estimator's parameters and its packages' versions are unchanged. Failures are
        tried again, and so are timeouts under a longer limit. An estimator that holds a lambda is
        never reused.
    redo : list of str, default=()
        Models whose saved trials are run again. An edit to an estimator's own code cannot be
        detected, so name its model here.
    progress : bool, default=False
        Whether to show a progress bar.

    Returns
    -------
    pandas.DataFrame
        A row for each `table`, `model` and `trial`. Its `status` is "ok", "failed", "timeout" or
        "unsupported" (the wrong kind of task), with the reason in `error`. Measures that do not
        apply are NaN.

        - `accuracy`, `precision`, `recall`, `f1`, `auc` and `log_loss` are for classes. AUC is each
          class against the rest, and log loss holds probabilities above 0.0001.
        - `rmse`, `mae` and `r2` are for regression.
        - `predictivity` is the share of a constant's error that the model removes.
        - `rules`, `conditions` and `conditions_per_rule` count over all classes; see `read_rules`.
        - `values` is the length of the printout: one weight or class for each rule, and its cuts,
          category names and bounds.
        - `stability` is the mean `dice` overlap with the other trials' rules. `decile_stability` is
          the same with each cut moved to its column's nearest decile.
        - `fit_seconds` is the processor time of `fit`.
    """
    named, datasets = _named_models(models), _datasets(tables)
    trials = check_integer("trials", trials, 1, MAX_TRIALS)
    counts = dict.fromkeys(named, trials)
    for name, most in (max_trials or {}).items():
        check_choice("a model in max_trials", name, tuple(named))
        counts[name] = min(trials, check_integer(f"max_trials[{name!r}]", most, 1, MAX_TRIALS))
    redo = [redo] if isinstance(redo, str) else redo
    for name in redo:
        check_choice("a model to redo", name, tuple(named))
    check_choice("average", average, ("weighted", "macro"))
    seed = check_integer("random_state", random_state, 0, 2**32 - 1)
    if timeout is not None:
        timeout = check_number("timeout", timeout, 0, 1e6, above=True)
    n_workers = effective_n_jobs(n_jobs)

    splitter = splitter or Holdout()
    plan = [
        trial
        for dataset in datasets
        for trial in _plan(dataset, named, counts, splitter, seed, average)
    ]
    with closing(Journal(folder)) as journal:
        for dataset, name in product(datasets, redo):
            journal.forget(dataset.name, name)
        outcomes = _complete(plan, journal, n_workers, timeout, progress)
    return tidy(outcomes, paired=isinstance(splitter, Halves))


def _named_models(models: Iterable[str] | Mapping[str, Any]) -> dict[str, Any]:
    names = [models] if isinstance(models, str) else list(models)
    if not names:
        raise ValueError("there are no models to compare")
    if not all(isinstance(name, str) for name in names):
        raise TypeError("models must be a list of names, or a dict from names to estimators")
    return dict(models) if isinstance(models, Mapping) else {name: name for name in names}


def _datasets(tables: Iterable[Dataset] | Mapping[str, tuple[Any, Any]]) -> list[Dataset]:
    if isinstance(tables, Mapping):
        tables = [Dataset(name, *data) for name, data in tables.items()]
    datasets: list[Dataset] = [tables] if isinstance(tables, Dataset) else list(tables)
    if not datasets:
        raise ValueError("there are no tables to compare on")
    if not all(isinstance(dataset, Dataset) for dataset in datasets):
        raise TypeError("tables must be a list of Dataset, or a dict from names to (X, y)")
    name, count = Counter(dataset.name for dataset in datasets).most_common(1)[0]
    if count > 1:
        raise ValueError(f"{count} tables are named {name!r}")
    return datasets


def _plan(
    dataset: Dataset,
    models: Mapping[str, Any],
    counts: Mapping[str, int],
    splitter: Splitter,
    seed: int,
    average: Average,
) -> Iterator[Trial]:
    splits = [_split(dataset, splitter, number, seed) for number in range(max(counts.values()))]
    for name, model in models.items():
        estimator = _estimator(name, model, dataset)
        for number, (train, test) in enumerate(splits[: counts[name]]):
            seeded = None if estimator is None else _seeded(estimator, (seed + number) % 2**32)
            yield Trial(dataset, name, number, seeded, train, test, average)


def _split(dataset: Dataset, splitter: Splitter, number: int, seed: int) -> tuple[Rows, Rows]:
    train, test = (np.arange(len(dataset.y))[rows] for rows in splitter(dataset, number, seed))
    if min(len(train), len(test)) < 2:
        raise ValueError(
            f"table {dataset.name!r} is too small: a split has {len(train)} rows to train on and "
            f"{len(test)} to test on, and each needs two"
        )
    return train, test


def _estimator(name: str, model: Any, dataset: Dataset) -> Any:
    """Return the estimator that a model stands for on a table, or None if it cannot do the task."""
    if isinstance(model, str):
        return model_for(model, dataset)
    estimator = model(dataset) if callable(model) and not hasattr(model, "fit") else model
    if isinstance(estimator, type) or not hasattr(estimator, "get_params"):
        raise TypeError(f"model {name!r} must be a scikit-learn estimator, not {estimator!r}")
    tagged = hasattr(estimator, "__sklearn_tags__")
    other_kind = "classifier" if dataset.task in ("regression", "survival") else "regressor"
    return None if tagged and get_tags(estimator).estimator_type == other_kind else estimator


def _seeded(estimator: Any, seed: int) -> Any:
    copy = clone(estimator)
    seeds = {name: seed for name in copy.get_params() if name.split("__")[-1] == "random_state"}
    return copy.set_params(**seeds) if seeds else copy


def _complete(
    plan: list[Trial], journal: Journal, n_workers: int, timeout: float | None, progress: bool
) -> dict[Trial, Outcome]:
    """Return every trial's outcome, in order, running those that the journal lacks."""
    outcomes = {}
    for trial in plan:
        if trial.estimator is None:
            outcomes[trial] = Outcome("unsupported", f"the table's task is {trial.dataset.kind}")
        elif kept := journal.recall(trial, timeout):
            outcomes[trial] = kept
    # Early trials go first, so that an interrupted run has covered every table and model.
    pending = sorted((trial for trial in plan if trial not in outcomes), key=attrgetter("number"))
    with (
        tqdm(total=len(plan), initial=len(outcomes), unit="fit", disable=not progress) as bar,
        closing(run_trials(pending, n_workers, timeout)) as finished,
    ):
        for trial, outcome in finished:
            journal.record(trial, outcome)
            outcomes[trial] = outcome
            bar.update()
    return {trial: outcomes[trial] for trial in plan}
