"""The errors and warnings that a program can tell apart without reading their text."""

import inspect
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_HELD: ContextVar[list[Warning] | None] = ContextVar("held warnings", default=None)


class Parameter(str):
    """A parameter's name within a message, which the command replaces with its option."""


class InputError(ValueError):
    """Data or a setting that cannot be used. Its message is its arguments, joined."""

    def __str__(self) -> str:
        return self.worded({})

    def worded(self, names: Mapping[str, str]) -> str:
        """Return the message with each `Parameter` under the name that `names` gives it."""
        return "".join(
            names.get(part, part) if isinstance(part, Parameter) else part for part in self.args
        )


class RulemillWarning(UserWarning):
    """The base class of rulemill's warnings.

    Attributes
    ----------
    topic : str
        The message without its example, by which repeats from folds and batches are recognised.
    """

    def __init__(self, topic: str, example: str | None = None) -> None:
        super().__init__(topic, example)
        self.topic, self._example = topic, example

    def __str__(self) -> str:
        return self.topic if self._example is None else f"{self.topic}, such as {self._example}"


class LeakWarning(RulemillWarning):
    """A column predicts the target almost perfectly, so it may be recorded after the outcome."""


class FailedFitsWarning(RulemillWarning):
    """Some of the data sets of `fit_many` could not be fitted."""


def warn(warning: str | Warning) -> None:
    """Issue a warning from the nearest caller outside this package, unless they are being held."""
    warning = RulemillWarning(warning) if isinstance(warning, str) else warning
    if (held := _HELD.get()) is not None:
        held.append(warning)
        return
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith("rulemill."):
        frame, level = frame.f_back, level + 1
    warnings.warn(warning, stacklevel=level)


@contextmanager
def held_warnings() -> Iterator[list[Warning]]:
    """Gather what `warn` is given. Unlike `warnings.catch_warnings`, this is safe among threads."""
    held: list[Warning] = []
    token = _HELD.set(held)
    try:
        yield held
    finally:
        _HELD.reset(token)


@contextmanager
def each_topic_once() -> Iterator[None]:
    """Hold back warnings, and then issue the first of each topic."""
    with held_warnings() as held:
        yield
    for warning in {getattr(own, "topic", str(own)): own for own in reversed(held)}.values():
        warn(warning)


def each_or_all_errors(read: Callable[[_Item], _Result], items: Iterable[_Item]) -> list[_Result]:
    """Return `read` of each item, or raise one `InputError` for all the items that raise one."""
    results, parts = [], []
    for item in items:
        try:
            results.append(read(item))
        except InputError as error:
            parts += [". Also, ", *error.args]
    if parts:
        raise InputError(*parts[1:])
    return results
