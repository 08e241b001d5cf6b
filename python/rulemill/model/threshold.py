"""The probability from which the positive class is predicted."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from rulemill._checks import check_number
from rulemill.errors import InputError, Parameter

EXTREME = 1e-9


def read_threshold(model: Any, threshold: Any, costs: Any) -> float:
    """Return the threshold that `Model.with_threshold` is given, or that its costs imply."""
    what = Parameter("threshold" if costs is None else "costs")
    if model.classes is None or len(model.classes) != 2:
        raise InputError(what, " needs a model of two classes")
    if costs is None:
        return check_number("threshold", threshold, EXTREME, 1 - EXTREME)
    if threshold is not None or np.shape(costs) != (2,):
        pair = "the costs of a false positive and a false negative"
        raise InputError(what, f" must be {pair}, in place of a threshold")
    needless, missed = (check_number("each cost", cost, 0, above=True) for cost in costs)
    if model.class_weights is not None:
        factors = model.class_weights.factors
        needless, missed = needless / factors[1 - model.positive], missed / factors[model.positive]
    # Three digits of the smaller share, so that the printout can state it exactly.
    small = max(float(f"{min(needless, missed) / (needless + missed):.3g}"), EXTREME)
    return small if needless <= missed else round(1 - small, 12)


def least_score(threshold: float, probability: Callable[[float], float]) -> float:
    """Return the least log-odds whose `probability` reaches a threshold, to the last bit."""
    middle = math.log(threshold / (1 - threshold))
    low, high = middle - 1e-3, middle + 1e-3
    while high - low > 1e-18 and low < (middle := low / 2 + high / 2) < high:
        low, high = (low, middle) if probability(middle) >= threshold else (middle, high)
    return high
