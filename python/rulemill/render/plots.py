"""Plots of a model and of its results. Each draws on `ax`, or on new axes, and returns them."""

from collections.abc import Sequence
from functools import singledispatch
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from rulemill.figures import BLUE, GREY, ORANGE, PALETTE, plain, styled_axes
from rulemill.measures.estimands import estimand_of
from rulemill.model import Model, RuleList, SurvivalEnsemble
from rulemill.model.formatting import distinct, format_mean, format_number
from rulemill.render import display_of
from rulemill.review.attribution import Attribution
from rulemill.review.effects import Effect
from rulemill.review.facts import facts_of
from rulemill.review.performance import (
    calibration,
    horizon_calibration,
    risk_group_names,
    risk_groups,
    round_times,
)
from rulemill.review.rows import Sample, read_used
from rulemill.table import UNSEEN, Floats, Table
from rulemill.table.dates import to_datetime

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

MOST_BARS = 20
MOST_LEVELS = 26
LABEL_WIDTH = 58
_DASHED: dict[str, Any] = {"linewidth": 1, "linestyle": "--"}


def bars_size(n_bars: int) -> tuple[float, float]:
    """Return the size in inches of a plot with a labelled bar for each of some terms."""
    return 9.0, 1.4 + 0.36 * min(n_bars, MOST_BARS + 1)


def plot_importance(model: Model, ax: "Axes | None") -> "Axes":
    """Draw what `Model.plot_importance` describes."""
    sizes = model.term_importances()
    order = np.argsort(-sizes, kind="stable")[:MOST_BARS]
    ax = styled_axes(ax, bars_size(len(order)))
    bars = _bars(ax, [model.terms[at].label for at in order], sizes[order])
    leading = f" (the top {len(order)} of {len(sizes)})" if len(order) < len(sizes) else ""
    ax.set_xlabel(display_of(model).importance_name + leading)
    if model.n_scores == 1 and model.terms:
        keys = {}
        for bar, weight in zip(bars, (model.terms[at].weights[0] for at in order), strict=True):
            bar.set_color(BLUE if weight < 0 else ORANGE)
            keys[
                plain(f"{'lowers' if weight < 0 else 'raises'} {model.family.score_name}", 34, 2)
            ] = bar
        above: dict[str, Any] = {"loc": "lower right", "bbox_to_anchor": (1, 1), "ncols": 2}
        ax.legend(keys.values(), keys, frameon=False, fontsize=9, handlelength=1, **above)
    return ax


def plot_explanation(model: Model, X: Any, row: int, ax: "Axes | None") -> "Axes":
    """Draw what `Model.plot_explanation` describes."""
    table = read_used(model, X)
    if not isinstance(row, Integral) or not -table.n_rows <= row < table.n_rows:
        raise ValueError(f"row must be the position of one of X's {table.n_rows} rows, not {row!r}")
    table = table.take(np.array([row]))
    ax = _plot_row(model, table, ax)
    title = model.family.describe_prediction(model.predict(table)[0], model.predict_means(table)[0])
    ax.set_title(plain(title), size=11)
    return ax


def plot_effect(
    model: Model, effect: Effect, ax: "Axes | None", among: Sequence[Effect] = ()
) -> "Axes":
    """Draw what `Model.plot_effect` describes, on the scale of all that it is `among`."""
    ax = styled_axes(ax, effect_size(effect))
    shown = model.family.shown_means
    moves = np.ptp(effect.means[:, list(shown)], axis=0)
    drawn = np.take(list(shown), np.sort(np.argsort(-moves, kind="stable")[: len(PALETTE)]))
    names = distinct(plain(shown[at], 16, 2) for at in drawn) if len(shown) > 1 else [""]
    series = dict(zip(names, effect.means.T[drawn], strict=True))
    is_curve = not effect.column.categories
    keys = (_draw_curves if is_curve else _draw_categories)(ax, effect, series)
    along = "y" if is_curve else "x"
    ax.set(**{f"{along}label": plain(model.family.mean_name, 32, 2)})
    if among:
        means = np.vstack([other.means[:, list(shown)] for other in among])
        margin = np.ptp(means) / 20 or 1.0
        ax.set(**{f"{along}lim": (means.min() - margin, means.max() + margin)})
    ax.set_title(plain(effect.column.name, 40, 2), size=11)
    if keys:
        # Handles go in by hand, since matplotlib would skip a label that starts with "_".
        place: dict[str, Any] = (
            {"loc": "upper left", "bbox_to_anchor": (1, 1)} if len(series) > 1 else {}
        )
        spacing: dict[str, Any] = {"handlelength": 1.2, "handletextpad": 0.4, "borderpad": 0}
        ax.legend(keys.values(), keys, frameon=False, fontsize=9, **spacing, **place)
    return ax


