"""What a reviewer asks of a model: why this row, whom a rule covers, and how far to trust it."""

from rulemill.review.changes import Diff, diff
from rulemill.review.resampling import plot_size_curve, selection_frequency, size_curve

__all__ = ["Diff", "diff", "plot_size_curve", "selection_frequency", "size_curve"]
