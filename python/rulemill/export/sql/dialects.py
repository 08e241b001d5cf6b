"""Where databases differ, as templates in each one's own SQL, with ``:x`` for a column or text."""

import datetime as dt
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from sqlglot.dialects import DIALECT_MODULE_NAMES

from rulemill.model.expression import InputType


@dataclass(frozen=True)
class Dialect:
    """A database's SQL. The defaults are for those that no test runs, and are in DuckDB's.

    Attributes
    ----------
    reads : dict
        How it reads each type of input, if not as `STANDARD` does.
    moment, zoned_moment : str
        A time stamp from its ISO text, which is in UTC if it is zoned.
    calendar : dict
        A time stamp's hour, weekday and month, each counted from zero.
    microseconds : dict
        Those since 1970 of a "moment" that was read, and of a "zoned moment" if that differs.
    clock : str
        A zoned time stamp as the clocks of ``:zone`` show it. For a database that may know no
        zones, ``:seconds`` is their offset from UTC. Empty if it has no sound way.
    type_name, lower : str
        The name of a column's type, and a text that was read, in lower case.
    years : range
        Those that its time stamps can hold.
    fence : str
        What keeps it from pasting a subquery's values into every use, which multiplies the work.
    values : str
        A table of constant ``{rows}``, with places for its columns' ``{names}``, or for them as
        ``{renamed}`` from `value_column`. Empty if it is written as a union.
    keeps_order : bool
        Whether rows come in the table's order unless there is a join, so that one must restore it.
    marks_floats : bool
        Whether every double needs an exponent, to be read as one.
    underflows : bool
        Whether a product that is too small for a double is an error.
    barred : str
        A pattern of the characters that the name of a result may not have.
    has_variables : bool
        Whether it replaces ``${name}`` anywhere in a statement, even within quotes.
    written_in : str or None
        The dialect of its templates, if no test runs it and that is not DuckDB's.
    """

    name: str
    reads: Mapping[InputType, str] = field(default_factory=dict)
    moment: str = "CAST(:x AS TIMESTAMP)"
    zoned_moment: str = "CAST(:x || '+00:00' AS TIMESTAMPTZ)"
    calendar: Mapping[str, str] = field(
        default_factory=lambda: {
            "hour": "EXTRACT(HOUR FROM :x)",
            # By counting days, since databases number the weekdays in four ways.
            "weekday": "(DATE_DIFF('day', DATE '1900-01-01', CAST(:x AS DATE)) % 7 + 7) % 7",
            "month": "EXTRACT(MONTH FROM :x) - 1",
        }
    )
    microseconds: Mapping[str, str] = field(
        default_factory=lambda: {
            # In brackets, since some dialects spell the difference as a subtraction.
            "moment": "(DATE_DIFF('second', CAST('1970-01-01 00:00:00' AS TIMESTAMP), :x)) * 1e6",
            "zoned moment": """(DATE_DIFF('second',
                CAST('1970-01-01 00:00:00+00:00' AS TIMESTAMPTZ), :x)) * 1e6""",
        }
    )
    clock: str = ":x AT TIME ZONE :zone"
    type_name: str = "TYPEOF(:x)"
    lower: str = "LOWER(:x)"
    years: range = range(dt.MINYEAR, dt.MAXYEAR + 1)
    infinity: str = "CAST('Infinity' AS FLOAT8)"
    exp: str = "EXP(:x)"
    fence: str = ""
    values: str = ""
    value_column: str = ""
    keeps_order: bool = False
    marks_floats: bool = False
    underflows: bool = False
    ignores_case_of_names: bool = False
    barred: str = "(?!)"
    has_variables: bool = False
    is_tested: bool = True
    written_in: str | None = None

    @property
    def language(self) -> str:
        """The dialect in which its templates are written."""
        return self.written_in or (self.name if self.is_tested else "duckdb")


_BOOLEAN = """CASE WHEN LOWER({0}) IN ('true', '1', '1.0') THEN TRUE
    WHEN LOWER({0}) IN ('false', '0', '0.0') THEN FALSE END"""
