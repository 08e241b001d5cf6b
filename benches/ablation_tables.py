"""The generated tables of `ablations.py`, beside the traps. Each returns a target for `X`."""

import numpy as np
import traps
from scipy.stats import norm
from traps import draw


def noise(rng, X, spread=1.0):
    return rng.normal(0, spread, len(X))


def many_modest_effects(rng, X, n):
    return draw(rng, 0.3 * X.sum(axis=1))


def many_faint_effects(rng, X, n):
    return 0.12 * X.sum(axis=1) + noise(rng, X)


def one_effect_among_noise(rng, X, n):
    return draw(rng, 0.9 * X.a)


def five_lines_and_a_row_number(rng, X, n):
    y = 0.5 * (X.a + X.sum(axis=1)) + noise(rng, X)
    X["x_row"] = np.arange(len(X))
    return y


def two_straight_lines(rng, X, n):
    return X.a + X.b + noise(rng, X)


def lines_that_level_off(rng, X, n):
    return 2 * X.a.clip(-0.5, 1) + X.b.clip(lower=0) + noise(rng, X, 0.5)


def many_modest_lines(rng, X, n):
    return 0.4 * X.sum(axis=1) + noise(rng, X)


def many_waves(rng, X, n):
    return np.sin(2 * X) @ 0.8 ** np.arange(X.shape[1]) + noise(rng, X, 0.5)


def a_faint_corner(rng, X, n):
    return 2 * (X.a + X.b + X.c) + 0.1 * X.a * X.b + noise(rng, X)


def flags_that_add(rng, X, n):
    X[:] = (X > 0) * 1.0
    return 0.6 * X.sum(axis=1) + noise(rng, X)


def steep_lines(rng, X, n):
    return 3 * X.sum(axis=1) + noise(rng, X, 0.3)


def with_regions(rng, X, count):
    """Add a category to X, and return a standard normal effect for each row's level."""
    level = rng.integers(0, count, len(X))
    X["region"] = traps.codes(level)
    return rng.normal(size=count)[level]


def a_dozen_regions(rng, X, n):
    return X.a + 0.4 * with_regions(rng, X, 12) + noise(rng, X)


def a_steep_line_and_30_regions(rng, X, n):
    return 3 * X.a + 0.25 * with_regions(rng, X, 30) + noise(rng, X)


def a_steep_line_and_faint_steps(rng, X, n):
    return 3 * X.a + 0.12 * (X > 0.5).sum(axis=1) + noise(rng, X)


def a_steep_line_and_faint_pairs(rng, X, n):
    pairs = 1.0 * ((X.b > 0) & (X.c > 0)) + ((X.d > 0) & (X.e > 0))
    return 3 * X.a + 0.35 * pairs + 0.2 * (X.b > 0) + 0.2 * (X.d > 0) + noise(rng, X)


def steep_log_odds_and_steps(rng, X, n):
    return draw(rng, 4 * X.d + 0.6 * (X > 0.3).sum(axis=1) - 2)


def soft_steps(rng, X, n):
    return draw(rng, 0.5 * np.tanh(3 * X[[*"abcde"]]).sum(axis=1))


def friedman_1(rng, X, n):
    X[:] = norm.cdf(X)
    smooth = 10 * np.sin(np.pi * X.a * X.b) + 20 * (X.c - 0.5) ** 2
    return smooth + 10 * X.d + 5 * X.e + noise(rng, X)


def segments_of_three_conditions(rng, X, n):
    first, second = (X.a > 0) & (X.b > 0) & (X.c > 0), (X.a < -0.5) & (X.d > 0) & (X.e < 0)
    return 3 * first + 2 * second + noise(rng, X)


def rules_without_noise(rng, X, n):
    return (X.a > 0.5) & (X.b > -1) | (X.c > 1)


def large_claims_in_one_segment(rng, X, n):
    is_large = (X.b > 1) & (rng.random(len(X)) < 0.03)
    return rng.gamma(2, 50 * np.exp(0.3 * X.a)) * np.where(is_large, 30, 1)


def rare_claims(rng, X, n):
    return draw(rng, X.a - 4.5) * rng.gamma(10, 10, len(X))


def three_odd_rows_at_one_end(rng, X, n):
    y = X.a + noise(rng, X, 0.5)
    y[X.b[:n].nlargest(3).index] += 3
    return y


def a_sum_that_is_never_negative(rng, X, n):
    return (10 + X.a + X.b + X.c + noise(rng, X, 2)).clip(lower=0)


def a_noisy_step(rng, X, n):
    return draw(rng, 3 * (X.a > 0.37) - 1.5)


def a_dozen_classes(rng, X, n):
    return np.argmax(2 * X.to_numpy() + rng.gumbel(size=X.shape), axis=1)


def a_grid_of_classes(rng, X, n):
    return 5 * np.digitize(X.a, [-1, -0.5, 0, 0.5, 1]) + np.digitize(X.b, [-1, -0.3, 0.3, 1])


def parity_of_three(rng, X, n):
    return (X.a > 0) ^ (X.b > 0) ^ (X.c > 0)


def a_flag_for_each_class(rng, X, n):
    classes = rng.permutation(len(X)) % X.shape[1]
    X[:] = 1.0 * (classes[:, None] == np.arange(X.shape[1]))
    return classes


def exactly_two_of_six(rng, X, n):
    X[:] = (X > 0.43) * 1.0
    return X.sum(axis=1) == 2
