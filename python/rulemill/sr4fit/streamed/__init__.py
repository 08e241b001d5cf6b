"""Finish a fit of a sample on the whole table that it was drawn from, a block at a time.

`read_training` draws the sample, and the usual fit runs on it. `scan` and `refit` then read the
whole table. Each pass is a `Blocks.fold` of sums that merge, so one code serves files and Dask.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, cast

import numpy as np

from rulemill.errors import held_warnings
from rulemill.inspection import with_notes
from rulemill.model import RuleEnsemble, Scorecard, Term
from rulemill.model.terms import to_kernel
from rulemill.sr4fit.job import Job
from rulemill.sr4fit.streamed.reader import target_limits
from rulemill.sr4fit.streamed.refit import recounted, refitted
from rulemill.sr4fit.streamed.scan import rare_rules

SUMMED_LOSSES = ("squared_error", "poisson", "gamma", "tweedie", "logistic", "softmax")
"""Cox's risk sets do not add over blocks, and the robust losses need quantiles of all the rows."""


def _is_summed(job: Job) -> bool:
    """Return whether a job's model can be finished on all the rows."""
    return job.response.loss in SUMMED_LOSSES and job.settings.method != "published"


def scanned(job: Job, fitted: dict[str, Any]) -> dict[str, Any]:
    """Return the kernels' answer to a job, with any rare rules that the sample hid."""
    if not _is_summed(job):
        return fitted
    # The test counts each row as independent.
    if job.training.groups is not None or any(kind == "key" for kind, _, _ in fitted["notes"]):
        return fitted
    with held_warnings():
        model = job.read(fitted)[0]
        rules = rare_rules(job, model, _limits(job, fitted))
    zeros = [0.0] * model.n_scores  # The refit gives them their weights and statistics.
    added = [
        (own, zeros, 0.0, 0.0, 0.0, zeros) for own in to_kernel(rules, job.training.table.columns)
    ]
    return fitted | {"terms": [*fitted["terms"], *added]}


def on_all_rows(
    model: RuleEnsemble, job: Job, fitted: dict[str, Any], refit_job: Callable[..., Job]
) -> RuleEnsemble:
    """Return the model of a job's answer with the weights and statistics of all the rows.

    `refit_job` gives the job that weighs some terms of a model on some training data.
    """
    if not _is_summed(job):
        return model
    asked = [*job.incumbents, *(rule for _, rule in job.demands.rules)]
    structures = {term.structure for term in asked}
    slopes = {*job.demands.linear, *job.demands.logarithms}

    def is_required(term: Term) -> bool:
        sloped = (factor.column.name for factor in term.numeric_factors)
        return term.structure in structures or any(name in slopes for name in sloped)

    with held_warnings():
        if fitted["card"]:
            model, n_errors = recounted(cast(Scorecard, model), job), 0
        else:
            again = refit_job(model, model.terms, job.training)
            model, n_errors = refitted(model, again, _limits(job, fitted), is_required)
        notes = [
            (kind, at, [n_errors] if kind == "gross errors" else numbers)
            for kind, at, numbers in fitted["notes"]
        ]
        # The note that only a sample was fitted no longer holds.
        return replace(model, notes=with_notes(replace(job.training, notes=()), notes).notes)


def _limits(job: Job, fitted: dict[str, Any]) -> tuple[float, float]:
    has_errors = any(kind == "gross errors" for kind, _, _ in fitted["notes"])
    return target_limits(job) if has_errors else (-np.inf, np.inf)
