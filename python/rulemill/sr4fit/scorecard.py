"""The estimator of scorecards: the bedside score, and the credit scorecard."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import Any, Literal

from sklearn.utils import Tags

from rulemill._checks import check_choice, check_integer, check_number
from rulemill._core import BEDSIDE_TERMS, CREDIT_TERMS
from rulemill.errors import InputError, Parameter
from rulemill.estimator import RuleClassifier, with_parameters
from rulemill.model import Model, RuleEnsemble
from rulemill.model.scorecard import CreditScale
from rulemill.problem import Response
from rulemill.sr4fit.base import RuleSearch
from rulemill.sr4fit.docs import with_shared_docs
from rulemill.sr4fit.response import class_response
from rulemill.sr4fit.settings import Settings, read_settings
from rulemill.table import spell
from rulemill.training import Training, read_training

USUAL_SCALE = {"pdo": 20.0, "odds": 50.0, "points": 600.0}


@with_shared_docs
@with_parameters
class ScorecardClassifier(RuleClassifier, RuleSearch):
    """A few rules with whole points, whose total gives the probability of one of two classes.

    By default it is a bedside score: small points, of which more make the positive class likelier.
    Any of `pdo`, `odds` and `points` makes it a credit scorecard: bins for each column, and more
    points are safer. That needs `pos_label` to name the bad outcome, unless it is 1 or true.
    Its `model_` is a `Scorecard`.

    Parameters
    ----------
    max_terms : int, optional
        The most rules; by default 10, or on a credit scorecard 40 bins besides those of no points.
    max_points : int, default=5
        The most points of a bedside score's rule.
    pdo, odds, points : float, optional
        A total of `points` (600) means `odds` (50) to one against the positive class, and each
        `pdo` (20) more points double those odds.
    missing : {"fitted", "neutral"}, default="fitted"
        On a credit scorecard, whether a missing value earns points fitted to its own outcomes,
        or the average points of its column's observed values.
    (classes)
    (search)
    classes_ : ndarray
    """

    max_terms: int | None = None
    max_points: int = 5
    stability: float = 0.5
    pdo: float | None = None
    odds: float | None = None
    points: float | None = None
    missing: Literal["fitted", "neutral"] = "fitted"
    class_weight: Mapping[Any, float] | Literal["balanced"] | None = None
    pos_label: Any = None
    threshold: float | None = None
    costs: Sequence[float] | None = None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _read(self, X: Any, y: Any, sample_weight: Any, groups: Any = None) -> Training:
        options = {"class_weight": self.class_weight, "pos_label": self.pos_label}
        options["categorical_features"] = self.categorical_features
        training = read_training(X, y, sample_weight, groups, task="classification", **options)
        if training.classes is None or len(training.classes) > 2:
            raise ValueError(
                f"Only binary classification is supported by a scorecard, and the target "
                f"{training.target!r} has more than two classes"
            )
        labels = [spell(label) for label in training.classes]
        is_plain = [label.lower() for label in labels] in (["0", "1"], ["false", "true"])
        if self._scale() is not None and self.pos_label is None and not is_plain:
            raise InputError(
                "a credit scorecard gives the safest rows most points, so set ",
                Parameter("pos_label"),
                f" to the bad outcome of {training.target!r}: {labels[0]!r} or {labels[1]!r}",
            )
        if self.missing == "neutral":
            # A missing value then has its bin even where training had none.
            columns = tuple(replace(column, has_gaps=True) for column in training.table.columns)
            training = replace(training, table=replace(training.table, columns=columns))
        return training

    def _response(self, training: Training, old: RuleEnsemble | None = None) -> Response:
        return class_response(training)

    def _adopt(self, model: Model, has_text_names: bool = True, **fitted: Any) -> None:
        if self.max_terms is not None and len(model.terms) > self.max_terms:
            raise InputError(
                f"the required rules need {len(model.terms)} bins with points; raise ",
                Parameter("max_terms"),
            )
        super()._adopt(model, has_text_names, **fitted)

    def _scale(self) -> CreditScale | None:
        given = {name: it for name in USUAL_SCALE if (it := getattr(self, name)) is not None}
        check_choice("missing", self.missing, ("fitted", "neutral"))
        if not given:
            self._refuse_idle("on a bedside score, which has no bins", "missing")
            return None
        self._refuse_idle("on a credit scorecard, whose scale sets the points", "max_points")
        self._refuse_idle("on a credit scorecard, which has no interactions", "no_interactions")
        scale = USUAL_SCALE | given
        return CreditScale(
            check_number("pdo", scale["pdo"], 0.5, 1e4),
            check_number("odds", scale["odds"], 1e-9, 1e9),
            check_number("points", scale["points"], -1e6, 1e6),
        )

    def _settings(self) -> Settings:
        scale, budgeted = self._scale(), copy(self)
        if self.max_terms is None:
            budgeted.max_terms = BEDSIDE_TERMS if scale is None else CREDIT_TERMS
        settings = read_settings(budgeted)
        if scale is None:
            return replace(
                settings, max_points=check_integer("max_points", self.max_points, 1, 100)
            )
        return replace(
            settings,
            scale=scale,
            neutral_missing=self.missing == "neutral",
            max_conditions=min(settings.max_conditions, 2),
        )
