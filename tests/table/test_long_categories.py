"""A long column is read from its codes, and must give what its cells give one by one."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from rulemill.errors import RulemillWarning
from rulemill.model import Condition, Scorer, Term
from rulemill.table import conform, read_table
from rulemill.table.sources import CODED_ROWS

ROWS = 2 * CODED_ROWS
FORMS = {
    "categorical": lambda cells: pd.DataFrame({"c": pd.Categorical(cells)}),
    "pandas text": lambda cells: pd.DataFrame({"c": pd.array(cells, "string")}),
    "arrow text": lambda cells: pa.table({"c": pa.chunked_array([cells[:9], cells[9:]])}),
    "arrow codes": lambda cells: pa.table(
        {"c": pa.chunked_array([pa.array(it).dictionary_encode() for it in (cells[:3], cells[3:])])}
    ),
    "polars text": lambda cells: pl.DataFrame({"c": cells}),
    "polars codes": lambda cells: pl.DataFrame({"c": cells}).cast(pl.Categorical),
}


def objects(cells):
    return pd.DataFrame({"c": pd.Series(cells, dtype=object)})


def drawn(levels, rng):
    return [*levels, *rng.choice(np.array(levels, object), ROWS)]


@pytest.mark.parametrize("form", FORMS)
def test_new_rows_read_as_their_cells_do(form, rng):
    columns = read_table(objects(["north", "south", "east"] * 5)).columns
    cells = drawn(["south", None, " North", "west", "", "east"], rng)
    with pytest.warns(RulemillWarning, match="west"):
        expected, found = (conform(it(cells), columns, True) for it in (objects, FORMS[form]))
    np.testing.assert_array_equal(found.values, expected.values)


@pytest.mark.parametrize("form", FORMS)
def test_training_rows_read_as_their_cells_do(form, rng):
    cells = drawn(["south", None, "north", "east"], rng)
    expected, found = (read_table(make(cells)) for make in (objects, FORMS[form]))
    assert found.columns == expected.columns
    np.testing.assert_array_equal(found.values, expected.values)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("levels", [["a", "b", "c"], [1, 2, 3], [0.5, 1.5, 2.5], []])
def test_a_level_that_no_row_has_is_no_news(levels):
    known = levels[:2] or ["a", "b"]
    columns = read_table(pd.DataFrame({"c": pd.Categorical(known * 5)})).columns
    codes = np.resize([1, -1, 0] if levels else [-1], ROWS)
    new = pd.DataFrame({"c": pd.Categorical.from_codes(codes, levels)})
    np.testing.assert_array_equal(
        conform(new, columns, True).values[0], np.where(codes < 0, np.nan, codes)
    )


@pytest.mark.filterwarnings("ignore:.*not seen in training")
@pytest.mark.parametrize("count", [2, 60, 61, 62, 63, 64, 200])
def test_sets_of_any_size_take_their_rows(count, rng):
    levels = [f"level {at:03}" for at in range(count)]
    (column,) = columns = read_table(objects([*levels, None] * 3)).columns
    rows = pd.Series(drawn([*levels, None, "new"], rng), dtype="category")
    for codes, gaps in (({count - 1}, False), (set(range(0, count - 1, 2)), True)):
        condition = Condition.among(column, codes, gaps)
        found = Scorer([Term((condition,))], columns, True).values(rows.to_frame("c"))[:, 0]
        listed = rows.isin(condition.value) == (condition.operator == "in")
        np.testing.assert_array_equal(found, listed.where(rows.notna(), gaps).astype(float))
