"""`rulemill fit`."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

from rulemill.cli.options import DataFile, check_output, with_reading_options
from rulemill.files import ReadOptions

LOSSES = "auto, squared_error, huber, quantile, poisson, gamma or tweedie"


def _column(purpose: str) -> Any:
    return Option(metavar="COLUMN", help=purpose)


def _number(purpose: str, **limits: Any) -> Any:
    return Option(metavar="N", help=purpose, **limits)


def _file(purpose: str, *names: str) -> Any:
    return Option(*names, metavar="FILE", help=purpose)


@with_reading_options
def fit(
    data: DataFile,
    *,
    target: Annotated[str, _column("The column to predict.")],
    output: Annotated[Path | None, _file("Save the model here, as JSON.", "--output", "-o")] = None,
    method: Annotated[
        Literal["sr4fit", "scorecard", "neurorule"],
        Option(help="A weighted sum of rules, whole points, or an ordered list."),
    ] = "sr4fit",
    published: Annotated[bool, Option("--published", help="Follow the method's paper.")] = False,
    task: Annotated[
        Literal["classification", "regression"] | None,
        Option(help="By default, chosen from the target."),
    ] = None,
    settings: Annotated[Path | None, _file("Any of the estimator's parameters, in TOML.")] = None,
    drop: Annotated[list[str] | None, _column("Leave this column out.")] = None,
    categorical: Annotated[list[str] | None, _column("Read this column as categories.")] = None,
    weights: Annotated[str | None, _column("The column of row weights.")] = None,
    max_terms: Annotated[int | None, _number("The most terms in all.")] = None,
    max_conditions: Annotated[int | None, _number("The most conditions in a rule.")] = None,
    min_rows: Annotated[int | None, _number("The fewest rows behind a rule.")] = None,
    monotone: Annotated[
        list[str] | None,
        Option(metavar="COLUMN=1|-1", help="The score only rises, or falls, with this column."),
    ] = None,
    require: Annotated[
        list[str] | None, Option(metavar="RULE", help="A rule or slope that the model must have.")
    ] = None,
    start_from: Annotated[
        Path | None, _file("Keep this model's terms where the data allows.")
    ] = None,
    pos_label: Annotated[
        str | None,
        Option(
            metavar="LABEL",
            help="The class that weights speak of, or --event's value for an event.",
        ),
    ] = None,
    balanced: Annotated[bool, Option("--balanced", help="Weight the classes equally.")] = False,
    threshold: Annotated[float | None, _number("Predict that class from this probability.")] = None,
    costs: Annotated[
        tuple[float, float] | None,
        Option(metavar="N N", help="Or from the costs of a false positive and a false negative."),
    ] = None,
    max_points: Annotated[int | None, _number("A bedside score's most points for a rule.")] = None,
    points: Annotated[float | None, _number("A credit card's total that means --odds.")] = None,
    odds: Annotated[float | None, _number("The odds, to one against, at --points.")] = None,
    pdo: Annotated[float | None, _number("The points that double the odds.")] = None,
    loss: Annotated[str | None, Option(metavar="NAME", help=f"For amounts: {LOSSES}.")] = None,
    power: Annotated[float | None, _number("The Tweedie loss's power.")] = None,
    quantile: Annotated[float | None, _number("The quantile loss's level.")] = None,
    exposure: Annotated[str | None, _column("Fit a rate per unit of this column.")] = None,
    offset: Annotated[str | None, _column("Add this column to the score.")] = None,
    event: Annotated[str | None, _column("Whether the target, a time, ended in the event.")] = None,
    horizon: Annotated[float | None, _number("The time to which survival is stated.")] = None,
    folds: Annotated[int, _number("Cross-validation folds; 0 for no score.", min=0, max=100)] = 5,
    group: Annotated[str | None, _column("Keep rows that share this column in one fold.")] = None,
    time: Annotated[str | None, _column("Test each fold on later rows, by this column.")] = None,
    by: Annotated[list[str] | None, _column("Fit a model for each value of this column.")] = None,
    pool_below: Annotated[
        int | None, _number("With --by, groups of fewer rows get one model of all rows.")
    ] = None,
    folder: Annotated[
        Path | None,
        Option(metavar="PATH", help="With --by, save each model here at once; a rerun resumes."),
    ] = None,
    seed: Annotated[int | None, _number("The random seed, 0 by default.", min=0)] = None,
    jobs: Annotated[int | None, _number("Cores to use; by default all of them.")] = None,
    reading: ReadOptions,
) -> None:
    """Learn rules from a table, and print them with a cross-validated score.

    --by, --drop, --categorical and --numeric can be repeated, or list columns with commas.
    --monotone and --require can be repeated.
    """
    from rulemill.cli import fitting
    from rulemill.cli.settings import make_estimator, read_directions, read_parameters

    check_output(output, data, settings)
    if not by and (folder is not None or pool_below is not None):
        raise ValueError("--folder and --pool-below are for the models of --by")
    if folds == 1:
        raise ValueError("--folds must be 0, for no score, or at least 2")
    options = {
        **{"max_terms": max_terms, "max_conditions": max_conditions, "min_rows": min_rows},
        **{"monotone": read_directions(monotone), "required_rules": require or None},
        **{"pos_label": pos_label, "class_weight": "balanced" if balanced else None},
        **{"threshold": threshold, "costs": costs, "start_from": start_from},
        **{"max_points": max_points, "points": points, "odds": odds, "pdo": pdo},
        **{"loss": loss, "power": power, "quantile": quantile, "horizon": horizon},
        **{"exposure": exposure, "offset": offset, "random_state": seed, "n_jobs": jobs},
    }
    parameters = {"n_jobs": -1} | read_parameters(settings, options)
    lists = (it or [] for it in (by, drop, categorical))
    roles = fitting.Roles(target, *lists, weights, event, group, time)  # type: ignore[call-arg, arg-type]
    problem = fitting.read_problem(data, reading, roles, task, parameters)
    estimator = make_estimator(method, problem.task, published, problem.parameters)
    fitting.fit_and_print(estimator, problem, folds, output, folder=folder, pool_below=pool_below)
