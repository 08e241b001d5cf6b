"""One statement or graph gives each row the answer of its own model."""

import datetime as dt
import warnings
from dataclasses import replace

import numpy as np
import onnx
import pandas as pd
import pytest
import sqlglot
from batches import KINDS, TIMES, assert_same, batch_of, each_alone
from export.conftest import DIALECTS, database
from export.engines import run_onnx
from review.handmade import additive, cuts_at, make_frame, make_model

from rulemill import SR4FitClassifier, SR4FitRegressor, fit_many
from rulemill.batch import Fits
from rulemill.batch.entries import Entry, Settings
from rulemill.batch.jobs import Layout
from rulemill.model.file import to_json


@pytest.fixture(params=[*DIALECTS, "onnx"])
def run(request, tmp_path):
    """Return a function that exports a batch, and scores a frame in an engine."""

    def run(fits, frame, times=None):
        if request.param == "onnx":
            return run_onnx(fits, frame, tmp_path / "batch.onnx", times)
        sql = fits.to_sql("t", request.param, keep="row", times=times)
        found = database(request.param, request)(frame.assign(row=range(len(frame))), sql)
        return found.sort_values("row").drop(columns="row")

    run.engine = request.param
    return run


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_model(run, kind):
    (fits, frame), times = batch_of(kind), TIMES if kind == "survival" else None
    assert_same(run(fits, frame, times), each_alone(fits, frame, frame.shop, times))


def shops(n_groups, n_rows=30, seed=0):
    rng = np.random.default_rng(seed)
    n = n_groups * n_rows
    frame = pd.DataFrame(rng.normal(size=(n, 2)).round(2), columns=["a", "lookup_3"])
    frame["g"], frame["kind"] = np.arange(n) % n_groups, rng.choice([*"pqrs"], n)
    favourite = np.array([*"pqrs"])[frame.g % 4]
    frame["y"] = np.where(frame.g % 3, frame.a, 2 * (frame.lookup_3 > 0)) + rng.normal(size=n) / 9
    return frame.assign(y=frame.y + 3 * (frame.kind == favourite))


