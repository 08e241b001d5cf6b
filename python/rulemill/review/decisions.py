"""How well a model of two classes ranks and serves decisions, as lenders and clinicians ask."""

import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.metrics import auc, roc_curve

from rulemill import _core
from rulemill.model import Model
from rulemill.review.performance import like_groups
from rulemill.sr4fit.response import Response
from rulemill.table import Floats, Table

LARGEST_LOG_ODDS = 30.0


class Risks(NamedTuple):
    """Each row's probability of the positive class, and whether it had that class."""

    predicted: Floats
    happened: NDArray[np.bool_]

    @classmethod
    def of(cls, model: Model, table: Table, target: NDArray[Any] | None) -> "Risks | None":
        """Return those of some rows, if the model has two classes and the rows have both."""
        if model.classes is None or len(model.classes) != 2 or target is None:
            return None
        happened = target == model.positive
        risks = cls(model.predict_proba(table)[:, model.positive], happened)
        return risks if 0 < happened.sum() < len(happened) else None


def ranking_measures(risks: Risks) -> dict[str, float]:
    """Return the Gini coefficient, the Kolmogorov-Smirnov statistic and the calibration slope."""
    false, true, _ = roc_curve(risks.happened, risks.predicted)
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
    response = Response("logistic", risks.happened.astype(float), None)
    (weights, *_), summaries = _core.unpenalized(
        [odds], [line], response, np.zeros(len(odds), np.uintp)
    )
    return float(weights[1] / summaries[0][2])


def gains(risks: Risks) -> pd.DataFrame:
    """Return groups from the highest risk down, and what taking all so far would catch."""
    groups = like_groups(risks.predicted)[::-1]
    rows = np.array([len(group) for group in groups])
    cases = np.array([risks.happened[group].sum() for group in groups])
    taken, caught = rows.cumsum() / rows.sum(), cases.cumsum() / cases.sum()
    predicted = [risks.predicted[group].mean() for group in groups]
    columns = {"rows": rows, "predicted": predicted, "observed": cases / rows}
    return pd.DataFrame(columns | {"taken": taken, "caught": caught, "lift": caught / taken})


def decision_curve(risks: Risks) -> pd.DataFrame:
    """Return the net benefit (Vickers and Elkin) of acting on the model, and on every row."""
    share = risks.happened.mean()
    thresholds = np.linspace(0, min(0.95, max(np.quantile(risks.predicted, 0.99), 2 * share)), 61)
    cases, others = (np.sort(risks.predicted[it]) for it in (risks.happened, ~risks.happened))
    true, false = (
        (len(it) - it.searchsorted(thresholds)) / len(risks.happened) for it in (cases, others)
    )
    harm = thresholds / (1 - thresholds)
    benefits = {"model": true - harm * false, "all": share - harm * (1 - share)}
    return pd.DataFrame({"threshold": thresholds, **benefits})
