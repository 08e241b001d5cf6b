"""Thresholds, drift, retraining and what changed."""

import numpy as np
import pandas as pd
import pytest
from review.handmade import KINDS, additive, make_frame, make_model
from scipy.special import expit
from scipy.stats import chi2_contingency
from sklearn.base import clone
from sklearn.metrics import roc_auc_score
from tables import labels, loans, patients, sr4fit_for, target_for, trips

from rulemill import (
    NeuroRuleClassifier,
    ScorecardClassifier,
    SR4FitClassifier,
    SR4FitRegressor,
    SR4FitSurvival,
    load,
)
from rulemill.review import diff
from rulemill.review.rows import read_used


def table(task="binary", n=3000, seed=0, make=loans):
    X, score = make(n, seed)
    return X, target_for(task, score + np.random.default_rng(seed).logistic(size=n))


def test_a_probability_never_falls_as_its_score_rises_by_one_bit():
    model = SR4FitClassifier().fit(*table(n=200)).model_
    scores = np.round(np.linspace(-6, 6, 1201), 2)[:, None]
    before, after = (model.family.means(own) for own in (scores.copy(), np.nextafter(scores, 9)))
    assert (after[:, 1] >= before[:, 1]).all()
    assert (after[:, 0] <= before[:, 0]).all()


@pytest.mark.parametrize("kind", [SR4FitClassifier, ScorecardClassifier, NeuroRuleClassifier])
@pytest.mark.parametrize("positive", ["bad", "good"])
def test_a_threshold_decides_from_that_very_probability_up(kind, positive, tmp_path):
    X, y = table(n=600)
    estimator = kind(pos_label=positive).fit(X, y)
    model, risk = estimator.model_, estimator.predict_proba(X)[:, int(positive == "good")]
    for threshold in [0.13, *np.quantile(risk, [0.2, 0.5, 0.8], method="lower")]:
        moved = model.with_threshold(threshold)
        np.testing.assert_array_equal(moved.predict(X) == positive, risk >= threshold)
    np.testing.assert_array_equal(moved.predict_proba(X), model.predict_proba(X))
    moved.save(tmp_path / "model.json")
    assert load(tmp_path / "model.json") == moved != model
    assert f"The threshold is {threshold}" in str(moved)
    assert clone(estimator).set_params(costs=(1, 3)).fit(X, y).model_ == model.with_threshold(0.25)
    np.testing.assert_allclose(expit(estimator.decision_function(X)), model.predict_proba(X)[:, 1])


def test_costs_undo_the_class_weights():
    X, y = table(n=20_000)
    plain, weighted = (
        SR4FitClassifier(class_weight=weights, costs=(1, 4)).fit(X, y).predict(X)
        for weights in (None, {"good": 6})
    )
    assert np.mean(plain == weighted) > 0.96


@pytest.mark.parametrize(
    ("kind", "arguments", "cause"),
    [
        ("logit", {"threshold": 13}, "threshold must be"),
        ("logit", {"threshold": 0.1, "costs": (1, 2)}, "in place of"),
        ("logit", {"costs": (1, 0)}, "each cost"),
        ("softmax", {"threshold": 0.1}, "two classes"),
        ("log", {"threshold": 0.1}, "two classes"),
    ],
)
def test_a_bad_threshold_is_refused(kind, arguments, cause):
    with pytest.raises(ValueError, match=cause):
        make_model(kind).with_threshold(**arguments)


@pytest.mark.parametrize("kind", KINDS)
def test_like_rows_show_no_drift_and_a_percentage_does(kind):
    model, then, now = make_model(kind), make_frame(3000), make_frame(3000, seed=1)
    assert (model.drift(then, then)["psi"] == 0).all()
    found = model.drift(then, now)
    assert found.index.tolist() == ["score", *(column.name for column in model.used_columns)]
    assert (found["psi"] < 0.03).all()
    found = model.drift(then, now.assign(ratio=now.ratio * 100, owner=None))
    assert found.index[1:][found["shift"][1:] == "large"].tolist() == ["ratio", "owner"]
    assert found["largest_change"]["owner"] == f"missing: {then.owner.isna().mean():.0%} to 100%"


