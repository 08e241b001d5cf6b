"""Tables with a section for each input: a credit scorecard's bins, and relativities."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from rulemill.measures.intervals import share_estimate
from rulemill.model import RuleEnsemble
from rulemill.model.bins import Bin, BinFigures, Characteristic
from rulemill.model.formatting import format_amount, format_name
from rulemill.render.credit import AVERAGE, CreditDisplay, points_cell
from rulemill.render.display import Cell
from rulemill.review.bins import Refit, bin_rows, sample_figures
from rulemill.review.relativities import Level, relativities
from rulemill.review.rows import FEWEST_ROWS, Sample
from rulemill.table import Floats

HEADINGS = ("Points", "Rows", "Share", "Bad", "Bad rate", "WoE", "IV")
_PATTERNS = (",.0f", ".1%", ",.0f", ".1%", "+z.2f", ".3f")
TOO_FEW = Cell(notes=("too few rows",))


class Section(NamedTuple):
    """An input's name, any cells for it as a whole, and each line's label and cells by heading."""

    name: str
    totals: dict[str, Cell]
    lines: list[tuple[str, dict[str, Cell]]]


def bin_table(
    display: CreditDisplay, sample: Sample | None = None, refits: Mapping[Bin, Refit] | None = None
) -> list[Section]:
    """Return the figures of training or, with those beside them, the figures of some rows."""
    return [_section(display, own, sample, refits) for own in display.model.characteristics]


def _section(
    display: CreditDisplay,
    own: Characteristic,
    sample: Sample | None,
    refits: Mapping[Bin, Refit] | None,
) -> Section:
    card, training = display.model, display.model.training_figures(own)
    members = [] if sample is None else bin_rows(card, own, sample)
    found = training if sample is None else sample_figures(card, members, sample)
    lines = []
    for at, line in enumerate(own.bins):
        if not card.prints(line) and not found.rows[at] > 0:
            continue
        cells, then = {"Points": points_cell(line.points)} | _cells(found, at), _cells(training, at)
        if own.earns_average(line):
            cells["Points"] = cells["Points"]._replace(notes=(AVERAGE,))
        if sample is not None:
            if found.rows[at] < FEWEST_ROWS:
                cells |= dict.fromkeys(HEADINGS[3:], Cell())
                cells["Bad rate"] = TOO_FEW if found.rows[at] else Cell()
            elif sample.target is not None:
                happened = sample.target[members[at]] == card.positive
                _, low, high = share_estimate(happened, sample.weights.take(members[at]))
                cells["Bad rate"] = cells["Bad rate"]._replace(notes=(f"{low:.1%} to {high:.1%}",))
            cells |= {f"{name} in training": then[name] for name in ("Share", "Bad rate")}
        if refits is not None:
            cells["Refitted here"] = _refit_cell(refits.get(line))
        lines.append((display.shorten(line.label), cells))
    return Section(format_name(own.input.name), {"IV": _cell(found.iv.sum(), ".3f")}, lines)


def _cells(figures: BinFigures, at: int) -> dict[str, Cell]:
    cells = map(_cell, (column[at] for column in figures), _PATTERNS)
    return dict(zip(HEADINGS[1:], cells, strict=True))


def _cell(value: float, pattern: str) -> Cell:
    return Cell() if math.isnan(value) else Cell(format(value, pattern), value)


def _refit_cell(refit: Refit | None) -> Cell:
    if refit is None:
        return Cell(notes=("no estimate",))
    points, low, high = (f"{round(value):+d}" for value in refit)
    return Cell(points, refit[0], ("held fixed" if refit[1] == refit[2] else f"{low} to {high}",))


def add_frequencies(sections: list[Section], cells: Mapping[str, Cell]) -> None:
    """Give each bin that is a term its cell, by its label, for how often it was chosen again."""
    for label, own in (line for section in sections for line in section.lines):
        own["Chosen again"] = cells.get(label, Cell())


def relativity_table(model: RuleEnsemble, sample: Sample | None) -> list[Section]:
    """Return each level's factor and, given some rows, its exposure and its rates."""
    predicted = np.zeros(0) if sample is None else model.predict(sample.used)
    return [
        Section(
            format_name(column.name),
            {},
            [(level.label, _level_cells(model, level, sample, predicted)) for level in levels],
        )
        for column, levels in relativities(model, sample).items()
    ]


def _level_cells(
    model: RuleEnsemble, level: Level, sample: Sample | None, predicted: Floats
) -> dict[str, Cell]:
    family, middle = model.family, sum(level.weights) / 2
    factors = family.link.scale.shown(np.array(level.weights))
    ends = dict.fromkeys(f"x{format_amount(float(f'{factor:.3g}'))}" for factor in factors)
    tone = "" if [*ends] == ["x1"] else "raises" if middle > 0 else "lowers"
    cells = {"Relativity": Cell(" to ".join(ends), middle, tone=tone)}
    if sample is None or (rows := level.rows) is None:
        return cells
    weights, sizes = sample.weights.take(rows), sample.exposure * sample.weights.values
    cells["Rows"] = _cell(weights.n_rows, ",.0f")
    share = sizes[rows].sum() / (sizes.sum() or 1.0)
    cells["Share of exposure" if family.exposure else "Share"] = _cell(share, ".1%")
    observed, expected = TOO_FEW, Cell()
    if weights.n_rows >= FEWEST_ROWS and sizes[rows].any():
        rate = weights.values @ predicted[rows] / sizes[rows].sum()
        expected = Cell(family.format_outcome(rate, rate, 0.0), rate)
        if sample.target is not None:
            from rulemill.measures.estimands import estimand_of  # it loads scikit-learn

            found = estimand_of(model).estimate(sample.target[rows], sample.exposure[rows], weights)
            value, low, high = (family.format_outcome(own, rate, 0.0) for own in found)
            interval = () if math.isnan(found.low) else (f"{low} to {high}",)
            observed = Cell(value, found.value, interval)
    if sample.target is not None:
        cells[f"Observed {family.outcome_heading.lower()}"] = observed
    return cells | {f"Predicted {family.outcome_heading.lower()}": expected}
