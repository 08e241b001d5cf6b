"""The order of classes, and a list's lines, in each form that a model is shown in."""

import re
from dataclasses import replace

import numpy as np
import pytest
from review.handmade import make_frame, make_model

from rulemill.figures import page_axes
from rulemill.model import ClassWeights
from rulemill.model.family import LOSSES, Loss
from rulemill.model.file import from_json, to_json

SORTED, ORDERED = ["large", "medium", "small"], ["small", "medium", "large"]
FRAME = make_frame()


def ordered(kind):
    weights = ClassWeights("weighted", (3.0, 2.0, 1.0))
    return replace(make_model(kind, SORTED), class_order=(2, 1, 0), class_weights=weights)


@pytest.mark.parametrize(("kind", "prefix"), [("softmax", "weight"), ("list", "p")])
def test_ordered_classes_are_shown_in_order_with_their_own_figures(kind, prefix):
    model = ordered(kind)
    frame, plain = model.to_frame(), make_model(kind, SORTED).to_frame()
    assert list(frame.filter(regex=f"^{prefix}_")) == [f"{prefix}_{name}" for name in ORDERED]
    assert frame[plain.columns].equals(plain)
    assert re.search(r"small\)? +(p\()?medium\)? +(p\()?large", str(model))
    assert "small x 1, medium x 2, large x 3" in str(model)
    legend = model.plot_effect(FRAME, "age", ax=page_axes()).get_legend()
    assert [text.get_text() for text in legend.get_texts()] == ORDERED


def test_a_sums_weights_follow_its_ordered_headings():
    model, plain = ordered("softmax"), make_model("softmax", SORTED)
    assert re.findall(r"Weight for (\w+)</th>", model.to_html()) == ORDERED
    assert model.printed_weights()[0].split(", ") == plain.printed_weights()[0].split(", ")[::-1]
    parts, unordered = model.explain(FRAME), plain.explain(FRAME)
    assert parts.columns.unique("class").tolist() == ORDERED
    assert parts[unordered.columns].equals(unordered)


@pytest.mark.parametrize("n_classes", [2, 3, 26])
def test_a_lists_line_has_one_class_and_the_printout_has_every_share(n_classes):
    model = make_model("list", [f"class{at:02}" for at in range(n_classes)])
    text, shares = str(model), np.array([rule.shares for rule in model.rules])
    assert max(map(len, text.splitlines())) <= 100
    lines = re.findall(r"  (class\d\d) +([\d.]+) +\d+% of rows", text)
    assert [label for label, _ in lines] == model.rule_classes.tolist()
    np.testing.assert_allclose([float(share) for _, share in lines], shares.max(1), atol=5e-4)
    folds = [block.splitlines()[1:] for block in text.split("\n\n") if block.startswith("  rule")]
    assert bool(folds) == (n_classes > 2)
    if folds:
        table = np.hstack([np.loadtxt(fold, ndmin=2)[:, 1:] for fold in folds])
        np.testing.assert_allclose(table, shares, atol=5e-4)


def test_a_loss_takes_one_registration(monkeypatch):
    loss = Loss("quantile", None, (0, 1), "{quantile}", "safe {target}")
    monkeypatch.setitem(LOSSES, "cautious", loss)
    model = replace(make_model("identity"), target="load", loss="cautious", loss_parameter=0.8)
    model, y = from_json(to_json(model)), np.arange(len(FRAME))
    assert str(model).startswith("safe load: ")
    assert "0.8 quantile" in str(model)
    covered = y[model.term_values(FRAME)[:, 0] > 0]
    expected = np.quantile(covered, 0.8, method="inverted_cdf")
    assert model.profile(FRAME, y).rules["outcome"][0] == expected
