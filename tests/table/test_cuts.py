"""The round dates that cuts may have."""

import numpy as np
import pandas as pd
import pytest

from rulemill import SR4FitRegressor
from rulemill.table import Column
from rulemill.table.cuts import round_dates


@pytest.mark.parametrize("start", [-3e15, -1e9, 1.7e15])
@pytest.mark.parametrize("width", [1e7, 1e11, 5e15])
def test_dates_without_a_zone_have_the_round_dates_of_utc(start, width, rng):
    values = rng.uniform(start, start + width, 200).round()
    plain, zoned = (round_dates(Column("day", "date", zone=zone), values) for zone in (None, "UTC"))
    assert plain == zoned


def test_a_column_of_dates_may_be_wholly_missing(rng):
    X = pd.DataFrame({"day": np.full(200, "NaT", "M8[us]"), "size": rng.normal(size=200)})
    model = SR4FitRegressor().fit(X, 3 * X["size"] + rng.normal(size=200)).model_
    assert [column.name for column in model.used_columns] == ["size"]
