"""Everything that a learner is given, read and checked once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from rulemill._frozen import cached
from rulemill.errors import InputError, Parameter
from rulemill.model import ClassWeights
from rulemill.stream import stream_kind
from rulemill.table import Column, Floats, Table
from rulemill.table.counts import are_counts, repeats_for
from rulemill.table.groups import read_groups
from rulemill.table.infer import find_column, read_source
from rulemill.table.lifetimes import read_lifetimes
from rulemill.table.parts import read_inputs
from rulemill.table.sources import open_source
from rulemill.table.vectors import (
    match_labels,
    read_class_order,
    read_exposure,
    read_labels,
    read_numbers,
    read_vector,
)

Task: TypeAlias = Literal["classification", "regression", "survival"]


@dataclass(frozen=True, eq=False)
class Training:
    """The rows to learn from; those of weight zero are already gone.

    Attributes
    ----------
    table : Table
    target : str
        The target's name.
    y : ndarray of shape (n_rows,)
        Floats, positions in `classes`, or `Lifetimes`.
    classes : ndarray or None
    weights : ndarray of shape (n_rows,) or None
        Sample times class weights, with mean 1. None where they are all equal.
    class_weights : ClassWeights or None
    positive : int or None
        The position of the class that `pos_label` named, if it was given.
    ignored : frozenset of int
        The positions of columns that no term may read.
    groups : ndarray of shape (n_rows,) or None
        A number for each row, the same for rows that are not independent.
    key : int or None
        The position of the column that gave those groups.
    notes : tuple of str
        What was done to the rows, for the printout.
    parts : tuple of Part or Derived
        The inputs that terms may read besides the table's columns.
    cuts : dict
        The only cuts that some columns may have, by name.
    exposure, offset : str or None
        The columns that have these roles, and so are no inputs.
    whole : Whole or None
        The table that these rows are a sample of.
    """

    table: Table
    target: str
    y: NDArray[Any]
    classes: NDArray[Any] | None
    weights: Floats | None
    class_weights: ClassWeights | None
    positive: int | None = None
    ignored: frozenset[int] = frozenset()
    notes: tuple[str, ...] = ()
    parts: tuple[Column, ...] = ()
    cuts: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    exposure: str | None = None
    offset: str | None = None
    groups: NDArray[np.uint32] | None = None
    key: int | None = None
    class_order: tuple[int, ...] | None = None
    whole: Any = None

    @cached
    def reserved(self) -> list[int]:
        """The positions of the exposure and the offset."""
        roles = (self.exposure, self.offset)
        return [at for at, column in enumerate(self.table.columns) if column.name in roles]

    @property
    def exposures(self) -> Floats | None:
        """The exposure's values, checked."""
        return self._role_values(self.exposure, "exposure", read_exposure)

    @property
    def offsets(self) -> Floats | None:
        """The offset's values, checked."""
        return self._role_values(self.offset, "offset", read_numbers)

    def _role_values(self, name: str | None, role: str, read: Any) -> Floats | None:
        for at in self.reserved:
            if (column := self.table.columns[at]).name == name:
                if column.kind != "number":
                    raise ValueError(f"the {role} column {name!r} must hold numbers")
                return read(self.table.values[at], f"the {role} column {name!r}")
        return None

    def with_roles(self, **roles: Any) -> "Training":
        """Return it with an `exposure` or an `offset`, each a name, a position or None."""
        if all(key is None for key in roles.values()):
            return self
        names = [column.name for column in self.table.columns]
        found: dict[str, Any] = {
            role: names[find_column(key, names, role)]
            for role, key in roles.items()
            if key is not None
        }
        if len(set(found.values())) < len(found):
            raise ValueError(f"column {found['offset']!r} cannot be both exposure and offset")
        return replace(self, **found)

    def take(self, rows: NDArray[np.integer]) -> "Training":
        """Return some of the rows."""
        weights = None if self.weights is None else _scale(self.weights[rows])
        groups = None if self.groups is None else self.groups[rows]
        return replace(
            self, table=self.table.take(rows), y=self.y[rows], weights=weights, groups=groups
        )

    @cached
    def inputs(self) -> Table:
        """The table as terms see it: its columns without their codes, and then the `parts`."""
        table, columns = self.table, (*self.table.columns, *self.parts)
        if not self.parts and not any(column.special for column in columns):
            return table
        return replace(table, columns=columns, values=read_inputs(table, columns))

    def allowed_cuts(self, column: Column) -> Sequence[float] | None:
        """Return the only cuts that an input may have, or None if it may have any."""
        between = range(len(column.categories) - 1) if column.ordinal else None
        return self.cuts.get(column.name, between)

    @property
    def model_fields(self) -> dict[str, Any]:
        """The arguments that every model takes from its training data."""
        return {
            "columns": self.table.columns,
            "named": self.table.named,
            "target": self.target,
            "classes": self.classes,
            "class_order": self.class_order,
            "class_weights": self.class_weights,
            "positive": 1 if self.positive is None else self.positive,
            "notes": self.notes,
        }


