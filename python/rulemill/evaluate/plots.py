"""Plots of a comparison. Each averages over the tables in the rows that it is given."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rulemill.evaluate.results import MEASURES, per_trial
from rulemill.figures import GREY, PALETTE, plain, styled_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_COLOURS = PALETTE[:7]  # the eighth, yellow, is too faint for lines
_MARKERS = "os^DvP"


def plot_pareto(
    results: pd.DataFrame, measure: str, *, size: str = "rules", ax: "Axes | None" = None
) -> "Axes":
    """Plot each model's mean measure against its size, and join those that none beats on both.

    The means are over the trials that every model finished.

    Parameters
    ----------
    results : pandas.DataFrame
        From `compare`.
    measure : str
    size : str, default="rules"
        The measure on the horizontal axis. A model without it is a dotted line.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    shared = per_trial(results, measure).dropna(axis=1, how="all").dropna()
    values, sizes = shared.mean(), per_trial(results, size).reindex(shared.index).mean()
    points = pd.DataFrame({"x": sizes, "y": values}).dropna()
    ax = styled_axes(ax)
    front = points[pareto_front(points["x"] * _sign(size), points["y"] * _sign(measure))]
    ax.plot(*front.sort_values("x").to_numpy().T, color=GREY, linewidth=1, zorder=1)
    drawn = {}
    for model, value in values.items():
        style = _style(results, model)
        if model in points.index:
            drawn[model] = ax.plot(*points.loc[model], markersize=7, **style)[0]
            drawn[model].set_linestyle("")
        else:
            drawn[model] = ax.axhline(value, color=style["color"], linestyle=":", linewidth=1.2)
    if len(points) and 0 < 20 * points["x"].min() < points["x"].max():
        ax.set_xscale("log")
    ax.set(xlabel=MEASURES[size].title, ylabel=MEASURES[measure].title)
    return _with_legend(ax, drawn)


def plot_violins(results: pd.DataFrame, measure: str, *, ax: "Axes | None" = None) -> "Axes":
    """Plot each model's spread over trials: a dot for each, and a bar at their mean.

    Parameters
    ----------
    results : pandas.DataFrame
        From `compare`.
    measure : str
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    trials = per_trial(results, measure)
    ax = styled_axes(ax)
    for position, model in enumerate(trials):
        values, colour = trials[model].dropna(), _style(results, model)["color"]
        if len(values) >= 5 and np.ptp(values) > 1e-9:  # otherwise there is no shape
            violin: Any = ax.violinplot(
                [values], [position], orientation="horizontal", widths=0.8, showextrema=False
            )
            violin["bodies"][0].set(facecolor=colour, alpha=0.3)
        ax.plot(values, np.full(len(values), position), ".", color=colour, markersize=4)
        ax.plot(values.mean(), position, "|", color="black", markersize=12)
    ax.set_yticks(range(trials.shape[1]), [plain(model, 24, 2) for model in trials])
    ax.set(xlabel=MEASURES[measure].title, ylim=(trials.shape[1] - 0.4, -0.6))
    return ax


def plot_trials(results: pd.DataFrame, measure: str, *, ax: "Axes | None" = None) -> "Axes":
    """Plot a line for each model across the trials, which shows what a shared split does to all.

    Parameters
    ----------
    results : pandas.DataFrame
        From `compare`.
    measure : str
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    ax = styled_axes(ax)
    drawn = {
        model: ax.plot(values, linewidth=1, markersize=3.5, **_style(results, model))[0]
        for model, values in per_trial(results, measure).items()
    }
    ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    ax.set(xlabel="Trial", ylabel=MEASURES[measure].title)
    return _with_legend(ax, drawn)


def pareto_front(first: pd.Series, second: pd.Series) -> pd.Series:
    """Return whether each point is one that no other beats, where more of both is better."""
    points = np.column_stack([first, second])
    others, own = points[:, None], points[None]
    beaten = ((others >= own).all(axis=2) & (others > own).any(axis=2)).any(axis=0)
    return pd.Series(~beaten, first.index)


def _sign(measure: str) -> int:
    return 1 if MEASURES[measure].higher_is_better else -1


def _style(results: pd.DataFrame, model: Any) -> dict[str, Any]:
    """Give a model the same look in every plot of one comparison."""
    position = results["model"].unique().tolist().index(model)
    colour, marker = _COLOURS[position % len(_COLOURS)], _MARKERS[position % len(_MARKERS)]
    return {
        "color": colour,
        "marker": marker,
        "linestyle": "-" if position < len(_COLOURS) else "--",
    }


def _with_legend(ax: "Axes", drawn: dict[Any, Any]) -> "Axes":
    names = [plain(model, 24, 2) for model in drawn]
    ax.legend(
        drawn.values(), names, loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=9
    )
    return ax
