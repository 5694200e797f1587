"""Serves recorded snapshots as a Kubernetes API, for quick tests and for machines that cannot run the lab.

It answers what the bot asks: lists, watches, logs, discovery and single objects. Showing another snapshot sends the
differences as watch events.
"""

import itertools
import json
import re
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple, Self
from urllib.parse import parse_qsl, urlsplit

from bot.cluster.kinds import EVENTS, RESOURCES
from bot.model.base import Kind
from tests.demo.recording import Recording, to_json
from tests.lab.processes import LOOPBACK

_NOT_INSTALLED = (Kind.ROLLOUT, Kind.ANALYSIS_RUN)  # unless the recording has one
_BUILT_IN = {(r.api_version, r.plural): kind.value for kind, r in RESOURCES.items() if kind not in _NOT_INSTALLED}
_BUILT_IN[EVENTS.api_version, EVENTS.plural] = "Event"
_PATH = re.compile(
    r"/apis?/(?P<version>v1|[^/]+/[^/]+)"
    r"(?:(?:/namespaces/(?P<namespace>[\w-]+))?/(?P<plural>\w+)(?:/(?P<name>[\w.-]+)(?P<log>/log)?)?)?"
)
_TIMESTAMP = re.compile(r'(?<=")\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?Z(?=")')


class _Showing(NamedTuple):
    taken: float
    shown: float


class Replay:
    """`gap` is the pause between the groups of changes that lead from one recording to the next."""

    def __init__(self, first: Recording, gap: float = 0.4) -> None:
        self.requests: list[str] = []  # the path and query of each
        self.forbidden: set[str] = set()  # plurals that are answered with 403
        self.unlistable: set[str] = set()  # plurals of which only single objects may be read
        self.page_size: int | None = None  # None gives each list in one page
        self.token_expired: Callable[[str], bool] = lambda plural: False  # asked for each page after a list's first
        self.kinds = dict(_BUILT_IN)  # by API version and plural
        self._gap = gap
        self._changed = threading.Condition()
        self._objects: dict[str, dict] = {}  # by UID
        self._history: list[tuple[str, dict]] = []  # an event's place in it, from 1, is its resourceVersion
        self._logs: dict[str, bytes] = {}
        self._showings: list[_Showing] = []
        self._closed = False
        self._server = ThreadingHTTPServer((LOOPBACK, 0), _Handler, bind_and_activate=False)
        self._server.replay, self._server.request_queue_size = self, 128
        self._scratch = tempfile.TemporaryDirectory(prefix="stepwatch-replay-")
        self.kubeconfig = Path(self._scratch.name) / "kubeconfig"
        self.show(first)

    def __enter__(self) -> Self:
        self._server.server_bind()
        self._server.server_activate()
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "replay",
            "clusters": [{"name": "replay", "cluster": {"server": f"http://{LOOPBACK}:{self._server.server_port}"}}],
            "users": [{"name": "replay", "user": {}}],
            "contexts": [{"name": "replay", "context": {"cluster": "replay", "user": "replay"}}],
        }
        self.kubeconfig.write_text(json.dumps(config))
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        self._server.shutdown()
        self._server.server_close()
        self._scratch.cleanup()

    def show(self, recording: Recording) -> None:
        """Changes the cluster to this recording, which may be the last one with edits."""
        self._showings.append(_Showing(recording.taken, time.time()))
        text = _TIMESTAMP.sub(self._today, json.dumps(recording.objects))
        objects = {obj["metadata"]["uid"]: obj for obj in json.loads(text)}
        self._logs |= recording.logs
        self.pod_pages = dict(recording.pod_pages)
        self.kinds = self.kinds | {(obj["apiVersion"], _plural(obj["kind"])): obj["kind"] for obj in objects.values()}
        changes = [("DELETED", obj) for uid, obj in self._objects.items() if uid not in objects]
        for uid, obj in objects.items():
            if obj != self._objects.get(uid):
                changes.append(("MODIFIED" if uid in self._objects else "ADDED", obj))
        for _, batch in itertools.groupby(sorted(changes, key=_turn), _turn):
            with self._changed:
                for change, obj in batch:
                    self._record(change, obj)
                self._changed.notify_all()
            if len(self._showings) > 1:
                time.sleep(self._gap)

    def listing(self, kind: tuple[str, str], namespace: str | None) -> dict:
        with self._changed:
            items = [obj for obj in self._objects.values() if _matches(obj, kind, namespace)]
            return {"kind": "List", "metadata": {"resourceVersion": str(len(self._history))}, "items": items}

    def events(self, kind: tuple[str, str], namespace: str | None, after: int, seconds: float) -> Iterator[dict]:
        deadline = time.monotonic() + seconds
        while not self._closed and (left := deadline - time.monotonic()) > 0:
            with self._changed:
                self._changed.wait_for(lambda seen=after: self._closed or len(self._history) > seen, left)
                news, after = self._history[after:], len(self._history)
            yield from ({"type": change, "object": obj} for change, obj in news if _matches(obj, kind, namespace))

    def log(self, namespace: str, pod: str, container: str, *, previous: bool) -> bytes:
        return self._logs.get(f"{namespace}/{pod}/{container}{'.previous' * previous}.log", b"")

    def _record(self, change: str, obj: dict) -> None:
        if change == "DELETED":
            del self._objects[obj["metadata"]["uid"]]
        else:
            self._objects[obj["metadata"]["uid"]] = obj
        metadata = obj["metadata"] | {"resourceVersion": str(len(self._history) + 1)}
        self._history.append((change, obj | {"metadata": metadata}))

    def _today(self, recorded: re.Match[str]) -> str:
        """Moves a time to just before its snapshot was shown, and not before the one that came earlier."""
        moment, earliest = datetime.fromisoformat(recorded[0]).timestamp(), 0.0
        for taken, shown in self._showings:
            moved = max(earliest, shown - (taken - moment))
            if moment <= taken:
                break
            earliest = shown
        return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(moved))


