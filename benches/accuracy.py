"""SR4-Fit's accuracy and stability: by default, with each setting, and without each step.

    python benches/accuracy.py [--data FOLDER] [--suite sr4fit field checking] [--ablations]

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
# Steps that have no parameter, each switched off through the kernels' tuned numbers.
ABLATIONS = {
    "the forest's rules and its ranking of columns": {"trees": 0},
    "edits of rules' conditions": {"edited_columns": 0},
    "moving linear terms' bounds": {"knot": 1e9},
    "a ridge that follows the fitted weights": {"hyperprior_weights": 1e9},
    "winsorised residuals and the sandwich test": {"winsor_limit": 1e9, "sandwich_share": 1e-9},
    "the prior against columns without marginal signal": {
        "weak_column": 0,
        "weak_column_per_class": 0,
        "weak_column_per_row": 0,
        "weak_set_share": 0,
        "weak_set": 0,
    },
}


def read_suite(suite, folder):
    packaged = {"tuning": real_tables.TUNING, "checking": real_tables.CHECKING}
    if suite in packaged:
        return list(real_tables.read_tables(packaged[suite]))
    if folder is None:
        raise SystemExit(f"the suite {suite} needs --data")
    return list(read_folder(folder, suite))


def measure(data, settings, tuning, model_name="sr4fit"):
    X = data.X.sample(min(len(data.X), MAX_ROWS), random_state=0)
    y = data.y[X.index].to_numpy()
    is_regression = data.task == "regression"
    truth = y if is_regression else y[:, None] == np.unique(y)
    pooled, labels = np.zeros(truth.shape), []
    for seed, (train, test) in enumerate(KFold(5, shuffle=True, random_state=0).split(X)):
        estimator = make_model(model_name, data.task, random_state=seed, **settings)
        estimator._tuning = tuning
        model = estimator.fit(X.iloc[train], y[train]).model_
        if is_regression:
            pooled[test] = model.predict(X.iloc[test])
        else:
            seen = np.isin(np.unique(y), model.classes)
            pooled[np.ix_(test, seen)] = model.predict_proba(X.iloc[test])
        labels.append({term.label for term in model.terms})
    return {
        "AUC": np.nan if is_regression else roc_auc_score(truth, pooled, average="weighted"),
        "R2": r2_score(truth, pooled) if is_regression else np.nan,
        "Dice": np.mean([dice(*pair) for pair in combinations(labels, 2)]),
        "terms": np.mean([len(each) for each in labels]),
    }


def measure_all(tables, settings, tuning, model_name="sr4fit"):
    """Return a row of measures for each table."""
    with warnings.catch_warnings(action="ignore"):  # folds meet categories that they never saw
        jobs = (delayed(measure)(data, settings, tuning, model_name) for data in tables)
        rows = Parallel(-1, prefer="threads")(jobs)
    return pd.DataFrame(rows, index=[data.name for data in tables])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", help="a folder with a datasets.json")
    parser.add_argument("--suite", nargs="+", default=["sr4fit", "field", "checking"])
    parser.add_argument("--ablations", action="store_true", help="instead of the settings")
    options = parser.parse_args()
    runs = {str(settings or "default"): (settings, {}) for settings in SETTINGS}
    if options.ablations:
        runs = {"default": ({}, {})} | {f"without {k}": ({}, v) for k, v in ABLATIONS.items()}
    for suite in options.suite:
        tables = read_suite(suite, options.data)
        means = {name: measure_all(tables, *run).mean() for name, run in runs.items()}
        print(suite, pd.DataFrame(means).T.round(3).to_string(), sep="\n", end="\n\n")


if __name__ == "__main__":
    main()
