"""What to expect of a model on new rows, from its training rows alone.

A repeat shuffles the rows into new folds. As in Rubin's rules, an estimate's variance is that
within one repeat, which comes from the rows tested, plus that between repeats, from the fits.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from rulemill._checks import check_integer
from rulemill.errors import held_warnings
from rulemill.measures.intervals import TAIL, Estimate
from rulemill.measures.ranking import Ranking, pair_sums, share_interval
from rulemill.measures.validation import Data, Folds
from rulemill.review.judges import JUDGES, Judge
from rulemill.review.resampling import Refitter
from rulemill.table import Floats
from rulemill.table.counts import RowWeights
from rulemill.table.splits import Rows

TESTED_ROWS, MOST_REPEATS = 10_000, 20
"""By default the folds are dealt again until this many rows have been tested, or this often."""
BLOCKS = 40
"""The jackknife leaves out each of this many random blocks of rows in turn."""
SHARES = ("accuracy", "brier", "coverage")
"""The measures, besides those of ranking, that lie between 0 and 1."""


class Trial(NamedTuple):
    """Some rows, and what one model says of them."""

    rows: Rows
    outputs: Floats


def validate(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    groups: Any = None,
    cv: Any = 10,
    n_repeats: int | None = None,
    random_state: int = 0,
    n_jobs: int | None = 1,
) -> pd.DataFrame:
    """Return how well the model of all these rows should predict new ones, without a hold-out.

    The whole fit, with its choice of terms, is repeated under cross-validation, and the rows are
    shuffled into folds several times. AUC and concordance are computed within folds. The intervals
    allow for both the sampling of rows and the variation between repeats.

    Parameters
    ----------
    estimator : rulemill estimator
        It is left as it is. Copies of it are fitted on all the rows, and on parts of them.
    X, y, sample_weight
        As for `fit`. The weights also weigh the measures.
    groups : array-like of shape (n_rows,), optional
        Each row's person or site, as for `fit`. No fold splits a group, and the intervals allow
        for the groups.
    cv : int, splitter or list of splits, default 10
        An integer gives shuffled folds, stratified by class or event.
    n_repeats : int, optional
        How often an integer `cv` is repeated. By default that is 20 times for up to 500 rows,
        falling to once from 10,000 rows.
    random_state : int, default 0
    n_jobs : int or None, default 1
        Fits to run at once; -1 uses every core.

    Returns
    -------
    pandas.DataFrame
        For each measure, its ``apparent`` value on the rows that the model was fitted on, its
        ``estimate`` for new rows, and that estimate's 95% interval from ``low`` to ``high``.
        Classes have "auc", "accuracy" and "log_loss", and two classes also "gini", "brier" and the
        calibration "slope". Survival has "concordance", and "brier" at the horizon. Numbers have
        the measures of their loss, such as "r2", "rmse" and "mae".
    """
    seed = check_integer("random_state", random_state, 0, 2**32 - 1)
    data = Refitter(estimator, X, y, sample_weight, groups, n_jobs).observed()
    repeats = _repeats(data, cv, n_repeats, seed)
    everyone = np.arange(data.n_rows)
    (whole,) = data.fit([everyone])
    weights = np.ones(data.n_rows) if data.weights is None else data.weights
    judge = JUDGES[whole.model_.family.kind](whole, data, weights)

    def tried(folds: Folds) -> list[Trial]:
        pairs = zip(data.fit(train for train, _ in folds), folds, strict=True)
        return [Trial(test, judge.outputs(fit.model_, test)) for fit, (_, test) in pairs]

    with held_warnings():  # such as of a category that one fold lacks
        trials = [tried(folds) for folds in repeats]
    own = Trial(everyone, judge.outputs(whole.model_, everyone))
    apparent, found = judge.measures(*own), _pooled_estimates(judge, trials, seed)
    if name := judge.ranking_name:
        apparent[name] = _ranking(judge, [own]).value
        found = {name: _ranking_estimate(judge, trials, own)} | found
    table = pd.DataFrame(
        [(apparent[name], *estimate) for name, estimate in found.items()],
        pd.Index([*found], name="measure"),
        ["apparent", "estimate", "low", "high"],
    )
    if whole.model_.family.is_binary:
        table = pd.concat([table[:1], 2 * table[:1].rename({"auc": "gini"}) - 1, table[1:]])
    return table


def _repeats(data: Data, cv: Any, n_repeats: int | None, seed: int) -> list[Folds]:
    if not isinstance(cv, int | np.integer):
        if n_repeats is not None:
            raise ValueError("n_repeats needs a number of folds as cv, and no splitter")
        return [data.folds(cv, seed)]
    if n_repeats is None:
        n_repeats = min(math.ceil(TESTED_ROWS / data.n_rows), MOST_REPEATS)
    n_repeats = check_integer("n_repeats", n_repeats, 1, 1000)
    seeds = np.random.SeedSequence(seed).generate_state(n_repeats)
    return [data.folds(cv, int(own), evenly=False) for own in seeds]


def _ranking(judge: Judge, trials: Sequence[Trial]) -> Ranking:
    """Return that of the pairs of rows within each trial. Two models' scores do not compare."""
    each = []
    for at, (times, _) in enumerate(judge.rankings):
        pairs = np.zeros((2, len(times)))
        for rows, outputs in trials:
            pairs[:, rows] += pair_sums(times[rows], outputs[:, at], judge.weights[rows])
        each.append(Ranking.of(pairs))
    return Ranking.mean(each, np.array([weight for _, weight in judge.rankings]))


