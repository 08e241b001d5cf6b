"""The command on a Parquet folder larger than its memory, and its score beside a fit in memory.

    python benches/streaming.py [--gigabytes 5] [--rows 4000000]

The table has 18 columns of numbers, two of words, a branch and a target. It is written under
TMPDIR and then removed. `--rows` is the size at which a fit in memory runs too. Needs Linux.
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import count
from pathlib import Path

FILE_ROWS = 500_000
N_BRANCHES = 1000
TASKS = {"binary": "AUC", "regression": "R2"}


def rows_of(task, seed):
    import numpy as np
    import pyarrow as pa
    from large import table

    X, y = table(task, FILE_ROWS, seed=seed)
    words = np.array(["north", "south", "east", "west"])[np.digitize(X.T[18:], [-1, 0, 1])]
    branches = np.random.default_rng([seed, 1]).integers(N_BRANCHES, size=FILE_ROWS)
    return pa.table([*X.T[:18], *words, branches, y], [*"abcdefghijklmnopqrst", "branch", "y"])


def write(folder, task, size, rows):
    """Write files until they have some size or some rows. Return both."""
    import pyarrow.parquet

    folder.mkdir()
    for seed in count(1):
        pyarrow.parquet.write_table(rows_of(task, seed), folder / f"part-{seed:04}.parquet")
        written = sum(file.stat().st_size for file in folder.iterdir())
        if written >= size or seed * FILE_ROWS >= rows:
            return written, seed * FILE_ROWS


def held_out_score(path, task):
    from sklearn.metrics import r2_score, roc_auc_score

    import rulemill

    model, rows = rulemill.load(path), rows_of(task, seed=0)
    if task == "regression":
        return r2_score(rows["y"], model.predict(rows))
    return roc_auc_score(rows["y"], model.predict_proba(rows)[:, 1])


def apart(work, *arguments):
    """Work in another process, since a command's peak would include this one's memory."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def measure(*arguments):
    """Run the command, and return its time and its peak memory as cells of a table."""
    command, start = [sys.executable, "-m", "rulemill", *map(str, arguments)], time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command} failed")
    seconds, processor = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    return f"{seconds:.0f} s | {processor:.0f} s | {usage.ru_maxrss * 1024 / 1e6:,.0f} MB"


def fit(label, folder, task, *options):
    model = folder.with_name("model.json")
    cost = measure("fit", folder, "--target", "y", "--drop", "branch", "-o", model, *options)
    print(
        f"| {label} | {cost} | {TASKS[task]} {apart(held_out_score, model, task):.4f} |", flush=True
    )
    return model


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--gigabytes", type=float, default=5)
    parser.add_argument("--rows", type=int, default=4_000_000)
    arguments = parser.parse_args()
    print("| Command | Time | Processor | Peak memory | Held out |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "rows")
        size, rows = apart(write, folder, "binary", arguments.gigabytes * 1e9, float("inf"))
        model = fit(f"`fit`, {rows:,} rows in {size / 1e9:.1f} GB", folder, "binary")
        cost = measure("predict", model, folder, "-o", Path(scratch, "scores.parquet"))
        print(f"| `predict`, the same | {cost} | |", flush=True)
    for task in TASKS if arguments.rows else ():
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch, "rows")
            rows = apart(write, folder, task, float("inf"), arguments.rows)[1]
            fit(f"`fit`, {rows:,} rows, {task}, in blocks", folder, task, "--folds", 0)
            fit("the same in memory", folder, task, "--folds", 0, "--rows-in-memory", rows)
            if task == "regression":
                cost = measure("fit", folder, "--target", "y", "--by", "branch", "--folds", 0)
                print(f"| the same in blocks, `--by` {N_BRANCHES:,} scattered groups | {cost} | |")


if __name__ == "__main__":
    main()
