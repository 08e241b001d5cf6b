"""Open each kind of stream as blocks."""

from collections.abc import Collection, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any

import pyarrow as pa

from rulemill.files import ReadOptions
from rulemill.files.formats import Grid
from rulemill.files.formats.columnar import as_grid, batch_rows, open_dataset
from rulemill.files.read import DataFile
from rulemill.stream import Stream, stream_kind
from rulemill.stream.blocks import Blocks, Read, Spill, most_rows


def open_stream(data: Any, needed: Collection[str] = ()) -> Blocks:
    """Open a stream, which must have some columns."""
    if stream_kind(data) == "blocks":
        data.require(needed)
        return data
    stream = data if stream_kind(data) == "options" else Stream(data)
    kind, source, limit = stream_kind(stream.source), stream.source, stream.rows_in_memory
    drop = [stream.drop] if isinstance(stream.drop, str) else stream.drop
    if stream.reading and kind != "path":
        raise ValueError("a Stream's reading options are for a path")
    if kind == "path":
        file = DataFile(source, ReadOptions(**stream.reading), [*needed, *drop])
        blocks = open_file(file, limit, drop=drop, needed=needed)
    elif kind == "arrow":
        blocks = _of_grid(open_dataset(source), limit).without(drop)
    elif kind == "polars":
        schema = source.collect_schema().to_frame().to_arrow().schema
        blocks = _of_grid(as_grid(schema, partial(_polars_batches, source)), limit).without(drop)
    elif kind == "dask":
        from rulemill.stream.cluster import DaskBlocks

        blocks = DaskBlocks.of(source, limit).without(drop)
    else:
        raise TypeError(
            "a Stream reads a path, an Arrow dataset, a Polars LazyFrame or a Dask frame, "
            f"not a {type(source).__name__}"
        )
    blocks.require(needed)
    return blocks


def open_file(file: DataFile, rows_in_memory: int | None, **typing: Any) -> Blocks:
    """Open a file, with the options of `DataFile.read`. Its first rows decide the types."""
    limit = most_rows(rows_in_memory, len(file.names))
    head = file.read(most_rows=limit, **typing)
    names = head.column_names
    tables: Read
    if len(head) <= limit:
        tables = partial(_selected, head)
    elif file.can_reread:
        tables = file.reread
    else:  # Text is slow to parse, and the rows are to be read several times.
        tables = spill = Spill()
        for table in chain([head], file.rest()):
            spill.append(table)
    spellings = {name: file.spelling(name) for name in names}
    tidy = file.with_whole_categories
    return Blocks(names=names, tables=tables, rows_in_memory=limit, tidy=tidy, spellings=spellings)


def _selected(table: pa.Table, names: Sequence[str]) -> list[pa.Table]:
    return [table.select(names)]


def _of_grid(grid: Grid, rows_in_memory: int | None) -> Blocks:
    names, select = [name for name in grid.names if name not in grid.index], grid.select
    assert select is not None
    limit = most_rows(rows_in_memory, len(names))
    return Blocks(names=names, tables=lambda own: map(pa.table, select(own)), rows_in_memory=limit)


def _polars_batches(frame: Any, names: Sequence[str]) -> Iterator[pa.RecordBatch]:
    for part in frame.select(names).collect_batches(chunk_size=batch_rows(len(names))):
        yield from part.to_arrow().to_batches()
