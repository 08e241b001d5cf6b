"""The display of a credit scorecard: a table of bins for each input."""

import math
from collections.abc import Iterator

from rulemill.model import Scorecard, Term
from rulemill.model.bins import Bin, bin_label, input_of
from rulemill.model.formatting import format_amount, format_name, percent
from rulemill.render.cards import CardDisplay
from rulemill.render.display import Cell, Line

AVERAGE = "the average"


class CreditDisplay(CardDisplay):
    """Each input's name, and then every one of its bins. A line's position is its place here."""

    kind = "A credit scorecard"

    def __init__(self, model: Scorecard) -> None:
        super().__init__(model)
        self._sections: list[list[Line]] = []
        self._remarks: list[str] = []
        for own in model.characteristics:
            figures, lines = model.training_figures(own), []
            total = figures.iv.sum()
            remark = "" if math.isnan(total) else f"information value {total:.3f}"
            lines.append(self._line(f"{format_name(own.input.name)}:", Cell(), remark))
            for line, woe, iv in zip(own.bins, figures.woe, figures.iv, strict=True):
                if model.prints(line):
                    remark = self._figures(line, woe, iv)
                    words = f"{line.label} ({AVERAGE})" if own.earns_average(line) else line.label
                    lines.append(self._line(words, points_cell(line.points), remark))
            self._sections.append(lines)

    def _line(self, words: str, points: Cell, remark: str) -> Line:
        self._remarks.append(remark)
        return Line(words, [points], len(self._remarks) - 1)

    def _figures(self, line: Bin, woe: float, iv: float) -> str:
        if not line.rule.outcome:
            return ""
        family = self.model.class_family
        bad = "bad" if family.is_coded else family.positive_name
        rate = line.rule.outcome[self.model.positive]
        shares = f"{percent(line.rule.support):>3} of rows, {rate:>5.1%} {bad}"
        return shares if math.isnan(woe) else f"{shares}, WoE {woe:+z.2f}, IV {iv:.3f}"

    def lead(self) -> str:
        return (
            f"The {self._name} start at {self.model.base}. "
            "A row meets one bin of each column, and adds its points."
        )

    def remark(self, line: Line) -> str:
        return "" if line.position is None else self._remarks[line.position]

    def shorten(self, words: str) -> str:
        """Return a bin's label, with any long list of categories under its short name."""
        return self._shorten(words)

    def label_of(self, term: Term) -> str:
        """Return the words of the bin that a term is."""
        return self.shorten(bin_label(input_of(term.conditions[0]), term.conditions))

    def _blocks(self) -> Iterator[list[Line]]:
        yield from self._sections or [[]]

    def _formula(self) -> str:
        scale = self.model.scale
        assert scale is not None
        points, odds, pdo = map(format_amount, (scale.points, scale.odds, scale.pdo))
        return (
            f"At {points} points the odds against {self._label} are {odds} to 1, "
            f"and each {pdo} more double them."
        )

    def _sentinel_notes(self) -> list[str]:
        model, notes = self.model, []
        if sentinels := self._listed_sentinels():
            notes.append(f"Sentinel values: {sentinels}. They are in no range, and not missing.")
        if model.neutral_missing and model.terms:
            notes.append("Points count from each column's average, which a missing value earns: 0.")
        elif any(own.earns_average(line) for own in model.characteristics for line in own.bins):
            notes.append("A bin earns the average where its own evidence is too slight.")
        return notes


def points_cell(points: int) -> Cell:
    """Return a bin's points. More are safer, and so lower the risk."""
    return Cell(f"{points:+d}", points, tone="raises" if points < 0 else "lowers" if points else "")
