"""Many models in one JSON file. A folder's index is the same file, with digests for models."""

import datetime as dt
import hashlib
import math
from collections.abc import Hashable, Mapping
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Final, Literal
from uuid import UUID

import msgspec
import numpy as np

from rulemill import _core
from rulemill._atomic import atomic_path
from rulemill.batch.entries import Entry, Settings
from rulemill.batch.jobs import Layout
from rulemill.limits import MAX_BATCH_BYTES
from rulemill.model.file import VERSION, check_version, read_within
from rulemill.table.cells import is_pandas

FORMAT: Final = "rulemill batch"
_ERRORS = (ValueError, TypeError)
# A datetime is also a date, so it comes first.
_SPELLED: dict[str, tuple[type, Any]] = {
    "datetime": (dt.datetime, dt.datetime.fromisoformat),
    "date": (dt.date, dt.date.fromisoformat),
    "time": (dt.time, dt.time.fromisoformat),
    "float": (float, float),
    "decimal": (Decimal, Decimal),
    "path": (Path, Path),
    "uuid": (UUID, UUID),
}

Outcomes = Mapping[Hashable, Entry | Exception]


class _Fitted(msgspec.Struct, tag="fitted", forbid_unknown_fields=True):
    key: Any
    n_rows: int
    n_terms: int
    model: msgspec.Raw
    validation: tuple[int, dict[str, float | None], str | None] | None = None
    parameters: Annotated[int, msgspec.Meta(ge=0)] = 0
    compiled: bytes | None = None


class _Pooled(msgspec.Struct, tag="pooled", forbid_unknown_fields=True):
    key: Any
    n_rows: int
    error: tuple[str, str] | None = None


class _Failed(msgspec.Struct, tag="failed", forbid_unknown_fields=True):
    key: Any
    error: str
    message: str


class _Batch(msgspec.Struct, forbid_unknown_fields=True):
    estimator: Literal[
        "SR4FitClassifier",
        "SR4FitRegressor",
        "SR4FitSurvival",
        "ScorecardClassifier",
        "NeuroRuleClassifier",
    ]
    parameters: dict[str, Any]
    layout: Layout
    fits: list[_Fitted | _Pooled | _Failed]
    # Those of batches that were merged into it. An entry counts them from one.
    other_parameters: list[dict[str, Any]] = []
    # The kernels' form of a term may change, so only this release trusts its `compiled` models.
    compiled_by: str = ""


class _File(msgspec.Struct):
    format: Literal["rulemill batch"]
    version: int
    checksum: str
    batch: msgspec.Raw


def is_batch(path: Path) -> bool:
    """Return whether a path holds many models, not one."""
    if not path.is_file():
        return path.is_dir()
    with path.open("rb") as file:
        return FORMAT.encode() in file.read(40)


def write_batch(path: Any, outcomes: Outcomes, layout: Layout, settings: Settings) -> None:
    """Write outcomes whose entries hold a model file's content, or its digest."""
    used = (own.settings for own in outcomes.values() if isinstance(own, Entry) and own.settings)
    distinct = {id(own): own for own in (settings, *used)}
    first, *others = (_plain_parameters(own) for own in distinct.values())
    places = {identity: at for at, identity in enumerate(distinct)}
    fits = [_record(key, outcome, places) for key, outcome in outcomes.items()]
    name: Any = settings.name
    batch = msgspec.json.encode(_Batch(name, first, layout, fits, others, _core.__version__))
    if len(batch) > MAX_BATCH_BYTES - 1000:
        raise ValueError(f"the models pass {MAX_BATCH_BYTES >> 20} MiB; keep them in a folder")
    content = _File(FORMAT, VERSION, hashlib.sha256(batch).hexdigest(), msgspec.Raw(batch))
    with atomic_path(path) as scratch:
        scratch.write_bytes(msgspec.json.encode(content))


def read_batch(path: Path, folder: Any) -> tuple[Outcomes, Layout, Settings]:
    """Undo `write_batch`, of a file or a `folder`'s index. A model is parsed when it is used."""
    content = read_within(path, MAX_BATCH_BYTES)
    try:
        file = msgspec.json.decode(content, type=_File)
        check_version(file.version)
        if file.checksum != hashlib.sha256(file.batch).hexdigest():
            raise ValueError("it was changed after it was saved, so its checksum does not match")
        batch = msgspec.json.decode(file.batch, type=_Batch)
        settings = [
            Settings(batch.estimator, {name: from_plain(value) for name, value in plain.items()})
            for plain in (batch.parameters, *batch.other_parameters)
        ]
        context = settings, folder, batch.compiled_by == _core.__version__
        outcomes = {from_plain(fit.key): _outcome(fit, *context) for fit in batch.fits}
    except (
        msgspec.DecodeError,
        ValueError,
        TypeError,
        LookupError,
        ArithmeticError,
        AttributeError,
        RecursionError,
    ) as error:
        raise ValueError(f"{path} is not a usable batch of rulemill models: {error}") from None
    return outcomes, batch.layout, settings[0]


