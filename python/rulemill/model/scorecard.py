"""Rules with whole points, whose total gives a probability."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from rulemill.model.base import require
from rulemill.model.conditions import conjoin
from rulemill.model.ensemble import RuleEnsemble
from rulemill.model.expression import Expr, Shared, call
from rulemill.model.program import Program, TermForm
from rulemill.table import Floats

if TYPE_CHECKING:
    import pandas as pd

MOST_POINTS = 10**7


@dataclass(frozen=True)
class CreditScale:
    """A total of `points` is `odds` to one against the positive class; `pdo` more double those."""

    pdo: float
    odds: float
    points: float

    @property
    def step(self) -> float:
        """What a point adds to the positive class's log-odds."""
        return -math.log(2) / self.pdo

    def log_odds(self, total: float) -> float:
        """Return the positive class's log-odds at a total."""
        return (total - self.points) * self.step - math.log(self.odds)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Scorecard(RuleEnsemble):
    """A `RuleEnsemble` of two classes in which each rule's weight is whole points times `step`.

    Attributes
    ----------
    step : float
        What a point adds to the positive class's log-odds. It is negative if more is safer.
    base : int
        The points of a row that meets no rule, whose log-odds are the `intercept`.
    scale : CreditScale or None
    """

    step: float
    base: Annotated[int, Meta(gt=-MOST_POINTS, lt=MOST_POINTS)] = 0
    scale: CreditScale | None = None

    @cached_property
    def term_points(self) -> tuple[int, ...]:
        """Each term's points."""
        return tuple(round(term.weights[0] / self.step) for term in self.terms)

    @property
    def weight_unit(self) -> float:
        return self.step

    def points(self, X: Any) -> NDArray[np.int64]:
        """Return each row's total, of which its probability is a function."""
        sums = self._scorer.sum(X, np.array([float(self.base)]), np.array(self.term_points, float))
        return sums[:, 0].astype(np.int64)

    def scores(self, X: Any) -> Floats:
        return self._log_odds(self.points(X))[:, None]

    def comparable_scores(self, X: Any) -> Floats:
        return self.points(X)[None].astype(float)

    def risk(self, totals: Any) -> Floats:
        """Return the positive class's probability at some totals."""
        return self.class_family.means(self._log_odds(np.ravel(totals))[:, None])[:, self.positive]

    def risk_table(self) -> "pd.DataFrame":
        """Return the ``probability`` of the positive class at each total of ``points``."""
        import pandas as pd

        low, high = self.points_range()
        totals = np.arange(low, high + 1)
        return pd.DataFrame({"points": totals, "probability": self.risk(totals)})

    def points_range(self) -> tuple[int, int]:
        """Return bounds on the total, given that a row meets only one of a column's bins."""
        groups = [[self.term_points[at] for at in group] for group in self._bins()]
        least, most = (sum(end(0, *points) for points in groups) for end in (min, max))
        return self.base + least, self.base + most

    def _bins(self) -> list[list[int]]:
        """Return the terms' positions, in runs of which a row can meet only one."""
        runs: list[list[int]] = []
        for at, term in enumerate(self.terms):
            others = [self.terms[other] for other in runs[-1]] if runs else []
            are_apart = (
                other.inputs == term.inputs and conjoin(other.conditions + term.conditions) is None
                for other in others
            )
            if others and all(are_apart):
                runs[-1].append(at)
            else:
                runs.append([at])
        return runs

    def further_outputs(self, X: Any, times: Any = None) -> dict[str, Any]:
        return super().further_outputs(X, times) | {"points": self.points(X)}

    def check(self) -> None:
        super().check()
        is_plain = self.link == "logit" and not self.offset and 1e-7 < abs(self.step) < 1e4
        require(is_plain, "its link, offset or step does not fit a scorecard")
        points = self.weights[:, 0] / self.step
        are_whole = (np.abs(points) < MOST_POINTS).all() and np.allclose(points, points.round())
        is_scaled = self.scale is None or min(self.scale.pdo, self.scale.odds) > 0
        require(are_whole and is_scaled, "its points or their scale do not fit it")

    def _log_odds(self, totals: NDArray[Any]) -> Floats:
        return self.intercept[0] + self.step * (totals - self.base)

    def _lower(self, inputs: Mapping[str, Expr], times: Any) -> Program:
        pairs = list(zip(self.terms, self.term_points, strict=True))
        shares = [(term.label, term.lower(inputs, points)) for term, points in pairs]
        total = Shared("points", call("+", self.base, *(part for _, part in shares)))
        score = call("+", self.intercept[0], call("+", -float(self.base), total) * self.step)
        outputs = self._lower_link([score], inputs, times) | {"points": total}
        terms = [
            TermForm.of(self.terms[at], inputs, group, weights=(self.term_points[at],))
            for group, run in enumerate(self._bins())
            for at in run
        ]
        structure = terms, [total], [self.base], None, shares, self.step > 0
        return Program(outputs, "card", self.target, *structure, columns=self.columns)
