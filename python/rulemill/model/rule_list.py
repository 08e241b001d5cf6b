"""Ordered rules, of which the first that holds decides."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from rulemill.model.base import Model, require
from rulemill.model.expression import Expr, Shared, call, choose
from rulemill.model.family import Classes
from rulemill.model.links import LINKS
from rulemill.model.lowering import lower_labels
from rulemill.model.program import Program, TermForm, named_outputs
from rulemill.model.terms import ListRule
from rulemill.table import Floats


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class RuleList(Model):
    """A classifier in which the first rule that a row meets gives its class.

    Attributes
    ----------
    terms : tuple of ListRule
        In the order in which they are tried.
    default : ListRule
        Decides the rows that meet none.
    decision_weights : tuple of float
        If there are any, a rule's class is the one whose share times its weight is largest.
        Otherwise it is the most probable.

    Notes
    -----
    A rule's probabilities are the class shares of the training rows that it decided. They are
    smoothed by one row of the average rule's shares, and rounded to about two digits.
    """

    classes: NDArray[Any]
    terms: tuple[ListRule, ...]
    default: ListRule
    decision_weights: tuple[Annotated[float, Meta(gt=0)], ...] = ()

    @property
    def rules(self) -> tuple[ListRule, ...]:
        return (*self.terms, self.default)

    @property
    def rule_names(self) -> list[str]:
        """The label of each of its `rules`, and a name for the default."""
        return [rule.label or "otherwise" for rule in self.rules]

    @cached_property
    def rule_classes(self) -> NDArray[Any]:
        """The class that each of its `rules` gives."""
        return self.classes[[rule.class_index for rule in self.rules]]

    @cached_property
    def family(self) -> Classes:
        """Classes, under the link that turns its `class_scores` into probabilities."""
        return Classes(self, self.classes, LINKS["logit" if len(self.classes) == 2 else "softmax"])

    def deciding_rule(self, X: Any) -> NDArray[np.int64]:
        """Return the position in `rules` of the rule that decides each row."""
        return self._scorer.first(X)

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the class of the rule that decides each row."""
        return self.rule_classes.take(self._scorer.first(X))

    def predict_proba(self, X: Any) -> Floats:
        """Return the class shares of the rule that decides each row, in the order of `classes`."""
        return np.array([rule.shares for rule in self.rules]).take(self._scorer.first(X), axis=0)

    def class_scores(self, X: Any) -> Floats:
        """Return the second class's log-odds, or the logarithm of each of more classes' shares."""
        logs = np.log(self.predict_proba(X).clip(1e-300))
        return np.diff(logs) if logs.shape[1] == 2 else logs

    def _deciding_at(self, threshold: float) -> Self:
        def decided(rule: ListRule) -> ListRule:
            given = int((rule.shares[self.positive] >= threshold) == self.positive)
            accuracy = rule.accuracy if given == rule.class_index else 1 - rule.accuracy
            return replace(rule, class_index=given, accuracy=accuracy)

        *terms, default = map(decided, self.rules)
        return replace(
            self, terms=tuple(terms), default=default, threshold=threshold, decision_weights=()
        )

    def term_importances(self) -> Floats:
        """Return the share of training rows that each rule decided."""
        return np.array([rule.support for rule in self.terms])

    def shown_outcome(self, term: Any) -> tuple[int, float]:
        """Return a rule's class, and the share of its training rows that had it."""
        return term.class_index, term.accuracy

    def check(self) -> None:
        super().check()
        n_classes = len(self.classes)
        require(not self.default.conditions, "the default rule has conditions")
        require(all(rule.conditions for rule in self.terms), "a rule has no conditions")
        for rule in self.rules:
            are_shares = len(rule.shares) == n_classes and abs(sum(rule.shares) - 1) < 1e-6
            require(are_shares, "a rule's class shares do not fit the classes")
            require(rule.class_index < n_classes, "a rule gives an unknown class")
        require(len(self.decision_weights) in (0, n_classes), "the decision weights do not fit")

    def _lower(self, inputs: Mapping[str, Expr], times: Any) -> Program:
        tests = [test for rule in self.terms if (test := rule.lower_test(inputs))]
        deciding = Shared("rule", choose(tests, [*range(len(self.rules))]))
        decides = [call("=", deciding, position) for position in range(len(tests))]
        labels, shares = lower_labels(self.rule_classes), (rule.shares for rule in self.rules)
        chosen = [choose(decides, list(own)) for own in (labels, *zip(*shares, strict=True))]
        outputs = named_outputs(self.classes, chosen, times)
        terms = [
            TermForm.of(rule, inputs, at, decides=label)
            for at, (rule, label) in enumerate(zip(self.rules, labels, strict=True))
        ]
        number = [("rule", deciding + 1)]
        return Program(
            outputs, "list", self.target, terms, [deciding], shares=number, columns=self.columns
        )
