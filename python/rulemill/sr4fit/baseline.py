"""A survival model's baseline, at a few round times that are nobody's own."""

import math
from collections.abc import Callable
from dataclasses import fields
from decimal import ROUND_FLOOR, Context, Decimal

import numpy as np

from rulemill import _core
from rulemill.measures.survival import cumulative_hazard
from rulemill.model import RuleEnsemble, SurvivalEnsemble
from rulemill.model.links import MOST_EXPONENT
from rulemill.table import Floats
from rulemill.table.lifetimes import events_and_times
from rulemill.training import Training

SURVIVAL_ERROR = 0.01
"""How far straight lines may move the rows' survival, as a share of its whole fall."""
RISK_LEVELS = (np.arange(200) + 0.5) / 200
"""The quantiles of the hazard ratio that stand for the training rows."""
FEWEST_AT_RISK = 5


def with_baseline(
    model: RuleEnsemble, training: Training, horizon: float | None
) -> SurvivalEnsemble:
    """Return a model of hazard ratios with the baseline that its training rows give."""
    y, scores = training.y, model.predict(training.table)
    if np.abs(scores).max() > MOST_EXPONENT / 2:
        leading = model.columns[model.column_importances().argmax()].name
        raise ValueError(
            f"column {leading!r} gives the time {model.target!r} away, so the hazard ratios are "
            "too large to compute with; leave it out, or fit the time with SR4FitRegressor"
        )
    events, times = events_and_times(y)
    ratios = np.exp(scores - scores.mean())
    jumps, hazards = cumulative_hazard(y, ratios, training.weights)

    def hazard_at(at: Floats) -> Floats:
        # Tied times stand for the interval before them, so the hazard is spread over it.
        return np.interp(at, np.append(0.0, jumps), np.append(0.0, hazards))

    typical = np.quantile(ratios, RISK_LEVELS, weights=training.weights, method="inverted_cdf")

    def survival(cumulative: Floats) -> Floats:
        return np.exp(-np.outer(typical, cumulative))

    # It is no use to follow the curve more closely than its own sampling error.
    fall = 1 - survival(hazards[-1:]).mean()
    error = fall * max(SURVIVAL_ERROR, 0.5 / math.sqrt(events.sum()))
    last = _end_of_follow_up(times, jumps[0])
    grid = _round_times(last, lambda at: survival(hazard_at(at)).mean(axis=0), error)
    knots = _fewest_knots(grid, hazard_at(grid), survival, error)
    heights = [float(f"{it:.3g}") for it in hazard_at(knots) * math.exp(-scores.mean())]
    if horizon is None:
        early, middle = np.quantile(times, [0.1, 0.6]).clip(max=knots[-1])
        middle = middle or knots[-1]
        horizon = _core.roundest(max(0.7 * middle, early), 1.01 * middle)
    return SurvivalEnsemble(
        **{field.name: getattr(model, field.name) for field in fields(model)},
        event=(y.dtype.names or ("event",))[0],
        horizon=horizon,
        baseline=tuple(zip(knots.tolist(), heights, strict=True)),
    )


def _end_of_follow_up(times: Floats, first_event: float) -> float:
    """Return a time at which a few rows were still at risk, after the first event."""
    rank = max(len(times) - FEWEST_AT_RISK, len(times) // 2)
    last = float(np.partition(times, rank)[rank])
    return last if last > first_event else _core.roundest(first_event, 2 * first_event) * 2 or 1.0


def _round_times(last: float, survival_at: Callable[[Floats], Floats], error: float) -> Floats:
    """Return times from zero to about `last`, with more digits where survival falls faster."""
    end = Decimal(repr(last))
    found = {Decimal(0), Context(2, ROUND_FLOOR).create_decimal(end)}
    starts, step = [Decimal(0)], Decimal(10) ** end.adjusted()
    while starts:
        starts = [start + step * digit for start in starts for digit in range(10)]
        starts = [start for start in starts if start <= end]
        found.update(starts)
        lows = np.array(starts, float)
        falls = survival_at(lows) - survival_at((lows + float(step)).clip(max=last))
        starts = [start for start, fall in zip(starts, falls, strict=True) if fall > error / 2]
        step /= 10
    return np.unique(np.array(list(found), float))


def _fewest_knots(
    grid: Floats, hazards: Floats, survival: Callable[[Floats], Floats], error: float
) -> Floats:
    """Add times where the lines so far stray most, as Douglas and Peucker do.

    The measure is the root mean square of the rows' errors in survival.
    """
    digits = np.array([len(Decimal(str(time)).normalize().as_tuple().digits) for time in grid])
    exact = survival(hazards)
    knots, spans = [0, len(grid) - 1], [(0, len(grid) - 1)]
    while spans:
        first, last = spans.pop()
        inside, ends = slice(first + 1, last), [first, last]
        straight = survival(np.interp(grid[inside], grid[ends], hazards[ends]))
        errors = np.sqrt(((straight - exact[:, inside]) ** 2).mean(axis=0))
        if errors.max(initial=0) > error:
            # Of the times that stray nearly as much, the roundest is the easiest to read.
            order = np.lexsort((-errors, digits[inside], errors < errors.max() / 2))
            knots.append(knot := first + 1 + int(order[0]))
            spans += [(first, knot), (knot, last)]
    return grid[sorted(knots)]
