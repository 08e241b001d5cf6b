"""Tables in files, as people save them: Arrow reads the cells, and this package checks them.

`rulemill.files.read` and `rulemill.files.write` do the work. This module imports neither, so that
the command line can describe its options without loading Arrow.
"""

import codecs
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """What a file cannot say about itself.

    Attributes
    ----------
    encoding : str
    decimal : {".", ","} or None
        None takes the only mark that fits a column, or that the file's other columns show.
    separator : str or None
        None takes the comma, semicolon, tab or bar that gives the rows one length.
    date_format : str or None
        A `strptime` format. None takes the only one that fits the whole column.
    sheet : str or None
        None takes a workbook's first visible sheet that holds the columns asked for.
    header_row : int or None
        The header's line or row, from 1. None takes the first that fills most columns.
    numeric : list of str or None
        Columns that hold numbers whatever they look like. Any other text in them is missing.
    """

    encoding: str = "utf-8"
    decimal: Literal[".", ","] | None = None
    separator: str | None = None
    date_format: str | None = None
    sheet: str | None = None
    header_row: int | None = None
    numeric: Sequence[str] | None = None

    def __post_init__(self) -> None:
        try:
            "".encode(codecs.lookup(self.encoding).name)
        except LookupError:
            raise ValueError(f"--encoding {self.encoding!r} is not a known encoding") from None
        if self.header_row is not None and self.header_row < 1:
            raise ValueError(f"--header-row counts from 1, so it cannot be {self.header_row}")
        if self.separator in ("\\t", "tab"):
            object.__setattr__(self, "separator", "\t")
        if self.separator is not None and len(self.separator.encode()) != 1:
            raise ValueError(f"--separator must be one ASCII character, not {self.separator!r}")
