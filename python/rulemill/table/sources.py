"""One view of frames, arrays and sparse matrices: names, and a NumPy array for each column."""

import sys
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulemill.limits import MAX_COLUMNS
from rulemill.table.cells import Cells, is_pandas
from rulemill.table.dates import known_zone, to_datetime, to_microseconds
from rulemill.table.text import Spelling

if TYPE_CHECKING:
    from rulemill.table.text.reader import TextReader

CODED_ROWS = 2_000
"""The rows from which encoding a column is quicker than reading each of its cells."""
COPIED_ROWS = 2_000
"""The rows up to which copying a frame is quicker than asking for each of its columns."""
_PLAIN_DTYPES = {np.dtype(name) for name in ("f8", "i8", "i4", "i2", "i1", "u1")}


class Raw(NamedTuple):
    """A column before it is typed.

    Attributes
    ----------
    values : ndarray
    declared_categorical : bool
    zone : str or None
        The time zone of datetime64 values, which are in UTC.
    order : sequence or None
        An ordered categorical's categories.
    levels : sequence or None
        A pandas categorical's categories.
    spelling : Spelling or None
        How it was written, if it has already been read from text.
    """

    values: NDArray[Any]
    declared_categorical: bool = False
    zone: str | None = None
    order: Sequence[Any] | None = None
    levels: Sequence[Any] | None = None
    spelling: Spelling | None = None

    def cells(self) -> NDArray[Any]:
        """Return the values, those with a time zone as objects that know it."""
        if self.zone is None:
            return self.values
        moments, rows = np.unique(to_microseconds(self.values), return_inverse=True)
        zoned = [None if np.isnan(at) else to_datetime(at, self.zone) for at in moments]
        return np.array(zoned, object)[rows]


class Coded(NamedTuple):
    """A column as its distinct `levels`, and each row's position among them; -1 is missing."""

    levels: Raw
    codes: NDArray[np.signedinteger]


class Source:
    """An array, whose columns go by position."""

    named = has_text_names = False

    def __init__(self, data: Any) -> None:
        self.data = data
        self.n_rows, self.n_columns = data.shape

    def names(self) -> list[str]:
        """Return the columns' names."""
        return [f"x{position}" for position in range(self.n_columns)]

    def column(self, position: int) -> Raw:
        """Return one column."""
        return Raw(self.data[:, position])

    def matrix(self) -> NDArray[np.float64] | None:
        """Return all the columns as doubles, if they are plain numbers and that is quick."""
        is_doubles = isinstance(self.data, np.ndarray) and self.data.dtype == np.float64
        return np.require(self.data, requirements="A") if is_doubles else None

    def coded(self, position: int) -> Coded | None:
        """Return a column dictionary-encoded, if that is quicker than reading its cells."""
        return None

    def text(self, position: int) -> Any:
        """Return a column as an Arrow array if every cell is text or missing, or else None."""
        values = self.column(position).values
        if values.dtype.kind not in "OU":
            return None
        import pyarrow as pa

        with suppress(pa.ArrowException, UnicodeError):
            return pa.array(values, pa.string(), from_pandas=True)
        return None

    def text_reader(self) -> "TextReader":
        """Return a reader for the columns that hold text."""
        from rulemill.table.text.reader import TextReader

        def neighbours() -> Iterator[Any]:
            for position in range(self.n_columns):
                values = self.column(position).values
                if values.dtype.kind in "OSUT":
                    yield Cells(values[:1000], "", any_type=True).as_text()

        # An array of strings holds even its numbers as text, as a CSV file does.
        is_strings = isinstance(self.data, np.ndarray) and self.data.dtype.kind in "SUT"
        return TextReader(neighbours, typed=not is_strings)

    def take(self, rows: NDArray[np.intp]) -> "Source":
        """Return the rows at some positions."""
        return type(self)(self.data[rows])


