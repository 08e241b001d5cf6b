"""What is particular to SQL: stored types, names and dialects."""

import datetime as dt
import re
import sqlite3
from dataclasses import replace

import duckdb
import numpy as np
import pandas as pd
import pytest
import shapes
import sqlglot
from review.handmade import (
    HOSTILE,
    NEW_YEAR,
    QUOTED,
    additive,
    cuts_at,
    make_frame,
    make_model,
)

from rulemill.model import Condition
from rulemill.table import read_table
from rulemill.table.dates import from_datetime
from rulemill.table.parts import Part


@pytest.fixture
def target(dialect):
    return dialect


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


def test_integers_that_doubles_cannot_hold(check):
    frame = pd.DataFrame({"x": [2**24 + 1, 2**53, 2**53 + 1, 2**60 - 1, 2**60 + 1, 2**63 - 1]})
    check(additive(frame, cuts_at([2**24, 2**53, 2**60]), linear=[3.0]), frame)
    model = additive(frame.astype("category"), [("in", (2**53 + 1, 2**60 - 1), False)])
    check(model, frame)


def test_days_and_nanoseconds(check, dialect):
    days = pd.DataFrame({"x": [NEW_YEAR.date() + dt.timedelta(step) for step in (-1, 0, 1)]})
    cuts = cuts_at([from_datetime(NEW_YEAR), from_datetime(NEW_YEAR) + 1e6])
    check(additive(days, cuts), days)
    if dialect not in ("postgres", "mysql", "spark"):  # They keep microseconds.
        steps = pd.to_timedelta([-1, 0, 1, 999_999_999, 10**9 + 1], "ns")
        moments = pd.DataFrame({"x": NEW_YEAR + steps})
        check(additive(moments, cuts), moments)


def test_export_writes_the_statement(tmp_path):
    model = make_model("logit")
    model.export(tmp_path / "model.sql")
    assert (tmp_path / "model.sql").read_text("utf-8") == model.to_sql() + "\n"
    with pytest.raises(ValueError, match=r"must end in .*\.sql"):
        model.export(tmp_path / "model.txt")


def test_other_ways_to_store_a_column(check, dialect):
    frame = make_frame()
    for owner in (frame["owner"].astype(float), frame["owner"].astype("Int64")):
        check(make_model("logit"), frame, stored=frame.assign(owner=owner))
    check(make_model("logit"), frame, stored=frame.astype({QUOTED: "category"}))
    if dialect == "sqlite":
        imported = frame.astype(str).fillna("").assign(**frame[[QUOTED, "ratio"]])
        check(make_model("logit"), frame, stored=imported)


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


@pytest.mark.parametrize("other", ["bigquery", "snowflake", "databricks", "trino"])
def test_other_dialects_are_marked_as_not_run(other):
    sql = make_model("softmax", ["a", "b", "c"]).to_sql("t", other)
    assert sql.startswith("-- Not run")
    (statement,) = sqlglot.parse(sql, other)
    assert statement.named_selects == ["prediction", "p_a", "p_b", "p_c"]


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


AMOUNTS = np.array([0.5, 17.74, -120, 999, 1234, -56789.25, 1234567.5, *range(5)])
MOMENTS = pd.Series(pd.date_range("2024-01-02 09:05", periods=12, freq="677h"))
TO_EUROPEAN = str.maketrans(",.", ".,")
SPELLINGS = {
    "percent": (AMOUNTS, "{:.2f}%".format),
    "accounts": (AMOUNTS, lambda it: f"(${-it:,.2f})" if it < 0 else f"${it:,.2f}"),
    "euros": (AMOUNTS, lambda it: f"{it:,.2f} €".translate(TO_EUROPEAN)),
    "dotted thousands": (AMOUNTS.round(), lambda it: f"{it:,.0f}".translate(TO_EUROPEAN)),
    "units": (AMOUNTS, lambda it: f"{it:,} kg".replace(",", "\N{NO-BREAK SPACE}")),
    "day first": (MOMENTS.dt.normalize(), "{:%d.%m.%Y}".format),
    "month first": (MOMENTS, lambda it: f"{it.month}/{it.day}/{it.year} {it.hour}:{it:%M}"),
}


def model_of(frame):
    """Return a model that gives each of a column's values a prediction of its own."""
    values = read_table(frame).values[0]
    values = np.unique(values[~np.isnan(values)])
    return additive(frame, cuts_at([*values, *(values - 0.01)]))


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_text_is_read_as_in_training_and_may_have_been_converted(check, spelling):
    values, spell = SPELLINGS[spelling]
    frame = pd.DataFrame({"x": [*map(spell, values), "", " N/A", None]})
    check(model_of(frame), frame)
    check(model_of(frame), pd.DataFrame({"x": values}))


