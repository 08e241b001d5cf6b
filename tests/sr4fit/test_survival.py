"""The Cox loss and its baseline, against statsmodels, formulas and the truth."""

import pickle
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from printout import scores_from
from sklearn.base import clone
from sklearn.ensemble import RandomForestRegressor
from sklearn.model_selection import cross_val_score
from statsmodels.duration.hazard_regression import PHReg
from statsmodels.duration.survfunc import SurvfuncRight
from tables import labels, patients

from rulemill import SR4FitSurvival, fit_many, load
from rulemill.measures.survival import concordance, kaplan_meier
from rulemill.review import selection_frequency, size_curve
from rulemill.review.small_samples import sandwich_correction
from rulemill.table.lifetimes import read_lifetimes


@pytest.fixture(scope="module")
def estimator():
    return SR4FitSurvival(horizon=365).fit(*patients(3000)[:2])


@pytest.mark.parametrize("step", [1e-6, 100], ids=["distinct", "tied"])
def test_an_unpenalised_fit_matches_statsmodels(estimator, step):
    X, y, _ = patients(800, seed=1)
    y["days"] = np.ceil(y.days / step) * step
    cox = PHReg(y.days, estimator.transform(X), y.died.astype(int), ties="efron")
    expected = cox.fit(tol=1e-12)
    found = estimator.model_.inference(X, y)
    np.testing.assert_allclose(found["estimate"], expected.params, rtol=1e-6)
    np.testing.assert_allclose(found["error"], expected.bse, rtol=0.2)


def test_the_sandwich_is_the_infinitesimal_jackknife_even_with_ties(estimator):
    X, y, _ = patients(120, seed=2)
    y["days"] = np.ceil(y.days / 200)
    model, step = estimator.model_, 1e-3
    found = model.inference(X, y)
    nudged = [model.inference(X, y, 1 + step * (X.index == row))["estimate"] for row in X.index]
    influences = (np.array(nudged) - found["estimate"].to_numpy()) / step
    factors, _ = sandwich_correction(model.term_values(X), None, None, None)
    expected = factors * np.linalg.norm(influences, axis=0)
    np.testing.assert_allclose(found["error"], expected, rtol=5e-3)


@given(
    st.lists(
        st.tuples(st.booleans(), st.integers(0, 4), st.integers(0, 3), st.integers(1, 3)),
        min_size=1,
        max_size=25,
    )
)
def test_concordance_counts_the_comparable_pairs(rows):
    events, times, risks, weights = map(np.array, zip(*rows, strict=True))
    y = read_lifetimes(pd.DataFrame({"event": events, "time": times}), len(rows))
    is_later = (times > times[:, None]) | ((times == times[:, None]) & ~events)
    pairs = events[:, None] * is_later * np.outer(weights, weights)
    agree = (np.sign(risks[:, None] - risks) + 1) / 2
    expected = (pairs * agree).sum() / pairs.sum() if pairs.any() else np.nan
    np.testing.assert_allclose(concordance(y, risks, weights), expected)


def test_the_baseline_matches_statsmodels():
    X, frame, _ = patients(2000)
    model = SR4FitSurvival().fit(X, frame).model_
    ratios = np.exp(model.predict(X))
    cox = PHReg(frame.days, np.zeros((len(X), 1)), frame.died.astype(int), offset=np.log(ratios))
    times, before, _ = cox.baseline_cumulative_hazard(np.zeros(1))[0]
    # The reference gives the hazard before each event, and so lacks the last jump.
    knots, heights = np.array([it for it in model.baseline if 0 < it[0] < times[-2]]).T
    assert len(knots) > 3
    np.testing.assert_allclose(heights, np.interp(knots, times[:-1], before[1:]), rtol=0.01)


def test_the_kaplan_meier_curve_matches_statsmodels(rng):
    _, frame, _ = patients(300)
    weights, y = rng.integers(1, 4, 300), read_lifetimes(frame, 300)
    y["days"] = np.ceil(y["days"] / 50)
    curve = SurvfuncRight(y["days"], y["died"], freq_weights=weights)
    np.testing.assert_allclose(kaplan_meier(y, curve.surv_times, weights), curve.surv_prob)


