"""The output folder: a model file for each key, and what a rerun needs to trust it."""

import hashlib
import json
from collections.abc import Hashable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rulemill._atomic import atomic_path
from rulemill.batch.keys import file_name
from rulemill.model import Model
from rulemill.model.file import from_json, to_json

BOOKKEEPING = ".rulemill"


@dataclass(frozen=True)
class Folder:
    """A folder of models.

    Each model has a stamp, which joins the fingerprint of its data and settings to the digest of
    its file and to any validation. A stamp that is absent, torn or stale matches nothing, so it
    needs no atomic write.
    """

    root: Path

    @property
    def index(self) -> Path:
        """The list of a finished run's keys and errors."""
        return self.root / BOOKKEEPING / "index"

    def start(self) -> None:
        """Make the folder, and mark its run as unfinished."""
        self.index.parent.mkdir(parents=True, exist_ok=True)
        self.index.unlink(missing_ok=True)

    def path(self, key: Hashable) -> Path:
        """Return where a key's model is."""
        return self.root / file_name(key)

    def write(self, key: Hashable, model: Model, fingerprint: str, validation: Any) -> str:
        """Save a model, and return its file's digest."""
        if not self.index.parent.is_dir():
            raise FileNotFoundError(f"every worker must see the folder {self.root}")
        content, path = to_json(model), self.path(key)
        with atomic_path(path) as scratch:
            scratch.write_bytes(content)
        digest = _digest(content)
        self._stamp(path).write_text(json.dumps([fingerprint, digest, validation]))
        return digest

    def reuse(self, key: Hashable, fingerprint: str) -> tuple[Model, str, Any] | None:
        """Return the saved model, its digest and validation, if intact and from the same input."""
        try:
            stamped, digest, validation = json.loads(self._stamp(self.path(key)).read_text())
            return (self.read(key, digest), digest, validation) if stamped == fingerprint else None
        except (OSError, ValueError, TypeError):
            return None

    def read(self, key: Hashable, digest: str) -> Model:
        """Return a key's model, unless its file has changed."""
        path = self.path(key)
        content = path.read_bytes()
        if _digest(content) != digest:
            raise ValueError(f"{path}, the model for {key!r}, has changed since this run")
        return from_json(content, str(path))

    def _stamp(self, path: Path) -> Path:
        return self.root / BOOKKEEPING / path.stem


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]
