"""What `fit_many` is given, as a lazy stream of data sets."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulemill.errors import held_warnings, warn
from rulemill.model.formatting import format_name
from rulemill.table.cells import Cells
from rulemill.table.groups import Columns, Rows, group_rows
from rulemill.table.infer import type_once
from rulemill.table.lifetimes import read_lifetimes
from rulemill.table.sources import Source
from rulemill.table.vectors import Vector

POOL: tuple[()] = ()
"""The group of all a frame's rows."""


class Arguments(NamedTuple):
    """The arguments of one `fit`, and the times by which its folds are made."""

    X: Any
    y: Any
    weights: Any = None
    groups: Any = None
    times: Any = None


class Pooled(NamedTuple):
    """A group of this many rows, which is too small for a model of its own."""

    n_rows: int


Job = tuple[Hashable, Arguments | Pooled | Exception]
"""A key, with what to fit or the reason why there is nothing to fit."""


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

    def arguments(self, X: Any, columns: Columns, target: str) -> Arguments:
        """Return the arguments of one fit, given its inputs and the same rows' other columns."""
        named = (self.weights, self.groups, self.time)
        others = (None if name is None else columns.named_column(name).values for name in named)
        return Arguments(X, columns.vector(target, self.event), *others)

    def merged(self, other: "Layout") -> "Layout":
        """Return the layout of two batches together, whose keys must mean the same."""
        if self.by != other.by:
            raise ValueError(
                f"batches merge only if they have the same by=, not {[*self.by]} and {[*other.by]}"
            )
        if self.keyed_by_target and other.keyed_by_target:
            return replace(other, targets=tuple(dict.fromkeys(self.targets + other.targets)))
        if self.keyed_by_target or other.keyed_by_target or self.targets != other.targets:
            raise ValueError(
                "batches merge only if they have the same target=, or each has a list of targets"
            )
        return other

    def describe(self, key: Hashable) -> str:
        """Return a key in words."""
        names = [*self.by, *(["target"] if self.keyed_by_target else [])] or ["key"]
        values = key if isinstance(key, tuple) and (len(names) > 1 or not key) else (key,)
        parts = [
            f"{format_name(name)} {'is missing' if value is None else '= ' + format_name(value)}"
            for name, value in zip(names[len(names) - len(values) :], values, strict=True)
        ]
        return ", ".join(["all rows, pooled", *parts] if len(values) < len(names) else parts)

    def key(self, group: Hashable, target: str | None) -> Hashable:
        """Return the key of one group's model for one target."""
        if not self.keyed_by_target:
            return group
        if not self.by:
            return target
        return (*group, target) if isinstance(group, tuple) else (group, target)

    def pool_key(self, target: str | None) -> Hashable:
        """Return the key of the model of all rows for one target."""
        return self.key(POOL, target)

    def target_of(self, key: Any) -> str | None:
        """Return the target that a key names, if there are several."""
        if not self.keyed_by_target:
            return None
        return key[-1] if self.by else key

    def group_of(self, key: Any) -> tuple[Hashable, ...]:
        """Return a key's value in each `by` column, or none for the pool's."""
        if self.keyed_by_target:
            return key[:-1] if self.by else POOL
        return key if isinstance(key, tuple) else (key,)

    def check_target(self, target: Any) -> str | None:
        """Return the name in a `target` argument, or None if keys name no target."""
        if not self.keyed_by_target:
            return None
        if target is None and len(self.targets) == 1:
            return self.targets[0]
        if str(target) not in self.targets:
            raise ValueError(f"target must be one of {list(self.targets)}, not {target!r}")
        return str(target)

    def output_prefixes(self) -> dict[str | None, str]:
        """Return each `target` argument, with what the names of its outputs start with."""
        return {name: f"{name}_" for name in self.targets} if self.keyed_by_target else {None: ""}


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
    frame = Columns.of(data)
    columns = Columns({name: frame.named_column(name) for name in layout.special}, frame.n_rows)
    if not columns.n_rows:
        raise ValueError("the frame has no rows")
    if layout.event is not None:
        _check_event(columns.vector(layout.event), getattr(estimator, "pos_label", None))
    groups = group_rows(columns, layout.by) if layout.by else {}
    has_pool = pool_below is not None or not layout.by
    inputs = _typed(frame.without(layout.special), estimator.categorical_features)

    is_known = _known_targets(columns, layout.targets) if layout.keyed_by_target else {}

    def each_target(group: Hashable, rows: Rows | None) -> Iterator[Job]:
        whole = None
        for target in layout.targets:
            own = rows
            if target in is_known:
                own = (
                    np.flatnonzero(is_known[target])
                    if rows is None
                    else rows[is_known[target][rows]]
                )
            key = layout.key(group, target)
            if own is not None and rows is not None and len(own) < (pool_below or 0):
                yield key, Pooled(len(own))
            elif own is not None and not len(own):
                yield key, ValueError(f"the target {target!r} is missing in every row")
            elif own is rows:
                whole = whole or take(rows)
                yield key, layout.arguments(*whole, target)
            else:
                yield key, layout.arguments(*take(own), target)

    def take(rows: Rows | None) -> tuple[Source, Columns]:
        return (inputs, columns) if rows is None else (inputs.take(rows), columns.take(rows))

    def jobs() -> Iterator[Job]:
        if has_pool:
            yield from each_target(POOL, None)
        for group, rows in groups.items():
            yield from each_target(group, rows)

    return jobs(), (len(groups) + has_pool) * len(layout.targets)


def _known_targets(columns: Columns, targets: Sequence[str]) -> dict[str, NDArray[np.bool_]]:
    """Return, for each target that has missing values, which rows have it."""
    found = {}
    for target in targets:
        values = columns.named_column(target).values
        if values.dtype.kind not in "fiub":
            values = Cells(values, target, any_type=True).map(lambda _: 0)
        if (missing := np.isnan(values)).any():
            warn(f"the target {target!r} is missing in {missing.sum():,} rows, which its fits skip")
            found[target] = ~missing
    return found


def _typed(inputs: Source, categorical_features: Any) -> Source:
    """Return a frame's inputs typed, or as they are if that fails.

    Each fit then types its own rows, so that a bad cell costs only the group that has it.
    """
    try:
        with held_warnings() as held:
            typed = type_once(inputs, categorical_features)
    except (ValueError, TypeError):
        return inputs
    for warning in held:
        warn(warning)
    return typed


def _check_event(event: Vector, pos_label: Any) -> None:
    """Check the whole column: if it holds 1 and 2, a group of only 1s would pass for events."""
    endings = np.array(Cells(event.values, event.name, any_type=True).present, object)
    times = Vector(f"time to {event.name}", np.ones(len(endings)), Vector(event.name, endings))
    read_lifetimes(times, len(endings), pos_label)


def _checked_job(item: Any) -> Job:
    if not (isinstance(item, tuple | list) and len(item) == 2 and isinstance(item[0], Hashable)):
        raise TypeError("each item must be (key, (X, y)); enumerate(...) gives data sets keys")
    key, arguments = item
    if isinstance(arguments, tuple | list) and len(arguments) in (2, 3, 4):
        return key, Arguments(*arguments)
    return key, TypeError("a data set must be (X, y), which sample_weight and groups may follow")
