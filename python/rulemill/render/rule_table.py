"""A model's terms as the cells of an HTML table, for the report and for notebooks."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import singledispatch
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from rulemill.model import Model, RuleEnsemble, RuleList, Scorecard
from rulemill.model.formatting import format_mean, format_name, percent
from rulemill.model.links import MOST_EXPONENT
from rulemill.model.program import Printout
from rulemill.render.cards import card_title, risk_entries, risk_name, with_zero_bins
from rulemill.render.lists import NamedLists
from rulemill.render.pages import render_page
from rulemill.render.text import notes, start_name, with_offset
from rulemill.render.weights import format_share, format_weights
from rulemill.review.rows import FEWEST_ROWS

if TYPE_CHECKING:
    from rulemill.review.profiles import Profile

NOTABLE_DIFFERENCE = 0.2
MOST_CONTRASTS = 8


class Cell(NamedTuple):
    """Text, the value that it sorts by, and smaller lines below it."""

    text: str = ""
    key: float | str = ""
    notes: tuple[str, ...] = ()
    tone: str = ""


@dataclass
class Line:
    """One term: its words, its cells by heading, and how the rows it covers stand out."""

    words: str
    cells: dict[str, Cell] = field(default_factory=dict)
    highlights: list[str] = field(default_factory=list)
    contrasts: list[tuple[str, float]] = field(default_factory=list)


@dataclass
class RuleTable:
    """How to read the model, then its terms, then the long lists that they name."""

    lead: str
    headings: list[str]
    lines: list[Line]
    lists: list[str]


def to_notebook(model: Model) -> str | None:
    """Return a model as a fragment of HTML or, without Jinja2, None, so that its text shows."""
    if find_spec("jinja2") is None:
        return None
    return render_page("notebook.html", table=rule_table(model), notes=notes(model))


def to_printout(model: Model) -> Printout:
    """Return a model's table as plain text, for a workbook."""
    table = rule_table(model)
    rows = [[it.words, *(cell.text for cell in it.cells.values())] for it in table.lines]
    if isinstance(model, RuleList):
        rows = [[f"{at}. {words}", *rest] for at, (words, *rest) in enumerate(rows, 1)]
    below = [*table.lists, *notes(model)]
    if isinstance(model, Scorecard):
        risks = "; ".join(f"{risk} at {total}" for total, risk in risk_entries(model))
        below.append(f"The {risk_name(model)} is {risks} points.")
    return Printout(table.lead, table.headings, rows, below)


def rule_table(
    model: Model,
    profile: "Profile | None" = None,
    frequency: pd.DataFrame | None = None,
    intervals: pd.DataFrame | None = None,
) -> RuleTable:
    """Return the table of a model's terms, with what new rows and resamples say of them."""
    assert isinstance(model, RuleEnsemble | RuleList)
    rules = model.rules if isinstance(model, RuleList) else model.terms
    lead, lines = _list_lines(model) if isinstance(model, RuleList) else _ensemble_lines(model)
    share_of = model.support_unit.capitalize()
    if intervals is not None:
        _add_intervals(model, lines, intervals)
    for position, (rule, line) in enumerate(zip(rules, lines, strict=True)):
        line.cells |= {share_of: Cell(), _outcome_heading(model): Cell()}
        if isinstance(model, RuleEnsemble) and model.link_function.is_relative:
            line.cells["Events"] = Cell()
        if isinstance(model, RuleEnsemble) and not rule.outcome:
            if rule.has_support:
                line.cells[share_of] = Cell(
                    percent(rule.support), rule.support, ("in range in training",)
                )
            continue
        found = None if profile is None else profile.rules.loc[position].to_dict()
        line.cells[share_of] = _rows_cell(rule.support, found)
        line.cells[_outcome_heading(model)] = _outcome_cell(model, rule, found)
        if found is not None and "events" in found:
            line.cells["Events"] = Cell(f"{found['events']:,}", found["events"])
        elif "Events" in line.cells:
            line.cells["Events"] = Cell(f"{rule.outcome[1]:,.0f}", rule.outcome[1])
        if profile is not None:
            _add_contrasts(line, profile.columns[profile.columns.index == position])
    if isinstance(model, RuleEnsemble):
        sizes = model.term_importances()
        for line, share in zip(lines, sizes / (sizes.sum() or 1.0), strict=True):
            line.cells["Importance"] = Cell(percent(share), share)
    if frequency is not None:
        _add_frequency(model, lines, frequency)
    if isinstance(model, RuleEnsemble):
        order: Iterable[int | str] = model.printed_order()
        if isinstance(model, Scorecard):
            order = with_zero_bins(model, model.printed_order())
        blank = dict.fromkeys(lines[0].cells if lines else (), Cell()) | {"Points": Cell("0", 0)}
        lines = [Line(at, blank) if isinstance(at, str) else lines[at] for at in order]
    lists = NamedLists(model)
    for line in lines:
        line.words = lists.shorten(line.words)
    return RuleTable(lead, list(lines[0].cells) if lines else [], lines, lists.paragraphs())


