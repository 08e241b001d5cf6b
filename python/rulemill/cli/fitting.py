"""The steps of `rulemill fit`."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from rulemill._checks import count_threads
from rulemill.batch import fit_many
from rulemill.batch.jobs import Layout
from rulemill.batch.worker import fit_arguments, validate
from rulemill.cli.printing import describe, describe_validation, print_groups, tell
from rulemill.errors import FailedFitsWarning
from rulemill.files.read import DataFile
from rulemill.files.target import as_labels, choose_task, one_spelling, with_known_outcomes
from rulemill.table.groups import Columns
from rulemill.training import Task

NUMBER_ROLES = ("exposure", "offset")
BY_COLUMN = ("monotone", "cuts", "ordered_features", "special_values")


class Problem(NamedTuple):
    """A table that is read and checked, what to learn from it, and with which parameters."""

    columns: Columns
    layout: Layout
    task: Task
    parameters: dict[str, Any]


def read_problem(
    file: DataFile,
    roles: Layout,
    drop: list[str],
    categorical: list[str],
    task: Task | None,
    parameters: dict[str, Any],
) -> Problem:
    """Read the file, and choose the task if it is not given."""
    parameters = _with_the_files_names(parameters, file)
    target, drop, by = file.find(roles.targets[0]), file.find_all(drop), file.find_all(roles.by)
    weights, event, group, time = (
        None if name is None else file.find(name)
        for name in (roles.weights, roles.event, roles.groups, roles.time)
    )
    numbers = [name for name in (weights, *map(parameters.get, NUMBER_ROLES)) if name is not None]
    named = [target, *by, *numbers, *drop, *filter(None, [event, group, time])]
    for name in named:
        if named.count(name) > 1:
            raise ValueError(f"column {name!r} has two roles; name it in one option only")
    if set(named) >= set(file.names):
        raise ValueError(f"{file.path} has no column left to predict {target!r} from")
    if event is not None and task is not None:
        raise ValueError("--event makes the target a time; leave out --task")

    has_loss = "exposure" in parameters or "loss" in parameters
    task = "survival" if event else task or ("regression" if has_loss else None)
    numeric = [*numbers, target] if task == "regression" else numbers
    categorical = [*file.find_all(categorical), *parameters.get("categorical_features", ())]
    categorical += [group] if group else []
    table = file.read(drop=drop, categorical=categorical, numeric=numeric, needed=named)
    table = with_known_outcomes(table, [target, *filter(None, [event])])
    task = task or choose_task(table[target])
    columns = dict(zip(table.column_names, table.columns, strict=True))
    columns |= {name: one_spelling(table[name], name) for name in by}
    if task == "classification":
        columns[target] = as_labels(table[target], target)
        parameters |= _with_typed_classes(parameters, columns[target])
    layout = Layout.of(target, by, weights, event, group, time)
    n_rows, raws = len(table), {}
    del table
    for name in list(columns):  # One at a time, so that no column is held twice for long.
        raw = Columns.of(pa.table({name: columns.pop(name)})).column(0)
        raws[name] = raw._replace(spelling=file.spelling(name))
        pa.default_memory_pool().release_unused()
    return Problem(Columns(raws, n_rows), layout, task, parameters)


def _with_the_files_names(parameters: dict[str, Any], file: DataFile) -> dict[str, Any]:
    def find(key: Any) -> str:
        if not isinstance(key, str):
            raise TypeError(f"the settings must give a column by its name, not as {key!r}")
        is_derived = key not in file.names and any(f" {sign} " in key for sign in "/*+-")
        return key if is_derived else file.find(key)

    found = dict(parameters)
    for name, value in parameters.items():
        if name in NUMBER_ROLES:
            found[name] = find(value)
        elif name in BY_COLUMN and isinstance(value, Mapping):
            found[name] = {find(key): own for key, own in value.items()}
        elif name in ("categorical_features", "no_interactions"):
            found[name] = [*map(find, [value] if isinstance(value, str) else value)]
    return found


def _with_typed_classes(parameters: dict[str, Any], labels: pa.ChunkedArray) -> dict[str, Any]:
    """Return `class_weight` under the labels' own type, since TOML's keys are all text."""
    if not isinstance(weights := parameters.get("class_weight"), Mapping):
        return {}
    known = {str(label).lower(): label for label in labels.unique().to_pylist()}
    return {
        "class_weight": {known.get(key.lower(), key): weight for key, weight in weights.items()}
    }


def fit_and_print(
    estimator: Any, problem: Problem, folds: int, output: Path | None, **for_groups: Any
) -> None:
    """Fit, save, then print the rules and their score."""
    columns, layout, validation = problem.columns, problem.layout, None
    if layout.by:
        result = _fit_groups(estimator, problem, cv=folds or None, **for_groups)
    else:
        arguments = layout.arguments(columns.without(layout.special), columns, layout.targets[0])
        result = fit_arguments(estimator, arguments).model_
    size = f"{columns.n_rows:,} rows of {columns.n_columns - len(layout.special):,} inputs"
    tell(f"Fitted {size}. Task: {problem.task} (--task chooses).")
    if folds and not layout.by:
        threads = count_threads(estimator.n_jobs)
        validation = validate(estimator, arguments, folds, threads, may_sample=True)
    if output is not None:
        result.save(output)
    if layout.by:
        print_groups(result)
    else:
        print(f"{result}\n\n{describe_validation(validation, layout)}" if validation else result)


def _fit_groups(estimator: Any, problem: Problem, **options: Any) -> Any:
    layout = problem.layout
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FailedFitsWarning)
        fits = fit_many(
            estimator,
            problem.columns,
            target=layout.targets[0],
            by=layout.by,
            sample_weight=layout.weights,
            event=layout.event,
            groups=layout.groups,
            time=layout.time,
            n_jobs=estimator.n_jobs,
            **options,
        )
    if fits.errors:
        key, error = next(iter(fits.errors.items()))
        if not fits.models:
            raise ValueError(f"no group could be fitted; in {key!r}, {describe(error)}")
        count = f"{len(fits.errors):,} of {len(fits.errors) + len(fits.models):,}"
        tell(f"warning: {count} groups failed; in {key!r}, {describe(error)}")
    return fits
