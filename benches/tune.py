"""Choose the numbers of rust/core/src/tuning.rs again, one at a time.

    python benches/tune.py [--data FOLDER --suite tuning sr4fit field] [--only rule knot]

Each number is tried at a few multiples of its value, on the folds of accuracy.py. A change is kept
if it raises the tables' mean merit by two standard errors. Merit is AUC or R2, plus a little for
terms that recur, less a little for each term. The result is then scored once on the `checking`
suite, which chose nothing; copy it into tuning.rs only if it holds there.
"""

import argparse

from accuracy import measure_all, read_suite

from rulemill import _core

MULTIPLES = (0.5, 0.7, 1.4, 2.0)
DICE_WORTH = 0.02
TERM_COST = 0.0002


def merits(tables, tuning, model):
    found = measure_all(tables, {}, tuning, model)
    return found.AUC.fillna(found.R2) + DICE_WORTH * found.Dice - TERM_COST * found.terms


def tune(tables, names, model):
    changes, best = {}, merits(tables, {}, model)
    for name in names:
        for value in (_core.TUNING[name] * multiple for multiple in MULTIPLES):
            tried = merits(tables, changes | {name: value}, model)
            gain, error = (tried - best).mean(), (tried - best).sem()
            print(f"{name} = {value:.3g}: {gain:+.4f} ± {error:.4f}", flush=True)
            if gain > 2 * error:
                changes[name], best = value, tried
    return changes


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", help="a folder with a datasets.json")
    parser.add_argument("--suite", nargs="+", default=["tuning"])
    parser.add_argument("--only", nargs="+", choices=_core.TUNING, default=list(_core.TUNING))
    parser.add_argument("--model", choices=["sr4fit", "neurorule"], default="sr4fit")
    options = parser.parse_args()

    def tables_of(*suites):
        tables = [data for suite in suites for data in read_suite(suite, options.data)]
        return [it for it in tables if options.model == "sr4fit" or it.task != "regression"]

    changes = tune(tables_of(*options.suite), options.only, options.model)
    checking = tables_of("checking")
    gains = merits(checking, changes, options.model) - merits(checking, {}, options.model)
    print(f"changes: {changes}\non the checking suite: {gains.mean():+.4f} ± {gains.sem():.4f}")


if __name__ == "__main__":
    main()
