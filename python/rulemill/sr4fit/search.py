"""The default method: an L0-penalised local search, started from a forest and SR3."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from rulemill import _core
from rulemill.model import RuleTerm, Term
from rulemill.model.terms import from_kernel, to_kernel
from rulemill.sr4fit.constraints import Demands, read_demands
from rulemill.sr4fit.response import Response
from rulemill.sr4fit.selection import Candidates, Learned, Selection
from rulemill.sr4fit.settings import Settings
from rulemill.sr4fit.terms import Conditions, cover, plainer_side, rule_tidier
from rulemill.sr4fit.weights import Weigher
from rulemill.table import Floats, Table
from rulemill.table.columns import lower_median
from rulemill.table.cuts import round_dates
from rulemill.table.dates import DAY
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
    cuts: Sequence[float] | None
    least_span: float
    stands_alone: bool
    needs_slope: bool
    has_codes: bool
    date: int | None


def fit_by_search(
    estimator: Any, training: Training, response: Response, settings: Settings
) -> Learned:
    """Choose the terms on a sample, and fit their weights on all the rows."""
    demands = read_demands(estimator, training, response, settings)
    directions, required = demands.directions, demands.rules
    if estimator.forest is None:  # Another forest's rules may read any column, and are not edited.
        training = training.without_redundant_columns(demands.columns)
    table, columns = training.inputs, training.inputs.columns
    harvested = _forest_rules(estimator.forest, training, response, settings, demands)
    given = [RuleTerm(rule) for rule in [*required, *harvested]]
    offered = [
        (term, len(rule.conditions), rule.sign(directions) or 0, at < len(required))
        for at, (rule, term) in enumerate(zip(given, to_kernel(given, columns), strict=True))
    ]
    inputs = [_input(at, training, demands) for at in range(len(columns))]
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
    if absent := demands.slopes - {term.label for term in terms if term.bounds}:
        raise ValueError(f"the required slope of {min(absent)!r} needs rows that differ in it")

    def is_fixed(term: Term) -> bool:
        is_given = estimator.forest is not None and bool(term.conditions) and any(term.weights)
        return is_given or demands.requires(term)

    model = Weigher(training, response, settings).refit(terms, directions, is_fixed)
    if model.link_function.is_additive:
        model = replace(model, terms=tuple(_with_headroom(term, table) for term in model.terms))
    beta, w = (vector.reshape(response.n_scores, -1).T for vector in (beta, w))
    parts = [found.parts() if at is None else given[at].label for found, at in candidates]
    selection = Selection(beta, w, factors, lam, n_iter, Candidates(parts, columns))
    return Learned(model, selection, *trace or (None, 0, True))


def _input(at: int, training: Training, demands: Demands) -> Input:
    column, values = training.inputs.columns[at], training.inputs.values[at]
    is_date, cuts = column.kind == "date", training.allowed_cuts(column)
    # A score that follows the hour cannot only rise with the date.
    is_cycle = column.cycle is not None
    is_barred = at in training.ignored or (is_cycle and column.origin.name in demands.directions)
    return Input(
        at not in training.reserved and not is_barred,
        demands.directions.get(column.name, 0),
        None if column.is_ordered else len(column.categories),
        round_dates(column, values) if is_date else None,
        cuts,
        _least_span(values) if is_date and cuts is None else 0.0,
        column.origin.name in demands.alone,
        column.name in demands.slopes,
        bool(column.special),
        training.table.columns.index(column.origin) if is_cycle else None,
    )


def _least_span(dates: Floats) -> float:
    """Return the least time between two cuts: in dates that span months, no day comes again."""
    span = np.ptp(np.nan_to_num(dates, nan=lower_median(dates)))
    return min(span / 8, 27 * DAY) if span > 60 * DAY else 0.0


def _with_headroom(term: Any, table: Table) -> Term:
    """Let a slope that runs to the end of a long tail go on, as the next largest may well."""
    mean, spread = term.moments
    if not term.bounds or term.high - mean < LONG_TAIL * spread:
        return term
    values = table.values[table.columns.index(term.column)]
    further = float(f"{mean + HEADROOM * (term.high - mean):.2g}")
    is_last = term.low <= lower_median(values) and term.high >= values[np.isfinite(values)].max()
    return replace(term, high=further) if is_last and term.high < further < np.inf else term


def _forest_rules(
    forest: Any,
    training: Training,
    response: Response,
    settings: Settings,
    demands: Demands,
) -> list[Conditions]:
    """Return the most frequent rules of the user's forest, free of redundant conditions."""
    if forest is None:
        return []
    from rulemill.sr4fit.forests import forest_rules

    rules = forest_rules(forest, training, response, settings)
    usable = [rule for rule in rules if demands.allows(RuleTerm(rule))]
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
