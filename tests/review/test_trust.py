import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_score

from rulemill import NeuroRuleClassifier, SR4FitClassifier, SR4FitRegressor
from rulemill.figures import page_axes
from rulemill.review import plot_size_curve, selection_frequency, size_curve

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(400, 3)), columns=list("abc")).assign(
    shop=RNG.choice(["north", "south", "east"], 400)
)
NOISE = RNG.normal(size=400)
Y = 3 * (X["shop"] == "north") + 3 * (X["a"] > 0.5) + 0.3 * NOISE


def test_real_terms_are_chosen_again_and_terms_fitted_to_noise_are_not():
    estimator = SR4FitRegressor(max_terms=2).fit(X, Y)
    real = selection_frequency(estimator, X, Y, n_resamples=8)
    assert real["term"].tolist() == [term.label for term in estimator.model_.terms]
    assert real["similar"].tolist() == [1, 1]
    assert real["exact"].max() == 1
    by_chance = selection_frequency(estimator, X, NOISE, n_resamples=8)
    assert by_chance["similar"].max() < 0.5


def test_frequency_is_seeded_and_leaves_the_estimator_unfitted():
    estimator, y = SR4FitClassifier(max_terms=5), X["a"] + X["b"] + NOISE > 0
    one, two = (selection_frequency(estimator, X, y, n_resamples=4, n_jobs=n) for n in (1, 2))
    pd.testing.assert_frame_equal(one, two)
    assert not hasattr(estimator, "model_")
    assert selection_frequency(estimator, X, y, n_resamples=1, fraction=1)["exact"].eq(1).all()


def test_the_curve_follows_scikit_learns_cross_validation_at_each_size():
    estimator, folds = SR4FitRegressor(), KFold(3, shuffle=True, random_state=1)
    curve = size_curve(estimator, X, Y, sizes=[4, 1, 2], cv=folds)
    scores = [
        cross_val_score(clone(estimator).set_params(max_terms=size), X, Y, cv=folds)
        for size in (1, 2, 4)
    ]
    expected = np.column_stack([np.mean(scores, axis=1), pd.DataFrame(scores).sem(axis=1)])
    # Only the first size starts cold.
    np.testing.assert_allclose(curve[["score", "error"]].iloc[0], expected[0])
    np.testing.assert_allclose(curve[["score", "error"]], expected, atol=1e-2)
    assert curve["suggested"].tolist() == [False, True, False]
    line = plot_size_curve(curve, ax=page_axes()).lines[0]
    np.testing.assert_array_equal(line.get_xydata(), curve[["max_terms", "score"]])


@pytest.mark.parametrize(
    "estimator",
    [
        SR4FitRegressor(),
        SR4FitRegressor(monotone={"a": 1}, required_rules=["b > 1", "c"]),
        SR4FitRegressor(forest=RandomForestRegressor(10, max_depth=3, random_state=0)),
        SR4FitRegressor(polish=False),
    ],
    ids=str,
)
def test_warm_starts_keep_each_budget_and_demand_and_fit_as_well_as_cold_ones(estimator, rng):
    X = pd.DataFrame(rng.normal(size=(6000, 6)), columns=list("abcdef"))
    y = np.exp(0.3 * X.a + 0.4 * (X.b > 1) * (X.c > 0) + 0.2 * np.sin(2 * X.d) + 0.1 * X.e * X.f)
    y *= rng.lognormal(0, 0.2, len(X))
    sizes, train, test = [2, 5, 10, 20], (X[:2000], y[:2000], None), (X[2000:], y[2000:])
    for size, warm in zip(sizes, estimator._fit_sizes(sizes, *train), strict=True):
        cold = clone(estimator).set_params(max_terms=size).fit(*train)
        assert len(warm.model_.terms) <= warm.max_terms == size
        assert {*(estimator.required_rules or ())} <= {term.label for term in warm.model_.terms}
        assert warm.score(*test) > cold.score(*test) - 0.03


def test_rows_of_weight_zero_count_in_neither_fits_nor_scores():
    ignored = X.index % 2 == 0
    options = {"sizes": [2], "cv": 2, "sample_weight": 1.0 - ignored}
    assert size_curve(SR4FitRegressor(), X, Y.mask(ignored, 100), **options)["score"][0] > 0.9


def test_a_neurorule_report_holds_its_network_and_how_far_to_trust_it():
    y = np.where(X["shop"] == "north", "yes", "no")
    estimator = NeuroRuleClassifier().fit(X, y)
    frequency = selection_frequency(estimator, X, y, n_resamples=2)
    curve = size_curve(estimator, X, y, sizes=[1, 2], cv=2)
    page = estimator.model_.to_html(estimator=estimator, frequency=frequency, curve=curve)
    for part in ('alt="The pruned network"', "100% exactly", "<h2>Size</h2>"):
        assert part in page


@pytest.mark.parametrize(
    ("measure", "options", "message"),
    [
        (selection_frequency, {"fraction": 0}, "fraction"),
        (selection_frequency, {"n_resamples": 0}, "n_resamples"),
        (size_curve, {"sizes": []}, "empty"),
        (size_curve, {"sizes": [1.5]}, "each of sizes"),
        (size_curve, {"cv": 1}, "cv must be"),
    ],
)
def test_bad_options_are_named(measure, options, message):
    with pytest.raises(ValueError, match=message):
        measure(SR4FitRegressor(), X, Y, **options)
    with pytest.raises(TypeError, match="not a Ridge"):
        measure(Ridge(), X, Y)
