"""A model as a data frame with a row for each term."""

import math
from typing import Any

import pandas as pd

from rulemill.model import Model, RuleEnsemble, RuleList
from rulemill.table import spell


def to_frame(model: Model) -> pd.DataFrame:
    """Return the frame that `Model.to_frame` describes."""
    if isinstance(model, RuleList):
        return _list_frame(model)
    assert isinstance(model, RuleEnsemble)
    return _ensemble_frame(model)


def _ensemble_frame(model: RuleEnsemble) -> pd.DataFrame:
    if model.classes is None or len(model.intercept) == 1:
        weights, outcomes = (
            {"weight": 0},
            {"outcome": 0 if model.classes is None else model.positive},
        )
    else:
        weights, outcomes = (
            _per_class("weight", model.classes),
            _per_class("outcome", model.classes),
        )
    return pd.DataFrame(
        {
            "term": [term.label for term in model.terms],
            "kind": [term.kind for term in model.terms],
            **({"points": model.term_points} if hasattr(model, "term_points") else {}),
            **{name: model.weights[:, at] for name, at in weights.items()},
            "support": [term.support for term in model.terms],
            **{
                name: [term.outcome[at] if term.outcome else math.nan for term in model.terms]
                for name, at in outcomes.items()
            },
            **(_survival_columns(model) if model.link_function.is_relative else {}),
            "importance": model.term_importances(),
            "columns": [", ".join(it.name for it in term.columns) for term in model.terms],
            "printed": [term.describe() for term in model.terms],
        }
    )


def _survival_columns(model: RuleEnsemble) -> dict[str, Any]:
    return {
        "outcome": [model.shown_outcome(it)[1] if it.outcome else math.nan for it in model.terms],
        "events": [it.outcome[1] if it.outcome else math.nan for it in model.terms],
    }


def _list_frame(model: RuleList) -> pd.DataFrame:
    rules = model.rules
    return pd.DataFrame(
        {
            "term": [rule.label or "otherwise" for rule in rules],
            "prediction": model.classes[[rule.class_index for rule in rules]],
            "support": [rule.support for rule in rules],
            "accuracy": [rule.accuracy for rule in rules],
            **{
                name: [rule.shares[at] for rule in rules]
                for name, at in _per_class("p", model.classes).items()
            },
            "importance": [rule.support for rule in rules],
        }
    )


def _per_class(prefix: str, classes: Any) -> dict[str, int]:
    return {f"{prefix}_{spell(label)}": at for at, label in enumerate(classes)}
