"""Each target's real engine. The databases are started for the tests alone."""

import getpass
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
import warnings
from contextlib import closing
from functools import partial
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from export.engines import ENGINES, as_in_a_sheet
from programs import find_program

from rulemill.model.program import output_names

POSTGRES_TYPES = {
    "float32": "real",
    "float64": "double precision",
    "int64": "bigint",
    "Int64": "bigint",
    "bool": "boolean",
    "boolean": "boolean",
}
MARIADB_PROGRAMS = ("mariadbd", "mariadb-install-db")
MARIADB_TYPES = POSTGRES_TYPES | {"float32": "float"}


@pytest.fixture(scope="session")
def postgres():
    """Yield a connection to a throw-away server that listens only in its own folder."""
    programs = Path(
        find_program("initdb", folders=Path("/usr/lib/postgresql").glob("*/bin"))
    ).parent
    import psycopg

    user = "nobody" if os.getuid() == 0 else None  # PostgreSQL refuses to run as root.
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [programs / program, "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "--no-sync", "--no-locale", "-E", "UTF8", "-A", "trust", "-U", "test")
        options = f"-F -h '' -k {folder} -p 5432 -c timezone=America/Lima -c jit=off"
        run("pg_ctl", "start", "-l", f"{folder}/log", "-o", options)
        try:
            address = {"host": folder, "port": 5432, "user": "test", "dbname": "postgres"}
            with psycopg.connect(**address, autocommit=True) as connection:
                yield connection
        finally:
            run("pg_ctl", "stop", "-m", "immediate")


@pytest.fixture(scope="session")
def mariadb():
    """Yield a connection to a throw-away server that listens only in its own folder."""
    server, install = (find_program(name, folders=["/usr/sbin"]) for name in MARIADB_PROGRAMS)
    import pymysql

    with tempfile.TemporaryDirectory() as folder:
        options = ["--no-defaults", f"--datadir={folder}/data", f"--user={getpass.getuser()}"]
        subprocess.run([install, *options, "--skip-test-db"], check=True, capture_output=True)
        socket = Path(folder, "socket")
        options += ["--skip-networking", "--skip-grant-tables", f"--socket={socket}"]
        with subprocess.Popen([server, *options], stderr=subprocess.DEVNULL) as process:
            try:
                deadline = time.monotonic() + 60
                while not socket.exists() and time.monotonic() < deadline:
                    time.sleep(0.05)
                with pymysql.connect(unix_socket=str(socket), charset="utf8mb4") as connection:
                    connection.cursor().execute("CREATE DATABASE test CHARACTER SET utf8mb4")
                    connection.select_db("test")
                    yield connection
            finally:
                process.kill()


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    """Yield a local session that listens only on loopback."""
    find_program("java")
    from pyspark.sql import SparkSession

    options = {
        "spark.ui.enabled": "false",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",  # It starts sooner.
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("spark")),
        "spark.sql.session.timeZone": "America/Lima",
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        session = SparkSession.builder.master("local[1]").config(map=options).getOrCreate()
    yield session
    session.stop()


def run_in_spark(session, frame, sql):
    with tempfile.TemporaryDirectory() as folder:
        table = pa.Table.from_pandas(frame, preserve_index=False)
        pq.write_table(table, f"{folder}/t.parquet", coerce_timestamps="us")
        session.read.parquet(f"{folder}/t.parquet").createOrReplaceTempView("t")
        result = session.sql(sql)
        return pd.DataFrame(map(tuple, result.collect()), columns=result.columns)


def run_in_duckdb(frame, sql):
    with duckdb.connect(config={"threads": 1}) as connection:
        connection.execute("SET TimeZone = 'America/Lima'")
        connection.register("rows", frame)
        connection.execute("CREATE TABLE t AS FROM rows")
        # Loading made every gap NULL; a float column can also hold NaN.
        for name in frame.select_dtypes(["float32", "float64"]):
            column = quote(name)
            connection.execute(
                f"UPDATE t SET {column} = 'NaN' WHERE {column} IS NULL AND rowid % 2"
            )
        return fetch(connection.execute(sql))


def run_in_sqlite(frame, sql):
    dates = frame.select_dtypes(["datetime", "datetimetz"])
    as_text = {name: dates[name].map(str, na_action="ignore") for name in dates}
    with closing(sqlite3.connect(":memory:")) as connection:
        frame.assign(**as_text).to_sql("t", connection, index=False)
        return fetch(connection.execute(sql))


def run_in_postgres(connection, frame, sql):
    types = [postgres_type(frame[name]) for name in frame]
    columns = ", ".join(f"{quote(name)} {kind}" for name, kind in zip(frame, types, strict=True))
    with connection.transaction(force_rollback=True), connection.cursor() as cursor:
        cursor.execute(f"CREATE TABLE t ({columns})")
        with cursor.copy("COPY t FROM STDIN") as copy:
            for number, row in enumerate(frame.astype(object).itertuples(index=False)):
                gaps = ["NaN" if number % 2 and kind[0] in "rd" else None for kind in types]
                copy.write_row([gap if pd.isna(x) else x for x, gap in zip(row, gaps, strict=True)])
        return fetch(cursor.execute(sql))


def postgres_type(series):
    if series.dtype.kind == "m":
        return "interval"
    if series.dtype.kind == "M":
        return "timestamptz" if series.dt.tz else "timestamp"
    return POSTGRES_TYPES.get(str(series.dtype), "text")


def run_in_mariadb(connection, frame, sql):
    def definition(name):
        kind = MARIADB_TYPES.get(str(frame[name].dtype), "text")
        if frame[name].dtype.kind in "mM":
            is_zoned = getattr(frame[name].dtype, "tz", None)
            kind = {"m": "time", "M": "timestamp" if is_zoned else "datetime"}[
                frame[name].dtype.kind
            ] + "(6)"
        return f"`{name.replace('`', '``')}` {kind} NULL"

    zoned = frame.select_dtypes("datetimetz")
    frame = frame.assign(**{name: frame[name].dt.tz_convert("UTC") for name in zoned})
    with connection.cursor() as cursor:
        cursor.execute("SET time_zone = '+00:00'")
        cursor.execute(f"CREATE OR REPLACE TABLE t ({', '.join(map(definition, frame))})")
        rows = [list(map(mariadb_value, row)) for row in frame.astype(object).itertuples(False)]
        cursor.executemany(f"INSERT INTO t VALUES ({', '.join(['%s'] * frame.shape[1])})", rows)
        cursor.execute("SET time_zone = '+01:00'")
        cursor.execute(sql)
        return fetch(cursor)


def mariadb_value(cell):
    if isinstance(cell, pd.Timestamp | pd.Timedelta):
        return cell.to_pydatetime(False) if hasattr(cell, "tz") else cell.to_pytimedelta()
    return None if pd.isna(cell) else cell


def run_in_clickhouse(frame, sql):
    chdb = pytest.importorskip("chdb")
    with tempfile.TemporaryDirectory() as folder:
        pq.write_table(pa.Table.from_pandas(frame, preserve_index=False), f"{folder}/t.parquet")
        query = f"WITH t AS (SELECT * FROM file('{folder}/t.parquet')) {sql}"
        return chdb.query(query, "ArrowTable").to_pandas()


def quote(name):
    return '"' + name.replace('"', '""') + '"'


def fetch(cursor):
    return pd.DataFrame(cursor.fetchall(), columns=[column[0] for column in cursor.description])


DIALECTS = ["duckdb", "sqlite", "postgres", "mysql", "clickhouse", "spark"]


@pytest.fixture(params=DIALECTS)
def dialect(request):
    return request.param


@pytest.fixture
def run_sql(dialect, request):
    """Return a function that loads a frame as the table `t` and runs a statement."""
    return database(dialect, request)


def database(dialect, request):
    if dialect == "postgres":
        return partial(run_in_postgres, request.getfixturevalue("postgres"))
    if dialect == "mysql":
        return partial(run_in_mariadb, request.getfixturevalue("mariadb"))
    if dialect == "spark":
        return partial(run_in_spark, request.getfixturevalue("spark"))
    return {"duckdb": run_in_duckdb, "sqlite": run_in_sqlite}.get(dialect, run_in_clickhouse)


@pytest.fixture(params=[*DIALECTS, *ENGINES])
def target(request):
    return request.param


@pytest.fixture
def score(target, request, tmp_path):
    """Return a function that exports a model, and scores a frame in the target's engine."""

    def score(model, frame, times=None):
        if target in DIALECTS:
            return database(target, request)(frame, model.to_sql("t", target, times=times))
        return ENGINES[target](model, frame, tmp_path / f"model.{target}", times)

    return score


@pytest.fixture
def check(target, score):
    """Return a function that asserts that a frame, or its `stored` form, scores as in Python."""

    def check(model, frame, stored=None, times=None):
        if target == "xlsx":
            frame, stored = as_in_a_sheet(frame), as_in_a_sheet(frame if stored is None else stored)
        result = score(model, frame if stored is None else stored, times)
        with warnings.catch_warnings(action="ignore"):
            expected = {"prediction": model.predict(frame)}
            if model.classes is not None:
                names = output_names(model.classes)[1:]
                expected |= dict(zip(names, model.predict_proba(frame).T, strict=True))
            expected |= model.further_outputs(frame, times)
        assert list(result) == list(expected)
        if model.classes is not None:
            assert result["prediction"].tolist() == expected.pop("prediction").tolist()
        for name, values in expected.items():
            values = np.nan_to_num(values) if target == "mysql" else values  # It has no infinity.
            values = (
                np.where(np.isinf(values), np.nan, values) if target == "pmml" else values
            )  # JSON
            np.testing.assert_allclose(result[name].to_numpy(float), values, 1e-12, 1e-12)

    return check
