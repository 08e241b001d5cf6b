"""A model as a workbook: its table, and a sheet whose formulas score the rows typed into it.

Users' text is only ever written to cells, which formulas refer to. A missing value is the empty
text, never an empty cell, which would count as zero.
"""

import io
import math
import sys
from textwrap import wrap
from typing import Any, NamedTuple

from rulemill._extras import import_extra
from rulemill.export.arithmetic import as_number, spelled_out
from rulemill.model.expression import (
    Among,
    AsDouble,
    Calendar,
    Call,
    Case,
    Clip,
    Constant,
    Expr,
    Input,
    Missing,
    Shared,
    may_be_missing,
    result_type,
    text_input,
)
from rulemill.model.program import Program
from rulemill.table import spell

xlsxwriter = import_extra("xlsxwriter", "xlsx")
column_letters = import_extra("xlsxwriter.utility", "xlsx").xl_col_to_name

N_ROWS = 200
ROW = "#"
"""Stands for the row's number in a formula."""
LONG_FORMULA, MOST_BRANCHES = 1500, 12
"""A part past these gets a column of its own, to stay within Excel's limits on a formula."""
MOST_COLUMNS, MOST_CHARACTERS = 16_384, 8_192
INPUT_COLOUR, RESULT_COLOUR = "#FFF8E1", "#DDEBF7"
DAYS_TO_1970 = 25_569
HINTS = {
    "text": "text",
    "exact text": "text",
    "boolean": "TRUE or FALSE",
    "moment": "a date and time",
    "nanosecond moment": "a date and time",
    "zoned moment": "a date and time in UTC",
    "duration": "a time, or a number of days",
}
HOW_TO = (
    "Type or paste rows into the yellow columns of the Score sheet. An empty cell is missing. "
    "The id is optional. The formulas hold the model, so changing this sheet changes no score."
)


class Column(NamedTuple):
    """A computed column of the Score sheet."""

    heading: str
    formula: str
    number_format: str = "General"


def encode(program: Program) -> bytes:
    """Return the file's content."""
    if program.printout is None:
        raise ValueError("a workbook holds one model; export each group's to a file of its own")
    content, formulas = io.BytesIO(), _Formulas(program)
    if formulas.first + len(formulas.columns) > MOST_COLUMNS:
        raise ValueError("the model needs more columns than a sheet has; use SQL or ONNX")
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        _write_model(book, program)
        _write_scores(book, program, formulas)
        sheet = book.add_worksheet("Values")
        sheet.set_column(0, 0, 40)
        for row, value in enumerate(formulas.values):
            _write_value(sheet, row, value)
    return content.getvalue()


def _write_model(book: Any, program: Program) -> None:
    assert program.printout is not None
    sheet, (lead, headings, rows, notes) = book.add_worksheet("Model"), program.printout
    title, bold = (
        book.add_format({"bold": True, "size": 14}),
        book.add_format({"bold": True, "bottom": 1}),
    )
    right = book.add_format({"align": "right", "valign": "top"})
    wrapped = book.add_format({"text_wrap": True, "valign": "top"})
    sheet.hide_gridlines(2)
    sheet.set_column(0, 0, 72)
    sheet.set_column(1, max(len(headings), 1), 14)
    sheet.fit_to_pages(1, 0)
    sheet.write_string(0, 0, f"Rules for {program.target}", title)
    sheet.write_string(1, 0, lead)
    heading = book.add_format({"bold": True, "bottom": 1, "align": "right", "text_wrap": True})
    for row, cells in enumerate([["Term", *headings], *rows], 3):
        # A line that has no effect of its own heads the lines below it.
        styles = (bold, heading) if row == 3 or not cells[1] else (wrapped, right)
        for at, text in enumerate(cells):
            sheet.write_string(row, at, text, styles[at > 0])
    inputs = [f"{name}: {_hint(column)}" for name, column in program.inputs.items()]
    lines = (line for text in [*notes, " ", HOW_TO, *inputs] for line in wrap(text, 120) or [""])
    for row, line in enumerate(lines, len(rows) + 5):
        sheet.write_string(row, 0, line)


def _hint(column: Input) -> str:
    if column.is_percentage:
        return "a percentage, which counts as its cell shows it, so 8.9% is 8.9"
    return HINTS.get(column.type, "a number")


