"""How printed weights combine and are spelled: exactly, where the learner rounded them."""

import math

import numpy as np

from rulemill.model.expression import MOST_EXPONENT
from rulemill.model.formatting import format_amount, magnitude, short_or
from rulemill.table import Floats

TARGET_DIGITS = 4


class Scale:
    """Weights that add up to a score, such as log-odds.

    Attributes
    ----------
    heading, joiner, effect, offset, start : str
        The words for a column of weights, for what follows the start, for what a line does, for
        an offset, and for what the lines make up.
    has_ratios : bool
        Whether a weight's exponential is a ratio of odds, rates or hazards.
    multiplies : bool
        Whether the printed numbers multiply, so that a logarithm's weight is a power.
    """

    heading, joiner, effect, offset, start = "Weight", "plus", "adds its weight", "plus {}", "{}"
    has_ratios, multiplies = True, False

    def name(self, score_name: str) -> str:
        """Return the name of what the printed weights make up."""
        return score_name

    def decimals(self, spread: float) -> int:
        """Return the decimals of an unrounded weight, given the spread of the scores."""
        return 3

    def shown(self, weights: Floats) -> Floats:
        """Return weights as the numbers that print."""
        return weights

    def spell(self, weight: float, decimals: int) -> str:
        """Return a weight as it prints."""
        shown = short_or(weight, round(weight, max(decimals, 0) if abs(weight) >= 1 else decimals))
        return f"{'-' if shown < 0 else '+'}{format_amount(abs(shown))}"

    def yardstick(self, value: float, spread: float) -> float:
        """Return the size against which to round a value: the spread of such values, or itself."""
        return spread


class Amounts(Scale):
    """Weights that add up to the prediction, in the target's units."""

    start, has_ratios = "predicted {}", False

    def decimals(self, spread: float) -> int:
        return TARGET_DIGITS - 1 - magnitude(spread)


class Multipliers(Scale):
    """Weights whose exponentials multiply."""

    heading, joiner, offset = "Factor", "times", "times exp({})"
    effect, multiplies = "multiplies it by its factor", True

    def name(self, score_name: str) -> str:
        return score_name.removeprefix("log of ")

    def shown(self, weights: Floats) -> Floats:
        return np.exp(weights.clip(max=MOST_EXPONENT))

    def spell(self, weight: float, decimals: int) -> str:
        factor = math.exp(min(weight, MOST_EXPONENT))
        return "x" + format_amount(short_or(factor, float(f"{factor:.{max(decimals, 0) + 1}g}")))

    def yardstick(self, value: float, spread: float) -> float:
        return value


class Powers(Scale):
    """Weights that are exponents."""

    def spell(self, weight: float, decimals: int) -> str:
        return "^" + super().spell(weight, decimals).removeprefix("+")


class HazardRatios(Multipliers):
    """Multipliers of a hazard."""

    heading = "Hazard ratio"
