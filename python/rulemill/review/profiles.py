"""The rows that each rule covers: how many, their outcome, and what sets them apart."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import singledispatch
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rulemill.measures.estimands import estimand_of
from rulemill.model import Model, RuleList, Scorer, Term
from rulemill.model.formatting import format_mean, format_name, format_value, percent
from rulemill.model.scoring import unpack
from rulemill.review.rows import FEWEST_ROWS, Sample
from rulemill.table import Column, Floats, Table
from rulemill.table.counts import RowWeights
from rulemill.table.dates import DAY

Rows = NDArray[np.intp]
NEARLY_ALL = 1 - 1e-9
"""A weighted share of all the rows can fall this far short of one by rounding."""


@dataclass(frozen=True, eq=False)
class Profile:
    """How a model's rules perform on some rows. Both frames are indexed by the rule's position.

    Attributes
    ----------
    rules : pandas.DataFrame
        For each ``rule``, the ``rows`` that it covers (in a list, decides) and their share,
        ``support``, or their share of the exposure. Given a target, their ``outcome`` with its 95%
        interval from ``low`` to ``high``: the share of ``class``, the mean, rate or quantile, or
        the survival to the model's horizon, beside their ``events``. ``training_support`` and
        ``training_outcome`` are the model's own record, so a difference between the two is drift.
    columns : pandas.DataFrame
        For each ``rule`` and ``column``, largest difference first: a ``statistic`` over the rows
        ``covered`` and ``overall``, their ``difference`` in overall standard deviations, whether
        the column is ``in_rule``, and a ``summary`` in words. No figure is for under 5 rows.

    Notes
    -----
    The intervals are Wilson's for a share, Student's for a mean, an overdispersed Poisson one for a
    rate, a binomial one for a quantile, and Greenwood's for survival. The training figures reflect
    any weights used in fitting.

    `columns` covers every column, even those that the model does not use. Its statistics are a
    number's mean, the most over-represented category's share, and the share of missing values.
    Dates are in microseconds since 1970, except in ``summary``.
    """

    rules: pd.DataFrame
    columns: pd.DataFrame

    def __repr__(self) -> str:
        return repr(self.rules)

    def _repr_html_(self) -> str:
        # The classes keep a notebook from setting "$x$" as mathematics.
        return self.rules.to_html(classes="tex2jax_ignore mathjax_ignore")


class Contrast(NamedTuple):
    """One statistic of a column, over a rule's rows and over all."""

    statistic: str
    covered: float
    overall: float
    difference: float
    summary: str


def profile(model: Model, sample: Sample) -> Profile:
    """Return the profile that `Model.profile` describes."""
    whole, target, weights = sample.whole, sample.target, sample.weights
    summaries = [
        _ColumnSummary(*pair, weights) for pair in zip(whole.columns, whole.values, strict=True)
    ]
    sizes = sample.exposure * weights.values
    estimand = estimand_of(model)
    rules, columns, total = [], [], sizes.sum() or 1.0
    for position, rule, rows in _covered_rows(model, sample.used):
        head, own = (position, rule.label or "otherwise"), weights.take(rows)
        outcome: tuple[Any, ...] = ()
        if target is not None:
            shown, recorded = model.shown_outcome(rule)
            outcome = *estimand.profile(shown, target[rows], sample.exposure[rows], own), recorded
        rules.append((*head, own.n_rows, sizes[rows].sum() / total, rule.support, *outcome))
        tested = {column.name for column in rule.columns}
        found = [(each.column.name, one) for each in summaries for one in each.contrasts(rows, own)]
        for name, contrast in sorted(found, key=lambda pair: -abs(pair[1].difference)):
            columns.append((*head, name, name in tested, *contrast))
    names = ["position", "rule", "column", "in_rule", *Contrast._fields]
    figures = ["position", "rule", "rows", "support", "training_support"]
    if target is not None:
        figures += [*estimand.profile_names, "outcome", "low", "high", "training_outcome"]
    return Profile(
        pd.DataFrame(rules, columns=figures).set_index("position"),
        pd.DataFrame(columns, columns=names).set_index("position"),
    )


