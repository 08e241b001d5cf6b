"""What a committee looks for on the page, against independent references."""

import io
import re
from html import unescape

import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy.special import expit, logit
from scipy.stats import t as student
from sklearn.metrics import roc_auc_score
from tables import loans, policies

from rulemill import ScorecardClassifier, SR4FitClassifier, SR4FitRegressor, SR4FitSurvival
from rulemill.review import selection_frequency
from rulemill.review.performance import horizon_scores, ranking_intervals
from rulemill.review.relativities import relativities
from rulemill.review.rows import read_sample


def applicants(n=3000, seed=0):
    X, score = loans(n, seed)
    drawn = np.random.default_rng(seed).spawn(1)[0].random(n)
    return X.drop(columns="opened"), pd.Series(drawn < expit(score - 2), name="default").astype(int)


def table_with(page, heading):
    """Return the first table that has a heading, as text without its small print."""
    tables = re.findall("<table.*?</table>", page, re.DOTALL)
    own = next(table for table in tables if f">{heading}</th>" in table)
    rows = (re.findall("<t[dh](?: [^>]*)?>(.*?)</t[dh]>", row) for row in own.split("<tr")[1:])
    head, *body = ([unescape(re.sub("<small>.*|<.*?>", "", it)) for it in row] for row in rows)
    return pd.DataFrame(body, columns=head).set_index(head[0])


@pytest.fixture(scope="module")
def estimator():
    return ScorecardClassifier(pdo=20, threshold=0.3).fit(*applicants())


def test_the_page_gives_each_bin_and_each_cut_off(estimator):
    card, (X, y) = estimator.model_, applicants(2003, 1)
    page = card.to_html(X, y, held_out=True)
    assert "the odds against default = 1 are 50 to 1" in page
    assert not re.search(r"(against|risk of|share of|Share) 1\b", page)
    shown = table_with(page, "Bin")
    for own in card.bins(X, y).itertuples():
        expected = [f"{own.points:+d}", f"{own.rows:,}", f"{own.rate:.1%}", f"{own.iv:.3f}"]
        assert shown.loc[own.bin, ["Points", "Rows", "Bad rate", "IV"]].tolist() == expected
    cutoffs, points = table_with(page, "Approve from"), card.points(X)
    assert len(cutoffs) > 5
    for label, row in cutoffs.iterrows():
        approved = points >= int(label.split()[0])
        expected = approved.mean(), y[approved].mean(), y[~approved].mean()
        assert row.tolist()[:3] == [f"{share:.1%}" for share in expected]
        assert ("model's" in label) == (approved == (card.predict(X) == 0)).all()


def test_refitted_points_do_not_depend_on_a_tiny_base_bin(rng):
    X = pd.DataFrame({"x": rng.integers(0, 100, 9000)})
    y = (rng.random(9000) < expit(-3 + 1.2 * (X.x > 30) + 1.2 * (X.x > 60))) | (X.x > 97)
    card = ScorecardClassifier(pdo=20).fit(X[:5000], y[:5000]).model_
    shown = table_with(card.to_html(X[5000:], y[5000:], held_out=True), "Bin")[1:]
    bins = card.bins(X[5000:], y[5000:])[:-1]
    assert shown["Refitted here"].iloc[-1] == ""  # All of its rows are bad.
    largest = bins.loc[bins["rows"].idxmax()]
    expected = largest["points"] + (bins["woe"] - largest["woe"]) * 20 / np.log(2)
    np.testing.assert_allclose(shown["Refitted here"][:-1].astype(int), expected, atol=0.51)


def test_a_card_shows_how_often_its_bins_are_chosen_again(estimator):
    frequency = selection_frequency(estimator, *applicants(), n_resamples=2)
    shown = table_with(estimator.model_.to_html(frequency=frequency), "Bin")
    assert (shown["Chosen again"] != "").sum() == len(frequency)


def test_the_workbook_and_a_notebook_list_every_bin(estimator, tmp_path):
    card = estimator.model_
    card.export(tmp_path / "card.xlsx")
    book = openpyxl.load_workbook(io.BytesIO((tmp_path / "card.xlsx").read_bytes()))
    rows = {row[0]: row[1:] for row in book["Model"].iter_rows(values_only=True)}
    for own in card.bins().itertuples():
        assert rows[own.bin][:2] == (f"{own.points:+d}", f"{own.rows:,}")
        assert rows[own.bin][-1] == f"{own.iv:.3f}"
        assert own.column in rows
        assert own.bin in unescape(card._repr_html_())


@pytest.mark.parametrize("kind", [ScorecardClassifier, SR4FitClassifier])
def test_other_classifiers_get_the_cut_offs_of_a_test(kind):
    model, (X, y) = kind(threshold=0.25).fit(*applicants()).model_, applicants(1000, 1)
    shown = table_with(model.to_html(X, y), "Sensitivity")
    flagged = model.predict(X) == 1
    expected = flagged.mean(), flagged[y == 1].mean(), 1 - flagged[y == 0].mean(), y[flagged].mean()
    (own,) = shown[shown.index.str.contains("model's")].to_numpy()
    assert own[:4].tolist() == [f"{share:.1%}" for share in expected]


