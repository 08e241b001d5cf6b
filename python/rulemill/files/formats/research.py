"""The files of Stata, SPSS, SAS and Weka, which the `formats` extra reads whole."""

import re
from pathlib import Path
from typing import Any

import pyarrow as pa

from rulemill._extras import import_extra
from rulemill.files import ReadOptions
from rulemill.files.formats.delimited import open_text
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
# liac-arff has no type for dates. As strings, they are typed as a CSV file's would be.
_ARFF_DATE = re.compile(r"""(?i)^(\s*@attribute\s+('[^']*'|"[^"]*"|\S+)\s+)date\b.*""")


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


def open_arff(path: Path, options: ReadOptions) -> Grid:
    """Open a dense or sparse ARFF file whole."""
    arff = import_extra("arff", "formats")
    with open_text(path, options.encoding) as file:
        try:
            content = arff.load(
                _ARFF_DATE.sub(r"\1string", line.removeprefix("\ufeff")) for line in file
            )
        except arff.ArffException as error:
            # Its own `str` fails on a value that holds a percent sign.
            cause = error.message.replace("%d", str(error.line), 1)
            raise ValueError(f"it is not a readable ARFF file: {cause}") from None
    names = [name for name, _ in content["attributes"]]
    columns = [
        _arff_column([row[at] for row in content["data"]], kind)
        for at, (_, kind) in enumerate(content["attributes"])
    ]
    return Grid(names, iter([pa.record_batch(columns, names)]), typed=True)


def _arff_column(cells: list[Any], kind: str | list[str]) -> pa.Array:
    if isinstance(kind, list):
        return pa.array(cells, pa.string()).dictionary_encode()
    return pa.array(cells, pa.string() if kind == "STRING" else pa.float64())
