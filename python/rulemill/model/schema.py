"""The current version of the model file, as types that msgspec checks while it parses."""

from typing import Annotated, Any, Literal, TypeAlias

from msgspec import Meta, Struct

from rulemill.limits import MAX_CLASSES, MAX_COLUMNS, MAX_TERMS
from rulemill.model.base import ClassWeights
from rulemill.model.conditions import Operator
from rulemill.model.scorecard import CreditScale
from rulemill.model.threshold import EXTREME
from rulemill.table import Column, Scalar
from rulemill.table.columns import CalendarPart

Share = Annotated[float, Meta(ge=0, le=1)]
_LABEL_TYPES = r"\A(bool|object|str|moment|interval|(u?int|float)\d+|datetime64\[\w+\])\Z"


class Record(Struct, forbid_unknown_fields=True, tag_field="type"):
    """A JSON object that names its own type and allows no other keys."""


class ConditionRecord(Record, tag="condition"):
    """A `Condition`, with its column by name, and the part of that which it tests."""

    column: str
    part: CalendarPart | float | None
    operator: Operator
    value: float | tuple[Scalar, ...] | None
    missing: bool


class RuleTermRecord(Record, tag="rule"):
    """A `RuleTerm`."""

    conditions: Annotated[tuple[ConditionRecord, ...], Meta(min_length=1)]
    support: Share
    weights: tuple[float, ...]
    outcome: tuple[float, ...]


class LinearTermRecord(Record, tag="linear"):
    """A `LinearTerm`, with its column by name."""

    column: str
    low: float
    high: float
    fill: float
    weights: tuple[float, ...]
    mean: float
    spread: Annotated[float, Meta(ge=0)]
    within: Share | None


class ListRuleRecord(Record, tag="list rule"):
    """A `ListRule`."""

    conditions: tuple[ConditionRecord, ...]
    support: Share
    accuracy: Share
    shares: tuple[Share, ...]
    class_index: Annotated[int, Meta(ge=0)]


class ClassesRecord(Record, tag="classes"):
    """The labels, and the NumPy type in which they come back."""

    labels: Annotated[tuple[Scalar, ...], Meta(min_length=2, max_length=MAX_CLASSES)]
    dtype: Annotated[str, Meta(pattern=_LABEL_TYPES)]


class ModelRecord(Record):
    """What both kinds of model have."""

    target: str
    classes: ClassesRecord | None
    class_order: tuple[int, ...] | None
    named: bool
    columns: Annotated[tuple[Column, ...], Meta(min_length=1, max_length=MAX_COLUMNS)]
    class_weights: ClassWeights | None
    positive: Literal[0, 1]
    threshold: Annotated[float, Meta(ge=EXTREME, le=1 - EXTREME)] | None
    notes: tuple[str, ...]


class EnsembleRecord(ModelRecord, tag="ensemble"):
    """A `RuleEnsemble`."""

    link: str
    loss: str | None
    loss_parameter: Annotated[float, Meta(gt=0, le=2)] | None
    monotone: tuple[tuple[str, Literal[-1, 1]], ...]
    exposure: str | None
    offset: str | None
    offset_mean: float
    floor: float | None
    ceiling: float | None
    intercept: tuple[float, ...]
    terms: Annotated[tuple[RuleTermRecord | LinearTermRecord, ...], Meta(max_length=MAX_TERMS)]


class SurvivalRecord(EnsembleRecord, tag="survival"):
    """A `SurvivalEnsemble`."""

    event: str
    horizon: float
    baseline: Annotated[tuple[tuple[float, float], ...], Meta(max_length=1000)]
    event_label: str | None = None


class ScorecardRecord(EnsembleRecord, tag="scorecard"):
    """A `Scorecard`."""

    step: float
    base: int
    scale: CreditScale | None


class ListRecord(ModelRecord, tag="list"):
    """A `RuleList`."""

    terms: Annotated[tuple[ListRuleRecord, ...], Meta(max_length=MAX_TERMS)]
    default: ListRuleRecord
    decision_weights: tuple[Annotated[float, Meta(gt=0)], ...]


AnyModelRecord: TypeAlias = EnsembleRecord | SurvivalRecord | ScorecardRecord | ListRecord


class Header(Struct):
    """What every version of the file starts with."""

    format: Literal["rulemill", "rulemill batch"]
    version: Annotated[int, Meta(ge=1)]


class ModelFile(Header, forbid_unknown_fields=True):
    """The whole file. The checksum is the SHA-256 of `model` as compact JSON."""

    checksum: str
    model: dict[str, Any]
