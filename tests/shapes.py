"""A model written by hand with every kind of term, and its terms' values worked out in pandas."""

import datetime as dt
from dataclasses import replace

import numpy as np
import pandas as pd

from rulemill.model import Clipped, Condition, Logarithm, RuleEnsemble, Term, Trend
from rulemill.table import read_table
from rulemill.table.dates import from_datetime
from rulemill.table.derived import Derived

LINKS = ["identity", "log", "logit", "softmax"]
FIRST_DAY, LAST_DAY = dt.datetime(1965, 1, 1), dt.datetime(1976, 1, 1)
JOBS = ["clerk", "cook", "driver", "miner", "nurse", "pilot", "tailor"]


def make_frame(n_rows=300, seed=0, zone=None):
    rng = np.random.default_rng(seed)
    opened = FIRST_DAY + pd.to_timedelta(rng.integers(-400, 3900 * 24, n_rows), "h")
    frame = pd.DataFrame(
        {
            "debt": rng.choice([-3, 0, 2, 4, 12, 30, 999], n_rows),
            "income": rng.choice([0.0, -0.0, 5, 10, 30, 75.5], n_rows),
            "carat": rng.lognormal(-0.3, 0.8, n_rows).round(2).astype(np.float32),
            "visits": rng.poisson(3, n_rows) ** 2,
            "age": rng.integers(10, 90, n_rows).astype(float),
            "size": rng.lognormal(3, 1.5, n_rows).round(1),
            "dose": rng.uniform(0, 60, n_rows).round(),
            "arm": rng.choice(["a", "b"], n_rows),
            "job": rng.choice(JOBS, n_rows),
            "opened": opened.tz_localize(zone and "UTC"),
        }
    )
    frame["closed"] = frame["opened"] + pd.to_timedelta(rng.integers(0, 200, n_rows) * 12, "h")
    for name in ["opened", "closed"] if zone else []:
        frame[name] = frame[name].dt.tz_convert(zone)
    for name in ["income", "age", "job", "closed"]:
        frame[name] = frame[name].mask(rng.random(n_rows) < 0.1)
    return frame


def values_by_hand(X):
    """Return each term's value, under its label."""
    debt, carat = X.debt.mask(X.debt == 999), X.carat.astype(str).astype(float)
    ratio, days = debt / (X.income + 0.0), (X.closed - X.opened) / pd.Timedelta(days=1)
    opened = X.opened.dt.tz_convert(None) if X.opened.dt.tz else X.opened
    since_1970 = opened.clip(FIRST_DAY, LAST_DAY) - pd.Timestamp("1970")
    age = X.age.fillna(40)
    values = {
        "log(carat)": np.log(carat.clip(0.2, 2.5)),
        "log(visits)": np.log1p(X.visits.clip(0, 50)),
        "age from 18 to 35": age.clip(18, 35),
        "age from 35 to 50": age.clip(35, 50),
        "age from 60 to 70": age.clip(60, 70),
        "log(size) from 1 to 20": np.log(X["size"].clip(1, 20)),
        "log(size) from 20 to 300": np.log(X["size"].clip(20, 300)),
        "job in {cook, pilot} (not missing)": X.job.isin(["cook", "pilot"]),
        "job = miner (or missing)": X.job.isna() | (X.job == "miner"),
        "dose <= 10": X.dose <= 10,
        "30 < dose <= 45": (X.dose > 30) & (X.dose <= 45),
        "debt / income > 0.4 (not missing)": ratio > 0.4,
        "debt / income": ratio.clip(-1, 3).fillna(0.5),
        "log(carat * dose)": np.log((carat * X.dose).clip(1, 80)),
        "age + visits <= 60 (or missing) and arm = a": ~(X.age + X.visits > 60) & (X.arm == "a"),
        "dose - visits": (X.dose - X.visits).clip(-20, 40),
        "closed - opened > 30 days (not missing)": days > 30,
        "closed - opened": days.clip(0, 90).fillna(45),
        "dose, where arm = b": (X.dose.clip(5, 50) - 5) * (X.arm == "b"),
        "log(size), where arm = b": np.log(X["size"].clip(2, 200) / 2) * (X.arm == "b"),
        "opened": since_1970 / pd.Timedelta(days=365.25),
    }
    return pd.DataFrame(values).astype(float)


