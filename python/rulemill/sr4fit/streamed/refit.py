"""Fit a model's weights, and count its statistics, on all the rows.

A pass over the table sums only the loss and its gradient. The step after it minimises the sample's
loss, tilted to have that gradient. The sample gives nearly the table's curvature, so one or two
passes reach the table's own optimum, and no matrix of products is summed or sent.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import TypeVar

import numpy as np

from rulemill import _core
from rulemill._core import LINEAR_SPREAD, MOST_PASSES, SETTLED_STEP
from rulemill.model import RuleEnsemble, Scorecard, Term
from rulemill.model.conditions import common_interval
from rulemill.model.terms import to_kernel
from rulemill.problem import Response
from rulemill.sr4fit.job import Job
from rulemill.sr4fit.streamed.reader import (
    BlockReader,
    Derivatives,
    Noise,
    Sums,
    weights_of,
)
from rulemill.table import Floats, Table
from rulemill.table.parts import read_inputs

_Model = TypeVar("_Model", bound=RuleEnsemble)


def refitted(
    model: RuleEnsemble, job: Job, limits: tuple[float, float], required: Callable[[Term], bool]
) -> tuple[RuleEnsemble, int]:
    """Return a sample's model as it is on all the rows, and how many of those were gross errors.

    Parameters
    ----------
    model : RuleEnsemble
    job : Job
        One that would weigh the model's terms on the sample.
    limits : (float, float)
        Targets beyond them are left out.
    required : callable
        Says whether a term must stay even if all the rows show it to be idle.
    """
    basis = _Basis.of(model, job.demands.directions)
    reader = BlockReader.of(model, model.used_columns, job, limits)
    add_up = partial(reader.add_up, job.training.whole.blocks)
    start = basis.coefficients()
    totals = add_up(partial(_first_sums, basis, start))
    table, response = reader.sample(job)
    noise = Noise.of(totals, response)
    intercept, weights = np.array(model.intercept), model.weights
    if np.ptp(response.values) > 0:
        sample = _Surrogate.of(basis, table, response, totals["weight"], job.settings.threads)
        near, sums, step = _descend(
            sample, start, totals, lambda at: add_up(partial(_sums, basis, at))
        )
        noise, optional = Noise.of(sums, response), [not required(term) for term in model.terms]
        if idle := sample.idle(near + step, sums, optional):
            step = sample.step(near, sums, idle)
        intercept, weights = basis.weights(sample.balanced(near, step, sums))

    terms, summaries = [], []
    for at, (term, own) in enumerate(zip(model.terms, weights, strict=True)):
        if own.any() or required(term):
            terms.append(replace(term, weights=tuple(own)))
            summaries.append(basis.summary(at, totals))
    job = replace(job, demands=job.demands._replace(rules=[(term.label, term) for term in terms]))
    printed = job.read(
        _core.printed(job.problem(), job.settings, intercept.tolist(), summaries, noise.spread)
    )[0]
    changes = {name: getattr(printed, name) for name in ("terms", "intercept", "floor", "ceiling")}
    model = replace(model, **changes, offset_mean=totals.get("offset", 0.0) / totals["weight"])
    return _in_printed_order(model), int(totals["errors"])


def recounted(card: Scorecard, job: Job) -> Scorecard:
    """Return a sample's scorecard with its points as they are, and the figures of all the rows."""
    rules, whole = (*card.terms, *card.zero_bins), job.training.whole
    basis = _Basis.of(replace(card, terms=rules), {})
    reader = BlockReader.of(basis.model, basis.model.used_columns, job, (-np.inf, np.inf))
    sums, counted = reader.add_up(whole.blocks, basis.summary_sums), []
    for at, rule in enumerate(rules):
        support, _, _, (rate,) = basis.summary(at, sums)
        shares = (1 - rate, rate) if card.positive else (rate, 1 - rate)
        counted.append(replace(rule, support=support, outcome=shares))
    terms, zero_bins = counted[: len(card.terms)], counted[len(card.terms) :]
    card = replace(card, terms=tuple(terms), zero_bins=tuple(zero_bins), n_rows=whole.n_rows)
    return _in_printed_order(card)


def _in_printed_order(model: _Model) -> _Model:
    return replace(model, terms=tuple(model.terms[at] for at in model.printed_order()))


