"""The printout of a model for each group."""

from collections.abc import Hashable, Mapping

from rulemill.batch import Fits
from rulemill.cli.messages import describe
from rulemill.model.formatting import format_name


def print_groups(fits: Fits, scores: Mapping[Hashable, str]) -> None:
    """Print each model under its key, with its score if it has one, and then the failures."""
    for position, (key, model) in enumerate(fits.models.items()):
        print("\n" * bool(position) + _heading(fits, key), model, sep="\n")
        if key in scores:
            print(scores[key])
    for key, error in fits.errors.items():
        print(f"\n{_heading(fits, key)}\nno model: {describe(error)}")


def _heading(fits: Fits, key: Hashable) -> str:
    names = [*fits.layout.by, *(["target"] * fits.layout.keyed_by_target)] or ["key"]
    values = key if isinstance(key, tuple) and len(names) > 1 else (key,)
    parts = (
        f"{format_name(name)} {'is missing' if value is None else '= ' + format_name(value)}"
        for name, value in zip(names, values, strict=True)
    )
    return f"== {', '.join(parts)} =="
