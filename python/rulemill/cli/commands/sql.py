"""`rulemill sql`."""

from typing import Annotated

from typer import Option

from rulemill.cli.options import ModelFile, Output, Times, check_output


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
        list[str] | None,
        Option(metavar="COLUMN", help="Carry this column through, such as a key. Repeatable."),
    ] = None,
    times: Times = None,
    output: Output = None,
) -> None:
    """Print one SELECT that scores a database table as `predict` would."""
    from rulemill.batch.result import load_models
    from rulemill.cli.reporting import write_text

    check_output(output, model)
    write_text(
        load_models(model).to_sql(table, dialect, keep=keep or (), times=times or None), output
    )
