"""A model as one SELECT."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from rulemill._extras import import_extra
from rulemill.model.expression import Expr
from rulemill.model.formatting import distinct
from rulemill.model.program import Program

import_extra("sqlglot", "sql")

from rulemill.export.sql.dialects import find_dialect  # noqa: E402
from rulemill.export.sql.query import Query  # noqa: E402


def encode(program: Program) -> bytes:
    """Return the statement for a DuckDB table named data."""
    return f"{to_sql(program.outputs, 'data', 'duckdb', (), {})}\n".encode()


def to_sql(
    outputs: Mapping[str, Expr],
    table: str | Sequence[str],
    dialect: str,
    keep: str | Iterable[str],
    stored_names: Mapping[str, str],
) -> str:
    """Return the statement that `Model.to_sql` describes, given the table's name for each input."""
    parts = table.split(".") if isinstance(table, str) else list(table)
    if not (1 <= len(parts) <= 3 and all(parts)):
        raise ValueError(f"table must be a name, schema.name or catalog.schema.name, not {table!r}")
    query = Query(parts, find_dialect(dialect), stored_names)
    kept = [keep] if isinstance(keep, str) else list(keep)
    carried = zip(distinct([*outputs, *kept])[len(outputs) :], kept, strict=True)
    results = {output: query.let(name, query.source(name)) for output, name in carried}
    statement = query.select(
        results | {name: query.typed(value) for name, value in outputs.items()}
    )

    counts = Counter(name.encode().lower() for name in stored_names.values())
    twins = [name for name in query.inputs if counts[name.encode().lower()] > 1]
    if twins and query.dialect.ignores_case_of_names:
        raise ValueError(
            f"{dialect} cannot tell the column {twins[0]!r} from another that differs only in "
            "case; give the table's name for one of them in columns"
        )
    if query.dialect.is_tested:
        return statement
    mark = (
        f"-- Not run: rulemill's tests do not cover {query.dialect.name}. Check it against predict."
    )
    return f"{mark}\n{statement}"
