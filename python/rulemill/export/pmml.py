"""A model as PMML 4.4: a Scorecard, a RuleSetModel, or a RegressionModel.

The model element gives the total or the deciding rule, and the outputs follow from that.
"""

import math
import re
from collections.abc import Iterator
from functools import cached_property, reduce
from itertools import groupby
from typing import Any, TypeAlias

from rulemill import _core
from rulemill._extras import import_extra
from rulemill.export.arithmetic import as_number, spelled_out
from rulemill.model.expression import (
    Among,
    AsDouble,
    Calendar,
    Call,
    Case,
    Clip,
    Constant,
    Expr,
    Input,
    Missing,
    Shared,
    call,
    choose,
    holds_text,
    may_be_missing,
    possible_values,
    result_type,
)
from rulemill.model.formatting import distinct
from rulemill.model.program import Program, TermForm
from rulemill.table import spell

etree = import_extra("lxml.etree", "pmml")
E = import_extra("lxml.builder", "pmml").ElementMaker(
    namespace=(NAMESPACE := "http://www.dmg.org/PMML-4_4"), nsmap={None: NAMESPACE}
)

Element: TypeAlias = Any
N_REASONS = 3
MOST_NESTED = 16
"""Parsers limit how deep XML may be."""
POINT_STEP = 2.0**-24
"""Shares of a rule's points are multiples of this, so that they add up without rounding."""
_COMPARISONS = {"<": "lessThan", "<=": "lessOrEqual", "=": "equal", ">": "greaterThan"}
_TYPES = {float: "double", int: "integer", bool: "boolean"}


def encode(program: Program) -> bytes:
    """Return the file's content."""
    if program.kind == "groups":
        raise ValueError("PMML holds one model; export each group's to a file of its own")
    try:
        document = _Document(program).build()
    except ValueError as error:
        if "XML compatible" not in str(error):
            raise
        raise ValueError(
            "XML cannot hold the control character in one of the model's names or values"
        ) from None
    return etree.tostring(document, xml_declaration=True, encoding="UTF-8", pretty_print=True)


