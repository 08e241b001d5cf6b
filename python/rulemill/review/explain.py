"""Why each row got its prediction."""

import math
from collections.abc import Iterator
from functools import singledispatch
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rulemill.model import Model, RuleList
from rulemill.model.formatting import distinct
from rulemill.review.attribution import attribution_of
from rulemill.review.facts import facts_of, values_of
from rulemill.review.rows import read_used
from rulemill.table import Floats, Table

BLOCK_CELLS = 2**19
MAX_REASONS = 100


@singledispatch
def explain(model: Any, X: Any) -> pd.DataFrame:
    """Return the frame that `Model.explain` describes."""
    labels = model.family.score_labels
    scores = list(labels or [0])
    values = model.term_values(X).T
    values -= np.array([term.zero for term in model.terms])[:, None]
    parts = np.empty((len(model.intercept), 1 + len(values), values.shape[1]))
    parts[:, 0] = model.start[scores, None]
    np.multiply(model.weights.T[scores, :, None], values, out=parts[:, 1:])
    parts += 0.0  # An unmet rule of negative weight would show as -0.0.
    names: Any = [term.label for term in model.terms]
    names = [distinct([*names, "intercept"])[-1], *names]
    if model.offset is not None:
        parts = np.concatenate([parts, model.offset_of(X).T[None]], axis=1)
        names = distinct([*names, model.offset])
    if labels:
        classes = model.class_family.classes[scores]
        names = pd.MultiIndex.from_product([classes, names], names=["class", "term"])
    return pd.DataFrame(parts.reshape(len(names), values.shape[1]).T, _index(X), names, copy=False)


@explain.register
def _explain_list(model: RuleList, X: Any) -> pd.DataFrame:
    deciding = model.deciding_rule(X)
    decided = {
        "rule": _categorical(model.rule_names, deciding),
        "position": deciding,
        "prediction": model.rule_classes[deciding],
    }
    return pd.DataFrame(decided, index=_index(X))


def reasons(model: Model, X: Any, n: int, toward: Any) -> pd.DataFrame:
    """Return the frame that `Model.reasons` describes."""
    if not isinstance(n, Integral) or isinstance(n, bool) or not 1 <= n <= MAX_REASONS:
        raise ValueError(f"the number of reasons must be from 1 to {MAX_REASONS}, not {n!r}")
    return _reasons(model, X, n, toward)


@singledispatch
def _reasons(model: Any, X: Any, n: int, toward: Any) -> pd.DataFrame:
    table, attribution = read_used(model, X), attribution_of(model)
    chosen, sizes = np.full((n, table.n_rows), -1, np.int32), np.full((n, table.n_rows), np.nan)
    sign = 0 if toward is None else model.family.sign_toward(toward)
    for rows, block in _blocks(table, len(model.terms)):
        effects = attribution.effects(block, toward).T.copy()
        strengths = effects * sign if sign else np.abs(effects)
        for rank, (columns, counts) in enumerate(_strongest(strengths, n)):
            chosen[rank, rows] = np.where(counts, columns, -1)
            sizes[rank, rows] = np.where(counts, effects[np.arange(block.n_rows), columns], np.nan)
    phrases: list[str] = []
    codes = np.full_like(chosen, -1)
    for at, column in enumerate(attribution.columns):
        ranks, rows_of = np.nonzero(chosen == at)
        which, facts = facts_of(model, column, values_of(table, column)[rows_of])
        codes[ranks, rows_of] = len(phrases) + which
        phrases += facts
    texts = _categorical(phrases, np.arange(len(phrases)))
    frame = {}
    for rank in range(n):
        frame[f"reason_{rank + 1}"] = texts.take(codes[rank], allow_fill=True)
        frame[f"effect_{rank + 1}"] = sizes[rank]
    return pd.DataFrame(frame, index=_index(X))


@_reasons.register
def _list_reasons(model: RuleList, X: Any, n: int, toward: Any) -> pd.DataFrame:
    deciding = model.deciding_rule(X)
    if toward is not None:
        favours = np.array([rule.class_index for rule in model.rules])
        deciding[favours[deciding] != model.family.position(toward)] = -1
    return pd.DataFrame({"reason_1": _categorical(model.rule_names, deciding)}, index=_index(X))


def _blocks(table: Table, n_terms: int) -> Iterator[tuple[slice, Table]]:
    """Yield a few rows at a time, so that memory does not grow with rows times terms."""
    size = BLOCK_CELLS // (n_terms + 1) + 1
    for start in range(0, table.n_rows, size):
        rows = slice(start, min(start + size, table.n_rows))
        values = [column[rows] for column in table.values]
        yield rows, Table(table.columns, values, rows.stop - start, table.named)


def _strongest(strengths: Floats, n: int) -> Iterator[tuple[NDArray[np.intp], NDArray[np.bool_]]]:
    """Yield each row's strongest column, then its next, and whether that strength is positive."""
    rows = np.arange(len(strengths))
    for _ in range(min(n, strengths.shape[1])):
        columns = strengths.argmax(axis=1)
        yield columns, strengths[rows, columns] > 0
        strengths[rows, columns] = -math.inf


def _categorical(texts: list[str], positions: NDArray[Any]) -> pd.Categorical:
    """Return the texts at some positions, missing at -1, without a string for each row."""
    return pd.Categorical(texts, pd.Index(dict.fromkeys(texts), str)).take(
        positions, allow_fill=True
    )


def _index(X: Any) -> pd.Index | None:
    return X.index if isinstance(X, pd.DataFrame) else None
