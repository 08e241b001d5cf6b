"""Links: how an ensemble's scores become predictions."""

import math
import sys
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulemill.model.expression import MOST_EXPONENT, Case, Constant, Expr, Shared, call
from rulemill.model.scales import Amounts, HazardRatios, Multipliers, Scale
from rulemill.table import Floats

TIE = 1e-12
"""Log-odds this near zero count as zero, since weights that cancel may leave a float error."""


class Link(ABC):
    """A link function.

    Attributes
    ----------
    score_name : str
        What the score is, with places for the ``target`` and the ``positive`` class.
    loss : str
        That of a model which names none.
    scale : Scale
        How its weights print.
    has_intercept : bool
        False if only differences between scores matter, so that the start is zero.
    """

    score_name: str
    loss: str
    scale = Scale()
    has_intercept = True

    def n_scores(self, n_classes: int) -> int | None:
        """Return the scores that go with some classes, or with none. None if they do not fit."""
        return None if n_classes else 1

    @abstractmethod
    def inverse(self, scores: Floats) -> Floats:
        """Return predicted values of shape (n_rows,), or probabilities with a column a class."""

    @abstractmethod
    def lower(self, scores: list[Expr], exposure: Expr | None) -> list[Expr]:
        """Return the columns of `inverse`, times any exposure, as expressions."""

    def decide(self, scores: Floats) -> NDArray[Any]:
        """Return the position of each row's most probable class."""
        return scores.argmax(1)

    def lower_decision(self, scores: list[Expr]) -> list[Expr]:
        """Return a test for each class but the last, of which the first that holds decides."""
        top = Shared("top score", call("max", *scores))
        return [call("=", score, top) for score in scores[:-1]]

    def identify(self, weights: Floats) -> Floats:
        """Return weights, a row for each score, less any part that changes no prediction."""
        return weights


class _Identity(Link):
    score_name, loss = "{target}", "squared_error"
    scale: Scale = Amounts()

    def inverse(self, scores: Floats) -> Floats:
        return scores.ravel()

    def lower(self, scores: list[Expr], exposure: Expr | None) -> list[Expr]:
        return scores


class _Hazard(_Identity):
    score_name, loss, scale, has_intercept = "log of hazard ratio", "cox", HazardRatios(), False


class _Log(Link):
    score_name, loss, scale = "log of expected {target}", "poisson", Multipliers()

    def inverse(self, scores: Floats) -> Floats:
        return np.exp(scores.ravel())

    def lower(self, scores: list[Expr], exposure: Expr | None) -> list[Expr]:
        mean, exponents = call("exp", *scores), scores
        if exposure is not None:
            mean, exponents = mean * exposure, [*scores, scores[0] + call("ln", exposure)]
        too_low = call("<", call("min", *exponents), -MOST_EXPONENT), Constant(0.0)
        too_high = call(">", call("max", *exponents), math.log(sys.float_info.max))
        mean = Case([too_low, (too_high, Constant(math.inf))], mean)
        if exposure is None:
            return [mean]
        by_exposure = [(call("=", exposure, 0), Constant(0.0)), (call(">", exposure, 0), mean)]
        return [Case(by_exposure, Constant(None))]


class _Logit(Link):
    score_name, loss = "log-odds of {target} = {positive}", "logistic"

    def n_scores(self, n_classes: int) -> int | None:
        return 1 if n_classes == 2 else None

    def inverse(self, scores: Floats) -> Floats:
        scores[np.abs(scores) <= TIE] = 0.0
        odds = np.exp(scores.clip(-MOST_EXPONENT, MOST_EXPONENT, out=scores), out=scores).ravel()
        probabilities = np.empty((len(odds), 2))
        np.reciprocal(1 + odds, out=probabilities[:, 0])
        # Unlike `odds / (1 + odds)`, this never falls in its last bit, as a threshold needs.
        np.reciprocal(1 + np.reciprocal(odds, out=odds), out=probabilities[:, 1])
        return probabilities

    def lower(self, scores: list[Expr], exposure: Expr | None) -> list[Expr]:
        odds = _exp(call("min", *scores, MOST_EXPONENT))
        return [call("/", 1, odds + 1), odds / (odds + 1)]

    def decide(self, scores: Floats) -> NDArray[Any]:
        return scores.ravel() > TIE

    def lower_decision(self, scores: list[Expr]) -> list[Expr]:
        return [call("<=", *scores, TIE)]


class _Softmax(Link):
    score_name = "score of each {target} (probabilities are in proportion to exp(score))"
    loss = "softmax"

    def n_scores(self, n_classes: int) -> int | None:
        return n_classes or None

    def inverse(self, scores: Floats) -> Floats:
        unscaled = np.exp(scores - scores.max(axis=1, keepdims=True))
        return unscaled / unscaled.sum(axis=1, keepdims=True)

    def lower(self, scores: list[Expr], exposure: Expr | None) -> list[Expr]:
        top = Shared("top score", call("max", *scores))
        unscaled = [Shared("odds", self._unscaled(score, top)) for score in scores]
        total = Shared("total odds", call("+", *unscaled))
        return [part / total for part in unscaled]

    def identify(self, weights: Floats) -> Floats:
        return weights - weights.mean(axis=0)

    def _unscaled(self, score: Expr, top: Expr) -> Expr:
        return _exp(score - top)


class _OneVsRest(_Softmax):
    score_name = "log-odds of each {target} against the rest (probabilities are scaled to sum to 1)"
    loss = "logistic"

    def inverse(self, scores: Floats) -> Floats:
        return super().inverse(-np.logaddexp(0, -scores))

    identify = Link.identify

    def _unscaled(self, score: Expr, top: Expr) -> Expr:
        """Return the sigmoid, times a factor common to all classes that keeps the top near 1."""
        rising = _exp(call("min", score, 0) - call("min", top, 0))
        return rising / (_exp(call("-", 0, call("abs", score))) + 1)


def _exp(exponent: Expr) -> Expr:
    return call("exp", call("max", exponent, -MOST_EXPONENT))


LINKS: dict[str, Link] = {
    "identity": _Identity(),
    "log": _Log(),
    "hazard": _Hazard(),
    "logit": _Logit(),
    "softmax": _Softmax(),
    "one-vs-rest": _OneVsRest(),
}
