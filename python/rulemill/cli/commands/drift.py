"""`rulemill drift`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rulemill.cli.options import ModelFile, Output, check_output, with_reading_options
from rulemill.files import ReadOptions


@with_reading_options
def drift(
    model: ModelFile,
    then: Annotated[Path, Argument(metavar="THEN", help="Rows from the time of training.")],
    now: Annotated[Path, Argument(metavar="NOW", help="Later rows.")],
    *,
    output: Output = None,
    weights: Annotated[
        str | None, Option(metavar="COLUMN", help="The column of row weights, in either file.")
    ] = None,
    reading: ReadOptions,
) -> None:
    """Print the population stability index of the score and of each column that a model reads.

    An output named .csv, .tsv or .parquet gets the same table in that format.
    """
    from rulemill import load
    from rulemill.cli.reporting import by_name, read_inputs
    from rulemill.files.write import write_tables
    from rulemill.model.formatting import format_name

    check_output(output, model, then, now)
    fitted = load(model)
    earlier, later = (read_inputs([fitted], path, reading, (), weights) for path in (then, now))
    if weights is not None and earlier.weights is None and later.weights is None:
        raise ValueError(f"neither file has the column {weights!r} that --weights names")
    found = by_name(fitted).drift(
        earlier.X, later.X, weight_then=earlier.weights, weight_now=later.weights
    )
    if output is not None:
        write_tables([found.reset_index()], output)
    else:
        print(
            found.rename(index=format_name).to_string(
                index_names=False, float_format="{:.3f}".format
            )
        )
