"""Give chosen terms their weights, in the user's units."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rulemill import _core
from rulemill.model import RuleEnsemble, Term
from rulemill.model.links import LINKS
from rulemill.model.terms import to_kernel
from rulemill.sr4fit.response import Response
from rulemill.sr4fit.settings import Settings
from rulemill.table import Floats
from rulemill.training import Training

Summary = tuple[float, float, list[float]]


def refit(
    terms: Sequence[Term],
    training: Training,
    response: Response,
    directions: Mapping[str, int],
    settings: Settings,
) -> RuleEnsemble:
    """Return the model with these terms, fitted on all rows under a light ridge."""
    table, signs = training.table, [term.sign(directions) or 0 for term in terms]
    kernel_terms = to_kernel(terms, table.columns)
    weights, summaries = _core.refit(table.values, kernel_terms, signs, response, settings)
    weights = weights.reshape(response.n_scores, -1).T
    return assemble(terms, weights, summaries, training, response, monotone=(*directions.items(),))


def assemble(
    terms: Sequence[Term],
    weights: Floats,
    summaries: Sequence[Summary],
    training: Training,
    response: Response,
    **fields: Any,
) -> RuleEnsemble:
    """Return the model for standardised `weights`: a row for the intercept, then for each term."""
    scale = 1.0 if LINKS[response.link].is_multiplicative else response.scale
    weights = weights * scale
    intercept = weights[0] + response.centre + math.log(response.scale / scale)
    built = []
    for term, own, (mean, spread, means) in zip(terms, weights[1:], summaries, strict=True):
        outcome = [response.centre + response.scale * mean for mean in means]
        if training.classes is not None and len(outcome) == 1:
            outcome.insert(1 - training.model_fields["positive"], 1 - outcome[0])
        fitted, shift = term.fitted(own, mean, spread, tuple(outcome))
        built.append(fitted)
        intercept = intercept + shift
    if not np.isfinite(intercept).all():
        raise ValueError("the target and a column differ so much in size that a weight overflows")
    # Rounding keeps terms of equal importance in one order, whatever the units.
    built.sort(key=lambda term: -round(math.hypot(*term.weights) * term.moments[1] / scale, 6))
    exposure = None if response.exposure is None else training.table.columns[response.exposure].name
    fields |= {"link": response.link, "loss": response.loss, "exposure": exposure}
    return RuleEnsemble(
        **training.model_fields | fields, intercept=tuple(intercept.tolist()), terms=tuple(built)
    )
