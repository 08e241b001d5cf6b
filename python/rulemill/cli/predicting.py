"""The steps of `rulemill predict`, for one model or for a model for each group."""

import datetime as dt
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from functools import partial
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from tqdm import tqdm

from rulemill.batch import Fits
from rulemill.batch.file import is_batch
from rulemill.batch.heads import Outputs
from rulemill.batch.lowering import all_classes
from rulemill.files import ReadOptions
from rulemill.files.read import DataFile
from rulemill.model import Model, load
from rulemill.model.formatting import distinct
from rulemill.model.program import output_names
from rulemill.table import Column
from rulemill.table.groups import SomeRows, stored_key

ROWS_PER_MODEL = 100
"""Each model has a fixed cost in each block, which is small beside that of this many rows."""
MOST_BLOCK_BYTES = 2**25


class Wanted(NamedTuple):
    """What the options ask for, besides predictions."""

    n_reasons: int
    toward: str | None
    times: Any


def score_file(
    saved: Path, data: Path, reading: ReadOptions, ids: Sequence[str], wanted: Wanted
) -> Iterator[pa.Table]:
    """Yield batches of results, each row after its cells of the `ids` columns."""
    if is_batch(saved):
        fits = load_groups(saved)
        # One model's column serves for all, since each matches the categories for itself.
        reads = [*fits._router.table.used_columns(), *key_columns(fits)]
        file = DataFile(data, reading, [*ids, *(column.name for column in reads)])
        blocks = _joined(file.stream(reads, carry=ids), ROWS_PER_MODEL * len(fits._router.keys))
        score = partial(_score_groups, fits)
    else:
        model = load(saved)
        reads = list(model.used_columns)
        file = DataFile(data, reading, [*ids, *(column.name for column in reads or model.columns)])
        if not model.named:  # Fitted on an array, it takes the columns in order.
            file.name_by_position([column.name for column in model.columns])
            model = replace(model, named=True)
        blocks = file.stream(reads, carry=ids)
        score = partial(_score, model, model.classes)
    with tqdm(unit=" rows", unit_scale=True, disable=None, leave=False, delay=1) as progress:
        for typed, cells in blocks:
            results = score(SomeRows.of(typed), wanted)
            # A clash renames the carried column, so that results always have their usual names.
            names = distinct(results.column_names + cells.column_names)[results.num_columns :]
            yield pa.table(cells.columns + results.columns, names + results.column_names)
            progress.update(len(results))


def load_groups(path: Path) -> Fits:
    """Return the models of a frame's groups or targets."""
    fits = Fits.load(path)
    if not (fits.layout.targets and fits.models):
        raise ValueError(f"{path} must hold one model, or those of `fit --by`; use Fits.predict")
    return fits


def key_columns(fits: Fits) -> list[Column]:
    """Return the columns that choose a row's model, in the types that their keys have."""
    groups = [*filter(None, map(fits.layout.group_of, [*fits.models, *fits.errors]))]
    columns = []
    for at, name in enumerate(fits.layout.by):
        present = [key for key in dict.fromkeys(group[at] for group in groups) if key is not None]
        if present and all(isinstance(key, bool) for key in present):
            columns.append(Column(name, "boolean"))
        elif present and all(isinstance(key, dt.date) for key in present):
            columns.append(Column(name, "date"))
        elif present and all(isinstance(stored_key(key), dt.timedelta) for key in present):
            columns.append(Column(name, "number", duration_unit="seconds"))
        else:
            is_number = present and all(isinstance(key, Real | Decimal) for key in present)
            columns.append(Column(name, "number" if is_number else "category"))
    return columns


def _joined(
    blocks: Iterable[tuple[pa.Table, pa.Table]], n_rows: int
) -> Iterator[tuple[pa.Table, pa.Table]]:
    """Join blocks until they have so many rows, or take much memory."""
    held: list[tuple[pa.Table, pa.Table]] = []

    def release() -> Any:
        typed, cells = zip(*held, strict=True)
        held.clear()
        return pa.concat_tables(typed), pa.concat_tables(cells)

    n_held = n_bytes = 0
    for typed, cells in blocks:
        # Each block's text is typed by itself, so one may have integers and the next floats.
        if held and (
            held[0][0].schema != typed.schema or n_held >= n_rows or n_bytes >= MOST_BLOCK_BYTES
        ):
            yield release()
            n_held = n_bytes = 0
        held.append((typed, cells))
        n_held, n_bytes = n_held + len(typed), n_bytes + typed.nbytes + cells.nbytes
    yield release()


def _score(model: Model, classes: NDArray[Any] | None, X: SomeRows, wanted: Wanted) -> pa.Table:
    """Return a row of results for each row."""
    shares = None if model.classes is None else model.predict_proba(X)
    further = model.further_outputs(X, wanted.times)
    results = _as_table(Outputs(model.predict(X), model.classes, shares, further), classes)
    if wanted.n_reasons:
        results = _with_reasons(results, model.reasons(X, wanted.n_reasons, toward=wanted.toward))
    return results


def _score_groups(fits: Fits, X: SomeRows, wanted: Wanted) -> pa.Table:
    """Score each row with its group's model for each target. Without one it gets empty results."""
    router, names, columns = fits._router, [], []
    for target, prefix in fits.layout.output_prefixes().items():
        if not (specimens := router.specimens(target)):
            continue
        classes, times = all_classes(specimens), router.name_times(target, wanted.times)
        scored = router.score(X, None, target, times)
        parts = [_as_table(outputs, classes) for _, outputs in scored]
        if not parts:  # Scoring no rows still gives the columns.
            none = Wanted(0, None, times and [*times.values()])
            parts = [_score(specimens[0], classes, X.take(np.arange(0)), none)]
        positions, n_placed = np.full(X.n_rows, -1), 0
        for rows, _ in scored:
            positions[rows] = np.arange(n_placed, n_placed := n_placed + len(rows))
        results = pa.concat_tables(parts).take(pa.array(positions, mask=positions < 0))
        if wanted.n_reasons:
            reasons = fits.reasons(X, wanted.n_reasons, toward=wanted.toward, target=target)
            results = _with_reasons(results, reasons)
        names += [prefix + name for name in results.column_names]
        columns += results.columns
    return pa.table(columns, distinct(names))


def _as_table(outputs: Outputs, classes: NDArray[Any] | None) -> pa.Table:
    """Return outputs with a probability for each of some classes, which include their own."""
    if classes is None:
        columns = [pa.array(outputs.predicted, pa.float64())]
    else:
        labels = classes.astype(str) if classes.dtype == object else classes
        shares = np.zeros((len(classes), len(outputs.predicted)))
        for label, own in outputs.by_class():
            shares[np.searchsorted(classes, label)] = own
        columns = [pa.array(labels).take(np.searchsorted(classes, outputs.predicted)), *shares]
    further = outputs.further
    return pa.table([*columns, *further.values()], [*output_names(classes), *further])


def _with_reasons(results: pa.Table, reasons: Any) -> pa.Table:
    for name, cells in reasons.items():
        kind = pa.float64() if cells.dtype == float else pa.string()
        results = results.append_column(name, pa.array(cells).cast(kind))
    return results
