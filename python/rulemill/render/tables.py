"""Terms that read best together: a curve's knots, a category's levels and a number's bands."""

import json
import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np

from rulemill.model import Condition, RuleEnsemble, Term
from rulemill.model.clipped import if_missing
from rulemill.model.conditions import common_interval, cut_words, format_set, rule_label
from rulemill.model.factors import NumericFactor
from rulemill.model.formatting import format_category, format_name, format_value
from rulemill.render.display import MOST_INLINE
from rulemill.table import UNSEEN, Column

MOST_IN_BASE = 2
"""A base of more levels than this is not worth their names."""
MISSING, OTHERS = "missing", "all others"

_Level: TypeAlias = tuple[frozenset[int], bool, int | None]
"""Some categories' codes, whether missing values join them, and their rule's position."""


class Entry(NamedTuple):
    """One line of a table.

    Attributes
    ----------
    short, words : str
        When it applies: under the table's heading, and by itself.
    weights : sequence of float, or None
        What it adds to each score; None for the base, which adds nothing.
    position : int or None
        That of its term: the rule, or the segment that ends at this knot.
    support : float or None
        The base's share of training rows, where the other lines tell it.
    listed : Condition or None
        The categories that it names.
    """

    short: str
    words: str
    weights: Sequence[float] | None = None
    position: int | None = None
    support: float | None = None
    listed: Condition | None = None


class TermTable(NamedTuple):
    """Some terms as lines under one heading. A row meets one line, or lies between two knots."""

    heading: str
    entries: list[Entry]


def find_tables(model: RuleEnsemble) -> list[TermTable]:
    """Return the tables that two or more of a model's terms make."""
    groups: dict[Hashable, dict[int, Term]] = defaultdict(dict)
    for at, term in enumerate(model.terms):
        if term.form == "segment":
            groups[term.structure][at] = term
        elif len(term.inputs) == 1 and not term.numeric_factors:
            groups[term.inputs[0]][at] = term
    tables = (_table(model, terms) for terms in groups.values() if len(terms) > 1)
    return [table for table in tables if table is not None]


def _table(model: RuleEnsemble, terms: dict[int, Term]) -> TermTable | None:
    """Return the table of some terms, or None if they overlap."""
    first = next(iter(terms.values()))
    if first.numeric_factors:
        return _curve(terms, model.link_function.scale.multiplies)
    (column,) = first.inputs
    if sum(map(_takes_missing, terms.values())) > 1:
        return None
    entries = _bands(column, terms) if column.is_ordered else _levels(column, terms)
    if entries is None:
        return None
    if len(bases := [entry for entry in entries if entry.weights is None]) == 1:
        rest = max(1 - math.fsum(term.support for term in terms.values()), 0.0)
        entries[entries.index(bases[0])] = bases[0]._replace(support=rest)
    in_bands = ", in bands" if column.is_ordered and not column.ordinal else ""
    return TermTable(format_name(column.name) + in_bands, entries)


def _takes_missing(rule: Term) -> bool:
    return rule.inputs[0].has_gaps and all(test.missing for test in rule.conditions)


def _curve(terms: dict[int, Term], multiplies: bool) -> TermTable | None:
    positions = sorted(terms, key=lambda at: terms[at].bounds)
    segments = [terms[at] for at in positions]
    factors = [term.numeric_factors[0] for term in segments]
    first, column = factors[0], factors[0].column
    fill = next((own.fill for own in factors if own.fill < own.knots[-1]), factors[-1].fill)
    if not _is_one_curve(factors, fill):
        return None

    name, where = format_name(column.name), rule_label(segments[0].conditions)
    where = where and f", where {where}"
    if multiplies:
        between = "a power law" if first.axis else "exponential"
        between += f" of {first.argument}" if first.argument != name else ""
    else:
        between = f"straight on {first.axis}" if first.axis else "straight"
    missing, start = if_missing(column, fill), format_value(column, first.knots[0])
    entries = [Entry(start, f"{name}{missing} up to {start}{where}")]
    with np.errstate(over="ignore", invalid="ignore"):
        values = np.cumsum([np.multiply(term.weights, term.steps[0]) for term in segments], axis=0)
    resumes = [*(own.knots[0] for own in factors[1:]), math.inf]
    for at, factor, value, until in zip(positions, factors, values.tolist(), resumes, strict=True):
        low, knot = (format_value(column, own) for own in factor.knots)
        if factor.knots[-1] < until < math.inf:
            knot += f" to {format_value(column, until)}"
        words = f"{name} at {knot}{' or more' if math.isinf(until) else ''}{where}"
        entries.append(Entry(knot, f"{words} ({between} from {low})", value, at))
    return TermTable(f"{name}{missing}{where}, {between} between these and flat beyond", entries)


