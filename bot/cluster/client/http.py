"""Requests that end in time, and failures that name their cause in a few words."""

import json
import socket
import time
from collections.abc import Iterator, Mapping
from typing import cast
from urllib.parse import urlencode

import urllib3
from urllib3 import exceptions
from urllib3.util import wait_for_read

from bot.text.redaction import Redactor

Query = Mapping[str, str | int | list[str]]

_LONGEST_REASON = 300


class RequestError(Exception):
    """`status` is 0 when no answer came."""

    def __init__(
        self, reason: str, status: int = 0, *, dropped: bool = False, retry_after: float = 0, lasting: bool = False
    ) -> None:
        super().__init__(" ".join(reason.split()))
        self.status = status
        self.dropped = dropped  # An open connection was cut, so a new one may work.
        self.retry_after = retry_after
        self.may_pass = not lasting and (status in (0, 408, 429) or status >= 500)  # with no setting changed

    def redacted(self, redactor: Redactor) -> str:
        """The reason as it may be shown."""
        return redactor.clean(str(self))[:_LONGEST_REASON].rstrip(". ")


class HttpReply:
    """An answer whose body is yet to be read. Leaving it frees the connection."""

    def __init__(self, response: urllib3.BaseHTTPResponse) -> None:
        self._response = response
        self.status = response.status
        self.headers = response.headers

    def __enter__(self) -> "HttpReply":
        return self

    def __exit__(self, *_: object) -> None:
        self._response.close()
        self._response.release_conn()

    @property
    def drained(self) -> bool:
        """Nothing waits in the socket, though some of what was read from it may not have been handed out."""
        try:
            return not wait_for_read(cast(socket.socket, self._response), timeout=0)  # It needs only `fileno`.
        except (OSError, ValueError, AttributeError):
            return False  # It is closed, as the next read will say.

    def chunks(self, seconds: float = float("inf"), *, bulk: bool = False) -> Iterator[bytes]:
        """The body as it arrives. A socket's timeout alone would let a slow body take for ever.

        `bulk` waits for large pieces, which halves the cost of a list that the API server sends a kilobyte at a time.
        """
        deadline = time.monotonic() + seconds
        read = self._response.read if bulk else self._response.read1
        try:
            while chunk := read(1 << 16):
                yield chunk
                if time.monotonic() > deadline:
                    raise RequestError(f"the answer took more than {seconds:g} s")
        except (exceptions.HTTPError, OSError) as error:
            raise _failure(error) from None

    def lines(self, longest: int, seconds: float = float("inf")) -> Iterator[bytes]:
        parts: list[bytes] = []
        size = 0
        for chunk in self.chunks(seconds):
            *ends, rest = chunk.split(b"\n")
            for end in ends:
                yield b"".join([*parts, end])
                parts, size = [], 0
            parts.append(rest)
            if (size := size + len(rest)) > longest:
                raise RequestError(f"one object is larger than the limit of {longest:,} bytes")

    def read(self, most: int, seconds: float) -> bytes:
        body = bytearray()
        for chunk in self.chunks(seconds):
            body += chunk
            if len(body) > most:
                raise RequestError(f"the answer is larger than the limit of {most:,} bytes")
        return bytes(body)

    def interrupt(self) -> None:
        """From another thread: ends a read that waits."""
        try:
            self._response.shutdown()
        except (OSError, ValueError, RuntimeError):
            return  # It has ended by itself.


def get(
    pool: urllib3.PoolManager, url: str, query: Query, headers: Mapping[str, str], timeout: urllib3.Timeout
) -> HttpReply:
    """Raises RequestError for any status but 2xx. A redirect is never followed, since it would take the token along."""
    url += f"?{urlencode(query, doseq=True)}" if query else ""
    try:
        response = pool.request(
            "GET", url, headers=headers, timeout=timeout, retries=False, redirect=False, preload_content=False
        )
    except (exceptions.HTTPError, OSError) as error:
        raise _failure(error) from None
    except ValueError:  # Its text would quote the header.
        raise RequestError("the token holds characters that no token has", lasting=True) from None
    reply = HttpReply(response)
    if 200 <= reply.status < 300:
        return reply
    with reply:
        after = reply.headers.get("Retry-After", "")
        raise RequestError(_refusal(reply), reply.status, retry_after=int(after[:3]) if after.isdecimal() else 0)


def _refusal(reply: HttpReply) -> str:
    try:
        body = json.loads(reply.read(1 << 16, seconds=2))
        message = (body["error"] if isinstance(body.get("error"), dict) else body)["message"]
    except (RequestError, ValueError, KeyError, AttributeError, RecursionError):
        message = ""
    return str(message) or f"HTTP {reply.status}"


def _failure(error: Exception) -> RequestError:
    if isinstance(error, exceptions.NameResolutionError):
        return RequestError("its name does not resolve")
    if isinstance(error, exceptions.NewConnectionError):
        return RequestError(str(getattr(error.__cause__, "strerror", None) or "no connection").lower())
    if isinstance(error, exceptions.TimeoutError | TimeoutError):
        return RequestError("it did not answer in time")
    if isinstance(error, exceptions.ProxyError):
        return RequestError("the proxy in between failed")
    if isinstance(error, exceptions.SSLError):
        cause = error.args[0] if error.args else error
        detail = getattr(cause, "verify_message", None) or getattr(cause, "reason", None) or cause
        dropped = "EOF" in str(cause)
        lasting = not dropped and "INTERNAL_ERROR" not in str(cause)
        return RequestError(f"TLS failed: {detail}", dropped=dropped, lasting=lasting)
    if isinstance(error, exceptions.LocationValueError):
        return RequestError("its address is not a valid URL", lasting=True)
    return RequestError("the connection was cut", dropped=True)
