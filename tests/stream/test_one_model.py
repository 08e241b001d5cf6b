import numpy as np
import pandas as pd
import polars as pl
import pyarrow.dataset as ds
import pytest
from printout import scores_from
from scipy.special import expit
from sklearn.base import clone
from sklearn.linear_model import LinearRegression, LogisticRegression, TweedieRegressor

import rulemill
from rulemill import (
    NeuroRuleClassifier,
    ScorecardClassifier,
    SR4FitClassifier,
    SR4FitRegressor,
    SR4FitSurvival,
    Stream,
)
from rulemill.errors import RulemillWarning
from rulemill.stream.sample import Roles, read_stream

EXACT = {"tol": 1e-9, "max_iter": 1000}
LOSSES = {
    "squared_error": (lambda s, rng: s + rng.normal(size=len(s)), LinearRegression()),
    "poisson": (lambda s, rng: rng.poisson(np.exp(s)), TweedieRegressor(power=1, alpha=0, **EXACT)),
    "gamma": (lambda s, rng: rng.gamma(2, np.exp(s)), TweedieRegressor(power=2, alpha=0, **EXACT)),
    "tweedie": (
        lambda s, rng: rng.gamma(rng.poisson(np.exp(s - 1)), 1),
        TweedieRegressor(power=1.5, alpha=0, **EXACT),
    ),
}


def standardized(model, frame):
    values = model.term_values(frame)
    return (values - values.mean(axis=0)) / values.std(axis=0)


def rules_of(model, frame):
    """Return each rule with the rows that meet it."""
    pairs = zip(model.terms, model.term_values(frame).T, strict=True)
    rules = [(term, values > 0) for term, values in pairs if term.kind == "rule"]
    assert rules
    return rules


@pytest.mark.parametrize("loss", LOSSES)
def test_amounts_get_the_weights_and_statistics_of_all_rows(loss, accounts, on_disk, rng):
    frame, score = accounts()
    draw, reference = LOSSES[loss]
    y, weights = draw(score, rng), rng.uniform(0.5, 2, len(frame))
    model = (
        SR4FitRegressor(loss=loss, required_rules=["cards > 6"])
        .fit(on_disk(frame.assign(y=y, w=weights), 3000), "y", "w")
        .model_
    )
    values, predicted = standardized(model, frame), model.predict(frame)
    best = clone(reference).fit(values, y, weights).predict(values)
    # Rounding moves the predictions by a third as much as a fit of the sample alone would.
    errors = predicted - best if loss == "squared_error" else np.log(predicted / best)
    assert np.sqrt(np.mean(errors**2)) < 0.02
    assert weights @ predicted == pytest.approx(weights @ y, rel=0.003, abs=0.005 * len(y))
    for term, rows in rules_of(model, frame):
        assert term.support == pytest.approx(np.average(rows, weights=weights))
        assert term.outcome == pytest.approx([np.average(y[rows], weights=weights[rows])])
    for term, own in zip(model.terms, model.term_values(frame).T, strict=True):
        spread = np.sqrt(np.cov(own, aweights=weights, ddof=0))
        assert term.moments == pytest.approx((np.average(own, weights=weights), spread))
    assert not model.notes


@pytest.mark.parametrize("labels", [["bad", "good"], ["high", "low", "mid"]])
def test_classes_get_the_weights_and_statistics_of_all_rows(labels, accounts, on_disk, rng):
    frame, score = accounts()
    y = np.array(labels)[
        np.digitize(2 * score + rng.logistic(size=len(frame)), [1.5, 3][: len(labels) - 1])
    ]
    options = (
        {"pos_label": "bad"}
        if len(labels) == 2
        else {"class_weight": {"high": 1, "low": 3, "mid": 2}}
    )
    model = (
        SR4FitClassifier(**options, required_rules=["cards > 6"])
        .fit(on_disk(frame.assign(y=y), 3000), "y")
        .model_
    )
    weights = pd.Series(y).map(options.get("class_weight", lambda _: 1)).to_numpy()
    values = standardized(model, frame)
    best = LogisticRegression(C=1e6, **EXACT).fit(values, y, weights).predict_proba(values)
    assert np.sqrt(np.mean((model.predict_proba(frame) - best) ** 2)) < 0.008
    for term, rows in rules_of(model, frame):
        shares = [np.average(y[rows] == label, weights=weights[rows]) for label in labels]
        assert term.outcome == pytest.approx(shares)
    assert str(rulemill.from_json(model.to_json())) == str(model)