def to_plain(value: Any) -> Any:
    """Return a key or a setting as JSON that keeps its type, or raise a TypeError."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, tuple | list):
        return {"list" if isinstance(value, list) else "tuple": list(map(to_plain, value))}
    if isinstance(value, dict):
        return {"dict": list(map(to_plain, value.items()))}
    if isinstance(value, dt.timedelta):
        return {"duration": [value.days, value.seconds, value.microseconds]}
    if is_pandas(value, "Period"):
        return {"period": [value.ordinal, value.freqstr]}
    if is_pandas(value, "Interval"):
        return {"interval": [to_plain(value.left), to_plain(value.right), value.closed]}
    for tag, (kind, _) in _SPELLED.items():
        if isinstance(value, kind):
            return {tag: str(value)}
    raise TypeError(f"cannot save the key {value!r}; use text, numbers, dates or tuples of them")


def from_plain(plain: Any) -> Any:
    """Undo `to_plain`."""
    if not isinstance(plain, dict):
        return plain
    ((tag, content),) = plain.items()
    if tag in _SPELLED:
        return _SPELLED[tag][1](content)
    parts = [*map(from_plain, content)]
    if tag == "duration":
        return dt.timedelta(*parts)
    if tag in ("period", "interval"):
        return _pandas_key(tag, *parts)
    return {"tuple": tuple, "list": list, "dict": dict}[tag](parts)


def _pandas_key(tag: str, *parts: Any) -> Any:
    import pandas as pd

    if tag == "period":
        return pd.Period(ordinal=parts[0], freq=parts[1])
    # An interval's ends must be pandas' own kinds of time.
    return pd.Interval(*pd.Index(parts[:2]).tolist(), parts[2])


def _plain_parameters(settings: Settings) -> dict[str, Any]:
    plain = {}
    for name, value in settings.parameters.items():
        with suppress(TypeError):  # an object, such as a forest, that JSON cannot hold
            plain[name] = to_plain(value)
    return plain


def _record(
    key: Hashable, outcome: Entry | Exception, places: Mapping[int, int]
) -> _Fitted | _Pooled | _Failed:
    if isinstance(outcome, Exception):
        return _Failed(to_plain(key), *_plain_error(outcome))
    if (held := outcome.held) is None:
        error = None if outcome.error is None else _plain_error(outcome.error)
        return _Pooled(to_plain(key), outcome.n_rows, error)
    model = (
        msgspec.json.encode(held) if isinstance(held, str) else msgspec.json.format(held, indent=-1)
    )
    sizes = outcome.n_rows, outcome.n_terms
    place = places.get(id(outcome.settings), 0)
    return _Fitted(
        to_plain(key), *sizes, msgspec.Raw(model), outcome.validation, place, outcome.compiled
    )


def _outcome(
    fit: _Fitted | _Pooled | _Failed, settings: list[Settings], folder: Any, is_current: bool
) -> Entry | Exception:
    if isinstance(fit, _Failed):
        return _error(fit.error, fit.message)
    if isinstance(fit, _Pooled):
        return Entry(fit.n_rows, 0, None, error=fit.error and _error(*fit.error))
    held = bytes(fit.model) if folder is None else msgspec.json.decode(fit.model, type=str)
    for name, value in fit.validation[1].items() if fit.validation else ():
        fit.validation[1][name] = math.nan if value is None else value  # type: ignore[index]
    origin = settings[fit.parameters], folder, fit.compiled if is_current else None
    return Entry(fit.n_rows, fit.n_terms, held, False, fit.validation, *origin)


def _plain_error(error: Exception) -> tuple[str, str]:
    kind = next((kind for kind in _ERRORS if isinstance(error, kind)), type(error))
    return kind.__name__, str(error)


def _error(name: str, message: str) -> Exception:
    return {kind.__name__: kind for kind in _ERRORS}.get(name, RuntimeError)(message)
