"""The peak memory of `rulemill fit` on a large CSV file, beside the file's size.

    python benches/files.py [--megabytes 1000]

The file has 18 columns of numbers, two of words and a class. Needs Linux.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from itertools import count
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
from large import table

BATCH_ROWS = 50_000


def write(path, size):
    words = np.array(["north", "south", "east", "west"])
    with path.open("wb") as file:
        for seed in count():
            X, y = table("binary", BATCH_ROWS, seed=seed)
            columns = [*X.T[:18].round(6), *words[np.digitize(X.T[18:], [-1, 0, 1])], y]
            options = pyarrow.csv.WriteOptions(include_header=not seed, quoting_style="none")
            pyarrow.csv.write_csv(pa.table(columns, [*"abcdefghijklmnopqrsty"]), file, options)
            if file.tell() >= size:
                return (seed + 1) * BATCH_ROWS


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--megabytes", type=int, default=1000)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.csv")
        rows, start = write(path, 1e6 * parser.parse_args().megabytes), time.perf_counter()
        command = [Path(sys.executable).with_name("rulemill"), "fit", path, "--target", "y"]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise SystemExit("the fit failed")
        peak, size = usage.ru_maxrss * 1024, path.stat().st_size
    print(
        f"{rows:,} rows in {size / 1e6:.0f} MB: {time.perf_counter() - start:.0f} s, "
        f"peak {peak / 1e6:.0f} MB, {peak / size:.1f} x the file"
    )


if __name__ == "__main__":
    main()
