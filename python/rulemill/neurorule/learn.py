"""One fit: code the table, run the Rust kernel, and type what it returns."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from rulemill import _core
from rulemill.model import Condition, ListRule, RuleList, Scorer, Term
from rulemill.model.formatting import percent
from rulemill.neurorule.coding import bit_of, input_bits, to_conditions
from rulemill.neurorule.cuts import MAX_BINS, MAX_CUTS, chimerge_cuts
from rulemill.neurorule.imbalance import decision_weights
from rulemill.neurorule.network import HiddenUnit, Network, PruningStep, UnitRule
from rulemill.table import Floats
from rulemill.table.cuts import round_dates, roundest_cut
from rulemill.training import Training

Progress: TypeAlias = Callable[[float], Any] | None
Rows: TypeAlias = tuple[NDArray[np.uintp], Floats, int]
"""The labels, the weights and the number of classes."""


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The estimator's parameters, checked. The kernel reads them by name."""

    n_hidden: int | None
    n_starts: int
    seed: int
    weight_decay: tuple[float, float] | None
    condition_cost: float
    chimerge_level: float | None
    accuracy_floor: float | None
    refine: bool
    layered: bool
    max_values: int | None
    max_terms: int | None
    max_conditions: int | None
    min_rows: int | None
    threads: int
    tuning: dict[str, float]
    favours_rare: bool


class Learned(NamedTuple):
    """The rules, the network behind them, and the share of training weight on which they agree."""

    model: RuleList
    network: Network
    path: tuple[PruningStep, ...]
    fidelity: float
    refined: bool


def learn(training: Training, settings: Settings, progress: Progress) -> Learned:
    """Fit a network and its rules. `progress` is told each further share of the work done."""
    assert training.classes is not None
    table = training.table
    weights = np.ones(table.n_rows) if training.weights is None else _effective(training.weights)
    rows = training.y.astype(np.uintp), weights, len(training.classes)
    method = _by_default if settings.accuracy_floor is None else _as_published
    found, inputs = method(training, rows, settings, progress)

    rules = [to_conditions(literals, inputs, training.inputs) for literals, _ in found["rules"]]
    labels = [*(label for _, label in found["rules"]), found["default"]]
    deciding = Scorer(list(map(Term, rules)), table.columns, table.named).first(table)
    shape = len(labels), len(training.classes)
    cells = np.bincount(deciding * shape[1] + training.y, weights, math.prod(shape))
    counts = cells.astype(np.float64).reshape(shape)
    favour = decision_weights(counts, labels) if settings.favours_rare else ()
    model = _rule_list([*rules, ()], labels, counts, favour, training)
    network = _network(found, inputs, training, settings.accuracy_floor is not None)
    network = replace(network, decision_weights=favour)

    fidelity = float(
        1 - weights[model.predict(table) != network.predict(table)].sum() / weights.sum()
    )
    if fidelity < 1:
        is_edited = found["refined"] or favour
        assert is_edited or settings.max_terms or settings.max_conditions, "the rules must be exact"
        note = f"The rules match the network on {percent(fidelity)} of rows."
        model = replace(model, notes=(*model.notes, note))
    path = (
        PruningStep._make((*step, at == found["chosen"])) for at, step in enumerate(found["path"])
    )
    return Learned(model, network, tuple(path), fidelity, found["refined"])


def _by_default(
    training: Training, rows: Rows, settings: Settings, progress: Progress
) -> tuple[Any, tuple[Condition, ...]]:
    """Return the kernel's result and its network's inputs, which the kernel codes."""
    table, level = training.inputs, settings.chimerge_level

    def describe(at: int) -> Any:
        column, values = table.columns[at], table.values[at]
        if not column.is_ordered:
            return at, len(column.categories), None, None
        cuts = training.allowed_cuts(column)
        if cuts is None and level is not None:
            cuts = chimerge_cuts(values, training.y, rows[1], level, MAX_BINS).tolist()
            if cuts and cuts[0] == -np.inf:
                cuts[0] = roundest_cut(column, -np.inf, float(values[values > -np.inf].min()))
        return at, None, cuts, round_dates(column, values) if column.kind == "date" else None

    usable = [describe(at) for at in range(len(table.columns)) if at not in training.ignored]
    groups = None if training.groups is None else (training.groups, training.key)
    found, bits = _core.fit_neurorule(table.values, usable, groups, rows, settings, progress)
    return found, tuple(bit_of(table, at, *test) for at, test in bits)