def _turn(event: tuple[str, dict]) -> int:
    """Keeps the order of a real rollout, so that no state appears between two snapshots that a cluster never has.

    A hook makes way for the next of its name, new pods come before old ones go, and Argo CD tells of it last.
    """
    change, kind = event[0], event[1]["kind"]
    if (change, kind) == ("DELETED", "Job"):
        return 0
    return {"Application": 4, "ApplicationSet": 5}.get(kind, {"ADDED": 1, "MODIFIED": 2, "DELETED": 3}[change])


def _plural(kind: str) -> str:
    return re.sub(r"(?<![aeiou])ys$", "ies", re.sub(r"ss$", "ses", f"{kind.lower()}s"))


def _matches(obj: dict, kind: tuple[str, str], namespace: str | None) -> bool:
    """`kind` has the API version in front, since Knative has a Service too."""
    return (obj["apiVersion"], obj["kind"]) == kind and namespace in (None, obj["metadata"].get("namespace"))


def _discover(kinds: dict[tuple[str, str], str], path: str) -> dict | None:
    """Answers for a group or for one of its versions. Every kind counts as namespaced."""
    asked = re.sub(r"^/apis?/", "", path)
    if resources := [{"name": plural, "kind": kind} for (version, plural), kind in kinds.items() if version == asked]:
        return {"resources": resources}
    versions = [{"version": version.partition("/")[2]} for version, _ in kinds if version.startswith(f"{asked}/")]
    return {"versions": versions} if versions else None


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def handle(self) -> None:
        try:
            super().handle()
        except ConnectionError:
            return  # The bot has gone.

    def do_GET(self) -> None:
        replay, url = self.server.replay, urlsplit(self.path)
        replay.requests.append(self.path)
        query, route = dict(parse_qsl(url.query)), _PATH.fullmatch(url.path)
        if page := replay.pod_pages.get(url.path.partition(":")[2]):
            self._answer(200, page)
        elif discovered := _discover(replay.kinds, url.path):
            self._answer(200, json.dumps(discovered).encode())
        elif not route or (route["version"], route["plural"]) not in replay.kinds:
            self._refuse(404, "the server could not find the requested resource")
        elif route["plural"] in replay.forbidden or (route["plural"] in replay.unlistable and not route["name"]):
            self._refuse(403, f"{route['plural']} is forbidden")
        else:
            self._serve(replay, route, query)

    def _serve(self, replay: Replay, route: re.Match[str], query: dict[str, str]) -> None:
        kind = route["version"], replay.kinds[route["version"], route["plural"]]
        namespace, name = route["namespace"], route["name"] or query.get("fieldSelector", "").partition("name=")[2]
        if route["log"]:
            previous = query.get("previous") == "true"
            self._answer(200, replay.log(namespace, name, query.get("container", ""), previous=previous))
        elif "watch" in query:
            after, seconds = int(query.get("resourceVersion") or 0), float(query.get("timeoutSeconds", 60))
            self._stream(replay.events(kind, namespace, after, seconds))
        else:
            listing = replay.listing(kind, namespace)
            items = [obj for obj in listing["items"] if name in ("", obj["metadata"]["name"])]
            if route["name"] and not items:
                self._refuse(404, f'{route["plural"]} "{name}" not found')
            elif "continue" in query and replay.token_expired(route["plural"]):
                self._refuse(410, "The provided continue parameter is too old to display a consistent list result.")
            elif route["name"]:
                self._answer(200, to_json(items[0]))
            else:
                start = int(query.get("continue", 0))
                end = start + (replay.page_size or len(items))
                listing["metadata"] |= {"continue": str(end)} if end < len(items) else {}
                self._answer(200, to_json(listing | {"items": items[start:end]}))

    def _refuse(self, status: int, message: str) -> None:
        self._answer(status, json.dumps({"kind": "Status", "code": status, "message": message}).encode())

    def log_message(self, *_: object) -> None:
        """Keeps requests out of the demo's output."""

    def _answer(self, status: int, body: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def _stream(self, events: Iterator[dict]) -> None:
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for event in events:
            line = to_json(event) + b"\n"
            self.wfile.write(b"%x\r\n%b\r\n" % (len(line), line))
        self.wfile.write(b"0\r\n\r\n")
