"""A model as the numbers that scoring needs, which load much faster than its file is parsed.

A saved batch holds this form beside each model, so scoring parses only one model for each distinct
input. Another release ignores it and compiles the models again.
"""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import fields
from typing import Any, NamedTuple

import msgspec

from rulemill.batch.heads import head_of
from rulemill.model import Model
from rulemill.model.terms import to_kernel
from rulemill.table import Column, Scalar

# Models may differ in these and still share one reading of a column.
_POOLED_FIELDS = ("categories", "aliases", "usual_range", "two_values", "trend_end")
_TYPE_FIELDS = [field.name for field in fields(Column) if field.name not in _POOLED_FIELDS]
_MOST_NESTING = 8
# The kernels take tuples, where a decoder that is given no type would make lists.
_Nested: Any = Any
for _ in range(_MOST_NESTING):
    _Nested = bool | int | float | str | tuple[_Nested, ...] | None


class Levels(NamedTuple):
    """A model's own categories of a column, and their other spellings."""

    categories: Sequence[Scalar]
    aliases: Sequence[tuple[str, str]]

    @classmethod
    def parse(cls, text: str) -> "Levels":
        """Read the `levels` of a `Use`."""
        categories, aliases = json.loads(text)
        return cls(categories, [*map(tuple, aliases)])


class Use(msgspec.Struct, array_like=True, gc=False):
    """What one model knows of one of its inputs.

    Attributes
    ----------
    digest : bytes
        Of the input, and of how its columns are read.
    levels : str or None
        Of a column of unordered categories, its `Levels` as JSON, which is quick to compare.
    ranges : tuple of ((float, float) or None)
        The `usual_range` of each of its `sources`.
    trend_end : float or None
        How far the model carries a trend in it, if it has one.
    """

    digest: bytes
    levels: str | None
    ranges: tuple[tuple[float, float] | None, ...]
    trend_end: float | None


class Compiled(msgspec.Struct, array_like=True, gc=False):
    """One model's part of a `TermTable`.

    All else about its inputs and outputs is known by a digest. A table parses just one model for
    each digest, and lets that stand for the others.

    Attributes
    ----------
    head : bytes
        The digest of what turns its sums into outputs.
    inputs : tuple of Use
        One for each of the model's `inputs`.
    terms : Raw
        For `decode_terms`.
    start, weights, constants : tuple of float
        What its `Head` gives.
    """

    head: bytes
    inputs: tuple[Use, ...]
    terms: msgspec.Raw
    start: tuple[float, ...]
    weights: tuple[float, ...]
    constants: tuple[float, ...]


_ENCODER = msgspec.msgpack.Encoder(enc_hook=lambda number: number.item())
_DECODER, _TERMS_DECODER = map(msgspec.msgpack.Decoder, (Compiled, _Nested))


def compile_model(model: Model) -> bytes:
    """Return a model's `Compiled` form, encoded."""
    head, inputs = head_of(model), model.inputs
    factors = (factor for term in model.terms for factor in term.numeric_factors)
    trends = {factor.column.name for factor in factors if factor.is_trend}
    uses = (
        Use(
            _digest(own.name, own.has_gaps, _types(model, own.sources)),
            json.dumps([own.categories, own.aliases]) if _has_own_levels(own) else None,
            tuple(column.usual_range for column in own.sources),
            own.trend_end if own.name in trends else None,
        )
        for own in inputs
    )
    compiled = Compiled(
        _digest(head.identity(), _types(model, head.columns())),
        tuple(uses),
        msgspec.Raw(_ENCODER.encode(to_kernel(model.terms, inputs))),
        *head.numbers(),
    )
    return _ENCODER.encode(compiled)


def decode(content: bytes) -> Compiled:
    """Undo the encoding of `compile_model`."""
    return _DECODER.decode(content)


def decode_terms(model: Compiled) -> Any:
    """Return a model's terms as the kernel takes them. Only a model that has rows needs them."""
    return _TERMS_DECODER.decode(model.terms)


def _has_own_levels(column: Column) -> bool:
    # A part of a date has categories too, but the same in every model.
    return column.kind == "category" and not column.ordinal and column.is_stored


def _types(model: Model, columns: Sequence[Column]) -> list[Any]:
    """Return all that decides how a model reads some of its columns."""
    types: list[Any] = [[getattr(own, name) for name in _TYPE_FIELDS] for own in columns]
    for own in columns:
        if _has_own_levels(own):
            types.append((own.has_number_categories, own.has_date_categories))
        else:
            types.append((own.categories, own.aliases))
    # Without names, a column is known by its position among so many.
    return types if model.named else [*types, [own.name for own in model.columns]]


def _digest(*parts: Any) -> bytes:
    return hashlib.blake2b(ascii(parts).encode(), digest_size=8).digest()
