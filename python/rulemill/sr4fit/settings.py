"""An estimator's parameters, checked once."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Literal

from rulemill._checks import check_choice, check_integer, check_number
from rulemill._core import CANDIDATES_PER_TERM, MOST_TERMS, MOST_VALUES, USUAL_CANDIDATES
from rulemill.guidance import PARAMETERS
from rulemill.limits import MAX_BUDGET, MAX_CANDIDATES
from rulemill.model.scorecard import CreditScale


@dataclass(frozen=True)
class Settings:
    """The values that fitting trusts. The kernels read them by name, and say what each means."""

    method: Literal["search", "supplied", "published", "refit"]
    rules: bool
    linear: bool
    grow: bool
    max_terms: int
    max_length: int | None
    max_conditions: int
    min_rows: int | None
    min_share: float
    r_max: int
    lam: float | None
    kappa: float
    stability: float
    polish: bool
    tol: float
    seed: int
    threads: int
    tuning: dict[str, float]
    max_points: int | None = None
    scale: CreditScale | None = None
    neutral_missing: bool = False
    keeps_range: bool = False
    chooses_link: bool = False
    horizon: float | None = None


def read_settings(estimator: Any) -> Settings:
    """Return an estimator's settings, or raise an error that names the parameter at fault."""
    check_choice("method", estimator.method, ("refined", "published"))
    check_choice("include", estimator.include, ("both", "rules", "linear"))
    check_choice("polish", estimator.polish, (True, False))
    published, rules = estimator.method == "published", estimator.include != "linear"
    if published and estimator.lam is None:
        raise ValueError("method='published' needs a penalty lam; as_published() sets one")
    if published and (estimator.monotone or estimator.required_rules):
        raise ValueError("monotone and required_rules need method='refined'")

    def budget(name: str) -> int:
        value = getattr(estimator, name)
        if value is None and published:
            return 2**31
        return check_integer(name, value, 1, MAX_BUDGET)

    is_by_length = estimator.max_terms is None and not published
    max_terms = MOST_TERMS if is_by_length else budget("max_terms")
    r_max = estimator.r_max
    if r_max is None:
        r_max = min(max(CANDIDATES_PER_TERM * max_terms, USUAL_CANDIDATES[0]), USUAL_CANDIDATES[1])
    is_share = isinstance(estimator.min_rows, Real) and not isinstance(estimator.min_rows, Integral)
    min_share = check_number("min_rows", estimator.min_rows, 0, 0.5, above=True) if is_share else 0
    settings = Settings(
        method="published" if published else "search" if estimator.forest is None else "supplied",
        rules=rules,
        linear=estimator.include != "rules",
        grow=rules and estimator.forest is None,
        max_terms=max_terms,
        max_length=MOST_VALUES if is_by_length else None,
        max_conditions=budget("max_conditions"),
        min_rows=None if min_share else estimator._min_rows(),
        min_share=min_share,
        r_max=check_integer("r_max", r_max, 1, MAX_CANDIDATES),
        lam=None if estimator.lam is None else check_number("lam", estimator.lam, 0),
        kappa=check_number("kappa", estimator.kappa, 1e-6, 1e6),
        stability=check_number("stability", estimator.stability, 0, 100),
        polish=bool(estimator.polish),
        tol=check_number("tol", estimator.tol, 0, 1, above=True),
        seed=estimator._seed(),
        threads=estimator._threads(),
        tuning=estimator._tuning,
    )
    if published:
        estimator._refuse_idle("in the published method", "stability", "polish", "min_rows")
        estimator._refuse_idle("in the published method", "no_interactions", *PARAMETERS)
        estimator._refuse_idle("in the published method", "start_from")
    else:
        estimator._refuse_idle("outside the published method", "tol")
    if estimator.forest is not None:
        estimator._refuse_idle("with another forest's rules", *PARAMETERS)
    if (published or estimator.forest is not None) and estimator.derived_features:
        why = "in the published method" if published else "with another forest's rules"
        estimator._refuse_idle(why, "derived_features")
    if not rules:
        estimator._refuse_idle("without rules", "forest", "r_max")
    return settings
