"""Bands of a number are in order, and other text is not."""

import numpy as np
import pandas as pd
import pytest

from rulemill import NeuroRuleClassifier, SR4FitRegressor
from rulemill.table.bands import band_order

AGES = ["<25", "25-34", "35-44", "45-59", "60+"]


@pytest.mark.parametrize(
    "bands",
    [
        AGES,
        ["95-99", "100-104", "660-664", "1000-1004"],
        ["Under 25", "25 to 34", "35 to 44 years", "45 years and over"],
        ["17 or younger", "18\N{EN DASH}24 years old", "25 - 100", "Over 100"],
        ["[0, 5)", "[5, 10)", "[10,100)", "[100, inf)"],
        ["(-inf, -10.5]", "(-10.5, -2.0]", "(-2.0, 0.125]", "(0.125, 1e+03]"],
        ["Less than $10,000", "$10,000-$19,999", "$20,000 to $99,999", "$100,000 or more"],
        ["500-999 €", "1.000-1.999 €", "2.000-9.999 €"],
        ["500-999", "1 000-1 999", "2 000+"],
        ["£500-£1k", "1-20k", "£20k-£1m", ">£1m"],
        ["< 1 year", "1 year", "2 years", "10+ years"],
        ["0", "1", "2", "3+"],
        ["None", "1-2", "3 or more"],
        ["≤5%", "5%-10%", "10.5-20%", "≥20%"],
        ["0,5-1,5", "1,5-10", "10-20"],
        ["<0", "0<=X<200", ">=200"],
        ["-20 to -11", "-10--1", "0-9"],
    ],
    ids=lambda bands: bands[1],
)
def test_bands_are_put_in_order(bands):
    assert band_order(sorted(bands)) == band_order(bands[::-1]) == bands


@pytest.mark.parametrize(
    "texts",
    [
        ["1-0", "2-1", "3-2"],
        ["0-1", "0-2", "1-3"],
        ["2009-10", "2010-11", "2011-12"],
        ["0042", "0310", "5120"],
        ["A1-A3", "B4-B6", "C7-C9"],
        ["1-5 days", "6-8 weeks", "9-12 months"],
        ["<25", "25-34", "35+", "retired"],
        ["1-2-3", "4-5-6", "7-8-9"],
        [1, 2, 3],
    ],
    ids=str,
)
def test_other_categories_have_no_order(texts):
    assert band_order(texts) is None


@pytest.fixture
def table(rng):
    rank = rng.integers(0, 6, 900)
    X = pd.DataFrame({"age": np.array([*AGES, "Unknown"])[rank]})
    return X, np.where(rank == 5, -3.0, 2.0 * (rank >= 2))


@pytest.mark.parametrize("dtype", [str, "category"])
def test_both_learners_cut_bands_and_take_unknown_as_missing(table, dtype):
    X, y = table[0].astype(dtype), table[1]
    regressor, classifier = SR4FitRegressor().fit(X, y), NeuroRuleClassifier().fit(X, y > 0)
    for estimator in (regressor, classifier):
        (column,) = estimator.model_.columns
        assert (column.ordinal, list(column.categories), column.has_gaps) == (True, AGES, True)
    np.testing.assert_allclose(regressor.predict(X), y, atol=0.05)


def test_categorical_features_leaves_bands_without_an_order(table):
    assert not SR4FitRegressor(categorical_features=["age"]).fit(*table).model_.columns[0].ordinal


@pytest.mark.parametrize(
    ("rule", "bands"),
    [("age in {25-34, 35-44}", AGES[1:3]), ("age != 60+", AGES[:4]), ('age = "<25"', AGES[:1])],
)
def test_a_required_rule_may_list_neighbouring_bands(table, rule, bands):
    model = SR4FitRegressor(required_rules=[rule], max_terms=1).fit(*table).model_
    holds = model.term_values(pd.DataFrame({"age": AGES}))[:, 0] > 0
    assert np.array(AGES)[holds].tolist() == bands


def test_a_required_rule_that_skips_a_band_says_what_to_do(table):
    with pytest.raises(ValueError, match="categorical_features"):
        SR4FitRegressor(required_rules=["age in {25-34, 60+}"]).fit(*table)