def read_training(
    X: Any,
    y: Any,
    sample_weight: Any = None,
    groups: Any = None,
    *,
    task: Task,
    class_weight: Any = None,
    pos_label: Any = None,
    categorical_features: Any = None,
) -> Training:
    """Read and check the arguments of `fit`."""
    if stream_kind(X):
        from rulemill.stream.sample import Roles, read_stream  # it loads Arrow

        X, y, sample_weight, groups, _ = read_stream(X, Roles.of(y, sample_weight, groups, task))
    source = X if isinstance(X, Table) else open_source(X)
    whole = getattr(source, "whole", None)
    if source.n_rows == 0:
        raise ValueError("X has no rows")
    if task == "survival":
        values: NDArray[Any] = read_lifetimes(y, source.n_rows, pos_label)
        name = (values.dtype.names or ("time",))[-1]
    else:
        name, values = _read_target(y, source.n_rows)
    what = "the target y" if name == "y" else f"the target {name!r}"
    weights = read_weights(sample_weight, source.n_rows)
    kept = np.flatnonzero(weights) if weights is not None else np.arange(0)
    if weights is not None and len(kept) < len(values):
        values, weights = values[kept], weights[kept]

    given, classes, class_weights = weights, None, None
    if task == "regression":
        values = read_numbers(values, what)
    elif task == "classification":
        classes, codes = read_labels(values, what)
        if class_weight is not None:
            factors = class_factors(class_weight, classes, codes, weights)
            how: Any = "balanced" if isinstance(class_weight, str) else "weighted"
            class_weights = ClassWeights(how, tuple(factors[factors > 0].tolist()))
            weights = factors[codes] * (1.0 if weights is None else weights)
            if not factors.all():
                kept = (kept if len(kept) else np.arange(len(codes)))[weights > 0]
                given = None if given is None else given[weights > 0]
                values, weights = values[weights > 0], weights[weights > 0]
                classes, codes = read_labels(values, what)
        values = codes

    groups = None if groups is None else read_vector(groups, "groups", source.n_rows)
    if len(values) < source.n_rows:
        source, groups = source.take(kept), None if groups is None else groups[kept]
    table = source if isinstance(source, Table) else read_source(source, categorical_features)
    notes: tuple[str, ...] = ()
    if whole is not None:
        notes = (f"Fitted on a weighted sample of {table.n_rows:,} of the {whole.n_rows:,} rows.",)
    elif given is not None and weights is not None and are_counts(table, values, given):
        repeats = repeats_for(given)
        rows = np.repeat(np.arange(len(values)), repeats)
        table, values, weights = table.take(rows), values[rows], (weights / repeats)[rows]
        groups = None if groups is None else groups[rows]
        notes = (
            f"The table is grouped, so its weights were read as counts of {given.sum():,.0f} rows.",
        )
    positive = None if pos_label is None or classes is None else _find_class(pos_label, classes)
    training = Training(
        table,
        name,
        values,
        classes,
        _scale(weights),
        class_weights,
        positive,
        notes=notes,
        whole=whole,
    )
    if classes is not None and (order := read_class_order(y, classes)) is not None:
        training = replace(training, class_order=order)
    return training if groups is None else _with_groups(training, groups)


