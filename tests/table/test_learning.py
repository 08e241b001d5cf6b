"""Both learners on the columns and targets that are ordinary but not plain."""

import joblib
import numpy as np
import pandas as pd
import pytest

import rulemill
from rulemill import NeuroRuleClassifier, SR4FitClassifier, SR4FitRegressor
from rulemill._checks import count_threads

STEPS = np.random.default_rng(3).integers(0, 700, 900)
START = pd.Timestamp("2019-06-01")
LEARNERS = [SR4FitClassifier, NeuroRuleClassifier]
ORDERED = {
    "text dates": (START + pd.to_timedelta(STEPS, "D")).strftime("%d %b %Y"),
    "durations": pd.to_timedelta(STEPS, "min"),
    "periods": pd.period_range("1850Q1", periods=700, freq="Q")[STEPS],
    "infinite above": np.where(STEPS > 300, np.inf, STEPS),
    "infinite below": np.where(STEPS > 300, STEPS, -np.inf),
    "only infinite": np.where(STEPS > 300, np.inf, -np.inf),
    "infinite tails": np.where(abs(STEPS - 350) > 300, (STEPS - 350.5) * np.inf, STEPS),
}


@pytest.mark.parametrize("learner", [*LEARNERS, SR4FitClassifier.as_published])
@pytest.mark.parametrize("column", ORDERED)
def test_a_column_is_learned_in_its_order(learner, column, tmp_path):
    X, y = pd.DataFrame({"x": ORDERED[column]}), STEPS > 300
    model = learner().fit(X[:600], y[:600]).model_
    model.save(tmp_path / "model.json")
    assert (rulemill.load(tmp_path / "model.json").predict(X[600:]) == y[600:]).mean() > 0.97
    assert "inf" not in str(model) and "e+" not in str(model)


def test_infinity_is_reviewed_and_leaves_a_slope_alone():
    X = pd.DataFrame({"x": np.where(STEPS > 680, np.inf, STEPS)})
    fitted = SR4FitRegressor().fit(X, STEPS)
    assert fitted.score(X, STEPS) > 0.999
    assert "nan" not in fitted.model_.to_html(X, STEPS).split("base64")[0].lower().split()


def test_a_rule_on_durations_reads_as_it_prints():
    X = pd.DataFrame({"wait": ORDERED["durations"]})
    fitted = SR4FitClassifier(required_rules=["2 hours < wait <= 5 hours"]).fit(X, STEPS > 300)
    position = [term.label for term in fitted.model_.terms].index("2 hours < wait <= 5 hours")
    np.testing.assert_array_equal(fitted.transform(X)[:, position], (STEPS > 120) & (STEPS <= 300))


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize(
    "y",
    [
        pd.cut(STEPS, [-1, 90, 400, 700]),
        pd.qcut(STEPS, 2),
        pd.to_datetime(["2024-01-01", "2024-07-01"]).tz_localize("Europe/Oslo")[1 * (STEPS > 300)],
    ],
    ids=["cut", "qcut", "zoned"],
)
def test_labels_come_back_as_they_were_given(learner, y, tmp_path):
    X, y = pd.DataFrame({"x": STEPS}), pd.Series(y)
    fitted = learner().fit(X, y)
    fitted.model_.save(tmp_path / "model.json")
    for model in (fitted, rulemill.load(tmp_path / "model.json")):
        assert (model.predict(X) == y.astype(object)).mean() == fitted.score(X, y) > 0.97
    assert "AUC" in fitted.model_.to_html(X, y)


def test_names_follow_scikit_learn():
    X = pd.DataFrame({"x": STEPS})
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        SR4FitRegressor().fit(X, STEPS).predict(X.to_numpy())
    assert not hasattr(SR4FitRegressor().fit(pd.DataFrame(STEPS), STEPS), "feature_names_in_")


def test_joblibs_configuration_is_followed():
    with joblib.parallel_config(n_jobs=3):
        assert (count_threads(None), count_threads(1)) == (3, 1)
    with joblib.parallel_config(backend="multiprocessing"):
        data = dict.fromkeys("ab", (STEPS[:, None], STEPS))
        assert list(rulemill.fit_many(SR4FitRegressor(), data, n_jobs=2).models) == ["a", "b"]
