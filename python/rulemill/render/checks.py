"""Plots that set a model's predictions beside what happened."""

from typing import TYPE_CHECKING, Any

import numpy as np

from rulemill.figures import BLUE, GREY, ORANGE, PALETTE, plain, styled_axes
from rulemill.measures.estimands import estimand_of
from rulemill.model import Model, SurvivalEnsemble
from rulemill.review.performance import calibration, risk_groups
from rulemill.review.rows import Sample

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

_DASHED: dict[str, Any] = {"linewidth": 1, "linestyle": "--"}


def plot_calibration(model: Model, sample: Sample, ax: "Axes") -> "Axes":
    """Draw a classifier's calibration, or a regressor's bias, in groups of rows."""
    ax, estimand, groups = styled_axes(ax), estimand_of(model), calibration(model, sample)
    centres = [centre for centre, _ in groups]
    values, lows, highs = np.transpose([estimate for _, estimate in groups])
    ax.vlines(centres, lows, highs, color=BLUE, linewidth=1)
    ax.plot(centres, values, "o", color=BLUE, markersize=5)
    if estimand.check_aim is None:
        ax.plot([0, 1], [0, 1], color=GREY, **_DASHED)
    else:
        ax.axhline(estimand.check_aim, color=GREY, **_DASHED)
    ax.set(xlabel=plain(model.family.checked_name, 44, 2), ylabel=estimand.check_name)
    return ax


def plot_survival(model: SurvivalEnsemble, sample: Sample, ax: "Axes") -> "Axes":
    """Draw each group's Kaplan-Meier curve, and its predicted one dashed."""
    ax, groups = styled_axes(ax), risk_groups(model, sample)
    names = {0: "lowest risk, ", len(groups) - 1: "highest risk, "} if len(groups) > 1 else {}
    for at, (group, colour) in enumerate(zip(groups, np.take(PALETTE, [0, 2, 4, 1]), strict=False)):
        label = f"{names.get(at, '')}{group.n_rows:,} rows"
        ax.step(group.times, group.observed, where="post", color=colour, label=label)
        ax.plot(group.times, group.predicted, color=colour, **_DASHED)
    ax.set(xlabel=plain(model.target, 44, 2), ylabel="survival")
    ax.legend(frameon=False, fontsize=9, loc="lower left")
    return ax


def plot_decision_curve(curve: "pd.DataFrame", threshold: float | None, ax: "Axes") -> "Axes":
    """Draw the net benefit of acting on the model, beside acting on every row and on none."""
    ax, top = styled_axes(ax), curve["model"].max()
    ax.plot(curve["threshold"], curve["model"], color=BLUE, linewidth=2, label="by the model")
    ax.plot(curve["threshold"], curve["all"], color=ORANGE, linewidth=1, label="on every row")
    ax.axhline(0, color=GREY, linewidth=1, label="on none")
    if threshold is not None:
        ax.axvline(threshold, color=GREY, label="the model's threshold", **_DASHED)
    ax.set(xlabel="threshold", ylabel="net benefit of acting", ylim=(-top / 8, top * 1.05))
    ax.legend(frameon=False, fontsize=9, loc="upper right")
    return ax