def _write_scores(book: Any, program: Program, formulas: "_Formulas") -> None:
    sheet, first = book.add_worksheet("Score"), formulas.first

    def add_column(at: int, heading: str, colour: str, shown: str, **options: Any) -> None:
        look = {"align": "center", "bg_color": colour, "border": 1, "border_color": "#D9D9D9"}
        width = 17 if "yyyy" in shown else 13
        sheet.set_column(at, at, width, book.add_format(look | {"num_format": shown}), options)
        sheet.write_string(
            0, at, heading, book.add_format(look | {"bold": True, "text_wrap": True})
        )

    kinds = [("id", "text"), *((name, column.type) for name, column in program.inputs.items())]
    for at, (name, kind) in enumerate(kinds):
        shown = "yyyy-mm-dd hh:mm" if "moment" in kind else "@" if "text" in kind else "General"
        add_column(at, name, INPUT_COLOUR, shown)
    is_empty = f"COUNTA($A{ROW}:${column_letters(first - 1)}{ROW})=0"
    for at, (heading, formula, shown) in enumerate(formulas.columns):
        colour, is_working = (
            RESULT_COLOUR if at < len(program.outputs) else "white",
            at >= formulas.n_shown,
        )
        add_column(first + at, heading, colour, shown, level=int(is_working), hidden=is_working)
        formula = f'=IF({is_empty},"",{formula})'
        if len(formula.replace(ROW, str(N_ROWS))) > MOST_CHARACTERS:
            raise ValueError(f"the formula of {heading!r} is too long for Excel; use SQL or ONNX")
        for row in range(1, N_ROWS + 1):
            # With no stored result, every program computes it on opening.
            sheet.write_formula(row, first + at, formula.replace(ROW, str(row + 1)), None, "")
    sheet.set_row(0, 62)
    sheet.freeze_panes(1, 1)
    sheet.set_landscape()
    sheet.fit_to_pages(1, 0)


def _write_value(sheet: Any, row: int, value: Any) -> None:
    if isinstance(value, str):
        if sheet.write_string(row, 0, value):
            raise ValueError(f"a cell cannot hold the text that starts {value[:40]!r}")
    elif isinstance(value, bool):
        sheet.write_boolean(row, 0, value)
    else:
        sheet.write_formula(row, 0, f"={exactly(value)}", None, "")


def exactly(number: float) -> str:
    """Return a formula for just this double. Excel keeps only 15 digits of a literal."""
    if number and not sys.float_info.min <= abs(number) < 1e308:
        raise ValueError(f"a sheet cannot hold the number {number}")
    if float(short := f"{number:.15G}") == number:
        return short
    fraction, exponent = math.frexp(abs(number))
    high, low = divmod(int(fraction * 2**53), 2**26)
    return f"{'-' if number < 0 else ''}({high}*2^26+{low})/2^53*2^{exponent}"


