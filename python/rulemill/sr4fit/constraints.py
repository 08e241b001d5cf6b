"""What a reviewer demands of a model: monotone columns, and rules that it must have."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from rulemill.model import Rule
from rulemill.model.parse import parse_rule
from rulemill.sr4fit.response import Response
from rulemill.sr4fit.terms import Conditions, cover, rule_tidier
from rulemill.table import Table
from rulemill.table.infer import find_column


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
