"""The derived inputs and logarithms that the user asks for, or leaves to the search."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from rulemill.errors import InputError, Parameter
from rulemill.model.parse import parse_number
from rulemill.table import Column
from rulemill.table.derived import Derived
from rulemill.table.parts import read_inputs
from rulemill.training import Training


class Offered(NamedTuple):
    """What `derived_features` offers: all that the search finds, or some inputs and logarithms."""

    discovers: bool = False
    inputs: tuple[Column, ...] = ()
    logarithms: frozenset[str] = frozenset()


def read_offered(derived_features: Any, training: Training) -> Offered:
    """Return a `derived_features` parameter, checked."""
    what = Parameter("derived_features")
    if derived_features is None or (
        isinstance(derived_features, str) and derived_features == "auto"
    ):
        return Offered(derived_features is not None)
    texts: list[Any] = list(derived_features) if isinstance(derived_features, Iterable) else [None]
    if isinstance(derived_features, str) or not all(isinstance(text, str) for text in texts):
        raise TypeError(
            "derived_features must be 'auto', None, or a list such as ['debt / income', "
            f"'log(age)'], not {derived_features!r}"
        )
    inputs, logarithms = [], set()
    for text in texts:
        try:
            found = parse_number(text, training.table.columns)
        except ValueError as error:
            raise InputError(what, f" cannot have {text!r}: {error}") from None
        if found is None or (found.input.is_stored and not found.is_logarithm):
            raise InputError(
                what,
                f" has {text!r}, which is not log(a), a / b, a * b, a + b or a - b for columns "
                "a and b of X",
            )
        inputs.append(found.input)
        if found.is_logarithm:
            logarithms.add(found.input.name)
    return Offered(False, tuple(inputs), frozenset(logarithms))


def derived_among(keys: Any, training: Training) -> dict[str, Column]:
    """Return the derived input that each of some keys names, if it names one."""
    if keys is None or not isinstance(keys, Iterable):
        return {}
    columns = (*training.table.columns, *training.parts)
    found = {text: parse_number(text, columns) for text in keys if isinstance(text, str)}
    return {
        text: own.input
        for text, own in found.items()
        if own and isinstance(own.input, Derived) and not own.is_logarithm
    }


def with_derived(training: Training, inputs: Iterable[Column]) -> Training:
    """Return the training data with those of some inputs that are derived, and that it lacks."""
    known = {part.name for part in training.parts}
    new = {own.name: own for own in inputs if isinstance(own, Derived) and own.name not in known}
    if not new:
        return training
    for own in new.values():
        for operand in own.operands:
            if operand.name in (training.exposure, training.offset):
                raise ValueError(f"{own.name} reads {operand.name!r}, the exposure or the offset")
    values = read_inputs(training.table, [*new.values()])
    added = []
    for own, numbers in zip(new.values(), values, strict=True):
        inherits_gaps = any(operand.has_gaps for operand in own.operands)
        added.append(replace(own, has_gaps=inherits_gaps or bool(np.isnan(numbers).any())))
    return replace(training, parts=(*training.parts, *added))
