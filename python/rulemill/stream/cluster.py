"""A Dask frame as blocks. Its partitions stay on the workers, and only their summaries travel."""

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import dask
import pyarrow as pa

from rulemill.files.formats.columnar import as_grid
from rulemill.stream.blocks import Blocks, join, merge_all, most_rows
from rulemill.stream.groups import Census

_Sums = TypeVar("_Sums")
MERGED_AT_ONCE = 8


@dataclass(frozen=True, kw_only=True, eq=False)
class DaskBlocks(Blocks):
    """A table whose partitions are read where Dask schedules them."""

    is_remote = True

    frame: Any

    @classmethod
    def of(cls, frame: Any, rows_in_memory: int | None) -> "DaskBlocks":
        """Wrap a Dask frame."""
        frame = frame.rename(columns={name: str(name) for name in frame.columns})
        return cls(
            frame=frame,
            names=list(frame.columns),
            tables=lambda names: _tables(frame[list(names)].compute(), names),
            rows_in_memory=most_rows(rows_in_memory, len(frame.columns)),
        )

    def fold(
        self,
        summarize: Callable[[pa.Table], _Sums],
        merge: Callable[[_Sums, _Sums], _Sums],
        names: Sequence[str],
    ) -> _Sums:
        """Return the merged summaries of all the blocks. The workers merge them too."""
        work = partial(_fold_blocks, summarize, merge)
        parts = self._each(work, self.frame, names)
        while len(parts) > 1:
            runs = (parts[at : at + MERGED_AT_ONCE] for at in range(0, len(parts), MERGED_AT_ONCE))
            parts = [dask.delayed(merge_all)(merge, run) for run in runs]
        if (sums := parts[0].compute()) is None:
            raise ValueError("the data has no rows")
        return sums

    def whole(self) -> pa.Table | None:
        """Return all the rows, unless there are too many."""
        return super().whole() if len(self.frame) <= self.rows_in_memory else None

    def each_share(self, work: Callable[[Blocks], _Sums], census: Census) -> list[_Sums]:
        """Return `work` of each partition, once no group has rows in two of them."""
        frame = self.frame[list(self.names)]
        touched = dask.compute(*self._each(census.count_groups, frame, census.by))
        if sum(touched) > len(census.sizes):
            name = "_" * (1 + max(map(len, self.names)))  # longer than any column's
            label, meta = partial(_with_groups, census, name), frame._meta.assign(**{name: 0})
            frame = frame.map_partitions(label, meta=meta).shuffle(on=name)
        return list(dask.compute(*self._each(work, frame, self.names)))

    def _each(self, work: Callable[[Blocks], Any], frame: Any, names: Sequence[str]) -> list[Any]:
        # As a task of its own, what the work holds is sent to each worker once.
        shared = dask.delayed(partial(_on_partition, work, self.rows_in_memory), traverse=False)
        call = dask.delayed(operator.call)
        return [call(shared, part) for part in frame[list(names)].to_delayed()]


def _tables(partition: Any, names: Sequence[str]) -> Iterator[pa.Table]:
    partition = partition[list(names)]
    for name, cells in partition.select_dtypes("category").items():
        if cells.cat.categories.inferred_type == "interval":  # A model knows bands by their text.
            partition = partition.assign(**{name: cells.cat.rename_categories(str)})
    table = pa.Table.from_pandas(partition, preserve_index=False, nthreads=1)
    return map(pa.table, as_grid(table.schema, lambda _: table.to_batches()).batches)


def _on_partition(work: Callable[[Blocks], _Sums], rows_in_memory: int, partition: Any) -> _Sums:
    names, tables = list(partition.columns), partial(_tables, partition)
    return work(Blocks(names=names, tables=tables, rows_in_memory=rows_in_memory))


def _fold_blocks(summarize: Any, merge: Any, blocks: Blocks) -> Any:
    return merge_all(merge, map(summarize, blocks.read(blocks.names)))


def _with_groups(census: Census, name: str, partition: Any) -> Any:
    keys = list(_tables(partition, census.by))
    return partition.assign(**{name: census.groups_of(join(keys)) if keys else 0})
