import numpy as np
import pandas as pd
import pytest

import rulemill
from rulemill.batch import Fits


@pytest.fixture
def orders(rng, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    n_rows = 60_000  # CSV is read a megabyte at a time.
    frame = pd.DataFrame(
        {
            "price": rng.integers(1, 500, n_rows) + (np.arange(n_rows) > 50_000) * 0.5,
            "placed": pd.Timestamp("2023-01-01")
            + pd.to_timedelta(rng.integers(0, 300, n_rows), "D"),
            "gift": rng.random(n_rows) < 0.3,
            "depot": rng.integers(1, 5, n_rows),
        }
    )
    score = (
        (frame.price > 300) * 2 + frame.gift + (frame.depot == 3) + (frame.placed > "2023-06-01")
    )
    return frame.assign(late=np.where(score + rng.logistic(size=n_rows) > 3, "yes", "no"))


def write(frame, **options):
    options |= {"sep": ";", "decimal": ",", "date_format": "%d/%m/%Y"}
    frame.to_csv("orders.csv", index=False, **options)


def test_a_long_text_file_is_typed_as_a_short_one_is(orders, run):
    untidy = orders.assign(price=[f"{price:g}".replace(".", ",") for price in orders.price])
    untidy.loc[55_000:55_009, "late"] = untidy.late.str.upper()
    untidy.loc[59_990:, "late"] = None
    write(untidy)
    options = "--target late --categorical depot --folds 2 --rows-in-memory 8000 -o model.json"
    result = run(f"fit orders.csv {options}")
    assert "left out 10 of 60,000 rows" in result.err and "Fitted 59,990 rows of 4" in result.err
    assert "2 folds, on a sample of" in result.out
    model, known = rulemill.load("model.json"), orders[:59_990]
    assert [column.kind for column in model.used_columns] == [
        "number",
        "date",
        "boolean",
        "category",
    ]
    assert model.columns[3].categories == (1, 2, 3, 4)
    for term, values in zip(model.terms, model.term_values(known).T, strict=True):
        assert term.moments[0] == pytest.approx(values.mean())
        if term.kind == "rule":
            assert term.outcome[1] == pytest.approx((known.late[values > 0] == "yes").mean())


@pytest.mark.parametrize(
    ("name", "cell", "words"),
    [
        ("price", "free", "'price' holds numbers, but also 'free'"),
        ("gift", "maybe", "'gift' holds bool in its first rows"),
        ("placed", "2023-02-01 12:30", "'placed' holds date32[day] in its first rows"),
        ("placed", "soon", "'soon' is not in a spelling"),
    ],
)
def test_a_late_cell_of_another_type_is_named(name, cell, words, orders, run):
    orders = orders.astype(str)
    orders.loc[59_000, name] = cell
    orders.to_csv("orders.csv", index=False)
    assert words in run("fit orders.csv --target late --rows-in-memory 1000", status=1).err


def test_the_task_is_chosen_from_all_rows(orders, run):
    orders.assign(count=np.arange(60_000) // 3000)[["gift", "count"]].to_parquet(
        "rows.parquet", row_group_size=2000
    )
    assert (
        "Task: regression"
        in run("fit rows.parquet --target count --rows-in-memory 1000 --folds 0").err
    )


def test_groups_of_a_folder_are_fitted_and_scored_in_blocks(orders, run):
    orders = orders[:6000].sort_values("depot", kind="stable")
    orders.to_parquet("orders", partition_cols="depot", index=False)
    run("fit orders --target late --by depot --rows-in-memory 2000 --folds 0 -o fits.json")
    run("predict fits.json orders --id depot -o scores.parquet")
    expected = rulemill.fit_many(rulemill.SR4FitClassifier(), orders, target="late", by="depot")
    assert dict(Fits.load("fits.json").models) == dict(expected.models)
    scores = pd.read_parquet("scores.parquet")
    assert scores.depot.tolist() == orders.depot.tolist()
    assert scores.prediction.tolist() == expected.predict(orders).tolist()
