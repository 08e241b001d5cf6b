"""Logarithms, curves, tables, derived inputs and trends: their values, words and files."""

import datetime as dt
import re
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from printout import scores_from
from review.handmade import additive
from shapes import LAST_DAY, LINKS, make_frame, make_model, values_by_hand

from rulemill.errors import RulemillWarning
from rulemill.model import Clipped, Condition, Logarithm, Term, Trend
from rulemill.model.file import from_json, to_json
from rulemill.table import Column, read_table
from rulemill.table.derived import Derived

FRAME = make_frame(seed=7)


def lines(model, statistics=False):
    return [" ".join(line.split()) for line in model.to_text(statistics=statistics).splitlines()]


def with_rules(column, *rules):
    """Return a model of one column whose rules have the weights 1, 2, ..."""
    terms = (
        Term(
            tuple(Condition(column, *test) for test in rule),
            0.2,
            weights=(at + 1.0,),
            outcome=(5.0,),
        )
        for at, rule in enumerate(rules)
    )
    return replace(additive(pd.DataFrame({"x": [0.0]})), columns=(column,), terms=tuple(terms))


@pytest.mark.parametrize("zone", [None, "Asia/Kolkata"])
def test_each_term_has_the_value_that_pandas_gives(zone):
    frame, model = make_frame(seed=7, zone=zone), make_model("identity", zone)
    expected = values_by_hand(frame)
    assert [term.label for term in model.terms] == list(expected)
    np.testing.assert_allclose(model.term_values(frame), expected, rtol=1e-7, atol=1e-7)


@pytest.mark.parametrize(
    ("link", "n_classes"), [*((link, 3) for link in LINKS), ("softmax", 10), ("softmax", 26)]
)
@pytest.mark.parametrize("statistics", [True, False])
def test_the_printout_alone_gives_the_scores(link, n_classes, statistics):
    model = make_model(link, n_classes=n_classes)
    text = model.to_text(statistics=statistics)
    assert max(map(len, text.splitlines())) <= 100
    assert text.count("to start") == {3: link == "softmax", 10: 1, 26: 3}[n_classes]
    np.testing.assert_allclose(scores_from(text, FRAME), model.scores(FRAME), atol=1e-6)


@pytest.mark.parametrize("link", LINKS)
def test_a_file_keeps_them_all(link):
    model = make_model(link)
    loaded = from_json(to_json(model))
    assert loaded.terms == model.terms
    assert str(loaded) == str(model)
    np.testing.assert_array_equal(loaded.scores(FRAME), model.scores(FRAME))


def test_a_file_refuses_a_logarithm_of_zero_and_a_ratio_of_text():
    model = make_model("identity")
    carat, arm = model.columns[2], model.columns[7]
    of_text = replace(Derived.of("/", carat, carat), operands=(carat, arm))
    for factor in (Logarithm(carat, 0.0, 1.0, 0.5), Clipped(of_text, 0.0, 1.0, 0.5)):
        unsound = replace(model, terms=(replace(model.terms[0], factors=(factor,)),))
        with pytest.raises(ValueError, match=r"does not fit|two columns of numbers"):
            from_json(to_json(unsound))


def test_the_start_times_a_power_is_the_prediction():
    model = make_model("log")
    power = replace(model.terms[0], weights=(1.88,))
    model = replace(model, terms=(power,), intercept=(np.log(5400),))
    assert lines(model) == [
        "expected y: 5,400, times",
        "",
        "carat from 0.2 to 2.5, to the power ^1.88",
    ]
    rows = pd.DataFrame({"carat": [0.1, 0.5, 2.0]})
    np.testing.assert_allclose(model.predict(rows), 5400 * np.array([0.2, 0.5, 2]) ** 1.88)
    np.testing.assert_allclose(model.explain(rows)["log(carat)"], 1.88 * np.log([0.2, 0.5, 2]))


def test_large_bounds_have_their_thousands_apart_and_years_do_not():
    column = Column("x", "number")
    assert Logarithm(column, 2000, 500_000, 3000).span == "from 2,000 to 500,000"
    assert Clipped(column, 1990, 2020, 2000).span == "from 1990 to 2020"


def test_a_segment_left_alone_is_a_slope_again():
    model = make_model("identity")
    assert len({term.key for term in model.terms}) == len(model.terms)
    (alone,) = replace(model, terms=model.terms[2:3]).terms
    assert (alone.label, alone.kind, model.terms[2].kind) == ("age", "linear", "curve")


def test_slopes_that_overlap_are_not_printed_as_a_curve():
    model = make_model("identity")
    wider = replace(model.terms[3], factors=(Clipped(model.columns[4], 30.0, 50.0, 40.0),))
    text = str(replace(model, terms=(model.terms[2], wider)))
    assert "between" not in text
    assert "age, the change from 30 to 50 (40 if missing)" in text


