"""Intervals for a model's terms, from an unpenalised fit on rows that did not choose them."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import stdtr, stdtrit

from rulemill import _core
from rulemill._checks import check_number
from rulemill.errors import RulemillWarning, warn
from rulemill.model import Model, RuleEnsemble, Term
from rulemill.model.terms import inputs_of, to_kernel
from rulemill.problem import Response
from rulemill.review.rows import FEWEST_ROWS, Sample, read_sample
from rulemill.review.small_samples import FEWEST_DEGREES, sandwich_correction, with_density
from rulemill.sr4fit.response import (
    class_response,
    exposed_rows,
    hazard_response,
    number_response,
)
from rulemill.table import Floats
from rulemill.table.cells import numbers_to_floats
from rulemill.table.counts import repeats_for
from rulemill.table.groups import read_groups
from rulemill.table.parts import read_inputs
from rulemill.training import Training

ALIASED = 1e-9
"""The share of a term's variance that earlier terms must leave, for it to have an estimate."""
SEPARATED = 1e4
"""A variance this many times one row's means that the likelihood has no maximum in that term."""
MOST_REPEATED_ROWS = 1_000_000


def inference(
    model: Model, X: Any, y: Any, weights: Any, groups: Any, level: float
) -> pd.DataFrame:
    """Return the frame that `Model.inference` describes."""
    if not isinstance(model, RuleEnsemble):
        raise TypeError(
            "a rule list has no weights to estimate; profile gives each rule's interval"
        )
    if y is None:
        raise ValueError("inference needs the rows' outcomes, y")
    sample = read_sample(model, X, y, weights)
    clusters = None if groups is None else read_groups(groups, sample.n_given)
    found = infer(model, sample, clusters, level)
    if len(unknown := found.index[found["error"].isna()]):
        units = "rows" if groups is None else "rows or their groups"
        topic = f"some terms get no interval: these {units} are too few, or too alike, on one side"
        warn(RulemillWarning(topic, repr(unknown[0])))
    return found


def infer(model: Any, sample: Sample, clusters: Any, level: float = 0.95) -> pd.DataFrame:
    """Return `inference` for rows that are already read."""
    level = check_number("level", level, 0.5, 1 - 1e-9)
    training, clusters, copies = _counted_rows(model, sample, clusters)
    values = model.term_values(training.table)
    _warn_if_training_rows(model, values, training)
    kept = _identified(model, values)
    results = np.full((3, len(model.intercept), len(model.terms)), np.nan)
    if kept:
        terms = [model.terms[at] for at in kept]
        results[:, :, kept] = _fit(model, terms, values[:, kept], training, clusters)
    names = [term.label for term in model.terms]
    index = pd.Index(names, name="term")
    if model.family.score_labels:
        results = results[:, 1:]
        index = pd.MultiIndex.from_product([model.classes[1:], names], names=["class", "term"])

    estimate, error, degrees = (own.ravel() for own in results)
    if clusters is None:
        error = error / np.sqrt(copies)
    reach = stdtrit(degrees, 0.5 + level / 2) * error
    found = {"estimate": estimate, "low": estimate - reach, "high": estimate + reach}
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        found |= {"p": 2 * stdtr(degrees, -np.abs(estimate / error)), "error": error}
        if model.family.link.scale.has_ratios:
            ratios = {"ratio": "estimate", "ratio_low": "low", "ratio_high": "high"}
            found |= {name: np.exp(found[source]) for name, source in ratios.items()}
    steps = np.resize([term.printed_scale[1] for term in model.terms], len(index))
    return pd.DataFrame(found | {"df": degrees, "step": steps}, index)


def _counted_rows(
    model: RuleEnsemble, sample: Sample, clusters: Any
) -> tuple[Training, NDArray[np.intp] | None, float]:
    """Return the rows that have an exposure and a known class, and their clusters.

    A grouped table's rows are repeated. The last result is the fewest observed rows that one of
    those then stands for, which is one unless the counts are very large.
    """
    used, target, weights = sample.used, sample.target, sample.weights
    assert target is not None
    repeats = repeats_for(weights.copies, MOST_REPEATED_ROWS)
    rows = np.repeat(np.arange(used.n_rows), repeats)
    rows = rows if model.classes is None else rows[target[rows] >= 0]
    table = replace(used, values=[numbers_to_floats(values) for values in used.values])
    shared = weights.values / repeats
    training = Training(table, model.target, target, model.classes, shared, None, model.positive)
    training = training.with_roles(exposure=model.exposure, offset=model.offset)
    if clusters is not None:
        clusters = clusters[sample.positions[rows[sample.exposure[rows] > 0]]]
        clusters = np.unique(clusters, return_inverse=True)[1]
        if not clusters.any():
            raise ValueError("clustered intervals need at least two groups")
    return exposed_rows(training.take(rows)), clusters, float((weights.copies / repeats).min())


