import datetime as dt
import sqlite3
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import sqlglot
from hypothesis import given, settings
from hypothesis import strategies as st
from review.handmade import HOSTILE, KINDS, NEW_YEAR, QUOTED, make_frame, make_model
from tables import patients, trips

from rulemill import NeuroRuleClassifier, SR4FitRegressor, SR4FitSurvival
from rulemill.model import Condition, LinearTerm, RuleEnsemble, RuleTerm
from rulemill.model.base import output_names
from rulemill.table import read_table
from rulemill.table.dates import from_datetime


@pytest.fixture
def check(dialect, run_sql):
    """Return a function that asserts that SQL on a frame, or its `stored` form, equals predict."""

    def check(model, frame, stored=None):
        result = run_sql(frame if stored is None else stored, model.to_sql("t", dialect))
        assert list(result) == output_names(model.classes)
        with warnings.catch_warnings(action="ignore"):
            expected = model.predict(frame)
            if model.classes is None:
                if dialect == "mysql":  # It has no infinity.
                    expected = np.nan_to_num(expected)
                np.testing.assert_allclose(result["prediction"], expected, 1e-12, 1e-12)
            else:
                assert result["prediction"].tolist() == expected.tolist()
                shares = model.predict_proba(frame)
                np.testing.assert_allclose(result.iloc[:, 1:].to_numpy(), shares, 0, 1e-12)

    return check


def additive(frame, tests=(), linear=()):
    """Return a model with a rule for each test of the first column, and maybe a linear term."""
    columns = read_table(frame).columns
    rules = [(Condition(columns[0], *test),) for test in tests]
    terms = [RuleTerm(rule, 0.5, (1.0 + at,), (0.0,)) for at, rule in enumerate(rules)]
    terms += [LinearTerm(columns[0], -1e300, 1e300, 0.0, (weight,), 0.0, 1.0) for weight in linear]
    fields = {"named": True, "target": "y", "classes": None, "link": "identity"}
    return RuleEnsemble(**fields, columns=columns, intercept=(0.0,), terms=tuple(terms))


def cuts_at(values):
    return [("<=", float(value), False) for value in values]


@pytest.mark.parametrize("kind", KINDS)
def test_every_link_on_gaps_cuts_dates_and_unseen_categories(check, kind):
    frame = make_frame(seed=5).astype({"grade": float})
    frame.loc[:30, QUOTED] = "unseen"
    frame.loc[20:60, "grade"] = 9
    frame.loc[50:90, "income"] = 30.1
    frame.loc[80:99, "years"] = 0.0
    frame["age"] = frame["age"].astype("Int64").mask(frame.index % 17 == 0)
    check(make_model(kind), frame)


@pytest.mark.parametrize("kind", ["log", "logit", "softmax", "one-vs-rest"])
def test_scores_that_overflow_and_underflow(check, kind):
    frame = make_frame()
    frame["years"] = np.resize([1e-200, 1.0, 1e200], len(frame))
    model = make_model(kind, scale=600)
    assert np.abs(model.scores(frame)).max() > 1000
    for shift in (0, -5000):
        moved = replace(model, intercept=tuple(start + shift for start in model.intercept))
        check(moved, frame)
        if kind == "log":
            check(replace(moved, exposure=None), frame)


def test_limits_and_a_first_positive_class(check):
    frame = make_frame()
    check(replace(make_model("logit"), positive=0), frame)
    for model in (make_model("identity"), replace(make_model("log"), exposure=None)):
        floor, ceiling = np.quantile(model.predict(frame), [0.3, 0.7]).tolist()
        held = replace(model, floor=floor, ceiling=ceiling)
        assert np.ptp(held.predict(frame)) == ceiling - floor
        check(held, frame)


@pytest.mark.parametrize("kind", ["identity", "log", "logit"])
def test_an_offset_is_added_and_a_missing_one_gives_null(check, dialect, run_sql, kind):
    frame = make_frame()
    model = replace(make_model(kind), exposure=None, offset="years", positive=int(kind != "logit"))
    check(model, frame)
    assert run_sql(frame.assign(years=np.nan), model.to_sql("t", dialect)).isna().all(axis=None)


