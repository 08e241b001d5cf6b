"""The report: one page to hand to a reviewer."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rulemill._extras import import_extra
from rulemill.batch import Fits
from rulemill.figures import page_axes, to_data_uri
from rulemill.model import Model
from rulemill.model.formatting import format_name
from rulemill.model.terms import inputs_of
from rulemill.render import checks, display_of, plots
from rulemill.render.grids import Grid, format_scores, to_grid
from rulemill.render.pages import render_page
from rulemill.render.rule_table import rule_table
from rulemill.review import performance
from rulemill.review.decisions import Risks, decision_curve, gains, ranking_measures
from rulemill.review.drift import drift
from rulemill.review.effects import column_effect
from rulemill.review.inference import infer
from rulemill.review.profiles import profile_sample
from rulemill.review.resampling import plot_size_curve
from rulemill.review.rows import FEWEST_ROWS, Sample, read_sample, read_weighted
from rulemill.review.subgroups import subgroups
from rulemill.table.groups import read_groups
from rulemill.table.splits import Rows
from rulemill.training import read_weights

MOST_EFFECTS = 9
FEWEST_RANKED = 40
"""The rows from which ranks and decisions are worth a section."""


class Evidence(NamedTuple):
    """What a report is given beside the model; `Model.to_html` describes each."""

    X: Any = None
    y: Any = None
    sample_weight: Any = None
    held_out: bool = False
    groups: Any = None
    by: Any = None
    reference: Any = None
    reference_weight: Any = None
    estimator: Any = None
    frequency: pd.DataFrame | None = None
    curve: pd.DataFrame | None = None


class Picture(NamedTuple):
    """An image's address, and its description for those who cannot see it."""

    uri: str
    description: str


def to_html(model: Model, evidence: Evidence, title: str | None) -> str:
    """Return the page that `Model.to_html` describes."""
    title = title or f"Rules for {format_name(model.target)}"
    return render_page("report.html", title=title, overview=None, parts=[_part(model, evidence)])


def batch_to_html(fits: Fits, evidence: Evidence, title: str | None) -> str:
    """Return one page with a part for each group's model, on the rows that it scores."""
    now = _rows_by_model(fits, evidence.X, evidence.sample_weight)
    then = _rows_by_model(fits, evidence.reference, evidence.reference_weight)
    parts = []
    for key in (key for key in fits.models if key not in fits.pooled):
        own = Evidence()
        if key in now:
            own = _take(evidence, ["X", "y", "sample_weight", "groups"], now[key])
            own = _take(own, ["reference", "reference_weight"], then.get(key))
        parts.append(_part(fits.models[key], own) | {"heading": fits.layout.describe(key)})
    summary = fits.summary().rename(columns={"n_rows": "rows", "n_terms": "terms"})
    summary.index = [fits.layout.describe(key) for key in summary.pop("key")]
    if "score" in summary:
        summary = summary.rename(columns={"score": "cross-validated score"})
    overview = summary.drop(columns="file", errors="ignore").dropna(axis=1, how="all")
    title = title or f"Rules for {format_name(fits.layout.targets[0])}"
    return render_page("report.html", title=title, overview=to_grid(overview, "Group"), parts=parts)


def _rows_by_model(fits: Fits, X: Any, sample_weight: Any) -> dict[Hashable, Rows]:
    """Return the rows that each model scores, unless they have no weight."""
    if X is None:
        return {}
    found, weights = defaultdict(list), read_weights(sample_weight, X.n_rows)
    for key, rows in fits.route_keys(X):
        if weights is None or weights[rows].any():
            found[key].append(rows)
    return {key: np.sort(np.concatenate(rows)) for key, rows in found.items()}


def _take(evidence: Evidence, names: list[str], rows: Rows | None) -> Evidence:
    given = {name: it for name in names if (it := getattr(evidence, name)) is not None}
    taken: Any = {name: None if rows is None else it.take(rows) for name, it in given.items()}
    return evidence._replace(**taken)


