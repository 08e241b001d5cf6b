"""Typing columns in training, and reading them again at prediction."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from dateutil import tz
from hypothesis import given
from hypothesis import strategies as st

from rulemill import _core
from rulemill.table import Column, conform, read_table, roundest_cut
from rulemill.table.parts import Part
from rulemill.table.vectors import read_class_order, read_labels, read_vector
from rulemill.training import read_training

NUMBERS = [str(value / 4) for value in range(30)]
OSLO = tz.gettz("Europe/Oslo")


def frame(values, **options):
    return pd.DataFrame({"x": pd.Series(values, **options)})


@pytest.mark.parametrize(
    ("X", "kind", "values"),
    [
        (frame([1, None, 3], dtype="Int64"), "number", [1, np.nan, 3]),
        (frame([1, None, 2.5], dtype=object), "number", [1, np.nan, 2.5]),
        (frame([Decimal("1.6"), None]), "number", [1.6, np.nan]),
        (frame([1.6, None], dtype="Float32"), "number", [1.6, np.nan]),
        (frame([1.6], dtype="float16"), "number", [1.6]),
        (frame([1.0, 0.0], dtype="Sparse[float]"), "number", [1, 0]),
        (pl.DataFrame({"x": [2**53 + 1, None]}), "number", [2**53 + 2, np.nan]),
        (np.ma.array([[1.0], [2.0]], mask=[[0], [1]]), "number", [1, np.nan]),
        (np.array([["1.5"], ["2"]]), "number", [1.5, 2]),
        (frame([True, None, False]), "boolean", [1, np.nan, 0]),
        (frame(["2", "4", "5more"]), "category", [0, 1, 2]),
        (frame(["NA", None, "None", pd.NA], dtype=object), "category", [0, np.nan, 1, np.nan]),
        (frame(pd.cut([3, 1, 9], [0, 2, 4])), "category", [1, 0, np.nan]),
        (frame([10, 9, None], dtype="category"), "category", [1, 0, np.nan]),
        (frame([dt.date(1970, 1, 2), None]), "date", [864e8, np.nan]),
        (pl.DataFrame({"x": [dt.date(1970, 1, 2), None]}), "date", [864e8, np.nan]),
        (frame([pd.Timestamp("1970-01-01 01:00+01:00"), None]), "date", [0, np.nan]),
        (frame(pd.to_datetime([1, 1000])), "date", [1, 1]),
        (frame([-np.inf, 1, np.inf]), "number", [-np.inf, 1, np.inf]),
        (pl.DataFrame({"x": pl.Series([3, None], dtype=pl.Int128)}), "number", [3, np.nan]),
        (pa.record_batch({"x": pa.array(np.float16([1.6]))}), "number", [1.6]),
        (np.ma.array(np.array([[1000], [5]], "M8[ns]"), mask=[[0], [1]]), "date", [1, np.nan]),
        (frame(["1970-02", None], dtype="period[M]"), "date", [31 * 864e8, np.nan]),
        (frame([dt.datetime(1970, 1, 1, 1, tzinfo=OSLO)] * 2, dtype=object), "date", [0, 0]),
        (
            pa.table({"x": pa.array([5, None], pa.timestamp("us", "Asia/Tokyo"))}),
            "date",
            [5, np.nan],
        ),
        (frame(pd.to_timedelta([72, 108, None], "h")), "number", [3, 4.5, np.nan]),
        (pl.DataFrame({"x": [dt.timedelta(minutes=5), None]}), "number", [5, np.nan]),
        (frame([dt.time(9, 30), dt.time(17), None]), "number", [9.5, 17, np.nan]),
        (frame(["a", "", "  "]), "category", [0, np.nan, np.nan]),
    ],
)
def test_columns_are_typed_as_they_come(X, kind, values):
    table = read_table(X)
    assert (table.columns[0].kind, table.columns[0].has_gaps) == (kind, np.isnan(values).any())
    np.testing.assert_array_equal(table.values[0], values)
    np.testing.assert_array_equal(conform(X, table.columns, table.named).values[0], values)


@pytest.mark.parametrize(
    ("X", "cause"),
    [
        (frame([*NUMBERS, "soon"]), "'x' holds numbers, but also 'soon'.*categorical_features"),
        (frame([*map(float, NUMBERS), "ask"] * 2), "'x' holds numbers, but also 'ask'"),
        (frame([*NUMBERS, *["soon"] * 40]), "'x' holds numbers, but also 'soon'"),
        (frame([dt.date(2020, 1, 1), "soon"]), "'x' holds dates and also 'soon'"),
        (frame([dt.datetime(2020, 1, 1), dt.datetime.now(dt.UTC)]), "with and without a time zone"),
        (frame([[1], [2]]), "'x' holds list"),
        (frame([1j]), "Complex"),
        (frame([]), "no rows"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "'a'"),
        (pd.DataFrame([[1, 2]], columns=[1, "1"]), "two columns named '1'"),
        (pl.LazyFrame({"x": [1]}), "collect"),
        ([[1, 2], [3]], "differ in length"),
        ([1, 2], "Reshape"),
        ("data.csv", "not str"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(X, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        read_table(X)


def test_numbers_as_text_are_categories_when_the_user_says_so():
    X = frame([*NUMBERS, "n/a"])
    for table in (read_table(X, ["x"]), read_table(X, [0]), read_table(X.astype("category"))):
        assert len(table.columns[0].categories) == 31


@pytest.mark.parametrize("pattern", ["user {}", "{:05}"])
def test_an_identifier_is_left_out_with_a_warning(pattern):
    with pytest.warns(UserWarning, match="'x' has a different text in each row"):
        table = read_table(frame([pattern.format(row) for row in range(30)]))
    assert table.columns[0].categories == ()
    assert np.isnan(table.values[0]).all()


@pytest.mark.parametrize(
    ("trained", "new", "values"),
    [
        (["2", "4", "5more"], [4, 2], [1, 0]),
        (["007", "7"], ["7", "007"], [1, 0]),
        ([True, False], ["TRUE", 0], [1, 0]),
        ([1.5], [None, None], [np.nan, np.nan]),
        (pd.to_datetime(["2020-01-01"]), [np.nan], [np.nan]),
        (pd.to_datetime(["2020-01-01"]), ["1970-01-02"], [864e8]),
        (pd.to_datetime(["2020-01-01T00:00Z"]), pd.to_datetime(["1970-01-01T09:00+09:00"]), [0]),
    ],
)
def test_at_prediction_the_types_of_training_decide(trained, new, values):
    columns = read_table(frame(trained)).columns
    np.testing.assert_array_equal(conform(frame(new), columns, True).values[0], values)


@pytest.mark.parametrize(
    ("trained", "new", "cause"),
    [
        ([1.5], frame(["soon"]), "'x' holds numbers, but also 'soon'"),
        (pd.to_timedelta([3], "D"), frame([3]), "'x' held durations"),
        ([1.5], frame(pd.to_timedelta([3], "D")), "'x' held numbers"),
        ([1.5], frame(pd.to_datetime(["2020-01-01"])), "'x' held numbers"),
        ([True], frame([2]), "'x' held booleans"),
        (pd.to_datetime(["2020-01-01"]), frame([20200101]), "'x' held dates"),
        (
            pd.to_datetime(["2020-01-01"]),
            frame(pd.to_datetime(["2020-01-01T00:00Z"])),
            "no time zone",
        ),
        ([1.5], pd.DataFrame({"y": [1]}), "lacks.*'x'"),
        ([1.5], np.ones((1, 2)), "has 2 features"),
    ],
)
def test_at_prediction_another_type_is_refused(trained, new, cause):
    with pytest.raises(ValueError, match=cause):
        conform(new, read_table(frame(trained)).columns, True)


@pytest.mark.parametrize(
    ("y", "weights", "classify", "cause"),
    [
        (["a", "a", "a"], None, True, "only one class"),
        (["a", "a", "b"], [1, 1, 0], True, "only one class"),
        (["a", None, "b"], None, True, "missing value.*position 1"),
        (["a", np.nan, "b"], None, True, "missing value.*position 1"),
        (["a", 1, "b"], None, True, "mixes number and text"),
        ([0.5, 1, 2], None, True, "continuous"),
        (pd.Series([1, np.nan, 2], name="price"), None, False, "'price' holds a missing value"),
        ([1, np.inf, 2], None, False, "infinity"),
        (["1", "n/a", "2"], None, False, "'n/a'"),
        ([1, 2], None, False, "2 values, but X has 3 rows"),
        (np.ones((3, 2)), None, False, "1d array"),
        ([1, 2, 3], [1, -1, 1], False, "sample_weight holds a negative"),
        ([1, 2, 3], [1, np.nan, 1], False, "sample_weight holds a missing"),
        ([1, 2, 3], [0, 0, 0], False, "every sample_weight is zero"),
    ],
)
def test_a_bad_target_or_weight_is_refused_with_its_cause(y, weights, classify, cause):
    with pytest.raises(ValueError, match=cause):
        read_training(np.eye(3), y, weights, task="classification" if classify else "regression")


def test_single_precision_widens_to_the_number_that_it_prints_as():
    rng = np.random.default_rng(0)
    any_bits = rng.integers(0, 2**32, 100_000, np.uint32).view(np.float32)
    any_bits = any_bits[np.isfinite(any_bits)]
    values = np.r_[any_bits, rng.normal(size=50_000).round(3), 2.0 ** np.arange(-60, 60)]
    values = values.astype(np.float32)
    np.testing.assert_array_equal(_core.widen(values), values.astype(str).astype(float))


@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=2, max_size=2, unique=True)
)
def test_a_round_cut_separates_its_two_values(pair):
    low, high = sorted(pair)
    assert low <= roundest_cut(Column("x", "number"), low, high) < high


@pytest.mark.parametrize(
    ("low", "high", "cut"),
    [
        (1.9, 3.0, 2),
        (0.123, 0.171, 0.15),
        (-3, 0.1, 0),
        (96, 230, 200),
        (1.6, 1.7, 1.6),
        (-7, -4, -5),
    ],
)
def test_the_roundest_cut(low, high, cut):
    assert roundest_cut(Column("x", "number"), low, high) == cut


def test_a_dateutil_zone_keeps_its_name():
    moments = pd.date_range("2020-01-01", periods=3, tz="dateutil/Europe/Oslo")
    for X in (frame(moments), frame(moments, dtype=object)):
        assert read_table(X).columns[0].zone == "Europe/Oslo"


def test_a_record_batch_and_a_stream_of_them_go_by_name():
    columns = read_table(pa.record_batch({"a": [1, 2], "b": [3, 4]})).columns
    swapped = pa.table({"b": [3, 4], "a": [1, 2]})
    for X in (swapped.to_batches()[0], swapped.to_reader()):
        assert np.array(conform(X, columns, True).values).tolist() == [[1, 2], [3, 4]]


def ordered(kind, levels, codes):
    """Return an ordered column in one library's way."""
    categorical = pd.Categorical.from_codes(codes, levels, ordered=True)
    arrow = pa.chunked_array([pa.DictionaryArray.from_arrays(codes, levels, ordered=True)])
    return {
        "categorical": categorical,
        "pandas": pd.Series(categorical),
        "frame": pd.DataFrame({"y": categorical}),
        "arrow": arrow,
        "arrow in pandas": pd.Series(pd.arrays.ArrowExtensionArray(arrow)),
        "polars": pl.Series(list(categorical), dtype=pl.Enum(levels)),
    }[kind]


