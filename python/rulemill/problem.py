"""The rows to learn from, as the kernels take them. They read each field by its name."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulemill.table import Column, Floats
from rulemill.table.cuts import round_dates
from rulemill.table.derived import Derived
from rulemill.training import Training


class Response(NamedTuple):
    """The target as the user has it, and the loss to fit it under.

    Attributes
    ----------
    values : ndarray
        Numbers, positions among the classes, or times that are negative where censored.
    parameter : float or None
        The loss's: a power, a quantile's level, or the number of classes.
    """

    loss: str
    values: Floats
    weights: Floats | None
    parameter: float | None = None
    offsets: Floats | None = None
    exposures: Floats | None = None


class Constraints(NamedTuple):
    """What the user demands of an input; see the kernels' type of this name."""

    direction: int = 0
    alone: bool = False
    linear: bool = False
    barred: bool = False
    pinned: bool = False
    operand: bool = False
    may_log: bool = False
    needs_log: bool = False


class Input(NamedTuple):
    """What the kernels must know of a column, or of an input worked out from any."""

    meaning: str
    n_categories: int | None
    round_dates: list[list[float]] | None
    cuts: Sequence[float] | None
    origin: int
    is_cycle: bool
    has_missing: bool
    has_sentinels: bool
    two_values: tuple[float, float] | None
    constraints: Constraints
    derivation: tuple[str, int, int] | None = None


class Data(NamedTuple):
    """The inputs and the target."""

    values: Floats | list[Floats]
    inputs: list[Input]
    response: Response
    groups: NDArray[np.uint32] | None
    named: bool


def kernel_data(
    training: Training, response: Response, constraints: Sequence[Constraints] = ()
) -> Data:
    """Return training data for the kernels, with any `constraints` on each of its inputs."""
    table, inputs = training.inputs, []
    n_stored = len(training.table.columns)
    positions = {column.name: at for at, column in enumerate(table.columns)}
    for at, column in enumerate(table.columns):
        own = constraints[at] if constraints else Constraints()
        sources = [at] if at < n_stored else [positions[source.name] for source in column.sources]
        origin = sources[0]
        if at in training.reserved:
            own = Constraints(barred=True, pinned=True)
        elif column.name in training.cuts:
            own = own._replace(pinned=True)
        elif not training.ignored.isdisjoint(sources) and not own.pinned:
            own = own._replace(barred=True)
        inputs.append(
            Input(
                _meaning(column),
                None if column.is_ordered else len(column.categories),
                round_dates(column, table.values[at]) if column.kind == "date" else None,
                training.allowed_cuts(column),
                origin,
                column.cycle is not None,
                column.has_gaps,
                bool(column.special),
                column.two_values,
                own,
                (column.operation, origin, sources[-1]) if isinstance(column, Derived) else None,
            )
        )
    return Data(table.values, inputs, response, training.groups, table.named)


def _meaning(column: Column) -> str:
    if column.ordinal:
        return "ordinal"
    return "duration" if column.duration_unit else column.kind
