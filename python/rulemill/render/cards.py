"""The display of a scorecard: its bins, and the table from totals to risks."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from rulemill.model import Scorecard, Term
from rulemill.model.cells import cells_of
from rulemill.model.conditions import common_interval
from rulemill.model.formatting import format_amount, format_name, format_number
from rulemill.render.display import Cell, Line
from rulemill.render.sums import SumDisplay
from rulemill.table import Column

MOST_TOTALS = 60
LEAST_RISK = 0.0005
"""Totals whose risks are nearer than this to none or all share one entry."""


class CardDisplay(SumDisplay[Scorecard]):
    """Whole points. A credit scorecard also shows each bin that has none."""

    def __init__(self, model: Scorecard) -> None:
        super().__init__(model)
        self._label = model.class_family.positive_name
        self._monotone = f"risk of {self._label}"
        way = "more likely" if model.step > 0 else "less likely"
        self._name = f"points for {format_name(model.target)} = {self._label} (more points, {way})"

    def title(self) -> str:
        start = f"{self._name}: {self.model.base}"
        return f"{start}, plus each line that holds" if self.model.terms else start

    def lead(self) -> str:
        return f"The {self._name} start at {self.model.base}. Each line that holds adds its points."

    def headings(self) -> list[str]:
        return ["Points"]

    def effects(self) -> list[list[Cell]]:
        return [
            [Cell(f"{points:+d}", points, tone="raises" if term.weights[0] > 0 else "lowers")]
            for term, points in zip(self.model.terms, self.model.term_points, strict=True)
        ]

    def columns(self) -> dict[str, Any]:
        return {"term": (), "kind": (), "points": self.model.term_points} | super().columns()

    def appendix(self, statistics: bool) -> list[Sequence[str]]:
        return [("points", f"risk of {self._label}"), *self.totals()] if statistics else []

    def totals(self) -> list[tuple[str, str]]:
        low, high = self.model.points_range()
        stride = 1
        if self.model.scale is not None or high - low >= MOST_TOTALS:
            strides = (digit * 10**power for power in range(8) for digit in (1, 2, 5))
            stride = next(stride for stride in strides if (high - low) / stride <= 14)
        totals = np.arange(low // stride * stride, high + stride, stride)
        risks = dict(zip(map(str, totals), map(_format_risk, self.model.risk(totals)), strict=True))
        runs = ((list(run), risk) for risk, run in groupby(risks, risks.__getitem__))
        return [(run[0] if len(run) == 1 else f"{run[0]} to {run[-1]}", risk) for run, risk in runs]

    def _blocks(self) -> Iterator[Iterable[Line]]:
        single, interactions = super()._blocks()
        runs = groupby(single, lambda line: self._term(line).inputs)
        yield [line for inputs, run in runs for line in self._with_zero_bins(inputs, list(run))]
        yield interactions

    def _term(self, line: Any) -> Term:
        return self.model.terms[line.position]

    def _with_zero_bins(self, inputs: Sequence[Column], lines: list[Line]) -> list[Line]:
        """Return one input's lines and, on a credit scorecard, its bins of no points."""
        column, rules = inputs[0], [self._term(line) for line in lines]
        if self.model.scale is None or column.code is not None:
            return lines
        empty = [cell.rule for cell in cells_of(column, rules) if not any(cell.holds)]
        names = [rule.label for rule in empty]
        if empty and not column.is_ordered and len(column.categories) != 2:
            names = [f"any other {format_name(column.name)}"]
        lines = lines + [Line(name, [Cell("+0", 0)]) for name in names]
        if not column.is_ordered:
            return lines
        ranges = [common_interval(rule.conditions) for rule in rules + empty]
        return [lines[at] for at in sorted(range(len(lines)), key=ranges.__getitem__)]

    def _decision_notes(self) -> list[str]:
        return [self._formula(), *super()._decision_notes()]

    def _formula(self) -> str:
        """Return how a total gives its probability."""
        if (scale := self.model.scale) is None:
            start, step = format_number(self.model.intercept[0]), format_number(self.model.step)
            return f"The log-odds of {self._label} are {start} + {step} x points."
        return (
            f"At {format_amount(scale.points)} points the odds are {format_amount(scale.odds)} to "
            f"1 against {self._label}, and each {format_amount(scale.pdo)} more double them."
        )

    def _decision(self) -> str:
        card, threshold = self.model, self.model.threshold or 0.5
        near = card.base + (math.log(threshold / (1 - threshold)) - card.intercept[0]) / card.step
        totals = np.arange(-2, 3) + round(near)
        positive = totals[card.risk(totals) >= threshold]
        if card.step > 0:
            return f"{super()._decision()}: at {positive.min()} points or more"
        return f"{super()._decision()}: at {positive.max()} points or fewer"


def _format_risk(share: float) -> str:
    if min(share, 1 - share) < LEAST_RISK:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{share:.1%}"
