"""Run the manual's examples, write their outputs into its pages, and retake its screenshot.

A page's ``python`` and ``bash`` blocks run in order, in one empty folder. The ``text`` block after
one holds what it prints, or only the first lines of that if it ends with "...". A ``toml`` block is
saved under the name in its first line. Blocks marked ``py`` or ``sh`` are not run.
"""

import io
import re
import shlex
import shutil
import sys
from contextlib import chdir, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import matplotlib
import pandas as pd

from rulemill import cli

ROOT = Path(__file__).resolve().parent.parent
EXAMPLE = re.compile(
    r"^(?P<example>```(?P<language>python|bash|toml)\n(?P<code>.*?)^```\n)"
    r"(?:\n```text\n(?P<shown>.*?)^```\n)?",
    re.MULTILINE | re.DOTALL,
)
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
FRAME_DISPLAY = ("display.width", 120, "display.max_columns", None, "display.max_colwidth", 70)


def with_fresh_outputs(page: Path) -> str:
    """Run a page's examples in the current folder, and return its text with what they print."""
    text = page.read_text("utf-8")
    namespace: dict[str, Any] = {"__name__": "__main__"}

    def run(block: re.Match[str]) -> str:
        with redirect_stdout(io.StringIO()) as printed:
            if block["language"] == "python":
                padding = "\n" * text.count("\n", 0, block.start("code"))
                exec(compile(padding + block["code"], str(page), "exec"), namespace)
            elif block["language"] == "bash":
                run_commands(block["code"])
            else:
                Path(block["code"].splitlines()[0].removeprefix("# ")).write_text(block["code"])
        return block["example"] + output_block(printed.getvalue(), block["shown"] or "")

    matplotlib.use("agg")
    with pd.option_context(*FRAME_DISPLAY):
        return EXAMPLE.sub(run, text)


def run_commands(script: str) -> None:
    """Run each line, which is a ``rulemill`` command, and raise if one fails."""
    for line in script.splitlines():
        try:
            cli.main(shlex.split(line)[1:])
        except SystemExit as stop:
            if stop.code:
                raise RuntimeError(f"exit status {stop.code} from: {line}") from None


def output_block(printed: str, shown: str) -> str:
    """Return the block for an output, abridged to the length of the one `shown` if that was."""
    lines = [line.rstrip() for line in printed.rstrip().splitlines()]
    if shown.endswith("...\n"):
        lines = [*lines[: shown.count("\n") - 1], "..."]
    return "\n".join(["", "```text", *lines, "```\n"]) if lines else ""


def photograph(report: Path) -> None:
    """Save the top of a report as the manual's screenshot."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        tab = browser.new_page(viewport={"width": 1120, "height": 1100})
        tab.set_content(report.read_text("utf-8"))
        tab.screenshot(path=ROOT / "docs" / "images" / "report.png")


if __name__ == "__main__":
    for page in [Path(name).resolve() for name in sys.argv[1:]] or PAGES:
        with TemporaryDirectory() as folder, chdir(folder):
            page.write_text(with_fresh_outputs(page), "utf-8")
            if page.name == "credit-example.md":
                photograph(Path("report.html"))
