"""From the kernel's sums to outputs, for the rows of many models of one kind at once."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import singledispatch
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulemill.model import Model, RuleList, Scorecard, SurvivalEnsemble
from rulemill.model.program import without_times
from rulemill.model.survival import hazard_at, survival_of, warn_if_past
from rulemill.table import Column, Floats

Numbers = tuple[float, ...]


class Constants(NamedTuple):
    """Some models' constants, and how many consecutive rows each model has."""

    by_model: Sequence[Numbers]
    counts: NDArray[np.intp]

    def at(self, position: Any) -> Floats:
        """Return for each row its model's constant at one position, or at the row's own."""
        if isinstance(position, int):
            return np.repeat([own[position] for own in self.by_model], self.counts)
        starts = np.cumsum([0, *map(len, self.by_model)])[:-1]
        flat = np.fromiter(chain.from_iterable(self.by_model), float)
        return flat[np.repeat(starts, self.counts) + position]


@dataclass
class Outputs:
    """What some rows' models give.

    Attributes
    ----------
    predicted : ndarray
    probabilities : ndarray or None
        A column for each of `classes`.
    further : dict
        As from `Model.further_outputs`.
    """

    predicted: NDArray[Any]
    classes: NDArray[Any] | None = None
    probabilities: Floats | None = None
    further: dict[str, NDArray[Any]] = field(default_factory=dict)

    def by_class(self) -> Iterator[tuple[Any, Floats]]:
        """Yield each class with its probabilities."""
        if self.classes is not None and self.probabilities is not None:
            yield from zip(self.classes, self.probabilities.T, strict=True)


class Head:
    """Stands for all the ensembles that differ from `model` only in their `numbers` and terms."""

    def __init__(self, model: Any) -> None:
        self.model = model

    def identity(self) -> tuple[Any, ...]:
        """Return what those models share, besides the types of their `columns`."""
        model = self.model
        classes = None if model.classes is None else (model.classes.dtype, model.classes.tolist())
        return type(self).__name__, classes, model.positive, *self._own_identity()

    def _own_identity(self) -> tuple[Any, ...]:
        return self.model.link, self.model.exposure, self.model.offset

    def columns(self) -> list[Column]:
        """Return the columns that it reads besides the terms'."""
        names = self.model.exposure, self.model.offset
        return [column for column in self.model.columns if column.name in names]

    def numbers(self) -> tuple[Numbers, Numbers, Numbers]:
        """Return the start of the model's sums, its weights, and the constants of its outputs."""
        model = self.model
        weights = tuple(weight for term in model.terms for weight in term.weights)
        return model.intercept, weights, self._constants()

    def _constants(self) -> Numbers:
        model = self.model
        limits = model.floor, model.ceiling, model.threshold
        return tuple(math.nan if limit is None else limit for limit in limits)

    def run(self, scorer: Any, source: Any, start: Floats, weights: Floats) -> Any:
        """Return the kernel's answer for one model's rows."""
        return scorer.sum(source, start, weights)

    def outputs(self, sums: Any, constants: Constants, X: Any, times: Any) -> Outputs:
        """Return the outputs of some rows. The sums are used up."""
        without_times(times)
        model = self.model
        scores = sums if model.offset is None else sums + model.offset_of(X)
        family = replace(model, floor=None, ceiling=None, threshold=None).family
        if model.classes is None:
            means = family.means(scores, model.exposure_of(X))
            floor, ceiling = map(constants.at, (0, 1))
            means = np.where(means < floor, floor, means)
            return Outputs(np.where(means > ceiling, ceiling, means))
        predicted, probabilities = family.predict(scores.copy(), None), family.means(scores, None)
        thresholds = constants.at(2)
        if len(rows := np.flatnonzero(~np.isnan(thresholds))):
            is_positive = probabilities[rows, model.positive] >= thresholds[rows]
            predicted[rows] = model.classes.take(is_positive == model.positive)
        return Outputs(predicted, model.classes, probabilities)

    def horizon(self, constants: Numbers) -> float | None:
        """Return the time to which a model with these constants gives survival by default."""
        return None


class _CardHead(Head):
    """Scorecards, whose sums are points."""

    def numbers(self) -> tuple[Numbers, Numbers, Numbers]:
        model = self.model
        scale = model.intercept[0], model.step, model.base
        return (model.base,), model.term_points, (*self._constants(), *scale)

    def outputs(self, sums: Any, constants: Constants, X: Any, times: Any) -> Outputs:
        points = sums[:, 0].astype(np.int64)
        intercept, step, base = map(constants.at, (3, 4, 5))
        scores = intercept + step * (points - base)
        outputs = super().outputs(scores[:, None], constants, X, times)
        return replace(outputs, further={"points": points})


class _SurvivalHead(Head):
    """Proportional hazards, each model with its own baseline."""

    def _constants(self) -> Numbers:
        model = self.model
        return *super()._constants(), model.horizon, *chain.from_iterable(model.baseline)

    def horizon(self, constants: Numbers) -> float:
        return constants[3]

    def outputs(self, sums: Any, constants: Constants, X: Any, times: Any) -> Outputs:
        outputs = super().outputs(sums, constants, X, None)
        if not times:
            return outputs
        wanted = np.array([*times.values()])
        baselines = [np.reshape(own[4:], (-1, 2)) for own in constants.by_model]
        warn_if_past(min((own[-1, 0] for own in baselines), default=math.inf), wanted)
        hazards = np.reshape([hazard_at(own, wanted) for own in baselines], (-1, len(wanted)))
        survival = survival_of(outputs.predicted, np.repeat(hazards, constants.counts, axis=0))
        return replace(outputs, further=dict(zip(times, survival.T, strict=True)))


class _ListHead(Head):
    """Rule lists, for which the kernel gives the deciding rule."""

    def _own_identity(self) -> tuple[Any, ...]:
        return ()

    def columns(self) -> list[Column]:
        return []

    def numbers(self) -> tuple[Numbers, Numbers, Numbers]:
        rules = self.model.rules
        return (), (), tuple(number for own in rules for number in (own.class_index, *own.shares))

    def run(self, scorer: Any, source: Any, start: Floats, weights: Floats) -> Any:
        return scorer.first(source)

    def outputs(self, sums: Any, constants: Constants, X: Any, times: Any) -> Outputs:
        without_times(times)
        classes = self.model.classes
        width = 1 + len(classes)
        given, *shares = (constants.at(sums * width + at) for at in range(width))
        return Outputs(classes.take(given.astype(np.intp)), classes, np.column_stack(shares))


@singledispatch
def head_of(model: Model) -> Head:
    """Return the head for a model's kind."""
    return Head(model)


head_of.register(Scorecard, _CardHead)
head_of.register(SurvivalEnsemble, _SurvivalHead)
head_of.register(RuleList, _ListHead)
