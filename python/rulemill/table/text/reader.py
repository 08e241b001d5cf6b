"""Choose the one reading that fits a whole column of text, or say why there is none."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from rulemill.errors import InputError, Parameter, RulemillWarning, warn
from rulemill.table.columns import Column
from rulemill.table.text import MANY_VALUES, MISSING, Spelling, dates, numbers

Text: TypeAlias = pa.Array | pa.ChunkedArray

# A leading zero, or more digits than a float keeps, marks an identifier and not a quantity.
_IDENTIFIER = r"^(0\d+|\d{19,})$"
_FULL_WIDTH = r"[\x{ff01}-\x{ff5e}]"
_BOOLEAN = r"(?i)^(true|false)$"
_VERSION = r"^(\d+(\.\d+)*\.\d{1,2}(\.\d+)+|\d+(\.\d+)+\.\d{1,2})$"
# A spreadsheet's day counts for the years 2000 to 2039.
_SERIAL_DAYS = (36_526, 51_135)
SAMPLE_ROWS = 1000


class TextReader:
    """Types the text columns of one table, and remembers from batch to batch how it spells them.

    Parameters
    ----------
    neighbours : callable
        Gives the table's text columns, which may settle what one column leaves open.
    typed : bool
        Whether the format can store numbers. If so, digits stored as text may be meant as text.

    Attributes
    ----------
    formats : dict
        The decimal mark, or order of day and month, of each column that showed one.
    """

    decimal: str | None = None
    date_format: str | None = None
    doubts_points = False

    def __init__(self, neighbours: Callable[[], Iterable[Text]], *, typed: bool) -> None:
        self._neighbours, self._typed = neighbours, typed
        self.formats: dict[str, str] = {}
        self._marks: dict[str, tuple[str, ...] | None] = {}

    def spelling(self, name: str) -> Spelling:
        """Return how a column that `infer` has read was written."""
        return Spelling(self.formats.get(name), self._marks.get(name))

    def advise(self, setting: str, choices: Sequence[str]) -> str:
        """Return how a user settles `decimal` or `date_format`."""
        return f"convert it to {'numbers' if setting == 'decimal' else 'dates'}"

    def infer(self, name: str, text: Text) -> Text:
        """Return a column as the numbers, booleans, dates, durations or text that it holds."""
        if text.null_count == len(text):
            return text
        try:
            typed = self._plain_numbers(text)
            if typed is None:
                typed = _by_distinct(text, lambda cells: self._infer(name, cells, text))
        except InputError as error:
            other_cure = ", or list it in ", Parameter("categorical_features")
            raise InputError(*error.args, *other_cure) from None
        if typed is None:
            return text
        if typed.type in (pa.int64(), pa.float64()) and self._are_identifiers(name, text, typed):
            # Identifiers that repeat become categories. Unique ones stay text, and are left out.
            return text if len(pc.unique(text)) == len(text) else text.dictionary_encode()
        return typed

    def conform(self, column: Column, text: Text) -> Text:
        """Return a column in the type that it had in training. Categories are matched later."""
        if column.text_format is not None:
            self.formats.setdefault(column.name, column.text_format)
        if column.kind == "number" and column.duration_unit is None:
            plain = None if column.name in self.formats else self._plain_numbers(text)
            if plain is not None:
                return plain
        if column.kind == "date" and not self.date_format:
            # Time stamps seldom repeat, so finding the distinct ones would take most of the time.
            moments = dates.cast_plain(text, SAMPLE_ROWS)
            if moments is not None:
                return moments
        typed = _by_distinct(text, lambda cells: self._conform(column, cells))
        return text if typed is None else typed

    def _infer(self, name: str, cells: pa.Array, text: Text) -> pa.Array | None:
        present = cells.drop_null()
        is_many = len(present) > MANY_VALUES
        if not len(present):
            return None
        if _all_match(present, _BOOLEAN):
            return pc.equal(pc.utf8_lower(cells), "true")
        is_given = self.date_format and dates.DateParser().parse_as(present[:20], self.date_format)
        is_dated = pc.mean(pc.match_substring_regex(present, dates.DATE_LIKE)).as_py() > 0.5
        # A few values such as 2010-11 are seasons as likely as months.
        if is_given or (is_dated and (is_many or not _any_match(present, r"^\d{4}-\d\d$"))):
            moments = self._dates(Column(name, "date"), cells)
            self._marks[name] = dates.marks(present)
            if self.date_format and (order := dates.order_of(self.date_format)) in dates.ORDERS:
                self.formats[name] = order
            return moments
        parts = numbers.split(present)
        is_labelled = pc.any(pc.not_equal(pc.struct_field(parts, "unit"), "")).as_py()
        if parts.null_count == 0 and not _any_match(present, _VERSION):
            is_quantity = is_many or not (is_labelled or _any_match(present, r"^\(\d+\)$|-$"))
            return self._noted_numbers(name, cells) if is_quantity else None
        if is_many and (spans := dates.parse_durations(cells)) is not None:
            self._marks[name] = ()
            return spans
        if 0 < parts.null_count < len(present):
            self._check_words(name, present, parts.is_valid(), text, is_labelled)
        return None

    def _noted_numbers(self, name: str, cells: pa.Array) -> pa.Array:
        """Return a column's numbers, and note how they were written unless that was plain."""
        parsed, plain = self._numbers(name, cells), numbers.cast(cells)
        if plain is None or not plain.equals(parsed):
            self._marks[name] = numbers.marks(cells)
            if name not in self.formats and _any_match(cells, r"[.,]\d"):
                pointed = numbers.parse(cells, ".")
                self.formats[name] = "." if pointed is not None and pointed.equals(parsed) else ","
        return parsed

    def _conform(self, column: Column, cells: pa.Array) -> pa.Array | None:
        if column.duration_unit is not None:
            if (spans := dates.parse_durations(cells)) is None:
                odd = _first_unread(cells, lambda head: dates.parse_durations(head) is not None)
                raise InputError(f"column {column.name!r} holds durations, but also {odd!r}")
            return spans
        if column.kind == "boolean":
            return cells
        try:
            if column.kind == "date" or column.has_date_categories:
                return self._dates(column, cells)
            is_numeric = column.kind == "number" or column.has_number_categories
            return self._numbers(column.name, cells) if is_numeric else None
        except InputError:
            if column.kind != "category":
                raise
            return None

    def _plain_numbers(self, text: Text) -> Text | None:
        """Return a column that Arrow can cast as it is, unless it may have another reading."""
        head = tidy(text[:SAMPLE_ROWS])
        if self.decimal == "," or self.date_format or numbers.cast(head) is None:
            return None
        may_be_thousands = _all_match(head, r"^-?(0|[1-9]\d{0,2}(\.\d{3})?)$")
        return None if may_be_thousands and _any_match(text, r"\.") else numbers.cast(text)

    def _numbers(self, name: str, cells: pa.Array) -> pa.Array:
        marks = [self.decimal] if self.decimal else numbers.MARKS
        readings = self._readings(name, cells, numbers.parse, marks)
        if not readings:
            raise self._not_numbers(name, cells, marks)
        if len(readings) == 1:
            return next(iter(readings.values()))
        marked = cells.filter(pc.match_substring_regex(cells, "[.,]"))
        is_point = _any_match(marked, r"\.")
        if _any_match(marked, "[$£]") and not is_point:
            return readings["."]
        if is_point and not self.doubts_points and not _any_match(marked, r"[^\P{Sc}$£]"):
            return readings["."]
        # Short whole numbers beside three digits after every mark mean that it groups thousands.
        if len(marked) > MANY_VALUES and _any_match(cells, r"^[^\d.,]*[1-9]\d\d?[^\d.,]*$"):
            return readings["," if is_point else "."]
        raise InputError(
            f"column {name!r} holds {marked[0].as_py()!r}, whose mark could be a decimal "
            f"{'point' if is_point else 'comma'} or separate thousands; "
            + self.advise("decimal", marks)
        )

    def _dates(self, column: Column, cells: pa.Array) -> pa.Array:
        name, parser = column.name, dates.DateParser(column.central_year)
        moments = parser.parse_as(cells, self.date_format) if self.date_format else None
        if moments is None:
            orders = [dates.order_of(self.date_format)] if self.date_format else [*dates.ORDERS]
            readings = self._readings(name, cells, parser.parse, orders)
            if len(readings) != 1:
                raise self._not_dates(name, cells, readings, orders)
            moments = parser.parse(cells, next(iter(readings)))
        if parser.guessed_years:
            first, last = parser.guessed_years
            warn(f"column {name!r} has two-digit years, read as {first} to {last}")
        return moments

    def _readings(
        self, name: str, cells: pa.Array, parse: Callable[..., Any], forms: Sequence[str]
    ) -> dict[str, pa.Array]:
        """Return the column in each form that fits it and differs, less those ruled out."""
        forms = self._open_forms(name, forms)
        readings = {form: read for form in forms if (read := parse(cells, form)) is not None}
        if len(readings) > 1:
            (first_form, first), *others = readings.items()
            if all(first.equals(other) for _, other in others):
                return {first_form: first}
            heads = [_with_nulls(text[:SAMPLE_ROWS]) for text in self._neighbours()]
            fits = ([form for form in readings if parse(head, form) is not None] for head in heads)
            shown = {fitting[0] for fitting in fits if len(fitting) == 1}
            if len(shown) == 1:
                readings = {form: readings[form] for form in shown}
        if len(readings) == 1 and len(forms) > 1:
            self.formats[name] = next(iter(readings))
        return readings

    def _open_forms(self, name: str, forms: Sequence[str]) -> Sequence[str]:
        return [self.formats[name]] if self.formats.get(name) in forms else forms

    def _first_unfit(
        self, name: str, cells: pa.Array, parse: Callable[..., Any], forms: Sequence[str]
    ) -> str:
        forms = self._open_forms(name, forms)
        return _first_unread(
            cells, lambda head: any(parse(head, form) is not None for form in forms)
        )

    def _are_identifiers(self, name: str, text: Text, parsed: Text) -> bool:
        """Return whether whole numbers name things rather than count them. Warn of a doubt."""
        if not _all_match(_with_nulls(text[:SAMPLE_ROWS]), r"^\d+$"):
            return False
        if parsed.type != pa.int64() and not _all_match(_with_nulls(text), r"^\d+$"):
            return False
        if code := first_match(text, _IDENTIFIER):
            if not self._typed:
                topic = f"column {name!r} is read as text, not numbers, since it holds codes"
                warn(RulemillWarning(topic, repr(code)))
            return True
        n_distinct, (low, high) = len(pc.unique(parsed)), pc.min_max(parsed).as_py().values()
        if self._typed:
            is_serial = n_distinct == len(text) and len(str(low)) == len(str(high)) > 4
            if is_serial or n_distinct <= MANY_VALUES:
                return True
            warn(f"column {name!r} is stored as text but read as numbers, not as categories")
        elif n_distinct > MANY_VALUES and _SERIAL_DAYS[0] <= low < high <= _SERIAL_DAYS[1]:
            warn(f"column {name!r} is read as numbers; if they are dates, save them as dates")
        return False

    def _check_words(
        self, name: str, present: pa.Array, is_number: pa.Array, text: Text, is_labelled: bool
    ) -> None:
        """Refuse a column that is numbers but for a few cells, and warn of a close call."""
        found, words = present.filter(is_number), present.filter(pc.invert(is_number))
        n_found, n_words = (pc.sum(pc.is_in(tidy(text), cells)).as_py() for cells in (found, words))
        is_many = len(found) > MANY_VALUES
        share = max(n_found / (n_found + n_words), len(found) / len(present))
        are_bands = is_labelled and _all_match(words, r"\d")  # 9 years, 10+ years
        is_lone = n_words == 1 and n_found > 2 and not self._typed
        if not are_bands and (is_lone or (is_many and share >= 0.9)):
            is_first = n_words == 1 and tidy(text[:1])[0] == words[0]
            raise _word_error(name, words[0].as_py(), may_be_units=is_first)
        if not are_bands and n_found > n_words and (is_many or not self._typed):
            topic = f"column {name!r} is read as categories, not numbers, since it holds text"
            warn(RulemillWarning(topic, repr(words[0].as_py())))

    def _not_numbers(self, name: str, cells: pa.Array, marks: Sequence[str]) -> InputError:
        if len(units := numbers.units(numbers.split(cells))) > 1:
            listed = " and ".join(repr(unit) if unit else "none" for unit in sorted(units)[:3])
            return InputError(f"column {name!r} mixes the units {listed}; give it in one")
        return _word_error(name, self._first_unfit(name, cells, numbers.parse, marks))

    def _not_dates(
        self, name: str, cells: pa.Array, readings: dict[str, pa.Array], orders: Sequence[str]
    ) -> InputError:
        if readings:
            first, *others = readings.values()
            differing = next(other for other in others if not other.equals(first))
            odd = cells.filter(pc.not_equal(first, differing))[0].as_py()
            cure = self.advise("date_format", [dates.ORDERS[order] for order in readings])
            return InputError(
                f"column {name!r} holds {odd!r}, whose day and month could be either way round; "
                + cure
            )
        odd = self._first_unfit(name, cells, dates.DateParser().parse, orders)
        return InputError(
            f"column {name!r} holds dates, but {odd!r} is not in a spelling that fits them all; "
            f"write them as 2024-12-31, or {self.advise('date_format', [])}"
        )


