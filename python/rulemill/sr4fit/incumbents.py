"""The terms of the model to start from, which stay unless the new rows speak against them."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from rulemill.errors import InputError, Parameter
from rulemill.model import Condition, RuleEnsemble, RuleTerm, Term
from rulemill.model.parse import parse_rule
from rulemill.sr4fit.bands import as_steps
from rulemill.sr4fit.constraints import Demands, rule_problems
from rulemill.sr4fit.response import Response
from rulemill.sr4fit.settings import Settings
from rulemill.sr4fit.terms import rule_tidier
from rulemill.table import Column, spell
from rulemill.training import Training

COLLAPSE = 1 / 3
"""A term whose weight falls below this share of what it was loses its standing."""


def read_start(start_from: Any) -> RuleEnsemble | None:
    """Return the model that a `start_from` parameter gives."""
    model = getattr(start_from, "model_", start_from)
    if not isinstance(model, RuleEnsemble | None):
        raise TypeError(
            "start_from must be a weighted sum's model, such as estimator.model_ or "
            f"rulemill.load(path), not this {type(model).__name__}"
        )
    return model


def read_incumbents(
    old: RuleEnsemble | None,
    training: Training,
    response: Response,
    settings: Settings,
    demands: Demands,
) -> list[Term]:
    """Return those of a model's terms that the new table and settings allow, strongest first."""
    if old is None:
        return []
    _check_like(old, training, response)
    sign = 1 if old.positive == training.model_fields["positive"] else -1
    strongest = (old.terms[at] for at in np.argsort(-old.term_importances(), kind="stable"))
    terms = [it.reweighted(sign * np.array(it.weights)) for it in strongest]
    barred = {training.table.columns[at].name for at in (*training.ignored, *training.reserved)}
    moved = (
        _moved(term, training, settings, demands)
        for term in as_steps(terms, demands.directions)
        if barred.isdisjoint(it.name for it in term.columns)
    )
    return [term for term in moved if term is not None and not demands.requires(term)]


def still_standing(incumbents: Sequence[Term], fitted: RuleEnsemble) -> list[Term]:
    """Return the incumbents but for those that a fit kept with a collapsed or reversed weight."""
    if not incumbents:
        return []
    identify, now = fitted.link_function.identify, {it.label: it.weights for it in fitted.terms}

    def stands(term: Term) -> bool:
        old, new = (
            identify(np.array(it)) for it in (term.weights, now.get(term.label, term.weights))
        )
        return bool(new @ old >= COLLAPSE * (old @ old))

    return list(filter(stands, incumbents))


def _check_like(old: RuleEnsemble, training: Training, response: Response) -> None:
    what = Parameter("start_from")
    before, now = (
        [] if it is None else [*map(spell, it)] for it in (old.classes, training.classes)
    )
    if before != now:
        raise InputError(what, f" predicts {before or 'a number'}, and y holds {now or 'numbers'}")
    if old.link != response.link and not before:
        raise InputError(what, f" has the {old.link} link, and this fit the {response.link} link")
    if old.named != training.table.named:
        raise InputError(what, " and X must both have named columns, or both have none")


def _moved(term: Any, training: Training, settings: Settings, demands: Demands) -> Term | None:
    """Return a term on the new table's columns, or None if it has no place there."""
    inputs = {column.name: column for column in training.inputs.columns}
    if term.bounds:
        column = inputs.get(term.label)
        fits = column is not None and column.kind == "number" and column.name not in training.cuts
        factors = (replace(term.factors[0], column=column),)
        return replace(term, factors=factors) if fits and settings.linear else None
    with suppress(ValueError, KeyError):
        conditions = [part for it in term.conditions for part in _moved_condition(it, inputs)]
        rule = RuleTerm(rule_tidier(training.inputs)(conditions) or (), weights=term.weights)
        is_allowed = not any(rule_problems(rule, demands, training, settings).values())
        return rule if rule.conditions and settings.rules and is_allowed else None
    return None


def _moved_condition(condition: Condition, inputs: Mapping[str, Column]) -> list[Condition]:
    old, new = condition.column, inputs[condition.column.name]
    if (old.kind, old.ordinal, old.duration_unit) != (new.kind, new.ordinal, new.duration_unit):
        raise ValueError("the column holds something else now")
    if old.ordinal:
        return [replace(it, missing=condition.missing) for it in parse_rule(str(condition), [new])]
    if not isinstance(condition.value, tuple):
        return [replace(condition, column=new)]
    codes = sorted({int(code) for it in condition.value if (code := new.code_of(it)) >= 0})
    return [replace(condition, column=new, value=tuple(new.categories[it] for it in codes))]
