"""How well a model predicts some rows: scores, calibration, ranking and net benefit."""

import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.metrics import auc, roc_curve

from rulemill import _core
from rulemill.measures.estimands import estimand_of
from rulemill.measures.intervals import Estimate
from rulemill.measures.ranking import Ranking, as_times, pair_sums, share_interval
from rulemill.measures.survival import brier_losses, kaplan_meier, survival_estimate
from rulemill.model import Clipped, Model, SurvivalEnsemble
from rulemill.model.formatting import format_amount
from rulemill.problem import Response
from rulemill.review.rows import FEWEST_ROWS, Sample
from rulemill.table import Floats
from rulemill.table.counts import RowWeights
from rulemill.table.lifetimes import events_and_times, signed_times

MOST_GROUPS = 10
GROUP_ROWS = 20
RISK_GROUPS, HORIZON_GROUPS = 4, 5
CURVE_POINTS = 61
LARGEST_LOG_ODDS = 30.0


class RiskGroup(NamedTuple):
    """The observed and the mean predicted survival of rows of like risk, at some times."""

    n_rows: int
    times: Floats
    observed: Floats
    predicted: Floats


def scores(model: Model, sample: Sample) -> dict[str, float]:
    """Return the usual measures of some rows."""
    assert sample.target is not None
    return estimand_of(model).scores(model, sample.used, sample.target, sample.weights.values)


def ranking_intervals(model: Model, sample: Sample, groups: Any) -> dict[str, Estimate]:
    """Return the AUC and the Gini coefficient, or the concordance, with their intervals."""
    y, weights = sample.target, sample.weights
    assert y is not None
    if model.family.kind == "numbers":
        return {}
    if model.family.kind == "survival":
        ranking = Ranking.of(pair_sums(signed_times(y), model.predict(sample.used), weights.values))
        return {"concordance": share_interval(ranking.value, *ranking.variance(weights, groups))}
    each = [
        Ranking.of(pair_sums(as_times(y == at), shares, weights.values))
        for at, shares in enumerate(model.predict_proba(sample.used).T)
    ]
    ranking = Ranking.mean(each, np.array([weights.mean(y == at) for at in range(len(each))]))
    area = share_interval(ranking.value, *ranking.variance(weights, groups))
    return {"auc": area, "gini": Estimate(*(2 * own - 1 for own in area))}


def horizon_scores(model: SurvivalEnsemble, sample: Sample) -> dict[str, float]:
    """Return the Brier score at the horizon, and the share of a constant's that the model saves."""
    y, weights = sample.target, sample.weights
    assert y is not None
    constant = np.full(len(y), kaplan_meier(y, model.horizon, weights.values))
    survivals = np.array([model.predict_survival(sample.used, model.horizon)[:, 0], constant])
    own, least = map(weights.mean, brier_losses(y, survivals, model.horizon, weights.values))
    return {"brier": own, "scaled_brier": 1 - own / least if least else math.nan}


def horizon_calibration(model: SurvivalEnsemble, sample: Sample) -> list[tuple[float, Estimate]]:
    """Return the predicted risk by the horizon, and Kaplan and Meier's, in groups of like risk."""
    assert sample.target is not None
    risks, groups = 1 - model.predict_survival(sample.used, model.horizon)[:, 0], []
    for rows, own in like_groups(risks, sample.weights, HORIZON_GROUPS):
        share, low, high = survival_estimate(sample.target[rows], model.horizon, own)
        groups.append((own.mean(risks[rows]), Estimate(1 - share, 1 - high, 1 - low)))
    return groups


def numbers_at_risk(model: SurvivalEnsemble, sample: Sample) -> pd.DataFrame:
    """Return how many rows of each of the `risk_groups` were still followed at `round_times`."""
    assert sample.target is not None
    seen, times = events_and_times(sample.target)[1], round_times(model)
    groups = like_groups(model.predict(sample.used), sample.weights, RISK_GROUPS)
    counts = [[int(own.copies @ (seen[rows] >= at)) for at in times] for rows, own in groups]
    return pd.DataFrame(counts, risk_group_names(len(groups)), [*map(format_amount, times)])


def round_times(model: SurvivalEnsemble) -> list[float]:
    """Return a few evenly spaced times, from zero to near the end of training's follow-up."""
    last = model.baseline[-1][0]
    step = _core.roundest(last / 8, last / 4)
    return [float(f"{step * at:.12g}") for at in range(int(last / step) + 1)]


