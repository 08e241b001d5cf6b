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
        Whether the names are the user's. If so, a frame's columns are matched by name.
    target : str
        The target's name.
    classes : ndarray or None
        The labels, sorted, as they were given. None for regression.
    class_order : tuple of int or None
        The positions in `classes` in the order in which to show them, if the target had one.
    terms : tuple of Term
    class_weights : ClassWeights or None
        How the classes were weighted in training (`how`), and the weight of each (`factors`).
    positive : int
        With two classes, the position of the one that weights and directions refer to; otherwise 1.
    threshold : float or None
        The least probability at which that class is predicted. If None, the likelier class is.
    notes : tuple of str
        Further lines that print under the rules.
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
        """Return the class whose share a rule prints (0 in regression), and the rule's outcome."""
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

        Notes
        -----
        - Weights are rounded to the fewest digits that change a term's contribution by less than 1%
          of the noise. The first number, `start`, is then adjusted to restore the mean prediction.
          Published fits and version 1 files are not rounded, and print about four digits.
        - A row meets at most one of a column's single-column rules. The exceptions are required
          rules, rules from another forest, rules on a sentinel, and overlapping ranges that the
          size limit leaves no room to split.
        - A list of over 12 categories prints under the rules as ``list 1``. The term's `label` has
          it in full.
        - A narrow printout shows only each line's share of rows. Past about twelve classes, the
          weights continue in another grid. A notebook shows a table if Jinja2 is installed.
        - In a multiplicative model a logarithm prints as a power, unless it has a condition. A
          trend over less than a year prints per day or per hour.
        """
        from rulemill.render.text import to_text

        return to_text(self, statistics)

    def to_frame(self) -> "pd.DataFrame":
        """Return a row for each term, with its weight, support, outcome and importance.

        Returns
        -------
        pandas.DataFrame
            A weight is on the scale of the score, per unit of the column, of its natural logarithm,
            or of years. A slope's support is the share of rows within its bounds. With an exposure,
            support is a share of the exposure.

            An ensemble term's importance is the standard deviation, over the training rows, of what
            it adds to the scores. A list rule's is its support. ``columns`` names the columns that
            a term reads, and ``printed`` gives its words in the printout.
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
            A row for each row of `X`, under its index. An ensemble gives ``intercept``, a column
            for each term, and any offset, which sum to the row's score. A term is zero where its
            rule does not hold, or at its slope's lower bound. Factors are given as logarithms, and
            points as log-odds. With a score for each class, the columns are pairs of class and
            term.

            A list gives ``rule``, its ``position`` in `rules`, and the ``prediction``.
        """
        from rulemill.review.explain import explain

        return explain(self, X)

    def reasons(self, X: Any, n: int = 3, *, toward: Any = None) -> "pd.DataFrame":
        """Return the columns that move each row's score furthest from the training average.

        A term's effect is its weight times the difference between the row's value of it and the
        mean value. A column's effect is that of its own terms, plus a share of its interactions.
        One that holds is shared equally among its columns, and one that fails among the columns
        that fail it. A row's effects therefore sum to its score minus the average.

        On a credit scorecard, an effect is instead the points lost against the column's best
        observed bin. A column in which a row lost none is never a reason, even if a missing value
        would have scored higher. Toward the good outcome, effects count from the worst observed
        bin, and are negative.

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
            has fewer. A reason reads ``income is 950`` or ``income is missing``. Decimals have
            three significant digits, or more if rounding would cross a cut.

            With several classes, effects are on the score of `toward` or of the predicted class,
            relative to the mean of all the classes' scores. A list gives only ``reason_1``, the
            deciding rule.
        """
        from rulemill.review.explain import reasons

        return reasons(self, X, n, toward)

    def profile(self, X: Any, y: Any = None, sample_weight: Any = None) -> "Profile":
        """Return, for each rule, the rows it covers: their number, outcome and unusual columns.

        Parameters
        ----------
        X : data frame, array or sparse matrix
            Training rows or new ones. On training rows the intervals are optimistic, because the
            rules were chosen for their outcomes there.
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
            For each term's label, its ``estimate`` in the units of `to_frame`, the interval from
            ``low`` to ``high``, ``p``, the sandwich standard ``error`` and its degrees of freedom
            ``df``. Under a link, ``ratio``, ``ratio_low`` and ``ratio_high`` give the odds, rate or
            hazard ratio. Of several classes, each is compared with the first. Multiply an estimate
            by its ``step`` to get it in the printed unit, such as per doubling.

        Notes
        -----
        The intervals use Bell and McCaffrey's bias correction and degrees of freedom, with fewer
        degrees for an extreme quantile. With very few, they are conservative. They may also be too
        wide if frequency weights sum to over a million.

        A figure that the rows cannot determine is NaN. A term gets no interval if fewer than five
        rows distinguish it, if those all have one class, or if ``df`` is below 0.5, as for a rule
        that only one site meets.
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
            ``largest_change``, and the ``p`` of a likelihood-ratio test that the bins' shares are
            unchanged.

            Chance alone gives an index of about ``bins * (1 / rows_then + 1 / rows_now)``. After
            that is subtracted, a shift is "slight" below 0.1, "moderate" below 0.25, and otherwise
            "large". The last two also need ``p`` below 0.01 divided by the number of comparisons,
            so 1% to 2% of unchanged batches raise a false alarm. An index of 0.1 or more from too
            few rows to tell is "within chance".

        Notes
        -----
        - The bins of a number or the score are the earlier deciles, the model's cuts, each
          sentinel, and missing values. If most rows have one value, the rest also get quartiles. A
          decile's edge lies between two observed values, so rounding noise moves no row, while the
          model's cuts are exact.
        - Each category of at least 2% has a bin, and so do new categories and missing values. Rarer
          categories are pooled by the rules that list them.
        - A date is binned by the model's cuts, or by the hour, weekday or month that it reads,
          whichever moved most.
        - A rule list's score is binned by the deciding rule.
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
        ``"debt / income"``. The mean is over up to 2,000 rows, under any `sample_weight`, and
        each step is drawn exactly at its cut.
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

        It always has the rules or bins, which can be sorted and searched, each column's
        importance, and a multiplicative model's relativities. Each argument adds more.

        Parameters
        ----------
        X : data frame, array or sparse matrix, optional
            Adds each rule's profile, and effect plots for up to 9 columns.
        y : array-like, optional
            Adds outcomes and scores with intervals, and calibration or residuals.

            Two classes also get KS, the calibration slope, gains, a decision curve, and a table of
            cut-offs. That gives approval and bad rates for a credit scorecard, and otherwise
            sensitivity, specificity and predictive values. Survival gets curves by risk group with
            numbers at risk, and calibration and the Brier score at the horizon.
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

        Notes
        -----
        AUC, Gini and concordance have DeLong's intervals, clustered by any `groups`. A bin's
        interval is relative to the largest bin of its column.

        The page omits any mean or outcome of fewer than 5 of the rows passed, and names a category
        that rare only if the model does. The model's own cuts, bounds and outcomes do come from the
        training rows.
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

            In PostgreSQL, SQLite and MySQL, the statement for a multiclass sum holds an OFFSET or
            LIMIT so that each value is computed once. A filter outside it then cannot use an index,
            so to score a few rows, name a view or common table expression that selects them.
        dialect : str, default "duckdb"
            "duckdb", "sqlite", "postgres", "mysql", "clickhouse" and "spark" are tested, "mysql" on
            MariaDB. SQLite needs its math and JSON functions, which are built in from version 3.38.
            Spark needs TIMESTAMP_NTZ, from version 3.4. ClickHouse cannot take a date cut before
            1900 or after 2261.

            Most of sqlglot's other dialects, such as "bigquery", "snowflake" and "trino", are
            written but have not been run. Their statement opens with a comment that says so;
            compare its results with `predict` before use. They count a trend, and the time between
            two dates, in whole seconds. BigQuery bars characters such as ``.`` and ``/`` from a
            result's name, so there ``survival_0.5`` is ``survival_0_5``.

            "oracle", "tsql", "fabric", "redshift" and "singlestore" are refused, because this SQL
            would be wrong there. So is the hour, weekday or month of a date with a zone in "hive"
            and "spark2".
        keep : str or list of str, optional
            Columns of the table to put first in the result, such as a key.
        columns : dict, optional
            The table's name for each of the model's columns, where they differ. Every name is
            quoted, so in PostgreSQL and Snowflake its case must match. Snowflake stores unquoted
            names in capitals, so there you may need ``table="DATA"`` and ``columns={"age":
            "AGE"}``.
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
