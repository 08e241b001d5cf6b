"""Cells and rows as 64-bit hashes of their content, which are the same in any block."""

import zlib
from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pandas.util import hash_array

from rulemill.stream.blocks import join, take
from rulemill.table import Floats
from rulemill.table.cells import unsupported

Hashes: TypeAlias = NDArray[np.uint64]
Counts: TypeAlias = NDArray[np.int64]

_NUMBERS = (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_decimal)


class Hashed(NamedTuple):
    """A column's cells.

    Attributes
    ----------
    hashes : ndarray
        They depend on the column's name too.
    is_missing : ndarray
        True also for an infinity.
    numbers : ndarray or None
        The cells in a form that keeps their order, unless they are categories or text.
    """

    hashes: Hashes
    is_missing: NDArray[np.bool_]
    numbers: Floats | None


def hash_column(cells: pa.ChunkedArray, name: str) -> Hashed:
    """Hash a column. Whole numbers and the floats that equal them hash alike."""
    array, salt = cells.combine_chunks(), np.uint64(zlib.crc32(name.encode(errors="replace")))
    if pa.types.is_temporal(array.type):
        array = array.view(pa.int64() if array.type.bit_width == 64 else pa.int32())
    if pa.types.is_null(array.type) or any(is_kind(array.type) for is_kind in _NUMBERS):
        numbers = array.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False) + 0.0
        is_missing = ~np.isfinite(numbers)
        numbers[np.isnan(numbers)] = np.nan  # NaN has many spellings in bits.
        return Hashed(hash_array(numbers.view(np.uint64) ^ salt), is_missing, numbers)
    if pa.types.is_nested(array.type) or isinstance(array.type, pa.BaseExtensionType):
        raise unsupported(str(array.type), name)
    coded = array.dictionary_encode()
    texts = np.fromiter(map(str, coded.dictionary.to_pylist()), object, len(coded.dictionary))
    levels = np.append(hash_array(texts, categorize=False), np.array(np.nan).view(np.uint64))
    codes = coded.indices.fill_null(-1).to_numpy()
    return Hashed(hash_array(levels ^ salt)[codes], codes < 0, None)


def hash_rows(columns: Iterable[Hashed]) -> Hashes:
    """Hash each row, whatever the order of the columns."""
    return hash_array(sum(column.hashes for column in columns))


def hash_table(table: pa.Table) -> Hashes:
    """Hash each row of a table."""
    return hash_rows(map(hash_column, table.columns, table.column_names))


def distinct(hashes: Hashes, counts: Counts) -> tuple[NDArray[np.intp], Counts]:
    """Return the first position of each hash, in the order of the hashes, and its total count."""
    _, firsts, which = np.unique(hashes, return_index=True, return_inverse=True)
    return firsts, np.bincount(which, counts).astype(np.int64)


class Tally(NamedTuple):
    """Distinct rows in order of first appearance, with their hashes and numbers of copies."""

    rows: pa.Table
    hashes: Hashes
    counts: Counts

    @classmethod
    def of(cls, table: pa.Table, hashes: Hashes, kept: NDArray[np.intp]) -> "Tally":
        """Count the rows of a block at some positions."""
        firsts, counts = _distinct_in_order(hashes[kept], np.ones(len(kept), np.int64))
        return cls(take(table, kept[firsts]), hashes[kept[firsts]], counts)

    def merge(self, other: "Tally") -> "Tally":
        """Return the rows of both."""
        rows, hashes = join([self.rows, other.rows]), np.append(self.hashes, other.hashes)
        firsts, counts = _distinct_in_order(hashes, np.append(self.counts, other.counts))
        return Tally(
            rows if len(firsts) == len(rows) else take(rows, firsts), hashes[firsts], counts
        )


def _distinct_in_order(hashes: Hashes, counts: Counts) -> tuple[NDArray[np.intp], Counts]:
    firsts, totals = distinct(hashes, counts)
    order = firsts.argsort()
    return firsts[order], totals[order]
