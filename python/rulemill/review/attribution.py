"""How much of a row's score each column accounts for."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulemill.model import RuleEnsemble, Scorecard, Scorer, Term
from rulemill.model.bins import input_of
from rulemill.table import Column, Floats, Table


class Plan(NamedTuple):
    """How terms account for a score; see the kernels' `Attribution`."""

    subjects: list[list[int]]
    means: Floats
    weights: Floats
    scores: NDArray[np.uintp] | None
    starts: Floats
    offsets: Floats | None
    sign: int


class Attribution:
    """Shares each term's effect, from the training average, among the columns that it reads.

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
        weights = np.column_stack([model.intercept, model.weights.T])
        self._weights = weights if len(weights) == 1 else model.link_function.identify(weights)
        sides = [
            Term(tuple(test for test in term.conditions if test.column.origin == column))
            for term in model.terms
            if len(term.subjects) > 1
            for column in term.subjects
        ]
        self._scorer = Scorer([*model.terms, *sides], model.columns, model.named)

    def strongest(self, table: Table, n: int, toward: Any) -> tuple[NDArray[np.int32], Floats]:
        """Return each row's strongest columns, or -1, and their effects, of shape (n, n_rows).

        Of several scores, the one explained is that of the class `toward`, or else of the row's
        predicted class.
        """
        model, scores, offsets, weights = self._model, None, None, self._weights[:, 1:]
        if model.n_scores > 1 and toward is None:
            scores = model.scores(table).argmax(axis=1).astype(np.uintp)
        elif model.n_scores > 1:
            weights = weights[model.class_family.position(toward)]
        if model.offset is not None:
            offsets = model.offset_of(table)[:, 0] - model.offset_mean
        subjects = [[*map(self.columns.index, term.subjects)] for term in model.terms]
        starts = np.zeros(len(self.columns))
        sign = 0 if toward is None else model.family.sign_toward(toward)
        plan = Plan(subjects, self._means, weights.flatten(), scores, starts, offsets, sign)
        return self._scorer.reasons(table, plan, n)

    def average_score(self, row: Table) -> float:
        """Return the training average of the score that is explained for one row."""
        weights = self._weights[self._model.scores(row).argmax()]
        return float(weights @ [1.0, *self._means] + self._model.offset_mean)


class PointsLost:
    """Compares a credit scorecard's points for each input with those of its best observed bin.

    Attributes
    ----------
    columns : list of Column
        The inputs.
    """

    def __init__(self, card: Scorecard) -> None:
        self._card = card
        self.columns: list[Column] = [own.input for own in card.characteristics]

    def strongest(self, table: Table, n: int, toward: Any) -> tuple[NDArray[np.int32], Floats]:
        """Return the inputs in which each row lost most points, or -1, and those points.

        Toward the safe class they count from the worst observed bin instead, and are negative.
        """
        card = self._card
        sign = 1 if toward is None else card.family.sign_toward(toward)
        ends = [(max if sign > 0 else min)(own.observed_points) for own in card.characteristics]
        subjects = [[self.columns.index(input_of(term.conditions[0]))] for term in card.terms]
        losses, starts = -np.array(card.term_points, float), np.array(ends, float)
        plan = Plan(subjects, np.zeros(len(losses)), losses, None, starts, None, sign)
        return Scorer(card.terms, card.columns, card.named).reasons(table, plan, n)


def attribution_of(model: RuleEnsemble) -> Attribution | PointsLost:
    """Return what ranks a model's reasons: points lost on a credit scorecard, or else effects."""
    card = model.card
    return PointsLost(card) if card is not None and card.scale else Attribution(model)
