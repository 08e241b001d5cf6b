"""The command gives the library's models, for every estimator and parameter."""

import io
import re
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from tables import loans, patients, policies, target_for

from rulemill import (
    NeuroRuleClassifier,
    ScorecardClassifier,
    SR4FitClassifier,
    SR4FitRegressor,
    SR4FitSurvival,
    load,
)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def data():
    X, score = loans(500)
    X, y = X.drop(columns=["opened", "ratio"]), (target_for("binary", score) == "good").astype(int)
    X.assign(grade=y).to_csv("data.csv", index=False)
    return X, y


SETTINGS = """
max_terms = 4
class_weight = { 1 = 3 }
cuts = { AGE = [30, 50] }
ordered_features = { region = ["N", "E", "S", "W"] }
"""
IN_PYTHON = {
    "class_weight": {1: 3},
    "cuts": {"age": [30, 50]},
    "ordered_features": {"region": list("NESW")},
}


@pytest.mark.parametrize(
    ("options", "settings", "estimator"),
    [
        ("--max-terms 5", SETTINGS, SR4FitClassifier(**IN_PYTHON, max_terms=5)),
        ("--method neurorule", SETTINGS, NeuroRuleClassifier(**IN_PYTHON, max_terms=4)),
        (
            "--method scorecard --pdo 40 --costs 1 4 --monotone age=1 --require 'owner is true'",
            "",
            ScorecardClassifier(
                pdo=40, threshold=0.2, monotone={"age": 1}, required_rules=["owner is true"]
            ),
        ),
        (
            "--derive 'log(age)' --derive 'income / age' --monotone 'income / age=1'",
            "",
            SR4FitClassifier(
                derived_features=["log(age)", "income / age"], monotone={"income / age": 1}
            ),
        ),
        ("--derive none", "", SR4FitClassifier(derived_features=None)),
        ("--published", "lam = 0.05", SR4FitClassifier.as_published(lam=0.05)),
        (
            "--min-rows 40 --seed 3",
            'forest = { name = "RandomForestClassifier", n_estimators = 5 }',
            SR4FitClassifier(forest=RandomForestClassifier(5), min_rows=40, random_state=3),
        ),
    ],
)
def test_options_and_settings_give_the_librarys_model(run, data, options, settings, estimator):
    Path("s.toml").write_text(settings)
    run(f"fit data.csv --target grade --folds 0 --settings s.toml -o m.json {options}")
    assert load("m.json") == estimator.fit(*data).model_


@pytest.mark.parametrize(
    ("options", "settings", "cause"),
    [
        ("", "max_term = 3", "is it 'max_terms'"),
        ("", "max_terms = ", "not TOML"),
        ("", "monotone = { height = 1 }", "no column is named 'height'"),
        ("", 'forest = { name = "os.system" }', "needs the name of a tree ensemble"),
        ("--pdo 20", "", "--pdo is for --method scorecard"),
        ("--monotone age", "", "COLUMN=1"),
        ("--event purpose", "", "'purpose'"),
        ("--time region", "", "--time must hold dates or numbers"),
        ("--pool-below 9", "", "--by"),
    ],
)
def test_a_bad_setting_is_named(run, data, options, settings, cause):
    Path("s.toml").write_text(settings)
    assert cause in run(f"fit data.csv --target grade --settings s.toml -o m.json {options}", 1).err
    assert not Path("m.json").exists()


def test_survival_from_file_to_report(run):
    X, y, _ = patients(600)
    X.join(y.astype({"died": int})).to_csv("data.csv", index=False)
    out = run("fit data.csv --target days --event died --horizon 365 -o m.json").out
    model = load("m.json")
    assert model == SR4FitSurvival(horizon=365).fit(X, y).model_
    assert re.search(r"\(5 folds\): concordance 0\.6\d+$", out)
    scored = pd.read_csv(io.StringIO(run("predict m.json data.csv --times 30 --times 90").out))
    np.testing.assert_allclose(
        scored[["survival_30", "survival_90"]], model.predict_survival(X, [30, 90])
    )
    assert "survival_365" in run("sql m.json").out
    assert "Kaplan-Meier" in run("report m.json data.csv --by stage").out


