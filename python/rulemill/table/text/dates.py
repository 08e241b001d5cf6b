"""The spellings of dates, times and durations."""

import datetime as dt
import re
from collections.abc import Collection
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from rulemill.table.dates import known_zone

ORDERS = {"dmy": "%d/%m/%Y", "mdy": "%m/%d/%Y", "ymd": "%y-%m-%d"}
"""The orders that a date's three numbers can have, each with a format that gives it."""

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"({'|'.join(_MONTHS)})[a-z]*\.?"
_DAY, _YEAR = r"(\d\d?)(?:st|nd|rd|th)?", r"(\d{4}|\d\d)"
# Each spelling of a day, with the orders that its parts can have.
_SPELLINGS = {
    r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)": ["ymd"],
    r"(\d\d)-(\d\d)-(\d\d)": ["dmy", "mdy", "ymd"],
    rf"(\d\d?)[-/](\d\d?)[-/]{_YEAR}": ["dmy", "mdy"],
    r"(\d\d?)\. ?(\d\d?)\. ?(\d{4})": ["dmy", "mdy"],
    r"([0-3]\d)\.([0-3]\d)\.(\d\d)": ["dmy", "mdy"],
    rf"{_DAY}\.?[-/ ]?{_MONTH}[-/, ]*{_YEAR}": ["dmy"],
    rf"{_MONTH}[- ]{_DAY},?[- ]{_YEAR}": ["mdy"],
    rf"{_MONTH}[- ](\d{{4}})": ["my"],
    r"(\d{4})-(0[1-9]|1[0-2])": ["ym"],
}
_PATTERNS = {re.compile(spelling, re.IGNORECASE): orders for spelling, orders in _SPELLINGS.items()}
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
DATE_LIKE = rf"(?i)^{_WEEKDAY}({'|'.join(_SPELLINGS)})(,?[ T:]\d\d?:\d\d.*)?$"
_MOMENT = (
    rf"(?i)^{_WEEKDAY}(?P<day>.*?)"
    r"(?:,?[ T:](?P<clock>\d\d?:\d\d[\d:.]*(?: ?[ap]m)?) ?(?P<zone>z|utc|gmt|[-+][\d:]+)?)?$"
)
_DURATION = re.compile(
    r"(?:(-?\d+) days?,? ?\+?)?(?:(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))? ?([ap]m)?)?", re.I
)
# A run of two-digit years that passes today may go on for this long, as due dates do.
YEARS_AHEAD = 10


class DateParser:
    """Reads one column's text as dates.

    Attributes
    ----------
    guessed_years : (int, int) or None
        The first and last year that had two digits, if `central_year` did not settle them.
    """

    def __init__(self, central_year: int | None = None) -> None:
        self._central_year = central_year
        self.guessed_years: tuple[int, int] | None = None

    def parse(self, text: pa.Array, order: str) -> pa.Array | None:
        """Return dates or time stamps, or None if a cell is not one with its parts in `order`."""
        if (moments := _cast(text)) is not None:
            return moments
        day, clock, zone = pc.extract_regex(text, _MOMENT).flatten()
        days, clocks = (pc.unique(part.drop_null()).to_pylist() for part in (day, clock))
        parts = [_day_parts(cell, order) for cell in days]
        spans = [_duration(cell or "0:00") for cell in clocks]
        if None in parts or None in spans:
            return None
        years = self._full_years({found["y"] for found in parts if found})
        dates = [f"{years[p['y']]:04}-{p['m']:0>2}-{p.get('d', 1):0>2}" for p in parts if p]
        iso = pc.binary_join_element_wise(
            _look_up(day, days, dates),
            _look_up(
                clock, clocks, [f" {(dt.datetime.min + s).time()}" for s in spans if s is not None]
            ),
            pc.replace_substring_regex(zone, r"(?i)^[a-z]+$", "Z"),
            "",
        )
        return _cast(iso)

    def parse_as(self, text: pa.Array, form: str) -> pa.Array | None:
        """Return dates or time stamps in a `strptime` format, or None if a cell is not in it."""
        cells = pc.unique(text.drop_null()).to_pylist()
        try:
            moments = [dt.datetime.strptime(cell, form) for cell in cells]
            if "%y" in form:
                years = self._full_years({f"{moment:%y}" for moment in moments})
                moments = [moment.replace(year=years[f"{moment:%y}"]) for moment in moments]
        except (ValueError, re.error):
            return None
        return _cast(_look_up(text, cells, [moment.isoformat() for moment in moments]))

    def _full_years(self, written: Collection[str]) -> dict[str, int]:
        short = {int(year) for year in written if len(year) == 2}
        if not short:
            return {year: int(year) for year in written}
        last = _last_year(short) if self._central_year is None else self._central_year + 50
        years = {year: last - (last - year) % 100 for year in short}
        if self._central_year is None:
            self.guessed_years = min(years.values()), max(years.values())
        return {year: years[int(year)] if len(year) == 2 else int(year) for year in written}


