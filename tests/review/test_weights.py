"""Weighted profiles and reports, against the expanded table and the population."""

import re
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from review.handmade import KINDS, draw_target, make_frame, make_model
from statsmodels.duration.survfunc import SurvfuncRight
from tables import patients

from rulemill import SR4FitClassifier, SR4FitSurvival, fit_many
from rulemill.cli import main
from rulemill.figures import page_axes
from rulemill.measures.intervals import (
    Z,
    mean_estimate,
    quantile_estimate,
    rate_estimate,
    share_estimate,
)
from rulemill.measures.survival import survival_estimate
from rulemill.review import performance
from rulemill.review.performance import Risks, decision_curve, gains, ranking_measures
from rulemill.review.rows import read_sample
from rulemill.review.subgroups import subgroups
from rulemill.table.counts import RowWeights
from rulemill.table.lifetimes import read_lifetimes

CASES = [*KINDS, "quantile", "survival"]


@cache
def grouped(kind):
    """Return a model, and a table in which each row of inputs has two outcomes, with counts."""
    rng, twice = np.random.default_rng(5), np.tile(np.arange(150), 2)
    if kind == "survival":
        X, y, _ = patients(1000)
        model = SR4FitSurvival(max_terms=3).fit(X, y).model_
        y = y[:300].assign(days=np.ceil(y.days[:300] / 200) * 200)
        y.loc[150:, "days"] = y.days[:150].to_numpy() + 200
    else:
        X, model = make_frame(150, seed=2), make_model("identity" if kind == "quantile" else kind)
        y = draw_target(model, X)
        if model.classes is None:
            y = np.append(y.round(), y.round() + 1)
        else:
            y = np.append(y, np.roll(model.classes, 1)[(y[:, None] == model.classes).argmax(1)])
        y = pd.Series(y)
    model = replace(model, loss="quantile", loss_parameter=0.7) if kind == "quantile" else model
    return model, X.iloc[twice].reset_index(drop=True), y, rng.integers(0, 8, 300)


def expanded(X, y, counts):
    rows = np.repeat(np.arange(len(X)), counts)
    return X.iloc[rows], y.iloc[rows]


def cells(page):
    """Return a report's text, which leaves out its pictures and the keys that it sorts by."""
    page = re.sub(
        r"(?s)<(script|style).*?</\1>|Each counts once|The table is grouped[^.]*", "", page
    )
    return re.sub(r"<[^>]*>", " ", page).split()


@pytest.mark.parametrize("kind", CASES)
def test_counts_give_the_profile_and_the_checks_of_the_expanded_table(kind):
    model, *table = grouped(kind)
    found, expected = model.profile(*table), model.profile(*expanded(*table))
    pd.testing.assert_frame_equal(found.rules, expected.rules)
    by_name = ["position", "column", "statistic"]
    pd.testing.assert_frame_equal(*(it.columns.sort_values(by_name) for it in (found, expected)))

    samples = read_sample(model, *table), read_sample(model, *expanded(*table))
    assert performance.scores(model, samples[0]) == pytest.approx(
        performance.scores(model, samples[1])
    )
    check = performance.risk_groups if kind == "survival" else performance.calibration
    for one, other in zip(*(check(model, it) for it in samples), strict=True):
        np.testing.assert_allclose(np.hstack(one), np.hstack(other), atol=1e-12)
    lines = [
        model.plot_effect(X, "age", sample_weight=weights, ax=page_axes()).lines[0].get_xydata()
        for X, weights in (table[::2], (expanded(*table)[0], None))
    ]
    np.testing.assert_allclose(*lines)


@pytest.mark.parametrize("kind", ["logit", "log", "survival"])
def test_counts_give_the_report_of_the_expanded_table(kind):
    model, *table = grouped(kind)
    options = {"held_out": True, "by": "age", "reference": table[0][:100]}
    page = model.to_html(*table, **options)
    assert "The table is grouped" in page
    assert cells(page) == cells(model.to_html(*expanded(*table), **options))


