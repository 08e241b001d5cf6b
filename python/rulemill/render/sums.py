"""The display of a weighted sum."""

import math
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, TypeVar

from rulemill.model import RuleEnsemble, Term
from rulemill.model.formatting import format_name, magnitude
from rulemill.model.scales import Scale
from rulemill.render.display import Cell, Display, Line
from rulemill.table import spell

AnySum = TypeVar("AnySum", bound=RuleEnsemble)


class SumDisplay(Display[AnySum]):
    """A start and a weight for each term, or one of each for each class."""

    kind, noun, importance_name = "A weighted sum", "term", "spread of what the term adds"

    def __init__(self, model: AnySum) -> None:
        super().__init__(model)
        self._scale, self._labels = model.family.link.scale, model.family.score_labels
        self._monotone = "score"

    def title(self) -> str:
        if self._labels:
            return f"{self.model.family.score_name}:"
        start = f"{self._scale.name(self.model.family.score_name)}: {self._start()}"
        return f"{start}, {self._scale.joiner}" if self.model.terms else start

    def lead(self) -> str:
        name = self._scale.start.format(self._scale.name(self.model.family.score_name))
        effect = f"Each line that applies {self._scale.effect}."
        rest = effect if self.model.terms else "No term changes it."
        return f"The {name} starts at {self._start()}. {rest}"

    def headings(self) -> list[str]:
        each = [f"Weight for {format_name(label)}" for label in self._labels.values()]
        return each or [self._scale.heading]

    def effects(self) -> list[list[Cell]]:
        return [self._weights(term) for term in self.model.terms]

    def as_text(self, blocks: list[list[Line]]) -> tuple[list[str], list[list[Line]]]:
        start = [Line("to start", self._starts())] if self._labels else []
        return [*map(format_name, self._labels.values())], [start + blocks[0], *blocks[1:]]

    def columns(self) -> dict[str, Any]:
        model, terms, family = self.model, self.model.terms, self.model.family
        unknown = [math.nan] * family.n_outcomes
        outcomes = [family.outcome_columns(term.outcome or unknown) for term in terms]
        weights = {f"weight_{spell(label)}": at for at, label in self._labels.items()}
        return {
            "term": [term.label for term in terms],
            "kind": [term.kind for term in terms],
            **{name: model.weights[:, at] for name, at in (weights or {"weight": 0}).items()},
            "support": [term.support for term in terms],
            **{name: [own[name] for own in outcomes] for name in family.outcome_columns(unknown)},
            "importance": model.term_importances(),
            "columns": [", ".join(column.name for column in term.columns) for term in terms],
            "printed": [term.describe() for term in terms],
        }

    def _blocks(self) -> Iterator[Iterable[Line]]:
        """Yield the lines of single columns, and then the interactions."""
        terms, effects = self.model.terms, self.effects()
        lines = [Line(terms[at].describe(), effects[at], at) for at in self.model.printed_order()]
        n_single = sum(len(term.subjects) == 1 for term in terms)
        yield from (lines[:n_single], lines[n_single:])

    def _training_notes(self) -> list[str]:
        notes = super()._training_notes()
        for verb, sign in (("falls", 1), ("rises", -1)):
            if names := [format_name(name) for name, way in self.model.monotone if way == sign]:
                notes.append(
                    f"The {self._monotone} never {verb} as these rise: {', '.join(names)}."
                )
        return notes

    def _start(self) -> str:
        """Return the first number and what any offset does to it, or each class's first number."""
        starts = self._starts()
        if self._labels:
            pairs = zip(starts, self._labels.values(), strict=True)
            return ", ".join(f"{cell.text or 0} for {format_name(label)}" for cell, label in pairs)
        start, offset = starts[0].text.lstrip("+x"), self.model.offset
        if offset is None:
            return start
        return f"{start}, {self._scale.offset.format(format_name(offset))}"

    def _starts(self) -> list[Cell]:
        return self._cells(self.model.start.tolist(), 1.0, self._decimals)

    def _weights(self, term: Term) -> list[Cell]:
        # A weight's rounding error is multiplied by the number of steps that its term can take.
        pairs = zip((factor.extent for factor in term.numeric_factors), term.steps, strict=True)
        extra = sum(magnitude(high / step - low / step) + 1 for (low, high), step in pairs)
        scale = self.model.scale_of(term)
        return self._cells(term.weights, term.printed_scale[1], self._decimals + extra, scale)

    @cached_property
    def _decimals(self) -> int:
        spread = math.hypot(*self.model.term_importances()) or abs(self.model.intercept[0])
        return self._scale.decimals(spread)

    def _cells(
        self, weights: Any, step: float, decimals: int, scale: Scale | None = None
    ) -> list[Cell]:
        """Return weights in the order shown. Among several, a zero is left blank."""
        cells = []
        for weight in (weights[at] for at in self._labels or [0]):
            text = (scale or self._scale).spell(weight * step, decimals)
            tone = (
                "raises" if weight > 0 else "lowers" if weight else "" if self._labels else "base"
            )
            cells.append(Cell("" if text == "+0" and self._labels else text, weight, tone=tone))
        return cells
