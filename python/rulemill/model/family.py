"""What a model predicts: its link, its outputs, how it is measured, and the words for those."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulemill.model.expression import Expr, Shared, call, choose
from rulemill.model.formatting import (
    format_amount,
    format_mean,
    format_name,
    format_number,
    percent,
)
from rulemill.model.links import Link
from rulemill.model.lowering import lower_labels
from rulemill.model.scales import TARGET_DIGITS
from rulemill.table import UNSEEN, Floats, spell
from rulemill.table.categories import Matcher


class Loss(NamedTuple):
    """What a loss makes of a predicted number.

    Attributes
    ----------
    estimand : str
        Its key in `measures.estimands.ESTIMANDS`, which measures and checks it.
    fixed : float or None
        That estimand's power or level, if the user gives none.
    limits : (float, float)
        The range of one that the user gives.
    outcome, predicted : str
        The words for a rule's outcome, and for a prediction.
    """

    estimand: str = "mean"
    fixed: float | None = None
    limits: tuple[float, float] = (0, 0)
    outcome: str = "{mean}"
    predicted: str = "{target}"


LOSSES = {
    "poisson": Loss("rate", 1.0),
    "gamma": Loss("rate", 2.0),
    "tweedie": Loss("rate", limits=(1, 2)),
    "quantile": Loss("quantile", None, (0, 1), "{quantile}", "{quantile} of {target}"),
    "huber": Loss("typical", 0.5, outcome="median", predicted="typical {target}"),
}
"""The losses that predict something other than a plain mean."""


@dataclass(frozen=True, eq=False)
class Family(ABC):
    """A kind of target. The defaults are those of one number.

    Attributes
    ----------
    kind : {"numbers", "classes", "survival"}
    target : str
    link : Link
    """

    kind: ClassVar[str]
    target: str
    link: Link

    @property
    @abstractmethod
    def score_name(self) -> str:
        """What the sum of the terms is, in words."""

    @property
    @abstractmethod
    def mean_name(self) -> str:
        """What the `shown_means` are, in words."""

    @property
    @abstractmethod
    def checked_name(self) -> str:
        """What a report sets against the outcomes, in words."""

    @property
    @abstractmethod
    def outcome_heading(self) -> str:
        """The heading over rules' outcomes."""

    @property
    def is_binary(self) -> bool:
        """Whether the target has two classes."""
        return False

    @property
    def score_labels(self) -> dict[int, Any]:
        """If each class has a score, each one's position and label, in the order shown."""
        return {}

    @property
    def shown_means(self) -> dict[int, Any]:
        """The columns of `means` that a plot draws, in order, and their labels."""
        return {0: ""}

    @property
    def n_outcomes(self) -> int:
        """How many numbers a rule records of its training rows."""
        return 1

    @abstractmethod
    def means(self, scores: Floats, exposure: Floats | None) -> Floats:
        """Return the predicted numbers, or each class's probability. The scores are used up."""

    def predict(self, scores: Floats, exposure: Floats | None) -> NDArray[Any]:
        """Return the predictions. The scores are used up."""
        return self.means(scores, exposure)

    @abstractmethod
    def lower(self, scores: list[Expr], exposure: Expr | None) -> list[Expr]:
        """Return the prediction, and then any probabilities, as expressions."""

    @abstractmethod
    def sign_toward(self, toward: Any) -> int:
        """Return the sign of the effects that favour a class or a direction."""

    @abstractmethod
    def describe_prediction(self, predicted: Any, means: Floats) -> str:
        """Return one row's prediction in words."""

    def shown_outcome(self, outcome: Sequence[float]) -> tuple[int, float]:
        """Return the place in a rule's outcome of the figure that tells it, and that figure."""
        return 0, outcome[0]

    def outcome_columns(self, outcome: Sequence[float]) -> dict[str, float]:
        """Return a rule's outcome as a frame has it."""
        return {"outcome": self.shown_outcome(outcome)[1]}

    @abstractmethod
    def describe_outcome(self, outcome: Sequence[float]) -> str:
        """Return a rule's outcome as the printout has it."""

    def format_outcome(self, value: float, recorded: float, spread: float) -> str:
        """Return an outcome for a table, given that of training and the spread of the scores."""
        return percent(value)

    def notes(self) -> list[str]:
        """Return what a reader needs, besides the terms, to work out a prediction."""
        return []


