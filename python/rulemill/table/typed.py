"""A table that is already typed, as a source: to read under other types, or to learn from parts."""

from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from rulemill._frozen import amended
from rulemill.table.columns import SECONDS, Column, Floats, Table
from rulemill.table.dates import central_year
from rulemill.table.sources import Raw, Source


class TableSource(Source):
    """A typed table whose parts keep its kinds of column, but know only their own rows' values.

    Parameters
    ----------
    table : Table
    free_text : collection of int
        The positions of the columns of categories that nobody declared as such.
    """

    def __init__(self, table: Table, free_text: Collection[int] = ()) -> None:
        self.data = self.table = table
        self.named, self.free_text = table.named, free_text
        self.n_rows, self.n_columns = table.n_rows, len(table.columns)

    def names(self) -> list[str]:
        """Return the columns' names."""
        return [column.name for column in self.table.columns]

    def column(self, position: int) -> Raw:
        """Return one column, decoded."""
        column, values = self.table.columns[position], self.table.values[position]
        if column.duration_unit is not None:
            return Raw((values * SECONDS[column.duration_unit] * 1e6).round().astype("m8[us]"))
        if column.kind == "number":
            return Raw(values)
        if column.kind == "date":
            return Raw(values.astype("datetime64[us]"), zone=column.zone)
        cells = np.array([*column.categories, None, "(unseen)"], object)
        return Raw(cells[np.nan_to_num(values, nan=len(column.categories)).astype(np.intp)])

    def take(self, rows: NDArray[np.intp]) -> "TableSource":
        """Return the rows at some positions."""
        part = self.table.take(rows)
        columns, values = zip(*map(_narrowed, part.columns, part.values), strict=True)
        return TableSource(amended(part, columns=columns, values=list(values)), self.free_text)


def _narrowed(column: Column, values: Floats) -> tuple[Column, Floats]:
    """Return a column that describes these values alone, and the values under its categories."""
    if column.has_gaps and not np.isnan(values).any():
        column = amended(column, has_gaps=False)
    if column.kind == "date":
        return amended(column, central_year=central_year(values)), values
    if column.kind != "category":
        return column, values
    used = np.unique(values[~np.isnan(values)])
    if len(used) == len(column.categories):
        return column, values
    categories = tuple(column.categories[int(code)] for code in used)
    kept = set(categories)
    aliases = tuple((alias, category) for alias, category in column.aliases if category in kept)
    codes = np.where(np.isnan(values), np.nan, used.searchsorted(values))
    return amended(column, categories=categories, aliases=aliases), codes
