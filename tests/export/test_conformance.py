"""One model gives one answer: in six databases, onnxruntime, two PMML engines and LibreOffice."""

import datetime as dt
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import shapes
from hypothesis import given, settings
from hypothesis import strategies as st
from review.handmade import (
    KINDS,
    QUOTED,
    additive,
    cuts_at,
    make_frame,
    make_model,
)
from tables import loans, patients, target_for, trips

from rulemill import NeuroRuleClassifier, ScorecardClassifier, SR4FitRegressor, SR4FitSurvival
from rulemill.model import Condition, Term
from rulemill.table import read_table
from rulemill.table.dates import from_datetime, time_zone
from rulemill.table.derived import Derived


@pytest.mark.parametrize("kind", KINDS)
def test_every_link_on_gaps_cuts_dates_and_unseen_categories(check, kind):
    frame = make_frame(seed=5).astype({"grade": float})
    frame.loc[:30, QUOTED] = "unseen"
    frame.loc[20:60, "grade"] = 9
    frame.loc[50:90, "income"] = 30.1
    frame.loc[80:99, "years"] = 0.0
    frame["age"] = frame["age"].astype("Int64").mask(frame.index % 17 == 0)
    check(make_model(kind), frame)


@pytest.mark.parametrize("kind", ["log", "logit", "softmax", "one-vs-rest"])
def test_scores_that_overflow_and_underflow(check, kind):
    frame = make_frame()
    frame["years"] = np.resize([1e-200, 1.0, 1e200], len(frame))
    model = make_model(kind, scale=600)
    assert np.abs(model.scores(frame)).max() > 1000
    for shift in (0, -5000):
        moved = replace(model, intercept=tuple(start + shift for start in model.intercept))
        check(moved, frame)
        if kind == "log":
            check(replace(moved, exposure=None), frame)


def test_limits_and_a_first_positive_class(check):
    frame = make_frame()
    check(replace(make_model("logit"), positive=0), frame)
    for model in (make_model("identity"), replace(make_model("log"), exposure=None)):
        floor, ceiling = np.quantile(model.predict(frame), [0.3, 0.7]).tolist()
        held = replace(model, floor=floor, ceiling=ceiling)
        assert np.ptp(held.predict(frame)) == ceiling - floor
        check(held, frame)


@pytest.mark.parametrize("kind", ["identity", "log", "logit"])
def test_an_offset_is_added_and_a_missing_one_gives_null(check, score, kind):
    frame = make_frame()
    model = replace(make_model(kind), exposure=None, offset="years", positive=int(kind != "logit"))
    check(model, frame)
    assert score(model, frame.assign(years=np.nan)).isna().all(axis=None)


def test_survival_at_the_horizon_and_at_other_times(check):
    X, y, _ = patients(500)
    model = SR4FitSurvival(horizon=365).fit(X, y).model_
    assert list(model.further_outputs(X)) == ["survival_365"]
    check(model, X)
    check(model, X, times=[0, 30.5, 1000])


@pytest.mark.parametrize(
    "scale", [{"threshold": 0.3}, {"pdo": 20, "pos_label": "bad", "costs": (1, 4)}]
)
def test_points(check, scale):
    X, score = loans(2000)
    y = target_for("binary", score + np.random.default_rng(0).logistic(size=2000))
    card = ScorecardClassifier(**scale).fit(X, y).model_
    check(card, X[:300])
    check(card.with_threshold(float(card.predict_proba(X)[0, card.positive])), X[:300])
    check(replace(card, terms=()), X[:5])


def test_printed_weights_that_sum_to_zero_are_a_tie(check):
    frame = pd.DataFrame({"x": [0.0, 1.0, 2.0]})
    model = additive(frame, cuts_at([0, 1]))
    terms = tuple(
        replace(it, weights=(w,), outcome=(0.5, 0.5))
        for it, w in zip(model.terms, (0.1, 0.2), strict=True)
    )
    tied = replace(
        model, terms=terms, link="logit", classes=np.array(["a", "b"]), intercept=(-0.3,)
    )
    assert tied.scores(frame)[0] > 0
    assert tied.predict(frame)[0] == "a"
    assert tied.predict_proba(frame)[0].tolist() == [0.5, 0.5]
    check(tied, frame)


@pytest.mark.parametrize("positive", [0, 1])
def test_a_threshold_on_a_rows_very_probability(check, positive):
    frame = make_frame()
    for model in (
        replace(make_model(kind, ["bad", "good"]), positive=positive) for kind in ("logit", "list")
    ):
        check(model.with_threshold(float(model.predict_proba(frame)[3, positive])), frame)


def test_a_float32_exposure(check):
    frame, model = make_frame().astype({"years": np.float32}), make_model("log")
    check(replace(model, columns=read_table(frame).columns), frame)


