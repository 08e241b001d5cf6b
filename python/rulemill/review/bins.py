"""The rows in each bin of a credit scorecard."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rulemill.model import Scorecard, Scorer
from rulemill.model.bins import Bin, BinFigures, Characteristic, weights_of_evidence
from rulemill.model.scoring import unpack
from rulemill.review.rows import Sample
from rulemill.table import Floats
from rulemill.table.splits import Rows


class Refit(NamedTuple):
    """A bin's points by other rows, and their 95% interval."""

    points: float
    low: float
    high: float


def bins(card: Scorecard, sample: Sample | None) -> pd.DataFrame:
    """Return the frame that `Scorecard.bins` describes."""
    lines = []
    for own in card.characteristics:
        if sample is None:
            figures = card.training_figures(own)
        else:
            figures = sample_figures(card, bin_rows(card, own, sample), sample)
        for line, *numbers in zip(own.bins, *figures, strict=True):
            if card.prints(line) or numbers[0] > 0:
                lines.append((own.input.name, line.label, line.points, *numbers))
    frame = pd.DataFrame(lines, columns=["column", "bin", "points", *BinFigures._fields])
    counts = (name for name in ("points", "rows", "events") if frame[name].notna().all())
    return frame.astype(dict.fromkeys(BinFigures._fields, float) | dict.fromkeys(counts, np.int64))


def bin_rows(card: Scorecard, own: Characteristic, sample: Sample) -> list[Rows]:
    """Return the positions of the rows in each of a characteristic's bins."""
    sets = Scorer([line.rule for line in own.bins], card.columns, card.named).cover(sample.used)
    return [np.flatnonzero(unpack(rows[None], sample.used.n_rows)) for rows in sets]


def sample_figures(card: Scorecard, members: list[Rows], sample: Sample) -> BinFigures:
    """Return the figures of some rows, given which are in each bin."""
    weights = sample.weights
    happened = np.nan if sample.target is None else sample.target == card.positive

    def totals(amounts: Floats) -> Floats:
        return np.array([amounts[rows].sum() for rows in members])

    sizes, cases = totals(weights.values), totals(weights.values * happened)
    rate = np.divide(cases, sizes, out=np.full(len(sizes), np.nan), where=sizes > 0)
    in_rows = weights.n_rows / weights.total
    woe, iv = weights_of_evidence(cases * in_rows, (sizes - cases) * in_rows)
    rows, events = totals(weights.copies), totals(weights.copies * happened)
    return BinFigures(rows, sizes / weights.total, events, rate, woe, iv)


def refitted_points(card: Scorecard, sample: Sample, clusters: Any) -> dict[Bin, Refit]:
    """Return the points that these rows alone would give each bin, without a penalty.

    Only differences within an input can be told, so its largest bin is held at the card's points.
    """
    from rulemill.review.inference import infer  # it loads scikit-learn

    refits, free = {}, []
    for own in card.characteristics:
        sizes = [len(rows) for rows in bin_rows(card, own, sample)]
        anchor = own.bins[np.argmax(sizes)]
        refits[anchor] = Refit(*[anchor.points] * 3)
        free += [(line, anchor) for line in own.bins if line is not anchor and card.prints(line)]
    found = infer(replace(card, terms=tuple(line.rule for line, _ in free)), sample, clusters)
    for (line, anchor), row in zip(free, found.itertuples(), strict=True):
        if not math.isnan(row.error):
            weights = row.estimate, row.high, row.low  # More points are less risk.
            refits[line] = Refit(*(anchor.points + weight / card.step for weight in weights))
    return refits
