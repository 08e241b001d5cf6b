"""The output folder: a model file for each key, and what a rerun needs to trust it."""

import hashlib
import json
import re
import shutil
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rulemill._atomic import atomic_path
from rulemill.batch.entries import Entry, Settings
from rulemill.batch.file import Outcomes, to_plain, write_batch
from rulemill.batch.jobs import Layout
from rulemill.model import Model
from rulemill.model.file import from_json, to_json

BOOKKEEPING = ".rulemill"


class SaveError(OSError):
    """The folder cannot be written to, as on a full disk. That stops a whole run."""


@dataclass(frozen=True)
class Folder:
    """A folder of models, in which the last finished run stays whole until the next one finishes.

    The index gives each model's digest. A model that would replace a file is staged under its
    digest, and moved into place after the index is replaced. Readers look in both places, so a run
    may stop at any moment.

    Each model has a stamp beside it, which joins the fingerprint of its data and settings to its
    digest and to any validation. A stamp that is absent, torn or stale matches nothing, so it needs
    no atomic write.
    """

    root: Path

    @property
    def index(self) -> Path:
        """The list of the last finished run's keys and errors."""
        return self.root / BOOKKEEPING / "index"

    @property
    def _staging(self) -> Path:
        return self.root / BOOKKEEPING / "staged"

    def start(self) -> None:
        """Make the folder."""
        self._staging.mkdir(parents=True, exist_ok=True)

    def finish(self, outcomes: Outcomes, layout: Layout, settings: Settings) -> None:
        """Replace the index, move its staged models into place, and delete any other staged."""
        write_batch(self.index, outcomes, layout, settings)
        if any(self._staging.iterdir()):
            for key, outcome in outcomes.items():
                if isinstance(outcome, Entry) and outcome.held is not None:
                    self._move_into_place(key, outcome.held)
        shutil.rmtree(self._staging)

    def path(self, key: Hashable, digest: str) -> Path:
        """Return where a key's model is."""
        staged, placed = self._files(key, digest)
        return staged if staged.exists() else placed

    def write(self, key: Hashable, model: Model, fingerprint: str, validation: Any) -> str:
        """Save a model without replacing any other, and return its file's digest."""
        if not self._staging.is_dir():
            raise SaveError(f"every worker must see the folder {self.root}")
        content = to_json(model)
        digest = _digest(content)
        (staged, placed), (staged_stamp, own_stamp) = self._files(key, digest), self._stamps(key)
        path, stamp = (staged, staged_stamp) if placed.exists() else (placed, own_stamp)
        try:
            with atomic_path(path) as scratch:
                scratch.write_bytes(content)
            stamp.write_text(json.dumps([fingerprint, digest, validation]))
        except OSError as error:
            raise SaveError(error.errno, error.strerror or str(error), str(self.root)) from None
        return digest

    def reuse(self, key: Hashable, fingerprint: str) -> tuple[Model, str, Any] | None:
        """Return a saved model, its digest and validation, if intact and from the same input."""
        for stamp in self._stamps(key):
            with suppress(OSError, ValueError, TypeError):
                stamped, digest, validation = json.loads(stamp.read_text())
                if stamped == fingerprint:
                    return self.read(key, digest), digest, validation
        return None

    def read(self, key: Hashable, digest: str) -> Model:
        """Return a key's model, unless its file has changed."""
        return from_json(self.content(key, digest), str(self._files(key, digest)[1]))

    def content(self, key: Hashable, digest: str) -> bytes:
        """Return the text of a key's model, unless its file has changed."""
        staged, placed = self._files(key, digest)
        try:  # In this order, a file that is being moved is found at one end or the other.
            content = staged.read_bytes()
        except FileNotFoundError:
            content = placed.read_bytes()
        if _digest(content) != digest:
            raise ValueError(f"{placed}, the model for {key!r}, has changed since this run")
        return content

    def _move_into_place(self, key: Hashable, digest: str) -> None:
        (staged, placed), (staged_stamp, stamp) = self._files(key, digest), self._stamps(key)
        if staged.exists():
            with suppress(FileNotFoundError):
                staged_stamp.replace(stamp)
            staged.replace(placed)

    def _files(self, key: Hashable, digest: str) -> tuple[Path, Path]:
        """Return the path of a model while it is staged, and once it is in place."""
        placed = self.root / _file_name(key)
        return self._staging / placed.with_stem(f"{placed.stem}-{digest}").name, placed

    def _stamps(self, key: Hashable) -> tuple[Path, Path]:
        """Return the same for its stamp."""
        name = Path(_file_name(key)).stem
        return self._staging / name, self.root / BOOKKEEPING / name


def _file_name(key: Hashable) -> str:
    """Return a name that shows the key, and is safe and distinct on any file system."""
    parts = key if isinstance(key, tuple) else (key,)
    shown = re.sub(r"[^a-z0-9]+", "-", " ".join(map(str, parts)).lower())[:48]
    digest = hashlib.sha256(json.dumps(to_plain(key)).encode()).hexdigest()[:20]
    return f"{shown.strip('-') or 'key'}-{digest}.json"


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]
