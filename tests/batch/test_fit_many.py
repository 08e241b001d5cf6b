import threading
import time
import weakref

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest

import rulemill
from rulemill import SR4FitClassifier, SR4FitRegressor, _core, fit_many
from rulemill.batch import jobs

NAMES = ["SR4FitClassifier", "SR4FitRegressor", "NeuroRuleClassifier"]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_each_result_equals_the_single_fit(data_set, name, n_jobs):
    estimator = getattr(rulemill, name)(random_state=3)
    data = {key: data_set(seed) for seed, key in enumerate("cab")}
    fits = fit_many(estimator, data, n_jobs=n_jobs)
    assert list(fits.estimators) == list(data)
    assert not hasattr(estimator, "model_")
    for key, (X, y) in data.items():
        assert fits.estimators[key].model_ == estimator.fit(X, y).model_
        assert fits.estimators[key].get_params() == estimator.get_params()


def test_worker_processes_give_the_same_models_and_warnings(frame):
    frame["name"] = [f"name {i}" for i in range(len(frame))]
    results = []
    for backend in ["loky", "threading"]:
        with joblib.parallel_config(backend), pytest.warns(UserWarning, match="'name'.*left out"):
            results.append(fit_many(SR4FitRegressor(), frame, target="amount", by="year", n_jobs=2))
    assert dict(results[0].models) == dict(results[1].models)


def test_a_random_generator_starts_afresh_for_each_fit(data_set):
    def estimator():
        return SR4FitClassifier(random_state=np.random.default_rng(1))

    fits = fit_many(estimator(), dict.fromkeys(range(3), data_set(0)))
    expected = estimator().fit(*data_set(0))
    for fitted in fits.estimators.values():
        assert fitted.model_ == expected.model_
        assert fitted.random_state.bit_generator.state == expected.random_state.bit_generator.state


@pytest.mark.parametrize("library", [pd.DataFrame, pl.from_pandas])
def test_each_group_equals_the_single_fit(frame, library):
    frame = frame.drop(columns="amount").assign(w=np.arange(len(frame)) % 3)
    by = ["region", "year"]
    fits = fit_many(SR4FitClassifier(), library(frame), target="label", by=by, sample_weight="w")
    assert len(fits.models) == 6
    for key, rows in frame.groupby(by):
        X = library(rows.drop(columns=[*by, "label", "w"]))
        assert fits.models[key] == SR4FitClassifier().fit(X, rows["label"], rows["w"]).model_


def test_several_targets_share_one_reading_and_are_not_inputs(frame, monkeypatch):
    frame = frame.drop(columns="label").assign(twice=2 * frame["amount"])
    readings, type_once = [], jobs.type_once
    monkeypatch.setattr(jobs, "type_once", lambda *a: readings.append(1) or type_once(*a))
    estimator = SR4FitRegressor(categorical_features=["year"])
    fits = fit_many(estimator, frame, target=["amount", "twice"])
    assert len(readings) == 1
    X, predicted = frame.drop(columns=["amount", "twice"]), fits.predict(frame)
    for target in ["amount", "twice"]:
        assert fits.models[target] == estimator.fit(X, frame[target]).model_
        assert predicted[target].tolist() == estimator.predict(X).tolist()


def test_groups_and_targets_make_tuple_keys(frame):
    fits = fit_many(SR4FitRegressor(), frame, target=["amount", "size"], by="year")
    assert set(fits.models) == {(y, t) for y in (2023, 2024) for t in ("amount", "size")}
    rows = frame["year"] == 2024
    expected = fits.models[2024, "size"].predict(frame[rows])
    assert fits.predict(frame)["size"][rows].tolist() == expected.tolist()


