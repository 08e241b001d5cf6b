"""What a column is, and a table of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from rulemill._core import SURVEYED_ROWS
from rulemill._frozen import amended, cached
from rulemill.table.categories import UNSEEN, Matcher, Scalar, as_moment, spell

Floats: TypeAlias = NDArray[np.float64]
Kind: TypeAlias = Literal["number", "date", "category", "boolean"]
DateUnit: TypeAlias = Literal["D", "s", "ms", "us", "ns"]
DurationUnit: TypeAlias = Literal["days", "hours", "minutes", "seconds"]
CalendarPart: TypeAlias = Literal["hour", "weekday", "month"]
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
        The values seen in training, sorted; if it is `ordinal`, all its values, in their order.
    has_gaps : bool
        Whether training had a missing value here, or a `special` one.
    single_precision : bool
        Whether the numbers came as float32.
    unit : {"D", "s", "ms", "us", "ns"} or None
        The resolution that the dates came in.
    zone : str or None
        The dates' time zone: an IANA name, or a fixed offset such as ``+05:30``.
    central_year : int or None
        The year of the median date. A two-digit year is read as the nearest to it.
    duration_unit : {"days", "hours", "minutes", "seconds"} or None
        If the numbers came as durations or times of day, what they count.
    text_format : {".", ",", "dmy", "mdy", "ymd"} or None
        The decimal mark, or the order of a date's parts, that a frame's text showed.
    aliases : tuple of (str, str)
        Each other spelling that training had for a category, with that category.
    ordinal : bool
        Whether its categories are ordered. Conditions are then cuts of their positions.
    special : tuple of float
        Sentinels, such as 999 for "unknown". To cuts and linear terms they are missing.
    two_values : (float, float) or None
        The only numbers that training had, if there were just two.
    text_marks : tuple of str or None
        If training read it from text that was not plain digits or ISO dates, the symbols and
        separators of that text, such as ``%`` or ``/``.
    usual_range : (float, float) or None
        Round bounds on most of training's numbers other than zero. Before rounding, at least five
        values lie at or beyond each end.
    has_zeros : bool
        Whether zero is usual too, if it has a `usual_range`.
    trend_end : float or None
        If it counts time, the value up to which its slope extrapolates.
    """

    name: str
    kind: Kind
    categories: tuple[Scalar, ...] = ()
    has_gaps: bool = False
    single_precision: bool = False
    unit: DateUnit | None = None
    zone: str | None = None
    central_year: int | None = None
    duration_unit: DurationUnit | None = None
    text_format: TextFormat | None = None
    aliases: tuple[tuple[str, str], ...] = ()
    ordinal: bool = False
    special: tuple[float, ...] = ()
    two_values: tuple[float, float] | None = None
    # Columns that differ only in these give a condition the same meaning.
    text_marks: tuple[str, ...] | None = field(default=None, compare=False)
    usual_range: tuple[float, float] | None = field(default=None, compare=False)
    has_zeros: bool = field(default=False, compare=False)
    trend_end: float | None = field(default=None, compare=False)

    def __hash__(self) -> int:
        return hash(self.name)

    @property
    def is_ordered(self) -> bool:
        """Whether conditions on it are cuts, rather than sets of categories."""
        return self.ordinal or self.kind in ("number", "date")

    @property
    def origin(self) -> "Column":
        """The input that it is a `Part` of, or else itself. That input may be `Derived`."""
        return self

    @property
    def sources(self) -> tuple["Column", ...]:
        """The table's columns that it is read from."""
        return (self.origin,)

    @property
    def is_stored(self) -> bool:
        """Whether it is a column of the table, rather than worked out from any."""
        return self.sources[0] is self

    @property
    def code(self) -> float | None:
        """The sentinel of its `origin` that it marks, if it is such a part."""
        return None

    @property
    def cycle(self) -> CalendarPart | None:
        """Which of its `origin`'s hour, weekday and month it is, if it is such a part."""
        return None

    @property
    def midpoint(self) -> float | None:
        """The cut between its `two_values`, by which any other counts as the nearer."""
        if self.two_values is None:
            return None
        low, high = self.two_values
        return middle if low <= (middle := low / 2 + high / 2) < high else low

    def read(self, values: Floats) -> Floats:
        """Return what terms see, given the values of its `origin`."""
        if not self.special:
            return values
        return np.where(np.isin(values, np.array(self.special, values.dtype)), np.nan, values)

    def read_from(self, stored: Mapping[str, Floats]) -> Floats:
        """Return what terms see, given the values of the table's columns by name."""
        return self.read(stored[self.origin.name])

    @cached
    def codes(self) -> dict[str, int]:
        """The position of each category, by its spelling."""
        return {spell(category): code for code, category in enumerate(self.categories)}

    @cached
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

    @cached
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
    orders : dict
        For each column of an ordered categorical type, its categories in order.
    held : dict
        Values that terms are to see for some inputs, by name, whatever the columns hold.
    has_text_names : bool
        False if a frame's names were numbers, which scikit-learn does not count as names.
    """

    columns: tuple[Column, ...]
    values: Floats | list[Floats]
    n_rows: int
    named: bool
    is_sparse: bool = False
    levels: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    orders: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    held: Mapping[str, Floats] = field(default_factory=dict)
    has_text_names: bool = True

    def take(self, rows: slice | NDArray[Any]) -> "Table":
        """Return some rows, by slice, mask or position, under the same column types."""
        values = [column[rows] for column in self.values]
        return amended(self, values=values, n_rows=len(values[0]), held={})

    def median(self, position: int) -> float:
        """Return a column's finite median, which fills missing values if training had none."""
        return lower_median(self.values[position][spread_rows(self.n_rows, SURVEYED_ROWS)])


def spread_rows(n_rows: int, most: int) -> slice | NDArray[np.intp]:
    """Return all the rows or, of over `most`, one from each of about that many equal runs.

    Its place in the run moves by the golden ratio, since a fixed step could alias periodic data.
    """
    if n_rows <= most:
        return slice(None)
    step = -(-n_rows // most)
    runs = np.arange(n_rows // step)
    return runs * step + (runs * 0.6180339887 % 1 * step).astype(np.intp)


def lower_median(values: Floats) -> float:
    """Return the lower median of the finite values, or zero if there are none."""
    own = np.array(values)  # A matrix's column is strided and slow to read, so copy it once.
    own = own if (finite := np.isfinite(own)).all() else own[finite]
    if not len(own):
        return 0.0
    own.partition(middle := (len(own) - 1) // 2)
    return float(own[middle])
