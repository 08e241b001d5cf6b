"""Sphinx's settings for the manual, which ``make docs`` builds."""

from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import Any

from sphinx.application import Sphinx

from rulemill import cli

project = html_title = "rulemill"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_show_copyright = False

# Links to headings then work both here and where the Markdown is read directly.
myst_heading_anchors = 3

default_role = "literal"
autodoc_typehints = "none"
autodoc_member_order = "bysource"
napoleon_custom_sections = [("Attributes", "params_style")]
napoleon_use_param = False
napoleon_use_rtype = False


def write_command_reference(app: Sphinx) -> None:
    """Write a page that holds each command's help."""
    page = Path(app.srcdir, "generated", "commands.md")
    page.parent.mkdir(exist_ok=True)
    with page.open("w", encoding="utf-8") as file, redirect_stdout(file):
        print("# Command reference")
        for command in cli.COMMANDS:
            print(f"\n## rulemill {command.__name__}\n\n```text")
            with suppress(SystemExit):
                cli.main([command.__name__, "--help"])
            print("```")


def skip_foreign(app: Sphinx, what: str, name: str, member: Any, *_: Any) -> bool | None:
    """Leave out what scikit-learn's base classes add, which its own manual describes."""
    return (getattr(member, "__module__", None) or "").startswith("sklearn") or None


def setup(app: Sphinx) -> None:
    """Connect the two hooks."""
    app.connect("builder-inited", write_command_reference)
    app.connect("autodoc-skip-member", skip_foreign)