def test_the_index_is_the_usual_one_and_sees_slopes_and_sparse_columns(rng):
    def draw(shift):
        claims = rng.exponential(size=5000) * (rng.random(5000) < 0.08)
        return pd.DataFrame({"x": rng.normal(shift, 1, 5000), "claims": claims})

    then, now = draw(0), draw(0.4)
    model = SR4FitRegressor(include="linear").fit(then, then.sum(axis=1)).model_
    edges = [-np.inf, *np.quantile(then.x, np.arange(1, 10) / 10, method="lower"), np.inf]
    before, after = (pd.cut(it.x, edges).value_counts(normalize=True) for it in (then, now))
    found = model.drift(then, now.assign(claims=now.claims * 100))["psi"]
    # An edge lies between a decile and the next value, so a few later rows may change bins.
    assert found["x"] == pytest.approx(((after - before) * np.log(after / before)).sum(), rel=0.01)
    assert found["claims"] > 0.25


@pytest.mark.parametrize(
    ("n_then", "n_now"), [(2500, 5), (2500, 25), (2500, 70), (2500, 250), (50, 50), (40, 2500)]
)
def test_chance_is_seldom_called_a_shift(n_then, n_now):
    model = make_model("logit")
    pool = read_used(model, make_frame(60_000, seed=n_now))
    draws = (np.random.default_rng(seed).choice(60_000, n_then + n_now) for seed in range(60))
    found = [model.drift(pool.take(it[:n_then]), pool.take(it[n_then:])) for it in draws]
    assert sum(it["shift"].isin(["moderate", "large"]).any() for it in found) <= 3


def test_a_small_batch_still_shows_a_real_shift():
    model, now = make_model("logit"), make_frame(50, seed=3)
    found = model.drift(make_frame(2500), now.assign(income=now.income + 12))
    assert found.index[1:][found["shift"][1:] == "large"].tolist() == ["income"]
    assert "within chance" in found["shift"].tolist()


def test_the_p_value_is_the_likelihood_ratio_tests():
    counts = np.array([[500, 300, 200], [20, 25, 15]])
    then, now = (pd.DataFrame({"x": np.repeat(list("abc"), it)}) for it in counts)
    found = additive(then, [("in", ("a",), False)]).drift(then, now)
    assert found["p"]["x"] == pytest.approx(chi2_contingency(counts, lambda_=0).pvalue)


@pytest.mark.parametrize("values", [[0, 0, 0, 0, 0, 0, 2], [0.1, 0.2, 0.3], [-4e6, 1e6], [7]])
@pytest.mark.parametrize("hair", [-1e-9, 1e-12, 1e-3])
def test_a_hair_on_a_column_of_few_values_is_no_shift(values, hair, rng):
    X = pd.DataFrame({"x": rng.choice(np.array(values, float), 900)})
    model = additive(X, linear=[0.7])
    assert (model.drift(X, X + hair)["psi"] == 0).all()
    assert (model.drift(X, X + 2 * X.abs().max())["shift"] == "large").all()


def test_a_later_date_is_no_drift_if_only_its_calendar_is_read():
    X, score = trips()
    model = SR4FitRegressor().fit(X, score).model_
    later = trips(seed=1)[0]
    later["departs"] += pd.Timedelta(days=4 * 364)
    assert model.drift(X, later)["psi"].max() < 0.03
    assert model.drift(X, later.assign(departs=later.departs.dt.floor("D")))["psi"]["departs"] > 1


