"""A forest's inputs, and what a split on each says about the user's column."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rulemill.model import Condition
from rulemill.table import UNSEEN, Column, Floats, Table, roundest_cut


@dataclass(frozen=True, eq=False)
class Axis:
    """A column that the forest saw as it is.

    Attributes
    ----------
    column : Column
    levels : sequence or None
        The categories that a forest's codes stand for, if the column is a pandas categorical.
    sparse_values : ndarray or None
        The column's values, if it came from a sparse matrix.
    """

    column: Column
    levels: Sequence[Any] | None = field(default=None, kw_only=True)
    sparse_values: Floats | None = field(default=None, kw_only=True)

    @classmethod
    def of(cls, table: Table, position: int) -> "Axis":
        """Return the axis for a column of the table on which a forest was fitted."""
        column = table.columns[position]
        values = table.values[position] if table.is_sparse else None
        return cls(column, levels=table.levels.get(column.name), sparse_values=values)

    def require_categories(self) -> None:
        """Refuse a column that the forest takes as categories and the table does not."""
        if self.column.is_ordered:
            raise ValueError(
                f"the forest treats {self.column.name!r} as categories; "
                "list it in categorical_features"
            )

    def at_most(self, cut: float, missing: bool) -> Condition | bool:
        """Return the condition for inputs up to `cut`, or True or False if it is always so."""
        column = self.column
        if column.kind == "number":
            if math.isfinite(cut):
                return Condition(column, "<=", cut, missing)
            return self._all_or_none(cut > 0, missing)
        return self._set([code for code, value in self._numbers() if value <= cut], missing)

    def among(self, categories: Collection[Any], missing: bool, unseen: bool) -> Condition | bool:
        """Return the condition for some of the forest's categories, and for `unseen` ones."""
        self.require_categories()
        codes = [code for code in map(self.column.matcher.code, categories) if code != UNSEEN]
        if unseen:
            codes = sorted(set(range(UNSEEN, len(self.column.categories))).difference(codes))
        return self._set(codes, missing)

    def _numbers(self) -> list[tuple[int, float]]:
        categories = self.column.categories
        if self.column.kind == "date" or any(isinstance(value, str) for value in categories):
            raise ValueError(
                f"the fitted forest took {self.column.name!r} as numbers, but it holds "
                f"{self.column.kind} values; pass the forest's own inputs, or an unfitted forest"
            )
        return list(enumerate(map(float, categories)))

    def _set(self, codes: Collection[int], missing: bool) -> Condition | bool:
        known = len(set(codes) - {UNSEEN})
        if known in (0, len(self.column.categories)):
            return self._all_or_none(known > 0, missing)
        return Condition.among(self.column, codes, missing)

    def _all_or_none(self, present: bool, missing: bool) -> Condition | bool:
        if present == missing or not self.column.has_gaps:
            return present
        return Condition(self.column, "is missing" if missing else "is present", None, missing)


@dataclass(frozen=True, eq=False)
class RankAxis(Axis):
    """A column given as ranks, which survive a cast to float32. Gaps are NaN, or else rank -1."""

    distinct: Floats
    gaps_are_lowest: bool

    def at_most(self, cut: float, missing: bool) -> Condition | bool:
        """Return the condition for ranks up to `cut`, at a round value."""
        missing = cut >= -1 if self.gaps_are_lowest else missing
        if not 0 <= cut < len(self.distinct) - 1:
            return self._all_or_none(cut >= 0, missing)
        low, high = self.distinct[int(cut) : int(cut) + 2].tolist()
        return Condition(self.column, "<=", roundest_cut(self.column, low, high), missing)


@dataclass(frozen=True, eq=False)
class IndicatorAxis(Axis):
    """One where a column has one category, otherwise zero."""

    indicator: Condition

    def at_most(self, cut: float, missing: bool) -> Condition | bool:
        """Return the condition for the other categories."""
        return ~self.indicator if 0 <= cut < 1 else cut >= 1


@dataclass(frozen=True, eq=False)
class CodeAxis(Axis):
    """A column given as categories whose values are our codes."""

    def among(self, categories: Collection[Any], missing: bool, unseen: bool) -> Condition | bool:
        """Return the condition for some codes."""
        return super().among([self.column.categories[int(c)] for c in categories], missing, unseen)


def encode(
    table: Table, positions: Sequence[int], *, takes_gaps: bool, takes_categories: bool
) -> tuple[Any, list[Axis]]:
    """Return the inputs on which to grow a forest, and an axis for each."""
    import pandas as pd

    inputs: list[Any] = []
    axes: list[Axis] = []
    for position in positions:
        column, values = table.columns[position], table.values[position]
        gaps = np.isnan(values)
        if column.is_ordered or not column.categories:
            distinct = np.unique(values[~gaps])
            ranks = np.where(gaps, np.nan if takes_gaps else -1, distinct.searchsorted(values))
            inputs.append(ranks.astype(np.float32))
            axes.append(RankAxis(column, distinct, not takes_gaps))
        elif takes_categories:
            coded = np.where(gaps, -1, values).astype(np.int64)
            inputs.append(pd.Categorical.from_codes(coded, range(len(column.categories))))
            axes.append(CodeAxis(column, levels=range(len(column.categories))))
        else:
            for indicator in Condition.indicators(column):
                inputs.append((values == min(indicator.codes)).astype(np.float32))
                axes.append(IndicatorAxis(column, indicator))
    return pd.DataFrame({f"x{at}": values for at, values in enumerate(inputs)}), axes
