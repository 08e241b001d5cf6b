"""Fitted models: typed rules and weights, free of training state.

A term is a product of factors, and each factor is a function of one input. Curves and tables are
not separate types: `render.tables` finds them among the terms, so scoring, exports and intervals go
term by term. A model's `Family` holds its link, its outputs and the words for them.
"""

from rulemill.model.base import ClassWeights, Model
from rulemill.model.clipped import Clipped
from rulemill.model.conditions import Condition, conjoin
from rulemill.model.ensemble import RuleEnsemble
from rulemill.model.file import from_json, load
from rulemill.model.logarithm import Logarithm
from rulemill.model.rule_list import RuleList
from rulemill.model.scorecard import Scorecard
from rulemill.model.scoring import Scorer
from rulemill.model.survival import SurvivalEnsemble
from rulemill.model.terms import ListRule, Term
from rulemill.model.trend import Trend

__all__ = [
    "ClassWeights",
    "Clipped",
    "Condition",
    "ListRule",
    "Logarithm",
    "Model",
    "RuleEnsemble",
    "RuleList",
    "Scorecard",
    "Scorer",
    "SurvivalEnsemble",
    "Term",
    "Trend",
    "conjoin",
    "from_json",
    "load",
]