class SparseSource(Source):
    """A SciPy matrix in column order, made dense a column at a time."""

    def column(self, position: int) -> Raw:
        """Return one column."""
        entries = slice(*self.data.indptr[position : position + 2])
        values = np.zeros(self.n_rows, self.data.dtype)
        np.add.at(values, self.data.indices[entries], self.data.data[entries])
        return Raw(values)


class RecordSource(Source):
    """A list of mappings, one for each row. A key that some of them lack is missing there."""

    named = True

    def __init__(self, records: Sequence[Mapping[Any, Any]]) -> None:
        for at, record in enumerate(records):
            if not isinstance(record, Mapping):
                raise TypeError(f"X holds records, but row {at} is a {type(record).__name__}")
        self.data, self._keys = records, list(dict.fromkeys(chain.from_iterable(records)))
        self._names = _distinct_names(self._keys)
        self.n_rows, self.n_columns = len(records), len(self._keys)
        self.has_text_names = any(isinstance(key, str) for key in self._keys)

    def names(self) -> list[str]:
        """Return the columns' names."""
        return self._names

    def column(self, position: int) -> Raw:
        """Return one column."""
        key = self._keys[position]
        return Raw(np.fromiter((record.get(key) for record in self.data), object, self.n_rows))

    def take(self, rows: NDArray[np.intp]) -> Source:
        """Return the rows at some positions, each with every key."""
        return RecordSource([dict.fromkeys(self._keys) | {**self.data[row]} for row in rows])


class FrameSource(Source):
    """A pandas or narwhals frame, whose columns go by name."""

    named = True

    def __init__(self, data: Any) -> None:
        super().__init__(data)
        self.keys = data.columns.tolist() if is_pandas(data, "DataFrame") else list(data.columns)
        self._names = _distinct_names(self.keys)
        self.has_text_names = any(isinstance(key, str) for key in self.keys)

    def names(self) -> list[str]:
        """Return the columns' names."""
        return self._names

    def column(self, position: int) -> Raw:
        """Return one column."""
        series = self._series(position)
        if holds_numpy_numbers(series):
            return Raw(series.to_numpy())
        if str(_as_narwhals(series).dtype) == "String" and (coded := _encode(series)):
            # Rows then share their strings, which would otherwise take 50 bytes each.
            return Raw(np.append(coded.levels.values, np.array(None)).take(coded.codes))
        return series_to_raw(series)

    def coded(self, position: int) -> Coded | None:
        """Return a long column of categories or of Arrow's text, dictionary-encoded."""
        return _encode(self._series(position))

    def text(self, position: int) -> Any:
        """Return a column as an Arrow array if every cell is text or missing, or else None."""
        series = self._series(position)
        if holds_numpy_numbers(series):
            return None
        if _holds_objects(series):
            return super().text(position)
        series = _as_narwhals(series)
        return series.to_arrow().cast("string") if str(series.dtype) == "String" else None

    def _series(self, position: int) -> Any:
        return self.data.get_column(self.keys[position])


class PandasSource(FrameSource):
    """A pandas frame. Narwhals takes longer over a column of numbers than a small fit does."""

    def take(self, rows: NDArray[np.intp]) -> Source:
        """Return the rows at some positions."""
        return PandasSource(self.data.iloc[rows])

    def matrix(self) -> NDArray[np.float64] | None:
        """Return a short frame of doubles and integers at once, which spares making each series."""
        if self.n_rows > COPIED_ROWS or not {*self.data.dtypes} <= _PLAIN_DTYPES:
            return None
        matrix = self.data.to_numpy(np.float64)
        # Integers past this size must be rounded with care.
        is_huge = (matrix >= 2**53).any() or (matrix <= -(2**53)).any()
        return None if is_huge else np.asfortranarray(matrix)

    def _series(self, position: int) -> Any:
        is_nested = self.data.columns.nlevels > 1
        return self.data.iloc[:, position] if is_nested else self.data[self.keys[position]]