def _response(model: RuleEnsemble, training: Training) -> Response:
    if model.classes is not None:
        if len(np.unique(training.y)) < len(model.classes):
            raise ValueError(f"inference needs rows of every class of {model.target!r}")
        return class_response(training)
    if model.family.kind == "survival":
        return hazard_response(training)
    return number_response(training, model.loss or model.link_function.loss, model.loss_parameter)


def _warn_if_training_rows(model: RuleEnsemble, values: Floats, training: Training) -> None:
    means, spreads = np.array([term.moments for term in model.terms]).reshape(-1, 2).T
    options = [None, training.weights, training.exposures]
    distances = (np.abs(np.average(values, 0, weights) - means) for weights in options)
    # One or two rules' shares can recur by chance, as a number's mean cannot.
    is_telling = len(model.terms) > 2 or any(term.numeric_moments for term in model.terms)
    if is_telling and any((distance <= 1e-6 * spreads).all() for distance in distances):
        warn(
            "these are the rows that chose the model's terms, so the intervals are too narrow "
            "and the p-values too small; pass rows that were held out"
        )


def _identified(model: RuleEnsemble, values: Floats) -> list[int]:
    """Return the terms that vary in a way that the earlier ones do not."""
    centred = values - values.mean(axis=0)
    centred /= np.abs(centred).max(axis=0).clip(1e-300)
    gram, kept = centred.T @ centred, []
    sizes = gram.diagonal().copy()
    for at in range(len(model.terms)):
        if np.ptp(values[:, at]) > 0 and gram[at, at] > ALIASED * sizes[at]:
            gram -= np.outer(gram[at], gram[at] / gram[at, at])
            kept.append(at)
    return kept


def _fit(
    model: RuleEnsemble,
    terms: list[Term],
    values: Floats,
    training: Training,
    clusters: NDArray[np.intp] | None,
) -> Floats:
    """Return estimates, standard errors and degrees of freedom, each with a row for each score.

    Each score's estimates are less those of the first.
    """
    response, n_rows, inputs = _response(model, training), len(training.y), inputs_of(terms)
    numbered = np.arange(n_rows) if clusters is None else clusters
    weights, *matrices, units = _core.unpenalized(
        read_inputs(training.table, inputs),
        to_kernel(terms, inputs),
        response,
        numbered.astype(np.uintp),
    )
    weights = weights.reshape(model.n_scores, -1)
    # Only contrasts with the first class are identified, and a hazard has no intercept.
    is_free = np.ones(weights.shape, bool)
    if len(weights) > 1:
        is_free[0], weights = False, weights - weights[0]
    is_free[:, 0] &= model.link_function.has_intercept
    free = np.ix_(is_free.ravel(), is_free.ravel())
    hessian, meat = (matrix.reshape(weights.size, -1)[free] for matrix in matrices)
    per_row = hessian.diagonal().max() / n_rows
    bread = np.linalg.inv(hessian + 1e-12 * per_row * np.eye(len(hessian)))
    variances = (bread @ meat @ bread).diagonal()
    errors = np.zeros(weights.shape)
    errors[is_free] = np.sqrt(variances.clip(0))
    is_separated = np.zeros(weights.shape, bool)
    is_separated[is_free] = ~(np.abs(bread.diagonal()) * per_row < SEPARATED)
    weights[is_separated] = errors[is_separated] = np.nan

    factors, degrees = sandwich_correction(values, training.weights, training.exposures, clusters)
    if response.loss == "quantile" and response.parameter is not None:
        degrees = with_density(degrees, values, training.weights, response.parameter)
    errors = errors[:, 1:] * units * factors
    errors[:, _are_thin(values) | ~(degrees >= FEWEST_DEGREES)] = np.nan
    return np.array([weights[:, 1:] * units, errors, np.where(np.isnan(errors), np.nan, degrees)])


def _are_thin(values: Floats) -> NDArray[np.bool_]:
    """Return which terms set so few rows apart that a result would disclose them."""
    apart = [(values != end).sum(axis=0) for end in (values.min(axis=0), values.max(axis=0))]
    return np.minimum(*apart) < FEWEST_ROWS
