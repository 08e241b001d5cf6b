"""One form for every learner's rules, so that they are all counted and compared alike."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from rulemill.model import Clipped, Condition, Model, Term, conjoin
from rulemill.sr4fit.forests.axes import Axis
from rulemill.sr4fit.forests.scikit import read_trees
from rulemill.table import Column


class Clause(NamedTuple):
    """One condition of a rule.

    Attributes
    ----------
    column : str
    operator : str
        Such as ``"<="`` or ``"in"``. A linear term is a rule of one ``"linear"`` clause.
    value : float, tuple or None
        A cut, or categories.
    missing : bool
        Whether it takes the missing values of a column that had some.
    """

    column: str
    operator: str
    value: Any = None
    missing: bool = False


Rule: TypeAlias = frozenset[Clause]


class Split(NamedTuple):
    """A test of one column of a peer's matrix, which is a term: one condition, or a number."""

    position: int
    above: bool
    cut: float


def read_rules(estimator: Any) -> list[Rule] | None:
    """Return a fitted estimator's rules, or None if it has none to read.

    The rules are rewritten on the table's columns, with one range or set for each. A range counts
    as two conditions, and a set or a linear term as one.

    Parameters
    ----------
    estimator : estimator
        One of rulemill's (its terms, without a list's default), or a scikit-learn decision tree
        (its leaves). Any other estimator can have a ``rules()`` method that returns, for each rule,
        a collection of `Clause` or of ``(column, operator, value)``. `compare` also finds such
        estimators inside pipelines and searches.

    Returns
    -------
    list of frozenset of Clause, or None
    """
    if isinstance(model := getattr(estimator, "model_", None), Model):
        return [rule_of_term(term) for term in model.terms]
    if isinstance(estimator, DecisionTreeClassifier | DecisionTreeRegressor):
        numbered = (f"x{position}" for position in range(estimator.n_features_in_))
        names = getattr(estimator, "feature_names_in_", numbered)
        inputs = [
            Term((Clipped(Column(name, "number"), -math.inf, math.inf, 0.0),)) for name in names
        ]
        return leaf_rules(estimator, inputs)
    rules = estimator.rules() if callable(getattr(estimator, "rules", None)) else None
    if rules is None:
        return None
    return [frozenset(Clause(*clause) for clause in rule) for rule in rules]


def count_values(estimator: Any, rules: Sequence[Rule]) -> int:
    """Return the length of a printout: its weights, cuts, category names and bounds."""
    values = (clause.value for rule in rules for clause in rule if clause.value is not None)
    listed = sum(len(value) if isinstance(value, tuple) else 1 for value in values)
    terms = model.terms if isinstance(model := getattr(estimator, "model_", None), Model) else ()
    return len(rules) + listed + sum(len(term.bounds or ()) for term in terms)


def rule_of(conditions: Iterable[Condition]) -> Rule:
    """Return a conjunction with at most one range or set for each column."""
    return frozenset(
        Clause(part.column.name, part.operator, part.value, part.missing and part.column.has_gaps)
        for part in conjoin(conditions) or ()
    )


def rule_of_term(term: Term) -> Rule:
    """Return the rule that stands for a weight on a term."""
    return rule_of(term.conditions) or frozenset([Clause(term.label, term.kind)])


def rule_of_splits(splits: Iterable[Split], inputs: Sequence[Term]) -> Rule:
    """Return tests of a peer's matrix as a rule on the table's own columns."""
    sides = ((input_above(inputs[position], cut), above) for position, above, cut in splits)
    return rule_of(condition if above else ~condition for condition, above in sides)


def input_above(term: Any, cut: float) -> Condition:
    """Return what it says of the table that a column of a peer's matrix is above a cut."""
    if term.conditions:
        return term.conditions[0]
    (number,) = term.factors
    return Condition(number.column, ">", float(cut), False).with_gaps_as(number.fill)


def leaf_rules(fitted: Any, inputs: Sequence[Term]) -> list[Rule]:
    """Return the rule of each leaf of a scikit-learn tree. A lone root has none."""
    (tree,) = read_trees(fitted, [_InputAxis(term.columns[0], term) for term in inputs])
    return [rule_of(rule) for node, rule in tree.rules(len(tree.left)) if tree.left[node] < 0]


@dataclass(frozen=True, eq=False)
class _InputAxis(Axis):
    term: Term

    def at_most(self, cut: float, missing: bool) -> Condition | bool:
        if math.isinf(cut):  # a split of the missing values from the rest
            return Condition(self.column, "is present", None, False)
        return ~input_above(self.term, float(np.float32(cut)))  # the tree's own, shorter number
