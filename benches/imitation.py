"""How closely `from_network` follows an MLP and a booster, beside a tree of the same length.

Fidelity is measured on 30% of each table, which neither the models nor their imitations saw: the
share of equal classes, and the R² of probabilities or amounts. The tree has a leaf for each term
and one more. It learns the model's probabilities or amounts on the table's own rows.
"""

import argparse
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.metrics import r2_score
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from studies import markdown
from threadpoolctl import threadpool_limits

from rulemill import NeuroRuleClassifier, SR4FitClassifier, SR4FitRegressor
from rulemill.evaluate import Dataset, read_folder

CLASSES = ("adult", "german_credit", "phoneme", "car", "magic", "pima")
AMOUNTS = ("abalone", "airfoil", "california_housing", "diabetes", "housing", "mpg")
MOST_ROWS = 3000


def teachers(X: pd.DataFrame, classifies: bool) -> dict[str, Any]:
    numbers = X.select_dtypes("number").columns
    coder = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), numbers),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    network = {"hidden_layer_sizes": (32,), "alpha": 0.1, "max_iter": 150, "random_state": 0}
    if classifies:
        models = MLPClassifier(**network), LGBMClassifier(verbose=-1, n_jobs=1)
    else:
        mlp = TransformedTargetRegressor(MLPRegressor(**network), transformer=StandardScaler())
        models = mlp, LGBMRegressor(verbose=-1, n_jobs=1)
    return {
        name: make_pipeline(coder, it) for name, it in zip(("MLP", "LightGBM"), models, strict=True)
    }


def measure(data: Dataset) -> list[dict[str, Any]]:
    classifies, rows = data.name in CLASSES, []
    X, X_new, y, _ = train_test_split(data.X, np.asarray(data.y), test_size=0.3, random_state=0)
    X, y = X[:MOST_ROWS], y[:MOST_ROWS]
    for name, teacher in teachers(X, classifies).items():
        coded, coded_new = map(teacher.fit(X, y)[0].transform, (X, X_new))
        output = "predict_proba" if classifies else "predict"
        taught, wanted = map(getattr(teacher, output), (X, X_new))
        for kind in (NeuroRuleClassifier, SR4FitClassifier) if classifies else (SR4FitRegressor,):
            ours = kind.from_network(teacher, X)
            size = {"max_leaf_nodes": max(len(ours.model_.terms) + 1, 2), "random_state": 0}
            tree = DecisionTreeRegressor(**size).fit(coded, taught).predict(coded_new)
            row = {"Model": name, "Imitation": kind.__name__, "Table": data.name}
            row["Terms"] = len(ours.model_.terms)
            for title, found in (("R²", getattr(ours, output)(X_new)), ("Tree's R²", tree)):
                row[title] = r2_score(wanted, found, multioutput="variance_weighted")
            if classifies:
                # A tree that learns the classes themselves agrees on more of them.
                tree = DecisionTreeClassifier(**size).fit(coded, teacher.predict(X))
                row["Same class"] = ours.fidelity(X_new)
                row["Tree's"] = tree.score(coded_new, teacher.predict(X_new))
            rows.append(row)
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a folder of tables")
    parser.add_argument("--each", action="store_true", help="a row for each table")
    arguments = parser.parse_args()
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        tables = [data for data in read_folder(arguments.data) if data.name in CLASSES + AMOUNTS]
        results = pd.DataFrame([row for data in tables for row in measure(data)])
    keys = ["Imitation", "Model", "Table"] if arguments.each else ["Imitation", "Model"]
    means = results.groupby(keys).mean(numeric_only=True).round({"Terms": 1}).round(3).reset_index()
    print(markdown(list(means), means.astype(object).fillna("").astype(str).to_numpy().tolist()))


if __name__ == "__main__":
    main()
