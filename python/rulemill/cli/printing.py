"""The printout of a model for each group, and of a cross-validated score."""

from typing import Any

import numpy as np

from rulemill.batch import Fits
from rulemill.batch.jobs import Layout
from rulemill.cli.messages import describe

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


def print_groups(fits: Fits) -> None:
    """Print each model under its key, with its score if it has one, and then the failures."""
    for position, key in enumerate(fits.models):
        print("\n" * bool(position) + f"== {fits.layout.describe(key)} ==")
        print("Too few rows: it uses the pooled model." if key in fits.pooled else fits.models[key])
        if key in fits.validations:
            print(describe_validation(fits.validations[key], fits.layout))
    for key, error in fits.errors.items():
        print(f"\n== {fits.layout.describe(key)} ==\nno model: {describe(error)}")


def describe_validation(validation: Any, layout: Layout) -> str:
    """Return a line with the measures, and how the folds were made."""
    n_folds, found, problem = validation
    if problem is not None:
        return f"No cross-validated score: {problem}"
    parts = [words.format(found[name]) for name, words in MEASURES.items() if name in found]
    if error := next((name for name in ("rmse", "mae") if name in found), None):
        parts.append(
            f"{error.upper()} {np.format_float_positional(found[error], 4, False, False, '-')}"
        )
    how = [f"{n_folds} folds"]
    how += [f"on a sample of {found['rows']:,} rows"] if "rows" in found else []
    how += [f"forward in {layout.time}"] if layout.time else []
    how += [f"by {layout.groups}"] if layout.groups else []
    return f"Cross-validated ({', '.join(how)}): {', '.join(parts).replace(', (', ' (')}"
