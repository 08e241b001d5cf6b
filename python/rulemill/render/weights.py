"""Weights and probabilities as text: exactly, where the learner rounded them."""

import math
from functools import singledispatch

from rulemill.model import RuleEnsemble, Scorecard
from rulemill.model.formatting import format_amount, format_number
from rulemill.model.links import MOST_EXPONENT

LOG_SCALE_DECIMALS = 3
TARGET_DIGITS = 4
SHORT_DIGITS = 10
"""A number of more digits than this was never rounded: a published fit's, or an old file's."""


@singledispatch
def format_weights(model: RuleEnsemble) -> list[list[str]]:
    """Return the start, then each term's weights or factors. Of several, a zero is left blank."""
    decimals = LOG_SCALE_DECIMALS
    if model.link_function.is_additive:
        spread = math.hypot(*model.term_importances()) or abs(model.intercept[0])
        decimals = TARGET_DIGITS - 1 - _magnitude(spread)
    spell = _factor if model.link_function.is_multiplicative else _signed
    rows = [[spell(start, decimals) for start in model.start.tolist()]]
    for term in model.terms:
        # A slope's weight is multiplied by its steps, and its rounding error with it.
        pairs = zip((factor.extent for factor in term.numeric_factors), term.steps, strict=True)
        extra = sum(_magnitude(high / step - low / step) + 1 for (low, high), step in pairs)
        step = term.printed_scale[1]
        rows.append([spell(weight * step, decimals + extra) for weight in term.weights])
    return [["" if text == "+0" and len(row) > 1 else text for text in row] for row in rows]


@format_weights.register
def _format_points(card: Scorecard) -> list[list[str]]:
    return [[str(card.base)], *([f"{points:+d}"] for points in card.term_points)]


def format_share(share: float) -> str:
    """Return a probability."""
    return format_number(_or_short(share, round(share, LOG_SCALE_DECIMALS)))


def _magnitude(value: float) -> int:
    return math.floor(math.log10(value)) if 0 < value < math.inf else 0


def _or_short(value: float, rounded: float) -> float:
    short = float(f"{value:.{SHORT_DIGITS}g}")
    return short if math.isclose(short, value, rel_tol=1e-13) else rounded


def _signed(weight: float, decimals: int) -> str:
    shown = _or_short(weight, round(weight, max(decimals, 0) if abs(weight) >= 1 else decimals))
    return f"{'-' if weight < 0 else '+'}{format_amount(abs(shown))}"


def _factor(weight: float, decimals: int) -> str:
    factor = math.exp(min(weight, MOST_EXPONENT))
    return "x" + format_amount(_or_short(factor, float(f"{factor:.{decimals + 1}g}")))