def _ranking_estimate(judge: Judge, repeats: Sequence[list[Trial]], own: Trial) -> Estimate:
    if not np.ptp(own.outputs[:, 0]):
        return Estimate(0.5, 0.5, 0.5)  # A constant ranks nothing, whatever the folds' models do.
    apparent, *rankings = (_ranking(judge, trials) for trials in [[own], *repeats])
    weights, groups = RowWeights.sampling(judge.weights), judge.data.groups
    values = [ranking.value for ranking in rankings]
    within = np.mean([ranking.variance(weights, groups)[0] for ranking in rankings])
    # Folds whose models have no terms show no variance, though this model has some.
    least, degrees = apparent.variance(weights, groups)
    return share_interval(float(np.mean(values)), max(within + _between(values), least), degrees)


def _pooled_estimates(
    judge: Judge, repeats: Sequence[list[Trial]], seed: int
) -> dict[str, Estimate]:
    """Return the measures of the pooled outputs, with intervals by the delete-a-group jackknife."""
    each = pd.DataFrame([judge.measures(*_pooled(trials)) for trials in repeats])
    rows, outputs = _pooled([trial for trials in repeats for trial in trials])
    groups = judge.data.groups
    distinct, units = np.unique(rows if groups is None else groups[rows], return_inverse=True)
    if (n_blocks := min(BLOCKS, len(distinct))) < 2:
        return {name: Estimate(value) for name, value in each.mean().items()}
    blocks = np.random.default_rng(seed).permutation(len(distinct))[units] % n_blocks
    kept = (blocks != block for block in range(n_blocks))
    without = pd.DataFrame([judge.measures(rows[own], outputs[own]) for own in kept])

    def estimate(name: str, value: float) -> Estimate:
        # Pooling has averaged the variance between repeats out of that within one.
        variance = np.var(without[name].to_numpy()) * (n_blocks - 1) + 2 * _between(each[name])
        if name in SHARES:
            return share_interval(value, variance, n_blocks - 1)
        reach = stdtrit(n_blocks - 1, 1 - TAIL) * math.sqrt(variance)
        return Estimate(value, value - reach, value + reach)

    return {name: estimate(name, value) for name, value in judge.measures(rows, outputs).items()}


def _pooled(trials: Sequence[Trial]) -> Trial:
    return Trial(*map(np.concatenate, zip(*trials, strict=True)))


def _between(values: Any) -> float:
    return float(np.var(np.asarray(values), ddof=1)) if len(values) > 1 else 0.0
