"""SR4-Fit for the time to an event."""

from dataclasses import replace
from typing import Any

from sklearn.utils import Tags

from rulemill._checks import check_number
from rulemill.estimator import with_parameters
from rulemill.measures.estimands import Estimand, Hazard
from rulemill.model import RuleEnsemble
from rulemill.sr4fit.base import SR4Fit
from rulemill.sr4fit.baseline import with_baseline
from rulemill.sr4fit.docs import with_shared_docs
from rulemill.sr4fit.outcomes import with_outcomes
from rulemill.sr4fit.response import Response, hazard_response
from rulemill.table import Floats
from rulemill.table.categories import category_name
from rulemill.training import Training, read_training


@with_shared_docs
@with_parameters
class SR4FitSurvival(SR4Fit):
    """A few rules whose hazard ratios multiply, by Cox's partial likelihood with Efron's ties.

    `y` is a structured array or a frame of two columns: whether the event happened, and the time
    until that or until censoring. `predict` gives the logarithm of the hazard ratio, so higher is
    sooner, and `score` is Harrell's concordance.

    Parameters
    ----------
    horizon : float, optional
        The time to which each rule's survival is printed, and exports give it by default. If None,
        a round time near the middle of follow-up.
    pos_label : label, optional
        The value of the event's column that means the event, such as "Dead" or 2. Booleans, 0 and
        1, and yes and no need none, unless the column's name speaks of censoring.
    (sr4fit)
    (search)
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

    def _estimand(self) -> Estimand:
        return Hazard(pos_label=self.pos_label)

    def _read(self, X: Any, y: Any, sample_weight: Any) -> Training:
        if self.horizon is not None:
            check_number("horizon", self.horizon, 0, above=True)
        options = {"categorical_features": self.categorical_features, "pos_label": self.pos_label}
        return read_training(X, y, sample_weight, task="survival", **options)

    def _response(self, training: Training, loss: str | None = None) -> Response:
        return hazard_response(training)

    def _finish(self, model: RuleEnsemble, training: Training) -> RuleEnsemble:
        horizon = None if self.horizon is None else float(self.horizon)
        label = None if self.pos_label is None else category_name(self.pos_label)
        model = replace(with_baseline(model, training, horizon), event_label=label)
        return with_outcomes(model, training)
