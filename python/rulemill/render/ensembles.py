"""The display of a weighted sum in which curves, levels and bands are set as tables."""

from collections.abc import Iterable, Iterator
from functools import cached_property

from rulemill.model import Condition, RuleEnsemble
from rulemill.model.formatting import format_name
from rulemill.render.display import Cell, Line
from rulemill.render.sums import SumDisplay
from rulemill.render.tables import Entry, TermTable, find_tables

BASE = "base"


class EnsembleDisplay(SumDisplay[RuleEnsemble]):
    """A line for each term, but for those that make a table together."""

    @cached_property
    def _tables(self) -> dict[int | None, TermTable]:
        """The table of each term that is in one, by the term's position."""
        return {
            entry.position: table
            for table in find_tables(self.model)
            for entry in table.entries
            if entry.position is not None
        }

    def _blocks(self) -> Iterator[Iterable[Line]]:
        for block in super()._blocks():
            lines: list[Line] = []
            for line in block:
                if (table := self._tables.get(line.position)) is None:
                    lines.append(line)
                elif all(line.position != done.position for done in lines):
                    lines += [self._line(table, entry) for entry in table.entries]
            yield lines

    def _line(self, table: TermTable, entry: Entry) -> Line:
        if entry.weights is not None:
            cells = self._cells(entry.weights, 1.0, self._decimals)
        else:
            cells = [Cell() for _ in self._labels] or [Cell(BASE, 0, tone=BASE)]
        return Line(entry.words, cells, entry.position, table.heading, entry.short, entry.support)

    def _listed(self) -> Iterator[Condition]:
        for at, term in enumerate(self.model.terms):
            table = self._tables.get(at)
            if table is None or term.numeric_factors:
                yield from term.conditions
            else:
                yield from (entry.listed for entry in table.entries if entry.listed is not None)

    def _input_notes(self) -> list[str]:
        factors = (factor for term in self.model.terms for factor in term.numeric_factors)
        ends = (own.column for own in factors if own.is_trend)
        return super()._input_notes() + [
            f"The trend in {format_name(column.name)} is carried past the training rows, up to "
            "its upper bound. Predicting warns of later rows."
            for column in dict.fromkeys(ends)
        ]
