"""Recompute predictions from a printout alone, as a person would, sharing no code with it."""

import operator
import re
from itertools import takewhile

import numpy as np
import pandas as pd

COMPARE = {"<=": operator.le, "<": operator.lt, ">": operator.gt, ">=": operator.ge}
ARITHMETIC = {"/": operator.truediv, "*": operator.mul, "+": operator.add, "-": operator.sub}
CELL = r"(?:\^-?|[-+x])\d[\d.,e+-]*|\.|base"
NAME = r"((?:hour of |weekday of |month of )?\w+(?: [-+*/] [^\W\d]\w*)?)"
SPAN = r"from (.+?) to (.+?)(?: \((.+) if missing\))?"
HOURS = {"year": 365.25 * 24, "day": 24, "hour": 1}
MONTHS = pd.date_range("2000", periods=12, freq="MS").strftime("%b")


def as_written(column):
    """A float32 is the number that it prints as."""
    return column.astype(str).astype(float) if column.dtype == np.float32 else column


def column_named(name, X, codes):
    """A column as conditions see it: a part of a date, arithmetic, or numbers less sentinels."""
    if match := name not in X and re.fullmatch(r"(\w+) ([-+*/]) (\w+)", name):
        first, second = (column_named(own, X, codes) for own in match.group(1, 3))
        if first.dtype.kind == "M":
            return (first - second) / pd.Timedelta(days=1)
        return ARITHMETIC[match[2]](first.astype(float), second.astype(float) + 0.0)
    if name not in X:
        part, whole = name.split(" of ")
        parts = {"hour": X[whole].dt.hour, "weekday": X[whole].dt.day_name()}
        months = pd.Categorical(X[whole].dt.strftime("%b"), MONTHS, ordered=True)
        return parts.get(part, pd.Series(months, X.index))
    column = as_written(X[name])
    return column.mask(column.isin(codes.get(name, [])))


def value_in(column, text):
    if column.dtype.kind in "fiu":
        return number(text.removesuffix(" days"))
    return pd.Timestamp(text) if column.dtype.kind == "M" else text


def meets(phrase, X, codes):
    name = NAME
    if match := re.fullmatch(r"(.+) \((or|not) missing\)", phrase):
        named = (own for own in re.findall(NAME, match[1]) if own.split()[-1] in X)
        gaps = column_named(next(named), X, codes).isna()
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
        return COMPARE[verb](column, value_in(column, rest))
    listed = [float(it) if is_number else it for it in rest.strip("{}").split(", ")]
    return (as_written(X[name]) if name in codes else column).isin(listed) == (verb in ("in", "="))


def holds(rule, X, codes):
    phrases = rule.split(" and ") if rule else []
    return np.all([np.ones(len(X), bool), *(meets(own, X, codes) for own in phrases)], axis=0)


def along(name, marks, fill, X, codes):
    """Return a column and some marks on it as numbers, with dates in hours."""
    column = column_named(name, X, codes)
    if name in X and X[name].dtype == np.float32:  # A slope reads it exactly.
        column = X[name].astype(float).where(column.notna())
    column = column if fill is None else column.fillna(value_in(column, fill))
    marks = [value_in(column, mark) for mark in marks]
    if column.dtype.kind != "M":
        return column.to_numpy(float), np.array(marks)
    hour = pd.Timedelta(hours=1)
    hours = [(mark - marks[0]) / hour for mark in marks]
    return ((column - marks[0]) / hour).to_numpy(), np.array(hours)


def value_of(words, X, codes):
    """Return the number of times that a line's weight counts."""
    if words == "to start":
        return np.ones(len(X))
    is_power, words = words.endswith(", to the power"), words.removesuffix(", to the power")
    words, _, where = words.partition(", where ")
    pattern = rf"{NAME}(?:, each (.+?))? {SPAN}(?:, plus ([\d.]+)(?:, each doubling)?)?"
    if not (match := re.fullmatch(pattern, words)):
        return holds(words, X, codes)
    name, step, low, high, fill, shift = match.groups()
    values, (low, high) = along(name, [low, high], fill, X, codes)
    values, shift = values.clip(low, high), float(shift or 0)
    if is_power:
        values = np.log(values + shift)
    elif "each doubling" in words:
        values = np.log2((values + shift) / (low + shift))
    else:
        size = HOURS.get(step) if name in X and X[name].dtype.kind == "M" else None
        values = (values - low) / (size or (1 if step.isalpha() else number(step.split()[0])))
    return values * holds(where, X, codes)