@dataclass(frozen=True, eq=False)
class Numbers(Family):
    """A count or a continuous target. The attributes are those of `RuleEnsemble`."""

    kind = "numbers"
    loss: str
    loss_parameter: float | None = None
    exposure: str | None = None
    floor: float | None = None
    ceiling: float | None = None

    def _fill(self, words: str) -> str:
        level = self.loss_parameter or 0
        quantile = "median" if level == 0.5 else f"{format_number(level)} quantile"
        mean = "rate" if self.exposure else "mean"
        return words.format(target=format_name(self.target), mean=mean, quantile=quantile)

    @property
    def _predicted(self) -> str:
        return self._fill(LOSSES.get(self.loss, Loss()).predicted)

    @property
    def _per_unit(self) -> str:
        return f" per unit of {format_name(self.exposure)}" if self.exposure else ""

    @property
    def score_name(self) -> str:
        return self.link.score_name.format(target=self._predicted) + self._per_unit

    @property
    def mean_name(self) -> str:
        return f"predicted {self._predicted}"

    @property
    def checked_name(self) -> str:
        return self.mean_name + self._per_unit

    @property
    def outcome_name(self) -> str:
        """What a rule's outcome is, in words."""
        return self._fill(LOSSES.get(self.loss, Loss()).outcome)

    @property
    def outcome_heading(self) -> str:
        return self.outcome_name.capitalize()

    def means(self, scores: Floats, exposure: Floats | None) -> Floats:
        predicted = self.link.inverse(scores)
        if self.floor is not None:
            np.maximum(predicted, self.floor, out=predicted)
        if self.ceiling is not None:
            np.minimum(predicted, self.ceiling, out=predicted)
        return predicted if exposure is None else predicted * exposure

    def lower(self, scores: list[Expr], exposure: Expr | None) -> list[Expr]:
        means = self.link.lower([Shared("score", *scores)], exposure)
        for function, limit in (("max", self.floor), ("min", self.ceiling)):
            means = means if limit is None else [call(function, *means, limit)]
        return means

    def sign_toward(self, toward: Any) -> int:
        if toward not in ("higher", "lower"):
            raise ValueError(f"toward must be 'higher' or 'lower' for regression, not {toward!r}")
        return 1 if toward == "higher" else -1

    def describe_prediction(self, predicted: Any, means: Floats) -> str:
        return f"{self.mean_name.removeprefix('predicted ')} = {predicted:.5g}"

    def describe_outcome(self, outcome: Sequence[float]) -> str:
        return f"{self.outcome_name} {format_amount(float(f'{outcome[0]:.{TARGET_DIGITS}g}'))}"

    def format_outcome(self, value: float, recorded: float, spread: float) -> str:
        return format_mean(value, self.link.scale.yardstick(recorded, spread) / 5)

    def notes(self) -> list[str]:
        limits = {"below": self.floor, "above": self.ceiling}
        return [
            f"A prediction is never {side} {format_amount(limit)}."
            for side, limit in limits.items()
            if limit is not None
        ]