KEYS = {
    "text": lambda g: pd.DataFrame({"g": g.map("Shop {}'s".format).mask(g == 3)}),
    "fraction": lambda g: pd.DataFrame({"g": g / 8}),
    "day": lambda g: pd.DataFrame({"g": pd.Timestamp("2024-01-01") + pd.to_timedelta(g, "D")}),
    "pair": lambda g: pd.DataFrame({"g": g // 2 * 10**10, "h": g % 2 == 0}),
}


@pytest.mark.parametrize("kind", KEYS)
def test_keys_that_are_too_many_to_try_one_by_one(run, kind):
    frame = shops(120)
    keys = KEYS[kind](frame.g)
    frame = frame.assign(**keys)
    seen = frame[frame.index % 120 > 2]
    fits = fit_many(SR4FitRegressor(max_terms=3), seen, target="y", by=[*keys], pool_below=5)
    frame = frame[:480].copy()
    if kind == "text":
        frame.loc[::5, "g"] = frame.g.str.upper()
    with warnings.catch_warnings(action="ignore"):
        assert_same(run(fits, frame), pd.DataFrame({"prediction": fits.predict(frame)}))


@pytest.mark.parametrize("by", [None, "g"])
@pytest.mark.filterwarnings("ignore:.*(is missing in|fits failed|no model)")
def test_each_target_has_its_outputs(run, by):
    frame = shops(3, 80)
    frame = frame.assign(
        y=np.where(frame.y > 1, "yes", "no"), z=np.where(frame.a > 0, "up", "down")
    )
    frame["z"] = frame.z.mask((frame.g == 1) | (frame.index % 5 == 0))
    fits = fit_many(SR4FitClassifier(max_terms=2), frame, target=["y", "z"], by=by)
    expected = {}
    for name in "yz":
        expected[f"{name}_prediction"] = fits.predict(frame)[name]
        expected |= fits.predict_proba(frame, target=name).add_prefix(f"{name}_p_")
    assert_same(run(fits, frame), pd.DataFrame(expected))


@pytest.mark.parametrize("run", ["duckdb", "onnx"], indirect=True)
@pytest.mark.parametrize("kind", ["month", "duration", "band"])
def test_pandas_keys_as_a_table_stores_them(run, kind):
    frame = shops(3, 40)
    month = pd.period_range("2024-01", periods=3, freq="M")[frame.g]
    band, days = pd.cut(frame.g, 3), frame.g * dt.timedelta(1.5)
    key, stored = {
        "month": (month, month.start_time),
        "duration": (days, days),
        "band": (band, band.astype(str)),
    }[kind]
    fits = fit_many(SR4FitRegressor(), frame.assign(g=key), target="y", by="g")
    expected = pd.DataFrame({"prediction": fits.predict(frame.assign(g=key))})
    assert_same(run(fits, frame.assign(g=stored)), expected)


@pytest.mark.parametrize("run", ["duckdb", "onnx"], indirect=True)
def test_models_that_spell_a_category_in_other_ways(run):
    frame, parts = shops(3, 80), []
    spellings = [{"p": "Aa", "q": "aa"}, {"q": "aa"}, {"r": "AA"}]
    for group, spelled in enumerate(spellings):
        rows = frame[frame.g == group].replace({"kind": spelled})
        parts.append(fit_many(SR4FitRegressor(), rows, target="y", by="g"))
    fits = parts[0] | parts[1] | parts[2]
    frame["kind"] = np.resize(["Aa", "aa", "AA", "p", "q", "R", None], len(frame))
    expected = each_alone(fits, frame, frame.g)
    assert_same(run(fits, frame), expected)
    with warnings.catch_warnings(action="ignore"):
        np.testing.assert_array_equal(fits.predict(frame), expected["prediction"])


@pytest.mark.parametrize("run", ["duckdb", "onnx"], indirect=True)
def test_keys_that_are_blank_or_differ_only_in_case(run):
    frame = shops(4, 40)
    frame["g"] = frame.g.map(dict(enumerate(["", "a", "A", "007"])))
    fits = fit_many(SR4FitRegressor(), frame, target="y", by="g")
    assert len(fits.models) == 4
    assert_same(run(fits, frame), each_alone(fits, frame, frame.g))


def test_survival_is_given_to_a_time_that_no_order_of_the_groups_changes():
    fits, _ = batch_of("survival")
    horizons = sorted(model.horizon for model in fits.models.values())
    assert horizons[0] < horizons[-1]
    backwards = type(fits)(dict(reversed(fits._given.items())), fits.layout, fits._settings, None)
    with warnings.catch_warnings(action="ignore"):
        for own in (fits, backwards):
            assert list(own.lower().outputs) == ["prediction", f"survival_{horizons[1]:g}"]


def test_more_groups_add_only_constants(tmp_path):
    sizes = []
    for n_groups in (150, 600):
        fits = fit_many(SR4FitRegressor(max_terms=3), shops(n_groups), target="y", by="g")
        fits.export(tmp_path / "batch.onnx")
        sql = fits.to_sql()
        sizes.append([len(onnx.load(tmp_path / "batch.onnx").graph.node), sql.count("CASE")])
    assert (np.divide(*sizes[::-1]) < 2).all()


@pytest.mark.parametrize("dialect", ["duckdb", "postgres"])
def test_a_join_leaves_the_rows_in_their_order(run_sql, dialect):
    frame = shops(200)
    fits = fit_many(SR4FitRegressor(max_terms=2), frame, target="y", by="g")
    few = frame.sample(20, random_state=0)
    found = run_sql(few, fits.to_sql("t", dialect))
    np.testing.assert_allclose(found["prediction"], fits.predict(few))


def handmade(models):
    """Return a batch by ``g`` of models that no search would find."""
    entries = {key: Entry(1, 0, to_json(model)) for key, model in enumerate(models)}
    return Fits(entries, Layout(("g",), ("y",)), Settings("SR4FitClassifier", {}), None)


@pytest.mark.parametrize("kinds", [("identity", "log"), ("logit", "softmax", "one-vs-rest")])
@pytest.mark.filterwarnings("ignore:.*(no model|not seen|no gaps)")
def test_models_of_other_links_whose_scores_overflow(run, kinds):
    frame = make_frame(seed=2).astype({"grade": float})
    models = [make_model(kind, scale=scale) for kind in kinds for scale in (1, 600)]
    fits = handmade([*models, replace(models[0], terms=())])
    frame["g"] = np.arange(len(frame)) % (len(models) + 2)
    expected = each_alone(fits, frame, frame.g)
    assert_same(pd.DataFrame({"prediction": fits.predict(frame)}), expected[["prediction"]])
    if run.engine == "mysql":  # It has no infinity.
        expected = expected.replace(np.inf, np.finfo(float).max)
    assert_same(run(fits, frame), expected)


@pytest.mark.parametrize("run", ["sqlite", "postgres"], indirect=True)
def test_more_constants_than_a_select_may_have_columns(run):
    rng, frame = np.random.default_rng(0), pd.DataFrame({"x": np.arange(30.0)})
    models = [additive(frame, cuts_at(np.sort(rng.random(1100)) * 30)) for _ in range(2)]
    terms = tuple(replace(term, weights=(rng.random(),)) for term in models[0].terms)
    fits = handmade([replace(models[0], terms=terms), models[1]])
    frame["g"] = frame.index % 2
    assert_same(run(fits, frame), each_alone(fits, frame, frame.g))


@pytest.mark.parametrize("dialect", ["bigquery", "snowflake", "trino"])
def test_a_dialect_that_is_not_run_still_parses(dialect):
    fits, _ = batch_of("numbers")
    assert sqlglot.parse_one(fits.to_sql(dialect=dialect), dialect).named_selects == ["prediction"]
