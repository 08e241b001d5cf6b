"""Read a term from words, as its label has it."""

import datetime as dt
import json
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from rulemill.model.conditions import Condition
from rulemill.model.formatting import format_name, format_value
from rulemill.table import UNSEEN, Column
from rulemill.table.dates import from_datetime, time_zone
from rulemill.table.derived import Derived, operand_name
from rulemill.table.parts import Part

_QUOTED = r'"(?:[^"\\]|\\.)*"'
_PHRASE = rf"""
    (?:(?P<low>%s|[-+.:\deET ]+?(?:days|hours|minutes|seconds)?)\s*(?P<low_operator><=?)\s*)?
    %s\s*
    (?:
        is\ (?P<state>missing|not\ missing|true|false)
      | (?P<set_operator>in|not\ in)\s*\{{(?P<items>(?:{_QUOTED}|[^}}])*)\}}
      | (?P<operator><=|>=|!=|==?|<|>)\s*(?P<value>{_QUOTED}|.+?)
    )
    (?:\ \((?P<missing>or|not)\ missing\))?
    (?:\s+and\s+(?=.)|\Z)
"""
# A name is matched as a whole before its parts are taken for arithmetic.
_INPUT = r"(?P<name>%s)(?:\s*(?P<sign>[-+*/])\s*(?P<second>%s))??"
_ITEM = re.compile(rf"{_QUOTED}|[^,\s][^,]*")


class Number(NamedTuple):
    """An input, or its logarithm."""

    input: Column
    is_logarithm: bool


class WrittenTerm(NamedTuple):
    """A term as its label gives it: any numeric factor, the bounds of that, and its conditions."""

    number: Number | None
    bounds: tuple[float, ...]
    conditions: list[Condition]


class _Inputs:
    """The inputs that a text may name: those given, and any derived from two of their columns."""

    def __init__(self, columns: Sequence[Column], text: str) -> None:
        self._stored = {column.name for column in columns if column.is_stored}
        inputs = [column for column in columns if column.code is None]
        self._named = {operand_name(column.name): column for column in inputs if column.is_stored}
        self._named |= {format_name(column.name): column for column in inputs}
        self._known = {column.name: column for column in columns}
        names = _any_of(name for name in self._named if name in text)
        self.pattern = _INPUT % (names, names)

    def named_by(self, match: re.Match[str]) -> Column:
        first = self._named[match["name"]]
        if not match["sign"]:
            return first
        second = self._named[match["second"]]
        if first == second or not (first.is_stored and second.is_stored):
            raise ValueError("a derived input needs two different columns of X")
        are_dates = match["sign"] == "-" and first.kind == "date"
        operation: Any = "days" if are_dates else match["sign"]
        derived = Derived.of(operation, first, second, taken=self._stored)
        return self._known.get(derived.name, derived)


def parse_number(text: str, columns: Sequence[Column]) -> Number | None:
    """Return what text such as ``age``, ``log(age)`` or ``debt / income`` names, if anything."""
    if named := [column for column in columns if column.name == text and column.code is None]:
        return Number(named[0], False)
    inputs = _Inputs(columns, text)
    for form, is_logarithm in ((r"\s*%s\s*", False), (r"\s*log\(\s*%s\s*\)\s*", True)):
        if match := re.fullmatch(form % inputs.pattern, text):
            column = inputs.named_by(match)
            if is_logarithm and column.kind != "number":
                raise ValueError(f"{column.name!r} is a {column.kind}, which has no logarithm")
            return Number(column, is_logarithm)
    return None


def parse_term(text: object, columns: Sequence[Column]) -> WrittenTerm:
    """Return a term from its label: a rule, or a slope with any bounds and conditions."""
    try:
        # Names may hold these words too, so each way to divide the text is tried.
        for slope, rule in _divisions(text, ", where ") if isinstance(text, str) else ():
            for name, span in _divisions(slope, " from "):
                if (number := parse_number(name, columns)) and (span is None or " to " in span):
                    ends = () if span is None else span.split(" to ", 1)
                    bounds = tuple(parse_value(number.input, end.strip()) for end in ends)
                    return WrittenTerm(number, bounds, parse_rule(rule, columns) if rule else [])
    except ValueError as error:
        raise ValueError(f"cannot read the term {text!r}: {error}") from None
    return WrittenTerm(None, (), parse_rule(text, columns))


def _divisions(text: str, mark: str) -> Iterator[tuple[str, str | None]]:
    """Yield the whole text, and then what lies before and after each `mark`."""
    yield text, None
    for match in re.finditer(mark, text):
        yield text[: match.start()], text[match.end() :]


