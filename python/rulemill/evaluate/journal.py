"""Finished trials on disk, so that a comparison resumes where it stopped."""

import os
import pickle
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import joblib
import msgspec

from rulemill.evaluate.datasets import Dataset
from rulemill.evaluate.trial import Outcome, Trial
from rulemill.table.fingerprint import fingerprint

FILE_NAME = "trials.sqlite"


class Journal:
    """Outcomes, each filed under a digest of everything that it depended on.

    That is the table's contents, the rows of the split, the estimator's class and parameters,
    and the versions of the packages that those come from. Without a folder, nothing is kept.
    """

    def __init__(self, folder: str | os.PathLike[str] | None) -> None:
        if folder is not None:
            Path(folder).mkdir(parents=True, exist_ok=True)
        self._path = ":memory:" if folder is None else Path(folder) / FILE_NAME
        self._data_digest = cache(_data_digest)
        self._key = cache(self._find_key)
        with self._naming_the_file():
            self._database = sqlite3.connect(self._path, isolation_level=None, timeout=60)
        self._execute(
            "CREATE TABLE IF NOT EXISTS trials (key PRIMARY KEY, dataset, model, outcome)"
        )

    def recall(self, trial: Trial, timeout: float | None) -> Outcome | None:
        """Return an earlier outcome, unless it failed, or timed out under a shorter limit."""
        row = self._execute("SELECT outcome FROM trials WHERE key = ?", self._key(trial))
        if row is None:
            return None
        outcome = msgspec.json.decode(row[0], type=Outcome)
        hopeless = timeout is not None and timeout <= (outcome.time_limit or 0)
        return outcome if outcome.status == "ok" or hopeless else None

    def record(self, trial: Trial, outcome: Outcome) -> None:
        """Keep an outcome. It is on disk when this returns."""
        row = self._key(trial), trial.dataset.name, trial.model, msgspec.json.encode(outcome)
        if row[0] is not None:
            self._execute("REPLACE INTO trials VALUES (?, ?, ?, ?)", *row)

    def forget(self, dataset: str, model: str) -> None:
        """Drop every outcome of a model on a table."""
        self._execute("DELETE FROM trials WHERE dataset = ? AND model = ?", dataset, model)

    def close(self) -> None:
        """Release the file."""
        self._database.close()

    def _execute(self, query: str, *values: Any) -> Any:
        with self._naming_the_file():
            return self._database.execute(query, values).fetchone()

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise OSError(f"cannot keep trials in {self._path}: {error}") from error

    def _find_key(self, trial: Trial) -> str | None:
        """Return None for an estimator that holds a lambda, say: a change would go unnoticed."""
        data = trial.dataset.name, self._data_digest(trial.dataset), trial.train, trial.test
        model = trial.model, trial.estimator, _versions(trial.estimator)
        try:
            return joblib.hash([data, model, trial.number, trial.average], "sha1")
        except (pickle.PicklingError, AttributeError, TypeError):
            return None


def _data_digest(dataset: Dataset) -> str:
    return fingerprint(f"{dataset.task} {dataset.settings}", dataset.X, dataset.y)


def _versions(estimator: Any) -> list[list[str]]:
    parts = [estimator, *estimator.get_params().values()]
    packages = {type(part).__module__.partition(".")[0] for part in parts}
    return [_package_versions(package) for package in sorted(packages | {"rulemill"})]


@cache
def _package_versions(package: str) -> list[str]:
    return sorted(map(metadata.version, _distributions().get(package, ())))


_distributions = cache(metadata.packages_distributions)
