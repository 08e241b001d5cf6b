"""Files of every format version open whole. The files in `saved/` are never rewritten."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tables import output

from rulemill import load
from rulemill.batch import Fits
from rulemill.model.file import VERSION, from_json, to_json

SAVED = Path(__file__).parent / "saved"
EXPECTED = json.loads((SAVED / "expected.json").read_text("utf-8"))
ROWS = pd.DataFrame(EXPECTED["rows"])


@pytest.mark.parametrize("name", EXPECTED["models"])
def test_a_saved_model_predicts_and_reads_as_it_did(name, tmp_path):
    model, expected = load(SAVED / name), EXPECTED["models"][name]
    np.testing.assert_allclose(output(model, ROWS), expected["output"], rtol=1e-12)
    assert [term.label for term in model.terms] == expected["labels"]
    model.save(tmp_path / name)
    assert load(tmp_path / name) == model


@pytest.mark.parametrize("holder", ["batch.json", "folder"])
@pytest.mark.parametrize(
    ("version", "expected"),
    [(1, [0.13843098790267594, 1.5461375666579602]), (2, [0.0, 2.0])],
)
def test_a_saved_batch_predicts_as_it_did(holder, version, expected):
    rows = pd.DataFrame({"age": [30, 60], "region": "N", "shop": ["a", "b"]})
    predicted = Fits.load(SAVED / f"v{version}-{holder}").predict(rows)
    np.testing.assert_allclose(predicted, expected, rtol=1e-12)


def test_a_migrated_model_knows_its_loss():
    losses = [load(SAVED / f"v1-{link}.json").loss for link in ("identity", "log", "one-vs-rest")]
    assert losses == ["squared_error", "poisson", "logistic"]


def test_each_format_version_has_a_saved_file():
    versions = {json.loads((SAVED / name).read_bytes())["version"] for name in EXPECTED["models"]}
    assert versions == set(range(1, VERSION + 1))


def test_a_failed_save_leaves_the_old_file_and_no_other(tmp_path, monkeypatch):
    model, path = load(SAVED / "v1-logit.json"), tmp_path / "model.json"
    path.write_text("old")

    def fill_the_disk(self, content):
        self.write_text("half")
        raise OSError("no space left")

    monkeypatch.setattr(Path, "write_bytes", fill_the_disk)
    with pytest.raises(OSError, match="no space"):
        model.save(path)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("model.json", "old")]


def test_a_file_holds_no_categories_of_columns_that_it_does_not_use():
    columns = json.loads((SAVED / "v1-log.json").read_bytes())["model"]["columns"]
    used = {column.name for column in load(SAVED / "v1-log.json").used_columns}
    unused = [c for c in columns if c["kind"] == "category" and c["name"] not in used]
    assert unused
    assert not any(column["categories"] for column in unused)


def test_the_order_of_classes_is_kept_and_checked():
    model = load(SAVED / "v3-softmax.json")
    assert model.classes[list(model.class_order)].tolist() == ["none", "mild", "high"]
    assert load(SAVED / "v2-logit.json").class_order is None
    with pytest.raises(ValueError, match="order of the classes"):
        from_json(to_json(replace(model, class_order=(0, 0, 1))))
