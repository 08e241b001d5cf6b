"""What every model has."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from rulemill._frozen import amended
from rulemill.limits import MAX_COLUMNS
from rulemill.model.conditions import Condition, by_column
from rulemill.model.expression import Expr
from rulemill.model.family import Classes, Family
from rulemill.model.lowering import lower_column, lower_input
from rulemill.model.program import Program, without_times
from rulemill.model.scoring import Scorer
from rulemill.model.terms import Term, inputs_of
from rulemill.model.threshold import EXTREME, read_threshold
from rulemill.table import Column, Floats

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

    from rulemill.model.scorecard import Scorecard
    from rulemill.review.profiles import Profile


@dataclass(frozen=True)
class ClassWeights:
    """How the classes were weighted in training, and each one's factor."""

    how: Literal["weighted", "balanced"]
    factors: tuple[float, ...]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Model(ABC):
    """A fitted model.

    Attributes
    ----------
    columns : tuple of Column
        All the columns of training, in order. Those that no term reads keep no categories.
    named : bool
        Whether the names are the user's; a frame's columns are then matched by name.
    target : str
        The target's name.
    classes : ndarray or None
        The labels, sorted, as they were given. None for regression.
    class_order : tuple of int or None
        The positions in `classes` in the order in which to show them, if the target had one.
    terms : tuple of Term
    class_weights : ClassWeights or None
    positive : int
        Of two classes, the position of the one that weights and directions refer to.
    threshold : float or None
        The least probability at which that class is predicted. If None, the likelier class is.
    notes : tuple of str
        What else a reader must know. They print under the rules.
    """

    target: str
    classes: NDArray[Any] | None
    class_order: tuple[int, ...] | None = None
    named: bool
    columns: Annotated[tuple[Column, ...], Meta(min_length=1, max_length=MAX_COLUMNS)]
    class_weights: ClassWeights | None = None
    positive: Annotated[int, Meta(ge=0, le=1)] = 1
    threshold: Annotated[float, Meta(ge=EXTREME, le=1 - EXTREME)] | None = None
    notes: tuple[str, ...] = ()
    terms: tuple[Term, ...]

    def __post_init__(self) -> None:
        if any(column.kind == "category" and column.categories for column in self.columns):
            used = self._used_names()
            columns = (own if own.name in used else _bare(own) for own in self.columns)
            object.__setattr__(self, "columns", tuple(columns))

    def _used_names(self) -> set[str]:
        return {own.name for term in self.terms for read in term.inputs for own in read.sources}

    @property
    @abstractmethod
    def family(self) -> Family:
        """What it predicts."""

    @property
    def class_family(self) -> Classes:
        """Its `family`, which must be one of classes."""
        if not isinstance(self.family, Classes):
            raise TypeError(f"this model predicts the number {self.target!r}; call predict")
        return self.family

    @property
    def card(self) -> "Scorecard | None":
        """The scorecard that gives its points, or None if it does not count in points."""
        return None

    @abstractmethod
    def _lower(self, inputs: Mapping[str, Expr], times: Any) -> Program: ...

    @abstractmethod
    def predict(self, X: Any) -> NDArray[Any]:
        """Return each row's most probable class, or its predicted value."""

    @abstractmethod
    def predict_proba(self, X: Any) -> Floats:
        """Return probabilities of shape (n_rows, n_classes), in the order of `classes`."""

    def predict_means(self, X: Any) -> Floats:
        """Return each class's probability or, if there are no classes, the predicted numbers."""
        return self.predict_proba(X)

    @abstractmethod
    def class_scores(self, X: Any) -> Floats:
        """Return the second class's log-odds, or a score for each of more classes."""

    @abstractmethod
    def term_importances(self) -> Floats:
        """Return how much each term matters; see `to_frame`."""

    def shown_outcome(self, term: Term) -> tuple[int, float]:
        """Return the class that a rule's outcome is told by (0 in regression), and that outcome."""
        return self.family.shown_outcome(term.outcome)

    @cached_property
    def _scorer(self) -> Scorer:
        return Scorer(self.terms, self.columns, self.named)

    @property
    def rules(self) -> tuple[Term, ...]:
        """The terms, and then a list's default."""
        return self.terms

    @property
    def inputs(self) -> list[Column]:
        """The columns that its terms read, and any inputs worked out from them."""
        return inputs_of(self.terms)

    def conditions_on(self, column: Column) -> list[Condition]:
        """Return all its terms' conditions on an input."""
        return [test for term in self.terms for test in term.conditions if test.column == column]

    @property
    def used_columns(self) -> tuple[Column, ...]:
        """The columns that predicting reads."""
        used = self._used_names()
        return tuple(column for column in self.columns if column.name in used)

    @property
    def n_scores(self) -> int:
        """How many weights each term has; none in a list."""
        return 0

    def exposure_of(self, X: Any) -> Floats | None:
        """Return the values of its exposure column, if it has one."""
        return None

    def check(self) -> None:
        """Raise a ValueError that says what makes no sense in a model from a file."""
        n_classes = 0 if self.classes is None else len(self.classes)
        weights, order = self.class_weights, self.class_order
        require(
            not weights or len(weights.factors) == n_classes > 0, "the class weights do not fit"
        )
        is_order = order is None or sorted(order) == [*range(n_classes)]
        require(is_order, "the order of the classes does not fit them")
        is_plain = self.positive == 1 and self.threshold is None
        require(is_plain or n_classes == 2, "only two classes have a positive one")

    def further_outputs(self, X: Any, times: Any = None) -> dict[str, Floats]:
        """Return by name what exports give after `output_names`, such as survival to `times`."""
        return without_times(times)

    def lower(self, times: Any = None) -> Program:
        """Return its outputs as expressions, which are all that an export reads."""
        tests = by_column(condition for term in self.terms for condition in term.conditions)
        stored = {own.name: lower_column(own, tests.get(own, ())) for own in self.used_columns}
        inputs = stored | {own.name: lower_input(own, stored) for own in self.inputs}
        return replace(self._lower(inputs, times), reads=tuple(inputs.values()))

    def with_threshold(self, threshold: float | None = None, *, costs: Any = None) -> Self:
        """Return a copy that predicts the positive class at or above a probability.

        Its `predict`, printout, file and exports all use it. Probabilities do not change.

        Parameters
        ----------
        threshold : float, optional
            Between 0 and 1.
        costs : (float, float), optional
            Alternatively, the costs of a false positive and of a false negative. The threshold is
            then the one of least expected cost, with any class weights of training undone.
        """
        return self._deciding_at(read_threshold(self, threshold, costs))

    def _deciding_at(self, threshold: float) -> Self:
        return replace(self, threshold=threshold)

    def printed_weights(self) -> list[str]:
        """Return what each term does, as the printout has it."""
        from rulemill.render import display_of

        effects = display_of(self).effects()[: len(self.terms)]
        return [", ".join(cell.text or "0" for cell in cells) for cells in effects]

    def term_values(self, X: Any) -> Floats:
        """Return shape (n_rows, n_terms): 0 or 1 for a rule, or a linear term's clipped input."""
        return self._scorer.values(X)

    def column_importances(self) -> Floats:
        """Return each column's share of the terms' importance; a rule's columns split its own."""
        totals = dict.fromkeys((column.name for column in self.columns), 0.0)
        for term, importance in zip(self.terms, self.term_importances().tolist(), strict=True):
            for column in (columns := term.columns):
                totals[column.name] += importance / len(columns)
        shares = np.array(list(totals.values()))
        return shares / (shares.sum() or 1.0)

    def to_text(self, *, statistics: bool = True) -> str:
        """Return the printout.

        Parameters
        ----------
        statistics : bool, default True
            Whether to give each rule's support and outcome, which no prediction needs.
        """
        from rulemill.render.text import to_text

        return to_text(self, statistics)

    def to_frame(self) -> "pd.DataFrame":
        """Return a row for each term, with its weight, support, outcome and importance.

        Returns
        -------
        pandas.DataFrame
            An ensemble term's importance is the standard deviation, over the training rows, of
            what it adds to the scores. A list rule's is its support. ``columns`` names the
            columns that a term reads, and ``printed`` gives its words in the printout.
        """
        import pandas as pd

        from rulemill.render import display_of

        return pd.DataFrame(display_of(self).columns())

    def explain(self, X: Any) -> "pd.DataFrame":
        """Return what each term adds to each row's score or, for a list, the deciding rule.

        Parameters
        ----------
        X : data frame, array or sparse matrix

        Returns
        -------
        pandas.DataFrame
            A row for each row of `X`, under its index. An ensemble gives ``intercept`` and a
            column for each term, as printed: zero where a rule did not fire, or at a linear
            term's lower bound. They sum to the row's score.
            With a score for each class, the columns are pairs of class and term. A list gives
            ``rule``, its ``position`` in `rules`, and the ``prediction``.
        """
        from rulemill.review.explain import explain

        return explain(self, X)

    def reasons(self, X: Any, n: int = 3, *, toward: Any = None) -> "pd.DataFrame":
        """Return the columns that move each row's score furthest from the training average.

        A term's effect is its weight times the difference between the row's value of it and the
        mean value. A column's is that of its own terms, and a share of that of its interactions.
        On a credit scorecard it is instead the points lost against the column's best observed bin.

        Parameters
        ----------
        X : data frame, array or sparse matrix
        n : int, default 3
            How many reasons to give.
        toward : class label, "higher" or "lower", optional
            Give only reasons that favour this class or, in regression, this direction.

        Returns
        -------
        pandas.DataFrame
            ``reason_1``, ``effect_1``, ``reason_2``, ... for each row of `X`, missing where a row
            has fewer. A reason reads ``income is 950`` or ``income is missing``. Of several scores,
            effects are on that of `toward` or the predicted class.
            A list gives only ``reason_1``, the deciding rule.
        """
        from rulemill.review.explain import reasons

        return reasons(self, X, n, toward)

    def profile(self, X: Any, y: Any = None, sample_weight: Any = None) -> "Profile":
        """Return, for each rule, the rows it covers: their number, outcome and unusual columns.

        Parameters
        ----------
        X : data frame, array or sparse matrix
            Training rows or new ones.
        y : array-like, optional
        sample_weight : array-like, optional
            As for `fit`. Without it each row counts once, whatever the weights in training.

        Returns
        -------
        Profile
            Its frame `rules` has a row for each rule, and `columns` for each rule and column.
        """
        from rulemill.review.profiles import profile
        from rulemill.review.rows import read_sample

        return profile(self, read_sample(self, X, y, sample_weight))

    def inference(
        self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None, level: float = 0.95
    ) -> "pd.DataFrame":
        """Return intervals for an ensemble's terms, from an unpenalised fit on new rows.

        The rows must have played no part in choosing the terms. On training rows the intervals
        are too narrow and the p-values too small.

        Parameters
        ----------
        X, y, sample_weight
            As for `fit`.
        groups : array-like of shape (n_rows,), optional
            Each row's person or site, if rows within one are related.
        level : float, default 0.95

        Returns
        -------
        pandas.DataFrame
            For each term's label its ``estimate`` on the scale of the score, per unit for a linear
            term, the interval from ``low`` to ``high``, ``p``, the sandwich standard ``error`` and
            its degrees of freedom ``df``. Under a link, ``ratio``, ``ratio_low`` and ``ratio_high``
            give the odds, rate or hazard ratio. Of several classes, each is set against the first.
            A figure that these rows cannot determine is NaN. Multiply an estimate by its ``step``
            to get it in the printed unit, such as per doubling.
        """
        from rulemill.review.inference import inference

        return inference(self, X, y, sample_weight, groups, level)

    def drift(
        self, X_then: Any, X_now: Any, *, weight_then: Any = None, weight_now: Any = None
    ) -> "pd.DataFrame":
        """Return the population stability index of the score and of each input that is read.

        Parameters
        ----------
        X_then, X_now : data frame, array or sparse matrix
            Rows from the time of training, and later ones.
        weight_then, weight_now : array-like, optional
            Their sample weights.

        Returns
        -------
        pandas.DataFrame
            For "score" and each column, its ``psi``, the ``shift`` in words, its
            ``largest_change``, and the ``p`` of the test that nothing changed. Less what chance
            adds to it, an index is "slight" below 0.1, "moderate" below 0.25, or else "large". One
            of 0.1 or more that so few rows could give by chance is "within chance".
        """
        from rulemill.review.drift import drift
        from rulemill.review.rows import read_weighted

        then = read_weighted(self, X_then, weight_then, "X_then")
        return drift(self, then, read_weighted(self, X_now, weight_now, "X_now"))

    def plot_importance(self, *, ax: "Axes | None" = None) -> "Axes":
        """Plot the importance of the terms (see `to_frame`), or of the 20 most important."""
        from rulemill.render.plots import plot_importance

        return plot_importance(self, ax)

    def plot_explanation(self, X: Any, row: int = 0, *, ax: "Axes | None" = None) -> "Axes":
        """Plot how the row at a position in `X` gets its prediction.

        An ensemble's effects (see `reasons`) lead from the training average to the row's score.
        A list's rules are shown down to the one that decides.
        """
        from rulemill.render.plots import plot_explanation

        return plot_explanation(self, X, row, ax)

    def plot_effect(
        self, X: Any, column: str | int, *, sample_weight: Any = None, ax: "Axes | None" = None
    ) -> "Axes":
        """Plot the mean prediction for `X` as one column varies: its partial dependence.

        `column` may also be another input that the model reads, such as ``"hour of departs"`` or
        ``"debt / income"``. The mean is under any `sample_weight`.
        """
        from rulemill.render.plots import plot_effect
        from rulemill.review.effects import column_effect
        from rulemill.review.rows import read_weighted

        effect = column_effect(self, *read_weighted(self, X, sample_weight), column)
        return plot_effect(self, effect, ax)

    def to_html(
        self,
        X: Any = None,
        y: Any = None,
        sample_weight: Any = None,
        *,
        held_out: bool = False,
        groups: Any = None,
        by: Any = None,
        reference: Any = None,
        reference_weight: Any = None,
        title: str | None = None,
        estimator: Any = None,
        frequency: "pd.DataFrame | None" = None,
        curve: "pd.DataFrame | None" = None,
        validation: "pd.DataFrame | None" = None,
    ) -> str:
        """Return a report as one self-contained page, which holds summaries and no rows.

        Parameters
        ----------
        X : data frame, array or sparse matrix, optional
            Adds the rules' profiles and the columns' effects.
        y : array-like, optional
            Adds outcomes, scores, and calibration or residuals.
        sample_weight : array-like, optional
            As for `fit`. Every figure and plot of these rows follows it.
        held_out : bool, default False
            Declares that these rows played no part in fitting, and adds the intervals of
            `inference`. Otherwise the page says to read its scores as training scores.
        groups : array-like, optional
            Clusters those intervals.
        by : str or array-like, optional
            A column of `X`, or a value for each row. Adds the results within each subgroup.
        reference : data frame, array or sparse matrix, optional
            Earlier rows. Adds the `drift` from them to `X`.
        reference_weight : array-like, optional
            Their sample weights.
        title : str, optional
        estimator : NeuroRuleClassifier, optional
            The estimator that made this model. Adds its pruned network, which no model holds.
        frequency, curve, validation : pandas.DataFrame, optional
            Results of `selection_frequency`, `size_curve` and `validate`, of `rulemill.review`.
        """
        from rulemill.render.html import Evidence, to_html

        rows = X, y, sample_weight, held_out, groups, by, reference, reference_weight
        return to_html(self, Evidence(*rows, estimator, frequency, curve, validation), title)

    def to_sql(
        self,
        table: str | Sequence[str] = "data",
        dialect: str = "duckdb",
        *,
        keep: str | Iterable[str] = (),
        columns: Mapping[str, str] | None = None,
        times: Any = None,
    ) -> str:
        """Return one SELECT that gives ``prediction``, and ``p_<class>`` for each class.

        Parameters
        ----------
        table : str or sequence of str, default "data"
            The table to score: ``"name"``, ``"schema.name"``, or its parts if one holds a dot.
        dialect : str, default "duckdb"
            "duckdb", "sqlite", "postgres", "mysql", "clickhouse" or "spark". Most of sqlglot's
            others are written too, and marked as not run.
        keep : str or list of str, optional
            Columns of the table to put first in the result, such as a key.
        columns : dict, optional
            The table's name for each of the model's columns, where they differ.
        times : float or list of float, optional
            A survival model also gives ``survival_<time>`` for these; by default its `horizon`.
        """
        from rulemill.export.sql import to_sql

        names = {column.name: column.name for column in self.columns}
        if unknown := [name for name in columns or () if name not in names]:
            raise ValueError(f"columns names {unknown[0]!r}, which the model does not have")
        return to_sql(self.lower(times).outputs, table, dialect, keep, {**names, **(columns or {})})

    def export(self, path: str | os.PathLike[str], *, times: Any = None) -> None:
        """Write the model for another program to run. No partial file is ever left.

        Parameters
        ----------
        path : str or path
            Its ending gives the format: ``.onnx``, ``.pmml``, ``.xlsx``, or ``.sql`` for DuckDB.
        times : float or list of float, optional
            As for `to_sql`.

        Raises
        ------
        ValueError
            If the format cannot express the model exactly.
        """
        from rulemill.export import export
        from rulemill.render.rule_table import to_printout

        export(replace(self.lower(times), printout=to_printout(self)), path)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON, which `rulemill.load` reads. No partial file is ever left."""
        from rulemill.model.file import save

        save(self, path)

    def to_json(self) -> str:
        """Return the text that `save` writes, which `rulemill.from_json` reads."""
        from rulemill.model.file import to_json

        return to_json(self).decode()

    def __eq__(self, other: object) -> bool:
        from rulemill.model.file import to_json

        return isinstance(other, Model) and to_json(self) == to_json(other)

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str | None:
        from rulemill.render.rule_table import to_notebook

        return to_notebook(self)


def require(holds: object, problem: str) -> None:
    """Raise a ValueError unless something holds."""
    if not holds:
        raise ValueError(problem)


def _bare(column: Column) -> Column:
    """Drop categories that nothing reads: they may be personal data."""
    return amended(column, categories=(), aliases=()) if column.kind == "category" else column