@dataclass(frozen=True, eq=False)
class _Basis:
    """The features whose coefficients are fitted: a constant, and the terms in a form that suits.

    Attributes
    ----------
    model : RuleEnsemble
    centres, scales : ndarray
        What standardises each term. A rule stays as it is.
    steps : ndarray of shape (n_terms, n_terms)
        Each column marks the terms that make one feature. That is one term, but for the bands of
        a monotone input: there it is a band and those beyond it, so that a sign holds their order.
    signs : list of float
        The sign that each term's coefficient must have, or zero.
    """

    model: RuleEnsemble
    centres: Floats
    scales: Floats
    steps: Floats
    signs: list[float]

    @classmethod
    def of(cls, model: RuleEnsemble, directions: dict[str, int]) -> "_Basis":
        terms = model.terms
        moments = [term.numeric_moments or (0.0, LINEAR_SPREAD) for term in terms]
        centres, spreads = np.array(moments).reshape(-1, 2).T
        is_held = [
            any(own.name in directions for own in (*term.inputs, *term.columns)) for term in terms
        ]
        signs = (np.sign(model.weights[:, 0]) * is_held).tolist()
        steps = np.eye(len(terms))
        for name, direction in directions.items():
            for run in _runs_of_bands(terms, name, direction):
                steps[np.ix_(run, run)] = np.tri(len(run))
        return cls(
            model, centres, np.where(spreads > 0, spreads / LINEAR_SPREAD, 1.0), steps, signs
        )

    def features(self, table: Table) -> Floats:
        """Return a row for each feature."""
        features = np.ones((1 + len(self.steps), table.n_rows))
        np.subtract(self.model.term_values(table).T, self.centres[:, None], out=features[1:])
        features[1:] /= self.scales[:, None]
        merged = np.flatnonzero(self.steps.sum(axis=0) > 1)
        if len(merged):
            features[1 + merged] = self.steps.T[merged] @ features[1:]
        return features

    def coefficients(self) -> Floats:
        """Return the model's own, with a row for each score."""
        weights = self.model.weights
        slopes = np.linalg.solve(self.steps, weights * self.scales[:, None])
        found = np.vstack([self.model.intercept + self.centres @ weights, slopes]).T
        # A shift that is common to several classes changes nothing, and the ridge wants none.
        return found - found.mean(axis=0) if len(found) > 1 else found

    def weights(self, coefficients: Floats) -> tuple[Floats, Floats]:
        """Return the intercept and the terms' weights."""
        weights = self.steps @ coefficients.T[1:] / self.scales[:, None]
        return coefficients[:, 0] - self.centres @ weights, weights

    def summary_sums(self, table: Table, response: Response) -> Sums:
        """Return the sums from which `summary` takes each term's statistics."""
        inputs, total = self.model.inputs, weights_of(response).sum()
        found = _core.summaries(
            read_inputs(table, inputs), to_kernel(self.model.terms, inputs), response
        )
        sums: Sums = {"weight": total}
        for at, ((support, mean, spread, outcome), covered) in enumerate(found):
            shift, width = (mean - self.centres[at]) / self.scales[at], spread / self.scales[at]
            moments = total * np.array([support, shift, shift**2 + width**2])
            sums[at] = np.array([*moments, covered, *(covered * np.array(outcome))])
        return sums

    def summary(self, at: int, sums: Sums) -> tuple[float, float, float, list[float]]:
        """Return a term's support, mean, standard deviation and outcome."""
        (support, shift, square), (covered, *outcome) = sums[at][:3] / sums["weight"], sums[at][3:]
        spread = self.scales[at] * math.sqrt(max(square - shift**2, 0.0))
        means = [float(total / (covered or 1.0)) for total in outcome]
        return min(float(support), 1.0), self.centres[at] + self.scales[at] * shift, spread, means


def _runs_of_bands(terms: Sequence[Term], name: str, direction: int) -> list[list[int]]:
    """Return the positions of a monotone input's bands, outwards on each side of the reference."""
    intervals = {
        at: common_interval(term.conditions)
        for at, term in enumerate(terms)
        if not term.numeric_factors
        and [column.name for column in term.inputs] == [name]
        and all(isinstance(test.value, float | int) for test in term.conditions)
    }
    if not any(np.isfinite(ends).all() for ends in intervals.values()):
        return []  # They are steps already.

    def is_raised(at: int) -> bool:
        return terms[at].weights[0] > 0

    def place(at: int) -> tuple[bool, float, float]:
        weight = terms[at].weights[0]
        return is_raised(at), abs(weight), math.copysign(1, weight * direction) * intervals[at][0]

    return [list(run) for _, run in groupby(sorted(intervals, key=place), is_raised)]


def _sums(basis: _Basis, coefficients: Floats, table: Table, response: Response) -> Sums:
    return _loss_sums(basis.features(table), coefficients, response)


def _loss_sums(features: Floats, coefficients: Floats, response: Response) -> Sums:
    found = Derivatives.at(coefficients @ features, response)
    return found.noise_sums() | {
        "loss": found.loss,
        "descent": found.residuals @ features.T,
        "predicted": found.means[0] @ weights_of(response),
        "observed": weights_of(response._replace(exposures=None)) @ response.values,
    }


def _first_sums(basis: _Basis, coefficients: Floats, table: Table, response: Response) -> Sums:
    sums = _sums(basis, coefficients, table, response) | basis.summary_sums(table, response)
    if response.offsets is not None:
        sums["offset"] = response.offsets @ weights_of(response)
    return sums


