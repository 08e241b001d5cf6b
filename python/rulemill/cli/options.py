"""Arguments and options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from rulemill.files import ReadOptions

DataFile = Annotated[
    Path,
    Argument(
        metavar="DATA", help="A CSV, TSV, xlsx, Parquet, Feather, Stata, SPSS, SAS or ARFF file."
    ),
]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A model that `fit -o` saved.")]
Output = Annotated[
    Path | None,
    Option("--output", "-o", metavar="FILE", help="Write here, not to standard output."),
]
Times = Annotated[
    list[float] | None,
    Option(
        "--times", metavar="N", help="A survival model gives survival to this time. Repeatable."
    ),
]
Jobs = Annotated[int, Option(metavar="N", help="Cores to use; -1 is all of them.")]
Seed = Annotated[int, Option(metavar="N", min=0, max=2**32 - 1, help="The random seed.")]

_READING = {
    "encoding": Annotated[
        str, Option(metavar="NAME", help="The text's encoding, such as cp1252 or utf-16.")
    ],
    "decimal": Annotated[
        Literal[".", ","] | None,
        Option(help="The decimal mark, where a number such as 1,234 leaves it open."),
    ],
    "separator": Annotated[
        str | None, Option(metavar="CHAR", help="The separator, if not a comma, ; | or tab.")
    ],
    "date_format": Annotated[
        str | None, Option(metavar="FORMAT", help="How dates are written, such as %d/%m/%Y.")
    ],
    "sheet": Annotated[str | None, Option(metavar="NAME", help="The workbook's sheet to read.")],
    "header_row": Annotated[
        int | None, Option(metavar="N", help="The line or row that holds the columns' names.")
    ],
    "numeric": Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="Read this column as numbers, and its words as missing."),
    ],
}


def with_reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command --encoding, --decimal and the like, gathered in its keyword `reading`."""

    @functools.wraps(command)
    def gathered(**arguments: Any) -> None:
        reading = ReadOptions(**{name: arguments.pop(name) for name in _READING})
        command(**arguments, reading=reading)

    signature = inspect.signature(command)
    own = [parameter for name, parameter in signature.parameters.items() if name != "reading"]
    added = [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=getattr(ReadOptions, name),
            annotation=hint,
        )
        for name, hint in _READING.items()
    ]
    gathered.__signature__ = signature.replace(parameters=own + added)  # type: ignore[attr-defined]
    gathered.__annotations__ = {parameter.name: parameter.annotation for parameter in own + added}
    return gathered


def check_output(output: Path | None, *inputs: Path | None) -> None:
    """Refuse, before any work, an output that cannot be written or that would replace an input."""
    if output is None:
        return
    if not output.resolve().parent.is_dir():
        raise FileNotFoundError(f"cannot write {output}: the folder {output.parent} does not exist")
    if output.exists() and any(path and output.samefile(path) for path in inputs):
        raise ValueError(f"the output {output} is also an input; choose another name")
