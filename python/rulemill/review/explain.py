"""Why each row got its prediction."""

import math
from collections.abc import Iterator
from functools import singledispatch
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rulemill.model import Model, RuleEnsemble, RuleList, Scorer, Term
from rulemill.model.formatting import distinct, format_name, format_value
from rulemill.review.rows import read_used
from rulemill.table import UNSEEN, Column, Floats, Table
from rulemill.table.cells import numbers_to_floats

BLOCK_CELLS = 2**19
MAX_REASONS = 100


@singledispatch
def explain(model: Any, X: Any) -> pd.DataFrame:
    """Return the frame that `Model.explain` describes."""
    labels = model.family.score_labels
    scores = list(labels or [0])
    values = model.term_values(X).T
    values -= np.array([term.zero for term in model.terms])[:, None]
    parts = np.empty((len(model.intercept), 1 + len(values), values.shape[1]))
    parts[:, 0] = model.start[scores, None]
    np.multiply(model.weights.T[scores, :, None], values, out=parts[:, 1:])
    parts += 0.0  # An unmet rule of negative weight would show as -0.0.
    names: Any = [term.label for term in model.terms]
    names = [distinct([*names, "intercept"])[-1], *names]
    if model.offset is not None:
        parts = np.concatenate([parts, model.offset_of(X).T[None]], axis=1)
        names = distinct([*names, model.offset])
    if labels:
        classes = model.class_family.classes[scores]
        names = pd.MultiIndex.from_product([classes, names], names=["class", "term"])
    return pd.DataFrame(parts.reshape(len(names), values.shape[1]).T, _index(X), names, copy=False)


@explain.register
def _explain_list(model: RuleList, X: Any) -> pd.DataFrame:
    deciding = model.deciding_rule(X)
    decided = {
        "rule": _categorical(model.rule_names, deciding),
        "position": deciding,
        "prediction": model.rule_classes[deciding],
    }
    return pd.DataFrame(decided, index=_index(X))


def reasons(model: Model, X: Any, n: int, toward: Any) -> pd.DataFrame:
    """Return the frame that `Model.reasons` describes."""
    if not isinstance(n, Integral) or isinstance(n, bool) or not 1 <= n <= MAX_REASONS:
        raise ValueError(f"the number of reasons must be from 1 to {MAX_REASONS}, not {n!r}")
    return _reasons(model, X, n, toward)


@singledispatch
def _reasons(model: Any, X: Any, n: int, toward: Any) -> pd.DataFrame:
    table, attribution = read_used(model, X), Attribution(model)
    chosen, sizes = np.full((n, table.n_rows), -1, np.int32), np.full((n, table.n_rows), np.nan)
    sign = 0 if toward is None else model.family.sign_toward(toward)
    for rows, block in _blocks(table, len(model.terms)):
        effects = attribution.effects(block, toward).T.copy()
        strengths = effects * sign if sign else np.abs(effects)
        for rank, (columns, counts) in enumerate(_strongest(strengths, n)):
            chosen[rank, rows] = np.where(counts, columns, -1)
            sizes[rank, rows] = np.where(counts, effects[np.arange(block.n_rows), columns], np.nan)
    phrases: list[str] = []
    codes = np.full_like(chosen, -1)
    for at, column in enumerate(attribution.columns):
        ranks, rows_of = np.nonzero(chosen == at)
        which, values = pd.factorize(
            table.values[model.columns.index(column)][rows_of], use_na_sentinel=False
        )
        codes[ranks, rows_of] = len(phrases) + which
        phrases += attribution.facts(column, values)
    texts = _categorical(phrases, np.arange(len(phrases)))
    frame = {}
    for rank in range(n):
        frame[f"reason_{rank + 1}"] = texts.take(codes[rank], allow_fill=True)
        frame[f"effect_{rank + 1}"] = sizes[rank]
    return pd.DataFrame(frame, index=_index(X))


@_reasons.register
def _list_reasons(model: RuleList, X: Any, n: int, toward: Any) -> pd.DataFrame:
    deciding = model.deciding_rule(X)
    if toward is not None:
        favours = np.array([rule.class_index for rule in model.rules])
        deciding[favours[deciding] != model.family.position(toward)] = -1
    return pd.DataFrame({"reason_1": _categorical(model.rule_names, deciding)}, index=_index(X))


