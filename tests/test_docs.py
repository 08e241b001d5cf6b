"""Every example of the manual prints what its page shows, and every link leads somewhere."""

import re

import pytest
from refresh import EXAMPLE, PAGES, with_fresh_outputs


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if EXAMPLE.search(page.read_text("utf-8"))],
    ids=lambda page: page.name,
)
def test_the_examples_print_what_is_shown(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shown = page.read_text("utf-8").splitlines()
    assert with_fresh_outputs(page).splitlines() == shown, "if that is meant, run `make outputs`"


@pytest.mark.parametrize(
    ("shown", "fresh"),
    [
        ("", "\n```text\n1\n2\n3\n```\n"),
        ("\n```text\nstale\n```\n", "\n```text\n1\n2\n3\n```\n"),
        ("\n```text\nstale\n...\n```\n", "\n```text\n1\n...\n```\n"),
    ],
)
def test_a_missing_or_stale_output_is_replaced(shown, fresh, tmp_path):
    example = "```python\nprint(1, 2, 3, sep='\\n')\n```\n"
    page = tmp_path / "page.md"
    page.write_text(f"{example}{shown}\nProse.\n")
    assert with_fresh_outputs(page) == f"{example}{fresh}\nProse.\n"


def test_the_links_lead_somewhere():
    links = [
        page.parent / target
        for page in PAGES
        for target in re.findall(r"\]\((?!https?:)([^)#\s]+)", page.read_text("utf-8"))
    ]
    assert links
    assert [link for link in links if not link.exists()] == []
