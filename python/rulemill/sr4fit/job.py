"""One fit as the kernels take it, and the model that their answer makes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from rulemill import _core
from rulemill._frozen import amended
from rulemill.inspection import with_notes
from rulemill.model import RuleEnsemble, Scorecard, SurvivalEnsemble, Term
from rulemill.model.terms import KernelTerm, from_kernel, to_kernel
from rulemill.problem import Data, Response, kernel_data
from rulemill.sr4fit.constraints import Demands
from rulemill.sr4fit.selection import Candidates, Selection
from rulemill.sr4fit.settings import Settings
from rulemill.table import Column
from rulemill.table.derived import Derived, Operation
from rulemill.training import Training

_REFUSALS = {
    "Overflow": "the target and a column differ so much in size that a weight overflows",
    "Separated": (
        "column {column!r} gives the time {target!r} away, so the hazard ratios are too large to "
        "compute with; leave it out, or fit the time with SR4FitRegressor"
    ),
    "Constant": "the required slope of {column!r} needs rows that differ in it",
    "DividesNothing": "{rule} covers no rows, or all of them",
    "Repeated": "{rule} divides the rows just as an earlier one does",
    "TooLong": "{rule} has more than max_conditions={most} conditions",
    "NotMonotone": "{rule} cannot be monotone in the directions given",
    "Joined": "{rule} joins a column of no_interactions, or of a credit scorecard, to another",
    "OffCuts": "{rule} has a cut that is not in cuts",
}


@dataclass(frozen=True, eq=False)
class Job:
    """Everything that one fit needs, read and checked.

    Attributes
    ----------
    incumbents : sequence of Term
        Those of the model to start from.
    candidates : sequence of Term
        Those of another forest, the most frequent first.
    wanted : sequence of Column
        Columns that inspection is to leave as they are, besides those in the `demands`.
    all_columns : sequence of Column
        The columns of `X`, if the training data is `narrowed` to some of them.
    """

    training: Training
    response: Response
    settings: Settings
    demands: Demands
    incumbents: Sequence[Term] = ()
    candidates: Sequence[Term] = ()
    wanted: Sequence[Column] = ()
    all_columns: Sequence[Column] = ()

    def narrowed(self) -> "Job":
        """Return it without the ignored columns, which the kernels would read and might copy."""
        training, table = self.training, self.training.table
        used = [at for at in range(len(table.columns)) if at not in training.ignored]
        kept = used or [0]  # A table needs a column.
        columns, values = tuple(table.columns[at] for at in kept), [table.values[at] for at in kept]
        training = amended(
            training,
            table=amended(table, columns=columns, values=values),
            ignored=frozenset(() if used else kept),
        )
        return amended(self, training=training, all_columns=table.columns)

    def problem(self) -> tuple[Data, list[tuple[KernelTerm, str, tuple[float, ...]]]]:
        """Return the rows, and the supplied terms with their roles and weights."""
        inputs, required = self.training.inputs.columns, [rule for _, rule in self.demands.rules]
        roles = {"required": required, "incumbent": self.incumbents, "candidate": self.candidates}
        supplied = [
            (factors, role, term.weights)
            for role, terms in roles.items()
            if terms
            for term, factors in zip(terms, to_kernel(terms, inputs), strict=True)
        ]
        return kernel_data(
            self.training, self.response, self.demands.on(inputs, self.wanted)
        ), supplied

    def run(self, *budgets: Settings) -> list[dict[str, Any]]:
        """Return the kernels' answer under its settings, or one for each of some others."""
        try:
            return _core.fit(self.problem(), budgets or [self.settings])
        except _core.Refusal as refusal:
            raise self.in_words(refusal) from None

    def in_words(self, error: Exception) -> Exception:
        """Return an error of the kernels as the user is to see it."""
        if not isinstance(error, _core.Refusal):
            return error
        reason, at = error.args
        columns = dict(enumerate(column.origin.name for column in self.training.inputs.columns))
        rules = dict(enumerate(text for text, _ in self.demands.rules))
        words = {"target": self.training.target, "most": self.settings.max_conditions}
        words |= {"column": columns.get(at), "rule": f"the required rule {rules.get(at)!r}"}
        return ValueError(_REFUSALS[reason].format_map(words))

    def read(self, fitted: dict[str, Any], **fields: Any) -> tuple[RuleEnsemble, Selection]:
        """Return the model in one of the kernels' answers, and SR3's part in it."""
        training = with_notes(self._with_discovered(fitted["derived"]), fitted["notes"])
        inputs, loss = (*training.table.columns, *training.parts), fitted["loss"]
        fields |= training.model_fields | {
            "loss": loss,
            "link": _core.LOSS_LINKS[loss],
            "loss_parameter": self.response.parameter if training.classes is None else None,
            "monotone": tuple(self.demands.directions.items()),
            "exposure": training.exposure,
            "offset": training.offset,
            "offset_mean": fitted["offset_mean"],
            "intercept": tuple(fitted["intercept"]),
            "terms": tuple(self._term(inputs, *term) for term in fitted["terms"]),
        }
        if self.all_columns:
            noted = {column.name: column for column in training.table.columns}
            fields["columns"] = tuple(noted.get(own.name, own) for own in self.all_columns)
        fields["floor"], fields["ceiling"] = fitted["limits"]
        if self.settings.method == "published" and loss == "softmax":
            fields |= {"link": "one-vs-rest", "loss": "logistic"}
        if card := fitted["card"]:
            model: RuleEnsemble = Scorecard.of_bins(
                **fields,
                step=card[0],
                base=int(card[1]),
                scale=self.settings.scale,
                n_rows=training.table.n_rows,
                neutral_missing=self.settings.neutral_missing,
            )
        elif baseline := fitted["baseline"]:
            event = (training.y.dtype.names or ("event",))[0]
            model = SurvivalEnsemble(
                **fields, event=event, baseline=tuple(baseline[0]), horizon=baseline[1]
            )
        else:
            model = RuleEnsemble(**fields)
        model = amended(model, terms=tuple([model.terms[at] for at in model.printed_order()]))

        beta, w, factors, lam, n_iter = fitted["relaxation"]
        beta, w = (vector.reshape(model.n_scores, -1).T for vector in (beta, w))
        return model, Selection(
            beta, w, factors, lam, n_iter, Candidates(fitted["candidates"], inputs)
        )

    def _with_discovered(self, derived: Sequence[tuple[Operation, int, int, bool]]) -> Training:
        """Return the training data with the inputs that the search derived, after its own."""
        if not derived:
            return self.training
        columns = self.training.table.columns
        names = {column.name for column in columns}
        found = (
            Derived.of(operation, columns[first], columns[second], has_gaps, names)
            for operation, first, second, has_gaps in derived
        )
        return amended(self.training, parts=(*self.training.parts, *found))

    def _term(self, inputs: Sequence[Column], factors: KernelTerm, *numbers: Any) -> Term:
        weights, support, mean, spread, outcome = numbers
        if self.response.loss == "logistic" and outcome:
            outcome = [1 - outcome[0], outcome[0]][:: -1 if self.training.positive == 0 else 1]
        is_rule = {kind for kind, _, _ in factors} <= {"condition"}
        return Term(
            from_kernel(factors, inputs),
            support,
            weights=tuple(weights),
            outcome=tuple(outcome),
            numeric_moments=None if is_rule else (mean, spread),
        )
