"""Read a file to learn from, or to score."""

import math
import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from rulemill.errors import InputError, RulemillWarning, each_or_all_errors, warn
from rulemill.files import ReadOptions
from rulemill.files.formats import Grid, open_grid
from rulemill.files.names import match_name
from rulemill.files.rows import (
    column_names,
    data_rows,
    refuse_numbers_as_header,
    refuse_row_of_sums,
    without_empty_rows,
)
from rulemill.table import Column
from rulemill.table.text import MISSING, Spelling
from rulemill.table.text.numbers import split
from rulemill.table.text.reader import SAMPLE_ROWS, Text, TextReader, first_match, tidy

JOINED_BATCHES = 64


class DataFile:
    """A table in a file, to be read once, by `read` or `stream`.

    Parameters
    ----------
    path : str or path
    options : ReadOptions, optional
    wanted : list of str, optional
        Columns that will be asked for, which show what sheet and which header are meant.

    Attributes
    ----------
    path : Path
    names : list of str
        The columns' names, less those of a pandas index, which only `find` knows.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        options: ReadOptions | None = None,
        wanted: Collection[str] = (),
    ) -> None:
        self.path, options = Path(path), options or ReadOptions()
        wanted = [
            part
            for name in (*wanted, *(options.numeric or ()))
            for part in {name, *name.split(",")}
        ]
        with self._naming_the_file():
            self._grid = open_grid(self.path, options, wanted)
            self._all_names = column_names(self._grid)
        self.names = [name for name in self._all_names if name not in self._grid.index]
        self._aliases: dict[str, str] = {}
        self._reader = _FileTextReader(self._grid, options)
        self._unread: Iterator[pa.Table] = iter(())
        self._types: dict[str, pa.DataType] = {}
        self._labelled: set[str] = set()
        self._text_categories: set[str] = set()
        self._numeric = set(self.find_all(options.numeric or ()))

    def find(self, name: str) -> str:
        """Return the file's name for a column, which may differ in case and spacing."""
        with self._naming_the_file():
            return self._aliases.get(name) or match_name(name, self._all_names)

    def find_all(self, names: Sequence[str]) -> list[str]:
        """Return the file's names for some columns; commas can join several in one string."""
        lists = ([name] if name in self.names else name.split(",") for name in names)
        return list(dict.fromkeys(self.find(name) for listed in lists for name in listed))

    def name_by_position(self, names: Sequence[str], others: Collection[Any] | None = None) -> None:
        """Unless the file has `names`, let them stand for its columns in order, less `others`."""
        if set(names) <= set(self.names):
            return
        own = [name for name in self.names if name not in (others or ())]
        with self._naming_the_file():
            if len(names) != len(own):
                counted = "columns" if others is None else "besides the target"
                raise ValueError(
                    f"the model has no names for its {len(names)} columns and takes them in the "
                    f"order of training, but the file has {len(own)} {counted}"
                )
            refuse_numbers_as_header(own)
        self._aliases = dict(zip(names, own, strict=True))

    def spelling(self, name: str) -> Spelling:
        """Return how a column that `read` has typed was written."""
        return self._reader.spelling(name)

    def read(
        self,
        *,
        drop: Collection[str] = (),
        categorical: Collection[str] = (),
        numeric: Collection[str] = (),
        like: Sequence[Column] = (),
        needed: Collection[str] = (),
        most_rows: float = math.inf,
    ) -> pa.Table:
        """Return the table, each column in the type that its cells have.

        Parameters
        ----------
        drop : list of str
            Columns to leave out, unchecked.
        categorical, numeric : list of str
            Columns that hold categories, or numbers, whatever they look like.
        like : list of Column
            A model's columns. These take its types and its spelling of their names.
        needed : list of str
            Columns to read even if they are a pandas index, which is no input.
        most_rows : int, optional
            Reading stops soon after there are more. `rest` and `reread` then give rows in the same
            types, and the `categorical` columns stay text until `with_whole_categories`.
        """
        dropped, categories, numbers = (
            set(map(self.find, names)) for names in (drop, categorical, numeric)
        )
        numbers |= self._numeric
        expected = {self.find(column.name): column for column in like}
        named = {*self.names, *categories, *numbers, *expected, *needed} - dropped

        def read(name: str) -> tuple[str, pa.ChunkedArray]:
            pa.default_memory_pool().release_unused()
            cells = texts.pop(name)  # Each column's text is freed once it is typed.
            if name in expected:
                return expected[name].name, self._conform(expected[name], name, cells)
            labels = None if name in numbers else self._grid.labels.get(name)
            if labels and (name in categories or labels.make_categories(name, cells)):
                self._labelled.add(name)
                return name, labels.apply(cells)
            if name in categories:
                if is_partial and not self._grid.typed:
                    self._text_categories.add(name)
                is_final = self._grid.typed or is_partial
                return name, (cells if is_final else _categories(cells)).dictionary_encode()
            if name in numbers:
                return name, self._as_numbers(name, cells)
            if cells.null_count == len(cells):
                warn(f"column {name!r} is empty")
            return name, self._reader.infer(name, cells) if cells.type == pa.string() else cells

        with self._naming_the_file():
            texts = self._read_cells(most_rows)
            is_partial = len(next(iter(texts.values()))) > most_rows
            typed = dict(
                each_or_all_errors(read, (name for name in self._all_names if name in named))
            )
            refuse_row_of_sums(list(typed.values()))
            self._types = {name: cells.type for name, cells in typed.items()}
            return pa.table(typed)

    @property
    def can_reread(self) -> bool:
        """Whether its format lets some columns be read again quickly."""
        return self._grid.select is not None

    def reread(self, names: Sequence[str]) -> Iterator[pa.Table]:
        """Yield some columns of all the rows, in the types that `read` gave them."""
        assert self._grid.select is not None
        return self._typed_as_read(map(pa.table, self._grid.select(names)), names)

    def rest(self) -> Iterator[pa.Table]:
        """Yield the rows that `read` left, in the types that it gave."""
        return self._typed_as_read(map(without_empty_rows, self._unread), list(self._types))

    def with_whole_categories(self, table: pa.Table) -> pa.Table:
        """Return some rows with their categories as integers, if `read` would make them so."""
        for at, name in enumerate(table.column_names):
            if name in self._text_categories:
                cells = _categories(table[name].cast(pa.string())).dictionary_encode()
                table = table.set_column(at, name, cells)
        return table

    def _typed_as_read(
        self, tables: Iterator[pa.Table], names: Sequence[str]
    ) -> Iterator[pa.Table]:
        with self._naming_the_file():
            for table in filter(len, tables):
                self._reader.batch = table
                yield pa.table({name: self._as_read(name, table[name]) for name in names})

    def _as_read(self, name: str, cells: pa.ChunkedArray) -> pa.ChunkedArray:
        kind = self._types[name]
        if name in self._labelled:
            return self._grid.labels[name].apply(cells)
        if cells.type == kind:
            return cells
        if pa.types.is_dictionary(kind):
            return cells.dictionary_encode()
        if cells.null_count == len(cells):
            return pa.chunked_array([pa.nulls(len(cells), kind)])
        column = Column(name, "number")
        if pa.types.is_boolean(kind):
            typed = self._reader.infer(name, cells)
        elif pa.types.is_duration(kind):
            typed = self._conform(replace(column, duration_unit="seconds"), name, cells)
        elif pa.types.is_temporal(kind):
            typed = self._conform(replace(column, kind="date"), name, cells)
        else:
            return self._conform(column, name, cells)
        if not _casts_exactly(typed, kind):
            raise InputError(
                f"column {name!r} holds {kind} in its first rows, but {typed.type} further on; "
                "write all its cells in one way"
            )
        return typed.cast(kind)

    def _read_cells(self, most_rows: float) -> dict[str, pa.ChunkedArray]:
        self._unread = data_rows(self._grid)
        joined: list[pa.Table] = []
        run: list[pa.Table] = []
        n_read = n_kept = 0
        for batch in self._unread:
            run.append(without_empty_rows(batch))
            n_read, n_kept = n_read + len(batch), n_kept + len(run[-1])
            if n_kept > most_rows:
                break
            # Small batches share pages of memory, so freeing one column's text would release none.
            if len(run) == JOINED_BATCHES:
                joined, run = [*joined, pa.concat_tables(run).combine_chunks()], []
        if not n_kept:
            raise ValueError("it has a header but no rows")
        if n_kept < n_read:
            warn("skipped rows in which every cell is empty")
        table = pa.concat_tables(joined + run)
        self._reader.batch = table[:SAMPLE_ROWS]
        return dict(zip(table.column_names, table.columns, strict=True))

    def stream(
        self, like: Sequence[Column], carry: Sequence[str] = ()
    ) -> Iterator[tuple[pa.Table, pa.Table]]:
        """Yield every row, even an empty one, in at least one batch.

        Parameters
        ----------
        like : list of Column
            The columns that a model reads.
        carry : list of str
            Columns to pass on untouched.

        Yields
        ------
        typed : pyarrow.Table
            The `like` columns, under the model's names and in its types.
        carried : pyarrow.Table
        """
        expected = [(self.find(column.name), column) for column in like]
        carried = self.find_all(carry)

        def read(pair: tuple[str, Column]) -> tuple[str, pa.ChunkedArray]:
            return pair[1].name, self._conform(pair[1], pair[0], cells[pair[0]])

        with self._naming_the_file():
            names = [*dict.fromkeys([*dict(expected), *carried])]
            batches = data_rows(self._grid, set(names))
            if self._grid.select and names:
                batches = map(pa.table, self._grid.select(names))
            no_rows = pa.table(dict.fromkeys(self._all_names, pa.array([], pa.string())))
            for cells in chain([next(batches, no_rows)], batches):
                self._reader.batch = cells
                typed = dict(each_or_all_errors(read, expected))
                # A model without terms reads no column, but must still learn how many rows.
                yield pa.table(typed or {"": pa.nulls(len(cells))}), cells.select(carried)

    def _as_numbers(self, name: str, cells: pa.ChunkedArray) -> pa.ChunkedArray:
        typed = self._conform(Column(name, "number"), name, cells)
        if typed.null_count == len(cells) > cells.null_count:
            raise InputError(
                f"column {name!r} holds no numbers, but {cells.drop_null()[0].as_py()!r}"
            )
        return typed

    def _conform(self, column: Column, name: str, cells: pa.ChunkedArray) -> pa.ChunkedArray:
        """Return the file's column `name` in the type of a model's `column`."""
        # The model says whether codes or labels are meant, whichever values this file has.
        if (labels := self._grid.labels.get(name)) and labels.are_used_by(column):
            return labels.apply(cells)
        if column.kind == "number" and pa.types.is_dictionary(cells.type):
            cells = cells.cast(cells.type.value_type)
        if cells.type != pa.string():
            return cells
        if name in self._numeric and column.kind == "number":
            cells = _without_words(name, cells)
        return self._reader.conform(column, cells)

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except (ValueError, OSError, pa.ArrowException) as error:
            if isinstance(error, OSError) and error.filename is not None:
                raise
            cause = error.args if isinstance(error, InputError) else [str(error)]
            raise InputError(f"{self.path}: ", *cause) from None


