"""Look in the residuals of all the rows for rules too rare for the sample to show.

The sample holds a rare value's rows, but at a weight so low that they cannot pay for a term there.
So each category, each tail of a number and each column's missing values get a score test on the
whole table. The rules that pass join the model's terms. A second search could not judge them, and
would give up good terms that overlap them.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulemill import _core
from rulemill._core import LEAST_EFFECT, NARROWEST_TAIL, SURE, WIDEST_TAIL
from rulemill.model import RuleEnsemble, Term
from rulemill.model.conditions import Condition
from rulemill.model.scoring import Scorer
from rulemill.problem import Response
from rulemill.sr4fit.job import Job
from rulemill.sr4fit.streamed.reader import BlockReader, Derivatives, Noise, Sums
from rulemill.table import Column, Floats, Table


def rare_rules(job: Job, model: RuleEnsemble, limits: tuple[float, float]) -> list[Term]:
    """Return the rules that a job's `model` lacks and has room for, the strongest first."""
    settings, training = job.settings, job.training
    room = settings.max_terms - len(model.terms)
    is_free = settings.method == "search" and settings.grow and settings.polish and not settings.lam
    if room <= 0 or not is_free or settings.max_points or settings.scale:
        return []
    scanned = list(_scanned(job))
    columns = {
        column.name: column for column in (*model.used_columns, *(own.column for own in scanned))
    }
    reader = BlockReader.of(model, list(columns.values()), job, limits)
    sums = reader.add_up(training.whole.blocks, partial(_sums, model, scanned))
    noise = Noise.of(sums, reader.sample(job)[1])
    price = SURE + math.log(1 + model.n_scores * sum(own.n_cells for own in scanned))
    test = _Test(noise, price, settings.min_rows or settings.min_share * training.whole.n_rows)
    found = [rule for own in scanned for rule in own.rules(sums["cells", own.column.name], test)]
    rules = [Term((own,)) for _, own in sorted(found, key=lambda pair: -pair[0])]
    return list(islice(_new_among(rules, model, training.table), room))


@dataclass(frozen=True)
class _Test:
    """The score test of a rule, under the greater of its model's variance and its rows' own."""

    noise: Noise
    price: float
    min_rows: float

    def gains(self, sums: Floats) -> Floats:
        """Return the log-likelihood that each rule gains for each score, signed; 0 if it fails."""
        counts, residuals, squares, curvatures = sums
        variances = np.maximum(squares, self.noise.dispersion * curvatures)
        gains = residuals**2 / (2 * variances.clip(np.finfo(float).tiny))
        matters = np.abs(residuals) >= LEAST_EFFECT * self.noise.spread * curvatures
        return (
            np.sign(residuals)
            * gains
            * (matters & (gains > self.price) & (counts >= self.min_rows))
        )


@dataclass(frozen=True, eq=False)
class _Cells:
    """A column's categories, or its ranges between some `cuts`. A last cell has missing values."""

    column: Column
    cuts: Floats

    @property
    def n_cells(self) -> int:
        return 1 + (len(self.cuts) + 1 if self.column.is_ordered else len(self.column.categories))

    def of(self, values: Floats) -> NDArray[np.intp]:
        """Return each row's cell, or one past the last for a new category or a sentinel."""
        seen = self.column.read(values)
        cells = self.cuts.searchsorted(seen) if self.column.is_ordered else seen
        cells = np.where(np.isnan(seen), self.n_cells - 1 + bool(self.column.special), cells)
        return np.where(cells < 0, self.n_cells, cells).astype(np.intp)

    def rules(self, sums: Floats, test: _Test) -> Iterator[tuple[float, Condition]]:
        """Yield the rules that pass, with their gains. `sums` has a last axis of cells."""
        column, present = self.column, sums[..., : self.n_cells - 1]
        if column.has_gaps and (gain := np.abs(test.gains(sums[..., -2])).max()):
            yield gain, Condition(column, "is missing", None, True)
        if not column.is_ordered:
            for gains in test.gains(present):
                for codes in filter(len, (np.flatnonzero(gains > 0), np.flatnonzero(gains < 0))):
                    yield np.abs(gains[codes]).sum(), Condition.among(column, codes.tolist(), False)
            return
        below = present.cumsum(axis=-1)[..., :-1]
        above = present.sum(axis=-1, keepdims=True) - below
        sides: list[tuple[Any, Floats, Floats]] = [("<=", below, above), (">", above, below)]
        for operator, own, others in sides:
            gains = np.abs(test.gains(own)).max(axis=0) * (own[0, 0] < others[0, 0])
            if gains.any():
                cut = float(self.cuts[gains.argmax()])
                yield gains.max(), Condition.cut(column, operator, cut, False)


