"""Credit scorecards: their bins, the shape of their points, and their reasons."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from tables import loans, target_for, trips

from rulemill import ScorecardClassifier, SR4FitClassifier
from rulemill.model import Condition, Term
from rulemill.table.parts import Part

POINT = np.log(2) / 20
CODES = {"special_values": {"arrears": [-2, -1]}}


def fit(X, y, **settings):
    return ScorecardClassifier(pdo=20, **settings).fit(X, y).model_


def draw(rng, log_odds):
    return pd.Series(rng.random(len(log_odds)) < expit(np.asarray(log_odds)), name="default")


def bureau(n=6000, seed=0):
    """Applicants whose blanks, and one of whose codes, are safer than any observed value."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "arrears": rng.choice([-2, -1, np.nan, 0, 1, 2, 5], n, p=[0.1] * 3 + [0.4] + [0.1] * 3),
            "used": np.where(rng.random(n) < 0.1, np.nan, rng.uniform(0, 100, n)),
            "home": rng.choice(np.array(["own", "rent", "family", None]), n),
            "age": rng.integers(18, 80, n),
        }
    )
    arrears = X.arrears.map({-2: 1.0, -1: -1.5, 0: 0, 1: 0.7, 2: 1.3, 5: 1.3}).fillna(-1.0)
    others = (0.03 * X.used).fillna(-1) + 0.8 * (X.home == "rent") - 0.03 * X.age
    return X, draw(rng, arrears + others - 1)


def points_of(card, X, column, values):
    return card.points(X.iloc[[0] * len(values)].assign(**{column: values}))


@pytest.mark.filterwarnings("ignore:.*(had no gaps|not seen in training)")
@pytest.mark.parametrize("make", [loans, trips])
@pytest.mark.parametrize("settings", [{}, {"missing": "neutral"}, {"max_terms": 4}])
def test_each_row_meets_one_bin_of_each_column(make, settings, rng):
    X, score = make(4000, 3)
    card = fit(X, draw(rng, score - score.mean()), **settings)
    assert 0 < len(card.terms) <= settings.get("max_terms", 40)
    later = make(300, 4)[0]
    later = later.mask(rng.random(later.shape) < 0.1)
    if "region" in later:
        later.loc[:20, "region"] = "abroad"
    bins = card.bins(later)
    assert (bins.groupby("column")["rows"].sum() == len(later)).all()
    assert bins["rows"] @ bins["points"] == (card.points(later) - card.base).sum()


def test_missing_values_and_each_sentinel_have_bins_and_figures_of_their_own():
    X, y = bureau()
    card = fit(X, y, **CODES)
    bins = card.bins(X, y).set_index("bin")
    members = {
        "arrears = -2": X.arrears == -2,
        "arrears = -1": X.arrears == -1,
        "arrears is missing": X.arrears.isna(),
        "arrears <= 0": X.arrears == 0,
        "used is missing": X.used.isna(),
        "home is missing": X.home.isna(),
        "home = rent, or any other": X.home == "rent",
    }
    for label, rows in members.items():
        bad, good = (rows & y).sum() / y.sum(), (rows & ~y).sum() / (~y).sum()
        woe = np.log(good / bad)
        expected = [rows.sum(), (rows & y).sum(), y[rows].mean(), woe, (good - bad) * woe]
        assert bins.loc[label, ["rows", "events", "rate", "woe", "iv"]].tolist() == pytest.approx(
            expected
        )
        assert re.search(rf"\n  {label} .* [+-]\d+ .*WoE {re.escape(f'{woe:+.2f}')}", str(card))
    pd.testing.assert_frame_equal(card.bins(), card.bins(X, y))


def test_points_are_those_of_a_logistic_fit_of_the_bins():
    X, y = bureau(30_000)
    card = fit(X, y, **CODES)
    reference = LogisticRegression(C=1e6, tol=1e-8, max_iter=1000).fit(card.term_values(X), y)
    np.testing.assert_allclose(card.term_points, -reference.coef_[0] / POINT, atol=2.5)


def test_weighted_bins_are_those_of_the_repeated_rows(rng):
    X, y = bureau(2000)
    card, weights = fit(X, y, **CODES), rng.integers(1, 4, len(X))
    repeated = X.index.repeat(weights)
    found, expected = card.bins(X, y, weights), card.bins(X.loc[repeated], y[repeated])
    figures = ["share", "rate", "woe", "iv"]
    pd.testing.assert_frame_equal(found[figures], expected[figures])
    assert found["rows"].tolist() == card.bins(X)["rows"].tolist()


