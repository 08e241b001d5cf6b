"""The files of Stata, SPSS and SAS, which ReadStat reads whole."""

from pathlib import Path
from typing import Any

import pyarrow as pa

from rulemill._extras import import_extra
from rulemill.files import ReadOptions
from rulemill.files.formats.grid import Grid
from rulemill.files.labels import ValueLabels
from rulemill.table.text.reader import tidy

# Each ending's package, and its function in pyreadstat.
PACKAGES = {
    ".dta": ("Stata", "read_dta"),
    ".sav": ("SPSS", "read_sav"),
    ".zsav": ("SPSS", "read_sav"),
    ".sas7bdat": ("SAS", "read_sas7bdat"),
    ".xpt": ("SAS", "read_xport"),
}


def open_statistical(path: Path, options: ReadOptions) -> Grid:
    """Open a file's codes and their labels. Each kind of missing value it declares is null."""
    pyreadstat = import_extra("pyreadstat", "formats")
    package, function = PACKAGES[path.suffix.lower()]
    # The file states its encoding, so the option's default must not override that.
    encoding = None if options.encoding == ReadOptions.encoding else options.encoding
    try:
        frame, about = getattr(pyreadstat, function)(path, encoding=encoding)
        label_sets = about.value_labels
        if package == "SAS" and (catalog := _find_catalog(path)):
            label_sets = pyreadstat.read_sas7bcat(catalog, encoding=encoding)[1].value_labels
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, OverflowError) as error:
        raise ValueError(f"it is not a readable {package} file: {error}") from None
    except UnicodeError:
        raise ValueError("its text is not UTF-8; give its --encoding, such as cp1252") from None

    stored = about.readstat_variable_types
    columns = {name: _to_arrow(frame.pop(name), stored[name]) for name in list(frame)}
    labels = {}
    for name, label_set in about.variable_to_label.items():
        # Among numbers, a key that is text labels a missing value, such as Stata's .a.
        is_text, texts = columns[name].type == pa.string(), label_sets.get(label_set, {})
        if texts := {
            code: text for code, text in texts.items() if isinstance(code, str) == is_text
        }:
            labels[name] = ValueLabels(texts, about.variable_measure.get(name) == "ordinal")
    return Grid(list(columns), iter(pa.table(columns).to_batches()), typed=True, labels=labels)


def _find_catalog(path: Path) -> Path | None:
    """Return the file in which SAS keeps a table's labels."""
    usual = (path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat"))
    return next((catalog for catalog in usual if catalog.is_file()), None)


def _to_arrow(series: Any, stored: str) -> pa.Array:
    cells = pa.array(series, from_pandas=True)
    if cells.type in (pa.string(), pa.large_string()):
        return tidy(cells.cast(pa.string()))  # These formats write missing text as blanks.
    if pa.types.is_time(cells.type):
        return cells.cast(pa.int64()).cast(pa.duration(cells.type.unit))
    if stored == "float" and cells.type == pa.float64():
        return cells.cast(pa.float32())  # Widened, Stata's 0.1 would be 0.10000000149.
    return cells.cast(pa.float64()) if cells.type == pa.null() else cells
