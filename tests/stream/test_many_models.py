import warnings

import numpy as np
import pandas as pd
import pytest

from rulemill import SR4FitClassifier, SR4FitRegressor, Stream, fit_many
from rulemill.errors import RulemillWarning
from rulemill.stream import blocks

SMALL = SR4FitRegressor(max_terms=3)


@pytest.fixture
def branches(accounts, rng):
    frame, score = accounts(6000)
    frame["branch"] = rng.choice([f"b{number}" for number in range(14)], len(frame))
    return frame.assign(y=score * frame.branch.str.len() + rng.normal(size=len(frame)))


def printouts(fits):
    return {key: str(model) for key, model in fits.models.items()}


@pytest.mark.parametrize("layout", ["scattered", "sorted", "partitioned"])
def test_groups_get_the_models_of_the_frame(layout, branches, on_disk, monkeypatch):
    spilled, append = [], blocks.Spill.append
    monkeypatch.setattr(blocks.Spill, "append", lambda own, rows: spilled.append(append(own, rows)))
    frame = branches if layout == "scattered" else branches.sort_values("branch")
    stream = on_disk(
        frame, 2000, **({"partition_cols": "branch"} if layout == "partitioned" else {})
    )
    fits, expected = (fit_many(SMALL, own, target="y", by="branch") for own in (stream, frame))
    assert [*printouts(fits).items()] == [*printouts(expected).items()]
    assert bool(spilled) == (layout == "scattered")


def test_a_large_group_and_the_pool_are_fitted_as_streams(branches, on_disk):
    branches.loc[:2999, "branch"], branches.loc[5990:, "branch"] = "head office", None
    fits = fit_many(SMALL, on_disk(branches, 2000), target="y", by="branch", pool_below=50, cv=2)
    for key, rows in {(): branches, "head office": branches[:3000]}.items():
        alone = SMALL.fit(on_disk(rows.drop(columns="branch"), 2000), "y").model_
        assert str(fits.models[key]) == str(alone)
    assert [*fits.pooled] == [None]
    assert fits.summary()["n_rows"].max() == 6000


def test_keys_of_several_columns_and_spellings_keep_their_rows_together(branches, on_disk):
    branches.loc[3000:, "branch"] = branches.branch[3000:].where(
        branches.cards < 8, branches.branch + " "
    )
    frame = branches.assign(late=branches.cards > 4, z=-branches.y.where(branches.usage < 0.9))
    options = {"target": ["y", "z"], "by": ["branch", "late"]}
    with warnings.catch_warnings(action="ignore", category=RulemillWarning):
        fits, expected = (
            fit_many(SR4FitRegressor(max_terms=1), own, **options)
            for own in (on_disk(frame, 2000), frame)
        )
    assert len(fits.models) == 14 * 2 * 2
    assert printouts(fits) == printouts(expected)


def test_rows_without_an_outcome_are_counted_once(branches, on_disk):
    branches.loc[::10, "y"] = np.nan
    with pytest.warns(RulemillWarning) as caught:
        fits = fit_many(SMALL, on_disk(branches, 2000), target="y", by="branch")
    assert [str(own.message) for own in caught] == [
        "left out 600 of 6,000 rows, in which 'y' is missing"
    ]
    assert printouts(fits) == printouts(
        fit_many(SMALL, branches.dropna(subset="y"), target="y", by="branch")
    )


def test_a_folder_reuses_a_large_group_only_if_no_row_changed(branches, on_disk, tmp_path):
    branches["branch"] = np.arange(6000) // 3000
    options = {"target": "y", "by": "branch", "folder": tmp_path / "models"}
    fit_many(SMALL, on_disk(branches, 1000), **options)
    branches.loc[7, "y"] += 0.01
    fits = fit_many(SMALL, on_disk(branches, 1000), **options)
    assert fits.summary()["status"].tolist() == ["fitted", "reused"]


def test_temporary_files_are_removed(branches, tmp_path, monkeypatch):
    branches.round(3).to_csv(tmp_path / "rows.csv", index=False)
    monkeypatch.setattr("tempfile.tempdir", str(scratch := tmp_path / "scratch"))
    scratch.mkdir()
    fits = fit_many(
        SMALL, Stream(tmp_path / "rows.csv", rows_in_memory=2000), target="y", by="branch"
    )
    assert len(fits.models) == 14
    assert not [*scratch.iterdir()]


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    options = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    cluster = distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs=options,
    )
    with cluster, distributed.Client(cluster) as client:
        yield client


@pytest.fixture
def on_workers(client, tmp_path, monkeypatch):
    """Return a function that makes a Dask stream, whose rows this process cannot read."""
    import dask.dataframe as dd

    def spread(frame, edges):
        paths = [tmp_path / f"part{at}.parquet" for at in range(len(edges) - 1)]
        for path, start, end in zip(paths, edges, edges[1:], strict=False):
            frame[start:end].to_parquet(path, index=False)
        return Stream(dd.from_map(pd.read_parquet, paths, meta=frame[:0]), rows_in_memory=2000)

    def refuse(*_):
        raise AssertionError("a partition came to the client")

    monkeypatch.setattr("rulemill.stream.cluster._tables", refuse)
    return spread


def test_dask_workers_sum_one_model(branches, on_workers, on_disk):
    frame = branches.assign(y=branches.y > 1)
    estimator = SR4FitClassifier(max_terms=5)
    spread = on_workers(frame, [0, 0, *range(500, 6001, 500)])
    assert str(estimator.fit(spread, "y").model_) == str(
        estimator.fit(on_disk(frame, 2000), "y").model_
    )


@pytest.mark.parametrize("is_sorted", [False, True])
def test_dask_workers_fit_the_groups(is_sorted, branches, on_workers, on_disk, monkeypatch):
    import dask.dataframe as dd

    frame, edges = branches, [0, 2000, 2000, 6000]
    if is_sorted:
        frame = branches.sort_values("branch")
        edges = [0, *frame.branch.searchsorted(["b12", "b5"]), 6000]
        monkeypatch.setattr(dd.DataFrame, "shuffle", None)
    options = {"target": "y", "by": "branch", "pool_below": 10}
    expected = fit_many(SMALL, on_disk(frame, 2000), **options)
    fits = fit_many(SMALL, on_workers(frame, edges), **options)
    assert [*printouts(fits).items()] == [*printouts(expected).items()]
