"""`rulemill export`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from rulemill.cli.options import ModelFile, Times, check_output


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