@pytest.mark.parametrize(
    ("trained", "stored"),
    [
        (AMOUNTS, "17.74%"),
        ([f"${it:,}" for it in AMOUNTS], "$72,5"),
        (MOMENTS, "31/03/2024"),
        (MOMENTS.dt.strftime("%d/%m/%Y"), "01/03/24"),
        (MOMENTS.dt.strftime("%b %d, %Y"), "Mar 31, 2024"),
        (MOMENTS.dt.strftime("%d/%m/%Y %I:%M %p"), "31/03/2024 02:30 PM"),
        ([f"{it} days 04:00:00" for it in range(12)], "3 days 04:00:00"),
    ],
    ids=lambda it: it if isinstance(it, str) else "",
)
def test_other_text_is_an_error(dialect, run_sql, trained, stored):
    model = model_of(pd.DataFrame({"x": trained}))
    causes = "(?i)cannot (read|parse)|conversion error|invalid input|datestyle"
    causes += "|no durations|date_part|extract" * ("days" in stored)
    with pytest.raises(Exception, match=causes):
        run_sql(pd.DataFrame({"x": [stored]}), model.to_sql("t", dialect))


@pytest.mark.parametrize("trained", [AMOUNTS, MOMENTS], ids=["number", "date"])
def test_spark_fails_on_other_text_without_ansi_mode(spark, trained):
    sql = model_of(pd.DataFrame({"x": trained})).to_sql("t", "spark")
    spark.sql("SELECT '31/03/2024' AS x").createOrReplaceTempView("t")
    spark.conf.set("spark.sql.ansi.enabled", False)
    try:
        with pytest.raises(Exception, match="cannot read 31/03/2024"):
            spark.sql(sql).collect()
    finally:
        spark.conf.unset("spark.sql.ansi.enabled")


def test_plain_text_with_words_for_gaps(check, dialect, run_sql):
    flags = pd.DataFrame({"x": ["TRUE", " true ", "False", "n/a", ""]})
    check(additive(flags, [("in", (True,), False), ("in", (False,), False)]), flags)
    if dialect in ("sqlite", "mysql", "spark"):  # The others refuse the word.
        numbers = pd.DataFrame({"x": [*map(str, AMOUNTS), "NA", ""]})
        check(model_of(numbers), numbers)


def test_what_looks_like_a_variable_stays_text(check):
    frame = pd.DataFrame({"x": ["${env:HOME}", "${plan}", "basic"]})
    check(additive(frame, [("in", ("${env:HOME}",), False), ("in", ("${plan}",), False)]), frame)


def hour_model(zone):
    frame = pd.DataFrame({"x": MOMENTS.dt.tz_localize(zone)})
    model = additive(frame, cuts_at([from_datetime(NEW_YEAR), 0]))
    late = Condition(Part.of(model.columns[0], "hour"), ">", 16.0, False)
    return replace(model, terms=(model.terms[0], replace(model.terms[1], factors=(late,))))


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
@pytest.mark.parametrize("other", ["trino", "athena"])
def test_trino_keeps_microseconds(other, zone):
    assert set(re.findall(r"AS TIMESTAMP\S*?\)", hour_model(zone).to_sql("t", other))) == {
        "AS TIMESTAMP(6)"
    }


@pytest.mark.parametrize("other", ["hive", "spark2"])
def test_a_dialect_that_would_use_the_sessions_clock_is_refused(other):
    assert "HOUR" in hour_model(None).to_sql("t", other)
    with pytest.raises(ValueError, match="session's clock"):
        hour_model("Asia/Tokyo").to_sql("t", other)


def test_names_that_a_dialect_cannot_hold():
    sql = make_model("softmax", ["1.5", "1/5", "Late (31-120)"]).to_sql("t", "bigquery")
    names = sqlglot.parse_one(sql, "bigquery").named_selects
    assert names == ["prediction", "p_1_5", "p_1_5_2", "p_Late _31-120_"]
    model = additive(pd.DataFrame({"step_1": [0.0, 1.0]}), cuts_at([0]))
    subquery = sqlglot.parse_one(model.to_sql("t", "bigquery"), "bigquery").find(
        sqlglot.exp.Subquery
    )
    assert subquery.alias not in subquery.named_selects
    with pytest.raises(ValueError, match=r"would replace \$\{a\}"):
        model.to_sql("t", "spark", columns={"step_1": "${a}"})


@pytest.mark.parametrize("other", ["trino", "bigquery"])
def test_a_cut_past_the_widest_integer_is_a_double(other):
    sql = additive(pd.DataFrame({"x": [0.0, 1.0]}), cuts_at([1.5e19])).to_sql("t", other)
    (cut,) = re.findall(r"`?\"?x`?\"? <= (\S+)", sql)
    assert "e" in cut
    assert float(cut) == 1.5e19


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
@pytest.mark.parametrize("written_for", ["bigquery", "snowflake", "trino"])
def test_a_dialect_that_is_not_run_counts_time_as_its_translation_does(written_for, zone):
    model, data = shapes.make_model("identity", zone), shapes.make_frame(zone=zone)
    model = replace(model, terms=tuple(term for term in model.terms if "opened" in term.label))
    (sql,) = sqlglot.transpile(model.to_sql("data", written_for), written_for, "duckdb")
    with duckdb.connect() as connection:
        connection.execute("SET TimeZone = 'UTC'")
        connection.register("data", data)
        found = connection.execute(sql).df()["prediction"]
    np.testing.assert_allclose(found, model.predict(data), atol=1e-9)


def test_hive_subtracts_the_epoch_before_it_scales_a_time():
    model = shapes.make_model("identity")
    query = sqlglot.parse_one(replace(model, terms=model.terms[-1:]).to_sql("t", "hive"), "hive")
    (difference,) = query.find_all(sqlglot.exp.Sub)
    assert isinstance(difference.parent.parent, sqlglot.exp.Mul)