@pytest.mark.parametrize("declared", [False, True])
def test_a_group_knows_only_its_own_categories_and_missing_values(frame, declared):
    frame = frame.drop(columns="label").assign(w=1)
    south = frame["region"] == "south"
    frame.loc[south, "age"] = frame["age"].fillna(40)
    frame.loc[south, "day"] -= pd.Timedelta(days=4000)
    frame.loc[south & (frame["kind"] == "a"), "kind"] = "d"
    frame.loc[~south & (frame["kind"] == "b"), "kind"] = None
    frame.loc[south & (frame["kind"] == "b"), "w"] = 0
    frame["amount"] += 5 * (frame["kind"] == "d")
    frame["kind"] = frame["kind"].astype("category") if declared else frame["kind"]
    fits = fit_many(SR4FitRegressor(), frame, target="amount", by="region", sample_weight="w")
    for region, rows in frame.groupby("region"):
        X = rows.drop(columns=["region", "amount", "w"])
        assert fits.models[region] == SR4FitRegressor().fit(X, rows["amount"], rows["w"]).model_
    columns = {column.name: column for column in fits.models["south"].columns}
    assert columns["kind"].categories == ("c", "d")
    assert not columns["kind"].has_gaps and not columns["age"].has_gaps


def test_a_column_has_one_type_in_every_group(frame):
    sizes = np.resize(["S", "M", "L", "XL"], len(frame))
    halves = np.resize(["1.5", "2.5"], len(frame))
    frame["fit"] = np.where(frame["region"] == "south", halves, sizes)
    fits = fit_many(SR4FitRegressor(), frame, target="amount", by="region")
    assert fits.models["south"].columns[-1].kind == "category"


def test_names_that_recur_only_between_groups_are_left_out(frame):
    frame["person"] = "person_" + frame.groupby("year").cumcount().astype(str)
    with pytest.warns(UserWarning, match="in 202., 202.: column 'person' has a different text"):
        fit_many(SR4FitRegressor(), frame, target="amount", by="year")


def test_a_bad_cell_costs_only_its_group(frame):
    frame["rate"] = [f"{value:.2f}%" for value in frame["size"]]
    frame.loc[frame.index[frame["region"] == "south"][3], "rate"] = "ask Ann"
    with pytest.warns(UserWarning, match="1 of 3 fits failed"):
        fits = fit_many(SR4FitRegressor(), frame, target="amount", by="region")
    assert "ask Ann" in str(fits.errors["south"])


def test_an_interruption_waits_for_no_running_fit_and_starts_no_other(data_set):
    release, started, ended = threading.Event(), [], []

    class Slow(SR4FitClassifier):
        def fit(self, X, y):
            started.append(1)
            ended.append(release.wait(20))

    def stream():
        yield from ((seed, data_set(seed, 40)) for seed in range(3))
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fit_many(Slow(), stream(), n_jobs=2)
    assert not ended
    release.set()
    time.sleep(0.1)
    assert len(started) <= 2


def test_an_interruption_stops_the_pools_running_fits():
    X = np.random.default_rng(0).normal(size=(60_000, 40))
    y = np.sin(3 * X[:, :20] * X[:, 20:]).sum(axis=1)
    pool = _core.Pool(2)
    job = SR4FitRegressor(max_terms=300, stability=0)._prepare(X, y)
    for ticket in range(3):
        pool.submit(ticket, job.problem(), job.settings)
    pool.stop()
    outcomes = {}
    while len(outcomes) < 3:
        outcomes.update(pool.finished(0.1))
    assert all(isinstance(outcome, KeyboardInterrupt) for outcome in outcomes.values())


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_a_refusal_by_the_kernels_is_one_keys_error_in_words(n_jobs):
    X = np.random.default_rng(0).normal(size=(200, 2))
    y = X[:, 0] + np.sin(9 * X[:, 1]) * 3
    data = {"low": (X - 10, y), "usual": (X, y)}
    estimator = SR4FitRegressor(required_rules=["x0 > 0"])
    with pytest.warns(UserWarning, match="1 of 2 fits failed"):
        fits = fit_many(estimator, data, n_jobs=n_jobs)
    assert type(fits.errors["low"]) is ValueError
    assert "'x0 > 0' covers no rows" in str(fits.errors["low"])
    assert fits.models["usual"] == estimator.fit(X, y).model_


def test_a_fit_that_exits_stops_the_run(data_set):
    class Exiting(SR4FitClassifier):
        def fit(self, X, y):
            raise SystemExit

    with pytest.raises(SystemExit):
        fit_many(Exiting(), {seed: data_set(seed, 40) for seed in range(5)}, n_jobs=2)


def test_rows_without_a_group_are_a_group(frame):
    frame["year"] = frame["year"].where(frame["year"] == 2024)
    fits = fit_many(SR4FitRegressor(), frame, target="amount", by="year")
    assert set(fits.models) == {2024, None}
    assert fits.summary()["n_rows"].sum() == len(frame)
    assert np.isfinite(fits.predict(frame)).all()


