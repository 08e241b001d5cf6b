"""A model as PMML 4.4: a Scorecard, a RuleSetModel, or a RegressionModel.

The model element gives the total or the deciding rule, and the outputs follow from that.
"""

import math
import re
from functools import reduce
from itertools import groupby
from typing import Any, TypeAlias

from rulemill import _core
from rulemill._extras import import_extra
from rulemill.export.arithmetic import as_number, spelled_out
from rulemill.model.expression import (
    Among,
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
    holds_text,
    may_be_missing,
    possible_values,
    result_type,
)
from rulemill.model.formatting import distinct
from rulemill.model.program import Program
from rulemill.table import spell

etree = import_extra("lxml.etree", "pmml")
E = import_extra("lxml.builder", "pmml").ElementMaker(
    namespace=(NAMESPACE := "http://www.dmg.org/PMML-4_4"), nsmap={None: NAMESPACE}
)

Element: TypeAlias = Any
N_REASONS = 3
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
                name=name,
                displayName=f"{name} ({it.describe()})",
                **_typed(str if holds_text(it) else float),
            )
            for name, it in program.inputs.items()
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
        values = [self._field(Shared(term.label, term.value)) for term in program.terms]
        offsets = [] if program.offset is None else [self._field(program.offset)]
        tables = []
        for at, start in enumerate(program.starts):
            weights = [term.weights[at] for term in program.terms] + [1.0] * len(offsets)
            predictors = (
                E.NumericPredictor(name=name, coefficient=_number(weight))
                for name, weight in zip(values + offsets, weights, strict=True)
                if weight
            )
            tables.append(E.RegressionTable(*predictors, intercept=_number(start)))
        if len(tables) == 1:
            output = self._output(self._total(program.totals[0], "sum"))
            return E.RegressionModel(self._schema(), output, *tables, functionName="regression")
        # Such a model gives no output for a table's sum, so the outputs add the terms again.
        for table, label, total in zip(tables, self._labels, program.totals, strict=True):
            table.set("targetCategory", label)
            self._fields[total] = self._field(Shared(f"sum for {label}", total))
        own = {"functionName": "classification", "normalizationMethod": "softmax"}
        return E.RegressionModel(self._schema(), self._output(), *tables, **own)

    def _card(self) -> Element:
        program, characteristics = self._program, []
        for _, run in groupby(program.terms, lambda term: term.group):
            bins = list(run)
            attributes = [
                E.Attribute(self._predicate(it.test), partialScore=_number(it.weights[0]))
                for it in bins
            ]
            characteristics.append(
                E.Characteristic(
                    *attributes,
                    E.Attribute(E("True"), partialScore="0"),
                    name=bins[0].label if len(bins) == 1 else bins[0].reason,
                    reasonCode=bins[0].reason,
                    baselineScore=_number(sum(it.mean * it.weights[0] for it in bins)),
                )
            )
        reasons = [
            E.OutputField(
                name=self._fresh(f"reason_{rank}"),
                feature="reasonCode",
                rank=str(rank),
                **_typed(str),
            )
            for rank in range(1, min(N_REASONS, len(characteristics)) + 1)
        ]
        everyone = E.Characteristic(E.Attribute(E("True"), partialScore="0"), name="everyone")
        total = self._total(program.totals[0], "total")
        return E.Scorecard(
            self._schema(),
            self._output(total, *reasons),
            E.Characteristics(*characteristics or [everyone]),
            functionName="regression",
            initialScore=_number(program.starts[0]),
            useReasonCodes=_flag(bool(reasons)),
            reasonCodeAlgorithm="pointsAbove" if program.more_is_risk else "pointsBelow",
            baselineMethod="mean",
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

    def _total(self, total: Expr, name: str) -> Element:
        """Return the field of the model element's prediction, which stands for `total` from now."""
        self._fields[total] = self._fresh(name)
        return E.OutputField(name=self._fields[total], feature="predictedValue", **_typed(float))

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
            and value.value.type != "text"
        ):
            return value.value.name
        if value not in self._fields:
            inner = value.value if isinstance(value, Shared) else value
            content, kind = self._write(inner), str if holds_text(value) else float
            name = getattr(value, "name", "value")
            name = self._fields[value] = self._fresh(f"{name} trimmed" if kind is str else name)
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
            case Input(name, "text"):
                trimmed = [_apply("trimBlanks", E.FieldRef(field=name)) for _ in range(2)]
                return _apply(
                    "if",
                    _apply("greaterThan", _apply("stringLength", trimmed[0]), _constant(0)),
                    trimmed[1],
                )
            case Input(name):
                return E.FieldRef(field=name)
            case Clip() | Calendar():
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

    def _call(self, function: str, arguments: tuple[Expr, ...]) -> Element:
        values = [*map(self._write, arguments)]
        if function in _COMPARISONS:
            return self._if_present(arguments, _apply(_COMPARISONS[function], *values))
        if function in ("+", "-", "*", "/"):
            return reduce(lambda left, right: _apply(function, left, right), values)
        is_idle = len(values) == 1 and function in ("and", "or", "min", "max")
        return values[0] if is_idle else _apply(function, *values)

    def _case(self, branches: list[tuple[Expr, Expr]], default: Expr, as_label: bool) -> Element:
        """Return nested tests; many are halved first, since parsers limit how deep XML may be."""
        if len(branches) > 16:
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


def _set_predicate(field: str, listed: list[Any], negated: bool) -> Element:
    texts = [it if isinstance(it, str) else _number(it) for it in listed]
    # Engines differ on how an array escapes its text, so only plain words go into one.
    if len(texts) > 1 and all(
        isinstance(it, str) and re.fullmatch(r"[\w.+-]+", it) for it in listed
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
    pieces = [it for it in re.split(r"([\r\n]|(?<=\]\])>)", text) if it]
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
