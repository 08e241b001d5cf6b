"""A weighted sum of rules and linear terms."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from rulemill.model.base import Model
from rulemill.model.conditions import common_interval
from rulemill.model.expression import Case, Constant, Expr, Missing, Shared, call, choose
from rulemill.model.formatting import format_name, format_number
from rulemill.model.links import LINKS, Link
from rulemill.model.lowering import lower_labels
from rulemill.model.program import Program, TermForm, named_outputs
from rulemill.model.terms import Term
from rulemill.model.threshold import least_score
from rulemill.table import Floats, conform
from rulemill.table.vectors import read_exposure, read_numbers


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class RuleEnsemble(Model):
    """An intercept plus a weight for each term, passed through a link.

    Attributes
    ----------
    link : {"identity", "logit", "softmax", "one-vs-rest", "log", "hazard"}
        "logit" has one score, the log-odds of ``classes[positive]``. "softmax" and "one-vs-rest"
        have one for each class; the latter divides each score's sigmoid by their sum. "log" has the
        logarithm of a rate, and "hazard" that of a hazard ratio.
    intercept : tuple of float
        One for each score: its value if all of `term_values` were zero. See also `start`.
    exposure : str or None
        Under the log link, the number column that multiplies the rate.
    offset : str or None
        A number column that is added to the score.
    offset_mean : float
        Its mean over the training rows.
    loss : str or None
        The name of the loss that it was fitted under.
    loss_parameter : float or None
        That loss's power or quantile.
    monotone : tuple of (str, int)
        Each column with which the score may only rise (1) or fall (-1).
    floor, ceiling : float or None
        A predicted number is held within these.
    """

    link: str
    loss: str | None = None
    loss_parameter: Annotated[float, Meta(gt=0, le=2)] | None = None
    monotone: tuple[tuple[str, Literal[-1, 1]], ...] = ()
    exposure: str | None = None
    offset: str | None = None
    offset_mean: float = 0.0
    floor: float | None = None
    ceiling: float | None = None
    intercept: tuple[float, ...]

    @property
    def link_function(self) -> Link:
        """The link that `link` names."""
        return LINKS[self.link]

    @property
    def score_name(self) -> str:
        """What the sum of the terms is, in words."""
        label = None if self.classes is None else format_name(self.classes[self.positive])
        name = self.link_function.score_name.format(target=self._predicted, positive=label)
        return f"{name} per unit of {format_name(self.exposure)}" if self.exposure else name

    @property
    def prediction_name(self) -> str:
        """What a predicted number is, in words."""
        return f"predicted {self._predicted}"

    @property
    def outcome_name(self) -> str:
        """What a rule's outcome is, in words, if the model predicts a number."""
        if self.loss == "quantile" and self.loss_parameter != 0.5:
            return f"{format_number(self.loss_parameter or 0)} quantile"
        if self.loss in ("quantile", "huber"):
            return "median"
        return "rate" if self.exposure else "mean"

    @property
    def n_outcomes(self) -> int:
        """How many numbers each rule's outcome has."""
        return 1 if self.classes is None else len(self.classes)

    @property
    def support_unit(self) -> str:
        return "exposure" if self.exposure else "rows"

    @property
    def _predicted(self) -> str:
        before = {"quantile": f"{self.outcome_name} of ", "huber": "typical "}
        return before.get(self.loss or "", "") + format_name(self.target)

    @property
    def weights(self) -> Floats:
        """The terms' weights, of shape (n_terms, n_scores)."""
        return np.array([term.weights for term in self.terms]).reshape(-1, len(self.intercept))

    @property
    def start(self) -> Floats:
        """The scores where no rule holds and each slope is at its lower bound, as printed."""
        lows = np.array([term.extent[0] for term in self.terms])
        with np.errstate(over="ignore", invalid="ignore"):
            parts = np.vstack([self.intercept, lows[:, None] * self.weights])
            sums = parts.sum(axis=0)
        # The parts may cancel, and leave the rounding error of the largest.
        digits = 14 - np.ceil(np.log10(np.abs(parts).max(axis=0).clip(1e-290, 1e290))).astype(int)
        return np.array([*map(round, sums.tolist(), digits.tolist())])

    def printed_order(self) -> list[int]:
        """Return the positions of the terms: each column's own, and then the interactions.

        The most important come first. A column's slope leads its ranges, which are in order.
        """
        with np.errstate(over="ignore", invalid="ignore"):
            sizes, shares = self.term_importances(), self.column_importances()
            # Rounding keeps those of equal importance in one order, whatever the units.
            sizes = (sizes / (sizes.sum() or 1.0)).round(6)
        leading = np.argsort(-shares.round(6), kind="stable")
        ranks = {self.columns[at].name: rank for rank, at in enumerate(leading)}

        def place(at: int) -> tuple[Any, ...]:
            term = self.terms[at]
            first, *others = term.inputs
            section = ranks[first.origin.name] if len(term.columns) == 1 else len(ranks)
            if others:
                return section, True, -sizes[at]
            part = "" if first is first.origin else first.name
            rank = common_interval(term.conditions) if first.is_ordered else (-term.weights[0],)
            return section, False, part, -len(term.numeric_factors), *rank

        return sorted(range(len(sizes)), key=place)

    @cached_property
    def _coefficients(self) -> tuple[Floats, Floats]:
        return np.array(self.intercept, np.float64), self.weights.astype(np.float64).ravel()

    def _used_names(self) -> set[str]:
        return super()._used_names() | {it for it in (self.exposure, self.offset) if it is not None}

    def scores(self, X: Any) -> Floats:
        """Return the sums before the link, with any offset, of shape (n_rows, n_scores)."""
        sums = self._scorer.sum(X, *self._coefficients)
        return sums if self.offset is None else sums + self.offset_of(X)

    def score_range(self) -> tuple[float, float]:
        """Return bounds on the first score, as if each term could take any of its values."""
        parts = [[term.weights[0] * end for end in term.extent] for term in self.terms]
        return self.intercept[0] + sum(map(min, parts)), self.intercept[0] + sum(map(max, parts))

    @cached_property
    def _least_positive_score(self) -> float:
        def probability(score: float) -> float:
            scores = np.array([[score if self.positive else -score]])
            return self.link_function.inverse(scores)[0, self.positive]

        return least_score(self.threshold or 0.5, probability)

    def class_scores(self, X: Any) -> Floats:
        scores = self.scores(X)
        return scores if self.positive else np.negative(scores, out=scores)

    def predict(self, X: Any) -> NDArray[Any]:
        """Return each row's most probable class, or that which the `threshold` gives, or its value.

        Under the log link that is the rate, times the `exposure` column if the model has one.
        """
        if self.classes is not None and self.threshold is not None:
            is_positive = self.scores(X)[:, 0] >= self._least_positive_score
            return self.classes.take(is_positive == self.positive)
        scores = self.class_scores(X)
        if self.classes is not None:
            return self.classes.take(LINKS[self.link].decide(scores))
        predicted = LINKS[self.link].inverse(scores)
        if self.floor is not None:
            np.maximum(predicted, self.floor, out=predicted)
        if self.ceiling is not None:
            np.minimum(predicted, self.ceiling, out=predicted)
        return predicted if self.exposure is None else predicted * self.exposure_of(X)

    def predict_proba(self, X: Any) -> Floats:
        """Return probabilities of shape (n_rows, n_classes), in the order of `classes`."""
        if self.classes is None:
            raise TypeError(f"this model predicts the number {self.target!r}; call predict")
        return LINKS[self.link].inverse(self.class_scores(X))

    def term_importances(self) -> Floats:
        """Return the standard deviation, over the training rows, of what each term adds."""
        with np.errstate(over="ignore", invalid="ignore"):
            sizes = np.hypot.reduce(self.link_function.identify(self.weights.T), initial=0.0)
            return sizes * [term.moments[1] for term in self.terms]

    def shown_outcome(self, term: Term) -> tuple[int, float]:
        """Return the class that a rule's outcome is told by (0 in regression), and that outcome."""
        shown = self.positive if len(term.outcome) == 2 else int(np.argmax(term.outcome))
        return shown, term.outcome[shown]

    def is_sound(self) -> bool:
        """Return whether a model from a file has all that its link and loss need."""
        least, most = {"quantile": (0, 1), "tweedie": (1, 2)}.get(self.loss or "", (0, 0))
        return not self.link_function.is_relative and least <= (self.loss_parameter or 0) <= most

    def exposure_of(self, X: Any) -> Floats:
        """Return the values of the `exposure` column, which the model must have."""
        values = self._numbers(X, self.exposure or "")
        return read_exposure(values, f"the exposure column {self.exposure!r}")

    def offset_of(self, X: Any) -> Floats:
        """Return the values of the `offset` column, or a zero, to add to `scores`."""
        if self.offset is None:
            return np.zeros((1, 1))
        values = self._numbers(X, self.offset)
        return read_numbers(values, f"the offset column {self.offset!r}")[:, None]

    def _numbers(self, X: Any, name: str) -> Floats:
        position = [column.name for column in self.columns].index(name)
        table = conform(X, self.columns, self.named, [position], keep_single=True)
        return table.values[0].astype(float)

    def _lower(self, inputs: Mapping[str, Expr], times: Any) -> Program:
        sums, offsets = [], [] if self.offset is None else [inputs[self.offset]]
        shares: list[tuple[str, Expr]] = []
        for at, start in enumerate(self.intercept):
            parts = [(it, it.lower(inputs, it.weights[at])) for it in self.terms if it.weights[at]]
            sums.append(call("+", float(start), *(part for _, part in parts), *offsets))
            of = (
                ""
                if self.classes is None or len(self.intercept) == 1
                else f" ({format_name(self.classes[at])})"
            )
            for term, part in parts:
                at_low = term.weights[at] * term.extent[0]
                shares.append((term.label + of, part - at_low if at_low else part))
            shares.append((f"score{of}", sums[-1]))
        outputs = self._lower_link(sums, inputs, times)
        # Some engines' least and greatest pass over a missing value, which would hide it.
        gaps: list[tuple[Expr, Expr]] = [(Missing(it), Constant(None)) for it in offsets]
        outputs = {name: Case(gaps, it) if gaps else it for name, it in outputs.items()}
        terms = [TermForm.of(term, inputs, at) for at, term in enumerate(self.terms)]
        return Program(
            outputs,
            "sum",
            self.target,
            terms,
            sums,
            self.intercept,
            next(iter(offsets), None),
            shares,
            columns=self.columns,
        )

    def _lower_link(
        self, sums: list[Expr], inputs: Mapping[str, Expr], times: Any
    ) -> dict[str, Expr]:
        scores: list[Expr] = [
            Shared("score", it if self.positive else call("-", 0, it)) for it in sums
        ]
        exposure = None if self.exposure is None else inputs[self.exposure]
        means = self.link_function.lower(scores, exposure)
        for function, limit in (("max", self.floor), ("min", self.ceiling)):
            means = means if limit is None else [call(function, *means, limit)]
        if self.classes is None:
            return named_outputs(self.classes, means, times)
        if self.threshold is None:
            tests = self.link_function.lower_decision(scores)
        elif self.positive:
            tests = [call("<", *scores, self._least_positive_score)]
        else:
            tests = [call("<=", *scores, -self._least_positive_score)]
        return named_outputs(
            self.classes, [choose(tests, lower_labels(self.classes)), *means], times
        )
