"""Peers for rates, quantiles and times to an event."""

from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from rulemill.evaluate.peers.base import Plain
from rulemill.evaluate.peers.coding import Coding, numbers_and_indicators
from rulemill.sr4fit.response import exposed_rows
from rulemill.table import Floats
from rulemill.table.lifetimes import events_and_times, is_lifetimes
from rulemill.training import read_training


class UnderLoss(Plain):
    """A regressor that is set to the table's loss.

    It is fitted to rates, weighted by any `exposure`, or to the ranks of times, negative where
    they were censored, as XGBoost takes them.
    """

    def __init__(
        self,
        estimator: Any,
        *,
        exposure: str | None = None,
        regression: bool = True,
        coding: Coding = numbers_and_indicators,
    ) -> None:
        super().__init__(estimator, regression=regression, coding=coding)
        self.exposure = exposure

    def fit(self, X: Any, y: Any) -> Self:
        """Learn the coding, then fit the estimator."""
        training = read_training(X, y, task="survival" if is_lifetimes(y) else "regression")
        training = exposed_rows(training.with_roles(exposure=self.exposure))
        self.inputs_ = [it for it in self.coding(training) if it.label != self.exposure]
        self.columns_, self.named_ = training.table.columns, training.table.named
        target, options = training.y, {}
        if is_lifetimes(target):
            events, times = events_and_times(target)
            target = np.where(events, 1, -1) * (np.unique(times, return_inverse=True)[1] + 1.0)
        elif (exposures := training.exposures) is not None:
            is_piped = isinstance(self.estimator, Pipeline)
            step = f"{self.estimator.steps[-1][0]}__" if is_piped else ""
            target, options = target / exposures, {f"{step}sample_weight": exposures}
        self.estimator_ = clone(self.estimator).fit(self._encode(training.table), target, **options)
        return self

    def predict(self, X: Any) -> Floats:
        """Return each row's value, times any exposure, or its relative risk."""
        predicted = self.estimator_.predict(self._encode(X)).astype(np.float64)
        return predicted if self.exposure is None else predicted * np.asarray(X[self.exposure])