def parse_rule(text: object, columns: Sequence[Column]) -> list[Condition]:
    """Return the conditions of a rule such as ``18 <= age < 30 and purpose in {car, tv}``.

    A missing value meets a condition only if ``(or missing)`` follows it. It may compare an
    input that is derived from two of the `columns`, as in ``debt / income > 0.4``.
    """
    if not isinstance(text, str):
        raise TypeError(f"a rule must be text such as 'age > 60', not {text!r}")
    inputs = _Inputs(columns, text)
    levels = {
        format_value(column, at)
        for column in columns
        if column.ordinal
        for at in column.codes.values()
    }
    phrase = re.compile(_PHRASE % (_any_of(levels), inputs.pattern), re.VERBOSE)
    conditions: list[Condition] = []
    rest = text.strip()
    while rest or not conditions:
        match = phrase.match(rest)
        try:
            if match is None:
                raise ValueError(f"expected a column of X, then a comparison, at {rest!r}")
            conditions += _conditions(inputs.named_by(match), match)
        except ValueError as error:
            raise ValueError(f"cannot read the rule {text!r}: {error}") from None
        rest = rest[match.end() :]
    return conditions


def parse_value(column: Column, text: str) -> float:
    """Return the value that text names in an ordered column."""
    if column.ordinal:
        return float(_code(column, text))
    if column.kind == "date":
        moment = dt.datetime.fromisoformat(text)
        if column.zone is not None and moment.tzinfo is None:
            moment = moment.replace(tzinfo=time_zone(column.zone))
        return from_datetime(moment)
    value = float(text.removesuffix(column.duration_unit or ""))
    if not math.isfinite(value):
        raise ValueError(f"the cut {text} is not finite")
    return value


def _any_of(texts: Iterable[str]) -> str:
    return "|".join(map(re.escape, sorted(texts, key=len, reverse=True))) or "(?!)"


def _conditions(column: Column, match: re.Match[str]) -> list[Condition]:
    missing, state, operator = match["missing"] == "or", match["state"], match["operator"]
    conditions = []
    if match["low"]:
        above = match["low_operator"].replace("<", ">")
        conditions.append(_cut(column, above, match["low"], missing))
    if state in ("missing", "not missing"):
        absent = Condition(column, "is missing", None, True)
        return [*conditions, absent if state == "missing" else ~absent]
    if operator in ("<", "<=", ">", ">="):
        return [*conditions, _cut(column, operator, match["value"], missing)]
    is_negated = operator == "!=" or match["set_operator"] == "not in"
    if column.is_ordered and not (column.ordinal and (is_negated or match["set_operator"])):
        return conditions + _equality(column, operator, match["value"], missing)
    items = _ITEM.findall(match["items"]) if match["set_operator"] else [state or match["value"]]
    codes = {_code(column, item.strip()) for item in items}
    if column.ordinal:
        kept = set(range(len(column.categories))) - codes if is_negated else codes
        return conditions + _run(column, kept, missing)
    if is_negated:
        return [~Condition.among(column, codes, not missing)]
    return [Condition.among(column, codes, missing)]


def _run(column: Column, codes: set[int], missing: bool) -> list[Condition]:
    """Return the cuts that give some neighbouring categories of an ordered column."""
    if not codes or max(codes) - min(codes) >= len(codes):
        raise ValueError(
            f"{column.name!r} holds ordered categories; compare it with <= or >, or list it in "
            "categorical_features"
        )
    low = min(codes) - 1.0 if min(codes) else -math.inf
    high = float(max(codes)) if max(codes) < len(column.categories) - 1 else math.inf
    return list(Condition.between(column, low, high, missing))


def _equality(column: Column, operator: str | None, text: str, missing: bool) -> list[Condition]:
    value = parse_value(column, text) if operator else None
    if value in column.special and value is not None:
        return [Condition.among(Part.of(column, value), [int(operator != "!=")], False)]
    if operator not in ("=", "=="):
        held = "ordered categories" if column.ordinal else f"{column.kind}s"
        raise ValueError(f"{column.name!r} holds {held}; compare it with <= or >")
    if column.two_values and value in column.two_values:
        low = column.two_values[0]
        return [Condition.cut(column, "<=" if value == low else ">", low, missing)]
    ends = (0, len(column.categories) - 1) if column.ordinal else (None, None)
    sides = zip((">=", "<="), ends, strict=True)
    return [_cut(column, side, text, missing) for side, end in sides if value != end]


def _cut(column: Column, operator: str, text: str, missing: bool) -> Condition:
    if not column.is_ordered:
        raise ValueError(f"{column.name!r} holds categories; compare it with = or in")
    cut = parse_value(column, text)
    if operator in ("<", ">="):
        cut = math.nextafter(cut, -math.inf) if column.kind == "number" else cut - 1
    if column.ordinal and not 0 <= cut < len(column.categories) - 1:
        raise ValueError(f"{operator} {text} holds for all of {column.name!r}, or for none")
    return Condition(column, ">" if operator.startswith(">") else "<=", cut, missing)


def _code(column: Column, item: str) -> int:
    category = json.loads(item) if re.fullmatch(_QUOTED, item) else item
    if (code := column.matcher.code(category)) == UNSEEN:
        raise ValueError(f"column {column.name!r} has no category {category!r}")
    return code
