import numpy as np
import pandas as pd
import pytest

from rulemill import Stream


@pytest.fixture
def accounts():
    """Return a function that makes a frame, and the score that drives its outcomes."""

    def make(n_rows=30_000, seed=0):
        rng = np.random.default_rng([seed, 1])  # not the stream of the `rng` fixture
        frame = pd.DataFrame(
            {
                "income": rng.normal(size=n_rows),
                "usage": rng.uniform(size=n_rows),
                "region": rng.choice(["east", "north", "south", "west"], n_rows),
                "cards": rng.integers(0, 10, n_rows),
                "rating": np.where(rng.random(n_rows) < 0.1, np.nan, rng.normal(size=n_rows)),
            }
        )
        joint = (frame.usage > 0.6) & (frame.region == "east")
        return frame, (0.7 * frame.income + joint + 0.5 * (frame.cards > 6)).to_numpy()

    return make


@pytest.fixture
def on_disk(tmp_path):
    """Return a function that saves a frame, as a stream that holds only some rows at a time."""

    def save(frame, rows_in_memory=6000, **options):
        path = tmp_path / f"{len([*tmp_path.iterdir()])}.parquet"
        frame.to_parquet(path, index=False, **options)
        return Stream(path, rows_in_memory=rows_in_memory)

    return save
