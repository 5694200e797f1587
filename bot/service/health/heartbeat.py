"""A dead man's switch: the calls stop when the bot cannot do its job, and the receiver raises the alarm."""

import base64
import urllib.request
from http.client import HTTPException
from urllib.error import HTTPError, URLError
from urllib.parse import unquote, urlsplit

import structlog

from bot.service.health.checks import alerting
from bot.service.health.components import Components

_TIMEOUT = 5.0

log = structlog.get_logger()


def beat(url: str, components: Components) -> None:
    """Only the leader calls: a standby that is well says nothing of whether anyone posts."""
    if not components.notifier.leader:
        return
    if problems := {name: problem for name, problem in alerting(components).items() if problem}:
        log.warning("heartbeat_withheld", **problems)
        return
    try:
        urllib.request.urlopen(_request(url), timeout=_TIMEOUT).close()
    except (OSError, HTTPException, ValueError) as error:
        log.warning("heartbeat_failed", error=_without_url(error), remedy="Check STEPWATCH_HEARTBEAT_URL.")


def _request(url: str) -> urllib.request.Request:
    parts = urlsplit(url)
    login, _, host = parts.netloc.rpartition("@")
    request = urllib.request.Request(parts._replace(netloc=host).geturl(), headers={"User-Agent": "stepwatch"})
    if login:
        pair = f"{unquote(parts.username or '')}:{unquote(parts.password or '')}"
        request.add_unredirected_header("Authorization", f"Basic {base64.b64encode(pair.encode()).decode()}")
    return request


def _without_url(error: Exception) -> str:
    if isinstance(error, HTTPError):
        error.close()
        return f"HTTP {error.code}"
    return str(error.reason) if isinstance(error, URLError) else type(error).__name__