def effect_size(effect: Effect) -> tuple[float, float]:
    """Return the size in inches of an effect's plot."""
    n_lines = min(len(effect.values), MOST_LEVELS) if effect.column.categories else 0
    return 4.0 if effect.means.shape[1] < 3 else 5.2, max(2.8, 1.0 + 0.22 * n_lines)


def _bars(ax: "Axes", labels: Sequence[str], widths: Any, **options: Any) -> Any:
    bars = ax.barh(range(len(labels)), widths, 0.62, **{"color": BLUE, **options})
    _label_lines(ax, [plain(label, LABEL_WIDTH, 2) for label in labels])
    return bars


def _label_lines(ax: "Axes", labels: Sequence[str]) -> None:
    ax.set_yticks(range(len(labels)), labels)
    ax.set_ylim(max(len(labels), 1) - 0.4, -0.6)
    ax.tick_params("y", length=0)
    ax.grid(axis="x", color="#e5e7eb")


@singledispatch
def _plot_row(model: Any, row: Table, ax: "Axes | None") -> "Axes":
    """Draw the effects that lead from the training average to a row's score."""
    attribution = Attribution(model)
    chosen, sizes = attribution.strongest(row, len(attribution.columns), None)
    effects = sizes[chosen >= 0]
    codes, phrases = facts_of(model, row, attribution.columns, chosen)
    labels, steps = [phrases[at] for at in codes[codes >= 0][:MOST_BARS]], effects[:MOST_BARS]
    if len(effects) > MOST_BARS:
        labels.append(f"the other {len(effects) - MOST_BARS} columns")
        steps = np.append(steps, effects[MOST_BARS:].sum())
    start = attribution.average_score(row)
    ax = styled_axes(ax, bars_size(len(steps) + 1))
    colours = [ORANGE if step > 0 else BLUE for step in steps]
    bars = _bars(ax, labels, steps, left=start + steps.cumsum() - steps, color=colours)
    size = np.abs(steps).max(initial=0) / 5
    texts = [f"{'-' if step < 0 else '+'}{format_mean(abs(step), size)}" for step in steps]
    ax.bar_label(bars, texts, padding=4, size=9, bbox={"color": "white", "pad": 1})
    marks = {"training average": (start, ":"), "this row": (start + steps.sum(), "-")}
    for name, (score, style) in marks.items():
        ax.axvline(
            score,
            color=GREY,
            linestyle=style,
            zorder=0.8,
            label=f"{name}: {format_mean(score, size)}",
        )
    ax.use_sticky_edges = False
    ax.margins(x=0.16)
    ax.set_ylim(len(steps) + 0.6, -0.6)
    ax.legend(loc="lower center", ncols=2, fontsize=9, edgecolor="white", framealpha=1)
    name = "score of the predicted class" if model.n_scores > 1 else model.family.score_name
    ax.set_xlabel(plain(name))
    return ax


@_plot_row.register(RuleList)
def _plot_path(model: RuleList, row: Table, ax: "Axes | None") -> "Axes":
    """Draw the rules that a row was tried against, down to the one that decided it."""
    deciding = int(model.deciding_rule(row)[0])
    tried = slice(max(deciding + 1 - MOST_BARS, 0), deciding + 1)
    rules = model.rules[tried]
    ax = styled_axes(ax, bars_size(len(rules)))
    colours = ["#d1d5db"] * (len(rules) - 1) + [ORANGE]
    bars = _bars(ax, model.rule_names[tried], [max(rule.shares) for rule in rules], color=colours)
    ax.bar_label(bars, ["not met"] * (len(rules) - 1) + ["decides"], padding=3, size=9)
    ax.set(xlim=(0, 1.15), xticks=np.linspace(0, 1, 5), xlabel="probability of the rule's class")
    return ax