class _Document:
    """The fields that have been derived so far, and the parts that use them."""

    def __init__(self, program: Program) -> None:
        self._program, self._outputs = program, program.outputs_apart()
        self._names = [*program.inputs, *self._outputs]
        self._fields: dict[Expr, str] = {}
        self._derived: list[Element] = []
        self._results: list[Element] = []
        self._is_result = False

    def build(self) -> Element:
        """Return the whole document."""
        program = self._program
        fields = [
            E.DataField(
                *(E.Value(value=text, property="missing") for text in _missing_texts(column)),
                name=name,
                displayName=f"{name} ({column.describe()})",
                **_typed(str if holds_text(column) else float),
            )
            for name, column in program.inputs.items()
        ]
        self._target = self._fresh("result")
        kind = str if program.kind == "list" or len(program.totals) > 1 else float
        labels = possible_values(program.outputs["prediction"]) if kind is str else None
        self._labels = [spell(label) for label in labels or ()]
        values = (E.Value(value=label) for label in self._labels)
        fields.append(E.DataField(*values, name=self._target, **_typed(kind)))
        model = {"sum": self._sums, "card": self._card, "list": self._rule_set}[program.kind]()
        application = E.Application(name="rulemill", version=_core.__version__)
        return E.PMML(
            E.Header(application, description=f"Rules for {program.target}"),
            E.DataDictionary(*fields, numberOfFields=str(len(fields))),
            E.TransformationDictionary(*self._derived),
            model,
            version="4.4",
        )

    def _sums(self) -> Element:
        program = self._program
        values: list[Expr] = [Shared(term.label, term.value) for term in program.terms]
        offsets = [] if program.offset is None else [program.offset]
        tables = []
        for at, start in enumerate(program.starts):
            weights = [term.weights[at] for term in program.terms] + [1.0] * len(offsets)
            pairs = [pair for pair in zip(values + offsets, weights, strict=True) if pair[1]]
            predictors = [
                E.NumericPredictor(name=self._field(value), coefficient=_number(weight))
                for value, weight in pairs
            ]
            tables.append(E.RegressionTable(*predictors, intercept=_number(start)))
            # The outputs add the terms again. An engine adds a table's in an order of its own,
            # which can decide a tie, and gives no sum for a class or where the offset is missing.
            again = call("+", float(start), *(value * weight for value, weight in pairs))
            name = f"sum for {self._labels[at]}" if self._labels else "sum of terms"
            self._fields[program.totals[at]] = self._field(Shared(name, again))
        if len(tables) == 1:
            total = E.OutputField(
                name=self._fresh("sum"), feature="predictedValue", **_typed(float)
            )
            output = self._output(total)
            return E.RegressionModel(self._schema(), output, *tables, functionName="regression")
        for table, label in zip(tables, self._labels, strict=True):
            table.set("targetCategory", label)
        own = {"functionName": "classification", "normalizationMethod": "softmax"}
        return E.RegressionModel(self._schema(), self._output(), *tables, **own)

    def _card(self) -> Element:
        program, characteristics = self._program, []
        for _, run in groupby(program.terms, lambda term: term.group):
            bins = list(run)
            column, *others = bins[0].sides
            if others:
                characteristics += [element for term in bins for element in self._shared_out(term)]
                continue
            attributes = [
                E.Attribute(self._predicate(term.test), partialScore=_number(term.weights[0]))
                for term in bins
            ]
            baseline = bins[0].baseline
            is_lone_rule = len(bins) == 1 and baseline is None
            if baseline is None:
                baseline = sum(term.mean * term.weights[0] for term in bins)
            else:
                # Engines order ties as they please, so each later column's is a little lower.
                baseline -= (len(characteristics) + 1) / (100 * 10 ** len(str(len(program.terms))))
            characteristics.append(
                E.Characteristic(
                    *attributes,
                    E.Attribute(E("True"), partialScore="0"),
                    name=bins[0].label if is_lone_rule else column,
                    reasonCode=column,
                    baselineScore=_number(baseline),
                )
            )
        counts_from_best = any(term.baseline is not None for term in program.terms)
        reasons = list(self._reasons(counts_from_best))
        everyone = E.Characteristic(E.Attribute(E("True"), partialScore="0"), name="everyone")
        name = self._fields[program.totals[0]] = self._fresh("total")
        total = E.OutputField(name=name, feature="predictedValue", **_typed(float))
        return E.Scorecard(
            self._schema(),
            self._output(total, *reasons),
            E.Characteristics(*characteristics or [everyone]),
            functionName="regression",
            initialScore=_number(program.starts[0]),
            useReasonCodes=_flag(bool(reasons)),
            reasonCodeAlgorithm="pointsAbove" if program.more_is_risk else "pointsBelow",
            baselineMethod="max" if counts_from_best else "mean",
        )

    def _reasons(self, counts_from_best: bool) -> Iterator[Element]:
        """Yield the outputs of the reasons. Engines would name columns that lost no points too."""
        terms = self._program.terms
        columns = dict.fromkeys(column for term in terms for column in term.sides)
        for rank in range(1, min(N_REASONS, len(columns)) + 1):
            name, ranked = self._fresh(f"reason_{rank}"), {"feature": "reasonCode", **_typed(str)}
            if not counts_from_best:
                yield E.OutputField(name=name, rank=str(rank), **ranked)
                continue
            inner = self._fresh(f"column ranked {rank}")
            yield E.OutputField(name=inner, rank=str(rank), isFinalResult="false", **ranked)
            counts = self._write(call(">", self._columns_that_lose, rank - 1))
            content = _apply("if", counts, E.FieldRef(field=inner))
            yield E.OutputField(content, name=name, feature="transformedValue", **_typed(str))

    @cached_property
    def _columns_that_lose(self) -> Expr:
        """The number of columns in which a row has fewer points than the best observed bin."""
        losses = []
        for _, run in groupby(self._program.terms, lambda term: [*term.sides]):
            bins = list(run)
            points = call("+", *(term.value * term.weights[0] for term in bins))
            best = sum({term.group: term.baseline or 0 for term in bins}.values())
            losses.append(choose([call("<", points, best)], [1, 0]))
        return Shared("columns that lose points", call("+", *losses))

    def _shared_out(self, term: TermForm) -> Iterator[Element]:
        """Yield a characteristic for each column of an interaction, so that reasons name columns.

        As in `Model.reasons`, a rule that holds shares its effect equally, and one that fails
        shares it among its failed tests. The shares add up to its points, or to none.
        """
        points, n_sides = term.weights[0], len(term.sides)
        failures = (choose([side], [0, 1]) for side in term.sides.values())
        n_failed = Shared(f"columns that fail {term.label}", call("+", *failures))
        unit = POINT_STEP * math.lcm(*range(1, n_sides + 1))
        mean = round(term.mean * points / unit) * unit
        share, baseline = round(points / n_sides / POINT_STEP) * POINT_STEP, mean / n_sides
        shares = [points - share * (n_sides - 1), *[share] * (n_sides - 1)]
        for (column, side), own in zip(term.sides.items(), shares, strict=True):
            scores: list[tuple[Expr | None, float]] = [
                (call("=", n_failed, 0), own),
                (side, baseline),
            ]
            scores += [(call("=", n_failed, n), baseline - mean / n) for n in range(1, n_sides)]
            yield E.Characteristic(
                *(
                    E.Attribute(self._predicate(test), partialScore=_number(score))
                    for test, score in [*scores, (None, 0.0)]
                ),
                name=f"share of {column} in {term.label}",
                reasonCode=column,
                baselineScore=_number(baseline),
            )

    def _rule_set(self) -> Element:
        """Return the rules, with the default as one that always holds."""
        program, names = self._program, [f"rule {at + 1}" for at in range(len(self._program.terms))]
        rules = [
            E.SimpleRule(self._predicate(term.test), id=name, score=spell(term.decides))
            for term, name in zip(program.terms, names, strict=True)
        ]
        rule_set = E.RuleSet(E.RuleSelectionMethod(criterion="firstHit"), *rules)
        # Not every engine gives a rule's shares, so the outputs find the rule again.
        self._field(program.totals[0])
        (name, prediction), *_ = self._outputs.items()
        decided = []
        if result_type(prediction) not in _TYPES:
            decided = [E.OutputField(name=name, feature="predictedValue", **_typed(str))]
            del self._outputs[name]
        output = self._output(*decided)
        return E.RuleSetModel(self._schema(), output, rule_set, functionName="classification")

    def _schema(self) -> Element:
        inputs = (E.MiningField(name=name) for name in self._program.inputs)
        return E.MiningSchema(*inputs, E.MiningField(name=self._target, usageType="target"))

    def _output(self, *first: Element) -> Element:
        self._is_result = True
        for name, value in self._outputs.items():
            kind = result_type(value)
            content = self._write(value, as_label=kind is not float)
            self._results.append(
                E.OutputField(content, name=name, feature="transformedValue", **_typed(kind))
            )
        return E.Output(*first, *self._results)

    def _fresh(self, name: str) -> str:
        self._names = distinct([*self._names, name])
        return self._names[-1]

    def _field(self, value: Any) -> str:
        """Return the name of the field that holds a value, which is derived at its first use."""
        if (
            isinstance(value, Shared)
            and isinstance(value.value, Input)
            and _is_as_given(value.value)
        ):
            return value.value.name
        if value not in self._fields:
            inner = value.value if isinstance(value, Shared) else value
            content, kind = self._write(inner), str if holds_text(value) else float
            name = getattr(value, "name", "value")
            name = self._fields[value] = self._fresh(f"{name} as read" if kind is str else name)
            if self._is_result:
                own = {"feature": "transformedValue", "isFinalResult": "false", **_typed(kind)}
                self._results.append(E.OutputField(content, name=name, **own))
            else:
                self._derived.append(E.DerivedField(content, name=name, **_typed(kind)))
        return self._fields[value]

    def _write(self, value: Expr, as_label: bool = False) -> Element:
        if value in self._fields or isinstance(value, Shared):
            return E.FieldRef(field=self._field(value))
        match value:
            case Constant(constant):
                return _constant(constant if as_label or constant is None else as_number(constant))
            case Input(name):
                return E.FieldRef(field=name) if _is_as_given(value) else self._text(value)
            case AsDouble() | Clip() | Calendar():
                return self._write(spelled_out(value))
            case Missing(inner, negated):
                return _apply("isNotMissing" if negated else "isMissing", self._write(inner))
            case Among(inner, _, negated):
                function, constants = (
                    "isNotIn" if negated else "isIn",
                    map(_constant, _listed(value)),
                )
                return self._if_present([inner], _apply(function, self._write(inner), *constants))
            case Call(function, arguments):
                return self._call(function, arguments)
            case Case(branches, default):
                return self._case(branches, default, as_label)
        raise NotImplementedError(value)

    def _text(self, column: Input) -> Element:
        """Return a text trimmed, missing if nothing is left, and in its category's letter case."""

        def text() -> Element:
            given = E.FieldRef(field=column.name)
            return _apply("trimBlanks", given) if column.type == "text" else given

        def matched(keys: list[str]) -> Element:
            """Return the category of a text that is among `keys`, by halving them."""
            if len(keys) == 1:
                return _constant(column.caseless[keys[0]])
            first, rest = keys[: len(keys) // 2], keys[len(keys) // 2 :]
            return _apply("if", is_among(first), matched(first), matched(rest))

        def is_among(keys: list[str]) -> Element:
            return _apply("isIn", _apply("lowercase", text()), *map(_constant, keys))

        keys = list(column.caseless)
        result = _apply("if", is_among(keys), matched(keys), text()) if keys else text()
        # Engines differ on an empty constant, and stringLength came only with PMML 4.4.1.
        is_filled = _apply("notEqual", _apply("concat", text(), _constant(".")), _constant("."))
        is_given = _apply("isNotMissing", E.FieldRef(field=column.name))
        return _apply("if", is_given, _apply("if", is_filled, result))

    def _call(self, function: str, arguments: tuple[Expr, ...]) -> Element:
        if function in ("floor", "exp", "ln", "abs") and may_be_missing(arguments[0]):
            # JPMML raises an error where these meet a missing value.
            name = self._field(arguments[0])
            is_present = _apply("isNotMissing", E.FieldRef(field=name))
            return _apply("if", is_present, _apply(function, E.FieldRef(field=name)))
        while function == "+" and len(arguments) > MOST_NESTED:
            so_far = Shared("sum so far", call("+", *arguments[:MOST_NESTED]))
            self._field(so_far)
            arguments = (so_far, *arguments[MOST_NESTED:])
        values = [*map(self._write, arguments)]
        if function in _COMPARISONS:
            return self._if_present(arguments, _apply(_COMPARISONS[function], *values))
        if function in ("+", "-", "*", "/"):
            # Infinity less itself, or over itself, is otherwise an error in JPMML.
            own = {"function": function, "invalidValueTreatment": "asMissing"}
            return reduce(lambda left, right: E.Apply(left, right, **own), values)
        is_idle = len(values) == 1 and function in ("and", "or", "min", "max")
        return values[0] if is_idle else _apply(function, *values)

    def _case(self, branches: list[tuple[Expr, Expr]], default: Expr, as_label: bool) -> Element:
        """Return nested tests; many are halved first."""
        if len(branches) > MOST_NESTED:
            first, rest = branches[: len(branches) // 2], branches[len(branches) // 2 :]
            any_first = call("or", *(test for test, _ in first))
            return self._case(
                [(any_first, Case(first[:-1], first[-1][1]))], Case(rest, default), as_label
            )
        result = self._write(default, as_label)
        for test, chosen in reversed(branches):
            result = _apply("if", self._write(test), self._write(chosen, as_label), result)
        return result

    def _if_present(self, values: Any, test: Element) -> Element:
        """Return a test that is false, rather than missing, where one of some values is."""
        for value in filter(may_be_missing, values):
            test = _apply("if", _apply("isMissing", self._write(value)), _constant(False), test)
        return test

    def _predicate(self, test: Any) -> Element:
        match test:
            case None:
                return E("True")
            case Call("and" | "or" as function, parts):
                return _compound(function, [*map(self._predicate, parts)])
            case Call(function, (Shared() as value, Constant(cut))):
                own = {"operator": _COMPARISONS[function], "value": _number(as_number(cut))}
                return E.SimplePredicate(field=self._field(value), **own)
            case Missing(value, negated):
                operator = "isNotMissing" if negated else "isMissing"
                return E.SimplePredicate(field=self._field(value), operator=operator)
            case Among(value, _, negated):
                return _set_predicate(self._field(value), _listed(test), negated)
        return E("False")  # the one other test: of a set that lists nothing


def _is_as_given(column: Input) -> bool:
    return column.type != "text" and not column.caseless


def _missing_texts(column: Input) -> tuple[str, ...]:
    """Return the values that JPMML calls invalid unless a field lists them as missing."""
    return () if holds_text(column) else ("", "NaN")


def _set_predicate(field: str, listed: list[Any], negated: bool) -> Element:
    texts = [item if isinstance(item, str) else _number(item) for item in listed]
    # Engines differ on how an array escapes its text, so only plain words go into one.
    if len(texts) > 1 and all(
        isinstance(item, str) and re.fullmatch(r"[\w.+-]+", item) for item in listed
    ):
        array = E.Array(" ".join(texts), type="string", n=str(len(texts)))
        return E.SimpleSetPredicate(
            array, field=field, booleanOperator="isNotIn" if negated else "isIn"
        )
    operator = "notEqual" if negated else "equal"
    tests = [E.SimplePredicate(field=field, operator=operator, value=text) for text in texts]
    return _compound("and" if negated else "or", tests)


def _compound(function: str, parts: list[Element]) -> Element:
    return parts[0] if len(parts) == 1 else E.CompoundPredicate(*parts, booleanOperator=function)


def _listed(test: Among) -> list[Any]:
    return list(dict.fromkeys(map(spell if holds_text(test.value) else as_number, test.listed)))


def _apply(function: str, *arguments: Element) -> Element:
    return E.Apply(*arguments, function=function)


def _constant(value: Any) -> Element:
    if value is None:
        return E.Constant(missing="true")
    if value == math.inf:  # Not every engine reads INF.
        return _apply("exp", _constant(1000.0))
    text = _number(value) if isinstance(value, float) else spell(value)
    # Some parsers keep only what follows a text's last escape or line break, so those stand alone.
    pieces = [piece for piece in re.split(r"([\r\n]|(?<=\]\])>)", text) if piece]
    if len(pieces) > 1:
        return _apply("concat", *map(_constant, pieces))
    constant = E.Constant(dataType=_TYPES.get(type(value), "string"))
    constant.text = etree.CDATA(text) if re.search("[<>&]", text) else text
    return constant


def _typed(kind: type) -> dict[str, str]:
    optype = "continuous" if kind is float else "categorical"
    return {"optype": optype, "dataType": _TYPES.get(kind, "string")}


def _number(value: float) -> str:
    return repr(float(value))


def _flag(value: bool) -> str:
    return "true" if value else "false"
