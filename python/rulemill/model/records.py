"""Models to the records of the file, and back with their sense checked."""

from dataclasses import fields, replace
from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.structs import asdict, astuple
from numpy.typing import NDArray

from rulemill._frozen import amended
from rulemill.limits import MAX_CATEGORIES, MAX_CATEGORY_FLAGS
from rulemill.model import schema
from rulemill.model.base import Model, require
from rulemill.model.clipped import Clipped
from rulemill.model.factors import Factor
from rulemill.model.terms import ListRule, Term
from rulemill.table import Column, spell
from rulemill.table.dates import known_zone
from rulemill.table.derived import Derived
from rulemill.table.parts import Part
from rulemill.table.vectors import object_label_type, parse_object_label

_KINDS = {record: kind for kind, record in schema.RECORDS.items()}
_NESTED = (tuple, Struct)


def to_record(model: Model) -> Any:
    """Return a model as its record."""
    stored = {field.name: _store(getattr(model, field.name)) for field in fields(model)}
    # A file tells no more of training's values than predicting needs.
    used = {column.name for column in model.used_columns}
    unknown: dict[str, Any] = {"usual_range": None, "has_zeros": False, "trend_end": None}
    stored["columns"] = tuple(
        column if column.name in used else amended(column, **unknown) for column in model.columns
    )
    return schema.RECORDS[type(model)](**stored)


def _store(value: Any) -> Any:
    match value:
        case tuple():
            return tuple(map(_store, value))
        case np.generic():
            return value.item()
        case np.ndarray():
            objects = object_label_type(value[0]) if len(value) else None
            labels = value.astype(str) if value.dtype.kind == "M" or objects else value
            dtype = "str" if value.dtype.kind in "UT" else objects or value.dtype.name
            return schema.ClassesRecord(_store(tuple(labels)), dtype)
        case Term():
            record, *stored = _term_record(value)
            return record(*map(_store, stored))
        case Factor(column=column):
            record = schema.RECORDS[type(value)]
            own = (_store(getattr(value, name)) for name in record.__struct_fields__[2:])
            return record(column.sources[0].name, _store_part(column), *own)
    return value


def _store_part(column: Column) -> Any:
    if isinstance(column, Derived):
        return schema.DerivedRecord(column.operation, column.operands[1].name, column.has_gaps)
    return _store(getattr(column, "part", None))


def _term_record(term: Term) -> tuple[Any, ...]:
    """Return the shortest kind of record that holds a term, and then its values."""
    match term:
        case ListRule(factors, support, accuracy, shares, class_index):
            return schema.ListRuleRecord, factors, support, accuracy, shares, class_index
        case Term([Clipped(column, low, high, fill, kind="linear")]) if column.is_stored:
            within = term.support if term.has_support else None
            fitted = term.weights, *term.moments, within
            return schema.LinearRecord, column.name, low, high, fill, *fitted
    common = term.factors, term.support, term.weights, term.outcome
    if term.numeric_factors:
        return schema.ProductRecord, *common, *term.moments
    return schema.RuleRecord, *common


def from_record(record: Any) -> Model:
    """Return the model of a record, or raise a ValueError that says what makes no sense."""
    columns = {column.name: column for column in record.columns}
    require(len(columns) == len(record.columns), "two columns share a name")
    for column in record.columns:
        _check_column(column)
    stored = asdict(record)
    nested = {name: _build(stored[name], columns) for name in stored if name != "columns"}
    model = _KINDS[type(record)](**stored | nested)
    conditions = (condition for term in model.terms for condition in term.conditions)
    n_flags = sum(len(condition.column.categories) for condition in conditions)
    require(n_flags <= MAX_CATEGORY_FLAGS, "its conditions span too many categories")
    model.check()
    return model


def _build(record: Any, columns: dict[str, Column]) -> Any:
    if not isinstance(record, _NESTED):
        return record
    match record:
        case tuple():
            return tuple([_build(item, columns) for item in record])
        case schema.ClassesRecord():
            return _build_classes(record)
        case schema.FactorRecord():
            return _build_factor(_KINDS[type(record)], columns, *astuple(record))
        case schema.ListRuleRecord(conditions):
            return ListRule(_build(conditions, columns), *astuple(record)[1:])
        case schema.RuleRecord(conditions, support, weights, outcome):
            return Term(_build(conditions, columns), support, weights=weights, outcome=outcome)
        case schema.LinearRecord(name, low, high, fill, weights, mean, spread, within):
            factor = _build_factor(Clipped, columns, name, None, low, high, fill)
            term = Term((factor,), within or 0.0, weights=weights, numeric_moments=(mean, spread))
            return replace(term, support=1.0, has_support=False) if within is None else term
        case schema.ProductRecord(factors, support, weights, outcome, mean, spread):
            term = Term(_build(factors, columns), support, weights=weights, outcome=outcome)
            return amended(term, numeric_moments=(mean, spread))
    return record


def _build_factor(
    kind: Any, columns: dict[str, Column], name: str, part: Any, *values: Any
) -> Factor:
    def named(name: str) -> Column:
        require(name in columns, f"a term reads the unknown column {name!r}")
        return columns[name]

    column = named(name)
    if isinstance(part, schema.DerivedRecord):
        column = Derived.of(part.operation, column, named(part.second), part.has_gaps, columns)
    elif part is not None:
        fits = column.kind == "date" if isinstance(part, str) else part in column.special
        column = Part.of(column, part)
        require(fits and column.name not in columns, f"column {name!r} has no part {part!r}")
    factor = kind(column, *values)
    require(factor.is_sound(), f"a {factor.kind} factor does not fit column {column.name!r}")
    return factor


def _build_classes(record: schema.ClassesRecord) -> NDArray[Any]:
    try:
        if record.dtype in ("moment", "interval"):
            labels = (parse_object_label(str(label), record.dtype) for label in record.labels)
            classes = np.fromiter(labels, object)
        else:
            classes = np.array(record.labels, record.dtype)
    except (TypeError, ValueError, OverflowError):
        classes = np.array([])
    require(_store(classes) == record, f"the class labels are not of type {record.dtype}")
    require(len(set(map(spell, record.labels))) == len(classes), "a class label is repeated")
    return classes


def _check_column(column: Column) -> None:
    if len(column.categories) > MAX_CATEGORIES:
        raise ValueError(f"column {column.name!r} has too many categories")
    sound = (
        (not column.categories or len(column.codes) == len(column.categories))
        and (column.kind != "boolean" or list(column.codes) == ["false", "true"])
        and (not column.aliases or all(known in column.codes for _, known in column.aliases))
        and (column.kind == "category" or not column.ordinal)
        and (column.kind == "number" or not (column.special or column.two_values))
        and (column.usual_range is None or column.usual_range[0] <= column.usual_range[1])
        and (column.central_year is None or 0 < column.central_year < 10_000)
        and (column.zone is None or known_zone(column.zone) == column.zone)
    )
    require(sound, f"column {column.name!r} has unsound categories or an unknown time zone")
