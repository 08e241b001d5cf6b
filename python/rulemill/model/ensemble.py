"""A weighted sum of rules and linear terms."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from rulemill.model.base import Model, require
from rulemill.model.conditions import common_interval
from rulemill.model.expression import Case, Constant, Expr, Missing, call
from rulemill.model.family import LOSSES, Classes, Family, Loss, Numbers
from rulemill.model.formatting import format_name
from rulemill.model.links import LINKS, Link
from rulemill.model.program import Program, TermForm, named_outputs
from rulemill.model.scales import Powers, Scale
from rulemill.model.terms import Term, with_forms
from rulemill.table import Floats, conform
from rulemill.table.vectors import read_exposure, read_numbers


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class RuleEnsemble(Model):
    """An intercept plus a weight for each term, passed through a link.

    Attributes
    ----------
    link : {"identity", "logit", "softmax", "one-vs-rest", "log", "hazard"}
        "identity" predicts the score itself, "log" the exponential of the score, which is a rate,
        and "hazard" the score as the logarithm of a hazard ratio. "logit" has one score, the
        log-odds of ``classes[positive]``. Log-odds within 1e-12 of zero count as zero, and without
        a threshold give the first class.

        "softmax" and "one-vs-rest" have a score for each class. Their probabilities are in
        proportion to the scores' exponentials and sigmoids respectively.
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
        A predicted number is clipped to these.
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

    def __post_init__(self) -> None:
        super().__post_init__()
        multiplies = self.link in LINKS and self.link_function.scale.multiplies
        object.__setattr__(self, "terms", with_forms(self.terms, multiplies))

    def scale_of(self, term: Term) -> Scale:
        """Return how a term's weights print."""
        return Powers() if term.form == "power" else self.link_function.scale

    @property
    def link_function(self) -> Link:
        """The link that `link` names."""
        return LINKS[self.link]

    @cached_property
    def family(self) -> Family:
        if self.classes is None:
            return Numbers(self)
        return Classes(self, self.classes, self.link_function)

    @property
    def n_scores(self) -> int:
        return len(self.intercept)

    @property
    def weight_unit(self) -> float:
        """The weight that prints as one."""
        return 1.0

    @property
    def weights(self) -> Floats:
        """The terms' weights, of shape (n_terms, n_scores)."""
        return np.array([term.weights for term in self.terms]).reshape(-1, len(self.intercept))

    @property
    def start(self) -> Floats:
        """The scores where no rule holds, each slope is at its lower bound and each power is 1."""
        lows = np.array([term.zero for term in self.terms])
        with np.errstate(over="ignore", invalid="ignore"):
            parts = np.vstack([self.intercept, lows[:, None] * self.weights])
            sums = parts.sum(axis=0)
        # Where parts cancel, the rounding error of the largest would show, so round it away.
        digits = 14 - np.ceil(np.log10(np.abs(parts).max(axis=0).clip(1e-290, 1e290))).astype(int)
        return np.array([*map(round, sums.tolist(), digits.tolist())])

    def printed_order(self) -> list[int]:
        """Return the positions of the terms: each column's own, and then the interactions.

        The most important come first. A column's linear term leads its ranges, which are in order.
        """
        if len(self.terms) < 2:
            return [*range(len(self.terms))]
        with np.errstate(over="ignore", invalid="ignore"):
            sizes = self.term_importances()
            sizes = sizes / (sizes.sum() or 1.0)
        subjects = [dict.fromkeys([own.origin.name for own in term.inputs]) for term in self.terms]
        named = {name for names in subjects for name in names}
        shares = {column.name: 0.0 for column in self.columns if column.name in named}
        curves: dict[Hashable, float] = defaultdict(float)
        for term, names, size in zip(self.terms, subjects, sizes.tolist(), strict=True):
            if len(term.inputs) > 1:
                curves[term.structure] += size
            for name in names:
                shares[name] = shares.get(name, 0.0) + size / len(names)
        # Rounding keeps those of equal importance in one order, whatever the units.
        leading = sorted(shares, key=lambda name: -round(shares[name], 6))
        ranks = {name: rank for rank, name in enumerate(leading)}

        def place(at: int) -> tuple[Any, ...]:
            term = self.terms[at]
            first, *others = term.inputs
            section = ranks[first.origin.name] if len(subjects[at]) == 1 else len(ranks)
            if others:
                return section, True, -round(curves[term.structure], 6), term.bounds
            part = "" if first is first.origin else first.name
            rank = common_interval(term.conditions) if first.is_ordered else (-term.weights[0],)
            return section, False, part, -len(term.numeric_factors), *rank, term.bounds

        return sorted(range(len(sizes)), key=place)

    @cached_property
    def _coefficients(self) -> tuple[Floats, Floats]:
        return np.array(self.intercept, np.float64), self.weights.astype(np.float64).ravel()

    def _used_names(self) -> set[str]:
        return super()._used_names() | {
            name for name in (self.exposure, self.offset) if name is not None
        }

    def scores(self, X: Any) -> Floats:
        """Return the sums before the link, with any offset, of shape (n_rows, n_scores)."""
        sums = self._scorer.sum(X, *self._coefficients)
        return sums if self.offset is None else sums + self.offset_of(X)

    def comparable_scores(self, X: Any) -> Floats:
        """Return a row for each score, as the printout counts it, less any shift common to all."""
        return self.link_function.identify(self.scores(X).T)

    def class_scores(self, X: Any) -> Floats:
        scores = self.scores(X)
        return scores if self.positive else np.negative(scores, out=scores)

    def predict(self, X: Any) -> NDArray[Any]:
        """Return each row's most probable class, or that which the `threshold` gives, or its value.

        Under the log link that is the rate, times the `exposure` column if the model has one.
        """
        return self.family.predict(self.scores(X), self.exposure_of(X))

    def predict_means(self, X: Any) -> Floats:
        return self.family.means(self.scores(X), self.exposure_of(X))

    def predict_proba(self, X: Any) -> Floats:
        """Return probabilities of shape (n_rows, n_classes), in the order of `classes`."""
        return self.class_family.means(self.scores(X))

    def term_importances(self) -> Floats:
        """Return the standard deviation, over the training rows, of what each term adds."""
        with np.errstate(over="ignore", invalid="ignore"):
            sizes = np.hypot.reduce(self.link_function.identify(self.weights.T), initial=0.0)
            return sizes * [term.moments[1] for term in self.terms]

    def check(self) -> None:
        super().check()
        require(self.link in LINKS, f"the link {self.link!r} is unknown")
        link, n_classes = self.link_function, 0 if self.classes is None else len(self.classes)
        require(
            n_scores := link.n_scores(n_classes), f"the {self.link} link does not fit the classes"
        )
        require(
            link.has_intercept != (self.family.kind == "survival"), "its baseline does not fit it"
        )
        require(len(self.intercept) == n_scores, f"the intercept needs {n_scores} values")
        for term in self.terms:
            sizes = n_scores, self.family.n_outcomes if term.conditions else 0
            if (
                len(term.weights),
                len(term.outcome),
            ) != sizes:  # Only then is the slow label built.
                raise ValueError(f"the term {term.label!r} is unsound")
        is_number = self.family.kind == "numbers" and self.exposure is None
        require(is_number or self.floor is self.ceiling is None, "its limits hold no number")
        least, most = LOSSES.get(self.loss or "", Loss()).limits
        require(least <= (self.loss_parameter or 0) <= most, "its loss's parameter is out of range")
        require(self.threshold is None or n_scores == 1, "a threshold needs one score")
        numbers = {own.name for own in self.columns if own.kind == "number" and not own.special}
        for role, name, fits in (
            ("exposure", self.exposure, self.link == "log"),
            ("offset", self.offset, n_scores == 1 and link.has_intercept),
        ):
            fits = name is None or (fits and name in numbers)
            require(fits, f"the {role} is no number column of its link")

    def exposure_of(self, X: Any) -> Floats | None:
        if self.exposure is None:
            return None
        values = self._numbers(X, self.exposure)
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
        labels = self.family.score_labels
        for at, start in enumerate(self.intercept):
            weighted = (term for term in self.terms if term.weights[at])
            parts = [(term, term.lower(inputs, term.weights[at])) for term in weighted]
            sums.append(call("+", float(start), *(part for _, part in parts), *offsets))
            of = f" ({format_name(labels[at])})" if labels else ""
            for term, part in parts:
                at_low = term.weights[at] * term.zero
                shares.append((term.label + of, part - at_low if at_low else part))
            shares.append((f"score{of}", sums[-1]))
        outputs = self._lower_link(sums, inputs, times)
        offset = next(iter(offsets), None)
        if offset is not None:  # Some engines' LEAST and GREATEST would skip a missing offset.
            if_missing: list[tuple[Expr, Expr]] = [(Missing(offset), Constant(None))]
            outputs = {name: Case(if_missing, value) for name, value in outputs.items()}
        terms = [TermForm.of(term, inputs, at) for at, term in enumerate(self.terms)]
        structure = terms, sums, self.intercept, offset, shares
        return Program(outputs, "sum", self.target, *structure, columns=self.columns)

    def _lower_link(
        self, sums: list[Expr], inputs: Mapping[str, Expr], times: Any
    ) -> dict[str, Expr]:
        exposure = None if self.exposure is None else inputs[self.exposure]
        return named_outputs(self.classes, self.family.lower(sums, exposure), times)
