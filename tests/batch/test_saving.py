import datetime as dt
import pickle
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from rulemill import SR4FitClassifier, SR4FitRegressor, fit_many, load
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
