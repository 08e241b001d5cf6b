"""The few targets that are plainly slips."""

from dataclasses import replace

import numpy as np

from rulemill.table import Floats
from rulemill.table.columns import lower_median
from rulemill.training import Training

FEWEST_ROWS = 50
MOST_STRAYS = 4
STRAY_GAP = 5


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
