"""What the commands say on standard error."""

import sys

from rulemill.errors import InputError

# What the library calls a parameter, the user typed as an option.
_NAMED_ALIKE = """max_terms max_conditions min_rows start_from pos_label threshold costs max_points
    points odds pdo loss power quantile exposure offset horizon time times pool_below"""
AS_OPTIONS = {name: f"--{name.replace('_', '-')}" for name in _NAMED_ALIKE.split()} | {
    "categorical_features": "--categorical",
    "sample_weight": "--weights",
    "n_jobs": "--jobs",
    "random_state": "--seed",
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
    return error.worded(AS_OPTIONS) if isinstance(error, InputError) else str(error)
