"""A file's target column, and the task that it implies."""

from collections.abc import Sequence
from functools import reduce
from typing import Literal, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from rulemill.errors import warn
from rulemill.table.cells import Cells
from rulemill.table.text import MISSING
from rulemill.table.text.reader import first_match

Task: TypeAlias = Literal["classification", "regression"]

FEW_CLASSES = 10


def choose_task(target: pa.ChunkedArray, n_rows: int | None = None) -> Task:
    """Return regression for numbers, unless there are only two, or a few whole ones that repeat.

    Given `n_rows`, it needs only the distinct values, and just over `FEW_CLASSES` of those.
    """
    if not _is_number(target):
        return "classification"
    distinct = pc.unique(target.drop_null()).to_pylist()
    are_few = len(distinct) <= min(FEW_CLASSES, (n_rows or len(target)) // 2)
    are_classes = len(distinct) <= 2 or (are_few and all(value % 1 == 0 for value in distinct))
    return "classification" if are_classes else "regression"


def one_spelling(cells: pa.ChunkedArray, name: str) -> pa.ChunkedArray:
    """Return a column of classes or groups with each spelled in one way, as categories are."""
    if cells.type != pa.string():
        return cells
    merged = Cells(cells.to_numpy(), name).categories()
    positions = pc.index_in(cells, pa.array(merged, pa.string()))
    return pa.array(merged.values(), pa.string()).take(positions)


def as_labels(target: pa.ChunkedArray, name: str) -> pa.ChunkedArray:
    """Return a target as class labels: whole numbers as integers, and fractions as text."""
    if not _is_number(target) or pa.types.is_integer(target.type):
        return one_spelling(target, name)
    try:
        return target.cast(pa.int64())
    except pa.ArrowInvalid:
        return pc.if_else(pc.is_null(target, nan_is_null=True), None, target.cast(pa.string()))


def with_known_outcomes(table: pa.Table, outcomes: Sequence[str]) -> pa.Table:
    """Return the rows in which the target, and any event, is filled, and say how many are not."""
    n_rows, table = len(table), known_outcomes(table, outcomes)
    tell_left_out(n_rows - len(table), n_rows, outcomes)
    for name in outcomes:
        # Only the user knows whether NA is a missing value or North America.
        if table[name].type == pa.string() and (
            mark := first_match(pc.unique(table[name]), MISSING)
        ):
            warn(f"{mark!r} in {name!r} is read as an outcome; empty its cells if it is unknown")
    return table


def known_outcomes(table: pa.Table, outcomes: Sequence[str]) -> pa.Table:
    """Return the rows in which the target, and any event, is filled."""
    missing = reduce(pc.or_, (pc.is_null(table[name], nan_is_null=True) for name in outcomes))
    return table.filter(pc.invert(missing)) if pc.any(missing).as_py() else table


def tell_left_out(n_missing: int, n_rows: int, outcomes: Sequence[str]) -> None:
    """Warn of rows that have no outcome, or refuse a table of nothing else."""
    what = " or ".join(map(repr, outcomes))
    if n_missing == n_rows:
        raise ValueError(f"{what} is missing in every row")
    if n_missing:
        warn(f"left out {n_missing:,} of {n_rows:,} rows, in which {what} is missing")


def _is_number(target: pa.ChunkedArray) -> bool:
    kinds = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
    return any(is_kind(target.type) for is_kind in kinds)
