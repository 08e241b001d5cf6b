"""Generated tables that several test files share."""

import numpy as np
import pandas as pd

GRADES = ["AAA", "AA", "A", "BBB", "BB", "B", "CCC", "CC", "C"]


def loans(n=600, seed=0):
    """Every kind of column, with gaps, and a score that depends on most of them."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "age": rng.integers(18, 80, n),
            "income": np.where(rng.random(n) < 0.15, np.nan, rng.lognormal(10, 0.5, n).round()),
            "ratio": rng.random(n).round(2).astype(np.float32),
            "purpose": rng.choice(np.array(["car", "tv", "house", "study", "trip", None]), n),
            "region": rng.choice(["N", "E", "S", "W"], n),
            "owner": rng.random(n) < 0.4,
            "opened": pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(0, 730, n), "D"),
        }
    )
    score = (
        0.04 * (X.age - 45)
        + 2.0 * (X.purpose.isin(["car", "tv"]) & (X.ratio > 0.5))
        - 1.5 * X.income.isna()
        + 1.5 * (X.income > 30_000)
        + 1.2 * (X.opened > "2024-03-01")
        - 1.3 * (X.owner & (X.region == "N"))
    )
    return X, score + rng.normal(0, 0.5, n)


def trips(n=4000, seed=0):
    """An ordered column, codes, a timestamp and two numbers, and a score that reads them all."""
    rng = np.random.default_rng(seed)
    minutes = pd.to_timedelta(rng.integers(0, 3 * 365 * 1440, n), "min")
    X = pd.DataFrame(
        {
            "grade": pd.Categorical(rng.choice(GRADES, n), GRADES, ordered=True),
            "months": np.where(
                rng.random(n) < 0.15, rng.choice([-9, -8], n), rng.integers(0, 80, n)
            ),
            "departs": pd.Timestamp("2022-01-01") + minutes,
            "sex": rng.integers(1, 3, n),
        }
    )
    at = X.departs.dt
    score = (
        1.5 * (X.grade >= "BB")
        + np.select([X.months == -9, X.months == -8], [-1, 4], 0.03 * X.months)
        + 1.5 * (at.hour >= 17)
        + 1.5 * (at.day_of_week == 4)
        + at.month.between(6, 8)
        + 1.2 * (X.sex == 2)
    )
    return X, score + rng.normal(0, 0.5, n)


def policies(n, seed=0):
    """Motor policies, and a target for each loss that follows age and area."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "age": rng.integers(18, 80, n),
            "area": rng.choice(["city", "town", "farm"], n),
            "noise": rng.normal(size=n).round(2),
            "years": rng.uniform(0.1, 2, n).round(2),
        }
    )
    factor = np.where(X.age < 30, 2.0, 1.0) * np.where(X.area == "city", 1.6, 1.0)
    claims = rng.poisson(0.3 * factor * X.years)
    targets = {
        "poisson": claims,
        "tweedie": rng.gamma(1.5 * claims, 400),
        "gamma": rng.gamma(2, 300 * factor),
        "quantile": 50 + 10 * factor * (1 + rng.normal(size=n)),
        "huber": 10 * factor + rng.standard_t(1.5, n),
    }
    return X, pd.DataFrame(targets)


def patients(n, seed=0):
    """Patients, whether and when they died, and their true ratios to a Weibull hazard."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "age": rng.integers(30, 90, n),
            "stage": rng.choice(["I", "II", "III"], n),
            "nodes": rng.poisson(3, n),
            "noise": rng.normal(size=n).round(2),
        }
    )
    ratios = np.exp(0.03 * (X.age - 60) + 0.9 * (X.stage == "III") + 0.7 * (X.nodes > 4))
    death, last_seen = (
        1500 * (rng.exponential(size=n) / ratios) ** (1 / 0.7),
        rng.uniform(0, 2500, n),
    )
    y = pd.DataFrame({"died": death <= last_seen, "days": np.minimum(death, last_seen)})
    return X, y, ratios.to_numpy()


def target_for(task, score):
    """The score itself, or its halves or thirds as labels."""
    if task == "regression":
        return score.rename("score")
    labels = ["bad", "good"] if task == "binary" else ["low", "mid", "high"]
    return pd.qcut(score, len(labels), labels=labels).astype(str).rename("grade")


def output(model, X):
    """Probabilities, or predicted numbers."""
    return model.predict(X) if model.classes is None else model.predict_proba(X)


def labels(estimator):
    return [term.label for term in estimator.model_.terms]


def sr4fit_for(task):
    import rulemill

    return rulemill.SR4FitRegressor if task == "regression" else rulemill.SR4FitClassifier
