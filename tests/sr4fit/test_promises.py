"""The six promises, on generated tables."""

from itertools import combinations

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from printout import scores_from
from sklearn.tree import DecisionTreeRegressor
from tables import labels, loans, output, sr4fit_for, target_for

from rulemill import SR4FitClassifier, SR4FitRegressor, load
from rulemill.model import Scorer, Term
from rulemill.model.parse import parse_term

tasks = st.sampled_from(["binary", "multiclass", "regression"])
seeds = st.integers(0, 10_000)
sizes = st.integers(40, 700)


def fitted(task, n, seed, **parameters):
    X, score = loans(n, seed)
    return sr4fit_for(task)(**parameters).fit(X, target_for(task, score)), X


@given(tasks, sizes, seeds)
def test_the_printout_is_the_model(task, n, seed):
    estimator, X = fitted(task, n, seed)
    model = estimator.model_
    assert max(map(len, str(model).splitlines())) <= 100
    np.testing.assert_allclose(scores_from(str(model), X), model.scores(X), atol=1e-6)


@given(tasks, sizes, seeds)
def test_table_terms_labels_and_file_agree(tmp_path_factory, task, n, seed):
    estimator, X = fitted(task, n, seed)
    model, path = estimator.model_, tmp_path_factory.mktemp("model") / "model.json"
    weights = model.to_frame().filter(like="weight").to_numpy()
    np.testing.assert_allclose(
        estimator.transform(X) @ weights + model.intercept, model.scores(X), atol=1e-9
    )
    for term, values in zip(model.terms, estimator.transform(X).T, strict=True):
        number, bounds, conditions = parse_term(term.label, [*model.columns, *term.inputs])
        assert bounds == (term.bounds if term.kind.startswith("curve") else ())
        if number is not None:
            (factor,) = term.numeric_factors
            assert (number.input, number.is_logarithm) == (factor.column, factor.kind == "log")
            assert Term(tuple(conditions)).key == Term(term.conditions).key
        else:
            reread = Scorer([Term(tuple(conditions))], model.columns, True)
            np.testing.assert_array_equal(reread.values(X)[:, 0], values)
            assert term.support == pytest.approx(values.mean())
    model.save(path)
    assert str(load(path)) == str(model)
    np.testing.assert_array_equal(output(load(path), X), output(model, X))


@given(tasks, sizes, seeds, st.integers(1, 12), st.integers(1, 5), st.booleans(), st.booleans())
def test_budgets_are_hard_and_no_rule_is_wasted(task, n, seed, terms, conditions, polish, own):
    forest = None if own else DecisionTreeRegressor(max_depth=6)
    estimator, X = fitted(
        task, n, seed, max_terms=terms, max_conditions=conditions, polish=polish, forest=forest
    )
    model = estimator.model_
    assert len(set(labels(estimator))) == len(model.terms) <= terms
    rules = [term.conditions for term in model.terms if term.conditions]

    def rows(rule):
        return Scorer([Term(tuple(rule))], model.columns, True).values(X)[:, 0]

    for rule in rules:
        assert 1 <= len(rule) <= conditions
        assert 0 < rows(rule).sum() < n
        for shorter in combinations(rule, len(rule) - 1):
            assert rows(shorter).sum() > rows(rule).sum()
    for first, second in combinations(rules, 2):
        assert 0 < (rows(first) == rows(second)).sum() < n


@given(tasks, sizes, seeds)
def test_each_condition_on_a_column_with_gaps_says_where_they_go(task, n, seed):
    estimator, X = fitted(task, n, seed)
    for term in estimator.model_.terms:
        for phrase in term.describe().replace(", where ", " and ").split(" and "):
            names = [word for word in phrase.replace(",", "").split() if word in X]
            assert ("missing" in phrase) == X[names].isna().any(axis=None)


def test_a_new_gap_counts_as_the_median_and_warns_once():
    estimator, X = fitted("regression", 2001, 0)
    with pytest.warns(UserWarning, match="'ratio' had no gaps") as caught:
        with_gaps = estimator.predict(X.assign(ratio=np.nan))
    assert len(caught) == 1
    np.testing.assert_allclose(with_gaps, estimator.predict(X.assign(ratio=X.ratio.median())))


def test_a_new_category_is_in_no_listed_set_and_warns_once():
    estimator, X = fitted("regression", 2000, 0)
    new = X.assign(purpose="boat")
    with pytest.warns(UserWarning, match="'purpose'.*'boat'") as caught:
        scores = estimator.model_.scores(new)
    assert len(caught) == 1
    np.testing.assert_allclose(scores, scores_from(str(estimator.model_), new), atol=1e-6)


@given(tasks, seeds, st.randoms())
def test_frames_go_by_name_and_arrays_by_position(task, seed, random):
    estimator, X = fitted(task, 300, seed)
    model = estimator.model_
    shuffled = X[random.sample(list(X), X.shape[1])].assign(extra="anything")
    for same in (shuffled, pl.from_pandas(shuffled), X.to_numpy()):
        np.testing.assert_allclose(output(model, same), output(model, X), atol=1e-6)


@pytest.mark.parametrize("n", [500, 80_000])
def test_threads_do_not_change_the_model(task, n):
    one, three = (fitted(task, n, 0, n_jobs=n_jobs)[0] for n_jobs in (1, 3))
    assert one.model_ == three.model_


@given(seeds, st.floats(1e-9, 1e9), st.floats(-100, 100))
def test_the_unit_of_the_target_changes_only_numbers(seed, factor, shift):
    X, score = loans(300, seed)
    loss = "squared_error" if shift else "auto"  # Zero means something to an amount.
    score = score if shift else np.exp(score / 2)
    plain = SR4FitRegressor(loss=loss).fit(X, score)
    changed = SR4FitRegressor(loss=loss).fit(X, (score + shift) * factor)
    # Two columns of nearly equal importance may change places, since that follows rounded weights.
    assert sorted(labels(changed)) == sorted(labels(plain))
    difference = changed.predict(X) / factor - shift - plain.predict(X)
    assert difference.std() < 0.03 * score.std()  # Each is rounded in its own unit.
    assert abs(difference.mean()) < 0.01 * score.std()


@given(tasks, seeds, st.integers(-12, 12))
def test_a_power_of_ten_in_a_column_changes_only_numbers(task, seed, power):
    X, score = loans(300, seed)
    X = X.assign(ratio=X.ratio.astype(str).astype(float))
    moved = {
        name: X[name].map(lambda value: float(f"{value:f}e{power}"), na_action="ignore")
        for name in ("age", "income", "ratio")
    }
    plain, changed = (
        output(sr4fit_for(task)().fit(table, target_for(task, score)).model_, table)
        for table in (X, X.assign(**moved))
    )
    np.testing.assert_allclose(changed, plain, atol=1e-6)


@given(st.sampled_from(["binary", "multiclass"]), sizes, seeds)
def test_probabilities_estimate_weighted_class_shares(task, n, seed):
    X, score = loans(n, seed)
    y, weights = target_for(task, score), np.random.default_rng(seed).exponential(size=n)
    estimator = SR4FitClassifier().fit(X, y, weights)
    probabilities = estimator.predict_proba(X)
    shares = pd.Series(weights).groupby(y).sum()[estimator.classes_] / weights.sum()
    np.testing.assert_allclose(np.average(probabilities, 0, weights), shares, atol=3e-3)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert (estimator.classes_[probabilities.argmax(axis=1)] == estimator.predict(X)).all()
