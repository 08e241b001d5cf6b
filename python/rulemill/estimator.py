"""What the estimators share: scikit-learn's conventions around a fitted `model_`."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np
from joblib import cpu_count
from joblib.parallel import get_active_backend
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from rulemill.errors import InputError, Parameter, warn
from rulemill.model import Model
from rulemill.table import Floats
from rulemill.table.sources import is_sparse
from rulemill.table.vectors import match_labels, read_vector


class TableEstimator(BaseEstimator):
    """An estimator that takes whatever `read_table` does."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        tags.input_tags.string = True
        return tags


class RuleEstimator(TableEstimator):
    """An estimator whose whole result is `model_`."""

    model_: Model
    n_jobs: int | None
    random_state: Any

    def predict(self, X: Any) -> NDArray[Any]:
        """Return each row's most probable class, or its predicted value.

        Parameters
        ----------
        X : data frame, array or sparse matrix
            A frame's columns go by name, an array's by position.

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        return self._model_for(X).predict(X)

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of the terms' importance."""
        return self._fitted_model().column_importances()

    def _fitted_model(self) -> Any:
        if not hasattr(self, "model_"):
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet; call fit first")
        return self.model_

    def _model_for(self, X: Any) -> Any:
        """Return the fitted model, with scikit-learn's warning if `X` has lost its names."""
        if hasattr(self, "feature_names_in_") and (
            isinstance(X, np.ndarray | list) or is_sparse(X)
        ):
            warn(
                f"X does not have valid feature names, but {type(self).__name__} was fitted with "
                "feature names; its columns are taken in the order of training"
            )
        return self._fitted_model()

    def _adopt(self, model: Model, **fitted: Any) -> None:
        """Replace every fitted attribute at once. `fit` ends with this, so it never half fits."""
        fitted.update(model_=model, n_features_in_=len(model.columns))
        if model.classes is not None:
            fitted["classes_"] = model.classes
        if model.named and not all(column.name.isdigit() for column in model.columns):
            fitted["feature_names_in_"] = np.array(
                [column.name for column in model.columns], object
            )
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        self.__dict__.update(fitted)

    def _threads(self) -> int:
        return count_threads(self.n_jobs)

    def _seed(self) -> int:
        state = self.random_state
        if isinstance(state, np.random.RandomState):
            return int(state.randint(2**31))
        if state is None or isinstance(state, np.random.Generator):
            return int(np.random.default_rng(state).integers(2**31))
        return check_integer("random_state", state, 0, 2**32 - 1)


class RuleClassifier(ClassifierMixin, RuleEstimator):
    """An estimator whose `model_` predicts classes."""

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
        """Return the share of rows whose class is predicted rightly.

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


def count_threads(n_jobs: Any) -> int:
    """Return the threads that `n_jobs` asks for. None leaves it to `joblib.parallel_config`."""
    if n_jobs is None:
        n_jobs = get_active_backend()[1] or 1
    if not _is_whole(n_jobs) or n_jobs == 0:
        raise InputError(
            Parameter("n_jobs"), f" must be a non-zero integer or None, not {n_jobs!r}"
        )
    return min(int(n_jobs), 256) if n_jobs > 0 else max(cpu_count() + 1 + int(n_jobs), 1)


def check_integer(name: str, value: Any, least: int, most: int) -> int:
    """Return a parameter as an int, or raise an error that gives its range."""
    if not _is_whole(value) or not least <= value <= most:
        raise InputError(
            Parameter(name), f" must be an integer from {least} to {most:,}, not {value!r}"
        )
    return int(value)


def check_number(
    name: str, value: Any, least: float, most: float = math.inf, *, above: bool = False
) -> float:
    """Return a parameter as a finite float of at least, or `above`, `least`."""
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    if not (math.isfinite(number) and least <= number <= most) or (above and number == least):
        limit = "" if most == math.inf else f" and at most {most:g}"
        bound = f"{'above' if above else 'of at least'} {least:g}{limit}"
        raise ValueError(f"{name} must be a finite number {bound}, not {value!r}")
    return number


def check_choice(name: str, value: Any, choices: tuple[Any, ...]) -> None:
    """Raise an error that lists the choices unless a parameter is one of them."""
    if not isinstance(value, str | bool | np.bool_ | None) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def _is_whole(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)
