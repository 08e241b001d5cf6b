"""What changed between two models, and how many decisions that flips."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from rulemill.batch import Fits
from rulemill.model import Model, Term
from rulemill.model.formatting import format_mean, format_name, percent
from rulemill.table import spell

STATUSES = ("kept", "changed", "added", "dropped")
_NAMES = ["status", "old", "new", "old_weight", "new_weight"]


@dataclass(frozen=True, eq=False)
class Diff:
    """How a new model differs from an old one. Printing it describes every change in words.

    Attributes
    ----------
    terms : pandas.DataFrame
        A row for each term: its ``status``, its words in the ``old`` and the ``new`` model, and its
        ``old_weight`` and ``new_weight`` as printed. A term is "kept" if its words and direction
        are the same, and "changed" if it reads the same columns in another way. Of two batches,
        each row starts with its model's ``key``.
    flips : pandas.DataFrame or None
        Given rows of classes, how many ``rows`` go from each ``old`` decision to a ``new`` one.
    n_rows : int or None
    mean_change : float or None
        The mean absolute change in the rows' predictions, or in a class's probability.
    """

    terms: pd.DataFrame
    flips: pd.DataFrame | None = None
    n_rows: int | None = None
    mean_change: float | None = None

    @property
    def counts(self) -> dict[str, int]:
        """The number of terms of each status."""
        return {status: int((self.terms["status"] == status).sum()) for status in STATUSES}

    @property
    def n_flips(self) -> int | None:
        """The number of rows whose decision changes."""
        return None if self.flips is None else int(self.flips["rows"].sum())

    def __repr__(self) -> str:
        lines = [f"Terms: {', '.join(f'{count} {name}' for name, count in self.counts.items())}."]
        rows, last = self.terms[_NAMES].fillna("").to_numpy().tolist(), None
        keys = map(repr, self.terms["key"]) if "key" in self.terms else [""] * len(rows)
        for key, (status, old, new, old_weight, new_weight) in zip(keys, rows, strict=True):
            if key != last:
                lines += ["", f"== {key} =="] if key else [""]
                last = key
            words = " -> ".join(dict.fromkeys(filter(None, [old, new])))
            weights = " -> ".join(dict.fromkeys(filter(None, [old_weight, new_weight])))
            lines.append(f"  {status:8} {words}: {weights}")
        if self.flips is not None and self.n_rows:
            share = percent((self.n_flips or 0) / self.n_rows)
            lines += ["", f"Decisions that flip: {self.n_flips:,} of {self.n_rows:,} ({share})."]
            lines += [
                f"  {format_name(old)} -> {format_name(new)}: {count:,}"
                for old, new, count in self.flips.itertuples(index=False)
            ]
        if self.mean_change is not None:
            what = "Predictions" if self.flips is None else "Probabilities"
            lines.append(f"{what} move by {format_mean(self.mean_change, 0)} on average.")
        return "\n".join(lines)


def diff(old: Any, new: Any, X: Any = None) -> Diff:
    """Return the terms that were kept, changed, added and dropped, and the decisions that flip.

    Parameters
    ----------
    old, new : model, fitted estimator or Fits
        Two batches are compared key by key, on the rows that both can score.
    X : data frame, array or sparse matrix, optional
        Rows on which to compare their predictions.

    Returns
    -------
    Diff
    """
    if isinstance(old, Fits) and isinstance(new, Fits):
        return _diff_batches(old, new, X)
    old, new = (getattr(given, "model_", given) for given in (old, new))
    if not (isinstance(old, Model) and isinstance(new, Model)):
        raise TypeError("diff takes two models, two fitted estimators, or two batches")
    terms = pd.DataFrame(_changes(old, new), columns=_NAMES)
    if X is None:
        return Diff(terms)
    before, after = old.predict(X), new.predict(X)
    if not len(before):
        raise ValueError("X has no rows")
    shares = [
        pd.DataFrame(model.predict_proba(X), columns=[*map(spell, model.classes)])
        for model in (old, new)
        if model.classes is not None
    ]
    return _with_rows(terms, before, after, shares)


def _diff_batches(old: Fits, new: Fits, X: Any) -> Diff:
    layout, rows = old.layout.merged(new.layout), []
    shared = set(old.pooled) & set(new.pooled)
    for key in dict.fromkeys([*old.models, *new.models]):
        pair = [fits.models.get(key) for fits in (old, new)] if key not in shared else []
        if known := [model for model in pair if model is not None]:
            # A key that only one batch has gains or loses all its terms.
            before, after = (model or replace(known[0], terms=()) for model in pair)
            rows += [(key, *row) for row in _changes(before, after)]
    terms = pd.DataFrame(rows, columns=["key", *_NAMES], dtype=object).astype({"status": str})
    if X is None:
        return Diff(terms)
    if layout.keyed_by_target:
        raise ValueError("rows are compared for one target at a time; pass each batch's for_target")
    predicted = [np.asarray(fits.predict(X)) for fits in (old, new)]
    if not (is_scored := pd.notna(predicted[0]) & pd.notna(predicted[1])).any():
        raise ValueError("X has no rows that both batches can score")
    has_classes = next(iter(old.models.values())).classes is not None
    shares = [
        fits.predict_proba(X)[is_scored].rename(columns=spell).reset_index(drop=True)
        for fits in ((old, new) if has_classes else ())
    ]
    return _with_rows(terms, predicted[0][is_scored], predicted[1][is_scored], shares)


def _changes(old: Model, new: Model) -> list[tuple[Any, ...]]:
    if (old.family.kind == "classes") != (new.family.kind == "classes"):
        raise ValueError("one of the models predicts classes and the other a number")
    return sorted(_compare_terms(old, new), key=lambda row: STATUSES.index(row[0]))


def _with_rows(terms: pd.DataFrame, before: Any, after: Any, shares: list[pd.DataFrame]) -> Diff:
    """Return the whole comparison, given the old and the new predictions and any probabilities."""
    if not shares:
        return Diff(terms, None, len(before), float(np.abs(after - before).mean()))
    pairs = pd.DataFrame({"old": before, "new": after}).value_counts().rename("rows").reset_index()
    flips = pairs[pairs["old"].map(spell) != pairs["new"].map(spell)].reset_index(drop=True)
    change = shares[1].sub(shares[0], fill_value=0).abs().max(axis=1).mean()
    return Diff(terms, flips, len(before), float(change))


def _compare_terms(old: Model, new: Model) -> Iterator[tuple[Any, ...]]:
    olds, news = dict(enumerate(old.terms)), dict(enumerate(new.terms))
    old_weights, new_weights = old.printed_weights(), new.printed_weights()
    for key in (lambda term: term.key, _shape):
        for at, term in list(news.items()):
            if (match := next((at for at in olds if key(olds[at]) == key(term)), None)) is not None:
                before = olds.pop(match)
                is_same = (before.key, before.bounds) == (term.key, term.bounds)
                status = "kept" if is_same and _agree(old, before, new, term) else "changed"
                words = before.describe(), news.pop(at).describe()
                yield status, *words, old_weights[match], new_weights[at]
    yield from (
        ("added", None, term.describe(), None, new_weights[at]) for at, term in news.items()
    )
    yield from (
        ("dropped", term.describe(), None, old_weights[at], None) for at, term in olds.items()
    )


def _shape(term: Term) -> tuple[bool, bool, frozenset[str]]:
    return (
        not term.numeric_factors,
        not term.conditions,
        frozenset(column.name for column in term.inputs),
    )


def _agree(old: Any, before: Any, new: Any, after: Any) -> bool:
    """Return whether a term that both models have points the same way in them."""
    if not (before.weights and after.weights):
        (first, _), (second, _) = old.shown_outcome(before), new.shown_outcome(after)
        return spell(old.classes[first]) == spell(new.classes[second])
    if len(before.weights) != len(after.weights):
        return False
    identify, sign = old.link_function.identify, 1 if old.positive == new.positive else -1
    return bool(sign * identify(np.array(before.weights)) @ np.array(after.weights) >= 0)
