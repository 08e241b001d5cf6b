"""Each rule's outcome where that is no mean: a quantile, or a survival."""

from dataclasses import replace
from typing import TypeVar

import numpy as np

from rulemill.measures.estimands import estimand_of
from rulemill.model import RuleEnsemble
from rulemill.model.scoring import unpack
from rulemill.sr4fit.terms import cover
from rulemill.table.lifetimes import time_order
from rulemill.training import Training

_Ensemble = TypeVar("_Ensemble", bound=RuleEnsemble)


def with_outcomes(model: _Ensemble, training: Training) -> _Ensemble:
    """Return the model with what its estimand records of each rule's training rows."""
    estimand, y, weights = estimand_of(model), training.y, training.weights
    # Rows that are sorted once are quick to sort again for each rule.
    order = time_order(y) if y.dtype.names else np.arange(len(y))
    terms = list(model.terms)
    rules = [at for at, term in enumerate(terms) if term.conditions]
    sets = cover([terms[at].conditions for at in rules], training.table)
    for at, covered in zip(rules, sets, strict=True):
        rows = order[unpack(covered[None], len(y))[0, order]]
        if len(rows):
            outcome = estimand.outcome(y[rows], None if weights is None else weights[rows])
        else:
            outcome = (-1.0, 0.0)[-model.family.n_outcomes :]
        terms[at] = replace(terms[at], outcome=outcome)
    return replace(model, terms=tuple(terms))
