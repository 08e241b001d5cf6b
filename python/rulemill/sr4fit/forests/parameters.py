"""An unfitted forest's parameters that name columns, restated for the inputs that it is given."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rulemill.sr4fit.forests.axes import Axis, IndicatorAxis
from rulemill.table.infer import find_column, find_columns

_DIRECTIONS = ("monotonic_cst", "monotone_constraints")
_GROUPS = ("interaction_cst", "interaction_constraints")
_CATEGORICAL = {"categorical_features": "from_dtype", "categorical_feature": None}


def names_categories(parameters: Mapping[str, Any]) -> bool:
    """Return whether a scikit-learn forest is set to take categories as they are."""
    return parameters.get("categorical_features") is not None


def restate(
    parameters: Mapping[str, Any], names: list[str], axes: Sequence[Axis]
) -> dict[str, Any]:
    """Return new values for those `parameters` that speak of the columns `names`."""
    owners = [names.index(axis.column.name) for axis in axes]
    changes: dict[str, Any] = {}
    for name, value in parameters.items():
        what = f"the forest's {name}"
        if name in (*_DIRECTIONS, *_GROUPS) and isinstance(value, str) and value[:1] in "([":
            value = json.loads(value.translate(str.maketrans("()", "[]")))
        if value is None or isinstance(value, str):
            continue
        if name in _DIRECTIONS:
            pairs = value.items() if isinstance(value, Mapping) else enumerate(value)
            signs = {find_column(key, names, what): int(sign) for key, sign in pairs}
            changes[name] = tuple(
                0 if isinstance(axis, IndicatorAxis) and axis.column.kind == "category" else sign
                for axis, sign in zip(axes, (signs.get(at, 0) for at in owners), strict=True)
            )
        elif name in _GROUPS:
            groups = (find_columns(group, names, what) for group in value)
            changes[name] = [np.flatnonzero(np.isin(owners, [*it])).tolist() for it in groups]
        elif name in _CATEGORICAL:
            for position in find_columns(value, names, what):
                axes[owners.index(position)].require_categories()
            changes[name] = _CATEGORICAL[name]
    return changes
