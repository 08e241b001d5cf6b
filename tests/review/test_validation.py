"""Folds by person and by time, and the report's measures of decisions."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit
from scipy.stats import ks_2samp
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold, TimeSeriesSplit, cross_val_score
from tables import loans, target_for

from rulemill import SR4FitClassifier, SR4FitRegressor
from rulemill.review import selection_frequency, size_curve
from rulemill.review.performance import Risks, decision_curve, gains, ranking_measures
from rulemill.table.counts import RowWeights
from rulemill.table.splits import deal_groups, forward_folds

ROWS = st.lists(st.tuples(st.integers(0, 6), st.integers(0, 9)), min_size=1, max_size=40)


@given(ROWS, st.integers(2, 5))
def test_no_fold_parts_a_group_or_looks_ahead(rows, n_folds):
    groups, times = map(np.array, zip(*rows, strict=True))
    folds = deal_groups(times, groups, n_folds, 0)
    assert sorted(np.concatenate([test for _, test in folds])) == [*range(len(rows))]
    forward = forward_folds(times, n_folds, groups)
    assert all({*groups[train]}.isdisjoint(groups[test]) for train, test in folds + forward)
    assert all(times[train].max(initial=-1) < times[test].min() for train, test in forward)


def test_folds_by_person_expose_a_model_that_only_knows_the_people(rng):
    people = np.repeat(np.arange(40), 30)
    X, y = rng.normal(size=(40, 6))[people], (rng.random(40) < 0.5)[people]
    options = {"sizes": [10], "cv": 4}
    assert size_curve(SR4FitClassifier(), X, y, **options)["score"].item() > 0.9
    assert size_curve(SR4FitClassifier(), X, y, **options, groups=people)["score"].item() < 0.7
    by_row, by_person = (
        selection_frequency(SR4FitClassifier(), X, y, groups=groups, n_resamples=8)["similar"].sum()
        for groups in (None, people)
    )
    assert by_person < by_row / 1.5


@pytest.mark.parametrize("splitter", [GroupKFold(3), TimeSeriesSplit(3)])
@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
def test_any_splitter_gives_scikit_learns_score(splitter):
    X, y = loans()
    estimator, groups = SR4FitRegressor(max_terms=4), X.region
    options = {"groups": groups, "cv": splitter, "params": {"groups": groups}}
    expected = cross_val_score(estimator, X, y, **options).mean()
    codes = pd.factorize(groups, sort=True)[0]
    found = size_curve(estimator, X, y, groups=codes, cv=splitter, sizes=[4])["score"].item()
    assert found == pytest.approx(expected, abs=0.01)
    assert selection_frequency(estimator, X, y, groups=groups, cv=splitter)["similar"].max() == 1


def test_the_measures_of_decisions_match_their_definitions(rng):
    predicted = expit(rng.normal(-1, 1.5, 2000).round(1))
    happened = rng.random(2000) < expit(0.7 * logit(predicted))
    risks = Risks(predicted, happened, RowWeights.equal(2000))
    slope = sm.Logit(happened, sm.add_constant(logit(predicted))).fit(disp=False).params[1]
    ks = ks_2samp(predicted[happened], predicted[~happened]).statistic
    expected = {"gini": 2 * roc_auc_score(happened, predicted) - 1, "ks": ks, "slope": slope}
    assert ranking_measures(risks) == pytest.approx(expected)
    top = gains(risks).iloc[0]
    assert top.caught == happened[np.argsort(-predicted)[: int(top.rows)]].sum() / happened.sum()
    at, benefit, _ = decision_curve(risks).iloc[20]
    acted = predicted >= at
    assert benefit == pytest.approx(np.mean(acted * np.where(happened, 1, -at / (1 - at))))


@pytest.mark.parametrize("task", ["regression", "binary", "multiclass"])
def test_the_report_shows_only_what_applies(task):
    X, score = loans(1200)
    y = target_for(task, score + np.random.default_rng(0).normal(size=1200))
    kind = SR4FitRegressor if task == "regression" else SR4FitClassifier
    model = kind(max_terms=4).fit(X[:600], y[:600]).model_
    plain = model.to_html(X[:600], y[:600])
    assert not any(it in plain for it in ["Refitted", "subgroup", "Drift", "points to risk"])
    assert all((it in plain) == (task == "binary") for it in ["Gini", "Gains", "Decision curve"])
    sites = np.where(np.arange(600) < 3, "a secret", X.region[600:])
    full = model.to_html(X[600:], y[600:], held_out=True, by=sites, reference=X[:600])
    assert ("Refitted here" in full) == (task != "multiclass")
    assert all(it in full for it in ["subgroup", "Drift"])
    assert "a secret" not in full
    assert "about" in model.to_html(X, y, by="income").partition("subgroup")[2]