# NaN fails this both where it is unordered and where it is the largest number.
_ANY_NUMBER = "CASE WHEN CAST(:x AS DOUBLE) <= CAST('Infinity' AS DOUBLE) THEN :x END"
STANDARD: dict[InputType, str] = {
    "number": _ANY_NUMBER,
    "exact text": "CAST(:x AS TEXT)",
    "text": "NULLIF(TRIM(CAST(:x AS TEXT)), '')",
    "boolean": _BOOLEAN.format("TRIM(CAST(:x AS TEXT))"),
    "moment": "CAST(:x AS TIMESTAMP)",
    "zoned moment": "CAST(:x AS TIMESTAMPTZ)",
}
FINER: dict[InputType, InputType] = {
    "single": "number",
    "whole": "number",
    "nanosecond moment": "moment",
}
"""Types that a dialect reads as another, unless it has a way of its own."""


def _numbers(is_single: str) -> dict[InputType, str]:
    double, printed = "CAST(:x AS FLOAT8)", "CAST(CAST(:x AS TEXT) AS FLOAT8)"
    return {
        "number": f"NULLIF(CASE WHEN {is_single} THEN {printed} ELSE {double} END, 'NaN')",
        "single": f"NULLIF({double}, 'NaN')",
        "whole": f"CASE WHEN {double} <> 'NaN' THEN :x END",
        "duration": "ROUND(CAST(EXTRACT(EPOCH FROM :x) AS FLOAT8) * 1e6)",
    }


def _in_sqlite(read: str) -> str:
    """Return a reading that fails on text with digits, where SQLite would give NULL."""
    # A SELECT cannot raise an error, but that of a bad path quotes the path.
    failure = "JSON_TYPE('{}', 'the model cannot read ' || :x)"
    return f"COALESCE({read}, CASE WHEN :x GLOB '*[0-9]*' THEN {failure} END)"


def _in_mysql(read: str, pattern: str) -> str:
    """Return a reading that fails on other text with digits, of which MySQL would read a part."""
    # A SELECT cannot raise an error, but that of an overflow quotes the expression.
    failure = "EXP(1000 + LENGTH(CONCAT('the model cannot read', :x))) > 0"
    holds = "REGEXP_INSTR(CAST(:x AS CHAR), '{}') > 0".format
    return f"""CASE WHEN COLLATION(:x) = 'binary' OR {holds(f"^ *{pattern} *$")} THEN {read}
        WHEN {holds("[0-9]")} AND {failure} THEN NULL END"""


def _in_clickhouse(read: str, start: str = "[0-9]{4}-") -> str:
    """Return a reading that fails on other text with digits, which ClickHouse would guess at."""
    is_unread = f"""match(toString(:x), '[0-9]')
        AND (isNull({read}) OR NOT match(toString(:x), '^ *{start}'))"""
    failure = f"throwIf(COALESCE({is_unread}, FALSE), 'the model cannot read a text')"
    return f"CASE WHEN {failure} = 0 THEN {read} END"


def _in_spark(kind: str) -> str:
    """Return a cast that fails on text with digits, even where ANSI mode is off."""
    failure = "RAISE_ERROR(CONCAT('the model cannot read ', CAST(:x AS STRING)))"
    unread = f"CASE WHEN CAST(:x AS STRING) RLIKE '[0-9]' THEN {failure} END"
    return f"COALESCE(TRY_CAST(:x AS {kind}), {unread})"


_NUMBER = "[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)?"
_MOMENT = "[0-9]{4}-[0-9]{2}-[0-9]{2}([ T][0-9:.]+)?"
# ISO text in UTC. The fraction goes round STRFTIME, which keeps only milliseconds.
_SQLITE_MOMENT = """STRFTIME('%Y-%m-%d %H:%M:%S',
    SUBSTRING(:x, 1, 19) || LTRIM(SUBSTRING(:x, 20), '.0123456789')
) || SUBSTRING(PRINTF('%.9f', CASE WHEN SUBSTRING(:x, 20, 1) = '.'
    THEN CAST(SUBSTRING(:x, 20) AS REAL) ELSE 0 END), 2)"""


def _calendar(hour: str, weekday: str, month: str) -> dict[str, str]:
    return {"hour": hour, "weekday": weekday, "month": f"{month} - 1"}


