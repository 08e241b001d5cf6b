"""Expressions as PMML's functions and predicates, and the fields that hold shared values."""

import math
import re
from collections.abc import Iterable
from functools import reduce
from typing import Any, TypeAlias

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
    holds_text,
    may_be_missing,
    result_type,
)
from rulemill.model.formatting import distinct
from rulemill.table import spell

etree = import_extra("lxml.etree", "pmml")
E = import_extra("lxml.builder", "pmml").ElementMaker(
    namespace=(NAMESPACE := "http://www.dmg.org/PMML-4_4"), nsmap={None: NAMESPACE}
)

Element: TypeAlias = Any
MOST_NESTED = 16
"""Parsers limit how deep XML may be."""
_COMPARISONS = {"<": "lessThan", "<=": "lessOrEqual", "=": "equal", ">": "greaterThan"}
TYPES = {float: "double", int: "integer", bool: "boolean"}


class Writer:
    """Writes a document's expressions, and derives a field for each value that they share.

    Attributes
    ----------
    derived : list of Element
        The fields that are computed before the model element.
    results : list of Element
        The output fields, which may read the model element's result.
    """

    def __init__(self, names: Iterable[str]) -> None:
        self.derived: list[Element] = []
        self.results: list[Element] = []
        self._names = list(names)
        self._fields: dict[Expr, str] = {}
        self._is_result = False

    def bind(self, value: Expr, name: str) -> None:
        """Declare that an existing field holds a value."""
        self._fields[value] = name

    def write_outputs(self, outputs: dict[str, Expr]) -> None:
        """Add the outputs to `results`. Any field that is derived from now on goes there too."""
        self._is_result = True
        for name, value in outputs.items():
            kind = result_type(value)
            content = self.write(value, as_label=kind is not float)
            self.results.append(
                E.OutputField(content, name=name, feature="transformedValue", **typed(kind))
            )

    def fresh(self, name: str) -> str:
        """Return a name like `name` that no other field has."""
        self._names = distinct([*self._names, name])
        return self._names[-1]

    def field(self, value: Any) -> str:
        """Return the name of the field that holds a value, which is derived at its first use."""
        if (
            isinstance(value, Shared)
            and isinstance(value.value, Input)
            and _is_as_given(value.value)
        ):
            return value.value.name
        if value not in self._fields:
            inner = value.value if isinstance(value, Shared) else value
            content, kind = self.write(inner), str if holds_text(value) else float
            name = getattr(value, "name", "value")
            name = self._fields[value] = self.fresh(f"{name} as read" if kind is str else name)
            if self._is_result:
                own = {"feature": "transformedValue", "isFinalResult": "false", **typed(kind)}
                self.results.append(E.OutputField(content, name=name, **own))
            else:
                self.derived.append(E.DerivedField(content, name=name, **typed(kind)))
        return self._fields[value]

    def write(self, value: Expr, as_label: bool = False) -> Element:
        """Return a value as an expression, in which constants are numbers unless `as_label`."""
        if value in self._fields or isinstance(value, Shared):
            return E.FieldRef(field=self.field(value))
        match value:
            case Constant(constant):
                return _constant(constant if as_label or constant is None else as_number(constant))
            case Input(name):
                return E.FieldRef(field=name) if _is_as_given(value) else self._text(value)
            case AsDouble() | Clip() | Calendar():
                return self.write(spelled_out(value))
            case Missing(inner, negated):
                return apply("isNotMissing" if negated else "isMissing", self.write(inner))
            case Among(inner, _, negated):
                function, constants = (
                    "isNotIn" if negated else "isIn",
                    map(_constant, _listed(value)),
                )
                return self._if_present([inner], apply(function, self.write(inner), *constants))
            case Call(function, arguments):
                return self._call(function, arguments)
            case Case(branches, default):
                return self._case(branches, default, as_label)
        raise NotImplementedError(value)

    def _text(self, column: Input) -> Element:
        """Return a text trimmed, missing if nothing is left, and in its category's letter case."""

        def text() -> Element:
            given = E.FieldRef(field=column.name)
            return apply("trimBlanks", given) if column.type == "text" else given

        def matched(keys: list[str]) -> Element:
            """Return the category of a text that is among `keys`, by halving them."""
            if len(keys) == 1:
                return _constant(column.caseless[keys[0]])
            first, rest = keys[: len(keys) // 2], keys[len(keys) // 2 :]
            return apply("if", is_among(first), matched(first), matched(rest))

        def is_among(keys: list[str]) -> Element:
            return apply("isIn", apply("lowercase", text()), *map(_constant, keys))

        keys = list(column.caseless)
        result = apply("if", is_among(keys), matched(keys), text()) if keys else text()
        # Engines differ on an empty constant, and stringLength came only with PMML 4.4.1.
        is_filled = apply("notEqual", apply("concat", text(), _constant(".")), _constant("."))
        is_given = apply("isNotMissing", E.FieldRef(field=column.name))
        return apply("if", is_given, apply("if", is_filled, result))

    def _call(self, function: str, arguments: tuple[Expr, ...]) -> Element:
        if function in ("floor", "exp", "ln", "abs") and may_be_missing(arguments[0]):
            # JPMML raises an error where these meet a missing value.
            name = self.field(arguments[0])
            is_present = apply("isNotMissing", E.FieldRef(field=name))
            return apply("if", is_present, apply(function, E.FieldRef(field=name)))
        while function == "+" and len(arguments) > MOST_NESTED:
            so_far = Shared("sum so far", call("+", *arguments[:MOST_NESTED]))
            self.field(so_far)
            arguments = (so_far, *arguments[MOST_NESTED:])
        values = [*map(self.write, arguments)]
        if function in _COMPARISONS:
            return self._if_present(arguments, apply(_COMPARISONS[function], *values))
        if function in ("+", "-", "*", "/"):
            # Infinity less itself, or over itself, is otherwise an error in JPMML.
            own = {"function": function, "invalidValueTreatment": "asMissing"}
            return reduce(lambda left, right: E.Apply(left, right, **own), values)
        is_idle = len(values) == 1 and function in ("and", "or", "min", "max")
        return values[0] if is_idle else apply(function, *values)

    def _case(self, branches: list[tuple[Expr, Expr]], default: Expr, as_label: bool) -> Element:
        """Return nested tests; many are halved first."""
        if len(branches) > MOST_NESTED:
            first, rest = branches[: len(branches) // 2], branches[len(branches) // 2 :]
            any_first = call("or", *(test for test, _ in first))
            return self._case(
                [(any_first, Case(first[:-1], first[-1][1]))], Case(rest, default), as_label
            )
        result = self.write(default, as_label)
        for test, chosen in reversed(branches):
            result = apply("if", self.write(test), self.write(chosen, as_label), result)
        return result

    def _if_present(self, values: Any, test: Element) -> Element:
        """Return a test that is false, rather than missing, where one of some values is."""
        for value in filter(may_be_missing, values):
            test = apply("if", apply("isMissing", self.write(value)), _constant(False), test)
        return test

    def predicate(self, test: Any) -> Element:
        """Return a rule's test as a predicate. None always holds."""
        match test:
            case None:
                return E("True")
            case Call("and" | "or" as function, parts):
                return _compound(function, [*map(self.predicate, parts)])
            case Call(function, (Shared() as value, Constant(cut))):
                own = {"operator": _COMPARISONS[function], "value": number(as_number(cut))}
                return E.SimplePredicate(field=self.field(value), **own)
            case Missing(value, negated):
                operator = "isNotMissing" if negated else "isMissing"
                return E.SimplePredicate(field=self.field(value), operator=operator)
            case Among(value, _, negated):
                return _set_predicate(self.field(value), _listed(test), negated)
        return E("False")  # the one other test: of a set that lists nothing


def _is_as_given(column: Input) -> bool:
    return column.type != "text" and not column.caseless


def _set_predicate(field: str, listed: list[Any], negated: bool) -> Element:
    texts = [item if isinstance(item, str) else number(item) for item in listed]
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


def apply(function: str, *arguments: Element) -> Element:
    """Return a call of one of PMML's functions."""
    return E.Apply(*arguments, function=function)


def _constant(value: Any) -> Element:
    if value is None:
        return E.Constant(missing="true")
    if value == math.inf:  # Not every engine reads INF.
        return apply("exp", _constant(1000.0))
    text = number(value) if isinstance(value, float) else spell(value)
    # Some parsers keep only what follows a text's last escape or line break, so those stand alone.
    pieces = [piece for piece in re.split(r"([\r\n]|(?<=\]\])>)", text) if piece]
    if len(pieces) > 1:
        return apply("concat", *map(_constant, pieces))
    constant = E.Constant(dataType=TYPES.get(type(value), "string"))
    constant.text = etree.CDATA(text) if re.search("[<>&]", text) else text
    return constant


def typed(kind: type) -> dict[str, str]:
    """Return the attributes that declare a field's type."""
    optype = "continuous" if kind is float else "categorical"
    return {"optype": optype, "dataType": TYPES.get(kind, "string")}


def number(value: float) -> str:
    """Return a number as text that reads back as the same double."""
    return repr(float(value))
