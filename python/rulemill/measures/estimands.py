"""What a predicted number stands for under each loss, and so how it is measured and checked."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn import metrics

from rulemill.measures.intervals import (
    Estimate,
    mean_estimate,
    quantile_estimate,
    rate_estimate,
    share_estimate,
)
from rulemill.measures.metrics import regression_measures
from rulemill.measures.survival import concordance, kaplan_meier, survival_estimate
from rulemill.model import RuleEnsemble
from rulemill.table import Floats
from rulemill.table.counts import RowWeights
from rulemill.table.lifetimes import events_and_times, read_lifetimes
from rulemill.table.vectors import read_numbers, read_vector
from rulemill.training import read_weights

TWEEDIE_POWERS = {"poisson": 1.0, "gamma": 2.0}


class Predictions(NamedTuple):
    """Some rows' outcomes, what was predicted of them, and their exposures and weights."""

    y: NDArray[Any]
    predicted: Floats
    exposure: Floats
    weights: Floats | None = None

    def take(self, rows: NDArray[Any]) -> "Predictions":
        """Return some of the rows."""
        weights = None if self.weights is None else self.weights[rows]
        return Predictions(self.y[rows], self.predicted[rows], self.exposure[rows], weights)


@dataclass(frozen=True)
class Estimand:
    """The mean, as under squared error. Subclasses stand for the others.

    Attributes
    ----------
    criterion : str
        Which of its `measures` is its own. Higher is better.
    check_name : str
        What `check` gives, in words.
    is_absolute : bool
        Whether different models' predictions are on one scale, so that folds can be pooled.
    """

    criterion: ClassVar[str] = "r2"
    check_name: ClassVar[str] = "observed minus predicted"
    is_absolute: ClassVar[bool] = True

    @property
    def check_aim(self) -> float:
        """What `check` gives where predictions are right."""
        return 0.0

    def read(self, y: Any, n_rows: int) -> NDArray[Any]:
        """Return a user's target, checked."""
        return read_numbers(read_vector(y, "the target y", n_rows), "the target y")

    def strata(self, y: NDArray[Any]) -> NDArray[np.intp]:
        """Return the groups of rows whose shares a split should keep."""
        return np.zeros(len(y), np.intp)

    def measures(self, rows: Predictions) -> dict[str, float]:
        """Return how well the rows are predicted."""
        return regression_measures(rows.y, rows.predicted, rows.weights)

    def estimate(self, y: NDArray[Any], exposure: Floats, weights: RowWeights) -> Estimate:
        """Return its value for some rows, with an interval."""
        return mean_estimate(y, weights)

    def check(self, rows: Predictions, weights: RowWeights) -> Estimate:
        """Return a figure that shows bias in a group of rows."""
        return mean_estimate(rows.y - rows.predicted, weights)

    def outcome(self, y: NDArray[Any], weights: Floats | None) -> tuple[float, ...]:
        """Return what a rule records of its training rows, where that is not their mean."""
        raise NotImplementedError


@dataclass(frozen=True)
class Rate(Estimand):
    """The mean for each unit of exposure, whose variance goes with a `power` of it."""

    power: float
    criterion = "d2"
    check_name = "observed over predicted"

    @property
    def check_aim(self) -> float:
        return 1.0

    def measures(self, rows: Predictions) -> dict[str, float]:
        y, predicted, exposure, weights = rows.take(rows.exposure > 0)
        weights = np.ones(len(y)) if weights is None else weights
        if y.min(initial=1) < 0 or (self.power == 2 and not y.all()):
            least = "above zero" if self.power == 2 else "zero or more"
            raise ValueError(f"the target y must be {least}, as the model's loss is defined there")
        found = {"d2": math.nan, "balance": float(weights @ y / (weights @ predicted))}
        if y.any():
            rates = y / exposure, (predicted / exposure).clip(1e-300)
            options = {"sample_weight": weights * exposure, "power": self.power}
            found["d2"] = float(metrics.d2_tweedie_score(*rates, **options))
        return found

    def estimate(self, y: NDArray[Any], exposure: Floats, weights: RowWeights) -> Estimate:
        return rate_estimate(y, exposure, weights, are_counts=self.power == 1 and not (y % 1).any())

    def check(self, rows: Predictions, weights: RowWeights) -> Estimate:
        return self.estimate(rows.y, rows.predicted, weights)