def curve_of(heading, entries, X, codes):
    pattern = (
        rf"{NAME}(?: \((.+) if missing\))?(?:, where (.+))?, (.+?)(?: \+ (\S+))? between these.*"
    )
    name, fill, where, how, shift = re.fullmatch(pattern, heading).groups()
    knots = [(knot, weights) for words, weights in entries for knot in words.split(" to ")]
    values, marks = along(name, [knot for knot, _ in knots], fill, X, codes)
    values = values.clip(marks[0], marks[-1])
    if "log scale" in how or "power law" in how:
        values, marks = (np.log(own + float(shift or 0)) for own in (values, marks))
    heights = np.transpose([weights for _, weights in knots])
    return (np.array([np.interp(values, marks, own) for own in heights]) * holds(where, X, codes)).T


def table_of(name, entries, X, codes):
    """Return the weights of the first line of a table that each row meets."""
    column = column_named(name, X, codes)
    total, left = np.zeros((len(X), len(entries[0][1]))), np.ones(len(X), bool)
    for words, weights in entries:
        items = re.split(", (?:or )?", re.sub(r"^in \{|\}", "", words))
        met = column.isna().to_numpy() & ("missing" in items)
        for item in set(items) - {"missing"}:
            if item in ("all others", "higher", "later"):
                met |= column.notna().to_numpy()
            elif band := re.fullmatch("(up to|below|before) (.+)", item):
                met |= meets(f"{name} {'<=' if band[1] == 'up to' else '<'} {band[2]}", X, codes)
            elif " to " in item:
                met |= meets(item.replace(" to ", f" <= {name} <= "), X, codes)
            else:
                met |= meets(f"{name} = {item}", X, codes)
        total[met & left], left = weights, left & ~met
    return total


def number(text):
    if text in (".", "base"):
        return 0.0
    value = float(text.replace(",", "").lstrip("x^"))
    return np.log(value) if text.startswith("x") else value


def lines_of(text):
    """Return each line's words and weights, and each table's heading and its own lines."""
    lines, last = [], None
    for line in re.findall(r"^  .+", re.split(r"\n\n(?=\S)", text)[0], re.MULTILINE):
        indent, (words, *rest) = len(line) - len(line.lstrip()), re.split(r"\s{2,}", line.strip())
        weights = [*map(number, takewhile(re.compile(CELL).fullmatch, " ".join(rest).split()))]
        if indent == 2:
            lines.append(last := [words, weights])
        elif indent == 4 and weights:
            lines[-1][1].append(last := [words, weights])
        elif last and indent <= 8:
            last[0] += f" {words}"
    return lines


def scores_from(text, X):
    """Return the scores of an ensemble's printout, of shape (n_rows, n_scores)."""
    below = re.sub(r"\n  (?=\S)", " ", text.split("\n\n")[-1])
    lists = re.findall(r"^(list \d+) \(.+?\): (.+)", below, re.MULTILINE)
    codes = {}
    for note in re.findall(r"Sentinel values: (.+?)\. They", below):
        for listed, names in (part.split(" in ") for part in note.split("; ")):
            codes |= dict.fromkeys(names.split(", "), tuple(map(float, listed.split(", "))))
    head = text.splitlines()[0]
    start = re.search(r": (\S+?)(?:, (?:plus |times exp\()(\w+)\)?)?(, plus|, times)?$", head)
    totals = []
    if start:
        first = number("x" * head.startswith(("expected ", "hazard ")) + start[1])
        totals.append(np.full((len(X), 1), first) + (X[[start[2]]].to_numpy() if start[2] else 0))

    def in_full(words):
        for name, listed in reversed(lists):
            words = words.replace(f"in {name}", f"in {{{listed}}}")
        return words

    for words, weights in lines_of(text):
        if words.endswith(":"):
            read = curve_of if words.endswith("flat beyond:") else table_of
            entries = [(in_full(own), numbers) for own, numbers in weights]
            part = read(in_full(words[:-1].removesuffix(", in bands")), entries, X, codes)
        else:
            part = np.outer(value_of(in_full(words), X, codes), weights)
        # Each grid of classes has a line to start.
        totals.append(part if words == "to start" else totals.pop() + part)
    return np.hstack(totals)
