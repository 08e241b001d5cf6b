"""Conditions on one column, their conjunction, and their words."""

import math
from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass
from itertools import compress, count
from typing import Any, Literal, TypeAlias

from rulemill import _core
from rulemill.model.factors import Factor
from rulemill.model.formatting import format_category, format_name, format_value
from rulemill.table import UNSEEN, Column, Scalar, spell
from rulemill.table.dates import EARLIEST, LATEST

Operator: TypeAlias = Literal["<=", ">", "in", "not in", "is missing", "is present"]

_OPPOSITE: dict[Operator, Operator] = {
    "<=": ">",
    ">": "<=",
    "in": "not in",
    "not in": "in",
    "is missing": "is present",
    "is present": "is missing",
}


@dataclass(frozen=True)
class Condition(Factor):
    """A test of one column.

    Attributes
    ----------
    column : Column
    operator : {"<=", ">", "in", "not in", "is missing", "is present"}
        A category never seen in training meets "not in" and "is present".
    value : float, tuple or None
        The cut (for dates, microseconds since 1970; for ordered categories, a position), or the
        categories listed.
    missing : bool
        Whether a missing value meets it.
    """

    kind = "condition"
    column: Column
    operator: Operator
    value: float | tuple[Scalar, ...] | None
    missing: bool

    @classmethod
    def cut(cls, column: Column, operator: Operator, value: float, missing: bool) -> "Condition":
        """Return a cut that a learner chose, at the midpoint if the column has two values."""
        low, high = column.two_values or (math.inf, math.inf)
        return cls(column, operator, column.midpoint if low <= value < high else value, missing)

    @classmethod
    def between(
        cls, column: Column, low: float, high: float, missing: bool
    ) -> tuple["Condition", ...]:
        """Return the conditions for ``low < value <= high``; either may be infinite."""
        sides: list[tuple[Operator, float]] = [(">", low), ("<=", high)]
        cuts = tuple(cls(column, side, cut, missing) for side, cut in sides if math.isfinite(cut))
        return cuts or (cls(column, "is present", None, False),)

    @classmethod
    def among(cls, column: Column, codes: Collection[int], missing: bool) -> "Condition":
        """Return the condition that the categories at `codes` meet; `UNSEEN` may be one."""
        negated = UNSEEN in codes
        listed = set(range(len(column.categories))).difference(codes) if negated else codes
        if negated and column.kind == "boolean":
            return cls.among(column, set(codes) - {UNSEEN}, missing)
        if not listed and missing != negated:
            return cls(column, "is missing" if missing else "is present", None, missing)
        categories = tuple(column.categories[code] for code in sorted(listed))
        return cls(column, "not in" if negated else "in", categories, missing)

    @classmethod
    def plainest_among(cls, column: Column, codes: Collection[int], missing: bool) -> "Condition":
        """Return the condition for some known categories, listing the others if they are fewer.

        A category that training did not have goes with the side that is not listed.
        """
        others = len(column.categories) - len(codes)
        if others == 0:
            return cls(column, "is present", None, False)
        return cls.among(
            column, [UNSEEN, *codes] if len(codes) > max(others, 2) else codes, missing
        )

    @classmethod
    def indicators(cls, column: Column) -> list["Condition"]:
        """Return a condition for each category, or just one if a second would say the same."""
        codes = range(len(column.categories))
        kept = codes[1:] if len(codes) == 2 and not column.has_gaps else codes
        return [cls.among(column, [code], False) for code in kept]

    def with_gaps_as(self, median: float) -> "Condition":
        """Return it with a missing value counted as the `median`, or as an unseen category."""
        if self.value is None:
            return self
        low, high = self.interval
        missing = low < median <= high if self.column.is_ordered else self.operator == "not in"
        return Condition(self.column, self.operator, self.value, missing)

    @property
    def interval(self) -> tuple[float, float]:
        """On an ordered column, the values that meet it: ``low < value <= high``."""
        if isinstance(self.value, float | int):
            return (-math.inf, self.value) if self.operator == "<=" else (self.value, math.inf)
        return (math.inf if self.missing else -math.inf), math.inf

    @property
    def codes(self) -> frozenset[int]:
        """On a category or boolean column, the codes that meet it; `UNSEEN` may be one."""
        categories = self.value if isinstance(self.value, tuple) else ()
        listed = frozenset(self.column.codes[spell(category)] for category in categories)
        if self.operator in ("in", "is missing"):
            return listed
        return frozenset(range(UNSEEN, len(self.column.categories))) - listed

    @property
    def key(self) -> Hashable:
        """Its test, with categories by name, since their codes differ between tables."""
        column, value = self.column, self.value
        if isinstance(value, tuple):
            tested: Hashable = frozenset(map(spell, value))
        elif value is not None and column.ordinal:
            tested = spell(column.categories[int(value)])
        else:
            tested = value
        return column.name, self.operator, tested, self.missing if column.has_gaps else None

    def to_kernel(self) -> tuple[Any, ...]:
        if self.column.is_ordered:
            return self.missing, self.interval, None
        codes, known = self.codes, range(UNSEEN, len(self.column.categories))
        return self.missing, (0, 0), [code in codes for code in known]

    @classmethod
    def from_kernel(cls, column: Column, *fields: Any) -> tuple["Condition", ...]:
        missing, (low, high), flags = fields
        if flags is not None:
            return (cls.among(column, [*compress(count(UNSEEN), flags)], missing),)
        if low < high:
            return cls.between(column, low, high, missing)
        return (cls(column, "is missing", None, True),)

    def is_sound(self) -> bool:
        column, value = self.column, self.value
        if self.operator in ("<=", ">"):
            low, high = (EARLIEST, LATEST) if column.kind == "date" else (-math.inf, math.inf)
            is_cut = column.is_ordered and isinstance(value, float) and low <= value <= high
            return is_cut and (not column.ordinal or value in range(len(column.categories) - 1))
        if self.operator in ("in", "not in"):
            is_set = isinstance(value, tuple) and all(spell(item) in column.codes for item in value)
            return is_set and not column.is_ordered
        return value is None and self.missing == (self.operator == "is missing")

    def __invert__(self) -> "Condition":
        if self.column.kind == "boolean" and self.value in ((False,), (True,)):
            return Condition(self.column, "in", (self.value == (False,),), not self.missing)
        return Condition(self.column, _OPPOSITE[self.operator], self.value, not self.missing)

    def __str__(self) -> str:
        return rule_label((self,))


