"""What a row has in a column, in a few words, as a reason gives it."""

import math

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rulemill.model import Model
from rulemill.model.formatting import format_name, format_value
from rulemill.table import UNSEEN, Column, Floats, Table
from rulemill.table.cells import numbers_to_floats
from rulemill.table.parts import read_inputs

SHOWN_DIGITS = 4
_POWERS = 10.0 ** np.arange(23)
"""The powers of ten that a double holds exactly."""


def values_of(table: Table, column: Column) -> Floats:
    """Return a column's values with their sentinels, or those of an input that is worked out."""
    if column.is_stored:
        return table.values[table.columns.index(column)]
    return read_inputs(table, [column])[0]


def facts_of(model: Model, column: Column, values: Floats) -> tuple[NDArray[np.intp], list[str]]:
    """Return for each of a column's values its place among some phrases, and those phrases."""
    if column.kind == "number":
        values = _shortened(values, column, model)
    which, values = pd.factorize(values, use_na_sentinel=False)
    values = numbers_to_floats(values)
    texts = [_spell(column, value) for value in values.tolist()]
    for part in model.inputs:
        if part.cycle == "weekday" and part.origin == column:
            days = (_spell(part, day) for day in part.read(values).tolist())
            pairs = zip(texts, days, strict=True)
            texts = [text if text == day else f"{day} {text}" for text, day in pairs]
    name = format_name(column.name)
    return which, [f"{name} is {text}" for text in texts]


def _shortened(values: Floats, column: Column, model: Model) -> Floats:
    """Return numbers rounded to a few digits, but never in their whole part.

    One that would then pass a cut of the model's, or become or cease to be a sentinel, keeps more.
    """
    cuts = np.unique([test.interval for test in model.conditions_on(column)])
    values, digits = numbers_to_floats(values), SHOWN_DIGITS
    short, pending = values.copy(), np.flatnonzero(np.isfinite(values) & (values != values.round()))
    while len(pending) and digits < 16:
        exact = values[pending]
        decimals = digits - 1 - np.floor(np.log10(np.abs(exact))).astype(np.intp)
        power = _POWERS.take(decimals, mode="clip")
        rounded = np.where(decimals < len(_POWERS), (exact * power).round() / power, exact)
        misleads = cuts.searchsorted(rounded) != cuts.searchsorted(exact)
        if column.special:
            misleads |= np.isin(rounded, column.special) != np.isin(exact, column.special)
        short[pending] = np.where(misleads, exact, rounded)
        pending, digits = pending[misleads], digits + 1
    return short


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
