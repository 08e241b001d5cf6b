"""Related rows reach every fit that is made on a user's behalf."""

import numpy as np
import pandas as pd
import pytest

import rulemill
from rulemill import SR4FitRegressor, fit_many
from rulemill.cli import main
from rulemill.review import selection_frequency, size_curve


@pytest.fixture
def visits():
    """Each patient has a level of their own, which their fixed traits could only memorise."""
    rng, patient = np.random.default_rng(5), np.repeat(np.arange(60), 8)
    frame = pd.DataFrame(rng.normal(size=(60, 4))[patient]).add_prefix("trait")
    frame += rng.normal(size=frame.shape) / 50
    frame["dose"] = rng.normal(size=len(frame))
    frame["y"] = frame["dose"] + 2 * rng.normal(size=60)[patient] + rng.normal(size=len(frame)) / 3
    return frame.assign(patient=[f"p{number}" for number in patient], site=patient % 2)


@pytest.fixture
def group_sizes(monkeypatch):
    """The sizes of the groups that each fit got, or None for a fit that got none."""
    seen, read = [], SR4FitRegressor._read

    def spy(self, X, y, sample_weight, groups=None):
        seen.append(None if groups is None else tuple(set(pd.Series(groups).value_counts())))
        return read(self, X, y, sample_weight, groups)

    monkeypatch.setattr(SR4FitRegressor, "_read", spy)
    return seen


def test_each_model_of_a_batch_is_the_grouped_fit(visits):
    fits = fit_many(SR4FitRegressor(), visits, target="y", by="site", groups="patient")
    for site, rows in visits.groupby("site"):
        X, y = rows.drop(columns=["y", "site", "patient"]), rows["y"]
        expected = SR4FitRegressor().fit(X, y, groups=rows["patient"]).model_
        assert fits.models[site] == expected != SR4FitRegressor().fit(X, y).model_
        assert fit_many(SR4FitRegressor(), {0: (X, y, None, rows["patient"])}).models[0] == expected


def test_the_folds_of_a_batch_get_their_groups(visits, group_sizes):
    fit_many(SR4FitRegressor(), visits, target="y", by="site", groups="patient", cv=3)
    assert group_sizes == [(8,)] * 2 * (1 + 3)


@pytest.mark.parametrize(("options", "n_fits"), [([], 4), (["--by", "site"], 8)])
def test_the_command_passes_its_groups(visits, group_sizes, tmp_path, options, n_fits):
    visits.to_csv(path := tmp_path / "visits.csv", index=False)
    with pytest.raises(SystemExit, match="0"):
        main(["fit", str(path), "--target", "y", "--group", "patient", "--folds", "3", *options])
    assert group_sizes == [(8,)] * n_fits


def test_resamples_get_their_groups(visits, group_sizes):
    X, y, groups = visits.drop(columns=["y", "patient"]), visits["y"], visits["patient"]
    size_curve(SR4FitRegressor(), X, y, groups=groups, sizes=[1, 2], cv=3)
    selection_frequency(SR4FitRegressor(), X, y, groups=groups, n_resamples=2)
    assert group_sizes == [(8,)] * (3 + 1 + 2)


def test_an_estimator_without_groups_still_gets_grouped_folds(visits):
    class Ungrouped(SR4FitRegressor):
        def fit(self, X, y, sample_weight=None):
            return super().fit(X, y, sample_weight)

    grouped, shuffled = (
        fit_many(Ungrouped(), frame, target="y", cv=3, groups=groups).summary()["score"][0]
        for frame, groups in [(visits, "patient"), (visits.drop(columns="patient"), None)]
    )
    assert grouped < shuffled


@pytest.mark.parametrize("name", ["SR4FitClassifier", "NeuroRuleClassifier"])
def test_the_published_methods_take_a_column_of_groups(visits, name):
    estimator = getattr(rulemill, name).as_published()
    frame = visits[["dose", "patient"]].assign(y=visits["dose"] > 0)[:160]
    assert (
        fit_many(estimator, frame, target="y", groups="patient", cv=2).summary()["score"][0] > 0.9
    )
