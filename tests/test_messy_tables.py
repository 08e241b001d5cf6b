"""Default fits learn no luck and lose no plain signal. Each truth is known by construction."""

from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from printout import scores_from
from scipy.special import expit
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score, roc_auc_score

from rulemill import (
    NeuroRuleClassifier,
    ScorecardClassifier,
    SR4FitClassifier,
    SR4FitRegressor,
    load,
)
from rulemill.inspection import inspected
from rulemill.table import read_table
from rulemill.table.counts import are_counts
from rulemill.training import read_training

learners = pytest.mark.parametrize("kind", [SR4FitClassifier, NeuroRuleClassifier])


def generators(count):
    return [np.random.default_rng([7, seed]) for seed in range(count)]


def normal_frame(rng, n_rows, names="abcd"):
    return pd.DataFrame(rng.normal(size=(n_rows, len(names))), columns=list(names))


def used(estimator):
    return {column.name for column in estimator.model_.used_columns}


def text(codes):
    return [f"k{code}" for code in codes]


@pytest.mark.parametrize("slip", [10, 1000, -1e6])
def test_a_mistyped_target_changes_little(rng, slip):
    X = normal_frame(rng, 1500)
    truth = 80 + 6 * X.a + 9 * (X.b > 0)
    y = truth + rng.normal(size=len(X))
    y[11] *= slip
    estimator = SR4FitRegressor().fit(X, y)
    assert r2_score(truth, estimator.predict(X)) > 0.99
    assert "1 target was far from all others" in str(estimator.model_)


def test_a_noisy_corner_gets_no_rules():
    for rng in generators(4):
        X = normal_frame(rng, 3000)
        y = X.a + rng.normal(size=len(X)) * np.where(X.b > 2, 8, 0.5)
        assert r2_score(X.a, SR4FitRegressor().fit(X, y).predict(X)) > 0.98


def test_a_few_giants_keep_the_slope_that_the_rest_show():
    # A line ends before a giant that lies beyond a wide gap, as one does in a quarter of the draws.
    kept = []
    for rng in generators(40):
        X = np.exp(1.7 * normal_frame(rng, 300))
        y = 3 * X.a * rng.lognormal(0, 0.1, len(X))
        estimator = SR4FitRegressor(loss="squared_error").fit(X, y)
        larger = X[:1].assign(a=2 * X.a.max())
        kept.append(estimator.predict(larger) == pytest.approx(3 * larger.a.item(), rel=0.25))
    assert np.mean(kept) >= 0.6


@learners
def test_min_rows_holds_for_every_rule(kind, rng):
    X = normal_frame(rng, 2000)
    y = (X.a > 0.5) | (X.b > 2)
    fewest = []
    for rows in (None, 120):
        model = kind(min_rows=rows, max_conditions=1).fit(X, y).model_
        supports = [
            rule.support for rule in getattr(model, "rules", model.terms) if rule.kind == "rule"
        ]
        fewest.append(min(min(share, 1 - share) for share in supports) * len(X))
    assert fewest[0] < 119.9 < fewest[1]


@learners
def test_noise_gives_a_model_that_says_it_is_empty(kind):
    fits = [kind().fit(rng.random((200, 12)), rng.random(200) < 0.4) for rng in generators(12)]
    assert sum("No rule was found" in str(fit.model_) for fit in fits) >= 10


@learners
def test_random_codes_are_not_memorised(kind):
    memorised = 0
    for rng in generators(6):
        X = normal_frame(rng, 1500, "a").assign(code=text(rng.zipf(1.3, 1500) % 300))
        memorised += "code" in used(kind().fit(X, rng.random(1500) < expit(X.a - 1)))
    assert memorised <= 1


@learners
def test_an_effect_over_hundreds_of_levels_is_found_and_listed_once(kind, rng):
    branch, is_good = rng.integers(0, 300, 12_000), rng.random(300) < 0.5
    X = pd.DataFrame({"branch": text(branch)})
    model = kind().fit(X, is_good[branch] ^ (rng.random(len(X)) < 0.15)).model_
    assert np.mean(model.predict(X) == is_good[branch]) > 0.99
    assert "in list 1" in str(model) and max(map(len, str(model).splitlines())) <= 100
    assert "values of branch): k" in model.to_html()
    if kind is SR4FitClassifier:
        np.testing.assert_allclose(scores_from(str(model), X), model.scores(X), atol=0.01)


