"""Each file format's real engine, fed as the manual says to feed it."""

import atexit
import datetime as dt
import json
import math
import subprocess
import tempfile
import warnings
from functools import cache
from unittest.mock import patch

import numpy as np
import pandas as pd
from programs import find_program

from rulemill.table import spell

MOST_SHEET_ROWS = 220
EPOCH = pd.Timestamp("1970-01-01").as_unit("us")


def as_numbers(column):
    """Return a column as ONNX and PMML take all but text: doubles, and times in microseconds."""
    column = pd.Series(column.tolist()) if column.dtype in ("category", object) else column
    if column.dtype.kind == "M":
        column = (column.dt.tz_convert(None) if column.dt.tz else column) - EPOCH
    if column.dtype.kind == "m":
        column = column / pd.Timedelta(1, "us")
    return column.to_numpy(float, na_value=np.nan)


def as_text(column):
    return np.array(["" if pd.isna(cell) else spell(cell) for cell in column], object)


def as_trimmed(column):
    return np.array([text.strip(" ") for text in as_text(column)], object)


def run_onnx(model, frame, path, times):
    import onnx
    import onnxruntime

    model.export(path, times=times)
    onnx.checker.check_model(path, full_check=True)
    session = onnxruntime.InferenceSession(path)
    feeds = {
        it.name: (as_trimmed if it.type == "tensor(string)" else as_numbers)(frame[it.name])
        for it in session.get_inputs()
    }
    results = session.run(None, feeds)
    assert all(it.shape == (len(frame),) for it in results)
    result = pd.DataFrame(
        dict(zip((it.name for it in session.get_outputs()), results, strict=True))
    )
    return result.replace({"prediction": {"": None}})


def run_pmml(model, frame, path, times, everything=False):
    find_program("java")
    import pypmml

    model.export(path, times=times)
    engine = pypmml.Model.load(str(path))
    columns = {
        it.name: (as_text if it.dataType == "string" else as_numbers)(frame[it.name]).tolist()
        for it in engine.inputFields
    }
    # pandas' own JSON, which pypmml would use for a frame, keeps only ten decimals.
    rows = [
        {name: cells[at] for name, cells in columns.items() if cells[at] == cells[at]}
        for at in range(len(frame))
    ]
    text = json.dumps(rows).replace("Infinity", "1e999")
    result = pd.DataFrame(json.loads(engine.predict(text)))
    return result if everything else result[list(model.lower(times).outputs_apart())]


@cache
def jpmml_backend():
    """Start Java in a process of its own: within this one it would take over the signals."""
    find_program("java")
    from jpmml_evaluator.py4j import Py4JBackend

    atexit.register(Py4JBackend.destroyGateway)
    return Py4JBackend()


def load_in_jpmml(model, path, times=None):
    backend = jpmml_backend()
    from jpmml_evaluator import make_evaluator

    model.export(path := path.with_suffix(".pmml"), times=times)
    return make_evaluator(str(path), backend).verify()


def run_jpmml(model, frame, path, times, everything=False):
    engine = load_in_jpmml(model, path, times)
    columns = {
        it.name: (as_text if it.dataType == "string" else as_numbers)(frame[it.name])
        for it in engine.getInputFields()
    }
    rows = pd.DataFrame(columns or {"unread": np.zeros(len(frame))}, dtype=object)
    rows[::2] = rows[::2].where(rows[::2].notna(), None)  # A gap may be a null or a NaN.
    with warnings.catch_warnings(action="ignore", category=pd.errors.PerformanceWarning):
        result, errors = engine.evaluateAll(
            rows, nan_as_missing=False, error_col=None, parallelism=1
        )
    assert errors is None, errors.dropna().iloc[0]
    return result if everything else result[list(model.lower(times).outputs_apart())]


def as_in_a_sheet(frame):
    """Return the first rows that a sheet can hold, with times to the millisecond."""
    numbers = frame.select_dtypes("float").abs()
    frame = frame[~((numbers > 0) & (numbers < 1e-307)).any(axis=1)][:MOST_SHEET_ROWS].copy()
    for name in frame.select_dtypes(["datetime", "datetimetz"]):
        frame[name] -= pd.to_timedelta(frame[name].dt.microsecond % 1000, "us").fillna(
            EPOCH - EPOCH
        )
    return frame


@cache
def office_profile():
    return tempfile.TemporaryDirectory()


def convert(path, ending):
    """Return the file that LibreOffice makes of a workbook, once it has computed every formula."""
    profile, folder = (
        f"-env:UserInstallation=file://{office_profile().name}",
        path.parent / "computed",
    )
    command = [find_program("soffice"), profile, "--headless", "--convert-to", ending]
    subprocess.run([*command, "--outdir", folder, path], check=True, capture_output=True)
    return folder / f"{path.stem}.{ending}"


def type_into(cell, value):
    if isinstance(value, dt.datetime):
        value = value.tz_convert(None) if value.tzinfo else value
        value = value - pd.Timestamp("1899-12-30")
    value = value / dt.timedelta(1) if isinstance(value, dt.timedelta) else value
    if isinstance(value, float) and float(f"{value:.15g}") != value:
        # Neither openpyxl nor a keyboard can enter all of a double's digits.
        fraction, exponent = math.frexp(value)
        high, low = divmod(int(fraction * 2**53), 2**30)
        cell.value = f"=({high}*2^30+{low})/2^53*2^{exponent}"
    else:
        cell.value = value
        cell.data_type = "s" if isinstance(value, str) else cell.data_type


def fill_workbook(model, frame, path, times=None):
    import openpyxl

    with patch("rulemill.export.workbook.N_ROWS", len(frame)):
        model.export(path, times=times)
    book = openpyxl.load_workbook(path)
    sheet, names = book["Score"], list(model.lower(times).inputs)
    for row, cells in enumerate(frame[names].astype(object).itertuples(), 2):
        for at, value in enumerate([f"row {row}", *cells[1:]], 1):
            if not pd.isna(value):
                type_into(sheet.cell(row, at), getattr(value, "item", lambda it=value: it)())
    book.save(path)
    return 1 + len(names)


def run_workbook(model, frame, path, times, everything=False):
    import openpyxl

    first = fill_workbook(model, frame, path, times)
    sheet = openpyxl.load_workbook(convert(path, "xlsx"), data_only=True)["Score"]
    headings, *rows = sheet.iter_rows(min_col=first + 1, values_only=True)
    result = pd.DataFrame(rows, columns=headings).replace({"#NUM!": np.inf, "": None})
    return result if everything else result.iloc[:, : len(model.lower(times).outputs)]


ENGINES = {"onnx": run_onnx, "pmml": run_pmml, "jpmml": run_jpmml, "xlsx": run_workbook}
