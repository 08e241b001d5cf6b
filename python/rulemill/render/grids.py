"""The report's figures and small tables, as text."""

from collections.abc import Mapping
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rulemill.measures.intervals import Estimate
from rulemill.model.formatting import format_mean, format_name

SCORE_NAMES = {
    "accuracy": "accuracy",
    "auc": "AUC",
    "gini": "Gini",
    "ks": "KS",
    "slope": "calibration slope",
    "log_loss": "log loss",
    "concordance": "concordance",
    "brier": "Brier score",
    "scaled_brier": "scaled Brier score",
    "d2": "share of loss explained (D²)",
    "balance": "observed over predicted",
    "coverage": "share covered",
    "r2": "R²",
    "rmse": "RMSE",
    "mae": "mean absolute error",
}
_SHARES = {
    "predicted": "predicted",
    "observed": "observed",
    "given": "decided",
    "taken": "rows so far",
    "caught": "cases so far",
    "flagged": "flagged",
    "sensitivity": "sensitivity",
    "specificity": "specificity",
    "ppv": "positive predictive value",
    "npv": "negative predictive value",
    "approved": "approval rate",
    "bad_approved": "bad rate of the approved",
    "bad_refused": "bad rate of the refused",
    "bads_refused": "share of bads refused",
    "goods_refused": "share of goods refused",
}
_OTHERS = {"psi": "PSI", "p": "p-value", "largest_change": "largest change", "bias": "mean error"}


class Grid(NamedTuple):
    """A table's headings, its rows of text, and which of its columns hold numbers."""

    headings: list[str]
    rows: list[list[str]]
    are_numbers: list[bool]


def format_scores(
    found: Mapping[str, float], intervals: Mapping[str, Estimate]
) -> dict[str, tuple[str, str]]:
    """Return the measures that are defined, under their names, each with any interval."""
    size, shown = found.get("mae", 1.0), {}
    for key, name in SCORE_NAMES.items():
        if np.isfinite(found.get(key, np.nan)):
            _, low, high = intervals.get(key, Estimate())
            shown[name] = _format(key, found[key], size), _format_interval(key, low, high, size)
    return shown


def validation_grid(validation: pd.DataFrame) -> Grid:
    """Return the result of `validate` as text."""
    if not {"apparent", "estimate", "low", "high"} <= {*getattr(validation, "columns", ())}:
        raise ValueError("validation must be the result of rulemill.review.validate")
    size, rows = validation["estimate"].get("mae", 1.0), []
    for key, own in validation.iterrows():
        values = [_format(key, own[name], size) for name in ("apparent", "estimate")]
        interval = _format_interval(key, own["low"], own["high"], size)
        rows.append([SCORE_NAMES.get(key, str(key)), *values, interval])
    headings = ["Measure", "On the training rows", "Expected on new rows", "95% interval"]
    return Grid(headings, rows, [False, True, True, True])


def _format_interval(key: str, low: float, high: float, error_size: float) -> str:
    ends = [_format(key, end, error_size) for end in (low, high)]
    return " to ".join(ends) if all(ends) else ""


def to_grid(frame: pd.DataFrame, index: str | None = None) -> Grid:
    """Return a frame of measures as text, after its index if that has a heading."""
    size = frame["mae"].median() if "mae" in frame else 1.0
    titles = [(SCORE_NAMES | _SHARES | _OTHERS).get(key, key) for key in frame]
    rows = [list(map(_format, frame, row, repeat(size))) for row in frame.itertuples(index=False)]
    headings = [title[0].upper() + title[1:] for title in titles]
    are_numbers = [dtype.kind in "fiu" for dtype in frame.dtypes]
    if index is None:
        return Grid(headings, rows, are_numbers)
    rows = [[format_name(label), *row] for label, row in zip(frame.index, rows, strict=True)]
    return Grid([index, *headings], rows, [False, *are_numbers])


def _format(key: str, value: Any, error_size: float) -> str:
    if isinstance(value, str):
        return value
    if pd.isna(value) or np.isinf(value):
        return ""
    if key in ("rmse", "mae", "bias"):
        return format_mean(value, error_size / 20)
    if isinstance(value, int):
        return f"{value:,}"
    patterns = dict.fromkeys(_SHARES, ".1%") | {"rows": ",", "terms": ",", "lift": ".2f"}
    return format(value, patterns.get(key, ".3f"))
