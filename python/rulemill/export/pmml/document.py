"""A PMML document's parts: its fields, and a Scorecard, a RuleSetModel or a RegressionModel.

The model element gives the total or the deciding rule, and the outputs follow from that.
"""

import math
from collections.abc import Iterator
from functools import cached_property
from itertools import groupby

from rulemill import _core
from rulemill.export.pmml.expressions import TYPES, E, Element, Writer, apply, number, typed
from rulemill.model.expression import (
    Expr,
    Input,
    Shared,
    call,
    choose,
    holds_text,
    possible_values,
    result_type,
)
from rulemill.model.program import Program, TermForm
from rulemill.table import spell

N_REASONS = 3
POINT_STEP = 2.0**-24
"""Shares of a rule's points are multiples of this, so that they add up without rounding."""


class Document:
    """The parts of one model's document."""

    def __init__(self, program: Program) -> None:
        self._program, self._outputs = program, program.outputs_apart()
        self._writer = Writer([*program.inputs, *self._outputs])

    def build(self) -> Element:
        """Return the whole document."""
        program = self._program
        fields = [
            E.DataField(
                *(E.Value(value=text, property="missing") for text in _missing_texts(column)),
                name=name,
                displayName=f"{name} ({column.describe()})",
                **typed(str if holds_text(column) else float),
            )
            for name, column in program.inputs.items()
        ]
        self._target = self._writer.fresh("result")
        kind = str if program.kind == "list" or len(program.totals) > 1 else float
        labels = possible_values(program.outputs["prediction"]) if kind is str else None
        self._labels = [spell(label) for label in labels or ()]
        values = (E.Value(value=label) for label in self._labels)
        fields.append(E.DataField(*values, name=self._target, **typed(kind)))
        model = {"sum": self._sums, "card": self._card, "list": self._rule_set}[program.kind]()
        application = E.Application(name="rulemill", version=_core.__version__)
        return E.PMML(
            E.Header(application, description=f"Rules for {program.target}"),
            E.DataDictionary(*fields, numberOfFields=str(len(fields))),
            E.TransformationDictionary(*self._writer.derived),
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
                E.NumericPredictor(name=self._writer.field(value), coefficient=number(weight))
                for value, weight in pairs
            ]
            tables.append(E.RegressionTable(*predictors, intercept=number(start)))
            # The outputs add the terms again. An engine adds a table's in an order of its own,
            # which can decide a tie, and gives no sum for a class or where the offset is missing.
            again = call("+", float(start), *(value * weight for value, weight in pairs))
            name = f"sum for {self._labels[at]}" if self._labels else "sum of terms"
            self._writer.bind(program.totals[at], self._writer.field(Shared(name, again)))
        if len(tables) == 1:
            total = E.OutputField(
                name=self._writer.fresh("sum"), feature="predictedValue", **typed(float)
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
                E.Attribute(self._writer.predicate(term.test), partialScore=number(term.weights[0]))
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
                    baselineScore=number(baseline),
                )
            )
        counts_from_best = any(term.baseline is not None for term in program.terms)
        reasons = list(self._reasons(counts_from_best))
        everyone = E.Characteristic(E.Attribute(E("True"), partialScore="0"), name="everyone")
        name = self._writer.fresh("total")
        self._writer.bind(program.totals[0], name)
        total = E.OutputField(name=name, feature="predictedValue", **typed(float))
        return E.Scorecard(
            self._schema(),
            self._output(total, *reasons),
            E.Characteristics(*characteristics or [everyone]),
            functionName="regression",
            initialScore=number(program.starts[0]),
            useReasonCodes=_flag(bool(reasons)),
            reasonCodeAlgorithm="pointsAbove" if program.more_is_risk else "pointsBelow",
            baselineMethod="max" if counts_from_best else "mean",
        )

    def _reasons(self, counts_from_best: bool) -> Iterator[Element]:
        """Yield the outputs of the reasons. Engines would name columns that lost no points too."""
        terms = self._program.terms
        columns = dict.fromkeys(column for term in terms for column in term.sides)
        for rank in range(1, min(N_REASONS, len(columns)) + 1):
            name = self._writer.fresh(f"reason_{rank}")
            ranked = {"feature": "reasonCode", **typed(str)}
            if not counts_from_best:
                yield E.OutputField(name=name, rank=str(rank), **ranked)
                continue
            inner = self._writer.fresh(f"column ranked {rank}")
            yield E.OutputField(name=inner, rank=str(rank), isFinalResult="false", **ranked)
            counts = self._writer.write(call(">", self._columns_that_lose, rank - 1))
            content = apply("if", counts, E.FieldRef(field=inner))
            yield E.OutputField(content, name=name, feature="transformedValue", **typed(str))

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
                    E.Attribute(self._writer.predicate(test), partialScore=number(score))
                    for test, score in [*scores, (None, 0.0)]
                ),
                name=f"share of {column} in {term.label}",
                reasonCode=column,
                baselineScore=number(baseline),
            )

    def _rule_set(self) -> Element:
        """Return the rules, with the default as one that always holds."""
        program, names = self._program, [f"rule {at + 1}" for at in range(len(self._program.terms))]
        rules = [
            E.SimpleRule(self._writer.predicate(term.test), id=name, score=spell(term.decides))
            for term, name in zip(program.terms, names, strict=True)
        ]
        rule_set = E.RuleSet(E.RuleSelectionMethod(criterion="firstHit"), *rules)
        # Not every engine gives a rule's shares, so the outputs find the rule again.
        self._writer.field(program.totals[0])
        (name, prediction), *_ = self._outputs.items()
        decided = []
        if result_type(prediction) not in TYPES:
            decided = [E.OutputField(name=name, feature="predictedValue", **typed(str))]
            del self._outputs[name]
        output = self._output(*decided)
        return E.RuleSetModel(self._schema(), output, rule_set, functionName="classification")

    def _schema(self) -> Element:
        inputs = (E.MiningField(name=name) for name in self._program.inputs)
        return E.MiningSchema(*inputs, E.MiningField(name=self._target, usageType="target"))

    def _output(self, *first: Element) -> Element:
        self._writer.write_outputs(self._outputs)
        return E.Output(*first, *self._writer.results)


def _missing_texts(column: Input) -> tuple[str, ...]:
    """Return the values that JPMML calls invalid unless a field lists them as missing."""
    return () if holds_text(column) else ("", "NaN")


def _flag(value: bool) -> str:
    return "true" if value else "false"