@dataclass(frozen=True)
class Quantile(Estimand):
    """The value that a share `level` of rows do not pass."""

    level: float
    criterion = "d2"
    check_name = "share at or below the prediction"

    @property
    def check_aim(self) -> float:
        return self.level

    def measures(self, rows: Predictions) -> dict[str, float]:
        y, predicted, _, weights = rows
        d2 = metrics.d2_pinball_score(y, predicted, sample_weight=weights, alpha=self.level)
        return {"d2": float(d2), "coverage": float(np.average(y <= predicted, weights=weights))}

    def estimate(self, y: NDArray[Any], exposure: Floats, weights: RowWeights) -> Estimate:
        return quantile_estimate(y, self.level, weights)

    def check(self, rows: Predictions, weights: RowWeights) -> Estimate:
        return share_estimate(rows.y <= rows.predicted, weights)

    def outcome(self, y: NDArray[Any], weights: Floats | None) -> tuple[float, ...]:
        return (float(np.quantile(y, self.level, weights=weights, method="inverted_cdf")),)


@dataclass(frozen=True)
class Typical(Quantile):
    """Huber's centre. It is measured as the median is, which needs no scale."""

    level: float = 0.5
    check_name = "median of observed minus predicted"

    @property
    def check_aim(self) -> float:
        return 0.0

    def measures(self, rows: Predictions) -> dict[str, float]:
        error = np.average(np.abs(rows.y - rows.predicted), weights=rows.weights)
        return {"d2": super().measures(rows)["d2"], "mae": float(error)}

    def check(self, rows: Predictions, weights: RowWeights) -> Estimate:
        return quantile_estimate(rows.y - rows.predicted, self.level, weights)


@dataclass(frozen=True)
class Hazard(Estimand):
    """The logarithm of a hazard ratio. A group's outcome is its survival to the `horizon`."""

    horizon: float = math.nan
    pos_label: Any = None
    event: str | None = None
    criterion = "concordance"
    is_absolute = False

    def read(self, y: Any, n_rows: int) -> NDArray[Any]:
        return read_lifetimes(y, n_rows, self.pos_label, self.event)

    def strata(self, y: NDArray[Any]) -> NDArray[np.intp]:
        return events_and_times(y)[0].astype(np.intp)

    def measures(self, rows: Predictions) -> dict[str, float]:
        return {"concordance": concordance(rows.y, rows.predicted, rows.weights)}

    def estimate(self, y: NDArray[Any], exposure: Floats, weights: RowWeights) -> Estimate:
        return survival_estimate(y, self.horizon, weights)

    def outcome(self, y: NDArray[Any], weights: Floats | None) -> tuple[float, ...]:
        """Return the survival, or -1 if no row was followed that long, and the events."""
        share = np.nan_to_num(kaplan_meier(y, self.horizon, weights), nan=-1.0)
        return float(share), float(events_and_times(y)[0].sum())


def estimand_for(loss: str | None, parameter: float | None = None) -> Estimand:
    """Return what is predicted under a loss, given its power or level."""
    value = TWEEDIE_POWERS.get(loss or "", math.nan if parameter is None else parameter)
    kinds = dict.fromkeys([*TWEEDIE_POWERS, "tweedie"], Rate(value))
    others = {"quantile": Quantile(value), "huber": Typical()}
    return {**kinds, **others}.get(loss or "", Estimand())


def estimand_of(model: Any) -> Estimand:
    """Return what a model of numbers predicts."""
    if model.link_function.is_relative:
        return Hazard(model.horizon, model.event_label, model.event)
    loss = model.loss or ("poisson" if model.link == "log" else None)
    return estimand_for(loss, model.loss_parameter)


def predictions(model: RuleEnsemble, X: Any, y: Any, weights: Any = None) -> Predictions:
    """Return a model's predictions of some rows, beside their checked target and weights."""
    predicted = model.predict(X)
    weights = read_weights(weights, len(predicted))
    exposure = np.ones(len(predicted)) if model.exposure is None else model.exposure_of(X)
    return Predictions(estimand_of(model).read(y, len(predicted)), predicted, exposure, weights)
