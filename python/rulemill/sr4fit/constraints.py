"""What a reviewer demands of a model: monotone columns, and terms that it must or must not have."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from rulemill.errors import InputError, Parameter
from rulemill.model import Rule, Term
from rulemill.model.parse import parse_rule
from rulemill.sr4fit.response import Response
from rulemill.sr4fit.settings import Settings
from rulemill.sr4fit.terms import Conditions, cover, rule_tidier
from rulemill.table import Table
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
    alone : frozenset of str
        The columns that appear only in terms of their own.
    slopes : frozenset of str
        Those whose linear term the model must have.
    rules : list
        The rules that it must have.
    """

    directions: dict[str, int]
    alone: frozenset[str]
    slopes: frozenset[str] = frozenset()
    rules: Sequence[Conditions] = ()

    @property
    def columns(self) -> set[str]:
        """The columns that the model is expected to read."""
        required = (it.column.origin.name for rule in self.rules for it in rule)
        return {*self.directions, *self.slopes, *required}

    def requires(self, term: Term) -> bool:
        """Return whether the model must have a term."""
        return term.label in self.slopes if term.bounds else term.conditions in self.rules

    def isolates(self, term: Term) -> bool:
        """Return whether a term joins a column that must stand alone to another."""
        return len(term.inputs) > 1 and any(it.name in self.alone for it in term.columns)

    def allows(self, term: Term) -> bool:
        """Return whether the model may have a term."""
        return term.sign(self.directions) is not None and not self.isolates(term)


def read_demands(
    estimator: Any, training: Training, response: Response, settings: Settings
) -> Demands:
    """Return an estimator's `monotone`, `no_interactions` and `required_rules`, checked."""
    table = training.table
    names = [column.name for column in table.columns]
    alone: Iterable[int] = find_columns(estimator.no_interactions, names, "no_interactions")
    alone = range(len(names)) if settings.scale else alone
    directions = read_directions(estimator.monotone, table, response)
    demands = Demands(directions, frozenset(names[at] for at in alone))
    demands = _with_required(demands, estimator.required_rules, training, settings)
    _check_class_meant(directions, training, response)
    return demands


def read_directions(monotone: Any, table: Table, response: Response) -> dict[str, int]:
    """Return the way that the score must move with each monotone column.

    If each term's weight has the sign that `Term.sign` gives, each term is monotone alone, and so
    is their sum, for all inputs.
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
        if direction and response.n_scores > 1:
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


def _with_required(demands: Demands, texts: Any, training: Training, settings: Settings) -> Demands:
    if texts is None:
        return demands
    if isinstance(texts, str) or not isinstance(texts, Iterable):
        raise TypeError(f"required_rules must be a list of rules in words, not {texts!r}")
    inputs, tidy = training.inputs, rule_tidier(training.inputs)
    positions = {column.name: at for at, column in enumerate(training.table.columns)}
    splits: dict[bytes, Conditions] = {}
    slopes: set[str] = set()
    for given in texts:
        text = getattr(given, "label", given)
        is_full = len(splits) + len(slopes) == settings.max_terms
        problems = {f"is one more than max_terms={settings.max_terms} allows": is_full}
        if isinstance(text, str) and text in positions:
            kind = inputs.columns[positions[text]].kind
            problems |= {
                f"names a {kind} column, which has no slope": kind != "number",
                "names the exposure or the offset": positions[text] in training.reserved,
                "is a slope, which include='rules' and a scorecard leave out": not settings.linear,
                "is listed twice": text in slopes,
            }
            slopes.add(text)
        else:
            rule = Rule(tidy(parse_rule(text, inputs.columns)) or ())
            rows, everyone = cover([rule.conditions, ()], training.table)
            split = min(rows.tobytes(), (rows ^ everyone).tobytes())
            problems |= rule_problems(rule, demands, training, settings) | {
                "covers no rows, or all of them": not rows.any() or np.array_equal(rows, everyone),
                "divides the rows just as an earlier one does": split in splits,
            }
            splits[split] = rule.conditions
        if problem := next(filter(problems.get, problems), None):
            raise ValueError(f"the required rule {text!r} {problem}")
    return demands._replace(slopes=frozenset(slopes), rules=list(splits.values()))


def rule_problems(
    rule: Rule, demands: Demands, training: Training, settings: Settings
) -> dict[str, bool]:
    """Return what could be wrong with a rule that the search did not make, and whether it is."""
    most, cuts = settings.max_conditions, training.cuts
    cut_there = (it for it in rule.conditions if it.column.name in cuts and it.value is not None)
    cycles = {it.origin.name for it in rule.inputs if it.cycle}
    is_monotone = rule.sign(demands.directions) is not None and cycles.isdisjoint(
        demands.directions
    )
    return {
        f"has more than max_conditions={most} conditions": len(rule.conditions) > most,
        "cannot be monotone in the directions given": not is_monotone,
        "joins a column of no_interactions, or of a credit card, to another": demands.isolates(
            rule
        ),
        "has a cut that is not in cuts": any(
            it.value not in cuts[it.column.name] for it in cut_there
        ),
    }
