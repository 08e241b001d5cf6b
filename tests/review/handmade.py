"""Models written by hand over a table with every kind of column, so no test depends on a fit."""

import datetime as dt
from dataclasses import replace

import numpy as np
import pandas as pd

from rulemill.model import Clipped, Condition, ListRule, RuleEnsemble, RuleList, Term
from rulemill.table import read_table
from rulemill.table.dates import from_datetime

HOSTILE = ['a"; DROP TABLE t;--', "</script><img src=x onerror=alert(1)>", r"$x$ $\frac$", "=1+1"]
QUOTED = HOSTILE[0]
KINDS = ["identity", "log", "logit", "softmax", "one-vs-rest", "list"]
NEW_YEAR = dt.datetime(2021, 1, 1)


def make_frame(n_rows=400, seed=0):
    rng = np.random.default_rng(seed)
    steps = pd.to_timedelta(rng.choice([-86400e6, -3600e6, -1, 0, 1, 999_999, 9e13], n_rows), "us")
    frame = pd.DataFrame(
        {
            "age": rng.integers(18, 70, n_rows),
            "income": rng.normal(30, 8, n_rows).round(1),
            "ratio": rng.choice([0.1, 0.7, 1.6, 1.7, 2.3], n_rows).astype(np.float32),
            QUOTED: rng.choice([*HOSTILE, "it's", "back\\", "two\nlines"], n_rows),
            "grade": pd.Categorical(rng.choice([1, 2, 3], n_rows)),
            "owner": pd.array(rng.random(n_rows) < 0.4, "boolean"),
            "opened": NEW_YEAR + steps,
            "seen": (NEW_YEAR + steps[::-1]).tz_localize("UTC").tz_convert("Asia/Kolkata"),
            "years": rng.uniform(0.1, 3, n_rows),
            "region": rng.choice(["north", "south"], n_rows),
        }
    )
    for name in ["income", "ratio", QUOTED, "grade", "owner", "opened", "seen"]:
        frame[name] = frame[name].mask(rng.random(n_rows) < 0.1)
    return frame


def make_rules(columns):
    named = {column.name: column for column in columns}
    new_year = from_datetime(NEW_YEAR)
    rules = [
        [("age", ">", 30.0, False), ("age", "<=", 45.0, False), ("owner", "in", (True,), False)],
        [("ratio", "<=", 1.6, True), ("income", ">", 30.1, False)],
        [(QUOTED, "in", tuple(HOSTILE[1:]), False), ("ratio", ">", 0.7, False)],
        [("income", "is missing", None, True)],
        [("opened", "<=", new_year, False), ("grade", "not in", (2,), True)],
        [("seen", ">", new_year, True), (QUOTED, "not in", ("back\\", "it's", QUOTED), False)],
        [(QUOTED, "in", ("two\nlines",), True), ("grade", "is present", None, False)],
        [("owner", "in", (False,), True), ("grade", "in", (1, 3), False)],
    ]
    return [tuple(Condition(named[name], *rest) for name, *rest in rule) for rule in rules]


def linear_term(column, low, high, fill, weights, *moments):
    return Term((Clipped(column, low, high, fill),), 1.0, weights=weights, numeric_moments=moments)


def make_model(kind, classes=None, scale=1.0):
    """Return a model whose supports and means are true of `make_frame()`."""
    frame, rng = make_frame(), np.random.default_rng(1)
    columns = read_table(frame).columns
    if classes is None and kind not in ("identity", "log"):
        classes = ["bad", "good"] if kind == "logit" else ["A", "a", HOSTILE[1]]
    classes = None if classes is None else np.array(classes)
    fields = {"columns": columns, "named": True, "target": HOSTILE[2], "classes": classes}
    n_outcomes = 1 if classes is None else len(classes)

    def shares():
        return tuple(rng.dirichlet(np.ones(n_outcomes)).tolist())

    if kind == "list":
        *terms, default = [
            ListRule(rule, 0.1, 0.8, shares()) for rule in [*make_rules(columns), ()]
        ]
        return RuleList(**fields, terms=tuple(terms), default=default)

    def weights(size=1.0):
        return tuple(rng.normal(0, size * scale, 1 if kind == "logit" else n_outcomes).tolist())

    terms = [Term(rule, 0.5, weights=weights(), outcome=shares()) for rule in make_rules(columns)]
    terms += [
        linear_term(columns[1], 15.0, 45.0, 29.0, weights(0.03), 0.0, 7.0),
        linear_term(columns[2], 0.1, 2.0, 1.6, weights(0.3), 0.0, 0.7),
    ]
    exposure = "years" if kind == "log" else None
    model = RuleEnsemble(
        **fields, link=kind, intercept=weights(), terms=tuple(terms), exposure=exposure
    )
    terms = [
        replace(term, support=mean)
        if term.conditions
        else replace(term, numeric_moments=(mean, term.moments[1]))
        for term, mean in zip(terms, model.term_values(frame).mean(axis=0).tolist(), strict=True)
    ]
    return replace(model, terms=tuple(terms))


def draw_target(model, frame, seed=0):
    """Return outcomes for which the model is right."""
    rng = np.random.default_rng(seed)
    if model.classes is not None:
        return model.classes[rng.multinomial(1, model.predict_proba(frame)).argmax(axis=1)]
    expected = model.predict(frame)
    return rng.poisson(expected) if model.link == "log" else rng.normal(expected)


def additive(frame, tests=(), linear=()):
    """Return a model with a rule for each test of the first column, and maybe a linear term."""
    columns = read_table(frame).columns
    rules = [(Condition(columns[0], *test),) for test in tests]
    terms = [Term(rule, 0.5, weights=(1.0 + at,), outcome=(0.0,)) for at, rule in enumerate(rules)]
    terms += [linear_term(columns[0], -1e300, 1e300, 0.0, (weight,), 0.0, 1.0) for weight in linear]
    fields = {"named": True, "target": "y", "classes": None, "link": "identity"}
    return RuleEnsemble(**fields, columns=columns, intercept=(0.0,), terms=tuple(terms))


def cuts_at(values):
    return [("<=", float(value), False) for value in values]
