import io
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow.csv
import pytest
from sklearn.metrics import r2_score

from rulemill import SR4FitClassifier, SR4FitRegressor, fit_many, load
from rulemill.batch import Fits


@pytest.fixture
def frame(tmp_path, monkeypatch):
    rng, n = np.random.default_rng(0), 240
    frame = pd.DataFrame(
        {
            "age": rng.integers(18, 80, n),
            "size": rng.normal(size=n).round(2),
            "code": rng.choice(["007", "7", "x", "y", "z"], n),
            "region": rng.choice(["north", "NA"], n),
        }
    )
    frame["risk"] = np.where((frame["age"] > 50) | (frame["code"] == "007"), "bad", "=good")
    frame["price"] = (frame["age"] / 10 + frame["size"] + rng.normal(size=n)).round(2)
    monkeypatch.chdir(tmp_path)
    frame.to_csv("data.csv", index=False)
    return frame


EMPTY_IS_NULL = pyarrow.csv.ConvertOptions(strings_can_be_null=True)
RISK = "--target risk --drop price -o m.json"


def table(text):
    return pyarrow.csv.read_csv(
        io.BytesIO(text.encode()), convert_options=EMPTY_IS_NULL
    ).to_pandas()


@pytest.mark.parametrize("name", ["data.csv", "data.tsv", "data.parquet", "data.xlsx"])
def test_fit_gives_the_librarys_model(run, frame, name):
    frame["risk"] = frame["risk"].str.lstrip("=")  # pandas would write a formula
    frame.to_csv("data.tsv", sep="\t", index=False)
    frame.to_csv("data.csv", index=False)
    frame.to_parquet("data.parquet")
    frame.to_excel("data.xlsx", index=False)
    out, err = run(f"fit {name} --target RISK --drop price,size --max-terms 4 --seed 2 -o m.json")
    estimator = SR4FitClassifier(max_terms=4, random_state=2)
    model = estimator.fit(frame[["age", "code", "region"]], frame["risk"]).model_
    assert load("m.json") == model
    assert "Task: classification" in err
    assert out.startswith(f"{model}\n\nCross-validated (5 folds): accuracy ")
    assert run("show m.json").out == f"{model}\n"


def test_the_score_is_of_rows_that_the_model_did_not_see(run, frame):
    frame = frame[:40].drop(columns="risk")
    frame.to_csv("few.csv", index=False)
    out, err = run("fit few.csv --target price --folds 40")
    X, y = frame.drop(columns="price"), frame["price"]
    left_out = [SR4FitRegressor().fit(X.drop(i), y.drop(i)).predict(X.loc[[i]]) for i in X.index]
    assert "Task: regression" in err
    assert f"R2 {r2_score(y, left_out):.3f}" in out


