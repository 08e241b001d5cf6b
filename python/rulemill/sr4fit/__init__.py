"""SR4-Fit: a weighted sum of rules, by an L0-penalised local search or as the paper has it."""

from rulemill.sr4fit.estimators import SR4FitClassifier, SR4FitRegressor

__all__ = ["SR4FitClassifier", "SR4FitRegressor"]