@pytest.mark.parametrize("n", [4000, 90_000])
def test_predicted_survival_is_near_the_truth(n):
    X, y, ratios = patients(n)
    model = SR4FitSurvival().fit(X, y).model_
    times = np.array([0, 30, 365, 1000])
    truth = np.exp(-np.outer(ratios, (times / 1500) ** 0.7))
    assert np.abs(model.predict_survival(X, times) - truth).mean(axis=0).max() < 0.025
    assert np.corrcoef(model.predict(X), np.log(ratios))[0, 1] > 0.98


@pytest.mark.parametrize(
    ("shape", "least_concordance"), [(0.01, 0.45), (1, 0.65), (3, 0.82), (7, 0.91), (25, 0.97)]
)
@pytest.mark.parametrize(
    ("unit", "start", "censored"), [(1e-5, 0, 0.01), (1e7, 0, 0.5), (30, 0, 0.8), (5, 1990, 0.3)]
)
def test_mean_survival_follows_kaplan_meier(shape, least_concordance, unit, start, censored, rng):
    X = pd.DataFrame({"stress": rng.normal(size=4000)})
    lives = (rng.exponential(size=4000) * np.exp(-0.8 * shape * X.stress)) ** (1 / max(shape, 1))
    seen = np.quantile(lives, 1 - rng.random(4000) ** (1 / censored - 1))
    y = pd.DataFrame({"broke": lives <= seen, "age": start + unit * np.minimum(lives, seen)})
    estimator, curve = SR4FitSurvival().fit(X, y), SurvfuncRight(y.age, y.broke)
    assert estimator.score(X, y) > least_concordance
    shown = np.flatnonzero(curve.n_risk > 400)[::10]
    predicted = estimator.predict_survival(X, curve.surv_times[shown]).mean(axis=0)
    np.testing.assert_allclose(predicted, curve.surv_prob[shown], atol=0.02)


def test_a_rare_event_keeps_the_shape_of_its_curve(rng):
    lives = 100 * rng.weibull(4, 50_000)
    y = pd.DataFrame({"broke": lives < 25, "age": lives.clip(max=25)})
    model = SR4FitSurvival().fit(np.zeros((50_000, 1)), y)
    broken = 1 - model.predict_survival([[0]], [15, 20])[0]
    np.testing.assert_allclose(broken, [np.mean(lives < 15), np.mean(lives < 20)], rtol=0.3)


def test_hazard_ratios_past_the_range_of_floats_are_refused(rng):
    X = pd.DataFrame({"noise": rng.normal(size=20_000), "billed": rng.uniform(1, 9, 20_000)})
    with pytest.raises(ValueError, match="'billed' gives the time 'days' away"):
        SR4FitSurvival().fit(X, pd.DataFrame({"left": True, "days": 30 * X.billed}))


def test_scikit_survivals_brier_scorer_reads_the_curves():
    metrics = pytest.importorskip("sksurv.metrics")
    X, frame, _ = patients(500)
    y, times = frame[["died", "days"]].to_records(index=False), np.array([50.0, 200, 600])
    scorer = metrics.as_integrated_brier_score_scorer(SR4FitSurvival(), times).fit(X, y)
    survival = scorer.estimator_.predict_survival(X, times)
    expected = metrics.integrated_brier_score(y, y, survival, times)
    assert scorer.score(X, y) == pytest.approx(-expected)
    curve = scorer.estimator_.predict_survival_function(X)[7]
    assert curve(200) == pytest.approx(survival[7, 1])
    np.testing.assert_allclose(curve.y, scorer.estimator_.predict_survival(X, curve.x)[7])


