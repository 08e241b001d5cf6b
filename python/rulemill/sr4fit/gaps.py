"""Gaps that are too few to learn from. Otherwise one row would decide where all later gaps go."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from rulemill.model import Condition
from rulemill.sr4fit.terms import Conditions
from rulemill.table import Column, Table


def usual_values(table: Table, support: int, spared: Collection[Column]) -> dict[Column, float]:
    """Return the median, or the commonest category, of each column with gaps under `support`."""
    usual = {}
    for at, column in enumerate(table.columns):
        if not column.has_gaps or column.special or column in spared:
            continue
        gaps = np.isnan(values := table.values[at])
        if np.count_nonzero(gaps) >= support:
            continue
        if column.is_ordered:
            usual[column] = table.median(at)
        else:
            usual[column] = float(np.bincount(values[~gaps].astype(np.intp)).argmax())
    return usual


def filled(table: Table, usual: Mapping[Column, float]) -> Table:
    """Return the table with those columns' gaps filled."""
    values = [
        np.where(np.isnan(own), usual[column], own) if column in usual else own
        for column, own in zip(table.columns, table.values, strict=True)
    ]
    return replace(table, values=values)


def as_if_filled(rule: Conditions, usual: Mapping[Column, float]) -> Conditions:
    """Return a rule that covers on the table the rows that it did on the filled one."""

    def routed(condition: Condition) -> Condition:
        if (value := usual.get(condition.column)) is None:
            return condition
        if condition.column.is_ordered:
            return condition.with_gaps_as(value)
        return replace(condition, missing=value in condition.codes)

    return tuple(map(routed, rule))