def make_factors(columns):
    debt, income, carat, visits, age, size, dose, arm, job, opened, closed = columns
    ratio, days = Derived.of("/", debt, income, True), Derived.of("days", closed, opened, True)
    in_a, in_b = (Condition(arm, "in", (level,), False) for level in "ab")
    first, last = map(from_datetime, (FIRST_DAY, LAST_DAY))
    return [
        [Logarithm(carat, 0.2, 2.5, 0.7)],
        [Logarithm(visits, 0.0, 50.0, 9.0, 1.0)],
        [Clipped(age, 18.0, 35.0, 35.0)],
        [Clipped(age, 35.0, 50.0, 40.0)],
        [Clipped(age, 60.0, 70.0, 60.0)],
        [Logarithm(size, 1.0, 20.0, 20.0)],
        [Logarithm(size, 20.0, 300.0, 20.0)],
        [Condition(job, "in", ("cook", "pilot"), False)],
        [Condition(job, "in", ("miner",), True)],
        [Condition(dose, "<=", 10.0, False)],
        Condition.between(dose, 30.0, 45.0, False),
        [Condition(ratio, ">", 0.4, False)],
        [Clipped(ratio, -1.0, 3.0, 0.5)],
        [Logarithm(Derived.of("*", carat, dose), 1.0, 80.0, 20.0)],
        [Condition(Derived.of("+", age, visits, True), "<=", 60.0, True), in_a],
        [Clipped(Derived.of("-", dose, visits), -20.0, 40.0, 20.0)],
        [Condition(days, ">", 30.0, False)],
        [Clipped(days, 0.0, 90.0, 45.0)],
        [Clipped(dose, 5.0, 50.0, 30.0), in_b],
        [Logarithm(size, 2.0, 200.0, 20.0), in_b],
        [Trend(opened, first, last, 0.0)],
    ]


def make_model(link, zone=None, n_classes=3):
    """Return a model whose means are true of `make_frame`, and whose weights print exactly."""
    frame, rng = make_frame(zone=zone), np.random.default_rng(1)
    columns = list(read_table(frame).columns)
    columns[0] = replace(columns[0], special=(999.0,), has_gaps=True)
    columns[9] = replace(columns[9], trend_end=from_datetime(LAST_DAY))
    labels = {"logit": ["bad", "good"], "softmax": [f"class{at}" for at in range(n_classes)]}
    classes = np.array(labels[link]) if link in labels else None
    n_scores, n_outcomes = n_classes if link == "softmax" else 1, len(labels.get(link, "y"))
    terms = []
    for factors, (_, values) in zip(
        make_factors(columns), values_by_hand(frame).items(), strict=True
    ):
        term = Term(tuple(factors), weights=(0.0,) * n_scores)
        if term.numeric_factors:
            term = replace(term, support=0.5, numeric_moments=(values.mean(), values.std()))
        else:
            term = replace(term, support=values.mean())
        outcome = (1 / n_outcomes,) * n_outcomes if term.conditions else ()
        terms.append(replace(term, outcome=outcome))
    fields = {"columns": tuple(columns), "named": True, "target": "y", "classes": classes}
    model = RuleEnsemble(**fields, link=link, intercept=(0.0,) * n_scores, terms=tuple(terms))

    def weights(term):
        low, high = term.extent
        printed = rng.choice([-2, -1, 1, 2], n_scores) / (
            10 if high - low < 9 * term.printed_scale[1] else 100
        )
        printed = np.log1p(printed) if link == "log" and term.form != "power" else printed
        return tuple((printed / term.printed_scale[1]).tolist())

    model = replace(model, terms=tuple(replace(own, weights=weights(own)) for own in model.terms))
    return replace(model, intercept=tuple((-model.start).tolist()))