def test_a_missing_or_negative_exposure_gives_null(score):
    frame = make_frame(4).assign(years=[np.nan, np.nan, -1.0, 2.0])
    result = score(make_model("log"), frame)
    assert result["prediction"].isna().tolist() == [True, True, True, False]


@pytest.mark.parametrize("kind", KINDS)
def test_no_terms_and_tied_scores(check, kind):
    model = replace(make_model(kind), terms=())
    if kind != "list":
        model = replace(model, intercept=(0.0,) * len(model.intercept))
    check(model, make_frame(5))


def test_doubles_on_and_beside_cuts(check, target):
    rng = np.random.default_rng(0)
    # SQLite 3.40 reads the first three a bit off.
    cuts = [
        0.002877,
        0.005754,
        0.011227,
        0.0,
        1.6,
        -0.7,
        -1e-307 if target == "xlsx" else -5e-324,
        1e-30,
        1e300,
        *rng.normal(size=60),
    ]
    values = [*cuts, *np.nextafter(cuts, np.inf), *np.nextafter(cuts, -np.inf), np.float32(1.6)]
    frame = pd.DataFrame({"x": np.array(values, float)})
    check(additive(frame, cuts_at(cuts)), frame)
    check(additive(frame, linear=[0.01]), frame)


def test_float32_counts_as_it_prints(check, target):
    rng = np.random.default_rng(0)
    cuts = [1.6, 0.7, 0.69999999, 1.60000001, -0.1, 3.4e10, 1e-20, *rng.normal(size=40).round(3)]
    singles = np.array(cuts, np.float32)
    frame = pd.DataFrame(
        {"x": np.concatenate([np.nextafter(singles, to) for to in (-1e30, singles, 1e30)])}
    )
    doubles = frame.astype(str).astype(float)
    model = additive(frame, cuts_at(cuts))
    check(model, frame)
    check(model, frame, stored=frame.astype(float))
    check(model, doubles)
    if target in ("duckdb", "postgres"):
        check(additive(doubles, cuts_at(cuts)), frame)


def test_linear_terms_read_float32_exactly(check):
    rng = np.random.default_rng(0)
    spread = rng.normal(size=3000) * 10.0 ** rng.choice([*range(-3, 5), *range(9, 20)], 3000)
    frame = pd.DataFrame({"x": np.array([0, 1, 0.001, *spread], np.float32)})
    check(additive(frame, linear=[0.5]), frame)


def test_birth_dates_and_the_calendars_last_day(check):
    days = pd.DataFrame(
        {"x": np.array(["1935-05-01", "1960-01-01", "1960-01-02", "9999-12-31"], "M8[us]")}
    )
    check(additive(days, cuts_at([from_datetime(dt.datetime(1960, 1, 1))])), days)


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_dates_as_categories(check, zone):
    frame = pd.DataFrame({"x": pd.date_range("2024-01-01", periods=4, freq="12h", tz=zone)})
    known = read_table(frame.astype("category")).columns[0].categories
    check(additive(frame.astype("category"), [("in", known[:2], False)]), frame)


def test_categories_keep_their_case_and_their_other_spellings(check):
    frame = pd.DataFrame(
        {"x": ["Aa", "aa", "AA", " Aa ", "a b", "a b", "a  b", "é", "e", "", None]}
    )
    check(additive(frame, [("in", ("Aa", "a b", "e"), False), ("not in", ("aa",), False)]), frame)


def test_letter_case_counts_only_between_twins(check, target):
    known = pd.DataFrame({"x": ["Yes", "no", "Élan", "Aa", "aa", "New York"]}, dtype="category")
    model = additive(known, [("in", ("Yes", "Élan", "Aa"), False), ("not in", ("no",), False)])
    texts = [*known["x"], "yes", " YES", "No", "élan", "ÉLAN", "AA", "other", None]
    check(model, pd.DataFrame({"x": texts + ["yEs"] * (target != "onnx")}))


def test_a_code_that_is_stored_as_a_number(check):
    frame = pd.DataFrame({"x": ["0042", "0310", "5120"]})
    check(additive(frame, [("in", ("0042", "5120"), False)]), frame.astype(int))


def test_float32_categories(check):
    frame = pd.DataFrame({"x": np.float32([0.7, 1.6, 2.5])})
    model = additive(frame.astype("category"), [("in", (0.7, 2.5), False)])
    for stored in (frame, frame.astype(float), frame.astype(str).astype(float)):
        check(model, stored)


def test_infinity_lies_beyond_every_cut(check, target):
    if target in ("mysql", "xlsx"):
        pytest.skip("it cannot store infinity")
    frame = pd.DataFrame({"x": [-np.inf, -1.0, 1.0, np.inf]})
    check(additive(frame, cuts_at([-1e300, 0, 1e300]), linear=[1e-300]), frame)


