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
        metavar="DATA",
        help="A CSV, TSV, xlsx, Parquet, Feather, Stata, SPSS, SAS or ARFF file, or a folder "
        "of Parquet files.",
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


_LOSSES = "auto, squared_error, huber, quantile, poisson, gamma or tweedie"
# Each estimator's parameter that is an option as it stands: its flag, type, metavar and help.
PARAMETERS: dict[str, tuple[str, Any, str, str]] = {
    "max_terms": ("--max-terms", int, "N", "The most terms; SR4-Fit's default is up to 32."),
    "max_conditions": ("--max-conditions", int, "N", "The most conditions in a rule."),
    "min_rows": ("--min-rows", float, "N", "The fewest rows behind a rule, or their share."),
    "required_rules": (
        "--require",
        list[str],
        "RULE",
        "A rule or linear term to include.",
    ),
    "derived_features": (
        "--derive",
        list[str],
        "INPUT",
        'Offer only these, such as "debt / income" or "log(age)"; or none. Repeatable.',
    ),
    "start_from": ("--start-from", Path, "FILE", "Keep this model's terms where the data allows."),
    "pos_label": (
        "--pos-label",
        str,
        "LABEL",
        "The positive class, or the value for an event.",
    ),
    "threshold": ("--threshold", float, "N", "Predict that class from this probability."),
    "costs": ("--costs", tuple[float, float], "FP FN", "Or set it from the two errors' costs."),
    "max_points": ("--max-points", int, "N", "A bedside score's most points for a rule."),
    "points": ("--points", float, "N", "A credit scorecard's total that means --odds."),
    "odds": ("--odds", float, "N", "The odds, to one against, at --points."),
    "pdo": ("--pdo", float, "N", "The points that double the odds."),
    "loss": ("--loss", str, "NAME", f"For regression: {_LOSSES}."),
    "power": ("--power", float, "N", "The Tweedie loss's power."),
    "quantile": ("--quantile", float, "N", "The quantile loss's level."),
    "exposure": ("--exposure", str, "COLUMN", "Fit a rate per unit of this column."),
    "offset": ("--offset", str, "COLUMN", "Add this column to the score."),
    "horizon": ("--horizon", float, "N", "The time to which survival is stated."),
}
FLAGS = {name: flag for name, (flag, *_) in PARAMETERS.items()} | {
    "categorical_features": "--categorical",
    "sample_weight": "--weights",
    "pool_below": "--pool-below",
    "random_state": "--seed",
    "n_jobs": "--jobs",
    "rows_in_memory": "--rows-in-memory",
    "time": "--time",
    "times": "--times",
}
"""The option that the user typed, for each parameter that the library's messages name."""


def _gathering(keyword: str, hints: dict[str, Any], make: Any) -> Callable[[Any], Any]:
    """Return a decorator that puts several options in the place of one keyword of a command.

    The keyword gets `make` of their values. Their defaults are `make`'s attributes, or None.
    """
    kind = inspect.Parameter.KEYWORD_ONLY
    added = [
        inspect.Parameter(name, kind, default=getattr(make, name, None), annotation=hint)
        for name, hint in hints.items()
    ]

    def decorate(command: Callable[..., None]) -> Any:
        @functools.wraps(command)
        def gathered(**arguments: Any) -> None:
            together = make(**{name: arguments.pop(name) for name in hints})
            command(**arguments, **{keyword: together})

        parameters = []
        for name, parameter in inspect.signature(command).parameters.items():
            parameters += added if name == keyword else [parameter]
        gathered.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        gathered.__annotations__ = {option.name: option.annotation for option in parameters}
        return gathered

    return decorate


with_reading_options = _gathering("reading", _READING, ReadOptions)


def with_parameter_options(*names: str) -> Callable[[Any], Any]:
    """Give a command the options of some `PARAMETERS`, gathered in its keyword `options`."""
    hints = {}
    for name in names:
        flag, kind, metavar, purpose = PARAMETERS[name]
        hints[name] = Annotated[kind | None, Option(flag, metavar=metavar, help=purpose)]
    return _gathering("options", hints, dict)


def column(purpose: str) -> Any:
    """Return an option that names a column."""
    return Option(metavar="COLUMN", help=purpose)


def check_output(output: Path | None, *inputs: Path | None) -> None:
    """Refuse, before any work, an output that cannot be written or that would replace an input."""
    if output is None:
        return
    if not output.resolve().parent.is_dir():
        raise FileNotFoundError(f"cannot write {output}: the folder {output.parent} does not exist")
    if output.exists() and any(path and output.samefile(path) for path in inputs):
        raise ValueError(f"the output {output} is also an input; choose another name")
