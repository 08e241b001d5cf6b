"""What the commands write: results on standard output, and messages on standard error."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rulemill._atomic import atomic_path
from rulemill.cli.options import FLAGS
from rulemill.errors import InputError

if TYPE_CHECKING:
    from rulemill.batch.jobs import Layout
    from rulemill.batch.result import Fits

MEASURES = {
    "accuracy": "accuracy {:.3f}",
    "largest": "(the largest class is {:.3f})",
    "auc": "AUC {:.3f}",
    "r2": "R2 {:.3f}",
    "d2": "D2 {:.3f}",
    "concordance": "concordance {:.3f}",
    "balance": "observed over predicted {:.3f}",
    "coverage": "coverage {:.3f}",
}


def tell(message: str) -> None:
    """Print one line on standard error. Control characters from a file cannot reach a terminal."""
    line = " ".join(message.splitlines())
    print("".join(c if c.isprintable() else repr(c)[1:-1] for c in line), file=sys.stderr)


def describe(error: BaseException) -> str:
    """Return an error's cause in the command line's terms."""
    if isinstance(error, OSError) and error.filename is not None:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, MemoryError):
        return "out of memory; use fewer rows or columns"
    return error.worded(FLAGS) if isinstance(error, InputError) else str(error)


def write_text(text: str, output: Path | None) -> None:
    """Write text as UTF-8, whatever the locale, to a whole file or to standard output."""
    encoded = f"{text}\n".encode()
    if output is None:
        sys.stdout.buffer.write(encoded)
        return
    with atomic_path(output) as scratch:
        scratch.write_bytes(encoded)


def print_groups(fits: "Fits") -> None:
    """Print each model under its key, with its score if it has one, and then the failures."""
    pooled = set(fits.pooled)
    for position, key in enumerate(fits.models):
        if position:
            print()
        print(f"== {fits.layout.describe(key)} ==")
        if key not in pooled:
            print(fits.models[key])
        elif key in fits.errors:
            print(f"It uses the pooled model, as its own fit failed: {describe(fits.errors[key])}")
        else:
            print("Too few rows: it uses the pooled model.")
        if key in fits.validations:
            print(describe_validation(fits.validations[key], fits.layout))
    for key, error in fits.errors.items():
        if key not in pooled:
            print(f"\n== {fits.layout.describe(key)} ==\nno model: {describe(error)}")


def describe_validation(validation: Any, layout: "Layout") -> str:
    """Return a line with the measures, and how the folds were made."""
    from numpy import format_float_positional

    n_folds, found, problem = validation
    if problem is not None:
        return f"No cross-validated score: {problem}"
    parts = [words.format(found[name]) for name, words in MEASURES.items() if name in found]
    if error := next((name for name in ("rmse", "mae") if name in found), None):
        parts.append(
            f"{error.upper()} {format_float_positional(found[error], 4, False, False, '-')}"
        )
    how = [f"{n_folds} folds"]
    how += [f"on a sample of {found['rows']:,} rows"] if "rows" in found else []
    how += [f"forward in {layout.time}"] if layout.time else []
    how += [f"by {layout.groups}"] if layout.groups else []
    return f"Cross-validated ({', '.join(how)}): {', '.join(parts).replace(', (', ' (')}"
