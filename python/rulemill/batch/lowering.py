"""The models of a frame's groups and targets as one expression for each output."""

import datetime as dt
import gc
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from rulemill.batch.jobs import Layout
from rulemill.batch.merging import Inputs, Merger
from rulemill.batch.routing import Router
from rulemill.errors import held_warnings, warn
from rulemill.model import Condition
from rulemill.model.expression import Case, Constant, Expr, Input, Missing, Shared, call, choose
from rulemill.model.formatting import distinct
from rulemill.model.lookups import Numbered
from rulemill.model.lowering import lower_column, lower_condition, lower_labels
from rulemill.model.program import Program, output_names
from rulemill.table import read_table
from rulemill.table.cells import duration_to_float
from rulemill.table.groups import Columns, stored_key
from rulemill.table.sources import Raw


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Keep Python from searching millions of new nodes for cycles, which they never have."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_collector_paused()
def lower_batch(
    router: Router, failed: Collection[Hashable], layout: Layout, times: Any
) -> Program:
    """Return outputs that follow each row's group.

    The rows of a `failed` key get none. Those of any other key get the pooled model's, if any.
    """
    groups = [*filter(None, dict.fromkeys(map(layout.group_of, [*router.keys, *failed])))]
    position = _number_groups(layout.by, groups) if groups else Constant(0)
    lacking = {(layout.target_of(key), layout.group_of(key)) for key in failed}
    prefixes = {
        own: text for own, text in layout.output_prefixes().items() if router.specimens(own)
    }
    lowered = {target: _lower_alike(router, layout, target, times) for target in prefixes}
    inputs = Inputs([program for programs in lowered.values() for program in programs.values()])
    names: list[str] = []
    values: list[Expr] = []
    for target, programs in lowered.items():
        pool = programs.get(())
        own = (None if (target, key) in lacking else programs.get(key, pool) for key in groups)
        merger = Merger([pool, *own], position, inputs)
        merged = {name: merger.output(name) for name in next(iter(programs.values())).outputs}
        if (classes := all_classes(router.specimens(target))) is not None:
            merged = _with_labels(merged, classes, merger.is_total)
        names += [prefixes[target] + name for name in merged]
        values += merged.values()
    columns = router.load(router.keys[0]).columns
    return Program(dict(zip(distinct(names), values, strict=True)), columns=columns)


def all_classes(models: Sequence[Any]) -> Any:
    """Return the classes of any of some models, or None if they predict numbers."""
    known = [model.classes for model in models if model.classes is not None]
    return np.unique(np.concatenate(known)) if known else None


def _lower_alike(
    router: Router, layout: Layout, target: str | None, times: Any
) -> dict[Hashable, Program]:
    """Return a target's programs by group. They have the same outputs, and number the classes."""
    classes, named = all_classes(router.specimens(target)), router.name_times(target, times)
    times = None if named is None else [*named.values()]
    shares = [] if classes is None else output_names(np.arange(len(classes)))
    programs: dict[Hashable, Program] = {}
    with held_warnings() as held:
        for at in router.of_target(target).tolist():
            model = router.load(key := router.keys[at])  # One at a time, as they are large.
            if model.classes is not None:
                model = replace(model, classes=np.searchsorted(classes, model.classes))
            program = model.lower(times)
            outputs = dict.fromkeys(shares, Constant(0.0)) | program.outputs
            programs[layout.group_of(key)] = Program(outputs, reads=program.reads)
    for warning in held[:1]:  # Each model would warn of the end of its own baseline.
        warn(warning)
    return programs


def _with_labels(outputs: dict[str, Expr], classes: Any, is_total: bool) -> dict[str, Expr]:
    """Return outputs that number the classes under their labels. Some rows may have none."""
    place, *shares = map(outputs.pop, output_names(np.arange(len(classes))))
    place, labels = Shared("class", place), lower_labels(classes)
    tests = [call("=", place, at) for at in range(len(labels))]
    prediction = choose(tests[:-1], labels) if is_total else choose(tests, [*labels, None])
    return dict(zip(output_names(classes), [prediction, *shares], strict=True)) | outputs


def _number_groups(by: Sequence[str], groups: Sequence[tuple[Any, ...]]) -> Expr:
    """Return the position of each row's group, counted from one, or zero if it has none."""
    (number, codes), *others = map(_number_keys, by, zip(*groups, strict=True))
    for value, own in others:
        size = max(own) + 1
        pairs = [first * size + second for first, second in zip(codes, own, strict=True)]
        numbers, codes = _numbers(pairs)
        number = Shared("group", Numbered(number * size + value, numbers))
    return number


def _numbers(values: Sequence[Any]) -> tuple[dict[Any, int], list[int]]:
    """Number distinct values from one as they appear, and return also the number of each."""
    numbers = {value: at for at, value in enumerate(dict.fromkeys(values), 1)}
    return numbers, [numbers[value] for value in values]


def _number_keys(name: str, keys: Sequence[Any]) -> tuple[Expr, list[int]]:
    """Return a number for the value in one key column, or zero, and the number of each key."""
    numbers, codes = _numbers(keys)
    if_missing = numbers.pop(None, 0)
    value, forms, caseless = _read_keys(name, [*map(stored_key, numbers)])
    by_form = {
        form: code for own, code in zip(forms, numbers.values(), strict=True) for form in own
    }
    # An export reads a blank text as missing, so missing values go with such a key.
    blank = (code for own, code in zip(forms, numbers.values(), strict=True) if not own)
    if_missing = if_missing or next(blank, 0)
    any_case = {text: by_form[category] for text, category in caseless.items()}
    number: Expr = Numbered(value, by_form, any_case)
    if if_missing:
        number = Case([(Missing(value), Constant(float(if_missing)))], number)
    return Shared("group", number), codes


def _read_keys(name: str, keys: list[Any]) -> tuple[Expr, list[Any], Mapping[str, str]]:
    """Return a key column, the values that it may hold for each key, and its `Input.caseless`."""
    if all(isinstance(key, dt.timedelta) for key in keys):
        value = Shared(name, Input(name, "duration" if keys else "text"))
        return value, [[duration_to_float(key)] for key in keys], {}
    cells = Raw(np.fromiter(keys, object, len(keys)), declared_categorical=True)
    table = read_table(Columns({name: cells}, len(keys)))
    (column,), codes = table.columns, table.values[0]
    tests = [Condition.among(column, [int(code)], False) if code >= 0 else None for code in codes]
    stored: Any = lower_column(column, [*filter(None, tests)])
    value = Shared(name, replace(stored.value, caseless={}))
    forms: list[Any] = [test and lower_condition(test, value) for test in tests]
    return value, [own.listed if own else () for own in forms], stored.value.caseless
