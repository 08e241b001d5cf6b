"""The commands that put a saved model to use: `predict`, `show`, `sql` and `export`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from rulemill.cli.options import (
    DataFile,
    ModelFile,
    Output,
    Times,
    check_output,
    column,
    with_reading_options,
)
from rulemill.cli.printing import print_groups, write_text
from rulemill.files import ReadOptions


@with_reading_options
def predict(
    model: ModelFile,
    data: DataFile,
    *,
    output: Output = None,
    ids: Annotated[
        list[str] | None,
        Option("--id", metavar="COLUMN", help="Copy this column to the output; can be repeated."),
    ] = None,
    reasons: Annotated[
        int, Option(metavar="N", min=0, max=100, help="Add each row's N strongest reasons.")
    ] = 0,
    toward: Annotated[
        str | None,
        Option(metavar="LABEL", help="Only reasons that favour this class, 'higher' or 'lower'."),
    ] = None,
    times: Times = None,
    reading: ReadOptions,
) -> None:
    """Score a table with a saved model.

    Writes `prediction`, and `p_<class>` for each class, a scorecard's `points` or a
    `survival_<time>`, as CSV; an output named .tsv or .parquet gets that format. Each input row
    gets an output row, even an empty one. In CSV and TSV output, text that a spreadsheet would run
    as a formula gets a leading apostrophe.

    The file needs only the columns that the model uses, in any order. The model's column types
    decide how cells are read, so the code 007 stays text. CSV, TSV and Parquet files are read in
    batches, so they need not fit in memory.
    """
    from rulemill.cli.predicting import Wanted, score_file
    from rulemill.files.write import write_tables

    check_output(output, model, data)
    if toward is not None and not reasons:
        raise ValueError("--toward chooses among reasons; also pass --reasons N")
    wanted = Wanted(reasons, toward, times or None)
    write_tables(score_file(model, data, reading, ids or [], wanted), output)


def show(model: ModelFile) -> None:
    """Print a saved model's rules."""
    from rulemill.batch.result import Fits, load_models

    loaded = load_models(model)
    if isinstance(loaded, Fits):
        print_groups(loaded)
    else:
        print(loaded)


def sql(
    model: ModelFile,
    table: Annotated[str, Option(metavar="NAME", help="The table, or schema.table.")] = "data",
    dialect: Annotated[
        str,
        Option(
            metavar="NAME",
            help="duckdb, sqlite, postgres, mysql, clickhouse or spark; others are untested.",
        ),
    ] = "duckdb",
    keep: Annotated[
        list[str] | None, column("Carry this column through, such as a key. Repeatable.")
    ] = None,
    times: Times = None,
    output: Output = None,
) -> None:
    """Print one SELECT that scores a database table as `predict` would."""
    from rulemill.batch.result import load_models

    check_output(output, model)
    write_text(
        load_models(model).to_sql(table, dialect, keep=keep or (), times=times or None), output
    )


def export(
    model: ModelFile,
    output: Annotated[
        Path,
        Option(
            "--output", "-o", metavar="FILE", help="A name ending in .onnx, .pmml, .xlsx or .sql."
        ),
    ],
    times: Times = None,
) -> None:
    """Write a model for another program to run, in the format that the output's name gives."""
    from rulemill.batch.result import load_models

    check_output(output, model)
    load_models(model).export(output, times=times or None)
