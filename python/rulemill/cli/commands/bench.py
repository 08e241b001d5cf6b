"""`rulemill bench`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from rulemill.cli.options import (
    Jobs,
    Seed,
    check_output,
    column,
    with_parameter_options,
    with_reading_options,
)
from rulemill.cli.printing import tell
from rulemill.files import ReadOptions

if TYPE_CHECKING:
    import pandas as pd

DEFAULT_MODELS = "sr4fit,tree,forest,linear"
MODELS_HELP = (
    "Any of sr4fit, sr4fit-published, neurorule, neurorule-published, tree, forest, svm, linear, "
    "xgboost, rulefit, figs, sirus, fastrisk, mars, ebm, c45, ripper. The others are tested "
    "against the first. rulefit:3 stops that model after 3 trials.  "
    f"[default: {DEFAULT_MODELS}]"
)
SHOWN_MEASURES = ("f1", "auc", "r2", "d2", "concordance", "rules", "stability")


def _list_of(what: str, purpose: str) -> Any:
    return Option(metavar=f"{what},...", help=purpose)


@with_reading_options
@with_parameter_options("pos_label", "exposure", "loss", "power", "quantile")
def bench(
    *,
    data: Annotated[
        Path, Option(metavar="PATH", help="A folder with a datasets.json, or one file.")
    ],
    output: Annotated[
        Path,
        Option("--output", "-o", metavar="FOLDER", help="For results.csv and report.html."),
    ],
    models: Annotated[list[str] | None, _list_of("NAME", MODELS_HELP)] = None,
    trials: Annotated[int, Option(metavar="N", min=1, help="Splits of each table.")] = 10,
    suite: Annotated[
        str | None, Option(metavar="NAME", help="With a folder: only this suite's tables.")
    ] = None,
    target: Annotated[str | None, column("With a file: the column to predict.")] = None,
    task: Annotated[
        Literal["classification", "regression"] | None,
        Option(help="With a file: the task, if not the one that the target implies."),
    ] = None,
    drop: Annotated[
        list[str] | None, _list_of("COLUMN", "With a file: columns to leave out.")
    ] = None,
    categorical: Annotated[
        list[str] | None, _list_of("COLUMN", "With a file: columns of categories.")
    ] = None,
    event: Annotated[str | None, column("With a file: as for fit.")] = None,
    options: dict[str, Any],
    test_size: Annotated[
        float | None, Option(metavar="SHARE", help="The share of rows to test on.  [default: 0.2]")
    ] = None,
    halves: Annotated[
        bool, Option("--halves", help="Train each pair of trials on disjoint halves.")
    ] = False,
    timeout: Annotated[float, Option(metavar="SECONDS", help="The limit for one trial.")] = 600,
    redo: Annotated[
        list[str] | None, _list_of("NAME", "Models whose kept trials are run again.")
    ] = None,
    jobs: Jobs = 1,
    seed: Seed = 0,
    reading: ReadOptions,
) -> None:
    """Compare models on the same splits of your tables.

    The output folder gets results.csv, with a row for each table, model and trial, and report.html,
    with ranks, means, tests, plots and failures. Finished trials are saved in trials.sqlite, from
    which a second run resumes. The command warns of each model that did not finish, and fails only
    if none did.
    """
    from rulemill import evaluate
    from rulemill._extras import import_extra
    from rulemill.files.write import write_tables

    for library in ("jinja2", "matplotlib"):  # now, not after hours of trials
        import_extra(library, "bench")
    if halves and test_size is not None:
        raise ValueError("--halves tests on half the rows; leave out --test-size")
    _check_folder(output, data)
    if data.is_dir():
        if target or task or drop or categorical or event or any(options.values()):
            raise ValueError(
                "--target, --task, --drop and the like are for one file; "
                "a folder's datasets.json gives them"
            )
        tables = list(evaluate.read_folder(data, suite, reading=reading))
    elif target is None or suite is not None:
        raise ValueError(f"{data} is one file, so it needs --target and has no --suite")
    else:
        tables = [
            evaluate.read_file(
                data,
                target,
                task=task,
                drop=drop or (),
                categorical=categorical or (),
                reading=reading,
                event=event,
                **options,
            )
        ]

    limits = _trial_limits(models or [DEFAULT_MODELS], trials)
    holdout = evaluate.Holdout() if test_size is None else evaluate.Holdout(test_size)
    results = evaluate.compare(
        list(limits),
        tables,
        trials=trials,
        max_trials=limits,
        splitter=evaluate.Halves() if halves else holdout,
        random_state=seed,
        n_jobs=jobs,
        timeout=timeout,
        folder=output,
        redo=_items(redo),
        progress=sys.stderr.isatty(),
    )
    write_tables([results], output / "results.csv")
    evaluate.write_page(results, output / "report.html")
    tell(f"wrote {output / 'results.csv'} and {output / 'report.html'}")
    _report(results)


def _check_folder(output: Path, data: Path) -> None:
    """Refuse a missing input, and an output whose files would replace someone's data."""
    data.stat()
    if output.exists() and not output.is_dir():
        raise NotADirectoryError(f"the output {output} is a file; name a folder")
    if (earlier := output / "results.csv").exists():
        check_output(earlier, data)
        with earlier.open("rb") as file:
            if not file.readline().startswith(b"table,model,trial,"):
                raise FileExistsError(f"{earlier} is not from a comparison; choose another folder")


def _items(lists: list[str] | None) -> list[str]:
    return [item.strip() for item in ",".join(lists or ()).split(",") if item.strip()]


def _trial_limits(models: list[str], trials: int) -> dict[str, int]:
    limits = {}
    for item in _items(models):
        name, colon, most = item.partition(":")
        if colon and not most.isdecimal():
            raise ValueError(f"in --models, {item!r} needs a number of trials after the colon")
        limits[name] = int(most) if colon else trials
    return limits


def _report(results: "pd.DataFrame") -> None:
    from rulemill.evaluate import summarize

    unfinished = results[results["status"] != "ok"]
    for (model, status), rows in unfinished.groupby(["model", "status"], sort=False):
        first = rows.iloc[0]
        tell(
            f"warning: {model}: {status} in {len(rows)} trials, "
            f"first on {first['table']}: {first['error']}"
        )
    if len(unfinished) == len(results):
        raise ValueError("no trial finished")
    shown = ["table", "model", "finished", *SHOWN_MEASURES]
    summary = summarize(results)[shown].dropna(axis=1, how="all")
    print(summary.to_string(index=False, na_rep="", float_format="{:.3f}".format))