def test_an_undersampled_table_gives_the_populations_figures(rng):
    model, X = replace(make_model("logit"), intercept=(-3.5,)), make_frame(40_000)
    y = draw_target(model, X)
    weights = np.where(y == "good", 1, 12)
    kept = rng.random(len(X)) * weights < 1

    def figures(X, y, weights=None):
        sample = read_sample(model, X, y, weights)
        risks, rules = Risks.of(model, sample), model.profile(X, y, weights).rules
        results = subgroups(model, sample, X, "region")[1].drop(columns="rows")
        return np.hstack([
            *rules[["support", "outcome"]].T.to_numpy(),
            *performance.scores(model, sample).values(),
            ranking_measures(risks)["ks"],
            gains(risks)["caught"][:3],
            decision_curve(risks)["model"],
            *results.to_numpy(),
        ])  # fmt: skip

    truth = figures(X, y)
    np.testing.assert_allclose(figures(X[kept], y[kept], weights[kept]), truth, atol=0.04)
    assert np.abs(figures(X[kept], y[kept]) - truth).max() > 0.3
    assert model.profile(X[kept], y[kept], weights[kept]).rules["rows"].max() < kept.sum()


def test_intervals_cover_when_small_outcomes_are_undersampled(rng):
    def covered():
        amounts = rng.exponential(size=2500)
        weights = np.where(amounts > 2, 1.0, 10.0)
        kept = rng.random(2500) * weights < 1
        amounts, weights = amounts[kept], RowWeights.sampling(weights[kept])
        ends = rng.exponential(3, len(amounts))
        lives = pd.DataFrame({"e": amounts < ends, "t": np.minimum(amounts, ends)})
        pairs = [
            (share_estimate(amounts > 2, weights), np.exp(-2)),
            (mean_estimate(amounts, weights), 1),
            (quantile_estimate(amounts, 0.5, weights), np.log(2)),
            (rate_estimate(amounts // 1, np.ones(len(amounts)), weights), 1 / (np.e - 1)),
            (survival_estimate(read_lifetimes(lives, len(lives)), 1, weights), np.exp(-1)),
        ]
        return [found.low < truth < found.high for found, truth in pairs]

    shares = np.mean([covered() for _ in range(400)], axis=0)
    assert ((shares > 0.92) & (shares < 0.99)).all()


def test_equal_weights_give_greenwoods_interval():
    y = patients(200)[1]
    y["days"] = np.ceil(y.days / 100)
    curve = SurvfuncRight(y.days, y.died)
    share, error = curve.surv_prob[4], curve.surv_prob_se[4]
    reach = np.exp(Z * error / -(share * np.log(share)))
    found = survival_estimate(read_lifetimes(y, 200), curve.surv_times[4], RowWeights.equal(200))
    assert found == pytest.approx((share, share**reach, share ** (1 / reach)))


def command(line):
    with pytest.raises(SystemExit) as stop:
        main(line.split())
    return stop.value.code


def test_the_commands_take_weights(tmp_path, monkeypatch, capsys, rng):
    monkeypatch.chdir(tmp_path)
    rows = pd.DataFrame(rng.integers(0, 5, (3000, 3)), columns=["a", "b", "site"])
    rows["late"] = (rng.random(3000) < 0.1 + 0.3 * (rows.a > 2)).astype(int)
    rows["site"] %= 2
    rows.to_csv("rows.csv", index=False)
    counts = rows.value_counts().reset_index()
    unknown = counts[:2].assign(late=None)
    pd.concat([counts, unknown]).to_csv("counts.csv", index=False)
    SR4FitClassifier().fit(rows[["a", "b"]], rows.late).model_.save("one.json")
    fit_many(SR4FitClassifier(), rows, target="late", by="site").save("many.json")
    for model in ("one.json", "many.json"):
        report = f"report {model} --reference rows.csv"
        assert command(f"{report} counts.csv --weights COUNT -o found.html") == 0
        assert "left out 2 of" in capsys.readouterr().err
        assert command(f"{report} rows.csv -o expected.html") == 0
        found, expected = (Path(it).read_text("utf-8") for it in ("found.html", "expected.html"))
        assert cells(found) == cells(expected)

    counts.to_csv("counts.csv", index=False)
    assert command("drift one.json counts.csv rows.csv --weights count -o drift.csv") == 0
    assert pd.read_csv("drift.csv")["psi"].max() < 1e-12
    assert command("drift one.json counts.csv rows.csv --weights n") == 1
    assert "neither file has the column 'n'" in capsys.readouterr().err
    counts.assign(count=counts["count"].mask(counts.index == 3)).to_csv("counts.csv", index=False)
    assert command("report one.json counts.csv --weights count") == 1
    assert "weights 'count' holds a missing value" in capsys.readouterr().err
