"""The tidy frame of a comparison: a row for each table, model and trial."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pandas as pd

from rulemill._checks import check_choice
from rulemill.evaluate.measures import dice
from rulemill.evaluate.trial import Outcome, Trial


class Measure(NamedTuple):
    """A measure's name in print, and which way is better."""

    title: str
    higher_is_better: bool


MEASURES = {
    "accuracy": Measure("Accuracy", True),
    "precision": Measure("Precision", True),
    "recall": Measure("Recall", True),
    "f1": Measure("F1", True),
    "auc": Measure("AUC", True),
    "log_loss": Measure("Log loss", False),
    "rmse": Measure("RMSE", False),
    "mae": Measure("MAE", False),
    "r2": Measure("R²", True),
    "d2": Measure("D²", True),
    "concordance": Measure("Concordance", True),
    "predictivity": Measure("Predictivity", True),
    "rules": Measure("Rules", False),
    "conditions": Measure("Conditions", False),
    "conditions_per_rule": Measure("Conditions per rule", False),
    "values": Measure("Values to read", False),
    "stability": Measure("Stability", True),
    "decile_stability": Measure("Decile stability", True),
    "fit_seconds": Measure("CPU seconds", False),
}


def tidy(outcomes: Mapping[Trial, Outcome], *, paired: bool) -> pd.DataFrame:
    """Return the frame of outcomes, which come grouped by table and model, in order of trial."""
    rows = []
    for _, group in groupby(outcomes, lambda trial: (trial.dataset, trial.model)):
        trials = list(group)
        exact = stabilities([outcomes[trial].exact_rules for trial in trials], paired=paired)
        deciles = stabilities([outcomes[trial].decile_rules for trial in trials], paired=paired)
        rows += [
            {
                "table": trial.dataset.name,
                "model": trial.model,
                "trial": trial.number,
                "task": trial.dataset.kind,
                "status": outcomes[trial].status,
                "train_rows": len(trial.train),
                "test_rows": len(trial.test),
                **dict.fromkeys(MEASURES, np.nan),
                **outcomes[trial].measures,
                "stability": stability,
                "decile_stability": decile_stability,
                "error": outcomes[trial].error,
            }
            for trial, stability, decile_stability in zip(trials, exact, deciles, strict=True)
        ]
    return pd.DataFrame(rows).astype(dict.fromkeys(MEASURES, float))


def stabilities(rule_sets: Sequence[frozenset[str] | None], *, paired: bool) -> list[float]:
    """Return each trial's mean overlap with the other trials, or with its partner alone."""

    def stability(trial: int, own: frozenset[str] | None) -> float:
        others = (
            rules
            for other, rules in enumerate(rule_sets)
            if other != trial and (not paired or other // 2 == trial // 2)
        )
        overlaps = [dice(own, rules) for rules in others if own is not None and rules is not None]
        return float(np.mean(overlaps)) if overlaps else np.nan

    return [stability(trial, own) for trial, own in enumerate(rule_sets)]


def select(results: pd.DataFrame, measure: str) -> pd.DataFrame:
    """Return the rows of the tables and models that a measure applies to, failures included."""
    check_choice("measure", measure, tuple(MEASURES))
    measured = results[results[measure].notna()]
    if measured.empty:
        raise ValueError(f"no trial measured {measure!r}")
    rows = results[results["table"].isin(measured["table"]) & (results["status"] != "unsupported")]
    lacking = set(rows.loc[rows["status"] == "ok", "model"]) - set(measured["model"])
    return rows[~rows["model"].isin(lacking)]


def per_trial(results: pd.DataFrame, measure: str) -> pd.DataFrame:
    """Return means over tables by trial and model; NaN where a table is missing from the mean."""
    rows = select(results, measure)
    groups = rows.groupby(["trial", "model"])[measure]
    means = groups.mean().where(groups.count() == rows["table"].nunique())
    return means.unstack()[rows["model"].unique()]


def by_main_measure(results: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield each main measure that any trial has, with the rows of the tables that use it."""
    by_task = {"binary": "f1", "multiclass": "f1", "regression": "r2", "survival": "concordance"}
    for measure in ("f1", "r2", "d2", "concordance"):
        rows = results[results["task"].map(by_task).fillna("d2") == measure]
        if len(rows) and rows[measure].notna().any():
            yield measure, rows
