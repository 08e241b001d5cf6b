"""A weighted sum of rules and linear terms."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulemill.model.base import Model
from rulemill.model.expression import Expr, Shared, call, choose
from rulemill.model.formatting import format_name
from rulemill.model.links import LINKS, Link
from rulemill.model.lowering import lower_labels
from rulemill.model.terms import Term
from rulemill.table import Floats, conform
from rulemill.table.vectors import read_exposure


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class RuleEnsemble(Model):
    """An intercept plus a weight for each term, passed through a link.

    Attributes
    ----------
    link : {"identity", "logit", "softmax", "one-vs-rest", "log"}
        "logit" has one score, the log-odds of ``classes[1]``. "softmax" and "one-vs-rest" have
        one for each class; the latter divides each score's sigmoid by their sum. "log" has the
        logarithm of a rate.
    intercept : tuple of float
        One for each score.
    terms : tuple of RuleTerm and LinearTerm
    exposure : str or None
        Under the log link, the number column that multiplies the rate.
    loss : str or None
        The name of the loss that it was fitted under.
    monotone : tuple of (str, int)
        Each column with which the score may only rise (1) or fall (-1).
    """

    link: str
    intercept: tuple[float, ...]
    exposure: str | None = None
    loss: str | None = None
    monotone: tuple[tuple[str, int], ...] = ()

    @property
    def link_function(self) -> Link:
        """The link that `link` names."""
        return LINKS[self.link]

    @property
    def score_name(self) -> str:
        """What the sum of the terms is, in words."""
        second = None if self.classes is None else format_name(self.classes[1])
        name = self.link_function.score_name.format(target=format_name(self.target), second=second)
        return f"{name} per unit of {format_name(self.exposure)}" if self.exposure else name

    @property
    def weights(self) -> Floats:
        """The terms' weights, of shape (n_terms, n_scores)."""
        return np.array([term.weights for term in self.terms]).reshape(-1, len(self.intercept))

    @cached_property
    def _coefficients(self) -> tuple[Floats, Floats]:
        return np.array(self.intercept, np.float64), self.weights.astype(np.float64).ravel()

    def _used_names(self) -> set[str]:
        return super()._used_names() | ({self.exposure} if self.exposure is not None else set())

    def scores(self, X: Any) -> Floats:
        """Return the sums before the link, of shape (n_rows, n_scores)."""
        return self._scorer.sum(X, *self._coefficients)

    def predict(self, X: Any) -> NDArray[Any]:
        """Return each row's most probable class, or its predicted value.

        Under the log link that is the rate, times the `exposure` column if the model has one.
        """
        scores = self._scorer.sum(X, *self._coefficients)
        if self.classes is not None:
            return self.classes.take(LINKS[self.link].decide(scores))
        predicted = LINKS[self.link].inverse(scores)
        return predicted if self.exposure is None else predicted * self.exposure_of(X)

    def predict_proba(self, X: Any) -> Floats:
        """Return probabilities of shape (n_rows, n_classes), in the order of `classes`."""
        if self.classes is None:
            raise TypeError(f"this model predicts the number {self.target!r}; call predict")
        return LINKS[self.link].inverse(self.scores(X))

    def term_importances(self) -> Floats:
        """Return the standard deviation, over the training rows, of what each term adds."""
        return np.array([math.hypot(*term.weights) * term.moments[1] for term in self.terms])

    def shown_outcome(self, term: Term) -> tuple[int, float]:
        """Return the class that a rule's outcome is told by (0 in regression), and that outcome."""
        shown = len(term.outcome) - 1 if len(self.intercept) == 1 else int(np.argmax(term.outcome))
        return shown, term.outcome[shown]

    def exposure_of(self, X: Any) -> Floats:
        """Return the values of the `exposure` column, which the model must have."""
        position = [column.name for column in self.columns].index(self.exposure or "")
        values = conform(X, self.columns, self.named, [position], keep_single=True).values[0]
        return read_exposure(values.astype(float), f"the exposure column {self.exposure!r}")

    def _lower(self, inputs: Mapping[str, Expr]) -> list[Expr]:
        scores: list[Expr] = []
        for at, start in enumerate(self.intercept):
            parts = [
                term.lower(inputs, term.weights[at]) for term in self.terms if term.weights[at]
            ]
            scores.append(Shared("score", call("+", float(start), *parts)))
        exposure = None if self.exposure is None else inputs[self.exposure]
        means = self.link_function.lower(scores, exposure)
        if self.classes is None:
            return means
        return [
            choose(self.link_function.lower_decision(scores), lower_labels(self.classes)),
            *means,
        ]
