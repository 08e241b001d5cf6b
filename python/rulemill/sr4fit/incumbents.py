"""The terms of the model to start from, which stay unless the new rows speak against them."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from rulemill import _core
from rulemill._frozen import amended
from rulemill.errors import InputError, Parameter
from rulemill.model import Logarithm, RuleEnsemble, Term
from rulemill.model.factors import Factor, NumericFactor
from rulemill.model.parse import parse_rule
from rulemill.problem import Response
from rulemill.sr4fit.constraints import Demands
from rulemill.sr4fit.settings import Settings
from rulemill.table import Column, spell
from rulemill.table.derived import Derived
from rulemill.training import Training


def read_start(start_from: Any) -> RuleEnsemble | None:
    """Return the model that a `start_from` parameter gives."""
    model = getattr(start_from, "model_", start_from)
    if not isinstance(model, RuleEnsemble | None):
        raise TypeError(
            "start_from must be a weighted sum's model, such as estimator.model_ or "
            f"rulemill.load(path), not this {type(model).__name__}"
        )
    return model


def derived_inputs(old: RuleEnsemble, training: Training) -> tuple[Column, ...]:
    """Return those of a model's derived inputs that the new table's columns give too."""
    roles = training.exposure, training.offset
    columns = {own.name: own for own in training.table.columns if own.name not in roles}
    inputs = []
    for own in (column for column in old.inputs if isinstance(column, Derived)):
        with suppress(ValueError, KeyError):
            first, second = (columns[operand.name] for operand in own.operands)
            inputs.append(Derived.of(own.operation, first, second, taken=columns))
    return tuple(inputs)


def read_incumbents(
    old: RuleEnsemble, training: Training, response: Response, settings: Settings, demands: Demands
) -> list[Term]:
    """Return those of a model's terms that have a place on the new table, the strongest first."""
    _check_like(old, training, response)
    inputs = {column.name: column for column in training.inputs.columns}
    sign = 1 if old.positive == training.model_fields["positive"] else -1

    def is_allowed(factor: NumericFactor) -> bool:
        name = factor.column.name
        is_offered = factor.kind != Logarithm.kind or demands.may_log(name)
        return settings.linear and is_offered and name not in training.cuts

    terms = []
    for at in np.argsort(-old.term_importances(), kind="stable"):
        term = old.terms[at]
        if all(map(is_allowed, term.numeric_factors)) and (settings.rules or not term.conditions):
            with suppress(ValueError, KeyError):
                factors = (part for it in term.factors for part in _moved(it, inputs))
                terms.append(Term(tuple(factors), weights=tuple(sign * it for it in term.weights)))
    return terms


def _check_like(old: RuleEnsemble, training: Training, response: Response) -> None:
    what = Parameter("start_from")
    before, now = (
        [] if it is None else [*map(spell, it)] for it in (old.classes, training.classes)
    )
    if before != now:
        raise InputError(what, f" predicts {before or 'a number'}, and y holds {now or 'numbers'}")
    if old.link != (link := _core.LOSS_LINKS[response.loss]) and not before:
        raise InputError(what, f" has the {old.link} link, and this fit the {link} link")
    if old.named != training.table.named:
        raise InputError(what, " and X must both have named columns, or both have none")


def _moved(factor: Any, inputs: Mapping[str, Column]) -> Sequence[Factor]:
    """Return a factor on the new table's input of the same name."""
    old, new = factor.column, inputs[factor.column.name]
    if (old.kind, old.ordinal, old.duration_unit) != (new.kind, new.ordinal, new.duration_unit):
        raise ValueError("the column holds something else now")
    if old.ordinal:
        return [amended(it, missing=factor.missing) for it in parse_rule(str(factor), [new])]
    if old.is_ordered or factor.value is None:
        return [amended(factor, column=new)]
    codes = sorted({int(code) for it in factor.value if (code := new.code_of(it)) >= 0})
    return [amended(factor, column=new, value=tuple(new.categories[it] for it in codes))]
