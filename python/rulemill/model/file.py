"""Save and load models as versioned JSON."""

import hashlib
import json
import os
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from rulemill._atomic import atomic_path
from rulemill.limits import MAX_MODEL_BYTES
from rulemill.model.base import Model
from rulemill.model.migrations import VERSION, migrate
from rulemill.model.records import from_record, to_record
from rulemill.model.schema import ModelRecord


class Header(msgspec.Struct):
    """What every version of the file starts with."""

    format: Literal["rulemill", "rulemill batch"]
    version: Annotated[int, msgspec.Meta(ge=1)]


class ModelFile(Header, forbid_unknown_fields=True):
    """The whole file. The checksum is the SHA-256 of `model` as compact JSON."""

    checksum: str
    model: dict[str, Any]


def to_json(model: Model) -> bytes:
    """Return the content of a model's file."""
    # Parsing our own record proves that the file will load, and spells each number as it will.
    compact = msgspec.json.encode(to_record(model))
    record: Any = msgspec.json.decode(compact, type=ModelRecord)
    stored = msgspec.to_builtins(record)
    content = ModelFile("rulemill", VERSION, _checksum(stored), stored)
    return msgspec.json.format(msgspec.json.encode(content), indent=1) + b"\n"


def from_json(content: str | bytes, origin: str = "the text") -> Model:
    """Read a model from the text that `Model.to_json` gave. No code from it is ever run.

    Parameters
    ----------
    content : str or bytes
    origin : str, optional
        What an error calls the text.

    Returns
    -------
    RuleEnsemble or RuleList

    Raises
    ------
    ValueError
        If the text is truncated, edited, too large, or from a newer release.
    """
    if not isinstance(content, str | bytes | bytearray):
        raise TypeError(f"from_json takes text, not {type(content).__name__}; load takes a path")
    _check_size(len(content), MAX_MODEL_BYTES, origin)
    try:
        header = msgspec.json.decode(content, type=Header)
        if header.format != "rulemill":
            raise ValueError("it holds many models, which rulemill.batch.Fits.load reads")
        check_version(header.version)
        parsed = msgspec.json.decode(content, type=ModelFile)
        is_intact = parsed.checksum == _checksum(parsed.model)
        current = migrate(parsed.model, parsed.version) if is_intact else parsed.model
        model = from_record(msgspec.convert(current, ModelRecord))
        if not is_intact:
            raise ValueError("it was changed after it was saved, so its checksum does not match")
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise ValueError(f"{origin} is not a usable rulemill model: {error}") from None
    return model


def save(model: Model, path: str | os.PathLike[str]) -> None:
    """Write a model to `path`, whole or not at all."""
    content = to_json(model)
    _check_size(len(content), MAX_MODEL_BYTES, "the model")
    with atomic_path(path) as scratch:
        scratch.write_bytes(content)


def load(path: str | os.PathLike[str]) -> Model:
    """Read a model that `save` wrote. No code from the file is ever run.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    RuleEnsemble or RuleList

    Raises
    ------
    ValueError
        If the file is truncated, too large, from a newer format version, or makes no sense, as with
        a rule on an unknown column. Also if it was edited after it was saved, which a checksum
        shows. That ignores layout and line endings. It guards against accidents and is not a
        signature, since anyone can recompute it.
    """
    return from_json(read_within(path, MAX_MODEL_BYTES), os.fspath(path))


def read_within(path: str | os.PathLike[str], limit: int) -> bytes:
    """Return a file's content, without reading much more than `limit` bytes of it."""
    with Path(path).open("rb") as file:
        _check_size(os.fstat(file.fileno()).st_size, limit, os.fspath(path))
        content = file.read(limit + 1)  # a pipe has no size to ask for
    _check_size(len(content), limit, os.fspath(path))
    return content


def check_version(version: int) -> None:
    """Refuse a file from a newer release."""
    if version > VERSION:
        raise ValueError(
            f"its format version is {version}, and this release reads up to {VERSION}; "
            "upgrade rulemill"
        )


def _checksum(stored: dict[str, Any]) -> str:
    # The standard library's spelling of JSON is the one that will not change under saved files.
    canonical = json.dumps(stored, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(canonical.encode()).hexdigest()


def _check_size(size: int, limit: int, origin: str) -> None:
    if size > limit:
        raise ValueError(f"{origin} is past the limit of {limit >> 20:,} MiB for a model file")