def test_the_printout_is_the_model_and_holds_no_patients_time(estimator, tmp_path):
    X, y, _ = patients(3000)
    model, text = estimator.model_, " ".join(str(estimator.model_).split())
    assert text.startswith("hazard ratio for died: 1, times")
    scores = scores_from(str(model), X)
    np.testing.assert_allclose(scores, model.scores(X), atol=1e-9)
    knots = re.findall(r"([\d.]+) at ([\d.]+);", text.replace(",", ""))
    hazards, times = np.array(knots, float).T
    printed = np.exp(-np.exp(scores) * np.interp([5, 500], times, hazards))
    np.testing.assert_allclose(estimator.predict_survival(X, [5, 500]), printed)
    assert len(times) <= 12
    assert all(float(f"{time:.2g}") == time for time in times)
    model.save(tmp_path / "model.json")
    assert load(tmp_path / "model.json") == model == pickle.loads(pickle.dumps(model))

    rules = model.to_frame().dropna(subset="events")
    for at, rule in rules.iterrows():
        own = y[model.term_values(X)[:, at] == 1]
        curve = SurvfuncRight(own.days, own.died)
        assert rule.events == own.died.sum()
        assert rule.outcome == pytest.approx(curve.surv_prob[curve.surv_times <= 365][-1])
    assert f"{rules.events.iloc[0]:,.0f} events" in text


def test_times_past_follow_up_are_carried_on_with_a_warning(estimator):
    X = patients(5)[0]
    with pytest.warns(UserWarning, match="few rows were followed past"):
        curves = estimator.predict_survival(X, [0, 1000, 1e4, 1e300])
    assert (np.diff(curves) <= 0).all()
    assert (curves[:, 0] == 1).all()
    same = estimator.predict_survival(X, pd.to_timedelta([1000], "D"))
    np.testing.assert_array_equal(same[:, 0], curves[:, 1])
    with pytest.raises(ValueError, match="times must be"):
        estimator.predict_survival(X, [-1])


@pytest.mark.parametrize("first", [0, 1])
def test_whole_periods_keep_their_survival(first):
    X, y, _ = patients(3000)
    y["days"] = np.floor(y.days / 300) + first
    model = SR4FitSurvival().fit(X[["noise"]].assign(noise=0), y).model_
    times = np.arange(first, 5)
    observed = kaplan_meier(read_lifetimes(y, 3000), times)
    np.testing.assert_allclose(model.predict_survival(X[:1], times)[0], observed, atol=0.015)


def test_each_form_of_the_target_gives_one_model():
    X, y, _ = patients(400)
    y["days"] = y.days.round()
    forms = [
        y.to_records(index=False),
        y[["days", "died"]],
        y[["days", "died"]].astype(float),
        y.assign(died=np.where(y.died, "Yes", "No")),
        pl.from_pandas(y),
        y.assign(days=pd.to_timedelta(y.days, "D"), died=y.died.astype("boolean")),
    ]
    model = SR4FitSurvival().fit(X, y).model_
    assert all(SR4FitSurvival().fit(X, form).model_ == model for form in forms)


@pytest.mark.parametrize(
    ("name", "event", "other", "label"),
    [
        ("status", "Dead", "Alive", "Dead"),
        ("status", 2.0, 1.0, "2"),
        ("status", 1, 2, 1),
        ("OS_STATUS", "1:DECEASED", "0:LIVING", "1:DECEASED"),
        ("relapse", "N", "Y", "N"),
        ("censored", False, True, False),
        ("censored", False, True, "0"),
        ("cens", 1, 0, 1),
    ],
)
@pytest.mark.filterwarnings("ignore:these are the rows that chose")
def test_pos_label_names_the_event_wherever_the_target_is_read(name, event, other, label, tmp_path):
    X, y, _ = patients(300)
    coded = pd.DataFrame({"days": y.days, name: np.where(y.died, event, other)})
    plain, named = SR4FitSurvival(max_terms=2), SR4FitSurvival(max_terms=2, pos_label=label)
    assert named.fit(X, coded).score(X, coded) == plain.fit(X, y).score(X, y) > 0.6
    assert f"hazard ratio for {name} = " in str(named.model_)
    named.model_.save(tmp_path / "model.json")
    model = load(tmp_path / "model.json")
    pd.testing.assert_frame_equal(model.inference(X, coded), plain.model_.inference(X, y))
    lasted = ~y.died
    pd.testing.assert_frame_equal(
        model.profile(X[lasted], coded[lasted]).rules,
        plain.model_.profile(X[lasted], y[lasted]).rules,
    )
    assert "Kaplan-Meier" in model.to_html(X, coded)
    pd.testing.assert_frame_equal(
        size_curve(named, X, coded, sizes=[2], cv=2), size_curve(plain, X, y, sizes=[2], cv=2)
    )
    fits = fit_many(named, X.join(coded), target="days", event=name, folder=tmp_path / "fits")
    assert list(fits.models.values()) == [model]


