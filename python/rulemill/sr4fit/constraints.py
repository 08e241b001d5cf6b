"""What a reviewer demands of a model: monotone columns, and rules that it must have."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from rulemill.errors import InputError, Parameter
from rulemill.model import Rule
from rulemill.model.parse import parse_rule
from rulemill.sr4fit.response import Response
from rulemill.sr4fit.terms import Conditions, cover, rule_tidier
from rulemill.table import Table
from rulemill.table.infer import find_column
from rulemill.training import Training

PLAIN_Z = 4.0
JUDGED_ROWS = 20_000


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
            raise ValueError(f"monotone needs numbers or dates, but {key!r} is a {column.kind}")
        if direction and response.n_scores > 1:
            raise ValueError("monotone needs two classes or a number as the target")
        if direction:
            directions[column.name] = int(direction)
    return directions


def check_class_meant(
    directions: Mapping[str, int], training: Training, response: Response
) -> None:
    """Refuse directions that plainly speak of the first class, when no class was named."""
    if not directions or training.classes is None or training.positive is not None:
        return
    table = training.table
    rows = slice(None, None, -(-table.n_rows // JUDGED_ROWS))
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


def read_required(
    texts: Any, table: Table, directions: Mapping[str, int], budgets: tuple[int, int]
) -> list[Conditions]:
    """Return the rules that the model must have, given the most terms and conditions."""
    if texts is None:
        return []
    if isinstance(texts, str) or not isinstance(texts, Iterable):
        raise TypeError(f"required_rules must be a list of rules in words, not {texts!r}")
    tidy = rule_tidier(table)
    splits: dict[bytes, Conditions] = {}
    for text in texts:
        rule = tidy(parse_rule(getattr(text, "label", text), table.columns)) or ()
        rows, everyone = cover([rule, ()], table)
        split = min(rows.tobytes(), (rows ^ everyone).tobytes())
        problems = {
            "covers no rows, or all of them": not rows.any() or np.array_equal(rows, everyone),
            f"has more than max_conditions={budgets[1]} conditions": len(rule) > budgets[1],
            "cannot be monotone in the directions given": Rule(rule).sign(directions) is None,
            "divides the rows just as an earlier one does": split in splits,
            f"is one more than max_terms={budgets[0]} allows": len(splits) == budgets[0],
        }
        for problem, holds in problems.items():
            if holds:
                raise ValueError(f"the required rule {text!r} {problem}")
        splits[split] = rule
    return list(splits.values())
