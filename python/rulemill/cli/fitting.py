"""The steps of `rulemill fit`."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from rulemill._checks import count_threads
from rulemill.batch import fit_many
from rulemill.batch.jobs import Arguments, Layout
from rulemill.batch.worker import fit_arguments, validate
from rulemill.cli.printing import describe, describe_validation, print_groups, tell
from rulemill.errors import FailedFitsWarning
from rulemill.files.read import DataFile
from rulemill.files.target import as_labels, choose_task, one_spelling
from rulemill.stream.blocks import Blocks
from rulemill.stream.groups import Glance, count_values
from rulemill.stream.sample import Roles, Rows, read_stream
from rulemill.stream.sources import open_file
from rulemill.training import Task

NUMBER_ROLES = ("exposure", "offset")
BY_COLUMN = ("monotone", "cuts", "ordered_features", "special_values")
FOLDS_IN_MEMORY = 2
"""The folds of a sample that are fitted at once, so that memory does not grow with the cores."""


class Problem(NamedTuple):
    """A table that is opened and checked, what to learn from it, and with which parameters."""

    blocks: Blocks
    n_rows: int
    layout: Layout
    task: Task
    parameters: dict[str, Any]

    def rows(self) -> Rows:
        """Return the rows for one model: all of them, or a sample that stands for them."""
        layout = self.layout
        others = layout.weights, layout.event, layout.groups, layout.time
        return read_stream(
            self.blocks, Roles(layout.targets[0], self.task == "classification", *others)
        )


def read_problem(
    file: DataFile,
    roles: Layout,
    drop: list[str],
    categorical: list[str],
    task: Task | None,
    parameters: dict[str, Any],
    rows_in_memory: int | None,
) -> Problem:
    """Open the file, and choose the task if it is not given."""
    parameters = _with_the_files_names(parameters, file)
    targets, drop, by = [*map(file.find, roles.targets)], *map(file.find_all, (drop, roles.by))
    weights, event, group, time = (
        None if name is None else file.find(name)
        for name in (roles.weights, roles.event, roles.groups, roles.time)
    )
    numbers = [name for name in (weights, *map(parameters.get, NUMBER_ROLES)) if name is not None]
    named = [*targets, *by, *numbers, *drop, *filter(None, [event, group, time])]
    for name in named:
        if named.count(name) > 1:
            raise ValueError(f"column {name!r} has two roles; name it in one option only")
    if set(named) >= set(file.names):
        raise ValueError(f"{file.path} has no column left to predict {targets[0]!r} from")
    if event is not None and task is not None:
        raise ValueError("--event makes the target a time; leave out --task")

    has_loss = "exposure" in parameters or "loss" in parameters
    task = "survival" if event else task or ("regression" if has_loss else None)
    numeric = [*numbers, *targets] if task == "regression" else numbers
    categorical = [*file.find_all(categorical), *parameters.get("categorical_features", ())]
    categorical += [group] if group else []
    typing = {"drop": drop, "categorical": categorical, "numeric": numeric, "needed": named}
    blocks = open_file(file, rows_in_memory, **typing)
    glances = {name: Glance.at(blocks, [name, *filter(None, [event])]) for name in targets}
    task = task or _common_task(glances)
    labels: dict[str, Any] = dict.fromkeys(by, one_spelling)
    labels |= dict.fromkeys(targets if task == "classification" else (), as_labels)

    def tidy(table: pa.Table) -> pa.Table:
        table = file.with_whole_categories(table)
        for at, name in enumerate(table.column_names):
            if name in labels:
                table = table.set_column(at, name, labels[name](table[name], name))
        return table

    blocks = replace(blocks, tidy=tidy)
    if task == "classification":
        parameters |= _with_typed_classes(parameters, blocks, targets[0])
    layout = Layout.of(targets if targets[1:] else targets[0], by, weights, event, group, time)
    return Problem(blocks, max(own.n_known for own in glances.values()), layout, task, parameters)


def _common_task(glances: Mapping[str, Glance]) -> Task:
    """Return the task that each target implies, which must be the same for all."""
    tasks = {choose_task(own.values[name], own.n_known): name for name, own in glances.items()}
    if len(tasks) > 1:
        raise ValueError(
            f"the target {tasks['classification']!r} looks like classes, and "
            f"{tasks['regression']!r} like numbers; fit them apart, or choose with --task"
        )
    return next(iter(tasks))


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


def _with_typed_classes(parameters: dict[str, Any], blocks: Blocks, target: str) -> dict[str, Any]:
    """Return `class_weight` under the labels' own type, since TOML's keys are all text."""
    if not isinstance(weights := parameters.get("class_weight"), Mapping):
        return {}
    labels = blocks.tidy(count_values(blocks, [target]).rows)[target]
    known = {str(label).lower(): label for label in labels.unique().to_pylist()}
    return {
        "class_weight": {known.get(key.lower(), key): weight for key, weight in weights.items()}
    }


def fit_and_print(
    estimator: Any, problem: Problem, folds: int, output: Path | None, **for_groups: Any
) -> None:
    """Fit, save, then print the rules and their score."""
    layout, validation = problem.layout, None
    is_many = layout.by or layout.keyed_by_target
    if is_many:
        result = _fit_groups(estimator, problem, cv=folds or None, **for_groups)
    else:
        rows = problem.rows()
        result = fit_arguments(estimator, Arguments(*rows)).model_
    size = f"{problem.n_rows:,} rows of {len(problem.blocks.names) - len(layout.special):,} inputs"
    tell(f"Fitted {size}. Task: {problem.task} (--task chooses).")
    if folds and not is_many:
        is_sample, threads = rows.n_rows != rows.X.n_rows, count_threads(estimator.n_jobs)
        threads = min(threads, FOLDS_IN_MEMORY) if is_sample else threads
        validation = validate(estimator, Arguments(*rows), folds, threads, may_sample=True)
        if is_sample:
            validation = validation._replace(measures={"rows": rows.X.n_rows} | validation.measures)
    if output is not None:
        result.save(output)
    if is_many:
        print_groups(result)
    else:
        print(f"{result}\n\n{describe_validation(validation, layout)}" if validation else result)


def _fit_groups(estimator: Any, problem: Problem, **options: Any) -> Any:
    layout = problem.layout
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FailedFitsWarning)
        fits = fit_many(
            estimator,
            problem.blocks,
            target=[*layout.targets] if layout.keyed_by_target else layout.targets[0],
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
        count = f"{len(fits.errors):,} of {len({*fits.errors, *fits.models}):,}"
        tell(f"warning: {count} groups failed; in {key!r}, {describe(error)}")
    return fits