_ISO_CALENDAR = _calendar(
    "EXTRACT(HOUR FROM :x)", "EXTRACT(ISODOW FROM :x) - 1", "EXTRACT(MONTH FROM :x)"
)
_VALUES = "SELECT * FROM (VALUES\n{rows}\n) AS constants({names})"
_SPARK = Dialect(
    "spark",
    {
        "number": f"NANVL({_in_spark('DOUBLE')}, NULL)",
        "whole": "CASE WHEN NOT ISNAN(:x) THEN :x END",
        "moment": _in_spark("TIMESTAMP_NTZ"),
        "zoned moment": _in_spark("TIMESTAMP"),
    },
    moment="CAST(:x AS TIMESTAMP_NTZ)",
    zoned_moment="CAST(CONCAT(:x, '+00:00') AS TIMESTAMP)",
    calendar=_calendar("HOUR(:x)", "WEEKDAY(:x)", "MONTH(:x)"),
    microseconds={
        "moment": """TIMESTAMPDIFF(MICROSECOND, CAST('1970-01-01' AS TIMESTAMP_NTZ), :x)""",
        "zoned moment": "UNIX_MICROS(:x)",
    },
    # By way of seconds, since all else that reads a zoned time stamp applies the session's zone.
    clock="""CONVERT_TIMEZONE('UTC', :zone,
        CAST('1970-01-01' AS TIMESTAMP_NTZ) + UNIX_SECONDS(:x) * INTERVAL '1' SECOND)""",
    infinity="CAST('Infinity' AS DOUBLE)",
    values=_VALUES,
    marks_floats=True,
    ignores_case_of_names=True,
    barred=r"\$(?=\{)",
    has_variables=True,
)
_TESTED = (
    Dialect(
        "duckdb",
        _numbers("TYPEOF(:x) = 'FLOAT'") | {"nanosecond moment": "CAST(:x AS TIMESTAMP_NS)"},
        calendar=_ISO_CALENDAR,
        microseconds={"moment": "EPOCH_US(:x)"},
        values=_VALUES,
        keeps_order=True,
        ignores_case_of_names=True,
    ),
    Dialect(
        "postgres",
        _numbers("PG_TYPEOF(:x) = CAST('real' AS REGTYPE)"),
        calendar=_ISO_CALENDAR,
        microseconds={"moment": "ROUND(EXTRACT(EPOCH FROM :x) * 1000000)"},
        type_name="CAST(PG_TYPEOF(:x) AS TEXT)",
        fence="OFFSET 0",
        values=_VALUES,
        keeps_order=True,
        underflows=True,
    ),
    Dialect(
        "sqlite",
        {
            # It has no NaN, but any column may hold text, such as the '' of an imported blank.
            "number": _in_sqlite(
                "CASE WHEN TYPEOF(:x) = 'integer' OR :x = CAST(:x AS REAL) THEN :x + 0 END"
            ),
            "moment": _in_sqlite(_SQLITE_MOMENT),
            "zoned moment": _in_sqlite(_SQLITE_MOMENT),
        },
        moment=":x || '000'",
        zoned_moment=":x || '000'",
        calendar=_calendar(
            "CAST(SUBSTRING(:x, 12, 2) AS INTEGER)",
            "(CAST(STRFTIME('%w', SUBSTRING(:x, 1, 10)) AS INTEGER) + 6) % 7",
            "CAST(SUBSTRING(:x, 6, 2) AS INTEGER)",
        ),
        microseconds={
            "moment": """CAST(STRFTIME('%s', SUBSTRING(:x, 1, 19)) AS INTEGER) * 1000000
                + CAST(SUBSTRING(:x, 21, 6) AS INTEGER)"""
        },
        clock="DATETIME(SUBSTRING(:x, 1, 19), (:seconds) || ' seconds')",
        infinity="9e999",
        fence="LIMIT -1 OFFSET 0",
        values="SELECT {renamed} FROM (VALUES\n{rows}\n)",
        value_column="column{}",
        ignores_case_of_names=True,
    ),
    Dialect(
        "mysql",
        {
            "number": _in_mysql("CAST(:x AS DOUBLE)", _NUMBER),
            "whole": _in_mysql(":x", _NUMBER),
            # As bytes, since text would compare under the connection's collation, where a = A.
            "exact text": "CAST(CAST(:x AS CHAR) AS BINARY)",
            "text": "NULLIF(CAST(TRIM(CAST(:x AS CHAR)) AS BINARY), '')",
            "boolean": _BOOLEAN.format("TRIM(CAST(:x AS CHAR))"),
            "moment": _in_mysql("CAST(:x AS DATETIME(6))", _MOMENT),
            # As seconds, since a literal cannot name its zone.
            "zoned moment": _in_mysql("UNIX_TIMESTAMP(:x)", _MOMENT),
            "duration": _in_mysql("ROUND(TIME_TO_SEC(:x) * 1e6)", "[0-9]+:[0-9:.]+"),
        },
        moment="CAST(:x AS DATETIME(6))",
        zoned_moment="TIMESTAMPDIFF(MICROSECOND, '1970-01-01', :x) * 0.000001",
        calendar=_calendar("HOUR(:x)", "WEEKDAY(:x)", "MONTH(:x)"),
        microseconds={
            "moment": "TIMESTAMPDIFF(MICROSECOND, '1970-01-01', :x)",
            "zoned moment": ":x * 1000000",
        },
        clock="TIMESTAMPADD(SECOND, FLOOR(:x) + :seconds, '1970-01-01 00:00:00')",
        type_name="CASE WHEN COLLATION(:x) <> 'binary' THEN 'text' END",
        lower="CAST(LOWER(CAST(:x AS CHAR)) AS BINARY)",
        infinity="1.7976931348623157e308",
        fence="LIMIT 18446744073709551615",
        keeps_order=True,
        marks_floats=True,
        ignores_case_of_names=True,
    ),
    Dialect(
        "clickhouse",
        {
            "number": _in_clickhouse(
                "CASE WHEN NOT isNaN(toFloat64(:x)) THEN toFloat64(:x) END", ""
            ),
            "whole": "CASE WHEN NOT isNaN(toFloat64(:x)) THEN :x END",
            # Plain DateTime starts at 1970. A time without a zone is what the column shows.
            "moment": _in_clickhouse("toDateTime64(toString(:x), 6, 'UTC')"),
            "nanosecond moment": _in_clickhouse("toDateTime64(toString(:x), 9, 'UTC')"),
            "zoned moment": _in_clickhouse("toDateTime64(:x, 6, 'UTC')"),
        },
        moment="toDateTime64(:x, 6, 'UTC')",
        zoned_moment="toDateTime64(:x, 6, 'UTC')",
        calendar=_calendar("toHour(:x)", "toDayOfWeek(:x) - 1", "toMonth(:x)"),
        microseconds={"moment": "toUnixTimestamp64Micro(:x)"},
        clock="toTimeZone(:x, :zone)",
        years=range(1900, 2262),
        infinity="toFloat64('inf')",
        exp="POWER(2.718281828459045, :x)",  # its own EXP is right to only nine digits
        values="SELECT {renamed} FROM values(\n{rows}\n)",
        value_column="c{}",
        marks_floats=True,
    ),
    _SPARK,
)
# A bare TIMESTAMP keeps only milliseconds there.
_TRINO = Dialect(
    "trino",
    {
        "moment": "CAST(:x AS TIMESTAMP(6))",
        "zoned moment": "CAST(:x AS TIMESTAMP(6) WITH TIME ZONE)",
    },
    moment="CAST(:x AS TIMESTAMP(6))",
    zoned_moment="CAST(:x || '+00:00' AS TIMESTAMP(6) WITH TIME ZONE)",
    values=_VALUES,
    is_tested=False,
)
_HIVE = Dialect("hive", clock="", barred=_SPARK.barred, has_variables=True, is_tested=False)
_NOT_RUN = (
    _TRINO,
    replace(_TRINO, name="athena"),
    _HIVE,
    replace(_HIVE, name="spark2"),
    replace(_SPARK, name="databricks", is_tested=False, written_in="spark"),
    Dialect("bigquery", barred=r"""[!"$()*,./;?@\[\\\]^`{}~\x00-\x1f]""", is_tested=False),
)
_REFUSED = {
    "oracle": "its text, booleans and doubles are not the ones that this SQL needs",
    "redshift": "it cannot read a boolean column as text",
    "singlestore": "it would compare categories without their case",
    **dict.fromkeys(("tsql", "fabric"), "it has no boolean values, and would lose Unicode text"),
    **dict.fromkeys(("dax", "prql", "solr", "tableau"), "it is not SQL"),
}


def find_dialect(name: str) -> Dialect:
    """Return the dialect of a name, or raise an error that says why there is none."""
    name = {"postgresql": "postgres", "mariadb": "mysql"}.get(str(name).lower(), str(name).lower())
    tested = {dialect.name: dialect for dialect in _TESTED}
    others = sorted(set(DIALECT_MODULE_NAMES) - _REFUSED.keys() - tested.keys())
    if name in _REFUSED:
        raise ValueError(f"rulemill writes no SQL for {name}: {_REFUSED[name]}")
    if name not in (*tested, *others):
        raise ValueError(
            f"dialect must be {', '.join(tested)} or, not run by our tests, "
            f"{', '.join(others)}; not {name!r}"
        )
    known = (dialect for dialect in (*_TESTED, *_NOT_RUN) if dialect.name == name)
    return next(known, Dialect(name, is_tested=False))
