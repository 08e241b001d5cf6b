"""From the points that the search chose to a scorecard, as it prints."""

import math
from collections.abc import Callable, Sequence
from dataclasses import fields, replace

import numpy as np

from rulemill import _core
from rulemill.model import RuleEnsemble, Scorecard, Term
from rulemill.sr4fit.weights import Weigher, in_printed_order


def as_card(
    weigher: Weigher,
    rules: Sequence[Term],
    points: Sequence[float],
    step: float,
    is_fixed: Callable[[Term], bool],
    **others: object,
) -> RuleEnsemble:
    """Return the card of some rules, given their points toward the positive class."""
    scale, most = weigher.settings.scale, weigher.settings.max_points or math.inf
    weights = np.array([0.0, *points])[:, None]
    counted = weigher.assemble(rules, weights, weigher.summarize(rules), **others)
    counted = weigher.restate(counted, is_fixed, weight=most, sign=1 if scale is None else -1)
    counted = replace(counted, intercept=(0.0,))

    step = step if scale else float(f"{step:.2g}")
    offsets = step * counted.scores(weigher.training.table)[:, 0]
    response = replace(weigher.response, offsets=offsets)
    start = float(_core.refit([], [], [], response, weigher.settings)[0][0])
    card = {field.name: getattr(counted, field.name) for field in fields(counted)}
    card["terms"] = tuple(it.reweighted([it.weights[0] * step]) for it in counted.terms)
    if scale is None:
        card |= {"step": step, "intercept": (round(start, 2) + 0.0,)}
    else:
        base = round((start - scale.log_odds(0)) / scale.step)
        card |= {"step": scale.step, "intercept": (scale.log_odds(base),), "base": base}
    return in_printed_order(Scorecard(**card, scale=scale))
