"""What one column does to the prediction, with the others as the rows have them."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rulemill.model import Condition, Model
from rulemill.review.rows import FEWEST_ROWS
from rulemill.table import UNSEEN, Column, Floats, Table, spell
from rulemill.table.counts import RowWeights
from rulemill.table.infer import find_column
from rulemill.table.parts import read_inputs

AVERAGED_ROWS = 2000
GRID_POINTS = 40
FEW_CATEGORIES = 6


@dataclass(frozen=True, eq=False)
class Effect:
    """Partial dependence: the mean prediction with one column set to each of some values.

    Attributes
    ----------
    column : Column
    values : ndarray of shape (n_values,)
        Numbers, with one on either side of each cut, or the codes of categories: those that rules
        name, the rest if few and common, or else `UNSEEN`. Sentinels that rules name come
        next, and NaN last if training had missing values.
    means : ndarray of shape (n_values, n_outputs)
        Each class's probability, or the predicted value.
    is_logarithmic : bool
        Whether the model reads the column on a log scale, and the values are spaced so.
    """

    column: Column
    values: Floats
    means: Floats
    is_logarithmic: bool = False


def column_effect(model: Model, table: Table, weights: RowWeights, name: Any) -> Effect:
    """Return the effect of a column, given by name or position, over rows from `read_weighted`."""
    columns = [
        *model.columns,
        *(own for own in model.inputs if not own.is_stored and own.code is None),
    ]
    column = columns[find_column(name, [column.name for column in columns], "column")]
    if column.sources[0] not in model.used_columns:
        raise ValueError(f"the model does not use the column {column.name!r}, so it has no effect")
    values = _values_to_try(model, column, read_inputs(table, [column])[0], weights)
    if table.n_rows > AVERAGED_ROWS:
        shares = weights.values / weights.total
        table = table.take(np.random.default_rng(0).choice(table.n_rows, AVERAGED_ROWS, p=shares))
        weights = RowWeights.equal(AVERAGED_ROWS)
    # A date's own effect is its trend, with each row's calendar and durations as they were.
    has_trend = column.kind == "date" and column in model.inputs
    parts = [own for own in model.inputs if has_trend and not own.is_stored]
    held = dict(zip((part.name for part in parts), read_inputs(table, parts), strict=True))
    table = replace(table, held=held)
    means = [
        np.average(_predict_at(model, table, column, value), 0, weights.values) for value in values
    ]
    amounts = column.read(values)
    is_logarithmic = _has_logarithm(model, column) and not (amounts <= 0).any()
    return Effect(column, values, np.array(means).reshape(len(values), -1), is_logarithmic)


def _has_logarithm(model: Model, column: Column) -> bool:
    factors = (factor for term in model.terms for factor in term.numeric_factors)
    return any(factor.column == column and factor.axis for factor in factors)


def _values_to_try(model: Model, column: Column, seen: Floats, weights: RowWeights) -> Floats:
    tests = model.conditions_on(column)
    if column.ordinal or column.cycle:
        values = [*map(float, range(len(column.categories)))]
    elif column.is_ordered:
        factors = (factor for term in model.terms for factor in term.numeric_factors)
        bounds = [knot for factor in factors if factor.column == column for knot in factor.knots]
        named = [part.code for part in model.inputs if part.origin == column]
        known = np.isfinite(seen)
        usual = (
            weights.take(known).quantile(seen[known], [0.01, 0.99]).tolist() if known.any() else []
        )
        values = _grid(tests, bounds, usual, _has_logarithm(model, column))
        values = [value for value in values if value not in column.special]
        values += [sentinel for sentinel in column.special if sentinel in named]
    else:
        values = _codes(column, tests, seen, weights.copies)
    may_be_missing = column.has_gaps and column.name != model.family.exposure
    return np.array([*values, math.nan] if may_be_missing else values, float)


def _grid(
    tests: list[Condition], bounds: list[float], usual: list[float], is_logarithmic: bool
) -> list[float]:
    cuts = [test.value for test in tests if isinstance(test.value, int | float)]
    low, high = min([*usual, *cuts] or bounds or [0]), max([*usual, *cuts] or bounds or [0])
    # A cut at the edge needs room beyond it, or its step would not show.
    margin = (high - low or abs(high) or 1) / 20
    low, high = low - margin * (low in cuts), high + margin * (high in cuts or low == high)
    corners = [*cuts, *np.nextafter(cuts, math.inf), *(at for at in bounds if low < at < high)]
    spaced = np.geomspace if is_logarithmic and low > 0 else np.linspace
    return sorted({*spaced(low, high, GRID_POINTS), *corners})


def _codes(column: Column, tests: list[Condition], seen: Floats, copies: Floats) -> list[float]:
    listed = [test.value for test in tests if isinstance(test.value, tuple)]
    named = {column.codes[spell(category)] for group in listed for category in group}
    rest = [code for code in range(len(column.categories)) if code not in named]
    # The rest all act alike, and a rare one's name may identify a person.
    are_shown = column.kind == "boolean" or (
        len(rest) <= FEW_CATEGORIES and all(copies @ (seen == code) >= FEWEST_ROWS for code in rest)
    )
    return [*sorted(named), *(rest if are_shown else [UNSEEN])]


def _predict_at(model: Model, table: Table, column: Column, value: float) -> Floats:
    values, everywhere = list(table.values), np.full(table.n_rows, value)
    if column.is_stored:
        values[model.columns.index(column)] = everywhere
        changed = replace(table, values=values)
    else:
        changed = replace(table, held={**table.held, column.name: everywhere})
    return model.predict_means(changed)
