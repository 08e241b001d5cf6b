"""The method as published: forest leaves and standardised columns, pruned by SR3's w."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.exceptions import ConvergenceWarning

from rulemill import _core
from rulemill.limits import MAX_CANDIDATES
from rulemill.model import Condition, LinearTerm, RuleTerm, Term
from rulemill.model.terms import to_kernel
from rulemill.sr4fit.forests import forest_rules
from rulemill.sr4fit.response import Response
from rulemill.sr4fit.selection import Candidates, Learned, Selection
from rulemill.sr4fit.settings import Settings
from rulemill.sr4fit.weights import Weigher, in_printed_order
from rulemill.table import Table
from rulemill.training import Training

TREES = 50
TREE_DEPTH = 4


def fit_published(
    estimator: Any, training: Training, response: Response, settings: Settings
) -> Learned:
    """Return the model, and the solution that it was pruned from."""
    if training.classes is None and response.loss != "squared_error":
        raise ValueError(f"loss={response.loss!r} needs method='refined'")
    if training.offset is not None:
        raise ValueError("an offset needs method='refined'")
    candidates = _candidates(estimator.forest, training, response, settings)
    selection, summaries, trace = _solve(candidates, training.table, response, settings)
    if np.count_nonzero(selection.w[1:].any(axis=1)) > settings.max_terms:
        # The paper has no budget. To meet one, solve again for the strongest terms alone.
        strongest = np.argsort(-np.linalg.norm(selection.w[1:], axis=1), kind="stable")
        candidates = [candidates[at] for at in strongest[: settings.max_terms]]
        selection, summaries, trace = _solve(candidates, training.table, response, settings)

    beta, w = selection.beta, selection.w
    kept = np.flatnonzero(w[1:].any(axis=1))
    model = Weigher(training, response, settings).assemble(
        [candidates[at] for at in kept],
        np.vstack([beta[0], np.where(w != 0, beta, 0.0)[kept + 1]]),
        [summaries[at] for at in kept],
    )
    if response.n_scores > 1:
        model = replace(model, link="one-vs-rest", loss="logistic")
    selection = replace(selection, beta=beta[1:], w=w[1:], factors=selection.factors[1:])
    return Learned(in_printed_order(model), selection, *trace)


def _solve(
    candidates: list[Term], table: Table, response: Response, settings: Settings
) -> tuple[Selection, list[Any], tuple[float, int, bool]]:
    """Alternate for each class against the rest; the solution's first row is the intercept."""
    responses = [response]
    if response.n_scores > 1:
        classes = (response.values == code for code in range(response.n_scores))
        responses = [Response("logistic", y.astype(np.float64), response.weights) for y in classes]
    terms = to_kernel(candidates, table.columns)
    fits = [_core.alternate(table.values, terms, each, settings) for each in responses]
    solutions, traces, summaries_by_class = zip(*fits, strict=True)
    betas, ws, factors, lams, _ = zip(*solutions, strict=True)
    objectives, counts, converged = zip(*traces, strict=True)
    if not all(converged):
        message = f"SR3 did not settle in {max(counts):,} steps; raise tol or lower kappa"
        warnings.warn(message, ConvergenceWarning, stacklevel=4)
    summaries = [
        (*by_class[0][:3], [share for *_, outcome in by_class for share in outcome])
        for by_class in zip(*summaries_by_class, strict=True)
    ]
    solution = np.column_stack(betas), np.column_stack(ws), factors[0], lams[0], max(counts)
    packed = Candidates([term.label for term in candidates], table.columns)
    return Selection(*solution, packed), summaries, (sum(objectives), max(counts), all(converged))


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
        candidates += map(
            RuleTerm, forest_rules(forest, training, response, settings)[: settings.r_max]
        )
    return list(dict.fromkeys(candidates))


def _plain_columns(table: Table) -> list[Term]:
    """Return the paper's X: a linear term for each number column, a rule for each category."""
    terms: list[Term] = []
    for position, (column, values) in enumerate(zip(table.columns, table.values, strict=True)):
        present = np.unique(values[np.isfinite(values)]).tolist()
        if len(present) > 1 and column.kind == "number":
            terms.append(LinearTerm(column, present[0], present[-1], table.median(position)))
        elif len(present) > 1 and not column.is_ordered:
            terms += [RuleTerm((condition,)) for condition in Condition.indicators(column)]
    return terms
