"""The candidates of the method as published: a forest's leaves, and the plain columns."""

from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from rulemill.limits import MAX_CANDIDATES
from rulemill.model import Clipped, Condition, Term
from rulemill.problem import Response
from rulemill.sr4fit.forests import forest_rules
from rulemill.sr4fit.settings import Settings
from rulemill.table import Table
from rulemill.training import Training

TREES = 50
TREE_DEPTH = 4


def published_candidates(
    forest: Any, training: Training, response: Response, settings: Settings
) -> list[Term]:
    """Return the terms that SR3 is to choose among."""
    if training.classes is None and response.loss != "squared_error":
        raise ValueError(f"loss={response.loss!r} needs method='refined'")
    if training.offset is not None:
        raise ValueError("an offset needs method='refined'")
    candidates = _plain_columns(training.table) if settings.linear else []
    if len(candidates) > MAX_CANDIDATES:
        raise ValueError(
            f"the published method has a term for each number column and category: "
            f"{len(candidates):,} here, past the limit of {MAX_CANDIDATES:,}"
        )
    if settings.rules:
        if forest is None:
            kind = RandomForestRegressor if training.classes is None else RandomForestClassifier
            forest = kind(TREES, max_depth=min(TREE_DEPTH, settings.max_conditions))
        candidates += map(
            Term, forest_rules(forest, training, response, settings)[: settings.r_max]
        )
    return list(dict.fromkeys(candidates))


def _plain_columns(table: Table) -> list[Term]:
    """Return the paper's X: a linear term for each number column, a rule for each category."""
    terms: list[Term] = []
    for position, (column, values) in enumerate(zip(table.columns, table.values, strict=True)):
        present = np.unique(values[np.isfinite(values)]).tolist()
        if len(present) > 1 and column.kind == "number":
            terms.append(Term((Clipped(column, present[0], present[-1], table.median(position)),)))
        elif len(present) > 1 and not column.is_ordered:
            terms += [Term((condition,)) for condition in Condition.indicators(column)]
    return terms