def test_durations(check, target):
    frame = pd.DataFrame({"x": pd.to_timedelta([360, 361, 7200, 9000, 90_000, None], "s")})
    model = additive(frame, cuts_at([0.1, 2, 24]), linear=[2.0])
    if target in ("sqlite", "clickhouse", "spark"):
        with pytest.raises(ValueError, match="has no durations"):
            model.to_sql("t", target)
    else:
        check(model, frame)


def test_many_terms_and_many_classes(check, target):
    # Spark and a sheet are slow. These are past a sheet's limits on a formula's length and nesting.
    n_terms, n_classes = {"xlsx": (400, 70), "spark": (150, 20)}.get(target, (1100, 200))
    frame = pd.DataFrame({"x": np.arange(0, n_terms, 25)})
    check(additive(frame, cuts_at(range(n_terms))), frame)
    model = make_model("softmax", np.arange(n_classes))
    check(replace(model, terms=model.terms[-2:]), make_frame(10))


def test_any_text_stays_text(check, target):
    texts = st.text(st.sampled_from("'\"\\;-/*%:$?`[]{}\n\r\t aé税"), min_size=1, max_size=8)

    @settings(max_examples={"xlsx": 4, "spark": 5, "pmml": 25}.get(target, 15))
    @given(texts, st.lists(texts, min_size=3, max_size=3))
    def holds(name, middles):
        name, categories = f"<{name}>", [f"{at}_{text}_" for at, text in enumerate(middles)]
        frame = pd.DataFrame({name: categories})
        check(
            additive(frame, [("in", (categories[0],), False), ("not in", (categories[1],), False)]),
            frame,
        )

    holds()


@pytest.mark.parametrize("zone", [None, "UTC", "America/New_York", "Australia/Adelaide", "-03:30"])
def test_orders_codes_and_calendars(check, zone):
    X, score = trips(2500)
    if zone:
        zone = time_zone(zone)
        X["departs"] = X.departs.dt.tz_localize(zone, ambiguous="NaT", nonexistent="NaT")
    new = X[:600].astype({"grade": object, "months": float})
    new.loc[:9, "grade"] = "unseen"
    new.loc[5:20, ["months", "departs"]] = None
    new.loc[15:30, "sex"] = 3
    model = SR4FitRegressor(max_terms=25).fit(X, score).model_
    assert all(f"{part} of departs" in str(model) for part in ("hour", "weekday", "month"))
    check(model, new)
    if zone is None:
        check(NeuroRuleClassifier().fit(X, score > score.median()).model_, new)


@pytest.mark.parametrize(("link", "zone"), [("log", None), ("softmax", "America/New_York")])
def test_logarithms_curves_derived_inputs_and_trends(check, link, zone):
    frame = shapes.make_frame(seed=3, zone=zone)
    if zone:  # MySQL's zoned time stamps start in 1970.
        frame = frame[frame["opened"].dt.year > 1970].copy()
    frame["opened"] = frame["opened"].mask(frame.index % 19 == 0)
    frame["carat"] = frame["carat"].astype(str).astype(float)
    check(shapes.make_model(link, zone), frame)


def test_a_quotient_of_whole_numbers_by_zero_and_of_infinities(check, target):
    pairs = [(7, 2), (-7, 2), (1, 0), (-1, 0), (0, 0), (0, 5), (2**40, 2**41)]
    frames = [pd.DataFrame(pairs, columns=["a", "b"])]
    if target not in ("mysql", "xlsx"):
        pairs = [(np.inf, np.inf), (np.inf, 0), (1, np.inf), (-np.inf, 2)]
        frames.append(pd.DataFrame(pairs, columns=["a", "b"]))
    model = additive(frames[0])
    inputs = [Derived.of(operation, *model.columns, True) for operation in "/*-"]
    rules = [Condition(own, ">", cut, False) for own in inputs for cut in (-1e30, 0.4, 3.2, 1e30)]
    rules += [Condition(own, "is missing", None, True) for own in inputs]
    terms = (Term((rule,), weights=(2.0**at,), outcome=(0.0,)) for at, rule in enumerate(rules))
    model = replace(model, terms=tuple(terms))
    for frame in frames:
        check(model, frame)


def test_a_float32_operand_counts_as_it_prints(check, target):
    frame = pd.DataFrame({"a": np.float32([0.1, 0.7]), "b": [0.2, 1.4]})
    model = additive(frame)
    half = Condition(Derived.of("/", *model.columns), "<=", 0.5, False)
    model = replace(model, terms=(Term((half,), weights=(1.0,), outcome=(0.0,)),))
    assert model.predict(frame).tolist() == [1, 1]
    check(
        model, frame, None if target in ("duckdb", "postgres") else frame.astype(str).astype(float)
    )
