"""How near `validate` comes to a model's true AUC or concordance, beside the bootstrap's optimism.

    python benches/validation.py [--draws 200] [--rows 200 1000] [--optimism 50]

Each draw is a new table of 10 columns, of which five matter, with a signal of random strength. The
truth is the score, on 20,000 new rows, of the model that was fitted on that table. Harrell's
correction fits each bootstrap sample, and takes the mean fall from there to the whole table off the
apparent score; `--optimism 0` leaves it out.
"""

import argparse
import time
import warnings

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from rulemill import ScorecardClassifier, SR4FitClassifier, SR4FitSurvival
from rulemill.review import validate

NEW_ROWS = 20_000
ESTIMATORS = {
    "classes": SR4FitClassifier,
    "survival": SR4FitSurvival,
    "bedside score": ScorecardClassifier,
}


def draw(task, n_rows, strength, rng):
    X = (rng.normal(size=(n_rows, 10)) + 0.4 * rng.normal(size=(n_rows, 1))).round(2)
    X[:, 2:4] = X[:, 2:4] > 0.3
    a, b, c, d, e = X[:, :5].T
    score = strength * (0.7 * a + (b > 0.5) + 0.8 * c + 0.9 * d * (a > 0) - 0.3 * e - 0.8)
    if task != "survival":
        return X, rng.random(n_rows) < expit(score - 0.8)
    until, seen = rng.exponential(np.exp(-0.7 * score)), rng.uniform(0, 2, n_rows)
    return X, np.rec.fromarrays([until <= seen, np.minimum(until, seen)], names="event,time")


def measure(fitted, X, y):
    return fitted.score(X, y) if y.dtype.names else roc_auc_score(y, fitted.decision_function(X))


def optimism(kind, X, y, n_resamples, rng):
    falls = []
    for rows in rng.integers(len(y), size=(n_resamples, len(y))):
        fitted = kind().fit(X[rows], y[rows])
        falls.append(measure(fitted, X[rows], y[rows]) - measure(fitted, X, y))
    return np.mean(falls)


def trial(task, n_rows, seed, n_resamples):
    rng, kind = np.random.default_rng(seed), ESTIMATORS[task]
    strength = rng.uniform(0.4, 1.6)
    (X, y), new = (draw(task, size, strength, rng) for size in (n_rows, NEW_ROWS))
    truth, start = measure(kind().fit(X, y), *new), time.process_time()
    found = validate(kind(), X, y, random_state=seed).iloc[0]
    row = {
        "truth": truth,
        "apparent, off by": found["apparent"] - truth,
        "validate, off by": found["estimate"] - truth,
        "covered": found["low"] <= truth <= found["high"],
        "width": found["high"] - found["low"],
        "seconds": time.process_time() - start,
    }
    if n_resamples:
        row["optimism, off by"] = row["apparent, off by"] - optimism(kind, X, y, n_resamples, rng)
    return row


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--draws", type=int, default=200)
    parser.add_argument("--rows", type=int, nargs="+", default=[200, 1000])
    parser.add_argument("--tasks", nargs="+", choices=ESTIMATORS, default=["classes", "survival"])
    parser.add_argument("--optimism", type=int, default=50, help="the bootstrap's resamples")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for task in options.tasks:
        for n_rows in options.rows:
            trials = (trial(task, n_rows, seed, options.optimism) for seed in range(options.draws))
            results = pd.DataFrame(trials).astype(float)
            errors = np.sqrt((results.filter(like="off by") ** 2).mean())
            summary = pd.DataFrame({"mean": results.mean(), "root mean square": errors})
            print(f"{task}, {n_rows:,} rows\n{summary.round(3).to_string(na_rep='')}\n", flush=True)


if __name__ == "__main__":
    main()
