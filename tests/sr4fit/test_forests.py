"""Rules read from other libraries' trees cover exactly the rows that reach their leaves."""

import json

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy.sparse import csr_matrix
from sklearn import ensemble
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_score
from tables import labels, loans, sr4fit_for, target_for
from xgboost import XGBClassifier, XGBRegressor

from rulemill import SR4FitRegressor
from rulemill.model import Scorer, Term
from rulemill.sr4fit.forests.harvest import fitted_axes, forest_rules, read_trees
from rulemill.table import read_table


def awkward(categories):
    """Values that float32 cannot hold, gaps, and categories in an order of their own."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "big number": 2**24 + rng.integers(0, 40, 800),
            "tenth": rng.integers(-20, 20, 800) / 10,
            "single": (rng.integers(0, 30, 800) / 10).astype(np.float32),
            "gappy": np.where(rng.random(800) < 0.2, np.nan, rng.normal(size=800)),
            "flag": rng.random(800) < 0.5,
        }
    )
    y = X["big number"] % 7 / 3 + X.tenth**2 + X.single + X.gappy.fillna(3) + X.flag
    if categories:
        for name, levels in (("word", list("zebyaxc")), ("code", [70, 5, 31, 2, 900, 8])):
            codes = rng.integers(-1, len(levels), 800)
            X.insert(1, name, pd.Categorical.from_codes(codes, levels))
            y += 2 * (codes % 3)
    return X, y


def near_cuts(X, forest):
    """The table again, with a column moved onto and beside the forest's own cuts."""
    table = read_table(X)
    trees = read_trees(forest, fitted_axes(forest, table, range(X.shape[1])))
    rules = [rule for tree in trees for _, rule in tree.rules(99)]
    cuts = np.unique([c.value for rule in rules for c in rule if c.column.name == "tenth"])
    # LightGBM flushes values within 1e-35 of zero to zero before it compares them.
    cuts = cuts[np.abs(cuts) > 1e-30]
    values = np.r_[cuts, np.nextafter(cuts, np.inf), np.nextafter(cuts, -np.inf)]
    return pd.concat([X, X.assign(tenth=np.resize(values, len(X)))])


def leaves(forest, X, probe):
    """For each tree, the leaf whose rule each row meets."""
    table = read_table(X)
    for tree in read_trees(forest, fitted_axes(forest, table, range(X.shape[1]))):
        rules = [rule for node, rule in tree.rules(99) if tree.left[node] < 0]
        meets = Scorer([Term(tuple(rule)) for rule in rules], table.columns, True).values(probe)
        assert (meets.sum(axis=1) == 1).all()
        yield meets.argmax(axis=1)


def histogram_leaves(forest, X):
    stages = np.array([np.zeros(len(X)), *forest.staged_predict(X)])
    return np.diff(stages, axis=0).T.round(9)


def lightgbm_leaves(forest, X):
    return forest.predict(X, pred_leaf=True)


@pytest.mark.parametrize(
    ("forest", "categories", "own_leaves"),
    [
        (ensemble.RandomForestRegressor(4, max_depth=6, random_state=0), False, None),
        (ensemble.ExtraTreesRegressor(4, max_depth=6, random_state=0), False, None),
        (ensemble.HistGradientBoostingRegressor(max_iter=8), False, histogram_leaves),
        (ensemble.HistGradientBoostingRegressor(max_iter=8), True, histogram_leaves),
        (XGBRegressor(n_estimators=8), False, None),
        (XGBRegressor(n_estimators=8, enable_categorical=True), True, None),
        (XGBRegressor(n_estimators=4, booster="dart", tree_method="exact"), False, None),
        (LGBMRegressor(n_estimators=8, verbose=-1), False, lightgbm_leaves),
        (LGBMRegressor(n_estimators=8, verbose=-1, min_data_per_group=5), True, lightgbm_leaves),
    ],
    ids=lambda value: type(value).__name__,
)
def test_rules_match_the_librarys_own_leaves(forest, categories, own_leaves):
    X, y = awkward(categories)
    probe = near_cuts(X, forest.fit(X, y))
    theirs = own_leaves(forest, probe) if own_leaves else forest.apply(probe)
    for ours, own in zip(leaves(forest, X, probe), theirs.T, strict=True):
        assert len(set(zip(ours, own, strict=True))) == len(set(ours)) == len(set(own)) > 4


