"""Tables that need not fit in memory: read a block at a time, sampled, and split by a key.

This module loads nothing, since every fit asks it what it was given.
"""

import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

_KINDS = {
    "arrow": ("pyarrow.dataset", "Dataset"),
    "polars": ("polars", "LazyFrame"),
    "dask": ("dask.dataframe", "DataFrame"),
    "options": (__name__, "Stream"),
    "blocks": (f"{__name__}.blocks", "Blocks"),
}


@dataclass(frozen=True)
class Stream:
    """A table to be read a block at a time, and how to read it.

    `fit` and `fit_many` take the `source` itself too, and then use these defaults.

    Parameters
    ----------
    source : path, Arrow dataset, Polars LazyFrame or Dask frame
        A path names any file that the command reads, or a folder of Parquet files. A LazyFrame
        needs Polars 1.34 or later.
    drop : list of str, optional
        Columns to leave out.
    rows_in_memory : int, optional
        A table or a group of up to this many rows is fitted whole, and a larger one is searched on
        a sample of about half as many. By default, as many as take 200 MB to fit, and at least
        131,072.
    reading : dict, optional
        For a path, the command's reading options, such as ``{"date_format": "%d/%m/%Y"}``.

    Notes
    -----
    A table of more than `rows_in_memory` rows is fitted in five steps:

    1. A survey counts each column's values and the repeated rows, and finds the extremes.
    2. A sample is drawn. Rare classes, rare categories, missing values and extremes are
       oversampled, with inverse probability weights.
    3. The usual search chooses the terms on the sample.
    4. If the model has room, a score test on all rows' residuals checks each category, each tail of
       a number, and each column's missing values. A rule that passes is added if its effect is at
       least a quarter of the noise, even if it overlaps another. This step is skipped with
       `groups`.
    5. The weights are fitted to all rows, usually in one or two passes over the model's columns.
       Terms that the full table does not support are dropped, and the weights are rounded.

    Rows are sampled by a hash of their content, so their order and their division into files do not
    matter, as long as the column types are the same. Changing a column's unit draws another sample.

    With `by`, one pass counts the groups and a second collects them, about half of `rows_in_memory`
    at a time. Text is typed once for each such part. A larger group, and the pooled model, are
    fitted by the five steps.
    """

    source: Any
    _: KW_ONLY
    drop: Sequence[str] = ()
    rows_in_memory: int | None = None
    reading: Mapping[str, Any] = field(default_factory=dict)


def stream_kind(data: Any) -> str | None:
    """Return which kind of stream some data is, or None if it is a table in memory."""
    if isinstance(data, str | os.PathLike):
        return "path"
    for kind, (module, name) in _KINDS.items():
        if isinstance(data, getattr(sys.modules.get(module), name, ())):
            return kind
    return None
