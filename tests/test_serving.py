"""What a service asks of a saved model: records, few imports, and quick dates."""

import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from tables import loans

from rulemill import SR4FitRegressor
from rulemill.table import Column, conform
from rulemill.table.dates import to_microseconds, to_wall_clock


@pytest.fixture(scope="module")
def fitted():
    X, score = loans(600)
    X = X.astype({"ratio": str}).astype({"ratio": float})  # JSON has no float32.
    return SR4FitRegressor().fit(X, score), X


def test_records_are_scored_as_their_frame(fitted):
    estimator, X = fitted
    # As a service gets them: dates are text, a missing value has no key, and keys have any order.
    records = [
        {name: cell for name, cell in reversed(record.items()) if pd.notna(cell)}
        for record in X.assign(opened=X.opened.astype(str)).to_dict("records")
    ]
    np.testing.assert_array_equal(estimator.predict(records), estimator.predict(X))
    assert estimator.predict(X[:1].to_dict("records")) == estimator.predict(X[:1])
    pd.testing.assert_frame_equal(estimator.model_.reasons(records), estimator.model_.reasons(X))


def test_bad_records_are_refused(fitted):
    estimator, X = fitted
    record, needed = X.iloc[0].to_dict(), estimator.model_.used_columns[0].name
    with pytest.raises(TypeError, match="single record in a list"):
        estimator.predict(record)
    with pytest.raises(TypeError, match="row 1 is a list"):
        estimator.predict([record, [1, 2]])
    del record[needed]
    with pytest.raises(ValueError, match=f"lacks columns.*{needed}"):
        estimator.predict([record])


SERVICE = """
import contextlib, sys
from rulemill.cli import main

for line in (
    "predict model.json rows.csv --reasons 2 -o out.csv",
    "drift model.json rows.csv rows.csv",
    "diff model.json model.json rows.csv",
    "export model.json -o model.onnx",
    "sql model.json",
):
    try:
        main(line.split())
    except SystemExit as end:
        assert not end.code and "sklearn" not in sys.modules, line
"""


def test_using_a_saved_model_imports_no_scikit_learn(fitted, tmp_path):
    estimator, X = fitted
    estimator.model_.save(tmp_path / "model.json")
    X.to_csv(tmp_path / "rows.csv", index=False)
    subprocess.run([sys.executable, "-c", SERVICE], cwd=tmp_path, check=True, capture_output=True)


@pytest.mark.parametrize("zone", ["America/St_Johns", "Australia/Lord_Howe", "Africa/Casablanca"])
def test_a_zones_clock_is_that_of_pandas(zone):
    seconds = np.random.default_rng(3).integers(-(10**9), 2 * 10**9, 20_000)
    # St John's changed its clocks at a minute past midnight.
    seconds = np.append(seconds, 1_143_948_660 + np.arange(-2, 3))
    moments = pd.Series(pd.to_datetime(seconds, unit="s", utc=True)).shift()
    found = to_wall_clock(to_microseconds(moments.dt.tz_localize(None).to_numpy()), zone)
    expected = moments.dt.tz_convert(zone).dt.tz_localize(None).to_numpy()
    np.testing.assert_array_equal(found, to_microseconds(expected))
    assert not len(to_wall_clock(np.empty(0), zone))


@pytest.mark.parametrize("n_rows", [30, 3000])
@pytest.mark.parametrize("zone", [None, "Europe/Oslo"])
@pytest.mark.parametrize("blank", [None, "", "n/a"])
@pytest.mark.parametrize("holder", ["str", "object", "polars"])
def test_dates_as_text_are_the_dates(n_rows, zone, blank, holder, monkeypatch):
    seconds = np.random.default_rng(1).integers(10**9, 2 * 10**9, n_rows)
    dates = pd.Series(pd.to_datetime(seconds, unit="s", utc=True)).dt.tz_convert(zone)
    texts = [blank, *map(str, dates[1:])]
    dates[0] = pd.NaT
    columns = [Column("at", "date", unit="s", zone=zone)]
    expected = conform(pd.DataFrame({"at": dates}), columns, True).values
    if n_rows > 1000:
        monkeypatch.delattr("rulemill.table.cells.Cells.map")  # It calls Python for each value.
    X = (
        pl.DataFrame({"at": texts})
        if holder == "polars"
        else pd.DataFrame({"at": texts}, dtype=holder)
    )
    np.testing.assert_array_equal(conform(X, columns, True).values, expected)
