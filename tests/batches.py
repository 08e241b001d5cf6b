"""Batches of every kind of model, and what each group's own model gives."""

import warnings
from functools import cache

import numpy as np
import pandas as pd
from tables import loans, patients, policies, target_for, trips

from rulemill import (
    NeuroRuleClassifier,
    ScorecardClassifier,
    SR4FitClassifier,
    SR4FitRegressor,
    SR4FitSurvival,
    fit_many,
)
from rulemill.model.program import output_names

KINDS = ["numbers", "calendar", "ratios", "rates", "binary", "classes", "card", "list", "survival"]
TIMES = [0, 90.5, 400]


def _problem(kind):
    rng = np.random.default_rng(4)
    X, score = trips(1200) if kind == "calendar" else loans(1200)
    X["shop"] = rng.choice(["Oslo", "Lima", "it's", "Pune"], len(X))
    # The groups differ in what matters, in their categories, and in their missing values.
    score *= X.shop.map({"Oslo": 1, "Lima": -1, "it's": 0.6, "Pune": 0.01})
    if kind != "calendar":
        X.loc[(X.shop == "Lima") & (X.purpose == "car"), "purpose"] = "boat"
        X.loc[X.shop == "Oslo", "income"] = X.income.fillna(9000)
    if kind == "ratios":
        X["debt"] = rng.lognormal(9, 1, len(X)).round()
        score += np.where(X.shop == "Oslo", np.log(X.debt), X.debt / X.age / 200)
    if kind in ("numbers", "calendar", "ratios"):
        noisy = score + rng.normal(size=len(X)) / 5
        is_positive = (X.shop == "Lima") & (kind == "numbers")
        return SR4FitRegressor(), X.assign(y=noisy.mask(is_positive, np.exp(noisy))), {}
    if kind == "rates":
        own, targets = policies(1200)
        frame = own.assign(y=targets.poisson, shop=X.shop)
        return SR4FitRegressor(loss="poisson", exposure="years"), frame, {}
    if kind == "survival":
        own, y, _ = patients(1200)
        frame = own.assign(y=y.days * (1 + X.shop.str.count("i")), died=y.died, shop=X.shop)
        return SR4FitSurvival(), frame, {"event": "died"}
    y = target_for("multiclass" if kind in ("classes", "list") else "binary", score)
    y = y.mask((X.shop == "Pune") & (X.index % 3 == 0), y.max())
    y = y.mask((X.shop == "Pune") & (X.index % 3 > 0), y.min())
    estimator = {
        "binary": SR4FitClassifier(costs=(1, 3), class_weight="balanced", pos_label="bad"),
        "classes": SR4FitClassifier(max_terms=5),
        "card": ScorecardClassifier(pdo=20, pos_label="bad"),
        "list": NeuroRuleClassifier(),
    }[kind]
    return estimator, X.assign(y=y), {}


@cache
def batch_of(kind):
    """Return a batch by shop, and rows of which some are strange to their models, or have none."""
    estimator, frame, options = _problem(kind)
    with warnings.catch_warnings(action="ignore"):
        fits = fit_many(estimator, frame, target="y", by="shop", n_jobs=1, **options)
    assert not fits.errors
    rows = frame[:300].drop(columns="y")
    rows["shop"] = np.random.default_rng(1).choice([*fits.models, "new", None], len(rows))
    if "purpose" in rows:
        rows.loc[::7, "purpose"] = rows.purpose.str.upper()
        rows.loc[::31, "purpose"] = "unseen"
    return fits, rows


def each_alone(fits, frame, keys, times=None):
    """Return an export's outputs, from asking each model about the rows that have its key."""
    models = dict(fits.models)
    known = [model.classes for model in models.values() if model.classes is not None]
    shares = output_names(np.unique(np.concatenate(known)))[1:] if known else []
    parts = []
    for key, model in models.items():
        rows = frame[[own == key or (key == () and own not in models) for own in keys]]
        with warnings.catch_warnings(action="ignore"):
            outputs = {"prediction": model.predict(rows)} | dict.fromkeys(shares, 0.0)
            if shares:
                names = output_names(model.classes)[1:]
                outputs |= dict(zip(names, model.predict_proba(rows).T, strict=True))
            outputs |= model.further_outputs(rows, times)
        parts.append(pd.DataFrame(outputs, rows.index))
    return pd.concat(parts).reindex(frame.index)


def assert_same(found, expected):
    assert list(found) == list(expected)
    for name, values in expected.items():
        if values.dtype.kind in "fi":
            np.testing.assert_allclose(found[name].astype(float), values, 1e-12, 1e-12)
        else:
            assert found[name].fillna("").tolist() == values.fillna("").tolist()
