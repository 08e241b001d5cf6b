"""Models to the records of the file, and back with their sense checked."""

import math
from dataclasses import fields, replace
from typing import Any

import numpy as np
from msgspec.structs import asdict
from numpy.typing import NDArray

from rulemill.limits import MAX_CATEGORIES, MAX_CATEGORY_FLAGS
from rulemill.model import schema
from rulemill.model.base import Model
from rulemill.model.conditions import Condition
from rulemill.model.ensemble import RuleEnsemble
from rulemill.model.links import LINKS
from rulemill.model.rule_list import RuleList
from rulemill.model.scorecard import Scorecard
from rulemill.model.survival import SurvivalEnsemble
from rulemill.model.terms import LinearTerm, ListRule, RuleTerm
from rulemill.table import Column, spell
from rulemill.table.dates import EARLIEST, LATEST, known_zone
from rulemill.table.parts import Part
from rulemill.table.vectors import object_label_type, parse_object_label

_RECORDS: dict[type, type] = {
    Condition: schema.ConditionRecord,
    RuleTerm: schema.RuleTermRecord,
    LinearTerm: schema.LinearTermRecord,
    ListRule: schema.ListRuleRecord,
    RuleEnsemble: schema.EnsembleRecord,
    SurvivalEnsemble: schema.SurvivalRecord,
    Scorecard: schema.ScorecardRecord,
    RuleList: schema.ListRecord,
}
_PARTS = {record: part for part, record in _RECORDS.items()}


def to_record(part: Any) -> Any:
    """Return a model, or a part of one, as its record."""
    if isinstance(part, tuple):
        return tuple(map(to_record, part))
    if isinstance(part, np.ndarray):
        objects = object_label_type(part[0]) if len(part) else None
        labels = part.astype(str) if part.dtype.kind == "M" or objects else part
        dtype = "str" if part.dtype.kind in "UT" else objects or part.dtype.name
        return schema.ClassesRecord(to_record(tuple(labels)), dtype)
    if isinstance(part, np.generic):
        return part.item()
    if type(part) not in _RECORDS:
        return part
    values = {field.name: to_record(getattr(part, field.name)) for field in fields(part)}
    if "columns" in values:  # A file tells no more of training's values than predicting needs.
        used = {column.name for column in part.used_columns}
        values["columns"] = tuple(
            it if it.name in used else replace(it, usual_range=None, has_zeros=False)
            for it in part.columns
        )
    if "column" in values:
        values["column"] = part.column.origin.name
    if "operator" in values:
        values["part"] = getattr(part.column, "part", None)
    return _RECORDS[type(part)](**values)


def from_record(record: schema.ModelRecord) -> Model:
    """Return the model of a record, or raise a ValueError that says what makes no sense."""
    columns = {column.name: column for column in record.columns}
    _require(len(columns) == len(record.columns), "two columns share a name")
    for column in record.columns:
        _check_column(column)
    model = _build(record, columns)
    conditions = (condition for term in model.terms for condition in term.conditions)
    n_flags = sum(len(condition.column.categories) for condition in conditions)
    _require(n_flags <= MAX_CATEGORY_FLAGS, "its conditions span too many categories")
    weights, n_classes = model.class_weights, len(record.classes.labels if record.classes else ())
    _require(not weights or len(weights.factors) == n_classes > 0, "the class weights do not fit")
    is_order = model.class_order is None or sorted(model.class_order) == [*range(n_classes)]
    _require(is_order, "the order of the classes does not fit them")
    is_plain = model.positive == 1 and model.threshold is None
    _require(is_plain or n_classes == 2, "only two classes have a positive one")
    if isinstance(model, RuleList):
        _check_list(model)
    else:
        _check_ensemble(model, columns)
    return model


def _build(record: Any, columns: dict[str, Column]) -> Any:
    if isinstance(record, tuple):
        return tuple(_build(item, columns) for item in record)
    if isinstance(record, schema.ClassesRecord):
        return _build_classes(record)
    if type(record) not in _PARTS:
        return record
    values = {name: _build(value, columns) for name, value in asdict(record).items()}
    if "column" in values:
        _require(record.column in columns, f"a term reads the unknown column {record.column!r}")
        values["column"] = _find_input(columns, record.column, values.pop("part", None))
    part = _PARTS[type(record)](**values)
    if isinstance(part, Condition):
        _check_condition(part)
    return part