class _FileTextReader(TextReader):
    """Follows the reading options, and names them as cures."""

    def __init__(self, grid: Grid, options: ReadOptions) -> None:
        self.batch = pa.table({})
        super().__init__(
            lambda: (cells for cells in self.batch.columns if cells.type == pa.string()),
            typed=grid.typed,
        )
        self.decimal, self.date_format = options.decimal, options.date_format
        self.doubts_points = grid.separator == ";"  # the separator that goes with decimal commas

    def infer(self, name: str, text: Text) -> Text:
        with _offering_numeric(text):
            return super().infer(name, text)

    def conform(self, column: Column, text: Text) -> Text:
        with _offering_numeric(text) if column.kind == "number" else nullcontext():
            return super().conform(column, text)

    def advise(self, setting: str, choices: Sequence[str]) -> str:
        listed = " or ".join(map(repr, choices)) or "with their format"
        return f"pass --{setting.replace('_', '-')} {listed}"


@contextmanager
def _offering_numeric(text: Text) -> Iterator[None]:
    """Add --numeric to the cures of an error, if the column has both numbers and words."""
    try:
        yield
    except InputError as error:
        if len(_words(text)) and split(text).null_count < len(text):
            raise InputError(*error.args, "; --numeric reads such text as missing") from None
        raise


