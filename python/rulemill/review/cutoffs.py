"""What deciding at each of several cut-offs would do to some rows."""

import numpy as np
import pandas as pd

from rulemill.model import Model
from rulemill.model.formatting import format_number
from rulemill.model.scorecard import round_totals
from rulemill.review.performance import Risks
from rulemill.review.rows import FEWEST_ROWS, Sample
from rulemill.table import Floats

PROBABILITIES = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, *(np.arange(1, 10) / 10), 0.95, 0.99)
MOST_CUTOFFS = 14
OWN = " (the model's)"


def cutoffs(model: Model, sample: Sample, risks: Risks) -> pd.DataFrame:
    """Return a row for each cut-off. The index has a name that says how it is read.

    A credit scorecard's columns are a lender's, and any other model's are those of a test.
    """
    if (card := model.card) is None:
        own = [] if model.threshold is None else [model.threshold]
        cuts = np.unique([*PROBABILITIES, *own])
        labels = [f"{100 * cut:.3g}%" + OWN * (cut in own) for cut in cuts]
        return _results(risks.predicted, cuts, labels, risks).rename_axis("From a probability of")
    totals, sign = card.points(sample.used), np.sign(card.step)
    # A lender names the least total that is approved, which is one above the last that is refused.
    shift = int(sign < 0)
    own = [] if card.threshold is None else [card.cutoff + shift]
    low, high = risks.weights.quantile(totals.astype(float), [0.01, 0.99])
    cuts = np.unique([*round_totals(int(low), int(high), MOST_CUTOFFS), *own])
    labels = [format_number(cut) + OWN * (cut in own) for cut in cuts]
    found = _results(sign * totals, sign * (cuts - shift), labels, risks)
    if sign > 0:
        return found.rename_axis("From a total of")
    lenders = {
        "approved": 1 - found["flagged"],
        "bad_approved": 1 - found["npv"],
        "bad_refused": found["ppv"],
        "bads_refused": found["sensitivity"],
        "goods_refused": 1 - found["specificity"],
    }
    return pd.DataFrame(lenders).rename_axis("Approve from")


def _results(scores: Floats, cuts: Floats, labels: list[str], risks: Risks) -> pd.DataFrame:
    """Return the results of flagging the rows whose scores reach each cut."""
    _, happened, weights = risks
    cases, others, found = weights.values * happened, weights.values * ~happened, {}
    for label, cut in zip(labels, cuts, strict=True):
        flagged = scores >= cut
        if FEWEST_ROWS <= weights.copies @ flagged <= weights.n_rows - FEWEST_ROWS:
            true, false = cases @ flagged, others @ flagged
            missed, cleared = cases @ ~flagged, others @ ~flagged
            found[label] = [
                (true + false) / weights.total,
                true / (true + missed),
                cleared / (cleared + false),
                true / (true + false),
                cleared / (cleared + missed),
            ]
    names = ["flagged", "sensitivity", "specificity", "ppv", "npv"]
    return pd.DataFrame.from_dict(found, "index", float, names)
