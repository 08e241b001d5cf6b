import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def data_set():
    def make(seed, n_rows=120):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(n_rows, 3))
        return X, (X[:, seed % 3] + rng.normal(size=n_rows) / 3 > 0).astype(int)

    return make


@pytest.fixture
def frame():
    rng, n = np.random.default_rng(0), 360
    frame = pd.DataFrame(
        {
            "region": rng.choice(["north", "south", "north!"], n),
            "year": rng.choice([2023, 2024], n),
            "age": np.where(rng.random(n) < 0.1, np.nan, rng.integers(18, 80, n)),
            "size": rng.normal(size=n).astype(np.float32),
            "kind": rng.choice(["a", "b", "c"], n),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 99, n), "D"),
        },
        index=rng.permutation(n),
    )
    signal = (frame["age"] > 50) ^ (frame["region"] == "south")
    frame["label"] = np.where(signal, "yes", "no")
    frame["amount"] = 3 * signal + frame["size"] + (frame["kind"] == "a")
    return frame
