"""How much of a row's score each column accounts for."""

from typing import Any

import numpy as np

from rulemill.model import RuleEnsemble, Scorecard, Scorer, Term
from rulemill.table import Floats, Table


def attribution_of(model: RuleEnsemble) -> "Attribution | PointsLost":
    """Return that by which a model's reasons are ranked."""
    return PointsLost(model) if isinstance(model, Scorecard) and model.scale else Attribution(model)


class Attribution:
    """Shares each term's effect among the columns that it reads.

    A rule that holds shares its effect equally. One that fails shares it among its failed tests.

    Attributes
    ----------
    columns : list of Column
        Those that terms read, with a derived input in the place of its operands, and any offset.
    """

    def __init__(self, model: RuleEnsemble) -> None:
        self._model = model
        self.columns = list(dict.fromkeys(own for term in model.terms for own in term.subjects))
        self.columns += [column for column in model.columns if column.name == model.offset]
        self._means = np.array([term.moments[0] for term in model.terms])
        sides = [
            Term(tuple(test for test in term.conditions if test.column.origin == column))
            for term in model.terms
            if len(term.subjects) > 1
            for column in term.subjects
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
            rows = [self.columns.index(column) for column in term.subjects]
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

    def _explained(self, table: Table, toward: Any) -> Floats:
        """Return the intercept and weights of the score: one set, or one for each row."""
        model = self._model
        weights = np.column_stack([model.intercept, model.weights.T])
        if len(weights) == 1:
            return weights[0]
        if toward is None:
            return model.link_function.identify(weights)[model.scores(table).argmax(1)]
        return model.link_function.identify(weights)[model.class_family.position(toward)]


class PointsLost:
    """Sets a credit scorecard's points for each input against those of its best observed bin.

    Attributes
    ----------
    columns : list of Column
        The inputs.
    """

    def __init__(self, card: Scorecard) -> None:
        self._card = card
        self.columns = [own.input for own in card.characteristics]
        self._points = np.zeros((len(self.columns), len(card.terms)))
        for points, column in zip(self._points, self.columns, strict=True):
            positions = card.terms_on(column)
            points[positions] = np.take(card.term_points, positions)

    def effects(self, table: Table, toward: Any = None) -> Floats:
        """Return the points lost, of shape (n_columns, n_rows).

        Toward the safe class they count from the worst observed bin instead, and are negative.
        """
        card = self._card
        is_adverse = toward is None or card.family.sign_toward(toward) > 0
        ends = [(max if is_adverse else min)(own.observed_points) for own in card.characteristics]
        lost = np.array(ends, float)[:, None] - self._points @ card.term_values(table).T
        return lost.clip(0) if is_adverse else lost