class _Formulas:
    """The Score sheet's columns: results, each term's share, and then the working."""

    def __init__(self, program: Program) -> None:
        self.values: list[Any] = []
        self.first = 1 + len(program.inputs)
        self._inputs = {name: column_letters(at) for at, name in enumerate(program.inputs, 1)}
        self._ranges: dict[Any, str] = {}
        shown = [*program.outputs_apart().items(), *program.shares]
        self.columns, self.n_shown = [Column("", "")] * len(shown), len(shown)
        self._cells = {value: self._cell(at) for at, (_, value) in reversed([*enumerate(shown)])}
        for at, (name, value) in enumerate(shown):
            is_real = result_type(value) is float
            is_share = at > 0 and name in program.outputs
            shown_as = "0.0000" if is_real and is_share else "General"
            self.columns[at] = Column(name, self._translate(value, not is_real), shown_as)

    def _cell(self, at: int) -> str:
        return f"${column_letters(self.first + at)}{ROW}"

    def _working(self, heading: str, formula: str) -> str:
        self.columns.append(Column(heading, formula))
        return self._cell(len(self.columns) - 1)

    def _stored(self, *values: Any) -> str:
        """Return the range of the Values sheet that holds some constants."""
        if (key := tuple(map(repr, values))) not in self._ranges:
            start, end = len(self.values) + 1, len(self.values) + len(values)
            self._ranges[key] = f"Values!$A${start}" + (f":$A${end}" if end > start else "")
            self.values += values
        return self._ranges[key]

    def _write(self, value: Expr, as_label: bool = False) -> str:
        if value in self._cells:
            return self._cells[value]
        formula = self._translate(value, as_label)
        if isinstance(value, Shared | Input) or len(formula) > LONG_FORMULA:
            is_cell = isinstance(value, Shared) and value.value in self._cells
            formula = formula if is_cell else self._working(getattr(value, "name", "part"), formula)
            self._cells[value] = formula
        return formula

    def _translate(self, value: Expr, as_label: bool = False) -> str:
        match value:
            case Constant(constant):
                return self._constant(constant, as_label)
            case Input(name):
                return _read(f"${self._inputs[name]}{ROW}", value)
            case Shared(_, inner):
                return self._write(inner)
            case AsDouble() | Clip() | Calendar():
                return self._write(spelled_out(value))
            case Missing(inner, negated):
                return f'({self._write(inner)}{"<>" if negated else "="}"")'
            case Among(inner, _, negated):
                return self._unless_missing(
                    [inner], f"{self._count(value)}{'=' if negated else '>'}0", "FALSE"
                )
            case Call(function, arguments):
                return self._call(function, arguments)
            case Case(branches, default):
                if len(branches) > MOST_BRANCHES:
                    rest = self._translate(Case(branches[MOST_BRANCHES:], default), as_label)
                    branches, result = branches[:MOST_BRANCHES], self._working("part", rest)
                else:
                    result = self._write(default, as_label)
                for test, chosen in reversed(branches):
                    result = f"IF({self._write(test)},{self._write(chosen, as_label)},{result})"
                return result
        raise NotImplementedError(value)

    def _constant(self, constant: Any, as_label: bool) -> str:
        if constant is None:
            return '""'
        if as_label and not isinstance(constant, float):
            is_exact = isinstance(constant, int) and abs(constant) < 10**15
            if not is_exact or isinstance(constant, bool):
                return self._stored(constant if is_exact else spell(constant))
        if math.isinf(number := as_number(constant)):
            return "EXP(1000)"  # an error, as a sheet has no infinity
        formula = exactly(number)
        return self._stored(number) if "^" in formula else f"({formula})" if number < 0 else formula

    def _count(self, test: Among) -> str:
        """Return how many of some values a cell equals. The sign = ignores case and last digits."""
        cell = self._write(test.value)
        if column := text_input(test.value):

            def count(text: str, listed: Any) -> str:
                # TRIM also narrows a run of spaces within a text, as reading a table does.
                texts = (
                    " ".join(filter(None, name.split(" "))) if column.type == "text" else name
                    for name in map(spell, listed)
                )
                return f"SUMPRODUCT(--EXACT({text},{self._stored(*texts)}))"

            exact, caseless = count(cell, test.listed), test.caseless
            return f"({exact}+{count(f'LOWER({cell})', caseless)})" if caseless else exact
        for number in test.listed:
            if isinstance(number, int) and float(f"{as_number(number):.15g}") != number:
                raise ValueError(
                    f"Excel keeps 15 digits of a number, so the category {number} could never "
                    "match; fit on that column as text, or use SQL"
                )
        parts = [f"DELTA({cell},{self._constant(number, False)})" for number in test.listed]
        return self._joined("+", parts)

    def _call(self, function: str, arguments: tuple[Expr, ...]) -> str:
        values = [*map(self._write, arguments)]
        if function in ("and", "or"):
            return values[0] if len(values) == 1 else f"{function.upper()}({','.join(values)})"
        # The operators < and > take numbers that differ in the last digits as equal; these do not.
        tests = {"<": "GESTEP({0},{1})=0", "<=": "GESTEP({1},{0})=1", ">": "GESTEP({1},{0})=0"}
        if test := (tests | {"=": "DELTA({0},{1})=1"}).get(function):
            return self._unless_missing(arguments, test.format(*values), "FALSE")
        if function in ("+", "-", "*", "/"):
            return self._unless_missing(arguments, self._joined(function, values), '""')
        name = "INT" if function == "floor" else function.upper()
        return self._unless_missing(arguments, f"{name}({','.join(values)})", '""')

    def _joined(self, operator: str, values: list[str]) -> str:
        formula = values[0]
        for value in values[1:]:
            formula = self._working("part", formula) if len(formula) > LONG_FORMULA else formula
            formula += operator + value
        return f"({formula})"

    def _unless_missing(self, values: Any, formula: str, otherwise: str) -> str:
        for value in filter(may_be_missing, values):
            if value not in self._cells:
                self._cells[value] = self._working("part", self._write(value))
            formula = f'IF({self._cells[value]}="",{otherwise},{formula})'
        return formula


def _read(cell: str, column: Input) -> str:
    """Return a cell as an input's value. What is not of its type gives #N/A, as an error should."""
    if "text" in (kind := column.type):
        return f'TRIM({cell}&"")' if kind == "text" else f'{cell}&""'
    unread = f'IF(TRIM({cell}&"")="","",NA())'
    if kind == "boolean":
        text = f'LOWER(TRIM({cell}&""))'
        spelled = f'IF(OR({text}="true",{text}="1"),1,IF(OR({text}="false",{text}="0"),0,{unread}))'
        return f"IF(ISLOGICAL({cell}),IF({cell},1,0),{spelled})"
    # Excel counts a 29 February 1900, so its earlier days are numbered one lower than others'.
    since_1970 = f"({cell}-{DAYS_TO_1970}+IF({cell}<61,2-DATE(1900,1,1),0))"
    days = {"duration": cell}.get(kind, since_1970 if "moment" in kind else None)
    # A sheet's times are good to a millisecond.
    number = cell if days is None else f"ROUND({days}*86400000,0)*1000"
    if column.is_percentage:  # A cell that shows 8.9% holds 0.089.
        number = f'IF(LEFT(CELL("format",{cell}))="P",ROUND({cell}*100,10),{cell})'
    return f"IF(ISNUMBER({cell}),{number},{unread})"