def test_task_overrides_the_guess(run, frame):
    frame.assign(price=frame["age"] // 30).to_csv("data.csv", index=False)
    run("fit data.csv --target price --folds 0 -o m.json")
    assert load("m.json").classes.tolist() == [0, 1, 2]
    run("fit data.csv --target price --folds 0 -o m.json --task regression")
    assert load("m.json").classes is None


def test_neurorule_gives_a_list(run, frame):
    assert "first rule that holds" in run(f"fit data.csv {RISK} --method neurorule --folds 0").out
    assert table(run("predict m.json data.csv --reasons 2").out).columns[-1] == "reason_1"


def test_predict_agrees_with_the_library(run, frame):
    run(f"fit data.csv {RISK} --folds 0")
    model = load("m.json")
    new = frame[frame["code"].str.isdigit()].drop(columns="risk").iloc[:, ::-1]
    new.assign(id="0042").to_csv("new.csv", index=False)
    out = run("predict m.json new.csv --id id --reasons 1 --toward bad").out
    assert out.startswith("id,prediction,p_=good,p_bad,reason_1,effect_1\n")
    assert out.count("0042") == len(new)
    scored = table(out)
    assert scored["prediction"].str.lstrip("'").tolist() == model.predict(new).tolist()
    assert set(scored["prediction"]) == {"bad", "'=good"}
    assert scored["p_bad"].tolist() == model.predict_proba(new)[:, 1].tolist()
    assert np.allclose(
        scored["effect_1"], model.reasons(new, 1, toward="bad")["effect_1"], equal_nan=True
    )


@pytest.mark.parametrize("n_rows", [0, 1, 3])
def test_few_rows_and_an_empty_column_are_scored(run, frame, n_rows):
    run(f"fit data.csv {RISK} --folds 0")
    frame[:n_rows].assign(age=None).to_csv("new.csv", index=False)
    assert len(table(run("predict m.json new.csv --reasons 1").out)) == n_rows


def test_many_batches_and_a_late_error(run, frame, tmp_path):
    run("fit data.csv --target price --folds 0 -o m.json")
    long = pd.concat([frame] * 20).assign(pad="x" * 2000)
    long.to_csv("long.csv", index=False)
    run("predict m.json long.csv -o out.parquet")
    assert (pd.read_parquet("out.parquet")["prediction"] == load("m.json").predict(long)).all()
    with (tmp_path / "long.csv").open("a") as file:
        file.write("old,1,7,NA,bad,1,x\n")
    before = set(tmp_path.iterdir())
    assert "'age' holds numbers, but also 'old'" in run("predict m.json long.csv -o o.csv", 1).err
    assert set(tmp_path.iterdir()) == before


def test_a_model_of_an_array_takes_columns_in_order(run, frame):
    X = frame[["age", "size"]]
    model = SR4FitRegressor().fit(X.to_numpy(), frame["price"]).model_
    model.save("m.json")
    X.to_csv("new.csv", index=False)
    assert (table(run("predict m.json new.csv").out)["prediction"] == model.predict(X)).all()
    X.to_csv("new.csv", index=False, header=False)
    assert "add a header" in run("predict m.json new.csv", 1).err


def test_a_model_without_terms_still_scores_each_row(run, frame):
    frame.assign(age=1)[["age", "price"]].to_csv("flat.csv", index=False)
    run("fit flat.csv --target price -o m.json")
    assert len(table(run("predict m.json data.csv").out)) == len(frame)


@pytest.mark.parametrize("saved", ["m.json", "models"])
def test_a_model_for_each_group(run, frame, saved):
    frame.loc[:9, ["region", "risk"]] = "alone", "bad"
    frame.loc[(frame["region"] == "NA") & (frame["size"] > 1), "risk"] = "odd"
    frame.to_csv("data.csv", index=False)
    out, err = run(f"fit data.csv {RISK} --by region --folder models")
    assert "1 of 3 groups failed" in err
    assert out.count("Cross-validated") == 2
    with pytest.warns(UserWarning, match="1 of 3"):
        fits = fit_many(SR4FitClassifier(), frame.drop(columns="price"), target="risk", by="region")
    assert dict(Fits.load(saved).models) == dict(fits.models)
    assert f"== region = NA ==\n{fits.models['NA']}\n" in run(f"show {saved}").out

    out, err = run(f"predict {saved} data.csv --id age --reasons 1")
    scored = table(out)
    assert "no model, such as 'alone'" in err
    assert scored["prediction"][:10].isna().all()
    assert (
        scored[["p_=good", "p_bad", "p_odd"]][10:].values == fits.predict_proba(frame[10:])
    ).all(axis=None)


@pytest.mark.parametrize(
    ("slip", "cause"),
    [("--loss gama", "error: --loss must be one of"), ("--require 'sise > 1'", "no group could")],
)
def test_a_failed_run_by_group_leaves_the_last_one(run, frame, slip, cause):
    line = "fit data.csv --target price --by region --folds 0 --folder models -o all.json"
    run(line)
    before = run("show models").out
    assert cause in run(f"{line} {slip}", 1).err
    assert run("show models").out == run("show all.json").out == before


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        ("fit absent.csv --target y", 1, "absent.csv: No such file"),
        ("fit . --target y", 1, "folder"),
        ("fit data.csv --target prise", 1, "is it 'price'?"),
        ("fit data.csv --target risk --drop nothing", 1, "no column is named 'nothing'"),
        ("fit data.csv --target risk --drop risk", 1, "two roles"),
        ("fit data.csv --target risk --task regression", 1, "'risk'"),
        ("fit data.csv --target price --method neurorule", 1, "is for classes"),
        ("fit data.csv --target risk --max-terms 0", 1, "--max-terms must be"),
        ("fit data.csv --target risk --encoding nope", 1, "--encoding 'nope'"),
        ("fit data.csv --target risk -o data.csv", 1, "also an input"),
        ("fit data.csv --target risk -o nowhere/m.json", 1, "does not exist"),
        ("fit data.csv", 2, "--target"),
        ("fit data.csv --target risk --method other", 2, "'other'"),
        ("predict data.csv data.csv", 1, "not a usable rulemill model"),
        ("show .", 1, "no finished run"),
        ("other", 2, "No such command"),
    ],
)
def test_an_error_is_one_line_and_leaves_no_file(run, frame, tmp_path, line, status, cause):
    out, err = run(line, status)
    assert out == ""
    (message,) = err.splitlines()
    assert message.startswith("error: ")
    assert cause in message
    assert [path.name for path in tmp_path.iterdir()] == ["data.csv"]


def test_the_process_ends_with_its_output_and_status(frame):
    command = [sys.executable, "-m", "rulemill"]
    SR4FitRegressor().fit(frame[["age"]], frame["price"].rename("prix €")).model_.save("m.json")
    ascii_only = os.environ | {"PYTHONIOENCODING": "ascii"}
    shown = subprocess.run([*command, "show", "m.json"], capture_output=True, env=ascii_only)
    assert (shown.returncode, shown.stdout.decode().strip()) == (0, str(load("m.json")))
    failed = subprocess.run([*command, "show", "data.csv"], capture_output=True)
    assert (failed.returncode, failed.stderr.count(b"\n")) == (1, 1)


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "rulemill", "fit", "--help"]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--decimal" in run.stdout
    loaded = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"numpy", "pandas", "pyarrow", "sklearn"}


def test_the_positive_class_and_the_loss_can_be_named(run, frame):
    assert run(f"fit data.csv {RISK} --pos-label =good").out.startswith("log-odds of risk = =good")
    assert "--pos-label is 'ugly'" in run(f"fit data.csv {RISK} --pos-label ugly", 1).err
    run("fit data.csv --target age --loss poisson -o m.json")
    assert load("m.json").loss == "poisson"
    assert "is for classes" in run("fit data.csv --target price --pos-label 1", 1).err