def holds_numpy_numbers(series: Any) -> bool:
    """Return whether it is a pandas series of NumPy's own numbers or booleans."""
    dtype = series.dtype if is_pandas(series, "Series") else None
    return isinstance(dtype, np.dtype) and dtype.kind in "fiub"


def _holds_objects(series: Any) -> bool:
    return is_pandas(series, "Series") and series.dtype.name == "object"


def _as_narwhals(series: Any) -> Any:
    import narwhals.stable.v2 as nw

    return nw.from_native(series, series_only=True)


def _encode(series: Any) -> Coded | None:
    import narwhals.stable.v2 as nw

    if len(series) < CODED_ROWS:
        return None
    if is_pandas(series, "Series") and series.dtype.name == "category":
        levels = series.array.from_codes(range(len(series.dtype.categories)), dtype=series.dtype)
        return Coded(series_to_raw(type(series)(levels)), series.array.codes)
    is_objects = _holds_objects(series)
    series = _as_narwhals(series)
    if is_objects or series.dtype not in (nw.String, nw.Categorical, nw.Enum):
        return None
    import pyarrow as pa

    texts = series.to_arrow().dictionary_encode()
    texts = texts.combine_chunks() if isinstance(texts, pa.ChunkedArray) else texts
    if texts.type.value_type not in (pa.string(), pa.large_string()):
        return None
    codes = texts.indices.cast(pa.int32()).fill_null(-1).to_numpy()
    return Coded(arrow_to_raw(texts.dictionary), codes)


def series_to_raw(series: Any) -> Raw:
    """Return an Arrow or narwhals series as numbers, dates, durations or Python objects."""
    import narwhals.stable.v2 as nw

    series = _as_narwhals(series)
    dtype = series.dtype
    if dtype.is_numeric() and dtype not in (nw.Decimal, nw.Int128, nw.UInt128):
        values = np.asarray(series.to_numpy())
        # A null turns integers into floats, which cannot hold all of them.
        may_be_rounded = dtype.is_integer() and values.dtype.kind == "f"
        if not (may_be_rounded and (np.abs(values) >= 2**53).any()):
            return Raw(values)
    elif dtype == nw.Date:
        return Raw(series.cast(nw.Datetime("ms")).to_numpy().astype("datetime64[D]"))
    elif dtype == nw.Datetime:
        # pandas' own zone knows its offset, which its name may not tell.
        zone = getattr(getattr(series.to_native(), "dtype", None), "tz", dtype.time_zone)
        # Arrow gives instants in UTC as they are; to drop its zone would need a zone database.
        if dtype.time_zone is not None and not series.implementation.is_pyarrow():
            series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        values = np.asarray(series.to_numpy(), f"datetime64[{dtype.time_unit}]")
        return Raw(values, zone=zone and known_zone(zone))
    elif dtype == nw.Duration:
        return Raw(np.asarray(series.to_numpy(), f"timedelta64[{dtype.time_unit}]"))
    elif dtype == nw.Unknown and series[:0].to_numpy().dtype == np.float16:
        return Raw(series.to_numpy())
    if dtype not in (nw.Categorical, nw.Enum):
        return Raw(np.fromiter(series.to_list(), object, len(series)))
    native = series.to_native()
    levels = getattr(native.dtype, "categories", None) if is_pandas(native, "Series") else None
    # As Python's floats, float32 categories would gain digits.
    is_single = (series[:0].to_numpy() if levels is None else levels).dtype == np.float32
    values = series.to_numpy() if is_single else np.fromiter(series.to_list(), object, len(series))
    return Raw(values, declared_categorical=True, order=declared_order(series), levels=levels)


