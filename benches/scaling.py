"""How the time of a fit grows with the threads, terms, classes and rows, and for a curve.

    python benches/scaling.py [--rows 10000]

Times are wall-clock, and SR4-Fit's are the best of three; for threads, the median of nine pairs.
"""

import argparse
import timeit
import warnings
from functools import partial

import numpy as np
from large import table
from lightgbm import LGBMClassifier
from threadpoolctl import threadpool_limits

from rulemill import NeuroRuleClassifier, SR4FitClassifier, SR4FitRegressor
from rulemill.review import size_curve

FOLDS = 5


def seconds(work, *arguments, **options):
    return min(timeit.repeat(lambda: work(*arguments, **options), repeat=3, number=1))


def threads(rows):
    for task, learner in (("binary", SR4FitClassifier), ("regression", SR4FitRegressor)):
        data = table(task, rows)
        fits = [partial(learner(n_jobs=n).fit, *data) for n in (1, 2)]
        one, two = np.array([[timeit.timeit(it, number=1) for it in fits] for _ in range(9)]).T
        gain = np.median(one / two)
        print(f"{task}, {rows:,} rows: two threads are {gain:.2f} x as fast as one")


def terms(rows):
    """Fit a sum of 300 steps and corners, in which even 200 terms are all worth having."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 40))
    sides = X[:, rng.integers(40, size=(2, 300))] > rng.normal(size=(2, 300)).round(1) / 2
    sides[:, 1, :150] = True
    y = sides.all(axis=1) @ rng.normal(size=300) + rng.normal(size=rows)
    few, many = (SR4FitRegressor(max_terms=n, stability=0) for n in (20, 200))
    short, long = (seconds(model.fit, X, y) for model in (few, many))
    counts = (len(model.model_.terms) for model in (few, many))
    print("{} to {} terms: {:.1f} x the time, {:.2f} s".format(*counts, long / short, long))


def classes(rows):
    def fit(count):
        rng = np.random.default_rng(0)
        y = rng.integers(count, size=rows)
        return seconds(SR4FitClassifier().fit, rng.normal(size=(count, 20))[y] + noise, y)

    noise = np.random.default_rng(1).normal(size=(rows, 20))
    few, many = fit(10), fit(100)
    print(f"10 to 100 classes: {many / few:.1f} x the time, {many:.2f} s")


def curve(rows):
    X, y = table("binary", rows)
    kept = rows - rows // FOLDS
    one = seconds(SR4FitClassifier().fit, X[:kept], y[:kept])
    whole = seconds(size_curve, SR4FitClassifier(), X, y, cv=FOLDS)
    print(f"size_curve: {whole / FOLDS / one:.1f} default fits' time a fold")


def neurorule(rows):
    rng = np.random.default_rng(0)
    y = rng.integers(50, size=rows)
    tables = {
        f"{100 * rows:,} rows": table("binary", 100 * rows),
        "50 classes": (rng.normal(size=(50, 20))[y] + rng.normal(size=(rows, 20)), y),
    }
    for name, (X, y) in tables.items():
        models = NeuroRuleClassifier(n_jobs=2), LGBMClassifier(n_jobs=2, verbose=-1)
        ours, peer = (timeit.timeit(partial(model.fit, X, y), number=1) for model in models)
        print(
            f"NeuroRule, {name}: {ours:.1f} s, {ours / peer:.1f} x LightGBM; "
            f"training accuracy {models[0].score(X, y):.3f} and {models[1].score(X, y):.3f}"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=10_000)
    rows = parser.parse_args().rows
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        threads(10 * rows)
        terms(rows)
        classes(rows)
        curve(rows)
    neurorule(rows)


if __name__ == "__main__":
    main()
