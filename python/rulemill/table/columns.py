"""What a column is, and a table of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from rulemill.table.categories import UNSEEN, Matcher, Scalar, as_moment, spell

Floats: TypeAlias = NDArray[np.float64]
Kind: TypeAlias = Literal["number", "date", "category", "boolean"]
DateUnit: TypeAlias = Literal["D", "s", "ms", "us", "ns"]
DurationUnit: TypeAlias = Literal["days", "hours", "minutes", "seconds"]
TextFormat: TypeAlias = Literal[".", ",", "dmy", "mdy", "ymd"]

SECONDS: dict[DurationUnit, int] = {"days": 86_400, "hours": 3_600, "minutes": 60, "seconds": 1}


@dataclass(frozen=True)
class Column:
    """The name and type of one input.

    Attributes
    ----------
    name : str
        The frame's name for it, or ``x0``, ``x1``, ... for an array.
    kind : {"number", "date", "category", "boolean"}
        Dates are held as microseconds since 1970 (UTC, if they have a zone). Categories and
        booleans are held as positions in `categories`.
    categories : tuple
        The values seen in training, sorted.
    has_gaps : bool
        Whether training had a missing value here.
    single_precision : bool
        Whether the numbers came as float32.
    unit : {"D", "s", "ms", "us", "ns"} or None
        The resolution that the dates came in.
    zone : str or None
        The dates' time zone.
    central_year : int or None
        The year of the median date. A two-digit year is read as the nearest to it.
    duration_unit : {"days", "hours", "minutes", "seconds"} or None
        If the numbers came as durations or times of day, what they count.
    text_format : {".", ",", "dmy", "mdy", "ymd"} or None
        The decimal mark, or the order of a date's parts, that a frame's text showed.
    aliases : tuple of (str, str)
        Each other spelling that training had for a category, with that category.
    """

    name: str
    kind: Kind
    categories: tuple[Scalar, ...] = field(default=(), hash=False)
    has_gaps: bool = False
    single_precision: bool = False
    unit: DateUnit | None = None
    zone: str | None = None
    central_year: int | None = None
    duration_unit: DurationUnit | None = None
    text_format: TextFormat | None = None
    aliases: tuple[tuple[str, str], ...] = field(default=(), hash=False)

    @property
    def is_ordered(self) -> bool:
        """Whether conditions on it are cuts, rather than sets of categories."""
        return self.kind in ("number", "date")

    @cached_property
    def codes(self) -> dict[str, int]:
        """The position of each category, by its spelling."""
        return {spell(category): code for code, category in enumerate(self.categories)}

    @cached_property
    def matcher(self) -> Matcher:
        """Finds the position of a category however it is spelled."""
        return Matcher({alias: self.codes[known] for alias, known in self.aliases} | self.codes)

    def code_of(self, cell: Any) -> float:
        """Return a cell's position among the categories: `UNSEEN` if new, NaN if it is blank."""
        code = self.matcher.code(cell)
        return np.nan if code == UNSEEN and isinstance(cell, str) and not cell.strip() else code

    @property
    def has_number_categories(self) -> bool:
        """Whether it holds categories that came as numbers."""
        return self.kind == "category" and not isinstance((*self.categories[:1], "")[0], str)

    @cached_property
    def has_date_categories(self) -> bool:
        """Whether it holds categories that are all dates."""
        return bool(self.categories) and all(map(as_moment, self.categories))


@dataclass(frozen=True, eq=False)
class Table:
    """Typed columns. Whatever takes `X` also takes a table, which is then not read again.

    Attributes
    ----------
    columns : tuple of Column
    values : list of ndarray, or ndarray of shape (n_columns, n_rows)
        ``values[j]`` is column `j` as float64, NaN where missing. It may be the caller's memory.
    n_rows : int
    named : bool
        Whether the names are the user's own.
    is_sparse : bool
        Whether it came as a sparse matrix, whose zeros XGBoost takes as missing.
    levels : dict
        For each column of a pandas categorical type, its categories in the order of their codes
        there, by which other libraries' forests may know them.
    """

    columns: tuple[Column, ...]
    values: Floats | list[Floats]
    n_rows: int
    named: bool
    is_sparse: bool = False
    levels: Mapping[str, Sequence[Any]] = field(default_factory=dict)

    def take(self, rows: NDArray[Any]) -> "Table":
        """Return some rows, by mask or position, under the same column types."""
        values = [column[rows] for column in self.values]
        return replace(self, values=values, n_rows=len(values[0]))

    def median(self, position: int) -> float:
        """Return a column's finite median, which stands in for a gap that training never had."""
        return lower_median(self.values[position])


def lower_median(values: Floats) -> float:
    """Return the lower median of the finite values, or zero if there are none."""
    finite = values[np.isfinite(values)]
    middle = (len(finite) - 1) // 2
    return float(np.partition(finite, middle)[middle]) if len(finite) else 0.0
