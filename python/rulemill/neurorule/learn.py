"""One fit: code the table, run the Rust kernel, and type what it returns."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from rulemill import _core
from rulemill.model import Condition, ListRule, Rule, RuleList, Scorer
from rulemill.model.formatting import percent
from rulemill.neurorule.coding import (
    input_bits,
    rounded_bit,
    snapped,
    to_conditions,
    with_level_groups,
)
from rulemill.neurorule.cuts import MAX_CUTS
from rulemill.neurorule.network import HiddenUnit, Network, PruningStep, UnitRule
from rulemill.table import Floats
from rulemill.training import Training


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The estimator's parameters, checked. The kernel reads them by name."""

    n_hidden: int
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
    rows_per_weight: tuple[float, ...] = ()


class Learned(NamedTuple):
    """The rules, the network behind them, and the share of training weight on which they agree."""

    model: RuleList
    network: Network
    path: tuple[PruningStep, ...]
    fidelity: float
    refined: bool


def learn(
    training: Training,
    settings: Settings,
    progress: Callable[[float], Any] | None,
    favour: Floats | None = None,
) -> Learned:
    """Fit a network and its rules.

    `progress` is told each further share of the work done. `favour` weighs the classes in
    decisions, and leaves the probabilities as they are.
    """
    table, y = snapped(training.inputs, training.cuts), training.y
    assert training.classes is not None
    given = np.ones(table.n_rows) if training.weights is None else training.weights
    factors = np.ones(len(training.classes)) if favour is None else favour
    weights = _effective(given * factors[y])
    plain = _effective(given)  # Favouring a class makes no row of it say more.
    rows_per_weight = tuple(np.bincount(y, plain) / np.bincount(y, weights))
    uneven = None if np.ptp(weights) == 0 else weights
    bits = input_bits(table, y, uneven, settings.chimerge_level, MAX_CUTS)
    if settings.accuracy_floor is None:
        bits = with_level_groups(
            [bit for bit in bits if bit[0] not in training.ignored], table, y, plain
        )
    rows = training.table
    sets = Scorer([Rule((bit,)) for _, bit in bits], rows.columns, rows.named).cover(rows)
    tests = [
        (at, (bit.interval[0], bit.missing) if bit.operator == ">" else None) for at, bit in bits
    ]
    n_rows = weights.sum()
    # The count of weights must matter beside a loss that grows with the rows, and the bound on
    # their size must not swamp a small table.
    decay = settings.weight_decay or (max(0.1, n_rows / 2000), min(0.6, n_rows / 500))
    found = _core.fit_neurorule(
        table.values,
        (sets, tests),
        (training.y.astype(np.uintp), weights, len(training.classes)),
        replace(settings, weight_decay=decay, rows_per_weight=rows_per_weight),
        progress,
    )

    def final_bit(at: int, cut: tuple[float, bool] | None) -> Condition:
        position, bit = bits[at]
        if cut is None or settings.chimerge_level is not None:
            return bit
        return rounded_bit(
            table, position, *cut, exact=training.allowed_cuts(bit.column) is not None
        )

    inputs = tuple(final_bit(at, cut) for at, cut in found["inputs"])
    network = _network(found, inputs, training, settings.accuracy_floor is not None)
    rules = [
        (to_conditions(literals, inputs, training.inputs), label)
        for literals, label in found["rules"]
    ]
    model = _rule_list([*rules, ((), found["default"])], training, plain, factors)
    model = replace(model, decision_weights=() if favour is None else tuple(favour.tolist()))
    path = (
        PruningStep._make((*step, at == found["chosen"])) for at, step in enumerate(found["path"])
    )

    differing = model.predict(rows) != network.predict(rows)
    fidelity = float(1 - weights[differing].sum() / n_rows)
    if differing.any():
        assert settings.max_terms or settings.max_conditions, "the rules must match the network"
        note = f"Within their limits, the rules match the network on {percent(fidelity)} of rows."
        model = replace(model, notes=(*model.notes, note))
    return Learned(model, network, tuple(path), fidelity, found["refined"])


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
    weights = _matrix(found["incoming"], len(inputs), len(units))
    read = np.flatnonzero(weights.any(axis=1))
    return Network(
        inputs=tuple(inputs[at] for at in read),
        input_weights=weights[read],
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
    rules: list[tuple[tuple[Condition, ...], int]],
    training: Training,
    weights: Floats,
    favour: Floats,
) -> RuleList:
    """Measure rules, of which the last is the default, on the rows that each decides."""
    table = training.table
    assert training.classes is not None
    scorer = Scorer([Rule(conditions) for conditions, _ in rules[:-1]], table.columns, table.named)
    shape = len(rules), len(training.classes)
    cells = scorer.first(table) * shape[1] + training.y
    counts = np.bincount(cells, weights, math.prod(shape)).astype(np.float64).reshape(shape)
    # Smoothing toward this average of the rules leaves each class's mean probability at its share.
    prior = (counts / (counts.sum(axis=1, keepdims=True) + 1)).sum(axis=0)
    prior /= prior.sum()
    decimals = max(3, 1 + math.ceil(-math.log10(max(prior.min(), 1e-9))))
    *terms, default = (
        ListRule(
            conditions,
            min(float(own.sum() / counts.sum()), 1.0),
            float(own[label] / (own.sum() or 1.0)),
            _shares(own + prior, favour, label, decimals),
            label,
        )
        for (conditions, label), own in zip(rules, counts, strict=True)
    )
    return RuleList(**training.model_fields, terms=tuple(terms), default=default)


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
            [max(round(float(f"{it:.{2 + more}g}"), places), 10.0**-places) for it in shares]
        )
        short[shares.argmax()] = 0
        short[shares.argmax()] = round(1 - short.sum(), 15)
        if np.count_nonzero(short * favour >= short[label] * favour[label]) == 1:
            break
    return tuple(short.tolist())
