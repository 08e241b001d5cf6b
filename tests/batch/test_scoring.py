"""A batch gives each row what its own model would, and has what a model has."""

import datetime as dt
import pickle

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from batches import KINDS, TIMES, assert_same, batch_of, each_alone

from rulemill import SR4FitClassifier, SR4FitRegressor, fit_many
from rulemill.batch import Fits, entries, result
from rulemill.cli import main
from rulemill.errors import FailedFitsWarning
from rulemill.model import file as model_file
from rulemill.review import diff

pytestmark = pytest.mark.filterwarnings("ignore:.*(no model|not seen|no gaps|few rows were)")


def command(*arguments):
    with pytest.raises(SystemExit, match="0"):
        main([*map(str, arguments)])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("is_saved", [False, True])
def test_every_kind_of_model_gives_its_own_answer_to_the_bit(kind, is_saved, tmp_path):
    (fits, frame), times = batch_of(kind), TIMES if kind == "survival" else None
    frame = pd.concat([frame] * 8).reset_index(drop=True)  # long enough to be dictionary-encoded
    expected = each_alone(fits, frame, frame.shop, times)
    if is_saved:
        fits.save(tmp_path / "fits.json")
        fits = Fits.load(tmp_path / "fits.json")
    found = pd.DataFrame({"prediction": fits.predict(frame)})
    if kind in ("binary", "classes", "card", "list"):
        found = found.join(fits.predict_proba(frame).add_prefix("p_"))
    if kind == "card":
        found["points"] = fits.points(frame)
    if kind == "survival":
        found[list(expected)[1:]] = fits.predict_survival(frame, times)
    pd.testing.assert_frame_equal(found, expected, check_dtype=False, check_exact=True)
    for other in (pl.from_pandas(frame), pickle.loads(pickle.dumps(frame))[:1]):
        copy = pickle.loads(pickle.dumps(fits))
        assert_same(
            pd.DataFrame({0: copy.predict(other)}),
            pd.DataFrame({0: found.prediction[: len(other)]}),
        )
    assert not len(fits.predict(frame[:0]))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_the_command_gives_the_same(kind, ending, tmp_path):
    (fits, frame), times = batch_of(kind), TIMES if kind == "survival" else None
    fits.save(saved := tmp_path / "fits.json")
    getattr(frame, f"to_{ending}")(rows := tmp_path / f"rows.{ending}", index=False)
    if ending == "csv" and "ratio" in frame:
        frame = frame.astype({"ratio": str}).astype({"ratio": float})
    options = [part for time in times or () for part in ("--times", time)]
    command("predict", saved, rows, "-o", tmp_path / "out.parquet", "--reasons", 2, *options)
    found, expected = pd.read_parquet(tmp_path / "out.parquet"), fits.reasons(frame, 2)
    assert_same(found.drop(columns=list(expected)), each_alone(fits, frame, frame.shop, times))
    assert found.reason_1.fillna("").tolist() == expected.reason_1.astype(str).fillna("").tolist()


def test_the_command_gives_its_columns_though_no_row_has_a_model(tmp_path):
    fits, frame = batch_of("classes")
    fits.save(saved := tmp_path / "fits.json")
    frame.assign(shop="other").to_csv(rows := tmp_path / "rows.csv", index=False)
    command("predict", saved, rows, "-o", tmp_path / "out.csv", "--reasons", 1)
    found = pd.read_csv(tmp_path / "out.csv")
    assert list(found) == ["prediction", "p_high", "p_low", "p_mid", "reason_1", "effect_1"]
    assert len(found) == len(frame) and found.isna().all(axis=None)


def many(n_groups, n_rows=40):
    rng = np.random.default_rng(2)
    frame = pd.DataFrame(rng.normal(size=(n_groups * n_rows, 2)), columns=["a", "b"])
    return frame.assign(g=frame.index % n_groups, y=frame.a + (frame.b > 0))


