"""A wide sparse matrix is screened, and never made dense."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse, stats

from rulemill import SR4FitClassifier, SR4FitRegressor, SR4FitSurvival, fit_many, from_json
from rulemill._core import SCREENED_FROM
from rulemill.review import selection_frequency
from rulemill.sr4fit.screening import _p_values


def counts(rng, n_rows=1000, n_columns=3000, density=0.01):
    def draw(size):
        return 1.0 + rng.poisson(1, size)

    shape = n_rows, n_columns
    return sparse.random_array(shape, density=density, random_state=rng, data_sampler=draw).tocsc()


def beside_noise(rng, *columns):
    """Return some columns, which are x3000 and on, after 3,000 of noise."""
    return sparse.hstack([counts(rng, len(columns[0])), np.column_stack(columns)], "csr")


def flags(rng, n_columns, n_rows=1000):
    return 1.0 * (rng.random((n_columns, n_rows)) < 0.08)


def used(estimator):
    return {column.name for column in estimator.model_.used_columns}


NOISES = {
    "even classes": (SR4FitClassifier, lambda rng: rng.integers(2, size=1000)),
    "a rare class": (SR4FitClassifier, lambda rng: rng.random(1000) < 0.04),
    "many classes": (SR4FitClassifier, lambda rng: rng.integers(5, size=1000)),
    "a heavy tail": (SR4FitRegressor, lambda rng: rng.lognormal(0, 1.5, 1000)),
}


@pytest.mark.parametrize("noise", NOISES)
def test_noise_nearly_always_gives_an_empty_model(noise, rng):
    kind, draw = NOISES[noise]
    matrices = [counts(rng, density=density) for density in (0.002, 0.01, 0.05)]
    found = [bool(kind().fit(X, draw(rng)).model_.terms) for X in matrices for _ in range(6)]
    assert sum(found) <= 3


def test_the_tail_of_a_rare_class_in_a_short_column_is_near_fishers():
    y = np.arange(2000) < 100
    for size, hits in [(4, 3), (10, 5), (40, 10), (200, 25)]:
        column = np.zeros((2000, 1))
        column[100 - hits : 100 - hits + size] = 1
        [found] = _p_values(sparse.csc_array(column), (y - y.mean()) / y.std())
        exact = stats.hypergeom.sf(hits - 1, 2000, 100, size)
        assert exact / 5 < found < exact * 5


def test_effects_are_found_without_the_memory_of_a_dense_matrix(rng):
    a, b = flags(rng, 2, 4000)
    X, y = beside_noise(rng, a, b), 3 * a - 2 * b + rng.normal(size=4000)
    tracemalloc.start()
    try:
        estimator = SR4FitRegressor().fit(X, y)
        predicted, smaller = estimator.predict(X), estimator.drop_terms(0, X, y)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * 4000 * 3000 / 4
    assert used(estimator) == {"x3000", "x3001"}
    assert len(used(smaller)) == 1
    assert smaller.n_features_in_ == estimator.n_features_in_ == 3002
    assert np.abs(predicted - (3 * a - 2 * b)).mean() < 0.1
    np.testing.assert_array_equal(from_json(estimator.model_.to_json()).predict(X), predicted)


def test_a_strong_column_hides_no_weak_one_and_a_full_one_may_bend(rng):
    (strong, weak), full = flags(rng, 2), rng.normal(size=1000)
    strong *= rng.normal(size=1000)
    X = beside_noise(rng, strong, weak, full)
    y = 50 * strong + 1.5 * weak + 2 * (abs(full) > 1) + rng.normal(size=1000)
    assert used(SR4FitRegressor().fit(X, y)) >= {"x3000", "x3001", "x3002"}


def test_missing_values_and_lifetimes_are_screened(rng):
    (a,) = flags(rng, 1)
    X, times = beside_noise(rng, np.where(a, np.nan, 0)), rng.exponential(np.exp(-2 * a))
    y = np.rec.fromarrays([rng.random(1000) < 0.8, times], names="event,time")
    assert "x3000" in used(SR4FitSurvival().fit(X, y))


def test_named_columns_are_kept_whatever_they_show(rng):
    (a,), size = flags(rng, 1), rng.uniform(1, 5, 1000)
    X, y = beside_noise(rng, a, size), rng.poisson(size * np.exp(a))
    weights = rng.random(1000) * (np.arange(1000) % 10 > 0)
    estimator = SR4FitRegressor(
        exposure=3001, required_rules=["x17 > 0"], monotone={5: 1}, categorical_features=[9]
    ).fit(X, y, weights)
    assert used(estimator) >= {"x17", "x3000", "x3001"}
    assert estimator.model_.columns[9].kind == "category"
    assert "x3000" in used(SR4FitRegressor(exposure=3001, start_from=estimator).fit(X, y))
    with pytest.raises(ValueError, match="names the column 4000"):
        SR4FitRegressor(monotone={4000: 1}).fit(X, y)


@pytest.mark.parametrize("dtype", [bool, np.float32, np.int64])
def test_columns_are_typed_as_in_a_dense_matrix(dtype, rng):
    (a,) = flags(rng, 1, 400)
    X, y = beside_noise(rng, a).astype(dtype), a + rng.normal(size=400) / 10
    wide, dense = (SR4FitRegressor().fit(own, y).model_ for own in (X, X[:, -1:].toarray()))
    assert [term.label for term in wide.terms] == [dense.terms[0].label.replace("x0", "x3000")]
    assert wide.columns[-1].single_precision == dense.columns[0].single_precision


def test_a_narrow_matrix_gives_the_model_of_a_dense_one(rng):
    X = counts(rng, 300, SCREENED_FROM, 0.05)
    y = X @ (np.arange(SCREENED_FROM) < 3) + rng.normal(size=300)
    ours, dense = (SR4FitRegressor().fit(own, y).model_ for own in (X, X.toarray()))
    assert ours.terms
    assert ours.to_json() == dense.to_json()


def test_reviews_that_refit_screen_each_resample(rng):
    (a,) = flags(rng, 1)
    X, y = beside_noise(rng, a), 3 * a + rng.normal(size=1000)
    tracemalloc.start()
    try:
        frequencies = selection_frequency(SR4FitRegressor().fit(X, y), X, y, n_resamples=3)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert "x3000" in str(frequencies)
    assert peak < 8 * 1000 * 3000


def test_a_folder_reuses_the_model_of_the_same_matrix_only(rng, tmp_path):
    X, y = counts(rng, 100), rng.normal(size=100)

    def is_reused(matrix):
        fits = fit_many(SR4FitRegressor(), {"a": (matrix, y)}, folder=tmp_path, progress=False)
        return fits._entries["a"].reused

    assert [*map(is_reused, (X, X.tocsr(), 2 * X))] == [False, True, False]
