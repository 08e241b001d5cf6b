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
from rulemill.render import display_of, plots
from rulemill.render.bin_table import Section, add_frequencies, bin_table, relativity_table
from rulemill.render.credit import CreditDisplay
from rulemill.render.grids import Grid, format_scores, to_grid, validation_grid
from rulemill.render.pages import render_page
from rulemill.render.rule_table import frequency_cells, rule_table
from rulemill.review import performance
from rulemill.review.bins import refitted_points
from rulemill.review.cutoffs import cutoffs
from rulemill.review.drift import drift
from rulemill.review.effects import column_effect
from rulemill.review.inference import infer
from rulemill.review.performance import Risks, decision_curve, gains
from rulemill.review.profiles import profile
from rulemill.review.resampling import plot_size_curve
from rulemill.review.rows import FEWEST_ROWS, read_sample, read_weighted
from rulemill.review.subgroups import subgroups
from rulemill.table.groups import read_groups
from rulemill.table.splits import Rows
from rulemill.training import read_weights

MOST_EFFECTS = 9
MOST_COLUMNS = 20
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
    validation: pd.DataFrame | None = None

    def check(self, model: Model) -> None:
        """Refuse parts that do not go together, or with the model."""
        of_rows = self.y, self.sample_weight, self.groups, self.by, self.reference
        if self.X is None and any(given is not None for given in of_rows):
            raise ValueError("y, sample_weight, groups, by or reference was given without X")
        if self.reference is None and self.reference_weight is not None:
            raise ValueError("reference_weight was given without reference")
        if not isinstance(self.held_out, bool | np.bool_):
            raise TypeError(f"held_out must be True or False, not {self.held_out!r}")
        if self.estimator is not None and getattr(self.estimator, "model_", None) != model:
            raise ValueError("estimator must be the fitted estimator whose model_ this is")


class Picture(NamedTuple):
    """An image's address, and its description for those who cannot see it."""

    uri: str
    description: str


def to_html(model: Model, evidence: Evidence, title: str | None) -> str:
    """Return the page that `Model.to_html` describes."""
    title = title or f"Rules for {format_name(model.target)}"
    return render_page("report.html", title=title, overview=None, parts=[Report(model, evidence)])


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
        parts.append(Report(fits.models[key], own, fits.layout.describe(key)))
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
    given = {name: part for name in names if (part := getattr(evidence, name)) is not None}
    taken: Any = {name: None if rows is None else part.take(rows) for name, part in given.items()}
    return evidence._replace(**taken)