@pytest.mark.parametrize(
    "kind", ["categorical", "pandas", "frame", "arrow", "arrow in pandas", "polars"]
)
def test_a_targets_declared_order_is_read(kind):
    y = ordered(kind, ["low", "absent", "mid", "high"], [3, 0, 2, 0])
    classes, _ = read_labels(read_vector(y, "y", 4), "y")
    assert classes.tolist() == ["high", "low", "mid"]
    assert read_class_order(y, classes) == (1, 2, 0)


def test_a_target_without_an_order_has_none():
    labels = ["b", "a"]
    unordered = pd.Categorical(labels, labels)
    for y in (labels, pd.Series(labels), unordered, pd.Series(unordered), pa.array(labels)):
        assert read_class_order(y, np.array(["a", "b"])) is None


def test_an_ordered_arrow_dictionary_keeps_its_order_inside_pandas():
    frame = ordered("arrow in pandas", ["low", "mid", "high"], [2, 0, 1]).to_frame("x")
    assert read_table(frame).orders == {"x": ["low", "mid", "high"]}


@pytest.mark.parametrize("offset", ["+05:30", "-03:00"])
def test_a_fixed_offset_keeps_its_own_clock(offset):
    texts = [f"2024-03-{day:02}T{day + 2:02}:15:00{offset}" for day in range(1, 22)]
    stamps = pd.Series(pd.to_datetime(texts))
    shift = stamps[0].utcoffset()
    holders = [
        texts,
        [text.replace("-03-", "/03/").replace("T", " ") for text in texts],
        stamps,
        stamps.astype(object),
        stamps.dt.tz_convert(tz.tzoffset(None, shift)),
        stamps.dt.tz_convert(dt.timezone(shift, "CET")),
        stamps.astype(pd.ArrowDtype(pa.timestamp("us", offset))),
    ]
    for frame in [*(pd.DataFrame({"t": it}) for it in holders), pa.table({"t": stamps})]:
        table = read_table(frame)
        assert table.columns[0].zone == offset
        assert Part.of(table.columns[0], "hour").read(table.values[0]).tolist() == [*range(3, 24)]


def test_several_offsets_are_read_in_utc():
    frame = pd.DataFrame({"t": ["2024-01-01T12:00+01:00", "2024-07-01T12:00+02:00"]})
    assert read_table(frame).columns[0].zone == "UTC"


@pytest.mark.parametrize("texts", [["é", "b", "b ", ""], [f"{at}.5%" for at in range(20)]])
def test_bytes_are_text(texts):
    cells = [text.encode() for text in texts]
    expected = read_table(pd.DataFrame({"x0": texts}))
    for X in (pd.DataFrame({"x0": cells}), pa.table({"x0": cells}), np.array(cells)[:, None]):
        for table in (read_table(X), conform(X, expected.columns, True)):
            assert table.columns == expected.columns
            np.testing.assert_array_equal(table.values, expected.values)
    assert read_labels(np.array(cells), "y")[0].tolist() == sorted(texts)


def test_bytes_that_are_not_text_are_refused():
    with pytest.raises(ValueError, match=r"column 'x'.*not UTF-8"):
        read_table(pd.DataFrame({"x": [b"caf\xe9", b"tea"]}))
