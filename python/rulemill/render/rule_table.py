"""A model's display as a table of cells, for the report, a notebook and a workbook."""

import math
from functools import singledispatch
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from rulemill.model import Model, Term
from rulemill.model.formatting import format_mean, format_name, percent
from rulemill.model.program import Printout
from rulemill.render import display_of
from rulemill.render.bin_table import HEADINGS, bin_table
from rulemill.render.credit import CreditDisplay
from rulemill.render.display import Cell, Display
from rulemill.render.pages import render_page
from rulemill.review.rows import FEWEST_ROWS

if TYPE_CHECKING:
    import pandas as pd

    from rulemill.review.profiles import Profile

NOTABLE_DIFFERENCE = 0.2
MOST_CONTRASTS = 8


class Row(NamedTuple):
    """One line: its words, its cells by heading, and how the rows that it covers stand out."""

    words: str
    cells: dict[str, Cell]
    highlights: list[str]
    contrasts: list[tuple[str, float]]


def to_notebook(model: Model) -> str | None:
    """Return a model as a fragment of HTML or, without Jinja2, None, so that its text shows."""
    if find_spec("jinja2") is None:
        return None
    display = display_of(model)
    return render_page("notebook.html", display=display, table=rule_table(display))


def to_printout(model: Model) -> Printout:
    """Return a model's table as plain text, for a workbook."""
    display = display_of(model)
    table, notes = rule_table(display), [*display.lists(), *display.notes()]
    rows = [[row.words, *(cell.text for cell in row.cells.values())] for row in table]
    if display.is_ordered:
        rows = [[f"{at}. {words}", *rest] for at, (words, *rest) in enumerate(rows, 1)]
    if risks := "; ".join(f"{risk} at {total}" for total, risk in display.totals()):
        notes.append(f"The risk of {model.class_family.positive_name} is {risks} points.")
    return Printout(display.lead(), list(table[0].cells) if table else [], rows, notes)


@singledispatch
def rule_table(
    display: Display[Any],
    profile: "Profile | None" = None,
    frequency: "pd.DataFrame | None" = None,
    intervals: "pd.DataFrame | None" = None,
) -> list[Row]:
    """Return a model's lines, with what new rows and resamples say of them."""
    model = display.model
    found = {} if profile is None else profile.rules.to_dict("index")
    importances = model.term_importances()
    columns = {} if intervals is None else {"Refitted here": _interval_cells(model, intervals)}
    for position, rule in enumerate(model.rules):
        cells = _figures(display, rule, found.get(position), math.hypot(*importances))
        for heading, cell in cells.items():
            columns.setdefault(heading, []).append(cell)
    if not display.is_ordered:
        shares = importances / (importances.sum() or 1.0)
        columns["Importance"] = [Cell(percent(share), share) for share in shares]
    if frequency is not None:
        columns["Chosen again"] = frequency_cells(model, frequency)

    table = []
    for line in (line for block in display.blocks() for line in block):
        at, effects = line.position, [cell if cell.tone else Cell("0", 0) for cell in line.effects]
        cells = dict(zip(display.headings(), effects, strict=True))
        cells |= {heading: Cell() if at is None else own[at] for heading, own in columns.items()}
        if line.support is not None and profile is None:
            cells[display.support_unit.capitalize()] = Cell(percent(line.support), line.support)
        table.append(Row(line.words, cells, *_contrasts(profile, at)))
    return table


@rule_table.register(CreditDisplay)
def _bin_rows(display: CreditDisplay) -> list[Row]:
    """Return each input's name and information value, and under them its bins."""
    table = []
    for name, totals, bins in bin_table(display):
        table.append(Row(name, dict.fromkeys(HEADINGS, Cell()) | totals, [], []))
        table += [Row(words, cells, [], []) for words, cells in bins]
    return table


def _figures(display: Display[Any], rule: Term, found: Any, spread: float) -> dict[str, Cell]:
    """Return a rule's support, outcome and any events, in training and in the rows `found`."""
    model, support, outcome = display.model, Cell(percent(rule.support), rule.support), Cell()
    if rule.outcome or display.is_ordered:
        outcome = _outcome_cell(display, rule, found, spread)
    else:
        support = support._replace(notes=("in range in training",)) if rule.has_support else Cell()
    if found is not None:
        notes = f"{found['rows']:,} rows here", f"{support.text} in training"
        support = Cell(percent(found["support"]), found["support"], notes)
    cells = {display.support_unit.capitalize(): support, display.outcome_heading(): outcome}
    recorded = model.family.outcome_columns(rule.outcome or [math.nan] * model.family.n_outcomes)
    if (events := (recorded | (found or {})).get("events")) is not None:
        cells["Events"] = Cell() if math.isnan(events) else Cell(f"{events:,.0f}", events)
    return cells


def _outcome_cell(display: Display[Any], rule: Term, found: Any, spread: float) -> Cell:
    family, (shown, recorded) = display.model.family, display.model.shown_outcome(rule)
    is_mixed = family.score_labels and not display.is_ordered
    about = f" {format_name(family.score_labels[shown])}" if is_mixed else ""

    def show(value: float) -> str:
        return "unknown" if math.isnan(value) else family.format_outcome(value, recorded, spread)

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


def _interval_cells(model: Any, intervals: "pd.DataFrame") -> list[Cell]:
    """Return each term's refitted weight, on the scale and in the steps that the table has."""
    cells = []
    for term, found in zip(model.terms, intervals.itertuples(), strict=True):
        if math.isnan(found.error):
            cells.append(Cell(notes=("too few rows",)))
            continue
        scale, unit = model.scale_of(term), term.printed_scale[1] / model.weight_unit
        weights = [unit * found.estimate, *sorted([unit * found.low, unit * found.high])]
        estimate, low, high = scale.shown(np.array(weights))
        size = min(high - low, scale.yardstick(2 * estimate, math.inf))
        ends = f"{format_mean(low, size)} to {format_mean(high, size)}"
        chance = "p < 0.001" if found.p < 0.001 else f"p = {found.p:.3f}"
        notes = ("change from the knot before",) if term.form == "segment" else ()
        cells.append(Cell(format_mean(estimate, size), estimate, (*notes, ends, chance)))
    return cells


def frequency_cells(model: Model, frequency: "pd.DataFrame") -> list[Cell]:
    """Return a cell for each term, and a blank one for a list's default."""
    if list(frequency.get("term", [None])) != [term.label for term in model.terms]:
        raise ValueError("frequency must be the result of selection_frequency for this model")
    cells = (
        Cell(percent(row.similar), row.similar, (f"{percent(row.exact)} exactly",))
        for row in frequency.itertuples()
    )
    return [*cells, Cell()]


def _contrasts(profile: "Profile | None", at: int | None) -> tuple[list[str], list[Any]]:
    """Return how a rule's rows stand out most beyond the rule itself, and their top contrasts."""
    if profile is None:
        return [], []
    rows = list(profile.columns[profile.columns.index == at].itertuples())
    notable = (row for row in rows if abs(row.difference) >= NOTABLE_DIFFERENCE)
    highlights = [row.summary for row in notable if not row.in_rule]
    return highlights[:2], [(row.summary, row.difference) for row in rows[:MOST_CONTRASTS]]
