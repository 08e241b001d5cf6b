"""Rules in the one spelling that a model uses for each."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from rulemill.model import Condition, Rule, Scorer, conjoin
from rulemill.table import Table

Conditions: TypeAlias = tuple[Condition, ...]


def cover(rules: Sequence[Conditions], table: Table) -> NDArray[np.uint64]:
    """Return the rows that each rule covers, as bit sets."""
    return Scorer(list(map(Rule, rules)), table.columns, table.named).cover(table)


def plainer_side(rule: Conditions) -> Conditions:
    """Return a one-condition rule or its complement, whichever reads better; they fit alike."""
    if len(rule) != 1 or (rule[0].column.special and rule[0].value is not None):
        return rule
    condition = rule[0]
    if condition.operator == "in" and isinstance(condition.value, tuple):
        others = set(range(len(condition.column.categories))) - condition.codes
        if (len(others), 0 in others) < (len(condition.value), 0 in condition.codes):
            return (Condition.among(condition.column, others, not condition.missing),)
    return (~condition,) if condition.operator in ("<=", "not in", "is present") else rule


def rule_tidier(table: Table) -> Callable[[Iterable[Condition]], Conditions | None]:
    """Return a function that tidies a rule and says where gaps go that training never had."""
    positions = {column.name: position for position, column in enumerate(table.columns)}
    median = cache(table.median)

    def route_gaps(condition: Condition) -> Condition:
        column = condition.column
        return (
            condition if column.has_gaps else condition.with_gaps_as(median(positions[column.name]))
        )

    def tidy(conditions: Iterable[Condition]) -> Conditions | None:
        ordered = sorted(conditions, key=lambda condition: positions[condition.column.name])
        return conjoin(map(route_gaps, ordered))

    return tidy
