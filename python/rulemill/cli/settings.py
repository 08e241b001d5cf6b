"""An estimator from the options of `rulemill fit`, and from a TOML file of its parameters."""

import difflib
import tomllib
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path
from typing import Any

import rulemill
from rulemill.batch.result import load_models
from rulemill.errors import InputError, Parameter

CLASSIFIERS = {
    "sr4fit": "SR4FitClassifier",
    "scorecard": "ScorecardClassifier",
    "neurorule": "NeuroRuleClassifier",
}
OTHERS = {"regression": "SR4FitRegressor", "survival": "SR4FitSurvival"}
FOREST_HOMES = {"XGB": "xgboost", "LGBM": "lightgbm", "DecisionTree": "sklearn.tree"}


def read_parameters(path: Path | None, options: dict[str, Any]) -> dict[str, Any]:
    """Return the file's parameters, and over them the options that were given."""
    parameters: dict[str, Any] = {}
    if path is not None:
        try:
            parameters = tomllib.loads(path.read_text("utf-8-sig"))
        except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
            raise ValueError(f"{path} is not TOML in UTF-8: {error}") from None
        if "start_from" in parameters:
            parameters["start_from"] = path.parent / parameters["start_from"]
    parameters |= {name: value for name, value in options.items() if value is not None}
    if isinstance(least := options.get("min_rows"), float) and least.is_integer():
        parameters["min_rows"] = int(least)
    if "start_from" in parameters:
        parameters["start_from"] = load_models(parameters["start_from"])
    if parameters.get("derived_features") in ("none", ["none"]):
        parameters["derived_features"] = None
    elif parameters.get("derived_features") == ["auto"]:
        parameters["derived_features"] = "auto"
    if "forest" in parameters:
        parameters["forest"] = _make_forest(parameters["forest"])
    return parameters


def read_directions(texts: Iterable[str] | None) -> dict[str, int] | None:
    """Return the directions of options such as ``income=-1``."""
    directions = {}
    for text in texts or ():
        name, _, way = text.rpartition("=")
        if not name or way.strip() not in ("1", "+1", "-1"):
            raise ValueError(f"--monotone must be COLUMN=1 or COLUMN=-1, not {text!r}")
        directions[name] = int(way)
    return directions or None


def make_estimator(method: str, task: str, published: bool, parameters: dict[str, Any]) -> Any:
    """Return the estimator of a method and a task, or say which setting does not go with it."""
    if task != "classification" and method != "sr4fit":
        raise ValueError(
            f"--method {method} is for classes, and the task is {task} (--task chooses)"
        )
    name = OTHERS.get(task) or CLASSIFIERS[method]
    kind = getattr(rulemill, name)
    known = kind().get_params(deep=False)
    if unknown := [parameter for parameter in parameters if parameter not in known]:
        raise _misplaced(unknown[0], name)
    if published and (task == "survival" or method == "scorecard"):
        raise ValueError(f"--published follows a paper, and {name} has none")
    return kind.as_published(**parameters) if published else kind(**parameters)


def _misplaced(parameter: str, estimator: str) -> Exception:
    uses = {
        "SR4FitClassifier": "classes (--task chooses)",
        "SR4FitRegressor": "regression (--task chooses)",
        "SR4FitSurvival": "times with an --event",
        "ScorecardClassifier": "--method scorecard",
        "NeuroRuleClassifier": "--method neurorule",
    }
    known = {name: getattr(rulemill, name)().get_params(deep=False) for name in uses}
    if homes := [uses[name] for name in uses if parameter in known[name]]:
        return InputError(Parameter(parameter), f" is for {homes[0]}, and {estimator} lacks it")
    close = difflib.get_close_matches(parameter, [*known[estimator]], 1)
    hint = f"; is it {close[0]!r}?" if close else ""
    return ValueError(f"{estimator} has no parameter {parameter!r}{hint}")


def _make_forest(table: Any) -> Any:
    """Return the tree ensemble that a table names. Only three libraries are ever imported."""
    name = str(table.get("name", "")) if isinstance(table, dict) else ""
    homes = (home for start, home in FOREST_HOMES.items() if name.startswith(start))
    kind = getattr(import_module(next(homes, "sklearn.ensemble")), name, None)
    if not (isinstance(kind, type) and name.endswith(("Classifier", "Regressor"))):
        raise ValueError('[forest] needs the name of a tree ensemble, as in name = "XGBRegressor"')
    return kind(**{key: value for key, value in table.items() if key != "name"})
