"""Read a rule from words, as it prints."""

import datetime as dt
import json
import math
import re
from collections.abc import Sequence
from zoneinfo import ZoneInfo

from rulemill.model.conditions import Condition
from rulemill.model.formatting import format_name
from rulemill.table import UNSEEN, Column
from rulemill.table.dates import from_datetime

_QUOTED = r'"(?:[^"\\]|\\.)*"'
_PHRASE = rf"""
    (?:(?P<low>[-+.:\deET ]+?(?:days|hours|minutes|seconds)?)\s*(?P<low_operator><=?)\s*)?
    (?P<name>%s)\s*
    (?:
        is\ (?P<state>missing|not\ missing|true|false)
      | (?P<set_operator>in|not\ in)\s*\{{(?P<items>(?:{_QUOTED}|[^}}])*)\}}
      | (?P<operator><=|>=|!=|==?|<|>)\s*(?P<value>{_QUOTED}|.+?)
    )
    (?:\ \((?P<gaps>or|not)\ missing\))?
    (?:\s+and\s+(?=.)|\Z)
"""
_ITEM = re.compile(rf"{_QUOTED}|[^,\s][^,]*")


def parse_rule(text: object, columns: Sequence[Column]) -> list[Condition]:
    """Return the conditions of a rule such as ``18 <= age < 30 and purpose in {car, tv}``.

    A missing value meets a condition only if ``(or missing)`` follows it.
    """
    if not isinstance(text, str):
        raise TypeError(f"a rule must be text such as 'age > 60', not {text!r}")
    named = {format_name(column.name): column for column in columns}
    names = "|".join(map(re.escape, sorted(named, key=len, reverse=True)))
    phrase = re.compile(_PHRASE % names, re.VERBOSE)
    conditions: list[Condition] = []
    rest = text.strip()
    while rest or not conditions:
        match = phrase.match(rest)
        try:
            if match is None:
                raise ValueError(f"expected a column of X, then a comparison, at {rest!r}")
            conditions += _conditions(named[match["name"]], match)
        except ValueError as error:
            raise ValueError(f"cannot read the rule {text!r}: {error}") from None
        rest = rest[match.end() :]
    return conditions


def _conditions(column: Column, match: re.Match[str]) -> list[Condition]:
    missing, state, operator = match["gaps"] == "or", match["state"], match["operator"]
    conditions = []
    if match["low"]:
        above = match["low_operator"].replace("<", ">")
        conditions.append(_cut(column, above, match["low"], missing))
    if state in ("missing", "not missing"):
        absent = Condition(column, "is missing", None, True)
        return [*conditions, absent if state == "missing" else ~absent]
    if operator in ("<", "<=", ">", ">="):
        return [*conditions, _cut(column, operator, match["value"], missing)]
    if column.is_ordered:
        if operator not in ("=", "=="):
            raise ValueError(f"{column.name!r} holds {column.kind}s; compare it with <= or >")
        return conditions + [_cut(column, side, match["value"], missing) for side in (">=", "<=")]
    items = _ITEM.findall(match["items"]) if match["set_operator"] else [state or match["value"]]
    codes = {_code(column, item.strip()) for item in items}
    if operator == "!=" or match["set_operator"] == "not in":
        return [~Condition.among(column, codes, not missing)]
    return [Condition.among(column, codes, missing)]


def _cut(column: Column, operator: str, text: str, missing: bool) -> Condition:
    if not column.is_ordered:
        raise ValueError(f"{column.name!r} holds categories; compare it with = or in")
    if column.kind == "date":
        moment = dt.datetime.fromisoformat(text)
        if column.zone is not None and moment.tzinfo is None:
            moment = moment.replace(tzinfo=ZoneInfo(column.zone))
        value = from_datetime(moment)
        before = value - 1
    else:
        value = float(text.removesuffix(column.duration_unit or ""))
        before = math.nextafter(value, -math.inf)
    if not math.isfinite(value):
        raise ValueError(f"the cut {text} is not finite")
    cut = before if operator in ("<", ">=") else value
    return Condition(column, ">" if operator.startswith(">") else "<=", cut, missing)


def _code(column: Column, item: str) -> int:
    category = json.loads(item) if re.fullmatch(_QUOTED, item) else item
    if (code := column.matcher.code(category)) == UNSEEN:
        raise ValueError(f"column {column.name!r} has no category {category!r}")
    return code
