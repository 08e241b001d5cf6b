"""SR4-Fit for the time to an event."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Tags

from rulemill._checks import check_number
from rulemill.estimator import with_parameters
from rulemill.measures.estimands import Estimand, Hazard
from rulemill.model import RuleEnsemble, SurvivalEnsemble
from rulemill.model.links import MOST_EXPONENT
from rulemill.problem import Response
from rulemill.sr4fit.base import SR4Fit
from rulemill.sr4fit.docs import with_shared_docs
from rulemill.sr4fit.response import hazard_response
from rulemill.sr4fit.settings import Settings
from rulemill.table import Floats
from rulemill.table.categories import category_name
from rulemill.training import Training, read_training


@dataclass(frozen=True, eq=False)
class SurvivalCurve:
    """One row's probability of lasting beyond a time, as a function of that time."""

    model: SurvivalEnsemble = field(repr=False)
    score: float

    def __call__(self, times: Any) -> Floats:
        """Return the survival to a time, or to each of several."""
        ratio = np.exp(np.clip(self.score, -MOST_EXPONENT / 2, MOST_EXPONENT / 2))
        return np.exp(-ratio * self.model.cumulative_hazard(times)).reshape(np.shape(times))[()]

    @property
    def x(self) -> Floats:
        """The baseline's times."""
        return np.array([time for time, _ in self.model.baseline])

    @property
    def y(self) -> Floats:
        """The survival to each of those."""
        return self(self.x)


@with_shared_docs
@with_parameters
class SR4FitSurvival(SR4Fit):
    """A few rules whose hazard ratios multiply, by Cox's partial likelihood with Efron's ties.

    `y` is a structured array or a frame of two columns in either order: whether the event happened,
    and the time until that or until censoring. Durations count days. `predict` gives the logarithm
    of the hazard ratio, so higher is sooner, and `score` is Harrell's concordance.

    Parameters
    ----------
    horizon : float, optional
        The time at which each rule's survival is printed, and at which exports give it by default.
        If None, a round time near the middle of follow-up.
    pos_label : label, optional
        The value that means the event, such as "Dead" or 2. Without it, true, 1 and yes mean the
        event. A column with a name such as "censored", "cens" or "CNSR" always needs it, because
        studies code such a column in both directions. Recode three or more outcomes as one event
        against the rest.
    (sr4fit)
    (search)

    (notes)
    """

    horizon: float | None = None
    pos_label: Any = None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def predict_survival(self, X: Any, times: Any) -> Floats:
        """Return the probability that each row lasts beyond each of some times.

        Parameters
        ----------
        X : data frame, array or sparse matrix
        times : float or array-like of shape (n_times,)

        Returns
        -------
        ndarray of shape (n_rows, n_times)
        """
        return self._model_for(X).predict_survival(X, times)

    def predict_survival_function(self, X: Any) -> NDArray[Any]:
        """Return each row's survival as a function of time, as scikit-survival's scorers ask.

        Parameters
        ----------
        X : data frame, array or sparse matrix

        Returns
        -------
        ndarray of SurvivalCurve, of shape (n_rows,)
        """
        model = self._model_for(X)
        return np.array([SurvivalCurve(model, score) for score in model.predict(X)], object)

    def _estimand(self) -> Estimand:
        return Hazard(pos_label=self.pos_label)

    def _read(self, X: Any, y: Any, sample_weight: Any, groups: Any = None) -> Training:
        options = {"categorical_features": self.categorical_features, "pos_label": self.pos_label}
        return read_training(X, y, sample_weight, groups, task="survival", **options)

    def _response(self, training: Training, old: RuleEnsemble | None = None) -> Response:
        return hazard_response(training)

    def _settings(self) -> Settings:
        horizon = (
            None if self.horizon is None else check_number("horizon", self.horizon, 0, above=True)
        )
        return replace(super()._settings(), horizon=horizon)

    def _model_fields(self) -> dict[str, Any]:
        return {"event_label": None if self.pos_label is None else category_name(self.pos_label)}