def order_of(form: str) -> str:
    """Return the order of day, month and year in a `strptime` format."""
    return "".join(re.findall(r"%([dmy])", form.lower().replace("%b", "%m"))[:3])


def parse_durations(text: pa.Array) -> pa.Array | None:
    """Return durations, a time of day as that since midnight, or None if a cell is neither."""
    spans = []
    for cell in text.to_pylist():
        spans.append(cell and _duration(cell))
        if cell and spans[-1] is None:
            return None
    return pa.array(spans, pa.duration("us"))


def cast_plain(text: pa.Array, n_tried: int) -> pa.Array | None:
    """Return text that is all ISO 8601 or empty as moments, or None. Zoned ones are in UTC."""
    text = pc.if_else(pc.equal(text, ""), None, text)
    # A cast that fails is slow, so the first few cells choose the type.
    if (head := _cast(text[:n_tried])) is None:
        return None
    with suppress(pa.ArrowInvalid):
        return text.cast(pa.timestamp("us", getattr(head.type, "tz", None) and "UTC"))
    return None


def _cast(iso: pa.Array) -> pa.Array | None:
    """Return ISO text as time stamps or, if all are at midnight, as a spreadsheet's dates."""
    with suppress(pa.ArrowInvalid):
        moments = iso.cast(pa.timestamp("us"))
        days = moments.cast(pa.date32(), safe=False)
        return days if days.cast(moments.type).equals(moments) else moments
    with suppress(pa.ArrowInvalid):
        moments = iso.cast(pa.timestamp("us", "UTC"))
        return moments.cast(pa.timestamp("us", _common_zone(iso)))
    return None


def _common_zone(iso: pa.Array) -> str:
    """Return the offset that all of some time stamps have, or else UTC."""
    endings = pc.unique(pc.replace_substring_regex(iso.drop_null(), r"^.*([-+Z][\d:]*)$", r"\1"))
    zones = {
        dt.datetime.fromisoformat(f"2000-01-01T00:00{ending}").tzinfo
        for ending in endings.to_pylist()
    }
    return known_zone(zones.pop()) if len(zones) == 1 else "UTC"


def marks(text: pa.Array) -> tuple[str, ...] | None:
    """Return what separates the numbers of days such as 31/03/2024, or None if all are ISO."""
    if _cast(text) is not None:
        return None
    found = pc.struct_field(pc.extract_regex(text, r"^\d\d?(?P<mark>[-/.])\d"), "mark")
    return tuple(sorted(pc.unique(found.drop_null()).to_pylist()))


def _look_up(text: pa.Array, cells: list[str], values: list[str]) -> pa.Array:
    return pa.array(values, pa.string()).take(pc.index_in(text, pa.array(cells, pa.string())))


def _day_parts(cell: str, order: str) -> dict[str, Any] | None:
    for pattern, orders in _PATTERNS.items():
        if (match := pattern.fullmatch(cell)) and (order in orders or len(orders) == 1):
            parts = dict(zip(order if order in orders else orders[0], match.groups(), strict=True))
            month = parts["m"].lower()
            return parts | {"m": _MONTHS.index(month) + 1 if month in _MONTHS else month}
    return None


def _duration(cell: str) -> dt.timedelta | None:
    if not (match := _DURATION.fullmatch(cell)):
        return None
    days, hours, minutes, seconds = (float(part or 0) for part in match.groups()[:4])
    if match[5]:
        hours = hours % 12 + 12 * (match[5].lower() == "pm")
    # Without seconds, 25:30 may be minutes and seconds. Huge counts would overflow.
    if hours > (1e7 if match[4] else 24) or abs(days) > 1e6:
        return None
    return dt.timedelta(days, seconds, minutes=minutes, hours=hours)


def _last_year(short: set[int]) -> int:
    """Return the last of some two-digit years, taken as one run that is not in the future."""
    today = dt.date.today().year

    def pause_after(year: int) -> int:
        return min((other - year - 1) % 100 for other in short)

    end = max(sorted(short, key=lambda year: (today - year) % 100), key=pause_after)
    last = today - (today - end) % 100
    first = last - 99 + pause_after(end)
    return last + 100 if last + 100 <= today + YEARS_AHEAD and first + 100 <= today else last