@dataclass(frozen=True, eq=False)
class Classes(Family):
    """Two or more classes. The attributes are those of `Model`."""

    kind = "classes"
    classes: NDArray[Any]
    class_order: tuple[int, ...] | None
    positive: int
    threshold: float | None

    @property
    def labels(self) -> dict[int, Any]:
        """Each class's position and label, in the order shown."""
        return {at: self.classes[at] for at in self.class_order or range(len(self.classes))}

    @property
    def positive_name(self) -> str:
        """The class that weights and directions speak of."""
        return format_name(self.classes[self.positive])

    @property
    def score_name(self) -> str:
        return self.link.score_name.format(
            target=format_name(self.target), positive=self.positive_name
        )

    @property
    def mean_name(self) -> str:
        return f"probability of {self.positive_name}" if self.is_binary else "probability"

    @property
    def checked_name(self) -> str:
        return self.mean_name if self.is_binary else "probability of the predicted class"

    @property
    def outcome_heading(self) -> str:
        return "Outcome" if self.score_labels else f"Share {self.positive_name}"

    @property
    def is_binary(self) -> bool:
        return len(self.classes) == 2

    @property
    def score_labels(self) -> dict[int, Any]:
        return {} if self.link.n_scores(len(self.classes)) == 1 else self.labels

    @property
    def shown_means(self) -> dict[int, Any]:
        return {self.positive: ""} if self.is_binary else self.labels

    @property
    def n_outcomes(self) -> int:
        return len(self.classes)

    def position(self, label: Any) -> int:
        """Return the position of a label among the classes; 2, 2.0 and "2" are one label."""
        if (position := Matcher.of(self.classes).code(label)) == UNSEEN:
            spellings = [spell(known) for known in self.classes]
            raise ValueError(f"{label!r} is not a class of {self.target!r}; they are {spellings}")
        return position

    def _of_second_class(self, scores: Floats) -> Floats:
        return scores if self.positive else np.negative(scores, out=scores)

    def means(self, scores: Floats, exposure: Floats | None = None) -> Floats:
        return self.link.inverse(self._of_second_class(scores))

    @cached_property
    def _least_positive_score(self) -> float:
        """The least log-odds whose probability reaches the threshold, to the last bit."""
        threshold = self.threshold or 0.5
        middle = math.log(threshold / (1 - threshold))
        low, high = middle - 1e-3, middle + 1e-3
        while high - low > 1e-18 and low < (middle := low / 2 + high / 2) < high:
            reaches = self.means(np.array([[middle]]))[0, self.positive] >= threshold
            low, high = (low, middle) if reaches else (middle, high)
        return high

    def predict(self, scores: Floats, exposure: Floats | None) -> NDArray[Any]:
        if self.threshold is None:
            return self.classes.take(self.link.decide(self._of_second_class(scores)))
        return self.classes.take((scores[:, 0] >= self._least_positive_score) == self.positive)

    def lower(self, scores: list[Expr], exposure: Expr | None) -> list[Expr]:
        scores = [Shared("score", own if self.positive else call("-", 0, own)) for own in scores]
        if self.threshold is None:
            tests = self.link.lower_decision(scores)
        elif self.positive:
            tests = [call("<", *scores, self._least_positive_score)]
        else:
            tests = [call("<=", *scores, -self._least_positive_score)]
        return [choose(tests, lower_labels(self.classes)), *self.link.lower(scores, None)]

    def sign_toward(self, toward: Any) -> int:
        return 1 if self.position(toward) == self.positive or self.score_labels else -1

    def describe_prediction(self, predicted: Any, means: Floats) -> str:
        probability = f"with probability {means[self.classes == predicted].item():.3f}"
        return f"{format_name(self.target)} = {format_name(predicted)}, {probability}"

    def shown_outcome(self, outcome: Sequence[float]) -> tuple[int, float]:
        shown = self.positive if self.is_binary else int(np.argmax(outcome))
        return shown, outcome[shown]

    def outcome_columns(self, outcome: Sequence[float]) -> dict[str, float]:
        each = {f"outcome_{spell(label)}": outcome[at] for at, label in self.score_labels.items()}
        return each or super().outcome_columns(outcome)

    def describe_outcome(self, outcome: Sequence[float]) -> str:
        shown, share = self.shown_outcome(outcome)
        label = format_name(self.classes[shown])
        return (
            f"{percent(share)} are {label}" if label[0].isdigit() else f"{percent(share)} {label}"
        )
