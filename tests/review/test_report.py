import base64
import re
import subprocess
import sys
from dataclasses import replace
from functools import cache
from html import escape, unescape
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from printout import as_written
from review.handmade import HOSTILE, KINDS, draw_target, make_frame, make_model
from sklearn.metrics import log_loss, roc_auc_score

from rulemill.cli import main
from rulemill.table import read_table

FRAME = make_frame()


@cache
def report(kind):
    model = make_model(kind)
    return model.to_html(FRAME, draw_target(model, FRAME), title=HOSTILE[1])


def with_pictures_decoded(page):
    return re.sub(r'base64,([^"]+)', lambda found: base64.b64decode(found[1]).decode(), page)


def run(*arguments):
    with pytest.raises(SystemExit) as stop:
        main([str(argument) for argument in arguments])
    return stop.value.code or 0


@pytest.fixture
def page(browser):
    """Yield a browser page that fails the test on any error, dialog or request."""
    page, problems = browser.new_page(offline=True), []
    for event in ("pageerror", "dialog", "console", "request"):
        page.on(event, lambda problem: problems.append(problem))
    yield page
    page.close()
    assert not problems


@pytest.mark.parametrize("kind", KINDS)
def test_the_page_shows_every_rule_and_picture_at_any_width(page, kind):
    page.set_content(report(kind))
    assert page.inner_text("h1") == HOSTILE[1]
    assert page.text_content("pre") == str(make_model(kind))
    shown = page.locator("td.term > b").all_text_contents()
    model = make_model(kind)
    order = range(len(model.terms)) if kind == "list" else model.printed_order()
    assert all(model.terms[at].label in text for at, text in zip(order, shown, strict=False))
    widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
    assert len(widths) == 10 + (kind == "logit")  # the decision curve
    assert min(widths) > 100
    for width in (1280, 360):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") == width


