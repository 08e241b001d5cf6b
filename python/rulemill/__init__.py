"""Turn a table into a handful of rules that a person can read, check and deploy."""

from typing import TYPE_CHECKING, Any

from rulemill._lazy import import_name

if TYPE_CHECKING:
    from rulemill.batch import fit_many as fit_many
    from rulemill.model import RuleEnsemble as RuleEnsemble
    from rulemill.model import RuleList as RuleList
    from rulemill.model import from_json as from_json
    from rulemill.model import load as load
    from rulemill.neurorule import NeuroRuleClassifier as NeuroRuleClassifier
    from rulemill.sr4fit import ScorecardClassifier as ScorecardClassifier
    from rulemill.sr4fit import SR4FitClassifier as SR4FitClassifier
    from rulemill.sr4fit import SR4FitRegressor as SR4FitRegressor
    from rulemill.sr4fit import SR4FitSurvival as SR4FitSurvival
    from rulemill.stream import Stream as Stream

# Names load on first use, so that scoring a saved model never imports scikit-learn or pandas.
_HOMES = {
    "NeuroRuleClassifier": "neurorule",
    "RuleEnsemble": "model",
    "RuleList": "model",
    "SR4FitClassifier": "sr4fit",
    "SR4FitRegressor": "sr4fit",
    "SR4FitSurvival": "sr4fit",
    "ScorecardClassifier": "sr4fit",
    "Stream": "stream",
    "fit_many": "batch",
    "from_json": "model",
    "load": "model",
}

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    return import_name(__name__, _HOMES | {"__version__": "_core"}, name)


def __dir__() -> list[str]:
    return __all__
