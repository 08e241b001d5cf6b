"""The printout, from which a person can recompute any prediction."""

import math
from collections.abc import Sequence

from rulemill.model import LinearTerm, Model, RuleEnsemble, RuleList, RuleTerm
from rulemill.render.labels import format_name, format_number

LOG_SCALE_DECIMALS = 3
TARGET_DIGITS = 4
WIDEST_ALIGNED = 64


def to_text(model: Model) -> str:
    """Return the whole model as text."""
    if isinstance(model, RuleList):
        lines = _list_lines(model)
    else:
        assert isinstance(model, RuleEnsemble)
        lines = _ensemble_lines(model)
    return "\n".join([*lines, *model.notes])


def score_name(model: RuleEnsemble) -> str:
    """Return what the sum of an ensemble's terms is."""
    target = format_name(model.target)
    if model.classes is None:
        per = f" per unit of {format_name(model.exposure)}" if model.exposure else ""
        return target if model.link == "identity" else f"log of expected {target}{per}"
    if model.link == "logit":
        return f"log-odds of {target} = {format_name(model.classes[1])}"
    if model.link == "softmax":
        return f"score of each {target} (probabilities are in proportion to exp(score))"
    return f"log-odds of each {target} against the rest (probabilities are scaled to sum to 1)"


def format_weights(model: RuleEnsemble) -> list[list[str]]:
    """Return the intercept's, then each term's, weights to a common precision in the score."""
    decimals = LOG_SCALE_DECIMALS
    if model.link == "identity":
        spread = math.hypot(*model.term_importances()) or abs(model.intercept[0])
        decimals = TARGET_DIGITS - 1 - _magnitude(spread)
    rows = [[_signed(weight, decimals) for weight in model.intercept]]
    for term in model.terms:
        # A weight per unit is multiplied by the column, and its rounding error with it.
        size = max(-term.low, term.high) if isinstance(term, LinearTerm) else 0
        extra = _magnitude(size) + 1 if size else 0
        rows.append([_signed(weight, decimals + extra) for weight in term.weights])
    return rows


def describe_term(term: RuleTerm | LinearTerm) -> str:
    """Return when a term's weight applies."""
    if isinstance(term, RuleTerm):
        return f"if {term.label}"
    held = f"held within {format_number(term.low)} to {format_number(term.high)}"
    fill = f"; {format_number(term.fill)} if missing"
    unit = (term.column.duration_unit or "unit").removesuffix("s")
    return f"per {unit} of {format_name(term.label)} ({held}{fill})"


def percent(share: float) -> str:
    """Return a share as a percentage that never rounds a few to none, or most to all."""
    text = f"{share:.0%}"
    if text == "0%" and share > 1e-12:
        return "<1%"
    return ">99%" if text == "100%" and share < 1 - 1e-12 else text


def _ensemble_lines(model: RuleEnsemble) -> list[str]:
    intercept, *weights = format_weights(model)
    rows = [
        [*cells, describe_term(term), _coverage(model, term)]
        for cells, term in zip(weights, model.terms, strict=True)
    ]
    if model.classes is None or model.link == "logit":
        start = f"{score_name(model)}: {intercept[0].removeprefix('+')}"
        return [f"{start}, plus" if rows else start, *_align(rows)]
    header = [*map(format_name, model.classes), "", ""]
    return [f"{score_name(model)}:", *_align([header, [*intercept, "to start", ""], *rows])]


def _coverage(model: RuleEnsemble, term: RuleTerm | LinearTerm) -> str:
    if isinstance(term, LinearTerm):
        return ""
    if model.classes is None:
        mean = format_number(float(f"{term.outcome[0]:.{TARGET_DIGITS}g}"))
        outcome = f"{'rate' if model.exposure else 'mean'} {mean}"
    else:
        shown = 1 if model.link == "logit" else term.outcome.index(max(term.outcome))
        outcome = f"{percent(term.outcome[shown])} {format_name(model.classes[shown])}"
    return f"{percent(term.support)} of rows, {outcome}"


def _list_lines(model: RuleList) -> list[str]:
    names = [format_name(label) for label in model.classes]
    rows = [
        [
            f"if {rule.label}" if rule.conditions else "otherwise" if model.terms else "always",
            names[rule.class_index],
            f"{percent(rule.support)} of rows, {percent(rule.accuracy)} right",
            *(f"{share:.{LOG_SCALE_DECIMALS}f}" for share in rule.shares),
        ]
        for rule in model.rules
    ]
    header = ["", "", "", *(f"p({name})" for name in names)]
    return [f"{format_name(model.target)}, by the first rule that holds:", *_align([header, *rows])]


def _align(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [min(max(map(len, cells)), WIDEST_ALIGNED) for cells in zip(*rows, strict=True)]
    return [("  " + "  ".join(map(str.ljust, row, widths))).rstrip() for row in rows]


def _magnitude(value: float) -> int:
    return math.floor(math.log10(value)) if 0 < value < math.inf else 0


def _signed(weight: float, decimals: int) -> str:
    rounded = round(weight, max(decimals, 0) if abs(weight) >= 1 else decimals)
    return f"{'-' if weight < 0 else '+'}{format_number(abs(rounded))}"
