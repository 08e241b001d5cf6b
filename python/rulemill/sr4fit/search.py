"""The default method: an L0-penalised local search, started from a forest and SR3."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from rulemill import _core
from rulemill.model import RuleTerm, Term
from rulemill.model.terms import from_kernel, to_kernel
from rulemill.sr4fit.constraints import check_class_meant, read_directions, read_required
from rulemill.sr4fit.response import Response
from rulemill.sr4fit.selection import Candidates, Learned, Selection
from rulemill.sr4fit.settings import Settings
from rulemill.sr4fit.terms import Conditions, cover, plainer_side, rule_tidier
from rulemill.sr4fit.weights import refit
from rulemill.table import Table
from rulemill.table.cuts import round_dates
from rulemill.training import Training

LONG_TAIL = 5
"""The standard deviations from the mean to the largest value."""
HEADROOM = 4
"""How many times that distance a slope on such a column reaches."""


class Input(NamedTuple):
    """What the search must know of a column. The kernel reads it by name."""

    is_usable: bool
    direction: int
    n_categories: int | None
    round_dates: list[list[float]] | None


def fit_by_search(
    estimator: Any, training: Training, response: Response, settings: Settings
) -> Learned:
    """Choose the terms on a sample, and fit their weights on all the rows."""
    table, columns = training.table, training.table.columns
    directions = read_directions(estimator.monotone, table, response)
    budgets = settings.max_terms, settings.max_conditions
    required = read_required(estimator.required_rules, table, directions, budgets)
    check_class_meant(directions, training, response)
    wanted = {*directions, *(condition.column.name for rule in required for condition in rule)}
    if response.exposure is not None:
        wanted.add(columns[response.exposure].name)
    if estimator.forest is None:  # Another forest's rules may read any column, and are not edited.
        training = training.without_redundant_columns(wanted)
    harvested = _forest_rules(estimator.forest, training, response, settings, directions)
    given = [RuleTerm(rule) for rule in required + harvested]
    offered = [
        (term, len(rule.conditions), rule.sign(directions) or 0, at < len(required))
        for at, (rule, term) in enumerate(zip(given, to_kernel(given, columns), strict=True))
    ]
    inputs = [
        Input(
            at != response.exposure and at not in training.ignored,
            directions.get(column.name, 0),
            None if column.is_ordered else len(column.categories),
            round_dates(column, table.values[at]) if column.kind == "date" else None,
        )
        for at, column in enumerate(columns)
    ]
    chosen, trace, candidates, (beta, w, factors, lam, n_iter) = _core.search(
        table.values, inputs, response, offered, settings
    )

    tidy = rule_tidier(table)
    terms: list[Term] = []
    for found, position in chosen:
        term = from_kernel(found.parts(), columns) if position is None else given[position]
        if term.conditions and term.conditions not in required:
            term = RuleTerm(tidy(plainer_side(term.conditions)) or term.conditions)
        terms.append(term)
    model = refit(terms, training, response, directions, settings)
    # A constraint can hold at zero, on all the rows, a term that a sample wanted.
    live = [term for term in model.terms if any(term.weights) or term.conditions in required]
    if model.link_function.is_additive:
        live = [_with_headroom(term, table) for term in live]
    model = replace(model, terms=tuple(live))
    beta, w = (vector.reshape(response.n_scores, -1).T for vector in (beta, w))
    parts = [found.parts() if at is None else given[at].label for found, at in candidates]
    selection = Selection(beta, w, factors, lam, n_iter, Candidates(parts, columns))
    return Learned(model, selection, *trace or (None, 0, True))


def _with_headroom(term: Any, table: Table) -> Term:
    """Let a slope that runs to the end of a long tail go on, as the next largest may well."""
    mean, spread = term.moments
    if not term.bounds or term.high - mean < LONG_TAIL * spread:
        return term
    values = table.values[table.columns.index(term.column)]
    further = float(f"{mean + HEADROOM * (term.high - mean):.2g}")
    is_last = term.high >= values[np.isfinite(values)].max()
    return replace(term, high=further) if is_last and term.high < further < np.inf else term


def _forest_rules(
    forest: Any,
    training: Training,
    response: Response,
    settings: Settings,
    directions: Mapping[str, int],
) -> list[Conditions]:
    """Return the most frequent rules of the user's forest, free of redundant conditions."""
    if forest is None:
        return []
    from rulemill.sr4fit.forests import forest_rules

    rules = forest_rules(forest, training, response, settings)
    usable = [rule for rule in rules if RuleTerm(rule).sign(directions) is not None]
    # Complements and repeats go later, so about half of these will be left.
    return [_shortest(rule, training.table) for rule in usable[: 3 * settings.r_max]]


def _shortest(rule: Conditions, table: Table) -> Conditions:
    shorter = [rule[:position] + rule[position + 1 :] for position in range(len(rule))]
    if len(rule) > 1:
        rows, *others = cover([rule, *shorter], table)
        for candidate, other in zip(shorter, others, strict=True):
            if np.array_equal(rows, other):
                return rule_tidier(table)(_shortest(candidate, table)) or rule
    return rule