@pytest.mark.parametrize(
    ("options", "parameters", "measure"),
    [
        ("tweedie --power 1.3 --exposure years", {"power": 1.3, "exposure": "years"}, "over pre"),
        ("quantile --quantile 0.9", {"quantile": 0.9}, "coverage 0.[89]"),
        ("huber", {}, "MAE"),
        ("gamma --offset noise", {"offset": "noise"}, "D2"),
    ],
)
def test_each_loss_is_fitted_and_measured_as_its_own(run, options, parameters, measure):
    (X, targets), loss = policies(1500), options.split()[0]
    X.assign(cost=targets[loss]).to_csv("data.csv", index=False)
    out = run(f"fit data.csv --target cost -o m.json --loss {options}").out
    expected = SR4FitRegressor(loss=loss, **parameters).fit(X, targets[loss].rename("cost"))
    np.testing.assert_allclose(load("m.json").predict(X), expected.predict(X))
    assert re.search(f"Cross-validated .*{measure}", out)
    assert "R2" not in out


def test_folds_by_person_and_forward_in_time(run, rng):
    people = np.repeat(np.arange(40), 30)
    frame = pd.DataFrame(rng.normal(size=(40, 5))[people], columns=list("abcde"))
    frame = frame.assign(ill=(rng.random(40) < 0.5)[people], patient=people)
    frame["seen"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(people, "W")
    frame.to_csv("data.csv", index=False)

    def auc(options):
        return float(run(f"fit data.csv --target ill {options}").out.rpartition("AUC ")[2])

    assert auc("--drop patient,seen") > 0.9
    assert auc("--drop seen --group patient") < 0.7
    assert auc("--drop patient --time seen") < 0.7


def test_sql_and_report_take_a_model_for_each_group(run, data):
    out = run(
        "fit data.csv --target grade --by purpose --pool-below 80 --max-terms 3 -o m.json"
    ).out
    assert "== all rows, pooled ==" in out
    assert "it uses the pooled model" in out
    assert '"purpose"' in run("sql m.json").out
    assert len(run("predict m.json data.csv").out.splitlines()) == 501
    page = run("report m.json data.csv --reference data.csv --by owner").out
    assert page.count("<h2>Drift</h2>") == out.count("log-odds of") > 2
    assert "purpose = car" in page


@pytest.mark.parametrize(
    ("rate", "note"), [(0.4, r"on a sample of \d\d\d rows, by site"), (0.02, "by site")]
)
def test_a_long_file_is_validated_on_a_sample_unless_its_outcome_is_rare(
    run, rng, monkeypatch, rate, note
):
    monkeypatch.setattr("rulemill.measures.validation.AMPLE_ROWS", 800)
    monkeypatch.setattr("rulemill.measures.validation.AMPLE_EVENTS", 80)
    frame = pd.DataFrame({"x": rng.random(5000), "site": rng.integers(50, size=5000)})
    frame.assign(y=frame.x < rate).to_csv("data.csv", index=False)
    out = run("fit data.csv --target y --group site").out
    assert re.search(rf"\(5 folds, {note}\): accuracy (0.99\d|1.000)", out)


@pytest.mark.parametrize("by", ["", "--by branch"])
def test_sql_reads_text_as_the_file_wrote_it(run, by):
    rates = np.random.default_rng(3).uniform(4, 25, 300).round(2)
    table = pd.DataFrame({"rate": [f"{rate}%" for rate in rates], "branch": ["a", "b"] * 150})
    table.assign(loss=3 * rates).to_csv("data.csv", index=False)
    run(f"fit data.csv --target loss --folds 0 {by} -o model.json")
    predicted = pd.read_csv(io.StringIO(run("predict model.json data.csv").out))["prediction"]
    database = duckdb.connect()
    database.register("data", table)
    assert predicted.std() > 10
    assert np.allclose(database.sql(run("sql model.json").out).df()["prediction"], predicted)
