"""A model as an ONNX graph of plain operators on doubles."""

import math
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
                # StringNormalizer needs a system locale, so the usual cases are listed instead.
                cases = (str.lower, str.upper, str.title, str.capitalize)
                others = [case(text) for text in value.caseless for case in cases]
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
        tensor = self._write(value)
        if holds_text(value):
            keys = list(dict.fromkeys(map(spell, listed)))
            table = {"keys_strings": keys, "values_int64s": [1] * len(keys), "default_int64": 0}
            return self._add(
                "Cast", self._add("LabelEncoder", tensor, domain="ai.onnx.ml", **table), to=_BOOL
            )
        return self._call(
            "or", [self._add("Equal", tensor, self._write(Constant(item))) for item in listed]
        )

    def _constant(self, array: np.ndarray) -> str:
        name = f"{self._prefix}c{len(self.constants)}"
        self.constants.append(onnx.numpy_helper.from_array(array, name))
        return name

    def _add(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"{self._prefix}{len(self.nodes)}"
        self.nodes.append(onnx.helper.make_node(operator, inputs, [name], **attributes))
        return name
