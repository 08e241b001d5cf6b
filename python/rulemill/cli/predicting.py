"""The steps of `rulemill predict`, for one model or for a model for each group."""

import datetime as dt
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from tqdm import tqdm

from rulemill.batch import Fits
from rulemill.batch.file import is_batch
from rulemill.batch.jobs import POOL
from rulemill.batch.lowering import all_classes
from rulemill.files import ReadOptions
from rulemill.files.read import DataFile
from rulemill.model import Model, load
from rulemill.model.formatting import distinct
from rulemill.model.program import output_names
from rulemill.table import Column
from rulemill.table.groups import Columns


class Outputs(NamedTuple):
    """The columns of results, which must be the same for every batch and every group."""

    n_reasons: int
    toward: str | None
    times: Any
    classes: NDArray[Any] | None = None

    def for_models(self, models: Sequence[Model]) -> "Outputs":
        """Return the columns for some models, with a probability for each class of any."""
        times = self.times or getattr(models[0], "horizon", None)
        return self._replace(times=times, classes=all_classes(models))

    def compute(self, model: Model, X: Columns) -> pa.Table:
        """Return a row of results for each row."""
        predicted = model.predict(X)
        if self.classes is None:
            columns = [pa.array(predicted, pa.float64())]
        else:
            labels = self.classes.astype(str) if self.classes.dtype == object else self.classes
            columns = [pa.array(labels).take(np.searchsorted(self.classes, predicted))]
        if self.classes is not None and model.classes is not None:
            shares = np.zeros((len(self.classes), X.n_rows))
            shares[np.searchsorted(self.classes, model.classes)] = model.predict_proba(X).T
            columns += list(shares)
        further = model.further_outputs(X, self.times)
        results = pa.table([*columns, *further.values()], [*output_names(self.classes), *further])
        if self.n_reasons:
            for name, cells in model.reasons(X, self.n_reasons, toward=self.toward).items():
                kind = pa.float64() if cells.dtype == float else pa.string()
                results = results.append_column(name, pa.array(cells).cast(kind))
        return results


def score_file(
    saved: Path, data: Path, reading: ReadOptions, ids: Sequence[str], outputs: Outputs
) -> Iterator[pa.Table]:
    """Yield batches of results, each row after its cells of the `ids` columns."""
    fits = load_groups(saved) if is_batch(saved) else None
    models = [load(saved)] if fits is None else list(fits.models.values())
    # One model's column serves for all, since each matches the categories for itself.
    used = {column.name: column for model in models for column in model.used_columns}
    reads = [*used.values(), *([] if fits is None else key_columns(fits))]
    file = DataFile(data, reading, [*ids, *(column.name for column in reads or models[0].columns)])
    if fits is None and not models[0].named:  # Fitted on an array, it takes the columns in order.
        file.name_by_position([column.name for column in models[0].columns])
        models = [replace(models[0], named=True)]
    outputs = outputs.for_models(models)
    with tqdm(unit=" rows", unit_scale=True, disable=None, leave=False, delay=1) as progress:
        for typed, cells in file.stream(reads, carry=ids):
            X = Columns.of(typed)
            results = outputs.compute(models[0], X) if fits is None else _route(fits, outputs, X)
            # A clash renames the carried column, so that results always have their usual names.
            names = distinct(results.column_names + cells.column_names)[results.num_columns :]
            yield pa.table(cells.columns + results.columns, names + results.column_names)
            progress.update(X.n_rows)


def load_groups(path: Path) -> Fits:
    """Return the models that `fit --by` saved."""
    fits = Fits.load(path)
    if not (fits.layout.by and fits.models) or fits.layout.keyed_by_target:
        raise ValueError(f"{path} must hold one model, or those of `fit --by`; use Fits.predict")
    return fits


def key_columns(fits: Fits) -> list[Column]:
    """Return the columns that choose a row's model, in the types that their keys have."""
    keys = [
        key if isinstance(key, tuple) else (key,)
        for key in [*fits.models, *fits.errors]
        if key != POOL
    ]
    columns = []
    for name, values in zip(fits.layout.by, zip(*keys, strict=True), strict=True):
        present = [value for value in dict.fromkeys(values) if value is not None]
        if all(isinstance(value, str) for value in present):
            columns.append(Column(name, "category"))
        elif isinstance(present[0], bool):
            columns.append(Column(name, "boolean"))
        else:
            columns.append(Column(name, "date" if isinstance(present[0], dt.date) else "number"))
    return columns


def _route(fits: Fits, outputs: Outputs, X: Columns) -> pa.Table:
    """Score each group's rows with its model. A row without a model gets empty results."""
    # With no model for any row, scoring none of them still gives the columns.
    routed = list(fits.route(X)) or [(next(iter(fits.models.values())), np.arange(0))]
    results = pa.concat_tables(outputs.compute(model, X.take(rows)) for model, rows in routed)
    positions = np.full(X.n_rows, -1)
    positions[np.concatenate([rows for _, rows in routed])] = np.arange(len(results))
    return results.take(pa.array(positions, mask=positions < 0))
