import datetime as dt
import errno
import pickle
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from rulemill import (
    NeuroRuleClassifier,
    ScorecardClassifier,
    SR4FitClassifier,
    SR4FitRegressor,
    fit_many,
    load,
)
from rulemill.batch import Fits

KEYS = ["../x", "a/b", "a-b", "A/B", "/etc/x", "", "..", "CON", "x" * 999, "\0", "é", "e\u0301"]
KEYS += [1, "1", 1.5, None, ("a", 1), dt.date(2024, 1, 1), Path("a/b"), np.int64(7)]


def statuses(fits):
    return fits.summary()["status"].tolist()


def test_any_keys_stay_inside_the_folder_and_distinct(data_set, tmp_path):
    data = {key: data_set(seed, 40) for seed, key in enumerate(KEYS)}
    fits = fit_many(SR4FitClassifier(), data, folder=tmp_path / "out")
    files = [Path(file) for file in fits.summary()["file"]]
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
    assert {file.parent for file in files} == {tmp_path / "out"}
    assert len({file.name.casefold() for file in files}) == len(KEYS)
    expected = dict(fit_many(SR4FitClassifier(), data).models)
    assert dict(zip(KEYS, map(load, files), strict=True)) == expected
    assert dict(Fits.load(tmp_path / "out").models) == expected


def test_a_key_that_cannot_be_saved_is_refused_before_its_fit(data_set, tmp_path):
    with pytest.raises(TypeError, match="cannot save the key"):
        fit_many(SR4FitClassifier(), {object(): data_set(0)}, folder=tmp_path)


@pytest.mark.filterwarnings("ignore:.*fits failed")
def test_a_saved_batch_comes_back(frame, tmp_path):
    frame.loc[frame["region"] == "north!", "amount"] = np.nan
    estimator = SR4FitRegressor(max_terms=4, categorical_features=["year"])
    fits = fit_many(estimator, frame, target="amount", by="region")
    fits.save(tmp_path / "all.json")
    loaded = Fits.load(tmp_path / "all.json")
    assert loaded.summary().equals(fits.summary())
    assert loaded.estimators["south"].get_params() == estimator.get_params()
    rest = frame[frame["region"] != "north!"]
    assert loaded.predict(rest).tolist() == fits.predict(rest).tolist()
    assert (loaded.estimators["south"].predict(rest) == fits.models["south"].predict(rest)).all()

    with pytest.raises(ValueError, match=r"many models.*Fits\.load"):
        load(tmp_path / "all.json")
    content = (tmp_path / "all.json").read_bytes()
    for damaged in [content[:-9], content.replace(b'"south"', b'"west"'), b"[" * 10**6]:
        (tmp_path / "all.json").write_bytes(damaged)
        with pytest.raises(ValueError, match="not a usable batch"):
            Fits.load(tmp_path / "all.json")


def test_only_what_is_unchanged_is_reused(data_set, tmp_path):
    data = {seed: data_set(seed) for seed in range(6)}
    first = fit_many(SR4FitClassifier(), data, folder=tmp_path)
    data[1][0][7, 2] += 1e-9
    data[2][1][0] ^= 1
    data[3] = (*data[3], np.arange(120.0))
    Path(first.summary()["file"][4]).write_text("{")
    Path(first.summary()["file"][5]).unlink()
    second = fit_many(SR4FitClassifier(n_jobs=2), data, folder=tmp_path)
    assert statuses(second) == ["reused"] + ["fitted"] * 5
    assert dict(second.models) == dict(fit_many(SR4FitClassifier(), data).models)
    second.models[1].save(second.summary()["file"][0])
    with pytest.raises(ValueError, match="changed since this run"):
        second.models[0]
    third = fit_many(SR4FitClassifier(max_terms=2), data, folder=tmp_path)
    assert statuses(third) == ["fitted"] * 6


