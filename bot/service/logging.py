"""One log on standard error for the bot, its libraries and its crashes. Every line passes the same scrubbing."""

import logging
import re
import sys
import threading
from collections.abc import Iterable, Iterator, Mapping
from urllib.parse import quote, unquote, urlsplit

import structlog
from structlog.typing import EventDict, Processor

from bot.text.redaction import Redactor
from bot.views.terminal import harmless, one_line

_MASK = "[redacted]"
_SECRET_FIELD = re.compile(r"(?i)(token|password|secret|authorization)$")
_SHORTEST_SECRET = 4  # Masking anything shorter would spell it out in the holes that it leaves in ordinary words.
_LONGEST_TEXT = 16_000
_DEEPEST = 5
_OWN = "stepwatch"


def configure(level: str, format: str, secrets: Iterable[str], redactor: Redactor) -> None:
    """`format` is json, text or auto. `secrets` are masked wherever they turn up, besides what `redactor` finds."""
    as_text = format == "text" or (format == "auto" and sys.stderr.isatty())
    stamp: list[Processor] = [structlog.stdlib.add_log_level, structlog.processors.TimeStamper("iso", key="time")]
    handler = _Handler()
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=[*stamp, structlog.stdlib.add_logger_name],
            processors=[
                structlog.stdlib.ProcessorFormatter.remove_processors_meta,
                structlog.processors.format_exc_info,
                _Scrubber(secrets, redactor),
                _as_text if as_text else structlog.processors.JSONRenderer(),
            ],
        )
    )
    number = logging.getLevelNamesMapping()[level.upper()]
    # Below warnings, libraries log whole requests and responses, and no scrubbing could vouch for those.
    handler.addFilter(lambda record: record.name == _OWN or record.levelno >= logging.WARNING)
    logging.basicConfig(handlers=[handler], level=max(number, logging.WARNING), force=True)
    logging.getLogger(_OWN).setLevel(number)
    structlog.configure(
        processors=[*stamp, structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        logger_factory=lambda *_: logging.getLogger(_OWN),
        wrapper_class=structlog.make_filtering_bound_logger(number),
    )
    _log_what_python_would_print()


class _Handler(logging.StreamHandler):  # type: ignore[type-arg]
    def handleError(self, record: logging.LogRecord) -> None:
        """The inherited method prints the record's arguments as they are, secrets and all."""
        if not isinstance(sys.exception(), OSError):
            where = f"{record.pathname}:{record.lineno}"
            self.emit(logging.LogRecord(record.name, record.levelno, "", 0, f"unprintable record at {where}", (), None))


class _Scrubber:
    def __init__(self, secrets: Iterable[str], redactor: Redactor) -> None:
        forms = {form for secret in secrets for form in _forms(secret) if len(form) >= _SHORTEST_SECRET}
        self._secrets = sorted(forms, key=len, reverse=True)
        self._redactor = redactor

    def __call__(self, _logger: object, _method: str, event: EventDict) -> EventDict:
        # A user's own pattern might match a time or a level, which collectors need whole.
        first = {"time": event.pop("time"), "level": event.pop("level"), "event": ""}
        return first | self._fields(event, 0)

    def _fields(self, fields: Mapping[str, object], depth: int) -> dict[str, object]:
        return {
            self._text(str(name)) if depth else name: (
                _MASK if value and _SECRET_FIELD.search(str(name)) else self._value(value, depth + 1)
            )
            for name, value in fields.items()
        }

    def _value(self, value: object, depth: int) -> object:
        if value is None or isinstance(value, int | float):
            return value
        if depth < _DEEPEST and isinstance(value, Mapping):
            return self._fields(value, depth)
        if depth < _DEEPEST and isinstance(value, list | tuple | set | frozenset):
            return [self._value(item, depth + 1) for item in value]
        return self._text(value.decode(errors="replace") if isinstance(value, bytes) else str(value))

    def _text(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, _MASK)
        text = self._redactor.clean(text)
        half = _LONGEST_TEXT // 2
        return text if len(text) <= _LONGEST_TEXT else f"{text[:half]} [cut] {text[-half:]}"


def _forms(secret: str) -> Iterator[str]:
    """The ways in which a library might quote a secret, or the secret part of a URL."""
    yield from (secret, quote(secret, safe=""), repr(secret)[1:-1])
    try:
        url = urlsplit(secret)
    except ValueError:
        return
    if url.password:
        yield from (url.password, unquote(url.password))
    if url.scheme in ("http", "https"):
        yield f"{url.path}?{url.query}".rstrip("?")


def _as_text(_logger: object, _method: str, event: EventDict) -> str:
    trace = event.pop("exception", None)
    start = f"{event.pop('time')[:19]}Z {event.pop('level'):<7} {event.pop('event')}"
    line = one_line(" ".join([start, *(f"{name}={value!r}" for name, value in event.items())]))
    # Indented, so that no line of a message can pass for a record of its own.
    return "\n    ".join([line, *harmless(trace).splitlines()]) if trace else line


def _log_what_python_would_print() -> None:
    log = structlog.get_logger()
    logging.captureWarnings(True)
    sys.excepthook = lambda *error: log.error("crashed", exc_info=error)
    sys.unraisablehook = lambda lost: log.warning("error_ignored", exc_info=lost.exc_value)
    threading.excepthook = lambda died: log.error(
        "thread_crashed", thread=died.thread.name if died.thread else "", exc_info=died.exc_value
    )
