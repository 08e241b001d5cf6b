"""Recompute predictions from a printout alone, as a person would, sharing no code with it."""

import operator
import re

import numpy as np
import pandas as pd

COMPARE = {"<=": operator.le, "<": operator.lt, ">": operator.gt, ">=": operator.ge}
WEIGHT = r"(?<=.{4})(?<=  )[-+x]\d[\d.,e+-]*(?=  |$)"
MONTHS = pd.date_range("2000", periods=12, freq="MS").strftime("%b")


def as_written(column):
    """A float32 is the number that it prints as."""
    return column.astype(str).astype(float) if column.dtype == np.float32 else column


def column_named(name, X, codes):
    """A column as conditions see it: a part of a date, or numbers less their codes."""
    if name not in X:
        part, whole = name.split(" of ")
        parts = {"hour": X[whole].dt.hour, "weekday": X[whole].dt.day_name()}
        months = pd.Categorical(X[whole].dt.strftime("%b"), MONTHS, ordered=True)
        return parts.get(part, pd.Series(months, X.index))
    column = as_written(X[name])
    return column.mask(column.isin(codes.get(name, [])))


def meets(phrase, X, codes):
    name = r"((?:hour of |weekday of |month of )?\w+)"
    if match := re.fullmatch(r"(.+) \((or|not) missing\)", phrase):
        gaps = column_named(next(word for word in match[1].split() if word in X), X, codes).isna()
        return np.where(gaps, match[2] == "or", meets(match[1], X, codes))
    if match := re.fullmatch(rf"(.+?) (<=?) {name} (<=?) (.+)", phrase):
        low, above, name, below, high = match.groups()
        above = above.replace("<", ">")
        return meets(f"{name} {above} {low}", X, codes) & meets(f"{name} {below} {high}", X, codes)
    name, verb, rest = re.fullmatch(rf"{name} (is|not in|in|\S+) (.+)", phrase).groups()
    column = column_named(name, X, codes)
    if verb == "is":
        states = {"missing": column.isna(), "not missing": column.notna()}
        return states.get(rest, column == (rest == "true"))
    is_number = column.dtype.kind in "fiu"
    if verb in COMPARE:
        read = float if is_number else pd.Timestamp if column.dtype.kind == "M" else str
        return COMPARE[verb](column, read(rest))
    listed = [float(it) if is_number else it for it in rest.strip("{}").split(", ")]
    return (as_written(X[name]) if name in codes else column).isin(listed) == (verb in ("in", "="))


def value_of(words, X, codes):
    if words == "to start":
        return np.ones(len(X))
    slope = r"(\w+), each (\S+) from (\S+) to (\S+)(?: \((\S+) if .*missing\))?"
    if not (match := re.fullmatch(slope, words)):
        return np.all([meets(phrase, X, codes) for phrase in words.split(" and ")], axis=0)
    name, step, *numbers = match.groups("nan")
    low, high, fill = map(float, numbers)
    held = column_named(name, X, codes).clip(low, high).fillna(fill).to_numpy()
    return (held - low) / (1 if step == "unit" else number(step))


def number(text):
    value = float(text.replace(",", "").removeprefix("x"))
    return np.log(value) if text.startswith("x") else value


def lines_of(text):
    """Return each term's words, and its weights by the place at which each starts."""
    terms = []
    for line in re.findall(r"^  .+", re.split(r"\n\n(?=\S)", text)[0], re.MULTILINE):
        weights = {it.start(): number(it[0]) for it in re.finditer(WEIGHT, line)}
        words = re.split(r"\s{2,}", line.strip())[0]
        if weights:
            terms.append([words, weights])
        elif terms and line.startswith("    "):
            terms[-1][0] += f" {words}"
    return terms


def scores_from(text, X):
    """Return the scores of an ensemble's printout, of shape (n_rows, n_scores)."""
    below = re.sub(r"\n  (?=\S)", " ", text.split("\n\n")[-1])
    lists = re.findall(r"^(list \d+) \(.+?\): (.+)", below, re.MULTILINE)
    codes = {}
    for note in re.findall(r"Codes, not amounts: (.+?)\. They", below):
        for listed, names in (part.split(" in ") for part in note.split("; ")):
            codes |= dict.fromkeys(names.split(", "), tuple(map(float, listed.split(", "))))
    head = text.splitlines()[0]
    start = re.search(r": (\S+?)(?:, (?:plus |times exp\()(\w+)\)?)?(, plus|, times)?$", head)
    terms = lines_of(text)
    places = sorted({place for _, weights in terms for place in weights})
    if not start:
        places = [it.start() for it in re.finditer(r"\S+", text.splitlines()[2])]
    first = number("x" * head.startswith(("expected ", "hazard ")) + start[1]) if start else 0.0
    total = np.full((len(X), len(places) or 1), first)
    if start and start[2]:
        total += X[[start[2]]].to_numpy()
    for words, weights in terms:
        for name, listed in reversed(lists):
            words = words.replace(f"in {name}", f"in {{{listed}}}")
        total += np.outer(value_of(words, X, codes), [weights.get(place, 0) for place in places])
    return total
