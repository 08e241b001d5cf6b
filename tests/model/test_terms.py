"""A term's words, value and identity come from its factors."""

from dataclasses import replace

import duckdb
import numpy as np
import pandas as pd

from rulemill.model import Clipped, Condition, RuleEnsemble, Term
from rulemill.model.file import from_json, to_json
from rulemill.table import Column

DOSE, AGE = Column("dose", "number"), Column("age", "number", has_gaps=True)
ARM = Column("arm", "category", ("a", "b"))
IN_B = Condition(ARM, "in", ("b",), False)


def test_a_product_counts_each_factor_from_its_least_value():
    dose, age = Clipped(DOSE, 5.0, 50.0, 20.0), Clipped(AGE, 18.0, 80.0, 40.0)
    terms = (
        Term((dose, IN_B), 0.4, weights=(0.5,), outcome=(3.0,), numeric_moments=(9.0, 8.0)),
        Term((dose, age), 0.9, weights=(0.25,), numeric_moments=(500.0, 90.0)),
    )
    fields = {"columns": (DOSE, AGE, ARM), "named": True, "target": "y", "classes": None}
    model = RuleEnsemble(**fields, link="identity", intercept=(1.0,), terms=terms)
    assert "dose, each unit from 5 to 50, where arm = b" in str(model)
    assert model.to_frame()["kind"].tolist() == ["linear x rule", "linear"]
    assert model.start.tolist() == [1.0]
    assert from_json(to_json(model)).terms == terms

    rows = pd.DataFrame({"dose": [0, 15, 15, 99], "age": [30, 20, None, 19], "arm": [*"babb"]})
    with duckdb.connect() as connection:
        connection.register("data", rows)
        found = connection.execute(model.to_sql()).df()["prediction"]
    np.testing.assert_allclose(found, [1, 1 + 5, 1 + 5 + 55, 1 + 22.5 + 11.25])
    np.testing.assert_allclose(model.predict(rows), found)


def test_identity_ignores_order_codes_and_fitted_numbers():
    older = Condition(AGE, ">", 60.0, False)
    recoded = replace(IN_B, column=replace(ARM, categories=("0", "a", "b")))
    assert Term((older, IN_B), 0.1).key == Term((recoded, older), 0.2).key
    assert Term((older,)).key != Term((replace(older, missing=True),)).key
    assert Term((Clipped(AGE, 0, 1, 0),)).key == Term((Clipped(AGE, 2, 9, 3),)).key


def test_terms_that_read_alike_are_told_apart():
    rule, named_so = Term((IN_B,)), Term((Clipped(Column("arm = b", "number"), 0, 1, 0),))
    assert rule.label == named_so.label
    assert rule.key != named_so.key
