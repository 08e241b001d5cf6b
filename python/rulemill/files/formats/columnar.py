"""Feather and Parquet files, and a folder of Parquet files as Spark writes it."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet

from rulemill.files.formats.grid import Grid
from rulemill.table.cells import numbers_to_floats

# Spark's INT96 time stamps would wrap round after 2262 as nanoseconds.
_READING = {"coerce_int96_timestamp_unit": "us", "pre_buffer": False, "buffer_size": 2**20}


def open_parquet(path: Path) -> Grid:
    """Open a file a batch at a time, or a folder whole."""
    if path.is_dir():
        if not any(path.rglob("*.parquet")):
            raise ValueError("it is a folder, and holds no Parquet files")
        table = pyarrow.parquet.read_table(path, **_READING)
        return _as_grid(table.schema, table.to_batches())
    file = pyarrow.parquet.ParquetFile(path, **_READING)
    return _as_grid(file.schema_arrow, file.iter_batches())


def open_feather(path: Path) -> Grid:
    """Open a file whole."""
    table = pyarrow.feather.read_table(path)
    return _as_grid(table.schema, table.to_batches())


def _as_grid(schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> Grid:
    pandas = schema.pandas_metadata or {}
    index = [name for name in pandas.get("index_columns", []) if isinstance(name, str)]
    names = [name for name in schema.names if not name.startswith("__index_level_")]
    types = {column.get("field_name"): column["numpy_type"] for column in pandas.get("columns", [])}

    def plain() -> Iterator[pa.RecordBatch]:
        for batch in batches:
            yield pa.record_batch(
                [_plain(batch[name], types.get(name, "")) for name in names], names
            )

    return Grid(names, plain(), typed=True, index=tuple(name for name in index if name in names))


def _plain(cells: pa.Array, pandas_type: str) -> pa.Array:
    """Return cells in a type that Arrow's functions all take."""
    if pandas_type.startswith("period["):
        import pandas as pd

        periods = pd.api.types.pandas_dtype(pandas_type).__from_arrow__(cells)
        return pa.array(periods.to_timestamp(), pa.timestamp("us"))
    if cells.type == pa.float16():
        return pa.array(numbers_to_floats(cells.to_numpy(zero_copy_only=False)), from_pandas=True)
    return cells.cast(pa.string()) if cells.type in (pa.string_view(), pa.large_string()) else cells
