import re
import shlex
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from rulemill import load
from rulemill.cli import main
from rulemill.review import diff

PAGE = (Path(__file__).parents[2] / "docs" / "credit-example.md").read_text("utf-8")


def blocks(language):
    return "".join(re.findall(f"```{language}\n(.*?)```", PAGE, re.DOTALL))


@pytest.mark.filterwarnings("ignore:.*had no gaps in training")
def test_the_example_does_what_it_says(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(blocks("python"), {})
    Path("policy.toml").write_text(blocks("toml"))
    printed = {}
    for _, command, *arguments in map(shlex.split, blocks("(?:ba)?sh").splitlines()):
        with pytest.raises(SystemExit) as stop:
            main([command, *arguments])
        printed[command], errors = capsys.readouterr()
        assert not stop.value.code, errors

    card, quarter, scored = load("card.json"), *map(pd.read_csv, ["quarter.csv", "scored.csv"])
    points = card.points(quarter)
    assert "Records = yes" in [term.label for term in card.terms]
    assert roc_auc_score(quarter.Status == "good", points) > 0.8
    assert (card.points(quarter.assign(Income=quarter.Income * 1.5)) >= points).all()
    assert scored["points"].tolist() == points.tolist()
    assert ((scored["prediction"] == "bad") == (scored["p_bad"] >= 0.167)).all()
    with closing(sqlite3.connect(":memory:")) as database:
        quarter.to_sql("applications", database, index=False)
        in_sql = pd.read_sql(Path("card.sql").read_text(), database)
    pd.testing.assert_frame_equal(in_sql, scored[in_sql.columns])

    page = Path("report.html").read_text("utf-8")
    sections = ["Gini", "KS", "calibration slope", "Refitted here", "From points to risk", "Gains"]
    assert all(it in page for it in [*sections, "Decision curve", "subgroup", "Drift", "widow"])
    assert all(it in page for it in ["WoE", "Approval rate", "Importance by column"])
    assert "Expected on new rows" in Path("validated.html").read_text("utf-8")
    bins = card.bins()
    assert bins["share"][~bins["bin"].str.endswith("missing")].min() >= 0.05
    assert re.search(r"^score +0\.0\d+ +slight", printed["drift"], re.MULTILINE)
    changes = diff(card, load("card_2.json"), pd.read_csv("held_out.csv"))
    assert printed["diff"] == f"{changes}\n"
    assert changes.counts["kept"] >= 0.8 * len(card.terms)
    np.testing.assert_array_less(changes.n_flips, 120)