@pytest.mark.parametrize("place", ["file", "folder"])
def test_scoring_parses_a_few_models_however_many_there_are(place, tmp_path, monkeypatch):
    frame, parsed = many(80), []
    fits = fit_many(SR4FitRegressor(), frame, target="y", by="g", folder=tmp_path / "folder")
    fits.save(tmp_path / "file")
    expected = each_alone(fits, frame, frame.g)["prediction"]
    parse = Fits._model
    monkeypatch.setattr(Fits, "_model", lambda *given: parsed.append(1) or parse(*given))
    np.testing.assert_array_equal(Fits.load(tmp_path / place).predict(frame), expected)
    assert len(parsed) < 10
    # Another release may give the kernels their terms in another form.
    monkeypatch.setattr("rulemill._core.__version__", "99")
    np.testing.assert_array_equal(Fits.load(tmp_path / place).predict(frame), expected)
    assert len(parsed) > 80


@pytest.mark.parametrize("place", ["file", "folder"])
def test_a_loaded_batch_parses_a_model_once_and_none_to_save_it(place, tmp_path, monkeypatch):
    frame, parsed = many(6), []
    fits = fit_many(SR4FitRegressor(), frame, target="y", by="g", folder=tmp_path / "folder")
    fits.save(tmp_path / "file")
    expected, parse = fits.reasons(frame), model_file.from_record
    monkeypatch.setattr(model_file, "from_record", lambda own: parsed.append(1) or parse(own))
    loaded = Fits.load(tmp_path / place)
    loaded.save(tmp_path / "again")
    assert not parsed
    assert (tmp_path / "again").read_bytes() == (tmp_path / "file").read_bytes()
    for _ in range(2):
        pd.testing.assert_frame_equal(loaded.reasons(frame), expected)
        assert len(parsed) == 6
    monkeypatch.setattr(entries, "MOST_CACHED_PARTS", 0)
    loaded = Fits.load(tmp_path / place)
    assert loaded.models[0] is not loaded.models[0]


def test_a_model_is_warned_of_what_only_it_has_not_seen():
    frame = many(2, 200).assign(kind=np.resize([*"pqr"], 400))
    frame = frame.assign(y=frame.a + 3 * (frame.kind == "p"))
    frame.loc[(frame.g == 0) & (frame.kind == "q"), ["kind", "a"]] = "s", np.nan
    fits = fit_many(SR4FitRegressor(), frame, target="y", by="g")
    with pytest.warns(UserWarning) as caught:
        fits.predict(frame.assign(g=1, a=frame.a * 1000))
    said = " ".join(str(warning.message) for warning in caught)
    assert "such as 's'" in said and "'a' had no gaps" in said and "check its unit" in said
    assert len(caught) == 3


def test_records_are_rows():
    fits, frame = batch_of("rates")
    np.testing.assert_array_equal(fits.predict(frame.to_dict("records")), fits.predict(frame))


@pytest.mark.parametrize("kind", ["numbers", "classes", "list"])
def test_reviews_are_those_of_each_model(kind):
    fits, frame = batch_of(kind)
    frame = frame.set_axis(frame.index[::-1] * 2)
    reasons, shares, terms = fits.reasons(frame, 2), fits.explain(frame), fits.to_frame()
    drift = fits.drift(frame[:150], frame[150:], weight_now=np.arange(150))
    for key, model in fits.models.items():
        own = frame[frame.shop == key]
        assert_same(reasons.loc[own.index].astype(object), model.reasons(own, 2).astype(object))
        expected = model.explain(own)
        if kind == "list":
            assert shares.rule[own.index].tolist() == expected.rule.tolist()
        else:
            np.testing.assert_allclose(shares.loc[own.index].sum(axis=1), expected.sum(axis=1))
        assert terms[terms.key == key].support.tolist() == model.to_frame().support.tolist()
        is_own = (frame.shop == key).to_numpy()
        halves = frame[:150][is_own[:150]], frame[150:][is_own[150:]]
        alone = model.drift(*halves, weight_now=np.arange(150)[is_own[150:]])
        assert drift[drift.key == key].psi.tolist() == alone.psi.tolist()
    lacking = ~frame.shop.isin(fits.models)
    assert reasons[lacking].isna().all(axis=None) and shares[lacking].isna().all(axis=None)


def test_reasons_toward_a_class_that_some_groups_lack():
    fits, frame = batch_of("classes")
    lacking = [key for key, model in fits.models.items() if "low" not in model.classes]
    has_reason = fits.reasons(frame, 1, toward="low").reason_1.notna()
    assert lacking and has_reason.any() and not has_reason[frame.shop.isin(lacking)].any()
    with pytest.raises(ValueError, match="'lwo' is not a class"):
        fits.reasons(frame, toward="lwo")


