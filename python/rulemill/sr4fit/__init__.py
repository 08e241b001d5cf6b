"""SR4-Fit: a weighted sum of rules, by an L0-penalised local search or as the paper has it."""

from rulemill.sr4fit.estimators import SR4FitClassifier, SR4FitRegressor
from rulemill.sr4fit.scorecard import ScorecardClassifier
from rulemill.sr4fit.survival import SR4FitSurvival

__all__ = ["SR4FitClassifier", "SR4FitRegressor", "SR4FitSurvival", "ScorecardClassifier"]
