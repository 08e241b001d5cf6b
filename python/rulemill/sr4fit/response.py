"""The target for each kind of loss, checked."""

import numpy as np

from rulemill import _core
from rulemill.errors import InputError, Parameter
from rulemill.problem import Response
from rulemill.table import Floats
from rulemill.table.lifetimes import events_and_times, signed_times
from rulemill.training import Training

RATE_LOSSES = [loss for loss, link in _core.LOSS_LINKS.items() if link == "log"]
REGRESSION_LOSSES = [loss for loss, link in _core.LOSS_LINKS.items() if link in ("identity", "log")]
WIDEST_LOG_OFFSET = 100


def class_response(training: Training) -> Response:
    """Return the response of a classifier."""
    assert training.classes is not None
    y, weights, n_classes = training.y, training.weights, len(training.classes)
    if n_classes == 2:
        is_positive = (y == training.model_fields["positive"]).astype(np.float64)
        return Response("logistic", is_positive, weights, None, _log_offsets(training, "log-odds"))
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
    y, weights = training.y, training.weights
    if loss not in RATE_LOSSES:
        if training.exposure is not None:
            raise InputError(
                Parameter("exposure"), " needs a loss of rates: poisson, gamma or tweedie"
            )
        return Response(loss, y, weights, parameter, training.offsets)
    what = f"loss={loss!r} needs the target {training.target!r} to be"
    if (loss == "gamma" or parameter == 2) and y.min() <= 0:
        raise ValueError(
            f"{what} above zero, and it is not at position {(y <= 0).argmax()}; the tweedie "
            "loss with a power below 2 takes zeros"
        )
    if y.min() < 0 or y.max() == 0:
        raise ValueError(f"{what} zero or more in every row, and above zero in some")
    return Response(
        loss, y, weights, parameter, _log_offsets(training, "logarithms"), training.exposures
    )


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


def _log_offsets(training: Training, unit: str) -> Floats | None:
    if (offsets := training.offsets) is not None and np.ptp(offsets) > WIDEST_LOG_OFFSET:
        raise ValueError(
            f"the offset column {training.offset!r} is added to the score, so it must hold {unit}, "
            f"but it runs from {offsets.min():g} to {offsets.max():g}"
        )
    return offsets