def _is_one_curve(factors: Sequence[NumericFactor], fill: float) -> bool:
    are_apart = all(own.knots[-1] <= then.knots[0] for own, then in pairwise(factors))
    return are_apart and all(
        own.axis == factors[0].axis and own.fill == min(max(fill, own.knots[0]), own.knots[-1])
        for own in factors
    )


def _levels(column: Column, terms: dict[int, Term]) -> list[Entry] | None:
    codes = {
        at: frozenset.intersection(*(own.codes for own in terms[at].conditions)) for at in terms
    }
    covered = frozenset().union(*codes.values())
    if sum(map(len, codes.values())) > len(covered):
        return None
    others = f"any other {format_name(column.name)}"

    def entry(listed: frozenset[int], missing: bool, at: int | None) -> Entry:
        weights = None if at is None else terms[at].weights
        if UNSEEN in listed:
            also = f", or {MISSING}" if missing else ""
            return Entry(OTHERS + also, others + also, weights, at)
        test = Condition.among(column, listed, missing)
        names = [_level_name(column, code) for code in sorted(listed)]
        if len(names) > MOST_INLINE:
            names = [f"in {format_set(test)}"]
        short = ", ".join([*names, MISSING] if missing else names)
        return Entry(short, str(test), weights, at, listed=test)

    rows: list[_Level] = [(codes[at], _takes_missing(term), at) for at, term in terms.items()]
    base = frozenset(range(len(column.categories))) - covered
    base_takes_missing = column.has_gaps and not any(missing for _, missing, _ in rows)
    if UNSEEN not in covered and len(base) > MOST_IN_BASE:
        base |= {UNSEEN}
    if base or base_takes_missing:
        rows.append((base, base_takes_missing, None))

    def place(row: _Level) -> tuple[float, ...]:
        listed, _, at = row
        weights = (0.0,) if at is None else terms[at].weights
        is_ranked = not column.cycle and all(len(term.weights) == 1 for term in terms.values())
        # "All others" is clear only after the rest.
        return UNSEEN in listed, -weights[0] if is_ranked else min(listed, default=math.inf)

    return [entry(*row) for row in sorted(rows, key=place)]


def _level_name(column: Column, code: int) -> str:
    name = format_category(column.categories[code])
    return json.dumps(name) if name in (MISSING, OTHERS) else name


def _bands(column: Column, terms: dict[int, Term]) -> list[Entry] | None:
    ranges = {at: common_interval(term.conditions) for at, term in terms.items()}
    bands = {ends: at for at, ends in ranges.items() if ends[0] < ends[1]}
    cuts = sorted({-math.inf, math.inf, *(end for ends in bands for end in ends)})
    pieces = list(pairwise(cuts))
    only_missing = [at for at, (low, high) in ranges.items() if low >= high]
    if len(bands) + len(only_missing) < len(terms) or not set(pieces).issuperset(bands):
        return None
    if len(bands) < 2:
        return None

    entries = []
    for ends, short in zip(pieces, _band_words(column, cuts[1:-1]), strict=True):
        if (at := bands.get(ends)) is None:
            entries.append(Entry(short, rule_label(Condition.between(column, *ends, False))))
        else:
            short += f", or {MISSING}" if _takes_missing(terms[at]) else ""
            entries.append(Entry(short, terms[at].label, terms[at].weights, at))
    entries += [Entry(MISSING, terms[at].label, terms[at].weights, at) for at in only_missing]
    if column.has_gaps and not any(map(_takes_missing, terms.values())):
        entries.append(Entry(MISSING, f"{format_name(column.name)} is missing"))
    return entries


def _band_words(column: Column, cuts: Sequence[float]) -> Iterator[str]:
    """Yield the words for each band. Of numbers, each gives only its top, as a tax table does."""
    if column.ordinal:
        tops = [-1, *cuts, len(column.categories) - 1]
        for last, top in pairwise(tops):
            joiner = " to " if top - last > 2 else ", "
            yield joiner.join(dict.fromkeys(format_value(column, end) for end in (last + 1, top)))
        return
    below, above = ("before", "later") if column.kind == "date" else ("below", "higher")
    for cut in cuts:
        operator, value = cut_words(Condition(column, "<=", cut, False))
        yield f"{below if operator == '<' else 'up to'} {value}"
    yield above