LEVELS = Column("x", "category", ("a", "b", "c", "d", "missing"), has_gaps=True)


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        (
            [("in", ("a",), False), ("in", ("b",), True)],
            ["b, missing +2", "a +1", "all others base"],
        ),
        (
            [("in", ("a", "missing"), False), ("in", ("b",), False)],
            ["b +2", 'a, "missing" +1', "c, d, missing base"],
        ),
        (
            [("in", ("a",), False), ("not in", ("a", "b", "c", "d"), True)],
            ["a +1", "b, c, d base", "all others, or missing +2"],
        ),
        (
            [("is missing", None, True), ("in", ("c",), False)],
            ["c +2", "missing +1", "all others base"],
        ),
    ],
)
def test_a_categorys_rules_are_one_table(rules, expected):
    model = with_rules(LEVELS, *([rule] for rule in rules))
    assert lines(model)[2:] == ["x:", *expected]
    base = next(line for line in lines(model, statistics=True) if " base" in line)
    assert base.endswith("base 60% of rows")


def test_rules_that_share_a_level_or_missing_values_keep_their_own_lines():
    for other in (("in", ("a", "b"), False), ("in", ("b",), True)):
        text = str(with_rules(LEVELS, [("in", ("a",), True)], [other]))
        assert "x = a (or missing)" in text
        assert "base" not in text


def test_bands_give_each_cut_once():
    below_60 = np.nextafter(60, 0)
    rules = (
        [("<=", 18.0, True)],
        [(">", 30.0, False), ("<=", below_60, False)],
        [(">", below_60, False)],
    )
    model = with_rules(Column("x", "number", has_gaps=True), *rules)
    expected = ["up to 18, or missing +1", "up to 30 base", "below 60 +2", "higher +3"]
    assert lines(model)[3:] == expected
    rows = pd.DataFrame({"x": [18, 19, 30, 31, 59.5, 60, np.nan]})
    np.testing.assert_array_equal(scores_from(str(model), rows), model.scores(rows))


def test_an_ordered_categorys_bands_name_its_levels():
    column = Column("x", "category", ("none", "low", "mid", "high", "top"), True, ordinal=True)
    model = with_rules(column, [("<=", 0.0, False)], [(">", 3.0, False)])
    assert lines(model)[3:] == ["none +1", "low to high base", "top +2", "missing base"]


def test_a_long_list_in_a_table_prints_once():
    names = tuple(f"shop{at:02}" for at in range(40))
    rules = [("in", names[:20], False)], [("not in", names[:21], False)]
    model = with_rules(Column("x", "category", names), *rules)
    assert re.findall(r"shop\d\d", str(model)) == [names[20], *names[:20]]
    rows = pd.DataFrame({"x": names})
    np.testing.assert_array_equal(scores_from(str(model), rows), model.scores(rows))


def test_each_class_heads_its_column_however_long_its_name():
    names = ["brickface", "cement", "foliage", "grass", "path", "sky", "window and frame"]
    model = replace(make_model("softmax", n_classes=7), classes=np.array(names))
    *headings, start = re.search(r"\n\n(.*to start[^\n]*)", str(model), re.DOTALL)[1].splitlines()
    places = [max(line.find(name) for line in headings) for name in names]
    assert places == [cell.start() for cell in re.finditer(r"\.", start)]


def test_a_derived_inputs_name_is_never_that_of_another():
    frame = pd.DataFrame({"a": [1.0, 6], "b": [2.0, 3], "a / b": [7.0, 9]})
    a, b, stored = read_table(frame).columns
    inputs = [stored, Derived.of("/", a, b, taken=list(frame)), Derived.of("/", stored, b)]
    terms = (
        Term((Clipped(own, 0, 9, 0),), weights=(1.0,), numeric_moments=(1, 1)) for own in inputs
    )
    model = from_json(to_json(replace(additive(frame), terms=tuple(terms))))
    assert [term.label for term in model.terms] == ["a / b", "(a / b)", "(a / b) / b"]
    expected = [[7, 0.5, 3.5], [9, 2, 3]]
    np.testing.assert_array_equal(model.term_values(frame), expected)
    np.testing.assert_array_equal(model.term_values(frame.to_numpy()), expected)


def test_only_a_ratio_has_the_note_on_zero():
    model = make_model("identity")
    others = tuple(term for term in model.terms if "/" not in term.label)
    assert "zero by zero a missing value" in str(model)
    assert "by zero" not in str(replace(model, terms=others))


@pytest.mark.parametrize(("days", "step"), [(366, "year"), (365, "day"), (2, "day"), (1, "hour")])
def test_a_trends_step_suits_its_range(days, step):
    assert (
        f"each {step} from 1970-01-01"
        in Term((Trend(Column("t", "date"), 0, days * 864e8, 0),)).describe()
    )


def test_predicting_warns_only_past_the_end_of_a_trend():
    model = from_json(to_json(make_model("identity")))
    assert "The trend in opened is carried past the training rows" in str(model)
    at_end = FRAME[:1].assign(opened=LAST_DAY)
    later = at_end.assign(opened=LAST_DAY + dt.timedelta(1), closed=at_end.closed + dt.timedelta(1))
    expected = model.predict(at_end)
    with pytest.warns(RulemillWarning, match="'opened' is carried only to 1976-01-01,"):
        np.testing.assert_array_equal(model.predict(later), expected)
    with warnings.catch_warnings(action="error"):
        replace(model, terms=model.terms[:-1]).predict(later)
