"""Named tables with a target, and files and folders of them."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, TypeAlias, get_args

import msgspec
import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

import rulemill
from rulemill._checks import check_choice
from rulemill.errors import InputError, Parameter
from rulemill.files import ReadOptions
from rulemill.files.read import DataFile
from rulemill.files.target import as_labels, choose_task, with_known_outcomes
from rulemill.measures.estimands import Estimand
from rulemill.table.groups import Columns
from rulemill.table.lifetimes import is_lifetimes, read_lifetimes
from rulemill.table.vectors import read_labels, read_numbers, read_vector

Task: TypeAlias = Literal["binary", "multiclass", "regression", "survival"]
TaskHint: TypeAlias = Literal[
    "binary", "multiclass", "classification", "regression", "survival", "counts", "amounts"
]

MANIFEST = "datasets.json"
TASK_LOSSES = {"counts": "poisson", "amounts": "tweedie"}


class Dataset:
    """A table to learn from.

    Parameters
    ----------
    name : str
    X : data frame, array or sparse matrix
    y : array of shape (n_rows,)
    task : {"classification", "regression", "survival", "counts", "amounts"}, optional
        By default a numeric target means regression, unless it has two values or up to ten whole
        values. "counts" and "amounts" are regression under the Poisson and the Tweedie loss.
    pos_label : label, optional
        For survival, the value that means the event, as for `SR4FitSurvival`.
    **settings
        The `loss`, `power`, `quantile` and `exposure` of `SR4FitRegressor`, under which every model
        is then fitted and measured. "sr4fit", "linear" and "xgboost" support all these losses,
        "tree" and "forest" fit any rate with the Poisson loss, and the other named models are
        unsupported.

    Attributes
    ----------
    name : str
    X : pandas.DataFrame
        An array's columns are named ``x0``, ``x1``, ...
    y : pandas.Series
        For survival, a frame of the event and the time.
    task : {"binary", "multiclass", "regression", "survival"}
    settings : dict
    """

    def __init__(
        self,
        name: str,
        X: Any,
        y: Any,
        task: TaskHint | None = None,
        *,
        pos_label: Any = None,
        **settings: Any,
    ) -> None:
        check_choice("task", task, (*get_args(TaskHint), None))
        self.name, self.X = str(name), as_frame(X)
        self.settings = {key: value for key, value in settings.items() if value is not None}
        if task in TASK_LOSSES or "exposure" in self.settings:
            self.settings.setdefault("loss", TASK_LOSSES.get(task or "", "poisson"))
        self.task: Task
        self.y: Any
        if task == "survival" or is_lifetimes(y):
            lifetimes = read_lifetimes(y, len(self.X), pos_label)
            self.y, self.task = pd.DataFrame(lifetimes), "survival"
            if pos_label is not None:  # A name such as "censored" would now be misleading.
                self.y.columns = ["event", "time"]
            return
        if pos_label is not None:
            raise InputError(Parameter("pos_label"), f" needs an event, and {name!r} has none")
        task = "regression" if self.settings else task
        what = f"the target of {self.name!r}"
        values = read_vector(y, what, len(self.X))
        target = pd.Series(values, name=getattr(y, "name", None)).infer_objects()
        if task is None and target.dtype.kind in "fiu":
            task = choose_task(pa.chunked_array([target]))
        if task == "regression":
            self.y, self.task = pd.Series(read_numbers(values, what), name=target.name), task
        else:
            self.y = target
            self.task = "binary" if len(read_labels(values, what)[0]) == 2 else "multiclass"

    @property
    def estimand(self) -> Estimand:
        """What is predicted, if that is a number."""
        kind = rulemill.SR4FitSurvival if self.task == "survival" else rulemill.SR4FitRegressor
        return kind(**self.settings)._estimand()

    @property
    def kind(self) -> str:
        """Its task or, if it has one that is measured in its own way, its loss."""
        is_plain = self.task != "regression" or self.estimand.criterion == "r2"
        return self.task if is_plain else self.settings["loss"]

    def __repr__(self) -> str:
        return f"<Dataset {self.name!r}: {self.task}, {len(self.X):,} x {self.X.shape[1]:,}>"


def as_frame(X: Any) -> pd.DataFrame:
    """Return any table as a pandas frame, with text for names and rows numbered from 0."""
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        return frame.to_pandas().rename(columns=str).reset_index(drop=True)
    if np.ndim(X) != 2:
        raise ValueError(f"X must have rows and columns, but it has {np.ndim(X)} dimensions")
    return pd.DataFrame(X.toarray() if sparse.issparse(X) else X).infer_objects().add_prefix("x")


class _Entry(msgspec.Struct):
    file: str
    target: str
    task: TaskHint | None = None
    suite: list[str] = []
    outcome_columns: list[str] = []
    categorical: list[str] = []
    event: str | None = None
    pos_label: bool | int | str | None = None
    exposure: str | None = None
    loss: str | None = None
    power: float | None = None
    quantile: float | None = None


def read_folder(
    folder: str | os.PathLike[str],
    suite: str | None = None,
    *,
    keep_outcomes: bool = False,
    reading: ReadOptions | None = None,
) -> Iterator[Dataset]:
    """Yield the tables that a folder's ``datasets.json`` lists.

    Parameters
    ----------
    folder : path
        Its ``datasets.json`` maps each table's name to its ``file`` and ``target``. Rows without a
        target are left out, with a warning. These keys are optional:

        - ``task`` is "binary", "multiclass", or one of those of `Dataset`.
        - ``suite``, ``categorical`` and ``outcome_columns`` are lists.
        - ``event`` makes it a survival table, whose target is the time.
        - ``pos_label``, ``exposure``, ``loss``, ``power`` and ``quantile`` are as for `Dataset`.
    suite : str, optional
        Only the tables of this suite.
    keep_outcomes : bool, default=False
        Whether to keep the ``outcome_columns``, which leak the target.
    reading : ReadOptions, optional
        The files' encoding, decimal mark and so on.

    Yields
    ------
    Dataset
    """
    entries = _read_manifest(Path(folder) / MANIFEST)
    if suite is not None:
        suites = sorted({name for entry in entries.values() for name in entry.suite})
        if suite not in suites:
            raise ValueError(f"{folder} has no suite {suite!r}; its suites are {suites}")
    for name, entry in entries.items():
        if suite is None or suite in entry.suite:
            yield read_file(
                Path(folder) / entry.file,
                entry.target,
                name=name,
                task=entry.task,
                drop=() if keep_outcomes else entry.outcome_columns,
                categorical=entry.categorical,
                reading=reading,
                event=entry.event,
                pos_label=entry.pos_label,
                **{key: getattr(entry, key) for key in ("exposure", "loss", "power", "quantile")},
            )


def read_file(
    path: str | os.PathLike[str],
    target: str,
    *,
    name: str | None = None,
    task: TaskHint | None = None,
    drop: Sequence[str] = (),
    categorical: Sequence[str] = (),
    reading: ReadOptions | None = None,
    event: str | None = None,
    pos_label: Any = None,
    **settings: Any,
) -> Dataset:
    """Return the table in a file that the command can read, without the rows that lack a target.

    Parameters
    ----------
    path : path
    target : str
        The column to predict.
    name : str, optional
        By default the file's name, without its ending.
    task : {"classification", "regression"}, optional
    drop, categorical : list of str
        Columns to leave out, and columns that hold categories whatever they look like.
    reading : ReadOptions, optional
    event : str, optional
        The column that says whether the target, a time, ended in the event.
    pos_label, **settings
        As for `Dataset`.

    Returns
    -------
    Dataset
    """
    file = DataFile(path, reading, [target, *filter(None, [event]), *drop, *categorical])
    target = file.find(target)
    drop, categorical = file.find_all(drop), file.find_all(categorical)
    if target in drop:
        raise ValueError(f"{path}: the target {target!r} is among the columns to leave out")
    name = Path(path).name.removesuffix(".gz").rsplit(".", 1)[0] if name is None else name
    outcomes = [target, *([] if event is None else [file.find(event)])]
    if settings.get("exposure") is not None:
        settings["exposure"] = file.find(settings["exposure"])
    is_numeric = task in ("regression", *TASK_LOSSES) or any(
        value is not None for value in settings.values()
    )
    numeric = [target] if is_numeric else []
    table = file.read(drop=drop, categorical=categorical, numeric=numeric, needed=outcomes)
    table = with_known_outcomes(table, outcomes)
    X = table.drop_columns(outcomes).to_pandas(date_as_object=False)
    if event is not None:
        times = Columns.of(table.select(outcomes)).vector(*outcomes)
        return Dataset(name, X, times, "survival", pos_label=pos_label)
    task = task or ("regression" if is_numeric else choose_task(table[target]))
    y = table[target] if is_numeric or task == "regression" else as_labels(table[target], target)
    return Dataset(name, X, y.to_pandas().rename(target), task, pos_label=pos_label, **settings)


def _read_manifest(path: Path) -> dict[str, _Entry]:
    try:
        return msgspec.json.decode(path.read_bytes(), type=dict[str, _Entry])
    except msgspec.DecodeError as error:
        raise ValueError(f"{path}: {error}") from None
