"""From each version of the model file to the next, as changes to its JSON."""

from collections.abc import Callable
from typing import Any, TypeAlias

Stored: TypeAlias = dict[str, Any]


def _from_1(model: Stored) -> Stored:
    """Name the loss. Class weights and directions stay in the notes, which alone had them."""
    losses = {"identity": "squared_error", "log": "poisson", "softmax": "softmax"}
    if model.get("type") == "ensemble":
        model = model | {"loss": losses.get(str(model.get("link")), "logistic"), "monotone": []}
    return model | {"class_weights": None}


_STEPS: list[Callable[[Stored], Stored]] = [_from_1]
VERSION = len(_STEPS) + 1


def migrate(model: Stored, version: int) -> Stored:
    """Return a model that was stored at `version` as the current version stores it."""
    for step in _STEPS[version - 1 :]:
        model = step(model)
    return model