@singledispatch
def _ensemble_lines(model: RuleEnsemble) -> tuple[str, list[Line]]:
    starts, *weights = format_weights(model)
    is_product = model.link_function.is_multiplicative
    if model.classes is None or len(starts) == 1:
        factor = "Hazard ratio" if model.link_function.is_relative else "Factor"
        headings = [factor if is_product else "Weight"]
        start = with_offset(model, starts[0].lstrip("+x"))
    else:
        headings = [f"Weight for {format_name(label)}" for label in model.classes]
        pairs = zip(model.classes, starts, strict=True)
        start = ", ".join(f"{text or 0} for {format_name(label)}" for label, text in pairs)
    lines = []
    for term, texts in zip(model.terms, weights, strict=True):
        cells = [
            Cell(text, weight, tone="raises" if weight > 0 else "lowers")
            if weight
            else Cell("0", 0)
            for text, weight in zip(texts, term.weights, strict=True)
        ]
        lines.append(Line(term.describe(), dict(zip(headings, cells, strict=True))))
    effect = "multiplies it by its factor" if is_product else "adds its weight"
    rest = f"Each line that applies {effect}." if lines else "No term changes it."
    score = "predicted " * model.link_function.is_additive + start_name(model)
    return f"The {score} starts at {start}. {rest}", lines


@_ensemble_lines.register
def _card_lines(card: Scorecard) -> tuple[str, list[Line]]:
    lines = [
        Line(
            term.describe(),
            {
                "Points": Cell(
                    f"{points:+d}", points, tone="raises" if term.weights[0] > 0 else "lowers"
                )
            },
        )
        for term, points in zip(card.terms, card.term_points, strict=True)
    ]
    return (
        f"The {card_title(card)} start at {card.base}. Each line that holds adds its points.",
        lines,
    )


def _add_intervals(model: Any, lines: list[Line], intervals: pd.DataFrame) -> None:
    """Add each term's refitted weight, on the scale and in the steps that the table has."""
    for term, line, found in zip(model.terms, lines, intervals.itertuples(), strict=True):
        unit = term.printed_scale[1] / getattr(model, "step", 1.0)
        low, high = sorted([unit * found.low, unit * found.high])
        values = np.array([unit * found.estimate, low, high])
        if model.link_function.is_multiplicative:
            values = np.exp(values.clip(max=MOST_EXPONENT))
        if math.isnan(found.error):
            line.cells["Refitted here"] = Cell(notes=("too few rows",))
            continue
        estimate, *ends = (
            format_mean(
                it,
                min(
                    values[2] - values[1],
                    values[0] * 2 if model.link_function.is_multiplicative else math.inf,
                ),
            )
            for it in values
        )
        chance = "p < 0.001" if found.p < 0.001 else f"p = {found.p:.3f}"
        line.cells["Refitted here"] = Cell(estimate, values[0], (" to ".join(ends), chance))


def _list_lines(model: RuleList) -> tuple[str, list[Line]]:
    lines = []
    for rule in model.rules:
        label = format_name(model.classes[rule.class_index])
        cell = Cell(
            label, label, (f"probability {format_share(rule.shares[rule.class_index])}",), "label"
        )
        lines.append(Line(f"if {rule.label}" if rule.label else "otherwise", {"Predicts": cell}))
    target = format_name(model.target)
    return f"The lowest-numbered rule that holds gives {target}.", lines


def _outcome_heading(model: RuleEnsemble | RuleList) -> str:
    if isinstance(model, RuleList):
        return "Right"
    if model.classes is None:
        return model.outcome_name.capitalize()
    return (
        f"Share {format_name(model.classes[model.positive])}"
        if len(model.intercept) == 1
        else "Outcome"
    )


def _rows_cell(support: float, found: dict[Any, Any] | None) -> Cell:
    if found is None:
        return Cell(percent(support), support)
    lines = f"{found['rows']:,} rows here", f"{percent(support)} in training"
    return Cell(percent(found["support"]), found["support"], lines)


def _outcome_cell(model: RuleEnsemble | RuleList, rule: Any, found: dict[Any, Any] | None) -> Cell:
    shown, recorded = model.shown_outcome(rule)
    is_mixed = isinstance(model, RuleEnsemble) and len(model.intercept) > 1
    about = (
        f" {format_name(model.classes[shown])}" if is_mixed and model.classes is not None else ""
    )

    def show(value: float) -> str:
        if math.isnan(value):
            return "unknown"
        if model.classes is not None or getattr(model, "link", None) == "hazard":
            return percent(value)
        is_rate = isinstance(model, RuleEnsemble) and model.link_function.is_multiplicative
        return format_mean(
            value, (recorded if is_rate else math.hypot(*model.term_importances())) / 5
        )

    if found is None:
        return Cell(show(recorded) + about, recorded)
    training = f"{show(recorded)} in training"
    if "outcome" not in found:
        return Cell(about, recorded, (training,))
    if found["rows"] < FEWEST_ROWS or math.isnan(found["outcome"]):
        return Cell(about, "", ("too few rows", training))
    interval = f"{show(found['low'])} to {show(found['high'])}"
    interval = "no interval" if math.isnan(found["low"]) and math.isnan(found["high"]) else interval
    return Cell(show(found["outcome"]) + about, found["outcome"], (interval, training))


def _add_contrasts(line: Line, contrasts: pd.DataFrame) -> None:
    notable = contrasts[contrasts["difference"].abs() >= NOTABLE_DIFFERENCE]
    line.highlights = [row.summary for row in notable.itertuples() if not row.in_rule][:2]
    line.contrasts = [
        (row.summary, row.difference) for row in contrasts[:MOST_CONTRASTS].itertuples()
    ]


def _add_frequency(
    model: RuleEnsemble | RuleList, lines: list[Line], frequency: pd.DataFrame
) -> None:
    if list(frequency.get("term", [None])) != [term.label for term in model.terms]:
        raise ValueError("frequency must be the result of selection_frequency for this model")
    cells = [
        Cell(percent(row.similar), row.similar, (f"{percent(row.exact)} exactly",))
        for row in frequency.itertuples()
    ]
    for line, cell in zip(lines, [*cells, Cell()], strict=False):
        line.cells["Chosen again"] = cell
