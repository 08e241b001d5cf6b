"""How often the default fit states an ordinary law in the terms that made the data.

    python benches/expert_laws.py [--seeds 5] [--show NAME]

Each law is drawn as an amount and as two classes, beside three columns of noise. A fit states it if
its terms read just the law's inputs, if it has at most one term more than the law needs, and if on
new rows its score explains 98% of the variance of the true one (94% for classes).
"""

import argparse
import warnings
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from rulemill import SR4FitClassifier, SR4FitRegressor

NEW_ROWS, SIZES = 3000, (3000, 15_000)
LEAST_SHARE = {"amount": 0.98, "classes": 0.94}
LAWS = {}


class Law(NamedTuple):
    """A score, the columns that make it, and the inputs and the number of terms that state it.

    An entry of `inputs` lists the other spellings that would do, between bars.
    """

    score: np.ndarray
    columns: dict
    inputs: set
    terms: int
    is_logarithm: bool = False


def law(make):
    """Register `make(rng, n)`. Its last `NEW_ROWS` rows are not trained on."""
    LAWS[make.__name__] = make
    return make


def days(offsets):
    return pd.Timestamp("2018-01-01") + pd.to_timedelta(offsets, "D")


def later_at_the_end(rng, n, span):
    """Return whole times, of which the new rows' come after all the others."""
    return np.r_[rng.integers(0, span, n - NEW_ROWS), rng.integers(span, 1.3 * span, NEW_ROWS)]


@law
def two_powers(rng, n):
    labour, capital = rng.lognormal(4, 0.8, n), rng.lognormal(9, 1.1, n)
    score = rng.uniform(0.6, 0.8) * np.log(labour) + rng.uniform(0.2, 0.35) * np.log(capital)
    return Law(score, {"labour": labour, "capital": capital}, {"labour", "capital"}, 2, True)


@law
def logarithm_of_a_count(rng, n):
    visits, score = rng.negative_binomial(0.7, 0.06, n), rng.normal(size=n)
    return Law(np.log1p(visits) + score / 2, {"visits": visits, "z": score}, {"visits", "z"}, 2)


@law
def hinge(rng, n):
    heat, wind = rng.uniform(0, 40, n), rng.gamma(4, 3, n)
    score = np.maximum(heat - rng.choice([15, 20, 25]), 0) / 5 + wind / 10
    return Law(score, {"heat": heat, "wind": wind}, {"heat", "wind"}, 2)


@law
def wave(rng, n):
    angle = rng.uniform(0, 360, n)
    return Law(np.sin(np.radians(angle)), {"angle": angle}, {"angle"}, 8)


@law
def reciprocal(rng, n):
    speed, load = rng.uniform(10, 120, n), rng.normal(20, 4, n)
    return Law(100 / speed + load / 4, {"speed": speed, "load": load}, {"speed", "load"}, 4)


@law
def a_jump_in_a_line(rng, n):
    age = rng.uniform(40, 90, n)
    return Law(age / 20 + 1.5 * (age > 65), {"age": age}, {"age"}, 2)


@law
def levels_in_three_tiers(rng, n):
    branch, size = rng.integers(0, 12, n), rng.normal(size=n)
    columns = {"branch": np.array([*"ABCDEFGHIJKL"])[branch], "size": size}
    return Law(branch % 3 + size / 2, columns, {"branch", "size"}, 3)


@law
def logarithm_of_a_ratio(rng, n):
    assets = rng.lognormal(12, 1.5, n)
    sales = assets * rng.lognormal(0, 0.6, n)
    inputs = {"sales / assets|assets / sales"}
    return Law(np.log(sales / assets), {"sales": sales, "assets": assets}, inputs, 1)


@law
def a_cut_of_a_ratio(rng, n):
    value = rng.lognormal(12, 0.6, n)
    loan, rate = value * rng.uniform(0.3, 1.1, n), rng.normal(5, 1, n)
    columns = {"loan": loan.round(), "value": value.round(), "rate": rate}
    return Law(2 * (loan / value > 0.8) + rate / 2, columns, {"loan / value", "rate"}, 2)


@law
def a_cut_of_a_product(rng, n):
    price, units = rng.lognormal(3, 0.7, n), rng.lognormal(2, 0.7, n)
    columns = {"price": price, "units": units}
    return Law(2.0 * (price * units > 200), columns, {"price * units"}, 1)


