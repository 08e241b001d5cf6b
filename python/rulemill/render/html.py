"""The report: one page to hand to a reviewer."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rulemill._extras import import_extra
from rulemill.figures import page_axes, to_data_uri
from rulemill.model import Model, RuleList
from rulemill.model.formatting import format_mean, format_name
from rulemill.model.terms import inputs_of
from rulemill.render import checks, plots
from rulemill.render.pages import render_page
from rulemill.render.rule_table import rule_table
from rulemill.render.text import notes
from rulemill.review import performance
from rulemill.review.effects import column_effect
from rulemill.review.profiles import profile_sample
from rulemill.review.resampling import plot_size_curve
from rulemill.review.rows import FEWEST_ROWS, Sample, read_sample

MOST_EFFECTS = 9
SCORE_NAMES = {
    "accuracy": "accuracy",
    "auc": "AUC",
    "log_loss": "log loss",
    "concordance": "concordance",
    "d2": "share of loss explained (D²)",
    "balance": "observed over predicted",
    "coverage": "share covered",
    "r2": "R²",
    "rmse": "RMSE",
    "mae": "mean absolute error",
}


class Picture(NamedTuple):
    """An image's address, and its description for those who cannot see it."""

    uri: str
    description: str


def to_html(
    model: Model,
    X: Any,
    y: Any,
    held_out: bool,
    title: str | None,
    estimator: Any,
    frequency: pd.DataFrame | None,
    curve: pd.DataFrame | None,
) -> str:
    """Return the page that `Model.to_html` describes."""
    for library in ("jinja2", "matplotlib"):
        import_extra(library, "report")
    if X is None and y is not None:
        raise ValueError("y was given without X")
    if not isinstance(held_out, bool | np.bool_):
        raise TypeError(f"held_out must be True or False, not {held_out!r}")
    sample = None if X is None else read_sample(model, X, y)
    profile = None if sample is None else profile_sample(model, sample)
    ample = sample if sample is not None and sample.used.n_rows >= FEWEST_ROWS else None
    return render_page(
        "report.html",
        title=title or f"Rules for {format_name(model.target)}",
        model=model,
        notes=notes(model),
        is_list=isinstance(model, RuleList),
        n_rows=sample and sample.used.n_rows,
        has_target=y is not None,
        held_out=held_out,
        has_frequency=frequency is not None,
        table=rule_table(model, profile, frequency),
        scores=_scores(model, ample),
        fit=_fit(model, ample),
        importance=_importance(model),
        effects=_effects(model, ample),
        curve=_curve(curve),
        network=_network(model, estimator),
    )


def _picture(description: str, size: tuple[float, float], draw: Callable[[Any], Any]) -> Picture:
    ax = page_axes(size)
    draw(ax)
    return Picture(to_data_uri(ax.figure), description)


def _scores(model: Model, sample: Sample | None) -> dict[str, str]:
    if sample is None or sample.target is None:
        return {}
    found = performance.scores(model, sample.used, sample.target)
    size = found.get("mae", 1.0) / 20
    return {
        name: format_mean(found[key], size) if key in ("rmse", "mae") else f"{found[key]:.3f}"
        for key, name in SCORE_NAMES.items()
        if np.isfinite(found.get(key, np.nan))
    }


def _fit(model: Any, sample: Sample | None) -> Picture | None:
    if sample is None or sample.target is None:
        return None
    draw: Any = checks.plot_groups
    measure: Any = performance.bias if model.classes is None else performance.calibration
    if hasattr(model, "baseline"):
        measure, draw = performance.risk_groups, checks.plot_survival
    groups = measure(model, sample.used, sample.target)
    description = "Outcomes against predictions, in groups of rows"
    return _picture(description, (5.2, 3.8), partial(draw, model, groups))


def _importance(model: Model) -> Picture | None:
    if not model.terms:
        return None
    size = plots.bars_size(len(model.terms))
    return _picture("The importance of each term", size, lambda ax: model.plot_importance(ax=ax))


def _effects(model: Model, sample: Sample | None) -> list[Picture]:
    if sample is None:
        return []
    shares = model.column_importances()
    leading = np.argsort(-shares, kind="stable")[: min(np.count_nonzero(shares), MOST_EFFECTS)]
    inputs = inputs_of(model.terms)
    names = [
        (it if it.code is None else it.origin).name
        for at in leading
        for it in inputs
        if it.origin.name == model.columns[at].name
    ]
    effects = [column_effect(model, sample.used, name) for name in dict.fromkeys(names)]
    return [
        _picture(
            f"The effect of {format_name(effect.column.name)}",
            plots.effect_size(effect),
            partial(plots.plot_effect, model, effect, among=effects),
        )
        for effect in effects
    ]


def _curve(curve: pd.DataFrame | None) -> Picture | None:
    if curve is None:
        return None
    description = "The cross-validated score against the number of terms"
    return _picture(description, (5.2, 3.8), lambda ax: plot_size_curve(curve, ax))


def _network(model: Model, estimator: Any) -> Picture | None:
    if estimator is not None and getattr(estimator, "model_", None) != model:
        raise ValueError("estimator must be the fitted estimator whose model_ this is")
    if not hasattr(estimator, "plot_network"):
        return None
    return _picture("The pruned network", (9.0, 5.5), lambda ax: estimator.plot_network(ax=ax))
