"""What a prediction stands for under each loss, and so how it is measured and checked."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn import metrics

from rulemill.errors import warn
from rulemill.measures.intervals import (
    Estimate,
    mean_estimate,
    quantile_estimate,
    rate_estimate,
    share_estimate,
)
from rulemill.measures.metrics import classification_measures, regression_measures
from rulemill.measures.survival import concordance, kaplan_meier, survival_estimate
from rulemill.model import Model
from rulemill.model.family import LOSSES, Classes, Loss
from rulemill.table import UNSEEN, Floats, Table, spell
from rulemill.table.counts import RowWeights
from rulemill.table.lifetimes import events_and_times, read_lifetimes
from rulemill.table.vectors import match_labels, read_numbers, read_vector
from rulemill.training import read_weights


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


class Estimand:
    """The mean, as under squared error. Subclasses stand for the others.

    Attributes
    ----------
    criterion : str
        Which of its `measures` is its own. Higher is better.
    check_name : str
        What `check` gives, in words.
    check_aim : float or None
        What `check` gives where predictions are right; None if that is the prediction itself.
    is_absolute : bool
        Whether different models' predictions are on one scale, so that folds can be pooled.
    profile_names : tuple of str
        The columns that `profile` gives before its estimate.
    """

    criterion = "r2"
    check_name = "observed minus predicted"
    check_aim: float | None = 0.0
    is_absolute = True
    profile_names: tuple[str, ...] = ()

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

    def checked_rows(self, model: Any, X: Table, y: NDArray[Any]) -> Predictions:
        """Return the rows that `check` takes."""
        return predictions(model, X, y)

    def scores(self, model: Any, X: Table, y: NDArray[Any], weights: Floats) -> dict[str, float]:
        """Return a model's `measures` on some rows."""
        return self.measures(predictions(model, X, y, weights))

    def results(
        self, model: Any, X: Table, y: NDArray[Any], weights: RowWeights
    ) -> dict[str, float]:
        """Return the figures that a report gives for a subgroup."""
        rows = predictions(model, X, y, weights.values)
        found = self.measures(rows)
        return found | ({"bias": weights.mean(rows.y - rows.predicted)} if "r2" in found else {})

    def profile(
        self, shown: int, y: NDArray[Any], exposure: Floats, weights: RowWeights
    ) -> tuple[Any, ...]:
        """Return any `profile_names`, and then the estimate of a rule's `shown` outcome."""
        return self.estimate(y, exposure, weights)


@dataclass(frozen=True)
class Rate(Estimand):
    """The mean for each unit of exposure, whose variance goes with a `power` of it."""

    power: float
    criterion = "d2"
    check_name = "observed over predicted"
    check_aim = 1.0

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
    def check_aim(self) -> float:  # type: ignore[override]
        return self.level

    def measures(self, rows: Predictions) -> dict[str, float]:
        y, predicted, _, weights = rows
        d2 = metrics.d2_pinball_score(y, predicted, sample_weight=weights, alpha=self.level)
        return {"d2": float(d2), "coverage": float(np.average(y <= predicted, weights=weights))}

    def estimate(self, y: NDArray[Any], exposure: Floats, weights: RowWeights) -> Estimate:
        return quantile_estimate(y, self.level, weights)

    def check(self, rows: Predictions, weights: RowWeights) -> Estimate:
        return share_estimate(rows.y <= rows.predicted, weights)


@dataclass(frozen=True)
class Typical(Quantile):
    """Huber's centre. It is measured as the median is, which needs no scale."""

    check_name = "median of observed minus predicted"
    check_aim = 0.0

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
    profile_names = ("events",)

    def read(self, y: Any, n_rows: int) -> NDArray[Any]:
        return read_lifetimes(y, n_rows, self.pos_label, self.event)

    def strata(self, y: NDArray[Any]) -> NDArray[np.intp]:
        return events_and_times(y)[0].astype(np.intp)

    def measures(self, rows: Predictions) -> dict[str, float]:
        return {"concordance": concordance(rows.y, rows.predicted, rows.weights)}

    def estimate(self, y: NDArray[Any], exposure: Floats, weights: RowWeights) -> Estimate:
        return survival_estimate(y, self.horizon, weights)

    def results(
        self, model: Any, X: Table, y: NDArray[Any], weights: RowWeights
    ) -> dict[str, float]:
        observed = float(kaplan_meier(y, self.horizon, weights.values))
        predicted = weights.mean(model.predict_survival(X, self.horizon)[:, 0])
        return {"observed": observed, "predicted": predicted} | self.scores(
            model, X, y, weights.values
        )

    def profile(
        self, shown: int, y: NDArray[Any], exposure: Floats, weights: RowWeights
    ) -> tuple[Any, ...]:
        return int(weights.copies @ events_and_times(y)[0]), *self.estimate(y, exposure, weights)


