"""The default fit on the traps of messy tables, beside a linear model and LightGBM.

    python benches/traps.py [--seeds 3] [--only NAME ...]

Each trap is drawn at every size and seed. Scores are AUC or R2 on 10,000 new rows, which have no
slips of the keyboard, and are means over those draws. The linear model is least squares or logistic
regression on standardised numbers and one-hot categories; it and LightGBM keep their defaults.
"""

import argparse
import warnings
from itertools import product

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy.special import expit
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from rulemill import NeuroRuleClassifier, SR4FitClassifier, SR4FitRegressor

ROWS, COLUMNS, NEW_ROWS = (300, 2000, 10_000), (5, 30), 10_000
TRAPS = {}


def trap(make):
    """Register `make(rng, X, n)`, which may change X, and returns y. The first n rows train."""
    TRAPS[make.__name__.replace("_", " ")] = make
    return make


def draw(rng, log_odds):
    return rng.random(len(log_odds)) < expit(log_odds)


def codes(levels):
    return pd.Categorical(levels).rename_categories(lambda level: f"c{level}")


@trap
def a_mistyped_target(rng, X, n):
    y = 50 + 5 * X.a + 10 * (X.b > 0) + rng.normal(size=len(X))
    y[rng.integers(n)] *= rng.choice([10, 100, 1000])
    return y


