"""The commands that check a saved model: `report`, `drift` and `diff`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rulemill.cli.options import ModelFile, Output, check_output, column, with_reading_options
from rulemill.cli.printing import write_text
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
        str | None, column("The outcome, if not named as in training, or one of several.")
    ] = None,
    weights: Annotated[str | None, column("The column of row weights, as for fit.")] = None,
    held_out: Annotated[
        bool, Option("--held-out", help="Declare that these rows played no part in fitting.")
    ] = False,
    validate: Annotated[
        bool,
        Option("--validate", help="Repeat the fit on parts of these training rows, to score it."),
    ] = False,
    settings: Annotated[
        Path | None, Option(metavar="FILE", help="With --validate, the fit's parameters in TOML.")
    ] = None,
    group: Annotated[str | None, column("Cluster the intervals by this column.")] = None,
    by: Annotated[str | None, column("Add the results for each value of this column.")] = None,
    reference: Annotated[
        Path | None, Option(metavar="FILE", help="Earlier rows, to add the drift since then.")
    ] = None,
    title: Annotated[str | None, Option(metavar="TEXT", help="The page's heading.")] = None,
    reading: ReadOptions,
) -> None:
    """Write one HTML page of a model's rules, profiles, plots and scores, or of each group's.

    A model file does not hold every parameter, so --validate first refits the model, and stops
    unless it gets the saved one. Give it the --settings, --weights and --group of the fit.
    """
    from rulemill.batch.file import is_batch
    from rulemill.cli import reporting
    from rulemill.cli.predicting import key_columns, load_groups
    from rulemill.model import load
    from rulemill.render.html import Evidence, batch_to_html, to_html

    check_output(output, model, data, reference, settings)
    if data is None and (
        (target and not is_batch(model))
        or weights
        or held_out
        or validate
        or group
        or by
        or reference
    ):
        raise ValueError(
            "all options but --title and -o describe a data file; name one after the model"
        )
    if settings is not None and not validate:
        raise ValueError("--settings is for --validate")
    if validate and (held_out or is_batch(model)):
        raise ValueError("--validate is for the training rows of a single model")
    fits = load_groups(model) if is_batch(model) else None
    if fits is not None and fits.layout.keyed_by_target:
        fits, target = fits.for_target(target), None
    models = [load(model)] if fits is None else list(fits.models.values())
    evidence, keys = Evidence(held_out=held_out), [] if fits is None else key_columns(fits)
    if data is not None:
        named = [name for name in (group, by) if name is not None]
        rows = reporting.read_rows(models, data, reading, target, keys, named, weights)
        evidence = Evidence(*rows, held_out, group and rows.X.vector(group), by)
    if data is not None and validate:
        from rulemill.batch.jobs import Layout
        from rulemill.cli.validating import validate_saved

        event = getattr(models[0], "event", None)
        roles = Layout.of(target or models[0].target, (), weights, event, group, None)
        validation = validate_saved(models[0], data, reading, roles, settings)
        evidence = evidence._replace(validation=validation)
    if reference is not None:
        then = reporting.read_inputs(models, reference, reading, keys, weights)
        evidence = evidence._replace(reference=then.X, reference_weight=then.weights)
    if fits is None:
        write_text(to_html(reporting.by_name(models[0]), evidence, title), output)
    else:
        write_text(batch_to_html(fits, evidence, title), output)


@with_reading_options
def drift(
    model: ModelFile,
    then: Annotated[Path, Argument(metavar="THEN", help="Rows from the time of training.")],
    now: Annotated[Path, Argument(metavar="NOW", help="Later rows.")],
    *,
    output: Output = None,
    weights: Annotated[str | None, column("The column of row weights, in either file.")] = None,
    reading: ReadOptions,
) -> None:
    """Print the population stability index of the score and of each column that a model reads.

    An output named .csv, .tsv or .parquet gets the same table in that format.
    """
    from rulemill.batch.file import is_batch
    from rulemill.cli.reporting import by_name, drift_of_groups, load_with_columns, read_inputs
    from rulemill.files.write import write_tables
    from rulemill.model.formatting import format_name

    check_output(output, model, then, now)
    fitted, models, keys = load_with_columns(model)
    earlier, later = (read_inputs(models, path, reading, keys, weights) for path in (then, now))
    if weights is not None and earlier.weights is None and later.weights is None:
        raise ValueError(f"neither file has the column {weights!r} that --weights names")
    rows = {"weight_then": earlier.weights, "weight_now": later.weights}
    if is_batch(model):
        found = drift_of_groups(fitted, earlier.X, later.X, **rows)
    else:
        found = by_name(fitted).drift(earlier.X, later.X, **rows)
    if output is not None:
        write_tables([found.reset_index()], output)
    else:
        print(
            found.rename(index=format_name).to_string(
                index_names=False, float_format="{:.3f}".format
            )
        )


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
    """Print the terms that were kept, changed, added and dropped between two models or batches."""
    from rulemill import review
    from rulemill.batch.file import is_batch
    from rulemill.cli.reporting import by_name, load_with_columns, read_inputs

    (before, olds, _), (after, news, keys) = map(load_with_columns, (old, new))
    X = None if data is None else read_inputs([*olds, *news], data, reading, keys).X
    if is_batch(old) != is_batch(new):
        raise ValueError("diff compares two models, or two batches of them")
    if not is_batch(old):
        print(review.diff(by_name(before), by_name(after), X))
    elif before.layout.keyed_by_target and after.layout.keyed_by_target:
        for target in (name for name in after.layout.targets if name in before.layout.targets):
            found = review.diff(before.for_target(target), after.for_target(target), X)
            print(f"==== target = {target} ====\n{found}\n")
    else:
        print(review.diff(before, after, X))
