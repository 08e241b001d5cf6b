"""The time of each loss beside the logistic loss's.

    python benches/losses.py [--rows 20000]

All targets come from one table and one signal. Times are CPU seconds on one thread.
"""

import argparse
import warnings
from itertools import pairwise

import numpy as np
import pandas as pd
from large import signal_of
from speed import cpu_seconds
from threadpoolctl import threadpool_limits

from rulemill import SR4FitClassifier, SR4FitRegressor, SR4FitSurvival


def tasks(rows):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 20))
    signal = signal_of(X)
    noisy, mean = signal + rng.logistic(size=rows), np.exp(signal / 2)
    event, censoring = rng.exponential(1 / mean), rng.exponential(2, rows)
    times = pd.DataFrame({"event": event < censoring, "time": np.minimum(event, censoring)})
    return X, {
        "logistic": (SR4FitClassifier(), noisy > 1),
        "Cox": (SR4FitSurvival(), times),
        "gamma": (SR4FitRegressor(loss="gamma"), rng.gamma(2, mean / 2)),
        "Tweedie": (SR4FitRegressor(loss="tweedie"), rng.gamma(2 * rng.poisson(mean / 2), 1)),
        "quantile": (SR4FitRegressor(loss="quantile", quantile=0.9), noisy),
        "Huber": (SR4FitRegressor(loss="huber"), noisy),
    }


def seconds(X, estimator, y):
    return cpu_seconds(lambda: estimator.fit(X, y))


def losses(rows):
    X, work = tasks(rows)
    times = {name: seconds(X, *task) for name, task in work.items()}
    ratios = ", ".join(f"{name} {it / times['logistic']:.2f}" for name, it in times.items())
    print(f"{rows:,} rows, logistic {1e3 * times['logistic']:.0f} ms: {ratios}")


def cox_growth(sizes):
    times = [seconds(X, *work["Cox"]) for X, work in map(tasks, sizes)]
    bounds = np.multiply(sizes, np.log(sizes))
    for before, at in [*pairwise(range(len(sizes))), (0, -1)]:
        print(
            f"Cox, {sizes[before]:,} to {sizes[at]:,} rows: {times[at] / times[before]:.1f} x "
            f"the time; n log n is {bounds[at] / bounds[before]:.1f} x"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=20_000)
    rows = parser.parse_args().rows
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        for size in (rows // 10, rows, 10 * rows):
            losses(size)
        cox_growth([rows // 20, rows // 2, 5 * rows, 50 * rows])


if __name__ == "__main__":
    main()
