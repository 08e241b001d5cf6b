"""The target as the kernels take it: free of its unit, so that the unit changes no choice."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from rulemill import _core
from rulemill.errors import InputError, Parameter
from rulemill.model.links import LINKS
from rulemill.table import Floats
from rulemill.table.columns import lower_median
from rulemill.table.lifetimes import events_and_times, signed_times
from rulemill.training import Training

REGRESSION_LOSSES = {
    loss: LINKS[it] for loss, it in _core.LOSS_LINKS.items() if it in ("identity", "log")
}
ROBUST_LOSSES = ("huber", "quantile")
FARTHEST_ERROR = 1e6
"""In spreads. A robust loss's fit is the same for any error past this, and its sums lose digits."""
WIDEST_LOG_OFFSET = 100


@dataclass(frozen=True, eq=False)
class Response:
    """What to fit. The user's target is ``centre + scale * values``.

    Under the log link the values are rates, and the weights include the exposure.

    Attributes
    ----------
    parameter : float or None
        The loss's: a power, a quantile's level, or the number of classes.
    offsets : ndarray or None
        The offset column less `offset_mean`, on the scale of the kernels' scores.
    """

    loss: str
    values: Floats
    weights: Floats | None
    parameter: float | None = None
    centre: float = 0.0
    scale: float = 1.0
    offsets: Floats | None = None
    offset_mean: float = 0.0

    @property
    def link(self) -> str:
        """The name of the link that goes with the loss."""
        return _core.LOSS_LINKS[self.loss]

    @property
    def n_scores(self) -> int:
        """The number of scores for each row."""
        return int(self.parameter or 0) if self.loss == "softmax" else 1

    @property
    def weight_unit(self) -> float:
        """What one of the kernels' weights is worth in the model."""
        return self.scale if LINKS[self.link].is_additive else 1.0


def class_response(training: Training) -> Response:
    """Return the response of a classifier."""
    assert training.classes is not None
    y, weights, n_classes = training.y, training.weights, len(training.classes)
    if n_classes == 2:
        is_positive = (y == training.model_fields["positive"]).astype(np.float64)
        return Response("logistic", is_positive, weights, **_log_offsets(training, "log-odds"))
    if training.offset is not None:
        raise InputError(Parameter("offset"), f" needs two classes, and the target has {n_classes}")
    return Response("softmax", y.astype(np.float64), weights, n_classes)


def hazard_response(training: Training) -> Response:
    """Return the response of a survival model."""
    if not events_and_times(training.y)[0].any():
        event = (training.y.dtype.names or ("",))[0]
        raise ValueError(f"the event {event!r} never happens in these rows")
    return Response("cox", signed_times(training.y), training.weights)


def number_response(training: Training, loss: str, parameter: float | None = None) -> Response:
    """Return the response of a regressor."""
    if REGRESSION_LOSSES[loss].is_multiplicative:
        return _rates(training, loss, parameter)
    if training.exposure is not None:
        raise InputError(Parameter("exposure"), " needs a loss of rates: poisson, gamma or tweedie")
    y, weights, offsets = training.y, training.weights, training.offsets
    errors = y if offsets is None else y - offsets
    centre, scale, values = _standardised(
        errors, weights, (parameter or 0.5) if loss in ROBUST_LOSSES else None
    )
    if offsets is None:
        return Response(loss, values, weights, parameter, centre, scale)
    mean = float(np.average(offsets, weights=weights))
    offsets = (offsets - mean) / scale
    return Response(loss, values + offsets, weights, parameter, centre + mean, scale, offsets, mean)


def exposed_rows(training: Training) -> Training:
    """Return the rows that have some exposure; the others can hold no claim, and tell nothing."""
    exposures = training.exposures
    if exposures is None or exposures.all():
        return training
    what = f"the exposure column {training.exposure!r} is zero"
    if len(claims := np.flatnonzero((exposures == 0) & (training.y > 0))):
        raise ValueError(f"{what} at position {claims[0]}, where {training.target!r} is not")
    if not exposures.any():
        raise ValueError(f"{what} in every row")
    # A negative target stays, for the loss to refuse.
    return training.take(np.flatnonzero((exposures > 0) | (training.y < 0)))


def _standardised(
    y: Floats, weights: Floats | None, level: float | None
) -> tuple[float, float, Floats]:
    """Return a centre, a spread, and the values in those terms: robust ones, around a `level`."""
    if y.min() == y.max():
        return float(y[0]), 1.0, np.zeros(len(y))
    size = float(np.abs(y).max())
    centre = lower_median(y / size) if level else float(np.average(y / size, weights=weights))
    centred = y / size - centre
    if not level:
        spread = float(np.sqrt(np.average(centred**2, weights=weights))) or 1.0
        return centre * size, spread * size, centred / spread
    # Leaving out ties with the median keeps a spread for a target that is mostly zero.
    spread = 1.5 * lower_median(np.abs(centred[centred != 0])) or 1.0
    if level != 0.5:  # A far quantile may lie among values of another scale.
        spread = max(spread, abs(float(np.quantile(centred, level, method="nearest"))) / 2)
    reach = FARTHEST_ERROR * spread
    return centre * size, spread * size, centred.clip(-reach, reach) / spread


def _rates(training: Training, loss: str, power: float | None) -> Response:
    rates, weights, exposures = training.y, training.weights, training.exposures
    what = f"loss={loss!r} needs the target {training.target!r} to be"
    if (loss == "gamma" or power == 2) and rates.min() <= 0:
        raise ValueError(
            f"{what} above zero, and it is not at position {(rates <= 0).argmax()}; the tweedie "
            "loss with a power below 2 takes zeros"
        )
    if rates.min() < 0 or rates.max() == 0:
        raise ValueError(f"{what} zero or more in every row, and above zero in some")
    if exposures is not None:
        rates, weights = rates / exposures, exposures * (1.0 if weights is None else weights)
        weights = weights / weights.mean()
    scale = float(np.average(rates, weights=weights))
    offsets = _log_offsets(training, "logarithms", weights)
    return Response(loss, rates / scale, weights, power, scale=scale, **offsets)


def _log_offsets(training: Training, unit: str, weights: Floats | None = None) -> dict[str, Any]:
    if (offsets := training.offsets) is None:
        return {}
    if np.ptp(offsets) > WIDEST_LOG_OFFSET:
        raise ValueError(
            f"the offset column {training.offset!r} is added to the score, so it must hold {unit}, "
            f"but it runs from {offsets.min():g} to {offsets.max():g}"
        )
    mean = float(np.average(offsets, weights=training.weights if weights is None else weights))
    return {"offsets": offsets - mean, "offset_mean": mean}
