"""What ``class_weight="auto"`` does: favour rare classes in decisions, if they would be missed.

The rules and their probabilities are chosen by log loss, and stay as they are.
"""

import numpy as np

from rulemill._core import DOMINANT_SHARE, WANTED_RECALL
from rulemill.table import Floats


def decision_weights(counts: Floats, labels: list[int]) -> tuple[float, ...]:
    """Return the square root of each class's rarity, if that makes rules find missed classes.

    `counts` is the weight of each class that each rule decides, and `labels` the rules' classes.
    """
    totals = counts.sum(axis=0)
    common, rare = totals.argmax(), totals.sum() - totals.max()
    found = sum(own[label] for own, label in zip(counts, labels, strict=True) if label != common)
    if totals.max() <= DOMINANT_SHARE * totals.sum() or found >= WANTED_RECALL * rare:
        return ()
    weights = np.sqrt(totals.max() / totals).round(1)
    return () if (counts * weights).argmax(axis=1).tolist() == labels else tuple(weights.tolist())
