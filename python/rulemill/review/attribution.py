"""How far each column moves a row's score from the training average, and what the row has there."""

import math
from typing import Any

import numpy as np

from rulemill.model import RuleEnsemble, Scorer, Term
from rulemill.model.formatting import format_name, format_value
from rulemill.model.terms import inputs_of
from rulemill.table import UNSEEN, Column, Floats, Table
from rulemill.table.cells import numbers_to_floats


class Attribution:
    """Shares each term's effect among the columns that it reads.

    A rule that holds shares its effect equally. One that fails lays it on the columns that fail it.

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
        parts = inputs_of(self._model.terms)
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
