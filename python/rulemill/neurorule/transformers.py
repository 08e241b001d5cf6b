"""NeuroRule's input coding, as scikit-learn transformers."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from rulemill._checks import check_integer, check_number
from rulemill.estimator import TableEstimator, with_parameters
from rulemill.model import Scorer, Term
from rulemill.neurorule.coding import input_bits
from rulemill.neurorule.cuts import CHIMERGE_START, MAX_BINS, MAX_CUTS, chimerge_cuts
from rulemill.table import Floats, Table, conform, read_table
from rulemill.training import read_training


class _TableTransformer(TransformerMixin, TableEstimator):
    """A transformer that takes the same inputs as the estimators."""

    def _remember(self, table: Table) -> None:
        self._columns, self._named = table.columns, table.named
        self.n_features_in_ = len(table.columns)
        self.__dict__.pop("feature_names_in_", None)
        if table.named:
            self.feature_names_in_ = np.array([column.name for column in table.columns], object)

    def _conform(self, X: Any) -> Table:
        check_is_fitted(self)
        return conform(X, self._columns, self._named)


@with_parameters
class ChiMerge(OneToOneFeatureMixin, _TableTransformer):
    """Cut each number or date column into bins whose classes differ (Kerber, 1992).

    Each distinct value starts as an interval, or each of 1,000 quantiles if there are more. The
    neighbours with the least chi-square are merged until every pair differs significantly.

    Parameters
    ----------
    level : float, default=0.95
        The confidence, between 0 and 1, that neighbouring bins differ. Lower keeps more bins.
    max_bins : int, default=32
        Merging goes on until a column has no more than this.
    categorical_features : list of str or int, optional
        Columns to treat as categories whatever they hold.

    Attributes
    ----------
    cuts_ : list of ndarray
        Each column's cuts, rising; none for a category. A cut is the largest value in its bin.
    """

    level: float = 0.95
    max_bins: int = MAX_BINS
    categorical_features: Any = None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        """Find the cuts of `X` for the classes `y`."""
        level = check_number("level", self.level, 0, 1, above=True)
        max_bins = check_integer("max_bins", self.max_bins, 2, CHIMERGE_START)
        data = read_training(
            X, y, task="classification", categorical_features=self.categorical_features
        )
        self.cuts_ = [
            chimerge_cuts(values, data.y, None, level, max_bins)
            if column.is_ordered
            else np.empty(0)
            for column, values in zip(data.table.columns, data.table.values, strict=True)
        ]
        self._remember(data.table)
        return self

    def transform(self, X: Any) -> Floats:
        """Return each value's bin, from 0. A category becomes its code, and NaN stays NaN."""
        table = self._conform(X)
        bins = [
            np.where(np.isnan(values), np.nan, cuts.searchsorted(values))
            if column.is_ordered
            else values
            for column, values, cuts in zip(table.columns, table.values, self.cuts_, strict=True)
        ]
        return np.column_stack(bins)


@with_parameters
class ThermometerEncoder(_TableTransformer):
    """Code a table as bits, as the published NeuroRule does.

    A number or date gets one bit, ``x > cut``, for each cut. A category gets one for each of its
    100 most common values, or one in all if it has two. Any missing values get a bit too,
    and in its other bits a missing number counts as the median.

    Parameters
    ----------
    max_cuts : int, default=7
        A column is cut in every gap between its values if this allows, or else at quantiles.
    chimerge_level : float, optional
        Cut with `ChiMerge` at this level instead. `fit` then needs `y`.
    categorical_features : list of str or int, optional
        Columns to treat as categories whatever they hold.

    Attributes
    ----------
    conditions_ : tuple of Condition
        What each bit tests.
    """

    max_cuts: int = MAX_CUTS
    chimerge_level: float | None = None
    categorical_features: Any = None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = self.chimerge_level is not None
        return tags

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the bits of `X`."""
        max_cuts = check_integer("max_cuts", self.max_cuts, 1, 10_000)
        if self.chimerge_level is None:
            table = read_table(X, self.categorical_features)
            self.conditions_ = tuple(
                bit for _, bit in input_bits(table, None, None, None, max_cuts)
            )
        else:
            level = check_number("chimerge_level", self.chimerge_level, 0, 1, above=True)
            data = read_training(
                X, y, task="classification", categorical_features=self.categorical_features
            )
            table = data.table
            self.conditions_ = tuple(
                bit for _, bit in input_bits(table, data.y, None, level, max_cuts)
            )
        self._remember(table)
        return self

    def transform(self, X: Any) -> Floats:
        """Return 0 or 1 for each row and bit."""
        table = self._conform(X)
        return Scorer(
            [Term((bit,)) for bit in self.conditions_], self._columns, self._named
        ).values(table)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Return each bit in words, with the columns renamed to `input_features` if given."""
        names = OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        renamed = {
            column: replace(column, name=name)
            for column, name in zip(self._columns, names, strict=True)
        }
        return np.array(
            [str(replace(bit, column=renamed[bit.column])) for bit in self.conditions_], object
        )
