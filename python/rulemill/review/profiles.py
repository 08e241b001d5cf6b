"""The rows that each rule covers: how many, their outcome, and what sets them apart."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rulemill.measures.estimands import estimand_of
from rulemill.measures.intervals import share_estimate
from rulemill.model import Model, RuleList, Scorer, Term
from rulemill.model.formatting import format_mean, format_name, format_value, percent
from rulemill.model.scoring import unpack
from rulemill.review.rows import FEWEST_ROWS, Sample, read_sample
from rulemill.table import Column, Floats, Table
from rulemill.table.dates import DAY
from rulemill.table.lifetimes import events_and_times

Rows = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Profile:
    """What some rows say of a model's rules. Both frames are indexed by the rule's position.

    Attributes
    ----------
    rules : pandas.DataFrame
        For each ``rule``, the ``rows`` that it covers (in a list, decides) and their share,
        ``support``, or their share of the exposure. Given a target, their ``outcome`` with its 95%
        interval from ``low`` to ``high``: the share of ``class``, the mean, rate or quantile, or
        the survival to the model's horizon, beside their ``events``. ``training_support`` and
        ``training_outcome`` are the model's own record, so a gap between the two is drift.
    columns : pandas.DataFrame
        For each ``rule`` and ``column``, largest difference first: a ``statistic`` over the rows
        ``covered`` and ``overall``, their ``difference`` in overall standard deviations, whether
        the column is ``in_rule``, and a ``summary`` in words. Nothing describes under 5 rows.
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


def profile(model: Model, X: Any, y: Any) -> Profile:
    """Return the profile that `Model.profile` describes."""
    return profile_sample(model, read_sample(model, X, y))


def profile_sample(model: Model, sample: Sample) -> Profile:
    """Return the profile of rows that are already read."""
    used, whole, target, exposure = sample
    summaries = list(map(_ColumnSummary, whole.columns, whole.values))
    rules, columns, total = [], [], exposure.sum() or 1.0
    for position, rule, rows in _covered_rows(model, used):
        head = position, rule.label or "otherwise"
        outcome = () if target is None else _outcome(model, rule, target[rows], exposure[rows])
        rules.append((*head, len(rows), exposure[rows].sum() / total, rule.support, *outcome))
        tested = {column.name for column in rule.columns}
        found = [(each.column.name, one) for each in summaries for one in each.contrasts(rows)]
        for name, contrast in sorted(found, key=lambda pair: -abs(pair[1].difference)):
            columns.append((*head, name, name in tested, *contrast))
    names = ["position", "rule", "column", "in_rule", *Contrast._fields]
    figures = ["position", "rule", "rows", "support", "training_support"]
    if target is not None:
        figures += [] if model.classes is None else ["class"]
        figures += ["events"] * bool(target.dtype.names)
        figures += ["outcome", "low", "high", "training_outcome"]
    return Profile(
        pd.DataFrame(rules, columns=figures).set_index("position"),
        pd.DataFrame(columns, columns=names).set_index("position"),
    )


def _covered_rows(model: Model, table: Table) -> Iterator[tuple[int, Term, Rows]]:
    if isinstance(model, RuleList):
        deciding = model.deciding_rule(table)
        for position, rule in enumerate(model.rules):
            yield position, rule, np.flatnonzero(deciding == position)
        return
    rules = {at: term for at, term in enumerate(model.terms) if term.conditions}
    scorer = Scorer(list(rules.values()), model.columns, model.named)
    for (position, term), covered in zip(rules.items(), scorer.cover(table), strict=True):
        yield position, term, np.flatnonzero(unpack(covered[None], table.n_rows))


def _outcome(model: Model, rule: Term, target: NDArray[Any], exposure: Floats) -> tuple[Any, ...]:
    shown, recorded = model.shown_outcome(rule)
    if model.classes is not None:
        estimate = share_estimate(int((target == shown).sum()), len(target))
        return model.classes[shown], *estimate, recorded
    events = [int(events_and_times(target)[0].sum())] if target.dtype.names else []
    return *events, *estimand_of(model).estimate(target, exposure), recorded


class _ColumnSummary:
    """A column over the whole table, to compare rules' rows with."""

    def __init__(self, column: Column, values: Floats) -> None:
        self.column, self._name = column, format_name(column.name)
        self._values = values = column.read(values)
        present = values[np.isfinite(values)]
        self._gap_share = float(np.isnan(values).mean())
        if column.kind in ("category", "boolean"):
            self._shares = self._counts(present) / len(values)
        elif len(present) and present.min() < present.max():
            self._mean, self._spread = present.mean(), present.std()
        else:
            self._mean, self._spread = math.nan, 0.0

    def contrasts(self, rows: Rows) -> Iterator[Contrast]:
        """Yield the mean or the most telling category, then the share of gaps, where they vary."""
        if len(rows) < FEWEST_ROWS:
            return
        values = self._values[rows]
        present = values[np.isfinite(values)]
        if len(present) >= FEWEST_ROWS:
            if self.column.kind in ("category", "boolean"):
                yield from self._category(present, len(rows))
            elif self._spread:
                yield self._means(present.mean())
        if 0 < self._gap_share < 1:
            yield self._share("is missing", np.isnan(values).mean(), self._gap_share)

    def _counts(self, codes: Floats) -> NDArray[np.intp]:
        known = codes[codes >= 0].astype(np.intp)
        return np.bincount(known, minlength=len(self.column.categories))

    def _category(self, codes: Floats, n_rows: int) -> Iterator[Contrast]:
        counts = self._counts(codes)
        named = np.flatnonzero((counts >= FEWEST_ROWS) & (self._shares < 1))
        if len(named):
            code = named[np.argmax(counts[named] / n_rows - self._shares[named])]
            phrase = f"= {format_name(self.column.categories[code])}"
            yield self._share(phrase, counts[code] / n_rows, self._shares[code])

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
