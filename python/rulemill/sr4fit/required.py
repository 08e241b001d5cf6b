"""The terms that `required_rules` names."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from rulemill.model import Clipped, Logarithm, Term, Trend
from rulemill.model.parse import Number, WrittenTerm, parse_term
from rulemill.sr4fit.settings import Settings
from rulemill.table import Column, roundest_cut
from rulemill.table.columns import lower_median
from rulemill.table.parts import read_inputs
from rulemill.training import Training

MARGIN = 0.05
"""A bound that is not given may lie this share of the range past the rows, to be round."""


def required_inputs(required_rules: Any, training: Training) -> Iterator[Column]:
    """Yield the inputs that the required terms read."""
    for _, (number, _, conditions) in _written(required_rules, training):
        yield from [number.input] if number else ()
        yield from (condition.column for condition in conditions)


def read_required(
    required_rules: Any, training: Training, settings: Settings
) -> tuple[set[str], list[tuple[str, Term]], set[str]]:
    """Return the inputs that need a linear term, the other terms, and those that need a logarithm.

    The kernels find the bounds of a slope that has neither bounds nor conditions.
    """
    linear: set[str] = set()
    logarithms: set[str] = set()
    terms: list[tuple[str, Term]] = []
    for count, (text, (number, bounds, conditions)) in enumerate(
        _written(required_rules, training)
    ):
        try:
            if count == settings.max_terms:
                raise ValueError(f"is one more than max_terms={settings.max_terms} allows")
            if number is None:
                terms.append((text, Term(tuple(conditions))))
                continue
            _check_slope(number.input, training, settings)
            if bounds or conditions:
                terms.append((text, Term((_factor(number, bounds, training), *conditions))))
            elif number.input.name in (slopes := logarithms if number.is_logarithm else linear):
                raise ValueError("is listed twice")
            else:
                slopes.add(number.input.name)
        except ValueError as problem:
            raise ValueError(f"the required rule {text!r} {problem}") from None
    return linear, terms, logarithms


def _written(texts: Any, training: Training) -> list[tuple[Any, WrittenTerm]]:
    if texts is None:
        return []
    if isinstance(texts, str) or not isinstance(texts, Iterable):
        raise TypeError(f"required_rules must be a list of rules in words, not {texts!r}")
    labels = [getattr(given, "label", given) for given in texts]
    columns = (*training.table.columns, *training.parts)
    return [(label, parse_term(label, columns)) for label in labels]


def _check_slope(column: Column, training: Training, settings: Settings) -> None:
    if column.kind not in ("number", "date"):
        raise ValueError(f"names a {column.kind} column, which has no slope")
    if column.name in (training.exposure, training.offset):
        raise ValueError("names the exposure or the offset")
    if not settings.linear:
        raise ValueError("is a slope, which include='rules' and a scorecard leave out")


def _factor(number: Number, bounds: tuple[float, ...], training: Training) -> Clipped:
    """Return a slope's factor, within some bounds or else over all the rows."""
    column, is_logarithm = number
    (values,) = read_inputs(training.table, [column])
    if not len(values := values[np.isfinite(values)]):
        raise ValueError("needs rows that have a value")
    least, most = float(values.min()), float(values.max())
    if not bounds:
        margin = MARGIN * (most - least)
        below = MARGIN * least if is_logarithm or least == 0 else margin
        bounds = (
            roundest_cut(column, least - below, np.nextafter(least, np.inf)),
            roundest_cut(column, most, np.nextafter(most + margin, np.inf)),
        )
    low, high = bounds
    if not low < high:
        raise ValueError("needs a lower bound that is below its upper bound")
    fill = min(max(lower_median(values), low), high)
    if not is_logarithm:
        return (Trend if column.kind == "date" else Clipped)(column, low, high, fill)
    if low < 0:
        raise ValueError("takes the logarithm of negative numbers")
    return Logarithm(column, low, high, fill, shift=float(min(low, least) <= 0))
