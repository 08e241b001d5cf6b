"""The printout, from which a person can recompute any prediction."""

import math
from collections.abc import Sequence
from functools import singledispatch
from typing import Any

from rulemill.model import Model, RuleEnsemble, RuleList, Scorecard, SurvivalEnsemble, Term
from rulemill.model.formatting import format_amount, format_name, format_number, percent
from rulemill.render.cards import (
    card_title,
    risk_entries,
    risk_name,
    scale_note,
    threshold_in_points,
    with_zero_bins,
)
from rulemill.render.columns import Row, lay_across, lay_out, wrap
from rulemill.render.lists import NamedLists
from rulemill.render.weights import TARGET_DIGITS, format_share, format_weights


def to_text(model: Model, statistics: bool) -> str:
    """Return the whole model as text, with or without each rule's support and outcome."""
    lists = NamedLists(model)
    lines = _lines(model, lists, statistics)
    below = [line for text in (*lists.paragraphs(), *notes(model)) for line in wrap(text)]
    return "\n".join([*lines, *[""] * bool(below and model.terms), *below])


@singledispatch
def _lines(model: Model, lists: NamedLists, statistics: bool) -> list[str]:
    raise NotImplementedError


def printed_weights(model: Any) -> list[str]:
    """Return what each term does: its weights, factor or points, or a list rule's class."""
    if isinstance(model, RuleList):
        return [format_name(model.classes[rule.class_index]) for rule in model.terms]
    return [", ".join(text or "0" for text in row) for row in format_weights(model)[1:]]


def notes(model: Model) -> list[str]:
    """Return what a reader must know besides the terms."""
    lines = [] if model.terms else ["No rule was found that holds up beyond chance."]
    if (floor := getattr(model, "floor", None)) is not None:
        lines.append(f"A prediction is never below {format_amount(floor)}.")
    if (top := getattr(model, "ceiling", None)) is not None:
        lines.append(f"A prediction is never above {format_amount(top)}.")
    lines += _own_notes(model) + _threshold_notes(model) + _code_notes(model)
    if weights := getattr(model, "decision_weights", ()):
        lines.append(_decision_note(model, weights))
    if model.class_weights is not None:
        how, listed = model.class_weights.how, _by_class(model, model.class_weights.factors)
        lines.append(
            f"Classes were {how} ({listed}); shares and probabilities are under those weights."
        )
    what = risk_name(model) if isinstance(model, Scorecard) else "score"
    for verb, sign in (("falls", 1), ("rises", -1)):
        if names := [name for name, way in getattr(model, "monotone", ()) if way == sign]:
            lines.append(
                f"The {what} never {verb} as these rise: {', '.join(map(format_name, names))}."
            )
    return [*lines, *model.notes]


@singledispatch
def _own_notes(model: Model) -> list[str]:
    return []


@_own_notes.register
def _scale_notes(card: Scorecard) -> list[str]:
    return [scale_note(card)]


@_own_notes.register
def _baseline_notes(model: SurvivalEnsemble) -> list[str]:
    knots = (f"{format_amount(it)} at {format_amount(time)}" for time, it in model.baseline)
    return [
        f"Survival is exp(-H x hazard ratio). By {format_name(model.target)}, H is "
        f"{'; '.join(knots)}; and straight between those."
    ]


def _threshold_notes(model: Any) -> list[str]:
    if model.threshold is None:
        return []
    label, least = format_name(model.classes[model.positive]), format_number(model.threshold)
    totals = f": at {threshold_in_points(model)}" if hasattr(model, "points") else ""
    return [f"The threshold is {least}, so {label} is predicted from that probability up{totals}."]


def _code_notes(model: Model) -> list[str]:
    sharing: dict[tuple[float, ...], list[str]] = {}
    for column in model.used_columns:
        sharing.setdefault(column.special, []).append(format_name(column.name))
    listed = [
        f"{', '.join(map(format_number, codes))} in {', '.join(names)}"
        for codes, names in sharing.items()
        if codes
    ]
    note = f"Codes, not amounts: {'; '.join(listed)}."
    return [f"{note} They count as missing, and meet a range only if it says so."] * bool(listed)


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