@singledispatch
def _covered_rows(model: Model, table: Table) -> Iterator[tuple[int, Term, Rows]]:
    """Yield each term that has an outcome, with its position and the rows that meet it."""
    rules = {at: term for at, term in enumerate(model.terms) if term.outcome}
    scorer = Scorer([Term(term.conditions) for term in rules.values()], model.columns, model.named)
    for (position, term), covered in zip(rules.items(), scorer.cover(table), strict=True):
        yield position, term, np.flatnonzero(unpack(covered[None], table.n_rows))


@_covered_rows.register
def _decided_rows(model: RuleList, table: Table) -> Iterator[tuple[int, Term, Rows]]:
    deciding = model.deciding_rule(table)
    for position, rule in enumerate(model.rules):
        yield position, rule, np.flatnonzero(deciding == position)


def _present(values: Floats, weights: RowWeights) -> tuple[Floats, RowWeights]:
    finite = np.isfinite(values)
    return (values, weights) if finite.all() else (values[finite], weights.take(finite))


class _ColumnSummary:
    """A column over the whole table, to compare rules' rows with."""

    def __init__(self, column: Column, values: Floats, weights: RowWeights) -> None:
        self.column, self._name = column, format_name(column.name)
        self._values = values = column.read(values)
        present, known = _present(values, weights)
        self._missing_share = weights.mean(np.isnan(values))
        if column.kind in ("category", "boolean"):
            self._shares = self._totals(present, known.values) / weights.total
        elif len(present) and present.min() < present.max():
            self._mean = known.mean(present)
            self._spread = math.sqrt(known.mean((present - self._mean) ** 2))
        else:
            self._mean, self._spread = math.nan, 0.0

    def contrasts(self, rows: Rows, weights: RowWeights) -> Iterator[Contrast]:
        """Yield the mean or the most telling category, then the share missing, where they vary."""
        if weights.n_rows < FEWEST_ROWS:
            return
        values = self._values[rows]
        present, known = _present(values, weights)
        if known.n_rows >= FEWEST_ROWS:
            if self.column.kind in ("category", "boolean"):
                yield from self._category(present, known, weights.total)
            elif self._spread:
                yield self._means(known.mean(present))
        if 0 < self._missing_share < NEARLY_ALL:
            yield self._share("is missing", weights.mean(np.isnan(values)), self._missing_share)

    def _totals(self, codes: Floats, amounts: Floats) -> NDArray[Any]:
        # `UNSEEN` is -1, and so takes the first place.
        return np.bincount(codes.astype(np.intp) + 1, amounts, len(self.column.categories) + 1)[1:]

    def _category(self, codes: Floats, weights: RowWeights, total: float) -> Iterator[Contrast]:
        are_common = self._totals(codes, weights.copies) >= FEWEST_ROWS
        if len(named := np.flatnonzero(are_common & (self._shares < NEARLY_ALL))):
            shares = self._totals(codes, weights.values) / total
            code = named[np.argmax(shares[named] - self._shares[named])]
            phrase = f"= {format_name(self.column.categories[code])}"
            yield self._share(phrase, shares[code], self._shares[code])

    def _share(self, phrase: str, covered: float, overall: float) -> Contrast:
        difference = (covered - overall) / math.sqrt(overall * (1 - overall))
        summary = f"{self._name} {phrase}: {percent(covered)} against {percent(overall)}"
        return Contrast(
            f"share {phrase.removeprefix('is ')}", covered, overall, difference, summary
        )

    def _means(self, mean: float) -> Contrast:
        if self.column.kind == "date":
            length = 10 if self._spread > 10 * DAY else 16
            shown = [format_value(self.column, value)[:length] for value in (mean, self._mean)]
        else:
            shown = [format_mean(value, self._spread) for value in (mean, self._mean)]
        summary = f"mean {self._name}: {shown[0]} against {shown[1]}"
        return Contrast("mean", mean, self._mean, (mean - self._mean) / self._spread, summary)