@pytest.mark.parametrize("width", [1280, 360])
def test_rules_sort_search_and_open(page, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.set_content(report("logit"))

    def positions():
        numbers = page.locator("#terms tbody tr:visible td:first-child").all_text_contents()
        return [int(number) - 1 for number in numbers]

    order = make_model("logit").printed_order()
    by_weight = make_model("logit").weights[order, 0].argsort().tolist()
    for expected in (by_weight, by_weight[::-1]):
        page.get_by_role("button", name="Weight").click()
        assert positions() == expected
    page.get_by_role("searchbox").fill("OWNER grade")
    assert positions() == [order.index(7)]
    page.locator("summary:visible").click()
    assert "owner = false" in page.locator(".contrasts:visible").inner_text()


def test_scores_are_right_and_called_held_out_only_when_declared():
    model = make_model("logit")
    y, shares = draw_target(model, FRAME), model.predict_proba(FRAME)
    assert f"<dt>AUC</dt><dd>{roc_auc_score(y, shares[:, 1]):.3f}" in report("logit")
    assert f"<dt>log loss</dt><dd>{log_loss(y, shares):.3f}" in report("logit")
    assert "<b>Training rows" in report("logit")
    assert "Held-out" not in report("logit")
    assert "<b>Held-out rows" in model.to_html(FRAME[:3], y[:3], held_out=True)
    with pytest.raises(TypeError, match="True or False"):
        model.to_html(FRAME, y, held_out="no")


def test_no_row_can_be_read_from_the_page():
    frame = FRAME.assign(region=[f"person {row // 2}" for row in FRAME.index], years=0.5)
    frame["grade"] = frame["grade"].cat.add_categories(424242)
    frame.loc[0, ["grade", "years", "income", "age"]] = [424242, 987654.0, 876543.0, 765432]
    model = replace(make_model("identity"), columns=read_table(frame).columns)
    grade = model.columns[4]
    terms = [
        replace(
            term,
            factors=tuple(
                replace(c, column=grade) if c.column.name == "grade" else c for c in term.conditions
            ),
        )
        for term in model.terms[:8]
    ]
    model, y = replace(model, terms=tuple(terms)), np.where(frame.index == 0, 654321.0, 0.0)
    for rows in (slice(None), slice(1)):
        text = with_pictures_decoded(model.to_html(frame[rows], y[rows])) + model._repr_html_()
        text = re.sub(r'(d|x|y|transform|id|clip-path|href)="[^"]*"', "", text.replace(",", ""))
        assert not re.search("person|424242|98765|87654|76543|65432", text)


@pytest.mark.parametrize("kind", ["identity", "softmax", "list"])
def test_a_page_needs_no_rows_target_or_terms(kind):
    model = make_model(kind)
    assert "recorded when the model was fitted" in model.to_html()
    assert "<dd>" not in replace(model, terms=model.terms[:1]).to_html(FRAME)
    y = np.repeat(draw_target(model, FRAME[:1]), len(FRAME))
    assert "<dd>" in replace(model, terms=()).to_html(FRAME, y)


def test_extras_must_belong_to_the_model():
    model, other = make_model("list"), make_model("logit")
    with pytest.raises(ValueError, match="whose model_ this is"):
        model.to_html(estimator=SimpleNamespace(model_=other))
    with pytest.raises(ValueError, match="for this model"):
        model.to_html(frequency=pd.DataFrame({"term": ["age"], "exact": 1.0, "similar": 1.0}))


@pytest.mark.parametrize("kind", KINDS)
def test_a_notebook_shows_each_term_as_text(kind):
    model = make_model(kind)
    fragment = model._repr_html_()
    assert all(term.label in unescape(fragment) for term in model.terms)
    assert escape(HOSTILE[1]) in fragment
    assert "<img" not in fragment


def test_a_missing_extra_is_named(tmp_path):
    make_model("logit").save(tmp_path / "model.json")
    script = """
import sys, rulemill
sys.modules.update(dict.fromkeys(["jinja2", "matplotlib", "sqlglot"]))
model = rulemill.load(sys.argv[1])
assert model._repr_html_() is None
for method in (model.to_html, model.plot_importance, model.to_sql):
    try:
        method()
    except ImportError as error:
        print(error)
"""
    said = subprocess.check_output(
        [sys.executable, "-c", script, tmp_path / "model.json"], text=True
    )
    assert re.findall(r'pip install "\.\[(\w+)\]"', said) == ["report", "plot", "sql"]


@pytest.mark.parametrize(
    ("kind", "classes"),
    [("log", None), ("logit", [False, True]), ("list", [2, 7]), ("logit", ["007", "NA"])],
)
def test_the_command_writes_the_same_page_as_the_method(tmp_path, kind, classes):
    model = replace(make_model(kind, classes), target="outcome")
    model = replace(model, terms=model.terms[:2])
    y = draw_target(model, FRAME)
    saved, data, output = (tmp_path / name for name in ("model.json", "rows.csv", "report.html"))
    model.save(saved)
    frame = FRAME.drop(columns="region").apply(as_written)
    frame.assign(Outcome=y, spare=1).to_csv(data, index=False)
    assert run("report", saved, data, "--held-out", "-o", output) == 0
    expected = model.to_html(frame, y, held_out=True)
    assert output.read_text("utf-8").strip() == expected.strip()


def test_a_model_of_an_array_reads_a_file_in_order(tmp_path, capsys):
    model = replace(make_model("identity"), named=False)
    model = replace(model, terms=model.terms[:1])
    y, saved, data = draw_target(model, FRAME), tmp_path / "model.json", tmp_path / "rows.csv"
    model.save(saved)
    FRAME.add_prefix("new ").assign(cost=y).to_csv(data, index=False)
    assert run("report", saved, data, "--target", "cost") == 0
    assert f"{model.profile(FRAME).rules['rows'][0]} rows here" in capsys.readouterr().out
    assert run("report", saved, data) != 0
    assert "has 11 besides the target" in capsys.readouterr().err


def test_the_commands_print_results_and_refuse_in_one_line(tmp_path, capsys):
    model, saved, data = make_model("logit"), tmp_path / "model.json", tmp_path / "rows.csv"
    model.save(saved)
    FRAME[:4].to_csv(data, index=False)
    assert run("sql", saved, "--table", "loans", "--dialect", "sqlite", "--keep", "id") == 0
    assert capsys.readouterr().out == model.to_sql("loans", "sqlite", keep="id") + "\n"
    assert run("report", saved, data) == 0
    printed = capsys.readouterr()
    assert printed.out.startswith("<!doctype html>")
    assert "has no scores" in printed.err
    for arguments, cause in [
        (["sql", saved, "--dialect", "excel"], "dialect must be"),
        (["report", saved, data, "--target", "age"], "is an input"),
        (["report", saved, "--held-out"], "describe a data file"),
    ]:
        assert run(*arguments, "-o", tmp_path / "out") != 0
        (line,) = capsys.readouterr().err.splitlines()
        assert cause in line
        assert not (tmp_path / "out").exists()


def test_a_report_does_not_load_the_benchmark_harness(tmp_path):
    make_model("logit").save(tmp_path / "model.json")
    script = "import sys, rulemill; rulemill.load(sys.argv[1]).to_html(); print(*sys.modules)"
    command = [sys.executable, "-c", script, tmp_path / "model.json"]
    loaded = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert "rulemill.render.html" in loaded
    assert "rulemill.evaluate" not in loaded
