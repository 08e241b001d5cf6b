"""Many models' expressions as one, which looks up by a row's model whatever they differ in.

Nodes in the same place that have the same shape become one node, whose operands are merged in turn.
Constants that differ become a `Lookup`, and shapes that differ a choice by a `Lookup`. So the
expression stops growing once every shape has occurred, and a further model adds only constants.
"""

import datetime as dt
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import fields, replace
from typing import Any

import numpy as np

from rulemill.model.expression import (
    Among,
    AsDouble,
    Call,
    Case,
    Clip,
    Constant,
    Expr,
    Input,
    Missing,
    Shared,
    call,
    operands,
)
from rulemill.model.lookups import Lookup, Numbered
from rulemill.model.lowering import EXACT_INTEGERS
from rulemill.model.program import Program

Bundle = dict[int, Any]
"""The nodes that some models have in one place, by the models' numbers."""

_COMPARISONS = ("<", "<=", "=", ">")
_TRUE, _FALSE, _MISSING = call("=", 1, 1), call("=", 1, 0), Constant(None)
_NEUTRAL = {"+": Constant(0), "and": _TRUE, "or": _FALSE}
_CLIP_FIELDS = ("low", "high", "fill")


class Inputs:
    """What some programs read, with one node for each input that they read alike.

    Attributes
    ----------
    common : dict
        That node, for each node that gives a value of one column.
    derived : set
        The shared values that join several columns. There may be one for each pair of columns,
        too many to compute for every row, so they are merged as the terms are.
    """

    def __init__(self, programs: Sequence[Program]) -> None:
        self._by_structure: dict[Hashable, Expr] = {}
        self.common: dict[Expr, Expr] = {}
        self.derived: set[Expr] = set()
        for node in (node for program in programs for node in program.reads):
            self.enter(node)
        self._listed: dict[Expr, dict[Any, int]] = defaultdict(dict)
        self._caseless: dict[Expr, dict[str, set[int]]] = defaultdict(dict)
        self._codes: dict[Expr, Expr] = {}

    def enter(self, node: Expr) -> None:
        """Take in an input's value."""
        if isinstance(node, Shared) and len(_column_names(node)) == 1:
            self.common[node] = self._intern(_exact(node))
            return
        if isinstance(node, Shared):
            self.derived.add(node)
        for part in operands(node):
            if part not in self.common:
                self.enter(part)

    def _intern(self, node: Expr) -> Expr:
        parts = [*map(self._intern, operands(node))]
        key = _own_fields(node), *parts
        if key not in self._by_structure:
            self._by_structure[key] = _with_operands(node, parts)
        return self._by_structure[key]

    def note(self, test: Among) -> None:
        """Give a code to each value that a test of an input lists. All tests come before `code`."""
        common = self.common[test.value]
        for value in test.listed:
            self._listed[common].setdefault(value, len(self._listed[common]) + 1)
        for text in test.caseless:
            self._caseless[common].setdefault(text, set())

    def code(self, test: Among) -> tuple[Expr, frozenset[int]]:
        """Return a number that stands for the value that a test reads, and those that it lists."""
        common = self.common[test.value]
        listed, caseless = self._listed[common], self._caseless[common]
        if common not in self._codes:
            others = {text: len(listed) + at for at, text in enumerate(caseless, 1)}
            for text, code in others.items():
                caseless[text].add(code)
            # One model's category may be another's in a different case.
            for text, code in listed.items() if caseless else ():
                caseless.get(text.lower(), set()).add(code)
            number = Case([(Missing(common), _MISSING)], Numbered(common, listed, others))
            self._codes[common] = Shared("code", number)
        codes = frozenset(map(listed.__getitem__, test.listed))
        return self._codes[common], codes.union(*map(caseless.__getitem__, test.caseless))


