"""The probability from which the positive class is predicted."""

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
