import json
import logging
import sys
import threading
import warnings

import pytest
import structlog

from bot.service.logging import configure
from bot.text.redaction import Redactor

SECRETS = ["plain words/here", "https://ping.example.org/0b5c-check", "redis://:sw%40rdfish@redis:6379/0"]

log = structlog.get_logger()


@pytest.fixture
def logged(capsys, monkeypatch):
    """Runs a function under the configured log, and returns what it wrote."""
    for owner, name in ((sys, "excepthook"), (sys, "unraisablehook"), (threading, "excepthook")):
        monkeypatch.setattr(owner, name, getattr(owner, name))
    monkeypatch.setattr(logging.root, "handlers", [])
    level, config = logging.root.level, structlog.get_config()

    def run(act, level="info", format="auto"):
        configure(level, format, SECRETS, Redactor([r"LIC-\d+"]))
        act()
        return capsys.readouterr().err

    yield run
    logging.captureWarnings(False)
    logging.root.setLevel(level)
    structlog.configure(**config)


def in_a_thread_that_dies(text):
    thread = threading.Thread(target=lambda: {}[text])
    thread.start()
    thread.join()


def in_a_warning(text):
    with warnings.catch_warnings():
        warnings.simplefilter("always")
        warnings.showwarning(text, UserWarning, "library.py", 1)


WAYS = {
    "event": lambda text: log.info(text),
    "nested field": lambda text: log.info("seen", found=[{"in": text.encode()}, {text: 1}]),
    "exception": lambda text: log.error("failed", exc_info=ValueError(text)),
    "library": lambda text: logging.getLogger("urllib3").warning("retrying %s", text),
    "library's exception": lambda text: logging.getLogger("apscheduler").error("job", exc_info=OSError(text)),
    "crash": lambda text: sys.excepthook(ValueError, ValueError(text), None),
    "thread": in_a_thread_that_dies,
    "warning": in_a_warning,
}


@pytest.mark.parametrize("format", ["json", "text"])
@pytest.mark.parametrize("way", WAYS)
def test_no_secret_gets_out_by_any_way(logged, way, format):
    text = "plain words/here plain%20words%2Fhere GET /0b5c-check sw@rdfish LIC-4711 password=hunter22 and the rest"
    written = logged(lambda: WAYS[way](text), format=format)
    assert "and the rest" in written
    assert not [part for part in ("words", "0b5c", "rdfish", "4711", "hunter22") if part in written]
    if format == "json":
        assert {"time", "level", "event"} <= json.loads(written).keys()


def test_off_a_terminal_each_record_is_one_line_of_json(logged):
    written = logged(lambda: log.warning("odd", text="a\nb\x1b[31m\udcff", count=3, app_token="abc", gone=None))
    (record,) = map(json.loads, written.splitlines())
    assert (record["level"], record["count"], record["gone"], record["app_token"]) == ("warning", 3, None, "[redacted]")
    assert record["text"].startswith("a\nb")


def test_text_from_outside_cannot_forge_a_line_of_the_text_format(logged):
    written = logged(lambda: log.info("one\ntwo", who="x\n2026-01-01 error forged\x1b[2J"), format="text")
    assert written.count("\n") == 1
    assert "\x1b" not in written


def test_debug_does_not_open_the_libraries_request_dumps(logged):
    def act():
        library = logging.getLogger("stepwatch-test-library")
        library.setLevel(logging.DEBUG)
        library.debug("response body")
        log.debug("ours")

    assert [json.loads(line)["event"] for line in logged(act, "debug").splitlines()] == ["ours"]


def test_the_level_holds_for_libraries_too(logged):
    assert logged(lambda: (log.warning("ours"), logging.getLogger("redis").warning("theirs")), "error") == ""


def test_a_record_that_cannot_be_formatted_does_not_spill_its_arguments(logged):
    record = json.loads(logged(lambda: logging.getLogger("library").error("%d items", SECRETS[0])))
    assert record["event"].startswith("unprintable record")
    assert "words" not in str(record)


def test_a_huge_value_is_cut_with_a_mark(logged):
    body = json.loads(logged(lambda: log.info("big", body="word " * 20_000)))["body"]
    assert len(body) < 17_000
    assert "[cut]" in body