class Merger:
    """Merges programs, given an expression for the number of each row's program.

    Parameters
    ----------
    programs : sequence of (Program or None)
        Those that there are have the same outputs. With None, the outputs are missing.
    position : Expr
    inputs : Inputs
        Of at least these programs.

    Attributes
    ----------
    is_total : bool
        Whether every row has a program.
    """

    def __init__(self, programs: Sequence[Program | None], position: Expr, inputs: Inputs) -> None:
        self._programs, self._position, self._inputs = programs, position, inputs
        self.is_total = all(programs)
        self._slots: dict[Expr, Hashable] = {}
        self._members: dict[Hashable, Bundle] = defaultdict(dict)
        self._merged: dict[Hashable, Expr] = {}
        self._columns: dict[Hashable, list[_Column]] = defaultdict(list)
        self._lookups: dict[Hashable, Lookup] = {}
        for number, program in enumerate(programs):
            heights: dict[Expr, int] = {}
            counts: Counter[Hashable] = Counter()
            for output in program.outputs.values() if program else ():
                self._survey(output, number, heights, counts)

    def _survey(
        self,
        node: Expr,
        number: int,
        heights: dict[Expr, int],
        counts: Counter[Hashable],
        is_input: bool = False,
    ) -> int:
        """Give each shared value a slot, and return how many lie below a node, one in another.

        Models share a slot by name. Its height keeps two slots from each needing the other.
        """
        common, derived = self._inputs.common, self._inputs.derived
        match node:
            case Shared(_, AsDouble(value)) if value in common and node not in common:
                self._inputs.enter(node)
        if node in common or isinstance(node, Constant):
            return 0
        if node in derived and not is_input:  # Inputs never need a score, so they count apart.
            self._survey(node, number, heights, counts, is_input=True)
            return 0
        if node in heights:
            return heights[node]
        height = max(
            self._survey(part, number, heights, counts, is_input) for part in operands(node)
        )
        if self._is_coded(node):
            self._inputs.note(node)  # type: ignore[arg-type]
        elif isinstance(node, Shared):
            height += 1
            counts[kind := ("derived" if is_input else node.name, is_input, height)] += 1
            self._slots[node] = slot = *kind, counts[kind]
            self._members[slot][number] = node.value
        heights[node] = height
        return height

    def output(self, name: str) -> Expr:
        """Return one of the outputs."""
        programs = enumerate(self._programs)
        return self._merge({at: own.outputs[name] if own else _MISSING for at, own in programs})

    def _merge(self, bundle: Bundle) -> Expr:
        by_shape: dict[Hashable, Bundle] = defaultdict(dict)
        for number, node in bundle.items():
            by_shape[self._shape(node)][number] = node
        choices = [self._merge_alike(alike) for alike in by_shape.values()]
        if len(choices) == 1:
            return choices[0]
        picks = {number: at for at, alike in enumerate(by_shape.values()) for number in alike}
        pick = self._constant({number: picks[number] for number in bundle})
        branches = [(call("=", pick, at), choice) for at, choice in enumerate(choices)]
        if any(map(_is_test, choices)):
            return call("or", *(call("and", *pair) for pair in branches if pair[1] is not _FALSE))
        return Case(branches[:-1], choices[-1])

    def _shape(self, node: Expr) -> Hashable:
        """Return what nodes must have in common to become one."""
        if node in self._inputs.common:
            return self._inputs.common[node]
        match node:
            case Constant(value):
                return Constant, _kind(value)
            case Call() if node is _TRUE or node is _FALSE:
                return node
            case Call(function, arguments) if function in _COMPARISONS:
                return function, *map(self._type, arguments)
            case Call(function, arguments):
                return function, function in _NEUTRAL or len(arguments)
            case Case():
                return Case
            case Shared():
                return self._slots.get(node, node)
            case Among() if self._is_coded(node):
                return Among, node.negated
            case Clip():
                return Clip, self._type(node.value)
        return _own_fields(node), *map(self._type, operands(node))

    def _type(self, node: Expr) -> Hashable:
        """Return what sets an operand apart, if a choice with plain numbers would change it."""
        if isinstance(node, Constant):
            return None if (kind := _kind(node.value)) == "number" else kind
        column = node.value if node in self._inputs.common and isinstance(node, Shared) else None
        is_special = isinstance(column, Input) and column.type not in ("number", "single")
        return self._inputs.common[node] if is_special else None

    def _is_coded(self, node: Expr) -> bool:
        return isinstance(node, Among) and node.value in self._inputs.common

    def _merge_alike(self, bundle: Bundle) -> Expr:
        first = next(iter(bundle.values()))
        if first in self._inputs.common:
            return self._inputs.common[first]
        match first:
            case Constant():
                return self._constant({number: node.value for number, node in bundle.items()})
            case Call() if first is _TRUE or first is _FALSE:
                return first
            case Call(function) if function in _NEUTRAL:
                lists = {number: node.arguments for number, node in bundle.items()}
                return call(function, *self._merge_each(lists, _NEUTRAL[function]))
            case Case():
                return self._merge_cases(bundle)
            case Shared():
                return self._shared(self._slots[first]) if first in self._slots else first
            case Among() if self._is_coded(first):
                return self._merge_sets(bundle, first.negated)
            case Clip():
                return self._merge_clips(bundle)
        lists = {number: operands(node) for number, node in bundle.items()}
        return _with_operands(first, self._merge_each(lists, None))

    def _merge_each(self, lists: Mapping[int, Sequence[Expr]], filler: Expr | None) -> list[Expr]:
        """Merge lists place by place. A short one gets the `filler`, if there is one."""
        return [
            self._merge(
                {
                    number: own[at] if at < len(own) else filler
                    for number, own in lists.items()
                    if filler or at < len(own)
                }
            )
            for at in range(max(map(len, lists.values())))
        ]

    def _merge_cases(self, bundle: Bundle) -> Expr:
        tests, results = (
            {number: [pair[side] for pair in node.branches] for number, node in bundle.items()}
            for side in (0, 1)
        )
        merged = self._merge_each(tests, _FALSE), self._merge_each(results, None)
        default = self._merge({number: node.default for number, node in bundle.items()})
        return Case(list(zip(*merged, strict=True)), default)

    def _merge_sets(self, bundle: Bundle, negated: bool) -> Expr:
        """Number the distinct sets, and list each pair of a set and a code in it as one number."""
        coded = {number: self._inputs.code(node) for number, node in bundle.items()}
        code = self._merge({number: value for number, (value, _) in coded.items()})
        sets: dict[frozenset[int], int] = {}
        picks = {number: sets.setdefault(codes, len(sets)) for number, (_, codes) in coded.items()}
        pairs = sorted(own * len(sets) + at for codes, at in sets.items() for own in codes)
        pair = code * len(sets) + self._constant(picks) if len(sets) > 1 else code
        return Among(pair, tuple(pairs), negated)

    def _merge_clips(self, bundle: Bundle) -> Expr:
        value = self._merge({number: node.value for number, node in bundle.items()})
        low, high, fill = (
            self._constant({number: float(getattr(node, name)) for number, node in bundle.items()})
            for name in _CLIP_FIELDS
        )
        # PostgreSQL raises an error where a product underflows.
        tiny = 1e-100 * min(1, *(node.high - node.low or 1 for node in bundle.values()))
        branches = [
            (Missing(value), fill),
            (call("<", value, low), low),
            (call(">", value, high), high),
            (call("<", call("abs", value), tiny), Constant(0.0)),
        ]
        return Case(branches, value)

    def _shared(self, slot: Any) -> Expr:
        if slot not in self._merged:
            members = self._members[slot]
            # Other models' rows skip it, as their constants mean nothing here and might overflow.
            skipped = _FALSE if _is_test(next(iter(members.values()))) else _MISSING
            everyone = {at: members.get(at, skipped) for at in range(len(self._programs))}
            self._merged[slot] = Shared(slot[0], self._merge(everyone))
        return self._merged[slot]

    def _constant(self, values: Mapping[int, Any]) -> Expr:
        """Return each of some models' own constant, from a column that has room for them all."""
        cells = tuple(values.values())
        kind = _kind(cells[0])
        if kind == "number" and not all(isinstance(cell, int) for cell in cells):
            cells, kind = tuple(map(float, cells)), "float"
        if len(set(cells)) == 1:
            return Constant(cells[0])
        is_set = np.zeros(len(self._programs), bool)
        is_set[list(values)] = True
        needed = int.from_bytes(np.packbits(is_set).tobytes())
        if (key := (kind, needed, cells)) not in self._lookups:
            column = next((own for own in self._columns[kind] if not own.taken & needed), None)
            if column is None:
                filler = {"number": 0, "float": 0.0}.get(kind, cells[0])  # type: ignore[call-overload]
                column = _Column(self._position, [filler] * len(self._programs))
                self._columns[kind].append(column)
            column.taken |= needed
            for number, cell in zip(values, cells, strict=True):
                column.cells[number] = cell
            self._lookups[key] = column.lookup
        return self._lookups[key]


