"""The result of `fit_many`."""

import os
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from rulemill.batch.entries import Entry, LazyMapping, Settings
from rulemill.batch.file import Outcomes, is_batch, read_batch, write_batch
from rulemill.batch.folder import Folder
from rulemill.batch.jobs import POOL, Layout, column_names
from rulemill.batch.lowering import lower_groups
from rulemill.errors import RulemillWarning, warn
from rulemill.export import export
from rulemill.model import Model
from rulemill.model.file import from_json, load, to_json
from rulemill.model.program import Program
from rulemill.table.groups import Columns, group_rows

if TYPE_CHECKING:
    import pandas as pd


class Fits:
    """Many fitted models, by key, in the order of their data.

    Attributes
    ----------
    errors : dict
        The exception of each key that has no model.
    layout : Layout
        The `by` and `target` columns, if the data was a frame.
    pooled : list
        The keys of groups that were too small, and so have the model of all rows.
    validations : dict
        With `cv`, each key's number of folds, its measures by name, and why it has none if so.
    """

    def __init__(
        self, outcomes: Outcomes, layout: Layout, settings: Settings, folder: Folder | None
    ) -> None:
        self.layout = layout
        self._given = outcomes = {
            key: own._replace(settings=own.settings or settings, folder=own.folder or folder)
            if isinstance(own, Entry)
            else own
            for key, own in outcomes.items()
        }
        outcomes = {key: self._with_pool(key, outcomes) for key in outcomes}
        self.errors = {key: own for key, own in outcomes.items() if isinstance(own, Exception)}
        self._entries = {key: own for key, own in outcomes.items() if isinstance(own, Entry)}
        self._outcomes, self._settings = outcomes, settings
        self.pooled = [key for key, entry in self._entries.items() if entry.held is None]
        self.validations = {
            key: entry.validation for key, entry in self._entries.items() if entry.validation
        }

    def _pool_of(self, key: Any) -> Hashable:
        return self.layout.key(POOL, key[-1] if self.layout.keyed_by_target else "")

    def _with_pool(self, key: Hashable, outcomes: Outcomes) -> Entry | Exception:
        """Return a key's outcome. A pooled group shares the error or the terms of its pool."""
        own = outcomes[key]
        if isinstance(own, Exception) or own.held is not None:
            return own
        pool = outcomes.get(self._pool_of(key), ValueError("the pooled model is absent"))
        return pool if isinstance(pool, Exception) else own._replace(n_terms=pool.n_terms)

    def _holder(self, key: Hashable) -> Hashable:
        return self._pool_of(key) if self._entries[key].held is None else key

    @cached_property
    def estimators(self) -> Mapping[Hashable, Any]:
        """The fitted estimators. From a folder or a file, each loads when it is looked up."""
        if any(isinstance(entry.held, str | bytes) for entry in self._entries.values()):
            return LazyMapping(self._entries, self._estimator)
        return {key: self._entries[self._holder(key)].held for key in self._entries}

    @property
    def models(self) -> Mapping[Hashable, Model]:
        """The estimators' models, which load without scikit-learn."""
        return LazyMapping(self._entries, self._model)

    def __repr__(self) -> str:
        return f"<Fits: {len(self._entries):,} models, {len(self.errors):,} errors>"

    def __or__(self, other: "Fits") -> "Fits":
        """Return both batches as one. Where both have a key, even the pool's, `other` wins it."""
        if not isinstance(other, Fits):
            return NotImplemented
        if self._settings.name != other._settings.name:
            raise ValueError(
                f"a batch of {self._settings.name} cannot merge with one of {other._settings.name}"
            )
        layout = self.layout.merged(other.layout)
        return Fits(self._given | other._given, layout, other._settings, None)

    def summary(self) -> "pd.DataFrame":
        """Return a row for each key, without loading any model.

        Returns
        -------
        pandas.DataFrame
            `key`, `status` ("fitted", "reused", "pooled" or "failed"), `n_rows`, `n_terms` and
            `error`. With `cv`, also the cross-validated `score` and the name of its `scoring`, and
            with a folder the model's `file`.
        """
        import pandas as pd

        rows = map(_summary_row, self._outcomes.values())
        frame = pd.DataFrame(rows, columns=["status", "n_rows", "n_terms", "error"])
        frame.insert(0, "key", pd.Series(list(self._outcomes), dtype=object))
        if self.validations:
            measures = {key: found for key, (_, found, _) in self.validations.items() if found}
            own = {key: next(iter(found.items())) for key, found in measures.items()}
            pairs = (own.get(key, (None, np.nan)) for key in self._outcomes)
            frame["scoring"], frame["score"] = zip(*pairs, strict=True)
        holders = {key: self._holder(key) for key in self._entries}
        files = {
            key: str(entry.folder.path(holder, entry.held))
            for key, holder in holders.items()
            if (entry := self._entries[holder]).folder is not None
        }
        if files:
            frame["file"] = list(map(files.get, self._outcomes))
        return frame.astype({"n_rows": "Int64", "n_terms": "Int64"})

    def predict(self, X: Any, *, by: Any = None) -> "NDArray[Any] | pd.DataFrame":
        """Predict each row with the model of its group.

        Parameters
        ----------
        X : data frame
        by : str or list of str, optional
            The columns that hold each row's key; by default, those given to `fit_many`.

        Returns
        -------
        ndarray of shape (n_rows,), or pandas.DataFrame with a column for each of several targets
            A row whose group has no model gets NaN, or None for a class, with one warning.
        """
        columns = Columns.of(X)
        if not self.layout.keyed_by_target:
            return self._predict(columns, by, None)
        import pandas as pd

        predicted = {target: self._predict(columns, by, target) for target in self.layout.targets}
        return pd.DataFrame(predicted, index=X.index if isinstance(X, pd.DataFrame) else None)

    def predict_proba(self, X: Any, *, by: Any = None, target: Any = None) -> "pd.DataFrame":
        """Return each row's probabilities under the model of its group.

        Parameters
        ----------
        X : data frame
        by : str or list of str, optional
            As in `predict`.
        target : str, optional
            Which target, if there are several.

        Returns
        -------
        pandas.DataFrame
            A column for each class of any model used: 0 where the row's own model lacks that
            class, and NaN where the row has no model.
        """
        import pandas as pd

        columns = Columns.of(X)
        by_class: dict[Any, NDArray[Any]] = defaultdict(lambda: np.zeros(columns.n_rows))
        has_model = np.zeros(columns.n_rows, bool)
        for model, rows in self.route(columns, by=by, target=target):
            probabilities = model.predict_proba(columns.take(rows))
            for label, shares in zip(np.asarray(model.classes), probabilities.T, strict=True):
                by_class[label][rows] = shares
            has_model[rows] = True
        filled = {label: np.where(has_model, by_class[label], np.nan) for label in sorted(by_class)}
        return pd.DataFrame(
            filled, X.index if isinstance(X, pd.DataFrame) else range(len(has_model))
        )

    def route(
        self, X: Any, *, by: Any = None, target: Any = None
    ) -> Iterator[tuple[Model, NDArray[np.intp]]]:
        """Yield each model that a frame needs, with the positions of its rows.

        The parameters are those of `predict_proba`.
        """
        return ((self._model(key), rows) for key, rows in self.route_keys(X, by, target))

    def route_keys(
        self, X: Any, by: Any = None, target: Any = None
    ) -> Iterator[tuple[Hashable, NDArray[np.intp]]]:
        """Yield for each of a frame's groups the key of the model that scores it, and its rows."""
        names = column_names(by, "by") or self.layout.by
        if not (names or self.layout.keyed_by_target or POOL in self._outcomes):
            raise ValueError("pass by=, the column that holds each row's key")
        if self.layout.keyed_by_target and str(target) not in self.layout.targets:
            raise ValueError(f"target must be one of {list(self.layout.targets)}, not {target!r}")
        lacking = []
        for group, rows in group_rows(
            Columns.of(X), names, [key for key in self._outcomes if key != self._pool_of(key)]
        ).items():
            key = self.layout.key(group, str(target))
            key = key if key in self._outcomes or not names else self._pool_of(key)
            if key in self._entries:
                yield self._holder(key), rows
            else:
                lacking.append(self.layout.key(group, str(target)))
        if lacking:
            topic = "rows get no prediction in groups that have no model"
            warn(RulemillWarning(topic, repr(lacking[0])))

    def lower(self, times: Any = None) -> Program:
        """Return each output as an expression that follows a row's group; see `Model.lower`."""
        if not (self.layout.by and self._entries) or self.layout.keyed_by_target:
            raise ValueError("only the models of one target, by a frame's groups, export as one")
        pooled = self._model(POOL) if POOL in self._entries else None
        own = {key: self._model(key) for key in self._entries if key not in (POOL, *self.pooled)}
        if pooled is not None and not own:
            return pooled.lower(times)
        return Program(lower_groups(own, self.layout.by, pooled, times))

    def to_sql(
        self, table: Any = "data", dialect: str = "duckdb", *, keep: Any = (), times: Any = None
    ) -> str:
        """Return one SELECT that scores each row by its group's model; see `Model.to_sql`."""
        from rulemill.export.sql import to_sql

        return to_sql(self.lower(times).outputs, table, dialect, keep, {})

    def export(self, path: str | os.PathLike[str], *, times: Any = None) -> None:
        """Write the same as one ``.onnx`` or ``.sql`` file; see `Model.export`."""
        export(self.lower(times), path)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write every model and error to one JSON file, which `Fits.load` reads."""
        contents = {
            key: own
            if isinstance(own, Exception) or own.held is None
            else own._replace(held=to_json(self._model(key)))
            for key, own in self._outcomes.items()
        }
        write_batch(path, contents, self.layout, self._settings)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Fits":
        """Read a file that `save` wrote, or the folder of a finished run. No code is ever run."""
        folder = Folder(Path(path).resolve()) if Path(path).is_dir() else None
        if folder is not None and not folder.index.exists():
            raise ValueError(
                f"{path} holds no finished run; fitting again resumes one that stopped"
            )
        file = Path(path) if folder is None else folder.index
        return cls(*read_batch(file, is_index=folder is not None), folder)

    def _model(self, key: Hashable) -> Model:
        key = self._holder(key)
        held, folder = self._entries[key].held, self._entries[key].folder
        if folder is not None:
            return folder.read(key, held)
        return from_json(held, f"the entry {key!r}") if isinstance(held, bytes) else held.model_

    def _estimator(self, key: Hashable) -> Any:
        return self._entries[self._holder(key)].settings.around(self._model(key))

    def _predict(self, columns: Columns, by: Any, target: str | None) -> NDArray[Any]:
        routed = self.route(columns, by=by, target=target)
        parts = [(rows, model.predict(columns.take(rows))) for model, rows in routed]
        kinds = {values.dtype.kind for _, values in parts}
        is_whole = sum(len(rows) for rows, _ in parts) == columns.n_rows
        if len(kinds) == 1 and is_whole:
            predicted = np.empty(columns.n_rows, np.result_type(*{v.dtype for _, v in parts}))
        else:
            predicted = np.full(columns.n_rows, np.nan if kinds <= {"f"} else None)
        for rows, values in parts:
            predicted[rows] = values
        return predicted


def _summary_row(outcome: Entry | Exception) -> tuple[Any, ...]:
    if isinstance(outcome, Exception):
        return "failed", None, None, str(outcome)
    status = "pooled" if outcome.held is None else "reused" if outcome.reused else "fitted"
    return status, outcome.n_rows, outcome.n_terms, None


def load_models(path: Path) -> Fits | Model:
    """Return whichever a file or folder holds: one model, or many."""
    return Fits.load(path) if is_batch(path) else load(path)
