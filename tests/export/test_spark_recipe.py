import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from rulemill import SR4FitClassifier, fit_many, from_json

PAGE = Path(__file__).parents[2] / "docs" / "large-tables.md"


@pytest.mark.filterwarnings("ignore:::pyspark")
def test_the_documented_recipe_gives_the_models_of_fit_many(spark, rng, tmp_path):
    frame = pd.DataFrame({"id": range(900), "debt": rng.uniform(size=900)})
    frame["branch"] = rng.choice(["Bath", "Hull", "Ely"], 900)
    frame["status"] = np.where(rng.random(900) < frame.debt, "bad", "good")
    later = frame.replace({"branch": {"Ely": "Rye"}})
    names = {"spark": spark, "models_path": str(tmp_path / "models")}
    for name, rows in {"loans": frame, "new_loans": later}.items():
        rows.to_parquet(tmp_path / name, index=False)
        names[name] = spark.read.parquet(str(tmp_path / name))
    exec(re.search(r"## Spark.*?```py\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL)[1], names)

    fits = fit_many(SR4FitClassifier(), frame.drop(columns="id"), target="status", by="branch")
    saved = pd.read_parquet(tmp_path / "models").set_index("branch").model
    assert {key: str(from_json(text)) for key, text in saved.items()} == {
        key: str(model) for key, model in fits.models.items()
    }
    known = later[later.branch != "Rye"]
    expected = dict.fromkeys(later.id) | dict(zip(known.id, fits.predict(known), strict=True))
    assert dict(names["scores"].collect()) == expected
