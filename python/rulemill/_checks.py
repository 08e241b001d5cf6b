"""Checks of parameters, whose errors name the parameter, its value and what is allowed."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np

from rulemill.errors import InputError, Parameter

# The concrete types come first, since the abstract ones are slow to test.
_WHOLE, _REAL = (int, Integral), (float, Real)
_CHOICE = (str, bool, np.bool_, type(None))


def count_threads(n_jobs: Any) -> int:
    """Return the threads that `n_jobs` asks for. None leaves it to `joblib.parallel_config`."""
    import joblib

    if n_jobs is None:
        n_jobs = joblib.parallel.get_active_backend()[1] or 1
    if not _is_whole(n_jobs) or n_jobs == 0:
        raise InputError(
            Parameter("n_jobs"), f" must be a non-zero integer or None, not {n_jobs!r}"
        )
    return min(int(n_jobs), 256) if n_jobs > 0 else max(joblib.cpu_count() + 1 + int(n_jobs), 1)


def check_integer(name: str, value: Any, least: int, most: int) -> int:
    """Return a parameter as an int, or raise an error that gives its range."""
    if not _is_whole(value) or not least <= value <= most:
        raise InputError(
            Parameter(name), f" must be an integer from {least} to {most:,}, not {value!r}"
        )
    return int(value)


def check_number(
    name: str, value: Any, least: float, most: float = math.inf, *, above: bool = False
) -> float:
    """Return a parameter as a finite float of at least, or `above`, `least`."""
    number = float(value) if isinstance(value, _REAL) and not isinstance(value, bool) else math.nan
    if not (math.isfinite(number) and least <= number <= most) or (above and number == least):
        # With fewer digits, a bound just short of 1 would read as 1.
        limit = "" if most == math.inf else f" and at most {most:,.15g}"
        bound = f"{'above' if above else 'of at least'} {least:,.15g}{limit}"
        raise InputError(Parameter(name), f" must be a finite number {bound}, not {value!r}")
    return number


def check_choice(name: str, value: Any, choices: tuple[Any, ...]) -> None:
    """Raise an error that lists the choices unless a parameter is one of them."""
    if not isinstance(value, _CHOICE) or value not in choices:
        listed = ", ".join(map(repr, choices))
        raise InputError(Parameter(name), f" must be one of {listed}, not {value!r}")


def _is_whole(value: Any) -> bool:
    return isinstance(value, _WHOLE) and not isinstance(value, bool)
