"""SQL that turns text such as ``17.74%`` or ``31/03/2024`` into what a database can cast.

Text in any other spelling is left so that the cast fails. The templates are in DuckDB's SQL.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

from sqlglot import exp

from rulemill.table.text import GAP_WORDS, Spelling

Step: TypeAlias = Callable[..., Any]
"""Takes a template and its parts, and returns the column that holds its value."""

_SIGNS = {"(": "-", "\N{MINUS SIGN}": "-"}
_CLOCKS = {
    "": "''",
    " _:__": "' 0' || SUBSTRING(:x, 12) || ':00'",
    " __:__": "SUBSTRING(:x, 11) || ':00'",
    " _:__:__": "' 0' || SUBSTRING(:x, 12)",
    " __:__:__": "SUBSTRING(:x, 11)",
}


def plain_text(stored: Any, spelling: Spelling, is_date: bool, step: Step) -> Any:
    """Return a column of text as plain numbers or ISO dates, with NULL for each missing value."""
    text = step("TRIM(CAST(:x AS TEXT))", x=stored)
    is_missing = exp.Lower(this=text.copy()).isin(*GAP_WORDS)
    text = step("CASE WHEN NOT (:missing) THEN :x END", missing=is_missing, x=text)
    return (_date if is_date else _number)(text, spelling, step)


def _number(text: Any, spelling: Spelling, step: Step) -> Any:
    for mark in sorted({" ", *(spelling.text_marks or ())}, key=lambda mark: (-len(mark), mark)):
        pair = (exp.Literal.string(text) for text in (mark, _SIGNS.get(mark, "")))
        text = exp.func("REPLACE", text, *pair)
    point, separator = (",", ".") if spelling.text_format == "," else (".", ",")
    # A separator that is not before three digits must not pass as a decimal mark.
    is_grouped = f":x LIKE '%{separator}___' OR :x LIKE '%{separator}___{point}%'"
    ungrouped = f"""CASE WHEN {is_grouped} THEN REPLACE(:x, '{separator}', '')
        ELSE REPLACE(:x, '{separator}', '?') END"""
    template = ungrouped if point == "." else f"REPLACE({ungrouped}, ',', '.')"
    return step(template, x=step(":x", x=text))


def _date(text: Any, spelling: Spelling, step: Step) -> Any:
    branches = ""
    if spelling.text_format in ("dmy", "mdy") and spelling.text_marks:
        # One separator, and two digits for both day and month, put each part in a fixed place.
        text = step(
            """CASE WHEN :x LIKE '____-__-__%' THEN :x
                ELSE REPLACE(REPLACE(:x, '.', '/'), '-', '/') END""",
            x=text,
        )
        text = step("CASE WHEN :x LIKE '_/%' THEN '0' || :x ELSE :x END", x=text)
        text = step(
            """CASE WHEN :x LIKE '__/_/%' THEN SUBSTRING(:x, 1, 3) || '0' || SUBSTRING(:x, 4)
                ELSE :x END""",
            x=text,
        )
        day, month = (1, 4) if spelling.text_format == "dmy" else (4, 1)
        parts = (f"SUBSTRING(:x, {at}, {size})" for at, size in ((7, 4), (month, 2), (day, 2)))
        date = " || '-' || ".join(parts)
        branches = " ".join(
            f"WHEN :x LIKE '__/__/____{shape}' THEN {date} || {clock}"
            for shape, clock in _CLOCKS.items()
        )
    return step(
        f"""CASE WHEN :x LIKE '____-__-__%' OR :x IS NULL THEN :x {branches}
            ELSE 'not a date in ISO 8601: ' || :x END""",
        x=text,
    )
