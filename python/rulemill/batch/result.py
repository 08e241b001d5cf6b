"""The result of `fit_many`."""

import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from rulemill.batch.compiled import compile_model
from rulemill.batch.entries import Entry, LazyMapping, ModelCache, Settings
from rulemill.batch.file import Outcomes, is_batch, read_batch, write_batch
from rulemill.batch.folder import Folder
from rulemill.batch.jobs import Layout
from rulemill.batch.routing import Router, gather
from rulemill.export import export
from rulemill.model import Model
from rulemill.model.file import from_json, load, to_json
from rulemill.model.program import Program
from rulemill.model.survival import read_times
from rulemill.table.categories import UNSEEN, Matcher
from rulemill.table.cells import is_pandas
from rulemill.table.groups import Rows, SomeRows, rows_by_code

if TYPE_CHECKING:
    import pandas as pd


class Fits:
    """Many fitted models, by key, in the order of their data.

    ``fits | other`` merges two batches with the same estimator class, `by` and target. Where both
    have a key, including the pooled model's, `other` wins.

    Attributes
    ----------
    errors : dict
        The exception of each key whose fit failed. It has no model, unless it is `pooled`.
    layout : Layout
        The `by` and `target` columns, if the data was a frame.
    pooled : list
        The keys of groups that were too small or failed, and so have the model of all rows.
    validations : dict
        With `cv`, each key's number of folds, its measures by name, and why it has none if so.

    Notes
    -----
    - The key of a group is its value of `by`, or None where that is missing. With several `by`
      columns or targets it is a tuple, such as ``(region, year)`` or ``(region, "y")``. With
      several targets and no groups it is the target's name.
    - A key may be text, a number, a boolean, a date, a time, a duration, a pandas period or a
      `pd.cut` interval. A folder also accepts paths, UUIDs, None and tuples. An iterable's keys
      must be distinct.
    - A frame's column types are inferred once, from all its rows, but each model knows only its own
      group's categories and missing values. If that inference fails, as with a word among numbers,
      each group is typed separately and only the affected groups fail.
    - Each kind of warning is issued once, at the end, with the keys that had it. The warning about
      values far outside training uses a column's range over all the groups whose models read it.
    """

    def __init__(
        self, outcomes: Outcomes, layout: Layout, settings: Settings, folder: Folder | None
    ) -> None:
        self.layout = layout
        self._given = outcomes = {
            key: own._replace(settings=settings, folder=folder)
            if isinstance(own, Entry) and not own.settings
            else own
            for key, own in outcomes.items()
        }
        outcomes = {key: self._with_pool(key, outcomes) for key in outcomes}
        errors = (
            (key, own.error if isinstance(own, Entry) else own) for key, own in outcomes.items()
        )
        self.errors = {key: error for key, error in errors if error is not None}
        self._entries = {key: own for key, own in outcomes.items() if isinstance(own, Entry)}
        self._outcomes, self._settings = outcomes, settings
        self.pooled = [key for key, entry in self._entries.items() if entry.held is None]
        self.validations = {
            key: entry.validation for key, entry in self._entries.items() if entry.validation
        }

    def _pool_of(self, key: Any) -> Hashable:
        return self.layout.pool_key(self.layout.target_of(key))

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
        """The fitted estimators. From a folder or a file, each loads when it is looked up.

        A loaded estimator has its parameters and `model_`, but no training diagnostics such as
        `beta_`, and no object parameters such as `forest`. The batch's predictions do not change if
        you refit one of its estimators in place.
        """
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

    def for_target(self, target: Any) -> "Fits":
        """Return the batch that `fit_many` would have given for just one of several targets."""
        layout = self.layout
        if (name := layout.check_target(target)) is None:
            raise ValueError("for_target is for a batch that was fitted on a list of targets")
        outcomes = {}
        for key, outcome in self._given.items():
            if layout.target_of(key) == name:
                group = layout.group_of(key)
                # A folder knows a file by its key, so the model comes along in its place.
                is_filed = isinstance(outcome, Entry) and outcome.held and outcome.folder
                outcomes[group[0] if len(group) == 1 else group] = (
                    self._entries[key]._replace(held=self._json(key), folder=None)
                    if is_filed
                    else outcome
                )
        single = replace(layout, targets=(name,), keyed_by_target=False)
        return Fits(outcomes, single, self._settings, None)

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

    def to_frame(self) -> "pd.DataFrame":
        """Return every model's terms, as `Model.to_frame` gives them, each after its ``key``.

        The pooled model's terms come once, under its own key.
        """
        from rulemill.batch.reviews import under_keys

        return under_keys({key: self._model(key).to_frame() for key in self._router.keys})

    def predict(self, X: Any, *, by: Any = None) -> "NDArray[Any] | pd.DataFrame":
        """Predict each row with the model of its group.

        Parameters
        ----------
        X : data frame or list of records
        by : str or list of str, optional
            The columns that hold each row's key; by default, those given to `fit_many`.

        Returns
        -------
        ndarray of shape (n_rows,), or pandas.DataFrame with a column for each of several targets
            A row whose group has no model gets NaN, or None for a class, with one warning.
        """
        source = SomeRows.of(X)

        def predict(target: str | None) -> NDArray[Any]:
            scored = self._router.score(source, by, target)
            return gather(((rows, own.predicted) for rows, own in scored), source.n_rows)

        if not self.layout.keyed_by_target:
            return predict(None)
        import pandas as pd

        return _like(pd.DataFrame({name: predict(name) for name in self.layout.targets}), X)

    def predict_proba(self, X: Any, *, by: Any = None, target: Any = None) -> "pd.DataFrame":
        """Return each row's probabilities under the model of its group.

        Parameters
        ----------
        X : data frame or list of records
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

        source = SomeRows.of(X)
        self._require(target, "probabilities", lambda model: model.classes is not None)
        by_class: dict[Any, NDArray[Any]] = defaultdict(lambda: np.zeros(source.n_rows))
        has_model = np.zeros(source.n_rows, bool)
        for rows, outputs in self._router.score(source, by, target):
            for label, shares in outputs.by_class():
                by_class[label][rows] = shares
            has_model[rows] = True
        filled = {label: np.where(has_model, by_class[label], np.nan) for label in sorted(by_class)}
        return _like(pd.DataFrame(filled, range(source.n_rows)), X)

    def points(self, X: Any, *, by: Any = None, target: Any = None) -> NDArray[Any]:
        """Return each row's total on the scorecard of its group.

        The parameters are those of `predict_proba`. The totals are integers, unless a row has no
        model and so gets NaN.
        """
        source = SomeRows.of(X)
        self._require(target, "points", lambda model: model.card is not None)
        scored = self._router.score(source, by, target)
        totals = gather(((rows, own.further["points"]) for rows, own in scored), source.n_rows)
        return totals.astype(float) if totals.dtype == object else totals

    def predict_survival(
        self, X: Any, times: Any, *, by: Any = None, target: Any = None
    ) -> NDArray[np.float64]:
        """Return the probability that each row lasts beyond each of some times.

        Each group has its own baseline, so this compares across groups where `predict` does not.

        Parameters
        ----------
        X, by, target
            As in `predict_proba`.
        times : float or array-like of shape (n_times,)

        Returns
        -------
        ndarray of shape (n_rows, n_times)
            NaN where a row has no model.
        """
        source, wanted = SomeRows.of(X), dict(enumerate(read_times(times).tolist()))
        self._require(target, "survival", lambda model: model.family.kind == "survival")
        survival = np.full((source.n_rows, len(wanted)), np.nan)
        for rows, outputs in self._router.score(source, by, target, wanted):
            survival[rows] = np.transpose([*outputs.further.values()])
        return survival

    def reasons(
        self, X: Any, n: int = 3, *, toward: Any = None, by: Any = None, target: Any = None
    ) -> "pd.DataFrame":
        """Return each row's reasons under the model of its group; see `Model.reasons`.

        `by` and `target` are as in `predict_proba`. A row that has no model has no reasons, and
        nor has one whose model lacks the class `toward`.
        """
        from rulemill.batch.reviews import in_order, row_frames

        source = SomeRows.of(X)
        routed = self._route_or_specimen(source, by, target, toward)
        parts = row_frames(routed, source, lambda model, own: model.reasons(own, n, toward=toward))
        return _like(in_order(parts, source.n_rows), X)

    def explain(self, X: Any, *, by: Any = None, target: Any = None) -> "pd.DataFrame":
        """Return what each term adds to each row's score; see `Model.explain`.

        There is a column for each term of any model used, which is zero in the rows of the other
        models. `by` and `target` are as in `predict_proba`.
        """
        from rulemill.batch.reviews import in_order, row_frames, shares_in_order

        source = SomeRows.of(X)
        routed = list(self._route_or_specimen(source, by, target))
        parts = row_frames(routed, source, Model.explain)
        join = shares_in_order if routed[0][0].n_scores else in_order
        return _like(join(parts, source.n_rows), X)

    def drift(
        self,
        X_then: Any,
        X_now: Any,
        *,
        weight_then: Any = None,
        weight_now: Any = None,
        by: Any = None,
        target: Any = None,
    ) -> "pd.DataFrame":
        """Return `Model.drift` for each model that scores rows of both frames.

        `by` and `target` are as in `predict_proba`.

        Returns
        -------
        pandas.DataFrame
            A row for each ``key`` and ``column``. The groups that share the pooled model count
            together, under its key.
        """
        from rulemill.batch.reviews import drifts, weighted_rows

        then, now = (
            weighted_rows(source, self._rows_by_key(source, by, target), weights)
            for source, weights in zip(
                map(SomeRows.of, (X_then, X_now)), (weight_then, weight_now), strict=True
            )
        )
        return drifts(self.models, then, now)

    def route(self, X: Any, *, by: Any = None, target: Any = None) -> Iterator[tuple[Model, Rows]]:
        """Yield each model that a frame needs, with the positions of its rows.

        The parameters are those of `predict_proba`.
        """
        return ((self._model(key), rows) for key, rows in self.route_keys(X, by, target))

    def route_keys(
        self, X: Any, by: Any = None, target: Any = None
    ) -> Iterator[tuple[Hashable, Rows]]:
        """Yield the key of each model that a frame needs, with the positions of its rows."""
        return iter(self._rows_by_key(SomeRows.of(X), by, target).items())

    def lower(self, times: Any = None) -> Program:
        """Return each output as an expression that follows a row's group; see `Model.lower`."""
        from rulemill.batch.lowering import lower_batch

        if not (self.layout.targets and self._entries):
            raise ValueError("only the models of a frame's groups or targets export as one")
        failed = [key for key in self._outcomes if key not in self._entries]
        return lower_batch(self._router, failed, self.layout, times)

    def to_sql(
        self, table: Any = "data", dialect: str = "duckdb", *, keep: Any = (), times: Any = None
    ) -> str:
        """Return one SELECT that scores each row by its group's model; see `Model.to_sql`.

        The statement also reads the key columns. It holds one expression for all the models, and a
        table with a row of constants for each group. So its size grows in proportion to the groups,
        and the work for a row does not. 10,000 small models take about 6 MB. ClickHouse refuses a
        statement of over 256 kB until you raise its ``max_query_size``, and other databases may
        have such a limit.

        Notes
        -----
        - A key that has no model gets the pooled model's outputs if there is one, and otherwise
          missing values. A blank text counts as a missing key.
        - Pass a period as its first moment, and a band from `pd.cut` as its text, such as ``(0,
          10]``.
        - With several targets, each output's name starts with its target's, as in
          ``price_prediction``.
        - Without `times`, survival is given at the median of the groups' horizons.
        """
        from rulemill.export.sql import to_sql

        return to_sql(self.lower(times).outputs, table, dialect, keep, {})

    def export(self, path: str | os.PathLike[str], *, times: Any = None) -> None:
        """Write what `to_sql` describes as one ``.onnx`` or ``.sql`` file; see `Model.export`."""
        export(self.lower(times), path)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write every model and error to one JSON file, which `Fits.load` reads."""
        outcomes, layout, settings = self._contents()
        contents = dict(outcomes)
        for key in self._router.keys:
            entry = self._entries[key]
            contents[key] = entry._replace(held=self._json(key), compiled=self._compiled(key))
        write_batch(path, contents, layout, settings)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Fits":
        """Read a file that `save` wrote, or a folder's last finished run. No code is ever run.

        A folder can be read while another run is under way, or after one has failed. A run that
        fits at least one model replaces the previous run, and one that fits nothing leaves it in
        place. Replacement models wait in ``.rulemill/staged`` until their run finishes, so the disk
        needs room for both runs.

        Each file in a folder is also an ordinary model for `rulemill.load`. Its name is a sanitised
        key plus a hash, so keys such as ``../x``, ``a`` and ``A`` are safe and distinct. If a later
        run lacks a key or fails on it, the file stays on disk but is not in that run's result.
        """
        folder = Folder(Path(path).resolve()) if Path(path).is_dir() else None
        if folder is not None and not folder.index.exists():
            raise ValueError(
                f"{path} holds no finished run; fitting again resumes one that stopped"
            )
        return cls(*read_batch(Path(path) if folder is None else folder.index, folder), folder)

    def __getstate__(self) -> dict[str, Any]:
        """Leave out what is cached, which holds kernels and functions."""
        return {name: own for name, own in vars(self).items() if name not in vars(Fits)}

    def _contents(self) -> tuple[Outcomes, Layout, Settings]:
        return self._given, self.layout, self._settings

    @cached_property
    def _router(self) -> Router:
        holders = {
            key: self._holder(key) if key in self._entries else Router.NO_MODEL
            for key in self._outcomes
        }
        return Router(holders, self.layout, self._model, self._compiled)

    def _loader(self, key: Hashable) -> Callable[[], Model] | None:
        """Return a loader of a key's model, or None. It can be pickled without the batch."""
        if key not in self._entries:
            return None
        key = self._holder(key)
        held, folder = self._entries[key].held, self._entries[key].folder
        if folder is not None:
            return partial(folder.read, key, held)
        if isinstance(held, bytes):
            return partial(from_json, held, f"the entry {key!r}")
        return partial(_itself, held.model_)

    def _model(self, key: Hashable) -> Model:
        if (loader := self._loader(key)) is None:
            raise KeyError(key)
        entry = self._entries[key := self._holder(key)]
        if entry.folder is not None:
            entry.folder.content(key, entry.held)  # This raises if the file has changed.
        is_text = isinstance(entry.held, str | bytes)
        return self._parsed.get(key, loader) if is_text else loader()

    @cached_property
    def _parsed(self) -> ModelCache:
        return ModelCache()

    def _json(self, key: Hashable) -> bytes:
        """Return the text of the model that a key holds, without parsing one that is text."""
        held, folder = self._entries[key].held, self._entries[key].folder
        if folder is not None:
            return folder.content(key, held)
        return held if isinstance(held, bytes) else to_json(held.model_)

    def _compiled(self, key: Hashable) -> bytes:
        return self._entries[key].compiled or compile_model(self._model(key))

    def _estimator(self, key: Hashable) -> Any:
        return self._entries[self._holder(key)].settings.around(self._model(key))

    def _require(self, target: Any, what: str, gives: Callable[[Model], bool]) -> None:
        if not all(map(gives, self._router.specimens(self.layout.check_target(target)))):
            raise TypeError(f"the models of {self._settings.name} give no {what}")

    def _rows_by_key(self, source: SomeRows, by: Any, target: Any) -> dict[Hashable, Rows]:
        found = rows_by_code(self._router.choose(source, by, target))
        return {self._router.keys[at]: rows for at, rows in found.items() if at >= 0}

    def _route_or_specimen(
        self, source: SomeRows, by: Any, target: Any, label: Any = None
    ) -> Iterator[tuple[Model, Rows]]:
        """Yield the models that can give a `label`, or else one for no rows, for its columns."""
        specimens = self._router.specimens(self.layout.check_target(target))
        if not specimens:
            raise ValueError("the batch has no model; its errors say why")
        is_empty = True
        for model, rows in self.route(source, by=by, target=target):
            if _may_give(model, label):
                is_empty = False
                yield model, rows
        if is_empty:  # If no model knows the label, this one's review says so.
            yield max(specimens, key=lambda model: _may_give(model, label)), np.arange(0)


def _may_give(model: Model, label: Any) -> bool:
    return label is None or model.classes is None or Matcher.of(model.classes).code(label) != UNSEEN


def _itself(model: Model) -> Model:
    return model


def _like(frame: "pd.DataFrame", X: Any) -> "pd.DataFrame":
    """Return a frame under the index of `X`, if that has one."""
    return frame.set_axis(X.index) if is_pandas(X, "DataFrame") else frame


def _summary_row(outcome: Entry | Exception) -> tuple[Any, ...]:
    if isinstance(outcome, Exception):
        return "failed", None, None, str(outcome)
    status = "pooled" if outcome.held is None else "reused" if outcome.reused else "fitted"
    return status, outcome.n_rows, outcome.n_terms, outcome.error and str(outcome.error)


def load_models(path: Path) -> Fits | Model:
    """Return whichever a file or folder holds: one model, or many."""
    return Fits.load(path) if is_batch(path) else load(path)