def declared_order(series: Any) -> list[Any] | None:
    """Return the categories of a narwhals series that is an ordered categorical or an Enum."""
    native = series.to_native()
    if is_pandas(native.dtype if is_pandas(native, "Series") else None, "ArrowDtype"):
        native = native.array.__arrow_array__()
    if getattr(getattr(native, "type", None), "ordered", False):
        return list(native.unify_dictionaries().combine_chunks().dictionary.to_pylist())
    if getattr(getattr(native, "dtype", None), "ordered", False):
        return list(native.dtype.categories.to_numpy())
    is_enum = series.implementation.is_polars() and hasattr(series.dtype, "categories")
    return list(series.dtype.categories) if is_enum else None


def arrow_to_raw(array: Any) -> Raw:
    """Return an Arrow array as `series_to_raw` does."""
    import pyarrow as pa

    return series_to_raw(array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array]))


def as_array(data: Any) -> NDArray[Any]:
    """Return an array-like as an array, keeping numbers that sit beside text, and masks."""
    if isinstance(data, np.ndarray) and hasattr(data, "filled"):
        if data.dtype.kind in "fmM":
            return data.filled(np.array("NaN" if data.dtype.kind == "f" else "NaT", data.dtype))
        return np.where(np.ma.getmaskarray(data), np.array(None), np.asarray(data))
    array = np.asarray(data)
    is_mixed = array.dtype.kind in "SU" and not isinstance(data, np.ndarray)
    return np.asarray(data, object) if is_mixed else array


def is_sparse(data: Any) -> bool:
    """Return whether `data` is a SciPy sparse matrix, without importing SciPy to ask."""
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(data)


def is_records(data: Any) -> bool:
    """Return whether `data` is a list of mappings, as JSON gives rows."""
    return isinstance(data, list | tuple) and bool(data) and isinstance(data[0], Mapping)


def open_source(X: Any) -> Source:
    """Return the view of `X` that fits its type."""
    if isinstance(X, Source):
        return X
    source = SparseSource(X.tocsc()) if is_sparse(X) else _open_frame(X) or _open_array(X)
    if source.n_columns > MAX_COLUMNS:
        raise ValueError(f"X has {source.n_columns:,} columns; the limit is {MAX_COLUMNS:,}")
    return source


def _open_frame(X: Any) -> Source | None:
    if isinstance(X, np.ndarray | list | tuple):
        return RecordSource(X) if is_records(X) else None  # type: ignore[arg-type]
    if is_pandas(X, "DataFrame"):
        return PandasSource(X)
    import narwhals.stable.v2 as nw

    try:
        frame = nw.from_native(X, pass_through=True)
        if frame is X and (hasattr(X, "__arrow_c_stream__") and hasattr(X, "schema")):
            frame = nw.from_arrow(X, backend="pyarrow")  # a RecordBatch, say, has names too
    except nw.exceptions.DuplicateError as error:
        raise ValueError(f"each column of X needs its own name: {error}") from None
    if isinstance(frame, nw.LazyFrame):
        raise TypeError("X is a lazy frame; collect it into memory first")
    return FrameSource(frame) if isinstance(frame, nw.DataFrame) else None


def _open_array(X: Any) -> Source:
    try:
        array = as_array(X)
    except ValueError as error:
        raise ValueError("the rows of X differ in length") from error
    if array.ndim == 0:
        cure = "; put a single record in a list" if isinstance(X, Mapping) else ""
        raise TypeError(f"X must be a data frame or a 2-D array, not {type(X).__name__}{cure}")
    if array.ndim != 2:
        raise ValueError(
            f"X must have rows and columns, but its shape is {array.shape}. Reshape your data: "
            "X.reshape(-1, 1) for one column, or X.reshape(1, -1) for one row"
        )
    return Source(array)


def _distinct_names(keys: list[Any]) -> list[str]:
    names = [str(key) for key in keys]
    if min(len(set(names)), len(set(keys))) < len(names):
        repeated = Counter(names if len(set(names)) < len(names) else keys).most_common(1)[0][0]
        raise ValueError(f"X has two columns named {repeated!r}; rename one")
    return names
