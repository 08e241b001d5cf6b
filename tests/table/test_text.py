"""Text has one reading, whether it comes in a frame or in a file."""

import datetime as dt
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rulemill.files import ReadOptions
from rulemill.files.read import DataFile
from rulemill.table import conform, read_table
from rulemill.table.dates import to_microseconds

AMOUNTS = np.random.default_rng(0).uniform(-9e4, 2e6, 40).round(2)
DAYS = pd.date_range("1998-01-05 09:30:15", periods=40, freq="37D")
THIS_YEAR = dt.date.today().year


def swapped(text):
    return text.translate(str.maketrans(",.", ".,"))


@pytest.fixture(params=["frame", "file"])
def read(request, tmp_path):
    """Return a function that types some columns of text, and returns the first."""

    def read(cells, **others):
        X = pd.DataFrame({"x": cells, "pad": "a", **others})
        if request.param == "file":
            X.to_csv(tmp_path / "t.tsv", sep="\t", index=False)
            X = DataFile(tmp_path / "t.tsv").read()
        table = read_table(X)
        return table.columns[0], table.values[0]

    return read


@pytest.mark.parametrize(
    "spell",
    [
        "{:.2f}%".format,
        "${:,.2f}".format,
        "{:,.2f} kg".format,
        "USD {:.2f}".format,
        lambda x: f"{'-' * int(x < 0)}£{abs(x):,.2f}",
        lambda x: f"({-x:,.2f})" if x < 0 else f"{x:,.2f}",
        lambda x: f"{abs(x):.2f}{'-' * int(x < 0)}",
        lambda x: swapped(f"{x:,.2f}\N{NO-BREAK SPACE}€"),
        lambda x: swapped(f"{x:,.2f}").replace(".", "\N{NARROW NO-BREAK SPACE}"),
        lambda x: f"{x:,.2f}".replace(",", "'"),
    ],
)
def test_numbers_with_one_reading(read, spell):
    column, values = read([*map(spell, AMOUNTS), "n/a"])
    np.testing.assert_array_equal(values, [*AMOUNTS, np.nan])
    one_row = conform(pd.DataFrame({"x": [spell(AMOUNTS[0])]}), [column], True)
    assert one_row.values[0] == AMOUNTS[0]


@pytest.mark.parametrize(
    ("cells", "others", "expected"),
    [
        (["12,34,567", "1,000"], {}, [1234567, 1000]),
        (["$1,234", "$5,678"], {}, [1234, 5678]),
        (["1.234", "5.678"], {}, [1.234, 5.678]),
        (["1,234", "5,678"], {"z": ["0.5", "1.25"]}, [1234, 5678]),
        (["1,234", "5,678"], {"z": ["0,5", "1,25"]}, [1.234, 5.678]),
        (["1.234", "5.678"], {"z": ["0,5", "1,25"]}, [1234, 5678]),
        ([f"{x:,}" for x in range(900, 3000, 99)], {}, range(900, 3000, 99)),
    ],
)
def test_a_mark_before_three_digits_goes_by_what_else_the_table_shows(
    read, cells, others, expected
):
    np.testing.assert_array_equal(read(cells, **others)[1], expected)


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["1,234", "5,678"], "decimal comma or separate thousands"),
        (["1,5", "2.5"], "'2.5'"),
        (["8%", "0.08"], "mixes the units"),
        ([f"{x} {'kg' if x % 2 else 'lb'}" for x in range(1, 30)], "mixes the units 'kg' and 'lb'"),
        (["01/02/2024", "03/04/2024"], "either way round"),
        (["13/02/2024", "02/13/2024"], "'02/13/2024' is not in a spelling"),
    ],
)
def test_what_is_ambiguous_is_refused(read, cells, cause):
    with pytest.raises(ValueError, match=f"'x'.*{cause}"):
        read(cells)


def test_one_error_names_every_column(read):
    with pytest.raises(ValueError, match=r"'x'.*'y'.*'z'"):
        read(["1,234"], y=["01/02/2024"], z=["5,678"])