def test_survival_at_the_horizon_and_at_other_times(dialect, run_sql):
    X, y, _ = patients(500)
    model = SR4FitSurvival(horizon=365).fit(X, y).model_
    assert list(run_sql(X, model.to_sql("t", dialect))) == ["prediction", "survival_365"]
    result = run_sql(X, model.to_sql("t", dialect, times=[0, 30.5, 1000]))
    expected = np.column_stack([model.predict(X), model.predict_survival(X, [0, 30.5, 1000])])
    np.testing.assert_allclose(result.to_numpy(float), expected, 0, 1e-12)


@pytest.mark.parametrize("positive", [0, 1])
def test_a_threshold_on_a_rows_very_probability(check, positive):
    frame = make_frame()
    for model in (
        replace(make_model(kind, ["bad", "good"]), positive=positive) for kind in ("logit", "list")
    ):
        check(model.with_threshold(float(model.predict_proba(frame)[3, positive])), frame)


def test_a_float32_exposure(check):
    frame, model = make_frame().astype({"years": np.float32}), make_model("log")
    check(replace(model, columns=read_table(frame).columns), frame)


def test_a_missing_or_negative_exposure_gives_null(dialect, run_sql):
    frame = make_frame(4).assign(years=[np.nan, np.nan, -1.0, 2.0])
    result = run_sql(frame, make_model("log").to_sql("t", dialect))
    assert result["prediction"].isna().tolist() == [True, True, True, False]


@pytest.mark.parametrize(
    "classes",
    [[False, True], [-1, 2**60 + 1], [2.0, 7.0], HOSTILE[:2], np.array([0, 10**9], "M8[s]")],
    ids=["bool", "int", "float", "text", "date"],
)
def test_labels_keep_their_type(dialect, run_sql, classes):
    frame = make_frame(60)
    for kind in ("logit", "list"):
        model = make_model(kind, classes)
        labels = run_sql(frame, model.to_sql("t", dialect))["prediction"]
        expected = pd.Series(model.predict(frame))
        if dialect in ("sqlite", "mysql"):  # They have no booleans, and SQLite has no dates.
            labels = labels.astype(expected.dtype)
        if dialect == "clickhouse" and expected.dtype.kind == "M":  # Each has a zone.
            labels = labels.dt.tz_localize(None)
        assert labels.dtype.kind == expected.dtype.kind
        assert labels.tolist() == expected.tolist()


@pytest.mark.parametrize("kind", KINDS)
def test_no_terms_and_tied_scores(check, kind):
    model = replace(make_model(kind), terms=())
    if kind != "list":
        model = replace(model, intercept=(0.0,) * len(model.intercept))
    check(model, make_frame(5))


def test_doubles_on_and_beside_cuts(check):
    rng = np.random.default_rng(0)
    # SQLite 3.40 reads the first three a bit off.
    cuts = [
        0.002877,
        0.005754,
        0.011227,
        0.0,
        1.6,
        -0.7,
        -5e-324,
        1e-30,
        1e300,
        *rng.normal(size=60),
    ]
    values = [*cuts, *np.nextafter(cuts, np.inf), *np.nextafter(cuts, -np.inf), np.float32(1.6)]
    frame = pd.DataFrame({"x": np.array(values, float)})
    check(additive(frame, cuts_at(cuts)), frame)
    check(additive(frame, linear=[0.01]), frame)


def test_float32_counts_as_it_prints(check, dialect):
    rng = np.random.default_rng(0)
    cuts = [1.6, 0.7, 0.69999999, 1.60000001, -0.1, 3.4e10, 1e-20, *rng.normal(size=40).round(3)]
    singles = np.array(cuts, np.float32)
    frame = pd.DataFrame(
        {"x": np.concatenate([np.nextafter(singles, to) for to in (-1e30, singles, 1e30)])}
    )
    doubles = frame.astype(str).astype(float)
    model = additive(frame, cuts_at(cuts))
    check(model, frame)
    check(model, frame, stored=frame.astype(float))
    check(model, doubles)
    if dialect in ("duckdb", "postgres"):
        check(additive(doubles, cuts_at(cuts)), frame)


