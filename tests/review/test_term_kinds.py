"""Reviews of a model with logarithms, curves, tables, derived inputs and a trend."""

import re
from dataclasses import replace
from html import unescape

import numpy as np
import pandas as pd
import pytest
from shapes import LINKS, make_frame, make_model, values_by_hand

from rulemill.figures import page_axes
from rulemill.model import Clipped
from rulemill.review import diff

FRAME, RATIO = make_frame(1500, seed=4), "debt / income"
MODEL = make_model("identity")
Y = MODEL.predict(FRAME) + np.random.default_rng(0).normal(0, 0.3, len(FRAME))


def only(*words):
    terms = (term for term in MODEL.terms if any(word in term.label for word in words))
    return replace(MODEL, terms=tuple(terms))


@pytest.mark.parametrize("link", LINKS)
def test_the_parts_of_an_explanation_sum_to_the_score(link):
    model = make_model(link)
    parts = model.explain(FRAME)
    sums = parts.T.groupby(level="class").sum().T if link == "softmax" else parts.sum(axis=1)
    np.testing.assert_allclose(np.c_[sums], model.scores(FRAME), atol=1e-9)
    assert parts.columns.is_unique


def test_a_ratio_is_a_reason_of_its_own():
    model = only(RATIO)
    rows = pd.DataFrame({"debt": [13, 1, 0, 999], "income": [25, 0, 0, 5]})
    reasons = model.reasons(rows, 1)
    facts = ["0.52", "infinite", "missing", "missing"]
    assert reasons["reason_1"].tolist() == [f"{RATIO} is {fact}" for fact in facts]
    average = model.predict(make_frame()).mean()
    np.testing.assert_allclose(reasons["effect_1"], model.predict(rows) - average)
    labels = model.plot_explanation(rows, ax=page_axes()).get_yticklabels()
    assert [label.get_text() for label in labels] == [f"{RATIO} is 0.52"]


def test_the_reasons_of_every_kind_of_term_sum_to_the_distance_from_the_average():
    effects = MODEL.reasons(FRAME, 20).filter(like="effect").sum(axis=1)
    average = MODEL.predict(make_frame()).mean()
    np.testing.assert_allclose(effects, MODEL.predict(FRAME) - average, atol=1e-6)


def test_intervals_are_those_of_least_squares_on_the_terms_values():
    values = values_by_hand(FRAME)
    design = np.c_[np.ones(len(FRAME)), (values - values.mean()) / values.std()]
    expected = np.linalg.lstsq(design, Y, rcond=None)[0][1:] / values.std()
    found = MODEL.inference(FRAME, Y)
    np.testing.assert_allclose(found["estimate"], expected, rtol=1e-4)
    assert (
        (found["low"] < MODEL.weights[:, 0]) & (MODEL.weights[:, 0] < found["high"])
    ).mean() > 0.8
    steps = found["step"][["opened", "log(carat)", "age from 18 to 35", "dose <= 10"]]
    np.testing.assert_allclose(steps, [1, np.log(2), 17, 1])


def test_drift_sees_a_ratio_move_where_its_columns_do_not():
    rng = np.random.default_rng(0)
    debt = rng.uniform(1, 100, 2000)
    then = pd.DataFrame({"debt": debt, "income": debt * rng.uniform(0.95, 1.05, 2000)})
    now = then.assign(income=rng.permutation(then["income"]))
    shifts = only(RATIO).drift(then, now)["shift"]
    assert shifts[[RATIO, "debt", "income"]].tolist() == ["large", "slight", "slight"]


def test_drift_judges_two_dates_by_the_time_between_them():
    later = FRAME.assign(
        **{name: FRAME[name] + pd.Timedelta(days=9000) for name in ("opened", "closed")}
    )
    assert only("closed").drift(FRAME, later)["shift"].to_dict() == {
        "score": "slight",
        "closed - opened": "slight",
    }


def test_a_diff_follows_a_knot_that_moved():
    old = only("age from", RATIO)
    moved = replace(old.terms[2], factors=(Clipped(old.columns[4], 60.0, 80.0, 60.0),))
    found = diff(old, replace(old, terms=(*old.terms[:2], moved, *old.terms[3:])))
    assert found.counts == {"kept": 4, "changed": 1, "added": 0, "dropped": 0}
    assert "the change from 60 to 80" in found.terms["new"].iloc[-1]


def test_a_profile_counts_the_rows_of_a_ratios_rule():
    label = f"{RATIO} > 0.4 (not missing)"
    profile = MODEL.profile(FRAME, Y)
    covered = values_by_hand(FRAME)[label] > 0
    found = profile.rules.set_index("rule").loc[label]
    assert (found["rows"], found["outcome"]) == (covered.sum(), pytest.approx(Y[covered].mean()))
    in_rule = profile.columns.query("rule == @label and in_rule")["column"]
    assert set(in_rule) == {"debt", "income"}


def plotted(model, column):
    ax = model.plot_effect(FRAME, column, ax=page_axes())
    along, means = ax.lines[0].get_data()
    return ax, np.asarray(along), np.asarray(means)


def test_a_curves_plot_passes_through_its_knots():
    model = only("age from")
    _, ages, means = plotted(model, "age")
    rises = np.cumsum([0, *(model.weights[:, 0] * [17, 15, 10])])
    expected = np.interp(ages, [18, 35, 50, 60, 70], rises[[0, 1, 2, 2, 3]])
    assert {18, 35, 50, 60, 70} <= set(ages)
    np.testing.assert_allclose(means - means[0], expected, atol=1e-12)


def test_a_ratio_has_a_plot_of_its_own():
    model = only(RATIO)
    _, ratios, means = plotted(model, RATIO)
    step, slope = model.weights[:, 0]
    expected = model.intercept[0] + step * (ratios > 0.4) + slope * ratios.clip(-1, 3)
    np.testing.assert_allclose(means, expected)


def test_a_trends_plot_keeps_each_rows_duration():
    model = only("opened")
    _, days, means = plotted(model, "opened")
    years = (days[-1] - days[0]) / pd.Timedelta(days=365.25)
    assert means[-1] - means[0] == pytest.approx(model.terms[-1].weights[0] * years)


def test_a_logarithm_is_plotted_on_a_log_axis():
    model = only("log(carat)")
    ax, carats, means = plotted(model, "carat")
    assert ax.get_xscale() == "log"
    assert np.diff(np.log(carats)).max() < 0.2
    expected = model.intercept[0] + model.weights[0] * np.log(carats.clip(0.2, 2.5))
    np.testing.assert_allclose(means, expected)
    assert plotted(only("log(visits)"), "visits")[0].get_xscale() == "linear"


@pytest.mark.parametrize("link", ["log", "softmax"])
def test_each_line_of_a_notebook_stands_by_itself(link):
    model = make_model(link)
    words = re.findall(r'<td style="text-align: left">(.+?)</td>', model._repr_html_())
    between = "exponential" if link == "log" else "straight"
    assert {
        "age (40 if missing) up to 18",
        f"age at 50 to 60 ({between} from 35)",
        "job = miner (or missing)",
        "any other job",
        "10 < dose <= 30",
    } <= set(map(unescape, words))


def test_the_page_has_every_line_and_plot():
    model = only(RATIO, "opened", " from ")
    page = unescape(model.to_html(FRAME, Y, held_out=True, reference=make_frame()))
    for words in (f"The effect of {RATIO}", "The effect of closed - opened", "The trend in opened"):
        assert words in page
    assert page.count("change from the knot before") == 5
    assert "too few rows" not in page
