"""What `report`, `drift` and `diff` read."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from rulemill.batch import Fits
from rulemill.batch.file import is_batch
from rulemill.batch.lowering import all_classes
from rulemill.cli.predicting import key_columns, load_groups
from rulemill.cli.printing import tell
from rulemill.files import ReadOptions
from rulemill.files.read import DataFile
from rulemill.files.target import with_known_outcomes
from rulemill.model import Model, load
from rulemill.table import Column, Floats
from rulemill.table.categories import category_name
from rulemill.table.groups import Columns
from rulemill.table.vectors import read_numbers


class FileRows(NamedTuple):
    """A file's inputs, and its target and weights if it has those."""

    X: Columns
    y: Any
    weights: Floats | None


def read_rows(
    models: Sequence[Model],
    path: Path,
    options: ReadOptions,
    target: str | None,
    keys: Sequence[Column],
    others: Sequence[str],
    weights: str | None,
) -> FileRows:
    """Return those of some models' columns that a file has, in the rows that have an outcome.

    The `keys` choose a group's model, and `others` are the further columns that options name.
    """
    first, numeric = models[0], [weights] if weights else []
    file = _open(models, path, options, [*others, *numeric, target or first.target])
    name = _find_target(file, target, first.target)
    event = file.find(first.event) if name is not None and hasattr(first, "event") else None
    outcomes = {} if name is None else {name: _target_column(models, name)}
    named = [(file.find(typed), typed) for typed in [*others, *numeric, *filter(None, [event])]]
    found = _inputs(models, file, [*outcomes, *dict(named)], everything=True)
    if name in found:
        raise ValueError(f"the column {name!r} is an input of the model, so it is not the target")
    found |= {file.find(column.name): column for column in keys}
    like = found | outcomes
    drop = set(file.names) - {*like, *dict(named)}
    table = file.read(drop=drop, numeric=numeric, like=list(like.values()))
    for own, typed in named:
        if typed not in table.column_names:
            table = table.append_column(typed, table[like[own].name if own in like else own])
    if name is not None:
        table = with_known_outcomes(table, [name, *filter(None, [event])])
    columns = Columns.of(table)
    y = None if name is None else columns.vector(name, event)
    return FileRows(columns, y, _read_weights(columns, weights, path))


def read_inputs(
    models: Sequence[Model],
    path: Path,
    options: ReadOptions,
    keys: Sequence[Column] = (),
    weights: str | None = None,
) -> FileRows:
    """Return the columns of a file that some models read, and those that choose among them.

    Of two files that are compared, often only one is a weighted sample, so `weights` may be absent.
    """
    file, own = _open(models, path, options, []), None
    if weights is not None:
        try:
            own = file.find(weights)
        except ValueError:
            tell(f"{path} has no column {weights!r}, so each of its rows counts once")
    found = _inputs(models, file, [own, *(model.target for model in models)], everything=False)
    found |= {file.find(column.name): column for column in keys}
    if not found:
        raise ValueError("the model reads no column, so there is nothing to compare")
    if own is not None:
        own = found.setdefault(own, Column(own, "number")).name
    columns = Columns.of(file.read(drop=set(file.names) - found.keys(), like=list(found.values())))
    return FileRows(columns, None, _read_weights(columns, own, path))


def load_with_columns(path: Path) -> tuple[Any, list[Model], list[Column]]:
    """Return a saved model or batch, its models, and any columns that choose among them."""
    if not is_batch(path):
        return (model := load(path)), [model], []
    fits = load_groups(path)
    pooled = set(fits.pooled)
    return fits, [fits.models[key] for key in fits.models if key not in pooled], key_columns(fits)


def drift_of_groups(fits: Fits, then: Columns, now: Columns, **weights: Any) -> Any:
    """Return `Fits.drift` for every target, under each model's key in words and each column."""
    import pandas as pd

    targets = fits.layout.output_prefixes()
    found = pd.concat([fits.drift(then, now, target=target, **weights) for target in targets])
    found["key"] = found["key"].map(fits.layout.describe)
    return found.set_index(["key", "column"])


def by_name(model: Model) -> Model:
    """Return a model that takes what these functions return, even if it was fitted on an array."""
    return model if model.named else replace(model, named=True)


def _open(
    models: Sequence[Model], path: Path, options: ReadOptions, others: Sequence[str]
) -> DataFile:
    """Open a file, at the sheet that has the models' columns if it has several."""
    used = [column.name for model in models if model.named for column in model.used_columns]
    return DataFile(path, options, list(dict.fromkeys([*used, *others])))


def _read_weights(columns: Columns, name: str | None, path: Path) -> Floats | None:
    if name is None:
        return None
    return read_numbers(columns.vector(name).values, f"{path}: the column of weights {name!r}")


def _inputs(
    models: Sequence[Model], file: DataFile, others: Sequence[str | None], *, everything: bool
) -> dict[str, Column]:
    """Return models' columns by the file's names: those that they read, or all that it has."""
    if not models[0].named:
        file.name_by_position([column.name for column in models[0].columns], others)
        everything = True
    found = {file.find(column.name): column for model in models for column in model.used_columns}
    for column in models[0].columns if everything else ():
        with suppress(ValueError):
            found.setdefault(file.find(column.name), column)
    return found


def _find_target(file: DataFile, given: str | None, trained: str) -> str | None:
    if given is not None:
        return file.find(given)
    with suppress(ValueError):
        return file.find(trained)
    tell(f"no column is named {trained!r}, so the report has no scores; --target names another")
    return None


def _target_column(models: Sequence[Model], name: str) -> Column:
    classes = all_classes(models)
    if classes is None or classes.dtype.kind in "iuf":
        return Column(name, "number")
    return Column(name, "category", tuple(map(category_name, classes)))
