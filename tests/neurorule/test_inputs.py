"""Inputs that break other rule libraries."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.utils.class_weight import compute_sample_weight

from rulemill import NeuroRuleClassifier, load


def fit(X, y, sample_weight=None, **parameters):
    return NeuroRuleClassifier(**parameters).fit(X, y, sample_weight).model_


def labels(model):
    return [rule.label for rule in model.terms]


def test_a_staircase_has_one_range_in_each_rule():
    x = np.arange(0.0, 400, 10).repeat(10)[:, None]
    model = fit(x, x[:, 0] // 80 % 2)
    assert (model.predict(x) == x[:, 0] // 80 % 2).all()
    assert all(
        [part.operator for part in rule.conditions] in (["<="], [">"], [">", "<="])
        for rule in model.terms
    )


@pytest.mark.parametrize("budget", [1, 4, 10])
def test_budgets(noisy, budget):
    assert len(fit(*noisy, max_terms=budget, condition_cost=0.3, n_starts=2).terms) == budget


def test_a_four_way_and_within_two_conditions(rng):
    X = rng.random((800, 5)) < 0.6
    model = fit(X, X[:, :4].all(axis=1), max_conditions=2)
    assert max(len(rule.conditions) for rule in model.terms) <= 2
    assert (model.predict(X) == X[:, :4].all(axis=1)).all()


@pytest.mark.parametrize("classes", [("bad", "good"), (-1, 1), (2, 7), (False, True)])
def test_labels_come_back_unchanged(classes):
    x = np.arange(60.0)[:, None]
    y = np.array(classes)[(x[:, 0] > 40) * 1]
    model = fit(x, y)
    np.testing.assert_array_equal(model.predict(x), y, strict=True)
    assert f"if x0 > 40  {classes[1]}".lower() in str(model)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("products", ["AB", "ABC"])
def test_a_set_of_categories_is_recovered_in_its_words(seed, products):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "region": rng.choice(list("NESW"), 600),
            "product": rng.choice(list(products), 600),
            "z": rng.random(600),
        }
    )
    model = fit(X, X.region.isin(["N", "E"]) & (X["product"] == "B"))
    assert labels(model) == ["region in {E, N} and product = B"]


@pytest.mark.parametrize("level", [None, 0.9])
def test_minus_infinity_can_be_cut_off(level):
    x = np.resize([-np.inf, 3.0, 4.0], (90, 1))
    assert (fit(x, x[:, 0] < 0, chimerge_level=level).predict(x) == (x[:, 0] < 0)).all()


def test_missing_as_the_signal(rng):
    X = pd.DataFrame(
        {"income": np.where(rng.random(300) < 0.3, np.nan, rng.random(300)), "z": rng.random(300)}
    )
    assert labels(fit(X, X.income.isna())) == ["income is missing"]


def test_one_positive_in_400_and_a_class_of_one_row(rng):
    X, y = rng.random((400, 3)), np.arange(400) == 7
    assert fit(X, y).predict_proba(X)[:, 1].mean() == pytest.approx(1 / 400, rel=0.5)
    shares = fit(X, np.where(y, 2, X[:, 0] > 0.5)).predict_proba(X)
    assert shares[:, 2].mean() == pytest.approx(1 / 400, rel=0.5)


@pytest.mark.parametrize(
    ("X", "y", "cause"),
    [
        ([[1], [2]], [0, 0], "only one class"),
        ([[1], [2], [3]], [0, 1, np.nan], "missing value"),
        (np.empty((0, 2)), [], "no rows"),
        ([[1], [2]], [0, np.inf], "infinity"),
        (pd.DataFrame([[1, 2], [3, 4]], columns=["a", "a"]), [0, 1], "own name|two columns"),
        (pd.DataFrame({"n": [*map(str, range(39)), "soon"]}), [0, 1] * 20, "'n'.*'soon'"),
    ],
)
def test_errors_name_their_cause(X, y, cause):
    with pytest.raises(ValueError, match=cause):
        fit(X, y)


@pytest.mark.parametrize(
    ("spread", "parameters"),
    [(0, {}), (0, {"accuracy_floor": 0.5, "extraction": "layered"}), (1, {"condition_cost": 1e4})],
)
def test_a_model_without_rules_does_everything(tmp_path, spread, parameters):
    X, y = spread * np.arange(60.0).reshape(30, 2), np.arange(30) > 9
    estimator = NeuroRuleClassifier(**parameters).fit(X, y)
    model = estimator.model_
    assert not model.terms and "always" in str(model) and "SELECT" in model.to_sql()
    assert model.predict(X).all() and estimator.fidelity(X) == 1 and len(model.explain(X))
    model.save(tmp_path / "model.json")
    assert load(tmp_path / "model.json") == model


def test_empty_and_constant_columns_are_ignored(iris):
    X, y = iris
    assert labels(fit(X.assign(empty=np.nan, same=3, word="a"), y)) == labels(fit(X, y))


@pytest.mark.parametrize("seed", range(3))
def test_one_true_cut_among_2000_columns(seed):
    X = np.random.default_rng(seed).random((40, 2000))
    model = fit(X, X[:, 1234] > 0.4)
    assert [column.name for column in model.used_columns] == ["x1234"]


def test_an_identifier_is_left_out_and_text_with_digits_is_categories(rng):
    X = pd.DataFrame(
        {"id": [f"u{at}" for at in range(90)], "doors": rng.choice(["2", "4", "5more"], 90)}
    )
    with pytest.warns(UserWarning, match="'id'"):
        assert labels(fit(X, X.doors == "5more")) == ["doors = 5more"]


@pytest.mark.parametrize(
    ("values", "label"),
    [
        (np.float32([1.4, 1.5, 1.6, 1.7]), "v > 1.6"),
        (2**24 + np.arange(4), "v > 16777218"),
        (20240313 + np.arange(4), "v > 20240315"),
        (pd.date_range("2024-03-13", periods=4), "v > 2024-03-15"),
        (pd.date_range("2024-03-13", periods=4, tz="Asia/Tokyo"), "v > 2024-03-15 00:00+09:00"),
        (np.array([False, False, False, True]), "v is true"),
    ],
)
def test_cuts_print_exactly(values, label):
    X, y = pd.DataFrame({"v": values.repeat(10)}), np.arange(40) >= 30
    model = fit(X, y)
    assert labels(model) == [label]
    assert (model.predict(X) == y).all()


@pytest.mark.parametrize("name", ["x=True", "class", "2nd", 'a "b"', 5])
def test_odd_column_names(name):
    model = fit(pd.DataFrame({name: np.arange(40)}), np.arange(40) > 30)
    assert labels(model) == [f"{name} > 30"] and "SELECT" in model.to_sql()


def test_arrays_pandas_and_polars_give_one_model(noisy):
    values, y = noisy[0].to_numpy(), noisy[1]
    names = [f"x{at}" for at in range(8)]
    tables = values, pd.DataFrame(values, columns=names), pl.DataFrame(values, names)
    models = [fit(X, y, n_starts=1) for X in tables]
    assert len(set(map(str, models))) == 1
    reordered = tables[2].select(names[::-1]).with_columns(extra=1)
    np.testing.assert_array_equal(models[2].predict(reordered), models[0].predict(values))


def test_zero_weights_and_balanced_classes(noisy, rng):
    (X, y), kept = noisy, rng.random(600) < 0.5
    assert fit(X, y, kept * 1.0, n_starts=1) == fit(X[kept], y[kept], n_starts=1)
    y = y == 0
    balanced = fit(X, y, class_weight="balanced", n_starts=1)
    weighted = fit(X, y, compute_sample_weight("balanced", y), n_starts=1)
    np.testing.assert_allclose(balanced.predict_proba(X), weighted.predict_proba(X))
    assert "balanced" in str(balanced)


def test_a_default_fit_is_silent(iris, capfd, recwarn):
    fit(*iris)
    assert capfd.readouterr() == ("", "") and not recwarn
