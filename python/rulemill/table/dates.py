"""Dates as microseconds since 1970, and back."""

import datetime as dt
import re
from bisect import bisect_left
from functools import lru_cache
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
from numpy.typing import NDArray

from rulemill.table.columns import Floats, lower_median

EPOCH = dt.datetime(1970, 1, 1)
MICROSECOND = dt.timedelta(microseconds=1)
HOUR, DAY = 3_600e6, 86_400e6
YEAR = 365.25 * DAY
EARLIEST = (dt.datetime.min - EPOCH) / MICROSECOND
LATEST = (dt.datetime.max.replace(microsecond=0) - EPOCH) / MICROSECOND
_SPAN = 128 * DAY
"""A zone's clock changes are found, and remembered, for this long at a time."""
_OFFSET = re.compile(r"([-+])([01][0-9]|2[0-3]):([0-5][0-9])")


def to_microseconds(dates: NDArray[Any]) -> Floats:
    """Return a datetime64 array as floats. Nanoseconds round up, which keeps ``<=`` true."""
    whole = dates.astype("datetime64[us]")
    return np.where(np.isnat(dates), np.nan, whole.astype(np.int64) + (whole < dates))


def known_zone(zone: Any) -> str:
    """Return a zone's IANA name, or its fixed offset such as ``+05:30``, or else UTC."""
    offset = zone.utcoffset(None) if isinstance(zone, dt.tzinfo) else None
    # dateutil's zones are known by their file: tzfile('/usr/share/zoneinfo/Europe/Oslo').
    name = re.sub(r"^(dateutil/|tzfile\(')(.*zoneinfo/)?|'\)$", "", str(zone))
    if offset is not None:
        name = str(dt.timezone(offset))
    if (seconds := fixed_offset(name := re.sub("^UTC(?=.)", "", name))) is not None:
        return name if seconds else "UTC"
    try:
        return ZoneInfo(name).key
    except (ZoneInfoNotFoundError, ValueError, OSError):
        return "UTC"


def fixed_offset(zone: str) -> int | None:
    """Return the seconds by which a zone such as ``+05:30`` is ahead of UTC; None for a name."""
    if not (match := _OFFSET.fullmatch(zone)):
        return None
    return int(f"{match[1]}1") * (3600 * int(match[2]) + 60 * int(match[3]))


def time_zone(zone: str) -> dt.tzinfo:
    """Return the zone that `known_zone` named."""
    seconds = fixed_offset(zone)
    return ZoneInfo(zone) if seconds is None else dt.timezone(dt.timedelta(seconds=seconds))


def to_datetime(microseconds: float, zone: str | None) -> dt.datetime:
    """Return the moment that a column's value stands for, in the column's zone."""
    moment = EPOCH + int(microseconds) * MICROSECOND
    if zone is None:
        return moment
    utc = moment.replace(tzinfo=dt.UTC)
    # In the calendar's first and last year, a shift of zone can leave it.
    return utc.astimezone(time_zone(zone)) if dt.MINYEAR < utc.year < dt.MAXYEAR else utc


def central_year(values: Floats) -> int:
    """Return the year of the median date."""
    return to_datetime(min(lower_median(values), LATEST), None).year


def from_datetime(moment: dt.datetime) -> float:
    """Return the value that stands for a moment."""
    return (moment - (EPOCH.replace(tzinfo=dt.UTC) if moment.tzinfo else EPOCH)) / MICROSECOND


def utc_offset(microseconds: float, zone: str) -> float:
    """Return the microseconds by which a zone's clocks are ahead of UTC at a moment."""
    moment = to_datetime(min(max(microseconds, EARLIEST), LATEST), zone)
    return (moment.utcoffset() or dt.timedelta()) / MICROSECOND


def to_wall_clock(values: Floats, zone: str | None) -> Floats:
    """Return moments as the zone's clocks show them."""
    if zone in (None, "UTC"):
        return values
    if (seconds := fixed_offset(str(zone))) is not None:
        return values + 1e6 * seconds
    spans = (np.nan_to_num(values).clip(EARLIEST, LATEST) // _SPAN).astype(np.int64)
    first = int(spans.min(initial=0))
    used = np.flatnonzero(np.bincount(spans - first, minlength=1)) + first
    clocks = [clock for span in used.tolist() for clock in _clocks_of_span(span, str(zone))]
    starts, offsets = np.reshape(clocks, (-1, 2)).T
    return values + offsets[starts[1:].searchsorted(np.nan_to_num(values), "right")]


def clock_changes(zone: str) -> tuple[list[dt.datetime], list[int]]:
    """Return when a zone's clocks change from 1970 to 2100, and the offsets between, in seconds."""
    clocks = _clocks(zone, 0, from_datetime(dt.datetime(2100, 1, 1)), 7 * DAY)
    changes = [to_datetime(start, "UTC") for start, _ in clocks[1:]]
    return changes, [round(offset / 1e6) for _, offset in clocks]


@lru_cache(maxsize=4096)
def _clocks_of_span(span: int, zone: str) -> list[tuple[float, float]]:
    return _clocks(zone, span * _SPAN, (span + 1) * _SPAN, DAY)


def _clocks(zone: str, start: float, end: float, step: float) -> list[tuple[float, float]]:
    """Return `start` and each change up to `end`, with the offset from then on.

    The clocks are taken to change at most once in a `step`.
    """
    clocks = [(start, utc_offset(start, zone))]
    for moment in np.arange(start, end, step).tolist():
        if (offset := utc_offset(moment + step, zone)) != clocks[-1][1]:
            second = bisect_left(
                range(int(step / 1e6)),
                True,
                key=lambda seconds: utc_offset(moment + seconds * 1e6, zone) != clocks[-1][1],
            )
            clocks.append((moment + second * 1e6, offset))
    return clocks