def _part(model: Model, evidence: Evidence) -> dict[str, Any]:
    """Return all that the page shows of one model."""
    for library in ("jinja2", "matplotlib"):
        import_extra(library, "report")
    X, y, weights, held_out, groups, by, reference, earlier, estimator, frequency, curve = evidence
    if X is None and any(it is not None for it in (y, weights, groups, by, reference)):
        raise ValueError("y, sample_weight, groups, by or reference was given without X")
    if reference is None and earlier is not None:
        raise ValueError("reference_weight was given without reference")
    if not isinstance(held_out, bool | np.bool_):
        raise TypeError(f"held_out must be True or False, not {held_out!r}")
    sample = None if X is None else read_sample(model, X, y, weights)
    profile = None if sample is None else profile_sample(model, sample)
    ample = sample if sample is not None and sample.weights.n_rows >= FEWEST_ROWS else None
    risks = ample and Risks.of(model, ample)
    risks = risks if risks and risks.weights.n_rows >= FEWEST_RANKED else None
    intervals = _intervals(model, ample, groups) if held_out else None
    name, results = subgroups(model, ample, X, by) if ample and by is not None else ("", ())
    display = display_of(model)
    return {
        "heading": None,
        "model": model,
        "display": display,
        "n_rows": sample and sample.weights.n_rows,
        "counting": sample and _counting(sample),
        "has_target": y is not None,
        "held_out": held_out,
        "has_frequency": frequency is not None,
        "has_intervals": intervals is not None,
        "table": rule_table(display, profile, frequency, intervals),
        "scores": _scores(model, ample, risks),
        "fit": _fit(model, ample),
        "gains": risks and to_grid(gains(risks)),
        "benefit": risks and _benefit(model, risks),
        "subgroups": to_grid(results, name) if len(results) else None,
        "drift": _drift(model, ample, reference, earlier),
        "importance": _importance(model),
        "effects": _effects(model, ample),
        "curve": _curve(curve),
        "network": _network(model, estimator),
    }


def _counting(sample: Sample) -> str:
    if sample.weights.n_rows > sample.used.n_rows:
        return "The table is grouped, so its weights were read as counts."
    if np.ptp(sample.weights.values):
        return "Figures are weighted, but numbers of rows and events are not."
    return "Each counts once."


def _drift(model: Model, sample: Sample | None, reference: Any, weights: Any) -> Grid | None:
    if sample is None or reference is None:
        return None
    then = read_weighted(model, reference, weights, "reference")
    return to_grid(drift(model, then, (sample.used, sample.weights)), "Column")


def _intervals(model: Model, sample: Sample | None, groups: Any) -> pd.DataFrame | None:
    """Return `inference` for a sum with one score, unless the rows do not allow it."""
    if sample is None or sample.target is None or model.n_scores != 1:
        return None
    if groups is not None:
        groups = read_groups(groups, sample.n_given)
    try:
        found = infer(model, sample, groups)
    except ValueError:  # They have one class, say, or no event.
        return None
    return found if found["error"].notna().any() else None


def _benefit(model: Model, risks: Risks) -> Picture:
    draw = partial(checks.plot_decision_curve, decision_curve(risks), model.threshold)
    return _picture("The net benefit of acting at each threshold", (5.2, 3.8), draw)


def _picture(description: str, size: tuple[float, float], draw: Callable[[Any], Any]) -> Picture:
    ax = page_axes(size)
    draw(ax)
    return Picture(to_data_uri(ax.figure), description)


def _scores(model: Model, sample: Sample | None, risks: Risks | None) -> dict[str, str]:
    if sample is None or sample.target is None:
        return {}
    found = performance.scores(model, sample)
    return format_scores(found | (ranking_measures(risks) if risks else {}))


def _fit(model: Any, sample: Sample | None) -> Picture | None:
    if sample is None or sample.target is None:
        return None
    draw: Any = checks.plot_survival if model.family.kind == "survival" else checks.plot_calibration
    description = "Outcomes against predictions, in groups of rows"
    return _picture(description, (5.2, 3.8), partial(draw, model, sample))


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
    effects = [
        column_effect(model, sample.used, sample.weights, name) for name in dict.fromkeys(names)
    ]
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
