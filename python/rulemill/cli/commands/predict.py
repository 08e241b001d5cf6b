"""`rulemill predict`."""

from typing import Annotated

from typer import Option

from rulemill.cli.options import (
    DataFile,
    ModelFile,
    Output,
    Times,
    check_output,
    with_reading_options,
)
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
    `survival_<time>`, as CSV; an output named .tsv or .parquet gets that format.
    Rows are read in batches, so the table need not fit in memory.
    """
    from rulemill.cli.predicting import Wanted, score_file
    from rulemill.files.write import write_tables

    check_output(output, model, data)
    if toward is not None and not reasons:
        raise ValueError("--toward chooses among reasons; also pass --reasons N")
    wanted = Wanted(reasons, toward, times or None)
    write_tables(score_file(model, data, reading, ids or [], wanted), output)
