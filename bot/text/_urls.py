"""The password of a URL, which may hold a raw `@` or `/` and then reads like a host and a path."""

import re
from collections.abc import Iterator

from bot.text._patterns import Span, compiled, deferred

START = r"""://[^\s:/"'\[]*:[^\s"]*@"""
_USER = deferred(rb"""://[^\s:/"'\[]{0,256}:""")
# The path of these schemes may hold an `@`, as in `/@scope/name` or `image@sha256:...`. A database's path never does.
_HAS_PATHS = deferred(rb"(?:https?|wss?|oci|docker|git|ssh|s?ftps?|s3|gs|svn|file)$", re.I)
_PORT = deferred(rb"(?:[0-9]{1,5}|\$[A-Z_]+|\$\{\w+\})[/?\\,;)']")
_PAST_THE_PATH = deferred(rb"[?&;][\w.-]{1,40}=|'|,[\w.-]+:[0-9]")
_SURE_HOST = deferred(rb"(?:[\w-]+\.)+[a-zA-Z]{2,}(?![\w-])|[\w.-]+:[0-9]{1,5}(?!\w)")
_HOST = deferred(rb"[\w.-]+(?:/|$)")
_NEAR = 256


def find(data: bytes) -> Iterator[Span]:
    for match in compiled(START).finditer(data):
        start, end = match.span()
        # A list of URLs has no spaces between them.
        while start >= 0:
            user = _USER().match(data, start, end)
            following = data.find(b"://", user.end() if user else start + 3, end)
            if user:
                has_paths = bool(_HAS_PATHS().search(data[max(0, start - 6) : start]))
                yield user.end(), _password_end(data, user.end(), end if following < 0 else following, has_paths)
            start = following


def _password_end(data: bytes, start: int, limit: int, has_paths: bool) -> int:
    """The last `@` that can stand before the host, or `start` if the URL has no password."""
    first = data.find(b"@", start, limit)
    if first < 0:
        return start
    has_port = _PORT().match(data, start, first) and data.find(b"/", start, first) > 0
    if has_port and (has_paths or _PAST_THE_PATH().search(data, start, first)):
        return start
    slash = data.find(b"/", first, limit)
    end = data.rfind(b"@", first, limit if slash < 0 else slash)
    if slash < 0:
        return end
    beyond = _PAST_THE_PATH().search(data, slash, limit)
    last = data.rfind(b"@", slash, beyond.start() if beyond else limit)
    return last if last > 0 and (not has_paths or _is_host(data, end, last)) else end


def _is_host(data: bytes, first: int, last: int) -> bool:
    """Whether what follows the `@` at `last` may be the host, although what follows the one at `first` may be too."""
    after = data[last + 1 : last + _NEAR].split(None, 1)
    host = after[0].rstrip(b"\"'") if after else b""
    if _SURE_HOST().match(host):
        return True
    if data[last - 1 : last] == b"/" or not _HOST().match(host):
        return False
    return b"/" in host or not _SURE_HOST().match(data, first + 1, first + _NEAR)