class _Column:
    """A constant for each model. `taken` has a bit for each model that uses its own."""

    def __init__(self, position: Expr, cells: list[Any]) -> None:
        self.cells, self.taken, self.lookup = cells, 0, Lookup(position, cells)


def _kind(constant: Any) -> Hashable:
    """Return what constants must have in common to share a column."""
    if isinstance(constant, dt.datetime):
        return "moment", constant.tzinfo is None
    if constant is None or isinstance(constant, bool | str):
        return "only", constant
    # Databases compare these as integers, which a column of doubles would prevent.
    return "long" if EXACT_INTEGERS <= abs(constant) <= 2**64 else "number"


def _column_names(node: Expr) -> set[str]:
    return (
        {node.name} if isinstance(node, Input) else set().union(*map(_column_names, operands(node)))
    )


def _is_test(node: Expr) -> bool:
    if isinstance(node, Shared):
        return _is_test(node.value)
    is_logic = isinstance(node, Call) and node.function in (*_COMPARISONS, "and", "or")
    return is_logic or isinstance(node, Among | Missing)


def _with_operands(node: Any, parts: Sequence[Expr]) -> Expr:
    """Return a node that reads other `operands`."""
    match node:
        case Call(function):
            return Call(function, tuple(parts))
        case Case():
            return Case(list(zip(parts[:-1:2], parts[1::2], strict=True)), parts[-1])
    return replace(node, value=parts[0]) if parts else node


def _own_fields(node: Any) -> Hashable:
    """Return all that a node is besides its operands."""
    match node:
        case Call(function):
            return function
        case Case():
            return Case
    values = (getattr(node, field.name) for field in fields(node))
    return type(node), *(repr(value) for value in values if not isinstance(value, Expr))


def _exact(node: Expr) -> Expr:
    """Return a column without its matching of letter case, which `Inputs.code` takes over."""
    if isinstance(node, Shared) and isinstance(node.value, Input) and node.value.caseless:
        return Shared(node.name, replace(node.value, caseless={}))
    return node
