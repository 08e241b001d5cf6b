"""A table in parts that each hold whole groups, and fit in memory unless one group does not."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rulemill.errors import held_warnings
from rulemill.files.target import FEW_CLASSES, known_outcomes
from rulemill.stream.blocks import Blocks, Spill, join, take
from rulemill.stream.hashing import Counts, Hashes, Tally, hash_table
from rulemill.table.groups import group_rows, rows_by_code


def count_values(blocks: Blocks, names: Sequence[str]) -> Tally:
    """Return the distinct rows of some columns."""
    return blocks.fold(_tally, Tally.merge, names)


class Glance(NamedTuple):
    """How many rows have their outcome, of how many, and a few of the target's distinct values."""

    n_known: int
    n_rows: int
    values: pa.Table

    @classmethod
    def at(cls, blocks: Blocks, outcomes: Sequence[str]) -> "Glance":
        """Read the target, which comes first, and any event."""
        return blocks.fold(partial(cls._of, outcomes), cls._merge, outcomes)

    @classmethod
    def _of(cls, outcomes: Sequence[str], block: pa.Table) -> "Glance":
        known = known_outcomes(block, outcomes)
        return cls(len(known), len(block), _few_values(known))

    def _merge(self, other: "Glance") -> "Glance":
        values = _few_values(join([self.values, other.values]))
        return Glance(self.n_known + other.n_known, self.n_rows + other.n_rows, values)


def _few_values(table: pa.Table) -> pa.Table:
    table = table.select([0])
    return take(table, np.unique(hash_table(table), return_index=True)[1][: FEW_CLASSES + 1])


def _tally(block: pa.Table) -> Tally:
    return Tally.of(block, hash_table(block), np.arange(len(block)))


@dataclass(frozen=True, eq=False)
class Census:
    """A table's groups, in order of first appearance.

    Attributes
    ----------
    by : list of str
    keys : list
    sizes : ndarray
        Each group's number of rows.
    hashes, groups : ndarray
        The sorted hashes of the cells under `by`, and each one's group. A key may have spellings.
    """

    by: Sequence[str]
    keys: list[Hashable]
    sizes: Counts
    hashes: Hashes
    groups: NDArray[np.intp]

    @classmethod
    def of(cls, blocks: Blocks, by: Sequence[str]) -> "Census":
        """Count a table's groups."""
        tally = count_values(blocks, by)
        with held_warnings():  # Each part will give them again.
            found = group_rows(blocks.to_columns(tally.rows), by)
        groups = np.zeros(len(tally.counts), np.intp)
        for group, rows in enumerate(found.values()):
            groups[rows] = group
        sizes, order = np.bincount(groups, tally.counts).astype(np.int64), tally.hashes.argsort()
        return cls(by, list(found), sizes, tally.hashes[order], groups[order])

    def groups_of(self, block: pa.Table) -> NDArray[np.intp]:
        """Return each row's group."""
        hashes = hash_table(block.select(self.by))
        positions = self.hashes.searchsorted(hashes).clip(max=len(self.hashes) - 1)
        if (self.hashes[positions] != hashes).any():
            raise ValueError("the data changed while it was being read")
        return self.groups[positions]

    def count_groups(self, blocks: Blocks) -> int:
        """Return the number of groups that have rows in a part of the table."""
        return len(
            {at for block in blocks.read(self.by) for at in np.unique(self.groups_of(block))}
        )


def in_parts(blocks: Blocks, census: Census) -> Iterator[tuple[Blocks, NDArray[np.intp]]]:
    """Yield the parts of a table after one pass over it, each with the groups that it holds.

    A part is yielded as soon as it has all its rows, so a table that is sorted or partitioned by
    its key is never copied. In any other, rows wait in temporary files.
    """
    part_of = _pack(census.sizes, blocks.rows_in_memory // 2)
    awaited = np.bincount(part_of, census.sizes)
    held: dict[int, list[pa.Table]] = defaultdict(list)
    spills: dict[int, Spill] = defaultdict(Spill)
    for block in blocks.read(blocks.names):
        for part, rows in rows_by_code(part_of[census.groups_of(block)]).items():
            held[part].append(take(block, rows))
            awaited[part] -= len(rows)
            if not awaited[part]:
                tables = partial(_read_part, spills.pop(part, None), held.pop(part))
                yield replace(blocks, tables=tables), np.flatnonzero(part_of == part)
        if sum(len(table) for own in held.values() for table in own) > blocks.rows_in_memory // 2:
            for part in list(held):
                spills[part].append(join(held.pop(part)).combine_chunks())
    if awaited.any():
        raise ValueError("the data changed while it was being read")


def _read_part(
    spill: Spill | None, held: list[pa.Table], names: Sequence[str]
) -> Iterator[pa.Table]:
    yield from () if spill is None else spill(names)
    yield from (table.select(names) for table in held)


def _pack(sizes: Counts, most: int) -> NDArray[np.intp]:
    """Return each group's part. Neighbours share one up to `most` rows, so a larger is alone."""
    parts, part, n_rows = [], 0, 0
    for size in sizes.tolist():
        if n_rows and n_rows + size > most:
            part, n_rows = part + 1, 0
        parts.append(part)
        n_rows += size
    return np.array(parts, np.intp)
