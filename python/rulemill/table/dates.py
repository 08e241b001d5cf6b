"""Dates as microseconds since 1970, and back."""

import datetime as dt
import re
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
from numpy.typing import NDArray

from rulemill.table.columns import Floats

EPOCH = dt.datetime(1970, 1, 1)
MICROSECOND = dt.timedelta(microseconds=1)
EARLIEST = (dt.datetime.min - EPOCH) / MICROSECOND
LATEST = (dt.datetime.max.replace(microsecond=0) - EPOCH) / MICROSECOND


def to_microseconds(dates: NDArray[Any]) -> Floats:
    """Return a datetime64 array as floats. Nanoseconds round up, which keeps ``<=`` true."""
    whole = dates.astype("datetime64[us]")
    return np.where(np.isnat(dates), np.nan, whole.astype(np.int64) + (whole < dates))


def known_zone(zone: Any) -> str:
    """Return a zone's IANA name; a bare offset has none, and its instants print in UTC."""
    # dateutil's zones are known by their file: tzfile('/usr/share/zoneinfo/Europe/Oslo').
    name = re.sub(r"^(dateutil/|tzfile\(')(.*zoneinfo/)?|'\)$", "", str(zone))
    try:
        return ZoneInfo(name).key
    except (ZoneInfoNotFoundError, ValueError, OSError):
        return "UTC"


def to_datetime(microseconds: float, zone: str | None) -> dt.datetime:
    """Return the moment that a column's value stands for, in the column's zone."""
    moment = EPOCH + int(microseconds) * MICROSECOND
    if zone is None:
        return moment
    utc = moment.replace(tzinfo=dt.UTC)
    # In the calendar's first and last year, a shift of zone can leave it.
    return utc.astimezone(ZoneInfo(zone)) if dt.MINYEAR < utc.year < dt.MAXYEAR else utc


def from_datetime(moment: dt.datetime) -> float:
    """Return the value that stands for a moment."""
    return (moment - (EPOCH.replace(tzinfo=dt.UTC) if moment.tzinfo else EPOCH)) / MICROSECOND
