"""The values that come one for each row: target, weights and exposure."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from rulemill.errors import InputError
from rulemill.limits import MAX_CLASSES
from rulemill.table.categories import UNSEEN, Matcher, spell
from rulemill.table.cells import Cells, is_pandas, number_to_float, numbers_to_floats
from rulemill.table.columns import Floats
from rulemill.table.sources import (
    as_array,
    declared_order,
    holds_numpy_numbers,
    is_sparse,
    series_to_raw,
)


@dataclass(frozen=True)
class Vector:
    """An array with a name, which a model prints as its target's.

    Times have an `event`, and ordered classes their `order`.
    """

    name: str
    values: NDArray[Any]
    event: "Vector | None" = None
    order: Sequence[Any] | None = None

    def take(self, rows: NDArray[np.intp]) -> "Vector":
        """Return some of the rows."""
        return replace(self, values=self.values[rows], event=self.event and self.event.take(rows))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self.values, dtype)


def read_vector(data: Any, what: str, n_rows: int) -> NDArray[Any]:
    """Return a series, list, array or single column as a 1-D array of `n_rows` values."""
    if is_sparse(data):
        raise TypeError(f"{what} is sparse; make it a dense array")
    if holds_numpy_numbers(data):
        data = data.to_numpy()
    elif (series := _as_series(data)) is not None:
        data = series_to_raw(series).cells()
    values = as_array(data)
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim != 1:
        raise ValueError(f"{what} should be a 1d array, but its shape is {values.shape}")
    if len(values) != n_rows:
        raise ValueError(f"{what} has {len(values)} values, but X has {n_rows} rows")
    return values


def _as_series(data: Any) -> Any:
    """Return a series, or a frame's only column, as a narwhals series; anything else as None."""
    if isinstance(data, np.ndarray | list | tuple | Vector):
        return None
    import narwhals.stable.v2 as nw

    found = nw.from_native(data, allow_series=True, pass_through=True)
    if isinstance(found, nw.DataFrame) and len(found.columns) == 1:
        return found[:, 0]
    return found if isinstance(found, nw.Series) else None


def target_order(y: Any) -> Any:
    """Return a target's labels in the order that it declares, or None if it declares none.

    An ordered categorical or an Enum declares one, as does anything with an ``order`` that lists
    its labels.
    """
    if holds_numpy_numbers(y):
        return None
    if is_pandas(y, "Categorical"):
        return y.categories.to_numpy() if y.ordered else None
    series = _as_series(y)
    return getattr(y, "order", None) if series is None else declared_order(series)


def read_class_order(y: Any, classes: NDArray[Any]) -> tuple[int, ...] | None:
    """Return the positions in `classes` in the target's own order, or None if they are in it."""
    if (order := target_order(y)) is None:
        return None
    ranks = [*map(Matcher.of(order).code, classes)]
    is_plain = UNSEEN in ranks or ranks == sorted(ranks)
    return None if is_plain else tuple(np.argsort(ranks).tolist())


def read_numbers(values: NDArray[Any], what: str) -> Floats:
    """Return finite floats, or say which value is not one."""
    if values.dtype.kind in "fiub":
        numbers = numbers_to_floats(values)
    else:
        cells = Cells(values, what)
        if not cells.kinds <= {"number", "boolean"}:
            others = [cell for cell in cells.present if not _reads_as_number(cell)]
            raise ValueError(
                f"{what} must hold numbers, but holds {(others or cells.present)[0]!r}"
            )
        numbers = cells.map(number_to_float)
    _require_finite(numbers, what)
    return numbers


def read_exposure(values: NDArray[Any], what: str) -> Floats:
    """Return amounts of time or size, which cannot be negative."""
    exposure = read_numbers(values, what)
    if (exposure < 0).any():
        raise ValueError(f"{what} holds a negative value")
    return exposure


def read_labels(values: NDArray[Any], what: str) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """Return the sorted classes, in the type they came in, and each row's position among them."""
    if values.dtype.kind in "fiubM":
        _require_finite(values, what)
        classes = np.unique(values)
        codes = classes.searchsorted(values)
    else:
        classes, codes = _read_object_labels(values, what)
    if classes.dtype.kind == "f" and (classes % 1 != 0).any():
        raise ValueError(
            f"Unknown label type: {what} holds continuous values; use a regressor, or "
            "turn the values into text to treat them as classes"
        )
    if len(classes) == 1:
        raise ValueError(f"{what} holds only one class, {spell(classes[0])!r}; two are needed")
    if len(classes) > MAX_CLASSES:
        raise ValueError(f"{what} has {len(classes):,} classes; the limit is {MAX_CLASSES}")
    return classes, codes


def match_labels(values: NDArray[Any], classes: NDArray[Any]) -> NDArray[np.intp]:
    """Return each label's position among a model's classes, or `UNSEEN`."""
    cells = Cells(values, "y", any_type=True)
    codes = cells.map(Matcher.of(classes).code)
    _require_finite(codes, "the target y")
    return codes.astype(np.intp)


def _read_object_labels(values: NDArray[Any], what: str) -> tuple[NDArray[Any], NDArray[np.intp]]:
    cells = Cells(values, what, any_type=values.dtype.kind != "c")
    if len(cells.kinds) > 1:
        raise ValueError(f"{what} mixes {' and '.join(sorted(cells.kinds))} labels; use one type")
    labels = sorted(cells.present)
    codes = cells.map({label: code for code, label in enumerate(labels)}.__getitem__)
    _require_finite(codes, what)
    if "text" in cells.kinds:
        classes = np.array(labels, str if values.dtype.kind == "S" else values.dtype)
    elif object_label_type(labels[0]):
        classes = np.fromiter(labels, object)
    elif isinstance(labels[0], dt.date | np.datetime64):
        classes = np.array(labels, "datetime64")
    elif cells.kinds <= {"number", "boolean"}:
        classes = np.array(labels)
        if classes.dtype == object:
            raise TypeError(f"{what} holds {type(labels[0]).__name__} labels; use integers or text")
    else:
        classes = np.array(list(map(str, labels)), object)
    return classes, codes.astype(np.intp)


def object_label_type(label: Any) -> Literal["moment", "interval"] | None:
    """Return which of the objects that come back as they were given a label is, if any."""
    if isinstance(label, dt.datetime) and label.tzinfo is not None:
        return "moment"
    return "interval" if is_pandas(label, "Interval") and isinstance(label.left, Real) else None


def parse_object_label(text: str, label_type: str) -> Any:
    """Return the label that prints as `text`."""
    if label_type == "moment":
        return dt.datetime.fromisoformat(text)
    import pandas as pd

    left, right = (
        int(end) if end.lstrip("-").isdigit() else float(end) for end in text[1:-1].split(", ")
    )
    closed: Any = {"(]": "right", "[)": "left", "[]": "both"}.get(text[0] + text[-1], "neither")
    return pd.Interval(left, right, closed)


def _require_finite(values: NDArray[Any], what: str) -> None:
    finite = np.isfinite(values)
    if not finite.all():
        row = int(finite.argmin())
        problem = "a missing value (NaN)" if np.isnan(values[row]) else "infinity"
        raise InputError(what, f" holds {problem} at position {row}; drop or fill such rows")


def _reads_as_number(cell: Any) -> bool:
    try:
        float(cell)
    except (TypeError, ValueError):
        return False
    return True
