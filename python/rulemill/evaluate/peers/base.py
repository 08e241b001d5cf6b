"""What the peers share, and the peers that need no more than a coding of the table."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline
from sklearn.utils import ClassifierTags, RegressorTags, Tags
from sklearn.utils.metaestimators import available_if

from rulemill.evaluate.peers.coding import Coding, numbers_and_indicators
from rulemill.evaluate.rules import Rule, leaf_rules
from rulemill.model import Scorer
from rulemill.sr4fit.response import exposed_rows
from rulemill.table import Floats
from rulemill.table.lifetimes import events_and_times, is_lifetimes
from rulemill.training import read_training


class Peer(BaseEstimator, ABC):
    """Another library's estimator, given the table as numbers and the classes as 0, 1, ...

    Parameters
    ----------
    estimator : estimator
        It is cloned, never fitted itself.
    regression : bool, default=False
    coding : callable, optional
        Chooses the matrix's columns from the training rows. By default numbers stay, with
        medians for missing values, and categories are one-hot.
    """

    def __init__(
        self, estimator: Any, *, regression: bool = False, coding: Coding = numbers_and_indicators
    ) -> None:
        self.estimator = estimator
        self.regression = regression
        self.coding = coding

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if self.regression:
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        else:
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        """Learn the coding, then fit the estimator."""
        training = read_training(X, y, task="regression" if self.regression else "classification")
        self.inputs_ = self.coding(training)
        self.columns_, self.named_ = training.table.columns, training.table.named
        self.classes_: Any = training.classes
        self._learn(self._encode(training.table), training.y)
        return self

    @abstractmethod
    def predict(self, X: Any) -> NDArray[Any]:
        """Return each row's class or value."""

    @abstractmethod
    def rules(self) -> list[Rule] | None:
        """Return the rules, on the table's own columns, or None for a model without any."""

    @abstractmethod
    def _learn(self, matrix: Any, y: NDArray[Any]) -> None: ...

    def _encode(self, X: Any) -> Any:
        return Scorer(self.inputs_, self.columns_, self.named_).values(X)


class Plain(Peer):
    """An estimator that needs only the coding. A decision tree's leaves are its rules."""

    def _learn(self, matrix: Floats, y: NDArray[Any]) -> None:
        self.estimator_ = clone(self.estimator).fit(matrix, y)

    def predict(self, X: Any) -> NDArray[Any]:
        """Return each row's class or value."""
        predicted = self.estimator_.predict(self._encode(X))
        return predicted if self.regression else self.classes_[predicted]

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))
    def predict_proba(self, X: Any) -> Floats:
        """Return probabilities in the order of ``classes_``."""
        return self.estimator_.predict_proba(self._encode(X))

    @available_if(lambda self: hasattr(self.estimator, "decision_function"))
    def decision_function(self, X: Any) -> Floats:
        """Return scores in the order of ``classes_``; with two classes, the second's alone."""
        return self.estimator_.decision_function(self._encode(X))

    def rules(self) -> list[Rule] | None:
        """Return a decision tree's leaves, or None for any other model."""
        is_tree = hasattr(self.estimator_, "tree_")
        return leaf_rules(self.estimator_, self.inputs_) if is_tree else None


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
        self.inputs_ = [term for term in self.coding(training) if term.label != self.exposure]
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
