"""NeuroRule's accuracy, size, fidelity and speed, as means over seeds, in Markdown tables."""

import argparse
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from protocols import Split, split
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

from rulemill import NeuroRuleClassifier

TABLES = ("iris", "breast_cancer", "splice", "pima", "agrawal2", "xor", "vehicle", "yeast")
FURTHER_TABLES = ("monks1", "monks2", "monks3", "german_credit", "ecoli", "car")
TIMED_TABLES = ("adult", "german_credit", "phoneme", "car", "magic", "crashes")
TIMED_ROWS = 4000
PAPERS_RULES = [{"petal_length <= 1.9"}, {"petal_length <= 4.9", "petal_width <= 1.6"}]

Splits = Callable[[str], list[Split]]


def defaults(splits: Splits) -> None:
    header("Table", *MEASURES, "Tree %", "Leaves", "Tree's classes")
    for name in TABLES + FURTHER_TABLES:
        rows = []
        for seed, data in enumerate(splits(name)):
            estimator = NeuroRuleClassifier(random_state=seed).fit(data.X_train, data.y_train)
            rows.append([*measure(estimator, data), *tuned_tree(data)])
        show(name, *np.mean(rows, axis=0))


def unrefined(splits: Splits) -> None:
    means(splits, TABLES, lambda seed: NeuroRuleClassifier(refine=False, random_state=seed))


def published(splits: Splits) -> None:
    means(splits, TABLES[:3], lambda seed: NeuroRuleClassifier.as_published(random_state=seed))
    data, found = splits("iris")[0], []
    for seed in range(100):
        estimator = NeuroRuleClassifier.as_published(n_starts=1, random_state=seed)
        rules = estimator.fit(data.X_train, data.y_train).model_.terms
        if [set(map(str, rule.conditions)) for rule in rules] == PAPERS_RULES:
            found.append([estimator.score(*data[:2]), estimator.score(*data[2:])])
    print(f"\nOf 100 single starts on Iris, {len(found)} gave the paper's two rules.")
    if found:
        print("They score {:.2%} in training and {:.2%} in test.".format(*np.mean(found, axis=0)))


def speed(splits: Splits) -> None:
    header("Table", "Rows", "NeuroRule ms", "LightGBM ms", "Ratio")
    totals = []
    for name in TIMED_TABLES:
        times = []
        for seed, data in enumerate(splits(name)):
            X, y = data.X_train[:TIMED_ROWS], data.y_train[:TIMED_ROWS]
            X = X.astype(dict.fromkeys(X.select_dtypes(exclude=["number", "bool"]), "category"))
            models = NeuroRuleClassifier(random_state=seed), LGBMClassifier(n_jobs=1, verbose=-1)
            times.append([seconds(model, X, y) for model in models])
        totals.append(1000 * np.mean(times, axis=0))
        show(f"{name} | {len(y):,}", *totals[-1], np.divide(*totals[-1]))
    show("Mean | ", *np.mean(totals, axis=0), np.divide(*np.mean(totals, axis=0)))


def adult(splits: Splits) -> None:
    data = splits("adult")[0]
    X, y = pd.concat([data.X_train, data.X_test]), np.concatenate([data.y_train, data.y_test])
    estimator = NeuroRuleClassifier(verbose=True)
    print(f"All {len(y):,} rows took {seconds(estimator, X, y):.1f} s.\n{estimator.model_}")


MEASURES = ("Test %", "Rules", "Conditions", "Connections", "Fidelity %", "Classes predicted")


def measure(estimator: NeuroRuleClassifier, data: Split) -> list[float]:
    terms = estimator.model_.terms
    return [
        100 * estimator.score(data.X_test, data.y_test),
        len(terms),
        sum(len(term.conditions) for term in terms),
        estimator.network_.n_connections,
        100 * estimator.fidelity(data.X_test),
        len(set(estimator.predict(data.X_test))),
    ]


def means(splits: Splits, names: tuple[str, ...], make: Callable[[int], Any]) -> None:
    header("Table", *MEASURES)
    for name in names:
        fits = ((make(seed).fit(*data[:2]), data) for seed, data in enumerate(splits(name)))
        show(name, *np.mean([measure(*fit) for fit in fits], axis=0))


def tuned_tree(data: Split) -> list[float]:
    """Return the accuracy, leaves and classes of a tree whose size is cross-validated."""
    coded = pd.get_dummies(pd.concat([data.X_train, data.X_test])).to_numpy(float)
    train, test = np.split(coded, [len(data.y_train)])
    sizes, folds = (
        {"max_leaf_nodes": [3, 5, 10, 20, 40, 80]},
        KFold(5, shuffle=True, random_state=0),
    )
    search = GridSearchCV(DecisionTreeClassifier(random_state=0), sizes, cv=folds)
    tree = search.fit(train, data.y_train).best_estimator_
    return [100 * tree.score(test, data.y_test), tree.get_n_leaves(), len(set(tree.predict(test)))]


def seconds(estimator: Any, X: Any, y: Any) -> float:
    start = time.process_time()
    estimator.fit(X, y)
    return time.process_time() - start


def header(*names: str) -> None:
    print(f"| {' | '.join(names)} |\n|{'---|' * len(names)}")


def show(name: str, *figures: float) -> None:
    cells = (f"{figure:.2f}" if 0 < figure < 1 else f"{figure:.1f}" for figure in figures)
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parts = {part.__name__: part for part in (defaults, unrefined, published, speed, adult)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a folder of tables")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    arguments = parser.parse_args()

    def splits(name: str) -> list[Split]:
        return [split(name, seed, arguments.data) for seed in range(arguments.seeds)]

    # Some tables hold text among numbers, or a category that a split's training rows lack.
    warnings.filterwarnings("ignore", "column .* categories")
    with threadpool_limits(1):
        for name in arguments.only:
            print(f"\n## {name}\n")
            parts[name](splits)


if __name__ == "__main__":
    main()
