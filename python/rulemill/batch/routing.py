"""Which of a batch's models scores each row, and what they give."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from statistics import median_low
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulemill.batch.compiled import decode
from rulemill.batch.heads import Outputs
from rulemill.batch.jobs import Layout, column_names
from rulemill.batch.table import TermTable
from rulemill.errors import RulemillWarning, each_topic_once, warn
from rulemill.model import Model
from rulemill.model.program import without_times
from rulemill.model.survival import name_times
from rulemill.table.groups import Grouper, Rows, SomeRows

Scored = list[tuple[Rows, Outputs]]
"""Some rows and their outputs, for each kind of model that has any."""


class Router:
    """Takes each row to its model.

    Parameters
    ----------
    holders : dict
        For each key, the key that holds its model: itself, the pool's, or `NO_MODEL`.
    layout : Layout
    load, compiled : callable
        Give the model of a key that holds one, and its compiled form.

    Attributes
    ----------
    keys : list
        The keys that hold a model, in the order of the `table`.
    """

    NO_MODEL = object()

    def __init__(
        self,
        holders: Mapping[Hashable, Hashable],
        layout: Layout,
        load: Callable[[Hashable], Model],
        compiled: Callable[[Hashable], bytes],
    ) -> None:
        self._layout, self.load, self._compiled = layout, load, compiled
        self.keys = [key for key, holder in holders.items() if holder is key]
        places = {key: at for at, key in enumerate(self.keys)}
        self._places = {key: places.get(holder, -1) for key, holder in holders.items()}
        self._grouper = cache(self._grouper_by)
        self.of_target = cache(self._of_target)
        self._horizon = cache(self._horizon_of)

    @cached_property
    def table(self) -> TermTable:
        """All the models' terms."""
        models = [decode(self._compiled(key)) for key in self.keys]
        return TermTable(models, lambda at: self.load(self.keys[at]))

    def _grouper_by(self, names: Sequence[str]) -> Grouper:
        pools = {self._layout.pool_key(target) for target in self._layout.targets}
        return Grouper(names, [key for key in self._places if key not in pools])

    def _of_target(self, target: str | None) -> Rows:
        """Return the positions of a target's models."""
        layout = self._layout
        if not layout.keyed_by_target:
            return np.arange(len(self.keys))
        return np.flatnonzero([layout.target_of(key) == target for key in self.keys])

    def choose(self, X: SomeRows, by: Any, target: Any) -> Rows:
        """Return the position of each row's model, or -1 with a warning if it has none."""
        layout, places = self._layout, self._places
        names, target = column_names(by, "by") or layout.by, layout.check_target(target)
        pool = layout.pool_key(target)
        if not (names or layout.keyed_by_target or pool in places):
            raise ValueError("pass by=, the column that holds each row's key")
        groups, codes = self._grouper(names).encode(X)
        keys = [layout.key(group, target) for group in groups] if target is not None else groups
        if_new = places.get(pool, -1)
        chosen = np.array([places.get(key, if_new) for key in keys], np.intp)[codes]
        if (lacks := chosen < 0).any():
            topic = "rows get no prediction in groups that have no model"
            warn(RulemillWarning(topic, repr(keys[codes[lacks.argmax()]])))
        return chosen

    def specimens(self, target: str | None) -> list[Model]:
        """Return a model for each kind of output that a target's models give."""
        return self.table.specimens(self.of_target(target))

    def name_times(self, target: str | None, times: Any) -> dict[str, float] | None:
        """Return the times to which a target's models give survival, if they do, by name."""
        if (horizon := self._horizon(target)) is None:
            return without_times(times) or None
        return name_times(horizon if times is None else times)

    def _horizon_of(self, target: str | None) -> float | None:
        """Return one time for a target's survival models, which their order does not change."""
        known = [own for own in self.table.horizons(self.of_target(target)) if own is not None]
        return median_low(known) if known else None

    def score(self, X: SomeRows, by: Any, target: Any, times: Any = None) -> Scored:
        """Return the rows' outputs. `times` are from `name_times`."""
        chosen = self.choose(X, by, target)
        with each_topic_once():
            return list(self.table.score(X, chosen, times))


def gather(parts: Iterator[tuple[Rows, NDArray[Any]]], n_rows: int) -> NDArray[Any]:
    """Return some rows' values as one array. Another row gets NaN, or None among labels."""
    found = list(parts)
    kinds = {values.dtype.kind for _, values in found}
    if len(kinds) == 1 and sum(len(rows) for rows, _ in found) == n_rows:
        whole = np.empty(n_rows, np.result_type(*{values.dtype for _, values in found}))
    else:
        whole = np.full(n_rows, np.nan if kinds <= {"f"} else None)
    for rows, values in found:
        whole[rows] = values
    return whole