def test_a_bagged_trees_columns_are_mapped_back():
    X, y = awkward(False)
    forest = ensemble.BaggingRegressor(n_estimators=2, max_features=3, random_state=0).fit(X, y)
    members = zip(forest.estimators_, forest.estimators_features_, strict=True)
    for ours, (tree, columns) in zip(leaves(forest, X, X), members, strict=True):
        own = tree.apply(X.to_numpy(float)[:, columns])
        assert len(set(zip(ours, own, strict=True))) == len(set(own))


@pytest.mark.parametrize(
    "kinds",
    [
        (ensemble.RandomForestClassifier, ensemble.RandomForestRegressor),
        (ensemble.GradientBoostingClassifier, ensemble.GradientBoostingRegressor),
        (ensemble.AdaBoostClassifier, ensemble.AdaBoostRegressor),
        (ensemble.HistGradientBoostingClassifier, ensemble.HistGradientBoostingRegressor),
        (XGBClassifier, XGBRegressor),
        (LGBMClassifier, LGBMRegressor),
    ],
    ids=lambda kinds: kinds[1].__name__,
)
def test_an_unfitted_forest_takes_any_table_and_is_left_unfitted(kinds, task, capfd):
    X, score = loans()
    y, forest = target_for(task, score), kinds[task == "regression"]()
    forest.set_params(**{"max_iter" if "Hist" in str(forest) else "n_estimators": 15})
    estimator = sr4fit_for(task)(forest=forest, include="rules").fit(X, y)
    assert estimator.score(X, y) > 0.55
    assert not hasattr(forest, "n_features_in_")
    assert capfd.readouterr() == ("", "")


def test_a_fitted_forest_is_used_as_it_is_with_columns_by_name():
    X, y = awkward(True)
    forest = XGBRegressor(n_estimators=5, max_depth=2, enable_categorical=True).fit(X, y)
    backwards = X[X.columns[::-1]]
    estimator = SR4FitRegressor(forest=forest).fit(backwards, y)
    assert labels(SR4FitRegressor(forest=forest.get_booster()).fit(backwards, y)) == labels(
        estimator
    )
    assert cross_val_score(SR4FitRegressor(forest=FrozenEstimator(forest)), X, y, cv=2).min() > 0.5