@learners
def test_a_row_number_is_passed_over_and_the_printout_says_so(kind, rng):
    ill = np.arange(300) < 120
    X = pd.DataFrame({"PatientNo": np.arange(300) + 5000, "dose": rng.normal(2 * ill)})
    estimator = kind().fit(X, ill)
    assert used(estimator) == {"dose"} and "numbers the rows: PatientNo" in str(estimator.model_)


@pytest.mark.parametrize("name", ["day", "id", "Unnamed: 0", "temperatura"])
def test_a_column_that_counts_the_rows_is_judged_by_the_target_and_not_its_name(name):
    def is_used(make_target):
        tables = [(rng, normal_frame(rng, 240, "ab")) for rng in generators(8)]
        tables = [(X.assign(**{name: X.index}), make_target(rng, X)) for rng, X in tables]
        return [name in used(SR4FitRegressor().fit(X, y)) for X, y in tables]

    assert all(is_used(lambda rng, X: X.index / 60 + X.a + rng.normal(size=240)))
    assert all(is_used(lambda rng, X: 1.01 ** np.arange(240)))
    assert not any(is_used(lambda rng, X: X.a + X.b + rng.normal(size=240)))
    assert not any(is_used(lambda rng, X: np.sort(rng.normal(size=240))))


def test_a_column_that_the_user_names_is_never_passed_over(rng):
    X = pd.DataFrame({"rank": np.arange(200), "other": rng.random(200)})
    y = np.sort(rng.normal(size=200))
    assert "rank" in used(SR4FitRegressor(monotone={"rank": 1}).fit(X, y))


