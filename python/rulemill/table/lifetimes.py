"""Times to an event, some of them censored, as a structured array of the event and the time."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from rulemill.errors import InputError
from rulemill.table.categories import spell
from rulemill.table.cells import Cells
from rulemill.table.columns import Floats
from rulemill.table.groups import Vector
from rulemill.table.sources import open_source
from rulemill.table.vectors import read_numbers, read_vector

Lifetimes: TypeAlias = NDArray[np.void]

_HAPPENED = {"1": 1, "true": 1, "yes": 1, "0": 0, "false": 0, "no": 0}
_FORM = (
    "y must be a structured array or a frame of two columns: a boolean, true where the event "
    "happened, and the time until that or until the last sight of the row"
)


def is_lifetimes(y: Any) -> bool:
    """Return whether a target has the shape of times with their events."""
    has_fields = isinstance(y, np.ndarray) and bool(y.dtype.names)
    is_pair = not isinstance(y, np.ndarray) and getattr(y, "shape", ())[1:] == (2,)
    return has_fields or is_pair or (isinstance(y, Vector) and y.event is not None)


def read_lifetimes(y: Any, n_rows: int) -> Lifetimes:
    """Return the event and then the time, under their own names. Durations count days."""
    event, time = (y.event, y) if isinstance(y, Vector) and y.event else _by_type(y)
    what = f"the time {time.name!r}"
    times = read_vector(time.values, what, n_rows)
    times = read_numbers(times / np.timedelta64(1, "D") if times.dtype.kind == "m" else times, what)
    if (times < 0).any():
        row = int((times < 0).argmax())
        raise InputError(f"{what} is negative at position {row}, where it is {times[row]:g}")
    lifetimes = np.empty(n_rows, [(event.name, bool), (time.name, float)])
    lifetimes[event.name], lifetimes[time.name] = _read_events(event), np.abs(times)
    return lifetimes


def events_and_times(lifetimes: Lifetimes) -> tuple[NDArray[np.bool_], Floats]:
    """Return the two fields."""
    event, time = lifetimes.dtype.names or ()
    return lifetimes[event], lifetimes[time]


def signed_times(lifetimes: Lifetimes) -> Floats:
    """Return the times as the kernels take them: negative, or minus zero, where censored."""
    events, times = events_and_times(lifetimes)
    return np.where(events, times, -times)


def time_order(lifetimes: Lifetimes) -> NDArray[np.intp]:
    """Return the rows by time, the events first among ties."""
    events, times = events_and_times(lifetimes)
    return np.argsort(times.copy().view(np.uint64) << np.uint64(1) | ~events, kind="stable")


def _by_type(y: Any) -> tuple[Vector, Vector]:
    if isinstance(y, np.ndarray) and y.dtype.names:
        fields = [Vector(name, y[name]) for name in y.dtype.names]
    elif len(getattr(y, "shape", ())) == 2 and (source := open_source(y)).named:
        fields = [Vector(name, source.column(at).cells()) for at, name in enumerate(source.names())]
    else:
        raise ValueError(_FORM)
    are_boolean = [_is_boolean(field) for field in fields]
    if sorted(are_boolean) != [False, True]:
        names = " and ".join(repr(field.name) for field in fields)
        raise ValueError(f"{_FORM}; of {names}, the types do not show which is which")
    return (fields[0], fields[1]) if are_boolean[0] else (fields[1], fields[0])


def _is_boolean(field: Vector) -> bool:
    if field.values.dtype != object:
        return field.values.dtype == bool
    return Cells(field.values, field.name, any_type=True).kinds == {"boolean"}


def _read_events(event: Vector) -> NDArray[np.bool_]:
    if event.values.dtype == bool:
        return event.values
    what, cells = f"the event {event.name!r}", Cells(event.values, event.name, any_type=True)
    codes: Any = {cell: _HAPPENED.get(spell(cell).strip().lower()) for cell in cells.present}
    if strange := [cell for cell, code in codes.items() if code is None]:
        raise InputError(
            f"{what} holds {spell(strange[0])!r}; it must be 1, true or yes where the event "
            "happened, and otherwise 0, false or no"
        )
    return read_numbers(cells.map(codes.__getitem__), what) == 1
