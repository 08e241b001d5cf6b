"""Feather and Parquet files, and a folder of Parquet files as Spark writes it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet

from rulemill.files.formats.grid import Grid
from rulemill.table.cells import numbers_to_floats

BATCH_ROWS = 2**16
BATCH_CELLS = 2**21
# Spark's INT96 time stamps would wrap round after 2262 as nanoseconds.
_INT96: dict[str, Any] = {"coerce_int96_timestamp_unit": "us"}
_READING = _INT96 | {"pre_buffer": False, "buffer_size": 2**20}
_TEXT = (pa.string_view(), pa.large_string())


def batch_rows(n_columns: int) -> int:
    """Return the number of rows to read at a time."""
    return max(1, min(BATCH_ROWS, BATCH_CELLS // max(n_columns, 1)))


def open_parquet(path: Path) -> Grid:
    """Open a file, or a folder of them, a batch at a time."""
    if not path.is_dir():
        schema = pyarrow.parquet.ParquetFile(path, **_READING).schema_arrow
        return as_grid(schema, partial(_file_batches, path))
    if not any(path.rglob("*.parquet")):
        raise ValueError("it is a folder, and holds no Parquet files")
    import pyarrow.dataset as ds

    partitioning = ds.HivePartitioning.discover(infer_dictionary=True)
    dataset = ds.dataset(path, format=ds.ParquetFileFormat(**_INT96), partitioning=partitioning)
    return as_grid(dataset.schema, partial(_fragment_batches, dataset, are_whole=True))


def open_dataset(dataset: Any) -> Grid:
    """Open an Arrow dataset a batch at a time."""
    import pyarrow.dataset as ds

    try:
        is_plain = all(isinstance(own, ds.ParquetFileFragment) for own in dataset.get_fragments())
    except ValueError:  # A filtered dataset does not list them.
        is_plain = False
    return as_grid(dataset.schema, partial(_fragment_batches if is_plain else _scanned, dataset))


def open_feather(path: Path) -> Grid:
    """Open a file whole."""
    table = pyarrow.feather.read_table(path)
    return as_grid(table.schema, lambda names: table.select(names).to_batches())


def as_grid(schema: pa.Schema, read: Callable[[Sequence[str]], Iterable[pa.RecordBatch]]) -> Grid:
    """Return the grid of a table, given a function that reads some of its columns."""
    pandas = schema.pandas_metadata or {}
    index = [name for name in pandas.get("index_columns", []) if isinstance(name, str)]
    names = [name for name in schema.names if not name.startswith("__index_level_")]
    types = {column.get("field_name"): column["numpy_type"] for column in pandas.get("columns", [])}

    def select(wanted: Sequence[str]) -> Iterator[pa.RecordBatch]:
        for batch in read(wanted):
            columns = [_plain(batch[name], types.get(name, "")) for name in wanted]
            yield pa.record_batch(columns, wanted)

    labels = tuple(name for name in index if name in names)
    return Grid(names, select(names), typed=True, index=labels, select=select)


def _file_batches(
    source: Any, names: Sequence[str], row_groups: Sequence[int] | None = None
) -> Iterator[pa.RecordBatch]:
    with pyarrow.parquet.ParquetFile(source, **_READING) as file:
        held = [*filter(set(file.schema_arrow.names).__contains__, names)]
        yield from file.iter_batches(batch_rows(len(names)), row_groups, held)


def _scanned(dataset: Any, names: Sequence[str]) -> Iterator[pa.RecordBatch]:
    ahead = {"batch_readahead": 1, "fragment_readahead": 1}
    return dataset.to_batches(columns=names, batch_size=batch_rows(len(names)), **ahead)


def _fragment_batches(
    dataset: Any, names: Sequence[str], are_whole: bool = False
) -> Iterator[pa.RecordBatch]:
    """Read Parquet files one by one, since Arrow's scanner reads hundreds of megabytes ahead."""
    import pyarrow.dataset as ds

    fields = [dataset.schema.field(name) for name in names]
    for fragment in dataset.get_fragments():
        keys = ds.get_partition_keys(fragment.partition_expression)
        # A fragment that is asked for its row groups keeps its file's metadata in memory.
        row_groups = None if are_whole else [group.id for group in fragment.row_groups]
        with fragment.open() as file:
            for batch in _file_batches(file, names, row_groups):
                yield pa.record_batch([_column_of(batch, own, keys) for own in fields], names)


def _column_of(batch: pa.RecordBatch, field: pa.Field, keys: dict[str, Any]) -> pa.Array:
    """Return a column in the dataset's type. One that the file lacks is a key, or is missing."""
    is_coded = pa.types.is_dictionary(field.type)
    plain = field.type.value_type if is_coded else field.type
    if field.name in batch.schema.names:
        cells = batch[field.name]
    else:
        cells = pa.repeat(pa.scalar(keys.get(field.name), plain), len(batch))
    if not is_coded:
        return cells.cast(plain)
    return cells if pa.types.is_dictionary(cells.type) else cells.cast(plain).dictionary_encode()


def _plain(cells: pa.Array, pandas_type: str) -> pa.Array:
    """Return cells in a type that Arrow's functions all take, and that every batch has."""
    if pandas_type.startswith("period["):
        import pandas as pd

        periods = pd.api.types.pandas_dtype(pandas_type).__from_arrow__(cells)
        return pa.array(periods.to_timestamp(), pa.timestamp("us"))
    if cells.type == pa.float16():
        return pa.array(numbers_to_floats(cells.to_numpy(zero_copy_only=False)), from_pandas=True)
    if pa.types.is_dictionary(cells.type):
        positions, levels = cells.indices.cast(pa.int32()), _plain(cells.dictionary, "")
        return pa.DictionaryArray.from_arrays(positions, levels, ordered=cells.type.ordered)
    return cells.cast(pa.string()) if cells.type in _TEXT else cells
