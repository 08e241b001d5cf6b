"""Weights with as few digits as cost no accuracy. The model then holds just what it prints."""

import math
from collections import defaultdict
from dataclasses import replace

import numpy as np

from rulemill.model import RuleEnsemble
from rulemill.model.links import MOST_EXPONENT, Link
from rulemill.table import Floats
from rulemill.table.columns import spread_rows
from rulemill.training import Training

TERM_ERROR = 0.01
"""How far rounding may move what a term adds, in standard deviations of the noise. Twenty such
errors add under a thousandth to the squared error."""
RELATIVE_ERROR = 0.05
"""How far it may move a weight, as a share of it, so that a rare rule keeps its size."""
START_ERROR = 0.005
"""How far it may move the start: in log-odds, or in the noise of an amount."""
RATE_ERROR = 0.001
"""How far it may move a base rate, as a share of it, so that predicted totals still balance."""
BALANCED_ROWS = 5_000


def with_short_weights(
    model: RuleEnsemble, noise: float, training: Training, weights: Floats | None
) -> RuleEnsemble:
    """Return the model rounded, given the standard deviation of the noise around its scores.

    The mean prediction for the training rows, under their `weights`, stays as it was.
    """
    link, terms = model.link_function, model.terms
    shorten = _shortest_factors if link.is_multiplicative else _shortest
    exact = link.plainest(model.weights.T).T
    lows, steps = np.array([term.printed_scale for term in terms]).reshape(-1, 2).T
    means, spreads = np.array([term.moments for term in terms]).reshape(-1, 2).T
    with np.errstate(divide="ignore", over="ignore"):
        errors = np.minimum(
            TERM_ERROR * noise / spreads, RELATIVE_ERROR * np.abs(exact).max(axis=1)
        )
    # A column's own rules share their decimals, which also keeps their order.
    groups = defaultdict(list)
    for at, term in enumerate(terms):
        groups[term.inputs if term.conditions and len(term.inputs) == 1 else at].append(at)
    printed, slack = (exact * steps[:, None]).tolist(), (errors * steps).tolist()
    for own in groups.values():
        rounded_rows = shorten([(printed[at], slack[at]) for at in own])
        for at, row in zip(own, rounded_rows, strict=True):
            printed[at] = row
    short = np.reshape(printed, exact.shape) / steps[:, None]

    mean = np.array(model.intercept) + means @ model.weights
    intercept, error = mean - means @ short, RATE_ERROR if link.is_multiplicative else START_ERROR
    if link.is_additive:  # Where the noise is vast, the start must still suit the scores' size.
        error *= min(noise, max(4 * math.hypot(*model.term_importances()), abs(mean[0]) / 10))
    elif link.is_relative:
        intercept = -lows @ short
    elif terms:
        rows = training.order[spread_rows(training.table.n_rows, BALANCED_ROWS)]
        table = training.table.take(rows)
        values, offsets = model.term_values(table), model.offset_of(table)
        before = model.intercept + values @ model.weights + offsets
        after = intercept + values @ short + offsets
        intercept = intercept + _balance(
            link, before, after, None if weights is None else weights[rows]
        )
    start = link.plainest((intercept + lows @ short)[:, None]).ravel().tolist()
    intercept = shorten([(start, error)])[0] - lows @ short
    rounded = tuple(term.reweighted(own) for term, own in zip(terms, short, strict=True))
    return replace(model, intercept=tuple(intercept.tolist()), terms=rounded)


def _balance(link: Link, before: Floats, after: Floats, weights: Floats | None) -> Floats:
    """Return what gives scores the mean prediction that they had, by iterative scaling."""

    def log_mean(scores: Floats) -> Floats:
        predicted = link.inverse(scores.clip(-MOST_EXPONENT, MOST_EXPONENT / 2)).reshape(
            len(scores), -1
        )
        logs = np.log((predicted.sum(axis=0) if weights is None else weights @ predicted) + 1e-300)
        return logs if len(logs) == scores.shape[1] else np.diff(logs)

    aim, shift = log_mean(before), np.zeros(before.shape[1])
    for _ in range(3):
        shift += (step := aim - log_mean(after + shift))
        if np.abs(step).max() < RATE_ERROR:
            break
    return shift


def _shortest(rows: list[tuple[list[float], float]]) -> list[list[float]]:
    """Return rows of weights at the fewest decimals that keep each row within its error."""
    size = max(abs(weight) for weights, _ in rows for weight in weights)
    first = -math.floor(math.log10(size)) - 2 if 0 < size < 1e300 else 0
    for decimals in range(first, first + 18):
        if all(abs(round(it, decimals) - it) <= error for own, error in rows for it in own):
            return [[round(it, decimals) + 0.0 for it in weights] for weights, _ in rows]
    return [weights for weights, _ in rows]


def _shortest_factors(rows: list[tuple[list[float], float]]) -> list[list[float]]:
    """Return the same for single weights that print as factors."""
    if any(abs(weight) > MOST_EXPONENT for (weight,), _ in rows):
        return [weights for weights, _ in rows]
    factors = [(math.exp(weight), -math.expm1(-min(error, 1))) for (weight,), error in rows]
    return np.log(_shortest([([it], it * share) for it, share in factors])).tolist()
