"""What the peers share."""

from abc import ABC, abstractmethod
from typing import Any, Self

from numpy.typing import NDArray
from sklearn.base import BaseEstimator, clone
from sklearn.utils import ClassifierTags, RegressorTags, Tags
from sklearn.utils.metaestimators import available_if

from rulemill.evaluate.peers.coding import Coding, numbers_and_indicators
from rulemill.evaluate.rules import Rule, leaf_rules
from rulemill.model import Scorer
from rulemill.table import Floats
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
        medians in their gaps, and categories are one-hot.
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
