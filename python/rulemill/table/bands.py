"""The order of categories that are bands of a number, such as ``<25``, ``25-34`` and ``35+``."""

import math
import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from rulemill.table.categories import Scalar, fold
from rulemill.table.text import marks_missing

_ZERO = ("none", "nil")
_MULTIPLES = {"k": 1e3, "m": 1e6, "bn": 1e9}
_DASHES = "\N{EN DASH}\N{EM DASH}\N{MINUS SIGN}"
_SIGNS = str.maketrans(dict.fromkeys(_DASHES, "-") | {"≤": "<=", "≥": ">=", "∞": "inf"})
# A hyphen straight after a number, or its unit, joins two ends and is no sign.
_NUMBER = re.compile(
    r"(?P<sign>(?:^|(?<=[-<>=(\[,;] )|(?<=[-<>=(\[,;])|(?<=to ))-)?[$£€¥₹]?"
    r"(?P<digits>\d+(?:[., ]\d{3}(?!\d))*(?:[.,]\d+)?(?:e[-+]\d+)?|inf\b)"
    r"(?P<multiple>(?:k|m|bn)\b)?(?: ?[%$£€¥₹])?"
)
_LESS = "(?:less|fewer|lower|younger)"
_MORE = "(?:more|greater|higher|older)"
_FORMS = {
    "between": r"[(\[]#[,;] ?#[)\]]|(?:from )?# ?(?:-|to|to under|to less than|to ?<|- ?<) ?#"
    r"|between # and #|# ?<=? ?(?:[a-z]|\.\.\.) ?<=? ?#",
    "below": rf"(?:<=?|under|below|up to|at most|{_LESS} than) ?#"
    rf"|# (?:or|and|&) (?:under|below|{_LESS})",
    "above": rf"(?:>=?|over|above|at least|{_MORE} than) ?#"
    rf"|# ?(?:\+|plus|(?:or|and|&) (?:over|above|up|{_MORE}))",
    "only": "#",
}
_UNIT = re.compile(r"(?<=[#+]) ?(?!(?:to|and|or|plus)\b)([a-z/]+)(?: old)?")


class _Band(NamedTuple):
    low: float
    high: float
    units: frozenset[str]


def band_order(categories: Sequence[Scalar]) -> list[str] | None:
    """Return categories from low to high, if they are three or more bands that do not overlap.

    A word for a missing value, such as ``unknown``, is left out.
    """
    order = _band_order(tuple(category for category in categories if isinstance(category, str)))
    return order and list(order)


@lru_cache(maxsize=64)  # The groups of one frame ask about the same categories again and again.
def _band_order(categories: tuple[str, ...]) -> list[str] | None:
    texts = [text for text in categories if fold(text) in _ZERO or not marks_missing(text)]
    if len(texts) < 3:
        return None
    # 1,000 and 1.000 can each be read in two ways. In the right one the bands adjoin.
    readings = [bands for mark in ".," if (bands := _sorted_bands(texts, mark))]
    return list(min(readings, key=_uncovered_share)) if readings else None


def _uncovered_share(bands: dict[str, _Band]) -> float:
    ends = [end for band in bands.values() for end in band[:2] if math.isfinite(end)]
    gaps = sum(other.low - one.high for one, other in pairwise(bands.values()))
    return gaps / (max(ends) - min(ends)) if gaps else 0.0


def _sorted_bands(texts: list[str], decimal_mark: str) -> dict[str, _Band] | None:
    bands = {}
    for text in texts:
        if (band := _read_band(text, decimal_mark)) is None:
            return None
        bands[text] = band
    bands = dict(sorted(bands.items(), key=lambda item: item[1][:2]))
    neighbours = pairwise(bands.values())
    are_apart = all(one.high <= other.low and one[:2] != other[:2] for one, other in neighbours)
    # Single numbers alone, such as 0042, may be identifiers.
    has_range = any(band.low < band.high for band in bands.values())
    units = frozenset().union(*(band.units for band in bands.values()))
    return bands if are_apart and has_range and len(units) <= 1 else None


def _read_band(text: str, decimal_mark: str) -> _Band | None:
    text = "0" if fold(text) in _ZERO else fold(text).translate(_SIGNS)
    if text.startswith(("(", "[")) and text.count(",") == 1:
        text = text.replace(",", ";")
    shape = _NUMBER.sub("#", text)
    units = frozenset(unit.removesuffix("s") for unit in _UNIT.findall(shape))
    shape = _UNIT.sub("", shape)
    form = next((form for form, pattern in _FORMS.items() if re.fullmatch(pattern, shape)), None)
    if form is None:
        return None
    matches = list(_NUMBER.finditer(text))
    try:
        low, high = (_read_number(matches[at], decimal_mark) for at in (0, -1))
    except ValueError:
        return None
    if not matches[0]["multiple"] and low * (size := _size(matches[-1])) < high:
        low *= size  # 10-20k
    low, high = -math.inf if form == "below" else low, math.inf if form == "above" else high
    return (
        _Band(low, high, units) if low <= high and low != math.inf and high != -math.inf else None
    )


def _read_number(match: re.Match[str], decimal_mark: str) -> float:
    separator = "," if decimal_mark == "." else "."
    digits = re.sub(rf"(?<!^0)[{separator} ](?=\d{{3}}(?!\d))", "", match["digits"])
    if separator in digits:
        raise ValueError(f"{digits} has another decimal mark")
    return float((match["sign"] or "") + digits.replace(",", ".")) * _size(match)


def _size(match: re.Match[str]) -> float:
    return _MULTIPLES.get(match["multiple"], 1.0)
