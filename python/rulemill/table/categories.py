"""When two values are one category: in training, and between training and new rows."""

import datetime as dt
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from decimal import Decimal
from functools import cache
from typing import Any, TypeAlias

import numpy as np

Scalar: TypeAlias = bool | int | float | str

UNSEEN = -1
"""The code of a category that training did not have."""

_INVISIBLE = dict.fromkeys(map(ord, "\N{ZERO WIDTH SPACE}\N{ZERO WIDTH NO-BREAK SPACE}"))
_NUMBER = re.compile(r"([-+]?)0*(\d+?)(?:\.(\d*?)0*)?")
_INTERVAL = re.compile(r"[(\[]\S+, \S+[)\]]")
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d.*)?")


def spell(value: Any) -> str:
    """Return the text of a category or class label: one spelling for 2, 2.0 and "2"."""
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, float | np.floating | Decimal):
        return str(int(value)) if float(value).is_integer() else repr(float(value))
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def category_name(cell: Any) -> str:
    """Return a cell as `spell` does, but a date in one way whatever its type and unit."""
    if isinstance(cell, np.datetime64):
        cell = cell.astype("datetime64[us]").item()
    if isinstance(cell, dt.datetime) and cell.tzinfo is None:
        return cell.isoformat(" ").removesuffix(" 00:00:00")
    return spell(cell)


def as_moment(category: Scalar) -> dt.datetime | None:
    """Return the moment that a category names, if it is a date in ISO form."""
    with suppress(ValueError):
        if isinstance(category, str) and _MOMENT.fullmatch(category):
            return dt.datetime.fromisoformat(category)
    return None


def normalize(text: str) -> str:
    """Return text without its differences of spacing and Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", text).translate(_INVISIBLE).split())


def fold(text: str) -> str:
    """Return normalised text without its letter case or a final full stop."""
    return normalize(text).casefold().removesuffix(".")


def bare_number(text: str) -> str | None:
    """Return an identifier such as 0042 or 1.50 as it comes back from a column of numbers."""
    if not (match := _NUMBER.fullmatch(text)):
        return None
    sign, whole, fraction = match.groups()
    return sign.strip("+") + whole + (f".{fraction}" if fraction else "")


def merge_spellings(counts: Mapping[str, int], *, keep_case: bool = False) -> dict[str, str]:
    """Return the category of each text: the most common of its spellings, trimmed.

    Spacing and Unicode form never set categories apart. Letter case does where it looks meant.
    """
    common_first = sorted(counts, key=lambda text: (-counts[text], text))
    groups = _group(common_first, fold)
    if len(groups) < len(counts) and (keep_case or _case_is_meant(groups)):
        groups = _group(common_first, normalize)
    return {text: group[0].strip() for group in groups.values() for text in group}


class Matcher:
    """Finds a value's position among known categories.

    The closest kind of match decides: the same text; the same but for spacing and Unicode form;
    the same but for case, or the same number or moment. A value that fits two fits none.
    """

    def __init__(self, codes: Mapping[str, int]) -> None:
        self._codes = codes
        self._index = cache(self._index_by)

    def __reduce__(self) -> tuple[Any, ...]:
        return Matcher, (self._codes,)

    @classmethod
    def of(cls, categories: Iterable[Any]) -> "Matcher":
        """Return the matcher for some values, whose codes are their positions."""
        return cls({category_name(value): code for code, value in enumerate(categories)})

    def code(self, cell: Any) -> int:
        """Return a cell's code, or `UNSEEN`."""
        name = category_name(cell)
        if name in self._codes:
            return self._codes[name]
        for key in (normalize, meaning):
            if (code := self._index(key).get(key(name))) is not None:
                return code
        return UNSEEN

    def ignores_case_of(self, name: str) -> bool:
        """Return whether a known category matches in any letter case, as no other is its twin."""
        return self._index(meaning)[meaning(name)] != UNSEEN

    def _index_by(self, key: Callable[[str], str]) -> dict[str, int]:
        index: dict[str, int] = {}
        for name, code in self._codes.items():
            if index.setdefault(key(name), code) != code:
                index[key(name)] = UNSEEN
        return index


def meaning(text: str) -> str:
    """Return what all the texts that can match a category have in common."""
    if moment := as_moment(text.strip()):
        return str(moment - dt.datetime(1970, 1, 1, tzinfo=moment.tzinfo and dt.UTC))
    if _INTERVAL.fullmatch(text):  # A missing value turns pandas' (0, 10] into (0.0, 10.0].
        return re.sub(r"\.0(?=[,)\]])", "", text)
    number = bare_number(fold(text))
    if number is None:
        return fold(text)
    # A float32 that was widened, 0.699999988079071, is the 0.7 that it printed as.
    is_single = "." in number and len(number) < 30 and float(np.float32(number)) == float(number)
    return str(np.float32(number)) if is_single else number


def _group(texts: Iterable[str], key: Callable[[str], str]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for text in texts:
        groups[key(text)].append(text)
    return groups


def _case_is_meant(groups: Mapping[str, list[str]]) -> bool:
    """Return whether twins are all short codes, as Aa and aa, or mix case, as AaBb and aaBb."""
    twins = [
        spellings for texts in groups.values() if len(spellings := {*map(normalize, texts)}) > 1
    ]

    def is_mixed(text: str) -> bool:
        return text not in (text.lower(), text.upper(), text.title(), text.capitalize())

    return all(len(fold(min(texts))) <= 2 for texts in twins) or any(
        sum(map(is_mixed, texts)) > 1 for texts in twins
    )
