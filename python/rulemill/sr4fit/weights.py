"""Give chosen terms their weights, in the user's units."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rulemill import _core
from rulemill.model import RuleEnsemble, RuleTerm, Term
from rulemill.model.links import LINKS
from rulemill.model.terms import Summary, inputs_of, to_kernel
from rulemill.sr4fit.bands import Limits, without_overlap
from rulemill.sr4fit.response import Response
from rulemill.sr4fit.rounding import with_short_weights
from rulemill.sr4fit.settings import Settings
from rulemill.sr4fit.terms import rule_tidier
from rulemill.table import Floats
from rulemill.table.parts import read_inputs
from rulemill.training import Training

CLASS_NOISE = 2.0
"""The least standard deviation that one row's evidence has, in log-odds."""


@dataclass(frozen=True)
class Weigher:
    """Fits the weights of terms on some training data."""

    training: Training
    response: Response
    settings: Settings

    def weigh(
        self, terms: Sequence[Term], directions: Mapping[str, int]
    ) -> tuple[RuleEnsemble, float]:
        """Return the model with these terms, fitted on all rows under a ridge, and its noise."""
        signs, response = [term.sign(directions) or 0 for term in terms], self.response
        weights, noise, summaries = _core.refit(*self._bind(terms), signs, response, self.settings)
        weights = weights.reshape(response.n_scores, -1).T
        model = self.assemble(terms, weights, summaries, monotone=(*directions.items(),))
        return model, self._noise(noise)

    def as_printed(
        self, model: RuleEnsemble, noise: float, is_fixed: Callable[[Term], bool]
    ) -> RuleEnsemble:
        """Return a weighed model restated and rounded. Terms that are fixed stay as they are."""
        # A constraint can hold at zero, on all the rows, a term that a sample wanted.
        terms = tuple(it for it in model.terms if any(it.weights) or is_fixed(it))
        model = self.restate(replace(model, terms=terms), is_fixed)
        if self.response.values.any():
            model = with_short_weights(model, noise, self.training, self.response.weights)
        return in_printed_order(model)

    def restate(
        self, model: RuleEnsemble, is_fixed: Callable[[Term], bool], **limits: Any
    ) -> RuleEnsemble:
        """Return a model whose columns' own rules do not overlap, within any further `Limits`."""
        settings = self.settings
        support = (settings.min_rows or 2) / self.training.table.n_rows
        budget = Limits(settings.max_terms, settings.max_conditions, support, **limits)
        return without_overlap(model, is_fixed, self._describe, budget)

    def assemble(
        self, terms: Sequence[Term], weights: Floats, summaries: Sequence[Any], **fields: Any
    ) -> RuleEnsemble:
        """Return the model for standardised `weights`: a row for the intercept, then each term."""
        training, response = self.training, self.response
        scale = response.weight_unit
        weights = weights * scale
        intercept = weights[0] + response.centre + math.log(response.scale / scale)
        intercept -= response.offset_mean
        built = []
        for term, own, summary in zip(terms, weights[1:], summaries, strict=True):
            fitted, shift = term.fitted(own, self._in_units(summary))
            built.append(fitted)
            intercept = intercept + shift
        if not np.isfinite(intercept).all():
            raise ValueError(
                "the target and a column differ so much in size that a weight overflows"
            )
        fields |= {"link": response.link, "loss": response.loss, "exposure": training.exposure}
        fields |= {"offset": training.offset, "offset_mean": response.offset_mean}
        fields |= {"loss_parameter": response.parameter if training.classes is None else None}
        fields |= {"intercept": tuple(intercept.tolist()), "terms": tuple(built)}
        return RuleEnsemble(**training.model_fields | fields)

    def _bind(self, terms: Sequence[Term]) -> tuple[list[Floats], list[_core.Term]]:
        inputs = inputs_of(terms)
        return read_inputs(self.training.table, inputs), to_kernel(terms, inputs)

    def summarize(self, terms: Sequence[Term]) -> list[Any]:
        """Return the kernels' summary of each term."""
        return _core.summarize(*self._bind(terms), self.response, self.settings)

    def _describe(self, rules: Sequence[Term]) -> list[Term]:
        """Return rules tidied, and with their supports and outcomes."""
        tidy = rule_tidier(self.training.inputs)
        rules = [RuleTerm(tidy(rule.conditions) or rule.conditions) for rule in rules]
        summaries = map(self._in_units, self.summarize(rules))
        return [rule.fitted((), summary)[0] for rule, summary in zip(rules, summaries, strict=True)]

    def _in_units(self, summary: Any) -> Summary:
        support, mean, spread, means = summary
        outcome = [self.response.centre + self.response.scale * it for it in means]
        if self.training.classes is not None and len(outcome) == 1:
            outcome.insert(1 - self.training.model_fields["positive"], 1 - outcome[0])
        return Summary(support, mean, spread, tuple(outcome))

    def _noise(self, standardised: float) -> float:
        """Return how far one row strays from its score, given that in the kernels' units."""
        if self.training.classes is not None:
            return CLASS_NOISE
        if LINKS[self.response.link].is_multiplicative:
            return min(standardised, 1.0)
        return standardised * self.response.scale


def in_printed_order(model: RuleEnsemble) -> RuleEnsemble:
    """Return the model with its terms as the printout has them."""
    return replace(model, terms=tuple(model.terms[at] for at in model.printed_order()))
