"""A table that is read a block at a time, as often as is needed."""

import shutil
import tempfile
import weakref
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import ClassVar, Self, TypeAlias, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rulemill._checks import check_integer
from rulemill.errors import InputError
from rulemill.files.formats.columnar import batch_rows
from rulemill.table.groups import Columns
from rulemill.table.text import Spelling

_Sums = TypeVar("_Sums")
Read: TypeAlias = Callable[[Sequence[str]], Iterable[pa.Table]]

USUAL_BYTES = 200e6
WORKING_BYTES = 150
"""What a fit needs for each row, besides its cells."""
FEWEST_USUAL_ROWS = 2**17
FEWEST_ROWS = 1000


def most_rows(rows_in_memory: int | None, n_columns: int) -> int:
    """Return a `rows_in_memory` parameter checked, or its default for a table of this width."""
    if rows_in_memory is not None:
        return check_integer("rows_in_memory", rows_in_memory, FEWEST_ROWS, 2**62)
    return max(FEWEST_USUAL_ROWS, int(USUAL_BYTES / (8 * n_columns + WORKING_BYTES)))


@dataclass(frozen=True, kw_only=True, eq=False)
class Blocks:
    """A table on this machine.

    Attributes
    ----------
    names : list of str
    tables : callable
        Gives some of the columns, in tables of any length.
    rows_in_memory : int
        The most rows to hold at once.
    tidy : callable
        What is done to rows once they are together in memory, such as to merge spellings.
    spellings : dict
        How each column that was typed from text was written.
    """

    is_remote: ClassVar[bool] = False

    names: Sequence[str]
    tables: Read
    rows_in_memory: int
    tidy: Callable[[pa.Table], pa.Table] = pa.table
    spellings: Mapping[str, Spelling] = field(default_factory=dict)

    def require(self, names: Iterable[str]) -> None:
        """Refuse a name that no column has."""
        for name in names:
            if name not in self.names:
                raise ValueError(f"the data has no column {name!r}")

    def without(self, names: Collection[str]) -> Self:
        """Return the other columns."""
        self.require(names)
        return replace(self, names=[name for name in self.names if name not in names])

    def read(self, names: Sequence[str]) -> Iterator[pa.Table]:
        """Yield some of the columns, in blocks that are neither empty nor large."""
        return in_blocks(self.tables(names), min(batch_rows(len(names)), self.rows_in_memory // 2))

    def fold(
        self,
        summarize: Callable[[pa.Table], _Sums],
        merge: Callable[[_Sums, _Sums], _Sums],
        names: Sequence[str],
    ) -> _Sums:
        """Return the merged summaries of all the blocks, read with only some of their columns."""
        sums = merge_all(merge, map(summarize, self.read(names)))
        pa.default_memory_pool().release_unused()
        if sums is None:
            raise ValueError("the data has no rows")
        return sums

    def whole(self) -> pa.Table | None:
        """Return all the rows, unless there are too many."""
        held, n_rows = [], 0
        for block in self.read(self.names):
            held.append(block)
            if (n_rows := n_rows + len(block)) > self.rows_in_memory:
                return None
        if not held:
            raise ValueError("the data has no rows")
        return join(held)

    def to_columns(self, table: pa.Table) -> Columns:
        """Return some of its rows as a fit takes them."""
        table = self.tidy(table)
        n_rows, raws = len(table), {}
        cells = dict(zip(table.column_names, table.columns, strict=True))
        del table
        for name in list(cells):  # One at a time, so that no column is held twice for long.
            raw = Columns.of(pa.table({name: cells.pop(name)})).column(0)
            raws[name] = raw._replace(spelling=self.spellings.get(name))
            pa.default_memory_pool().release_unused()
        return Columns(raws, n_rows)


class Spill:
    """Blocks in a temporary file, which lasts as long as this object."""

    def __init__(self) -> None:
        folder = tempfile.mkdtemp(prefix="rulemill-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        self._path = Path(folder, "rows.arrows")
        self._path.touch()

    def append(self, table: pa.Table) -> None:
        """Add a block. Each is a stream of its own, since their types may differ."""
        with self._path.open("ab") as file, pa.ipc.new_stream(file, table.schema) as writer:
            writer.write_table(table)

    def __call__(self, names: Sequence[str]) -> Iterator[pa.Table]:
        """Yield some columns of each block."""
        with pa.OSFile(str(self._path)) as file:
            while file.tell() < file.size():
                yield from (pa.table(batch.select(names)) for batch in pa.ipc.open_stream(file))


def merge_all(
    merge: Callable[[_Sums, _Sums], _Sums], parts: Iterable[_Sums | None]
) -> _Sums | None:
    """Return some parts merged in order, or None if there are none.

    Parts of equal standing merge first, so a summary that grows is not copied for every block.
    """
    stack: list[_Sums] = []
    for count, sums in enumerate((part for part in parts if part is not None), 1):
        while count % 2 == 0:
            sums, count = merge(stack.pop(), sums), count // 2
        stack.append(sums)
    while len(stack) > 1:
        stack[-2:] = [merge(*stack[-2:])]
    return stack[0] if stack else None


def in_blocks(tables: Iterable[pa.Table], size: int) -> Iterator[pa.Table]:
    """Yield the same rows with long tables cut, and short ones joined, to about some `size`."""
    held, n_held = [], 0
    for table in tables:
        for start in range(0, len(table), size):
            held.append(table[start : start + size])
            if (n_held := n_held + len(held[-1])) > size // 2:
                yield join(held).combine_chunks()
                held, n_held = [], 0
    if held:
        yield join(held).combine_chunks()


def join(tables: Sequence[pa.Table]) -> pa.Table:
    """Return tables end to end. A column may hold whole numbers in one and fractions in another."""
    try:
        return pa.concat_tables(tables, promote_options="permissive")
    except pa.ArrowTypeError as error:
        raise InputError(f"a column changes its type from one block to another: {error}") from None


def take(table: pa.Table, rows: NDArray[np.intp]) -> pa.Table:
    """Return some rows, without the categories that only the other rows have."""

    def compact(cells: pa.ChunkedArray) -> pa.ChunkedArray:
        if not pa.types.is_dictionary(cells.type) or cells.type.ordered:
            return cells
        return cells.cast(cells.type.value_type).dictionary_encode()

    return pa.table([*map(compact, table.take(rows).columns)], table.column_names)
