"""Scores, warnings, pooling and retraining for a frame's groups."""

import duckdb
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold, cross_val_predict
from tables import loans, patients, target_for

from rulemill import SR4FitClassifier, SR4FitRegressor, SR4FitSurvival, fit_many
from rulemill.batch import Fits


@pytest.fixture
def frame():
    X, score = loans(900)
    return X.assign(y=score, region=X.region.mask(X.index < 12, "tiny"))


def test_each_models_score_is_cross_validated_and_kept(frame, tmp_path):
    options = {"target": "y", "by": "owner", "cv": KFold(3)}
    fits = fit_many(SR4FitRegressor(), frame, **options)
    own = frame[frame.owner].drop(columns="owner")
    y = own.pop("y")
    with pytest.warns(UserWarning, match="not seen"):
        expected = r2_score(y, cross_val_predict(SR4FitRegressor(), own, y, cv=KFold(3)))
    summary = fits.summary().set_index("key")
    assert summary.at[True, "score"] == pytest.approx(expected)
    fits.save(tmp_path / "fits.json")
    for _ in range(2):
        again = fit_many(SR4FitRegressor(), frame, **options, folder=tmp_path / "out").summary()
    assert set(again["status"]) == {"reused"}
    for other in (again, Fits.load(tmp_path / "fits.json").summary()):
        assert other["score"].tolist() == summary["score"].tolist()


@pytest.mark.parametrize("place", ["memory", "file", "folder"])
def test_small_and_new_groups_get_the_pooled_model(frame, tmp_path, place):
    folder = tmp_path / "out" if place == "folder" else None
    fits = fit_many(SR4FitRegressor(), frame, target="y", by="region", pool_below=50, folder=folder)
    fits.save(tmp_path / "fits.json")
    fits = {"memory": fits, "file": Fits.load(tmp_path / "fits.json")}.get(place) or Fits.load(
        folder
    )
    pooled = SR4FitRegressor().fit(frame.drop(columns=["y", "region"]), frame.y).model_
    assert fits.pooled == ["tiny"]
    assert fits.models["tiny"] == fits.estimators["tiny"].model_ == pooled != fits.models["N"]
    assert fits.summary().set_index("key").at["tiny", "status"] == "pooled"
    frame.loc[:5, "region"] = "new"
    np.testing.assert_array_equal(fits.predict(frame)[:12], pooled.predict(frame[:12]))
    scored = duckdb.sql(fits.to_sql("frame")).df()
    np.testing.assert_allclose(scored["prediction"], fits.predict(frame))


@pytest.mark.parametrize("by", [["owner"], ["purpose", "band"], ["month"]])
@pytest.mark.filterwarnings("ignore:.*(no model|fits failed|not seen|no gaps)")
def test_the_sql_follows_each_rows_group(frame, by):
    frame["y"] = target_for("multiclass", frame.y).mask(frame.owner & (frame.y > 1), "mid")
    frame = frame.assign(band=frame.age // 50, month=frame.opened.dt.to_period("Y").dt.start_time)
    fits = fit_many(SR4FitClassifier(max_terms=3), frame[frame.purpose != "tv"], target="y", by=by)
    scored = duckdb.sql(fits.to_sql("frame")).df()
    assert scored["prediction"].fillna("").tolist() == [it or "" for it in fits.predict(frame)]
    np.testing.assert_allclose(scored.iloc[:, 1:], fits.predict_proba(frame), atol=1e-12)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_a_warning_names_its_groups_once(frame, n_jobs):
    frame["code"] = np.where(frame.region.isin(["N", "S"]), frame.index.map("id {}".format), "x")
    with pytest.warns(UserWarning, match=r"in '[NS]', '[NS]': .*'code'") as caught:
        fit_many(SR4FitRegressor(), frame[12:], target="y", by="region", n_jobs=n_jobs)
    assert len(caught) == 1


def test_each_group_starts_from_its_own_model(frame):
    old = fit_many(SR4FitRegressor(), frame[:720], target="y", by="owner")
    new = fit_many(SR4FitRegressor(start_from=old), frame[180:], target="y", by="owner")
    for key, before in old.models.items():
        own = frame[180:].loc[frame.owner == key].drop(columns="owner")
        alone = SR4FitRegressor(start_from=before).fit(own.drop(columns="y"), own.y)
        assert new.models[key] == alone.model_


def test_survival_by_group(tmp_path):
    X, y, _ = patients(900)
    frame = pd.concat([X, y.astype({"died": int})], axis=1)
    options = {"target": "days", "event": "died", "by": "stage", "cv": 3, "folder": tmp_path}
    fits = fit_many(SR4FitSurvival(), frame, **options)
    own = X.stage == "I"
    assert fits.models["I"] == SR4FitSurvival().fit(X[own].drop(columns="stage"), y[own]).model_
    assert set(fits.summary()["scoring"]) == {"concordance"}
    frame.loc[own.idxmax(), "died"] ^= 1
    statuses = fit_many(SR4FitSurvival(), frame, **options).summary()["status"]
    assert sorted(statuses) == ["fitted", "reused", "reused"]


def test_an_event_is_read_as_the_whole_frame_codes_it():
    X, y, _ = patients(600)
    frame = X.assign(days=y.days, status=np.where(y.died & (X.stage != "I"), 2, 1))
    options = {"target": "days", "event": "status", "by": "stage"}
    with pytest.raises(ValueError, match="holds '1' and '2'; set pos_label"):
        fit_many(SR4FitSurvival(), frame, **options)
    with pytest.warns(UserWarning, match="1 of 3 fits failed"):
        assert list(fit_many(SR4FitSurvival(pos_label=2), frame, **options).errors) == ["I"]
    frame.loc[y.died & (X.stage == "I"), "status"] = 3
    with pytest.raises(ValueError, match="competing risks"):
        fit_many(SR4FitSurvival(pos_label=2), frame, **options)


def test_an_ordered_target_keeps_its_order_in_each_group(frame):
    frame["y"] = pd.qcut(frame.y, 3, labels=["low", "mid", "high"])
    fits = fit_many(SR4FitClassifier(max_terms=2), frame, target="y", by="owner")
    own = frame[frame.owner].drop(columns="owner")
    assert (
        fits.models[True] == SR4FitClassifier(max_terms=2).fit(own.drop(columns="y"), own.y).model_
    )