def tidy(text: Text) -> Text:
    """Return text trimmed, with null for an empty cell."""
    trimmed = pc.utf8_trim_whitespace(text)
    return pc.if_else(pc.equal(trimmed, ""), None, trimmed)


def first_match(text: Text, pattern: str, *, invert: bool = False) -> str | None:
    """Return the first cell that matches a pattern, or with `invert` the first that does not."""
    row = pc.index(pc.match_substring_regex(text, pattern), not invert).as_py()
    return None if row < 0 else text[row].as_py()


def _any_match(text: Text, pattern: str) -> bool:
    return first_match(text, pattern) is not None


def _all_match(text: Text, pattern: str) -> bool:
    return first_match(text, pattern, invert=True) is None


def _with_nulls(text: Text) -> pa.Array:
    text = tidy(text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text)
    is_wide = pc.match_substring_regex(text, _FULL_WIDTH)
    if is_wide.true_count:
        text = pc.if_else(is_wide, pc.utf8_normalize(text, "NFKC"), text)
    return pc.if_else(pc.match_substring_regex(text, MISSING), None, text)


def _by_distinct(text: Text, convert: Callable[[pa.Array], pa.Array | None]) -> Text | None:
    """Convert each distinct cell once, with null for the marks of a missing value."""
    distinct = pc.unique(text)
    converted = convert(_with_nulls(distinct))
    return None if converted is None else converted.take(pc.index_in(text, distinct))


def _first_unread(cells: pa.Array, reads: Callable[[pa.Array], bool]) -> str:
    """Return the cell at which a column stops being readable."""
    ends = range(1, len(cells))
    return cells[bisect_left(ends, True, key=lambda end: not reads(cells[:end]))].as_py()[:60]


def _word_error(name: str, word: str, *, may_be_units: bool = False) -> InputError:
    cure = "write it as the others are, or leave the cell empty"
    if may_be_units:
        cure = "correct it, or remove the first row if that holds units or a second header"
    return InputError(f"column {name!r} holds numbers, but also {word[:60]!r}; {cure}")