@pytest.mark.parametrize(
    "levels",
    [
        [*(f"{n} years" for n in range(2, 40)), "40+ years", "< 1 year"],
        [f"{n}xx" for n in range(800, 860)],
        [f"{n}A" for n in range(30)],
        [f"{n}-{n + 4}" for n in range(0, 100, 5)],
        ["36 months", "60 months"],
        ["2010-11", "2011-12"],
        ["1.2.3", "1.10.0"],
    ],
)
def test_text_that_only_resembles_numbers(read, levels):
    assert read(levels * 3)[0].categories == tuple(sorted(levels))


@pytest.mark.parametrize(
    ("form", "kept"),
    [
        ("%Y-%m-%d", "D"),
        ("%Y/%m/%d", "D"),
        ("%d.%m.%Y", "D"),
        ("%A, %B %d, %Y", "D"),
        ("%d%b%Y", "D"),
        ("%b-%Y", "M"),
        ("%Y-%m", "M"),
        ("%m/%d/%Y %I:%M %p", "m"),
        ("%d%b%Y:%H:%M:%S", "s"),
        ("%Y-%m-%dT%H:%M:%S.%f", "s"),
    ],
)
def test_dates_with_one_reading(read, form, kept):
    column, values = read(DAYS.strftime(form))
    assert (column.kind, column.zone) == ("date", None)
    np.testing.assert_array_equal(values, to_microseconds(DAYS.to_numpy().astype(f"M8[{kept}]")))


def test_stamps_with_and_without_a_fraction_in_any_zone(read):
    stamps = ["1970-01-01 00:00:01 UTC", "1970-01-01 00:00:01.5 UTC", "1970-01-01 01:00:00+01:00"]
    column, values = read(stamps)
    assert (column.zone, values.tolist()) == ("UTC", [1e6, 1.5e6, 0])


def test_the_last_day_of_the_calendar(read):
    expected = to_microseconds(np.array(["9999-12-31", "2020-01-02"], "M8[D]"))
    np.testing.assert_array_equal(read(["12/31/9999", "01/02/2020"])[1], expected)


@pytest.mark.parametrize("spell", [str, lambda span: str(span.to_pytimedelta())])
def test_durations(read, spell):
    column, values = read([spell(pd.Timedelta(hours=9 * n)) for n in range(40)])
    assert column.duration_unit == "days"
    np.testing.assert_array_equal(values, np.arange(40) * 9 / 24)


@given(st.integers(THIS_YEAR - 99, THIS_YEAR), st.integers(1, 85))
def test_two_digit_years_are_one_run_that_is_not_in_the_future(last, span):
    born = pd.to_datetime([f"{year}-03-15" for year in range(last - span, last + 1)])
    if THIS_YEAR - 100 in born.year and last + 90 <= THIS_YEAR:
        return  # a century later they would pass for due dates
    X = pd.DataFrame({"x": born.strftime("%d-%b-%y")})
    with pytest.warns(UserWarning, match=f"read as {last - span} to {last}"):
        table = read_table(X)
    for row in (0, span):
        alone = conform(X.iloc[[row]], table.columns, True).values[0]
        assert alone == table.values[0][row] == to_microseconds(born.to_numpy())[row]


def test_two_digit_due_dates_may_pass_today(tmp_path):
    years = range(THIS_YEAR - 2, THIS_YEAR + 4)
    (tmp_path / "t.csv").write_text("x\n" + "".join(f"0301{year % 100:02}\n" for year in years))
    with warnings.catch_warnings(action="ignore"):
        table = DataFile(tmp_path / "t.csv", ReadOptions(date_format="%d%m%y")).read()
    assert table["x"].to_pylist() == [dt.date(year, 1, 3) for year in years]


@pytest.mark.parametrize(
    ("trained", "new", "value"),
    [
        (["1.234,5"], "1.234", 1234),
        (["1,234.5"], "1,234", 1234),
        (["13/01/1970"], "02/01/1970", 864e8),
    ],
)
def test_a_frames_spelling_in_training_settles_a_new_row(trained, new, value):
    columns = read_table(pd.DataFrame({"x": trained})).columns
    assert conform(pd.DataFrame({"x": [new]}), columns, True).values[0] == value


def test_a_few_whole_numbers_that_a_frame_holds_as_text_stay_categories():
    assert read_table(pd.DataFrame({"x": ["1", "2", "2"]})).columns[0].categories == ("1", "2")
