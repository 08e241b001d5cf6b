"""Why each row got its prediction."""

from functools import singledispatch
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rulemill.model import Model, RuleList
from rulemill.model.formatting import distinct
from rulemill.review.attribution import attribution_of
from rulemill.review.facts import facts_of
from rulemill.review.rows import read_used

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
    chosen, sizes = attribution.strongest(table, n, toward)
    codes, phrases = facts_of(model, table, attribution.columns, chosen)
    try:
        texts = pd.CategoricalDtype(pd.Index(phrases, str))
    except ValueError:  # Two values are spelled alike, such as the category "missing" and NaN.
        alike = _categorical(phrases, np.arange(len(phrases)))
        texts, codes = alike.dtype, np.append(alike.codes, -1)[codes]
    frame: dict[str, Any] = {}
    for rank in range(n):
        frame[f"reason_{rank + 1}"] = pd.Categorical.from_codes(codes[rank], dtype=texts)
        frame[f"effect_{rank + 1}"] = sizes[rank]
    return pd.DataFrame(frame, index=_index(X), copy=False)


@_reasons.register
def _list_reasons(model: RuleList, X: Any, n: int, toward: Any) -> pd.DataFrame:
    deciding = model.deciding_rule(X)
    if toward is not None:
        favours = np.array([rule.class_index for rule in model.rules])
        deciding[favours[deciding] != model.family.position(toward)] = -1
    return pd.DataFrame({"reason_1": _categorical(model.rule_names, deciding)}, index=_index(X))


def _categorical(texts: list[str], positions: NDArray[Any]) -> pd.Categorical:
    """Return the texts at some positions, missing at -1, without a string for each row."""
    return pd.Categorical(texts, pd.Index(dict.fromkeys(texts), str)).take(
        positions, allow_fill=True
    )


def _index(X: Any) -> pd.Index | None:
    return X.index if isinstance(X, pd.DataFrame) else None
