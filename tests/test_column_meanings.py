"""Orders, codes, calendars and cuts, in both learners, the printout and the file."""

from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from printout import scores_from
from scipy.special import expit
from tables import GRADES, labels, trips

from rulemill import NeuroRuleClassifier, SR4FitClassifier, SR4FitRegressor, load
from rulemill.model import Scorer, Term
from rulemill.model.parse import parse_rule
from rulemill.review import selection_frequency
from rulemill.table import read_table
from rulemill.table.parts import Part

learners = pytest.mark.parametrize("kind", [SR4FitClassifier, NeuroRuleClassifier])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def graded(rng, n=1500):
    ranks = rng.integers(0, len(GRADES), n)
    return np.array(GRADES)[ranks], rng.random(n) < np.where(ranks >= 4, 0.8, 0.15)


def cuts_of(terms, name):
    tests = (test for term in terms for test in term.conditions)
    return {test.value for test in tests if test.column.name == name and test.value is not None}


@learners
def test_each_way_to_state_an_order_gives_one_model(kind, rng):
    grades, y = graded(rng)
    ordered = pd.DataFrame({"grade": pd.Categorical(grades, GRADES, ordered=True)})
    model = kind().fit(ordered, y).model_
    assert [term.label for term in model.terms] in (["grade >= BB"], ["grade <= BBB"])
    for frame in (pl.DataFrame({"grade": grades}, {"grade": pl.Enum(GRADES)}), pa.table(ordered)):
        assert kind().fit(frame, y).model_ == model
    stated = kind(ordered_features={"grade": GRADES}).fit(pd.DataFrame({"grade": grades}), y)
    assert stated.model_ == model
    assert selection_frequency(stated, ordered, y, n_resamples=2).exact.all()
    assert "{" in labels(kind(categorical_features=["grade"]).fit(ordered, y))[0]


def test_a_level_that_training_lacked_keeps_its_place_and_a_new_one_has_none(rng):
    grades, y = graded(rng)
    kept = grades != "C"
    estimator = SR4FitClassifier(ordered_features={"grade": GRADES})
    estimator.fit(pd.DataFrame({"grade": grades[kept]}), y[kept])
    assert estimator.predict(pd.DataFrame({"grade": ["C", "aaa"]})).tolist() == [True, False]
    with pytest.warns(UserWarning) as caught:
        new, gap = estimator.predict_proba(pd.DataFrame({"grade": ["D", None]}))
    assert "'D'" in str(caught[0].message)
    np.testing.assert_array_equal(new, gap)


def test_the_bands_of_pandas_cut_are_one_order_with_or_without_gaps(rng):
    ages = pd.Series(rng.integers(0, 90, 800))
    X = pd.cut(ages, [0, 18, 40, 65, 90]).to_frame("age")
    whole = ages > 0
    assert X.age.isna().any()
    for rows in (whole, ages >= 0):
        estimator = SR4FitClassifier().fit(X[rows], ages[rows] > 40)
        assert (estimator.predict(X[whole]) == (ages[whole] > 40)).all()
        assert "{" not in str(estimator.model_)


def test_numbers_can_be_put_in_another_order(rng):
    stage = rng.choice([3, 1, 2.5, 0], 800)
    estimator = SR4FitRegressor(ordered_features={0: [3, 1, 2.5, 0]}, monotone={0: 1})
    estimator.fit(stage[:, None], 4.0 * np.isin(stage, [2.5, 0]) + rng.normal(size=800))
    assert labels(estimator) == ["x0 >= 2.5"]


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("codes", [[999.9], [-9999], [-9, -8, -7], [-1]])
def test_plain_codes_are_found_and_keep_off_the_slope(codes, dtype, rng):
    amounts, effects = rng.integers(0, 60, 4000), dict(zip(codes, [150, -40, 70], strict=False))
    x = np.where(rng.random(4000) < 0.15, rng.choice(codes, 4000), amounts)
    y = pd.Series(x).map(effects).fillna(pd.Series(2.0 * amounts)) + rng.normal(0, 3, 4000)
    X = pd.DataFrame({"x": x.astype(dtype)})
    model = SR4FitRegressor(monotone={"x": 1}, loss="squared_error").fit(X, y).model_
    assert len(model.terms) == 1 + len(codes)
    asked = pd.DataFrame({"x": np.array([0, 50, *codes], dtype)})
    assert model.predict(asked) == pytest.approx([0, 100, *effects.values()], abs=2)
    assert f"Sentinel values: {', '.join(map(str, codes))} in x." in str(model)
    np.testing.assert_allclose(scores_from(str(model), X), model.scores(X), atol=1e-4)


@learners
def test_stated_codes_replace_those_found(kind, rng):
    x = np.where(rng.random(4000) < 0.1, 999, rng.integers(0, 20, 4000))
    X, y = pd.DataFrame({"x": x}), rng.random(4000) < np.where((x > 12) | (x == 3), 0.9, 0.1)
    found = [
        kind(special_values=stated).fit(X, y).model_ for stated in (None, {"x": [3]}, {"x": []})
    ]
    assert [model.columns[0].special for model in found] == [(999,), (3,), ()]
    for model in found:
        assert model.predict(pd.DataFrame({"x": [2, 3, 4, 999]})).tolist() == [0, 1, 0, 1]


def test_no_range_takes_in_a_code():
    X, score = trips()
    model = SR4FitRegressor(include="rules").fit(X, score).model_
    ranges = [at for at, term in enumerate(model.terms) if cuts_of([term], "months")]
    assert ranges
    assert not model.term_values(X[X.months < 0])[:, ranges].any()