@pytest.mark.parametrize("kind", ["regression", "binary", "multiclass", "bedside", "credit"])
def test_retraining_without_drift_keeps_the_terms_and_the_score(kind):
    task = "binary" if kind in ("bedside", "credit") else kind
    cards = {
        "bedside": ScorecardClassifier(),
        "credit": ScorecardClassifier(pdo=20, pos_label="good"),
    }
    estimator, kept, gaps = cards.get(kind, sr4fit_for(task)()), [], []
    new, truth = table(task, 10_000, seed=99)

    def score(fitted):
        if task == "regression":
            return fitted.score(new, truth)
        return roc_auc_score(pd.get_dummies(truth), fitted.predict_proba(new))

    # One new cut renames a bin and may move the base, so a credit scorecard's share varies more.
    for seed in range(12 if kind == "credit" else 4):
        X, y = table(task, 2500, seed)
        old, fresh = (clone(estimator).fit(X[at : at + 2000], y[at : at + 2000]) for at in (0, 500))
        again = clone(estimator).set_params(start_from=old.model_).fit(X[500:], y[500:])
        kept += [label in labels(again) for label in labels(old)]
        gaps.append(score(again) - score(fresh))
    assert np.mean(kept) >= 0.9
    assert np.mean(gaps) > -0.003


@pytest.mark.parametrize("change", ["vanished", "moved", "reversed"])
def test_retraining_replaces_a_broken_term_and_no_other(change, rng):
    X = pd.DataFrame(rng.integers(0, 100, (12_000, 4)), columns=list("abcd"))
    rest = 1.5 * (X.a > 50) + 1.5 * ((X.b > 30) & (X.d > 60)) - 1.5
    now = {"vanished": 0 * X.c, "moved": 1.5 * (X.c > 70), "reversed": -1.5 * (X.c > 40)}[change]
    before, after = (rng.random(12_000) < expit(rest + own) for own in (1.5 * (X.c > 40), now))
    old = SR4FitClassifier(include="rules").fit(X[:6000], before[:6000])
    new = SR4FitClassifier(include="rules", start_from=old).fit(X[6000:], after[6000:])
    changes = diff(old, new, X)
    status = changes.terms.set_index("old")["status"]
    assert status["c > 40"] == ("dropped" if change == "vanished" else "changed")
    assert (status.drop("c > 40") == "kept").all()
    assert ("c > 70" in labels(new)) == (change == "moved")
    assert changes.n_flips == (old.predict(X) != new.predict(X)).sum()
    assert f"Decisions that flip: {changes.n_flips:,} of 12,000" in str(changes)


def test_a_loaded_model_starts_a_fit_on_a_changed_table(tmp_path):
    X, y = table(make=trips)
    SR4FitClassifier(monotone={"months": 1}).fit(X, y).model_.save(tmp_path / "old.json")
    old = load(tmp_path / "old.json")
    options = {"start_from": old, "monotone": {"months": 1}, "pos_label": "good"}
    same = SR4FitClassifier(**options).fit(X.iloc[:, ::-1], y)
    assert diff(old, same).counts == {
        "kept": len(old.terms),
        "changed": 0,
        "added": 0,
        "dropped": 0,
    }
    changed = X.drop(columns="sex").assign(grade=X.grade.astype(str))
    assert len(SR4FitClassifier(**options, max_terms=3).fit(changed, y).model_.terms) == 3
    flipped = SR4FitClassifier(start_from=old, pos_label="bad").fit(X, y)
    assert diff(old, flipped).counts["kept"] >= len(old.terms) - 1
    with pytest.raises(ValueError, match="start_from predicts"):
        SR4FitRegressor(start_from=old).fit(X, X.sex)
    with pytest.raises(TypeError, match=r"estimator\.model_"):
        SR4FitClassifier(start_from=SR4FitClassifier()).fit(X, y)


def test_retraining_a_survival_model_keeps_its_terms():
    kept = []
    for seed in range(5):
        X, y, _ = patients(2000, seed)
        old = SR4FitSurvival().fit(X[:1600], y[:1600])
        new = SR4FitSurvival(start_from=old).fit(X[400:], y[400:])
        kept += [label in labels(new) for label in labels(old)]
    assert len(kept) >= 15 and np.mean(kept) >= 0.85


@pytest.mark.parametrize("kind", KINDS)
def test_a_model_does_not_differ_from_itself(kind):
    changes = diff(make_model(kind), make_model(kind), make_frame())
    assert set(changes.terms["status"]) == {"kept"}
    assert (changes.n_flips or 0, changes.mean_change) == (0, 0)
