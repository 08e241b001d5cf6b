"""Expressions as nested SELECTs. Users' text goes into them only as sqlglot nodes."""

import datetime as dt
import math
import re
import string
from collections import defaultdict
from collections.abc import Mapping, Sequence
from decimal import Decimal
from functools import cache, reduce
from typing import Any, NamedTuple, TypeAlias

from sqlglot import exp, parse_one

from rulemill.export.arithmetic import as_number
from rulemill.export.sql.dialects import FINER, STANDARD, Dialect
from rulemill.export.sql.spellings import plain_text
from rulemill.export.sql.tables import MOST_COLUMNS, table_text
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
    call,
    choose,
)
from rulemill.model.formatting import distinct
from rulemill.model.lookups import Lookup, Numbered
from rulemill.model.lowering import EXACT_INTEGERS
from rulemill.table.dates import clock_changes, fixed_offset

Node: TypeAlias = Any
"""A sqlglot expression."""

# SQLite's functions take at most 127 arguments, and parsers limit how deep a sum may nest.
MOST_OPERANDS = 100
# PostgreSQL cuts names at 63 bytes, which must leave room for a number.
MOST_NAME_BYTES = 56

_ARITHMETIC = {"+": exp.Add, "-": exp.Sub, "*": exp.Mul, "/": exp.Div}
_COMPARISONS = {"<": exp.LT, "<=": exp.LTE, "=": exp.EQ, ">": exp.GT}
_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_IS_TEXT = " OR ".join(f"LOWER(:x) LIKE '%{kind}%'" for kind in ("char", "text", "string", "enum"))


class _Join(NamedTuple):
    """A column of the rows, and the constants that it is matched with."""

    column: str
    keys: tuple[Any, ...]


