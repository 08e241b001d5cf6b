"""A sparse matrix whose columns are made dense only when they are asked for."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulemill._frozen import amended
from rulemill.table.cells import numbers_to_floats
from rulemill.table.columns import Table
from rulemill.table.sources import SparseSource


class LazySource(SparseSource):
    """A sparse matrix that is to be typed as a `SparseTable`."""


class SparseValues(Sequence[Any]):
    """A table's values, which stay in a matrix in column order.

    Parameters
    ----------
    matrix : sparse matrix
    coded : dict
        The values of any columns of categories, by position.
    """

    def __init__(self, matrix: Any, coded: Mapping[int, Any]) -> None:
        self.matrix, self.coded, self._source = matrix, coded, SparseSource(matrix)

    def __len__(self) -> int:
        return self._source.n_columns

    def __getitem__(self, position: Any) -> Any:
        position = range(len(self))[position]
        if position in self.coded:
            return self.coded[position]
        return numbers_to_floats(self._source.column(position).values)


class SparseTable(Table):
    """A table of `SparseValues`. Its columns of numbers do not yet know of any missing values."""

    values: Any

    def take(self, rows: slice | NDArray[Any]) -> "SparseTable":
        """Return some rows, by slice, mask or position."""
        rows = np.arange(self.n_rows)[rows]
        coded = {at: values[rows] for at, values in self.values.coded.items()}
        values = SparseValues(self.values.matrix[rows], coded)
        return amended(self, values=values, n_rows=len(rows))

    def dense_in(self, positions: Iterable[int]) -> Table:
        """Return a plain table with the values of some columns. The others share a single zero."""
        columns, values = list(self.columns), [np.broadcast_to(0.0, self.n_rows)] * len(self.values)
        for at in positions:
            values[at] = self.values[at]
            columns[at] = amended(columns[at], has_gaps=bool(np.isnan(values[at]).any()))
        return Table(tuple(columns), values, self.n_rows, named=False, is_sparse=True)
