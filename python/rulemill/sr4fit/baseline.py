"""A survival model's baseline, at a few round times that are nobody's own."""

import math
from dataclasses import fields
from decimal import ROUND_FLOOR, Context

import numpy as np

from rulemill import _core
from rulemill.measures.survival import cumulative_hazard
from rulemill.model import RuleEnsemble, SurvivalEnsemble
from rulemill.table import Floats
from rulemill.table.lifetimes import events_and_times
from rulemill.training import Training

MOST_KNOTS = 12
SURVIVAL_ERROR = 0.005
"""How far straight lines may move a survival, unless the events are too few to tell."""
FEWEST_AT_RISK = 5


def with_baseline(
    model: RuleEnsemble, training: Training, horizon: float | None
) -> SurvivalEnsemble:
    """Return a model of hazard ratios with the baseline that its training rows give."""
    y, scores = training.y, model.predict(training.table)
    events, times = events_and_times(y)
    ratios = np.exp(scores - scores.mean())
    jumps, hazards = cumulative_hazard(y, ratios, training.weights)

    def hazard_at(at: Floats) -> Floats:
        # Tied times stand for the interval before them, so the hazard is spread over it.
        return np.interp(at, np.append(0.0, jumps), np.append(0.0, hazards))

    end = _end_of_follow_up(times, jumps[0])
    grid = _round_times(end)
    low, high = np.quantile(ratios, [0.1, 0.9])
    error = max(SURVIVAL_ERROR, 0.5 * math.sqrt(events.sum()) / len(y))
    knots = grid[_fewest_knots(grid, hazard_at(grid), np.array([low, 1.0, high]), error)]
    heights = [float(f"{it:.3g}") for it in hazard_at(knots) * math.exp(-scores.mean())]
    if horizon is None:
        middle = min(float(np.quantile(times, 0.6)), end) or end
        horizon = _core.roundest(0.7 * middle, 1.01 * middle)
    return SurvivalEnsemble(
        **{field.name: getattr(model, field.name) for field in fields(model)},
        event=(y.dtype.names or ("event",))[0],
        horizon=horizon,
        baseline=tuple(zip(knots.tolist(), heights, strict=True)),
    )


def _end_of_follow_up(times: Floats, first_event: float) -> float:
    """Return a round time at which a few rows were still at risk, after the first event."""
    rank = max(len(times) - FEWEST_AT_RISK, len(times) // 2)
    last = float(np.partition(times, rank)[rank])
    end = float(Context(2, ROUND_FLOOR).create_decimal(repr(last)))
    return end if end > first_event else _core.roundest(first_event, 2 * first_event) * 2 or 1.0


def _round_times(end: float) -> Floats:
    """Return times of two digits up to `end`, and of one digit in the two decades below those."""
    power = math.floor(math.log10(end))
    steps = [(1, power - 3), (1, power - 2), (1, power - 1), (10, power - 2), (10, power - 1)]
    round_times = {
        float(f"{digits}e{exponent}")
        for least, exponent in steps
        for digits in range(least, 10 * least)
    }
    return np.array([0.0, *sorted(it for it in round_times if it < end), end])


def _fewest_knots(grid: Floats, hazards: Floats, ratios: Floats, error: float) -> list[int]:
    """Add the point furthest from the lines so far, as Douglas and Peucker do, in survival."""
    knots, exact = [0, len(grid) - 1], np.exp(-np.outer(ratios, hazards))
    while len(knots) < MOST_KNOTS:
        straight = np.interp(grid, grid[knots], hazards[knots])
        errors = np.abs(np.exp(-np.outer(ratios, straight)) - exact).max(axis=0)
        if errors.max() <= error:
            break
        knots = sorted([*knots, int(errors.argmax())])
    return knots