def _words(text: Text) -> pa.Array:
    """Return the distinct cells that are neither numbers nor marks of a missing value."""
    distinct = pc.unique(text)
    cells = tidy(pc.utf8_normalize(distinct, "NFKC"))
    return distinct.filter(
        pc.and_not(split(cells).is_null(), pc.match_substring_regex(cells, MISSING))
    )


def _without_words(name: str, text: pa.ChunkedArray) -> pa.ChunkedArray:
    words = _words(text)
    if not len(words):
        return text
    examples = " and ".join(repr(word[:40]) for word in words[:2].to_pylist())
    warn(RulemillWarning(f"the text among the numbers of {name!r} is read as missing", examples))
    return pc.if_else(pc.is_in(text, words), None, text)


def _casts_exactly(cells: pa.ChunkedArray, kind: pa.DataType) -> bool:
    """Return whether cells lose nothing in another type, such as a time of day or a zone."""
    if bool(getattr(cells.type, "tz", None)) != bool(getattr(kind, "tz", None)):
        return False
    try:
        return cells.cast(kind).cast(cells.type).equals(cells)
    except pa.ArrowException:
        return False


def _categories(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return a column of categories: as integers if it plainly is, since 2.0 is also 2."""
    are_whole = first_match(text, r"^(0|-?[1-9]\d{0,14})(\.0)?$", invert=True) is None
    return text.cast(pa.float64()).cast(pa.int64()) if are_whole else text
