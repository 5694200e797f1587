"""An HTTP proxy that wants a password and leads only to the stand-in.

Through a proxy the SDK always speaks TLS on its websocket, so this one ends the TLS for the stand-in.
"""

import base64
import contextlib
import select
import socket
import socketserver
import ssl
import threading
from urllib.parse import urlsplit

import trustme

LOGIN = "bot:hunter2"


class WebProxy(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, slack, ca_file):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://{LOGIN}@127.0.0.1:{self.server_address[1]}"
        self.target = ("127.0.0.1", urlsplit(slack.api_url).port)
        self.passed = []  # each request's method and first part of its path
        self.tunnels_allowed = True
        authority = trustme.CA()
        authority.cert_pem.write_to_path(ca_file)
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert("127.0.0.1").configure_cert(self.tls)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(socketserver.BaseRequestHandler):
    def handle(self):
        client, head = self.request, b""
        while not head.endswith(b"\r\n\r\n") and (byte := client.recv(1)):
            head += byte
        method, address, _ = head.decode().split(" ", 2)
        tunnel = method == "CONNECT"
        if base64.b64encode(LOGIN.encode()) not in head or (tunnel and not self.server.tunnels_allowed):
            client.sendall(b"HTTP/1.1 407 Proxy Authentication Required\r\n\r\n")
            return
        self.server.passed.append(method if tunnel else urlsplit(address).path.split("/")[1])
        with socket.create_connection(self.server.target) as slack, contextlib.suppress(OSError):
            if tunnel:
                client.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n")
                client = self.server.tls.wrap_socket(client, server_side=True)
            else:
                slack.sendall(head)
            with client:
                while chunk := (ready := select.select([client, slack], [], [])[0][0]).recv(1 << 16):
                    (slack if ready is client else client).sendall(chunk)
