"""The files of statistics packages and benchmark suites, with their labels, gaps and dates."""

import datetime as dt
import gzip
import io
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest

from rulemill import load
from rulemill.files import ReadOptions
from rulemill.files.read import DataFile

GRADES = {1: "poor", 2: "fair", 3: "good", 4: "excellent"}
DAYS = [dt.date(1959, 12, 31), dt.date(2024, 2, 29), None]


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(path, **options):
    return DataFile(path, ReadOptions(**options)).read()


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("t.dta", pyreadstat.write_dta),
        ("T.SAV", pyreadstat.write_sav),
        ("t.zsav", lambda *arguments: pyreadstat.write_sav(*arguments, compress=True)),
        ("t.xpt", pyreadstat.write_xport),
    ],
)
def test_gaps_dates_and_times(name, write):
    stamps = [dt.datetime(2024, 3, 1, 17, 30), None, dt.datetime(1999, 1, 1)]
    cells = {"pay": [1.5, None, 3], "city": ["Zürich", None, "NA"], "day": DAYS, "stamp": stamps}
    write(pd.DataFrame(cells | {"clock": [dt.time(8), dt.time(9, 30), None]}), name)
    clock = [dt.timedelta(hours=8), dt.timedelta(hours=9.5), None]
    assert read(name).to_pydict() == cells | {"clock": clock}


def test_what_pandas_writes_for_stata():
    frame = pd.DataFrame({"x": np.float32([0.1, 0.7, np.nan]), "day": pd.to_datetime(DAYS)})
    frame["grade"], frame["twin"] = pd.Categorical(["good", None, "poor"]), [1, 2, 3]
    labels = {"twin": {1: "same", 2: "same", 3: "other"}}
    frame.to_stata("t.dta", write_index=False, convert_dates={"day": "td"}, value_labels=labels)
    table = read("t.dta")
    assert table["x"].type == pa.float32()
    assert table.drop_columns("x").to_pydict() == {
        "day": DAYS,
        "grade": ["good", None, "poor"],
        "twin": ["same", "same", "other"],
    }


def test_statas_lettered_missing_values():
    frame, labels = pd.DataFrame({"q": [1, "a", 2], "n": 1}), {1: "yes", 2: "no", "a": "refused"}
    options = {"variable_value_labels": {"q": labels}, "missing_user_values": {"q": ["a"]}}
    pyreadstat.write_dta(frame, "t.dta", **options)
    assert read("t.dta")["q"].to_pylist() == ["yes", None, "no"]


def test_spss_says_what_is_ordered_and_what_is_missing():
    frame = pd.DataFrame({"health": [4, 1, 9], "area": [2, 1, 2], "sex": ["f", "m", "x"]})
    pyreadstat.write_sav(
        frame.assign(age=[30, 99, 41]),
        "t.sav",
        variable_value_labels={
            "health": GRADES,
            "area": {1: "town", 2: "country"},
            "sex": {"f": "female", "m": "male"},
            "age": {99: "refused"},
        },
        variable_measure={"health": "ordinal", "area": "nominal"},
        missing_ranges={"health": [9]},
    )
    with pytest.warns(UserWarning, match="'age' is read without its labels.*99 for 'refused'"):
        found = read("t.sav").to_pandas()
    health = pd.Categorical(["excellent", "poor", None], GRADES.values(), ordered=True)
    assert found["health"].array.equals(health)
    assert not found["area"].cat.ordered
    assert found.drop(columns="health").to_dict("list") == {
        "area": ["country", "town", "country"],
        "sex": ["female", "male", "x"],
        "age": [30, 99, 41],
    }
    assert read("t.sav", numeric=["health,age"])["health"].to_pylist() == [4, 1, None]


def test_sas_keeps_its_labels_in_a_catalog(tmp_path, monkeypatch):
    # No open library writes a catalog.
    catalog = None, SimpleNamespace(value_labels={"GRADE": GRADES})
    monkeypatch.setattr(pyreadstat, "read_sas7bcat", lambda *_, **__: catalog)
    pyreadstat.write_xport(pd.DataFrame({"g": [3, 1]}), "t.xpt", variable_format={"g": "GRADE"})
    assert read("t.xpt")["g"].to_pylist() == [3, 1]
    (tmp_path / "formats.sas7bcat").touch()
    assert read("t.xpt")["g"].to_pylist() == ["good", "poor"]


