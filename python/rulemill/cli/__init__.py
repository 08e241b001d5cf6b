"""The `rulemill` command: results on standard output, everything else on standard error."""

import io
import os
import signal
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Annotated, Any, NoReturn

import typer

import rulemill
from rulemill.cli.commands.bench import bench
from rulemill.cli.commands.deploy import export, predict, show, sql
from rulemill.cli.commands.fit import fit
from rulemill.cli.commands.review import diff, drift, report
from rulemill.cli.printing import describe, tell
from rulemill.errors import RulemillWarning

USER_ERRORS = (ValueError, TypeError, OSError, ImportError, MemoryError)
COMMANDS: list[Any] = [fit, predict, show, bench, diff, drift, export, report, sql]


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    """Run one command and exit: with 0, with 1 after an error, or with 2 after wrong usage."""
    arguments = sys.argv[1:] if arguments is None else arguments
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # as in files, whatever the locale
    with warnings.catch_warnings(), _exit_on_termination():
        warnings.simplefilter("always", UserWarning)
        warnings.showwarning = partial(_print_warning, set())
        try:
            status = _build_app()(arguments or ["--help"], "rulemill", standalone_mode=False)
            sys.stdout.flush()
        except BrokenPipeError:
            # The reader, such as `head`, has all that it wants. A last flush would fail again.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            status = 1
        except typer.TyperException as error:
            tell(f"error: {error.format_message()}")
            status = error.exit_code
        except USER_ERRORS as error:
            tell(f"error: {describe(error)}")
            status = 1
    sys.exit(status or 0)


@contextmanager
def _exit_on_termination() -> Iterator[None]:
    """Let `kill` unwind as Ctrl-C does, which removes a half-written output."""
    previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)


def _build_app() -> Any:
    app = typer.Typer(add_completion=False, rich_markup_mode=None)
    app.callback(context_settings={"help_option_names": ["-h", "--help"]})(_top_level)
    for command in COMMANDS:
        app.command()(command)
    return typer.main.get_command(app)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"rulemill {rulemill.__version__}")
        raise typer.Exit


def _top_level(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Turn a table into a handful of rules that a person can read, check and deploy."""


def _print_warning(seen: set[str], message: Warning | str, *_: Any, **__: Any) -> None:
    """Print each warning once, as one line, however many folds or batches raise it."""
    kind = message.topic if isinstance(message, RulemillWarning) else str(message)
    if kind not in seen:
        seen.add(kind)
        tell(f"warning: {message}")