def test_a_bin_of_one_outcome_has_finite_figures(rng):
    X = pd.DataFrame({"x": rng.integers(0, 20, 3000)})
    y = draw(rng, np.full(3000, -2)) | (X.x > 18)
    worst = fit(X, y).bins().iloc[-1]
    assert (worst["rate"], worst["points"]) == (1, 0)
    assert worst["woe"] == pytest.approx(np.log(0.5 / (~y).sum() * y.sum() / (worst["rows"] + 0.5)))


@pytest.mark.parametrize("n", [1500, 6000])
def test_a_rare_tail_does_not_score_like_a_clean_record(n):
    for seed in range(15):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame({"late": rng.choice(5, n, p=[0.7, 0.18, 0.09, 0.02, 0.01])})
        card = fit(X, draw(rng, -2 + 1.2 * (X.late > 0)))
        never, *late = points_of(card, X, "late", range(5))
        assert max(late) < never - 10


@pytest.mark.parametrize(
    ("shape", "turns"), [([0, 0, 1, 1, 2], 0), ([1, 0, -1, 0, 1], 1), ([0, 2, 0, 2, 0], 3)]
)
def test_points_turn_only_as_the_evidence_does(shape, turns):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame({"x": rng.uniform(0, 50, 4000).round(1)})
        card = fit(X, draw(rng, np.take(shape, (X.x // 10).astype(int), mode="clip") - 1.5))
        assert np.count_nonzero(np.diff(np.sign(np.diff(card.bins()["points"])))) == turns


@pytest.mark.parametrize(("n", "share"), [(2000, 0.05), (2000, 0.2), (90_000, 0.1)])
def test_no_range_is_under_the_least_share(n, share):
    X, y = bureau(n)
    bins = fit(X, y, min_rows=share, **CODES).bins()
    ranges = bins[~bins["bin"].str.contains("missing|= -[12]")]
    assert ranges["share"].min() >= share
    assert len(ranges) > 5


def test_a_share_of_rows_is_the_same_as_their_number():
    X, y = bureau(2000)
    by_share, by_number = (SR4FitClassifier(min_rows=least).fit(X, y) for least in (0.1, 200))
    assert by_share.model_ == by_number.model_


def test_a_neutral_blank_earns_the_average_of_the_observed_values(recwarn):
    X, y = bureau()
    fitted, neutral = (fit(X, y, missing=missing, **CODES) for missing in ("fitted", "neutral"))
    for column in ("used", "home", "age"):  # Training had no blank age.
        observed = X[column].dropna().tolist()
        *points, blank = points_of(neutral, X, column, [*observed, None])
        assert blank == pytest.approx(np.mean(points), abs=0.5)
    assert not recwarn.list
    best, blank = points_of(fitted, X, "used", [0, np.nan])
    assert blank > best + 15
    assert neutral.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), abs=0.005)
    safe, risky = points_of(neutral, X, "arrears", [-1, -2])
    assert safe - risky == pytest.approx(2.5 / POINT, rel=0.15)


def test_a_few_blanks_earn_the_average_whatever_their_outcomes():
    X, y = bureau()
    X.loc[:3, "age"], y[:4] = None, True
    card = fit(X, y)
    assert re.findall(r"(age|used) is missing \(the average\)", str(card)) == ["age"]
    *points, blank = points_of(card, X, "age", [*X.age.dropna(), np.nan])
    assert blank == pytest.approx(np.mean(points), abs=0.5)


@pytest.mark.parametrize("missing", ["fitted", "neutral"])
def test_a_dropped_bin_has_no_points_and_the_others_stay(missing):
    X, y = bureau()
    estimator = ScorecardClassifier(pdo=20, missing=missing, **CODES).fit(X, y)
    before = estimator.model_.bins().set_index("bin")
    after = estimator.drop_terms("arrears = -2", X, y).model_.bins().set_index("bin")
    assert before["points"]["arrears = -2"] != 0 == after["points"]["arrears = -2"]
    pd.testing.assert_series_equal(before["rows"], after["rows"], check_like=True)


@pytest.mark.parametrize("rule", ["noise > 0.5", "kind = b", "age > 43"])
def test_a_required_rule_is_a_border_that_changes_the_points(rule, rng):
    X, y = bureau()
    X = X.assign(noise=rng.random(len(X)), kind=rng.choice([*"abc"], len(X)))
    card = ScorecardClassifier(pdo=2, required_rules=[rule]).fit(X, y).model_
    column = rule.split()[0]
    outside, inside = {"noise": (0.5, 0.501), "kind": "ab", "age": (43, 44)}[column]
    assert np.ptp(points_of(card, X, column, [outside, inside])) > 0


@pytest.mark.filterwarnings("ignore:.*check its unit")
def test_reasons_are_the_points_lost_against_the_best_observed_value():
    X, y = bureau()
    card, rows = fit(X, y, **CODES), X[:200]
    lost = {}
    for column in X:
        observed = X[column].dropna()
        observed = observed[observed >= 0] if column == "arrears" else observed
        best = observed.iloc[points_of(card, X, column, observed.tolist()).argmax()]
        lost[column] = card.points(rows.assign(**{column: best})) - card.points(rows)
    lost = pd.DataFrame(lost)
    assert (lost["arrears"] < 0).any()
    reasons = card.reasons(rows, 4, toward=True)
    pd.testing.assert_frame_equal(reasons, card.reasons(rows, 4))
    for row, own in reasons.iterrows():
        pairs = own.dropna().to_numpy().reshape(-1, 2)
        assert {text.split()[0]: size for text, size in pairs} == {
            column: size for column, size in lost.loc[row].items() if size > 0
        }
        assert [*pairs[:, 1]] == sorted(pairs[:, 1], reverse=True)
    assert "arrears is 0" not in reasons.to_numpy()
    assert (card.reasons(rows, 1, toward=False)["effect_1"].dropna() < 0).all()


def test_a_reason_gives_a_short_value_that_stays_on_its_side_of_each_cut(rng):
    X = pd.DataFrame({"x": rng.uniform(0, 80, 2000)})
    card = fit(X, draw(rng, 3.0 * (X.x > 40) - 2), cuts={"x": [40]})
    values = {
        57.123456: "57.1",
        40.0000123: "40.00001",
        123456.789: "123457",
        41.5: "41.5",
        99.99999: "100",
    }
    for dtype in (float, np.float32):
        rows = pd.DataFrame({"x": [*values]}, dtype=dtype)
        reasons = card.reasons(rows, 1)["reason_1"]
        assert reasons.tolist() == [f"x is {text}" for text in values.values()]


def test_an_older_cards_overlapping_rules_are_restated_as_bins():
    X, y = bureau()
    card = fit(X, y, **CODES)
    arrears = card.columns[0]
    rules = {
        Condition(arrears, "<=", 0.0, True): 20,
        Condition(arrears, "<=", 1.0, False): 7,
        Condition(Part.of(arrears, -2.0), "in", (False,), False): 30,
    }
    terms = tuple(
        Term((test,), 0.5, weights=(points * card.step,), outcome=(0.5, 0.5))
        for test, points in rules.items()
    )
    old = replace(card, terms=terms, zero_bins=(), n_rows=0)
    bins = old.bins(X)
    assert dict(zip(bins["bin"], bins["points"], strict=True)) == {
        "arrears <= 0": 57,
        "0 < arrears <= 1": 37,
        "arrears > 1": 30,
        "arrears = -2": 20,
        "arrears = -1": 50,
        "arrears is missing": 50,
    }
    assert old.reasons(X[X.arrears == -2][:1], 1).iloc[0].tolist() == [
        "arrears is the sentinel -2",
        37,
    ]
    assert re.search(r"arrears > 1 +\+30\n", str(old))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"missing": "neutral"}, "missing does nothing on a bedside score"),
        ({"pdo": 20, "missing": "zero"}, "missing must be one of"),
        (
            {"pdo": 20, "max_terms": 1, "required_rules": ["age > 30"], "missing": "neutral"},
            "need 2",
        ),
        ({"pdo": 20, "min_rows": 0.6}, "min_rows must be"),
        ({"pdo": 20, "min_rows": 0.0}, "min_rows must be"),
    ],
)
def test_bad_settings_are_refused(settings, cause):
    with pytest.raises(ValueError, match=cause):
        ScorecardClassifier(**settings).fit(*bureau(200))


def test_a_bedside_score_has_no_bins():
    X, score = loans()
    with pytest.raises(ValueError, match="a bedside score has no bins"):
        ScorecardClassifier().fit(X, target_for("binary", score)).model_.bins()


@pytest.mark.parametrize("derived", ["auto", ["debt / income"]])
@pytest.mark.parametrize("missing", ["fitted", "neutral"])
def test_a_derived_input_has_bins_and_reasons_of_its_own(missing, derived, rng):
    X = pd.DataFrame({"debt": rng.uniform(1, 50, 4000), "income": rng.uniform(20, 90, 4000)})
    y = draw(rng, 3.0 * (X.debt / X.income > 0.5) - 2)
    card = fit(X, y, derived_features=derived, missing=missing)
    assert card.bins(X, y).groupby("column")["iv"].sum().idxmax() == "debt / income"
    row = pd.DataFrame({"debt": [40.0], "income": [60.0]})
    assert card.reasons(row, 1)["reason_1"].tolist() == ["debt / income is 0.667"]
    if missing == "neutral":
        assert card.points(row.assign(debt=np.nan, income=np.nan)).tolist() == [card.base]
