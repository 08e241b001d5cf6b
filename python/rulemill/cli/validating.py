"""`rulemill report --validate`: the fit of a saved model, repeated on its training file."""

from pathlib import Path
from typing import Any

import pandas as pd

from rulemill.batch.jobs import Arguments, Layout
from rulemill.batch.worker import fit_arguments
from rulemill.cli.fitting import read_problem
from rulemill.cli.settings import make_estimator, read_parameters
from rulemill.files import ReadOptions
from rulemill.files.names import loose_name
from rulemill.files.read import DataFile
from rulemill.model import Model, RuleEnsemble, RuleList, Scorecard, SurvivalEnsemble
from rulemill.review import validate

METHODS: dict[type, str] = {Scorecard: "scorecard", RuleList: "neurorule"}
TASKS: dict[str, Any] = {"classes": "classification", "numbers": "regression", "survival": None}
LOSS_PARAMETERS = {"tweedie": "power", "quantile": "quantile"}


def validate_saved(
    model: Model, path: Path, reading: ReadOptions, roles: Layout, settings: Path | None
) -> pd.DataFrame:
    """Return `validate` of the estimator that gives this model from this file.

    A model file does not hold every parameter. The same rows and parameters give the same model,
    so fitting once more shows whether the `settings` have supplied the rest.
    """
    names = [column.name for column in model.columns]
    file = DataFile(path, reading, [*roles.special, *names])
    drop = sorted({*file.names} - {*file.find_all([*roles.special, *names])})
    categorical = [own.name for own in model.columns if own.kind == "category" and not own.ordinal]
    given = read_parameters(settings, {})
    parameters = {"n_jobs": -1} | _recorded(model, given) | given
    problem = read_problem(
        file, roles, drop, categorical, TASKS[model.family.kind], parameters, None
    )
    method = METHODS.get(type(model), "sr4fit")
    estimator = make_estimator(method, problem.task, False, problem.parameters)
    arguments = Arguments(*problem.rows())
    again = fit_arguments(estimator, arguments).model_
    if _content(again) != _content(model):
        raise ValueError(
            f"fitting {path} gives another model, so validating that fit would not describe this "
            "one; name the training file, with any --weights and --group of the fit, and put its "
            "other parameters in a --settings file"
        )
    X, y, weights, groups, _ = arguments
    return validate(estimator, X, y, sample_weight=weights, groups=groups, n_jobs=estimator.n_jobs)


def _content(model: Model) -> list[Any]:
    """Return what must match. A file may spell names in another case or Unicode form."""
    return [[loose_name(term.label) for term in model.terms], model.printed_weights()]


def _recorded(model: Model, given: dict[str, Any]) -> dict[str, Any]:
    """Return the parameters that can be read from a model."""
    found: dict[str, Any] = {"threshold": None if "costs" in given else model.threshold}
    if model.family.is_binary:
        found["pos_label"] = model.class_family.classes.tolist()[model.positive]
    if model.class_weights and model.class_weights.how == "balanced":
        found["class_weight"] = "balanced"
    match model:
        case Scorecard(scale=scale) if scale:
            found |= vars(scale) | {"missing": "neutral" if model.neutral_missing else None}
        case SurvivalEnsemble():
            found |= {"horizon": model.horizon, "pos_label": model.event_label}
        # The default loss, "auto", gives squared error or Poisson's.
        case RuleEnsemble(classes=None, loss=loss) if loss not in ("squared_error", "poisson"):
            found["loss"] = loss
            if loss in LOSS_PARAMETERS:
                found[LOSS_PARAMETERS[loss]] = model.loss_parameter
    for name in ("exposure", "offset"):
        found[name] = getattr(model, name, None)
    found["monotone"] = dict(getattr(model, "monotone", ())) or None
    return {name: value for name, value in found.items() if value is not None}
