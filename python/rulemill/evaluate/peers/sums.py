"""Peers that add up weighted rules: RuleFit, FIGS, SIRUS, FastRiskScore and MARS."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.base import clone
from sklearn.preprocessing import StandardScaler
from sklearn.utils.metaestimators import available_if

from rulemill.evaluate.peers.base import Peer
from rulemill.evaluate.rules import (
    Clause,
    Rule,
    Split,
    input_above,
    rule_of,
    rule_of_splits,
    rule_of_term,
)
from rulemill.model import Condition
from rulemill.table import Floats, conform


class _Sum(Peer):
    """One model, or with three or more classes one for each, which has the whole budget."""

    @abstractmethod
    def _probability(self, part: Any, matrix: Any) -> Floats: ...

    @abstractmethod
    def _rules_of(self, part: Any) -> Iterable[Rule]: ...

    def _learn(self, matrix: Any, y: NDArray[Any]) -> None:
        targets = [y]
        if not self.regression and len(self.classes_) > 2:
            targets = [(y == code).astype(int) for code in range(len(self.classes_))]
        self.parts_ = [clone(self.estimator).fit(matrix, target) for target in targets]

    def predict(self, X: Any) -> NDArray[Any]:
        """Return each row's most probable class, or its value."""
        if self.regression:
            return self.parts_[0].predict(self._encode(X))
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    @available_if(lambda self: not self.regression)
    def predict_proba(self, X: Any) -> Floats:
        """Return probabilities in the order of ``classes_``."""
        matrix = self._encode(X)
        shares = np.column_stack([self._probability(part, matrix) for part in self.parts_])
        if len(self.parts_) == 1:
            return np.hstack([1 - shares, shares])
        shares = shares.clip(min=1e-12)
        return shares / shares.sum(axis=1, keepdims=True)

    def rules(self) -> list[Rule]:
        """Return the distinct rules over all classes."""
        return list(dict.fromkeys(rule for part in self.parts_ for rule in self._rules_of(part)))


class RuleFit(_Sum):
    """imodels' RuleFit. Rules and linear terms with a weight count as rules."""

    def _probability(self, part: Any, matrix: Floats) -> Floats:
        # Its own predict_proba is sigmoid(2s - 1), which moves the decision away from s = 0.
        return expit(part._predict_continuous_output(matrix))

    def _rules_of(self, part: Any) -> Iterator[Rule]:
        for position in np.flatnonzero(part.coef[: len(self.inputs_)]):
            yield rule_of_term(self.inputs_[position])
        for rule in part.rules_without_feature_names_:
            tests = (text.split() for text in rule.rule.split(" and "))
            splits = (
                Split(int(name.removeprefix("X_")), operator.startswith(">"), float(cut))
                for name, operator, cut in tests
            )
            yield rule_of_splits(splits, self.inputs_)


class Figs(_Sum):
    """imodels' FIGS regressor. Each split adds one rule, the path to its upper side.

    Classes are fitted by least squares on 0 and 1, as its classifier does, and the sum is taken
    as the probability; the classifier would flatten that sum with a softmax.
    """

    def _probability(self, part: Any, matrix: Floats) -> Floats:
        return part.predict(matrix).clip(0.005, 0.995)

    def _rules_of(self, part: Any) -> Iterator[Rule]:
        stack: list[tuple[Any, tuple[Split, ...]]] = [(root, ()) for root in part.trees_]
        while stack:
            node, path = stack.pop()
            if node.left is not None:
                upper = Split(node.feature, True, node.threshold)
                yield rule_of_splits((*path, upper), self.inputs_)
                stack.append((node.left, (*path, upper._replace(above=False))))
                stack.append((node.right, (*path, upper)))


class Sirus(_Sum):
    """The Python port of SIRUS. It splits categories itself, so it is given them whole."""

    @property
    def _numbers(self) -> dict[str, Any]:
        return {term.label: term for term in self.inputs_ if not term.conditions}

    def _encode(self, X: Any) -> pd.DataFrame:
        table, numbers = conform(X, self.columns_, self.named_), self._numbers
        return pd.DataFrame(
            {
                column.name: np.nan_to_num(values, nan=numbers[column.name].factors[0].fill)
                if column.is_ordered
                else np.nan_to_num(values, nan=len(column.categories)).astype(int).astype(str)
                for column, values in zip(table.columns, table.values, strict=True)
            }
        )

    def _probability(self, part: Any, matrix: pd.DataFrame) -> Floats:
        return part.predict_proba(matrix)[:, 1]

    def _rules_of(self, part: Any) -> Iterator[Rule]:
        return (
            rule_of(map(self._condition, rule.conditions)) for rule in part.rules_ if rule.weight
        )

    def _condition(self, test: Any) -> Condition:
        column = self.columns_[test.feature]
        if test.op == "in":
            codes, missing = set(map(int, test.value)), len(column.categories)
            return Condition.among(column, codes - {missing}, missing in codes)
        cut = float(np.nextafter(test.value, -np.inf))  # x >= t is x > the float below t
        above = input_above(self._numbers[column.name], cut)
        return above if test.op == ">=" else ~above


class FastRiskScore(_Sum):
    """imodels' risk score, on inputs that are already 0 or 1. Each with points is a rule."""

    def _probability(self, part: Any, matrix: Floats) -> Floats:
        return part.predict_proba(matrix)[:, 1]

    def _rules_of(self, part: Any) -> Iterator[Rule]:
        return (rule_of_term(self.inputs_[at]) for at in np.flatnonzero(part.coef_))


class Mars(_Sum):
    """MARS by least squares, on 0 and 1 for classes. Each product of hinges counts as a rule."""

    def _learn(self, matrix: Floats, y: NDArray[Any]) -> None:
        # Unscaled, the hinges of a date would swamp all others in its least squares.
        self.scaler_ = StandardScaler().fit(matrix)
        super()._learn(self.scaler_.transform(matrix), y)

    def predict(self, X: Any) -> NDArray[Any]:
        """Return each row's most probable class, or its value."""
        if self.regression:
            return self.parts_[0].predict(self.scaler_.transform(self._encode(X)))
        return super().predict(X)

    def _probability(self, part: Any, matrix: Floats) -> Floats:
        return part.predict(self.scaler_.transform(matrix)).clip(0.005, 0.995)

    def _rules_of(self, part: Any) -> Iterator[Rule]:
        return filter(None, (frozenset(self._factors(basis)) for basis in part.basis_))

    def _factors(self, basis: Any) -> Iterator[Clause]:
        while basis is not None and (at := basis.variable_idx) is not None:
            term = self.inputs_[at]
            if basis.is_hinge_term and term.conditions:  # A hinge of 0 and 1 is a condition.
                yield from rule_of(
                    [term.conditions[0] if basis.is_right_hinge else ~term.conditions[0]]
                )
            elif basis.is_hinge_term:
                knot = float(self.scaler_.mean_[at] + self.scaler_.scale_[at] * basis.knot_val)
                yield Clause(term.label, "hinge >" if basis.is_right_hinge else "hinge <", knot)
            else:
                yield from rule_of_term(term)
            basis = basis.parent1