def test_what_the_models_do_not_give_is_refused():
    fits, frame = batch_of("numbers")
    for call in (fits.points, fits.predict_proba, lambda X: fits.predict_survival(X, 1)):
        with pytest.raises(TypeError, match="SR4FitRegressor give no"):
            call(frame)


KEYS = {
    "month": lambda g: pd.period_range("2024-01", periods=3, freq="M")[g],
    "quarter": lambda g: pd.period_range("2024Q1", periods=3, freq="Q")[g],
    "duration": lambda g: pd.to_timedelta(g * 36, "h"),
    "time": lambda g: [dt.time(8 + own, 30) for own in g],
    "band": lambda g: pd.cut(g, 3),
    "band of dates": lambda g: pd.cut(pd.to_datetime(g, unit="D"), 3),
}


@pytest.mark.parametrize("kind", KEYS)
def test_pandas_keys_are_kept_saved_and_found_in_files(kind, tmp_path):
    plain = many(3)
    frame = plain.assign(g=KEYS[kind](plain.g))
    expected = fit_many(SR4FitRegressor(), plain, target="y", by="g").predict(plain)
    fit_many(SR4FitRegressor(), frame, target="y", by="g", folder=tmp_path / "out")
    fits = Fits.load(tmp_path / "out")
    assert list(fits.models) == frame.g[:3].tolist()
    np.testing.assert_array_equal(fits.predict(frame), expected)
    for ending in ["csv"] if "band" in kind else ["csv", "parquet"]:
        getattr(frame, f"to_{ending}")(rows := tmp_path / f"rows.{ending}", index=False)
        command("predict", tmp_path / "out", rows, "-o", tmp_path / "out.csv")
        np.testing.assert_allclose(pd.read_csv(tmp_path / "out.csv").prediction, expected)


def test_a_group_that_fails_gets_the_pooled_model_and_keeps_its_error(tmp_path, capsys):
    frame = many(4, 60)
    frame["y"] = (frame.y > 0.5) | (frame.g == 1)
    with pytest.warns(FailedFitsWarning, match="1 of 5"):
        fits = fit_many(SR4FitClassifier(), frame, target="y", by="g", pool_below=10)
    fits.save(tmp_path / "fits.json")
    for own in (fits, Fits.load(tmp_path / "fits.json")):
        row = own.summary().set_index("key").loc[1]
        assert (row.status, row.n_rows, own.pooled) == ("pooled", 60, [1])
        assert "only one class" in row.error == str(own.errors[1])
        rows = frame[frame.g == 1]
        np.testing.assert_array_equal(own.predict(rows), own.models[()].predict(rows))
    command("show", tmp_path / "fits.json")
    assert capsys.readouterr().out.count("only one class") == 1


def test_each_target_is_fitted_on_the_rows_that_have_it():
    frame = many(2, 150)
    frame = frame.assign(z=(-frame.y).mask(frame.index % 5 == 0).mask(frame.index > 200))
    with pytest.warns(UserWarning, match="'z' is missing in 140 rows"):
        fits = fit_many(SR4FitRegressor(), frame, target=["y", "z"], by="g")
    for (group, target), model in fits.models.items():
        rows = frame[frame.g == group].dropna(subset=target)
        assert model == SR4FitRegressor().fit(rows[["a", "b"]], rows[target]).model_


def test_a_run_on_some_groups_adds_to_a_folder(tmp_path):
    frame, options = many(4), {"target": "y", "by": "g", "folder": tmp_path, "pool_below": 5}
    first = dict(fit_many(SR4FitRegressor(), frame[frame.g < 3], **options).models)
    later = frame[frame.g >= 2].assign(y=-frame.y)
    fits = fit_many(SR4FitRegressor(), later, **options, append=True)
    expected = first | dict(fit_many(SR4FitRegressor(), later, target="y", by="g").models)
    assert dict(fits.models) == dict(Fits.load(tmp_path).models) == expected != first
    with pytest.raises(ValueError, match="same target="):
        fit_many(SR4FitRegressor(), later, **options | {"target": "a"}, append=True)
    with pytest.raises(ValueError, match="append needs folder"):
        fit_many(SR4FitRegressor(), later, target="y", by="g", append=True)