def test_a_bad_data_set_costs_only_itself(data_set):
    X, y = data_set(0)
    data = {"one class": (X, y * 0), "good": (X, y), "short": (X, y[:5]), "no pair": None}
    with pytest.warns(UserWarning, match="3 of 4 fits failed") as caught:
        fits = fit_many(SR4FitClassifier(), data)
    assert len(caught) == 1
    assert list(fits.estimators) == ["good"]
    assert "only one class" in str(fits.errors["one class"])
    summary = fits.summary()
    assert summary["key"].tolist() == list(data)
    assert summary["status"].tolist() == ["failed", "fitted", "failed", "failed"]
    assert summary["n_terms"][1] == len(fits.models["good"].terms)


@pytest.mark.filterwarnings("ignore:.*fits failed")
def test_a_stream_is_not_kept_in_memory(data_set):
    seen, most_alive = [], 0

    def stream():
        nonlocal most_alive
        for seed in range(200):
            X, y = data_set(seed, 40)
            seen.append(weakref.ref(X))
            most_alive = max(most_alive, sum(ref() is not None for ref in seen))
            yield seed, (X, y * (seed % 2))

    fits = fit_many(SR4FitClassifier(), stream(), n_jobs=2)
    assert len(fits.models) == len(fits.errors) == 100
    assert most_alive < 20


def test_a_stream_that_breaks_is_not_taken_for_finished(data_set):
    def stream():
        yield from ((seed, data_set(seed, 40)) for seed in range(20))
        raise OSError("the source went away")

    with pytest.raises(OSError, match="went away"):
        fit_many(SR4FitClassifier(), stream(), n_jobs=2)


@pytest.mark.parametrize(("n_sets", "threads"), [(1, 4), (2, 2), (9, 1)])
def test_cores_are_shared_out(data_set, n_sets, threads):
    class Spy(SR4FitClassifier):
        def fit(self, X, y):
            super().fit(X, y).threads_ = self.n_jobs

    fits = fit_many(Spy(n_jobs=-1), {seed: data_set(seed) for seed in range(n_sets)}, n_jobs=4)
    assert {estimator.threads_ for estimator in fits.estimators.values()} == {threads}


def test_each_row_is_predicted_by_its_groups_model(frame):
    frame = frame.drop(columns="amount")
    frame.loc[(frame["region"] == "south") & (frame["kind"] == "a"), "label"] = "perhaps"
    fits = fit_many(SR4FitClassifier(), frame, target="label", by="region")
    new = frame.drop(columns="label")
    new.iloc[0, 0] = "west"
    with pytest.warns(UserWarning, match="no model, such as 'west'"):
        predicted, shares = fits.predict(new), fits.predict_proba(new)
    assert predicted[0] is None
    assert shares.iloc[0].isna().all()
    assert np.allclose(shares[1:].sum(axis=1), 1)
    for region, model in fits.models.items():
        rows = new["region"] == region
        assert predicted[rows].tolist() == model.predict(new[rows]).tolist()
        assert (shares.loc[rows, model.classes] == model.predict_proba(new[rows])).all(axis=None)


def test_the_progress_bar_is_on_standard_error(data_set, capsys):
    fit_many(SR4FitClassifier(), {0: data_set(0)})
    assert capsys.readouterr() == ("", "")
    fit_many(SR4FitClassifier(), {0: data_set(0)}, progress=True)
    assert "/1 " in capsys.readouterr().err


def test_wrong_calls_are_refused(frame, data_set):
    for data, arguments, cause in [
        (frame, {}, "with target="),
        (frame, {"by": "region"}, "need target="),
        (frame, {"target": "nope"}, "no column 'nope'"),
        (frame, {"target": frame["label"]}, "must name a column"),
        (frame, {"target": "label", "by": "label"}, "twice"),
        ([data_set(0)], {}, r"\(key, \(X, y\)\)"),
        ([(1, data_set(0))] * 2, {}, "two data sets have the key 1"),
        ({}, {"n_jobs": 0}, "n_jobs"),
    ]:
        with pytest.raises((TypeError, ValueError), match=cause):
            fit_many(SR4FitClassifier(), data, **arguments)
