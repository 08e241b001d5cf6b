"""Rules with whole points, whose total gives a probability."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, Self

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from rulemill.model.base import require
from rulemill.model.bins import (
    Bin,
    BinFigures,
    Characteristic,
    characteristics,
    input_of,
    weights_of_evidence,
)
from rulemill.model.conditions import conjoin
from rulemill.model.ensemble import RuleEnsemble
from rulemill.model.expression import Expr, Shared, call
from rulemill.model.program import Program, TermForm
from rulemill.model.terms import Term
from rulemill.table import Column, Floats

if TYPE_CHECKING:
    import pandas as pd

MOST_POINTS = 10**7


def round_totals(low: int, high: int, most: int) -> NDArray[np.int64]:
    """Return about `most` round totals or fewer, which reach from `low` to `high`."""
    strides = (digit * 10**power for power in range(12) for digit in (1, 2, 5))
    stride = next(stride for stride in strides if (high - low) / stride <= most)
    return np.arange(low // stride * stride, high + stride, stride)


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
        A credit scorecard's `pdo`, `odds` and `points`. A bedside score has none.
    zero_bins : tuple of Term
        A credit scorecard's bins of no points, for their training figures.
    n_rows : int
        The number of its training rows; 0 if it is not known.
    neutral_missing : bool
        Whether its points count from each column's average, which a missing value earns.

    Notes
    -----
    These hold for a credit scorecard:

    - A derived input or a part of a date has its own table of bins.
    - A column's points count from its riskiest observed bin that no required rule covers. With
      ``missing="neutral"`` they count from the column's average, so every observed bin may have
      some, and sentinels keep their own.
    - An unseen category or sentinel gets no points. If training had no missing values in a column,
      one counts as the median or as an unseen category.
    - A bin of missing values or of a sentinel is never merged with a range. It gets the column's
      average points if it is smaller than `min_rows`, or if its risk is within a standard error of
      the average.
    """

    step: float
    base: Annotated[int, Meta(gt=-MOST_POINTS, lt=MOST_POINTS)] = 0
    scale: CreditScale | None = None
    zero_bins: tuple[Term, ...] = ()
    n_rows: Annotated[int, Meta(ge=0, le=2**53)] = 0
    neutral_missing: bool = False

    @classmethod
    def of_bins(cls, terms: Sequence[Term], **fields: Any) -> Self:
        """Return the card of some rules, of which those of no points become its `zero_bins`."""
        zero_bins = tuple(term for term in terms if term.support and not term.weights[0])
        kept = tuple(term for term in terms if term.weights[0])
        return cls(terms=kept, zero_bins=zero_bins, **fields)

    @cached_property
    def term_points(self) -> tuple[int, ...]:
        """Each term's points."""
        return tuple(round(term.weights[0] / self.step) for term in self.terms)

    @property
    def card(self) -> Self:
        return self

    @property
    def weight_unit(self) -> float:
        return self.step

    def points(self, X: Any) -> NDArray[np.int64]:
        """Return each row's total points, which determine its probability."""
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

    @cached_property
    def characteristics(self) -> list[Characteristic]:
        """A credit scorecard's inputs and their bins, the most important first."""
        if self.scale is None:
            raise ValueError(
                "a bedside score has no bins, since its rules may overlap; profile gives each "
                "rule's figures, and pdo makes a credit scorecard"
            )
        ranked = [self.terms[at] for at in self.printed_order()]
        return characteristics([*ranked, *self.zero_bins], self.step)

    def bins(self, X: Any = None, y: Any = None, sample_weight: Any = None) -> "pd.DataFrame":
        """Return a credit scorecard as a table. Each row meets exactly one bin of each column.

        Parameters
        ----------
        X, y, sample_weight : optional
            As for `fit`. Without them the figures are those of training, where rows and events
            are under any weights of the fit.

        Returns
        -------
        pandas.DataFrame
            For each ``column`` and ``bin``: its ``points``; its ``rows`` and their ``share``; the
            ``events`` of the positive class among them and their ``rate``; its weight of evidence,
            ``woe``, which is positive where it is safer than average; and ``iv``, its part of the
            column's information value.

        Notes
        -----
        If a bin holds a share g of all the goods and b of all the bads, its weight of evidence is
        ``ln(g / b)`` and its information value is ``(g - b) ln(g / b)``. A bin that lacks one
        outcome has half a row added to both. The weight of evidence describes one column alone,
        while points adjust for the other columns, so the two can disagree.
        """
        from rulemill.review.bins import bins
        from rulemill.review.rows import read_sample

        if X is None and not (y is sample_weight is None):
            raise ValueError("y or sample_weight was given without X")
        return bins(self, None if X is None else read_sample(self, X, y, sample_weight))

    def training_figures(self, own: Characteristic) -> BinFigures:
        """Return what training recorded of a characteristic's bins."""
        rules, unknown = [line.rule for line in own.bins], 0.0 if self.n_rows else np.nan
        share = np.array([rule.support if rule.outcome else unknown for rule in rules])
        rate = np.array([rule.outcome[self.positive] if rule.outcome else np.nan for rule in rules])
        rows = share * (self.n_rows or np.nan)
        events = np.where(share == 0, 0.0, rows * rate)
        woe, iv = weights_of_evidence(events, rows - events)
        return BinFigures(rows.round(), share, events.round(), rate, woe, iv)

    def prints(self, line: Bin) -> bool:
        """Return whether a bin is shown: it is not if it has neither points nor training rows."""
        return bool(line.points or line.rule.outcome or not self.n_rows)

    def points_range(self) -> tuple[int, int]:
        """Return bounds on the total, given that a row meets only one of a column's bins."""
        if self.scale is None:
            runs = self._runs(range(len(self.terms)))
            groups = [[0, *(self.term_points[at] for at in run)] for run in runs]
        else:
            groups = [[line.points for line in own.bins] for own in self.characteristics]
        return self.base + sum(map(min, groups)), self.base + sum(map(max, groups))

    @property
    def cutoff(self) -> int:
        """The lowest total that predicts the positive class, or the highest if more is safer."""
        threshold = self.threshold or 0.5
        near = self.base + (math.log(threshold / (1 - threshold)) - self.intercept[0]) / self.step
        totals = np.arange(-2, 3) + round(near)
        positive = totals[self.risk(totals) >= threshold]
        return int(positive.min() if self.step > 0 else positive.max())

    def column_importances(self) -> Floats:
        """Return each column's share: on a credit scorecard, of the spread in points."""
        if self.scale is None or not self.n_rows:
            return super().column_importances()
        totals = dict.fromkeys(self.columns, 0.0)
        for column in dict.fromkeys(input_of(term.conditions[0]) for term in self.terms):
            terms = [self.terms[at] for at in self.terms_on(column)]
            shares, weights = np.transpose([(term.support, term.weights[0]) for term in terms])
            spread = math.sqrt(max(shares @ weights**2 - (shares @ weights) ** 2, 0.0))
            for own in terms[0].columns:
                totals[own] += spread / len(terms[0].columns)
        return np.array([*totals.values()]) / (sum(totals.values()) or 1.0)

    def terms_on(self, column: Column) -> list[int]:
        """Return the positions of a credit scorecard's terms on an input, or on its sentinels."""
        return [at for at, term in enumerate(self.terms) if input_of(term.conditions[0]) == column]

    def _runs(self, positions: Iterable[int]) -> list[list[int]]:
        """Return some terms' positions, in runs of which a row can meet only one."""
        runs: list[list[int]] = []
        for at in positions:
            term = self.terms[at]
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
        for term in self.zero_bins:
            is_sound = term.weights == (0,) and len(term.outcome) == 2 and self.scale is not None
            require(is_sound, f"the bin {term.label!r} is unsound")
        for term in (*self.terms, *self.zero_bins) if self.scale else ():
            is_bin = len({*map(input_of, term.conditions)}) == 1
            require(is_bin, f"the bin {term.label!r} reads more than one input")

    def _log_odds(self, totals: NDArray[Any]) -> Floats:
        return self.intercept[0] + self.step * (totals - self.base)

    def _lower(self, inputs: Mapping[str, Expr], times: Any) -> Program:
        pairs = list(zip(self.terms, self.term_points, strict=True))
        shares = [(term.label, term.lower(inputs, points)) for term, points in pairs]
        total = Shared("points", call("+", self.base, *(part for _, part in shares)))
        score = call("+", self.intercept[0], call("+", -float(self.base), total) * self.step)
        outputs = self._lower_link([score], inputs, times) | {"points": total}
        terms = list(self._forms(inputs))
        structure = terms, [total], [self.base], None, shares, self.step > 0
        return Program(outputs, "card", self.target, *structure, columns=self.columns)

    def _forms(self, inputs: Mapping[str, Expr]) -> Iterator[TermForm]:
        """Yield the terms in runs. A credit scorecard's reasons count from an input's best bin."""
        if self.scale is None:
            for group, run in enumerate(self._runs(range(len(self.terms)))):
                for at in run:
                    yield TermForm.of(
                        self.terms[at], inputs, group, weights=(self.term_points[at],)
                    )
            return
        for own in self.characteristics:
            positions, best = self.terms_on(own.input), max(own.observed_points)
            # The rules of an older file may overlap. Their runs then share one reason.
            for run in [positions] if self.n_rows else self._runs(positions):
                for at in run:
                    parts = {"weights": (self.term_points[at],), "baseline": best}
                    form = TermForm.of(self.terms[at], inputs, run[0], **parts)
                    yield replace(form, sides={own.input.name: call("and", *form.sides.values())})
                best = 0
