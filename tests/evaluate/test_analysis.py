"""Scores, tests, plots and the page, on results written out by hand."""

import math

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from rulemill import evaluate
from rulemill.evaluate.plots import pareto_front
from rulemill.evaluate.results import MEASURES
from rulemill.figures import page_axes


def results_of(*groups):
    """Take (table, model, measures); a measure is a number, or a list with one for each trial."""
    frames = []
    for table, model, measures in groups:
        known = {"task": "binary", "status": "ok", "error": "", "train_rows": 80, "test_rows": 20}
        rows = pd.DataFrame({**known, **dict.fromkeys(MEASURES, np.nan), **measures})
        frames.append(rows.assign(table=table, model=model, trial=range(len(rows))))
    return pd.concat(frames, ignore_index=True)


def ruled(f1, predictivity, stability, decile_stability, rules, length):
    sizes = {"rules": rules, "conditions_per_rule": length, "conditions": rules * length}
    stabilities = {"stability": stability, "decile_stability": decile_stability}
    return {"f1": f1, "predictivity": predictivity, **stabilities, **sizes}


RESULTS = results_of(
    ("t", "few", ruled([0.7, 0.8, 0.9], 0.5, 0.6, 0.8, 4, 3)),
    ("t", "short", ruled([0.6, 0.6, 0.6], -0.2, 0.1, 0.4, 10, 1.5)),
    ("t", "box", {"f1": [0.9, 0.9], "predictivity": 0.7}),
)


def test_scores_with_equal_weights():
    summary = evaluate.summarize(RESULTS).set_index("model")
    scores = summary[["understandability", "interpretability", "margot_luta"]]
    assert scores.loc["few"].tolist() == approx(
        [(0.6 + 1 + 0.5) / 3, (0.5 + 0.6 + 1 + 0.5) / 4, (0.5 + 0.8 + 1) / 3]
    )
    assert scores.loc["short"].tolist() == approx(
        [(0.1 + 0.4 + 1) / 3, (0 + 0.1 + 0.4 + 1) / 4, (0 + 0.4 + 12 / 15) / 3]
    )
    assert scores.loc["box"].isna().all()
    assert summary["trials"].tolist() == [3, 3, 2]


def test_scores_follow_the_weights():
    weights = evaluate.Weights(predictivity=4, stability=0, short_rules=2, simplicity=3)
    few = evaluate.summarize(RESULTS, weights=weights).iloc[0]
    assert few["understandability"] == approx((1 + 2 * 0.5) / 3)
    assert few["interpretability"] == approx((4 * 0.5 + 1 + 2 * 0.5) / 7)
    assert few["margot_luta"] == approx((4 * 0.5 + 0.8 + 3) / 8)


def test_sizes_are_relative_to_the_same_table_only():
    both = pd.concat([RESULTS, results_of(("u", "few", ruled([0.5], 0.5, 0.5, 0.5, 1, 1)))])
    assert evaluate.summarize(both)["understandability"][0] == approx(0.7)


@pytest.mark.parametrize(
    "weights", [{"stability": -1}, {"stability": 0, "few_rules": 0, "short_rules": 0}]
)
def test_bad_weights(weights):
    with pytest.raises(ValueError, match="stability"):
        evaluate.Weights(**weights)


def test_corrected_t_test():
    # Mean 0.2 and variance 0.01. With two degrees of freedom, p = 1 - t / sqrt(2 + t^2).
    t = 0.2 / math.sqrt((1 / 3 + 1 / 4) * 0.01)
    assert evaluate.corrected_t_test([0.1, 0.2, 0.3], 1 / 4) == approx(1 - t / math.sqrt(2 + t**2))
    assert evaluate.corrected_t_test([0, 0], 1 / 4) == 1
    assert math.isnan(evaluate.corrected_t_test([0.1], 1 / 4))


def test_paired_tests_use_the_shared_trials():
    tests = evaluate.paired_tests(RESULTS, "f1", reference="few").set_index("model")
    assert tests["trials"].to_dict() == {"short": 3, "box": 2}
    assert tests["difference"].tolist() == approx([-0.2, 0.15])
    short, box = tests["p_value"]
    assert short == approx(evaluate.corrected_t_test([0.1, 0.2, 0.3], 20 / 80))
    assert tests["p_adjusted"].tolist() == approx([min(2 * short, box), box])


def three_tables(**last):
    f1 = {"t": (0.9, 0.8, 0.7), "u": (0.9, 0.7, 0.8), "v": (0.9, 0.8, 0.7)}
    groups = [
        (table, model, {"f1": [value], "log_loss": [value]})
        for table, values in f1.items()
        for model, value in zip("abc", values, strict=True)
    ]
    return results_of(*groups[1:], ("t", "a", {**groups[0][2], **last}))


def test_friedman():
    # Rank sums 3, 7 and 8 give 12 / 36 * (9 + 49 + 64) - 36.
    ranking = evaluate.friedman(three_tables(), "f1")
    assert ranking.ranks.to_dict() == approx({"a": 1, "b": 7 / 3, "c": 8 / 3})
    assert ranking[1:] == approx((14 / 3, math.exp(-7 / 3), 3))
    assert evaluate.friedman(three_tables(), "log_loss").ranks["a"] == 3


def test_a_failure_ranks_last_and_an_unsupported_model_not_at_all():
    failed = evaluate.friedman(three_tables(f1=[np.nan], status="timeout"), "f1")
    assert failed.ranks["a"] == approx(5 / 3)
    unsupported = evaluate.friedman(three_tables(f1=[np.nan], status="unsupported"), "f1")
    assert set(unsupported.ranks.index) == {"b", "c"}


def test_ranks_use_only_the_trials_that_all_ran():
    results = results_of(("t", "a", {"f1": [0.5, 1.0]}), ("t", "b", {"f1": [0.6]}))
    assert evaluate.friedman(results, "f1").ranks.to_dict() == {"b": 1, "a": 2}


def test_pareto_front():
    front = pareto_front(pd.Series([1, 2, 3, 2, 3]), pd.Series([3, 2, 1, 1, 1]))
    assert front.tolist() == [True, True, True, False, True]


def test_plots_show_the_results():
    front, few, short, box = evaluate.plot_pareto(RESULTS, "f1", ax=page_axes()).lines
    assert front.get_xydata().tolist() == few.get_xydata().tolist() == [approx([4, 0.75])]
    assert short.get_xydata().tolist() == [approx([10, 0.6])]
    assert box.get_ydata() == approx([0.9, 0.9])
    lines = evaluate.plot_trials(RESULTS, "f1", ax=page_axes()).lines
    assert lines[0].get_ydata() == approx([0.7, 0.8, 0.9])
    ax = evaluate.plot_violins(results_of(("t", "a", {"f1": range(6)})), "f1", ax=page_axes())
    assert ax.collections[0].get_paths()[0].get_extents().intervalx == approx([0, 5])


def test_an_absent_measure_is_an_error():
    with pytest.raises(ValueError, match="no trial measured 'r2'"):
        evaluate.friedman(RESULTS, "r2")


def test_the_page_shows_failures_and_keeps_text_as_text(tmp_path):
    name = r"<script>alert(1)</script> $\frac$"
    failed = {"f1": [np.nan] * 2, "status": "failed", "error": "<b>boom</b>"}
    more = results_of(("t", name, failed), (name, name, {"f1": [0.5]}), ("v", "few", failed))
    evaluate.write_page(pd.concat([RESULTS, more]), tmp_path / "page.html")
    html = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;boom" in html and "0 of 2" in html and ">0.800<" in html
    assert "<script>alert" not in html
    assert html.count("<img") == 5