def test_the_model_says_whether_codes_or_labels_are_meant(run):
    def write(name, **columns):
        labels = {"health": GRADES, "visits": {0: "none"}}
        options = {"variable_value_labels": labels, "variable_measure": {"health": "ordinal"}}
        pyreadstat.write_sav(pd.DataFrame(columns), name, **options)

    rng = np.random.default_rng(0)
    health, visits = rng.integers(1, 5, 300), rng.integers(0, 20, 300)
    write("old.sav", health=health, visits=visits, cost=100.5 * (health < 3) + 30 * (visits > 9))
    run("fit old.sav --target cost --task regression --folds 0 -o m.json")
    assert load("m.json").columns[0].categories == tuple(GRADES.values())
    # Here every count of visits has a label, and one grade of health has none.
    write("new.sav", health=[1, 4, 7], visits=[0, 0, 0])
    scored = pd.read_csv(io.StringIO(run("predict m.json new.sav").out))
    np.testing.assert_allclose(scored["prediction"][:2], [100.5, 0], atol=2)


def test_feather_keeps_order_and_passes_over_the_index():
    band = pd.Categorical(["high", "low"], ["low", "high"], ordered=True)
    frame = pd.DataFrame({"band": band, "x": [1.5, None]}, pd.Index([7, 3], name="key"))
    frame.to_feather("t.feather")
    table = read("t.feather")
    assert table.to_pydict() == {"band": ["high", "low"], "x": [1.5, None]}
    assert table["band"].to_pandas().array.equals(band)


ARFF = """% A comment
@RELATION 'two rows'
@ATTRIBUTE 'net pay' REAL
@attribute city {Bern,'St. Gallen, SG',Zürich}
@attribute note string
@attribute 'due date' date "yyyy-MM-dd"
@data
"""


@pytest.mark.parametrize("name", ["t.arff", "t.arff.gz"])
@pytest.mark.parametrize(
    "rows",
    [
        "0,Zürich,?,2024-02-29\n% note\n?,'St. Gallen, SG','it\\'s',?\n",
        "{1 Zürich,2 ?,3 2024-02-29}\n{0 ?,1 'St. Gallen, SG',2 'it\\'s',3 ?}\n",
    ],
    ids=["dense", "sparse"],
)
def test_arff(tmp_path, name, rows):
    content = (ARFF + rows).replace("\n", "\r\n").encode("utf-8-sig")
    (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith("gz") else content)
    assert read(name).to_pydict() == {
        "net pay": [0, None],
        "city": ["Zürich", "St. Gallen, SG"],
        "note": [None, "it's"],
        "due date": [dt.date(2024, 2, 29), None],
    }


def test_a_value_that_arff_did_not_declare_is_named(tmp_path):
    (tmp_path / "t.arff").write_text(ARFF + "0,50%,?,?\n", "utf-8")
    with pytest.raises(ValueError, match=r"50% not found.*line 8"):
        read("t.arff")


@pytest.mark.parametrize("ending", ["dta", "sav", "sas7bdat", "xpt", "feather", "arff"])
@pytest.mark.parametrize("content", ["", "a,b\n" + "1,2\n" * 500])
def test_a_file_that_is_not_its_format_is_named(tmp_path, ending, content):
    (tmp_path / f"t.{ending}").write_text(content)
    with pytest.raises(ValueError, match=rf"^t\.{ending}: "):
        read(f"t.{ending}")


@pytest.mark.parametrize(("name", "library"), [("t.dta", "pyreadstat"), ("t.arff", "arff")])
def test_the_extra_for_a_format_is_named(run, tmp_path, monkeypatch, name, library):
    monkeypatch.setitem(sys.modules, library, None)
    (tmp_path / name).touch()
    assert '".[formats]"' in run(f"fit {tmp_path / name} --target y", 1).err
