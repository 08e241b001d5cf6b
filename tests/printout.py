"""Recompute predictions from a printout alone, as a person would, sharing no code with it."""

import operator
import re

import numpy as np
import pandas as pd

COMPARE = {"<=": operator.le, "<": operator.lt, ">": operator.gt, ">=": operator.ge}


def as_written(column):
    """A float32 is the number that it prints as."""
    return column.astype(str).astype(float) if column.dtype == np.float32 else column


def meets(phrase, X):
    if match := re.fullmatch(r"(.+) \((or|not) missing\)", phrase):
        name = next(word for word in match[1].split() if word in X)
        return np.where(X[name].isna(), match[2] == "or", meets(match[1], X))
    if match := re.fullmatch(r"(\S+) (<=?) (\w+) (<=?) (\S+)", phrase):
        low, above, name, below, high = match.groups()
        above = above.replace("<", ">")
        return meets(f"{name} {above} {low}", X) & meets(f"{name} {below} {high}", X)
    name, verb, rest = re.fullmatch(r"(\w+) (is|not in|in|\S+) (.+)", phrase).groups()
    column = as_written(X[name])
    if verb == "is":
        states = {"missing": column.isna(), "not missing": column.notna()}
        return states.get(rest, column == (rest == "true"))
    if verb in COMPARE:
        return COMPARE[verb](
            column, pd.Timestamp(rest) if column.dtype.kind == "M" else float(rest)
        )
    return column.isin(rest.strip("{}").split(", ")) == (verb in ("in", "="))


def value_of(description, X):
    if description == "to start":
        return np.ones(len(X))
    if description.startswith("if "):
        return np.all([meets(phrase, X) for phrase in description[3:].split(" and ")], axis=0)
    pattern = r"per (\S+) of (\w+) above (\S+) \(up to ([^;]+)(?:; (\S+) if missing)?\)"
    step, name, *numbers = re.fullmatch(pattern, description).groups("nan")
    low, high, fill = map(float, numbers)
    held = as_written(X[name]).clip(low, high).fillna(fill).to_numpy()
    return (held - low) / (1 if step == "unit" else float(step))


def scores_from(text, X):
    """Return the scores of an ensemble's printout, of shape (n_rows, n_scores)."""
    lists = re.findall(r"^(list \d+) \(.+?\): (.+)", re.sub(r",\n  ", ", ", text), re.MULTILINE)
    for name, listed in reversed(lists):
        text = text.replace(f"in {name}", f"in {{{listed}}}")
    head, *lines = text.splitlines()
    start = re.search(r": (\S+?)(, plus|, times)?$", head)
    to_score = np.log if head.startswith("expected ") else float
    total = np.full((len(X), 1), to_score(float(start[1])) if start else 0.0)
    for line in lines:
        cells = re.split(r"\s{2,}", line.strip())
        numbers = [cell for cell in cells if re.fullmatch(r"[-+x][\d.e+-]+", cell)]
        if weights := [to_score(float(cell.removeprefix("x"))) for cell in numbers]:
            total = total + np.outer(value_of(cells[len(weights)], X), weights)
    return total
