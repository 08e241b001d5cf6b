"""From each version of the model file to the next, as changes to its JSON."""

from collections.abc import Callable
from typing import Any, TypeAlias

Stored: TypeAlias = dict[str, Any]


def _from_1(model: Stored) -> Stored:
    """Version 2 adds only keys that have defaults."""
    return model


_STEPS: list[Callable[[Stored], Stored]] = [_from_1]
VERSION = len(_STEPS) + 1


def migrate(model: Stored, version: int) -> Stored:
    """Return a model that was stored at `version` as the current version stores it."""
    for step in _STEPS[version - 1 :]:
        model = step(model)
    return model
