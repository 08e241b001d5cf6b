"""A batch in another unit is warned of, and an ordinary one never is."""

import json

import numpy as np
import pandas as pd
import pytest

from rulemill import NeuroRuleClassifier, SR4FitRegressor
from rulemill.errors import RulemillWarning, held_warnings
from rulemill.model.file import from_json, to_json

DRAWS = {
    "rate": lambda rng, n: rng.uniform(5, 25, n),
    "share": lambda rng, n: rng.uniform(0, 100, n),
    "income": lambda rng, n: rng.lognormal(10, 1, n),
    "debt": lambda rng, n: -rng.lognormal(8, 0.5, n),
    "claims": lambda rng, n: rng.lognormal(7, 1, n) * (rng.random(n) < 0.2),
    "months": lambda rng, n: np.where(rng.random(n) < 0.6, 99_999, rng.integers(1, 60, n)),
    "year": lambda rng, n: rng.integers(2012, 2025, n),
}


def fitted(values, **settings):
    X = pd.DataFrame({"x": values, "unused": np.arange(len(values)) % 7 + 0.5})
    rule = f"x > {np.median(np.unique(values))}"
    estimator = SR4FitRegressor(required_rules=[rule], max_terms=1, **settings)
    return from_json(to_json(estimator.fit(X, X.eval(rule) * 1.0).model_))


def heard(model, X):
    with held_warnings() as held:
        model.predict(X)
    return [str(it) for it in held]


@pytest.mark.parametrize("factor", [0.01, 100])
@pytest.mark.parametrize("kind", DRAWS)
def test_another_unit_is_warned_of(kind, factor, rng):
    model, values = fitted(DRAWS[kind](rng, 1500)), DRAWS[kind](rng, 300)
    moved = np.where(values == 99_999, values, values * factor)
    for X in (pd.DataFrame({"x": moved}), np.column_stack([moved, moved])):
        (message,) = heard(model, X)
        assert message.startswith("column 'x' was usually")


@pytest.mark.parametrize("n_rows", [40, 1500])
@pytest.mark.parametrize("kind", DRAWS)
def test_ordinary_batches_and_a_few_outliers_are_not(kind, n_rows, rng):
    model = fitted(DRAWS[kind](rng, n_rows))
    for size in [1, 2, 10, 12, 30, 5000] * 20:
        values = DRAWS[kind](rng, size).astype(float)
        values[size // 3] = rng.choice([1e12, -1e12, np.inf])
        assert not heard(model, np.column_stack([values, values]))


def test_zeros_are_far_outside_only_where_training_had_none(rng):
    zeros = pd.DataFrame({"x": np.zeros(50)})
    assert heard(fitted(DRAWS["rate"](rng, 500)), zeros)
    assert not heard(fitted(DRAWS["claims"](rng, 500)), zeros)


def test_a_list_warns_too(rng):
    X = pd.DataFrame({"rate": DRAWS["rate"](rng, 400)})
    estimator = NeuroRuleClassifier().fit(X, X.rate > 15)
    with pytest.warns(RulemillWarning, match="'rate' was usually [56] to 30"):
        estimator.predict(X / 100)


def test_a_file_holds_only_round_ranges_of_the_columns_in_use(rng):
    values = rng.uniform(21_000, 68_000, 300)
    values[:4] = 9_876_543.21
    used, unused = json.loads(to_json(fitted(values)))["model"]["columns"]
    assert (used["usual_range"], unused["usual_range"]) == ([20_000, 70_000], None)
    assert fitted(values[-15:]).columns[0].usual_range is None
