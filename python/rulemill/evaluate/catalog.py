"""The models that can be asked for by name."""

from collections.abc import Callable
from functools import partial
from typing import Any

from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import (
    HuberRegressor,
    LogisticRegression,
    QuantileRegressor,
    RidgeCV,
    TweedieRegressor,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import rulemill
from rulemill._extras import import_extra
from rulemill.evaluate.datasets import Dataset, Task
from rulemill.evaluate.peers import C45, FastRiskScore, Figs, Mars, Plain, Ripper, RuleFit, Sirus
from rulemill.evaluate.peers.base import UnderLoss
from rulemill.evaluate.peers.coding import decile_bits

BUDGET = 20
"""The most rules that a peer may keep."""


def make_model(name: str, task: Task, **settings: Any) -> Any:
    """Return an unfitted model by name, or None if it cannot do the task.

    Parameters
    ----------
    name : str
        One of these. None is tuned to a table.

        - "sr4fit" and "neurorule" are rulemill's defaults, and "sr4fit-published" and
          "neurorule-published" their `as_published`. Every term counts as a rule.
        - "tree" is scikit-learn's, with up to 20 leaves of 5 rows or more, which count as rules.
        - "forest" has scikit-learn's defaults. "svm" has an RBF kernel, with inputs and target
          standardised. "linear" is logistic or ridge regression, standardised.
        - "xgboost" has 100 trees of depth 4, at a rate of 0.1. "ebm" is InterpretML's explainable
          boosting machine, with one bag.
        - "rulefit" is imodels' RuleFit, with up to 20 rules and linear terms that have a weight.
        - "figs" is imodels' FIGS, with up to 20 splits, which count as rules.
        - "sirus" is the Python port, with 20 rules from 2,000 trees. Those with a weight count.
        - "fastrisk" is imodels' FastRiskScore, with up to 10 conditions on deciles. Those with
          points count. Its first fit compiles for minutes.
        - "mars" is mars-earth, with up to 20 products of two hinges, fitted by least squares. It is
          pure Python, and slow.
        - "c45" is imodels' C4.5, whose leaves count as rules. imodels does not prune it, so C4.5's
          error-based pruning is applied, without subtree raising.
        - "ripper" is wittgenstein's RIPPER, on numbers cut at their deciles. Like NeuroRule's, its
          default rule does not count.
    task : {"binary", "multiclass", "regression"}
    **settings
        Parameters of the library's own estimator, such as RuleFit's ``max_rules`` and ``cv``.

    Returns
    -------
    estimator or None
        It takes frames with text, dates and missing values.

    Notes
    -----
    These adjustments keep a comparison fair:

    - The other libraries' learners get one-hot categories, and medians for missing values, learnt
      from the training rows. SIRUS gets categories whole. ``evaluate.peers.Plain(estimator)`` does
      the same for your own estimator.
    - With three or more classes, the weighted sums of rules fit each class against the rest, and
      each class has the whole budget. RIPPER learns the rarest class first.
    - imodels distorts its probabilities, so RuleFit is scored by the sigmoid of its log-odds, and
      FIGS by its raw sum.
    """
    if name not in _MAKERS:
        raise ValueError(f"there is no model named {name!r}; choose from {', '.join(MODELS)}")
    regression = task == "regression"
    if regression and name in ("neurorule", "neurorule-published", "c45", "ripper", "fastrisk"):
        return None
    return _MAKERS[name](regression, settings)


def model_for(name: str, dataset: Dataset) -> Any:
    """Return `make_model`'s for a table, under the table's own loss, or None if it has no such."""
    if dataset.kind == dataset.task != "survival" or name not in _MAKERS:
        return make_model(name, dataset.task, **(dataset.settings if name == "sr4fit" else {}))
    if name == "sr4fit":
        kind = rulemill.SR4FitSurvival if dataset.task == "survival" else rulemill.SR4FitRegressor
        return kind(**dataset.settings)
    peer = _under_loss(name, dataset.kind, dataset.estimand)
    return None if peer is None else UnderLoss(peer, exposure=dataset.settings.get("exposure"))


def _under_loss(name: str, loss: str, estimand: Any) -> Any:
    power, level = getattr(estimand, "power", None), getattr(estimand, "level", None)
    if name == "xgboost":
        objectives = {"survival": "survival:cox", "huber": "reg:absoluteerror"}
        objectives |= {"quantile": "reg:quantileerror"}
        by_power = {1: "count:poisson", 2: "reg:gamma"}.get(power or 0, "reg:tweedie")
        own: dict[str, Any] = {"objective": objectives.get(loss, by_power)}
        own |= {"quantile_alpha": level} if loss == "quantile" else {}
        own |= {"tweedie_variance_power": power} if own["objective"] == "reg:tweedie" else {}
        return _xgboost(True, own).estimator
    if name in ("tree", "forest") and power is not None:
        return _MAKERS[name](True, {"criterion": "poisson", "min_samples_leaf": 100}).estimator
    if name != "linear":
        return None
    if loss == "survival":
        cox = {"booster": "gblinear", "objective": "survival:cox", "updater": "coord_descent"}
        fit = import_extra("xgboost", "bench").XGBRegressor(**cox, reg_lambda=1e-3, n_jobs=1)
    elif power is not None:
        fit = TweedieRegressor(power=power, link="log", alpha=1e-3, solver="newton-cholesky")
    else:
        fit = HuberRegressor() if loss == "huber" else QuantileRegressor(quantile=level, alpha=0)
    return make_pipeline(StandardScaler(), fit)


def _ours(classifier: str, published: bool, regression: bool, settings: dict[str, Any]) -> Any:
    kind = getattr(rulemill, "SR4FitRegressor" if regression else classifier)
    return (kind.as_published if published else kind)(**{"n_jobs": 1, **settings})


def _tree(regression: bool, settings: dict[str, Any]) -> Any:
    kind = DecisionTreeRegressor if regression else DecisionTreeClassifier
    tree = kind(**{"max_leaf_nodes": BUDGET, "min_samples_leaf": 5, **settings})
    return Plain(tree, regression=regression)


def _forest(regression: bool, settings: dict[str, Any]) -> Any:
    kind = RandomForestRegressor if regression else RandomForestClassifier
    return Plain(kind(**settings), regression=regression)


def _svm(regression: bool, settings: dict[str, Any]) -> Any:
    if not regression:
        return Plain(make_pipeline(StandardScaler(), SVC(**settings)))
    # SVR's default margin and penalty suit a target of unit variance.
    svr = TransformedTargetRegressor(SVR(**settings), transformer=StandardScaler())
    return Plain(make_pipeline(StandardScaler(), svr), regression=True)


def _linear(regression: bool, settings: dict[str, Any]) -> Any:
    fit = RidgeCV() if regression else LogisticRegression(max_iter=1000)
    return Plain(make_pipeline(StandardScaler(), fit.set_params(**settings)), regression=regression)


def _xgboost(regression: bool, settings: dict[str, Any]) -> Any:
    xgboost = import_extra("xgboost", "bench")
    kind = xgboost.XGBRegressor if regression else xgboost.XGBClassifier
    # Its own defaults, depth 6 at rate 0.3, overfit small tables.
    gentler = {"max_depth": 4, "learning_rate": 0.1, "n_jobs": 1}
    return Plain(kind(**{**gentler, **settings}), regression=regression)


def _rulefit(regression: bool, settings: dict[str, Any]) -> Any:
    imodels = import_extra("imodels", "bench")
    kind = imodels.RuleFitRegressor if regression else imodels.RuleFitClassifier
    return RuleFit(kind(**{"max_rules": BUDGET, **settings}), regression=regression)


def _figs(regression: bool, settings: dict[str, Any]) -> Any:
    figs = import_extra("imodels", "bench").FIGSRegressor(**{"max_rules": BUDGET, **settings})
    return Figs(figs, regression=regression)


def _sirus(regression: bool, settings: dict[str, Any]) -> Any:
    sirus = import_extra("sirus", "bench")
    kind = sirus.SirusRegressor if regression else sirus.SirusClassifier
    fit = kind(**{"num_rules": BUDGET, "num_trees": 2000, **settings})
    return Sirus(fit, regression=regression)


def _fastrisk(regression: bool, settings: dict[str, Any]) -> Any:
    import_extra("numba", "bench")
    kind = import_extra("imodels", "bench").FastRiskScoreClassifier
    return FastRiskScore(kind(**{"k": 10, **settings}, binarize=False), coding=decile_bits)


def _mars(regression: bool, settings: dict[str, Any]) -> Any:
    # Its terms count the intercept, and come before pruning.
    usual = {"max_degree": 2, "max_terms": BUDGET + 1, "minspan_alpha": 0.05, "endspan_alpha": 0.05}
    return Mars(import_extra("pymars", "bench").Earth(**usual | settings), regression=regression)


def _ebm(regression: bool, settings: dict[str, Any]) -> Any:
    glassbox = import_extra("interpret.glassbox", "bench")
    kind = getattr(glassbox, "ExplainableBoosting" + ("Regressor" if regression else "Classifier"))
    # Its own default of 14 bags takes 14 times as long.
    return Plain(kind(**{"outer_bags": 1, "n_jobs": 1, **settings}), regression=regression)


def _c45(regression: bool, settings: dict[str, Any]) -> Any:
    return C45(import_extra("imodels", "bench").C45TreeClassifier(**settings))


def _ripper(regression: bool, settings: dict[str, Any]) -> Any:
    return Ripper(import_extra("wittgenstein", "bench").RIPPER(**settings), coding=decile_bits)


_MAKERS: dict[str, Callable[[bool, dict[str, Any]], Any]] = {
    "sr4fit": partial(_ours, "SR4FitClassifier", False),
    "sr4fit-published": partial(_ours, "SR4FitClassifier", True),
    "neurorule": partial(_ours, "NeuroRuleClassifier", False),
    "neurorule-published": partial(_ours, "NeuroRuleClassifier", True),
    "tree": _tree,
    "forest": _forest,
    "svm": _svm,
    "linear": _linear,
    "xgboost": _xgboost,
    "rulefit": _rulefit,
    "figs": _figs,
    "sirus": _sirus,
    "fastrisk": _fastrisk,
    "mars": _mars,
    "ebm": _ebm,
    "c45": _c45,
    "ripper": _ripper,
}

MODELS = tuple(_MAKERS)
"""The names that `make_model` knows."""