def test_a_job_is_sent_only_its_own_model_to_start_from(monkeypatch):
    frame = many(6)
    old = fit_many(SR4FitRegressor(), frame[frame.g > 0], target="y", by="g")
    estimator = SR4FitRegressor(start_from=old)
    expected = dict(fit_many(estimator, frame, target="y", by="g").models)
    monkeypatch.setattr(result.Fits, "__getstate__", lambda _: pytest.fail("the batch was copied"))
    with joblib.parallel_config("loky"):
        fits = fit_many(estimator, frame, target="y", by="g", n_jobs=2)
    assert dict(fits.models) == expected
    assert [own.start_from for own in fits.estimators.values()] == [None, *old.models.values()]
    assert estimator.start_from is old


def test_two_batches_are_compared_key_by_key():
    frame = many(4, 120).assign(y=lambda rows: np.where(rows.y > 0.5, "high", "low"))
    old = fit_many(SR4FitClassifier(), frame[frame.g < 3], target="y", by="g")
    new = fit_many(SR4FitClassifier(max_terms=1), frame[frame.g > 0], target="y", by="g")
    found = diff(old, new, frame)
    statuses = found.terms.groupby("key").status.agg(list)
    assert statuses[0] == ["dropped"] * len(old.models[0].terms) and statuses[3] == ["added"]
    alone = [diff(old.models[key], new.models[key], frame[frame.g == key]) for key in (1, 2)]
    assert [statuses[1], statuses[2]] == [own.terms.status.tolist() for own in alone]
    assert found.n_rows == 240 and found.n_flips == sum(own.n_flips for own in alone) > 0
    assert found.mean_change == pytest.approx(np.mean([own.mean_change for own in alone]))
    assert "== 3 ==\n  added" in str(found)


@pytest.mark.parametrize("by", [None, "g"])
@pytest.mark.filterwarnings("ignore:.*is missing in")
def test_the_commands_take_several_targets(by, tmp_path, capsys, monkeypatch):
    frame = many(2, 100).round(3)
    frame["z"] = (2 * frame.b).mask(frame.index % 3 == 0)
    monkeypatch.chdir(tmp_path)
    frame.to_csv("rows.csv", index=False)
    options = ["--folds", 0, "--folder", "out", *(["--by", by] if by else [])]
    command("fit", "rows.csv", "--target", "y", "--target", "z", *options)
    expected = fit_many(SR4FitRegressor(), frame, target=["y", "z"], by=by)
    command("predict", "out", "rows.csv", "--reasons", 1, "-o", "scores.csv")
    found = pd.read_csv("scores.csv")
    assert list(found)[3:] == ["z_prediction", "z_reason_1", "z_effect_1"]
    np.testing.assert_allclose(found[["y_prediction", "z_prediction"]], expected.predict(frame))
    alone = Fits.load("out").for_target("z")
    np.testing.assert_allclose(alone.predict(frame), found.z_prediction)

    command("drift", "out", "rows.csv", "rows.csv", "-o", "drift.csv")
    drift = pd.read_csv("drift.csv")
    assert drift.key.nunique() == len(expected.models) and not drift.psi.any()
    capsys.readouterr()
    command("drift", "out", "rows.csv", "rows.csv")
    assert "target = z" in capsys.readouterr().out
    command("diff", "out", "out", "rows.csv")
    assert capsys.readouterr().out.count("0 changed, 0 added, 0 dropped") == 2
    command("report", "out", "rows.csv", "--target", "z", "-o", "z.html")
    assert "Rules for z" in (tmp_path / "z.html").read_text()


def test_the_command_refuses_targets_of_two_tasks_and_appends(tmp_path, capsys):
    frame, rows = many(3).round(3), tmp_path / "rows.csv"
    frame.to_csv(rows, index=False)
    with pytest.raises(SystemExit, match="1"):
        main(["fit", str(rows), "--target", "y", "--target", "g"])
    assert "'g' looks like classes, and 'y' like numbers" in capsys.readouterr().err
    for part in (frame[frame.g < 2], frame[frame.g == 2]):
        part.to_csv(rows, index=False)
        command("fit", rows, "--target", "y", "--by", "g", "--folder", tmp_path / "out", "--append")
    assert list(Fits.load(tmp_path / "out").models) == [0, 1, 2]
