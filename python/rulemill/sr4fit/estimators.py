"""The SR4-Fit classifier and regressor."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from rulemill._checks import check_choice, check_number
from rulemill._frozen import amended
from rulemill.errors import InputError, Parameter
from rulemill.estimator import RuleClassifier, with_parameters
from rulemill.measures.estimands import Estimand, estimand_for
from rulemill.model import RuleEnsemble
from rulemill.problem import Response
from rulemill.sr4fit.base import SR4Fit
from rulemill.sr4fit.docs import with_shared_docs
from rulemill.sr4fit.response import (
    RATE_LOSSES,
    REGRESSION_LOSSES,
    WIDEST_LOG_OFFSET,
    class_response,
    exposed_rows,
    number_response,
)
from rulemill.sr4fit.settings import Settings
from rulemill.training import Training, read_training


@with_shared_docs
@with_parameters
class SR4FitClassifier(RuleClassifier, SR4Fit):
    """A few weighted rules that give the log-odds of a class, or a score for each of many.

    Parameters
    ----------
    (classes)
    offset : str or int, optional
        A column of `X`, without missing values, that is added to the log-odds of `pos_label`. Use
        it to correct an existing score.
    (sr4fit)
    (search)
    classes_ : ndarray

    (notes)
    """

    class_weight: Mapping[Any, float] | Literal["balanced"] | None = None
    pos_label: Any = None
    threshold: float | None = None
    costs: Sequence[float] | None = None
    offset: str | int | None = None

    def _read(self, X: Any, y: Any, sample_weight: Any, groups: Any = None) -> Training:
        return read_training(
            X,
            y,
            sample_weight,
            groups,
            task="classification",
            class_weight=self.class_weight,
            pos_label=self.pos_label,
            categorical_features=self.categorical_features,
        ).with_roles(offset=self.offset)

    def _response(self, training: Training, old: RuleEnsemble | None = None) -> Response:
        return class_response(training)


@with_shared_docs
@with_parameters
class SR4FitRegressor(RegressorMixin, SR4Fit):
    """A few weighted rules whose sum, or whose product, predicts a number.

    Parameters
    ----------
    loss : {"auto", "squared_error", "huber", "quantile", "poisson", "gamma", "tweedie"}
        Terms multiply under the Poisson, gamma and Tweedie losses, and add under the others.

        The default, "auto", fits squared error. If the target is never negative and the errors grow
        with the prediction, it also tries the Poisson loss, and keeps that if it fits clearly
        better. That model is capped at the largest training target, because a new row can combine
        factors that never occurred together. The printout states any limit that a row could reach.
        Name either loss to avoid the limits and the second fit.

        "huber" turns from squared to absolute error at 1.345 robust standard deviations, which are
        measured without the rows that tie with the median, such as zero claims.

        Under "auto", "huber" and "quantile", a target that is never negative gets no negative
        predictions. Under the last two, the model is just the median or quantile unless its terms
        lower the absolute or pinball loss in training.

        The default, "auto", fits squared error. If the target is never negative and the errors grow
        with the prediction, it also tries the Poisson loss, and keeps that if it fits clearly
        better. That model is capped at the largest training target, because a new row can combine
        factors that never occurred together. Name either loss to avoid the limits and the second
        fit.

        "huber" turns from squared to absolute error at 1.345 robust standard deviations, which are
        measured without the rows that tie with the median, such as zero claims.

        Under "auto", "huber" and "quantile", a target that is never negative gets no negative
        predictions. Under the last two, the model is just the median or quantile unless its terms
        lower the absolute or pinball loss in training.
    power : float, default=1.5
        The power of the Tweedie loss, from 1 (Poisson) to 2 (gamma).
    quantile : float, default=0.5
        The share of rows that the quantile loss's predictions are to cover. For n rows the pinball
        loss is smoothed over a width of ``s / n^(1/3)``, where s is the errors' robust standard
        deviation, or their spread near the quantile if that is wider. The intercept is then set to
        give this coverage on new rows.
    exposure : str or int, optional
        The column of `X` that holds each row's time or size. The terms then model the rate, by
        default under the Poisson loss. Each row is weighted by its exposure, and `predict`
        multiplies the rate by it.
    offset : str or int, optional
        A column of `X`, without missing values, that is added to the score. Where terms multiply it
        must be a logarithm. With ``loss="auto"`` and no exposure it is added to the prediction, and
        if it would fit better as a logarithm, `fit` raises an error that asks you to name the loss.
    (sr4fit)
    (search)

    (notes)
    """

    loss: str = "auto"
    power: float = 1.5
    quantile: float = 0.5
    exposure: str | int | None = None
    offset: str | int | None = None

    score = SR4Fit.score

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.loss in RATE_LOSSES
        return tags

    def _read(self, X: Any, y: Any, sample_weight: Any, groups: Any = None) -> Training:
        self._loss()  # A mistyped loss is refused before the table is read.
        options = {"categorical_features": self.categorical_features}
        training = read_training(X, y, sample_weight, groups, task="regression", **options)
        training = exposed_rows(training.with_roles(exposure=self.exposure, offset=self.offset))
        if self.loss == "auto" and self.exposure is None and self.method == "refined":
            _check_offset_adds(training)
        return training

    def _loss(self) -> str:
        check_choice("loss", self.loss, ("auto", *REGRESSION_LOSSES))
        usual = "squared_error" if self.exposure is None else "poisson"
        return usual if self.loss == "auto" else self.loss

    def _loss_parameter(self) -> float | None:
        for name, loss in (("power", "tweedie"), ("quantile", "quantile")):
            if self.loss != loss:
                self._refuse_idle(f"outside the {loss} loss", name)
        if self.loss == "quantile":
            return check_number("quantile", self.quantile, 1e-4, 1 - 1e-4)
        return check_number("power", self.power, 1, 2) if self.loss == "tweedie" else None

    def _estimand(self) -> Estimand:
        return estimand_for(self._loss(), self._loss_parameter())

    def _settings(self) -> Settings:
        # A target that is set against a column has no range of its own to keep.
        is_plain = self.method == "refined" and self.exposure is None and self.offset is None
        return amended(
            super()._settings(),
            keeps_range=is_plain and self.loss in ("auto", "huber", "quantile"),
            chooses_link=self.loss == "auto" and self.start_from is None,
        )

    def _response(self, training: Training, old: RuleEnsemble | None = None) -> Response:
        # A retrained model keeps its form, or it could keep none of its weights' meanings.
        multiplies = self.loss == "auto" and old is not None and old.link == "log"
        multiplies = multiplies and self.offset is None and training.y.min() >= 0
        return number_response(
            training, "poisson" if multiplies else self._loss(), self._loss_parameter()
        )


def _check_offset_adds(training: Training) -> None:
    """Ask for the loss where an offset could as well be the logarithm of an exposure."""
    y, offsets = training.y, training.offsets
    if offsets is None or y.min() < 0 or not 0 < np.ptp(offsets) <= WIDEST_LOG_OFFSET:
        return
    rates = np.exp(offsets - offsets.max())
    # Both are fitted by least absolute deviations, so that outliers cost them alike.
    factor = np.quantile(y / rates, 0.5, weights=rates, method="inverted_cdf")
    if np.abs(y - factor * rates).sum() < np.abs(y - offsets - np.median(y - offsets)).sum():
        raise InputError(
            f"the offset {training.offset!r} fits the target better as a logarithm than added to "
            "it; set ",
            Parameter("loss"),
            " to 'poisson', 'gamma' or 'tweedie' if it is one, or to 'squared_error' to add it",
        )
