"""ARFF, as Weka and OpenML write it."""

import re
from pathlib import Path
from typing import Any

import pyarrow as pa

from rulemill._extras import import_extra
from rulemill.files import ReadOptions
from rulemill.files.formats.delimited import open_text
from rulemill.files.formats.grid import Grid

# liac-arff has no type for dates. As strings, they are typed as a CSV file's would be.
_DATE = re.compile(r"""(?i)^(\s*@attribute\s+('[^']*'|"[^"]*"|\S+)\s+)date\b.*""")


def open_arff(path: Path, options: ReadOptions) -> Grid:
    """Open a dense or sparse file whole."""
    arff = import_extra("arff", "formats")
    with open_text(path, options.encoding) as file:
        try:
            content = arff.load(
                _DATE.sub(r"\1string", line.removeprefix("\ufeff")) for line in file
            )
        except arff.ArffException as error:
            # Its own `str` fails on a value that holds a percent sign.
            cause = error.message.replace("%d", str(error.line), 1)
            raise ValueError(f"it is not a readable ARFF file: {cause}") from None
    names = [name for name, _ in content["attributes"]]
    columns = [
        _to_arrow([row[at] for row in content["data"]], kind)
        for at, (_, kind) in enumerate(content["attributes"])
    ]
    return Grid(names, iter([pa.record_batch(columns, names)]), typed=True)


def _to_arrow(cells: list[Any], kind: str | list[str]) -> pa.Array:
    if isinstance(kind, list):
        return pa.array(cells, pa.string()).dictionary_encode()
    return pa.array(cells, pa.string() if kind == "STRING" else pa.float64())
