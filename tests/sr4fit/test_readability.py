"""The model is one that a person would have written, and the printout is exactly it."""

from collections import defaultdict

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from printout import scores_from
from tables import labels, loans, sr4fit_for, target_for, trips

from rulemill import NeuroRuleClassifier, SR4FitClassifier, SR4FitRegressor

tasks = st.sampled_from(["binary", "multiclass", "regression"])
seeds = st.integers(0, 10_000)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def staircases(seed, n=3000):
    rng = np.random.default_rng(seed)
    level, x = rng.integers(0, 10, n), rng.integers(0, 100, n)
    X = pd.DataFrame({"job": pd.Series(np.array(list("abcdefghij"))[level]), "x": x})
    gaps = rng.random(X.shape) < rng.choice([0, 0.1])
    y = rng.choice(4, 10)[level] + rng.normal(0, 1.5, 5)[x // 20] + gaps @ rng.choice(2, 2)
    return X.mask(gaps), pd.Series(y + rng.normal(size=n))


@given(tasks, seeds)
def test_a_row_meets_at_most_one_of_a_columns_own_rules(task, seed):
    X, score = staircases(seed)
    model = sr4fit_for(task)(max_terms=30).fit(X, target_for(task, score)).model_
    met = defaultdict(int)
    for term, values in zip(model.terms, model.term_values(X).T, strict=True):
        if term.conditions and len(term.columns) == 1:
            met[term.columns] += values
            assert term.support == pytest.approx(values.mean())
    assert max(counts.max() for counts in met.values()) == 1


@given(seeds, st.sampled_from([1e-6, 1, 1e7]), st.sampled_from(["squared_error", "poisson"]))
def test_the_weights_are_short_and_exact(seed, unit, loss):
    X, score = trips(800, seed)
    y = unit * (score if loss == "squared_error" else np.exp(score / 3))
    model = SR4FitRegressor(loss=loss).fit(X, y).model_
    np.testing.assert_allclose(
        scores_from(str(model), X), model.scores(X), 1e-9, 1e-9 * min(unit, 1)
    )
    shown = [line.split("  ")[-1] for line in model.to_text(statistics=False).splitlines()[2:]]
    digits = [it.strip(" +-x").replace(",", "").replace(".", "").strip("0") for it in shown]
    assert max(len(it) for it in digits if it.isdigit()) <= 5


def test_a_formula_comes_back_as_it_was_written(rng):
    X = pd.DataFrame({"year": rng.integers(1950, 2021, 900), "area": rng.integers(0, 3001, 900)})
    model = SR4FitRegressor().fit(X, 7000 + 412 * (X.year - 1950) + 52.5 * X.area).model_
    assert model.explain(X)["intercept"].iloc[0] == pytest.approx(7000, abs=1)
    assert "area, each 1,000 from 0 to 3000" in str(model)
    assert "+52,500" in str(model)
    assert "missing" not in str(model)


def test_terms_stand_by_column_and_interactions_follow():
    model = SR4FitRegressor().fit(*loans(3000)).model_
    read = [term.columns[0].name if len(term.columns) == 1 else None for term in model.terms]
    shares = pd.Series(model.column_importances(), [column.name for column in model.columns])
    assert None in read
    assert read == sorted(read, key=lambda name: -shares.get(name, -1))
    text = model.to_text(statistics=False)
    places = [text.index(f"  {words}  ") for words in model.to_frame().printed]
    assert places == sorted(places)


def test_a_slope_states_the_rows_within_its_bounds(rng):
    x = rng.uniform(0, 100, 3000)
    (slope,) = (
        SR4FitRegressor().fit(x[:, None], x.clip(20, 60) - 40 + rng.normal(size=3000)).model_.terms
    )
    assert slope.bounds == (20, 60)
    assert slope.support == pytest.approx(((x >= 20) & (x <= 60)).mean())


@pytest.mark.parametrize("kind", [SR4FitClassifier, NeuroRuleClassifier])
@pytest.mark.parametrize("n_classes", [2, 4, 12])
def test_lines_fit_a_page_whatever_the_names(kind, n_classes, rng):
    X = pd.DataFrame(rng.integers(0, 12, (1500, 2)), columns=["a long name " * 6 + "a", "b" * 120])
    y = ((X.iloc[:, 0] % n_classes) * (X.iloc[:, 1] > 2)).map(
        "a class with the long name {}".format
    )
    model = kind(categorical_features=[0]).fit(X, y).model_
    assert model.terms
    assert max(map(len, str(model).splitlines())) <= 100


def test_two_sets_with_one_effect_are_one_rule(rng):
    job = pd.Series(rng.choice(list("abcdefgh"), 9000), name="job")
    y = 2.0 * job.isin(["b", "e", "g"]) + rng.normal(size=9000)
    assert labels(SR4FitRegressor().fit(job.to_frame(), y)) == ["job in {b, e, g}"]


def test_a_few_levels_among_hundreds_are_kept(rng):
    for n in (3000, 9000, 30_000):
        shop = pd.Series(rng.integers(0, 300, n)).map("s{}".format)
        truth = 3.0 * shop.isin(["s7", "s250", "s299"])
        estimator = SR4FitRegressor().fit(shop.to_frame(), truth + rng.normal(0, 0.5, n))
        assert estimator.score(shop.to_frame(), truth) > 0.95


def test_a_column_can_be_kept_out_of_interactions():
    X, score = loans(3000)
    joint = [
        {column.name for term in model.terms if len(term.columns) > 1 for column in term.columns}
        for model in (
            SR4FitRegressor(no_interactions=it).fit(X, score).model_ for it in ([], ["ratio"])
        )
    ]
    assert "ratio" in joint[0] - joint[1]
    assert "owner" in joint[1]


@pytest.mark.parametrize("n", [100, 90_000])
def test_a_bare_name_requires_a_slope(n, rng):
    X = pd.DataFrame({"a": rng.random(n), "noise": rng.random(n), "pair": rng.integers(0, 2, n)})
    estimator = SR4FitRegressor(max_terms=3, required_rules=["noise", "pair"])
    assert {*labels(estimator.fit(X, X.a + rng.normal(0, 0.1, n)))} == {"a", "noise", "pair"}
    with pytest.raises(ValueError, match="slope of 'noise' needs rows that differ"):
        estimator.fit(X.assign(noise=1), X.a)


@given(seeds)
def test_bands_stay_monotone_when_a_term_is_dropped(seed):
    X, score = staircases(seed)
    score += X.x.fillna(0) // 20
    estimator = SR4FitRegressor(monotone={"x": 1}, include="rules").fit(X, score)
    ladder = pd.DataFrame({"job": "a", "x": np.arange(100)})
    for fitted in (estimator, estimator.drop_terms(0, X, -score)):
        assert np.diff(fitted.predict(ladder)).min() >= 0


def test_reasons_say_what_holds_for_the_row():
    X, score = trips()
    row = X[:1].assign(months=-8, grade="C", departs=pd.Timestamp("2024-05-03 18:30"))
    given = SR4FitRegressor().fit(X, score).model_.reasons(row, 9).filter(like="reason")
    assert {*given.iloc[0].dropna()} == {
        "months is the sentinel -8",
        "grade is C",
        "departs is Friday 2024-05-03 18:30",
        f"sex is {row.sex[0]}",
    }
