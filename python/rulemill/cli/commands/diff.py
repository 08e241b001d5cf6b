"""`rulemill diff`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from rulemill.cli.options import with_reading_options
from rulemill.files import ReadOptions


@with_reading_options
def diff(
    old: Annotated[Path, Argument(metavar="OLD", help="The model in use.")],
    new: Annotated[Path, Argument(metavar="NEW", help="The model to take its place.")],
    data: Annotated[
        Path | None, Argument(metavar="[DATA]", help="Rows on which to count changed decisions.")
    ] = None,
    *,
    reading: ReadOptions,
) -> None:
    """Print the terms that were kept, changed, added and dropped between two models."""
    from rulemill import load, review
    from rulemill.cli.reporting import by_name, read_inputs

    models = [load(old), load(new)]
    X = None if data is None else read_inputs(models, data, reading).X
    print(review.diff(by_name(models[0]), by_name(models[1]), X))