class Report:
    """All that the page shows of one model. A section is None where the evidence is too little."""

    def __init__(self, model: Model, evidence: Evidence, heading: str | None = None) -> None:
        for library in ("jinja2", "matplotlib"):
            import_extra(library, "report")
        evidence.check(model)
        self.model, self.evidence, self.heading = model, evidence, heading
        self.display, (X, y, weights, *_) = display_of(model), evidence
        self.sample = sample = None if X is None else read_sample(model, X, y, weights)
        self._ample = sample if sample and sample.weights.n_rows >= FEWEST_ROWS else None
        self._judged = None if y is None else self._ample
        risks = self._judged and Risks.of(model, self._judged)
        self._risks = risks if risks and risks.weights.n_rows >= FEWEST_RANKED else None
        self._survival: Any = model if self._judged and model.family.kind == "survival" else None
        self._groups = evidence.groups
        if sample and self._groups is not None:
            self._groups = read_groups(self._groups, sample.n_given)
        self.table, self.bins = [], []
        if isinstance(self.display, CreditDisplay):
            self.intervals = self._refitted(refitted_points) if model.terms else None
            self.bins = bin_table(self.display, sample, self.intervals)
            if evidence.frequency is not None:
                labels = map(self.display.label_of, model.terms)
                cells = frequency_cells(model, evidence.frequency)
                add_frequencies(self.bins, dict(zip(labels, cells, strict=False)))
        else:
            found = self._refitted(infer)
            self.intervals = None if found is None or found["error"].isna().all() else found
            profiled = sample and profile(model, sample)
            self.table = rule_table(self.display, profiled, evidence.frequency, self.intervals)

    def _refitted(self, refit: Callable[..., Any]) -> Any:
        if self._judged is None or not self.evidence.held_out or self.model.n_scores != 1:
            return None
        try:
            return refit(self.model, self._judged, self._groups)
        except ValueError:  # The rows have one class, say, or no event.
            return None

    def counting(self) -> str:
        """Return how the rows count."""
        assert self.sample is not None
        if self.sample.weights.n_rows > self.sample.used.n_rows:
            return "The table is grouped, so its weights were read as counts."
        if np.ptp(self.sample.weights.values):
            return "Figures are weighted, but numbers of rows and events are not."
        return "Each counts once."

    def scores(self) -> dict[str, tuple[str, str]]:
        if (sample := self._judged) is None:
            return {}
        found = performance.scores(self.model, sample)
        found |= performance.ranking_measures(self._risks) if self._risks else {}
        found |= performance.horizon_scores(self._survival, sample) if self._survival else {}
        groups = None if self._groups is None else self._groups[sample.positions]
        return format_scores(found, performance.ranking_intervals(self.model, sample, groups))

    def validation(self) -> Grid | None:
        validation = self.evidence.validation
        return None if validation is None else validation_grid(validation)

    def relativities(self) -> list[Section]:
        model: Any = self.model
        multiplies = model.family.kind == "numbers" and model.family.link.scale.multiplies
        return relativity_table(model, self._ample) if multiplies else []

    def cutoffs(self) -> Grid | None:
        if self._judged is None or self._risks is None:
            return None
        found = cutoffs(self.model, self._judged, self._risks)
        return to_grid(found, str(found.index.name)) if len(found) else None

    def at_risk(self) -> Grid | None:
        if self._judged is None or self._survival is None:
            return None
        return to_grid(performance.numbers_at_risk(self._survival, self._judged), "At risk")

    def horizon(self) -> Picture | None:
        if self._judged is None or self._survival is None:
            return None
        draw = partial(plots.plot_horizon_calibration, self._survival, self._judged)
        return _picture("Observed against predicted risk by the horizon", draw)

    def column_shares(self) -> list[tuple[str, float]]:
        shares = self.model.column_importances()
        order = np.argsort(-shares, kind="stable")[: min(np.count_nonzero(shares), MOST_COLUMNS)]
        return [(format_name(self.model.columns[at].name), shares[at]) for at in order]

    def fit(self) -> Picture | None:
        is_survival = self.model.family.kind == "survival"
        draw: Any = plots.plot_survival if is_survival else plots.plot_calibration
        description = "Outcomes against predictions, in groups of rows"
        return self._judged and _picture(description, partial(draw, self.model, self._judged))

    def benefit(self) -> Picture | None:
        if self._risks is None:
            return None
        draw = partial(plots.plot_decision_curve, decision_curve(self._risks), self.model.threshold)
        return _picture("The net benefit of acting at each threshold", draw)

    def gains(self) -> Grid | None:
        return self._risks and to_grid(gains(self._risks))

    def curve(self) -> Picture | None:
        curve, description = (
            self.evidence.curve,
            "The cross-validated score against the number of terms",
        )
        return None if curve is None else _picture(description, partial(plot_size_curve, curve))

    def subgroups(self) -> Grid | None:
        if self._ample is None or self.evidence.by is None:
            return None
        name, results = subgroups(self.model, self._ample, self.evidence.X, self.evidence.by)
        return to_grid(results, name) if len(results) else None

    def drift(self) -> Grid | None:
        now, reference = self._ample, self.evidence.reference
        if now is None or reference is None:
            return None
        then = read_weighted(self.model, reference, self.evidence.reference_weight, "reference")
        return to_grid(drift(self.model, then, (now.used, now.weights)), "Column")

    def importance(self) -> Picture | None:
        draw, size = (
            partial(plots.plot_importance, self.model),
            plots.bars_size(len(self.model.terms)),
        )
        shows_terms = self.model.terms and not self.bins
        return _picture("The importance of each term", draw, size) if shows_terms else None

    def effects(self) -> list[Picture]:
        if (sample := self._ample) is None:
            return []
        model, shares = self.model, self.model.column_importances()
        leading = np.argsort(-shares, kind="stable")[: min(np.count_nonzero(shares), MOST_EFFECTS)]
        names = dict.fromkeys(
            part.name if part.code is None else part.origin.name
            for at in leading
            for part in model.inputs
            if model.columns[at] in part.sources
        )
        effects = [column_effect(model, sample.used, sample.weights, name) for name in names]
        return [
            _picture(
                f"The effect of {format_name(effect.column.name)}",
                partial(plots.plot_effect, model, effect, among=effects),
                plots.effect_size(effect),
            )
            for effect in effects
        ]

    def network(self) -> Picture | None:
        draw = getattr(self.evidence.estimator, "plot_network", None)
        return draw and _picture("The pruned network", draw, (9.0, 5.5))


def _picture(
    description: str, draw: Callable[..., Any], size: tuple[float, float] = (5.2, 3.8)
) -> Picture:
    draw(ax=(ax := page_axes(size)))
    return Picture(to_data_uri(ax.figure), description)