@pytest.mark.parametrize("zone", [None, "America/New_York", "Australia/Adelaide"])
def test_a_moments_parts_are_those_of_pandas(zone, rng):
    seconds = rng.integers(-2 * 10**9, 2 * 10**9, 3000).astype("datetime64[s]")
    moments = pd.Series(seconds).mask(rng.random(3000) < 0.05)[lambda it: ~(it.dt.year < 1920)]
    moments = (
        moments if zone is None else moments.dt.tz_localize("UTC").dt.tz_convert(ZoneInfo(zone))
    )
    table = read_table(moments.to_frame("at"))
    expected = {
        "hour": moments.dt.hour,
        "weekday": moments.dt.day_of_week,
        "month": moments.dt.month - 1,
    }
    for part, values in expected.items():
        np.testing.assert_array_equal(Part.of(table.columns[0], part).read(table.values[0]), values)


@learners
def test_a_cycle_is_learned_and_holds_later(kind):
    X, _ = trips(12_000)
    at = X.departs.dt
    truth = expit(-2.5 + 4 * ((at.hour >= 17) | (at.day_of_week == 4) | at.month.between(6, 8)))
    y, past = np.random.default_rng(1).random(len(X)) < truth, at.year < 2024
    estimator = kind().fit(X[past], y[past])
    assert np.abs(estimator.predict_proba(X[~past])[:, 1] - truth[~past]).mean() < 0.05


def test_stormy_days_are_not_learned(rng):
    days = rng.integers(0, 300, 30_000)
    X = pd.DataFrame({"departs": pd.Timestamp("2023-01-01") + pd.to_timedelta(days, "D")})
    model = SR4FitRegressor().fit(X, rng.normal(size=300)[days] + rng.normal(size=30_000)).model_
    assert np.diff(sorted(cuts_of(model.terms, "departs"))).min() >= 27 * 86_400e6
    assert all(len(term.inputs) == 1 for term in model.terms)


def test_a_monotone_date_has_no_cycle():
    X, score = trips()
    model = SR4FitRegressor(monotone={"departs": 1}).fit(X, score).model_
    assert " of departs" not in str(model)


@learners
def test_a_column_has_only_the_cuts_given(kind):
    X, score = trips()
    cuts = {"months": [15, 33.5, 500], "grade": ["AA", "B"], "departs": ["2023-07-01"]}
    model = kind(cuts=cuts).fit(X, score > score.median()).model_
    assert {33.5} <= cuts_of(model.terms, "months") <= {15, 33.5}
    assert set() < cuts_of(model.terms, "grade") <= {1, 5}
    assert "months" not in [term.label for term in model.terms]
    assert " of departs" not in str(model)


@learners
def test_a_column_of_two_numbers_is_named_by_them(kind, rng):
    X = pd.DataFrame({"sex": rng.integers(1, 3, 400), "dose": rng.choice([0.5, 20], 400)})
    estimator = kind().fit(X, (X.sex == 2) & (X.dose == 0.5))
    assert labels(estimator) in (["sex = 2 and dose = 0.5"], ["sex = 1", "dose = 20"])
    assert estimator.predict(pd.DataFrame({"sex": [3, 1.4], "dose": 9})).tolist() == [True, False]


@learners
def test_labels_read_back_and_the_file_holds_it_all(kind, tmp_path):
    X, score = trips()
    model = kind().fit(X, score > score.median()).model_
    assert {"grade", "months", "departs", "sex"} == {column.name for column in model.used_columns}
    for term, values in zip(model.terms, model.term_values(X).T, strict=True):
        if term.conditions:
            rule = Term(tuple(parse_rule(term.label, [*model.columns, *term.inputs])))
            np.testing.assert_array_equal(
                Scorer([rule], model.columns, True).values(X)[:, 0], values
            )
    model.save(tmp_path / "model.json")
    loaded = load(tmp_path / "model.json")
    assert str(loaded) == str(model)
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))


def test_required_rules_may_name_any_of_them_and_terms_can_be_dropped():
    X, score = trips()
    required = ["AA <= grade <= BB", "months = -9", "hour of departs <= 5 and sex = 1"]
    estimator = SR4FitRegressor(required_rules=required).fit(X, score)
    assert {*required[:2], "sex = 1 and hour of departs <= 5"} <= {*labels(estimator)}
    model = estimator.drop_terms("months = -9", X, score).model_
    np.testing.assert_allclose(scores_from(str(model), X), model.scores(X), atol=1e-9)
    assert np.corrcoef(model.predict(X), score)[0, 1] > 0.8


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"ordered_features": {"grade": GRADES[1:]}}, "does not list 'AAA'"),
        ({"ordered_features": {"grade": [*GRADES, "A"]}}, "twice"),
        ({"ordered_features": ["grade"]}, "must be a dict"),
        ({"ordered_features": {"departs": [1]}}, "in order already"),
        ({"special_values": {"grade": [9]}}, "column of numbers"),
        ({"special_values": {"months": 9}}, "must be a list"),
        ({"special_values": {"months": [np.nan]}}, "finite numbers"),
        ({"cuts": {"months": []}}, "from 1 to"),
        ({"cuts": {"months": ["soon"]}}, "'months' cannot be read"),
        ({"cuts": {"age": [1]}}, "'age', which X does not have"),
        ({"cuts": {"months": [5]}, "required_rules": ["months > 6"]}, "not in cuts"),
        ({"required_rules": ["grade >= AAA"]}, "holds for all"),
        ({"required_rules": ["grade"]}, "has no slope"),
        ({"no_interactions": ["sex"], "required_rules": ["sex = 1 and months > 6"]}, "joins"),
        ({"cuts": {"months": [5]}, "method": "published", "lam": 0.1}, "does nothing"),
    ],
)
def test_bad_guidance_is_named(parameters, message):
    with pytest.raises((ValueError, TypeError), match=message):
        SR4FitRegressor(**parameters).fit(*trips(300))
