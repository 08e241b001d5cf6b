"""Compare rule learners on your own tables."""

from rulemill.evaluate.catalog import MODELS, make_model
from rulemill.evaluate.comparison import compare
from rulemill.evaluate.datasets import Dataset, read_file, read_folder
from rulemill.evaluate.measures import cuts_to_deciles, dice, predictivity, size_measures
from rulemill.evaluate.page import write_page
from rulemill.evaluate.plots import plot_pareto, plot_trials, plot_violins
from rulemill.evaluate.rules import Clause, read_rules
from rulemill.evaluate.significance import corrected_t_test, friedman, paired_tests
from rulemill.evaluate.splits import Halves, Holdout
from rulemill.evaluate.summary import Weights, summarize
from rulemill.measures.metrics import classification_measures, regression_measures

__all__ = [
    "MODELS",
    "Clause",
    "Dataset",
    "Halves",
    "Holdout",
    "Weights",
    "classification_measures",
    "compare",
    "corrected_t_test",
    "cuts_to_deciles",
    "dice",
    "friedman",
    "make_model",
    "paired_tests",
    "plot_pareto",
    "plot_trials",
    "plot_violins",
    "predictivity",
    "read_file",
    "read_folder",
    "read_rules",
    "regression_measures",
    "size_measures",
    "summarize",
    "write_page",
]
