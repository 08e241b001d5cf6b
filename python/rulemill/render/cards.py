"""What is particular to a scorecard's printout: its bins, and the table from totals to risks."""

import math
from collections.abc import Iterator
from itertools import groupby

import numpy as np

from rulemill.model import Scorecard, Term
from rulemill.model.cells import cells_of
from rulemill.model.conditions import common_interval
from rulemill.model.formatting import format_amount, format_name, format_number

MOST_TOTALS = 60
LEAST_RISK = 0.0005
"""Totals whose risks are nearer than this to none or all share one entry."""


def card_title(card: Scorecard) -> str:
    """Return what the points are for, and which way they run."""
    way = "more likely" if card.step > 0 else "less likely"
    return f"points for {format_name(card.target)} = {_label(card)} (more points, {way})"


def risk_name(card: Scorecard) -> str:
    """Return the probability's name, with its class, which need not be the bad one."""
    return f"risk of {_label(card)}"


def scale_note(card: Scorecard) -> str:
    """Return the formula from a total to its probability, in words."""
    if (scale := card.scale) is None:
        start, step = format_number(card.intercept[0]), format_number(card.step)
        return f"The log-odds of {_label(card)} are {start} + {step} x points."
    return (
        f"At {format_amount(scale.points)} points the odds are {format_amount(scale.odds)} to 1 "
        f"against {_label(card)}, and each {format_amount(scale.pdo)} more double them."
    )


def threshold_in_points(card: Scorecard) -> str:
    """Return the totals at which the positive class is predicted."""
    threshold = card.threshold or 0.5
    near = card.base + (math.log(threshold / (1 - threshold)) - card.intercept[0]) / card.step
    totals = np.arange(-2, 3) + round(near)
    positive = totals[card.risk(totals) >= threshold]
    return (
        f"{positive.min()} points or more" if card.step > 0 else f"{positive.max()} points or fewer"
    )


def risk_entries(card: Scorecard) -> list[tuple[str, str]]:
    """Return totals and their risks: each total or, if those are many, round ones."""
    low, high = card.points_range()
    stride = 1
    if card.scale is not None or high - low >= MOST_TOTALS:
        strides = (digit * 10**power for power in range(8) for digit in (1, 2, 5))
        stride = next(it for it in strides if (high - low) / it <= 14)
    totals = np.arange(low // stride * stride, high + stride, stride)
    entries = []
    for text, run in groupby(zip(totals, card.risk(totals), strict=True), lambda it: _risk(it[1])):
        own = [str(total) for total, _ in run]
        entries.append((own[0] if len(own) == 1 else f"{own[0]} to {own[-1]}", text))
    return entries


def with_zero_bins(card: Scorecard, order: list[int]) -> Iterator[int | str]:
    """Yield terms' positions and, on a credit card, the words of each bin of no points."""
    for inputs, run in groupby(order, lambda at: card.terms[at].inputs):
        own: dict[int | str, Term] = {at: card.terms[at] for at in run}
        column = inputs[0]
        if card.scale is None or column.code is not None:
            yield from own
            continue
        empty = [it.rule for it in cells_of(column, list(own.values())) if not any(it.holds)]
        if column.is_ordered or len(column.categories) == 2:
            own |= {rule.label: rule for rule in empty}
        elif empty:
            own[f"any other {format_name(column.name)}"] = empty[0]
        yield from (
            sorted(own, key=lambda key: common_interval(own[key].conditions))
            if column.is_ordered
            else own
        )


def _label(card: Scorecard) -> str:
    assert card.classes is not None
    return format_name(card.classes[card.positive])


def _risk(share: float) -> str:
    if min(share, 1 - share) < LEAST_RISK:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{share:.1%}"
