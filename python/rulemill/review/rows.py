"""Rows, labels and rules as a fitted model sees them."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulemill.model import Model
from rulemill.table import Floats, Table, conform
from rulemill.table.cells import Cells
from rulemill.table.counts import RowWeights, are_counts
from rulemill.table.sources import open_source
from rulemill.table.splits import Rows
from rulemill.training import read_weights

FEWEST_ROWS = 5
"""A summary of fewer rows than this would disclose them, so none is given."""


class Sample(NamedTuple):
    """Rows to judge a model on.

    Attributes
    ----------
    used : Table
        To score; see `read_used`.
    whole : Table
        To describe: every column of the model's that the rows have.
    target : ndarray or None
        Floats, `Lifetimes`, or positions in the model's classes.
    exposure : ndarray
        Ones if the model has none.
    weights : RowWeights
    positions : ndarray
        Each row's place in `X`, since those of weight zero are left out.
    n_given : int
        The rows of `X`.
    """

    used: Table
    whole: Table
    target: NDArray[Any] | None
    exposure: Floats
    weights: RowWeights
    positions: Rows
    n_given: int


def read_sample(model: Model, X: Any, y: Any, sample_weight: Any = None) -> Sample:
    """Read and check rows, and any target and weights, as `fit` does."""
    from rulemill.measures.estimands import estimand_of, exposures  # it loads scikit-learn

    used = read_used(model, X)
    if (n_rows := used.n_rows) == 0:
        raise ValueError("X has no rows")
    whole, target = _read_all(model, X), None if y is None else estimand_of(model).read(y, n_rows)
    given, weights, kept = _weigh(sample_weight, n_rows)
    if len(kept) < n_rows:
        used, whole = used.take(kept), whole.take(kept)
        target = None if target is None else target[kept]
    if given is not None and target is not None and are_counts(whole, target, given):
        weights = RowWeights(given, given)
    return Sample(used, whole, target, exposures(model, used, used.n_rows), weights, kept, n_rows)


def read_weighted(
    model: Model, X: Any, sample_weight: Any, name: str = "X"
) -> tuple[Table, RowWeights]:
    """Return `read_used` of the rows that have some weight, and their weights."""
    used = read_used(model, X)
    if used.n_rows == 0:
        raise ValueError(f"{name} has no rows")
    _, weights, kept = _weigh(sample_weight, used.n_rows)
    return used.take(kept) if len(kept) < used.n_rows else used, weights


def read_used(model: Model, X: Any) -> Table:
    """Read `X` once, as a table that the model accepts; columns that it ignores are missing."""
    names = {column.name for column in model.used_columns}
    used = [at for at, column in enumerate(model.columns) if column.name in names]
    table = conform(X, model.columns, model.named, used, keep_single=True)
    values = dict(zip(used, table.values, strict=True))
    missing = np.broadcast_to(np.nan, table.n_rows)
    filled = [values.get(at, missing) for at in range(len(model.columns))]
    return Table(model.columns, filled, table.n_rows, model.named)


def _weigh(sample_weight: Any, n_rows: int) -> tuple[Floats | None, RowWeights, Rows]:
    """Return the weights above zero as given and as a sample's, and their rows."""
    if (given := read_weights(sample_weight, n_rows)) is None:
        return None, RowWeights.equal(n_rows), np.arange(n_rows)
    kept = np.flatnonzero(given)
    return given[kept], RowWeights.sampling(given[kept]), kept


def _read_all(model: Model, X: Any) -> Table:
    """Read each of the model's columns that `X` has, with the categories that `X` has."""
    if isinstance(X, Table):
        return X
    source = open_source(X)
    names = source.names() if source.named and model.named else [c.name for c in model.columns]
    positions = {name: at for at, name in enumerate(names)}
    columns = list(model.columns)
    wanted = [at for at, column in enumerate(columns) if column.name in positions]
    for at in wanted:
        if columns[at].kind == "category":
            raw = source.column(positions[columns[at].name])
            names_now = Cells(raw.cells(), columns[at].name, any_type=True).categories().values()
            now = tuple(sorted({*names_now}))
            columns[at] = replace(columns[at], categories=now, aliases=(), ordinal=False)
    return conform(X, columns, model.named, wanted)
