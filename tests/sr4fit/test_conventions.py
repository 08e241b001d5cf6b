"""Living among scikit-learn, threads, signals and forks."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks
from tables import labels, loans

from rulemill import SR4FitClassifier, SR4FitRegressor, _core


def weights_are_not_repeats(estimator):
    reason = "a weight is an importance, not more evidence; repeated rows also move the cuts"
    return {
        f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")
    }


@parametrize_with_checks(
    [
        SR4FitClassifier(),
        SR4FitRegressor(),
        SR4FitRegressor(loss="poisson"),
    ],
    expected_failed_checks=weights_are_not_repeats,
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_transform_names_its_columns_and_importances_find_the_signal():
    X, _ = loans()
    estimator = SR4FitRegressor().set_output(transform="pandas").fit(X, X.age + 40 * X.owner)
    assert list(estimator.transform(X)) == labels(estimator) == ["owner is true", "age"]
    expected = np.zeros(X.shape[1])
    expected[[0, 5]] = X.age.std(), 40 * X.owner.std()
    np.testing.assert_allclose(estimator.feature_importances_, expected / expected.sum(), atol=1e-3)


@pytest.mark.parametrize(("include", "has_conditions"), [("rules", True), ("linear", False)])
def test_one_kind_of_term(include, has_conditions):
    terms = SR4FitRegressor(include=include).fit(*loans()).model_.terms
    assert {bool(term.conditions) for term in terms} == {has_conditions}


def fit_on_threads():
    return labels(SR4FitRegressor(n_jobs=2).fit(*loans(20_000)))


@pytest.mark.skipif(sys.platform != "linux", reason="fork is safe only on Linux")
def test_a_forked_child_does_not_hang():
    expected = fit_on_threads()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(fit_on_threads).get(timeout=120) == expected


@pytest.fixture
def ctrl_c_raises():
    """A shell starts background jobs with SIGINT ignored."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.usefixtures("ctrl_c_raises")
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_stops_the_search_itself(n_jobs, monkeypatch):
    search, finished = _core.fit, []

    def search_and_interrupt(*arguments):
        # The timer's thread can run only if the search has released the GIL.
        threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
        # No bytecode runs between these two calls, so only the search can raise between them.
        finished.extend(map(search, *zip(arguments, strict=True)))

    monkeypatch.setattr(_core, "fit", search_and_interrupt)
    X = np.random.default_rng(0).normal(size=(60_000, 40))
    estimator = SR4FitRegressor(max_terms=300, stability=0, n_jobs=n_jobs)
    with pytest.raises(KeyboardInterrupt):
        estimator.fit(X, np.sin(3 * X[:, :20] * X[:, 20:]).sum(axis=1))
    assert not finished
    assert not hasattr(estimator, "model_")


def test_scoring_a_saved_model_imports_nothing_heavy(tmp_path):
    X, score = loans()
    SR4FitClassifier().fit(X, score > 1).model_.save(tmp_path / "model.json")
    program = """
import sys, polars, rulemill
model = rulemill.load(sys.argv[1])
model.predict_proba([[30, None, 0.5, "car", "N", True, "2024-01-01"]])
model.predict(polars.DataFrame({"age": 30, "income": 1e4, "ratio": 0.5, "purpose": "car",
                                "region": "N", "owner": True, "opened": "2024-01-01"}))
str(model)
print(*{"sklearn", "pandas", "matplotlib", "scipy"} & sys.modules.keys())
"""
    command = [sys.executable, "-c", program, tmp_path / "model.json"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == "\n"