def conjoin(conditions: Iterable[Condition]) -> tuple[Condition, ...] | None:
    """Return the same rule with at most one range or set for each column, or None if it is empty.

    Columns keep the order in which they first appear. A range is its ``>`` then its ``<=``, and
    the two agree on missing values.
    """
    groups = by_column(conditions)
    tests = [
        (it.kind, at, it.to_kernel()) for at, group in enumerate(groups.values()) for it in group
    ]
    if (merged := _core.conjoin(tests)) is None:
        return None
    columns = list(groups)
    return tuple(
        it for _, at, fields in merged for it in Condition.from_kernel(columns[at], *fields)
    )


def rule_label(conditions: Iterable[Condition]) -> str:
    """Return a rule in words, with each column's range as one phrase."""
    return " and ".join(_phrase(column, group) for column, group in by_column(conditions).items())


def by_column(conditions: Iterable[Condition]) -> dict[Column, list[Condition]]:
    """Group conditions by their column, in order of first appearance."""
    groups: dict[Column, list[Condition]] = {}
    for condition in conditions:
        groups.setdefault(condition.column, []).append(condition)
    return groups


def common_interval(group: Iterable[Condition]) -> tuple[float, float]:
    """Return the interval that meets all of one ordered column's conditions."""
    lows, highs = zip((-math.inf, math.inf), *(test.interval for test in group), strict=True)
    return max(lows), min(highs)


def _phrase(column: Column, group: list[Condition]) -> str:
    if column.code is not None:
        name = format_name(column.origin.name)
        is_met = 1 in frozenset.intersection(*(condition.codes for condition in group))
        return f"{name} {'=' if is_met else '!='} {format_value(column.origin, column.code)}"
    name, sides = format_name(column.name), [condition.operator for condition in group]
    if {"<=", ">"}.issuperset(sides) and (only := _only_value(column, group)) is not None:
        text = f"{name} = {format_value(column, only)}"
    elif sides == [">", "<="]:
        above, low = cut_words(group[0])
        text = f"{low} {above.replace('>', '<')} {name} {' '.join(cut_words(group[1]))}"
    else:
        text = " and ".join(f"{name} {_comparison(condition)}" for condition in group)
    if not column.has_gaps or all(condition.value is None for condition in group):
        return text
    if all(condition.missing for condition in group):
        return f"{text} (or missing)"
    # For a column with sentinels, a note under the rules says this once.
    return text if column.special else f"{text} (not missing)"


def _only_value(column: Column, cuts: list[Condition]) -> float | None:
    """Return the one ordered category, or the one of two numbers, that meets some cuts."""
    low, high = common_interval(cuts)
    if column.two_values and [cut.value for cut in cuts] == [column.midpoint]:
        return column.two_values[math.isinf(high)]
    first, last = max(low + 1, 0), min(high, len(column.categories) - 1)
    return first if column.ordinal and first == last else None


def _comparison(condition: Condition) -> str:
    column, operator, value = condition.column, condition.operator, condition.value
    if value is None:
        return "is missing" if condition.missing else "is not missing"
    if not isinstance(value, tuple):
        return " ".join(cut_words(condition))
    if len(value) != 1:
        return f"{operator} {format_set(condition)}"
    if column.kind == "boolean":
        return f"is {spell(value[0] == (operator == 'in'))}"
    return f"{'=' if operator == 'in' else '!='} {format_category(value[0])}"


def format_set(condition: Condition) -> str:
    """Return the categories that a condition lists, in braces."""
    listed = condition.value if isinstance(condition.value, tuple) else ()
    return f"{{{', '.join(map(format_category, listed))}}}"


def cut_words(condition: Condition) -> tuple[str, str]:
    """Return a cut's operator and value: ``>= 60`` rather than ``> 59.99999999999999``."""
    column, (low, high) = condition.column, condition.interval
    value = low if condition.operator == ">" else high
    if column.ordinal:
        is_above = condition.operator == ">"
        return ">=" if is_above else "<=", format_value(column, value + is_above)
    following = value + 1 if column.kind == "date" else math.nextafter(value, math.inf)
    plain, closed = format_value(column, value), format_value(column, following)
    if len(closed) + 5 < len(plain):
        return ">=" if condition.operator == ">" else "<", closed
    return condition.operator, plain
