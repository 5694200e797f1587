"""Asks a pod for its version, through the API server's pod proxy."""

import json
import re
import time
from collections.abc import Mapping
from functools import lru_cache
from typing import Any
from urllib.parse import quote, unquote

from bot.cluster.client.api import Api
from bot.cluster.client.event_loop import run
from bot.cluster.client.http import RequestError
from bot.cluster.kinds import RESOURCES
from bot.model.base import Kind
from bot.model.evidence import Probe, ProbeRef, ProbeResult
from bot.text.redaction import Redactor
from bot.text.user_patterns import PatternError, compile_pattern

_SECONDS = 3
_LARGEST_BODY = 64_000
_LONGEST_VERSION = 100
_PORT = re.compile(r"[0-9]{1,5}")


class _NoVersion(Exception):
    pass


def ask(api: Api, ref: ProbeRef, redactor: Redactor) -> ProbeResult:
    try:
        path, probe = _path(ref), ref.probe
        pattern = _compile(probe.argument) if probe.read == "pattern" else None
        headers, body = run(_get(api, path, probe))
        text = body.decode("utf-8-sig", errors="replace")
        version = _matched(pattern, text) if pattern else _extract(probe, headers, text)
        version = redactor.clean(version).strip()
        if not version or len(version) > _LONGEST_VERSION or "\n" in version:
            raise _NoVersion(f"the answer is not a version: one line of 1 to {_LONGEST_VERSION} characters")
    except _NoVersion as error:
        return ProbeResult(time.time(), error=redactor.clean(str(error)))
    except RequestError as error:
        return ProbeResult(time.time(), error=_reason(error, redactor))
    return ProbeResult(time.time(), version)


async def _get(api: Api, path: str, probe: Probe) -> tuple[Mapping[str, str], bytes]:
    with await api.get(path, wait=_SECONDS, accept="*/*") as reply:
        return reply.headers, b"" if probe.read == "header" else await reply.read(_LARGEST_BODY, _SECONDS)


def _reason(error: RequestError, redactor: Redactor) -> str:
    if error.status == 403 and "pods/proxy" in str(error):
        return "pods/proxy is forbidden; grant get on it"
    # The body of an error page is the tenant's, and may hold anything.
    return f"it answered HTTP {error.status}" if error.status else error.redacted(redactor)


def _path(ref: ProbeRef) -> str:
    port = ref.probe.port
    if not (_PORT.fullmatch(port) and 0 < int(port) < 65536):
        raise _NoVersion(f"the probe's port {port[:30]!r} is not a number from 1 to 65535")
    path, mark, query = ref.probe.path.partition("?")
    plain = unquote(path)
    # An annotation chooses the path, and must not lead the bot's token to another part of the API.
    if "%" in plain or {".", ".."} & set(plain.replace("\\", "/").split("/")):
        raise _NoVersion("the probe's path must not hold . or .. as a part, nor be encoded twice")
    target = f"{ref.pod}:{port}"
    own = quote(plain.lstrip("/"), safe="/:@,;=+") + mark + quote(query, safe="=&%+/:,")
    return f"{RESOURCES[Kind.POD].path(ref.namespace, target)}/proxy/{own}"


def _extract(probe: Probe, headers: Mapping[str, str], body: str) -> str:
    if probe.read == "header":
        if probe.argument not in headers:
            raise _NoVersion(f"the answer has no header {probe.argument}")
        return headers[probe.argument]
    return _field(body, probe.argument) if probe.read == "json" else body


def _field(body: str, dotted: str) -> str:
    try:
        value = json.loads(body, parse_float=str, parse_int=str)  # 1.10 is not 1.1.
    except (ValueError, RecursionError):
        raise _NoVersion("the answer is not JSON") from None
    rest = dotted.removeprefix("$").removeprefix(".")
    while rest and isinstance(value, dict | list):
        members = value if isinstance(value, dict) else {str(index): item for index, item in enumerate(value)}
        name, _, rest = (rest, "", "") if rest in members else rest.partition(".")
        value = members.get(name)
    if rest or not isinstance(value, str):
        raise _NoVersion(f"the answer has no text or number at {dotted}")
    return value


@lru_cache(256)
def _compile(pattern: str) -> Any:
    try:
        return compile_pattern(pattern)
    except PatternError:
        raise _NoVersion(f"the probe's pattern {pattern[:100]!r} is not valid RE2") from None


def _matched(pattern: Any, body: str) -> str:
    """The first group, or without one the whole match."""
    if (match := pattern.search(body)) is None:
        raise _NoVersion("the pattern does not match the answer")
    return str(match.group(1 if pattern.groups else 0) or "")
