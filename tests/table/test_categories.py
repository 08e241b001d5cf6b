"""Which values are one category."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest

import rulemill
from rulemill.table import UNSEEN, conform, read_table

MONTHS = pd.to_datetime(["2024-01-01", "2024-02-01"])


def column_of(cells, declared=False):
    return read_table(pd.DataFrame({"x": cells}), ["x"] * declared).columns[0]


@pytest.mark.parametrize("declared", [False, True])
def test_spacing_and_unicode_form_set_nothing_apart(declared):
    cells = ["Old  Town", "Old Town", "Old Town", " Old\xa0Town", "Zu\u0308rich", *["Zürich"] * 2]
    assert column_of(cells, declared).categories == ("Old Town", "Zürich")


def test_case_sets_apart_only_codes_and_declared_categories():
    cells = ["Yes", "Yes", "yes", "YES.", "No", "No", "no"]
    with pytest.warns(UserWarning, match="read as one category"):
        assert column_of(cells).categories == ("No", "Yes")
    assert len(column_of(cells, declared=True).categories) == 5
    for codes in (["AA", "Aa", "aa"], ["AaBb", "aaBb", "aabb"]):
        assert column_of(codes).categories == tuple(codes)


@pytest.mark.parametrize(
    ("trained", "new"),
    [
        (["No", "Yes"], [" no", "YES"]),
        (["0042", "0310"], [42, 310]),
        (["0042", "0310"], [42.0, 310.0]),
        (["0042", "0310"], ["42", "310"]),
        ([42, 310], ["0042", "310.0"]),
        ([0.5, 1.5], ["0,5", "1,5"]),
        (pd.Categorical(np.float32([0.7, 1.6])), np.float32([0.7, 1.6])),
        (np.float32([0.7, 1.6]), np.float32([0.7, 1.6]).astype(float)),
        (MONTHS, MONTHS.as_unit("ns")),
        (MONTHS, [dt.date(2024, 1, 1), dt.date(2024, 2, 1)]),
        (MONTHS, ["Jan 1, 2024", "Feb 1, 2024"]),
        (["2024-01-01T00:00:00.000000", "2024-02-01T00:00:00.000000"], MONTHS),
        (MONTHS.tz_localize("Asia/Tokyo"), MONTHS.tz_localize("Asia/Tokyo").tz_convert("UTC")),
    ],
)
def test_a_category_matches_however_it_comes_back(trained, new):
    table = conform(pd.DataFrame({"x": new}), [column_of(trained, declared=True)], True)
    assert table.values[0].tolist() == [0, 1]


def test_categories_print_as_people_write_them():
    assert column_of(MONTHS, declared=True).categories == ("2024-01-01", "2024-02-01")
    assert column_of(pd.Categorical(np.float32([0.7, 1.6]))).categories == (0.7, 1.6)


@pytest.mark.parametrize(("trained", "new"), [(["AA", "Aa"], "aa"), (["007", "07"], 7)])
def test_a_value_that_fits_two_categories_fits_neither(trained, new):
    assert column_of(trained).code_of(new) == UNSEEN


def test_a_groups_key_is_matched_as_a_category_is():
    frame = pd.DataFrame({"office": ["0042", "0310"] * 20, "x": 1.0, "y": [1.0, 2.0] * 20})
    fits = rulemill.fit_many(rulemill.SR4FitRegressor(), frame, target="y", by="office")
    assert fits.predict(frame[:2].astype({"office": int})).tolist() == [1, 2]
