"""Columns and conditions as expressions that read a table as `predict` does."""

import datetime as dt
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rulemill import _core
from rulemill.model.conditions import Condition
from rulemill.model.expression import (
    Among,
    AsDouble,
    Calendar,
    Case,
    Constant,
    Expr,
    Input,
    InputType,
    Missing,
    Shared,
    call,
    choose,
)
from rulemill.table import Column, Scalar, spell
from rulemill.table.categories import as_moment, bare_number
from rulemill.table.columns import SECONDS
from rulemill.table.dates import DAY, to_datetime
from rulemill.table.derived import Derived
from rulemill.table.text import Spelling

EXACT_INTEGERS = 2**53
BEYOND_ANY_CUT = 1e307
"""Stands for the infinite quotient, since not every engine has infinity."""


def lower_column(column: Column, conditions: Sequence[Condition]) -> Expr:
    """Return a column's value, ready for these conditions on it."""
    if column.duration_unit is not None:
        microseconds = Input(column.name, "duration")
        return Shared(column.name, microseconds / (SECONDS[column.duration_unit] * 1e6))
    kind = _input_type(column, conditions)
    caseless = _caseless(column, conditions) if "text" in kind else {}
    spelling = Spelling(column.text_format, column.text_marks)
    is_plain = column.text_marks is None
    return Shared(column.name, Input(column.name, kind, caseless, None if is_plain else spelling))


def _caseless(column: Column, conditions: Sequence[Condition]) -> dict[str, str]:
    """Return, by their lower case, the listed categories that match in any letter case."""
    sets = (test.value for test in conditions if isinstance(test.value, tuple))
    listed = column.categories if column.ordinal else [item for own in sets for item in own]
    return {
        text.lower(): text
        for text in map(str, listed)
        if text.lower() != text.upper() and column.matcher.ignores_case_of(text)
    }


def lower_input(column: Column, columns: Mapping[str, Expr]) -> Expr:
    """Return what terms see of an input, given the values of the table's columns by name."""
    if isinstance(column, Derived):
        return Shared(column.name, _lower_derived(column, columns))
    value: Expr
    stored = columns[column.origin.name]
    if column.cycle:
        value = Calendar(stored, column.cycle, column.origin.zone)
    elif column.code is not None:
        value = choose([_is_sentinel(column.origin, [column.code], stored)], [1, 0])
    elif column.special:
        value = Case([(_is_sentinel(column, column.special, stored), Constant(None))], stored)
    elif column.ordinal:
        forms = (tuple(_stored_forms(column, level)) for level in column.categories)
        tests: list[Expr] = [Among(stored, listed, negated=False) for listed in forms]
        value = choose(tests, [*range(len(tests)), None])
    else:
        return stored
    return Shared(column.name, value)


def lower_number(column: Column, value: Expr) -> Expr:
    """Return the value of a column of numbers or dates as a double."""
    held_as: Any = (
        "number" if column.kind == "number" else "zoned moment" if column.zone else "moment"
    )
    return Shared(column.name, AsDouble(value, held_as))


def _lower_derived(column: Derived, columns: Mapping[str, Expr]) -> Expr:
    def operand(own: Column) -> Expr:
        if not own.single_precision:
            return lower_number(own, lower_input(own, columns))
        # No cut can be moved for a float32 here, so it must be read as it prints.
        printed = lower_column(replace(own, single_precision=False), ())
        return lower_number(own, lower_input(own, {own.name: printed}))

    first, second = map(operand, column.operands)
    if column.operation == "days":
        return (first - second) / DAY
    result = call(column.operation, first, second)
    if column.operation == "/":
        signs = [call(">", first, 0), call("<", first, 0)]
        infinite = choose(signs, [BEYOND_ANY_CUT, -BEYOND_ANY_CUT, None])
        result = Case([(call("=", second, 0), infinite)], result)
    return AsDouble(Shared(f"{column.name} computed", result))


def _is_sentinel(column: Column, sentinels: Sequence[float], stored: Expr) -> Expr:
    widened = [float(np.float32(value)) for value in sentinels if column.single_precision]
    return Among(stored, tuple(dict.fromkeys([*sentinels, *widened])), negated=False)


def lower_condition(condition: Condition, value: Expr) -> Expr:
    """Return the test of a column's `value`."""
    column, operator = condition.column, condition.operator
    if isinstance(condition.value, int | float):
        test = call(operator, value, _cut(column, condition.value))
    elif condition.value:
        listed = [form for category in condition.value for form in _stored_forms(column, category)]
        test = Among(value, tuple(dict.fromkeys(listed)), negated=operator == "not in")
    elif operator in ("is present", "not in"):
        test = Missing(value, negated=True)
    else:
        return Missing(value) if condition.missing else call("=", 1, 0)
    return call("or", test, Missing(value)) if condition.missing else test


def lower_labels(classes: Any) -> list[Any]:
    """Return class labels as the values of constants."""
    labels = (classes.astype("datetime64[us]") if classes.dtype.kind == "M" else classes).tolist()
    return [
        label if isinstance(label, int | float | dt.datetime) else str(label) for label in labels
    ]


def _input_type(column: Column, conditions: Sequence[Condition]) -> InputType:
    categories: Any = column.categories
    if column.kind == "boolean":
        return "boolean"
    if column.zone or (column.has_date_categories and as_moment(categories[0]).tzinfo):  # type: ignore[union-attr]
        return "zoned moment"
    if column.kind == "date" or column.has_date_categories:
        return "nanosecond moment" if column.unit == "ns" else "moment"
    if column.kind == "category" and not column.has_number_categories:
        return (
            "text"
            if all(level and level == str(level).strip() for level in categories)
            else "exact text"
        )
    if column.single_precision:
        return "single"
    cuts = [test.value for test in conditions if isinstance(test.value, int | float)]
    return "whole" if any(abs(at) >= EXACT_INTEGERS for at in [*cuts, *categories]) else "number"


def _cut(column: Column, cut: float) -> Any:
    if column.ordinal:
        return int(cut)
    if column.kind == "date":
        return to_datetime(cut, column.zone and "UTC")
    return _core.single_cut(cut) if column.single_precision else cut


def _stored_forms(column: Column, category: Scalar) -> list[Any]:
    """Return the values under which a table may hold a category."""
    if column.origin is not column:
        return [column.codes[spell(category)]]
    if column.has_date_categories:
        return [as_moment(category)]
    if not isinstance(category, str):
        is_fraction = isinstance(category, float) and abs(category) < 1e38
        widened = [float(np.float32(category))] if is_fraction else []
        return [
            category,
            *(form for form in widened if column.code_of(form) == column.code_of(category)),
        ]
    aliases = [alias.strip(" ") for alias, known in column.aliases if known == category]
    number = bare_number(category)
    is_alias = number is not None and column.code_of(number) == column.code_of(category)
    return [category, *aliases, number] if is_alias else [category, *aliases]