def test_rates_keep_their_exposure_and_offset(accounts, on_disk, rng):
    frame, score = accounts()
    frame = frame.assign(
        years=rng.integers(0, 4, len(frame)), known=rng.normal(0.3, 0.3, len(frame))
    )
    y = rng.poisson(frame.years * np.exp(score + frame.known - 1))
    estimator = SR4FitRegressor(exposure="years", offset="known")
    model = estimator.fit(on_disk(frame.assign(y=y)), "y").model_
    assert model.predict(frame).sum() == pytest.approx(y.sum(), rel=0.003)
    assert model.offset_mean == pytest.approx(np.average(frame.known, weights=frame.years))
    for term, rows in rules_of(model, frame):
        assert term.outcome == pytest.approx([y[rows].sum() / frame.years[rows].sum()])


@pytest.mark.parametrize("options", [{}, {"pdo": 20, "pos_label": False}])
def test_a_scorecard_counts_all_rows(options, accounts, on_disk, rng):
    frame, score = accounts()
    y = rng.random(len(frame)) < expit(2 * score - 2)
    card = ScorecardClassifier(**options).fit(on_disk(frame.assign(y=y)), "y").model_
    assert card.predict_proba(frame)[:, 1].mean() == pytest.approx(y.mean(), abs=0.01)
    for term, rows in rules_of(card, frame):
        assert (term.support, term.outcome[1]) == pytest.approx((rows.mean(), y[rows].mean()))
    if options:
        pd.testing.assert_frame_equal(card.bins(), card.bins(frame, y), check_dtype=False)
    assert rulemill.from_json(card.to_json()) == card


def test_each_kind_of_source_gives_one_printout_in_any_order(accounts, rng, tmp_path):
    frame, score = accounts(12_000)
    frame = frame.round(3).assign(y=np.where(rng.random(len(frame)) < expit(score), "yes", "no"))
    frame.to_parquet(tmp_path / "all.parquet", row_group_size=5000)
    frame.sample(frac=1, random_state=0).to_csv(tmp_path / "all.csv", index=False)
    frame.to_parquet(tmp_path / "parts", partition_cols="y")
    dataset = ds.dataset(tmp_path / "parts", partitioning="hive")
    lazy = pl.scan_parquet(tmp_path / "all.parquet").reverse()
    sources = [*(tmp_path / name for name in ("all.parquet", "all.csv", "parts")), dataset, lazy]
    sources.append(dataset.filter(ds.field("cards") >= 0))
    whole = ds.dataset(tmp_path / "all.parquet")
    pieces = next(whole.get_fragments()).split_by_row_group()
    sources.append(ds.FileSystemDataset(pieces, whole.schema, whole.format, whole.filesystem))
    printouts = {
        str(SR4FitClassifier().fit(Stream(own, rows_in_memory=3000), "y").model_) for own in sources
    }
    assert len(printouts) == 1
    assert "income" in printouts.pop()


def test_a_table_that_fits_in_memory_gives_the_model_of_its_frame(accounts, rng, tmp_path):
    frame, score = accounts(1500)
    frame = frame.assign(y=score + rng.normal(size=1500), w=frame.cards + 0.5, name=range(1500))
    frame.to_parquet(path := tmp_path / "rows.parquet")
    expected = SR4FitRegressor().fit(frame.iloc[:, :5], frame.y, frame.w).model_
    for source in (str(path), ds.dataset(path), pl.scan_parquet(path)):
        assert SR4FitRegressor().fit(Stream(source, drop=["name"]), "y", "w").model_ == expected
    assert "name" in SR4FitRegressor().fit(path, "y").feature_names_in_


