"""Scorecards, against their own printout and against every card of the same rules."""

import itertools
import re

import numpy as np
import pandas as pd
import pytest
from printout import scores_from
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.utils.estimator_checks import check_classifiers_train
from tables import labels, loans, target_for, trips

from rulemill import ScorecardClassifier, SR4FitClassifier, fit_many, load

CREDIT = {"pdo": 20, "odds": 50, "points": 600, "pos_label": "good"}


def table(make=loans, n=3000, seed=0):
    X, score = make(n, seed)
    return X, target_for("binary", score + np.random.default_rng(seed).logistic(size=n))


@pytest.mark.parametrize("make", [loans, trips])
@pytest.mark.parametrize("scale", [{}, CREDIT], ids=["bedside", "credit"])
@pytest.mark.parametrize("positive", ["bad", "good"])
def test_the_printed_integers_are_the_model(make, scale, positive, tmp_path):
    X, y = table(make)
    card = ScorecardClassifier(**scale | {"pos_label": positive}).fit(X, y).model_
    points, risk = card.points(X), card.predict_proba(X)[:, int(positive == "good")]
    assert points.dtype == np.int64
    text = re.sub(r"(?m)^  (any other|points|risk|.+ information value) .*\n", "", str(card))
    text = re.sub(r", or any other| \(the average\)", lambda found: " " * len(found[0]), text)
    printed = scores_from(text.replace(" each line that holds", ""), X)[:, 0]
    np.testing.assert_array_equal(printed, points)
    if scale:
        expected = 1 / (1 + 50 * 2 ** ((points - 600) / 20))
    else:
        start, step = map(float, re.search(r"are (\S+) \+ (\S+) x points", text).groups())
        expected = expit(start + step * points)
    np.testing.assert_allclose(risk, expected, rtol=1e-12)
    assert f"\n  risk of {positive} " in str(card)
    assert f"= {positive} (more points, {'less' if scale else 'more'} likely)" in text
    np.testing.assert_array_equal(card.risk_table().set_index("points").probability[points], risk)
    assert risk.mean() == pytest.approx((y == positive).mean(), abs=0.006)
    assert max(map(len, str(card).splitlines())) <= 100
    card.save(tmp_path / "card.json")
    assert load(tmp_path / "card.json") == card
    np.testing.assert_allclose(card.explain(X).sum(axis=1), card.scores(X)[:, 0], atol=1e-12)


@pytest.mark.parametrize("most", [1, 2, 5])
@pytest.mark.parametrize("seed", range(3))
def test_no_other_points_for_the_same_rules_fit_clearly_better(most, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        rng.normal(size=(2000, 3)) + rng.normal(size=(2000, 1)) > 0.5, columns=[*"abc"]
    )
    y = rng.random(2000) < expit(X @ rng.uniform(0.5, 2.5, 3) - 2)
    card = ScorecardClassifier(max_points=most, max_conditions=1).fit(X, y).model_

    def calibrated_loss(totals):
        fit = LogisticRegression(C=1e6).fit(totals[:, None], y)
        return len(y) * log_loss(y, fit.predict_proba(totals[:, None]))

    cards = (it for it in itertools.product(range(most + 1), repeat=3) if np.gcd.reduce(it) == 1)
    best = min(calibrated_loss(X.to_numpy() @ points) for points in cards)
    assert max(map(abs, card.term_points)) <= most
    assert calibrated_loss(card.points(X)) < best + 1


def test_whole_points_cost_little_beside_real_weights():
    (X, y), (new, truth) = table(), table(n=20_000, seed=1)
    real = SR4FitClassifier(max_terms=10, include="rules").fit(X, y).decision_function(new)
    whole = ScorecardClassifier().fit(X, y).decision_function(new)
    assert roc_auc_score(truth, whole) > roc_auc_score(truth, real) - 0.005


