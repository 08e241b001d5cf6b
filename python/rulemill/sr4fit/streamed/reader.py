"""Read the blocks of a table as the fit of its sample read the sample."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rulemill import _core
from rulemill._core import CLASS_NOISE
from rulemill.errors import held_warnings
from rulemill.model import RuleEnsemble
from rulemill.problem import Response
from rulemill.sr4fit.job import Job
from rulemill.stream.blocks import Blocks
from rulemill.stream.sample import Roles
from rulemill.table import UNSEEN, Column, Floats, Table, conform
from rulemill.table.columns import lower_median
from rulemill.table.sources import arrow_to_raw
from rulemill.table.vectors import match_labels, read_numbers

Sums: TypeAlias = dict[Any, Any]
"""Numbers and arrays by name. Those of two blocks add up to those of both."""

LEAST_NOISE = 1e-3
"""A perfect fit still needs a scale: this share of the target's spread."""


class Derivatives(NamedTuple):
    """A loss and, with a row for each score, the means and the weighted derivatives."""

    loss: float
    means: Floats
    residuals: Floats
    curvatures: Floats

    @classmethod
    def at(cls, scores: Floats, response: Response) -> "Derivatives":
        """Return those at some scores, which lack any offset."""
        loss, matrices = _core.derivatives(scores, response)
        return cls(loss, *matrices)

    def noise_sums(self) -> Sums:
        """Return the sums from which `Noise` is estimated."""
        squares = np.square(self.residuals).sum()
        return {"rows": self.means.shape[1], "squares": squares, "curvature": self.curvatures.sum()}


class Noise(NamedTuple):
    """The loss that a unit of log-likelihood is worth, and how far a row strays from its score."""

    dispersion: float
    spread: float

    @classmethod
    def of(cls, sums: Sums, response: Response) -> "Noise":
        """Return Pearson's estimate, for the sample's kind and scale of target."""
        link = _core.LOSS_LINKS[response.loss]
        least = LEAST_NOISE * (response.values.std() if link == "identity" else 1)
        curvature = max(sums["curvature"] / sums["rows"], np.finfo(float).tiny)
        dispersion = max(sums["squares"] / sums["rows"] / curvature, least**2 * curvature)
        if link not in ("identity", "log"):
            # Classes that are told apart leave no residuals, which would make any term look sure.
            return cls(max(dispersion, 1.0), CLASS_NOISE)
        spread = float(np.sqrt(dispersion / curvature))
        return cls(dispersion, spread if link == "identity" else min(spread, 1.0))


def weights_of(response: Response) -> Floats:
    """Return what each row counts for in a rate or a mean."""
    weights = np.ones(len(response.values)) if response.weights is None else response.weights
    return weights if response.exposures is None else weights * response.exposures


def target_limits(job: Job) -> tuple[float, float]:
    """Return the limits beyond which a target is a gross error, as the sample shows them."""
    values = job.response.values
    low, high = _core.kept_targets(job.problem(), job.settings)
    # The sample may lack the furthest sound values, and errors lie further out than twice these.
    median = lower_median(values)
    return (
        2 * low - median if values.min() < low else -np.inf,
        2 * high - median if values.max() > high else np.inf,
    )


@dataclass(frozen=True, eq=False)
class BlockReader:
    """Gives a block's inputs and response. On a cluster it is sent to the workers.

    Attributes
    ----------
    model : RuleEnsemble
        It knows the classes, their weights, and any exposure and offset.
    columns : sequence of Column
        Those to read.
    roles : Roles
    mean_weight : float
    loss : (str, float or None)
        Its name and its parameter.
    limits : (float, float)
        See `target_limits`.
    """

    model: RuleEnsemble
    columns: Sequence[Column]
    roles: Roles
    mean_weight: float
    loss: tuple[str, float | None]
    limits: tuple[float, float]

    @classmethod
    def of(
        cls, model: RuleEnsemble, columns: Sequence[Column], job: Job, limits: tuple[float, float]
    ) -> "BlockReader":
        """Return the reader for the table that a job's rows were drawn from."""
        whole = job.training.whole
        loss = str(model.loss), job.response.parameter
        return cls(model, columns, whole.roles, whole.mean_weight, loss, limits)

    def sample(self, job: Job) -> tuple[Table, Response]:
        """Return a job's own rows under the model's loss, without the gross errors."""
        table, response = job.training.table, job.response._replace(loss=self.loss[0])
        is_error = self._is_error(response.values)
        return _take(table, response, ~is_error) if is_error.any() else (table, response)

    def _is_error(self, y: Floats) -> NDArray[np.bool_]:
        return (y < self.limits[0]) | (y > self.limits[1])

    def add_up(self, blocks: Blocks, summarize: Callable[[Table, Response], Sums]) -> Sums:
        """Return the sums over all the blocks, with the number of gross "errors" left out."""
        roles = self.roles._replace(groups=None, time=None).names
        names = [*roles, *(column.name for column in self.columns)]
        return blocks.fold(partial(self._summarize, summarize), _add, names)

    def _summarize(self, summarize: Callable[[Table, Response], Sums], block: pa.Table) -> Sums:
        block, weights = self.roles.counted(block)
        if not len(block):
            return {"errors": 0}
        # The sample has given the warnings that are due. A category that it lacks is no news.
        with held_warnings():
            table, model = conform(block, self.columns, named=True), self.model
            y, factors = self._target(block[self.roles.target])
            offsets = None if model.offset is None else model.offset_of(table)[:, 0]
            weights = weights * factors / self.mean_weight
            response = Response(
                self.loss[0], y, weights, self.loss[1], offsets, model.exposure_of(table)
            )
            is_error = self._is_error(y)
            kept = (weights_of(response) > 0) & ~is_error
            if not kept.all():
                table, response = _take(table, response, kept)
            return (summarize(table, response) if kept.any() else {}) | {"errors": is_error.sum()}

    def _target(self, cells: pa.ChunkedArray) -> tuple[Floats, Any]:
        """Return the values to fit, and the factor by which each row's class is weighted."""
        model = self.model
        if model.classes is None:
            return read_numbers(arrow_to_raw(cells).values, f"the target {model.target!r}"), 1.0
        coded = cells.combine_chunks().dictionary_encode()
        labels = match_labels(arrow_to_raw(coded.dictionary).cells(), model.classes)
        codes = labels[coded.indices.to_numpy()]
        factors = (
            np.ones(len(model.classes))
            if model.class_weights is None
            else np.array(model.class_weights.factors)
        )
        y = codes == model.positive if len(model.classes) == 2 else codes
        return y.astype(np.float64), np.where(codes == UNSEEN, 0.0, factors[codes])


def _take(table: Table, response: Response, kept: NDArray[np.bool_]) -> tuple[Table, Response]:
    """Return the rows that a mask marks."""
    vectors = {
        name: vector[kept] for name, vector in response._asdict().items() if np.ndim(vector) == 1
    }
    values = [column[kept] for column in table.values]
    return Table(table.columns, values, int(kept.sum()), table.named), response._replace(**vectors)


def _add(first: Sums, second: Sums) -> Sums:
    return first | second | {name: first[name] + second[name] for name in first.keys() & second}
