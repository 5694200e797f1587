"""Reading /metrics, and stand-ins for the parts of a bot whose state cannot be had on demand."""

import contextlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

from prometheus_client.parser import text_string_to_metric_families

from bot.model.report import Report
from bot.service.health.components import Components
from bot.service.health.server import ProbeServer
from bot.service.release_metrics import ReleaseDurations
from tests.lab.processes import LOOPBACK


def samples(text):
    return [sample for family in text_string_to_metric_families(text) for sample in family.samples]


def values(text, name, **labels):
    return [s.value for s in samples(text) if s.name == f"stepwatch_{name}" and labels.items() <= s.labels.items()]


def metric(bot, name, **labels):
    return values(bot.get("/metrics").data.decode(), name, **labels)


def well(incidents=()):
    """A leader with nothing wrong. Tests change its attributes."""
    return Components(
        loop=SimpleNamespace(idle_for=0.5, diagnosis_seconds=1.5, report=Report(at=0)),
        fleet=SimpleNamespace(ages=dict, hub_away=False),
        notifier=SimpleNamespace(
            leader=True,
            failure=None,
            idle_for=0.5,
            outbox_size=0,
            outbox_age=0,
            delivery_problem="",
            release_durations=ReleaseDurations(),
        ),
        repository=SimpleNamespace(away="", incidents=lambda: list(incidents), releases=list),
        slack_connected=lambda: True,
    )


@contextlib.contextmanager
def serving(components):
    server = ProbeServer(LOOPBACK, 0, components)
    server.start()
    try:
        yield f"{LOOPBACK}:{server.port}"
    finally:
        server.stop()


@contextlib.contextmanager
def heartbeat_receiver(status=200):
    """Yields its address, and the path and credentials of each call."""
    calls = []

    class Receiver(BaseHTTPRequestHandler):
        def do_GET(self):
            calls.append((self.path, self.headers["Authorization"]))
            self.send_response(status)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer((LOOPBACK, 0), Receiver) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"{LOOPBACK}:{server.server_port}", calls
        finally:
            server.shutdown()