def _blocks(table: Table, n_terms: int) -> Iterator[tuple[slice, Table]]:
    """Yield a few rows at a time, so that memory does not grow with rows times terms."""
    size = BLOCK_CELLS // (n_terms + 1) + 1
    for start in range(0, table.n_rows, size):
        rows = slice(start, min(start + size, table.n_rows))
        values = [column[rows] for column in table.values]
        yield rows, Table(table.columns, values, rows.stop - start, table.named)


def _strongest(strengths: Floats, n: int) -> Iterator[tuple[NDArray[np.intp], NDArray[np.bool_]]]:
    """Yield each row's strongest column, then its next, and whether that strength is positive."""
    rows = np.arange(len(strengths))
    for _ in range(min(n, strengths.shape[1])):
        columns = strengths.argmax(axis=1)
        yield columns, strengths[rows, columns] > 0
        strengths[rows, columns] = -math.inf


def _categorical(texts: list[str], positions: NDArray[Any]) -> pd.Categorical:
    """Return the texts at some positions, missing at -1, without a string for each row."""
    return pd.Categorical(texts, pd.Index(dict.fromkeys(texts), str)).take(
        positions, allow_fill=True
    )


def _index(X: Any) -> pd.Index | None:
    return X.index if isinstance(X, pd.DataFrame) else None


class Attribution:
    """Shares each term's effect among the columns that it reads.

    A rule that holds shares its effect equally. One that fails shares it among its failed tests.

    Attributes
    ----------
    columns : list of Column
        Those that terms read, and then any offset.
    """

    def __init__(self, model: RuleEnsemble) -> None:
        self._model = model
        self.columns = list(dict.fromkeys(own for term in model.terms for own in term.columns))
        self.columns += [column for column in model.columns if column.name == model.offset]
        self._means = np.array([term.moments[0] for term in model.terms])
        sides = [
            Term(tuple(test for test in term.conditions if test.column.origin == column))
            for term in model.terms
            if len(term.columns) > 1
            for column in term.columns
        ]
        self._sides = Scorer(sides, model.columns, model.named)

    def effects(self, table: Table, toward: Any = None) -> Floats:
        """Return shape (n_columns, n_rows).

        Of several scores, the one explained is that of the class `toward`, or else of the row's
        predicted class.
        """
        values = self._model.term_values(table)
        effects = ((values - self._means) * self._explained(table, toward)[..., 1:]).T
        totals = np.zeros((len(self.columns), table.n_rows))
        sides = iter(self._sides.values(table).T)
        for at, term in enumerate(self._model.terms):
            rows = [self.columns.index(column) for column in term.columns]
            if len(rows) == 1:
                totals[rows[0]] += effects[at]
            else:
                met = np.array([next(sides) for _ in rows], bool)
                blamed = ~met | met.all(axis=0)
                totals[rows] += blamed * (effects[at] / blamed.sum(axis=0))
        if self._model.offset is not None:
            totals[-1] = self._model.offset_of(table)[:, 0] - self._model.offset_mean
        return totals

    def average_score(self, row: Table) -> float:
        """Return the training average of the score that `effects` explains for one row."""
        terms = self._explained(row, None).ravel() @ [1.0, *self._means]
        return float(terms + self._model.offset_mean)

    def facts(self, column: Column, values: Floats) -> list[str]:
        """Return in words that a column has each of some values."""
        name, values = format_name(column.name), numbers_to_floats(values)
        parts = self._model.inputs
        weekdays = [part for part in parts if part.cycle == "weekday" and part.origin == column]
        texts = [_spell(column, value) for value in values.tolist()]
        for weekday in weekdays:
            days = (_spell(weekday, day) for day in weekday.read(values).tolist())
            texts = [
                text if text == day else f"{day} {text}"
                for text, day in zip(texts, days, strict=True)
            ]
        return [f"{name} is {text}" for text in texts]

    def _explained(self, table: Table, toward: Any) -> Floats:
        """Return the intercept and weights of the score: one set, or one for each row."""
        model = self._model
        weights = np.column_stack([model.intercept, model.weights.T])
        if len(weights) == 1:
            return weights[0]
        if toward is None:
            return model.link_function.identify(weights)[model.scores(table).argmax(1)]
        return model.link_function.identify(weights)[model.class_family.position(toward)]


def _spell(column: Column, value: float) -> str:
    if math.isnan(value):
        return "missing"
    if column.categories:
        is_new = value == UNSEEN
        return "a new category" if is_new else format_name(column.categories[int(value)])
    text = format_value(column, value)
    return f"the code {text}" if value in column.special else text
