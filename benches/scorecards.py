"""Scorecards beside imodels' FastRiskScore, at the same number of terms.

    python benches/scorecards.py --data FOLDER [--suite scores]

Both fit the same raw 80% of each table on one thread. Times are the median of CPU seconds, after
the peer has been compiled.
"""

import argparse
import warnings
from functools import partial

import numpy as np
import pandas as pd
from imodels import FastRiskScoreClassifier
from sklearn.model_selection import train_test_split
from speed import MAX_ROWS, cpu_seconds, score
from threadpoolctl import threadpool_limits

from rulemill import ScorecardClassifier
from rulemill.evaluate import read_folder


def measure(data, terms):
    X = data.X.sample(min(len(data.X), MAX_ROWS), random_state=0)
    X, X_test, y, y_test = train_test_split(X, data.y[X.index], test_size=0.2, random_state=0)
    models = {
        "rulemill": ScorecardClassifier(max_terms=terms),
        "FastRiskScore": FastRiskScoreClassifier(k=terms),
    }
    row = {}
    for name, model in models.items():
        row["AUC", name] = score(model.fit(X, y), X_test, y_test, data.task)
        row["ms", name] = 1000 * cpu_seconds(partial(model.fit, X, y))
    return row


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", required=True, help="a folder with a datasets.json")
    parser.add_argument("--suite", default="scores")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    tables = list(read_folder(options.data, options.suite))
    for terms in (5, 10):
        with threadpool_limits(1):
            results = pd.DataFrame({data.name: measure(data, terms) for data in tables}).T
        ours, peer = np.exp(np.log(results["ms"]).mean())
        totals = results["ms"].sum()
        print(results[["ms", "AUC"]].round(3).to_string())
        print(
            f"{terms} terms: {ours / peer:.2f} x the peer's time as a geometric mean, "
            f"{totals.iloc[0] / totals.iloc[1]:.2f} x in all\n"
        )


if __name__ == "__main__":
    main()
