"""SR4-Fit's default fit beside imodels' RuleFit and FIGS, which get 20 terms.

    python benches/speed.py --data FOLDER [--suite sr4fit] [--terms 20]

Each library fits the same 80% of each table on one thread and is scored on the rest. rulemill is
timed from the raw frame. The peers get numbers and one-hot columns for free, and, having no
multiclass mode, the whole budget for each class. Times are CPU seconds; quick fits are repeated
and their median taken.
"""

import argparse
import statistics
import time
import timeit
import warnings

import numpy as np
import pandas as pd
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import train_test_split
from threadpoolctl import threadpool_limits

from rulemill.evaluate import make_model, read_folder

MAX_ROWS = 5000
PEER_TERMS = 20
REPEAT_FOR_SECONDS = 0.5


def cpu_seconds(work):
    times = []
    while sum(times) < REPEAT_FOR_SECONDS:
        times.append(timeit.timeit(work, timer=time.process_time, number=1))
    return statistics.median(times)


def score(model, X, y, task):
    if task == "regression":
        return r2_score(y, model.predict(X))
    truth = y.to_numpy()[:, None] == model.classes_
    seen = truth.any(axis=0)
    return roc_auc_score(truth[:, seen], model.predict_proba(X)[:, seen], average="weighted")


def measure(data, max_terms):
    terms = max_terms or PEER_TERMS
    X = data.X.sample(min(len(data.X), MAX_ROWS), random_state=0)
    X, X_test, y, y_test = train_test_split(X, data.y[X.index], test_size=0.2, random_state=0)
    models = {
        "rulemill": make_model("sr4fit", data.task, max_terms=max_terms),
        "RuleFit": make_model("rulefit", data.task, max_rules=terms, random_state=0),
        "cv=False": make_model("rulefit", data.task, max_rules=terms, random_state=0, cv=False),
        "FIGS": make_model("figs", data.task, max_rules=terms, random_state=0),
    }
    row = {}
    for name, model in models.items():
        seconds = cpu_seconds(lambda model=model: model.fit(X, y))
        if name != "rulemill":
            coding_only = make_model("tree", data.task, max_depth=1)
            seconds -= cpu_seconds(lambda model=coding_only: model.fit(X, y))
        row["ms", name] = 1000 * seconds
        row["AUC or R2", name] = score(model, X_test, y_test, data.task)
    return row


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", required=True, help="a folder with a datasets.json")
    parser.add_argument("--suite", default="sr4fit")
    parser.add_argument("--terms", type=int, help="by default, rulemill keeps its own budget")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        tables = read_folder(options.data, options.suite)
        rows = {data.name: measure(data, options.terms) for data in tables}
    results = pd.DataFrame(rows).T[["ms", "AUC or R2"]]
    typical = np.exp(np.log(results["ms"]).mean())
    print(results.round(3).to_string(), end="\n\n")
    summary = {
        "ms, geometric mean": typical,
        "times rulemill's": typical / typical["rulemill"],
        "mean AUC or R2": results["AUC or R2"].mean(),
    }
    print(pd.DataFrame(summary).round(3).to_string())


if __name__ == "__main__":
    main()
