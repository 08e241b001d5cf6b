"""The printout, from which a person can recompute any prediction."""

import math
from collections.abc import Sequence

from rulemill.model import Model, RuleEnsemble, RuleList, Term
from rulemill.model.formatting import format_name, format_number, percent
from rulemill.model.links import MOST_EXPONENT
from rulemill.render.lists import NamedLists

LOG_SCALE_DECIMALS = 3
TARGET_DIGITS = 4
WIDEST_ALIGNED = 64


def to_text(model: Model, statistics: bool) -> str:
    """Return the whole model as text, with or without each rule's support and outcome."""
    lists = NamedLists(model)
    if isinstance(model, RuleList):
        lines = _list_lines(model, lists, statistics)
    else:
        assert isinstance(model, RuleEnsemble)
        lines = _ensemble_lines(model, lists, statistics)
    return "\n".join([*lines, *lists.lines(), *notes(model)])


def notes(model: Model) -> list[str]:
    """Return what a reader must know besides the terms."""
    lines = [] if model.terms else ["No rule was found that holds up beyond chance."]
    if (floor := getattr(model, "floor", None)) is not None:
        lines.append(f"A prediction below {format_number(floor)} counts as {format_number(floor)}.")
    if (top := getattr(model, "ceiling", None)) is not None:
        lines.append(f"A prediction above {format_number(top)} counts as {format_number(top)}.")
    if weights := getattr(model, "decision_weights", ()):
        lines.append(_decision_note(model, weights))
    if model.class_weights is not None:
        how, listed = model.class_weights.how, _by_class(model, model.class_weights.factors)
        lines.append(
            f"Classes were {how} ({listed}); shares and probabilities are under those weights."
        )
    for verb, sign in (("falls", 1), ("rises", -1)):
        if names := [name for name, way in getattr(model, "monotone", ()) if way == sign]:
            lines.append(f"The score never {verb} as these rise: {', '.join(names)}.")
    return [*lines, *model.notes]


def _decision_note(model: Model, weights: Sequence[float]) -> str:
    assert model.classes is not None
    start = "So that rare classes are not missed, a rule gives"
    if len(weights) > 2:
        return f"{start} the largest of these probabilities: {_by_class(model, weights)}."
    label, threshold = model.classes[weights.index(max(weights))], min(weights) / sum(weights)
    return f"{start} {format_name(label)} where its probability is above {threshold:.3g}."


def _by_class(model: Model, factors: Sequence[float]) -> str:
    assert model.classes is not None
    pairs = zip(model.classes, factors, strict=True)
    return ", ".join(f"{format_name(label)} x {factor:.3g}" for label, factor in pairs)


def start_name(model: RuleEnsemble) -> str:
    """Return what the printed weights make up: the score or, if they are factors, the mean."""
    is_product = model.link_function.is_multiplicative
    return model.score_name.removeprefix("log of ") if is_product else model.score_name


def format_weights(model: RuleEnsemble) -> list[list[str]]:
    """Return the start, then each term's weights or factors, to a common precision in the score."""
    decimals = LOG_SCALE_DECIMALS
    if model.link_function.is_additive:
        spread = math.hypot(*model.term_importances()) or abs(model.intercept[0])
        decimals = TARGET_DIGITS - 1 - _magnitude(spread)
    spell = _factor if model.link_function.is_multiplicative else _signed
    starts = [
        start + sum(term.printed_scale[0] * term.weights[at] for term in model.terms)
        for at, start in enumerate(model.intercept)
    ]
    rows = [[spell(start, decimals) for start in starts]]
    for term in model.terms:
        # A slope's weight is multiplied by its steps, and its rounding error with it.
        step = term.printed_scale[1]
        extra = _magnitude(term.bounds[1] / step - term.bounds[0] / step) + 1 if term.bounds else 0
        rows.append([spell(weight * step, decimals + extra) for weight in term.weights])
    return rows


def _ensemble_lines(model: RuleEnsemble, lists: NamedLists, statistics: bool) -> list[str]:
    intercept, *weights = format_weights(model)
    rows = [
        [*cells, lists.shorten("".join(term.describe())), _coverage(model, term) * statistics]
        for cells, term in zip(weights, model.terms, strict=True)
    ]
    if model.classes is None or len(intercept) == 1:
        start = f"{start_name(model)}: {intercept[0].lstrip('+x')}"
        joined = "times" if model.link_function.is_multiplicative else "plus"
        return [f"{start}, {joined}" if rows else start, *_align(rows)]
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


def _list_lines(model: RuleList, lists: NamedLists, statistics: bool) -> list[str]:
    names = [format_name(label) for label in model.classes]
    last = "otherwise" if model.terms else "always"
    rows = [
        [
            f"if {lists.shorten(rule.label)}" if rule.conditions else last,
            names[rule.class_index],
            f"{percent(rule.support)} of rows, {percent(rule.accuracy)} right" * statistics,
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


def _factor(weight: float, decimals: int) -> str:
    return "x" + format_number(float(f"{math.exp(min(weight, MOST_EXPONENT)):.{decimals + 1}g}"))
