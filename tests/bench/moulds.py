"""One recorded object of each kind, from which those of every tenant are cast."""

import json
import re
import time
from pathlib import Path

import msgspec

from tests.lab.api import Api, path_of

SNAPSHOTS = Path(__file__).parents[1] / "fixtures" / "snapshots"

_NAMESPACE = "sites-tenant-b"
_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ")
_WELL, _FAILING = "hook-failed-4-recovered", "hook-failed-2-retrying"
# The snapshot, the kind and the start of the name.
_RECORDED = {
    "set": (_WELL, "ApplicationSet", "sites"),
    "app": (_WELL, "Application", _NAMESPACE),
    "deployment": (_WELL, "Deployment", "web"),
    "replica set": (_WELL, "ReplicaSet", "web-787968d865"),
    "pod": (_WELL, "Pod", "web-"),
    "service": (_WELL, "Service", "web"),
    "slice": (_WELL, "EndpointSlice", "web-"),
    "job": (_WELL, "Job", "setup"),
    "hook pod": (_WELL, "Pod", "setup-"),
    "failed job": (_FAILING, "Job", "setup"),
    "failed pod": (_FAILING, "Pod", "setup-"),
}


def stamp(at: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(at))


class Moulds:
    def __init__(self, cluster: Api) -> None:
        """The recordings have no managedFields, so each object passes through the API server once to get them."""
        cluster.create_namespace(_NAMESPACE)
        self._texts = {}
        for name, (snapshot, kind, prefix) in _RECORDED.items():
            recorded = _find(snapshot, kind, prefix)
            del recorded["metadata"]["resourceVersion"]
            recorded["metadata"]["managedFields"] = _managed_fields(cluster, recorded)
            self._texts[name] = _TIME.sub("@TIME@", json.dumps(recorded)).replace("site:1.1.0", "site:1.1.1")

    def cast(self, name: str, at: float, words: dict[str, str]) -> dict:
        """A copy in which every time is `at`, and each of `words` is replaced in turn."""
        text = self._texts[name].replace("@TIME@", stamp(at))
        for old, new in words.items():
            text = text.replace(old, new)
        return msgspec.json.decode(text)


def _find(snapshot: str, kind: str, prefix: str) -> dict:
    items = json.loads((SNAPSHOTS / snapshot / "objects.json").read_text())["items"]
    ours = (item for item in items if item["kind"] == kind and item["metadata"]["namespace"] in (_NAMESPACE, "argocd"))
    return next(item for item in ours if item["metadata"]["name"].startswith(prefix))


def _managed_fields(cluster: Api, recorded: dict) -> list[dict]:
    """As in a cluster, one manager writes the spec and another the status."""
    kind, name, namespace = recorded["kind"], recorded["metadata"]["name"], recorded["metadata"]["namespace"]
    fresh = json.loads(json.dumps({key: value for key, value in recorded.items() if key != "status"}))
    fresh["metadata"].pop("finalizers", None)
    if kind == "Job":  # Its selector names the recorded UID, which the API server would refuse to generate.
        fresh["spec"]["manualSelector"] = True
    made = cluster.request("POST", f"{path_of(kind, namespace=namespace)}?fieldManager=argocd-controller", fresh)
    if "status" in recorded:
        path = path_of(kind, name, namespace) + ("" if kind == "Application" else "/status")
        change = {"status": recorded["status"]}
        made = cluster.request(
            "PATCH", f"{path}?fieldManager=kube-controller-manager", change, "application/merge-patch+json"
        )
    cluster.request(
        "DELETE", path_of(kind, name, namespace), {"gracePeriodSeconds": 0, "propagationPolicy": "Background"}
    )
    return json.loads(made)["metadata"]["managedFields"]