@dataclass(frozen=True, eq=False)
class Shares(Estimand):
    """Each class's probability. A target is read as positions in the classes, `UNSEEN` if new."""

    family: Classes
    check_name = "observed share"
    profile_names = ("class",)
    check_aim = None

    def read(self, y: Any, n_rows: int) -> NDArray[Any]:
        values = read_vector(y, "the target y", n_rows)
        codes = match_labels(values, self.family.classes)
        if len(strange := values[codes == UNSEEN][:1].tolist()):
            known = [spell(label) for label in self.family.classes]
            problem = f"the target y holds {strange[0]!r}, but the model's classes are {known}"
            if (codes == UNSEEN).all():
                raise ValueError(problem)
            warn(f"{problem}; such rows count as none of them")
        return codes

    def check(self, rows: Predictions, weights: RowWeights) -> Estimate:
        return share_estimate(rows.y, weights)

    def checked_rows(self, model: Any, X: Table, y: NDArray[Any]) -> Predictions:
        """Return them for the positive class or, of over two, each row's most probable."""
        shares = model.predict_proba(X)
        chosen = self.family.positive if self.family.is_binary else shares.argmax(axis=1)
        return Predictions(y == chosen, shares[np.arange(len(y)), chosen], np.ones(len(y)))

    def scores(self, model: Any, X: Table, y: NDArray[Any], weights: Floats) -> dict[str, float]:
        decided, shares = match_labels(model.predict(X), model.classes), model.predict_proba(X)
        return classification_measures(y, decided, shares, range(shares.shape[1]), weights=weights)

    def results(
        self, model: Any, X: Table, y: NDArray[Any], weights: RowWeights
    ) -> dict[str, float]:
        scores = self.scores(model, X, y, weights.values)
        found = {"accuracy": scores["accuracy"]}
        if self.family.is_binary:
            observed, predicted, *_ = self.checked_rows(model, X, y)
            given = model.predict(X) == model.classes[model.positive]
            shares = {"observed": observed, "predicted": predicted, "given": given}
            found = {name: weights.mean(values) for name, values in shares.items()}
        return found | {"auc": scores.get("auc", math.nan)}

    def profile(
        self, shown: int, y: NDArray[Any], exposure: Floats, weights: RowWeights
    ) -> tuple[Any, ...]:
        return self.family.classes[shown], *share_estimate(y == shown, weights)


ESTIMANDS: dict[str, Callable[[Any], Estimand]] = {
    "mean": lambda _: Estimand(),
    "rate": Rate,
    "quantile": Quantile,
    "typical": Typical,
}
"""What a `Loss` may name. Each takes its power or level."""


def estimand_for(loss: str, parameter: float | None = None) -> Estimand:
    """Return what is predicted under a loss, given its power or level."""
    known = LOSSES.get(loss, Loss())
    return ESTIMANDS[known.estimand](known.fixed or parameter)


_OF_FAMILY: dict[str, Callable[[Any], Estimand]] = {
    "numbers": lambda family: estimand_for(family.loss, family.loss_parameter),
    "classes": Shares,
    "survival": lambda family: Hazard(family.horizon, family.event_label, family.event),
}


def estimand_of(model: Model) -> Estimand:
    """Return what a model predicts."""
    return _OF_FAMILY[model.family.kind](model.family)


def exposures(model: Model, X: Any, n_rows: int) -> Floats:
    """Return each row's exposure, which is one if the model has none."""
    return np.ones(n_rows) if (exposure := model.exposure_of(X)) is None else exposure


def predictions(model: Model, X: Any, y: Any, weights: Any = None) -> Predictions:
    """Return a model's predicted numbers for some rows, beside their checked target and weights."""
    n_rows = len(predicted := model.predict(X))
    weights, exposure = read_weights(weights, n_rows), exposures(model, X, n_rows)
    return Predictions(estimand_of(model).read(y, n_rows), predicted, exposure, weights)
