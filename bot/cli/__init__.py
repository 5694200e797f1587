"""The `stepwatch` command: its entry point and exit codes. docs/reference.md says what scripts may rely on."""

import gc
import io
import sys
from collections.abc import Sequence
from functools import cache
from importlib import import_module
from typing import NoReturn

from bot.errors import LogUnavailable, UserError

BAD_INPUT = 2
INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # An emoji that the locale lacks must not fail the command.
    try:
        sys.exit(_run(arguments))
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)


@cache
def _import_commands() -> None:
    """Imported objects are never freed, so the garbage collector skips them. That shortens start-up and exit."""
    gc.disable()
    try:
        import_module("bot.cli.commands")
        gc.freeze()
    finally:
        gc.enable()


def _run(arguments: Sequence[str] | None) -> int:
    # Imported here, so that Ctrl-C is quiet from the first moment.
    _import_commands()
    import typer

    from bot.cli.commands import app
    from bot.cli.output import error_line
    from bot.text.redaction import Redactor

    try:
        code = typer.main.get_command(app).main(arguments, "stepwatch", standalone_mode=False)
    except typer.TyperException as error:
        command = getattr(getattr(error, "ctx", None), "command_path", "stepwatch")
        # The message repeats what was typed, which may be a token in the wrong place.
        message = Redactor().clean(error.format_message())[:300].rstrip()
        error_line(f"{message}{'' if message.endswith(('.', '?')) else '.'} See '{command} --help'.")
        return BAD_INPUT
    except (UserError, LogUnavailable) as error:
        error_line(str(error))
        return BAD_INPUT
    except MemoryError as error:
        error.__traceback__ = None  # This frees what the command had read, so that the line can be written.
        error_line("There is not enough memory for this command. Raise the memory limit, or read fewer namespaces.")
        return BAD_INPUT
    return code if isinstance(code, int) else 0