def test_linear_terms_read_float32_exactly(check):
    rng = np.random.default_rng(0)
    spread = rng.normal(size=3000) * 10.0 ** rng.choice([*range(-3, 5), *range(9, 20)], 3000)
    frame = pd.DataFrame({"x": np.array([0, 1, 0.001, *spread], np.float32)})
    check(additive(frame, linear=[0.5]), frame)


def test_integers_that_doubles_cannot_hold(check):
    frame = pd.DataFrame({"x": [2**24 + 1, 2**53, 2**53 + 1, 2**60 - 1, 2**60 + 1, 2**63 - 1]})
    check(additive(frame, cuts_at([2**24, 2**53, 2**60]), linear=[3.0]), frame)
    model = additive(frame.astype("category"), [("in", (2**53 + 1, 2**60 - 1), False)])
    check(model, frame)


def test_days_and_nanoseconds(check, dialect):
    days = pd.DataFrame({"x": [NEW_YEAR.date() + dt.timedelta(step) for step in (-1, 0, 1)]})
    cuts = cuts_at([from_datetime(NEW_YEAR), from_datetime(NEW_YEAR) + 1e6])
    check(additive(days, cuts), days)
    if dialect not in ("postgres", "mysql"):  # They keep microseconds.
        steps = pd.to_timedelta([-1, 0, 1, 999_999_999, 10**9 + 1], "ns")
        moments = pd.DataFrame({"x": NEW_YEAR + steps})
        check(additive(moments, cuts), moments)


def test_birth_dates_and_the_calendars_last_day(check):
    days = pd.DataFrame(
        {"x": np.array(["1935-05-01", "1960-01-01", "1960-01-02", "9999-12-31"], "M8[us]")}
    )
    check(additive(days, cuts_at([from_datetime(dt.datetime(1960, 1, 1))])), days)


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_dates_as_categories(check, zone):
    frame = pd.DataFrame({"x": pd.date_range("2024-01-01", periods=4, freq="12h", tz=zone)})
    model = additive(frame.astype("category"))
    known = model.columns[0].categories
    check(additive(frame.astype("category"), [("in", known[:2], False)]), frame)


def test_categories_keep_their_case_and_their_other_spellings(check):
    frame = pd.DataFrame(
        {"x": ["Aa", "aa", "AA", " Aa ", "a b", "a b", "a  b", "é", "e", "", None]}
    )
    check(additive(frame, [("in", ("Aa", "a b", "e"), False), ("not in", ("aa",), False)]), frame)


def test_a_code_that_is_stored_as_a_number(check):
    frame = pd.DataFrame({"x": ["0042", "0310", "5120"]})
    check(additive(frame, [("in", ("0042", "5120"), False)]), frame.astype(int))


def test_float32_categories(check):
    frame = pd.DataFrame({"x": np.float32([0.7, 1.6, 2.5])})
    model = additive(frame.astype("category"), [("in", (0.7, 2.5), False)])
    for stored in (frame, frame.astype(float), frame.astype(str).astype(float)):
        check(model, stored)


def test_infinity_lies_beyond_every_cut(check, dialect):
    if dialect == "mysql":
        pytest.skip("it cannot store infinity")
    frame = pd.DataFrame({"x": [-np.inf, -1.0, 1.0, np.inf]})
    check(additive(frame, cuts_at([-1e300, 0, 1e300]), linear=[1e-300]), frame)


def test_durations(check, dialect):
    frame = pd.DataFrame({"x": pd.to_timedelta([360, 361, 7200, 9000, 90_000, None], "s")})
    model = additive(frame, cuts_at([0.1, 2, 24]), linear=[2.0])
    if dialect in ("sqlite", "clickhouse"):
        with pytest.raises(ValueError, match="has no durations"):
            model.to_sql("t", dialect)
    else:
        check(model, frame)


def test_export_writes_the_statement(tmp_path):
    model = make_model("logit")
    model.export(tmp_path / "model.sql")
    assert (tmp_path / "model.sql").read_text("utf-8") == model.to_sql() + "\n"
    with pytest.raises(ValueError, match=r"must end in \.sql"):
        model.export(tmp_path / "model.txt")


