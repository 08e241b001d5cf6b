"""Means over trials, and the scores that weigh size and stability against accuracy."""

from dataclasses import asdict, dataclass

import pandas as pd

from rulemill._checks import check_number
from rulemill.evaluate.results import MEASURES

SCORES = {
    "understandability": ("stability", "few_rules", "short_rules"),
    "interpretability": ("predictivity", "stability", "few_rules", "short_rules"),
    "margot_luta": ("predictivity", "decile_stability", "simplicity"),
}
"""Each score is the weighted mean of these parts, which run from 0 to 1."""


@dataclass(frozen=True, kw_only=True)
class Weights:
    """How much each part counts in the scores that have it. Only the ratios matter.

    Attributes
    ----------
    predictivity : float, default=1
        The share of a constant's error that the model removes.
    stability, decile_stability : float, default=1
        The overlap between trials' rules: exact, and with cuts moved to deciles.
    few_rules, short_rules, simplicity : float, default=1
        The least mean size among the table's models, divided by this model's. The sizes are the
        number of rules, of conditions per rule, and of conditions in all.
    """

    predictivity: float = 1.0
    stability: float = 1.0
    decile_stability: float = 1.0
    few_rules: float = 1.0
    short_rules: float = 1.0
    simplicity: float = 1.0

    def __post_init__(self) -> None:
        for name, weight in asdict(self).items():
            check_number(f"the weight of {name}", weight, 0)
        for score, parts in SCORES.items():
            if not any(getattr(self, part) for part in parts):
                raise ValueError(f"{score} needs a weight above 0 for one of {', '.join(parts)}")


def summarize(results: pd.DataFrame, *, weights: Weights | None = None) -> pd.DataFrame:
    """Return each model's mean measures on each table, with three scores of interpretability.

    Parameters
    ----------
    results : pandas.DataFrame
        From `compare`.
    weights : Weights, optional
        Equal by default.

    Returns
    -------
    pandas.DataFrame
        A row for each `table` and `model`. Of its `trials`, the means are over those `finished`.
        Each score is a weighted mean of parts from 0 to 1, which `Weights` defines, and is NaN for
        a model without rules. Sizes below 1 count as 1, and negative predictivity as 0.

        - `understandability` has the parts `stability`, `few_rules` and `short_rules`.
        - `interpretability` has those and `predictivity`.
        - `margot_luta` has `predictivity`, `decile_stability` and `simplicity`.
    """
    groups = results.assign(finished=results["status"] == "ok").groupby(
        ["table", "model"], sort=False
    )
    summary = groups.agg(
        task=("task", "first"), trials=("trial", "size"), finished=("finished", "sum")
    ).join(groups[list(MEASURES)].mean())
    parts, weight_of = _parts(summary), pd.Series(asdict(weights or Weights()))
    for score, names in SCORES.items():
        used = weight_of[list(names)].loc[lambda weight: weight > 0]
        summary[score] = (parts[used.index] @ used / used.sum()).where(summary["rules"].notna())
    return summary.reset_index()


def over_tables(summary: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each model: its trials in all, and the means that cover every table."""
    groups = summary.groupby("model", sort=False)
    figures = groups[[*MEASURES, *SCORES]]
    means = figures.mean().where(figures.count() == summary["table"].nunique())
    return groups[["trials", "finished"]].sum().join(means)


def _parts(summary: pd.DataFrame) -> pd.DataFrame:
    # A model without a rule counts as one of one condition, or it would zero all the others.
    sizes = summary[["rules", "conditions_per_rule", "conditions"]].clip(lower=1)
    relative = sizes.groupby("table").transform("min") / sizes
    return relative.set_axis(["few_rules", "short_rules", "simplicity"], axis=1).assign(
        predictivity=summary["predictivity"].clip(lower=0),
        stability=summary["stability"],
        decile_stability=summary["decile_stability"],
    )