@trap
def one_percent_of_targets_mistyped(rng, X, n):
    y = 50 + 5 * X.a + 10 * (X.b > 0) + rng.normal(size=len(X))
    y[rng.choice(n, n // 100, replace=False)] *= 10
    return y


@trap
def a_mistyped_input(rng, X, n):
    y = X.a + X.b + rng.normal(size=len(X))
    X.loc[rng.choice(n, 2), "a"] = 1e4
    return y


@trap
def a_heavy_tailed_cost(rng, X, n):
    return 100 * np.exp(0.4 * X.a + 0.5 * (X.b > 1)) * rng.lognormal(-1.1, 1.5, len(X))


@trap
def a_cost_that_is_mostly_zero(rng, X, n):
    return draw(rng, X.a - 2) * rng.gamma(1, np.exp(0.5 * X.b))


@trap
def heavy_tails_on_both_sides(rng, X, n):
    return X.a + X.b + rng.standard_t(2.2, len(X))


@trap
def noise_that_grows_in_a_corner(rng, X, n):
    return X.a + rng.normal(size=len(X)) * np.where(X.b > 2, 10, 0.5)


@trap
def a_price(rng, X, n):
    return np.exp(10 + 0.5 * X.a + 0.3 * X.b + 0.4 * (X.c > 0) + rng.normal(0, 0.2, len(X)))


@trap
def a_line_in_skewed_columns(rng, X, n):
    X[["a", "b"]] = np.exp(1.2 * X[["a", "b"]])
    return (3 * X.a + X.b) * rng.lognormal(0, 0.15, len(X))


@trap
def a_slope_that_few_rows_feel(rng, X, n):
    X["c"] = (rng.random(len(X)) < 0.006) * rng.lognormal(5, 2, len(X))
    return draw(rng, X.a - 2)


@trap
def random_codes(rng, X, n):
    X["ticket"], X["title"] = (codes(rng.zipf(power, len(X)) % 5000) for power in (1.1, 1.5))
    return draw(rng, X.a - 1)


@trap
def an_effect_in_many_levels(rng, X, n):
    level = rng.integers(0, n // 30, len(X))
    X["branch"] = codes(level)
    return X.a + rng.choice([-1, 1], n)[level] + rng.normal(0, 0.5, len(X))


@trap
def a_graded_effect_in_many_levels(rng, X, n):
    level = rng.integers(0, n // 50, len(X))
    X["branch"] = codes(level)
    return draw(rng, X.a + rng.normal(size=n)[level])


@trap
def a_row_number_in_a_sorted_file(rng, X, n):
    y = np.r_[np.arange(n) < n / 2, rng.random(len(X) - n) < 0.5]
    X["id"], X["a"] = np.arange(len(X)), X.a + y
    return y


@trap
def coin_flips(rng, X, n):
    return rng.random(len(X)) < 0.5


@trap
def copies_of_a_column(rng, X, n):
    X["c"], X["d"] = 2.54 * X.a, (32 + 1.8 * X.a).round(2)
    return X.a + rng.normal(size=len(X))


@trap
def a_difference_of_like_columns(rng, X, n):
    X["b"] = X.a + 0.1 * X.b
    return 10 * (X.a - X.b) + rng.normal(size=len(X))


@trap
def an_interaction_alone(rng, X, n):
    return draw(rng, np.where((X.a > 0) ^ (X.b > 0), 2, -2))


@trap
def a_rare_flag(rng, X, n):
    X["flag"] = rng.random(len(X)) < 20 / n
    return X.a + 10 * X.flag + rng.normal(size=len(X))


@trap
def a_rare_outcome(rng, X, n):
    return draw(rng, 0.8 * X.a + 0.4 * X.b - 3.3)


@trap
def gaps_that_tell(rng, X, n):
    y = draw(rng, X.a + X.b)
    X.loc[rng.random(len(X)) < np.where(y, 0.4, 0.1), "a"] = np.nan
    return y


@trap
def flipped_labels(rng, X, n):
    return (X.a + X.b > 0) ^ (rng.random(len(X)) < 0.2)


@trap
def a_grouped_table(rng, X, n):
    X[:] = (X > 0) * (np.arange(X.shape[1]) < 4) * 1.0
    return draw(rng, X.a + 0.8 * X.b + 0.7 * X.c - 1)


@trap
def survey_weights(rng, X, n):
    return draw(rng, X.a + 0.5 * X.b)


def as_handed_over(name, rng, X, y):
    """Return the training rows and their weights."""
    if name == "a grouped table":
        groups = X.assign(y=y).value_counts().reset_index()
        return groups[list(X)], groups["y"], groups["count"]
    return X, y, rng.integers(500, 5000, len(X)) if name == "survey weights" else None


def fit_all(X, y, weights):
    is_class = y.dtype == bool
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    one_hot = OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_include="category")
    line = LogisticRegression(max_iter=1000) if is_class else LinearRegression()
    linear = make_pipeline(make_column_transformer(one_hot, remainder=numbers), line)
    boosted = (LGBMClassifier if is_class else LGBMRegressor)(verbose=-1, n_jobs=1)
    return {
        "SR4-Fit": (SR4FitClassifier if is_class else SR4FitRegressor)().fit(X, y, weights),
        "linear": linear.fit(X, y, **{f"{linear.steps[-1][0]}__sample_weight": weights}),
        "LightGBM": boosted.fit(X, y, weights),
    } | ({"NeuroRule": NeuroRuleClassifier().fit(X, y, weights)} if is_class else {})


def measure(name, n, n_columns, seed):
    rng = np.random.default_rng([seed, n, n_columns])
    names = [*"abcde", *(f"x{at}" for at in range(5, n_columns))]
    X = pd.DataFrame(rng.normal(size=(n + NEW_ROWS, n_columns)), columns=names)
    y = np.asarray(TRAPS[name](rng, X, n))
    fits = fit_all(*as_handed_over(name, rng, X[:n], y[:n]))
    if y.dtype == bool:
        return {k: roc_auc_score(y[n:], it.predict_proba(X[n:])[:, 1]) for k, it in fits.items()}
    return {k: r2_score(y[n:], it.predict(X[n:])) for k, it in fits.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=TRAPS, default=TRAPS, metavar="NAME")
    options = parser.parse_args()
    warnings.simplefilter("ignore")  # new rows have categories that training never saw
    draws = list(product(options.only, ROWS, COLUMNS, range(options.seeds)))
    scores = pd.DataFrame([measure(*it) for it in draws], pd.MultiIndex.from_tuples(draws))
    table = scores.groupby(level=0, sort=False).mean()
    lead = (scores["SR4-Fit"] - scores["linear"]).groupby(level=[0, 1], sort=False).mean()
    table["least lead at any rows"] = lead.groupby(level=0).min()
    print(table.round(3).to_string(na_rep=""))


if __name__ == "__main__":
    main()
