"""What ``class_weight="auto"`` does: favour rare classes in decisions, if they would be missed."""

import numpy as np

from rulemill.model import RuleList
from rulemill.table import Floats
from rulemill.training import Training

DOMINANT_SHARE = 0.9
WANTED_RECALL = 2 / 3
FEWEST_RARE_ROWS = 10


def decision_weights(training: Training, model: RuleList) -> Floats | None:
    """Return the square root of each class's rarity, if `model` misses too many rare rows."""
    totals = np.bincount(training.y, training.weights)
    rare = training.y != totals.argmax()
    if totals.max() <= DOMINANT_SHARE * totals.sum() or rare.sum() < FEWEST_RARE_ROWS:
        return None
    right = model.predict(training.table) == model.classes[training.y]
    weights = None if training.weights is None else training.weights[rare]
    if np.average(right[rare], weights=weights) >= WANTED_RECALL:
        return None
    return np.sqrt(totals.max() / totals).round(1)
