"""Conditions, their conjunction, their words and the scoring kernel, against plain Python."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rulemill.model import Clipped, Condition, Scorer, Term, conjoin
from rulemill.model.conditions import rule_label
from rulemill.model.parse import parse_rule
from rulemill.table import UNSEEN, Column, Table

NUMBER = Column("x and y", "number", has_gaps=True)
WORD = Column("x", "category", ("", " a", "a and b", "b, c", 'say "}"'), has_gaps=True)
FLAG = Column("flag", "boolean", (False, True), has_gaps=True)
COLUMNS = (NUMBER, WORD, FLAG)
CUTS = [-1e300, -0.1, math.nextafter(0, -1), 0.0, math.nextafter(60, 0), 60.0, 1 / 3]

GRID = np.meshgrid([*CUTS, 61, np.nan], [*range(UNSEEN, 5), np.nan], [0, 1, np.nan])
TABLE = Table(COLUMNS, [values.ravel() for values in GRID], GRID[0].size, named=True)

conditions = st.one_of(
    st.builds(
        Condition,
        st.just(NUMBER),
        st.sampled_from(["<=", ">"]),
        st.sampled_from(CUTS),
        st.booleans(),
    ),
    st.builds(
        Condition.among,
        st.just(WORD),
        st.sets(st.integers(UNSEEN, 4), min_size=1, max_size=4),
        st.booleans(),
    ),
    st.builds(Condition.among, st.just(FLAG), st.sampled_from([[0], [1]]), st.booleans()),
    st.sampled_from([Condition(column, "is missing", None, True) for column in COLUMNS]),
).flatmap(lambda condition: st.sampled_from([condition, ~condition]))


def meets(condition, value):
    if math.isnan(value):
        return condition.missing
    if condition.value is None:
        return condition.operator == "is present"
    if condition.operator in ("<=", ">"):
        return (value <= condition.value) == (condition.operator == "<=")
    listed = value != UNSEEN and condition.column.categories[int(value)] in condition.value
    return listed == (condition.operator == "in")


def plainly(rule):
    rows = zip(*TABLE.values, strict=True)
    return [all(meets(c, row[COLUMNS.index(c.column)]) for c in rule) for row in rows]


def by_kernel(rule):
    return Scorer([Term(tuple(rule))], COLUMNS, True).values(TABLE)[:, 0].astype(bool).tolist()


@given(st.lists(conditions, min_size=1, max_size=5))
def test_kernel_conjunction_and_words_agree_with_plain_python(rule):
    expected, merged = plainly(rule), conjoin(rule)
    assert by_kernel(rule) == expected
    if merged is None:
        assert not any(expected)
    else:
        assert plainly(merged) == expected
        assert plainly(parse_rule(rule_label(merged), COLUMNS)) == expected


@given(conditions)
def test_the_opposite_takes_the_other_rows(condition):
    assert plainly([~condition]) == [not met for met in plainly([condition])]


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("n_rows", [0, 1, 63, 64, 129, 1000])
def test_sums_match_numpy_for_any_size_and_layout(n_rows, order):
    X = np.asarray(np.random.default_rng(0).normal(size=(n_rows, 3)), order=order)[::-1]
    columns = [Column(name, "number") for name in "abc"]
    terms = [
        Term((Condition(columns[2], ">", 0.2, False),)),
        Term((Clipped(columns[0], -1, 0.5, 0),)),
    ]
    weights = np.array([[1.0, 2.0], [3.0, -4.0]])
    scores = Scorer(terms, columns, False).sum(X, np.array([0.5, 0.0]), weights.ravel())
    values = np.column_stack([X[:, 2] > 0.2, X[:, 0].clip(-1, 0.5)])
    np.testing.assert_allclose(scores, values @ weights + [0.5, 0])


def test_infinity_lies_beyond_every_cut():
    tests = [("<=", -1e308, False), (">", 1e308, False), ("is present", None, False)]
    terms = [Term((Condition(NUMBER, *test),)) for test in [*tests, ("is missing", None, True)]]
    scorer = Scorer([*terms, Term((Clipped(NUMBER, -1, 2, 0),))], [NUMBER], False)
    values = scorer.values(np.array([[-np.inf], [np.inf]]))
    assert values.tolist() == [[1, 0, 1, 0, -1], [0, 1, 1, 0, 2]]
