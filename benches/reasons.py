"""The time to explain many rows, beside plain prediction and a row-wise sort in pandas.

    python benches/reasons.py [--rows 500000] [--decimals 2]

The model has a budget of 20 terms over 20 number columns. Times are CPU seconds, the best of 7.
"""

import argparse
import time
import timeit

import numpy as np
import pandas as pd

from rulemill import SR4FitClassifier

SORTED_ROWS = 2000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=500_000)
    parser.add_argument("--decimals", type=int, help="round the values, as measurements are")
    options = parser.parse_args()
    n_rows = options.rows
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(n_rows, 20))).add_prefix("x")
    X = X if options.decimals is None else X.round(options.decimals)
    signs = X[:20_000].to_numpy() > 0
    y = 2 * (signs & np.roll(signs, 1, axis=1)).sum(axis=1) - 10 > rng.logistic(size=len(signs))
    model = SR4FitClassifier(max_terms=20).fit(X[: len(y)], y).model_
    sample = model.explain(X[:SORTED_ROWS]).abs()

    def sort_sample() -> None:
        sample.apply(lambda row: row.nlargest(3).index.tolist(), axis=1)

    jobs = {
        "predict_proba": (lambda: model.predict_proba(X), 1.0),
        "explain": (lambda: model.explain(X), 1.0),
        "reasons": (lambda: model.reasons(X, 3), 1.0),
        "pandas nlargest, scaled from a sample": (sort_sample, n_rows / len(sample)),
    }
    seconds = {
        name: scale * min(timeit.repeat(job, timer=time.process_time, repeat=7, number=1))
        for name, (job, scale) in jobs.items()
    }
    print(f"{n_rows:,} rows, {len(model.terms)} terms")
    for name, taken in seconds.items():
        print(f"{name:38} {taken:8.3f} s {taken / seconds['predict_proba']:9.1f} x predict_proba")


if __name__ == "__main__":
    main()