@pytest.mark.parametrize("target", ["amount", ["amount", "size"]])
def test_a_change_to_one_group_refits_only_that_group(frame, tmp_path, target):
    def run(frame):
        fits = fit_many(SR4FitRegressor(), frame, target=target, by="year", folder=tmp_path)
        return fits.summary().query("status == 'fitted'")["key"].astype(str).str.contains("2024")

    assert not run(frame).all()
    frame.loc[frame.index[frame["year"] == 2024][0], "kind"] = "new"
    refitted = run(frame.reset_index(drop=True))
    assert len(refitted) > 0
    assert refitted.all()


KILLED_MIDWAY = """
import os, pickle, signal, sys
from rulemill import SR4FitClassifier, fit_many

def stream():
    for key, data_set in pickle.load(sys.stdin.buffer).items():
        if key == 5:
            os.kill(os.getpid(), signal.SIGKILL)
        yield key, data_set

fit_many(SR4FitClassifier(), stream(), folder=sys.argv[1], n_jobs=1)
"""


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs SIGKILL")
def test_a_rerun_resumes_after_a_kill(data_set, tmp_path):
    data = {seed: data_set(seed) for seed in range(8)}
    run = subprocess.run([sys.executable, "-c", KILLED_MIDWAY, tmp_path], input=pickle.dumps(data))
    assert run.returncode == -signal.SIGKILL
    with pytest.raises(ValueError, match="no finished run"):
        Fits.load(tmp_path)
    fits = fit_many(SR4FitClassifier(), data, folder=tmp_path)
    assert statuses(fits) == ["reused"] * 5 + ["fitted"] * 3
    assert dict(fits.models) == dict(fit_many(SR4FitClassifier(), data).models)


@pytest.fixture
def batches(data_set):
    """Two months of data for the same keys, which give other models."""
    return [{key: data_set(key + month) for key in range(5)} for month in (0, 1)]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def stopping(data, at):
    yield from list(data.items())[:at]
    raise KeyboardInterrupt


