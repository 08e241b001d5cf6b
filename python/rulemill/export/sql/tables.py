"""Tables of constants, to which a statement for many models joins its rows.

They can hold millions of values, so their text is put together from that of each distinct one.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from rulemill.export.sql.dialects import Dialect

MOST_COLUMNS = 500
"""PostgreSQL and SQLite allow a SELECT about three times as many."""


def table_text(
    columns: Mapping[str, Sequence[Any]], dialect: Dialect, literal: Callable[[Any, bool], str]
) -> str:
    """Return a SELECT of some columns of constants.

    `literal` spells a constant, and is told whether that must give its column's type.
    """
    plain = lru_cache(maxsize=None, typed=True)(lambda value: literal(value, False))
    first = [literal(cells[0], True) for cells in columns.values()]
    others = [*map(", ".join, zip(*(map(plain, own[1:]) for own in columns.values()), strict=True))]
    if not dialect.values:
        named = ", ".join(f"{text} AS {name}" for text, name in zip(first, columns, strict=True))
        return "\nUNION ALL ".join(f"SELECT {row}" for row in [named, *others])
    own_names = (dialect.value_column.format(at) for at in range(1, len(columns) + 1))
    return dialect.values.format(
        rows=",\n".join(f"({row})" for row in [", ".join(first), *others]),
        names=", ".join(columns),
        renamed=", ".join(f"{own} AS {name}" for own, name in zip(own_names, columns, strict=True)),
    )
