"""What ``loss="auto"`` does for a target that is never negative: a price, a cost or a count."""

import math
from collections.abc import Callable
from dataclasses import replace
from decimal import ROUND_CEILING, Context

import numpy as np
from scipy.special import xlogy

from rulemill.model import RuleEnsemble
from rulemill.sr4fit.response import Response, number_response
from rulemill.sr4fit.selection import Learned
from rulemill.table import Floats
from rulemill.table.columns import spread_rows
from rulemill.training import Training

JUDGED_ROWS = 20_000


def fit_amount(
    training: Training, added: Learned, fit: Callable[[Response], Learned], lead: float
) -> Learned:
    """Return the fit whose terms add, or one that multiplies if it `lead`s in Vuong's test."""
    rows = training.order[spread_rows(training.table.n_rows, JUDGED_ROWS)]
    table, y = training.table.take(rows), training.y[rows]
    if np.ptp(y) == 0 or len(np.unique(y)) <= 2:
        return added
    weights = None if training.weights is None else training.weights[rows]
    size = y.max()
    y, sums = y / size, within_range(added.model, training).predict(table) / size
    if added.model.terms and not _fans_out(y, sums, lead):
        return added
    multiplied = fit(number_response(training, "poisson"))
    products = within_range(multiplied.model, training).predict(table) / size
    gains = _gains(y, sums, products, np.ones(len(y)) if weights is None else weights)
    needed = multiplied.penalty - added.penalty + lead * math.sqrt(len(y)) * gains.std()
    return multiplied if multiplied.model.terms and gains.sum() > needed else added


def within_range(model: RuleEnsemble, training: Training) -> RuleEnsemble:
    """Keep a sum from going below zero, and a product from passing the largest target.

    Factors that never met in training can meet in a new row, and then multiply without bound. A
    limit that no row can reach is left out, so that nobody has to read it.
    """
    lowest, highest = model.score_range()
    if not model.link_function.is_multiplicative:
        return replace(model, floor=0.0 if lowest < 0 else None)
    largest = float(Context(3, ROUND_CEILING).create_decimal(repr(float(training.y.max()))))
    return replace(model, ceiling=largest if highest > math.log(largest) else None)


def _fans_out(y: Floats, predicted: Floats, lead: float) -> bool:
    errors, predicted = np.abs(y - predicted), predicted - predicted.mean()
    return bool(errors @ predicted > lead * math.sqrt(len(y)) * errors.std() * predicted.std())


def _gains(y: Floats, before: Floats, after: Floats, weights: Floats) -> Floats:
    """Return each row's gain in quasi-likelihood, averaged over both fits' own losses."""
    predicted = np.array([before, after])
    # A sum held at zero would have an infinite deviance for any amount above it.
    rates = np.maximum(predicted, max(y.min(), y.mean() / 20))
    losses = weights * np.array([(y - predicted) ** 2, xlogy(y, y / rates) - y + rates])
    dispersions = losses.mean(axis=(1, 2)).clip(min=1e-300)
    return ((losses[:, 0] - losses[:, 1]) / (2 * dispersions[:, None])).mean(axis=0)
