"""The default method: an L0-penalised local search, started from a forest and SR3."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from rulemill import _core
from rulemill.inspection import inspected
from rulemill.model import RuleTerm, Term
from rulemill.model.terms import from_kernel, inputs_of, to_kernel
from rulemill.sr4fit.cards import as_card
from rulemill.sr4fit.constraints import Demands, read_demands
from rulemill.sr4fit.gaps import as_if_filled, filled, usual_values
from rulemill.sr4fit.incumbents import read_incumbents, read_start, still_standing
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
    is_doubtful: bool
    date: int | None


class Offer(NamedTuple):
    """A term that the search is given. The kernel reads it by name."""

    term: _core.Term
    conditions: int
    sign: int
    required: bool
    incumbent: bool


@dataclass
class Memory:
    """What searches of one table, under other budgets or losses, leave for the next.

    Attributes
    ----------
    training : Training or None
        The table without its redundant columns.
    starts : dict
        For each loss, where its last search ended.
    """

    training: Training | None = None
    starts: dict[str, _core.Warm] = field(default_factory=dict)

    def start(self, loss: str) -> _core.Warm | None:
        """Return where a loss's search is to start: at its last terms, or on another's bins."""
        others = (it.without_terms() for it in self.starts.values())
        return self.starts.get(loss) or next(others, None)


def fit_by_search(
    estimator: Any, training: Training, response: Response, settings: Settings, memory: Memory
) -> Learned:
    """Choose the terms on a sample, and fit their weights on all the rows."""
    demands, old = (
        read_demands(estimator, training, response, settings),
        read_start(estimator.start_from),
    )
    if estimator.forest is None:  # Another forest's rules may read any column, and are not edited.
        training = memory.training = memory.training or inspected(
            training, demands.columns | {it.name for it in getattr(old, "used_columns", ())}
        )
    harvested = _forest_rules(estimator.forest, training, response, settings, demands)
    incumbents = read_incumbents(old, training, response, settings, demands)
    weigher = Weigher(training, response, settings)
    while True:
        terms, card, ending = _choose(weigher, demands, incumbents, harvested, memory)
        if card is not None and not incumbents:
            break
        weighed, noise = weigher.weigh(terms, demands.directions)
        if len(standing := still_standing(incumbents, weighed)) == len(incumbents):
            break
        incumbents = standing

    kept = {term.label for term in incumbents}.intersection(
        it.label for it in getattr(old, "terms", ())
    )
    # A column whose rules are all as the old model printed them keeps its bins.
    renewed = {it.inputs for it in terms if kept and it.conditions and it.label not in kept}

    def is_fixed(term: Term) -> bool:
        is_given = estimator.forest is not None and bool(term.conditions) and any(term.weights)
        is_kept = any(term.weights) and kept and term.label in kept and term.inputs not in renewed
        return is_given or bool(is_kept) or demands.requires(term)

    if card is not None:
        model = as_card(weigher, terms, *card, is_fixed, monotone=(*demands.directions.items(),))
        return Learned(model, *ending)
    return Learned(weigher.as_printed(weighed, noise, is_fixed), *ending)


def _choose(
    weigher: Weigher,
    demands: Demands,
    incumbents: Sequence[Term],
    harvested: Sequence[Conditions],
    memory: Memory,
) -> tuple[
    list[Term], tuple[list[float], float] | None, tuple[Selection, float | None, int, bool, float]
]:
    """Return the terms, a card's points and their step, and how the search ended."""
    training, response, table = weigher.training, weigher.response, weigher.training.inputs
    columns, first = table.columns, len(demands.rules)
    given = [*map(RuleTerm, demands.rules), *incumbents, *map(RuleTerm, harvested)]
    offers = [
        Offer(
            bound,
            len(it.conditions),
            it.sign(demands.directions) or 0,
            at < first,
            first <= at < first + len(incumbents),
        )
        for at, (it, bound) in enumerate(zip(given, to_kernel(given, columns), strict=True))
    ]
    inputs = [_input(at, training, demands) for at in range(len(columns))]
    # A required rule says itself where its gaps go.
    usual = usual_values(
        table, weigher.settings.few_rows(table.n_rows), spared=inputs_of(given[:first])
    )
    values = filled(table, usual).values if usual else table.values
    groups = None if training.groups is None else (training.groups, training.key)
    chosen, card, trace, candidates, (beta, w, factors, lam, n_iter), warm, paid = _core.search(
        values,
        inputs,
        response,
        offers,
        weigher.settings,
        memory.start(response.loss),
        (training.order, groups),
    )
    if not incumbents:  # A search without them must not start from their terms.
        memory.starts[response.loss] = warm

    tidy, lines = rule_tidier(table), {(it.label, it.bounds): it for it in incumbents if it.bounds}
    terms: list[Term] = []
    for found, at in chosen:
        term = from_kernel(found.parts(), columns) if at is None else given[at]
        if term.bounds:
            term = lines.get((term.label, term.bounds), term)
        elif at is None or at >= first + len(incumbents):
            rule = as_if_filled(term.conditions, usual) if at is None else term.conditions
            # A card's points are for the side that the search took.
            term = RuleTerm(tidy(plainer_side(rule) if card is None else rule) or rule)
        terms.append(term)
    if absent := demands.slopes - {term.label for term in terms if term.bounds}:
        raise ValueError(f"the required slope of {min(absent)!r} needs rows that differ in it")
    beta, w = (vector.reshape(response.n_scores, -1).T for vector in (beta, w))
    parts = [found.parts() if at is None else given[at].label for found, at in candidates]
    selection = Selection(beta, w, factors, lam, n_iter, Candidates(parts, columns))
    objective, rounds, converged = trace or (None, 0, True)
    return terms, card, (selection, objective, rounds, converged, paid)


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
        at in training.doubtful,
        training.table.columns.index(column.origin) if is_cycle else None,
    )


def _least_span(dates: Floats) -> float:
    """Return the least time between two cuts: in dates that span months, no day comes again."""
    span = np.ptp(np.nan_to_num(dates, nan=lower_median(dates)))
    return min(span / 8, 27 * DAY) if span > 60 * DAY else 0.0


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
