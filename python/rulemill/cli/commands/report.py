"""`rulemill report`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rulemill.cli.options import ModelFile, Output, check_output, with_reading_options
from rulemill.files import ReadOptions


@with_reading_options
def report(
    model: ModelFile,
    data: Annotated[
        Path | None, Argument(metavar="[DATA]", help="Rows to profile and score the model on.")
    ] = None,
    *,
    output: Output = None,
    target: Annotated[
        str | None, Option(metavar="COLUMN", help="The outcome, if not named as in training.")
    ] = None,
    weights: Annotated[
        str | None, Option(metavar="COLUMN", help="The column of row weights, as for fit.")
    ] = None,
    held_out: Annotated[
        bool, Option("--held-out", help="Declare that these rows played no part in fitting.")
    ] = False,
    group: Annotated[
        str | None, Option(metavar="COLUMN", help="Cluster the intervals by this column.")
    ] = None,
    by: Annotated[
        str | None, Option(metavar="COLUMN", help="Add the results for each value of this column.")
    ] = None,
    reference: Annotated[
        Path | None, Option(metavar="FILE", help="Earlier rows, to add the drift since then.")
    ] = None,
    title: Annotated[str | None, Option(metavar="TEXT", help="The page's heading.")] = None,
    reading: ReadOptions,
) -> None:
    """Write one HTML page of a model's rules, profiles, plots and scores, or of each group's."""
    from rulemill.batch.file import is_batch
    from rulemill.cli import reporting
    from rulemill.cli.predicting import key_columns, load_groups
    from rulemill.model import load
    from rulemill.render.html import Evidence, batch_to_html, to_html

    check_output(output, model, data, reference)
    if data is None and (target or weights or held_out or group or by or reference):
        raise ValueError(
            "all options but --title and -o describe a data file; name one after the model"
        )
    fits = load_groups(model) if is_batch(model) else None
    models = [load(model)] if fits is None else list(fits.models.values())
    evidence, keys = Evidence(held_out=held_out), [] if fits is None else key_columns(fits)
    if data is not None:
        extra = reporting.Extra(keys, [name for name in (group, by) if name is not None], weights)
        rows = reporting.read_rows(models, data, reading, target, extra)
        evidence = Evidence(*rows, held_out, group and rows.X.vector(group), by)
    if reference is not None:
        then = reporting.read_inputs(models, reference, reading, keys, weights)
        evidence = evidence._replace(reference=then.X, reference_weight=then.weights)
    if fits is None:
        reporting.write_text(to_html(reporting.by_name(models[0]), evidence, title), output)
    else:
        reporting.write_text(batch_to_html(fits, evidence, title), output)
