"""What the kernels find in the training rows, in words and in the model's columns.

Naming a column in `monotone`, `required_rules` or `cuts` keeps it as it is, whatever is found.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import TypeAlias, TypeVar

import numpy as np

from rulemill import _core
from rulemill._frozen import amended
from rulemill.errors import LeakWarning, warn
from rulemill.model import Model
from rulemill.model.formatting import format_name
from rulemill.problem import Data, Response, kernel_data
from rulemill.table import Column
from rulemill.training import Training

_Model = TypeVar("_Model", bound=Model)

Note: TypeAlias = tuple[str, int | None, list[float]]
"""A finding's kind, the position of the input that it is about, and its numbers."""


def with_notes(training: Training, notes: Iterable[Note]) -> Training:
    """Return the training data with each finding in its notes or its columns. Leaks warn."""
    table, said = training.table, list(training.notes)
    columns, values = [*table.columns, *training.parts], table.values
    for kind, at, numbers in notes:
        if at is None:
            counted = "1 target was" if numbers[0] == 1 else f"{numbers[0]:,.0f} targets were"
            said.append(
                f"{counted} far from all others, for no reason that a column gives, and left out."
            )
            continue
        column = columns[at]
        if kind == "usual range":
            low, high, has_zeros = numbers
            columns[at] = amended(column, usual_range=(low, high), has_zeros=bool(has_zeros))
        elif kind == "trend":
            columns[at] = amended(column, trend_end=numbers[0])
        elif kind == "row number":
            said.append(f"Not used, as it only numbers the rows: {format_name(column.name)}.")
        elif kind == "leak":
            leak = (
                f"{format_name(column.name)} all but gives the target away; check that it is known "
                "before the outcome is"
            )
            warn(LeakWarning(f"the column {leak}"))
            said.append(f"The column {leak}.")
        elif kind == "key":
            said.append(
                f"Rows with the same {format_name(column.name)} were not counted as independent; "
                f"there are {len(numbers):,} such groups."
            )
            if column.kind == "number":
                columns[at] = Column(
                    column.name, "category", tuple(map(int, numbers)), column.has_gaps
                )
                values = list(values)
                values[at] = np.where(
                    np.isnan(values[at]), np.nan, np.searchsorted(numbers, values[at])
                )
    table = amended(table, columns=tuple(columns[: len(table.columns)]), values=values)
    return amended(training, table=table, notes=tuple(said))


def inspected(training: Training) -> Training:
    """Return rows of classes in their canonical order, with groups and redundant columns known."""
    order, groups, barred, notes = _core.inspect(_of_classes(training))
    ignored = frozenset(np.flatnonzero(barred).tolist())
    key = next((at for kind, at, _ in notes if kind == "key"), None)
    return replace(with_notes(training, notes), groups=groups, key=key, ignored=ignored).take(order)


def with_findings(model: _Model, training: Training) -> _Model:
    """Return a model of classes with what is found of the inputs that it came to read."""
    read = {column.name for column in model.inputs}
    positions = [at for at, column in enumerate(training.inputs.columns) if column.name in read]
    noted = with_notes(
        replace(training, notes=model.notes), _core.notes_for(_of_classes(training), positions)
    )
    return replace(model, columns=noted.table.columns, notes=noted.notes)


def _of_classes(training: Training) -> Data:
    return kernel_data(training, Response("softmax", training.y.astype(float), training.weights))
