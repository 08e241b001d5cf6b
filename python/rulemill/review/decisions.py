"""How well a model of two classes ranks and serves decisions, as lenders and clinicians ask."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.metrics import auc, roc_curve

from rulemill import _core
from rulemill.model import Model
from rulemill.review.performance import like_groups
from rulemill.review.rows import Sample
from rulemill.sr4fit.response import Response
from rulemill.table import Floats
from rulemill.table.counts import RowWeights

LARGEST_LOG_ODDS = 30.0


class Risks(NamedTuple):
    """Each row's probability of the positive class, whether it had that class, and its weight."""

    predicted: Floats
    happened: NDArray[np.bool_]
    weights: RowWeights

    @classmethod
    def of(cls, model: Model, sample: Sample) -> "Risks | None":
        """Return those of some rows, if the model has two classes and the rows have both."""
        if not model.family.is_binary or sample.target is None:
            return None
        happened = sample.target == model.positive
        risks = cls(model.predict_proba(sample.used)[:, model.positive], happened, sample.weights)
        return risks if 0 < happened.sum() < len(happened) else None


def ranking_measures(risks: Risks) -> dict[str, float]:
    """Return the Gini coefficient, the Kolmogorov-Smirnov statistic and the calibration slope."""
    false, true, _ = roc_curve(risks.happened, risks.predicted, sample_weight=risks.weights.values)
    found = {"gini": 2 * auc(false, true) - 1, "ks": np.abs(true - false).max()}
    return {name: float(it) for name, it in found.items()} | {"slope": calibration_slope(risks)}


def calibration_slope(risks: Risks) -> float:
    """Return the slope of a logistic fit on the predicted log-odds: below 1 is overconfident."""
    with np.errstate(divide="ignore"):
        odds = np.log(risks.predicted) - np.log1p(-risks.predicted)
    odds = odds.clip(-LARGEST_LOG_ODDS, LARGEST_LOG_ODDS)
    cases, others = odds[risks.happened], odds[~risks.happened]
    if cases.min() >= others.max() or cases.max() <= others.min():
        return math.nan  # The classes do not overlap, so the fit has no maximum.
    line = _core.Term.linear(0, -LARGEST_LOG_ODDS, LARGEST_LOG_ODDS, 0.0)
    relative = risks.weights.values / risks.weights.values.mean()
    response = Response("logistic", risks.happened.astype(float), relative)
    (weights, *_), summaries = _core.unpenalized(
        [odds], [line], response, np.zeros(len(odds), np.uintp)
    )
    return float(weights[1] / summaries[0][2])


def gains(risks: Risks) -> pd.DataFrame:
    """Return groups from the highest risk down, and what taking all so far would catch."""
    groups = like_groups(risks.predicted, risks.weights)[::-1]
    sizes = np.array([own.total for _, own in groups])
    observed = np.array([own.mean(risks.happened[rows]) for rows, own in groups])
    taken, caught = (it.cumsum() / it.sum() for it in (sizes, sizes * observed))
    columns = {
        "rows": [own.n_rows for _, own in groups],
        "predicted": [own.mean(risks.predicted[rows]) for rows, own in groups],
        "observed": observed,
    }
    return pd.DataFrame(columns | {"taken": taken, "caught": caught, "lift": caught / taken})


def decision_curve(risks: Risks) -> pd.DataFrame:
    """Return the net benefit (Vickers and Elkin) of acting on the model, and on every row."""
    predicted, happened, weights = risks
    share = weights.mean(happened)
    thresholds = np.linspace(0, min(0.95, max(weights.quantile(predicted, 0.99), 2 * share)), 61)
    passed = thresholds.searchsorted(predicted, "right") - 1
    true, false = (
        np.bincount(passed, weights.values * it, len(thresholds))[::-1].cumsum()[::-1]
        / weights.total
        for it in (happened, ~happened)
    )
    harm = thresholds / (1 - thresholds)
    benefits = {"model": true - harm * false, "all": share - harm * (1 - share)}
    return pd.DataFrame({"threshold": thresholds, **benefits})