@dataclass(frozen=True, eq=False)
class _Surrogate:
    """The sample, weighted to stand for the table."""

    features: Floats
    response: Response
    signs: list[float]
    threads: int

    @classmethod
    def of(
        cls, basis: _Basis, table: Table, response: Response, total: float, threads: int
    ) -> "_Surrogate":
        weights = np.ones(table.n_rows) if response.weights is None else response.weights
        weights = weights * (total / weights_of(response).sum())
        return cls(basis.features(table), response._replace(weights=weights), basis.signs, threads)

    def sums(self, coefficients: Floats) -> Sums:
        return _loss_sums(self.features, coefficients, self.response)

    def ridge(self, coefficients: Floats, noise: Noise) -> float:
        """Return a normal prior as wide as the weights, which only a rare or perfect rule feels."""
        slopes = coefficients[:, 1:]
        return noise.dispersion * (slopes.size + 1) / (np.square(slopes).sum() + noise.spread**2)

    def step(self, start: Floats, sums: Sums, idle: Sequence[int] = ()) -> Floats:
        """Return the step to the optimum without the `idle` features, given the table's `sums`."""
        noise = Noise.of(sums, self.response)
        ridge, kept = self.ridge(start, noise), np.delete(np.arange(len(self.features)), idle)
        # To tilt a loss under a ridge is to move the ridge's centre. The intercept has no prior,
        # so its ridge is about where it stands.
        centre = (sums["descent"] - self.sums(start)["descent"]) / ridge
        centre[:, 0] += start[:, 0]
        solved = np.zeros_like(start)
        solved[:, kept] = _core.solve(
            [self.features[at] for at in kept],
            self.response,
            [(ridge, (0.0, *self.signs)[at]) for at in kept],
            (start[:, kept].ravel().tolist(), centre[:, kept].ravel().tolist()),
            1e-4 * noise.dispersion,
            self.threads,
        ).reshape(len(start), -1)
        return solved - start

    def idle(self, coefficients: Floats, sums: Sums, optional: Sequence[bool]) -> list[int]:
        """Return the features that were the sample's luck, by backward elimination under BIC."""
        noise, features = Noise.of(sums, self.response), self.features
        prior = self.ridge(coefficients, noise) * np.eye(len(features))
        curvatures = Derivatives.at(coefficients @ features, self.response).curvatures
        covariances = np.linalg.inv([(features * own) @ features.T + prior for own in curvatures])
        price = noise.dispersion * math.log(sums["rows"]) * max(len(coefficients) - 1, 1)
        left, idle = [at for at, is_optional in enumerate(optional, 1) if is_optional], []
        while left:
            costs = (coefficients[:, left] ** 2 / covariances[:, left, left]).sum(axis=0)
            if costs.min() > price:
                break
            idle.append(at := left.pop(costs.argmin()))
            shifts = covariances[:, at] / covariances[:, at, at, None]
            coefficients = coefficients - shifts * coefficients[:, at, None]
            covariances = covariances - shifts[:, :, None] * covariances[:, None, at]
        return idle

    def balanced(self, start: Floats, step: Floats, sums: Sums) -> Floats:
        """Return the coefficients after a step. Amounts that multiply add up to their total."""
        moved = start + step
        if _core.LOSS_LINKS[self.response.loss] == "log":
            growth = self.sums(moved)["predicted"] / self.sums(start)["predicted"]
            moved[0, 0] += math.log(sums["observed"] / (sums["predicted"] * growth))
        return moved


def _descend(
    sample: _Surrogate, best: Floats, sums: Sums, sums_at: Callable[[Floats], Sums]
) -> tuple[Floats, Sums, Floats]:
    """Return coefficients near the table's optimum, its sums there, and the last small step."""
    is_linear, trust = _core.LOSS_LINKS[sample.response.loss] == "identity", 1.0
    for _ in range(MOST_PASSES):
        noise, slopes, step = (
            Noise.of(sums, sample.response),
            best[:, 1:],
            trust * sample.step(best, sums),
        )
        ridge, size = sample.ridge(best, noise), np.abs(step).max() / noise.spread
        gain = (sums["descent"] * step).sum() - ridge * (slopes * step[:, 1:]).sum()
        if size <= SETTLED_STEP or (size <= 1 and gain <= noise.dispersion):
            return best, sums, step
        # Where the sample holds few of a rule's events, it can misjudge how far to go.
        moved = best + (step if is_linear else step / max(size, 1.0))
        new = sums_at(moved)
        growth = np.square(moved[:, 1:]).sum() - np.square(slopes).sum()
        if new["loss"] + ridge / 2 * growth < sums["loss"]:
            best, sums, trust = moved, new, min(2 * trust, 1.0)
        else:
            trust /= 4 * (1.0 if is_linear else max(size, 1.0))
    return best, sums, np.zeros_like(best)
