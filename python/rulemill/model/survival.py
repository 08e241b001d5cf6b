"""A proportional-hazards model: hazard ratios, and the baseline that they multiply."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from rulemill.errors import RulemillWarning, warn
from rulemill.model.base import require
from rulemill.model.ensemble import RuleEnsemble
from rulemill.model.expression import MOST_EXPONENT, Expr, Shared, call
from rulemill.model.family import Numbers
from rulemill.model.formatting import format_amount, format_name, format_number, percent
from rulemill.model.program import Program
from rulemill.table import Floats

LAST_TIME_SLACK = 1.1
"""The baseline's last time was rounded down, by less than this factor."""


class Survival(Numbers):
    """Times to an event. A rule records its survival to the horizon, or -1, and its events."""

    kind, n_outcomes = "survival", 2

    def __init__(self, model: "SurvivalEnsemble") -> None:
        super().__init__(model)
        self.event, self.event_label = model.event, model.event_label
        self.horizon, self.baseline = model.horizon, model.baseline
        value = "" if self.event_label is None else f" = {format_name(self.event_label)}"
        self.score_name = self.mean_name = f"{self.score_name} for {format_name(self.event)}{value}"
        self.outcome_name = f"survival to {format_amount(model.horizon)}"
        self.outcome_heading = self.outcome_name.capitalize()

    def shown_outcome(self, outcome: Sequence[float]) -> tuple[int, float]:
        return 0, outcome[0] if outcome[0] >= 0 else np.nan

    def outcome_columns(self, outcome: Sequence[float]) -> dict[str, float]:
        return super().outcome_columns(outcome) | {"events": outcome[1]}

    def describe_outcome(self, outcome: Sequence[float]) -> str:
        share, n_events = outcome
        events = f"{n_events:,.0f} {'event' if n_events == 1 else 'events'}"
        return events if share < 0 else f"{events}, {percent(share)} {self.outcome_name}"

    def format_outcome(self, value: float, recorded: float, spread: float) -> str:
        return percent(value)

    def notes(self) -> list[str]:
        knots = (
            f"{format_amount(total)} at {format_amount(time)}" for time, total in self.baseline
        )
        return [
            f"Survival is exp(-H x hazard ratio). By {format_name(self.target)}, H is "
            f"{'; '.join(knots)}; and straight between those."
        ]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class SurvivalEnsemble(RuleEnsemble):
    """A `RuleEnsemble` whose score is the log of a hazard ratio. Its `target` is the time.

    Attributes
    ----------
    event : str
        The name of the event's column.
    event_label : str or None
        The value there that means the event, if `pos_label` named one.
    horizon : float
        The time to which each rule's survival is stated, and exports give it by default.
    baseline : tuple of (float, float)
        Round times from zero up, each with the cumulative hazard at a hazard ratio of one. It is
        linear between them. Past the last it continues at its last rate, with a warning.

    Notes
    -----
    No time of the baseline is chosen as a patient's own, and at least five patients were still
    followed at the last. Times are added until the training rows' survival is within 0.01 of the
    full curve, or within its sampling error if that is larger. This takes about 10 times at a
    concordance of 0.7, and 30 at 0.9.
    """

    event: str
    horizon: float
    baseline: Annotated[tuple[tuple[float, float], ...], Meta(max_length=1000)]
    event_label: str | None = None

    @cached_property
    def family(self) -> Survival:
        return Survival(self)

    def predict_survival(self, X: Any, times: Any) -> Floats:
        """Return the probability that each row lasts beyond each of some times.

        Parameters
        ----------
        X : data frame, array or sparse matrix
        times : float or array-like of shape (n_times,)
            In the unit of training; durations count days.

        Returns
        -------
        ndarray of shape (n_rows, n_times)
        """
        hazards = self.cumulative_hazard(times)
        return survival_of(self.predict(X), hazards)

    def cumulative_hazard(self, times: Any) -> Floats:
        """Return the baseline cumulative hazard at some times."""
        times = read_times(times)
        warn_if_past(self.baseline[-1][0], times)
        return hazard_at(np.array(self.baseline), times)

    def check(self) -> None:
        super().check()
        rises = all(a[0] < b[0] and a[1] <= b[1] for a, b in pairwise(self.baseline))
        starts = len(self.baseline) > 1 and self.baseline[0][0] == 0 <= self.baseline[0][1]
        require(rises and starts and self.horizon >= 0, "its baseline does not fit it")

    def further_outputs(self, X: Any, times: Any = None) -> dict[str, Floats]:
        times = self._times(times)
        return dict(zip(times, self.predict_survival(X, [*times.values()]).T, strict=True))

    def _lower(self, inputs: Mapping[str, Expr], times: Any) -> Program:
        program, times = super()._lower(inputs, None), self._times(times)
        outputs = program.outputs
        least = call("max", outputs["prediction"], -MOST_EXPONENT / 2)
        ratio = Shared("hazard ratio", call("exp", call("min", least, MOST_EXPONENT / 2)))
        hazards = self.cumulative_hazard([*times.values()]).tolist()
        survivals = {
            name: call("exp", call("max", ratio * -hazard, -MOST_EXPONENT))
            for name, hazard in zip(times, hazards, strict=True)
        }
        return replace(program, outputs=outputs | survivals)

    def _times(self, times: Sequence[float] | None) -> dict[str, float]:
        return name_times(self.horizon if times is None else times)


def hazard_at(baseline: Floats, times: Floats) -> Floats:
    """Return the cumulative hazard at some times, given a row for each point of a baseline."""
    known, hazards = baseline.T
    last = (hazards[-1] - hazards[-2]) / (known[-1] - known[-2])
    return np.interp(times, known, hazards) + last * np.maximum(times - known[-1], 0)


def survival_of(scores: Floats, hazards: Floats) -> Floats:
    """Return shape (n_rows, n_times), given cumulative hazards for all the rows or for each."""
    ratios = np.exp(scores.clip(-MOST_EXPONENT / 2, MOST_EXPONENT / 2))
    return np.exp(-(ratios[:, None] * hazards))


def warn_if_past(last: float, times: Floats) -> None:
    """Warn of times beyond the `last` of a baseline."""
    if (times > LAST_TIME_SLACK * last).any():
        topic = (
            f"few rows were followed past {format_amount(last)} in training, so the last "
            "hazard is carried on to later times"
        )
        warn(RulemillWarning(topic, format_amount(times.max())))


def name_times(times: Any) -> dict[str, float]:
    """Return times by the names of their outputs."""
    return {f"survival_{format_number(time)}": time for time in read_times(times).tolist()}


def read_times(times: Any) -> Floats:
    """Return a `times` argument, checked. Durations count days."""
    given = np.atleast_1d(times)
    if given.dtype == object and all(hasattr(time, "total_seconds") for time in given.flat):
        given = np.array([time.total_seconds() / 86_400 for time in given.flat])
    given = given / np.timedelta64(1, "D") if given.dtype.kind == "m" else given
    is_sound = given.ndim == 1 and given.dtype.kind in "fiu"
    if not is_sound or not (np.isfinite(given) & (given >= 0)).all():
        raise ValueError(f"times must be finite numbers of zero or more, not {times!r}")
    return given.astype(np.float64)
