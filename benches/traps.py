"""The default fit on the traps of messy tables, beside a linear model and LightGBM.

    python benches/traps.py [--seeds 3] [--only NAME ...]
    python benches/traps.py --sweeps [--seeds 3] [--only NAME ...]

Each trap is drawn at every size and seed. Scores are AUC or R2 on 10,000 new rows, which have no
slips of the keyboard, and are means over those draws. The linear model is least squares or logistic
regression on standardised numbers and one-hot categories; it and LightGBM keep their defaults.

A sweep varies what triggers one guard, on the same random numbers, under each loss and setting. Its
score is the share of a constant's loss that is explained on new rows (Somers' D for survival), and
is held at -1. A cliff shows as a large step between neighbouring values.
"""

import argparse
import warnings
from itertools import product

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy.special import expit
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import d2_log_loss_score, r2_score, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from rulemill import NeuroRuleClassifier, SR4FitClassifier, SR4FitRegressor, SR4FitSurvival

ROWS, COLUMNS, NEW_ROWS = (300, 2000, 10_000), (5, 30), 10_000
TRAPS, SWEEPS = {}, {}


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


def normal_columns(rng, n_rows, n_columns):
    """Return independent columns a to e, and then x5, x6 and so on."""
    names = [*"abcde", *(f"x{at}" for at in range(5, n_columns))]
    return pd.DataFrame(rng.normal(size=(n_rows, n_columns)), columns=names)


def measure(name, n, n_columns, seed):
    rng = np.random.default_rng([seed, n, n_columns])
    X = normal_columns(rng, n + NEW_ROWS, n_columns)
    y = np.asarray(TRAPS[name](rng, X, n))
    fits = fit_all(*as_handed_over(name, rng, X[:n], y[:n]))
    if y.dtype == bool:
        return {k: roc_auc_score(y[n:], it.predict_proba(X[n:])[:, 1]) for k, it in fits.items()}
    return {k: r2_score(y[n:], it.predict(X[n:])) for k, it in fits.items()}


def compare_on_traps(names, seeds):
    draws = list(product(names, ROWS, COLUMNS, range(seeds)))
    scores = pd.DataFrame([measure(*it) for it in draws], pd.MultiIndex.from_tuples(draws))
    table = scores.groupby(level=0, sort=False).mean()
    lead = (scores["SR4-Fit"] - scores["linear"]).groupby(level=[0, 1], sort=False).mean()
    table["least lead at any rows"] = lead.groupby(level=0).min()
    return table


SWEPT_ROWS = 600
AMOUNTS = {
    "auto": SR4FitRegressor(),
    "auto, with an offset": SR4FitRegressor(offset="zero"),
    "squared_error": SR4FitRegressor(loss="squared_error"),
    "huber": SR4FitRegressor(loss="huber"),
    "median": SR4FitRegressor(loss="quantile"),
    "0.9 quantile": SR4FitRegressor(loss="quantile", quantile=0.9),
    "poisson": SR4FitRegressor(loss="poisson"),
    "tweedie": SR4FitRegressor(loss="tweedie"),
    "gamma": SR4FitRegressor(loss="gamma"),
}
LOSSES = AMOUNTS | {
    "logistic": SR4FitClassifier(),
    "softmax": SR4FitClassifier(),
    "cox": SR4FitSurvival(),
}


def sweep(values, losses=AMOUNTS):
    """Register `make(rng, X, value)`, which returns an amount and the number of training rows."""

    def register(make):
        SWEEPS[make.__name__.replace("_", " ")] = make, values, losses
        return make

    return register


def an_amount(rng, X, spread=0.15):
    return (50 + 5 * X.a.clip(-4, 4) + 20 * (X.b > 0)) * rng.lognormal(0, spread, len(X))


@sweep([*range(9), 10, 12, 15, 20, 25, 30, 40, 50, 55, 60, 65, 70, 80])
def how_many_targets_are_100_times_too_large(rng, X, count):
    y = an_amount(rng, X)
    y[:count] *= 100
    return y, SWEPT_ROWS


@sweep([round(1.25**power, 1) for power in range(26)])
def how_far_off_six_targets_are(rng, X, factor):
    y = an_amount(rng, X)
    y[:6] *= factor
    return y, SWEPT_ROWS


