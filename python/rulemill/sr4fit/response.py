"""The target as the kernels take it: free of its unit, so that the unit changes no choice."""

from dataclasses import dataclass, replace

import numpy as np

from rulemill import _core
from rulemill.model.links import LINKS
from rulemill.table import Floats
from rulemill.table.columns import lower_median
from rulemill.table.infer import find_column
from rulemill.table.vectors import read_exposure
from rulemill.training import Training

FEWEST_ROWS = 50
MOST_STRAYS = 4
STRAY_GAP = 5
REGRESSION_LOSSES = {
    loss: LINKS[it] for loss, it in _core.LOSS_LINKS.items() if LINKS[it].n_scores(0)
}


@dataclass(frozen=True, eq=False)
class Response:
    """What to fit. The user's target is ``centre + scale * values``.

    Under the log link the values are rates, and the weights include the exposure.
    """

    loss: str
    n_scores: int
    values: Floats
    weights: Floats | None
    centre: float = 0.0
    scale: float = 1.0
    exposure: int | None = None

    @property
    def link(self) -> str:
        """The name of the link that goes with the loss."""
        return _core.LOSS_LINKS[self.loss]


def read_response(
    training: Training, loss: str = "", exposure: str | int | None = None
) -> Response:
    """Return the response of a classifier, or of a regressor with the given loss."""
    y, weights = training.y, training.weights
    if training.classes is not None:
        if len(training.classes) == 2:
            is_positive = y == training.model_fields["positive"]
            return Response("logistic", 1, is_positive.astype(np.float64), weights)
        return Response("softmax", len(training.classes), y.astype(np.float64), weights)
    if REGRESSION_LOSSES[loss].is_multiplicative:
        return _rates(training, loss, exposure)
    if exposure is not None:
        raise ValueError("exposure needs a loss of rates, such as loss='poisson'")
    if y.min() == y.max():
        return Response(loss, 1, np.zeros(len(y)), weights, centre=float(y[0]))
    size = float(np.abs(y).max())
    mean = float(np.average(y / size, weights=weights))
    centred = y / size - mean
    spread = float(np.sqrt(np.average(centred**2, weights=weights))) or 1.0
    return Response(loss, 1, centred / spread, weights, mean * size, spread * size)


def without_strays(training: Training) -> Training:
    """Draw in the few targets that lie several times as far from the median as any other.

    Robust tests keep such a value from making a term, but a slip of the keyboard can be large
    enough to move the mean, and so every prediction.
    """
    y = training.y
    if len(y) < FEWEST_ROWS:
        return training
    middle, distances = _from_median(y)
    far = np.sort(np.partition(distances, -MOST_STRAYS - 1)[-MOST_STRAYS - 1 :])
    gaps = np.flatnonzero((far[:-1] > 0) & (far[:-1] <= far[1:] / STRAY_GAP))
    if not len(gaps):
        return training
    strays, reach = distances > far[gaps[0]], 4 * far[gaps[0]]
    for column, values in zip(training.table.columns, training.table.values, strict=True):
        if column.kind == "number":  # The largest city may well have by far the largest budget.
            own = _from_median(values)[1]
            strays &= ~(own / 2 > np.nan_to_num(own[distances <= far[gaps[0]]]).max())
    if not strays.any():
        return training
    counted = "1 target was" if strays.sum() == 1 else f"{strays.sum()} targets were"
    note = f"{counted} far from all others, and counted as only twice as far out as the next."
    held = y.copy()
    held[strays] = middle + np.where(y[strays] > middle, reach, -reach)
    return replace(training, y=held, notes=(*training.notes, note))


def _from_median(values: Floats) -> tuple[float, Floats]:
    """Return the median, and half of each value's distance from it, which cannot overflow."""
    middle = lower_median(values)
    return middle, np.abs(values / 2 - middle / 2)


def _rates(training: Training, loss: str, exposure: str | int | None) -> Response:
    table, rates, weights, position = training.table, training.y, training.weights, None
    if rates.min() < 0 or rates.max() == 0:
        raise ValueError(
            f"loss={loss!r} needs the target {training.target!r} to be zero or more in every "
            "row, and above zero in some"
        )
    if exposure is not None:
        position = find_column(exposure, [column.name for column in table.columns], "exposure")
        what = f"the exposure column {table.columns[position].name!r}"
        if table.columns[position].kind != "number":
            raise ValueError(f"{what} must hold numbers")
        amounts = read_exposure(table.values[position], what)
        if rates[amounts == 0].any():
            raise ValueError(f"{what} is zero in a row whose count is not")
        rates = rates / np.where(amounts > 0, amounts, 1)
        weights = amounts if weights is None else amounts * weights
        weights = weights / weights.mean()
    scale = float(np.average(rates, weights=weights))
    return Response(loss, 1, rates / scale, weights, scale=scale, exposure=position)
