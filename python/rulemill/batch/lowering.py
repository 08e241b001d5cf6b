"""The models of a frame's groups as one expression for each output."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from rulemill.model import Condition, Model
from rulemill.model.expression import Case, Constant, Expr, Shared, call, choose
from rulemill.model.lowering import lower_column, lower_condition
from rulemill.model.program import output_names
from rulemill.table import read_table
from rulemill.table.groups import Columns
from rulemill.table.sources import Raw


def lower_groups(
    models: Mapping[Hashable, Model], by: Sequence[str], pooled: Model | None, times: Any
) -> dict[str, Expr]:
    """Return outputs that follow each row's group. Other rows get the `pooled` model's, or none."""
    everyone = [*models.values()] if pooled is None else [*models.values(), pooled]
    classes = all_classes(everyone)
    times = everyone[0].family.horizon if times is None else times
    lowered = [_under_common_names(model, classes, times) for model in everyone]
    keys = [key if len(by) > 1 else (key,) for key in models]
    tests = zip(*map(_tests, by, zip(*keys, strict=True)), strict=True)
    group = Shared("group", choose([call("and", *own) for own in tests], [*range(len(keys) + 1)]))
    are_met = [call("=", group, at) for at in range(len(keys))]
    return {
        name: Case(
            [(test, own[name]) for test, own in zip(are_met, lowered, strict=False)],
            Constant(None) if pooled is None else lowered[-1][name],
        )
        for name in lowered[0]
    }


def all_classes(models: Sequence[Any]) -> Any:
    """Return the classes of any of some models, or None if they predict numbers."""
    known = [model.classes for model in models if model.classes is not None]
    return np.unique(np.concatenate(known)) if known else None


def _under_common_names(model: Any, classes: Any, times: Any) -> dict[str, Expr]:
    outputs = dict(model.lower(times).outputs)
    if classes is None:
        return outputs
    prediction, *shares = (outputs.pop(name) for name in output_names(model.classes))
    own = dict(zip(np.searchsorted(classes, model.classes).tolist(), shares, strict=True))
    filled = [own.get(at, Constant(0.0)) for at in range(len(classes))]
    return dict(zip(output_names(classes), [prediction, *filled], strict=True)) | outputs


def _tests(name: str, keys: Sequence[Any]) -> list[Expr]:
    """Return for each key whether a column holds it."""
    cells = Raw(np.fromiter(keys, object, len(keys)), declared_categorical=True)
    are_flags = all(isinstance(key, bool | None) for key in keys)
    table = read_table(Columns({name: cells}, len(keys)), None if are_flags else [name])
    (column,), codes = table.columns, table.values[0]
    listed = ([] if np.isnan(code) else [int(code)] for code in codes)
    conditions = [Condition.among(column, own, not own) for own in listed]
    value = lower_column(column, conditions)
    return [lower_condition(condition, value) for condition in conditions]
