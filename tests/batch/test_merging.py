"""Batches that merge, and models that travel as text."""

import json

import numpy as np
import pytest

import rulemill
from rulemill import SR4FitClassifier, SR4FitRegressor, fit_many
from rulemill.batch import Fits


def by_region(frame, max_terms=3, **options):
    options = {"target": "amount", "by": "region"} | options
    return fit_many(SR4FitRegressor(max_terms=max_terms), frame.drop(columns="label"), **options)


def test_a_model_comes_back_from_its_text(frame, tmp_path):
    model = by_region(frame).models["south"]
    model.save(tmp_path / "model.json")
    assert model.to_json() == (tmp_path / "model.json").read_text()
    # A database's JSON column keeps neither the spacing nor the order of keys.
    assert rulemill.from_json(json.dumps(json.loads(model.to_json()), sort_keys=True)) == model
    with pytest.raises(ValueError, match="the text is not a usable"):
        rulemill.from_json(model.to_json().replace('"amount"', '"other"'))
    with pytest.raises(TypeError, match="load takes a path"):
        rulemill.from_json(tmp_path / "model.json")


@pytest.mark.parametrize("in_folder", [False, True])
def test_the_right_batch_wins_a_key_and_each_keeps_its_settings(frame, tmp_path, in_folder):
    left = by_region(frame[frame.region != "north!"], folder=tmp_path / "a" if in_folder else None)
    right = by_region(frame[frame.region != "north"], max_terms=1)
    (left | right).save(tmp_path / "both.json")
    for both in (left | right, Fits.load(tmp_path / "both.json")):
        assert dict(both.models) == {**left.models, **right.models}
        budgets = {key: own.max_terms for key, own in both.estimators.items()}
        assert budgets == {"north": 3, "south": 1, "north!": 1}
        for key, rows in frame.groupby("region"):
            np.testing.assert_array_equal(both.predict(rows), both.models[key].predict(rows))


def test_lists_of_targets_merge(frame):
    both = by_region(frame, target=["amount"]) | by_region(frame, target=["size"])
    assert list(both.predict(frame)) == ["amount", "size"]


def test_batches_that_mean_other_things_do_not_merge(frame):
    fits = by_region(frame)
    others = {
        "same by=": by_region(frame, by="year"),
        "same target=": by_region(frame, target="size"),
        "cannot merge": fit_many(SR4FitClassifier(), frame, target="kind", by="region"),
    }
    for cause, other in others.items():
        with pytest.raises(ValueError, match=cause):
            fits | other
