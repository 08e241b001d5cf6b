"""What many groups cost after the fit: scoring, retraining and exports, each as a ratio.

    python benches/groups.py [--groups 10000] [--rounds 3] [--only score retrain export]

Each group has 100 rows of eight numbers and a category, and a target that follows its own three of
those. All times are processor times, with those of any workers. All but the exports' runs take the
least of some rounds. Needs Linux, DuckDB, onnxruntime and the `dask`, `sql` and `onnx` extras.
"""

import argparse
import gc
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
import warnings
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from rulemill import SR4FitRegressor, fit_many
from rulemill.batch import Fits

ROWS, RETRAINED_GROUPS, CHECKED_ROWS = 100, 1500, 20_000


def table(n_groups, seed=0):
    """Return shuffled rows. The seed changes them, and not what each group's target follows."""
    rng, n_rows = np.random.default_rng(seed), n_groups * ROWS
    group, X = rng.permutation(n_rows) % n_groups, rng.normal(size=(n_rows, 8)).round(3)
    own = np.random.default_rng(0).random((n_groups, 8)).argsort(axis=1)[group, :3]
    (a, b, c), kind = np.take_along_axis(X, own, axis=1).T, rng.integers(4, size=n_rows)
    y = a + 2 * (b > 0) * (c < 1) + 1.5 * (kind == group % 4) + rng.normal(size=n_rows) / 2
    words = np.array(["north", "south", "east", "west"])
    return pd.DataFrame(X).add_prefix("x").assign(kind=words[kind], shop=group, y=y.round(3))


def fit(frame, **settings):
    return fit_many(SR4FitRegressor(**settings), frame, target="y", by="shop", progress=False)


def seconds(work, clock=time.process_time):
    gc.collect()
    start = clock()
    work()
    return clock() - start


def least(measures, rounds):
    """Take turns at some measures, so that a busy spell slows them all."""
    return np.min([[measure() for measure in measures] for _ in range(rounds)], axis=0)


def command_seconds(*arguments):
    with subprocess.Popen([sys.executable, "-m", "rulemill", *arguments]) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit("the command failed")
    return usage.ru_utime + usage.ru_stime


def score(fits, frame, folder, rounds):
    next(iter(fits.models.values())).save(folder / "one.json")
    frame.to_csv(folder / "rows.csv", index=False)
    frame.to_parquet(folder / "rows.parquet")
    for ending in ("csv", "parquet"):
        rest = folder / f"rows.{ending}", "-o", folder / f"out.{ending}"
        runs = [
            partial(command_seconds, "predict", folder / f"{n}.json", *rest) for n in ("one", "all")
        ]
        one, many = least(runs, rounds)
        print(
            f"predict {len(frame):,} rows of {ending}: one model {one:.2f} s, "
            f"{len(fits.models):,} models {many:.2f} s, {many / one:.2f} x"
        )


def retrain(folder, rounds):
    from distributed import Client
    from joblib import parallel_config

    first, fresh = table(RETRAINED_GROUPS), table(RETRAINED_GROUPS, seed=1)
    moved = pd.concat([first[len(first) // 5 :], fresh[: len(fresh) // 5]])
    (old := fit(first)).save(folder / "old.json")
    loaded = Fits.load(folder / "old.json")
    cases = [(moved, None), (moved, old), (moved, loaded), (fresh, None), (fresh, old)]

    def compare(backend, clock):
        with parallel_config(backend):
            fit(first[first.shop < 20])  # Any workers import the library.
            runs = [partial(fit, rows, start_from=start) for rows, start in cases]
            times = least([partial(seconds, run, clock) for run in runs], rounds)
        print(
            f"retrain {RETRAINED_GROUPS:,} groups on {backend}, a fifth of the rows new: plain "
            f"{times[0]:.1f} s, start_from {times[1] / times[0]:.2f} x, from a loaded batch "
            f"{times[2] / times[0]:.2f} x; all the rows new: {times[4] / times[3]:.2f} x"
        )

    compare("threading", time.process_time)
    local = {"host": "127.0.0.1", "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with Client(n_workers=2, threads_per_worker=1, dashboard_address=None, **local) as client:
        compare("dask", lambda: time.process_time() + sum(client.run(time.process_time).values()))


def in_duckdb(path, rows):
    import duckdb

    with duckdb.connect() as database:
        database.register("data", rows)
        return database.execute(path.read_text()).df()["prediction"]


def in_sqlite(path, rows):
    with closing(sqlite3.connect(":memory:")) as database:
        rows.to_sql("data", database)
        return [prediction for (prediction,) in database.execute(path.read_text())]


def in_onnxruntime(path, rows):
    import onnxruntime

    session = onnxruntime.InferenceSession(path)
    types = {own.name: object if "string" in own.type else float for own in session.get_inputs()}
    return session.run(None, {name: rows[name].to_numpy(kind) for name, kind in types.items()})[0]


def export(frame, n_groups, folder, rounds):
    fit(frame[frame.shop < n_groups // 10]).save(folder / "tenth.json")
    engines = {"duckdb": in_duckdb, "sqlite": in_sqlite, "onnx": in_onnxruntime}

    def write(fits, engine, path):
        if engine == "onnx":
            fits.export(path)
        else:
            path.write_text(fits.to_sql(dialect=engine))

    for engine, run in engines.items():
        path, times = folder / ("out.onnx" if engine == "onnx" else "out.sql"), []
        write(fit(frame[frame.shop < 2]), engine, path)  # This imports the writer.
        for name in ("tenth", "all"):
            copies = (Fits.load(folder / f"{name}.json") for _ in range(rounds))
            written = min(seconds(partial(write, own, engine, path)) for own in copies)
            fits = Fits.load(folder / f"{name}.json")
            rows, start = frame[frame.shop < len(fits.models)][:CHECKED_ROWS], time.process_time()
            found, ran = run(path, rows), time.process_time() - start
            np.testing.assert_allclose(found, fits.predict(rows), 1e-12, 1e-12)
            times.append((written, ran, path.stat().st_size / 1e6))
        (written, ran, size), ratios = times[1], np.divide(*times[::-1])
        print(
            f"{engine}, {n_groups:,} groups against a tenth: written in {written:.1f} s, "
            f"{ratios[0]:.1f} x; {size:.1f} MB, {ratios[2]:.1f} x; "
            f"run on {len(rows):,} rows in {ran:.1f} s, {ratios[1]:.1f} x"
        )


def main():
    parser, parts = (
        argparse.ArgumentParser(description=__doc__.splitlines()[0]),
        ["score", "retrain", "export"],
    )
    parser.add_argument("--groups", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as name:
        folder, frame = Path(name), table(options.groups)
        if {"score", "export"} & {*options.only}:
            (fits := fit(frame)).save(folder / "all.json")
            if "score" in options.only:
                score(fits, frame, folder, options.rounds)
            del fits
        if "retrain" in options.only:
            retrain(folder, options.rounds)
        if "export" in options.only:
            export(frame, options.groups, folder, options.rounds)


if __name__ == "__main__":
    main()