def _with_groups(training: Training, labels: NDArray[Any]) -> Training:
    """Return the training data in groups. A column that only repeats their labels is ignored."""
    table, groups = training.table, read_groups(labels, len(labels))
    firsts = np.unique(groups, return_index=True)[1]

    def repeats_labels(column: Column, values: Floats) -> bool:
        if column.kind != "category":
            return labels.dtype.kind in "fiu" and np.array_equal(values, labels)
        is_constant = np.array_equal(values[firsts][groups], values)
        return is_constant and len(np.unique(values[firsts])) == len(firsts)

    ignored = np.flatnonzero([*map(repeats_labels, table.columns, table.values)]).tolist()
    return replace(training, groups=groups.astype(np.uint32), ignored=frozenset(ignored))


def _find_class(pos_label: Any, classes: NDArray[Any]) -> int:
    what, labels = Parameter("pos_label"), classes.tolist()
    if len(labels) != 2:
        raise InputError(what, f" needs two classes, and the target has {len(labels)}")
    position = int(match_labels(read_vector([pos_label], what, 1), classes)[0])
    if position < 0:
        raise InputError(what, f" is {pos_label!r}, but the classes are {labels}")
    return position


def _read_target(y: Any, n_rows: int) -> tuple[str, NDArray[Any]]:
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None")
    name = getattr(y, "name", None)
    values = read_vector(y, "the target y", n_rows)
    if len(getattr(y, "shape", ())) == 2:
        from sklearn.utils.validation import column_or_1d  # here, so that reviews load quickly

        name = next(iter(getattr(y, "column_names", getattr(y, "columns", ()))), None)
        column_or_1d(np.empty((1, 1)), warn=True)  # scikit-learn's own warning for this shape
    return "y" if name is None or name == "" else str(name), values


def read_weights(sample_weight: Any, n_rows: int) -> Floats | None:
    """Return a `sample_weight` argument, checked."""
    if sample_weight is None:
        return None
    if isinstance(sample_weight, Real):
        sample_weight = np.full(n_rows, sample_weight)
    what = Parameter("sample_weight")
    weights = read_numbers(read_vector(sample_weight, what, n_rows), what)
    if (weights < 0).any():
        raise InputError(what, " holds a negative value; weights must be zero or more")
    if not weights.any():
        raise ValueError("every sample_weight is zero; at least one must be positive")
    return weights


def class_factors(
    class_weight: Any, classes: NDArray[Any], codes: NDArray[np.intp], weights: Floats | None
) -> Floats:
    """Return the weight that a `class_weight` parameter gives each class."""
    if isinstance(class_weight, str) and class_weight == "balanced":
        totals = np.bincount(codes, weights)
        return totals.sum() / (len(classes) * totals)
    if not isinstance(class_weight, Mapping):
        raise ValueError(f"class_weight must be 'balanced', a dict or None, not {class_weight!r}")
    labels = classes.tolist()
    unknown = [label for label in class_weight if label not in labels]
    # A resample may lack a class, so a spare key is an error only if a class goes without.
    if unknown and not all(label in class_weight for label in labels):
        raise ValueError(f"class_weight names {unknown[0]!r}, but the classes are {labels}")
    factors = [class_weight.get(label, 1.0) for label in labels]
    if not all(isinstance(factor, Real) and 0 <= float(factor) < np.inf for factor in factors):
        raise ValueError(f"class_weight must hold finite numbers of zero or more: {class_weight}")
    if not any(factors):
        raise ValueError("every class_weight is zero; at least two must be positive")
    return np.array(factors, np.float64)


def _scale(weights: Floats | None) -> Floats | None:
    if weights is None or weights.min() == weights.max():
        return None
    weights = weights / weights.max()
    return weights / weights.mean()