@law
def a_cut_of_a_sum(rng, n):
    own, partner = rng.gamma(3, 10, n), rng.gamma(3, 8, n)
    columns = {"own": own, "partner": partner}
    return Law(2.0 * (own + partner > 60), columns, {"own + partner"}, 1)


@law
def a_slope_in_a_difference(rng, n):
    before = rng.normal(140, 20, n)
    after = before - rng.normal(10, 8, n)
    inputs = {"before - after"}
    return Law((before - after) / 8, {"before": before, "after": after}, inputs, 1)


@law
def the_time_between_dates(rng, n):
    start, wait = rng.integers(0, 1400, n), rng.integers(0, 60, n)
    columns = {"opened": days(start), "closed": days(start + wait)}
    return Law(2.0 * (wait > 30), columns, {"closed - opened"}, 1)


@law
def a_slope_in_each_of_three_groups(rng, n):
    group, hours = rng.integers(0, 3, n), rng.uniform(0, 20, n)
    columns = {"school": np.array(["east", "north", "west"])[group], "hours": hours}
    return Law(np.array([0.05, 0.15, 0.3])[group] * hours, columns, {"school", "hours"}, 3)


@law
def a_slope_past_a_cut(rng, n):
    age, weight = rng.uniform(20, 80, n), rng.uniform(0, 60, n)
    columns = {"age": age, "weight": weight}
    return Law((age > 50) * weight / 15, columns, {"age", "weight"}, 1)


@law
def growth_over_dates(rng, n):
    day, offer = later_at_the_end(rng, n, 1100), rng.random(n) < 0.3
    return Law(day / 900 + offer, {"day": days(day), "offer": offer}, {"day", "offer"}, 2, True)


@law
def a_trend_over_years(rng, n):
    year, size = 1995 + later_at_the_end(rng, n, 20), rng.normal(size=n)
    return Law(year / 8 - 250 + size, {"year": year, "size": size}, {"year", "size"}, 2)


def fit_law(name, kind, rows, seed):
    """Return the model, whether it states the law, and its share of the true score's variance."""
    rng, n = np.random.default_rng([seed, rows]), rows + NEW_ROWS
    truth = LAWS[name](rng, n)
    idle = {"u": rng.random(n), "v": rng.gamma(2, 30, n), "w": rng.choice([*"pqr"], n)}
    X, spread = pd.DataFrame(truth.columns | idle), truth.score[:rows].std()
    score = (truth.score - truth.score[:rows].mean()) / spread
    if kind == "classes":
        y = rng.random(n) < expit(1.5 * score)
        model = SR4FitClassifier().fit(X[:rows], y[:rows]).model_
        errors = model.scores(X[rows:])[:, 0] / 1.5 - score[rows:]
    else:
        y = truth.score + rng.normal(0, 0.4 * spread, n)
        y = np.exp(y) if truth.is_logarithm else y
        model = SR4FitRegressor().fit(X[:rows], y[:rows]).model_
        found = model.predict(X[rows:])
        if truth.is_logarithm:
            found = np.log(found.clip(1e-9)) - (0.4 * spread) ** 2 / 2
        errors = (found - truth.score[rows:]) / spread
    share, read = 1 - np.mean(errors**2), {column.name for column in model.inputs}
    spellings = [set(entry.split("|")) for entry in truth.inputs]
    reads_them = len(read) == len(spellings) and all(read & own for own in spellings)
    is_short = len(model.terms) <= truth.terms + 1
    return model, reads_them and is_short and share >= LEAST_SHARE[kind], share


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--show", choices=LAWS, help="print the fits that miss this law")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    rows = []
    for draw in product([options.show] if options.show else LAWS, LEAST_SHARE, SIZES):
        for seed in range(options.seeds):
            model, states, share = fit_law(*draw, seed)
            rows.append({"law": draw[0], "kind": draw[1], "stated": states})
            if options.show and not states:
                print(*draw, f"{share:.3f}", model.to_text(statistics=False), end="\n\n")
    table = pd.DataFrame(rows)
    print(table.pivot_table("stated", "law", "kind", sort=False).round(2).to_string())
    print(f"stated in {table.stated.mean():.0%} of {len(table)} fits")


if __name__ == "__main__":
    main()