@pytest.mark.parametrize(("safe", "lost"), [("good", "bad"), ("Paid", "Default"), (1, 2), (-1, 1)])
def test_a_credit_scorecard_asks_which_outcome_is_bad(safe, lost):
    X, y = table(n=600)
    coded = np.where(y == "bad", lost, safe)
    with pytest.raises(ValueError, match="set pos_label to the bad outcome"):
        ScorecardClassifier(pdo=20).fit(X, coded)
    points = ScorecardClassifier(pdo=20, pos_label=lost).fit(X, coded).model_.points(X)
    assert roc_auc_score(y == "good", points) > 0.7


@pytest.mark.parametrize("kind", [bool, int, float, str])
def test_one_and_true_are_the_bad_outcome(kind):
    X, y = table(n=600)
    points = ScorecardClassifier(pdo=20).fit(X, (y == "bad").astype(kind)).model_.points(X)
    assert roc_auc_score(y == "good", points) > 0.7


@pytest.mark.parametrize("scale", [{}, CREDIT], ids=["bedside", "credit"])
def test_weights_directions_cuts_and_required_rules_hold(scale):
    X, y = table()
    say = {"monotone": {"age": 1, "income": -1}, "cuts": {"age": [33, 47, 61]}, "max_terms": 6}
    estimator = ScorecardClassifier(**scale, **say, required_rules=["region = E"]).fit(X, y)
    card, risk = estimator.model_, estimator.decision_function
    assert len(card.terms) <= 6
    assert card.term_points[labels(estimator).index("region = E")]
    cuts = {it.value for term in card.terms for it in term.conditions if it.column.name == "age"}
    assert {*cuts} <= {33, 47, 61}
    assert (risk(X.assign(age=X.age + 9)) >= risk(X)).all()
    assert (risk(X.assign(income=X.income * 2)) <= risk(X)).all()
    fewer = estimator.drop_terms("region = E", X, y)
    assert len(fewer.model_.terms) == len(card.terms) - 1
    assert fewer.model_.points(X).dtype == np.int64
    weights = np.where(y == "good", 4.0, 1.0)
    shares = ScorecardClassifier(**scale).fit(X, y, weights).predict_proba(X)[:, 1]
    assert np.average(shares, weights=weights) == pytest.approx(0.8, abs=0.006)


@pytest.mark.parametrize("scale", [{}, CREDIT], ids=["bedside", "credit"])
def test_noise_gives_an_empty_card_and_many_rows_a_full_one(scale, rng):
    X, y = table(n=80_000)
    empty = ScorecardClassifier(**scale).fit(X[:500], rng.permutation(y[:500])).model_
    assert "No rule was found" in str(empty)
    assert np.ptp(empty.points(X[:500])) == 0
    assert "From points to risk" in empty.to_html(X[:500], y[:500], held_out=True)
    card = ScorecardClassifier(**scale).fit(X, y)
    assert card.predict_proba(X)[:, 1].mean() == pytest.approx(0.5, abs=0.005)


def test_it_follows_scikit_learn_and_fits_in_batches():
    check_classifiers_train("card", ScorecardClassifier())
    X, y = table(n=1000)
    fits = fit_many(ScorecardClassifier(), X.assign(y=y), target="y", by="owner")
    alone = ScorecardClassifier().fit(X[X.owner].drop(columns="owner"), y[X.owner].rename("y"))
    assert fits.models[True] == alone.model_


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"max_points": 0}, "max_points must be"),
        ({"pdo": -20}, "pdo must be"),
        ({"pdo": 20, "max_points": 3}, "max_points does nothing"),
        ({"required_rules": ["age"]}, "is a slope"),
        ({**CREDIT, "required_rules": ["age > 30 and owner is true"]}, "credit scorecard"),
    ],
)
def test_bad_settings_are_refused(parameters, cause):
    with pytest.raises(ValueError, match=cause):
        ScorecardClassifier(**parameters).fit(*table(n=200))
