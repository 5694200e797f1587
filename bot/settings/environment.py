"""Reads the raw text of the settings. The environment wins over `.env`, and a blank value counts as not set."""

import io
import json
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from bot.errors import UserError

PREFIX = "STEPWATCH_"
ENV_FILE = "env_file"

_LARGEST_FILE = 1_000_000
_QUOTES = {'"': '"', "'": "'", "“": "”", "‘": "’"}
# Kubernetes gives every pod these variables for each Service in its namespace, such as one called stepwatch-redis.
_SERVICE_LINK = re.compile(r"(?:\w+_)?(?:service_host|service_port(?:_\w+)?|port_\d+_(?:tcp|udp|sctp)(?:_[a-z]+)?)")
_CHANNEL = r"""[^\s,;#'"\\$\[\]]+"""
_CHANNEL_LIST = re.compile(rf"=\s*(#?{_CHANNEL}(?:\s*,\s*#?{_CHANNEL}|\s+#{_CHANNEL})*)\s*,?(?:\s+#.*)?\s*$")
_ONE_CHANNEL = re.compile(rf"=\s*(#{_CHANNEL})(?:\s+#.*)?\s*$")


def variable(name: str) -> str:
    return PREFIX + name.upper()


def read_environment() -> dict[str, str]:
    """Every value, by the setting's name in lower case and without the prefix."""
    given = _prefixed(os.environ)
    chosen = given.pop(ENV_FILE, "")
    path = Path(chosen or ".env")
    # A folder called .env is a virtual environment.
    if not chosen and (not os.path.exists(path) or os.path.isdir(path)):  # noqa: PTH110, PTH112 - these never raise
        return given
    in_file = _prefixed(_read_file(path))
    in_file.pop(ENV_FILE, None)
    return in_file | given


def _prefixed(variables: Mapping[str, str | None]) -> dict[str, str]:
    found = {}
    for key, raw in variables.items():
        if not key.upper().startswith(PREFIX):
            continue
        name, value = key[len(PREFIX) :].lower(), _unquoted(raw or "")
        linked = name.endswith("port") and value.startswith(("tcp://", "udp://", "sctp://"))
        if value and not linked and not _SERVICE_LINK.fullmatch(name):
            found[name] = value
    return found


def _unquoted(value: str) -> str:
    """`docker run --env-file` keeps quotes, a Secret made with `echo` keeps a newline, and editors curl quotes."""
    value = value.strip().strip("\ufeff\u200b")
    if len(value) >= 2 and _QUOTES.get(value[0]) == value[-1] and value[-1] not in value[1:-1]:
        return value[1:-1].strip()
    return value


def _read_file(path: Path) -> dict[str, str | None]:
    from dotenv import dotenv_values

    try:
        with path.open("rb") as file:
            data = file.read(_LARGEST_FILE + 1)
    except OSError as error:
        raise UserError(f"Cannot read the settings in {path}: {error.strerror}.") from None
    if len(data) > _LARGEST_FILE:
        raise UserError(f"{path} is larger than the limit of 1 MB for settings. Is it the right file?")
    text = io.StringIO(data.decode(json.detect_encoding(data), "replace"), newline=None)
    return dotenv_values(stream=io.StringIO("".join(_statements(text, path))))


def _statements(text: io.StringIO, path: Path) -> Iterator[str]:
    """The file as python-dotenv should see it. It would drop a broken line, and take #b for a comment."""
    from dotenv.parser import parse_stream

    for binding in parse_stream(text):
        statement = binding.original.string
        key = (binding.key or "").upper()
        if binding.error and PREFIX in statement.upper():
            blank_lines = statement[: len(statement) - len(statement.lstrip())].count("\n")
            where = f"Line {binding.original.line + blank_lines} of {path}"
            raise UserError(f"{where} cannot be read. Write it as NAME=value, and close any quotes.")
        if not key:
            continue
        pattern = _CHANNEL_LIST if key.endswith("_CHANNELS") else _ONE_CHANNEL if key.endswith("_CHANNEL") else None
        if pattern and (channels := pattern.match(statement, max(statement.find("="), 0))):
            statement = f"{key}='{channels[1]}'"
        yield statement + "\n"
