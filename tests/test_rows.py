"""Groups of rows, the order of rows, and columns that leak the target, for every learner."""

import re
import sys

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, cross_validate
from sklearn.pipeline import make_pipeline
from tables import loans, patients, policies, target_for

from rulemill import (
    NeuroRuleClassifier,
    ScorecardClassifier,
    SR4FitClassifier,
    SR4FitRegressor,
    SR4FitSurvival,
)
from rulemill.errors import LeakWarning

GROUPED = "were not counted as independent"
LEARNERS = {
    "amounts": SR4FitRegressor(),
    "quantile": SR4FitRegressor(loss="quantile", quantile=0.8),
    "two classes": SR4FitClassifier(),
    "three classes": SR4FitClassifier(),
    "scorecard": ScorecardClassifier(),
    "survival": SR4FitSurvival(),
    "list": NeuroRuleClassifier(),
}


def target(learner, score):
    score = pd.Series(np.asarray(score))
    if learner == "survival":
        return pd.DataFrame({"died": score > score.quantile(0.3), "days": np.exp(-score / 4)})
    tasks = {"amounts": "regression", "quantile": "regression", "three classes": "multiclass"}
    return target_for(tasks.get(learner, "binary"), score)


def printout(learner, *data, **options):
    return str(clone(LEARNERS[learner]).fit(*data, **options).model_)


def pupils(seed, n_schools=60, size=12):
    """A score that follows a pupil's hours and school, and none of the school's own columns."""
    rng = np.random.default_rng(seed)
    schools = pd.DataFrame(rng.normal(size=(n_schools, 3)).round(2), columns=["s1", "s2", "s3"])
    school = rng.permutation(np.arange(n_schools * size) % n_schools)
    X = schools.loc[school].reset_index(drop=True).assign(hours=rng.uniform(0, 9, len(school)))
    score = 0.25 * X.hours + rng.normal(size=n_schools)[school] + rng.normal(0, 0.6, len(X))
    return X, score, school


def terms_on(pattern, estimator):
    return sum(bool(re.search(pattern, term.label)) for term in estimator.model_.terms)


@pytest.mark.parametrize("learner", [it for it in LEARNERS if it != "list"])
def test_groups_keep_out_terms_that_only_tell_groups_apart(learner):
    false = np.zeros(2)
    for seed in range(6):
        X, score, school = pupils(seed)
        fits = [
            clone(LEARNERS[learner]).fit(X, target(learner, score), groups=groups)
            for groups in (school, np.arange(len(X)))
        ]
        assert terms_on("hours", fits[0])
        false += [terms_on(r"s\d", it) for it in fits]
    assert false[0] <= 6
    assert false[1] >= 15


def test_groups_keep_a_real_effect_of_a_groups_column():
    X, score, school = pupils(0)
    assert terms_on("s1", SR4FitRegressor().fit(X, score + X.s1, groups=school))


def test_only_who_shares_a_group_matters():
    X, score, school = pupils(1)
    names = [f"school {59 - it}" for it in school]
    assert printout("amounts", X, score, groups=names) == printout(
        "amounts", X, score, groups=school
    )


@pytest.mark.parametrize("groups", [[1, 2], [None, *range(719)]], ids=["short", "missing"])
def test_bad_groups_are_refused(groups):
    with pytest.raises(ValueError, match="group"):
        SR4FitRegressor().fit(*pupils(0)[:2], groups=groups)


def test_groups_are_routed_to_each_folds_fit():
    X, score, school = pupils(2)
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(SR4FitRegressor())
        options = {"return_estimator": True, "return_indices": True, "params": {"groups": school}}
        found = cross_validate(pipeline, X, score, cv=GroupKFold(2), **options)
    for fitted, rows in zip(found["estimator"], found["indices"]["train"], strict=True):
        data = X.iloc[rows], score.iloc[rows]
        assert str(fitted[-1].model_) == printout("amounts", *data, groups=school[rows])
        assert str(fitted[-1].model_) != printout("amounts", *data)


@pytest.mark.parametrize(
    "spell", [lambda it: f"S{it}", lambda it: 5001 + it], ids=["text", "number"]
)
@pytest.mark.parametrize("missing", [0, 0.01, 0.1])
def test_a_key_is_found_unasked_and_is_no_quantity(spell, missing, rng):
    false = 0
    for seed in range(5):
        X, score, school = pupils(seed)
        key = pd.Series([*map(spell, school)], X.index).mask(rng.random(len(X)) < missing)
        estimator = SR4FitRegressor().fit(X.assign(school=key), score)
        assert f"same school {GROUPED}; there are 60 " in str(estimator.model_)
        assert estimator.model_.columns[-1].kind == "category"
        false += terms_on(r"s\d", estimator)
    assert false <= 3


def years(rng, n):
    year = rng.integers(1980, 2020, n)
    return pd.DataFrame({"x": year, "rain": rng.normal(size=40)[year - 1980]})


