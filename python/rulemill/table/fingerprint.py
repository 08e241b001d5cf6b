"""A digest of data by value, by which saved work is known to be still good."""

import hashlib
from typing import Any

import numpy as np

from rulemill.table.columns import Table
from rulemill.table.infer import read_table
from rulemill.table.lifetimes import is_lifetimes, lifetime_fields
from rulemill.table.sources import SparseSource, open_source
from rulemill.table.typed import TableSource
from rulemill.table.vectors import read_vector, target_order


def fingerprint(settings: str, X: Any, y: Any, weights: Any = None) -> str:
    """Return a digest of all that a fit depends on; a frame's index is no part of it."""
    if isinstance(X, Table | TableSource):
        X = read_table(X)
        parts = [X.named, X.columns, *X.values, *X.orders.items()]
    elif isinstance(X := open_source(X), SparseSource):
        matrix = X.data.sorted_indices()
        parts = [matrix.shape, matrix.data, matrix.indices, matrix.indptr]
    else:
        raws = [X.column(at) for at in range(X.n_columns)]
        parts = [X.named, X.names(), *(field for raw in raws for field in raw[:3])]
        parts += [(at, raw.order) for at, raw in enumerate(raws) if raw.order]
    parts += [getattr(y, "name", None), str(getattr(y, "columns", ""))]
    if (order := target_order(y)) is not None:
        parts.append(list(order))
    if is_lifetimes(y):
        parts += [part for field in lifetime_fields(y) for part in (field.name, field.values)]
        y = None
    for what, vector in (("the target y", y), ("sample_weight", weights)):
        is_single = vector is None or np.isscalar(vector)
        parts.append(vector if is_single else read_vector(vector, what, X.n_rows))
    hasher = hashlib.sha256(settings.encode())
    for part in parts:
        content = _content(part)
        hasher.update(len(content).to_bytes(8))
        hasher.update(content)
    return hasher.hexdigest()


def _content(part: Any) -> bytes:
    if not isinstance(part, np.ndarray):
        return ascii(part).encode()
    holds_pointers = part.dtype.kind in "OT"
    return (
        ascii(part.tolist()).encode()
        if holds_pointers
        else part.dtype.str.encode() + part.tobytes()
    )