@pytest.mark.parametrize("rare", ["category", "tail", "missing"])
def test_a_rule_too_rare_for_the_sample_is_found_in_all_rows(rare, accounts, on_disk, rng):
    frame, score = accounts(100_000)
    rows = frame.usage.to_numpy() > 0.999 if rare == "tail" else np.arange(len(frame)) < 100
    if rare == "category":
        frame.loc[rows, "region"] = "abroad"
    elif rare == "missing":
        frame.loc[rows, "usage"] = np.nan
    frame["y"] = np.where(rows, 0.7 * frame.income + 0.5 * (frame.cards > 6) + 1.5, score)
    frame["y"] += rng.normal(size=len(frame))
    model = SR4FitRegressor().fit(on_disk(frame), "y").model_
    assert (model.predict(frame) - frame.y)[rows].mean() == pytest.approx(0, abs=0.2)


@pytest.mark.filterwarnings("ignore:.*not seen in training")
def test_the_scan_only_adds_to_what_the_sample_found(on_disk, rng):
    """Its lists of categories overlap the sample's, and must not take their place."""
    shops = rng.zipf(1.3, 60_000) % 400
    truth = rng.normal(0, 0.6, 400)[shops]
    frame = pd.DataFrame({"shop": [f"shop {own}" for own in shops], "size": rng.random(60_000)})
    stream = on_disk(frame.assign(y=truth + rng.normal(size=60_000)))
    rows = read_stream(stream, Roles("y", False))
    sampled = SR4FitRegressor().fit(rows.X.without([]), rows.y, rows.weights).model_
    model = SR4FitRegressor().fit(stream, "y").model_
    assert np.std(model.predict(frame) - truth) < 0.9 * np.std(sampled.predict(frame) - truth)
    assert scores_from(str(model), frame[:500]) == pytest.approx(model.scores(frame[:500]))
    assert np.linalg.matrix_rank(model.term_values(frame)) == len(model.terms)


def test_noise_gives_an_empty_model(accounts, on_disk, rng):
    frame, _ = accounts()
    frame["shop"] = rng.zipf(1.5, len(frame)).clip(max=300).astype(str).astype(object) + "th"
    for y in (rng.normal(size=len(frame)), rng.random(len(frame)) < 0.01, np.full(len(frame), 2.5)):
        estimator = SR4FitClassifier() if y.dtype == bool else SR4FitRegressor()
        model = estimator.fit(on_disk(frame.assign(y=y)), "y").model_
        assert not model.terms
        assert model.predict_means(frame[:1]).ravel()[-1] == pytest.approx(y.mean(), abs=0.001)


def test_classes_that_a_rule_separates_get_sure_and_finite_weights(accounts, on_disk):
    frame, _ = accounts()
    y = (frame.cards > 6) & (frame.region == "east")
    fitted = SR4FitClassifier().fit(on_disk(frame.assign(y=y)), "y")
    assert np.abs(fitted.predict_proba(frame)[:, 1] - y).max() < 0.01
    assert np.abs(fitted.model_.weights).max() < 40


@pytest.mark.parametrize("direction", [1, -1])
def test_monotone_bands_keep_their_order(direction, accounts, on_disk, rng):
    """The truth turns back at the top, where the sample has too few rows to say so."""
    frame, _ = accounts()
    effects = direction * np.array([0, 0, 0.5, 0.5, 1, 1, 1.5, 1.5, 1.4, 1.4])
    frame["y"] = effects[frame.cards] + rng.normal(size=len(frame))
    options = {"include": "rules", "monotone": {"cards": direction}}
    fitted = SR4FitRegressor(**options).fit(on_disk(frame), "y")
    predicted = fitted.predict(frame[:10].assign(cards=range(10)))
    assert (direction * np.diff(predicted) >= 0).all()
    assert predicted == pytest.approx(
        direction * np.minimum.accumulate((direction * effects)[::-1])[::-1], abs=0.1
    )


