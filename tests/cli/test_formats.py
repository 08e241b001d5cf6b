"""What is particular to each format: rows kept, blocks joined, and what other programs write."""

import csv
import datetime as dt
import io

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rulemill.files import ReadOptions
from rulemill.files import rows as file_rows
from rulemill.files.formats import delimited
from rulemill.files.read import DataFile
from rulemill.table import Column


def streamed(path, name, **options):
    batches = DataFile(path, ReadOptions(**options)).stream([Column(name, "number")])
    return pa.concat_tables(typed for typed, _ in batches)[name].to_pylist()


@pytest.mark.parametrize(
    "content", ["a,b\n1,x\n,\n\n3,x\n,\n", "a\n1\n\n3\n\n", 'a\r\n1\r\n""\r\n3\r\n \r\n']
)
def test_a_row_of_gaps_is_a_row_to_score(tmp_path, content):
    (tmp_path / "t.csv").write_bytes(content.encode())
    assert streamed(tmp_path / "t.csv", "a") == [1, None, 3, None]


def test_cells_survive_being_split_into_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "MAX_ROW_BYTES", 1)
    monkeypatch.setattr(delimited, "BLOCK_BYTES_PER_COLUMN", 1)
    cell = st.text('ab,"\né', max_size=6)

    @given(st.lists(st.tuples(cell, cell), min_size=60, max_size=90))
    def holds(rows):
        rows = [[f'{at}" pipe', *row] for at, row in enumerate(rows)]
        text = io.StringIO()
        for first, *rest in rows:
            text.write(f"{first},")  # a quote inside a cell opens nothing
            csv.writer(text).writerow(rest)
        (tmp_path / "t.csv").write_bytes(f"x,y,z\n{text.getvalue()}".encode())
        batches = list(
            delimited.open_delimited(tmp_path / "t.csv", ReadOptions(separator=",")).batches
        )
        assert len(batches) > 1
        assert [list(row.values()) for batch in batches for row in batch.to_pylist()] == rows

    holds()


def test_sparks_time_stamps_and_folders(tmp_path):
    ends = [dt.datetime(9999, 12, 31), dt.datetime(1500, 1, 1)]
    table = pa.table({"ends": ends, "part": ["a", "b"]})
    pq.write_table(table, tmp_path / "t.parquet", use_deprecated_int96_timestamps=True)
    pq.write_to_dataset(table, tmp_path / "t", ["part"], use_deprecated_int96_timestamps=True)
    (tmp_path / "t" / "_SUCCESS").touch()
    for name in ("t.parquet", "t"):
        assert DataFile(tmp_path / name).read().to_pydict() == table.to_pydict()


def test_what_pandas_writes_to_parquet(tmp_path):
    columns = {"month": pd.period_range("2021-08", periods=2, freq="M"), "x": np.float16([1.6, 2])}
    pd.DataFrame(columns, pd.Index([7, 3], name="key")).to_parquet(tmp_path / "t.parquet")
    expected = {"month": [dt.datetime(2021, 8, 1), dt.datetime(2021, 9, 1)], "x": [1.6, 2]}
    assert DataFile(tmp_path / "t.parquet").read().to_pydict() == expected
    ((_, carried),) = DataFile(tmp_path / "t.parquet").stream([], carry=["key"])
    assert carried.to_pydict() == {"key": [7, 3]}


def test_text_in_any_arrow_type_is_typed(tmp_path):
    for kind in (pa.large_string(), pa.string_view()):
        try:
            pq.write_table(pa.table({"x": pa.array(["5%", "7.5%"], kind)}), tmp_path / "t.parquet")
        except pa.ArrowNotImplementedError:
            continue  # an Arrow too old to write views
        assert DataFile(tmp_path / "t.parquet").read()["x"].to_pylist() == [5, 7.5]


def test_a_workbooks_hidden_sheets_times_and_empty_rows(tmp_path):
    workbook, path = openpyxl.Workbook(), tmp_path / "t.xlsx"
    for row in [["old", "figures"], [1, 2]]:
        workbook.active.append(row)
    workbook.active.sheet_state = "veryHidden"
    sheet = workbook.create_sheet("Data")
    spans = [dt.timedelta(hours=5 * n) for n in range(12)]
    rows = [[1.234, dt.time(n, 30), span, "0,5"] for n, span in enumerate(spans)]
    for row in [[], ["x", "at", "took", "z"], rows[0], [], *rows[1:]]:
        sheet.append(row)
    workbook.active = sheet
    workbook.save(path)
    assert streamed(path, "x", header_row=2) == [1.234, None, *[1.234] * 11]
    with pytest.warns(UserWarning, match="every cell is empty"):
        table = DataFile(path).read()
    assert table["took"].to_pylist() == spans
    assert table["at"].to_pylist() == [dt.timedelta(hours=n + 0.5) for n in range(12)]


def test_scoring_a_wide_file_tidies_only_the_columns_that_are_read(tmp_path, monkeypatch):
    names, tidied = [f"c{at}" for at in range(600)], []
    lines = [",".join(names), *(",".join([f" {row} "] * len(names)) for row in range(50))]
    (tmp_path / "t.csv").write_text("\n".join(lines))
    tidy = file_rows.tidy
    monkeypatch.setattr(file_rows, "tidy", lambda text: tidied.append(1) or tidy(text))
    assert streamed(tmp_path / "t.csv", "c77") == list(range(50))
    assert len(tidied) < 10
    # The checks on rows still see the other columns.
    (tmp_path / "t.csv").write_text("\n".join([*lines, ", Total " + ",1" * 598, "," * 599]))
    with pytest.raises(ValueError, match="the last row is a total"):
        streamed(tmp_path / "t.csv", "c77")
