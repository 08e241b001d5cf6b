"""Quicker forms of two standard tools for frozen dataclasses, which every small fit uses often."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

_Record = TypeVar("_Record")
_Value = TypeVar("_Value")


def amended(record: _Record, /, **changes: Any) -> _Record:
    """Return a copy with some fields changed, as `dataclasses.replace` does, without `__init__`.

    So the changes must leave `__post_init__` nothing to do. Cached values are not copied.
    """
    fields = record.__dataclass_fields__.keys()  # type: ignore[attr-defined]
    if not changes.keys() <= fields:
        raise TypeError(f"{type(record).__name__} has no field {min(changes.keys() - fields)!r}")
    state = vars(record) | changes
    for name in state.keys() - fields:
        del state[name]
    copy = object.__new__(type(record))
    object.__setattr__(copy, "__dict__", state)
    return copy


class cached(Generic[_Value]):
    """`functools.cached_property` without the lock that it has before Python 3.12."""

    def __init__(self, compute: Callable[[Any], _Value]) -> None:
        self._compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, record: Any, owner: Any = None) -> _Value:
        if record is None:
            return self  # type: ignore[return-value]
        value = record.__dict__[self._compute.__name__] = self._compute(record)
        return value