class Query:
    """Named values over a table. Each is computed one SELECT further out than those it uses."""

    def __init__(self, table: Sequence[str], dialect: Dialect, stored: Mapping[str, str]) -> None:
        self.dialect, self._table, self._stored = dialect, table, stored
        self.inputs: list[str] = []
        self._steps: list[list[Node]] = [[]]
        self._depths: dict[str, int] = {}
        self._shared: dict[Expr, Node] = {}
        self._clocks: dict[tuple[Expr, str], Node] = {}
        self._joined: dict[str, tuple[_Join, Sequence[Any]]] = {}
        self._tables: list[str] = []

    def source(self, name: str) -> Node:
        """Return a column of the table."""
        # Unqualified, a quoted name that SQLite does not find becomes a string, with no error.
        return exp.Column(this=_identifier(name), table=exp.to_identifier("input"))

    def let(self, name: str, value: Node) -> Node:
        """Compute a value once, under a name like `name`, and return the column that holds it."""
        used = [column.name for column in value.find_all(exp.Column) if not column.table]
        depth = max((self._depths[other] + 1 for other in used), default=0)
        short = name.encode()[:MOST_NAME_BYTES].decode(errors="ignore").strip() or "value"
        name = distinct([*self._depths, self._allowed(short)])[-1]
        self._depths[name] = depth
        if depth == len(self._steps):
            self._steps.append([exp.Star()])
        self._steps[depth].append(exp.Alias(this=value, alias=_identifier(name)))
        return exp.Column(this=_identifier(name))

    def select(self, outputs: Mapping[str, Node]) -> str:
        """Return the statement that gives these columns."""
        order = None
        if self._joined and self.dialect.keeps_order:
            order = self.let("row", self._fill("ROW_NUMBER() OVER ()"))
        *folders, name = map(_identifier, self._table)
        source: Node = exp.Table(
            this=name,
            **dict(zip(("db", "catalog"), reversed(folders), strict=False)),
            alias=exp.TableAlias(this=exp.to_identifier("input")),
        )
        for depth, step in enumerate(self._steps, 1):
            inner = self._own(f"SELECT 1 {self.dialect.fence * (len(self._steps) > 2)}")
            inner.set("expressions", step or inner.expressions)
            # In BigQuery a subquery's name would hide a column's.
            alias = distinct([*self._depths, f"step_{depth}"])[-1]
            source = self._from(inner, source).subquery(alias, copy=False)
        names = map(_identifier, distinct(map(self._allowed, outputs)))
        named = [
            exp.Alias(this=value, alias=name)
            for name, value in zip(names, outputs.values(), strict=True)
        ]
        statement = self._from(exp.Select(expressions=named), source)
        if order is not None:
            statement.set("order", exp.Order(expressions=[order]))
        text = statement.sql(self.dialect.name, pretty=True, max_text_width=100)
        text = re.sub(r"\0(\d+)\0", lambda mark: self._tables[int(mark[1])], text)
        if self.dialect.has_variables and (variable := re.search(r"\$\{.*?\}", text)):
            raise ValueError(
                f"{self.dialect.name} would replace {variable[0]} in the name of a table or "
                "column; rename that"
            )
        return text

    def _from(self, select: Node, source: Node) -> Node:
        """Give a SELECT its source, joined to the constants that it looks up."""
        needed: dict[_Join, dict[str, Sequence[Any]]] = defaultdict(dict)
        names = {column.name for column in select.find_all(exp.Column) if not column.table}
        for name, (join, cells) in self._joined.items():
            if name in names:
                needed[join][name] = cells
        if needed and isinstance(select.expressions[0], exp.Star):
            select.expressions[0].replace(exp.column(exp.Star(), source.alias))
        select.from_(source, copy=False)
        for join, columns in needed.items():
            pairs = list(columns.items())
            for start in range(0, len(pairs), MOST_COLUMNS):
                key, alias = self._reserve("key", 0), self._reserve("constants", 0)
                own = {key: join.keys} | dict(pairs[start : start + MOST_COLUMNS])
                # No name or text may hold a NUL, so nothing else can pass for this mark.
                mark = exp.Var(this=f"(\0{len(self._tables)}\0)")
                self._tables.append(table_text(own, self.dialect, self._literal))
                test = exp.EQ(this=exp.column(key), expression=exp.column(_identifier(join.column)))
                table = exp.Alias(this=mark, alias=exp.to_identifier(alias))
                select.append("joins", exp.Join(this=table, on=test, side="LEFT"))
        return select

    def _reserve(self, stem: str, depth: int) -> str:
        """Return a new name that needs no quotes."""
        name = distinct([*self._depths, f"{stem}_{len(self._depths)}"])[-1]
        self._depths[name] = depth
        return name

    def _look_up(self, column: Node, keys: Sequence[Any], cells: Sequence[Any]) -> Node:
        """Return the cell that goes with the key that a column from `let` holds."""
        # Some databases will not join doubles to long integers.
        if all(isinstance(key, int | float) and abs(key) < EXACT_INTEGERS for key in keys):
            keys = [*map(float, keys)]
        name = self._reserve("lookup", self._depths[column.name])
        self._joined[name] = _Join(column.name, tuple(keys)), cells
        return exp.column(name)

    def _number_of(self, value: Node, numbers: Mapping[Any, int], otherwise: Node) -> Node:
        """Return the number that goes with a value: by a join, unless they are few."""
        if len(numbers) <= MOST_OPERANDS:
            ifs = [
                exp.If(this=self._constant(key), true=self._number(number))
                for key, number in numbers.items()
            ]
            return exp.Case(this=value, ifs=ifs, default=otherwise) if ifs else otherwise
        column = value if isinstance(value, exp.Column) else self.let("key", value)
        found = self._look_up(column, [*numbers], [*numbers.values()])
        # Where a join finds no row, ClickHouse gives zero and the others NULL.
        return self._fill("CASE WHEN :x > 0 THEN :x ELSE :other END", x=found, other=otherwise)

    def _literal(self, value: Any, sets_type: bool) -> str:
        """Return a constant as a table has it."""
        if not isinstance(value, float) or EXACT_INTEGERS <= abs(value) <= 2**64:
            return self._constant(value).sql(self.dialect.name)
        node = self._number(value, marked=True)
        return (self._double(node) if sets_type else node).sql(self.dialect.name)

    def _allowed(self, name: str) -> str:
        return re.sub(self.dialect.barred, "_", name)

    def typed(self, value: Expr) -> Node:
        """Return a value, cast if it is a real constant, which would be read as a decimal."""
        return self._double(self._write(value)) if _may_be_real(value) else self._write(value)

    def _write(self, value: Expr) -> Node:
        match value:
            case Constant(constant):
                return self._constant(constant)
            case Input():
                return self._input(value)
            case Shared(name, inner):
                if value not in self._shared:
                    self._shared[value] = self.let(name, self.typed(inner))
                return self._shared[value].copy()
            case Call(function, arguments):
                first = self.typed if function == "+" else self._write
                return self._call(function, [first(arguments[0]), *map(self._write, arguments[1:])])
            case Among(inner, listed, negated):
                test = exp.In(this=self._write(inner), expressions=[*map(self._constant, listed)])
                return exp.Not(this=exp.Paren(this=test)) if negated else test
            case Missing(inner, negated):
                return self._fill(f":x IS {'NOT' if negated else ''} NULL", x=self._write(inner))
            case Clip(inner, low, high, fill):
                tiny = "WHEN ABS(:x) < :tiny THEN 0" if self.dialect.underflows else ""
                template = f"""CASE WHEN :x IS NULL THEN :fill WHEN :x < :low THEN :low
                    WHEN :x > :high THEN :high {tiny} ELSE CAST(:x AS DOUBLE) END"""
                numbers = {
                    "low": low,
                    "high": high,
                    "fill": fill,
                    "tiny": 1e-100 * min(1, high - low),
                }
                parts = {name: self._number(number) for name, number in numbers.items()}
                return self._fill(template, x=self._write(inner), **parts)
            case AsDouble(inner, "number"):
                # NaN fails this both where it is unordered and where it is the largest number.
                number, most = self._double(self._write(inner)), self._number(math.inf)
                return self._fill("CASE WHEN :x <= :most THEN :x END", x=number, most=most)
            case AsDouble(moment, held_as):
                since = self.dialect.microseconds
                template = since.get(held_as, since["moment"])
                return self._double(self._own(template, x=self._write(moment)))
            case Calendar(moment, part, zone):
                clock = self._write(moment) if zone is None else self._clock(moment, zone)
                return self._own(self.dialect.calendar[part], x=clock)
            case Case(branches, default):
                ifs = [
                    exp.If(this=self._write(when), true=self._write(result))
                    for when, result in branches
                ]
                return (
                    exp.Case(ifs=ifs, default=self._write(default)) if ifs else self._write(default)
                )
            case Numbered(inner, numbers, caseless):
                number = self._number(0)
                if caseless:
                    lowered = self._own(self.dialect.lower, x=self._write(inner))
                    # Some databases lower only the letters of ASCII.
                    texts = (text for text in numbers if text.lower() in caseless)
                    partly = {
                        text.translate(_ASCII_LOWER): caseless[text.lower()] for text in texts
                    }
                    number = self._number_of(lowered, {**partly, **caseless}, number)
                return self._double(self._number_of(self._write(inner), numbers, number))
            case Lookup(position, cells):
                if value not in self._shared:
                    keys = range(len(cells))
                    self._shared[value] = self._look_up(self._write(position), keys, cells)
                return self._shared[value].copy()
        raise NotImplementedError(value)

    def _input(self, column: Input) -> Node:
        self.inputs.append(self._stored.get(column.name, column.name))
        stored = self.source(self.inputs[-1])
        if column.spelling is not None:
            return self._as_spelled(column, self.let(f"{column.name} stored", stored))
        value = self._read(column, stored)
        return self._in_known_case(column, value) if column.caseless else value

    def _as_spelled(self, column: Input, stored: Node) -> Node:
        """Return a column that training read from text, whether or not it has been converted."""

        def step(template: str, **parts: Node) -> Node:
            return self.let(f"{column.name} text", self._fill(template, **parts))

        assert column.spelling is not None
        is_date = "moment" in column.type
        plain = plain_text(stored, column.spelling, is_date, step)
        values = [self._read(column, node) for node in (plain, stored)]
        if_text, otherwise = values if is_date else map(self._double, values)
        is_text = self._fill(_IS_TEXT, x=self._own(self.dialect.type_name, x=stored))
        return exp.Case(ifs=[exp.If(this=is_text, true=if_text)], default=otherwise)

    def _in_known_case(self, column: Input, text: Node) -> Node:
        """Return a text as the category that it is but for letter case, or else as it is."""
        # Some databases lower only the letters of ASCII.
        keys = {name.translate(_ASCII_LOWER): name for name in column.caseless.values()}
        ifs = [
            exp.If(this=self._constant(key), true=self._constant(category))
            for key, category in (keys | dict(column.caseless)).items()
        ]
        return exp.Case(this=self._own(self.dialect.lower, x=text), ifs=ifs, default=text)

    def _read(self, column: Input, stored: Node) -> Node:
        own, coarser = self.dialect.reads, FINER.get(column.type, column.type)
        if template := own.get(column.type, own.get(coarser)):
            return self._own(template, x=stored)
        if coarser not in STANDARD:
            raise ValueError(f"{self.dialect.name} has no {coarser}s, which {column.name!r} holds")
        return self._fill(STANDARD[coarser], x=stored)

    def _clock(self, moment: Expr, zone: str) -> Node:
        """Return a zoned moment as the zone's clocks show it."""
        if not self.dialect.clock:
            raise ValueError(
                f"{self.dialect.name} would read the hour, weekday or month of a zoned time stamp "
                "on the session's clock; use the spark dialect, or fit on local times"
            )
        if (moment, zone) not in self._clocks:
            parts = {"x": self._write(moment), "zone": exp.Literal.string(zone)}
            if ":seconds" in self.dialect.clock:
                changes, offsets = clock_changes(zone)
                before = [call("<", moment, change) for change in changes]
                parts["seconds"] = self._write(choose(before, offsets))
            elif seconds := fixed_offset(zone):
                # Databases differ on the sign of an offset as a zone, or do not take one.
                sign = "+" if seconds > 0 else "-"
                shifted = f"(:x {sign} INTERVAL '{abs(seconds)}' SECOND)"
                parts = {"x": self._fill(shifted, **parts), "zone": exp.Literal.string("UTC")}
            self._clocks[moment, zone] = self.let("clock", self._own(self.dialect.clock, **parts))
        return self._clocks[moment, zone].copy()

    def _call(self, function: str, values: list[Node]) -> Node:
        if len(values) > MOST_OPERANDS:
            batches = (
                values[at : at + MOST_OPERANDS] for at in range(0, len(values), MOST_OPERANDS)
            )
            return self._call(function, [self._call(function, batch) for batch in batches])
        if function in ("exp", "ln", "abs"):
            return self._fill(
                self.dialect.exp if function == "exp" else f"{function}(:x)", x=values[0]
            )
        if function in ("and", "or"):
            return (exp.and_ if function == "and" else exp.or_)(*values, copy=False)
        if function in ("min", "max"):
            extreme = exp.Least if function == "min" else exp.Greatest
            first, *rest = values
            return (
                extreme(
                    this=first,
                    expressions=rest,
                    ignore_nulls=self.dialect.name in ("duckdb", "postgres"),
                )
                if rest
                else first
            )
        operator = {**_ARITHMETIC, **_COMPARISONS}[function]
        # A product binds tighter than the sum that it is in.
        loose = (exp.Add, exp.Sub) if function in "+-" else exp.Binary
        operands = [
            exp.Paren(this=value) if isinstance(value, loose) else value for value in values
        ]
        return reduce(lambda left, right: operator(this=left, expression=right), operands)

    def _constant(self, value: Any) -> Node:
        if value is None or isinstance(value, bool):
            return exp.convert(value)
        if isinstance(value, int | float):
            return self._number(value)
        if isinstance(value, str):
            pieces = re.split(r"(?<=\$)(?=\{)", value) if self.dialect.has_variables else [value]
            first, *rest = (exp.Literal.string(_without_nul(piece)) for piece in pieces)
            return exp.Concat(expressions=[first, *rest]) if rest else first
        if value.year not in self.dialect.years:
            raise ValueError(f"{self.dialect.name}'s time stamps cannot hold the year {value.year}")
        template = self.dialect.zoned_moment if value.tzinfo else self.dialect.moment
        moment = value.astimezone(dt.UTC).replace(tzinfo=None) if value.tzinfo else value
        return self._own(template, x=exp.Literal.string(moment.isoformat(" ", "microseconds")))

    def _number(self, value: float, marked: bool = False) -> Node:
        """Return a literal that the database reads as this very number, a double if `marked`."""
        marked = marked or self.dialect.marks_floats
        if (
            2**63 <= abs(value) <= 2**64 and not self.dialect.is_tested
        ):  # It may have no wider integers.
            return exp.Literal(this=f"{as_number(value):.17e}", is_string=False)
        is_whole = isinstance(value, int) or (value.is_integer() and abs(value) <= 2**64)
        if is_whole and (isinstance(value, int) or abs(value) >= 2**53 or not marked):
            return exp.Literal(this=str(int(value)), is_string=False)
        if math.isinf(value):
            return self._own(self.dialect.infinity)
        text = repr(float(value))
        error = abs(Decimal(text) - Decimal(value)) / Decimal(math.ulp(value))
        if self.dialect.name == "sqlite" and error > 0.49:
            text = f"{value:.18g}"  # SQLite may misround digits almost midway between two floats.
        # DuckDB reads a DECIMAL without an exponent, and converts long ones inexactly.
        if "e" not in text and (len(text) > 15 or marked):
            text += "e0"
        return exp.Literal(this=text, is_string=False)

    def _double(self, value: Node) -> Node:
        return self._fill("CAST(:x AS DOUBLE)", x=value)

    def _own(self, template: str, **parts: Node) -> Node:
        """Fill one of the dialect's own templates."""
        return self._fill(template, self.dialect.language, **parts)

    def _fill(self, template: str, written_in: str = "duckdb", **parts: Node) -> Node:
        """Return SQL with a node in place of each ``:name``."""
        parsed = _parse(template, written_in)
        return parsed.transform(
            lambda node: parts[node.name].copy() if isinstance(node, exp.Placeholder) else node
        )


def _may_be_real(value: Expr) -> bool:
    """Return whether a value is a real constant, or falls back on one before it is missing."""
    if not isinstance(value, Case):
        return isinstance(value, Constant) and isinstance(value.value, float)
    results = [value.default, *(result for _, result in reversed(value.branches))]
    present = (own for own in results if not (isinstance(own, Constant) and own.value is None))
    return _may_be_real(next(present, value.default))


@cache
def _parse(template: str, dialect: str) -> Node:
    return parse_one(template, dialect)


def _identifier(name: str) -> Node:
    return exp.Identifier(this=_without_nul(name), quoted=True)


def _without_nul(value: str) -> str:
    if "\0" in value:
        raise ValueError(f"SQL cannot hold the NUL character in {value!r}")
    return value
