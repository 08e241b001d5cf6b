"""Whether models differ: on one table by paired tests, and over tables by ranks."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

from rulemill._checks import check_choice
from rulemill.evaluate.results import MEASURES, select


class Ranking(NamedTuple):
    """The result of `friedman`.

    Attributes
    ----------
    ranks : pandas.Series
        Each model's mean rank over the tables, best first; 1 is best.
    statistic, p_value : float
        Friedman's test that the models rank alike. NaN with under three models or two tables.
    n_tables : int
    """

    ranks: pd.Series
    statistic: float
    p_value: float
    n_tables: int


def corrected_t_test(differences: ArrayLike, test_over_train: float) -> float:
    """Return the two-sided p-value of Nadeau and Bengio's test that differences average zero.

    Trials share rows, so the plain paired test finds differences that are not there. This one
    takes the mean's variance as ``(1 / n_trials + test_over_train)`` times the differences'.
    """
    values = np.asarray(differences, np.float64)
    if len(values) < 2:
        return np.nan
    spread = np.sqrt((1 / len(values) + test_over_train) * values.var(ddof=1))
    if spread == 0:
        return float(values[0] == 0)
    return float(2 * stats.t.sf(abs(values.mean()) / spread, len(values) - 1))


def paired_tests(results: pd.DataFrame, measure: str, *, reference: str) -> pd.DataFrame:
    """Test each model against one, on each table, over the trials that both finished.

    Trials share rows, so the test is `corrected_t_test`.

    Parameters
    ----------
    results : pandas.DataFrame
        From `compare`.
    measure : str
    reference : str
        The model to compare the others with.

    Returns
    -------
    pandas.DataFrame
        A row for each `table` and other `model`: the shared `trials`, the mean `difference`
        (the model less the reference), the corrected t-test's `p_value`, and `p_adjusted`, which
        controls the false discovery rate over all these rows (Benjamini and Hochberg).
    """
    check_choice("reference", reference, tuple(results["model"].unique()))
    rows = []
    for table, trials in select(results, measure).groupby("table", sort=False):
        values = trials.pivot(index="trial", columns="model", values=measure)
        overlap = (trials["test_rows"] / trials["train_rows"]).mean()
        for model in trials.loc[trials["model"] != reference, "model"].unique():
            differences = (values[model] - values.get(reference, np.nan)).dropna()
            p_value = corrected_t_test(differences, overlap)
            rows.append((table, model, len(differences), differences.mean(), p_value))
    tests = pd.DataFrame(rows, columns=["table", "model", "trials", "difference", "p_value"])
    known = tests["p_value"].dropna().astype(float)
    return tests.assign(p_adjusted=pd.Series(stats.false_discovery_control(known), known.index))


def friedman(results: pd.DataFrame, measure: str) -> Ranking:
    """Rank the models on each table, over the trials that all of them ran.

    A model that failed or timed out in one of those ranks last on that table. A model that
    cannot do every table's task, or lacks the measure, is not ranked. The p-value is an
    approximation that needs about ten tables.

    Parameters
    ----------
    results : pandas.DataFrame
        From `compare`.
    measure : str

    Returns
    -------
    Ranking
    """
    rows = select(results, measure)
    rows = rows[rows.groupby("model")["table"].transform("nunique") == rows["table"].nunique()]
    shared = rows[rows.groupby(["table", "trial"]).transform("size") == rows["model"].nunique()]
    groups = shared.assign(ok=shared["status"] == "ok").groupby(["table", "model"])
    # Rounded, so that equal means that were summed in another order still tie.
    means = groups[measure].mean().where(groups["ok"].all()).unstack().round(12)
    ranks = means.rank(axis=1, ascending=not MEASURES[measure].higher_is_better, na_option="bottom")
    statistic, p_value = np.nan, np.nan
    if len(ranks) >= 2 and len(ranks.columns) >= 3:
        all_tied = (ranks.nunique(axis=1) == 1).all()
        statistic, p_value = (0, 1) if all_tied else stats.friedmanchisquare(*ranks.to_numpy().T)
    return Ranking(ranks.mean().sort_values(), float(statistic), float(p_value), len(ranks))
