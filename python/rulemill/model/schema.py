"""The current version of the model file, as types that msgspec checks while it parses.

The record of a model or a factor is made from its dataclass, so a field is declared only there.
"""

import inspect
from dataclasses import fields
from typing import Annotated, Any, Union

from msgspec import Meta, Struct, defstruct

from rulemill.limits import MAX_CLASSES, MAX_TERMS
from rulemill.model.base import Model
from rulemill.model.conditions import Condition
from rulemill.model.ensemble import RuleEnsemble
from rulemill.model.rule_list import RuleList
from rulemill.model.scorecard import Scorecard
from rulemill.model.survival import SurvivalEnsemble
from rulemill.model.terms import FACTORS
from rulemill.table import Scalar
from rulemill.table.columns import CalendarPart
from rulemill.table.derived import Operation

Share = Annotated[float, Meta(ge=0, le=1)]
Spread = Annotated[float, Meta(ge=0)]
_LABEL_TYPES = r"\A(bool|object|str|moment|interval|(u?int|float)\d+|datetime64\[\w+\])\Z"


class Record(Struct, forbid_unknown_fields=True, tag_field="type"):
    """A JSON object that names its own type and allows no other keys."""


class DerivedRecord(Record, tag="derived"):
    """How a `Derived` input is worked out from its first column."""

    operation: Operation
    second: str
    has_gaps: bool


class FactorRecord(Record):
    """A factor's input: a column by name, and any part of that or input derived from it."""

    column: str
    part: CalendarPart | float | DerivedRecord | None


class ClassesRecord(Record, tag="classes"):
    """The labels, and the NumPy type in which they come back."""

    labels: Annotated[tuple[Scalar, ...], Meta(min_length=2, max_length=MAX_CLASSES)]
    dtype: Annotated[str, Meta(pattern=_LABEL_TYPES)]


RECORDS: dict[type, Any] = {}


def _derive(kind: type, tag: str | None, base: Any, **stored_as: Any) -> Any:
    """Return a record that adds a dataclass's other fields to `base`; one stored as None is not."""
    declared = (inspect.get_annotations(parent) for parent in kind.__mro__)
    own = {name: hint for hints in declared for name, hint in hints.items()}
    own = {name: hint for name, hint in own.items() if name not in base.__struct_fields__}
    types = {field.name: own[field.name] for field in fields(kind) if field.name in own} | stored_as
    kept = [(name, stored) for name, stored in types.items() if stored is not None]
    RECORDS[kind] = defstruct(f"{kind.__name__}Record", kept, bases=(base,), tag=tag)
    return RECORDS[kind]


def _many(records: Any, least: int = 0) -> Any:
    return Annotated[tuple[records, ...], Meta(min_length=least, max_length=MAX_TERMS)]


_factors: Any = tuple(_derive(kind, kind.kind, FactorRecord, column=None) for kind in FACTORS)
Factors = _many(Union[_factors], 1)  # noqa: UP007
Conditions: Any = tuple[RECORDS[Condition], ...]  # type: ignore[valid-type]


class RuleRecord(Record, tag="rule"):
    """A `Term` of conditions alone."""

    conditions: Annotated[Conditions, Meta(min_length=1)]
    support: Share
    weights: tuple[float, ...]
    outcome: tuple[float, ...]


class LinearRecord(Record, tag="linear"):
    """A `Term` of one clipped column."""

    column: str
    low: float
    high: float
    fill: float
    weights: tuple[float, ...]
    mean: float
    spread: Spread
    within: Share | None


class ProductRecord(Record, tag="product"):
    """Any other `Term`."""

    factors: Factors  # type: ignore[valid-type]
    support: Share
    weights: tuple[float, ...]
    outcome: tuple[float, ...]
    mean: float
    spread: Spread


class ListRuleRecord(Record, tag="list rule"):
    """A `ListRule`."""

    conditions: Conditions
    support: Share
    accuracy: Share
    shares: tuple[Share, ...]
    class_index: Annotated[int, Meta(ge=0)]


_model = _derive(Model, None, Record, classes=ClassesRecord | None, terms=None)
_sum = _derive(
    RuleEnsemble, "ensemble", _model, terms=_many(RuleRecord | LinearRecord | ProductRecord)
)
_rules = {"classes": ClassesRecord, "terms": _many(ListRuleRecord), "default": ListRuleRecord}
ModelRecord: Any = (
    _sum
    | _derive(SurvivalEnsemble, "survival", _sum)
    | _derive(Scorecard, "scorecard", _sum, terms=_many(RuleRecord), zero_bins=_many(RuleRecord))
    | _derive(RuleList, "list", _model, **_rules)
)