@pytest.mark.parametrize(
    ("forest", "cause"),
    [
        (Ridge(), "made of decision trees"),
        (ensemble.RandomForestClassifier(), "pass a regressor"),
        (ensemble.RandomForestRegressor(2).fit(np.eye(3), [1, 2, 3]), "fitted on 3 columns"),
        (XGBRegressor(n_estimators=1, missing=0), "reads 0 as missing"),
    ],
)
def test_an_unusable_forest_is_refused(forest, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        SR4FitRegressor(forest=forest).fit(*loans(100))


def test_category_names_that_xgboost_garbles_are_refused():
    X, y = awkward(True)
    X["word"] = X.word.cat.rename_categories({"e": "é"})
    forest = XGBRegressor(n_estimators=2, enable_categorical=True)
    assert SR4FitRegressor(forest=forest).fit(X, y).score(X, y) > 0.5
    with pytest.raises(ValueError, match="not ASCII"):
        SR4FitRegressor(forest=forest.fit(X, y)).fit(X, y)


def assert_same_leaves(found, expected):
    """Rows that share a rule share a leaf. One leaf may take several rules."""
    for ours, theirs in zip(found, expected.T, strict=True):
        assert (pd.Series(theirs).groupby(ours).nunique() == 1).all()


@pytest.mark.parametrize("values", [[0, 1], [0, 0, 1, 2, 3], [-2, -1, 0, 0, 1, 2]])
def test_xgboost_takes_a_sparse_matrixs_zeros_as_missing(values):
    dense = np.random.default_rng(0).choice(values, (500, 3)).astype(float)
    X, y = csr_matrix(dense), (dense == 0) @ [3, -2, 0] + (dense > 1) @ [5, 1, 2]
    forest = XGBRegressor(n_estimators=5, max_depth=3).fit(X, y)
    assert_same_leaves(leaves(forest, X, X), forest.apply(X))
    assert SR4FitRegressor(forest=forest, include="rules").fit(X, y).score(X, y) > 0.95


def test_xgboost_without_category_names_goes_by_the_frames_codes():
    X, y = awkward(categories=True)
    forest = XGBRegressor(n_estimators=3, max_depth=3, enable_categorical=True).fit(X, y)
    document = json.loads(forest.get_booster().save_raw("json"))
    document["learner"]["gradient_booster"]["model"].pop("cats", None)
    old = XGBRegressor()
    old.load_model(bytearray(json.dumps(document).encode()))
    assert_same_leaves(leaves(old, X, X), forest.apply(X))


def test_xgboost_stops_where_its_predictions_do():
    X, y = awkward(categories=False)
    forest = XGBRegressor(n_estimators=60, early_stopping_rounds=9)
    forest.fit(X, y, eval_set=[(X, y[::-1])], verbose=False)
    forest.set_params(missing=None)
    assert len(list(leaves(forest, X, X))) == forest.best_iteration + 1
    assert len(list(leaves(forest.get_booster(), X, X))) == forest.best_iteration + 10


def test_lightgbm_with_categories_of_both_kinds():
    X, y = awkward(categories=True)
    X["code"] = X["code"].astype(float)
    forest = LGBMRegressor(n_estimators=3, verbose=-1, min_data_per_group=5)
    forest.fit(X, y, categorical_feature=["word", "code"])
    fitted = SR4FitRegressor(forest=forest, categorical_features=["code"]).fit(X, y)
    assert any(label.startswith("code in") for label in labels(fitted))


@pytest.mark.parametrize(
    "forest",
    [
        ensemble.RandomForestClassifier(5, monotonic_cst=[1, 0, 0, 0, 0, 0, 0]),
        ensemble.HistGradientBoostingClassifier(
            max_iter=5,
            monotonic_cst={"age": 1},
            categorical_features=["purpose"],
            interaction_cst=[["age"]],
        ),
        XGBClassifier(
            n_estimators=5, monotone_constraints={"age": 1}, interaction_constraints=[["age"]]
        ),
        LGBMClassifier(n_estimators=5, monotone_constraints=[1, 0, 0, 0, 0, 0, 0]),
    ],
    ids=lambda forest: type(forest).__name__,
)
def test_an_unfitted_forests_parameters_speak_of_the_users_columns(forest):
    X, _ = loans()
    y = np.where(X.age < 40, "good", "bad")  # against the constraint, so no tree may cut age
    candidates = sr4fit_for("binary")(forest=forest, include="rules").fit(X, y).selection_.labels
    assert candidates
    assert "age <= 39" not in candidates and "age > 39" not in candidates


def test_an_unfitted_forests_class_weights_name_the_users_labels():
    X, score = loans()
    y = target_for("binary", score)
    grown = [
        sr4fit_for("binary")(forest=ensemble.RandomForestClassifier(3, class_weight=it)).fit(X, y)
        for it in ({"bad": 50}, {"good": 1, "bad": 50}, {"good": 50})
    ]
    assert grown[0].selection_.labels == grown[1].selection_.labels != grown[2].selection_.labels


@pytest.mark.parametrize(
    "forest",
    [
        ensemble.ExtraTreesRegressor(4, max_depth=3, random_state=0),
        XGBRegressor(n_estimators=4, max_depth=3),
        LGBMRegressor(n_estimators=4, max_depth=3, verbose=-1),
    ],
    ids=lambda forest: type(forest).__name__,
)
def test_a_fitted_forests_cuts_are_short_and_cover_the_same_rows(forest):
    X, y = awkward(False)
    X = X.drop(columns="big number").round({"gappy": 2})
    table, estimator = read_table(X), SR4FitRegressor(forest=forest.fit(X, y), max_conditions=9)
    training = estimator._read(X, y, None)
    short = forest_rules(forest, training, estimator._response(training), estimator._settings())
    trees = read_trees(forest, fitted_axes(forest, table, range(X.shape[1])))
    exact = [rule for tree in trees for _, rule in tree.rules(9)]
    scorers = (Scorer([*map(Term, rules)], table.columns, True) for rules in (short, exact))
    covered, expected = ({it.tobytes() for it in scorer.cover(table)} for scorer in scorers)
    assert covered == expected
    cuts = [it.value for rule in short for it in rule if isinstance(it.value, float)]
    assert cuts
    assert cuts == [round(cut, 2) for cut in cuts]
