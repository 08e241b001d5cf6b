"""A model as an ONNX graph of plain operators on doubles."""

import math
from collections.abc import Mapping
from functools import reduce
from typing import Any

import numpy as np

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
    holds_text,
    possible_values,
    result_type,
)
from rulemill.model.lookups import Lookup, Numbered
from rulemill.model.program import Program
from rulemill.table import spell

onnx = import_extra("onnx", "onnx")

IR_VERSION, OPSETS = 7, {"": 13, "ai.onnx.ml": 2}
"""Those of ONNX 1.8, from 2020."""
_DOUBLE, _INT64, _BOOL = onnx.TensorProto.DOUBLE, onnx.TensorProto.INT64, onnx.TensorProto.BOOL
_OPERATORS = {
    **{"+": "Add", "-": "Sub", "*": "Mul", "/": "Div", "min": "Min", "max": "Max"},
    **{"<": "Less", "<=": "LessOrEqual", "=": "Equal", ">": "Greater", "and": "And", "or": "Or"},
}
_FUNCTIONS = {"exp": "Exp", "ln": "Log", "abs": "Abs"}
FEW_VALUES = 32
"""More numbers than this are searched by bisection, and not compared one by one."""


def encode(program: Program) -> bytes:
    """Return the file's content."""
    graph, helper = _Graph(program), onnx.helper
    outputs = [graph.output(name, value) for name, value in program.outputs_apart().items()]
    inputs = [
        helper.make_tensor_value_info(
            name,
            onnx.TensorProto.STRING if holds_text(column) else _DOUBLE,
            ["rows"],
            column.describe(),
        )
        for name, column in program.counting_inputs.items()
    ]
    model = helper.make_model(
        helper.make_graph(graph.nodes, "rules", inputs, outputs, graph.constants),
        ir_version=IR_VERSION,
        opset_imports=[helper.make_opsetid(*opset) for opset in OPSETS.items()],
        producer_name="rulemill",
        producer_version=_core.__version__,
    )
    return model.SerializeToString()


