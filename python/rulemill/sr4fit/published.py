"""The method as published: forest leaves and standardised columns, pruned by SR3's w."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.exceptions import ConvergenceWarning

from rulemill import _core
from rulemill.limits import MAX_CANDIDATES
from rulemill.model import Condition, RuleEnsemble
from rulemill.sr4fit.forests import forest_rules
from rulemill.sr4fit.response import Response
from rulemill.sr4fit.selection import Candidates, Selection
from rulemill.sr4fit.settings import Settings
from rulemill.sr4fit.terms import Line, Term
from rulemill.sr4fit.weights import Summary, assemble, evaluate
from rulemill.table import Table
from rulemill.training import Training

TREES = 50
TREE_DEPTH = 4
MAX_ALTERNATIONS = 100_000


def fit_published(
    estimator: Any, training: Training, response: Response, settings: Settings
) -> tuple[RuleEnsemble, Selection]:
    """Return the model, and the solution that it was pruned from."""
    if response.link == "log":
        raise ValueError("loss='poisson' needs method='refined'")
    candidates = _candidates(estimator.forest, training, response, settings)
    selection, summaries = _solve(candidates, training.table, response, settings)
    if np.count_nonzero(selection.w[1:].any(axis=1)) > settings.max_terms:
        # The paper has no budget. To meet one, solve again for the strongest terms alone.
        strongest = np.argsort(-np.linalg.norm(selection.w[1:], axis=1), kind="stable")
        candidates = [candidates[at] for at in strongest[: settings.max_terms]]
        selection, summaries = _solve(candidates, training.table, response, settings)

    beta, w = selection.beta, selection.w
    kept = np.flatnonzero(w[1:].any(axis=1))
    model = assemble(
        [candidates[at] for at in kept],
        np.vstack([beta[0], np.where(w != 0, beta, 0.0)[kept + 1]]),
        [summaries[at] for at in kept],
        training,
        replace(response, link="one-vs-rest") if response.link == "softmax" else response,
    )
    return model, replace(selection, beta=beta[1:], w=w[1:], factors=selection.factors[1:])


def _solve(
    candidates: list[Term], table: Table, response: Response, settings: Settings
) -> tuple[Selection, list[Summary]]:
    """Alternate for each class against the rest; the solution's first row is the intercept."""
    responses = [response]
    if response.link == "softmax":
        classes = (response.values == code for code in range(response.n_scores))
        responses = [Response("logit", 1, y.astype(np.float64), response.weights) for y in classes]
    evaluated, lam = evaluate(candidates, table), settings.lam or 0.0
    constants = lam, settings.kappa, settings.tol, MAX_ALTERNATIONS
    fits = [_core.alternate(evaluated, each, constants, settings.threads) for each in responses]
    betas, ws, factors, _, counts = zip(*(solution for solution, _ in fits), strict=True)
    if max(counts) == MAX_ALTERNATIONS:
        message = f"SR3 did not settle in {MAX_ALTERNATIONS:,} steps; raise tol or lower kappa"
        warnings.warn(message, ConvergenceWarning, stacklevel=4)
    summaries = [
        (by_class[0][0], by_class[0][1], [share for *_, outcome in by_class for share in outcome])
        for by_class in zip(*(each for _, each in fits), strict=True)
    ]
    solution = np.column_stack(betas), np.column_stack(ws), factors[0], lam, max(counts)
    packed = Candidates(range(len(candidates)), candidates, table.columns)
    return Selection(*solution, packed), summaries


def _candidates(
    forest: Any, training: Training, response: Response, settings: Settings
) -> list[Term]:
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
        candidates += forest_rules(forest, training, response, settings)[: settings.r_max]
    return list(dict.fromkeys(candidates))


def _plain_columns(table: Table) -> list[Term]:
    """Return the paper's X: a linear term for each number column, a rule for each category."""
    terms: list[Term] = []
    for position, (column, values) in enumerate(zip(table.columns, table.values, strict=True)):
        present = np.unique(values[np.isfinite(values)]).tolist()
        if len(present) > 1 and column.kind == "number":
            terms.append(Line(position, present[0], present[-1], table.median(position)))
        elif len(present) > 1 and not column.is_ordered:
            codes = present[1:] if len(present) == 2 else present
            terms += [(Condition.among(column, [int(code)], False),) for code in codes]
    return terms
