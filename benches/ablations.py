"""For each tuned number of either learner, the table that gets worse when it is switched off.

    python benches/ablations.py [--only NAME ...] [--seed 0] [--docs]

Each number is set to its `off` value in `tuning.rs`, and measured on the tables that it is for.
A generated table is drawn many times and scored on new rows. The `tuning` suite's tables are each
one draw, of five folds. The statistic t is the mean loss over its standard error among the draws,
and the run fails if any is below 2. A penalty on description buys a shorter or steadier model with
accuracy, so the change in accuracy (AUC, R2 or concordance) stands beside each measure.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple

import ablation_tables as tables
import numpy as np
import pandas as pd
import traps
from accuracy import folds, read_suite
from sklearn.base import clone, is_classifier
from sklearn.metrics import d2_log_loss_score, roc_auc_score

from rulemill import (
    NeuroRuleClassifier,
    SR4FitClassifier,
    SR4FitRegressor,
    _core,
)
from rulemill.evaluate import dice, make_model

NEW_ROWS = 3000
LEAST_T = 2


class Fold(NamedTuple):
    """A fitted estimator, and rows that it has not seen."""

    estimator: Any
    X: pd.DataFrame
    y: Any


def fitted(estimator, tuning, X, y):
    estimator = clone(estimator).set_params(n_jobs=1)
    estimator._tuning = tuning
    start = time.process_time()
    estimator.fit(X, y)
    estimator.seconds = time.process_time() - start
    return estimator


@dataclass(frozen=True, eq=False)
class Generated:
    """Draws of a table, which is made in the same way as a trap."""

    make: Callable
    rows: int
    columns: int = 10
    draws: int = 60
    estimator: Any = None

    def __str__(self):
        return f"{self.make.__name__.replace('_', ' ')}, {self.rows:,} rows"

    def fits(self, tuning, seed):
        for at in range(self.draws):
            rng, n = np.random.default_rng([seed, at]), self.rows
            X = traps.normal_columns(rng, n + NEW_ROWS, self.columns)
            y = np.asarray(self.make(rng, X, n))
            usual = SR4FitRegressor() if y.dtype.kind == "f" else SR4FitClassifier()
            yield [Fold(fitted(self.estimator or usual, tuning, X[:n], y[:n]), X[n:], y[n:])]


class TuningSuite:
    """The real tables on which the numbers were chosen."""

    def __str__(self):
        return "the tuning suite"

    def fits(self, tuning, seed):
        for data in tuning_tables():
            estimator = make_model("sr4fit", data.task)
            yield [
                Fold(fitted(estimator, tuning, *train), *test) for train, test in folds(data, seed)
            ]


@cache
def tuning_tables():
    return read_suite("tuning", None)


# Measures. Each takes one draw's folds.


def mean_of(measure):
    return lambda fits: np.mean([measure(*fold) for fold in fits])


def accuracy(estimator, X, y):
    if not is_classifier(estimator):
        return max(estimator.score(X, y), -1)  # One wild draw would be all of the standard error.
    truth = y[:, None] == estimator.classes_
    return roc_auc_score(truth, estimator.predict_proba(X), average="weighted")


def log_loss_explained(estimator, X, y):
    return d2_log_loss_score(y, estimator.predict_proba(X), labels=estimator.classes_)


def terms_on_noise(estimator, X, y):
    """Count the terms that use x5, x6 and so on, which are noise in the tables measured so."""
    terms = estimator.model_.terms
    return sum(any(column.name.startswith("x") for column in term.columns) for term in terms)


def opposed_slopes(estimator, X, y):
    """Count the terms whose weight has the opposite sign to their trend with the target."""
    terms = estimator.model_.terms
    if len(getattr(estimator, "classes_", ())) > 2 or not terms:
        return 0
    target = y == estimator.classes_[1] if is_classifier(estimator) else y
    trends = (target - target.mean()) @ estimator.transform(X)
    return sum(it.weights[0] * trend < 0 for it, trend in zip(terms, np.ravel(trends), strict=True))


def segment_price_error(estimator, X, y):
    """Return how far the predictions for `b > 1` are from their total, as a share of it."""
    return abs(estimator.predict(X)[X.b > 1].sum() / y[X.b > 1].sum() - 1)


def kept_on_retraining(estimator, X, y):
    old = estimator.model_
    again = clone(estimator).set_params(start_from=old)
    new = fitted(again, estimator._tuning, X, y).model_
    return len(labels(old) & labels(new)) / max(len(old.terms), 1)


def labels(model):
    return {term.label for term in model.terms}


def recurrence(fits):
    sets = [labels(fold.estimator.model_) for fold in fits]
    return np.mean([dice(*pair) for pair in combinations(sets, 2)])


def size(count):
    return mean_of(lambda estimator, X, y: sum(map(count, estimator.model_.terms)))


# Each with +1 if more is better, or -1.
MEASURES = {
    "accuracy": (mean_of(accuracy), 1),
    "log loss explained": (mean_of(log_loss_explained), 1),
    "recurrence": (recurrence, 1),
    "share of terms kept on retraining": (mean_of(kept_on_retraining), 1),
    "error in a segment's price": (mean_of(segment_price_error), -1),
    "terms on noise": (mean_of(terms_on_noise), -1),
    "terms against their trend": (mean_of(opposed_slopes), -1),
    "fidelity": (mean_of(lambda estimator, X, y: estimator.fidelity(X)), 1),
    "connections": (mean_of(lambda estimator, X, y: estimator.network_.n_connections), -1),
    "seconds": (mean_of(lambda estimator, X, y: estimator.seconds), -1),
    "terms": (size(lambda term: 1), -1),
    "conditions": (size(lambda term: len(term.conditions)), -1),
    "characters": (size(lambda term: len(term.label)), -1),
    "derived inputs": (size(lambda term: sum(len(it.sources) > 1 for it in term.inputs)), -1),
}


SUITE = TuningSuite()
RULES_ONLY = SR4FitRegressor(include="rules")
MODEST = Generated(tables.many_modest_effects, 150)
FAINT = Generated(tables.many_faint_effects, 200, 15)
FRIEDMAN = Generated(tables.friedman_1, 1000, draws=100)
SEGMENTS = Generated(tables.segments_of_three_conditions, 500, 30, 100)
DEFENCES = {
    "usual_effect": (MODEST, "accuracy"),
    "large_effect": (Generated(tables.one_effect_among_noise, 150, 30), "terms on noise"),
    "signal_odds": (MODEST, "accuracy"),
    "null_table": (Generated(traps.coin_flips, 200, 20, 100), "terms"),
    "row_number": (Generated(tables.five_lines_and_a_row_number, 300, 5, 100), "terms on noise"),
    "knot": (Generated(tables.lines_that_level_off, 500), "accuracy"),
    "condition": (Generated(tables.flags_that_add, 1000, 12, 20), "accuracy"),
    "small_table": (Generated(tables.two_straight_lines, 150), "accuracy"),
    "set_allowance": (Generated(tables.a_dozen_regions, 400, draws=100), "accuracy"),
    "detail": (Generated(tables.a_steep_line_and_faint_steps, 5000, draws=20), "terms"),
    "event_detail": (
        Generated(tables.steep_log_odds_and_steps, 8000, draws=30),
        "log loss explained",
    ),
    "detail_rows": (Generated(tables.many_waves, 60_000, 5, 10), "accuracy"),
    "line": (SUITE, "terms"),
    "term_detail": (Generated(tables.a_steep_line_and_faint_steps, 5000, draws=20), "terms"),
    "value": (Generated(tables.many_waves, 5000, 8, 100), "terms"),
    "patch": (Generated(tables.many_modest_lines, 500, draws=300), "terms"),
    "doubtful_sum": (Generated(tables.a_faint_corner, 5000, 5, 30), "derived inputs"),
    "condition_detail": (
        Generated(tables.a_steep_line_and_faint_pairs, 5000, draws=30),
        "conditions",
    ),
    "list_detail": (Generated(tables.a_steep_line_and_30_regions, 5000, 5), "characters"),
    "plain_resolution": (
        Generated(tables.friedman_1, 5000, draws=80, estimator=RULES_ONLY),
        "characters",
    ),
    "suppressor": (SUITE, "terms against their trend"),
    "incumbent": (
        Generated(tables.soft_steps, NEW_ROWS, estimator=SR4FitClassifier(include="rules")),
        "share of terms kept on retraining",
    ),
    "precision": (FAINT, "accuracy"),
    "first_precision": (Generated(tables.steep_lines, 20, 5), "accuracy"),
    "hyperprior_weights": (MODEST, "log loss explained"),
    "selection_bias": (MODEST, "log loss explained"),
    "linear_ridge_share": (Generated(tables.two_straight_lines, 60, 5, 200), "accuracy"),
    "separation": (Generated(tables.rules_without_noise, 500), "terms"),
    "outlier_gap": (Generated(traps.one_percent_of_targets_mistyped, 500), "accuracy"),
    "headroom": (Generated(traps.a_line_in_skewed_columns, 300), "accuracy"),
    "winsor_limit": (Generated(traps.a_heavy_tailed_cost, 1000, draws=100), "accuracy"),
    "winsor_rows": (Generated(tables.rare_claims, 2000, 5, 600), "accuracy"),
    "excess_evidence": (
        Generated(tables.large_claims_in_one_segment, 10_000, 5),
        "error in a segment's price",
    ),
    "min_rows": (Generated(tables.three_odd_rows_at_one_end, 200, 5, 300), "accuracy"),
    "prior_rows": (Generated(traps.noise_that_grows_in_a_corner, 1000), "accuracy"),
    "link_lead": (Generated(tables.a_sum_that_is_never_negative, 200, 5, 300), "accuracy"),
    "trees": (SEGMENTS, "accuracy"),
    "learning_rate": (SEGMENTS, "accuracy"),
    "proposals_per_term": (Generated(tables.friedman_1, 1000, estimator=RULES_ONLY), "accuracy"),
    "rounds": (FRIEDMAN, "accuracy"),
}


def for_neurorule(make, rows, columns=10, draws=60, **parameters):
    return Generated(make, rows, columns, draws, NeuroRuleClassifier(**parameters))


DOZEN = for_neurorule(tables.a_dozen_classes, 700, 12, 30)
GRID = for_neurorule(tables.a_grid_of_classes, 1000, 5, 40)
STEEP = for_neurorule(tables.steep_log_odds_and_steps, 20_000, draws=8)
UNREFINED = for_neurorule(tables.soft_steps, 1000, draws=20, refine=False)
EXACT = for_neurorule(tables.rules_without_noise, 500)
NEURORULE_DEFENCES = {
    "doubtful_search": (for_neurorule(traps.coin_flips, 300, 20), "log loss explained"),
    "relevant_search": (for_neurorule(traps.a_rare_outcome, 3000), "accuracy"),
    "relevance_margin": (for_neurorule(tables.many_modest_effects, 300), "log loss explained"),
    "share_search": (DOZEN, "log loss explained"),
    "further_search": (DOZEN, "log loss explained"),
    "soft_share": (DOZEN, "conditions"),
    "class_inputs": (for_neurorule(tables.a_flag_for_each_class, 1000, 45, 5), "accuracy"),
    "count_decay": (DOZEN, "accuracy"),
    "training_steps": (for_neurorule(traps.an_interaction_alone, 500), "fidelity"),
    "list_description": (STEEP, "conditions"),
    "rule_description": (STEEP, "conditions"),
    "list_inputs": (STEEP, "accuracy"),
    "dead_weight": (STEEP, "seconds"),
    "spare_link": (EXACT, "connections"),
    "first_cuts": (GRID, "accuracy"),
    "size_decay": (for_neurorule(tables.exactly_two_of_six, 170, 6, 100), "connections"),
    "most_size_decay": (
        for_neurorule(tables.steep_log_odds_and_steps, 20_000, draws=40, refine=False),
        "accuracy",
    ),
    "decay_ratio": (for_neurorule(tables.rules_without_noise, 60, 5, 300), "log loss explained"),
    "spare_units": (for_neurorule(tables.parity_of_three, 1000, 5), "fidelity"),
    "network_inputs": (for_neurorule(tables.soft_steps, 1000, 100, 12), "seconds"),
    "sliding_inputs": (for_neurorule(tables.a_noisy_step, 200, 30), "log loss explained"),
    "retraining_steps": (UNREFINED, "accuracy"),
    "pruned_share": (UNREFINED, "accuracy"),
    "exact_conditions": (UNREFINED, "accuracy"),
}


@lru_cache(maxsize=1)
def fits_by_default(table, seed):
    return list(table.fits({}, seed))


def compare(name, table, measure, seed):
    """Return a row of figures for the fits of a table, with a number and without it."""
    _, off = (_core.TUNING | _core.NEURORULE_TUNING)[name]
    both = fits_by_default(table, seed), list(table.fits({name: off}, seed))

    def values(measure):
        return [pd.Series(map(MEASURES[measure][0], draws)) for draws in both]

    (usual, without), (before, after) = values(measure), values("accuracy")
    losses = MEASURES[measure][1] * (usual - without)
    return {
        "number": name,
        "table": str(table),
        "measure": measure,
        "with": usual.mean(),
        "without": without.mean(),
        "t": losses.mean() / max(losses.sem(), 1e-9),
        "change in accuracy": (after - before).mean(),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    defences = DEFENCES | NEURORULE_DEFENCES
    names = list(defences)
    parser.add_argument("--only", nargs="+", choices=names, default=names, metavar="NAME")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--docs", action="store_true", help="also write docs/ablations.csv")
    options = parser.parse_args()
    warnings.simplefilter("ignore")  # new rows have categories that training never saw
    table = pd.DataFrame(compare(name, *defences[name], options.seed) for name in options.only)
    table = table.round(4).round({"t": 1})
    print(table.to_string(index=False))
    if options.docs:
        table.to_csv(Path(__file__).parents[1] / "docs" / "ablations.csv", index=False)
    if undefended := list(table.number[table.t < LEAST_T]):
        raise SystemExit(f"no table is clearly worse without: {', '.join(undefended)}")


if __name__ == "__main__":
    main()