def test_a_pos_label_that_the_column_lacks_is_refused():
    X, y, _ = patients(100)
    with pytest.raises(ValueError, match=r"holds 'Alive' and 'Dead', but .* is 'Died'"):
        SR4FitSurvival(pos_label="Died").fit(X, y.assign(died=np.where(y.died, "Dead", "Alive")))


def test_scikit_survivals_arrays_say_which_rows_had_the_event():
    X, y, _ = patients(300)
    y = y.rename(columns={"died": "cens"})
    assert SR4FitSurvival().fit(X, y.to_records(index=False)).score(X, y) > 0.6


def test_it_has_what_the_other_estimators_have(estimator):
    X, y, _ = patients(1500)
    options = {"max_terms": 3, "monotone": {"age": -1}, "required_rules": ["noise > 0"]}
    held = SR4FitSurvival(**options).fit(X, y)
    assert "noise > 0" in labels(held)
    assert (held.predict(X.assign(age=X.age + 5)) <= held.predict(X)).all()
    assert held.drop_terms("noise > 0", X, y).model_.baseline != held.model_.baseline
    kept = X.index % 3 > 0
    assert clone(held).fit(X, y, 2.0 * kept).model_ == held.fit(X[kept], y[kept]).model_
    grown = SR4FitSurvival(forest=RandomForestRegressor(10, max_depth=2)).fit(X, y)
    assert grown.score(X, y) > 0.62
    assert cross_val_score(SR4FitSurvival(), X, y, cv=3).min() > 0.62
    assert size_curve(estimator, X, y, sizes=[1, 4], cv=3)["score"].is_monotonic_increasing
    assert selection_frequency(estimator, X, y, n_resamples=3)["similar"].max() == 1
    assert estimator.model_.reasons(X, 1, toward="higher")["effect_1"].min() > 0
    profile = estimator.model_.profile(X, y).rules
    assert profile["outcome"].between(profile["low"], profile["high"]).all()
    assert "Kaplan-Meier" in estimator.model_.to_html(X, y)


def test_noise_seldom_gets_a_term():
    def has_terms(seed):
        X, y, _ = patients(500, seed)
        return bool(SR4FitSurvival().fit(X, y.sample(frac=1, random_state=seed)).model_.terms)

    assert sum(map(has_terms, range(20))) <= 3


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda y: y.assign(days=y.days - 100), "'days' is negative"),
        (lambda y: y.assign(days=y.days.mask(y.index == 3)), "'days' holds a missing value"),
        (lambda y: y.assign(died=False), "'died' never happens"),
        (lambda y: y.assign(died=y.died.astype("boolean").mask(y.index == 3)), "'died' holds a"),
        (lambda y: y.assign(days=~y.died), "do not show which is which"),
        (lambda y: y.assign(died=y.died + 1), "'died' holds '1' and '2'; set pos_label"),
        (lambda y: y.assign(died=y.index % 3), "competing risks are not supported"),
        (lambda y: y.assign(died=np.where(y.died, "yes", " ")), "'died' holds a missing"),
        (lambda y: y.rename(columns={"died": "is_censored"}), "set pos_label"),
        (lambda y: y.astype(float).rename(columns={"died": "CNSR"}), "set pos_label"),
        (lambda y: y.rename(columns={"died": "censored"}).to_records(index=False), "pos_label"),
        (lambda y: y.to_numpy(float), "structured array"),
        (lambda y: y.days, "structured array"),
        (lambda y: y[:50], "50 values"),
    ],
)
def test_a_bad_target_is_refused_with_its_cause(change, cause):
    X, y, _ = patients(100)
    with pytest.raises(ValueError, match=cause):
        SR4FitSurvival().fit(X, change(y))
