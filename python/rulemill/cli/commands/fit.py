"""`rulemill fit`."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

from rulemill.cli.options import DataFile, Jobs, Seed, check_output, with_reading_options
from rulemill.files import ReadOptions


def _column(purpose: str) -> Any:
    return Option(metavar="COLUMN", help=purpose)


@with_reading_options
def fit(
    data: DataFile,
    *,
    target: Annotated[str, _column("The column to predict.")],
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Save the model here, as JSON.")
    ] = None,
    method: Annotated[
        Literal["sr4fit", "neurorule"], Option(help="A weighted sum of rules, or an ordered list.")
    ] = "sr4fit",
    task: Annotated[
        Literal["classification", "regression"] | None,
        Option(help="By default, chosen from the target."),
    ] = None,
    by: Annotated[list[str] | None, _column("Fit a model for each value of this column.")] = None,
    folder: Annotated[
        Path | None,
        Option(metavar="PATH", help="With --by, save each model here at once; a rerun resumes."),
    ] = None,
    drop: Annotated[list[str] | None, _column("Leave this column out.")] = None,
    categorical: Annotated[list[str] | None, _column("Read this column as categories.")] = None,
    numeric: Annotated[list[str] | None, _column("Read this column as numbers.")] = None,
    weights: Annotated[str | None, _column("The column of row weights.")] = None,
    exposure: Annotated[str | None, _column("Fit a Poisson rate per unit of this column.")] = None,
    loss: Annotated[
        str | None, Option(metavar="NAME", help="For amounts: auto, squared_error or poisson.")
    ] = None,
    pos_label: Annotated[
        str | None, Option(metavar="CLASS", help="Of two classes, the one that weights speak of.")
    ] = None,
    max_terms: Annotated[int | None, Option(metavar="N", help="The most terms in all.")] = None,
    max_conditions: Annotated[
        int | None, Option(metavar="N", help="The most conditions in a rule.")
    ] = None,
    balanced: Annotated[bool, Option("--balanced", help="Weight the classes equally.")] = False,
    folds: Annotated[
        int, Option(metavar="N", min=0, max=100, help="Cross-validation folds; 0 for no score.")
    ] = 5,
    seed: Seed = 0,
    jobs: Jobs = -1,
    reading: ReadOptions,
) -> None:
    """Learn rules from a table, and print them with a cross-validated score.

    --by, --drop, --categorical and --numeric can be repeated, or list columns with commas.
    """
    from rulemill.cli import fitting

    check_output(output, data)
    if folder is not None and not by:
        raise ValueError("--folder holds the models of --by; save a single model with -o")
    if folds == 1:
        raise ValueError("--folds must be 0, for no score, or at least 2")
    roles = fitting.Roles(
        target, by or [], drop or [], categorical or [], numeric or [], weights, exposure
    )
    problem = fitting.read_problem(data, reading, roles, task)
    estimator = fitting.make_estimator(
        method,
        problem,
        loss=loss,
        pos_label=pos_label,
        max_terms=max_terms,
        max_conditions=max_conditions,
        class_weight="balanced" if balanced else None,
        random_state=seed,
        n_jobs=jobs,
    )
    fitting.fit_and_print(estimator, problem, folds, output, folder)
