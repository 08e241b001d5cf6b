"""One table, saved in many ways, is read alike or refused with the cause."""

import csv
import datetime as dt
import gzip
import io
import warnings

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet
import pytest

from rulemill.files import ReadOptions
from rulemill.files.read import DataFile
from rulemill.table import Column, conform

N = 30
CLEAN = {
    "age": [20 + i for i in range(N)],
    "pay": [1000.25 * i - 2500 for i in range(N)],
    "city": ["Zürich", "NA", "None"] * (N // 3),
    "day": [dt.date(2024, 3, 1 + i) for i in range(N)],
    "paid": [i % 2 == 0 for i in range(N)],
}


def rows_with(**spellings):
    columns = [map(spellings.get(name, str), values) for name, values in CLEAN.items()]
    return [list(CLEAN), *map(list, zip(*columns, strict=True))]


def as_text(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return text.getvalue()


def german(number):
    return f"{number:,}".translate(str.maketrans(",.", ".,"))


ROWS = rows_with()
HEADER, BODY = ROWS[0], ROWS[1:]
TEXT = as_text(ROWS)


@pytest.fixture
def opened(tmp_path):
    def open_(content, name="t.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return DataFile(tmp_path / name, ReadOptions(**options))

    return open_


def dated(form):
    return as_text(rows_with(day=lambda day: day.strftime(form)))


ALIKE = {
    "clean": (TEXT, {}),
    "semicolons": (as_text(ROWS, delimiter=";"), {}),
    "tabs": (as_text(ROWS, delimiter="\t"), {}),
    "bars": (as_text(ROWS, delimiter="|"), {}),
    "given separator": (as_text(ROWS, delimiter="^"), {"separator": "^"}),
    "crlf": (as_text(ROWS, lineterminator="\r\n"), {}),
    "cr": (as_text(ROWS, lineterminator="\r"), {}),
    "byte-order mark": ("\ufeff" + as_text(ROWS, quoting=csv.QUOTE_ALL), {}),
    "trailing separator": (as_text([*row, ""] for row in ROWS), {}),
    "trailing separator in rows": (as_text([HEADER, *([*row, ""] for row in BODY)]), {}),
    "trailing separator in header": (as_text([[*HEADER, ""], *BODY]), {}),
    "blank lines": ("\n\n" + TEXT.replace("\n", "\n\n  \n"), {}),
    "spaces": (TEXT.replace(",", " , "), {}),
    "upper-case booleans": (as_text(rows_with(paid=lambda paid: str(paid).upper())), {}),
    "exponents": (as_text(rows_with(pay="{:+.8E}".format)), {}),
    "minus sign": (as_text(rows_with(pay=lambda v: str(v).replace("-", "\N{MINUS SIGN}"))), {}),
    "decimal commas": (as_text(rows_with(pay=german), delimiter=";"), {}),
    "given decimal commas": (as_text(rows_with(pay=german), delimiter=";"), {"decimal": ","}),
    "thousands": (as_text(rows_with(pay="{:,}".format)), {}),
    "currency": (as_text(rows_with(age="${}".format)), {}),
    "unit in cells": (as_text(rows_with(age="{} yrs".format)), {}),
    "given header": ("a,b,c,d,e\n\n" + TEXT, {"header_row": 3}),
    "upper-case gzip": (gzip.compress(TEXT.encode()), {"name": "T.CSV.GZ"}),
    "cp1252": (TEXT.encode("cp1252"), {"encoding": "cp1252"}),
    "utf-16": (as_text(ROWS, delimiter="\t").encode("utf-16"), {"encoding": "utf-16"}),
    "gzip": (gzip.compress(TEXT.encode()), {"name": "t.csv.gz"}),
    "day first": (dated("%d/%m/%Y"), {}),
    "month first": (dated("%m/%d/%Y"), {}),
    "dotted dates": (dated("%d.%m.%Y"), {}),
    "month names": (dated("%b %d, %Y"), {}),
    "midnight": (dated("%Y-%m-%d 00:00:00"), {}),
    "dates as integers": (dated("%Y%m%d"), {"date_format": "%Y%m%d"}),
}


@pytest.mark.parametrize(("content", "options"), ALIKE.values(), ids=ALIKE)
def test_gives_the_clean_table(opened, content, options):
    assert opened(content, **options).read().to_pydict() == CLEAN


SKIPPED = {
    "title": ("Sales, by city\n\n" + TEXT, "above the header"),
    "padded title": ("Sales,,,,\nPrinted:,today,,,\n,,,,\n" + TEXT, "above the header"),
    "sep line": ("sep=;\n" + as_text(ROWS, delimiter=";"), "above the header"),
    "empty rows": (as_text([*ROWS[:5], [""] * 5, *ROWS[5:], [""] * 5]), "every cell is empty"),
    "dashes": (as_text([HEADER, ["-", "--", "", "", ""], *BODY]), "row of dashes"),
    "index": (as_text([i or "", *row] for i, row in enumerate(ROWS)), "row labels"),
    "short years": (dated("%d/%m/%y"), "two-digit years, read as 2024 to 2024"),
}


@pytest.mark.parametrize(("content", "notice"), SKIPPED.values(), ids=SKIPPED)
def test_what_is_not_data_is_skipped_aloud(opened, content, notice):
    with pytest.warns(UserWarning, match=notice):
        assert opened(content).read().to_pydict() == CLEAN


REFUSED = {
    "either mark": ('a,b\n"1,234",x\n"5,678",y\n', "'1,234'.*decimal comma.*thousands"),
    "point for thousands": ("a;b\n1.234;x\n987;y\n", "'1.234'.*separate thousands.*--decimal"),
    "units row": (as_text([HEADER, ["years", "EUR", "", "", ""], *BODY]), "'years'.*units"),
    "units over few values": ("a,b\nkg,\n" + "1,x\n2,y\n" * 3, "'kg'.*units"),
    "stray word": (TEXT.replace("\n25,", "\nunsure,"), "'age'.*'unsure'"),
    "two currencies": (as_text(rows_with(age=lambda v: f"{'$€'[v % 2]}{v}")), "'age' mixes"),
    "every such column": ('a,b,c\n"1,234",x,01/02/2024\n', "'a'.*--decimal.*'c'.*--date-format"),
    "open quote": ('a,b\n1,"x\n2,y\n', "quote at '\"x.* never closed"),
    "cp1252": (TEXT.encode("cp1252"), "not utf-8.*--encoding"),
    "utf-16": (TEXT.encode("utf-16"), "not utf-8.*--encoding"),
    "ambiguous dates": ("d,b\n01/02/2024,x\n03/04/2024,y\n", "'01/02/2024'.*--date-format"),
    "year first or last": (dated("%d-%m-%y"), "'day'.*--date-format"),
    "impossible date": (TEXT.replace("03-05", "02-31"), "'2024-02-31'"),
    "total": (TEXT + "Total,12,,,\n", "last row is a total"),
    "bare total": (TEXT + f",{sum(CLEAN['pay'])},Summe,,\n", "last row is a total"),
    "footnote": (TEXT + "Source: ours\n", "line 32 has 1 of 5 cells"),
    "unquoted comma": (TEXT.replace("None", "Bonn, DE", 1), "line 4 has 6 of 5 cells"),
    "repeated header": (TEXT + TEXT, "header comes again"),
    "stray quote": ('a,b,c\n1,2,x\n1,2,"x\n3,4,y\n5,6,z"\n7,8,x\n', "quote in column 'c'"),
    "same name twice": (TEXT.replace("pay", "age"), "2 columns are named 'age'"),
    "unnamed column": (TEXT.replace("pay", ""), "column 2 .* no name"),
    "header only": (as_text([HEADER]), "no rows"),
    "empty": ("", "is empty"),
}


@pytest.mark.parametrize(("content", "cause"), REFUSED.values(), ids=REFUSED)
def test_is_refused_with_the_cause(opened, content, cause):
    with pytest.raises(ValueError, match=rf"t\.csv: .*{cause}"):
        opened(content).read()


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet"])
def test_a_file_that_is_not_its_format_is_named(opened, name):
    with pytest.raises(ValueError, match=name):
        opened(TEXT, name).read()


@pytest.mark.parametrize("mark", ["NA", "n/a", "?", "", "#N/A", "NULL", "-"])
def test_a_gap_mark_among_numbers_is_missing(opened, mark):
    table = opened(TEXT.replace("\n21,", f"\n{mark},")).read()
    assert table["age"].to_pylist() == [20, None, *CLEAN["age"][2:]]


def test_a_point_is_no_decimal_mark_beside_decimal_commas(opened):
    with pytest.raises(ValueError, match=r"'2\.5'"):
        opened("a;b\n1,5;x\n2.5;y\n", decimal=",").read()


def test_a_late_decimal_is_kept(opened):
    table = opened("a,b\n" + "1,x\n" * 50_000 + "2.5,x\n").read()
    assert table["a"].to_pylist() == [1] * 50_000 + [2.5]


@pytest.mark.parametrize("cells", [["2", "4", "5more"], ["1.2.3", "1.10.0"], ["Aa", "aa", "AA"]])
def test_codes_that_resemble_something_else_stay_categories(opened, cells):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        table = opened("a,b\n" + "".join(f"{cell},x\n" for cell in cells * 4)).read()
    assert table["a"].to_pylist() == cells * 4


def test_a_spreadsheets_day_counts_are_numbers_aloud(opened):
    with pytest.warns(UserWarning, match="'a' is read as numbers; if they are dates"):
        opened("a,b\n" + "".join(f"{45_000 + day},x\n" for day in range(20))).read()


def test_bands_are_categories_without_a_warning(opened):
    assert (
        opened("a,b\n" + "<=50K,x\n>50K,x\n" * 4).read()["a"].to_pylist() == ["<=50K", ">50K"] * 4
    )


def test_leading_zeros_mark_codes_unless_told_otherwise(opened):
    content = "a,b\n" + "007,1\n010,2.0\n" * 2
    with pytest.warns(UserWarning, match="codes, such as '007'"):
        assert opened(content).read()["a"].to_pylist() == ["007", "010"] * 2
    table = opened(content).read(numeric=["a"], categorical=["b"])
    assert table.to_pydict() == {"a": [7, 10] * 2, "b": [1, 2] * 2}
    assert pa.types.is_dictionary(table["b"].type)


def test_a_dropped_column_is_not_checked(opened):
    table = opened(as_text(rows_with(age="1,2{}".format))).read(drop=["AGE"])
    assert table.column_names == HEADER[1:]


def test_a_name_matches_in_another_case_only_if_one_column_fits(opened):
    file = opened("price,Rate,RATE\n1,2,3\n")
    assert (file.find("Price"), file.find("RATE")) == ("price", "RATE")
    with pytest.raises(ValueError, match="is it 'Rate' or 'RATE'"):
        file.find("rate")


def test_a_models_types_decide(opened):
    like = [
        Column("code", "category", ("007", "7")),
        Column("size", "number"),
        Column("city", "category", ("NA", "Zürich")),
        Column("grade", "category", (1, 2)),
    ]
    content = "CODE,size,city,grade\n007,007,ZU\u0308RICH,1.0\n7,?,NA,2\n"
    ((typed, carried),) = opened(content).stream(like, carry=["size"])
    expected = [[0, 1], [7, np.nan], [1, 0], [0, 1]]
    np.testing.assert_array_equal(conform(typed, like, True).values, expected)
    assert carried.to_pydict() == {"size": ["007", "?"]}


def test_a_date_spelling_holds_for_later_batches(opened):
    content = "d,pad\n13/01/2024,\n" + f"01/02/2024,{'x' * 1000}\n" * 6000
    batches = [typed for typed, _ in opened(content).stream([Column("d", "date")])]
    assert len(batches) > 1
    assert set(batches[-1]["d"].to_pylist()) == {dt.date(2024, 2, 1)}


def test_parquet_keeps_its_types_and_its_text_is_checked(tmp_path):
    def read(**columns):
        pyarrow.parquet.write_table(pa.table(CLEAN | columns), tmp_path / "t.parquet")
        return DataFile(tmp_path / "t.parquet").read()

    assert read() == read(day=list(map(str, CLEAN["day"]))) == pa.table(CLEAN)
    with pytest.warns(UserWarning, match="'age' is stored as text"):
        assert read(age=list(map(str, CLEAN["age"]))) == pa.table(CLEAN)
    with pytest.raises(ValueError, match="--decimal"):
        read(age=["1,500", "2"] * (N // 2))


def test_a_workbook_with_notes_a_title_and_mixed_cells(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Read me first"])
    sheet = workbook.create_sheet("Data")
    for row in [["Sales"], [], HEADER, *zip(*CLEAN.values(), strict=True)]:
        sheet.append([None, *row])
    sheet.merge_cells("B1:F1")
    sheet["B4"], sheet["C5"] = "20", german(CLEAN["pay"][1])
    workbook.save(tmp_path / "t.xlsx")
    with pytest.warns(UserWarning, match="above the header"):
        assert DataFile(tmp_path / "t.xlsx", ReadOptions(decimal=",")).read().to_pydict() == CLEAN


def test_merged_cells_and_a_choice_of_sheet(tmp_path):
    workbook = openpyxl.Workbook()
    for sheet, city in [(workbook.active, "Oslo"), (workbook.create_sheet("Other"), "Rome")]:
        for row in [["city", "n"], [city, 1], [None, 2]]:
            sheet.append(row)
        sheet.merge_cells("A2:A3")
    workbook.save(tmp_path / "t.xlsx")
    with pytest.warns(UserWarning, match="--sheet"):
        assert DataFile(tmp_path / "t.xlsx").read()["city"].to_pylist() == ["Oslo"] * 2
    other = DataFile(tmp_path / "t.xlsx", ReadOptions(sheet="other"))
    assert other.read()["city"].to_pylist() == ["Rome"] * 2