class _Graph:
    """Nodes in order. A test is a tensor of booleans, and a missing number is NaN."""

    def __init__(self, program: Program) -> None:
        if "" in program.counting_inputs:
            raise ValueError("ONNX cannot name an input with the empty text; rename that column")
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self._inputs, self._written = program.counting_inputs, dict[Expr, str]()
        self._indices: dict[Expr, str] = {}
        # More underscores than any input's name starts with, so that names cannot collide.
        self._prefix = "_" * (
            1 + max((len(name) - len(name.lstrip("_")) for name in self._inputs), default=0)
        )

    def output(self, name: str, value: Expr) -> Any:
        """Add an output, in the type of its labels if it has such, and return its description."""
        labels, kind = possible_values(value), result_type(value)
        rows = self._add("Shape", next(iter(self._inputs)))
        if (
            labels is not None
            and kind is not float
            and (kind not in (int, bool) or None not in labels)
        ):
            texts = np.array(["" if label is None else spell(label) for label in labels], object)
            array = np.array(labels) if kind in (int, bool) else texts
            position = self._add("Cast", self._position(value, labels), to=_INT64)
            # Older runtimes can neither expand text, nor gather it at a single position.
            sources = [self._constant(array), self._add("Expand", position, rows)]
            operator, dtype = "Gather", array.dtype
        else:
            sources, operator, dtype = [self._write(value), rows], "Expand", np.dtype(float)
        self.nodes.append(onnx.helper.make_node(operator, sources, [name]))
        element = onnx.helper.np_dtype_to_tensor_dtype(dtype)
        return onnx.helper.make_tensor_value_info(name, element, ["rows"])

    def _position(self, value: Expr, labels: list[Any]) -> str:
        def numbered(node: Any) -> Expr:
            if isinstance(node, Constant):
                return Constant(labels.index(node.value))
            return Case(
                [(test, numbered(result)) for test, result in node.branches], numbered(node.default)
            )

        return self._write(numbered(value))

    def _write(self, value: Expr) -> str:
        if value not in self._written:
            self._written[value] = self._translate(value)
        return self._written[value]

    def _translate(self, value: Expr) -> str:
        match value:
            case Constant(constant):
                return self._constant(
                    np.array(math.nan if constant is None else as_number(constant))
                )
            case Input(name):
                if holds_text(value) != holds_text(self._inputs[name]):
                    raise ValueError(f"the column {name!r} holds text for only some of the models")
                return name
            case Shared(_, inner):
                return self._write(inner)
            case AsDouble() | Clip() | Calendar():
                return self._write(spelled_out(value))
            case Call(function, arguments):
                return self._call(function, [*map(self._write, arguments)])
            case Missing(inner, negated):
                present = self._is_present(inner)
                return present if negated else self._add("Not", present)
            case Among(inner, listed, negated):
                others = [case for text in value.caseless for case in _usual_cases(text)]
                found = self._is_among(inner, (*listed, *others))
                return (
                    self._add("And", self._add("Not", found), self._is_present(inner))
                    if negated
                    else found
                )
            case Case(branches, default):
                result = self._write(default)
                for test, chosen in reversed(branches):
                    result = self._add("Where", self._write(test), self._write(chosen), result)
                return result
            case Numbered(inner, numbers, caseless):
                cases = {case: at for text, at in caseless.items() for case in _usual_cases(text)}
                return self._number_of(inner, {**cases, **numbers})
            case Lookup(position, cells):
                if position not in self._indices:
                    self._indices[position] = self._add("Cast", self._write(position), to=_INT64)
                column = self._constant(np.array([*map(as_number, cells)]))
                return self._add("Gather", column, self._indices[position])
        raise NotImplementedError(value)

    def _call(self, function: str, values: list[str]) -> str:
        if function in _FUNCTIONS:
            return self._add(_FUNCTIONS[function], *values)
        if function != "floor":
            return reduce(lambda left, right: self._add(_OPERATORS[function], left, right), values)
        # Older runtimes have no Floor for doubles. Adding x - x keeps a NaN through the casts.
        (number,) = values
        whole = self._add("Cast", self._add("Cast", number, to=_INT64), to=_DOUBLE)
        is_above = self._add("Cast", self._add("Greater", whole, number), to=_DOUBLE)
        return self._add("Add", self._add("Sub", whole, is_above), self._add("Sub", number, number))

    def _is_present(self, value: Expr) -> str:
        if holds_text(value):
            return self._add("Not", self._is_among(value, ("",)))
        return self._add("Equal", self._write(value), self._write(value))

    def _is_among(self, value: Expr, listed: tuple[Any, ...]) -> str:
        if holds_text(value):
            return self._add("Cast", self._encode(value, dict.fromkeys(listed, 1)), to=_BOOL)
        if len(listed) > FEW_VALUES:
            return self._add("Cast", self._number_of(value, dict.fromkeys(listed, 1)), to=_BOOL)
        tensor = self._write(value)
        return self._call(
            "or", [self._add("Equal", tensor, self._write(Constant(item))) for item in listed]
        )

    def _encode(self, text: Expr, numbers: Mapping[Any, int]) -> str:
        """Return the integer that goes with each text, or zero."""
        spelled = {spell(key): number for key, number in numbers.items()} or {"": 0}
        table = {"keys_strings": [*spelled], "values_int64s": [*spelled.values()]}
        encoder = {"domain": "ai.onnx.ml", "default_int64": 0, **table}
        return self._add("LabelEncoder", self._write(text), **encoder)

    def _number_of(self, value: Expr, numbers: Mapping[Any, int]) -> str:
        """Return the double that goes with each value, or zero."""
        if holds_text(value):
            return self._add("Cast", self._encode(value, numbers), to=_DOUBLE)
        # LabelEncoder takes no doubles, so this finds the last key that is at most the value.
        pairs = sorted((as_number(key), number) for key, number in numbers.items())
        n_steps = (len(pairs) - 1).bit_length()
        pairs += [(math.nan, 0)] * (2**n_steps - len(pairs))
        keys, results = map(self._constant, np.array(pairs, float).T)
        tensor, found = self._write(value), self._constant(np.array(0, np.int64))
        for step in reversed(range(n_steps)):
            tried = self._add("Add", found, self._constant(np.array(2**step, np.int64)))
            fits = self._add("LessOrEqual", self._add("Gather", keys, tried), tensor)
            found = self._add("Where", fits, tried, found)
        is_key = self._add("Equal", self._add("Gather", keys, found), tensor)
        result = self._add("Gather", results, found)
        return self._add("Where", is_key, result, self._write(Constant(0)))

    def _constant(self, array: np.ndarray) -> str:
        name = f"{self._prefix}c{len(self.constants)}"
        self.constants.append(onnx.numpy_helper.from_array(array, name))
        return name

    def _add(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"{self._prefix}{len(self.nodes)}"
        self.nodes.append(onnx.helper.make_node(operator, inputs, [name], **attributes))
        return name


def _usual_cases(text: str) -> list[str]:
    """Return a text's usual letter cases, since StringNormalizer would need a system locale."""
    return [text.lower(), text.upper(), text.title(), text.capitalize()]
