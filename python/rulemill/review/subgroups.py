"""A model's results within each value of a column, which it need not read."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rulemill.measures.estimands import estimand_of
from rulemill.model.formatting import format_name, format_value
from rulemill.review.performance import like_groups
from rulemill.review.rows import FEWEST_ROWS, Sample
from rulemill.table import Table, read_table
from rulemill.table.counts import RowWeights
from rulemill.table.groups import Columns
from rulemill.table.sources import Raw
from rulemill.table.vectors import read_vector

MOST_SUBGROUPS = 12


def subgroups(model: Any, sample: Sample, X: Any, by: Any) -> tuple[str, pd.DataFrame]:
    """Return the name of a column, or of values given, and the results in its larger groups."""
    n_rows = sample.n_given
    if sample.target is None:
        raise ValueError("results by subgroup need the rows' outcomes, y")
    if isinstance(by, str):
        name, cells = by, Columns.of(X).named_column(by)
    else:
        name, cells = str(getattr(by, "name", None) or "group"), Raw(read_vector(by, "by", n_rows))
    table = read_table(Columns({name: cells}, n_rows).take(sample.positions))
    estimand, found = estimand_of(model), {}
    for label, rows in _groups(table, sample.weights):
        if (weights := sample.weights.take(rows)).n_rows >= FEWEST_ROWS:
            results = estimand.results(model, sample.used.take(rows), sample.target[rows], weights)
            found[label] = {"rows": weights.n_rows, **results}
    return name, pd.DataFrame.from_dict(found, orient="index")


def _groups(table: Table, weights: RowWeights) -> Iterator[tuple[str, NDArray[np.intp]]]:
    """Yield the commonest values and the rest or, of many numbers, their quarters."""
    column, values = table.columns[0], table.values[0]
    present = np.flatnonzero(~np.isnan(values))
    distinct, codes = np.unique(values[present], return_inverse=True)
    counts = np.bincount(codes, weights.copies[present])
    if column.is_ordered and len(distinct) > MOST_SUBGROUPS:
        for rows, own in like_groups(values[present], weights.take(present), 4):
            # A group is named by its median, since its ends would disclose single rows.
            middle = own.quantile(values[present[rows]], 0.5)
            yield f"about {format_value(column, middle)}", present[rows]
    else:
        largest = np.argsort(-counts, kind="stable")[:MOST_SUBGROUPS]
        shown = distinct[np.sort(largest[counts[largest] >= FEWEST_ROWS])]
        for value in shown:
            label = (
                column.categories[int(value)] if column.categories else format_value(column, value)
            )
            yield format_name(label), np.flatnonzero(values == value)
        yield "(all others)", np.flatnonzero(~np.isin(values, shown) & ~np.isnan(values))
    yield "(missing)", np.flatnonzero(np.isnan(values))
