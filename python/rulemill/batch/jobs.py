"""What `fit_many` is given, as a lazy stream of data sets."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sized
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from rulemill.model.formatting import format_name
from rulemill.table import read_table
from rulemill.table.cells import Cells
from rulemill.table.groups import Columns, Vector, group_rows
from rulemill.table.lifetimes import read_lifetimes

Job = tuple[Hashable, Any]
"""A key, with the arguments of `fit` or with the exception that stands in for them.

A group that is too small has `Pooled` there.
"""
POOL: tuple[()] = ()
"""The group of all a frame's rows."""


class Pooled(NamedTuple):
    """A group of this many rows, which gets the pooled model of a target."""

    n_rows: int
    target: str


@dataclass(frozen=True)
class Layout:
    """Which columns of a frame are not inputs, and so how keys are made.

    Attributes
    ----------
    by : tuple of str
    targets : tuple of str
    keyed_by_target : bool
        Whether the targets came as a list. Each key then ends with its target's name.
    weights, event, groups, time : str or None
    """

    by: tuple[str, ...] = ()
    targets: tuple[str, ...] = ()
    keyed_by_target: bool = False
    weights: str | None = None
    event: str | None = None
    groups: str | None = None
    time: str | None = None

    @classmethod
    def of(cls, target: Any, by: Any, *others: Any) -> "Layout":
        """Check the arguments of `fit_many` that name columns, in the order of the attributes."""
        singles = [
            None if name is None else column_names([name], parameter)[0]
            for name, parameter in zip(
                others, ("sample_weight", "event", "groups", "time"), strict=False
            )
        ]
        named = column_names(by, "by"), column_names(target, "target")
        layout = cls(*named, isinstance(target, list | tuple), *singles)
        if layout.special and not layout.targets:
            raise ValueError("by= and other columns' names need target=, the column to predict")
        if len(set(layout.special)) < len(layout.special):
            raise ValueError(
                f"target, by and the other roles name a column twice: {layout.special}"
            )
        return layout

    @property
    def special(self) -> list[str]:
        """The columns that are not inputs."""
        others = (self.weights, self.event, self.groups, self.time)
        return [*self.by, *self.targets, *(name for name in others if name is not None)]

    def arguments(self, columns: Columns, target: str) -> tuple[Any, ...]:
        """Return the `X`, `y` and `sample_weight` of one fit, then its rows' groups and times."""
        named = (self.weights, self.groups, self.time)
        others = (None if name is None else columns.named_column(name).values for name in named)
        return columns.without(self.special), columns.vector(target, self.event), *others

    def describe(self, key: Hashable) -> str:
        """Return a key in words."""
        names = [*self.by, *(["target"] * self.keyed_by_target)] or ["key"]
        values = key if isinstance(key, tuple) and (len(names) > 1 or not key) else (key,)
        parts = [
            f"{format_name(name)} {'is missing' if value is None else '= ' + format_name(value)}"
            for name, value in zip(names[len(names) - len(values) :], values, strict=True)
        ]
        return ", ".join(["all rows, pooled"] * (len(values) < len(names)) + parts)

    def key(self, group: Hashable, target: str) -> Hashable:
        """Return the key of one group's model for one target."""
        if not self.keyed_by_target:
            return group
        if not self.by:
            return target
        return (*group, target) if isinstance(group, tuple) else (group, target)


def column_names(names: Any, parameter: str) -> tuple[str, ...]:
    """Return a parameter that is None, a column's name or a list of them as a tuple."""
    listed = () if names is None else names if isinstance(names, list | tuple) else [names]
    if not all(isinstance(name, str | int) for name in listed):
        raise TypeError(f"{parameter} must name a column of the frame, not hold its values")
    return tuple(map(str, listed))


def plan_jobs(
    data: Any, layout: Layout, estimator: Any, pool_below: int | None
) -> tuple[Iterator[Job], int | None]:
    """Return the jobs, and their number if it is known."""
    is_table = hasattr(data, "shape") or hasattr(data, "columns") or isinstance(data, Columns)
    if is_table != bool(layout.targets) or not (is_table or isinstance(data, Iterable)):
        raise TypeError(
            "fit_many takes a mapping or an iterable of (key, (X, y)), or a data frame with target="
        )
    if pool_below is not None and not layout.by:
        raise ValueError("pool_below needs by=, the columns whose groups may be too small")
    if not is_table:
        items = data.items() if isinstance(data, Mapping) else data
        return map(_checked_job, items), len(data) if isinstance(data, Sized) else None
    columns = Columns.of(data)
    for name in layout.special:
        columns.named_column(name)
    if not columns.n_rows:
        raise ValueError("the frame has no rows")
    if layout.event is not None:
        _check_event(columns.vector(layout.event), getattr(estimator, "pos_label", None))
    groups = group_rows(columns, layout.by)

    def jobs() -> Iterator[Job]:
        if pool_below is not None:
            yield from _frame_jobs(POOL, columns, layout, estimator)
        for key, rows in groups.items():
            if len(rows) < (pool_below or 0):
                yield from ((layout.key(key, it), Pooled(len(rows), it)) for it in layout.targets)
            else:
                part = columns.take(rows) if layout.by else columns
                yield from _frame_jobs(key, part, layout, estimator)

    return jobs(), (len(groups) + (pool_below is not None)) * len(layout.targets)


def _check_event(event: Vector, pos_label: Any) -> None:
    """Check how the whole column is coded. Of 1 and 2, a group of only 1s would pass for events."""
    endings = np.array(Cells(event.values, event.name, any_type=True).present, object)
    times = Vector(f"time to {event.name}", np.ones(len(endings)), Vector(event.name, endings))
    read_lifetimes(times, len(endings), pos_label)


def _checked_job(item: Any) -> Job:
    if not (isinstance(item, tuple | list) and len(item) == 2 and isinstance(item[0], Hashable)):
        raise TypeError("each item must be (key, (X, y)); enumerate(...) gives data sets keys")
    key, arguments = item
    if isinstance(arguments, tuple | list) and len(arguments) in (2, 3):
        return key, (*arguments, None, None, None)[:5]
    return key, TypeError("a data set must be (X, y) or (X, y, sample_weight)")


def _frame_jobs(group: Hashable, part: Columns, layout: Layout, estimator: Any) -> Iterator[Job]:
    X: Any
    X, _, weights, *for_folds = layout.arguments(part, layout.targets[0])
    if len(layout.targets) > 1 and not _may_drop_rows(estimator, weights):
        try:
            X = read_table(X, estimator.categorical_features)
        except (ValueError, TypeError) as error:
            yield from ((layout.key(group, target), error) for target in layout.targets)
            return
    for target in layout.targets:
        yield layout.key(group, target), (X, part.vector(target, layout.event), weights, *for_folds)


def _may_drop_rows(estimator: Any, weights: Any) -> bool:
    """Return whether a weight is zero: `fit` types the columns only after such rows are gone."""
    factors = getattr(estimator, "class_weight", None)
    by_class = isinstance(factors, Mapping) and not all(factors.values())
    return by_class or (weights is not None and 0 in weights.tolist())