def _draw_curves(ax: "Axes", effect: Effect, series: dict[str, Floats]) -> dict[str, Any]:
    present = ~np.isnan(effect.column.read(effect.values))
    along: Any = effect.values[present]
    if effect.column.kind == "date":
        from matplotlib.dates import ConciseDateFormatter

        along = [to_datetime(value, effect.column.zone).replace(tzinfo=None) for value in along]
        ax.xaxis_date()
        ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))
    elif effect.is_logarithmic:
        from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

        ax.set_xscale("log")
        steps = (1, 2, 5) if along.max() < 300 * along.min() else (1,)
        ax.xaxis.set(major_locator=LogLocator(subs=steps), minor_formatter=NullFormatter())
        ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))
    else:
        ax.locator_params("x", nbins=5)
    keys = {}
    styles = [(0, (1 + 2 * at, 1.5)) for at in range(np.count_nonzero(~present))]
    for (name, means), colour in zip(series.items(), PALETTE, strict=False):
        (keys[name],) = ax.plot(along, means[present], color=colour, linewidth=2)
        for mean, style in zip(means[~present], styles, strict=False):
            ax.axhline(mean, color=colour, linestyle=style)
    keys.pop("", None)
    for value, style in zip(effect.values[~present], styles, strict=False):
        name = "if missing" if np.isnan(value) else f"if {format_number(value)}"
        (keys[name],) = ax.plot([], [], linestyle=style, color=BLUE if len(series) == 1 else GREY)
    ax.grid(axis="y", color="#e5e7eb")
    return keys


def _draw_categories(ax: "Axes", effect: Effect, series: dict[str, Floats]) -> dict[str, Any]:
    order = np.argsort(-next(iter(series.values())), kind="stable")
    if len(order) > MOST_LEVELS:
        ax.set_ylabel(f"the highest and lowest of {len(order)}")
        order = np.delete(order, slice(MOST_LEVELS // 2, -MOST_LEVELS // 2))
    if effect.column.ordinal or effect.column.cycle:
        order.sort()
    names = {**dict(enumerate(effect.column.categories)), UNSEEN: "(any other)"}
    _label_lines(ax, [plain(names.get(code, "(missing)"), 22, 1) for code in effect.values[order]])
    ax.locator_params("x", nbins=4)
    ax.grid(axis="y", color="#e5e7eb")
    keys = {}
    for (name, means), colour in zip(series.items(), PALETTE, strict=False):
        (keys[name],) = ax.plot(means[order], range(len(order)), "o", color=colour, clip_on=False)
    keys.pop("", None)
    return keys


def plot_calibration(model: Model, sample: Sample, ax: "Axes") -> "Axes":
    """Draw a classifier's calibration, or a regressor's bias, in groups of rows."""
    estimand = estimand_of(model)
    ax = _draw_groups(styled_axes(ax), calibration(model, sample), estimand.check_aim)
    ax.set(xlabel=plain(model.family.checked_name, 44, 2), ylabel=estimand.check_name)
    return ax


def plot_horizon_calibration(model: SurvivalEnsemble, sample: Sample, ax: "Axes") -> "Axes":
    """Draw the observed risk by the horizon against the predicted, in groups of rows."""
    ax = _draw_groups(styled_axes(ax), horizon_calibration(model, sample), None)
    ax.set(xlabel=f"predicted risk by {format_number(model.horizon)}", ylabel="observed risk")
    return ax


def _draw_groups(ax: "Axes", groups: Sequence[tuple[float, Any]], aim: float | None) -> "Axes":
    """Draw estimates against predictions, with the line of their `aim` or else of equality."""
    centres = [centre for centre, _ in groups]
    values, lows, highs = np.transpose([estimate for _, estimate in groups])
    ax.vlines(centres, lows, highs, color=BLUE, linewidth=1)
    ax.plot(centres, values, "o", color=BLUE, markersize=5)
    if aim is None:
        top = min(1.1 * np.nanmax([*centres, *values, *highs]), 1.0)
        ax.plot([0, top], [0, top], color=GREY, **_DASHED)
    else:
        ax.axhline(aim, color=GREY, **_DASHED)
    return ax


def plot_survival(model: SurvivalEnsemble, sample: Sample, ax: "Axes") -> "Axes":
    """Draw each group's Kaplan-Meier curve, and its predicted one dashed."""
    ax, groups = styled_axes(ax), risk_groups(model, sample)
    names = risk_group_names(len(groups))
    for at, (group, colour) in enumerate(zip(groups, np.take(PALETTE, [0, 2, 4, 1]), strict=False)):
        label = f"{names[at]}, {group.n_rows:,} rows"
        ax.step(group.times, group.observed, where="post", color=colour, label=label)
        ax.plot(group.times, group.predicted, color=colour, **_DASHED)
    ax.set(xlabel=plain(model.target, 44, 2), ylabel="survival", xticks=round_times(model))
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
