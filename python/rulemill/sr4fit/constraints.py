"""What a reviewer demands of a model: monotone columns, and terms that it must or must not have."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from rulemill.errors import InputError, Parameter
from rulemill.model import Term
from rulemill.model.parse import parse_rule
from rulemill.problem import Constraints, Response
from rulemill.sr4fit.settings import Settings
from rulemill.table import Column, Table
from rulemill.table.columns import spread_rows
from rulemill.table.infer import find_column, find_columns
from rulemill.training import Training

PLAIN_Z = 4.0
JUDGED_ROWS = 20_000


class Demands(NamedTuple):
    """The demands, with columns by name.

    Attributes
    ----------
    directions : dict
        See `read_directions`.
    alone : set of str
        The columns that appear only in terms of their own.
    linear : set of str
        Those whose linear term the model must have.
    rules : list
        The rules that it must have, each with the user's words for it.
    """

    directions: dict[str, int]
    alone: Collection[str] = ()
    linear: Collection[str] = ()
    rules: Sequence[tuple[str, Term]] = ()

    def on(self, inputs: Sequence[Column], wanted: Iterable[Column]) -> list[Constraints]:
        """Return the constraints on some inputs. Those `wanted` are to stay as they are."""
        read = (column for _, rule in self.rules for column in rule.columns)
        pinned = {*self.directions, *self.linear, *(column.name for column in (*wanted, *read))}
        return [
            Constraints(
                direction=self.directions.get(column.name, 0),
                alone=column.origin.name in self.alone,
                linear=column.name in self.linear,
                pinned=column.origin.name in pinned,
            )
            for column in inputs
        ]


def read_demands(
    estimator: Any, training: Training, response: Response, settings: Settings
) -> Demands:
    """Return an estimator's `monotone`, `no_interactions` and `required_rules`, checked."""
    names = [column.name for column in training.table.columns]
    alone = [names[at] for at in find_columns(estimator.no_interactions, names, "no_interactions")]
    directions = read_directions(estimator.monotone, training.table, response)
    required = _read_required(estimator.required_rules, training, settings)
    _check_class_meant(directions, training, response)
    return Demands(directions, set(names if settings.scale else alone), *required)


def read_directions(monotone: Any, table: Table, response: Response) -> dict[str, int]:
    """Return the way that the score must move with each monotone column.

    The kernels hold each term's weight to the sign that makes it monotone alone, and so their sum
    is too, for all inputs.
    """
    if not isinstance(monotone, Mapping | None):
        raise TypeError(f"monotone must be a dict such as {{'age': 1}}, not {monotone!r}")
    names, directions = [column.name for column in table.columns], {}
    for key, direction in (monotone or {}).items():
        column = table.columns[find_column(key, names, "monotone")]
        if direction not in (-1, 0, 1):
            raise ValueError(f"monotone[{key!r}] must be 1, -1 or 0, not {direction!r}")
        if direction and not column.is_ordered:
            raise ValueError(
                f"monotone needs numbers, dates or ordered_features, but {key!r} is a {column.kind}"
            )
        if direction and response.loss == "softmax":
            raise ValueError("monotone needs two classes or a number as the target")
        if direction:
            directions[column.name] = int(direction)
    return directions


def _check_class_meant(
    directions: Mapping[str, int], training: Training, response: Response
) -> None:
    """Refuse directions that plainly speak of the first class, when no class was named."""
    if not directions or training.classes is None or training.positive is not None:
        return
    table = training.inputs
    rows = spread_rows(table.n_rows, JUDGED_ROWS)
    weights = None if response.weights is None else response.weights[rows]
    errors = response.values[rows] - np.average(response.values[rows], weights=weights)
    errors *= 1.0 if weights is None else weights
    agreement = []
    for column, values in zip(table.columns, table.values, strict=True):
        if column.name in directions:
            present = ~np.isnan(values[rows])
            ordered = np.sort(own := values[rows][present])
            ranks = ordered.searchsorted(own) + ordered.searchsorted(own, "right") - len(own)
            scores = directions[column.name] * ranks * errors[present]
            agreement.append(scores.sum() / (np.linalg.norm(scores) or 1.0))
    # One mistaken direction among sound ones is the user's to keep; it is not the wrong class.
    total, agreeing = sum(agreement), sum(z for z in agreement if z > 0)
    if total < -max(PLAIN_Z * len(agreement) ** 0.5, 2 * agreeing):
        first, second = training.classes.tolist()
        raise InputError(
            f"the directions in monotone speak of the class {second!r}, and the data plainly "
            "contradicts them; set ",
            Parameter("pos_label"),
            f" to {first!r} if they are meant for that class, or to {second!r} to keep them",
        )


def _read_required(
    texts: Any, training: Training, settings: Settings
) -> tuple[set[str], list[tuple[str, Term]]]:
    """Return the columns whose linear terms are required, and the required rules."""
    if isinstance(texts, str) or not isinstance(texts, Iterable | None):
        raise TypeError(f"required_rules must be a list of rules in words, not {texts!r}")
    columns = {column.name: column for column in training.table.columns}
    linear: set[str] = set()
    rules: list[tuple[str, Term]] = []
    for given in () if texts is None else texts:
        text: Any = getattr(given, "label", given)
        is_full = len(rules) + len(linear) == settings.max_terms
        problems = {f"is one more than max_terms={settings.max_terms} allows": is_full}
        if isinstance(text, str) and text in columns:
            kind = columns[text].kind
            problems |= {
                f"names a {kind} column, which has no slope": kind != "number",
                "names the exposure or the offset": text in (training.exposure, training.offset),
                "is a slope, which include='rules' and a scorecard leave out": not settings.linear,
                "is listed twice": text in linear,
            }
            linear.add(text)
        else:
            rules.append((text, Term(tuple(parse_rule(text, training.inputs.columns)))))
        if problem := next(filter(problems.get, problems), None):
            raise ValueError(f"the required rule {text!r} {problem}")
    return linear, rules
