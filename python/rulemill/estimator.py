"""What the estimators share: scikit-learn's conventions around a fitted `model_`."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, ClassVar, Self, TypeVar, dataclass_transform

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from rulemill._checks import check_integer, count_threads
from rulemill.errors import InputError, Parameter, warn
from rulemill.imitation import Imitator
from rulemill.measures.estimands import Estimand
from rulemill.model import Model
from rulemill.model.threshold import read_threshold
from rulemill.table import Floats
from rulemill.table.sources import is_records, is_sparse
from rulemill.table.vectors import match_labels, read_vector

_Estimator = TypeVar("_Estimator")


@dataclass_transform(kw_only_default=True, eq_default=False)
def with_parameters(estimator: type[_Estimator]) -> type[_Estimator]:
    """Give an estimator the `__init__` that scikit-learn expects, from its annotated defaults."""
    return dataclass(kw_only=True, repr=False, eq=False)(estimator)


class TableEstimator(BaseEstimator):
    """An estimator that takes whatever `read_table` does."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        tags.input_tags.string = True
        return tags


class RuleEstimator(Imitator, TableEstimator):
    """An estimator whose whole result is `model_`."""

    _tuning: ClassVar[dict[str, float]] = {}
    """Changes to the kernels' tuned numbers, for `benches/ablations.py`."""

    # Under metadata routing, groups that are meant for a splitter reach the fit too.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    model_: Model
    n_jobs: int | None
    min_rows: float | None
    random_state: Any

    def predict(self, X: Any) -> NDArray[Any]:
        """Return each row's most probable class, or its predicted value.

        Parameters
        ----------
        X : data frame, array or sparse matrix
            A frame's columns are matched by name, and an array's by position.

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        return self._model_for(X).predict(X)

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of the terms' importance."""
        return self._fitted_model().column_importances()

    def _check_parameters(self) -> None:
        """Refuse settings that no data could be fitted with. It may draw from `random_state`."""

    def _fit_sizes(self, sizes: Sequence[int], *data: Any) -> list[Self]:
        """Return a fitted copy for each of some rising values of `max_terms`."""
        return [copy(self).set_params(max_terms=size).fit(*data) for size in sizes]

    def _to_read(self, X: Any) -> Any:
        """Return `X` as `fit` would have it typed."""
        return X

    def _is_one_kernel(self) -> bool:
        """Return whether `fit` is just `_prepare`, one call that a pool can make, and `_finish`."""
        return False

    def _fitted_model(self) -> Any:
        if not hasattr(self, "model_"):
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet; call fit first")
        return self.model_

    def _model_for(self, X: Any) -> Any:
        """Return the fitted model, with scikit-learn's warning if `X` has lost its names."""
        if hasattr(self, "feature_names_in_") and (
            (isinstance(X, np.ndarray | list) and not is_records(X)) or is_sparse(X)
        ):
            warn(
                f"X does not have valid feature names, but {type(self).__name__} was fitted with "
                "feature names; its columns are taken in the order of training"
            )
        return self._fitted_model()

    def _adopt(self, model: Model, has_text_names: bool = True, **fitted: Any) -> None:
        """Replace every fitted attribute at once. `fit` ends with this, so it never half fits."""
        fitted.update(model_=model, n_features_in_=len(model.columns))
        if model.classes is not None:
            fitted["classes_"] = model.classes
        if model.named and has_text_names:
            fitted["feature_names_in_"] = np.array(
                [column.name for column in model.columns], object
            )
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        self.__dict__.update(fitted)

    def _estimand(self) -> Estimand:
        """Return what it predicts, if that is a number."""
        return Estimand()

    def _threads(self) -> int:
        return count_threads(self.n_jobs)

    def _refuse_idle(self, why: str, *names: str) -> None:
        """Refuse a parameter that is set, but that other settings leave nothing to do."""
        for name in names:
            if getattr(self, name) != getattr(type(self), name):
                raise InputError(Parameter(name), f" does nothing {why}; leave it at its default")

    def _min_rows(self) -> int | None:
        return None if self.min_rows is None else check_integer("min_rows", self.min_rows, 1, 2**62)

    def _seed(self) -> int:
        state = self.random_state
        if isinstance(state, np.random.RandomState):
            return int(state.randint(2**31))
        if state is None or isinstance(state, np.random.Generator):
            return int(np.random.default_rng(state).integers(2**31))
        return check_integer("random_state", state, 0, 2**32 - 1)


class RuleClassifier(ClassifierMixin, RuleEstimator):
    """An estimator whose `model_` predicts classes."""

    threshold: float | None
    costs: Any

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.threshold is not None or self.costs is not None:
            two_classes = SimpleNamespace(classes=(0, 1), class_weights=None)
            read_threshold(two_classes, self.threshold, self.costs)

    def _adopt(self, model: Model, has_text_names: bool = True, **fitted: Any) -> None:
        if self.threshold is not None or self.costs is not None:
            model = model.with_threshold(self.threshold, costs=self.costs)
        super()._adopt(model, has_text_names, **fitted)

    def decision_function(self, X: Any) -> Floats:
        """Return the log-odds of the second class or, of more than two, a score for each.

        Parameters
        ----------
        X : data frame, array or sparse matrix

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_classes)
            It follows `classes_`, as scikit-learn's metrics expect, whatever `pos_label` is.
        """
        scores = self._model_for(X).class_scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict_proba(self, X: Any) -> Floats:
        """Return each class's probability.

        Parameters
        ----------
        X : data frame, array or sparse matrix

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            In the order of `classes_`.
        """
        return self._model_for(X).predict_proba(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of rows whose class is predicted correctly.

        Parameters
        ----------
        X : data frame, array or sparse matrix
        y : array-like of shape (n_rows,)
            Labels of any type that `fit` takes.
        sample_weight : array-like of shape (n_rows,), optional
        """
        predicted, classes = self.predict(X), self._fitted_model().classes
        actual = match_labels(read_vector(y, "the target y", len(predicted)), classes)
        return float(np.average(actual == match_labels(predicted, classes), weights=sample_weight))
