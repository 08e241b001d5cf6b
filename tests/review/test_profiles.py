from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from review.handmade import KINDS, QUOTED, draw_target, make_frame, make_model
from scipy import stats

from rulemill.measures.intervals import mean_estimate, rate_estimate, share_estimate
from rulemill.review.profiles import format_mean
from rulemill.table.counts import RowWeights

FRAME = make_frame()
FIRST_RULE = (FRAME["age"].between(31, 45) & FRAME["owner"]).fillna(False).to_numpy(bool)


@pytest.mark.parametrize(("count", "n_rows"), [(0, 7), (3, 10), (12, 12), (400, 9000)])
def test_shares_have_wilsons_interval(count, n_rows):
    expected = stats.binomtest(count, n_rows).proportion_ci(method="wilson")
    found = share_estimate(np.arange(n_rows) < count, RowWeights.equal(n_rows))
    assert found == pytest.approx((count / n_rows, *expected))


def test_means_have_students_interval():
    values = np.array([1.0, 4.0, 2.5, 9.0])
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert mean_estimate(values, RowWeights.equal(4)) == pytest.approx((4.125, *expected))


@pytest.mark.parametrize("clump", [1, 8])
def test_rate_intervals_cover_the_rate_even_when_events_come_in_clumps(clump):
    rng = np.random.default_rng(0)
    exposure = rng.uniform(0.1, 2, 300)
    counts = clump * rng.poisson(2 / clump * exposure, (1000, 300)).astype(float)
    estimates = [rate_estimate(draw, exposure, RowWeights.equal(300)) for draw in counts]
    assert 0.93 < np.mean([low <= 2 <= high for _, low, high in estimates]) < 0.975


@pytest.mark.parametrize("kind", KINDS)
def test_a_rule_has_its_rows_and_their_outcome(kind):
    model = make_model(kind)
    y = draw_target(model, FRAME)
    first = model.profile(FRAME, y).rules.loc[0]
    if model.classes is None:
        per = FRAME["years"][FIRST_RULE].mean() if kind == "log" else 1
        expected = y[FIRST_RULE].mean() / per
    else:
        expected = np.mean(y[FIRST_RULE] == first["class"])
    assert first["rows"] == FIRST_RULE.sum()
    assert first["outcome"] == pytest.approx(expected)
    assert first["low"] < first["outcome"] < first["high"]


def test_a_list_gives_each_row_to_one_rule():
    rules = make_model("list").profile(FRAME).rules
    assert rules["rows"].sum() == len(FRAME)
    assert rules["rule"].iloc[-1] == "otherwise"
    assert "outcome" not in rules


def test_columns_are_compared_with_the_whole_table():
    frame = FRAME.assign(region=np.where(FIRST_RULE, "east", FRAME["region"]))
    found = make_model("logit").profile(frame).columns.loc[0].set_index(["column", "statistic"])
    income = frame["income"]
    means = income[FIRST_RULE].mean(), income.mean()
    expected = [*means, (means[0] - means[1]) / income.std(ddof=0)]
    figures = ["covered", "overall", "difference"]
    assert found.loc[("income", "mean"), figures].tolist() == pytest.approx(expected)
    assert found.loc[("income", "share missing"), "covered"] == pytest.approx(
        income[FIRST_RULE].isna().mean()
    )
    assert found.index[0] == ("region", "share = east")
    assert found["summary"].iloc[0] == f"region = east: 100% against {FIRST_RULE.mean():.0%}"
    assert {name for name, _ in found.index[found["in_rule"]]} == {"age", "owner"}


def test_drift_shows_against_the_training_record():
    model = make_model("logit")
    same = model.profile(FRAME).rules
    np.testing.assert_allclose(same["support"], same["training_support"])
    moved = model.profile(FRAME.assign(income=np.nan).drop(columns="region")).rules.loc[3]
    assert (moved["support"], moved["training_support"]) == (1, same.loc[3, "support"])


@pytest.mark.parametrize("kind", KINDS)
def test_few_rows_are_counted_but_not_described(kind):
    model = make_model(kind)
    profile = model.profile(FRAME[:4], draw_target(model, FRAME[:4]))
    assert profile.columns.empty
    assert profile.rules["outcome"].isna().equals(profile.rules["rows"] == 0)
    no_rules = replace(model, terms=()).profile(FRAME, draw_target(model, FRAME)).rules
    assert len(no_rules) == (kind == "list")
    assert list(no_rules) == list(profile.rules)


def test_bad_targets_are_named():
    model = make_model("logit")
    y = pd.Series(draw_target(model, FRAME))
    for bad, message in [(y + "ish", "classes are"), (y[1:], "399"), (y.shift(), "missing")]:
        with pytest.raises(ValueError, match=message):
            model.profile(FRAME, bad)
    with pytest.warns(UserWarning, match="'fair'"):
        model.profile(FRAME, y.replace("bad", "fair"))
    with pytest.raises(ValueError, match="no rows"):
        model.profile(FRAME[:0])
    with pytest.raises(ValueError, match="DROP TABLE"):
        model.profile(FRAME.drop(columns=QUOTED))


def test_means_print_to_the_precision_that_their_spread_allows():
    cases = [(37.08, 11), (20240315.2, 300), (-0.0001, 1), (0.01234, 0.004)]
    assert [format_mean(*case) for case in cases] == ["37.1", "20,240,320", "0.00", "0.0123"]
