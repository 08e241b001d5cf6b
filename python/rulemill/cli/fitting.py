"""The steps of `rulemill fit`."""

import warnings
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

import rulemill
from rulemill.batch import fit_many
from rulemill.batch.jobs import Layout
from rulemill.cli.messages import describe, tell
from rulemill.cli.printing import print_groups
from rulemill.cli.validation import cross_validate
from rulemill.errors import FailedFitsWarning
from rulemill.files import ReadOptions
from rulemill.files.read import DataFile
from rulemill.files.target import Task, as_labels, choose_task, one_spelling, refuse_gaps
from rulemill.table.groups import Columns


class Roles(NamedTuple):
    """The columns that the options name, as the user typed them."""

    target: str
    by: list[str]
    drop: list[str]
    categorical: list[str]
    numeric: list[str]
    weights: str | None
    exposure: str | None


class Problem(NamedTuple):
    """A table that is read and checked, and what to learn from it."""

    columns: Columns
    layout: Layout
    task: Task
    exposure: str | None


def read_problem(path: Path, reading: ReadOptions, roles: Roles, task: Task | None) -> Problem:
    """Read the file, and choose the task if it is not given."""
    file = DataFile(path, reading)
    target, drop, by = file.find(roles.target), file.find_all(roles.drop), file.find_all(roles.by)
    weights = None if roles.weights is None else file.find(roles.weights)
    exposure = None if roles.exposure is None else file.find(roles.exposure)
    amounts = [name for name in (weights, exposure) if name is not None]
    named = [target, *by, *amounts, *drop]
    for name in named:
        if named.count(name) > 1:
            raise ValueError(f"column {name!r} has two roles; name it in one option only")
    if set(named) >= set(file.names):
        raise ValueError(f"{path} has no column left to predict {target!r} from")

    task = task or ("regression" if exposure else None)
    numeric = [*file.find_all(roles.numeric), *amounts, *([target] * (task == "regression"))]
    categorical = file.find_all(roles.categorical)
    table = file.read(drop=drop, categorical=categorical, numeric=numeric, needed=named)
    if not by:
        refuse_gaps(table[target], target)
    task = task or choose_task(table[target])
    columns = dict(zip(table.column_names, table.columns, strict=True))
    columns |= {name: one_spelling(table[name], name) for name in by}
    if task == "classification":
        columns[target] = as_labels(table[target], target)
    return Problem(Columns.of(pa.table(columns)), Layout.of(target, by, weights), task, exposure)


def make_estimator(method: str, problem: Problem, **parameters: Any) -> Any:
    """Return the estimator for a method and a task. Parameters that are None keep their default."""
    given = {name: value for name, value in parameters.items() if value is not None}
    if problem.task == "classification":
        if problem.exposure is not None:
            raise ValueError("--exposure is for counts, which need --task regression")
        if "loss" in given:
            raise ValueError("--loss is for amounts, which need --task regression")
        kind = rulemill.SR4FitClassifier if method == "sr4fit" else rulemill.NeuroRuleClassifier
        return kind(**given)
    for_classes = {
        "--method neurorule": method == "neurorule",
        "--balanced": "class_weight" in given,
        "--pos-label": "pos_label" in given,
    }
    if option := next(filter(for_classes.get, for_classes), None):
        raise ValueError(
            f"{option} is for classes, and {problem.layout.targets[0]!r} holds amounts; "
            "pass --task classification if they are classes"
        )
    if problem.exposure is not None:
        given["exposure"] = problem.exposure
    return rulemill.SR4FitRegressor(**given)


def fit_and_print(
    estimator: Any, problem: Problem, folds: int, output: Path | None, folder: Path | None
) -> None:
    """Fit, save, then print the rules and their score."""
    columns, layout = problem.columns, problem.layout
    if layout.by:
        result = _fit_groups(estimator, problem, folder)
    else:
        result = estimator.fit(*layout.arguments(columns, layout.targets[0])).model_
    size = f"{columns.n_rows:,} rows of {columns.n_columns - len(layout.special):,} inputs"
    tell(f"Fitted {size}. Task: {problem.task} (--task chooses).")
    scores = cross_validate(estimator, columns, layout, folds) if folds else {}
    if output is not None:
        result.save(output)
    if layout.by:
        print_groups(result, scores)
    else:
        print(result, *scores.values(), sep="\n\n")


def _fit_groups(estimator: Any, problem: Problem, folder: Path | None) -> Any:
    layout = problem.layout
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FailedFitsWarning)
        fits = fit_many(
            estimator,
            problem.columns,
            target=layout.targets[0],
            by=layout.by,
            sample_weight=layout.weights,
            n_jobs=estimator.n_jobs,
            folder=folder,
        )
    if fits.errors:
        key, error = next(iter(fits.errors.items()))
        if not fits.models:
            raise ValueError(f"no group could be fitted; in {key!r}, {describe(error)}")
        count = f"{len(fits.errors):,} of {len(fits.errors) + len(fits.models):,}"
        tell(f"warning: {count} groups failed; in {key!r}, {describe(error)}")
    return fits
