"""What columns mean: the orders, sentinels and cuts that the user states, or that plainly show."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from rulemill import _core
from rulemill._frozen import amended
from rulemill.derivation import derived_among, with_derived
from rulemill.errors import InputError, Parameter
from rulemill.model.parse import parse_value
from rulemill.table import UNSEEN, Column, Floats, Table
from rulemill.table.bands import band_order
from rulemill.table.categories import Matcher, category_name
from rulemill.table.infer import find_column, find_columns
from rulemill.table.parts import find_parts
from rulemill.table.text import Spelling
from rulemill.training import Training

PARAMETERS = ("ordered_features", "special_values", "cuts")
MOST_CUTS = 250


def describe_columns(training: Training, estimator: Any) -> Training:
    """Return the training data with its columns' meanings, by the estimator's `PARAMETERS`."""
    table, plain = training.table, training.reserved
    columns, values = list(table.columns), table.values
    declared = {
        at: table.orders[it.name] for at, it in enumerate(columns) if it.name in table.orders
    }
    orders = declared | dict(_by_column(estimator, "ordered_features", table))
    names = [column.name for column in columns]
    settled = {
        *orders,
        *find_columns(estimator.categorical_features, names, "categorical_features"),
    }
    bands = {
        at: order
        for at, it in enumerate(columns)
        if it.kind == "category" and at not in settled and (order := band_order(it.categories))
    }
    if orders := orders | bands:
        values = list(values)
        for at, order in bands.items():
            columns[at], values[at] = _missing_unless_among(columns[at], values[at], order)
        for at, levels in orders.items():
            columns[at], values[at] = _in_order(columns[at], values[at], levels)

    stated = dict(_by_column(estimator, "special_values", table))
    of_derived = derived_among(estimator.cuts, training)
    cuts = {
        columns[at].name: _read_cuts(columns[at], listed)
        for at, listed in _by_column(estimator, "cuts", table, of_derived)
    }
    unread = training.ignored.union(plain)
    numbers = [at for at, it in enumerate(columns) if it.kind == "number" and at not in unread]
    for at, (sentinels, pair) in zip(numbers, _core.survey(values, numbers), strict=True):
        if sentinels and at not in stated and not columns[at].duration_unit:
            columns[at] = _with_sentinels(columns[at], sentinels)
        elif pair and not stated.get(at) and columns[at].name not in cuts:
            columns[at] = amended(columns[at], two_values=pair)
    for at, sentinels in stated.items():
        if at in plain:
            raise InputError(
                Parameter("special_values"), f" names {columns[at].name!r}, which is no input"
            )
        columns[at] = _with_sentinels(columns[at], sentinels)

    parts = [
        part
        for at, column in enumerate(columns)
        if column.special or (column.kind == "date" and column.name not in cuts)
        for part in find_parts(column, values[at])
        if part.name not in names
    ]
    table = amended(table, columns=tuple(columns), values=values)
    training = amended(training, table=table, parts=tuple(parts), cuts=cuts)
    if not of_derived:
        return training
    of_derived = derived_among(of_derived, training)  # Their operands now know their sentinels.
    for key, listed in _lists(estimator, "cuts"):
        if key in of_derived:
            cuts[of_derived[key].name] = _read_cuts(of_derived[key], listed)
    return with_derived(replace(training, cuts=cuts), of_derived.values())


def _by_column(
    estimator: Any, parameter: str, table: Table, skipped: Collection[str] = ()
) -> Iterator[tuple[int, list[Any]]]:
    for key, listed in _lists(estimator, parameter):
        if key not in skipped:
            yield find_column(key, [column.name for column in table.columns], parameter), listed


def _lists(estimator: Any, parameter: str) -> Iterator[tuple[Any, list[Any]]]:
    given = getattr(estimator, parameter)
    if given is None:
        return
    if not isinstance(given, Mapping):
        raise TypeError(f"{parameter} must be a dict from columns to lists, not {given!r}")
    for key, listed in given.items():
        if isinstance(listed, str | set | frozenset) or not isinstance(listed, Iterable):
            raise TypeError(f"{parameter}[{key!r}] must be a list, not {listed!r}")
        yield key, list(listed)


def _missing_unless_among(
    column: Column, values: Floats, levels: Sequence[Any]
) -> tuple[Column, Floats]:
    others = [column.codes[it] for it in column.codes.keys() - set(levels)]
    if not others:
        return column, values
    return replace(column, has_gaps=True), np.where(np.isin(values, others), np.nan, values)


def _in_order(column: Column, values: Floats, levels: Sequence[Any]) -> tuple[Column, Floats]:
    """Return a column as ordered categories. Those that no row has keep their places."""
    what = Parameter("ordered_features")
    if column.kind == "date" or column.duration_unit:
        raise InputError(what, f" names {column.name!r}, whose times are in order already")
    present = ~np.isnan(values)
    distinct, which = np.unique(values[present], return_inverse=True)
    seen = [column.categories[int(it)] for it in distinct] if column.categories else distinct
    matcher = Matcher.of(levels)
    if len({*map(category_name, levels)}) < len(levels):
        raise InputError(what, f" lists a value of {column.name!r} twice")
    ranks = [matcher.code(value) for value in seen]
    if UNSEEN in ranks:
        absent = category_name(seen[ranks.index(UNSEEN)])
        raise InputError(what, f" does not list {absent!r}, which column {column.name!r} holds")

    are_numbers = all(isinstance(it, Real) and math.isfinite(it) for it in levels)
    categories: list[Any] = [category_name(level) for level in levels]
    if are_numbers and (column.kind == "number" or column.has_number_categories):
        categories = [int(it) if it == int(it) else float(str(it)) for it in levels]
    elif column.kind == "category":  # The data's own spelling is the one that SQL will meet.
        for rank, category in zip(ranks, seen, strict=True):
            categories[rank] = category_name(category)
    ranked = np.full(len(values), np.nan)
    ranked[present] = np.array(ranks, float)[which]
    aliases = tuple(pair for pair in column.aliases if pair[1] in categories)
    spelling = Spelling(column.text_format, column.text_marks)._asdict()
    ordered = Column(column.name, "category", tuple(categories), column.has_gaps, ordinal=True)
    return replace(ordered, aliases=aliases, **spelling), ranked


def _with_sentinels(column: Column, sentinels: Sequence[Any]) -> Column:
    what = Parameter("special_values")
    if column.kind != "number" or column.duration_unit:
        raise InputError(what, f" needs a column of numbers, and {column.name!r} is not one")
    if not all(isinstance(value, Real) and math.isfinite(value) for value in sentinels):
        raise InputError(what, f" must list finite numbers for {column.name!r}, not {sentinels!r}")
    special = tuple(sorted({float(value) for value in sentinels}))
    return replace(column, special=special, has_gaps=column.has_gaps or bool(special))


def _read_cuts(column: Column, listed: Sequence[Any]) -> tuple[float, ...]:
    what = Parameter("cuts")
    if not column.is_ordered:
        raise InputError(what, f" needs an ordered column, and {column.name!r} is a {column.kind}")
    if not 0 < len(listed) <= MOST_CUTS:
        raise InputError(what, f" must list from 1 to {MOST_CUTS} values of {column.name!r}")
    try:
        cuts = sorted({parse_value(column, category_name(cut)) for cut in listed})
    except ValueError as error:
        raise InputError(what, f" for {column.name!r} cannot be read: {error}") from None
    return tuple(cuts)