def _find_input(columns: dict[str, Column], name: str, part: Any) -> Column:
    column = columns[name]
    if part is None:
        return column
    found = Part.of(column, part)
    fits = column.kind == "date" if found.code is None else part in column.special
    _require(fits and found.name not in columns, f"column {name!r} has no part {part!r}")
    return found


def _build_classes(record: schema.ClassesRecord) -> NDArray[Any]:
    try:
        if record.dtype in ("moment", "interval"):
            labels = (parse_object_label(str(label), record.dtype) for label in record.labels)
            classes = np.fromiter(labels, object)
        else:
            classes = np.array(record.labels, record.dtype)
    except (TypeError, ValueError, OverflowError):
        classes = np.array([])
    _require(to_record(classes) == record, f"the class labels are not of type {record.dtype}")
    _require(len(set(map(spell, record.labels))) == len(classes), "a class label is repeated")
    return classes


def _check_column(column: Column) -> None:
    few = len(column.categories) <= MAX_CATEGORIES
    _require(few, f"column {column.name!r} has too many categories")
    sound = (
        len(column.codes) == len(column.categories)
        and (column.kind != "boolean" or list(column.codes) == ["false", "true"])
        and all(category in column.codes for _, category in column.aliases)
        and (column.kind == "category" or not column.ordinal)
        and (column.kind == "number" or not (column.special or column.two_values))
        and (column.usual_range is None or column.usual_range[0] <= column.usual_range[1])
        and (column.central_year is None or 0 < column.central_year < 10_000)
        and (column.zone is None or known_zone(column.zone) == column.zone)
    )
    _require(sound, f"column {column.name!r} has unsound categories or an unknown time zone")


def _check_condition(condition: Condition) -> None:
    column, value = condition.column, condition.value
    if condition.operator in ("<=", ">"):
        low, high = (EARLIEST, LATEST) if column.kind == "date" else (-math.inf, math.inf)
        sound = column.is_ordered and isinstance(value, float) and low <= value <= high
        sound = sound and (not column.ordinal or value in range(len(column.categories) - 1))
    elif condition.operator in ("in", "not in"):
        listed = isinstance(value, tuple) and all(spell(item) in column.codes for item in value)
        sound = listed and not column.is_ordered
    else:
        sound = value is None and condition.missing == (condition.operator == "is missing")
    _require(sound, f"a {condition.operator!r} condition does not fit column {column.name!r}")


def _check_list(model: RuleList) -> None:
    _require(model.classes is not None, "a rule list has no classes")
    _require(not model.default.conditions, "the default rule has conditions")
    _require(all(rule.conditions for rule in model.terms), "a rule has no conditions")
    for rule in model.rules:
        sound = len(rule.shares) == len(model.classes) and abs(sum(rule.shares) - 1) < 1e-6
        _require(sound, "a rule's class shares do not fit the classes")
        _require(rule.class_index < len(model.classes), "a rule gives an unknown class")
    _require(
        len(model.decision_weights) in (0, len(model.classes)), "the decision weights do not fit"
    )


def _check_ensemble(model: RuleEnsemble, columns: dict[str, Column]) -> None:
    n_classes = 0 if model.classes is None else len(model.classes)
    _require(model.link in LINKS, f"the link {model.link!r} is unknown")
    n_scores = model.link_function.n_scores(n_classes)
    _require(n_scores is not None, f"the {model.link} link does not fit the classes")
    _require(len(model.intercept) == n_scores, f"the intercept needs {n_scores} values")
    for term in model.terms:
        sound = term.is_sound(model.n_outcomes) and len(term.weights) == n_scores
        _require(sound, f"the term {term.label!r} is unsound")
    is_held = model.floor is not None or model.ceiling is not None
    _require(not is_held or (not n_classes and model.exposure is None), "its limits hold no number")
    _require(model.is_sound(), "its baseline, points or loss do not fit it")
    _require(model.threshold is None or n_scores == 1, "a threshold needs one score")
    for role, name, fits in (
        ("exposure", model.exposure, model.link == "log"),
        ("offset", model.offset, n_scores == 1 and not model.link_function.is_relative),
    ):
        column = columns.get(name or "")
        sound = column is not None and column.kind == "number" and not column.special
        _require(name is None or (sound and fits), f"the {role} is no number column of its link")


def _require(holds: bool, problem: str) -> None:
    if not holds:
        raise ValueError(problem)
