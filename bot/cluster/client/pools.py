"""Connection pools that accept the certificates that kubectl accepts."""

import ssl
from typing import Any

import urllib3
from kubernetes.client.rest import RESTClientObject
from urllib3.connection import HTTPSConnection
from urllib3.util import create_urllib3_context, resolve_cert_reqs


class _Connection(HTTPSConnection):
    def connect(self) -> None:
        if self.ca_certs:
            # From 3.13 Python demands key identifiers, which the authorities of older EKS clusters lack. The chain
            # and the name are still checked. No context is shared, as each connection loads its files into it.
            self.ssl_context = create_urllib3_context(cert_reqs=resolve_cert_reqs(self.cert_reqs))
            self.ssl_context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        super().connect()


class _Pool(urllib3.HTTPSConnectionPool):
    ConnectionCls = _Connection


def open_pool(settings: Any) -> urllib3.PoolManager:
    """`settings` is a Configuration of the `kubernetes` package."""
    if not settings.verify_ssl:
        # The user has asked for this, and would otherwise be warned of it with every request.
        urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
    pool: urllib3.PoolManager = RESTClientObject(settings).pool_manager
    if pool.pool_classes_by_scheme["https"] is urllib3.HTTPSConnectionPool:  # A SOCKS proxy brings its own.
        pool.pool_classes_by_scheme = {**pool.pool_classes_by_scheme, "https": _Pool}
    return pool
