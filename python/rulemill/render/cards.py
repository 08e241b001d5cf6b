"""The display of a scorecard: its points, and the table from totals to risks."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

from rulemill.model import Scorecard
from rulemill.model.formatting import format_name, format_number
from rulemill.model.scorecard import round_totals
from rulemill.render.display import Cell
from rulemill.render.sums import SumDisplay

MOST_TOTALS, ROUND_TOTALS = 60, 14
LEAST_RISK = 0.0005
"""Totals whose risks are nearer than this to none or all share one entry."""


class CardDisplay(SumDisplay[Scorecard]):
    """Whole points for each rule."""

    def __init__(self, model: Scorecard) -> None:
        super().__init__(model)
        self._label = model.class_family.positive_name
        self._monotone = f"risk of {self._label}"
        way = "more likely" if model.step > 0 else "less likely"
        event = f"{format_name(model.target)} = {model.class_family.positive_label}"
        self._name = f"points for {event} (more points, {way})"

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
        lists_all = self.model.scale is None and high - low < MOST_TOTALS
        totals = round_totals(low, high, MOST_TOTALS if lists_all else ROUND_TOTALS)
        risks = dict(zip(map(str, totals), map(_format_risk, self.model.risk(totals)), strict=True))
        runs = ((list(run), risk) for risk, run in groupby(risks, risks.__getitem__))
        return [(run[0] if len(run) == 1 else f"{run[0]} to {run[-1]}", risk) for run, risk in runs]

    def _decision_notes(self) -> list[str]:
        return [self._formula(), *super()._decision_notes()]

    def _formula(self) -> str:
        """Return how a total gives its probability."""
        start, step = format_number(self.model.intercept[0]), format_number(self.model.step)
        return f"The log-odds of {self._label} are {start} + {step} x points."

    def _decision(self) -> str:
        way = "more" if self.model.step > 0 else "fewer"
        return f"{super()._decision()}: at {self.model.cutoff} points or {way}"


def _format_risk(share: float) -> str:
    if min(share, 1 - share) < LEAST_RISK:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{share:.1%}"
