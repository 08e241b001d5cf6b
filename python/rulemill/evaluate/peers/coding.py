"""Ways to turn a table into the numbers that peers take. Each sees the training rows only."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from rulemill.evaluate.rules import input_above
from rulemill.model import Clipped, Condition, Term
from rulemill.neurorule.coding import input_bits
from rulemill.neurorule.cuts import MAX_CUTS
from rulemill.neurorule.estimator import PUBLISHED
from rulemill.training import Training

Coding: TypeAlias = Callable[[Training], list[Term]]


def numbers_and_indicators(training: Training) -> list[Term]:
    """Keep numbers and dates, with medians for missing values, and one-hot the categories."""
    table, inputs = training.table, list[Term]()
    for position, column in enumerate(table.columns):
        if column.is_ordered:
            values, fill = table.values[position], table.median(position)
            finite = values[np.isfinite(values)]  # peers refuse infinity
            ends = (finite.min(initial=fill), finite.max(initial=fill))
            low, high = ends if np.isinf(values).any() else (-1e38, 1e38)
            inputs.append(Term((Clipped(column, low, high, fill),)))
        else:
            inputs += [Term((condition,)) for condition in Condition.indicators(column)]
    return inputs


def decile_bits(training: Training) -> list[Term]:
    """Cut numbers and dates at their deciles, so that every input is 0 or 1."""
    values = dict(zip(training.table.columns, training.table.values, strict=True))
    inputs = list[Term]()
    for term in numbers_and_indicators(training):
        own = values[term.columns[0]]
        if term.conditions:
            inputs.append(term)
        elif len(present := own[np.isfinite(own)]):
            cuts = np.unique(np.quantile(present, np.arange(1, 10) / 10, method="lower"))
            inputs += [Term((input_above(term, cut),)) for cut in cuts.tolist()]
    return inputs


def network_bits(training: Training) -> list[Term]:
    """Return the inputs of NeuroRule's network as published: ChiMerge's cuts, and categories."""
    level: Any = PUBLISHED["chimerge_level"]
    return [
        Term((bit,)) for _, bit in input_bits(training.table, training.y, None, level, MAX_CUTS)
    ]
