"""What `validate` asks of each kind of model, and how it measures the answers."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from rulemill.measures.estimands import Predictions, exposures
from rulemill.measures.metrics import LEAST_PROBABILITY
from rulemill.measures.ranking import as_times
from rulemill.measures.survival import brier_losses
from rulemill.measures.validation import Data
from rulemill.review.performance import Risks, calibration_slope
from rulemill.table import Floats
from rulemill.table.counts import RowWeights
from rulemill.table.lifetimes import signed_times
from rulemill.table.splits import Rows
from rulemill.table.vectors import match_labels


class Judge(ABC):
    """Measures a model of some data, or any of those that were fitted on parts of it.

    Attributes
    ----------
    ranking_name : str
        The measure of how the outputs rank the rows, if there is one.
    rankings : list of (ndarray, float)
        For each of the first outputs, the signed times that it is to rank, and its weight.
    """

    ranking_name = ""

    def __init__(self, estimator: Any, data: Data, weights: Floats) -> None:
        self.estimator, self.data, self.weights = estimator, data, weights
        self.rankings: list[tuple[Floats, float]] = []

    @abstractmethod
    def outputs(self, model: Any, rows: Rows) -> Floats:
        """Return what a model says of some rows, of shape (n_rows, n_outputs)."""

    @abstractmethod
    def measures(self, rows: Rows, outputs: Floats) -> dict[str, float]:
        """Return the measures of outputs that may be pooled from several models."""


class NumberJudge(Judge):
    """The measures that go with the loss."""

    def outputs(self, model: Any, rows: Rows) -> Floats:
        X = self.data.X.take(rows)
        return np.column_stack([model.predict(X), exposures(model, X, len(rows))])

    def measures(self, rows: Rows, outputs: Floats) -> dict[str, float]:
        estimand = self.estimator._estimand()
        predicted, exposure = outputs.T
        found = estimand.measures(
            Predictions(self.data.y[rows], predicted, exposure, self.weights[rows])
        )
        return {estimand.criterion: found[estimand.criterion]} | found


class ClassJudge(Judge):
    """AUC, accuracy and log loss; of two classes, also the Brier score and calibration slope."""

    ranking_name = "auc"

    def __init__(self, estimator: Any, data: Data, weights: Floats) -> None:
        super().__init__(estimator, data, weights)
        totals = np.bincount(data.strata, weights)
        self._is_binary = len(totals) == 2
        ranked = enumerate(totals[:1] if self._is_binary else totals)
        self.rankings = [(as_times(data.strata == at), total) for at, total in ranked]

    def outputs(self, model: Any, rows: Rows) -> Floats:
        """Return each class's probability, and then the class that is predicted."""
        X, classes = self.data.X.take(rows), self.data.classes
        assert classes is not None
        outputs = np.zeros((len(rows), len(classes) + 1))
        outputs[:, match_labels(model.classes, classes)] = model.predict_proba(X)
        outputs[:, -1] = match_labels(model.predict(X), classes)
        return outputs

    def measures(self, rows: Rows, outputs: Floats) -> dict[str, float]:
        truth, weights = self.data.strata[rows], RowWeights.sampling(self.weights[rows])
        own = outputs[np.arange(len(rows)), truth]
        found = {
            "accuracy": weights.mean(outputs[:, -1] == truth),
            "log_loss": -weights.mean(np.log(own.clip(LEAST_PROBABILITY))),
        }
        if self._is_binary:
            slope = calibration_slope(Risks(outputs[:, 1], truth == 1, weights))
            found |= {"brier": weights.mean((1 - own) ** 2), "slope": slope}
        return found


class SurvivalJudge(Judge):
    """Harrell's concordance, and the Brier score at the horizon of the model of all the rows."""

    ranking_name = "concordance"

    def __init__(self, estimator: Any, data: Data, weights: Floats) -> None:
        super().__init__(estimator, data, weights)
        self.rankings, self._horizon = [(signed_times(data.y), 1.0)], estimator.model_.horizon
        # A row's loss is its weight against censoring, times its squared error.
        either = np.repeat([[0.0], [1.0]], data.n_rows, axis=1)
        self._if_none, self._if_all = brier_losses(data.y, either, self._horizon, weights)

    def outputs(self, model: Any, rows: Rows) -> Floats:
        X = self.data.X.take(rows)
        return np.column_stack([model.predict(X), model.predict_survival(X, self._horizon)])

    def measures(self, rows: Rows, outputs: Floats) -> dict[str, float]:
        survivals = outputs[:, 1]
        losses = self._if_none[rows] * (1 - survivals) ** 2 + self._if_all[rows] * survivals**2
        return {"brier": float(np.average(losses, weights=self.weights[rows]))}


JUDGES: dict[str, type[Judge]] = {
    "numbers": NumberJudge,
    "classes": ClassJudge,
    "survival": SurvivalJudge,
}
"""By the `kind` of a model's family."""
