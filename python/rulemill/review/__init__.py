"""What a reviewer asks of a model: why this row, whom a rule covers, and how far to trust it."""

from rulemill.review.resampling import plot_size_curve, selection_frequency, size_curve

__all__ = ["plot_size_curve", "selection_frequency", "size_curve"]