def test_a_cards_columns_matter_by_the_spread_of_their_points(estimator):
    card, (X, _) = estimator.model_, applicants()
    parts = card.explain(X).drop(columns="intercept")
    spreads = parts.T.groupby(card.to_frame()["columns"].to_numpy()).sum().std(axis=1)
    expected = (spreads / spreads.sum()).reindex(X.columns, fill_value=0)
    np.testing.assert_allclose(estimator.feature_importances_, expected, atol=1e-9)


def test_the_interval_of_the_auc_is_delongs(estimator):
    card, (X, y) = estimator.model_, applicants(400, 2)
    risk, area = card.predict_proba(X)[:, 1], roc_auc_score(y, card.predict_proba(X)[:, 1])
    wins = (np.sign(risk[y == 1][:, None] - risk[y == 0]) + 1) / 2
    error = np.sqrt(sum(side.var() / len(side) for side in (wins.mean(0), wins.mean(1))))
    reach = student.ppf(0.975, 399) * error / (area * (1 - area))
    expected = expit(logit(area) + np.array([0, -reach, reach]))
    found = ranking_intervals(card, read_sample(card, X, y), None)
    np.testing.assert_allclose(found["auc"], expected)
    np.testing.assert_allclose(found["gini"], 2 * expected - 1)
    assert f"<small>{expected[1]:.3f} to {expected[2]:.3f}" in card.to_html(X, y)

    # Copies of a row that share its group add no information.
    thrice = read_sample(card, X.loc[X.index.repeat(3)], y.repeat(3))
    grouped = ranking_intervals(card, thrice, X.index.repeat(3))["auc"]
    np.testing.assert_allclose(grouped, expected, atol=2e-4)


def test_survival_has_an_interval_a_brier_score_and_numbers_at_risk(rng):
    metrics = pytest.importorskip("sksurv.metrics")
    X = pd.DataFrame({"a": rng.normal(size=900), "b": rng.integers(0, 2, 900)})
    until, seen = rng.exponential(10 * np.exp(-X.a - X.b)), rng.uniform(1, 30, 900)
    y = np.rec.fromarrays([until <= seen, np.minimum(until, seen)], names="event,time")
    model = SR4FitSurvival(horizon=5).fit(X[:700], y[:700]).model_
    X, y = X[700:], np.array(y[700:])
    sample, risks = read_sample(model, X, y), model.predict(X)
    expected = metrics.brier_score(y, y, model.predict_survival(X, 5), [5])[1][0]
    assert horizon_scores(model, sample)["brier"] == pytest.approx(expected)

    def concordance(rows):
        return metrics.concordance_index_censored(y["event"][rows], y["time"][rows], risks[rows])[0]

    value, low, high = ranking_intervals(model, sample, None)["concordance"]
    left_out = [concordance(np.arange(200) != row) for row in range(200)]
    assert value == pytest.approx(concordance(slice(None)))
    assert high - low == pytest.approx(2 * 1.97 * np.std(left_out) * 199**0.5, rel=0.03)
    page = model.to_html(X, y)
    for time, counts in table_with(page, "At risk").astype(int).items():
        assert counts.sum() == (y["time"] >= float(time)).sum()
    assert "risk by the horizon" in page


def test_relativities_multiply_up_to_the_prediction(rng):
    X = policies(20_000)[0].drop(columns="noise")
    X["power"] = np.where(rng.random(len(X)) < 0.1, np.nan, rng.lognormal(4, 0.5, len(X)))
    rate = 0.01 * (1 + (X.area == "city")) * (1 + (X.age < 30)) * X.power.fillna(20) ** 0.8
    y = rng.poisson(rate * X.years)
    settings = {"loss": "poisson", "exposure": "years", "no_interactions": ["age", "area", "power"]}
    model = SR4FitRegressor(**settings, derived_features=["log(power)"]).fit(X, y).model_
    bounds = np.full((2, len(X)), model.start[0])
    for levels in relativities(model, read_sample(model, X, y)).values():
        assert sorted(np.concatenate([level.rows for level in levels])) == [*range(len(X))]
        for level in levels:
            bounds[:, level.rows] += np.sort(level.weights)[:, None]
    scores = model.scores(X)[:, 0]
    assert (bounds[0] - 1e-9 <= scores).all()
    assert (scores <= bounds[1] + 1e-9).all()
    assert np.median(bounds[1] - bounds[0]) < 0.5
    shown, city = table_with(model.to_html(X, y), "Relativity"), X.area == "city"
    (own,) = shown[shown.index.str.startswith("area = city")].to_dict("records")
    assert float(own["Observed rate"]) == pytest.approx(y[city].sum() / X.years[city].sum(), 0.01)
    assert own["Share of exposure"] == f"{X.years[city].sum() / X.years.sum():.1%}"
    assert "Relativities" in model.to_html()


def test_a_card_keeps_users_text_as_text_and_fits_a_narrow_screen(browser):
    X, y = applicants()
    hostile = "<img src=x onerror=alert(1)>"
    X = X.replace({"purpose": {"tv": hostile}}).rename(columns={"purpose": f"{hostile}!"})
    page = browser.new_page(offline=True, viewport={"width": 360, "height": 800})
    page.set_content(ScorecardClassifier(pdo=20).fit(X, y).model_.to_html(X, y))
    assert f"{hostile}!" in page.locator(".bins tbody th").all_text_contents()
    assert not page.locator("img[src=x]").count()
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.close()
