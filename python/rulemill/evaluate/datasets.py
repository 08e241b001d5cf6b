"""Named tables with a target, and files and folders of them."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, TypeAlias

import msgspec
import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from rulemill._checks import check_choice
from rulemill.files import ReadOptions
from rulemill.files.read import DataFile
from rulemill.files.target import as_labels, choose_task, refuse_gaps
from rulemill.table.vectors import read_labels, read_numbers, read_vector

Task: TypeAlias = Literal["binary", "multiclass", "regression"]
TaskHint: TypeAlias = Literal["binary", "multiclass", "classification", "regression"]

MANIFEST = "datasets.json"


class Dataset:
    """A table to learn from.

    Parameters
    ----------
    name : str
    X : data frame, array or sparse matrix
    y : array of shape (n_rows,)
    task : {"classification", "regression"}, optional
        By default numbers are regressed, unless there are two, or up to ten whole ones.

    Attributes
    ----------
    name : str
    X : pandas.DataFrame
        An array's columns are named ``x0``, ``x1``, ...
    y : pandas.Series
    task : {"binary", "multiclass", "regression"}
    """

    def __init__(self, name: str, X: Any, y: Any, task: TaskHint | None = None) -> None:
        check_choice("task", task, ("classification", "binary", "multiclass", "regression", None))
        self.name, self.X = str(name), as_frame(X)
        what = f"the target of {self.name!r}"
        values = read_vector(y, what, len(self.X))
        target = pd.Series(values, name=getattr(y, "name", None)).infer_objects()
        if task is None and target.dtype.kind in "fiu":
            task = choose_task(pa.chunked_array([target]))
        self.task: Task
        if task == "regression":
            self.y, self.task = pd.Series(read_numbers(values, what), name=target.name), task
        else:
            self.y = target
            self.task = "binary" if len(read_labels(values, what)[0]) == 2 else "multiclass"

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
        Its ``datasets.json`` maps each table's name to its ``file`` and ``target``, and
        optionally its ``task`` and the lists ``suite``, ``outcome_columns`` and ``categorical``.
    suite : str, optional
        Only the tables of this suite.
    keep_outcomes : bool, default=False
        Whether to keep the ``outcome_columns``, which give the target away.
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
) -> Dataset:
    """Return the table in a CSV, TSV, Parquet or xlsx file.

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

    Returns
    -------
    Dataset
    """
    file = DataFile(path, reading)
    target = file.find(target)
    drop, categorical = file.find_all(drop), file.find_all(categorical)
    if target in drop:
        raise ValueError(f"{path}: the target {target!r} is among the columns to leave out")
    numeric = [target] if task == "regression" else []
    table = file.read(drop=drop, categorical=categorical, numeric=numeric, needed=[target])
    refuse_gaps(table[target], target)
    task = task or choose_task(table[target])
    y = table[target] if task == "regression" else as_labels(table[target], target)
    X = table.drop_columns(target).to_pandas(date_as_object=False)
    name = Path(path).name.removesuffix(".gz").rsplit(".", 1)[0] if name is None else name
    return Dataset(name, X, y.to_pandas().rename(target), task)


def _read_manifest(path: Path) -> dict[str, _Entry]:
    try:
        return msgspec.json.decode(path.read_bytes(), type=dict[str, _Entry])
    except msgspec.DecodeError as error:
        raise ValueError(f"{path}: {error}") from None
