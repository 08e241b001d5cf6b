"""The design's promises, on random tables with gaps, categories, weights and noise."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rulemill import NeuroRuleClassifier, load
from rulemill.model import Scorer, Term


@st.composite
def tables(draw):
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    n, n_classes = draw(st.integers(12, 200)), draw(st.integers(2, 4))
    X = pd.DataFrame(
        {
            "a": rng.normal(size=n).round(2),
            "b": rng.integers(0, 6, n) * 1.0,
            "c": rng.choice(list("pqrst"), n),
            "d": rng.random(n) < 0.4,
        }
    )
    signal = (
        X.a * (X.b - 2)
        + 2 * X.c.isin(["p", "s"])
        - X.d
        + rng.normal(0, draw(st.sampled_from([0.01, 1])), n)
    )
    if draw(st.booleans()):
        X[["b", "c"]] = X[["b", "c"]].mask(rng.random((n, 2)) < 0.15)
    weights = rng.uniform(0.2, 3, n) if draw(st.booleans()) else None
    return X, signal.to_numpy().argsort().argsort() * n_classes // n, weights


modes = st.sampled_from(
    [
        {},
        {"condition_cost": 0.2},
        {"refine": False},
        {"extraction": "layered"},
        {"max_values": 2},
        {"accuracy_floor": 0.6},
    ]
)
limits = st.none() | st.integers(1, 4)


def fit(table, **parameters):
    return NeuroRuleClassifier(n_starts=2, **parameters).fit(*table)


def covers(model, rules, X):
    return Scorer([Term(tuple(rule)) for rule in rules], model.columns, model.named).values(X).T > 0


def holds(phrase, row):
    """Read one printed condition as a person would."""
    phrase, gap = re.fullmatch(r"(.*?)(?: \((or|not) missing\))?", phrase).groups()
    value = row[re.search(r"\b[abcd]\b", phrase)[0]]
    if phrase.endswith("missing"):
        return pd.isna(value) != ("not" in phrase)
    if pd.isna(value):
        return {"or": True, "not": False}[gap]
    phrase = (
        re.sub(r"\b([pqrst])\b", r"'\1'", phrase).replace(" = ", " == ").replace(" is ", " == ")
    )
    return eval(phrase, {"true": True, "false": False}, dict(row))


@given(tables(), modes)
def test_the_printout_is_the_model(tmp_path_factory, table, mode):
    X, model = table[0][:30], fit(table, **mode).model_
    lines = []
    for line in str(model).split("\n\n")[1].splitlines()[1:]:
        if line.startswith("    "):
            lines[-1][0] += f" {line.strip()}"
        else:
            lines.append(re.split(r"  +", re.sub(r"^\d+\. ", "", line.strip())))
    for row, label, shares in zip(
        X.to_dict("records"), model.predict(X), model.predict_proba(X), strict=True
    ):
        line = next(
            line
            for line in lines
            if not line[0].startswith("if ")
            or all(holds(part, row) for part in line[0][3:].split(" and "))
        )
        assert int(line[1]) == label
        printed = np.where(model.classes == label, float(line[2]), 1 - float(line[2]))
        if len(shares) > 2:
            assert printed[model.classes == label] == shares[model.classes == label]
            printed = np.loadtxt(
                str(model).split("\n\n")[2].splitlines()[1:][: len(lines)], ndmin=2
            )
            printed = printed[lines.index(line), 1:]
        np.testing.assert_allclose(printed, shares, atol=1e-12)
    path = tmp_path_factory.mktemp("model") / "model.json"
    model.save(path)
    assert load(path) == model


@given(tables(), modes, limits, limits)
def test_budgets_are_hard_and_nothing_is_redundant(table, mode, max_terms, max_conditions):
    X, model = (
        table[0],
        fit(table, **mode, max_terms=max_terms, max_conditions=max_conditions).model_,
    )
    assert len(model.terms) <= (max_terms or np.inf)
    assert all(rule.support > 0 for rule in model.rules)
    covered = covers(model, [rule.conditions for rule in model.terms], X)
    assert len({(rows ^ rows[0]).tobytes() for rows in covered}) == len(covered)
    for rule, rows in zip(model.terms, covered, strict=True):
        assert 1 <= len(rule.conditions) <= (max_conditions or np.inf)
        shorter = [[other for other in rule.conditions if other != one] for one in rule.conditions]
        assert (covers(model, shorter, X).sum(axis=1) > rows.sum()).all()


@given(tables(), modes)
def test_rules_and_unit_rules_say_what_the_network_does(table, mode):
    X, estimator = table[0], fit(table, **mode)
    agree = estimator.predict(X) == estimator.network_.predict(X)
    assert estimator.fidelity_ == pytest.approx(np.average(agree, weights=table[2]))
    assert agree.all() != estimator.refined_
    assert agree.all() or not {"refine", "extraction", "accuracy_floor"} & {*mode}
    network = estimator.network_
    for unit, weights, activations in zip(
        network.units, network.input_weights.T, network.activations(X).T, strict=True
    ):
        if estimator.refined_ and np.count_nonzero(weights) > 7:
            assert not unit.rules
            continue
        met = covers(network, [rule.conditions for rule in unit.rules], X)
        assert met.any(axis=0).all()
        assert all(
            (activations[rows] == rule.value).all()
            for rule, rows in zip(unit.rules, met, strict=True)
        )


@given(tables())
def test_a_gap_new_to_a_column_counts_as_its_median(table):
    X, model = table[0], fit(table).model_
    if "a" in [column.name for column in model.used_columns]:
        with pytest.warns(UserWarning, match="'a' had no gaps") as caught:
            predicted = model.predict(X.assign(a=np.nan))
        assert len(caught) == 1
        median = X.a.quantile(0.5, interpolation="lower")
        np.testing.assert_array_equal(predicted, model.predict(X.assign(a=median)))


@given(tables())
def test_columns_go_by_name(table):
    X, model = table[0], fit(table).model_
    np.testing.assert_array_equal(model.predict(X.iloc[:, ::-1].assign(extra=1)), model.predict(X))


@given(tables(), modes)
def test_threads_and_units_do_not_change_the_model(table, mode):
    X, y, weights = table
    model, scaled = fit(table, **mode).model_, X.assign(a=(X.a * 1000).round())
    assert fit(table, **mode, n_jobs=3).model_ == model
    other = fit((scaled, y, weights), **mode).model_
    np.testing.assert_array_equal(other.predict_proba(scaled), model.predict_proba(X))


@given(tables(), modes, limits)
def test_probabilities_are_class_shares_and_the_largest_is_predicted(table, mode, max_terms):
    X, y, weights = table
    estimator = fit(table, **mode, max_terms=max_terms)
    shares = estimator.predict_proba(X)
    np.testing.assert_array_equal(shares.argmax(axis=1), estimator.predict(X))
    np.testing.assert_allclose(shares.sum(axis=1), 1)
    actual = np.average(np.eye(y.max() + 1)[y], 0, weights)
    np.testing.assert_allclose(np.average(shares, 0, weights), actual, atol=0.02 + 1.5 / len(y))