def with_offset(model: RuleEnsemble, start: str) -> str:
    """Return the first number, and what any offset does to it."""
    if model.offset is None:
        return start
    name = format_name(model.offset)
    is_product = model.link_function.is_multiplicative
    return f"{start}, times exp({name})" if is_product else f"{start}, plus {name}"


@_lines.register
def _ensemble_lines(model: RuleEnsemble, lists: NamedLists, statistics: bool) -> list[str]:
    starts, *weights = format_weights(model)

    def row(at: int) -> Row:
        term = model.terms[at]
        return Row(lists.shorten(term.describe()), weights[at], _coverage(model, term) * statistics)

    order = model.printed_order()
    own = [row(at) for at in order if len(model.terms[at].columns) == 1]
    joint = [row(at) for at in order if len(model.terms[at].columns) > 1]
    if model.classes is not None and len(starts) > 1:
        headings = [*map(format_name, model.classes)]
        return [
            *wrap(f"{model.score_name}:"),
            *lay_out([[Row("to start", starts), *own], joint], headings),
        ]
    start = f"{start_name(model)}: {with_offset(model, starts[0].lstrip('+x'))}"
    joined = "times" if model.link_function.is_multiplicative else "plus"
    return [*wrap(f"{start}, {joined}" if model.terms else start), *lay_out([own, joint])]


def _coverage(model: RuleEnsemble, term: Term) -> str:
    if not term.outcome:
        return (
            ""
            if not term.has_support
            else f"{percent(term.support)} of {model.support_unit} in range"
        )
    shown, value = model.shown_outcome(term)
    if model.link_function.is_relative:
        events = f"{term.outcome[1]:,.0f} event{'s' * (term.outcome[1] != 1)}"
        outcome = (
            events if math.isnan(value) else f"{events}, {percent(value)} {model.outcome_name}"
        )
    elif model.classes is None:
        mean = format_amount(float(f"{value:.{TARGET_DIGITS}g}"))
        outcome = f"{model.outcome_name} {mean}"
    else:
        label = format_name(model.classes[shown])
        outcome = f"{percent(value)} {'are ' * label[0].isdigit()}{label}"
    return f"{percent(term.support)} of {model.support_unit}, {outcome}"


@_lines.register
def _card_lines(card: Scorecard, lists: NamedLists, statistics: bool) -> list[str]:
    (base,), *points = format_weights(card)

    def row(at: int | str) -> Row:
        if isinstance(at, str):
            return Row(at, ["+0"])
        term = card.terms[at]
        return Row(lists.shorten(term.describe()), points[at], _coverage(card, term) * statistics)

    order = card.printed_order()
    own = [at for at in order if len(card.terms[at].columns) == 1]
    blocks = [list(map(row, it)) for it in (with_zero_bins(card, own), order[len(own) :])]
    title = f"{card_title(card)}: {base}{', plus each line that holds' * bool(order)}"
    table = lay_across(("points", risk_name(card)), risk_entries(card)) if statistics else []
    return [*wrap(title), *lay_out(blocks), *table]


@_lines.register
def _list_lines(model: RuleList, lists: NamedLists, statistics: bool) -> list[str]:
    names = [format_name(label) for label in model.classes]
    last = "otherwise" if model.terms else "always"
    rows = [
        Row(
            f"if {lists.shorten(rule.label)}" if rule.conditions else last,
            [names[rule.class_index], *map(format_share, rule.shares)],
            f"{percent(rule.support)} of rows, {percent(rule.accuracy)} right" * statistics,
        )
        for rule in model.rules
    ]
    title = f"{format_name(model.target)}, by the first rule that holds:"
    return [*wrap(title), *lay_out([rows], ["then", *(f"p({name})" for name in names)])]
