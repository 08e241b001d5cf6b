"""What a model predicts: its link, its outputs, how it is measured, and the words for those."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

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

if TYPE_CHECKING:
    from rulemill.model import Model, RuleEnsemble

ANSWERS = ("true", "false", "yes", "no")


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


class Family(ABC):
    """A kind of target, as one model has it. The defaults are those of one number.

    Attributes
    ----------
    kind : {"numbers", "classes", "survival"}
    link : Link
    score_name, mean_name, checked_name, outcome_heading : str
        The words for the sum of the terms, for the `shown_means`, for what a report sets against
        the outcomes, and over the rules' outcomes.
    is_binary : bool
        Whether there are two classes.
    score_labels : dict
        If each class has a score, each one's position and label, in the order shown.
    shown_means : dict
        The columns of `means` that a plot draws, in order, and their labels.
    n_outcomes : int
        How many numbers a rule records of its training rows.
    exposure : str or None
        The column that multiplies a prediction.
    horizon : float or None
        The time to which survival is given by default.
    """

    kind: ClassVar[str]
    score_name: str
    mean_name: str
    checked_name: str
    outcome_heading: str
    is_binary, n_outcomes = False, 1
    exposure: str | None = None
    horizon: float | None = None

    def __init__(self, target: str, link: Link) -> None:
        self.target, self.link = target, link
        self.score_labels: dict[int, Any] = {}
        self.shown_means: dict[int, Any] = {0: ""}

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


class Numbers(Family):
    """A count or a continuous target."""

    kind = "numbers"

    def __init__(self, model: "RuleEnsemble") -> None:
        super().__init__(model.target, model.link_function)
        self.loss, self.loss_parameter = model.loss or self.link.loss, model.loss_parameter
        self.exposure, self.floor, self.ceiling = model.exposure, model.floor, model.ceiling
        loss, level = LOSSES.get(self.loss, Loss()), self.loss_parameter or 0
        words = {
            "target": format_name(self.target),
            "mean": "rate" if self.exposure else "mean",
            "quantile": "median" if level == 0.5 else f"{format_number(level)} quantile",
        }
        predicted = loss.predicted.format_map(words)
        per_unit = f" per unit of {format_name(self.exposure)}" if self.exposure else ""
        self.score_name = self.link.score_name.format(target=predicted) + per_unit
        self.mean_name = f"predicted {predicted}"
        self.checked_name = self.mean_name + per_unit
        self.outcome_name = loss.outcome.format_map(words)
        self.outcome_heading = self.outcome_name.capitalize()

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


class Classes(Family):
    """Two or more classes. `labels` has each one's position and label, in the order shown."""

    kind = "classes"

    def __init__(self, model: "Model", classes: NDArray[Any], link: Link) -> None:
        super().__init__(model.target, link)
        self.classes, self.positive, self.threshold = classes, model.positive, model.threshold
        self.labels = {at: classes[at] for at in model.class_order or range(len(classes))}
        self.n_outcomes, self.is_binary = len(classes), len(classes) == 2
        self.score_labels = {} if link.n_scores(len(classes)) == 1 else self.labels
        self.positive_label = label = format_name(classes[self.positive])
        self.score_name = link.score_name.format(target=format_name(self.target), positive=label)
        # A label such as 1 or true says nothing without the target's name.
        self.is_coded = sum(map(str.isalpha, label)) < 2 or label.lower() in ANSWERS
        name = f"{format_name(self.target)} = {label}" if self.is_coded else label
        self.positive_name = name
        self.outcome_heading = "Outcome" if self.score_labels else f"Share {name}"
        if self.is_binary:
            self.shown_means = {self.positive: ""}
            self.mean_name = self.checked_name = f"probability of {name}"
        else:
            self.shown_means = self.labels
            self.mean_name, self.checked_name = "probability", "probability of the predicted class"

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
