"""Held-out accuracy on packaged real tables, so that a worse constant or step fails."""

import pytest
from ablations import DEFENCES, NEURORULE_DEFENCES
from accuracy import measure_all, read_suite

from rulemill import _core

# Mean AUC and R2 on the tuning tables, less what another shuffle can move them.
FLOORS = {"AUC": 0.815, "R2": 0.503}


@pytest.fixture(scope="module")
def tables():
    return read_suite("tuning", None)


def falls_short(tables, tuning):
    means = measure_all(tables, {}, tuning).mean()
    return [name for name, floor in FLOORS.items() if not means[name] >= floor]


def test_the_defaults_keep_their_accuracy(tables):
    assert falls_short(tables, {}) == []


def test_a_worse_constant_is_noticed(tables):
    assert falls_short(tables, {"line": 50 * _core.TUNING["line"][0]})


def test_every_tuned_number_has_an_ablation():
    assert set(_core.TUNING) == set(DEFENCES)
    assert set(_core.NEURORULE_TUNING) == set(NEURORULE_DEFENCES)
