"""The report's figures and small tables, as text."""

from collections.abc import Mapping
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rulemill.model.formatting import format_mean, format_name

SCORE_NAMES = {
    "accuracy": "accuracy",
    "auc": "AUC",
    "gini": "Gini",
    "ks": "KS",
    "slope": "calibration slope",
    "log_loss": "log loss",
    "concordance": "concordance",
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
}
_OTHERS = {"psi": "PSI", "p": "p-value", "largest_change": "largest change", "bias": "mean error"}


class Grid(NamedTuple):
    """A table's headings, its rows of text, and which of its columns hold numbers."""

    headings: list[str]
    rows: list[list[str]]
    are_numbers: list[bool]


def format_scores(found: Mapping[str, float]) -> dict[str, str]:
    """Return the measures that are defined, under their names."""
    known = {key: found[key] for key in SCORE_NAMES if np.isfinite(found.get(key, np.nan))}
    return {
        SCORE_NAMES[key]: _format(key, score, found.get("mae", 1.0)) for key, score in known.items()
    }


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
    patterns = dict.fromkeys(_SHARES, ".1%") | {"rows": ",", "terms": ",", "lift": ".2f"}
    return format(value, patterns.get(key, ".3f"))
