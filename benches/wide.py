"""A wide sparse matrix: SR4-Fit's time, memory and accuracy beside LightGBM's.

    python benches/wide.py [--rows 2000] [--columns 10000]

Both run on one thread, and times are the least processor time of three fits. Memory is the peak
of a fresh process less its size just before its first fit. Needs Linux for that.
"""

import argparse
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from large import megabytes
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy import sparse
from sklearn.metrics import r2_score, roc_auc_score

from rulemill import SR4FitClassifier, SR4FitRegressor

TELLING, TELLING_DENSITY = 10, 0.05


def table(task, rows, columns, density, seed=0):
    """Return counts, of which ten columns have steps, slopes and an interaction."""
    rng = np.random.default_rng(seed)

    def counts(width, share):
        def draw(size):
            return 1.0 + rng.poisson(1, size)

        return sparse.random_array(
            (rows, width), density=share, random_state=rng, data_sampler=draw
        )

    telling = counts(TELLING, TELLING_DENSITY).toarray()
    present = telling > 0
    signal = present[:, :6] @ [3, -3, 2, -2, 1.5, 1] + telling[:, 6:] @ [1.5, -1, 1, 0.5]
    y = signal + 3 * present[:, 0] * present[:, 6] + rng.logistic(size=rows)
    X = sparse.hstack([telling, counts(columns - TELLING, density)], "csr")
    return X, y if task == "regression" else (y > 1).astype(int)


def fit_here(estimator, task, rows, columns, density):
    X, y = table(task, rows, columns, density)
    Path("/proc/self/clear_refs").write_text("5")  # forget the peak so far
    before, times = megabytes("VmRSS"), []
    for _ in range(3):
        start = time.process_time()
        estimator.fit(X, y)
        times.append((time.process_time() - start, megabytes("VmHWM") - before))
    X, y = table(task, 5_000, columns, density, seed=1)
    if task == "regression":
        return *np.min(times, axis=0), r2_score(y, estimator.predict(X))
    return *np.min(times, axis=0), roc_auc_score(y, estimator.predict_proba(X)[:, 1])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=2_000)
    parser.add_argument("--columns", type=int, default=10_000)
    options = parser.parse_args()
    pairs = {
        "binary": (SR4FitClassifier, LGBMClassifier),
        "regression": (SR4FitRegressor, LGBMRegressor),
    }
    for density in (0.001, 0.01):
        print(f"fit {options.rows:,} x {options.columns:,}, {density:.1%} of it filled")
        for task, (ours, peer) in pairs.items():
            models, results = (ours(n_jobs=1), peer(n_jobs=1, verbose=-1)), []
            for model in models:
                with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                    sizes = options.rows, options.columns, density
                    results.append(pool.submit(fit_here, model, task, *sizes).result())
            for model, (seconds, memory, score) in zip(models, results, strict=True):
                print(
                    f"  {type(model).__name__:17}{seconds:6.3f} s {seconds / results[1][0]:5.2f} x "
                    f"LightGBM {memory:5.0f} MB   held-out AUC or R2 {score:.3f}"
                )


if __name__ == "__main__":
    main()
