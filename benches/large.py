"""SR4-Fit on large tables: fitting beside LightGBM, growth with size, and prediction.

    python benches/large.py [--rows 1000000] [--threads 2]

Times are wall-clock. Each fit runs in a fresh process, and its memory is that process's peak
less its size just before the fit, when it already holds the input. Needs Linux for that.
"""

import argparse
import multiprocessing
import re
import subprocess
import sys
import tempfile
import time
import timeit
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import r2_score, roc_auc_score

from rulemill import SR4FitClassifier, SR4FitRegressor


def signal_of(X):
    """Steps, slopes, a curve and interactions in ten columns; the other columns are noise."""
    a, b, c, d, e, f, g, h, i, j = X.T[:10]
    signal = 2 * ((a > 0.3) & (b < 0.8)) - 1.5 * (c > 1) + 0.8 * d + np.sin(2 * e)
    return signal + 0.5 * f * g + 1.2 * ((h < -0.4) & (i > 0) & (j > -1))


def table(task, rows, columns=20, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns))
    y = signal_of(X) + rng.logistic(size=rows)
    return X, y if task == "regression" else (y > 1).astype(int)


def megabytes(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1000


def fit_here(estimator, task, rows, columns):
    X, y = table(task, rows, columns)
    Path("/proc/self/clear_refs").write_text("5")  # forget the peak so far
    before, start = megabytes("VmRSS"), time.perf_counter()
    estimator.fit(X, y)
    seconds, memory = time.perf_counter() - start, megabytes("VmHWM") - before
    X, y = table(task, 50_000, columns, seed=1)
    if task == "regression":
        return seconds, memory, r2_score(y, estimator.predict(X))
    return seconds, memory, roc_auc_score(y, estimator.predict_proba(X)[:, 1])


def fit(estimator, task, rows, columns=20):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(fit_here, estimator, task, rows, columns).result()


def fitting(rows, threads):
    print(f"fit {rows:,} x 20 on {threads} threads")
    pairs = {
        "binary": (SR4FitClassifier, LGBMClassifier),
        "regression": (SR4FitRegressor, LGBMRegressor),
    }
    for task, (ours, peer) in pairs.items():
        models = ours(n_jobs=threads), peer(n_jobs=threads, verbose=-1)
        results = [fit(model, task, rows) for model in models]
        for model, (seconds, memory, score) in zip(models, results, strict=True):
            print(
                f"  {type(model).__name__:17}{seconds:6.2f} s {seconds / results[1][0]:5.2f} x "
                f"LightGBM {memory:5.0f} MB   held-out AUC or R2 {score:.3f}"
            )


def growth(rows, threads):
    print("ten times the rows, or the columns")
    steps = [((n, 20), (10 * n, 20)) for n in (rows // 1000, rows // 100, rows // 10)]
    steps += [((rows // 100, p), (rows // 100, 10 * p)) for p in (20, 200)]
    sizes = {size for step in steps for size in step}
    results = {size: fit(SR4FitClassifier(n_jobs=threads), "binary", *size) for size in sizes}
    for small, large in steps:
        seconds, memory, _ = np.divide(results[large], results[small])
        print(f"  {small!s:14} to {large!s:14} time {seconds:5.1f} x   memory {memory:5.1f} x")


def best_seconds(work, number):
    return min(timeit.repeat(work, repeat=7, number=number)) / number


def predicting(rows):
    X, y = table("binary", rows)
    model = SR4FitClassifier().fit(X[:50_000], y[:50_000]).model_
    peer, row = LogisticRegression().fit(X[:1000], y[:1000]), X[:1]
    summing = best_seconds(X.sum, 1)
    print(f"predict with {len(model.terms)} terms on one thread")
    for method in ("predict", "predict_proba"):
        ours, theirs = getattr(model, method), getattr(peer, method)
        whole = best_seconds(lambda call=ours: call(X), 1)
        one, peer_one = (best_seconds(lambda call=call: call(row), 2000) for call in (ours, theirs))
        print(
            f"  {method:14}{rows:,} rows {1e3 * whole:5.1f} ms, {whole / summing:.2f} x X.sum();"
            f"  one row {1e6 * one:.1f} us, LogisticRegression takes {peer_one / one:.1f} x"
        )
    single = X.astype(np.float32)
    whole = best_seconds(lambda: model.predict(single), 1)
    print(f"  float32       {1e3 * whole:5.1f} ms, {whole / summing:.2f} x X.sum() of the float64")
    with tempfile.TemporaryDirectory() as folder:
        model.save(f"{folder}/model.json")
        program = (
            f"import sys, rulemill; rulemill.load({folder!r} + '/model.json').predict([[0.] * 20]);"
            "print({'sklearn', 'pandas', 'matplotlib'} & sys.modules.keys() or 'none')"
        )
        heavy = subprocess.check_output([sys.executable, "-c", program], text=True)
    print(f"  heavy libraries imported to load and predict: {heavy.strip()}")


def predicting_categories(rows):
    codes = np.random.default_rng(0).integers(12, size=(rows, 10))
    effects = np.random.default_rng(1).normal(size=(10, 12))
    y = effects[range(10), codes].sum(axis=1)
    numbers = pd.DataFrame(codes, dtype=float)
    words = numbers.apply(lambda it: pd.Categorical.from_codes(it.astype(int), [*"abcdefghijkl"]))
    texts = pa.table(words.astype(str))

    def seconds(X):
        model = SR4FitRegressor().fit(X[:20_000], y[:20_000]).model_
        return best_seconds(lambda: model.predict(X), 1)

    plain, coded, strings = map(seconds, (numbers, words, texts))
    encoding = best_seconds(lambda: [column.dictionary_encode() for column in texts.columns], 1)
    print(
        f"predict 10 columns of categories: {1e3 * coded:.0f} ms, {coded / plain:.1f} x as numbers;"
        f" as strings {1e3 * strings:.0f} ms, {strings / encoding:.1f} x Arrow's encoding"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    fitting(options.rows, options.threads)
    growth(options.rows, options.threads)
    predicting(options.rows)
    predicting_categories(options.rows)


if __name__ == "__main__":
    main()