def _scanned(job: Job) -> Iterator[_Cells]:
    training, table = job.training, job.training.table
    # A date's tail never comes again, and a rule here must not breach what was demanded.
    demanded = {*job.demands.directions, *training.cuts}
    for at, (column, values) in enumerate(zip(table.columns, table.values, strict=True)):
        if at in (*training.ignored, *training.reserved) or column.name in demanded:
            continue
        if column.kind == "number":
            yield _Cells(
                column, _tail_cuts(column.read(values), training.weights, training.whole.n_rows)
            )
        elif not column.is_ordered and column.categories:
            yield _Cells(column, np.zeros(0))


def _tail_cuts(values: Floats, weights: Floats | None, n_rows: int) -> Floats:
    """Return round cuts that each leave about half as many rows beyond them as the last."""
    is_finite = np.isfinite(values)
    if not is_finite.any():
        return np.zeros(0)
    shares = WIDEST_TAIL / 2.0 ** np.arange(
        max(math.log2(WIDEST_TAIL * n_rows / NARROWEST_TAIL), 0) + 2
    )
    own = None if weights is None else weights[is_finite]
    levels = np.array([shares[::-1], 1 - shares])
    ends = np.quantile(values[is_finite], levels, weights=own, method="inverted_cdf")
    pairs = zip(ends[:, :-1].ravel(), ends[:, 1:].ravel(), strict=True)
    return np.unique([_core.roundest(low, high) if low < high else low for low, high in pairs])


def _sums(model: RuleEnsemble, scanned: Sequence[_Cells], table: Table, response: Response) -> Sums:
    # The scores include any offset.
    found = Derivatives.at(model.scores(table).T, response._replace(offsets=None))
    vectors = np.array([found.residuals, np.square(found.residuals), found.curvatures])
    values = dict(zip((column.name for column in table.columns), table.values, strict=True))
    sums: Sums = {}
    for own in scanned:
        cells, size = own.of(values[own.column.name]), own.n_cells + 1
        counts = [np.bincount(cells, minlength=size)] * model.n_scores
        totals = [[np.bincount(cells, vector, size) for vector in kind] for kind in vectors]
        sums["cells", own.column.name] = np.array([counts, *totals])
    return sums | found.noise_sums()


def _new_among(rules: Sequence[Term], model: RuleEnsemble, sample: Table) -> Iterator[Term]:
    """Yield the rules that the model's terms cannot add up to, nor earlier rules mostly cover."""
    if not rules:
        return
    values = model.term_values(sample)
    values -= values.mean(axis=0)
    values /= np.abs(values).max(axis=0).clip(np.finfo(float).tiny)
    inverse = np.linalg.pinv(values.T @ values, hermitian=True)
    covered = np.zeros(sample.n_rows, bool)
    for rule in rules:
        rows = Scorer([rule], sample.columns, named=True).values(sample)[:, 0] > 0
        products, count = values[rows].sum(axis=0), np.count_nonzero(rows)
        unexplained = count * (1 - count / len(rows)) - products @ inverse @ products
        if unexplained > 0.5 and 2 * np.count_nonzero(rows & covered) < count:
            covered |= rows
            yield rule