def test_gross_errors_are_left_out_of_all_rows(accounts, on_disk, rng):
    frame, score = accounts()
    y = score + rng.normal(size=len(frame))
    y[:600] = rng.uniform(1e4, 1e6, 600)
    model = SR4FitRegressor().fit(on_disk(frame.assign(y=y)), "y").model_
    assert np.abs(model.predict(frame) - score).mean() < 0.1
    assert [note[:11] for note in model.notes] == ["600 targets"]


def test_dropping_a_term_refits_on_all_rows(accounts, on_disk, rng):
    frame, score = accounts()
    stream = on_disk(frame.assign(y=(y := score + rng.normal(size=len(frame)))), 3000)
    fitted = SR4FitRegressor().fit(stream, "y")
    model = fitted.drop_terms(0, stream, "y").model_
    values = model.term_values(frame)
    assert len(model.terms) == len(fitted.model_.terms) - 1
    assert np.std(model.predict(frame) - LinearRegression().fit(values, y).predict(values)) < 0.02


@pytest.mark.parametrize(
    ("estimator", "y"),
    [
        (SR4FitRegressor(loss="quantile"), "days"),
        (SR4FitRegressor(loss="huber"), "days"),
        (SR4FitSurvival(), ("closed", "days")),
        (NeuroRuleClassifier(n_starts=1, max_terms=3), "early"),
    ],
    ids=["quantile", "huber", "cox", "neurorule"],
)
def test_a_model_of_the_sample_alone_says_so(estimator, y, accounts, on_disk, rng):
    frame, score = accounts(10_000)
    days = rng.exponential(np.exp(-2 * score))
    outcomes = {"days": days, "closed": rng.random(len(frame)) < 0.8, "early": days < 0.5}
    frame = frame.assign(**{name: own for name, own in outcomes.items() if name in y})
    model = estimator.fit(on_disk(frame, 2000), y).model_
    assert "income" in str(model)
    assert "weighted sample of" in model.notes[0] and "of the 10,000 rows" in model.notes[0]


def test_rows_without_an_outcome_are_left_out(accounts, on_disk):
    frame, score = accounts(9000)
    frame["y"] = np.where(frame.index < 4000, np.nan, score)
    with pytest.warns(RulemillWarning, match="left out 4,000 of 9,000 rows"):
        model = SR4FitRegressor().fit(on_disk(frame, 2000), "y").model_
    for term, rows in rules_of(model, frame[4000:]):
        assert term.support == pytest.approx(rows.mean())


@pytest.mark.parametrize(
    ("change", "arguments", "words"),
    [
        ({}, ([1, 2],), "y must be the name of its column"),
        ({}, ("y", np.ones(3)), "sample_weight must be the name"),
        ({}, ("price",), "no column 'price'"),
        ({}, ("y", "y"), "a column twice"),
        ({"w": -1.0}, ("y", "w"), "'w' holds a negative"),
        ({"w": np.nan}, ("y", "w"), "'w' holds a missing"),
        ({"y": np.inf}, ("y",), "y holds infinity"),
    ],
)
def test_a_fault_in_the_last_row_or_the_arguments_is_named(
    change, arguments, words, accounts, on_disk
):
    frame, score = accounts(5000)
    frame = frame.assign(y=score, w=1.0)
    frame.loc[4999, list(change)] = list(change.values())
    with pytest.raises((ValueError, TypeError), match=words):
        SR4FitRegressor().fit(on_disk(frame, 1000), *arguments)


def test_a_source_that_cannot_be_read_is_named(accounts, on_disk, tmp_path):
    frame, score = accounts(3000)
    frame["y"] = score
    faults = {
        "no rows": pl.from_pandas(frame[:0]).lazy(),
        "No such file": tmp_path / "absent.parquet",
        "not a DataFrame": Stream(frame),
        "rows_in_memory": on_disk(frame, 10),
        "'tags' holds": on_disk(frame.assign(tags=[[1]] * 3000), 1000),
    }
    for words, source in faults.items():
        with pytest.raises((ValueError, TypeError, OSError), match=words):
            SR4FitRegressor().fit(source, "y")
