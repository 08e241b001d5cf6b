"""A model for other programs to run. Each format reads only `Model.lower`'s program."""

import os
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

from rulemill._atomic import atomic_path
from rulemill.model.program import Program

FORMATS = {".onnx": "onnx", ".pmml": "pmml", ".xlsx": "workbook", ".sql": "sql"}
"""For each ending of a file's name, the module here whose ``encode(program)`` gives its bytes."""


def export(program: Program, path: str | os.PathLike[str]) -> None:
    """Write what `Model.export` describes."""
    if (module := FORMATS.get(Path(path).suffix.lower())) is None:
        raise ValueError(
            f"cannot export to {path}: its name must end in one of {', '.join(FORMATS)}"
        )
    encode: Callable[..., bytes] = import_module(f"{__name__}.{module}").encode
    with atomic_path(path) as scratch:
        scratch.write_bytes(encode(program))
