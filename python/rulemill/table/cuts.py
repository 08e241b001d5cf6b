"""Cuts that read well."""

import datetime as dt
import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from rulemill import _core
from rulemill.table.columns import Column, Floats
from rulemill.table.dates import DAY, LATEST, from_datetime, to_datetime

DATES_TRIED = 512
_FURTHER = np.geomspace(0.01, 1.3, 24)


def roundest_cut(column: Column, low: float, high: float) -> float:
    """Return the roundest number or date from `low` up to but not including `high`."""
    if low == -math.inf:
        low = -1.0 if high == math.inf else high - max(abs(high), 1)
    if high == math.inf:
        high = low + max(abs(low), 1)
    if column.kind != "date":
        return _core.roundest(low, high)
    starts = [_period_starts(to_datetime(at, column.zone)) for at in ((low + high) / 2, high)]
    for moments in zip(*starts, strict=True):
        for cut in map(from_datetime, moments):
            if low <= cut < high:
                return cut
    return low


def round_dates(column: Column, values: Floats) -> list[list[float]]:
    """Return the starts of the years, quarters, months and so on that a column's values span.

    They go on for somewhat longer than that again, as a trend may.
    """
    distinct = np.unique(values[~np.isnan(values)])
    if not len(distinct):
        return []
    spaced = distinct[:: len(distinct) // DATES_TRIED + 1].tolist()
    later = distinct[-1:, None] + (distinct[-1:, None] - distinct[:1]) * _FURTHER
    spaced += later[later < LATEST - 2 * DAY].tolist()
    if column.zone is None:
        return _plain_period_starts(np.array(spaced).astype(np.int64).view("M8[us]"))
    starts = [_period_starts(to_datetime(value, column.zone)) for value in spaced]
    return [sorted(map(from_datetime, set(level))) for level in zip(*starts, strict=True)]


def _plain_period_starts(moments: NDArray[np.datetime64]) -> list[list[float]]:
    """Return each level of `_period_starts` at once, as NumPy can where there is no time zone."""
    levels = (np.unique(moments.astype(f"M8[{unit}]")) for unit in ("Y", "3M", "M", *"Dhms"))
    return [level.astype("M8[us]").astype(np.float64).tolist() for level in levels]


def _period_starts(moment: dt.datetime) -> Iterator[dt.datetime]:
    """Yield the start of the moment's year, quarter, month, day, hour, minute and second."""
    second = moment.replace(microsecond=0)
    day = second.replace(hour=0, minute=0, second=0)
    yield day.replace(month=1, day=1)
    yield day.replace(month=day.month - (day.month - 1) % 3, day=1)
    yield day.replace(day=1)
    yield day
    yield second.replace(minute=0, second=0)
    yield second.replace(second=0)
    yield second
