"""The report's figures and small tables, as text."""

from collections.abc import Mapping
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
    return {SCORE_NAMES[key]: _format(key, it, found.get("mae", 1.0)) for key, it in known.items()}


def to_grid(frame: pd.DataFrame, index: str | None = None) -> Grid:
    """Return a frame of measures as text, after its index if that has a heading."""
    size = frame["mae"].median() if "mae" in frame else 1.0
    titles = [(SCORE_NAMES | _SHARES | _OTHERS).get(key, key) for key in frame]
    first = [] if index is None else [index]
    rows = [
        [*[format_name(label)] * len(first), *map(_format, frame, values, [size] * len(values))]
        for label, *values in frame.itertuples()
    ]
    are_numbers = [False] * len(first) + [kind.kind in "fiu" for kind in frame.dtypes]
    return Grid([*first, *(title[0].upper() + title[1:] for title in titles)], rows, are_numbers)


def _format(key: str, value: Any, error_size: float) -> str:
    if isinstance(value, str):
        return value
    if pd.isna(value) or np.isinf(value):
        return ""
    if key in ("rmse", "mae", "bias"):
        return format_mean(value, error_size / 20)
    return format(
        value,
        ".1%" if key in _SHARES else {"rows": ",", "terms": ",", "lift": ".2f"}.get(key, ".3f"),
    )
