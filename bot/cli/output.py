"""Writing to the terminal. Answers go to standard output, and everything about them to standard error."""

import contextlib
import json
import os
import sys

import msgspec
import typer

from bot.errors import UserError
from bot.views import terminal
from bot.views.document import Document

CLOSED_PIPE = 141  # as if killed by SIGPIPE; never 0, which a pipeline would take for an open gate


def write(text: str) -> None:
    if sys.stdout is None:
        raise typer.Exit(CLOSED_PIPE)
    try:
        sys.stdout.write(text if not text or text.endswith("\n") else text + "\n")
        sys.stdout.flush()
    except OSError as error:
        # Python flushes again as it exits, and would print a traceback.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            raise typer.Exit(CLOSED_PIPE) from None
        raise UserError(f"Cannot write the output: {error.strerror}.") from None


def show(document: Document) -> None:
    write(terminal.render(document, color=interactive() and not os.environ.get("NO_COLOR"), buttons=False))


def show_json(value: object) -> None:
    # json escapes every control character, and msgspec indents without falling back on Python's slow encoder.
    write(msgspec.json.format(json.dumps(value), indent=2))


def interactive() -> bool:
    return sys.stdout is not None and sys.stdout.isatty() and os.environ.get("TERM") != "dumb"


def error_line(message: str) -> None:
    note(f"stepwatch: {message}")


def warn(message: str) -> None:
    note(f"stepwatch: warning: {message}")


def note(line: str) -> None:
    if sys.stderr is not None:
        with contextlib.suppress(OSError):
            print(terminal.one_line(line), file=sys.stderr, flush=True)
