"""SR4-Fit's accuracy and stability: by default, and with each setting.

    python benches/accuracy.py [--data FOLDER] [--suite sr4fit field checking]

`tuning` and `checking` are the suites of real_tables.py, and need no folder.

Five shuffled folds of at most 5,000 rows a table, a new seed in each fold, predictions pooled.
AUC (one against the rest, weighted) is a mean over a suite's classification tables, and R2 over
its regression tables. Dice is the mean overlap of the folds' sets of term labels.
"""

import argparse
import warnings
from itertools import combinations

import numpy as np
import pandas as pd
import real_tables
from joblib import Parallel, delayed
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import KFold

from rulemill.evaluate import dice, make_model, read_folder

MAX_ROWS = 5000
SETTINGS = [
    {},
    {"max_terms": 10},
    {"stability": 0},
    {"stability": 4},
    {"stability": 10},
    {"max_terms": 10, "stability": 10},
    {"polish": False},
    {"r_max": 1},
    {"include": "rules"},
    {"include": "linear"},
]


def read_suite(suite, folder):
    packaged = {"tuning": real_tables.TUNING, "checking": real_tables.CHECKING}
    if suite in packaged:
        return list(real_tables.read_tables(packaged[suite]))
    if folder is None:
        raise SystemExit(f"the suite {suite} needs --data")
    return list(read_folder(folder, suite))


def folds(data, seed=0):
    """Yield `X` and `y` for training, and for testing, in each of five folds."""
    X = data.X.sample(min(len(data.X), MAX_ROWS), random_state=0)
    y = data.y[X.index].to_numpy()
    for parts in KFold(5, shuffle=True, random_state=seed).split(X):
        yield [(X.iloc[rows], y[rows]) for rows in parts]


def measure(data, settings, tuning):
    trains, tests = zip(*folds(data), strict=True)
    y = np.concatenate([held for _, held in tests])
    is_regression = data.task == "regression"
    truth = y if is_regression else y[:, None] == np.unique(y)
    predictions, labels = [], []
    for seed, (train, (X, _)) in enumerate(zip(trains, tests, strict=True)):
        estimator = make_model("sr4fit", data.task, random_state=seed, **settings)
        estimator._tuning = tuning
        model = estimator.fit(*train).model_
        if is_regression:
            predictions.append(model.predict(X))
        else:
            predictions.append(np.zeros((len(X), truth.shape[1])))
            predictions[-1][:, np.isin(np.unique(y), model.classes)] = model.predict_proba(X)
        labels.append({term.label for term in model.terms})
    pooled = np.concatenate(predictions)
    return {
        "AUC": np.nan if is_regression else roc_auc_score(truth, pooled, average="weighted"),
        "R2": r2_score(truth, pooled) if is_regression else np.nan,
        "Dice": np.mean([dice(*pair) for pair in combinations(labels, 2)]),
        "terms": np.mean([len(each) for each in labels]),
    }


def measure_all(tables, settings, tuning):
    """Return a row of measures for each table."""
    with warnings.catch_warnings(action="ignore"):  # folds meet categories that they never saw
        jobs = (delayed(measure)(data, settings, tuning) for data in tables)
        rows = Parallel(-1, prefer="threads")(jobs)
    return pd.DataFrame(rows, index=[data.name for data in tables])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", help="a folder with a datasets.json")
    parser.add_argument("--suite", nargs="+", default=["sr4fit", "field", "checking"])
    options = parser.parse_args()
    for suite in options.suite:
        tables = read_suite(suite, options.data)
        means = {str(it or "default"): measure_all(tables, it, {}).mean() for it in SETTINGS}
        print(suite, pd.DataFrame(means).T.round(3).to_string(), sep="\n", end="\n\n")


if __name__ == "__main__":
    main()
