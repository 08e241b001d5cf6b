"""Why each row got its prediction."""

import math
from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rulemill.model import Model, RuleEnsemble, RuleList
from rulemill.model.formatting import distinct
from rulemill.review.rows import class_position, read_used, rule_names
from rulemill.table import Floats, Table

BLOCK_CELLS = 2**19
MAX_REASONS = 100
N_STATES = 3


def explain(model: Model, X: Any) -> pd.DataFrame:
    """Return the frame that `Model.explain` describes."""
    if isinstance(model, RuleList):
        deciding = model.deciding_rule(X)
        labels = model.classes[[rule.class_index for rule in model.rules]]
        decided = {
            "rule": _categorical(rule_names(model), deciding),
            "position": deciding,
            "prediction": labels[deciding],
        }
        return pd.DataFrame(decided, index=_index(X))
    assert isinstance(model, RuleEnsemble)
    values = model.term_values(X).T
    parts = np.empty((len(model.intercept), 1 + len(values), values.shape[1]))
    parts[:, 0] = np.array(model.intercept)[:, None]
    np.multiply(model.weights.T[:, :, None], values, out=parts[:, 1:])
    parts += 0.0  # An unmet rule of negative weight would show as -0.0.
    names: Any = [term.label for term in model.terms]
    names = [distinct([*names, "intercept"])[-1], *names]
    if len(parts) > 1:
        names = pd.MultiIndex.from_product([model.classes, names], names=["class", "term"])
    return pd.DataFrame(parts.reshape(len(names), values.shape[1]).T, _index(X), names, copy=False)


def reasons(model: Model, X: Any, n: int, toward: Any) -> pd.DataFrame:
    """Return the frame that `Model.reasons` describes."""
    if not isinstance(n, Integral) or isinstance(n, bool) or not 1 <= n <= MAX_REASONS:
        raise ValueError(f"the number of reasons must be from 1 to {MAX_REASONS}, not {n!r}")
    if isinstance(model, RuleList):
        return _list_reasons(model, X, toward)
    assert isinstance(model, RuleEnsemble)
    table = read_used(model, X)
    codes, sizes = np.full((n, table.n_rows), -1, np.int32), np.full((n, table.n_rows), np.nan)
    sign = _sign(model, toward)
    for rows, block in _blocks(table, len(model.terms)):
        effects, states = term_effects(model, block, toward)
        strengths = effects * sign if sign else np.abs(effects)
        for rank, (terms, counts) in enumerate(_strongest(strengths, n)):
            cells = np.arange(block.n_rows), terms
            codes[rank, rows] = np.where(counts, terms * N_STATES + states[cells], -1)
            sizes[rank, rows] = np.where(counts, effects[cells], np.nan)
    phrases = [phrase for term in model.terms for phrase in term.state_phrases()]
    columns = {}
    for rank in range(n):
        columns[f"reason_{rank + 1}"] = _categorical(phrases, codes[rank])
        columns[f"effect_{rank + 1}"] = sizes[rank]
    return pd.DataFrame(columns, index=_index(X))


def term_effects(
    model: RuleEnsemble, table: Table, toward: Any = None
) -> tuple[Floats, NDArray[np.int8]]:
    """Return how far each term moves each row's score from the training average, and in what state.

    Both have shape (n_rows, n_terms); a state is a position in `Term.state_phrases`. Of several
    scores, the one explained is that of the class `toward`, or else of the row's predicted class.
    """
    deviations = np.subtract(model.term_values(table), _term_means(model), order="C")
    states = (deviations > 0).astype(np.int8)
    values = dict(zip(table.columns, table.values, strict=True))
    for position, term in enumerate(model.terms):
        for column in term.columns if term.bounds else ():
            states[np.isnan(values[column]), position] = 2
    return deviations * _explained(model, table, toward)[..., 1:], states


def average_score(model: RuleEnsemble, row: Table) -> float:
    """Return the training average of the score that `term_effects` explains for one row."""
    return float(_explained(model, row, None).ravel() @ [1.0, *_term_means(model)])


def _explained(model: RuleEnsemble, table: Table, toward: Any) -> Floats:
    """Return the intercept and weights of the score to explain: one set, or one for each row."""
    weights = np.column_stack([model.intercept, model.weights.T])
    if len(weights) == 1:
        return weights[0]
    return model.link_function.identify(weights)[
        model.scores(table).argmax(1) if toward is None else class_position(model, toward)
    ]


def _term_means(model: RuleEnsemble) -> Floats:
    return np.array([term.moments[0] for term in model.terms])


def _list_reasons(model: RuleList, X: Any, toward: Any) -> pd.DataFrame:
    deciding = model.deciding_rule(X)
    if toward is not None:
        favours = np.array([rule.class_index for rule in model.rules])
        deciding[favours[deciding] != class_position(model, toward)] = -1
    return pd.DataFrame({"reason_1": _categorical(rule_names(model), deciding)}, index=_index(X))


def _sign(model: RuleEnsemble, toward: Any) -> int:
    """Return the sign of the effects that count as reasons, or 0 if both do."""
    if toward is None:
        return 0
    if model.classes is not None:
        is_other = class_position(model, toward) != model.positive
        return -1 if is_other and len(model.intercept) == 1 else 1
    if toward not in ("higher", "lower"):
        raise ValueError(f"toward must be 'higher' or 'lower' for regression, not {toward!r}")
    return 1 if toward == "higher" else -1


def _blocks(table: Table, n_terms: int) -> Iterator[tuple[slice, Table]]:
    """Yield a few rows at a time, so that memory does not grow with rows times terms."""
    size = BLOCK_CELLS // (n_terms + 1) + 1
    for start in range(0, table.n_rows, size):
        rows = slice(start, min(start + size, table.n_rows))
        values = [column[rows] for column in table.values]
        yield rows, Table(table.columns, values, rows.stop - start, table.named)


def _strongest(strengths: Floats, n: int) -> Iterator[tuple[NDArray[np.intp], NDArray[np.bool_]]]:
    """Yield each row's strongest term, then its next, and whether that strength is positive."""
    rows = np.arange(len(strengths))
    for _ in range(min(n, strengths.shape[1])):
        terms = strengths.argmax(axis=1)
        yield terms, strengths[rows, terms] > 0
        strengths[rows, terms] = -math.inf


def _categorical(texts: list[str], positions: NDArray[Any]) -> pd.Categorical:
    """Return the texts at some positions, missing at -1, without a string for each row."""
    return pd.Categorical(texts, pd.Index(dict.fromkeys(texts), str)).take(
        positions, allow_fill=True
    )


def _index(X: Any) -> pd.Index | None:
    return X.index if isinstance(X, pd.DataFrame) else None