def risk_group_names(n_groups: int) -> list[str]:
    """Return the names of some groups, from the lowest risk up."""
    middle = [f"group {at}" for at in range(2, n_groups)]
    return ["lowest risk", *middle, "highest risk"] if n_groups > 1 else ["all"]


def calibration(model: Model, sample: Sample) -> list[tuple[float, Estimate]]:
    """Return the mean prediction and its estimand's check, in groups of like prediction."""
    assert sample.target is not None
    estimand, exposed = estimand_of(model), sample.exposure > 0
    rows = estimand.checked_rows(model, sample.used, sample.target).take(exposed)
    rates = rows.predicted / rows.exposure
    return [
        (own.mean(rates[group]), estimand.check(rows.take(group), own))
        for group, own in like_groups(rates, sample.weights.take(exposed))
    ]


def risk_groups(model: SurvivalEnsemble, sample: Sample) -> list[RiskGroup]:
    """Return groups from the lowest risk up. A curve ends where few of its rows are left."""
    assert sample.target is not None
    grid, groups = np.linspace(0, model.baseline[-1][0], CURVE_POINTS), []
    scores, hazards = model.predict(sample.used), model.cumulative_hazard(grid)
    for rows, own in like_groups(scores, sample.weights, RISK_GROUPS):
        target, ratios = sample.target[rows], np.exp(scores[rows])
        seen = events_and_times(target)[1]
        times = grid[[own.copies @ (seen >= at) >= min(FEWEST_ROWS, own.n_rows) for at in grid]]
        predicted = np.array([own.mean(np.exp(-ratios * total)) for total in hazards[: len(times)]])
        observed = kaplan_meier(target, times, own.values)
        groups.append(RiskGroup(own.n_rows, times, observed, predicted))
    return groups


def like_groups(
    predicted: Floats, weights: RowWeights, most: int = MOST_GROUPS
) -> list[tuple[NDArray[np.intp], RowWeights]]:
    """Return groups of about equal weight that never part equal predictions, and their weights."""
    order = np.argsort(predicted, kind="stable")
    ranked, reached = predicted[order], weights.values[order].cumsum()
    before = np.append(0, weights.copies[order].cumsum())
    n_groups = min(weights.n_rows // GROUP_ROWS, most)
    ends = [0]
    for group in range(1, n_groups):
        value = ranked[reached.searchsorted(group * reached[-1] / n_groups, "right")]
        for end in (ranked.searchsorted(value, "left"), ranked.searchsorted(value, "right")):
            if min(before[end] - before[ends[-1]], before[-1] - before[end]) >= GROUP_ROWS:
                ends.append(int(end))
                break
    return [(rows, weights.take(rows)) for rows in np.split(order, ends[1:]) if len(rows)]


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
    return {name: float(value) for name, value in found.items()} | {
        "slope": calibration_slope(risks)
    }


def calibration_slope(risks: Risks) -> float:
    """Return the slope of a logistic fit on the predicted log-odds: below 1 is overconfident."""
    with np.errstate(divide="ignore"):
        odds = np.log(risks.predicted) - np.log1p(-risks.predicted)
    odds = odds.clip(-LARGEST_LOG_ODDS, LARGEST_LOG_ODDS)
    cases, others = odds[risks.happened], odds[~risks.happened]
    if cases.min() >= others.max() or cases.max() <= others.min():
        return math.nan  # The classes do not overlap, so the fit has no maximum.
    line = [(Clipped.kind, 0, (-LARGEST_LOG_ODDS, LARGEST_LOG_ODDS, 0.0))]
    response = Response("logistic", risks.happened.astype(float), risks.weights.values)
    weights, _, _, units = _core.unpenalized(
        [odds], [line], response, np.zeros(len(odds), np.uintp)
    )
    return float(weights[1] * units[0])


def gains(risks: Risks) -> pd.DataFrame:
    """Return groups from the highest risk down, and what taking all so far would catch."""
    groups = like_groups(risks.predicted, risks.weights)[::-1]
    sizes = np.array([own.total for _, own in groups])
    observed = np.array([own.mean(risks.happened[rows]) for rows, own in groups])
    taken, caught = (totals.cumsum() / totals.sum() for totals in (sizes, sizes * observed))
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
        np.bincount(passed, weights.values * counted, len(thresholds))[::-1].cumsum()[::-1]
        / weights.total
        for counted in (happened, ~happened)
    )
    harm = thresholds / (1 - thresholds)
    benefits = {"model": true - harm * false, "all": share - harm * (1 - share)}
    return pd.DataFrame({"threshold": thresholds, **benefits})
