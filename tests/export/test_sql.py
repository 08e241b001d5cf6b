"""What is particular to SQL: stored types, names and dialects."""

import datetime as dt
import sqlite3

import numpy as np
import pandas as pd
import pytest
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

from rulemill.model.program import output_names
from rulemill.table.dates import from_datetime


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
    if dialect not in ("postgres", "mysql"):  # They keep microseconds.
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