@sweep([*range(9), 10, 12, 15, 20, 25, 30, 40, 50, 55, 60, 65, 70, 80], LOSSES)
def how_many_inputs_are_far_off(rng, X, count):
    y = an_amount(rng, X)
    X.iloc[:count, 0] = rng.uniform(500, 1000, SWEPT_ROWS)[:count]
    return y, SWEPT_ROWS


@sweep([round(3 * 1.4**power) for power in range(16)], LOSSES)
def how_far_off_three_inputs_are(rng, X, distance):
    y = an_amount(rng, X)
    X.iloc[:3, 0] = distance * rng.uniform(1, 1.2, 3)
    return y, SWEPT_ROWS


@sweep([round(0.3 + 0.1 * step, 1) for step in range(23)])
def how_skewed_the_target_is(rng, X, spread):
    return an_amount(rng, X, spread), SWEPT_ROWS


@sweep([round(0.2 * step, 1) for step in range(1, 16)], LOSSES)
def how_skewed_an_input_is(rng, X, spread):
    y = an_amount(rng, X)
    X["a"] = np.exp(spread * X.a)
    return y, SWEPT_ROWS


@sweep(
    [*np.arange(10, 96, 5) / 100, 0.97, 0.98, 0.99],
    {name: it for name, it in AMOUNTS.items() if name != "gamma"},
)
def what_share_of_targets_is_zero(rng, X, share):
    propensity = (X.b > 0) + rng.normal(size=len(X))
    return an_amount(rng, X) * (propensity > propensity.quantile(share)), SWEPT_ROWS


@sweep([round(15 * 1.15**power) for power in range(20)], LOSSES)
def how_few_rows_there_are(rng, X, n):
    return an_amount(rng, X), n


def as_target(loss, amounts):
    """Return an amount as the target of a loss: itself, its halves or thirds, or a time."""
    if loss == "cox":
        end = amounts.quantile(0.7)
        return pd.DataFrame({"event": amounts < end, "time": amounts.clip(upper=end)})
    classes = {"logistic": 2, "softmax": 3}.get(loss)
    return amounts if classes is None else pd.qcut(amounts, classes, labels=False)


def share_explained(estimator, X, y):
    if is_classifier(estimator):
        return d2_log_loss_score(y, estimator.predict_proba(X))
    return estimator.score(X, y) if is_regressor(estimator) else 2 * estimator.score(X, y) - 1


def swept_score(make, value, loss, seed):
    rng = np.random.default_rng(seed)
    X = normal_columns(rng, SWEPT_ROWS + 3000, 5).assign(zero=0.0)
    amounts, n = make(rng, X, value)
    y = as_target(loss, amounts)
    estimator = clone(LOSSES[loss]).fit(X[:n], y[:n])
    return max(share_explained(estimator, X[SWEPT_ROWS:], y[SWEPT_ROWS:]), -1)


def worst_steps(names, seeds):
    rows = {}
    for name in names:
        make, values, losses = SWEEPS[name]
        for loss in losses:
            draws = [[swept_score(make, it, loss, seed) for seed in range(seeds)] for it in values]
            scores = np.mean(draws, axis=1)
            at = np.abs(np.diff(scores)).argmax()
            rows[name, loss] = {
                "first": scores[0],
                "least": scores.min(),
                "worst step": scores[at + 1] - scores[at],
                "between": f"{values[at]} and {values[at + 1]}",
            }
    return pd.DataFrame.from_dict(rows, orient="index")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--sweeps", action="store_true", help="instead of the traps")
    parser.add_argument("--only", nargs="+", metavar="NAME")
    options = parser.parse_args()
    known, run = (SWEEPS, worst_steps) if options.sweeps else (TRAPS, compare_on_traps)
    if not set(options.only or ()) <= set(known):
        parser.error(f"--only takes some of: {', '.join(map(repr, known))}")
    warnings.simplefilter("ignore")  # new rows have categories that training never saw
    print(run(options.only or known, options.seeds).round(3).to_string(na_rep=""))


if __name__ == "__main__":
    main()