@pytest.mark.parametrize(
    ("estimator", "options", "cause"),
    [
        (SR4FitRegressor(loss="gama"), {}, "loss must be one of"),
        (SR4FitRegressor(power=1.2), {}, "power does nothing"),
        (SR4FitClassifier(max_terms=0), {}, "max_terms must be"),
        (SR4FitClassifier(threshold=1), {}, r"at most 0\.999999999, not 1$"),
        (ScorecardClassifier(pdo=-20), {}, "pdo must be"),
        (NeuroRuleClassifier(extraction="layers"), {}, "extraction must be"),
        (NeuroRuleClassifier(costs=(1, 2, 3)), {}, "costs must be"),
        (SR4FitClassifier(), {"cv": "five"}, "cv"),
        (SR4FitClassifier(), {"n_jobs": 0}, "n_jobs"),
    ],
)
def test_a_wrong_setting_is_refused_before_any_work(tmp_path, estimator, options, cause):
    with pytest.raises(ValueError, match=cause):
        fit_many(estimator, stopping({}, 0), folder=tmp_path / "out", **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.filterwarnings("ignore:.*fits failed")
@pytest.mark.parametrize("n_sets", [0, 5])
def test_a_run_that_fits_nothing_replaces_nothing(batches, tmp_path, n_sets):
    first = dict(fit_many(SR4FitClassifier(), batches[0], folder=tmp_path).models)
    before, data = contents(tmp_path), dict(list(batches[1].items())[:n_sets])
    with pytest.warns(UserWarning, match="keeps its last finished run"):
        fits = fit_many(SR4FitClassifier(monotone={"absent": 1}), data, folder=tmp_path)
    assert len(fits.errors) == n_sets
    assert contents(tmp_path) == before
    assert dict(Fits.load(tmp_path).models) == first


def test_a_stopped_run_leaves_the_last_one_and_its_claim_to_reuse(batches, tmp_path):
    first = dict(fit_many(SR4FitClassifier(), batches[0], folder=tmp_path).models)
    before = contents(tmp_path)
    with pytest.raises(KeyboardInterrupt):
        fit_many(SR4FitClassifier(), stopping(batches[1], 3), folder=tmp_path, n_jobs=1)
    assert dict(Fits.load(tmp_path).models) == first
    assert statuses(fit_many(SR4FitClassifier(), batches[0], folder=tmp_path)) == ["reused"] * 5
    assert contents(tmp_path) == before


def test_a_folder_that_retrains_from_itself_resumes(batches, tmp_path):
    def retrain(data):
        estimator = SR4FitClassifier(start_from=Fits.load(tmp_path))
        return fit_many(estimator, data, folder=tmp_path, n_jobs=1)

    first = fit_many(SR4FitClassifier(), batches[0], folder=tmp_path)
    files = first.summary()["file"].tolist()
    expected = dict(fit_many(SR4FitClassifier(start_from=first), batches[1]).models)
    with pytest.raises(KeyboardInterrupt):
        retrain(stopping(batches[1], 3))
    second = retrain(batches[1])
    assert statuses(second) == ["reused"] * 3 + ["fitted"] * 2
    assert second.summary()["file"].tolist() == files
    assert dict(enumerate(map(load, files))) == dict(Fits.load(tmp_path).models) == expected


def test_a_run_may_stop_at_any_rename(batches, tmp_path, monkeypatch):
    old, new = (dict(fit_many(SR4FitClassifier(), data).models) for data in batches)
    assert all(old[key] != new[key] for key in old)
    replace, found = Path.replace, []
    for n_allowed in range(16):  # five models, the index, and five stamps and models moved
        folder, allowed = tmp_path / str(n_allowed), iter(range(n_allowed))
        fit_many(SR4FitClassifier(), batches[0], folder=folder)

        def limited(source, target, allowed=allowed):
            if next(allowed, None) is None:
                raise KeyboardInterrupt
            return replace(source, target)

        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(Path, "replace", limited)
            fit_many(SR4FitClassifier(), batches[1], folder=folder, n_jobs=1)
        loaded = Fits.load(folder)
        found.append(dict(loaded.models))
        assert dict(enumerate(map(load, loaded.summary()["file"]))) == found[-1]
        resumed = fit_many(SR4FitClassifier(), batches[1], folder=folder)
        assert statuses(resumed).count("reused") == min(n_allowed, 5)
        assert dict(resumed.models) == new
    assert found == [old] * 6 + [new] * 10


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_a_full_disk_stops_the_run_at_once(batches, data_set, tmp_path, monkeypatch, n_jobs):
    first = dict(fit_many(SR4FitClassifier(), batches[0], folder=tmp_path).models)
    attempts = []

    def full(path, content):
        attempts.append(path)
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", full)
    data = {key: data_set(key + 1) for key in range(200)}
    with pytest.raises(OSError, match="No space left") as raised:
        fit_many(SR4FitClassifier(), data, folder=tmp_path, n_jobs=n_jobs)
    assert (raised.value.errno, raised.value.filename) == (errno.ENOSPC, str(tmp_path))
    assert len(attempts) < 20
    assert dict(Fits.load(tmp_path).models) == first


def test_a_new_order_of_the_classes_is_fitted_again(data_set, tmp_path):
    X, _ = data_set(0)
    grades = pd.Series(np.select([X[:, 0] < -0.4, X[:, 0] < 0.4], ["low", "mid"], "high"))
    found = []
    for order in (["low", "mid", "high"], ["high", "mid", "low"], ["high", "mid", "low"]):
        y = grades.astype(pd.CategoricalDtype(order, ordered=True))
        found += statuses(fit_many(SR4FitClassifier(), {0: (X, y)}, folder=tmp_path))
    assert found == ["fitted", "fitted", "reused"]