def test_copies_are_found_in_any_unit_and_under_any_names(rng):
    x, state = rng.normal(60, 10, 700), rng.integers(0, 9, 700)
    almost = np.where(np.arange(700) == 1, 0, x)
    X = pd.DataFrame({"f": x, "c": ((32 - x) / 1.8).round(2), "almost": almost, "square": x**2})
    X = X.assign(state=text(state), code=text(99 - 7 * state), region=text(state // 2))
    training = read_training(X, rng.random(700) < 0.5, task="classification")
    assert inspected(training).ignored == {1, 5}
    assert inspected(replace(training, cuts={"c": (0.0,)})).ignored == {0, 5}


@learners
def test_a_grouped_table_gives_the_model_of_its_rows(kind, rng):
    X = pd.DataFrame({"shop": text(rng.integers(0, 4, 6000)), "member": rng.random(6000) < 0.3})
    y = rng.random(6000) < expit(1.2 * (X.shop == "k1") + X.member - 0.9)
    groups = X.assign(y=y).value_counts().reset_index()
    grouped = kind().fit(groups[list(X)], groups.y, groups["count"])
    expected = kind().fit(X, y).predict_proba(X)
    np.testing.assert_allclose(grouped.predict_proba(X), expected, atol=0.02)
    assert "counts of 6,000 rows" in str(grouped.model_)


@pytest.mark.parametrize("n_rows, n_values", [(60, 3), (60, 30), (2000, 3), (2000, 900)])
def test_a_survey_is_not_taken_for_a_grouped_table(n_rows, n_values):
    for rng in generators(20):
        table = read_table(rng.integers(0, n_values, (n_rows, 2)))
        weights = rng.integers(100, 9000, n_rows).astype(float)
        assert not are_counts(table, rng.random(n_rows) < 0.4, weights)
        assert not are_counts(table, rng.normal(size=n_rows), weights)


@pytest.mark.parametrize(("n_rows", "n_rare"), [(400_000, 60), (1_000_000, 70)])
def test_a_rare_rule_is_found_beyond_the_sample(rng, n_rows, n_rare):
    X = normal_frame(rng, n_rows, "a").assign(flag=rng.permutation(n_rows) < n_rare)
    estimator = SR4FitClassifier().fit(X, X.flag | (rng.random(len(X)) < expit(X.a - 1)))
    assert "flag is true" in [term.label for term in estimator.model_.terms]
    assert estimator.predict_proba(X[X.flag])[:, 1].mean() > 0.85


def test_an_interaction_alone_is_found_among_many_columns(rng):
    X = rng.normal(size=(4000, 120))
    y = (X[:, 17] > 0) ^ (X[:, 101] > 0) ^ (rng.random(4000) < 0.1)
    assert SR4FitClassifier().fit(X, y).feature_importances_[[17, 101]].sum() > 0.9


def test_a_difference_of_like_columns_is_found():
    for rng in generators(8):
        X = rng.normal(size=(300, 30))
        X[:, 1] = X[:, 0] + 0.1 * X[:, 1]
        truth = 10 * (X[:, 0] - X[:, 1])
        estimator = SR4FitRegressor().fit(X, truth + rng.normal(size=300))
        assert r2_score(truth, estimator.predict(X)) > 0.8


@pytest.mark.parametrize("class_weight", ["auto", None])
def test_a_list_ranks_a_rare_outcome_with_true_probabilities(rng, class_weight):
    X = normal_frame(rng, 10_000)
    risk = expit(X.a + 0.5 * X.b - 3.5)
    y = rng.random(len(X)) < risk
    estimator = NeuroRuleClassifier(class_weight=class_weight).fit(X, y)
    stated = estimator.predict_proba(X)[:, 1]
    assert roc_auc_score(y, stated) > roc_auc_score(y, risk) - 0.05
    assert (risk - stated).groupby(stated).mean().abs().max() < 0.05
    assert estimator.fidelity_ > 0.9 and (estimator.predict(X).mean() > 0.02) == bool(class_weight)


def test_pos_label_turns_the_words_and_no_prediction(rng, tmp_path):
    X = normal_frame(rng, 1000)
    y = np.where(rng.random(1000) < expit(2 * (X.a > 0) - X.b), "bad", "good")
    usual = SR4FitClassifier().fit(X, y).model_
    SR4FitClassifier(pos_label="bad").fit(X, y).model_.save(tmp_path / "model.json")
    turned = load(tmp_path / "model.json")
    assert str(turned).startswith("log-odds of y = bad") and "% bad" in str(turned)
    np.testing.assert_allclose(turned.predict_proba(X), usual.predict_proba(X), atol=1e-3)
    np.testing.assert_allclose(expit(turned.scores(X))[:, 0], turned.predict_proba(X)[:, 0])
    assert turned.reasons(X, toward="bad").reason_1.equals(usual.reasons(X, toward="bad").reason_1)
    np.testing.assert_allclose(turned.to_frame().outcome, 1 - usual.to_frame().outcome)


def test_directions_for_the_other_class_are_refused_but_one_mistake_is_not(rng):
    X = normal_frame(rng, 1000)
    y = np.where(rng.random(1000) < expit(X.a + X.b + X.c), "bad", "good")
    with pytest.raises(ValueError, match="pos_label to 'bad'"):
        SR4FitClassifier(monotone={"a": 1, "b": 1}).fit(X, y)
    assert used(SR4FitClassifier(monotone={"a": 1, "b": 1}, pos_label="bad").fit(X, y)) >= {*"ab"}
    assert "c" not in used(SR4FitClassifier(monotone={"a": -1, "b": -1, "c": 1}).fit(X, y))
    with pytest.raises(ValueError, match="pos_label is 'Bad!'"):
        SR4FitClassifier(pos_label="Bad!").fit(X, y)


def test_a_product_prints_as_factors_and_predicts_means(rng):
    X = normal_frame(rng, 3000)
    mean = 2000 * np.exp(0.6 * X.a.clip(-2, 2)) * np.where(X.b > 0, 1.5, 1)
    y = mean * rng.gamma(8, 1 / 8, len(X))
    estimator = SR4FitRegressor().fit(X, y)
    model = estimator.model_
    assert model.link == "log" and r2_score(mean, model.predict(X)) > 0.99
    assert model.predict(X).mean() == pytest.approx(y.mean(), rel=0.005)
    bare = model.to_text(statistics=False)
    assert "of rows" in str(model) and "of rows" not in bare and "missing" not in bare
    np.testing.assert_allclose(scores_from(bare, X), model.scores(X), atol=0.005)
    intervals = [model.profile(X, y / unit).rules[["low", "high"]] * unit for unit in (1, 1e6)]
    np.testing.assert_allclose(*intervals)
    assert estimator.drop_terms(0, X, y).model_.link == "log"
    assert SR4FitRegressor(loss="squared_error").fit(X, y).model_.link == "identity"


def test_a_sum_stays_a_sum_and_stops_at_zero(rng):
    X = pd.DataFrame(rng.random((3000, 2)), columns=["a", "b"]).query("a > b")
    y = (X.a - X.b + rng.normal(0, 0.02, len(X))).clip(lower=0)
    model = SR4FitRegressor(derived_features=None).fit(X, y).model_
    new = pd.DataFrame({"a": [0.1], "b": [0.9]})
    assert LinearRegression().fit(X, y).predict(new) < -0.5
    assert model.link == "identity" and model.predict(new) == 0
    assert "A prediction is never below 0." in str(model)


@pytest.mark.parametrize("Learner", [SR4FitClassifier, SR4FitRegressor, ScorecardClassifier])
def test_two_gaps_do_not_decide_where_later_gaps_go(Learner):
    for rng in generators(3):
        X = pd.DataFrame({"dose": rng.random(800), "habit": np.where(rng.random(800) < 0.2, *"sn")})
        y = 1.0 * (3 * (X.dose > 0.7) + 3 * (X.habit == "s") - 2 > rng.logistic(size=800))
        X.loc[np.flatnonzero(y * (X.dose > 0.7))[:2], "dose"] = None
        X.loc[np.flatnonzero(y * (X.habit == "s"))[-2:], "habit"] = None
        model = Learner().fit(X, y).model_
        rows = pd.DataFrame({"dose": [None, *[X.dose.median()] * 2], "habit": ["n", None, "n"]})
        assert np.ptp(model.scores(rows)) < 0.1 * np.ptp(model.scores(X))


def test_a_required_rule_on_a_few_gaps_gets_their_points(rng):
    X = normal_frame(rng, 600, "ab")
    X.loc[:3, "b"] = np.nan
    y = (X.a - 3 > rng.logistic(size=600)) | X.b.isna()
    card = ScorecardClassifier(required_rules=["b is missing"]).fit(X, y)
    assert card.predict_proba(X[:4])[:, 1].mean() > 2 * y.mean()


def test_a_slope_on_an_ordinary_measurement_ends_near_its_largest_value(rng):
    kilos = np.append(rng.normal(70, 12, 1500), 170)
    model = SR4FitRegressor().fit(kilos[:, None], rng.normal(0, 3, len(kilos)) - kilos).model_
    assert [term.bounds[1] for term in model.terms if term.bounds] == [170]


@pytest.mark.parametrize("n_rows", [36_000, 60_000, 200_004])
def test_a_column_that_cycles_down_a_long_table_can_be_cut_anywhere(rng, n_rows):
    month = np.arange(n_rows) % 12 + 1.0
    y = 3.0 * (month == 5) + 2.0 * (month == 8) + rng.normal(size=n_rows)
    predicted = SR4FitRegressor().fit(month[:, None], y).predict(month[:12, None])
    np.testing.assert_allclose(predicted, [0, 0, 0, 0, 3, 0, 0, 2, 0, 0, 0, 0], atol=0.15)


def test_hours_and_codes_that_come_at_a_fixed_period_are_found(rng):
    n_rows = 50_001  # Every third row is surveyed.
    shifts = pd.date_range("1980-01-01", periods=n_rows, freq="8h")
    level = np.where(np.arange(n_rows) % 3 == 1, 9999, rng.normal(50, 5, n_rows))
    X = pd.DataFrame({"shift": shifts, "level": level})
    model = SR4FitRegressor().fit(X, (shifts.hour == 16) + rng.normal(size=n_rows)).model_
    assert model.columns[1].special == (9999,)
    assert "hour of shift" in str(model)


@pytest.mark.parametrize("kind", ["pandas", "pandas dictionary", "arrow", "dictionary", "polars"])
def test_long_text_that_was_joined_from_parts_is_read_as_one_column(rng, kind):
    parts = [rng.choice(words, 1500).tolist() for words in (["n", "s", None], ["w", "n"])]
    whole = pd.DataFrame({"region": pd.Series(parts[0] + parts[1], dtype=object)})
    chunks = [pa.array(part, pa.string()) for part in (parts[0], [], parts[1])]
    chunks = [it.dictionary_encode() for it in chunks] if "dictionary" in kind else chunks
    X = pa.table({"region": pa.chunked_array(chunks)})
    if "pandas" in kind:
        X = X.to_pandas(types_mapper=pd.ArrowDtype)
    elif kind == "polars":
        X = pl.from_arrow(X, rechunk=False)
    y = 2.0 * (whole.region == "w") + whole.region.isna() + rng.normal(size=3000)
    expected = SR4FitRegressor().fit(whole, y).predict(whole)
    np.testing.assert_array_equal(SR4FitRegressor().fit(X, y).predict(X), expected)
