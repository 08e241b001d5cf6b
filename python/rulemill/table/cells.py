"""Cells of any type as the floats that the kernels read."""

import datetime as dt
import math
import sys
from collections import Counter
from collections.abc import Callable
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulemill import _core
from rulemill.errors import InputError, RulemillWarning, warn
from rulemill.table.categories import category_name, merge_spellings, normalize
from rulemill.table.columns import Floats
from rulemill.table.dates import to_microseconds


def is_missing(cell: Any) -> bool:
    """Return whether a Python object is None, NaN, NaT or pandas' NA."""
    if cell is None or cell is getattr(sys.modules.get("pandas"), "NA", None):
        return True
    return not isinstance(cell, str) and bool(cell != cell)


def kind_of(cell: Any) -> str:
    """Return "text", "boolean", "number", "date", "duration" or "other"."""
    if isinstance(cell, str):
        return "text"
    if isinstance(cell, bool | np.bool_):
        return "boolean"
    if isinstance(cell, dt.date | np.datetime64) or is_pandas(cell, "Period"):
        return "date"
    if isinstance(cell, dt.timedelta | dt.time | np.timedelta64):
        return "duration"
    return "number" if isinstance(cell, Real | Decimal) else "other"


def is_pandas(data: Any, kind: str) -> bool:
    """Return whether something is of pandas' class of this name, without importing pandas."""
    return isinstance(data, getattr(sys.modules.get("pandas"), kind, ()))


def unsupported(type_name: str, name: str) -> Exception:
    """Return the error for cells that rules cannot speak of."""
    if type_name.startswith("complex"):
        return ValueError(f"Complex data not supported: column {name!r} holds complex numbers")
    return TypeError(
        f"column {name!r} holds {type_name} values, but each cell of the argument must be a "
        "string, a number, a boolean, a date or a duration; convert or drop the column"
    )


def _decode(cell: bytes, name: str) -> str:
    try:
        return cell.decode()
    except UnicodeDecodeError:
        raise InputError(
            f"column {name!r} holds the bytes {cell[:40]!r}, which are not UTF-8 text; decode "
            "them, or drop the column"
        ) from None


class Cells:
    """The distinct values of a column, so that work in Python is done once for each.

    Categories go by their text, so with `any_type` they may be any objects, such as intervals.
    """

    def __init__(self, values: NDArray[Any], name: str, *, any_type: bool = False) -> None:
        self.name = name
        if values.dtype.kind == "f" and values.dtype.itemsize < 8:
            values = numbers_to_floats(values)
        self._cells = list(values) if values.dtype.kind in "mM" else values.tolist()
        try:
            self._distinct = Counter(self._cells)
        except TypeError:
            odd = next(cell for cell in self._cells if type(cell).__hash__ is None)
            raise unsupported(type(odd).__name__, name) from None
        if texts := {raw: _decode(raw, name) for raw in self._distinct if isinstance(raw, bytes)}:
            self._cells = [texts.get(cell, cell) for cell in self._cells]
            self._distinct = Counter(self._cells)
        self.present = [cell for cell in self._distinct if not is_missing(cell)]
        self.kinds = set(map(kind_of, self.present))
        if "other" in self.kinds and not any_type:
            odd = next(cell for cell in self.present if kind_of(cell) == "other")
            raise unsupported(type(odd).__name__, name)

    def map(self, convert: Callable[[Any], float]) -> Floats:
        """Return ``convert(cell)`` for each row, and NaN where the cell is missing."""
        converted = dict.fromkeys(self._distinct, math.nan)
        converted.update((cell, convert(cell)) for cell in self.present)
        return np.fromiter(map(converted.__getitem__, self._cells), np.float64, len(self._cells))

    def are_all_distinct(self) -> bool:
        """Return whether no value comes twice, other than a missing or blank one."""
        return all(self._distinct[cell] == 1 or not str(cell).strip() for cell in self.present)

    def as_text(self) -> Any:
        """Return each row's text as an Arrow array, null where the cell is missing."""
        import pyarrow as pa

        positions = self.map({cell: at for at, cell in enumerate(self.present)}.__getitem__)
        missing = np.isnan(positions)
        rows = pa.array(np.where(missing, 0, positions).astype(np.intp), mask=missing)
        return pa.array(map(category_name, self.present), pa.string()).take(rows)

    def categories(self, *, keep_case: bool = False) -> dict[Any, str]:
        """Return the category of each cell that is neither missing nor blank."""
        names = {cell: category_name(cell) for cell in self.present}
        counts: Counter[str] = Counter()
        for cell, name in names.items():
            counts[name] += self._distinct[cell]
        merged = merge_spellings(counts, keep_case=keep_case)
        for name, kept in merged.items():
            if name != kept and normalize(name) != normalize(kept):
                topic = f"column {self.name!r} has spellings that are read as one category"
                warn(RulemillWarning(topic, f"{name!r} and {kept!r}"))
                break
        return {cell: merged[name] for cell, name in names.items() if merged[name]}


def numbers_to_floats(values: NDArray[Any]) -> Floats:
    """Return a numeric array as float64, each value on the side of any cut where it prints."""
    if values.dtype == np.float32:
        return _core.widen(np.require(values, requirements="A"))
    if values.dtype.kind == "f" and values.dtype.itemsize < 8:
        return values.astype(str).astype(np.float64)
    floats = values.astype(np.float64, copy=not values.flags.aligned)
    if values.dtype.kind in "iu" and values.dtype.itemsize == 8 and len(floats):
        huge = np.abs(floats) >= 2**53
        if huge.any():
            floats[huge] = [number_to_float(cell) for cell in values[huge].tolist()]
    return floats


def number_to_float(cell: Any) -> float:
    """Return one number as a float. Integers round up, which keeps ``<=`` true to them."""
    if isinstance(cell, np.float32 | np.float16):
        return float(str(cell))
    if isinstance(cell, int | np.integer):
        if abs(int(cell)) > sys.float_info.max:
            return math.inf if cell > 0 else -math.inf
        return math.nextafter(float(cell), math.inf) if float(cell) < int(cell) else float(cell)
    return float(cell)


def date_to_float(cell: Any) -> float:
    """Return a date, a time stamp or the start of a period as microseconds since 1970."""
    if is_pandas(cell, "Period"):
        day = cell.asfreq("s", "start")
        cell = dt.datetime(day.year, day.month, day.day, day.hour, day.minute, day.second)
    if getattr(cell, "tzinfo", None) is not None:
        cell = cell.astimezone(dt.UTC).replace(tzinfo=None)
    return float(to_microseconds(np.array([np.datetime64(cell)]))[0])


def duration_to_float(cell: Any) -> float:
    """Return a duration, or a time of day since midnight, in microseconds."""
    if isinstance(cell, dt.time):
        cell = dt.datetime.combine(dt.date.min, cell, None) - dt.datetime.min
    return float(np.timedelta64(cell) / np.timedelta64(1, "us"))
