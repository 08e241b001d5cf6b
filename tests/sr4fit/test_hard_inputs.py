"""Inputs that break other rule libraries."""

import pickle
from dataclasses import replace
from typing import ClassVar

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.ensemble import RandomForestRegressor
from sklearn.exceptions import NotFittedError
from tables import labels, loans, output, sr4fit_for, target_for

from rulemill import NeuroRuleClassifier, SR4FitClassifier, SR4FitRegressor, load
from rulemill.errors import InputError


@pytest.mark.parametrize(
    "estimator",
    [
        SR4FitRegressor(max_conditions=8),
        SR4FitRegressor.as_published(forest=RandomForestRegressor(5, max_depth=8)),
    ],
)
def test_a_staircase_gives_one_range_for_each_rule(estimator, rng):
    x = rng.random((500, 1))
    terms = estimator.fit(x, (x[:, 0] * 8 // 1) % 3).model_.terms
    assert {tuple(c.operator for c in t.conditions) for t in terms} <= {
        (),
        (">",),
        ("<=",),
        (">", "<="),
    }
    assert estimator.score(x, (x[:, 0] * 8 // 1) % 3) > 0.8


@pytest.mark.parametrize("make", [SR4FitClassifier, SR4FitClassifier.as_published])
@pytest.mark.parametrize("budget", [1, 4, 10])
def test_a_four_way_and_stays_within_budgets(make, budget, rng):
    X = rng.random((600, 4))
    terms = make(max_terms=budget, max_conditions=2).fit(X, (X > 0.25).all(axis=1)).model_.terms
    assert 0 < len(terms) <= budget
    assert max(len(term.conditions) for term in terms) <= 2


@pytest.mark.parametrize(
    "pair",
    [
        ["bad", "good"],
        [-1, 1],
        [2, 7],
        [False, True],
        [0.0, 1.0],
        np.array(["2020", "2021"], "M8[D]"),
    ],
)
def test_labels_come_back_unchanged(pair, rng, tmp_path):
    X = rng.random((200, 2))
    y = np.array(pair)[(X[:, 0] > 0.5).astype(int)]
    model = SR4FitClassifier().fit(X, y).model_
    model.save(tmp_path / "model.json")
    np.testing.assert_array_equal(load(tmp_path / "model.json").predict(X), y, strict=True)
    assert f"log-odds of y = {str(pair[1]).lower().removesuffix('.0')}" in str(model)


@pytest.mark.parametrize(
    ("words", "truth"),
    [
        ("region in {E, N} and owner is true", lambda X: X.region.isin(["N", "E"]) & X.owner),
        ("income is missing", lambda X: X.income.isna()),
        ("opened > 2024-03-01", lambda X: X.opened > "2024-03-01"),
        ("ratio > 0.37", lambda X: X.ratio > np.float32(0.37)),
        ("30 < age <= 47", lambda X: X.age.between(31, 47)),
        ("age > 60 and purpose = car (not missing)", lambda X: (X.age > 60) & (X.purpose == "car")),
    ],
)
@pytest.mark.parametrize("kind", [SR4FitClassifier, SR4FitRegressor])
def test_a_planted_rule_is_recovered_in_its_own_words(words, truth, kind):
    X, _ = loans(2000)
    assert labels(kind().fit(X, truth(X))) == [words]


def test_a_few_of_very_many_categories_are_found(rng):
    shop = pd.Series(rng.integers(0, 300, 9000)).map("s{}".format)
    y = 3.0 * shop.isin(["s7", "s250", "s299"]) + rng.normal(0, 0.5, len(shop))
    assert labels(SR4FitRegressor().fit(shop.to_frame("shop"), y))[0] == "shop in {s250, s299, s7}"


def test_a_rare_class_in_a_large_table_is_found(rng):
    X = rng.random((300_000, 3))
    y = (X[:, 0] > 0.98) & (X[:, 1] <= 0.02)
    assert (SR4FitClassifier().fit(X, y).predict(X) != y).sum() < 0.1 * y.sum()


@pytest.mark.parametrize("classes", [2, 3])
def test_a_class_of_one_row_gets_its_share(classes, rng):
    X, y = rng.random((400, 3)), np.arange(400) % (classes - 1)
    y[7] = 9
    share = SR4FitClassifier().fit(X, y).predict_proba(X)[:, -1].mean()
    assert share == pytest.approx(1 / 400, rel=0.05)


@pytest.mark.parametrize("cause", ["constant", "penalty", "published"])
def test_a_model_without_terms_prints_and_reloads(task, cause, tmp_path):
    X, score = loans(200)
    y, kind = target_for(task, score), sr4fit_for(task)
    estimator = {
        "constant": kind(),
        "penalty": kind(lam=1e3),
        "published": kind.as_published(lam=1e3),
    }
    X = pd.DataFrame({"a": 1.0, "b": "x"}, X.index) if cause == "constant" else X
    model = estimator[cause].fit(X, y).model_
    model.save(tmp_path / "model.json")
    assert model.terms == ()
    assert y.name in str(model)
    assert model.to_frame().empty
    assert load(tmp_path / "model.json") == model
    assert np.ptp(output(model, X), axis=0).max() == 0


def test_a_constant_target_is_predicted():
    X, _ = loans(100)
    assert (SR4FitRegressor().fit(X, np.full(100, 0.1)).predict(X) == 0.1).all()


def test_empty_and_constant_columns_are_ignored(task):
    X, score = loans()
    y, padded = target_for(task, score), X.assign(empty=np.nan, none=None, same=3, word="a")
    assert str(sr4fit_for(task)().fit(padded, y).model_) == str(sr4fit_for(task)().fit(X, y).model_)


@pytest.mark.parametrize("kind", [SR4FitClassifier, SR4FitRegressor])
@pytest.mark.parametrize("seed", range(3))
def test_one_true_cut_among_two_thousand_columns(kind, seed):
    X = np.random.default_rng(seed).normal(size=(40, 2000))
    found = labels(kind().fit(X, X[:, 1234] > 0))
    assert found[0].startswith("x1234 > ")
    assert len(found) <= 3


def test_noise_gives_few_terms(task):
    counts = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        y = target_for(task, pd.Series(rng.normal(size=500)))
        counts.append(len(labels(sr4fit_for(task)().fit(rng.normal(size=(500, 10)), y))))
    assert np.mean(counts) <= 0.5


@pytest.mark.parametrize(
    ("values", "label"),
    [
        (np.float32([1.5, 1.6, 1.61, 1.62]), "x > 1.6"),
        (2**24 + np.arange(4), "x > 16777217"),
        (20240314 + np.arange(4), "x > 20240315"),
        (2**53 + np.array([-1, 0, 1, 3]), "x > 9007199254740992"),
        (np.array([False, False, True, True]), "x is true"),
        (pd.date_range("2024-02-29", periods=4), "x > 2024-03-01"),
        (pd.date_range("2024-02-29", periods=4, tz="Asia/Tokyo"), "x > 2024-03-01 00:00+09:00"),
        (pd.date_range("2024-03-01 08:00", periods=4, freq="h"), "x > 2024-03-01 09:00"),
    ],
)
def test_values_on_a_cut_fall_as_printed(values, label):
    X, y = pd.DataFrame({"x": values.repeat(50)}), np.repeat([0, 0, 1, 1], 50)
    estimator = SR4FitClassifier(include="rules").fit(X, y)
    assert labels(estimator) == [label]
    assert (estimator.predict(X) == y).all()


@pytest.mark.parametrize("size", [1e-300, 1e-30, 1e30, 1e300])
def test_extreme_sizes_are_fitted(size, rng):
    X = rng.normal(size=(300, 2))
    y = X[:, 0] + 2 * (X[:, 1] > 0)
    np.testing.assert_allclose(SR4FitRegressor().fit(X * size, y).predict(X * size), y, atol=0.05)
    np.testing.assert_allclose(SR4FitRegressor().fit(X, y * size).predict(X) / size, y, atol=0.05)


def test_a_long_tailed_line_is_one_term(rng):
    X = rng.lognormal(0, 1.7, (3000, 2))
    assert labels(SR4FitRegressor().fit(X, 3 * X[:, 0])) == ["x0"]


@pytest.mark.parametrize("n", [8, 12, 30])
def test_a_clean_step_in_a_few_rows_is_not_shrunk_away(n):
    X, y = np.arange(n)[:, None], np.arange(n) >= n // 2
    assert SR4FitRegressor().fit(X, y).score(X, y) > 0.9


def test_a_single_event_supports_no_model(rng):
    y = np.arange(3000) == 0
    assert labels(SR4FitRegressor(loss="poisson").fit(rng.normal(size=(3000, 10)), y)) == []


def test_one_wild_value_does_not_spoil_a_slope(rng):
    X = rng.normal(size=(500, 1))
    y = X[:, 0].copy()
    X[0] = 1e12
    assert SR4FitRegressor().fit(X, y).score(X[1:], y[1:]) > 0.99


@pytest.mark.parametrize("name", ["x=True", "class", "2nd", 'a "b"', 5, "", "two\nlines"])
def test_odd_names_fit_print_and_save(name, rng, tmp_path):
    X = pd.DataFrame({name: rng.random(200), "other": rng.random(200)})
    model = SR4FitClassifier().fit(X, X[name] > 0.5).model_
    model.save(tmp_path / "model.json")
    assert len(str(replace(model, notes=())).splitlines()) == 2 + len(model.terms)
    assert model.terms[0].conditions[0].column.name == str(name)
    assert (load(tmp_path / "model.json").predict(X[["other", name]]) == (X[name] > 0.5)).all()


def test_every_container_gives_the_same_model(task, rng):
    X, score = loans()
    y, kind = target_for(task, score), sr4fit_for(task)
    text = str(kind().fit(X, y).model_)
    assert str(kind().fit(pl.from_pandas(X), pl.from_pandas(y)).model_) == text
    assert str(kind().fit(pa.table(X), y).model_) == text
    assert str(kind().fit(X.convert_dtypes().astype({"region": "category"}), y).model_) == text

    array = X[["age", "income"]].to_numpy() * (rng.random((len(X), 2)) < 0.7)
    others = [
        np.asfortranarray(array),
        array.tolist(),
        sparse.csr_array(array),
        array.astype(">f8"),
    ]
    others.append(pd.DataFrame(array, columns=["x0", "x1"]))
    assert {str(kind().fit(other, y).model_) for other in others} == {
        str(kind().fit(array, y).model_)
    }


def test_weight_zero_is_deleting_the_row(task, rng):
    X, score = loans()
    y, kept = target_for(task, score), rng.random(len(X)) < 0.7
    X.loc[~kept, "region"] = "only in dropped rows"
    kind = sr4fit_for(task)
    assert kind().fit(X, y, kept * 2.5).model_ == kind().fit(X[kept], y[kept]).model_


def test_balanced_is_the_matching_row_weights_and_is_stated():
    X, score = loans()
    y = score > 2
    balanced = SR4FitClassifier(class_weight="balanced").fit(X, y)
    weighted = SR4FitClassifier().fit(X, y, 1 / y.map(y.value_counts()))
    np.testing.assert_allclose(balanced.predict_proba(X), weighted.predict_proba(X), atol=1e-9)
    assert "balanced" in str(balanced.model_)


@pytest.mark.parametrize(
    "change",
    [
        {"max_terms": 3},
        {"max_conditions": 1},
        {"stability": 100},
        {"include": "rules"},
        {"include": "linear"},
        {"forest": RandomForestRegressor(5, max_depth=3)},
        {"monotone": {"age": -1}, "pos_label": "good"},
        {"min_rows": 150},
        {"pos_label": "bad"},
        {"required_rules": ["region = S"]},
        {"class_weight": {"bad": 3}},
        {"categorical_features": ["age"]},
        {"method": "published", "lam": 0.01},
        {"r_max": 2},
        {"lam": 0.05},
        {"kappa": 1e-3},
        {"polish": False},
        {"random_state": 1},
    ],
    ids=str,
)
def test_each_parameter_has_an_effect(change):
    X, score = loans()
    y = target_for("binary", score)
    # The search may lead different starts to one model, so these are tried without it.
    base = {"polish": False} if change.keys() & {"r_max", "kappa", "random_state"} else {}
    plain, changed = (SR4FitClassifier(**base, **it).fit(X, y) for it in ({}, change))
    assert plain.model_ != changed.model_


@pytest.mark.parametrize(
    ("estimator", "idle"),
    [
        (SR4FitClassifier(tol=1e-6), "tol"),
        (SR4FitClassifier.as_published(stability=3), "stability"),
        (SR4FitClassifier.as_published(polish=False), "polish"),
        (SR4FitClassifier(include="linear", r_max=5), "r_max"),
        (SR4FitClassifier(include="linear", forest=RandomForestRegressor()), "forest"),
        (NeuroRuleClassifier.as_published(condition_cost=2), "condition_cost"),
        (NeuroRuleClassifier(extraction="layered", refine=False), "refine"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_option_that_would_do_nothing_is_refused(estimator, idle):
    with pytest.raises(InputError, match=f"{idle} does nothing"):
        estimator.fit([[0], [1]], [0, 1])


def test_a_fit_says_how_its_search_ended():
    class Hurried(SR4FitRegressor):
        _tuning: ClassVar = {"rounds": 1}

    X, score = loans()
    whole, hurried = SR4FitRegressor().fit(X, score), Hurried().fit(X, score)
    assert (whole.converged_, hurried.converged_) == (True, False)
    assert whole.n_iter_ > hurried.n_iter_ == 1
    assert len(X) / 2 < whole.objective_ < len(X)  # half a unit a row, plus the penalties
    assert SR4FitRegressor(polish=False).fit(X, score).objective_ is None


@pytest.mark.parametrize(
    "change",
    [
        {"max_terms": 0},
        {"max_conditions": None},
        {"max_conditions": 1.5},
        {"stability": -1},
        {"include": "all"},
        {"forest": "trees"},
        {"monotone": ["age"]},
        {"required_rules": "age > 3"},
        {"class_weight": "heavy"},
        {"class_weight": {"ugly": 2}},
        {"categorical_features": ["nothing"]},
        {"method": "paper"},
        {"r_max": 10**9},
        {"lam": np.nan},
        {"kappa": 0},
        {"tol": 0},
        {"random_state": -1},
        {"n_jobs": 0},
    ],
    ids=str,
)
def test_a_bad_parameter_is_named_and_nothing_is_fitted(change):
    X, score = loans(100)
    estimator = SR4FitClassifier(**change)
    with pytest.raises((ValueError, TypeError), match=next(iter(change))):
        estimator.fit(X, score > 1)
    with pytest.raises(NotFittedError):
        estimator.predict(X)


def test_a_failed_refit_keeps_the_last_model():
    X, score = loans(100)
    estimator = SR4FitRegressor().fit(X, score)
    before = pickle.dumps(estimator)
    with pytest.raises(ValueError, match="complex"):
        estimator.fit(np.full((100, 2), 1j), score)
    assert pickle.dumps(estimator) == before


@pytest.mark.filterwarnings("error")
def test_a_default_fit_is_silent(task, capfd):
    X, score = loans()
    sr4fit_for(task)().fit(X, target_for(task, score)).predict(X)
    assert capfd.readouterr() == ("", "")
