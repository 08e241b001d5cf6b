"""Reviews of a batch, put together from those of its models."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from rulemill.errors import each_topic_once
from rulemill.limits import MAX_SPARSE_CELLS
from rulemill.model import Model
from rulemill.table.groups import Rows, SomeRows
from rulemill.training import read_weights

Routed = Iterable[tuple[Model, Rows]]
Weighted = dict[Hashable, tuple[SomeRows, Any]]


def row_frames(
    routed: Routed, X: SomeRows, review: Callable[[Model, SomeRows], pd.DataFrame]
) -> list[pd.DataFrame]:
    """Return each model's review of its own rows, under their positions in `X`."""
    with each_topic_once():
        return [review(model, X.take(rows)).set_axis(rows) for model, rows in routed]


def in_order(parts: Sequence[pd.DataFrame], n_rows: int) -> pd.DataFrame:
    """Join the results of `row_frames`, with empty cells for the rows that none of them has."""
    joined = pd.concat(parts).reindex(range(n_rows))
    texts = [name for part in parts[:1] for name in part.select_dtypes("category")]
    return joined.astype(dict.fromkeys(texts, "category"))


def shares_in_order(parts: Sequence[pd.DataFrame], n_rows: int) -> pd.DataFrame:
    """Join the models' `explain` frames, with zero for a term of another model."""
    names = {name: None for part in parts for name in part.columns}
    if n_rows * len(names) > MAX_SPARSE_CELLS:
        raise ValueError(
            f"the models of these {n_rows:,} rows have {len(names):,} distinct terms, too many for "
            "one frame; explain fewer groups at a time, or ask for reasons"
        )
    # A model of two classes has one score, so its columns do not name a class.
    by_class = any(isinstance(name, tuple) for name in names)
    places = {name: at for at, name in enumerate(names)}
    shares = np.full((n_rows, len(names)), np.nan)
    for part in parts:
        shares[part.index] = 0.0
        for name, values in zip(part.columns, part.to_numpy().T, strict=True):
            shares[part.index, places[name]] += values
    if not by_class:
        return pd.DataFrame(shares, columns=list(names), copy=False)
    pairs = [name if isinstance(name, tuple) else (None, name) for name in names]
    columns = pd.MultiIndex.from_tuples(pairs, names=["class", "term"])
    return pd.DataFrame(shares, columns=columns, copy=False)


def weighted_rows(X: SomeRows, rows_by_key: Mapping[Hashable, Rows], weights: Any) -> Weighted:
    """Return the rows of each model that has any with some weight, and their weights."""
    if (weights := read_weights(weights, X.n_rows)) is None:
        return {key: (X.take(rows), None) for key, rows in rows_by_key.items()}
    found = rows_by_key.items()
    return {key: (X.take(rows), weights[rows]) for key, rows in found if weights[rows].any()}


def drifts(models: Mapping[Hashable, Model], then: Weighted, now: Weighted) -> pd.DataFrame:
    """Return the frame that `Fits.drift` describes."""
    frames = {}
    with each_topic_once():
        for key in (key for key in models if key in then and key in now):
            (earlier, weight_then), (later, weight_now) = then[key], now[key]
            found = models[key].drift(
                earlier, later, weight_then=weight_then, weight_now=weight_now
            )
            frames[key] = found.reset_index()
    if not frames:
        raise ValueError("no model scores rows of both tables, so there is nothing to compare")
    return under_keys(frames)


def under_keys(frames: Mapping[Hashable, pd.DataFrame]) -> pd.DataFrame:
    """Return the rows of each key's frame as one frame, which starts with the column ``key``."""
    filled = [frame for frame in frames.values() if len(frame)] or [*frames.values()][:1]
    joined = pd.concat(filled, ignore_index=True) if filled else pd.DataFrame()
    keys: Any = np.fromiter(frames, object, len(frames)).repeat([*map(len, frames.values())])
    joined.insert(0, "key", pd.Series(keys, dtype=object))
    return joined
