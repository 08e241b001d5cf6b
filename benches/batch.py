"""Throughput and memory of `fit_many`, beside imodels' RuleFit on the same cores.

    python benches/batch.py [--fits 2000] [--peer-fits 20] [--cores 2] [--rounds 5]

Each data set has 500 rows and 10 columns. They are arrays with two classes, or the groups of one
frame with a positive target. Both libraries keep their default settings. RuleFit is timed on a
sample, in worker processes that have already started and fitted once. `fit_many` is timed from the
call to the result, and that call is the first of a fresh process. Memory is the peak of a fresh
process on a lazy stream.
"""

import argparse
import multiprocessing
import resource
import statistics
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from rulemill import SR4FitClassifier, SR4FitRegressor, fit_many


def signal_of(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    X = rng.normal(size=(500, 10))
    a, b, c, d = X.T[rng.permutation(10)[:4]]
    return X, 2.5 * ((a > 0) & (b < 0.5)) - 1.5 * (c > 1) + 0.8 * d - 0.6


def data_set(seed: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(seed)
    X, signal = signal_of(rng)
    return X, (signal > rng.logistic(size=500)).astype(int)


def group(seed: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(seed)
    X, signal = signal_of(rng)
    return X, 100 * np.exp((signal + rng.normal(size=500)) / 3)


def stream(n_fits: int) -> Iterator[Any]:
    return ((seed, data_set(seed)) for seed in range(n_fits))


def fit_all(estimator: Any, data: Any, cores: int, **options: Any) -> None:
    fits = fit_many(estimator, data, n_jobs=cores, progress=False, **options)
    if fits.errors:
        raise RuntimeError(f"{len(fits.errors)} fits failed")


def arrays_rate(n_fits: int, cores: int) -> float:
    data = dict(stream(n_fits))
    return n_fits / seconds(lambda: fit_all(SR4FitClassifier(), data, cores))


def groups_rate(n_fits: int, cores: int) -> float:
    X, y = map(np.concatenate, zip(*map(group, range(n_fits)), strict=True))
    frame = pd.DataFrame(X).add_prefix("x").assign(y=y, key=np.repeat(np.arange(n_fits), 500))
    return n_fits / seconds(lambda: fit_all(SR4FitRegressor(), frame, cores, target="y", by="key"))


def fit_peer(X: np.ndarray, y: np.ndarray) -> None:
    from imodels import RuleFitClassifier, RuleFitRegressor

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        (RuleFitRegressor if y.dtype.kind == "f" else RuleFitClassifier)(random_state=0).fit(X, y)


def seconds(work: Callable[[], Any]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def peer_rate(make: Callable[[int], Any], n_fits: int, cores: int) -> float:
    jobs = [delayed(fit_peer)(*make(seed)) for seed in range(n_fits)]
    with Parallel(cores) as parallel:
        parallel(jobs[: 2 * cores])
        return n_fits / seconds(lambda: parallel(jobs))


def peak_megabytes(n_fits: int, cores: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        fit_all(SR4FitClassifier(), stream(n_fits), cores, folder=folder)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (1e6 if sys.platform == "darwin" else 1e3)


def in_fresh_process(function: Callable[..., float], *arguments: Any) -> float:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--fits", type=int, default=2000)
    parser.add_argument("--peer-fits", type=int, default=20)
    parser.add_argument("--cores", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3, help="the median is reported")
    options = parser.parse_args()
    n_fits, cores = options.fits, options.cores

    # First, while this process is small: on Linux a child's peak starts from its parent's size.
    short, long = (in_fresh_process(peak_megabytes, n, cores) for n in (n_fits, 10 * n_fits))
    for name, rate, make in (("arrays", arrays_rate, data_set), ("groups", groups_rate, group)):
        rounds = [
            [
                *(in_fresh_process(rate, n_fits, n) for n in (1, cores)),
                peer_rate(make, options.peer_fits, cores),
            ]
            for _ in range(options.rounds)
        ]
        one, together, peer = map(statistics.median, zip(*rounds, strict=True))
        print(
            f"{name}: {together:.0f} models/s on {cores} cores, {together / one:.2f} x one core; "
            f"RuleFit {peer:.2f} models/s, so fit_many is {together / peer:.0f} x"
        )
    print(f"peak memory, {n_fits:,} fits to a folder: {short:.0f} MB")
    print(f"peak memory, {10 * n_fits:,} fits to a folder: {long:.0f} MB, {long / short:.2f} x")


if __name__ == "__main__":
    main()
