"""What a row has in a column, in a few words, as a reason gives it."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulemill import _core
from rulemill.model import Model
from rulemill.model.formatting import format_name, format_value
from rulemill.table import UNSEEN, Column, Floats, Table
from rulemill.table.cells import numbers_to_floats
from rulemill.table.parts import read_inputs

SHOWN_DIGITS = 3


def facts_of(
    model: Model, table: Table, columns: Sequence[Column], chosen: NDArray[np.int32]
) -> tuple[NDArray[np.int32], list[str]]:
    """Return some phrases, and in place of each column that was `chosen` for a row, its phrase's.

    `chosen` has a row for each rank, and -1 where there is no column. It is used up.
    """
    distinct = _core.distinct_values([_subject(model, table, own) for own in columns], chosen)
    pairs = zip(columns, distinct, strict=True)
    return chosen, [phrase for pair in pairs for phrase in _phrases(model, *pair)]


def _subject(model: Model, table: Table, column: Column) -> tuple[Any, ...]:
    """Return a column's values with their sentinels, and how its numbers are shortened."""
    if column.is_stored:
        values = numbers_to_floats(table.values[table.columns.index(column)])
    else:
        values = read_inputs(table, [column])[0]
    if column.kind != "number":
        return values, None, [], []
    cuts = {test.value for test in model.conditions_on(column)} - {None}
    return values, SHOWN_DIGITS, [*cuts], column.special


def _phrases(model: Model, column: Column, values: Floats) -> list[str]:
    name = format_name(column.name)
    if column.kind == "number" and not column.duration_unit:
        return _number_phrases(f"{name} is ", column, values)
    texts = [_spell(column, value) for value in values.tolist()]
    for part in model.inputs:
        if part.cycle == "weekday" and part.origin == column:
            days = (_spell(part, day) for day in part.read(values).tolist())
            pairs = zip(texts, days, strict=True)
            texts = [text if text == day else f"{day} {text}" for text, day in pairs]
    return [f"{name} is {text}" for text in texts]


def _number_phrases(start: str, column: Column, values: Floats) -> list[str]:
    """Return the same for plain numbers, of which there can be many."""
    phrases = [f"{start}{value!r}".removesuffix(".0") for value in values.tolist()]
    is_plain = (np.abs(values) >= 1e-4) & (np.abs(values) < 1e16) & ~np.isin(values, column.special)
    for at in np.flatnonzero(~is_plain):
        phrases[at] = start + _spell(column, values[at])
    return phrases


def _spell(column: Column, value: float) -> str:
    if math.isnan(value):
        return "missing"
    if math.isinf(value):
        return "infinite" if value > 0 else "minus infinity"
    if column.categories:
        is_new = value == UNSEEN
        return "a new category" if is_new else format_name(column.categories[int(value)])
    text = format_value(column, value)
    return f"the sentinel {text}" if value in column.special else text
