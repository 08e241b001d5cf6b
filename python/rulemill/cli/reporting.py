"""What `report` reads, and how it and `sql` write."""

import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from rulemill._atomic import atomic_path
from rulemill.cli.messages import tell
from rulemill.files import ReadOptions
from rulemill.files.read import DataFile
from rulemill.files.target import refuse_gaps
from rulemill.model import Model
from rulemill.table import Column
from rulemill.table.categories import category_name


def read_rows(
    model: Model, path: Path, target: str | None, options: ReadOptions
) -> tuple[Any, Any]:
    """Return those of a model's columns that a file has, and its target if it has that."""
    file = DataFile(path, options)
    name = _find_target(file, target, model.target)
    found = _by_name(model, file) if model.named else _by_position(model, file, name)
    inputs = [column.name for column in found.values()]
    if name in found:
        raise ValueError(f"the column {name!r} is an input of the model, so it is not the target")
    if name is not None:
        found[name] = _target_column(model, name)
    table = file.read(drop=set(file.names) - found.keys(), like=list(found.values()))
    if name is not None:
        refuse_gaps(table[name], name)
    return table.select(inputs), None if name is None else table[name]


def write_text(text: str, output: Path | None) -> None:
    """Write text as UTF-8, whatever the locale, to a whole file or to standard output."""
    encoded = f"{text}\n".encode()
    if output is None:
        sys.stdout.buffer.write(encoded)
        return
    with atomic_path(output) as scratch:
        scratch.write_bytes(encoded)


def _by_name(model: Model, file: DataFile) -> dict[str, Column]:
    found = {file.find(column.name): column for column in model.used_columns}
    for column in model.columns:
        with suppress(ValueError):
            found.setdefault(file.find(column.name), column)
    return found


def _by_position(model: Model, file: DataFile, target: str | None) -> dict[str, Column]:
    names = [column.name for column in model.columns]
    if not set(names) <= set(file.names):
        names = [name for name in file.names if name != target]
    if len(names) != len(model.columns):
        raise ValueError(
            f"the model has no names for its {len(model.columns)} columns and takes them in "
            f"order, but the file has {len(names)} besides the target"
        )
    pairs = zip(names, model.columns, strict=True)
    return {name: replace(column, name=name) for name, column in pairs}


def _find_target(file: DataFile, given: str | None, trained: str) -> str | None:
    if given is not None:
        return file.find(given)
    with suppress(ValueError):
        return file.find(trained)
    tell(f"no column is named {trained!r}, so the report has no scores; --target names another")
    return None


def _target_column(model: Model, name: str) -> Column:
    if model.classes is None or model.classes.dtype.kind in "iuf":
        return Column(name, "number")
    return Column(name, "category", tuple(map(category_name, model.classes)))
