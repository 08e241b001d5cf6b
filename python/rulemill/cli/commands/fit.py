"""`rulemill fit`."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

from rulemill.cli.options import (
    PARAMETERS,
    DataFile,
    check_output,
    column,
    with_parameter_options,
    with_reading_options,
)
from rulemill.files import ReadOptions


def _number(purpose: str, **limits: Any) -> Any:
    return Option(metavar="N", help=purpose, **limits)


def _file(purpose: str, *names: str) -> Any:
    return Option(*names, metavar="FILE", help=purpose)


@with_reading_options
@with_parameter_options(*PARAMETERS)
def fit(
    data: DataFile,
    *,
    target: Annotated[
        list[str],
        column(
            "The column to predict. Repeat it for a model of each; they must then be all classes "
            "or all numbers."
        ),
    ],
    output: Annotated[Path | None, _file("Save the model here, as JSON.", "--output", "-o")] = None,
    method: Annotated[
        Literal["sr4fit", "scorecard", "neurorule"],
        Option(help="A weighted sum of rules, whole points, or an ordered list."),
    ] = "sr4fit",
    published: Annotated[bool, Option("--published", help="Follow the method's paper.")] = False,
    task: Annotated[
        Literal["classification", "regression"] | None,
        Option(
            help="By default, classification if the target is text, has two values, or has up to "
            "10 whole values that repeat. The command says which it chose."
        ),
    ] = None,
    settings: Annotated[
        Path | None,
        _file(
            "Any of the estimator's parameters, in TOML. Options override it. There start_from is "
            "a path relative to the file, and forest is a table with a name and parameters."
        ),
    ] = None,
    drop: Annotated[list[str] | None, column("Leave this column out.")] = None,
    categorical: Annotated[list[str] | None, column("Read this column as categories.")] = None,
    weights: Annotated[str | None, column("The column of row weights.")] = None,
    monotone: Annotated[
        list[str] | None,
        Option(metavar="COLUMN=1|-1", help="The score only rises, or falls, with this column."),
    ] = None,
    balanced: Annotated[bool, Option("--balanced", help="Weight the classes equally.")] = False,
    options: dict[str, Any],
    event: Annotated[str | None, column("Whether the target, a time, ended in the event.")] = None,
    folds: Annotated[int, _number("Cross-validation folds; 0 for no score.", min=0, max=100)] = 5,
    group: Annotated[str | None, column("Rows that share this column are related.")] = None,
    time: Annotated[str | None, column("Test each fold on later rows, by this column.")] = None,
    by: Annotated[
        list[str] | None,
        column(
            "Fit a model for each value of this column. Every command but bench reads the result. "
            "A group that fails gets a warning, and its rows get empty predictions."
        ),
    ] = None,
    pool_below: Annotated[
        int | None, _number("With --by, groups of fewer rows get one model of all rows.")
    ] = None,
    folder: Annotated[
        Path | None,
        Option(metavar="PATH", help="With --by, save each model here at once; a rerun resumes."),
    ] = None,
    append: Annotated[
        bool,
        Option("--append", help="Keep the folder's models of the groups that this file lacks."),
    ] = False,
    seed: Annotated[int | None, _number("The random seed, 0 by default.", min=0)] = None,
    jobs: Annotated[int | None, _number("Cores to use; by default all of them.")] = None,
    rows_in_memory: Annotated[
        int | None, _number("A table of more rows is read in blocks, and searched on a sample.")
    ] = None,
    reading: ReadOptions,
) -> None:
    """Learn rules from a table, and print them with a cross-validated score.

    The model is fitted on all the rows. The score is the loss's own metric on the pooled
    out-of-fold predictions. Folds are random and stratified, which is optimistic if rows are
    related, so use --group for repeated subjects and --time for time series. Neither column is an
    input. Past a million rows, cross-validation uses a sample of 500,000, or enough to hold 50,000
    of a rare outcome. For a file that is read in blocks, it uses the fit's own sample.

    Rows with a missing target or event are left out, with a warning. In a text target only an empty
    cell is missing, so NA is a class, with a warning.

    A column's name may differ from the file's in case, spaces and underscores if only one column
    matches, except in --derive. --by, --drop, --categorical and --numeric can be repeated, or list
    columns with commas. --monotone and --require can be repeated.
    """
    from rulemill.batch.jobs import Layout
    from rulemill.cli import fitting
    from rulemill.cli.settings import make_estimator, read_directions, read_parameters
    from rulemill.files import read

    check_output(output, data, settings)
    if not by and ((folder is not None and len(target) == 1) or pool_below is not None):
        raise ValueError("--folder and --pool-below are for the models of --by")
    if append and folder is None:
        raise ValueError("--append adds to a --folder; name one")
    if folds == 1:
        raise ValueError("--folds must be 0, for no score, or at least 2")
    options["monotone"] = read_directions(monotone)
    options["class_weight"] = "balanced" if balanced else None
    options["random_state"], options["n_jobs"] = seed, jobs
    parameters = {"n_jobs": -1} | read_parameters(settings, options)
    roles = Layout(tuple(by or ()), tuple(target), len(target) > 1, weights, event, group, time)
    drop, categorical = drop or [], categorical or []
    file = read.DataFile(data, reading, [*roles.special, *drop, *categorical])
    problem = fitting.read_problem(file, roles, drop, categorical, task, parameters, rows_in_memory)
    estimator = make_estimator(method, problem.task, published, problem.parameters)
    for_groups = {"folder": folder, "append": append, "pool_below": pool_below}
    fitting.fit_and_print(estimator, problem, folds, output, **for_groups)
