"""Requests that end in time, and failures that name their cause in a few words."""

import json
import os
import ssl
import time
from collections.abc import AsyncGenerator, Mapping
from typing import Any
from urllib.parse import urlencode

import aiohttp
from yarl import URL

from bot.cluster.client.pools import Transport, pool
from bot.text.redaction import Redactor

Query = Mapping[str, str | int | list[str]]

_LONGEST_REASON = 300


class RequestError(Exception):
    """`status` is 0 when no answer came."""

    def __init__(
        self,
        reason: str,
        status: int = 0,
        *,
        dropped: bool = False,
        retry_after: float = 0,
        lasting: bool = False,
        unconnected: bool = False,
    ) -> None:
        super().__init__(" ".join(reason.split()))
        self.status = status
        self.dropped = dropped  # An open connection was cut, so a new one may work.
        self.unconnected = unconnected  # No connection was made, so any other request would have failed too.
        self.retry_after = retry_after
        self.may_pass = not lasting and (status in (0, 408, 429) or status >= 500)  # with no setting changed

    def redacted(self, redactor: Redactor) -> str:
        """The reason as it may be shown."""
        return redactor.clean(str(self))[:_LONGEST_REASON].rstrip(". ")


class HttpReply:
    """An answer whose body is yet to be read. It belongs to the event loop, and leaving it frees the connection."""

    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self._response = response
        self.status = response.status
        self.headers = response.headers

    def __enter__(self) -> "HttpReply":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """A read that waits ends with RequestError."""
        self._response.close()

    async def chunks(self, seconds: float = float("inf")) -> AsyncGenerator[bytes]:
        """The body as it arrives. A socket's timeout alone would let a slow body take for ever."""
        deadline = time.monotonic() + seconds
        try:
            while chunk := await self._response.content.readany():
                yield chunk
                if time.monotonic() > deadline:
                    raise RequestError(f"the answer took more than {seconds:g} s")
                del chunk  # Thousands of watches may wait here.
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError) as error:
            raise _failure(error) from None

    async def lines(self, longest: int, seconds: float = float("inf")) -> AsyncGenerator[list[bytes]]:
        """The lines that have arrived together, without empty ones."""
        pending = bytearray()
        async for chunk in self.chunks(seconds):
            pending += chunk
            if b"\n" in chunk:
                whole = pending.rindex(b"\n")
                lines, pending = list(filter(bytes.strip, bytes(pending[:whole]).split(b"\n"))), pending[whole + 1 :]
                yield lines
            if len(pending) > longest:
                raise RequestError(f"one object is larger than the limit of {longest:,} bytes")
            del chunk

    async def read(self, most: int, seconds: float) -> bytes:
        body = bytearray()
        async for chunk in self.chunks(seconds):
            body += chunk
            if len(body) > most:
                raise RequestError(f"the answer is larger than the limit of {most:,} bytes")
        return bytes(body)


def transport_of(settings: Any) -> Transport:
    """`settings` is a Configuration of the `kubernetes` package. It reads files, and raises RequestError."""
    try:
        transport = Transport.of(settings)
    except OSError as error:
        raise RequestError(f"TLS failed: {_tls_detail(error)}", lasting=True) from None
    except ValueError:
        raise RequestError("its address is not a valid URL", lasting=True) from None
    if transport.proxy and not transport.proxy.lower().startswith(("http://", "https://")):
        raise RequestError("its proxy cannot be used; give an http:// or https:// one", 401)
    return transport


async def get(
    transport: Transport, url: str, query: Query, headers: list[tuple[str, str]], timeout: float, wait: float = 0
) -> HttpReply:
    """Raises RequestError for any status but 2xx. A redirect is never followed, since it would take the token along.

    `wait` is how long the server may stay silent once it is connected, if not `timeout`.
    """
    try:
        address = URL(url + (f"?{urlencode(query, doseq=True)}" if query else ""), encoded=True).with_user(None)
    except ValueError:
        raise RequestError("its address is not a valid URL", lasting=True) from None
    try:
        response = await pool(watches="watch" in query).get(
            address,
            headers=headers,
            ssl=transport.tls or True,
            server_hostname=transport.server_name,
            proxy=transport.proxy,
            timeout=aiohttp.ClientTimeout(connect=timeout, sock_read=wait or timeout),
            allow_redirects=False,
        )
    except (aiohttp.ClientError, OSError) as error:
        raise _failure(error) from None
    except ValueError:  # Its text would quote the header.
        raise RequestError("the token holds characters that no token has", lasting=True) from None
    reply = HttpReply(response)
    if 200 <= reply.status < 300:
        return reply
    with reply:
        after = reply.headers.get("Retry-After", "")
        raise RequestError(await _refusal(reply), reply.status, retry_after=int(after[:3]) if after.isdecimal() else 0)


async def _refusal(reply: HttpReply) -> str:
    try:
        body = json.loads(await reply.read(1 << 16, seconds=2))
        message = (body["error"] if isinstance(body.get("error"), dict) else body)["message"]
    except (RequestError, ValueError, KeyError, AttributeError, RecursionError):
        message = ""
    return str(message) or f"HTTP {reply.status}"


def _failure(error: Exception) -> RequestError:
    if isinstance(error, aiohttp.ClientProxyConnectionError | aiohttp.ClientHttpProxyError):
        return RequestError("the proxy in between failed", unconnected=True)
    if isinstance(error, aiohttp.ClientConnectorDNSError):
        return RequestError("its name does not resolve", unconnected=True)
    if isinstance(error, TimeoutError):
        return RequestError("it did not answer in time", unconnected=isinstance(error, aiohttp.ConnectionTimeoutError))
    if isinstance(error, aiohttp.InvalidURL | aiohttp.NonHttpUrlClientError):
        return RequestError("its address is not a valid URL", lasting=True)
    if isinstance(cause := error.__cause__, ssl.SSLError):
        dropped = "EOF" in str(cause)
        lasting = not dropped and "INTERNAL_ERROR" not in str(cause)
        return RequestError(f"TLS failed: {_tls_detail(cause)}", dropped=dropped, lasting=lasting)
    if isinstance(error, aiohttp.ClientConnectorError) and not isinstance(cause, ConnectionResetError):
        return RequestError(os.strerror(error.errno).lower() if error.errno else "no connection", unconnected=True)
    return RequestError("the connection was cut", dropped=True)


def _tls_detail(error: OSError) -> object:
    return getattr(error, "verify_message", None) or getattr(error, "reason", None) or error.strerror
