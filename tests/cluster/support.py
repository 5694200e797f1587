"""Objects, a scripted HTTP server, and a way to run a fleet, for the tests of this folder."""

import contextlib
import copy
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from bot.cluster.fleet import Fleet
from bot.cluster.options import FleetOptions
from bot.cluster.scope import Scope
from bot.cluster.snapshot import Snapshot
from bot.text.redaction import Redactor
from tests.lab.waiting import wait_until

SNAPSHOTS = Path(__file__).parents[1] / "fixtures" / "snapshots"
RECORDED = sorted(path for path in SNAPSHOTS.iterdir() if path.is_dir())
LOCAL = "https://kubernetes.default.svc"
ARGO = "argoproj.io/v1alpha1"


def objects(name):
    return json.loads((SNAPSHOTS / name / "objects.json").read_text())["items"]


def opened(path, scope=None):
    snapshot = Snapshot(path, scope or Scope(), Redactor())
    snapshot.start()
    return snapshot


def contents(world):
    """All records and events, in a form that compares."""
    collections = ("workloads", "replica_sets", "jobs", "pods", "services", "slices", "analysis_runs", "events")
    spaces = {
        place: [getattr(objects, collection) for collection in collections]
        for place, objects in world.namespaces.items()
    }
    return world.sets, world.apps, world.projects, {place: found for place, found in spaces.items() if any(found)}


def app_set(name, *, labels=None, annotations=None, **spec):
    metadata = {"name": name, "labels": labels or {}, "annotations": annotations or {}}
    return {"apiVersion": ARGO, "kind": "ApplicationSet", "metadata": metadata, "spec": spec}


def app(name, namespace, *, owner="", destination=None, **metadata):
    if owner:
        reference = {"apiVersion": ARGO, "kind": "ApplicationSet", "name": owner, "uid": "1", "controller": True}
        metadata["ownerReferences"] = [reference]
    spec = {"project": "default", "destination": {"namespace": namespace, **(destination or {"server": LOCAL})}}
    return {"apiVersion": ARGO, "kind": "Application", "metadata": {"name": name, **metadata}, "spec": spec}


def watched_app(name, namespace, destination=None):
    return app(name, namespace, destination=destination, annotations={"stepwatch.io/watch": "true"})


def pod(name, **metadata):
    spec = {"containers": [{"name": "web", "image": "registry.example.org/site:1.0.0"}]}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, **metadata}, "spec": spec}


@contextlib.contextmanager
def running(kubeconfig, *, on_log=None, **options):
    fleet = Fleet(FleetOptions(kubeconfig=str(kubeconfig), **options), Redactor(), on_log)
    try:
        fleet.start()
        until(fleet, lambda: fleet.ready)
        yield fleet
    finally:
        fleet.close()


def until(fleet, condition, timeout=60):
    """Pumps on the test's thread, which so owns the world."""

    def pumped():
        fleet.pump(0.02)
        return condition()

    return wait_until(pumped, condition.__qualname__, timeout=timeout, every=0)


class Request(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        url = urlsplit(self.path)
        self.route, self.query = url.path, dict(parse_qsl(url.query))
        self.server.requests.append(copy.copy(self))  # One handler serves all requests of a connection.
        self.server.paths.append(self.path)
        with contextlib.suppress(OSError):
            self.server.answer(self)

    def reply(self, body, status=200, **headers):
        data = body if isinstance(body, bytes) else (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(data), **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(data)

    def stream(self, chunks):
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for chunk in chunks:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")

    def log_message(self, *_):
        pass


class MockServer(ThreadingHTTPServer):
    """For what a real API server cannot be made to do, and for the pod proxy, which must dial nothing."""

    request_queue_size = 64

    def __init__(self, answer):
        super().__init__(("127.0.0.1", 0), Request)
        self.answer, self.requests, self.paths = answer, [], []
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.ended = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.ended.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """Clients hang up on purpose."""

    def kubeconfig(self, folder, **user):
        return write_config(folder / "kubeconfig", {"mock": self.url}, user)


def write_config(path, servers, user=None, current=None):
    config = {
        "current-context": next(iter(servers)) if current is None else current,
        "clusters": [{"name": f"{name}-cluster", "cluster": {"server": url}} for name, url in servers.items()],
        "users": [{"name": "bot", "user": user or {}}],
        "contexts": [{"name": name, "context": {"cluster": f"{name}-cluster", "user": "bot"}} for name in servers],
    }
    path.write_text(json.dumps(config))
    return path


def quiet_cluster(request, items=()):
    """Answers as a cluster without CRDs whose only objects are these pods, and where nothing happens."""
    if "argoproj.io" in request.route:
        request.reply({}, 404)
    elif "watch" in request.query:
        request.stream(_silence(request))
    else:
        listed = list(items) if request.route.endswith("/pods") else []
        request.reply({"metadata": {"resourceVersion": "1"}, "items": listed})


def _silence(request):
    request.server.ended.wait(int(request.query["timeoutSeconds"]))
    yield from ()
