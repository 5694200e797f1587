"""The pool of connections, which accepts the certificates that kubectl accepts."""

import socket
import ssl
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import aiohttp
from aiohttp.abc import AbstractResolver, ResolveResult
from kubernetes.client.rest import should_bypass_proxies
from kubernetes.utils.keepalive import tcp_keepalive_socket_options

from bot.cluster.client import event_loop

_IDLE_SECONDS = 2
_TLS_RECORD = 1 << 14
_LONGEST_HEADER = 1 << 16
_TLS_CONTEXTS: WeakValueDictionary[object, ssl.SSLContext] = WeakValueDictionary()


class Transport(NamedTuple):
    """How a server is reached. A connection is reused only for the same transport."""

    tls: ssl.SSLContext | None
    server_name: str | None
    proxy: str | None

    @classmethod
    def of(cls, settings: Any) -> "Transport":
        """`settings` is a Configuration of the `kubernetes` package. Raises OSError for a certificate's file."""
        direct = not settings.proxy or should_bypass_proxies(settings.host, settings.no_proxy or "")
        proxy = None if direct else settings.proxy
        if not settings.host.lower().startswith("https:"):
            return cls(None, None, proxy)
        files = settings.ssl_ca_cert, settings.cert_file, settings.key_file
        # A certificate may be renewed in place, and the system's authorities take a megabyte in each context.
        key = settings.verify_ssl, *(hash(Path(file).read_bytes()) if file else None for file in files)
        tls = _TLS_CONTEXTS[key] = _TLS_CONTEXTS.get(key) or _tls_context(settings)
        return cls(tls, settings.tls_server_name or None, proxy)


class _TlsConnection(ssl.SSLObject):
    def read(self, len: int = 1024, buffer: Any = None) -> bytes:
        """The loop asks for 256 kB and gets one record at most. A block of that size is mapped anew for each read."""
        return super().read(min(len, _TLS_RECORD), buffer)

    def getpeercert(self, binary_form: bool = False) -> Any:
        """OpenSSL has checked it by now. The loop would decode it and keep that copy, for thousands of connections."""
        return super().getpeercert(True) if binary_form else None


class _Resolver(AbstractResolver):
    """The loop's own resolver has a few threads, which the names of dead clusters could all keep waiting."""

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        found = await event_loop.in_thread(partial(socket.getaddrinfo, host, port, family, socket.SOCK_STREAM))
        return [
            ResolveResult(hostname=host, host=str(address[0]), port=port, family=kind, proto=proto, flags=0)
            for kind, _, proto, _, address in found
        ]

    async def close(self) -> None:
        """It holds nothing."""


@cache
def pool(*, watches: bool) -> aiohttp.ClientSession:
    """Only the event loop's thread may call.

    Watches have connections of their own. One that has carried a list would keep buffers of that size for good.
    """
    session = aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(
            limit=0, keepalive_timeout=_IDLE_SECONDS, resolver=_Resolver(), socket_factory=_socket
        ),
        cookie_jar=aiohttp.DummyCookieJar(),
        headers={"User-Agent": "stepwatch", "Accept-Encoding": "identity"},
        max_field_size=_LONGEST_HEADER,
    )
    event_loop.at_exit(session.close)
    return session


def _socket(address: aiohttp.AddrInfoType) -> socket.socket:
    made = socket.socket(*address[:3])
    for option in tcp_keepalive_socket_options():
        made.setsockopt(*option)
    return made


def _tls_context(settings: Any) -> ssl.SSLContext:
    # From 3.13 the default context demands key identifiers, which the authorities of older EKS clusters lack. This
    # one checks the chain and the name.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.sslobject_class = _TlsConnection
    context.hostname_checks_common_name = False
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    if not settings.verify_ssl:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    elif settings.ssl_ca_cert:
        context.load_verify_locations(settings.ssl_ca_cert)
    else:
        context.load_default_certs()
    if settings.cert_file:
        context.load_cert_chain(settings.cert_file, settings.key_file, password="")  # It would ask the terminal.
    return context
