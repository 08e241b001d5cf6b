"""What ``class_weight="auto"`` does: weigh rare classes up, but only if they would be missed."""

from dataclasses import replace

import numpy as np

from rulemill.model import ClassWeights, RuleList
from rulemill.training import Training

DOMINANT_SHARE = 0.9
WANTED_RECALL = 2 / 3
FEWEST_RARE_ROWS = 10


def rebalanced(training: Training, model: RuleList) -> Training | None:
    """Return the rows under square-root class weights if `model` misses too many rare ones."""
    totals = np.bincount(training.y, training.weights)
    rare = training.y != totals.argmax()
    if totals.max() <= DOMINANT_SHARE * totals.sum() or rare.sum() < FEWEST_RARE_ROWS:
        return None
    weights = np.ones(len(rare)) if training.weights is None else training.weights
    right = model.predict(training.table) == model.classes[training.y]
    if np.average(right[rare], weights=weights[rare]) >= WANTED_RECALL:
        return None
    factors = np.sqrt(totals.max() / totals)
    weights = weights * factors[training.y]
    class_weights = ClassWeights("partly balanced", tuple(factors.tolist()))
    return replace(training, weights=weights / weights.mean(), class_weights=class_weights)
