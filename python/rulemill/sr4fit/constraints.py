"""What a reviewer demands of a model: monotone columns, and terms that it must or must not have."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from rulemill._core import SURVEYED_ROWS
from rulemill.derivation import Offered, derived_among, with_derived
from rulemill.errors import InputError, Parameter
from rulemill.model import Term
from rulemill.problem import Constraints, Response
from rulemill.sr4fit.required import read_required, required_inputs
from rulemill.sr4fit.settings import Settings
from rulemill.table import Column
from rulemill.table.columns import spread_rows
from rulemill.table.infer import find_column, find_columns
from rulemill.training import Training

PLAIN_Z = 4.0


class Demands(NamedTuple):
    """The demands, with columns by name.

    Attributes
    ----------
    directions : dict
        See `read_directions`.
    alone : set of str
        The columns that appear only in terms of their own.
    linear : set of str
        Those whose linear term the model must have.
    rules : list
        The other terms that it must have, each with the user's words for it.
    logarithms : set of str
        The inputs whose logarithm it must have.
    offered : Offered
        The derived inputs and logarithms that it may have.
    apart : set of str
        The columns that the search may not combine with another.
    """

    directions: dict[str, int]
    alone: Collection[str] = ()
    linear: Collection[str] = ()
    rules: Sequence[tuple[str, Term]] = ()
    logarithms: Collection[str] = ()
    offered: Offered = Offered()
    apart: Collection[str] = ()

    def may_log(self, name: str) -> bool:
        """Return whether the model may have an input's logarithm."""
        return self.offered.discovers or name in self.offered.logarithms or name in self.logarithms

    def on(self, inputs: Sequence[Column], wanted: Iterable[Column]) -> list[Constraints]:
        """Return the constraints on some inputs. Those `wanted` are to stay as they are."""
        read = [column for _, rule in self.rules for column in rule.columns]
        discovers, _, logarithms = self.offered
        pinned = {*self.directions, *self.linear, *self.logarithms, *logarithms}
        pinned.update([column.name for column in (*wanted, *read)])
        named = {*pinned, *self.alone, *self.apart}
        usual = Constraints(operand=discovers, may_log=discovers)

        def on_named(column: Column) -> Constraints:
            return Constraints(
                direction=self.directions.get(column.name, 0),
                alone=any(source.name in self.alone for source in column.sources),
                linear=column.name in self.linear,
                pinned=column.origin.name in pinned,
                operand=discovers and column.is_stored and column.name not in self.apart,
                may_log=self.may_log(column.name),
                needs_log=column.name in self.logarithms,
            )

        return [
            usual if own.is_stored and own.name not in named else on_named(own) for own in inputs
        ]


def with_demanded_inputs(estimator: Any, training: Training, offered: Offered) -> Training:
    """Return the training data with the derived inputs that are offered or that demands name."""
    directed = derived_among(estimator.monotone, training).values()
    required = required_inputs(estimator.required_rules, training)
    return with_derived(training, [*offered.inputs, *directed, *required])


def read_demands(
    estimator: Any, training: Training, response: Response, settings: Settings, offered: Offered
) -> Demands:
    """Return an estimator's `monotone`, `no_interactions` and `required_rules`, checked."""
    names = [column.name for column in training.table.columns]
    alone = [names[at] for at in find_columns(estimator.no_interactions, names, "no_interactions")]
    directions = read_directions(estimator.monotone, training, response)
    required = read_required(estimator.required_rules, training, settings)
    _check_class_meant(directions, training, response)
    apart = {*alone, *training.cuts}
    return Demands(directions, set(names if settings.scale else alone), *required, offered, apart)


def read_directions(monotone: Any, training: Training, response: Response) -> dict[str, int]:
    """Return the way that the score must move with each monotone column.

    The kernels hold each term's weight to the sign that makes it monotone alone, and so their sum
    is too, for all inputs.
    """
    if monotone is None:
        return {}
    if not isinstance(monotone, Mapping):
        raise TypeError(f"monotone must be a dict such as {{'age': 1}}, not {monotone!r}")
    columns, derived = training.table.columns, derived_among(monotone, training)
    names, directions = [column.name for column in columns], {}
    for key, direction in monotone.items():
        column = derived.get(key) or columns[find_column(key, names, "monotone")]
        if direction not in (-1, 0, 1):
            raise ValueError(f"monotone[{key!r}] must be 1, -1 or 0, not {direction!r}")
        if direction and not column.is_ordered:
            raise ValueError(
                f"monotone needs numbers, dates or ordered_features, but {key!r} is a {column.kind}"
            )
        if direction and response.loss == "softmax":
            raise ValueError("monotone needs two classes or a number as the target")
        if direction:
            directions[column.name] = int(direction)
    return directions


def _check_class_meant(
    directions: Mapping[str, int], training: Training, response: Response
) -> None:
    """Refuse directions that plainly speak of the first class, when no class was named."""
    if not directions or training.classes is None or training.positive is not None:
        return
    table = training.inputs
    rows = spread_rows(table.n_rows, SURVEYED_ROWS)
    weights = None if response.weights is None else response.weights[rows]
    errors = response.values[rows] - np.average(response.values[rows], weights=weights)
    errors *= 1.0 if weights is None else weights
    agreement = []
    for column, values in zip(table.columns, table.values, strict=True):
        if column.name in directions:
            present = ~np.isnan(values[rows])
            ordered = np.sort(own := values[rows][present])
            ranks = ordered.searchsorted(own) + ordered.searchsorted(own, "right") - len(own)
            scores = directions[column.name] * ranks * errors[present]
            agreement.append(scores.sum() / (np.linalg.norm(scores) or 1.0))
    # One mistaken direction among sound ones is the user's to keep; it is not the wrong class.
    total, agreeing = sum(agreement), sum(z for z in agreement if z > 0)
    if total < -max(PLAIN_Z * len(agreement) ** 0.5, 2 * agreeing):
        first, second = training.classes.tolist()
        raise InputError(
            f"the directions in monotone speak of the class {second!r}, and the data plainly "
            "contradicts them; set ",
            Parameter("pos_label"),
            f" to {first!r} if they are meant for that class, or to {second!r} to keep them",
        )
