"""`validate`, against scikit-learn's cross-validation and against new rows."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import brier_score_loss, log_loss, r2_score, roc_auc_score
from sklearn.model_selection import KFold, TimeSeriesSplit, cross_val_predict

from rulemill import (
    NeuroRuleClassifier,
    ScorecardClassifier,
    SR4FitClassifier,
    SR4FitRegressor,
    SR4FitSurvival,
    load,
)
from rulemill.cli import main
from rulemill.review import validate


def table(n, seed=0, columns=6):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, columns)).round(2)).add_prefix("x")
    return X, X.x0 + (X.x1 > 0) - 0.5, rng


def classes(n, seed=0):
    X, score, rng = table(n, seed)
    return X, (rng.random(n) < expit(score)).astype(int)


def lifetimes(n, seed=0):
    X, score, rng = table(n, seed)
    until, seen = rng.exponential(np.exp(-score)), rng.uniform(0, 3, n)
    return X, pd.DataFrame({"died": until <= seen, "years": np.minimum(until, seen).round(3)})


def test_it_agrees_with_scikit_learn_on_the_same_folds(rng):
    (X, y), folds, weights = classes(400), KFold(4), rng.uniform(0.5, 2, 400)
    found = validate(SR4FitClassifier(), X, y, sample_weight=weights, cv=folds)
    options = {"cv": folds, "method": "predict_proba", "params": {"sample_weight": weights}}
    held_out = cross_val_predict(SR4FitClassifier(), X, y, **options)[:, 1]
    apparent = SR4FitClassifier().fit(X, y, weights).predict_proba(X)[:, 1]
    for name, measure in {"brier": brier_score_loss, "log_loss": log_loss}.items():
        expected = [measure(y, risks, sample_weight=weights) for risks in (apparent, held_out)]
        assert found.loc[name].tolist()[:2] == pytest.approx(expected)
    tests = [test for _, test in folds.split(X)]
    areas = [roc_auc_score(y[rows], held_out[rows], sample_weight=weights[rows]) for rows in tests]
    pairs = [np.bincount(y[rows], weights[rows]).prod() for rows in tests]
    expected = [roc_auc_score(y, apparent, sample_weight=weights), np.average(areas, weights=pairs)]
    assert found.loc["auc"].tolist()[:2] == pytest.approx(expected, abs=1e-4)  # Near ties may flip.
    np.testing.assert_allclose(found.loc["gini"], 2 * found.loc["auc"] - 1)
    assert (found["low"] < found["estimate"]).all()
    assert (found["estimate"] < found["high"]).all()


def test_a_mean_has_about_its_usual_interval():
    X, score, rng = table(1500)
    y = score + rng.normal(size=1500)
    found = validate(SR4FitRegressor(), X, y, cv=KFold(3))
    held_out = cross_val_predict(SR4FitRegressor(), X, y, cv=KFold(3))
    assert found["estimate"]["r2"] == pytest.approx(r2_score(y, held_out))
    reach = 2 * np.abs(y - held_out).std() / 1500**0.5
    assert found["high"]["mae"] - found["estimate"]["mae"] == pytest.approx(reach, rel=0.25)


@pytest.mark.parametrize(
    ("make", "kind"), [(classes, SR4FitClassifier), (lifetimes, SR4FitSurvival)]
)
def test_it_takes_the_optimism_of_selection_off(make, kind):
    def widened(n, seed):
        X, y = make(n, seed)
        return X.join(table(n, seed + 1000, columns=25)[0], rsuffix="_noise"), y

    new, truth = widened(5000, 99)
    errors = []
    for seed in range(20):
        X, y = widened(150, seed)
        fitted = kind(stability=0).fit(X, y)
        if kind is SR4FitSurvival:
            true = fitted.score(new, truth)
        else:
            true = roc_auc_score(truth, fitted.decision_function(new))
        errors.append(validate(fitted, X, y, n_repeats=1).iloc[0] - true)
    errors = pd.DataFrame(errors)
    optimism = errors["apparent"] - errors["estimate"]
    assert optimism.mean() > 3 * optimism.sem()
    assert abs(errors["estimate"].mean()) < 3 * errors["estimate"].sem()
    assert ((errors["low"] <= 0) & (errors["high"] >= 0)).mean() >= 0.75


def test_copies_in_a_group_neither_flatter_the_model_nor_narrow_its_interval():
    X, y = classes(300)
    copies = np.repeat(np.arange(300), 8)
    single = validate(ScorecardClassifier(), X, y, n_repeats=2)
    data = ScorecardClassifier(), X.iloc[copies], y[copies]
    grouped, leaky = (validate(*data, groups=groups, n_repeats=2) for groups in (copies, None))
    assert leaky["estimate"]["auc"] > grouped["estimate"]["auc"] + 0.04
    assert grouped["estimate"]["auc"] == pytest.approx(single["estimate"]["auc"], abs=0.05)
    for name in ("auc", "brier"):
        widths = [own["high"][name] - own["low"][name] for own in (single, grouped)]
        assert 0.65 < widths[1] / widths[0] < 2  # Counted as rows, it would be 0.35.


def test_a_grouped_table_is_validated_as_its_rows_and_zero_weights_as_absent():
    X, y = classes(2000)
    X = X[["x0", "x1"]].round()
    counted = X.assign(y=y).value_counts().rename("n").reset_index()
    rows = validate(SR4FitClassifier(), X, y, n_repeats=1).loc["auc"]
    data = SR4FitClassifier(), counted[["x0", "x1"]], counted.y
    found = validate(*data, sample_weight=counted.n, n_repeats=1).loc["auc"]
    np.testing.assert_allclose(found, rows, atol=0.012)
    halved = validate(SR4FitClassifier(), X, y, sample_weight=X.index < 300, n_repeats=1)
    pd.testing.assert_frame_equal(
        halved, validate(SR4FitClassifier(), X[:300], y[:300], n_repeats=1)
    )


def test_each_kind_of_model_has_its_measures():
    X, score, rng = table(300)
    labels = np.array([*"abc"])[np.digitize(score + rng.normal(size=300), [-1, 1])]
    cases = [
        (SR4FitClassifier(), labels, ["auc", "accuracy", "log_loss"]),
        (NeuroRuleClassifier(n_starts=1), labels, ["auc", "accuracy", "log_loss"]),
        (SR4FitRegressor(loss="poisson"), rng.poisson(np.exp(score)), ["d2", "balance"]),
        (SR4FitRegressor(loss="quantile", quantile=0.8), score + X.x2**2, ["d2", "coverage"]),
        (SR4FitSurvival(), lifetimes(300)[1], ["concordance", "brier"]),
    ]
    for estimator, y, names in cases:
        found = validate(estimator, X, y, cv=TimeSeriesSplit(2))
        assert found.index.tolist() == names
        assert found.notna().all(axis=None)
        assert not hasattr(estimator, "model_")


@pytest.mark.parametrize("kind", [SR4FitRegressor, SR4FitSurvival])
def test_each_repeat_deals_other_folds(kind):
    X, y = lifetimes(200)
    y = y if kind is SR4FitSurvival else np.log(y.years + 0.01)
    once, twice = (validate(kind(), X, y, cv=3, n_repeats=n).iloc[0] for n in (1, 2))
    assert once["estimate"] != pytest.approx(twice["estimate"])


def test_noise_is_found_to_be_noise():
    X, _, rng = table(200, columns=40)
    found = validate(SR4FitClassifier(), X, rng.random(200) < 0.3, n_repeats=2).loc["auc"]
    assert found["low"] <= 0.5 <= found["high"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"n_repeats": 0}, "n_repeats must be"),
        ({"cv": 1}, "cv must be"),
        ({"cv": KFold(3), "n_repeats": 2}, "needs a number of folds"),
        ({"groups": np.zeros(100)}, "too few groups"),
    ],
)
def test_bad_arguments_are_refused(options, cause):
    with pytest.raises(ValueError, match=cause):
        validate(SR4FitClassifier(), *classes(100), **options)


def run(*arguments):
    with pytest.raises(SystemExit) as stop:
        main([str(argument) for argument in arguments])
    return stop.value.code or 0


@pytest.mark.parametrize(
    ("options", "estimator"),
    [
        ("--target y --method scorecard --pdo 30", ScorecardClassifier(pdo=30)),
        ("--target years --event died --monotone x0=1", SR4FitSurvival(monotone={"x0": 1})),
        ("--target years --loss quantile", SR4FitRegressor(loss="quantile")),
    ],
    ids=["card", "survival", "quantile"],
)
def test_the_report_validates_the_fit_that_gave_the_model(
    options, estimator, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("rulemill.review.validation.MOST_REPEATS", 1)
    (X, y), times = classes(300), lifetimes(300)[1]
    X.assign(y=y, **times).to_csv("rows.csv", index=False)
    unused = ",".join({"y", "died", "years"} - {*options.split()})
    assert run("fit", "rows.csv", *options.split(), "--drop", unused, "-o", "model.json") == 0
    assert run("report", "model.json", "rows.csv", "--validate", "-o", "page.html") == 0
    target = times if "died" in options else times.years if "years" in options else y
    expected = validate(estimator, X, target).iloc[0]
    page = (tmp_path / "page.html").read_text("utf-8").partition("<h2>Validation")[2]
    assert f"{expected['estimate']:.3f}</td>" in page
    assert f"{expected['low']:.3f} to {expected['high']:.3f}" in page


def test_the_report_validates_a_file_that_spells_its_names_otherwise(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("rulemill.review.validation.MOST_REPEATS", 1)
    X, y = classes(300)
    rows = X.assign(y=y, shop=np.where(np.logical_and(y, np.roll(y, 1)), "caf\u00e9", "bar"))
    rows.to_csv("rows.csv", index=False)
    rows.replace("caf\u00e9", "cafe\u0301").rename(columns=str.upper).to_csv("as.csv", index=False)
    assert run("fit", "rows.csv", "--target", "y", "-o", "model.json") == 0
    pages = []
    for name in ("rows.csv", "as.csv"):
        assert run("report", "model.json", name, "--validate", "-o", "page.html") == 0
        pages.append((tmp_path / "page.html").read_text("utf-8").partition("<h2>Validation")[2])
    assert "shop" in [column.name for column in load("model.json").used_columns]
    assert pages[0].partition("</table>")[0] == pages[1].partition("</table>")[0] != ""


def test_the_report_refuses_to_validate_another_fit(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("rulemill.review.validation.MOST_REPEATS", 1)
    X, y = classes(600)
    X.assign(y=y).to_csv("rows.csv", index=False)
    (tmp_path / "own.toml").write_text("max_terms = 1")
    assert run("fit", "rows.csv", "--target", "y", "--max-terms", 1, "-o", "model.json") == 0
    report = "report", "model.json", "rows.csv", "-o", "page.html"
    for options, cause in [
        (["--validate"], "gives another model"),
        (["--validate", "--held-out"], "--validate is for the training rows"),
        (["--settings", "own.toml"], "--settings is for --validate"),
    ]:
        assert run(*report, *options) != 0
        assert cause in capsys.readouterr().err
    assert run(*report, "--validate", "--settings", "own.toml") == 0
