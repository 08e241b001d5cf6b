"""What stands around a table in a real file, and rows or cells that nobody filled in."""

import io
import re

import numpy as np
import openpyxl
import pandas as pd
import pytest

from rulemill import SR4FitRegressor, SR4FitSurvival, load
from rulemill.batch import Fits
from rulemill.files.formats import delimited
from rulemill.files.read import DataFile

FIT = "--target rent --folds 0 -o m.json"


@pytest.fixture
def flats(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(3)
    frame = pd.DataFrame({"area": rng.integers(20, 150, 160), "lift": rng.choice(["a", "b"], 160)})
    return frame.assign(rent=9 * frame.area + 200 * (frame.lift == "a") + rng.integers(0, 50, 160))


def fitted(frame):
    return SR4FitRegressor().fit(frame.drop(columns="rent"), frame.rent).model_


def rows_of(frame):
    return [list(frame), *frame.to_numpy().tolist()]


def save_sheets(**sheets):
    workbook = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    workbook.save("t.xlsx")


@pytest.mark.parametrize("above", [[], [["V1", "V2", "V3"]]], ids=["one header", "two"])
def test_the_sheet_with_the_columns_is_taken(run, flats, above):
    notes = [["Name", "Unit"], ["area", "m2"], ["lift", "kind"], ["rent", "EUR"]]
    save_sheets(Notes=notes, Sums=[["area", "n"], [1, 2]], Flats=above + rows_of(flats))
    assert "--sheet" not in run(f"fit t.xlsx {FIT}").err
    assert load("m.json") == fitted(flats)
    assert len(run("predict m.json t.xlsx").out.splitlines()) == 1 + len(flats)
    assert "no column is named 'rent'" in run(f"fit t.xlsx {FIT} --sheet Sums", 1).err


def test_a_later_header_is_taken_only_for_its_names(run, flats, tmp_path):
    (tmp_path / "t.csv").write_text(",X2,Y\nsize,kind,price\n" + flats.to_csv(index=False))
    assert "above the header" in run(f"fit t.csv {FIT}").err
    assert load("m.json") == fitted(flats)
    flats[["lift"]].assign(let=["yes", "no"] * 80).to_csv("words.csv", index=False)
    assert "no column is named 'yes'" in run("fit words.csv --target yes", 1).err


@pytest.mark.parametrize("rows", [[0], [159], range(0, 160, 3)], ids=str)
def test_stray_cells_beside_the_table_are_passed_over(flats, monkeypatch, rows):
    monkeypatch.setattr(delimited, "MAX_ROW_BYTES", 1)
    beside = pd.DataFrame({"": None, " ": pd.Series("check", rows)})
    flats.join(beside).to_csv("t.csv", index=False)
    with pytest.warns(UserWarning, match="column 5 has no name.*'check'"):
        assert DataFile("t.csv").read().to_pydict() == flats.to_dict("list")


@pytest.mark.parametrize("by", ["", "--by lift"])
def test_rows_without_an_outcome_are_left_out(run, flats, by):
    flats["rent"] = flats.rent.where(flats.index % 5 > 0)
    flats.to_csv("t.csv", index=False, na_rep="NA")
    assert "left out 32 of 160 rows, in which 'rent' is" in run(f"fit t.csv {FIT} {by}").err
    if by:
        own = flats.dropna().query("lift == 'a'").drop(columns="lift")
        assert Fits.load("m.json").models["a"] == fitted(own)
    else:
        assert load("m.json") == fitted(flats.dropna())


def test_a_target_without_any_outcome_is_refused(run, flats):
    flats.assign(rent=None).to_csv("t.csv", index=False)
    assert "'rent' is missing in every row" in run(f"fit t.csv {FIT}", 1).err


def test_a_class_that_may_mean_unknown_is_pointed_out(run, flats):
    flats.assign(lift=flats.lift.where(flats.index > 19)).to_csv("t.csv", index=False, na_rep="NA")
    assert "'NA' in 'lift' is read as an outcome" in run("fit t.csv --target lift --folds 0").err


def test_numeric_makes_words_missing_for_fit_and_predict(run, flats):
    typed = flats.astype({"area": object})
    typed.loc[[3, 40, 41, 77], "area"] = ["big", "n/a", "ask Jo", "big"]
    typed.to_csv("t.csv", index=False)
    flats["area"] = pd.to_numeric(typed.area, errors="coerce")
    assert "missing, such as 'big' and 'ask Jo'" in run(f"fit t.csv {FIT} --numeric area").err
    assert load("m.json") == fitted(flats)
    for line in ("predict m.json t.csv", f"fit t.csv {FIT}"):
        assert re.search("'big'.*--numeric", run(line, 1).err)
    scored = pd.read_csv(io.StringIO(run("predict m.json t.csv --numeric area").out))
    np.testing.assert_allclose(scored["prediction"], fitted(flats).predict(flats))
    assert "'lift' holds no numbers" in run(f"fit t.csv {FIT} --numeric area,lift", 1).err


@pytest.mark.parametrize(("event", "other"), [("Let", "Vacant"), (2, 1), (0, 1)])
def test_pos_label_names_the_event_in_each_group(run, flats, event, other):
    happened = (flats.index % 3 > 0) | (flats.lift == "a")
    status = pd.Series(np.where(happened, event, other), dtype=object).mask(flats.index == 0)
    flats.assign(status=status).to_csv("t.csv", index=False)
    options = f"{FIT} --event status --pos-label {event} --by lift --folder out"
    assert "left out 1 of 160" in run(f"fit t.csv {options}").err
    for key, rows in flats.assign(status=happened)[1:].groupby("lift"):
        expected = SR4FitSurvival().fit(rows[["area"]], rows[["status", "rent"]])
        found = Fits.load("out").models[key].predict_survival(rows, [600])
        np.testing.assert_array_equal(found, expected.predict_survival(rows, [600]))
