"""What a reviewer asks of a model: why this row, whom a rule covers, and how far to trust it."""

from typing import TYPE_CHECKING, Any

from rulemill._lazy import import_name

if TYPE_CHECKING:
    from rulemill.review.changes import Diff as Diff
    from rulemill.review.changes import diff as diff
    from rulemill.review.resampling import plot_size_curve as plot_size_curve
    from rulemill.review.resampling import selection_frequency as selection_frequency
    from rulemill.review.resampling import size_curve as size_curve
    from rulemill.review.validation import validate as validate

# Names load on first use, so that reasons and drift never import scikit-learn.
_HOMES = {
    "Diff": "changes",
    "diff": "changes",
    "plot_size_curve": "resampling",
    "selection_frequency": "resampling",
    "size_curve": "resampling",
    "validate": "validation",
}

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    return import_name(__name__, _HOMES, name)


def __dir__() -> list[str]:
    return __all__