def _as_published(
    training: Training, rows: Rows, settings: Settings, progress: Progress
) -> tuple[Any, tuple[Condition, ...]]:
    """Return the kernel's result and its network's inputs, whose cuts never move."""
    table, level, floor = training.table, settings.chimerge_level, settings.accuracy_floor
    assert floor is not None
    weights = None if training.weights is None else rows[1]
    bits = input_bits(table, training.y, weights, level, MAX_CUTS)
    sets = Scorer([Term((bit,)) for _, bit in bits], table.columns, table.named).cover(table)
    code = sets, [(at, bit.operator == ">") for at, bit in bits]
    found, read = _core.fit_neurorule_as_published(
        table.values, code, rows, settings, floor, progress
    )
    return found, tuple(bits[at][1] for at in read)


def _effective(weights: Floats) -> Floats:
    """Return weights that sum to the effective sample size, by which the penalties are set."""
    return weights * (weights.sum() / np.square(weights).sum())


def _network(
    found: Any, inputs: tuple[Condition, ...], training: Training, published: bool
) -> Network:
    assert training.classes is not None
    units = tuple(
        HiddenUnit(
            tuple(values),
            tuple(
                UnitRule(to_conditions(literals, inputs, training.inputs), values[at])
                for literals, at in rules
            ),
            n_subnetworks,
        )
        for values, (rules, n_subnetworks) in zip(found["values"], found["units"], strict=True)
    )
    return Network(
        inputs=inputs,
        input_weights=_matrix(found["incoming"], len(inputs), len(units)),
        hidden_bias=np.array(found["hidden_bias"]),
        output_weights=_matrix(found["outgoing"], len(units), len(found["output_bias"])),
        output_bias=np.array(found["output_bias"]),
        units=units,
        classes=training.classes,
        sigmoid_outputs=published,
        columns=training.table.columns,
        named=training.table.named,
    )


def _matrix(links: Sequence[tuple[int, int, float]], n_from: int, n_to: int) -> Floats:
    matrix = np.zeros((n_from, n_to))
    for source, target, weight in links:
        matrix[source, target] = weight
    return matrix


def _rule_list(
    rules: list[tuple[Condition, ...]],
    labels: list[int],
    counts: Floats,
    favour: tuple[float, ...],
    training: Training,
) -> RuleList:
    """Return rules, of which the last is the default, given the class weights that each decides."""
    # Smoothing toward this average of the rules leaves each class's mean probability at its share.
    prior = (counts / (counts.sum(axis=1, keepdims=True) + 1)).sum(axis=0)
    prior /= prior.sum()
    factors = np.array(favour or np.ones(len(prior)))
    if favour:
        labels = ((counts + prior) * factors).argmax(axis=1).tolist()
    decimals = max(3, 1 + math.ceil(-math.log10(max(prior.min(), 1e-9))))
    *terms, default = (
        ListRule(
            conditions,
            min(float(own.sum() / counts.sum()), 1.0),
            float(own[label] / (own.sum() or 1.0)),
            _shares(own + prior, factors, label, decimals),
            label,
        )
        for conditions, label, own in zip(rules, labels, counts, strict=True)
    )
    return RuleList(
        **training.model_fields, terms=tuple(terms), default=default, decision_weights=favour
    )


def _shares(counts: Floats, favour: Floats, label: int, decimals: int) -> tuple[float, ...]:
    """Return the counts as they print: shares of two digits, and as a rule within `decimals`.

    The network's class is nearly always the largest, as `favour` weighs them. Where the rows alone
    would say otherwise, it gets just enough more to be the largest.
    """
    weighed = counts * favour
    if weighed.argmax() != label:
        counts[label] = (weighed.max() + 0.002 * weighed.sum()) / favour[label]
    shares = counts / counts.sum()
    for more in range(7):
        places = decimals + more
        short = np.array(
            [max(round(float(f"{share:.{2 + more}g}"), places), 10.0**-places) for share in shares]
        )
        short[shares.argmax()] = 0
        short[shares.argmax()] = round(1 - short.sum(), 15)
        if np.count_nonzero(short * favour >= short[label] * favour[label]) == 1:
            break
    return tuple(short.tolist())
