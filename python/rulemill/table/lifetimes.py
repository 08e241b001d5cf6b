"""Times to an event, some of them censored, as a structured array of the event and the time."""

import re
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from rulemill.errors import InputError, Parameter
from rulemill.table.categories import UNSEEN, Matcher, category_name, fold
from rulemill.table.cells import Cells
from rulemill.table.columns import Floats
from rulemill.table.sources import open_source
from rulemill.table.vectors import Vector, read_numbers, read_vector

Lifetimes: TypeAlias = NDArray[np.void]

_PLAIN = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}
# In a column of such a name, 1 means the event in some studies and censoring in others.
_CENSORING = re.compile(r"censor|(?<![a-z])(cens|cnsr)(?![a-z])", re.IGNORECASE)
# Marks an array that was read, so that `pos_label` is not applied again to a fold of it.
_READ = {"rulemill": "lifetimes"}
_FORM = (
    "y must be a structured array or a frame of two columns: whether the event happened, and the "
    "time until that or until the last sight of the row"
)


def is_lifetimes(y: Any) -> bool:
    """Return whether a target has the shape of times with their events."""
    has_fields = isinstance(y, np.ndarray) and bool(y.dtype.names)
    is_pair = not isinstance(y, np.ndarray) and getattr(y, "shape", ())[1:] == (2,)
    return has_fields or is_pair or (isinstance(y, Vector) and y.event is not None)


def read_lifetimes(
    y: Any, n_rows: int, pos_label: Any = None, known_event: str | None = None
) -> Lifetimes:
    """Return the event and then the time, under their own names. Durations count days.

    `pos_label` is the value that means the event, and `known_event` a fitted model's name for it.
    """
    fields = lifetime_fields(y)
    if getattr(getattr(y, "dtype", None), "metadata", None) == _READ:
        (event, time), pos_label = fields, None
    else:
        event, time = _event_first(y, fields, pos_label, known_event)
        if pos_label is None and event.name != known_event:
            _refuse_censoring(event, is_array=isinstance(y, np.ndarray))
    what = f"the time {time.name!r}"
    times = read_vector(time.values, what, n_rows)
    times = read_numbers(times / np.timedelta64(1, "D") if times.dtype.kind == "m" else times, what)
    if (times < 0).any():
        row = int((times < 0).argmax())
        raise InputError(f"{what} is negative at position {row}, where it is {times[row]:g}")
    lifetimes = np.empty(n_rows, np.dtype([(event.name, bool), (time.name, float)], metadata=_READ))
    lifetimes[event.name], lifetimes[time.name] = _read_events(event, pos_label), np.abs(times)
    return lifetimes


def lifetime_fields(y: Any) -> list[Vector]:
    """Return a target's two columns as they were given."""
    fields = []
    if isinstance(y, Vector) and y.event:
        fields = [y.event, y]
    elif isinstance(y, np.ndarray) and y.dtype.names:
        fields = [Vector(name, y[name]) for name in y.dtype.names]
    elif len(getattr(y, "shape", ())) == 2 and (source := open_source(y)).named:
        fields = [Vector(name, source.column(at).cells()) for at, name in enumerate(source.names())]
    if len(fields) != 2:
        raise ValueError(_FORM)
    return fields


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


def _event_first(y: Any, fields: list[Vector], pos_label: Any, known: str | None) -> list[Vector]:
    if isinstance(y, Vector):
        return fields
    marks: list[Any] = [(field.name == known, field.values.dtype == bool) for field in fields]
    if marks[0] == marks[1]:
        marks = [_likeness_to_event(field, pos_label) for field in fields]
    if marks[0] == marks[1]:
        names = " and ".join(repr(field.name) for field in fields)
        raise ValueError(f"{_FORM}; of {names}, the values do not show which is which")
    return fields if marks[0] > marks[1] else fields[::-1]


def _likeness_to_event(field: Vector, pos_label: Any) -> tuple[bool, bool, int]:
    """Rank a column: booleans first, then two values that can be read, then fewer values."""
    cells = Cells(field.values, field.name, any_type=True)
    is_readable = len(cells.present) <= 2 and (
        all(_plain(cell) is not None for cell in cells.present)
        or (pos_label is not None and Matcher.of(cells.present).code(pos_label) != UNSEEN)
    )
    return cells.kinds == {"boolean"}, is_readable, -len(cells.present)


def _refuse_censoring(event: Vector, *, is_array: bool) -> None:
    # In scikit-survival's arrays true is the event, and some of its data sets call that "cens".
    is_settled = is_array and event.values.dtype == bool and "censored" not in event.name.lower()
    if _CENSORING.search(event.name) and not is_settled:
        raise InputError(
            f"the name of the event {event.name!r} suggests that it marks the censored rows; set ",
            Parameter("pos_label"),
            " to the value that it has where the event happened",
        )


def _plain(value: Any) -> bool | None:
    """Return the truth that a value such as 1 or "no" states, or None if it states none."""
    return _PLAIN.get(fold(category_name(value)))


def _read_events(event: Vector, pos_label: Any) -> NDArray[np.bool_]:
    wanted = True if pos_label is None else _plain(pos_label)
    if event.values.dtype == bool and wanted is not None:
        return event.values if wanted else ~event.values
    what, cells = f"the event {event.name!r}", Cells(event.values, event.name, any_type=True)
    names = cells.categories()
    endings = sorted(set(names.values()))
    if wanted is not None and all(_plain(ending) is not None for ending in endings):
        happened = [ending for ending in endings if _plain(ending) == wanted]
    else:
        happened = _named_ending(what, endings, pos_label)
    codes = cells.map(lambda cell: names[cell] in happened if cell in names else np.nan)
    return read_numbers(codes, what) == 1


def _named_ending(what: str, endings: list[str], pos_label: Any) -> list[str]:
    """Return the ending that `pos_label` names, or none if every row has the other one."""
    parameter = Parameter("pos_label")
    if len(endings) > 2:
        listed = ", ".join(map(repr, endings[:4])) + (", ..." if len(endings) > 4 else "")
        raise InputError(
            f"{what} has {len(endings):,} values ({listed}), and competing risks are not "
            "supported; give it one value for the event and one for all other rows"
        )
    holds = f"{what} holds {' and '.join(map(repr, endings))}"
    if pos_label is None:
        raise InputError(f"{holds}; set ", parameter, " to the value that means the event")
    position = Matcher.of(endings).code(pos_label)
    if position == UNSEEN and len(endings) == 2:
        raise InputError(f"{holds}, but the model's ", parameter, f" is {pos_label!r}")
    return [] if position == UNSEEN else [endings[position]]