def ages_and_their_bands(rng, n):
    age = rng.integers(18, 80, n)
    return pd.DataFrame({"x": age, "band": [f"in the {it // 10}0s" for it in age]})


def hours_that_are_often_zero(rng, n):
    hours = rng.integers(5, 60, n) * (rng.random(n) < 0.55)
    return pd.DataFrame({"x": hours, "works": hours > 0})


@pytest.mark.parametrize("make", [years, ages_and_their_bands, hours_that_are_often_zero])
@pytest.mark.parametrize("seed", range(3))
def test_a_quantity_that_determines_another_column_is_no_key(make, seed):
    rng = np.random.default_rng(seed)
    X = make(rng, 800).assign(other=rng.normal(size=800))
    model = SR4FitRegressor().fit(X, X.x / X.x.std() + rng.normal(size=800)).model_
    assert GROUPED not in str(model)
    assert "x" in [term.columns[0].name for term in model.terms if term.bounds]


def shuffled_printouts(learner, X, y, weights=None, count=3):
    orders = (np.random.default_rng(seed).permutation(len(X)) for seed in range(count))
    return {
        printout(learner, X.iloc[it], y.iloc[it], None if weights is None else weights[it])
        for it in orders
    }


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("rows", ["plain", "weighted", "duplicated"])
def test_the_order_of_rows_changes_nothing(learner, rows, rng):
    X, score = loans(500)
    if rows == "duplicated":  # Equal inputs come with equal targets, and with others.
        again = rng.integers(0, 150, 500)
        X, score = X.iloc[again], score.iloc[again] + rng.integers(0, 2, 500)
    weights = None if rows == "plain" else rng.uniform(0.3, 3, 500)
    assert len(shuffled_printouts(learner, X, target(learner, score), weights)) == 1


@pytest.mark.parametrize("learner", ["amounts", "two classes"])
def test_nor_does_it_in_a_table_that_is_sampled(learner, rng):
    X = pd.DataFrame(rng.normal(size=(90_000, 4)), columns=list("abcd"))
    score = np.sin(2 * X.a) + X.b * (X.c > 0) + rng.normal(size=len(X))
    assert len(shuffled_printouts(learner, X, target(learner, score), count=2)) == 1


def python_lines(work):
    """Count the lines that a call runs, which a busy machine does not change."""
    count, tracer = 0, sys.gettrace()

    def note(frame, event, argument):
        nonlocal count
        count += event == "line"
        return note

    sys.settrace(note)
    try:
        work()
    finally:
        sys.settrace(tracer)
    return count


@pytest.mark.parametrize("learner", ["amounts", "list"])
def test_work_grows_in_proportion_to_the_columns(learner, rng):
    def lines(n_columns):
        X = pd.DataFrame(rng.normal(size=(80, n_columns))).add_prefix("x")
        y = target(learner, X.x0 + rng.normal(0, 0.5, 80))
        return python_lines(lambda: clone(LEARNERS[learner]).fit(X, y))

    _, few, more, most = map(lines, (10, 100, 400, 1600))  # The first call also imports.
    assert (most - more) / 1200 < 1.3 * (more - few) / 300


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_column_that_gives_the_target_away_is_named(learner, rng):
    X, score = loans(600)
    # A survival fit refuses a column that gives the time exactly, as its ratios would overflow.
    blur = 0.08 if learner == "survival" else 0.002
    X["settled"] = score.to_numpy() + rng.normal(0, blur * score.std(), 600)
    with pytest.warns(LeakWarning, match="settled all but gives the target away"):
        text = printout(learner, X, target(learner, score))
    assert "The column settled all but gives" in " ".join(text.split())


def test_a_column_that_gives_the_event_away_is_named():
    X, y, _ = patients(600)
    with pytest.warns(LeakWarning, match="cause"):
        SR4FitSurvival().fit(X.assign(cause=np.where(y.died, "tumour", "none")), y)


@pytest.mark.filterwarnings("error::rulemill.errors.LeakWarning")
@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("n", [30, 100, 1000])
def test_a_strong_but_ordinary_column_is_no_leak(learner, n, rng):
    X, _ = policies(n)
    score = X.age / X.age.std() + rng.normal(0, 0.4, n)
    text = printout(learner, X, target(learner, score))
    assert "age" in text
    assert "gives the target away" not in text


@pytest.mark.parametrize("learner", [SR4FitClassifier, NeuroRuleClassifier])
def test_an_ordered_targets_classes_print_in_their_order(learner):
    X, score = loans(600)
    order = ["none", "mild", "acute"]
    estimator = learner().fit(X, pd.qcut(score, 3, labels=order))
    assert list(estimator.classes_) == sorted(order)
    assert re.search("none.* +.*mild.* +.*acute", str(estimator.model_))
    assert re.search("none.*mild.*acute", " ".join(estimator.model_.to_frame().columns))
