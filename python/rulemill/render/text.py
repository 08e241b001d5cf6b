"""The printout, from which a person can recompute any prediction."""

import math
from collections.abc import Sequence

from rulemill.model import Model, RuleEnsemble, RuleList, Term
from rulemill.model.formatting import format_name, format_number, percent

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
    return "\n".join([*lines, *notes(model)])


def notes(model: Model) -> list[str]:
    """Return what a reader must know of how a model was fitted."""
    lines = []
    if model.class_weights is not None and model.classes is not None:
        how, pairs = (
            model.class_weights.how,
            zip(model.classes, model.class_weights.factors, strict=True),
        )
        listed = ", ".join(f"{format_name(label)} x {factor:.3g}" for label, factor in pairs)
        why = ", as the rare ones would be missed" if how == "partly balanced" else ""
        lines.append(
            f"Classes were {how} ({listed}){why}; shares and probabilities are under those weights."
        )
    for verb, sign in (("falls", 1), ("rises", -1)):
        if names := [name for name, way in getattr(model, "monotone", ()) if way == sign]:
            lines.append(f"The score never {verb} as these rise: {', '.join(names)}.")
    return [*lines, *model.notes]


def format_weights(model: RuleEnsemble) -> list[list[str]]:
    """Return the intercept's, then each term's, weights to a common precision in the score."""
    decimals = LOG_SCALE_DECIMALS
    if model.link_function.is_additive:
        spread = math.hypot(*model.term_importances()) or abs(model.intercept[0])
        decimals = TARGET_DIGITS - 1 - _magnitude(spread)
    rows = [[_signed(weight, decimals) for weight in model.intercept]]
    for term in model.terms:
        # A weight per unit is multiplied by the column, and its rounding error with it.
        size = max(map(abs, term.bounds), default=0)
        extra = _magnitude(size) + 1 if size else 0
        rows.append([_signed(weight, decimals + extra) for weight in term.weights])
    return rows


def _ensemble_lines(model: RuleEnsemble) -> list[str]:
    intercept, *weights = format_weights(model)
    rows = [
        [*cells, "".join(term.describe()), _coverage(model, term)]
        for cells, term in zip(weights, model.terms, strict=True)
    ]
    if model.classes is None or len(intercept) == 1:
        start = f"{model.score_name}: {intercept[0].removeprefix('+')}"
        return [f"{start}, plus" if rows else start, *_align(rows)]
    header = [*map(format_name, model.classes), "", ""]
    return [f"{model.score_name}:", *_align([header, [*intercept, "to start", ""], *rows])]


def _coverage(model: RuleEnsemble, term: Term) -> str:
    if not term.outcome:
        return ""
    shown, value = model.shown_outcome(term)
    if model.classes is None:
        mean = format_number(float(f"{value:.{TARGET_DIGITS}g}"))
        outcome = f"{'rate' if model.exposure else 'mean'} {mean}"
    else:
        outcome = f"{percent(value)} {format_name(model.classes[shown])}"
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