def test_other_ways_to_store_a_column(check, dialect):
    frame = make_frame()
    for owner in (frame["owner"].astype(float), frame["owner"].astype("Int64")):
        check(make_model("logit"), frame, stored=frame.assign(owner=owner))
    check(make_model("logit"), frame, stored=frame.astype({QUOTED: "category"}))
    if dialect == "sqlite":
        imported = frame.astype(str).fillna("").assign(**frame[[QUOTED, "ratio"]])
        check(make_model("logit"), frame, stored=imported)


def test_many_terms_and_many_classes(check):
    frame = pd.DataFrame({"x": np.arange(0, 1100, 25)})
    check(additive(frame, cuts_at(range(1100))), frame)
    model = make_model("softmax", np.arange(200))
    check(replace(model, terms=model.terms[-2:]), make_frame(10))


def test_any_text_stays_text(check):
    texts = st.text(st.sampled_from("'\"\\;-/*%:$?`[]{}\n\r\t aé税"), min_size=1, max_size=8)

    @settings(max_examples=15)
    @given(texts, st.lists(texts, min_size=3, max_size=3))
    def holds(name, middles):
        name, categories = f"<{name}>", [f"{at}_{text}_" for at, text in enumerate(middles)]
        frame = pd.DataFrame({name: categories})
        check(
            additive(frame, [("in", (categories[0],), False), ("not in", (categories[1],), False)]),
            frame,
        )

    holds()


def test_kept_and_renamed_columns(dialect, run_sql):
    frame, model = make_frame(20), make_model("logit")
    stored = frame.rename(columns={"age": "score"}).assign(prediction=range(20))
    sql = model.to_sql("t", dialect, keep=["prediction", "score"], columns={"age": "score"})
    result = run_sql(stored, sql)
    assert list(result) == ["prediction_2", "score", "prediction", "p_bad", "p_good"]
    assert result["score"].tolist() == frame["age"].tolist()
    np.testing.assert_allclose(result["p_good"], model.predict_proba(frame)[:, 1])


def test_table_names_are_quoted_and_a_lost_column_is_an_error():
    frame = pd.DataFrame({"x": [1.0, 3.0]})
    model = additive(frame, cuts_at([2]))
    database = sqlite3.connect(":memory:")
    for stored, given_as in [(QUOTED, QUOTED), ("t", "main.t"), ("a.b", ["a.b"])]:
        frame.to_sql(stored, database)
        assert database.execute(model.to_sql(given_as, "sqlite")).fetchall() == [(1,), (0,)]
    with pytest.raises(sqlite3.OperationalError, match="no such column"):
        database.execute(model.to_sql("t", "sqlite", columns={"x": "gone"}))
    database.close()


@pytest.mark.parametrize("other", ["bigquery", "snowflake", "spark", "trino"])
def test_other_dialects_are_marked_as_not_run(other):
    sql = make_model("softmax").to_sql("t", other)
    assert sql.startswith("-- Not run")
    (statement,) = sqlglot.parse(sql, other)
    assert statement.named_selects == output_names(make_model("softmax").classes)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dialect": "excel"}, "dialect must be"),
        *(({"dialect": name}, f"no SQL for {name}") for name in ("oracle", "tsql", "redshift")),
        ({"table": ""}, "table must be"),
        ({"table": "a\0"}, "NUL"),
        ({"columns": {"height": "h"}}, "'height'"),
        ({"columns": {"region": "AGE"}}, "only in case"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        make_model("logit").to_sql(**options)


@pytest.mark.parametrize("zone", [None, "UTC", "America/New_York", "Australia/Adelaide"])
def test_orders_codes_and_calendars(check, zone):
    X, score = trips(2500)
    if zone:
        X["departs"] = X.departs.dt.tz_localize(zone, ambiguous="NaT", nonexistent="NaT")
    new = X[:600].astype({"grade": object, "months": float})
    new.loc[:9, "grade"] = "unseen"
    new.loc[5:20, ["months", "departs"]] = None
    new.loc[15:30, "sex"] = 3
    model = SR4FitRegressor(max_terms=25).fit(X, score).model_
    assert all(f"{part} of departs" in str(model) for part in ("hour", "weekday", "month"))
    check(model, new)
    if zone is None:
        check(NeuroRuleClassifier().fit(X, score > score.median()).model_, new)
