"""The files of a snapshot."""

from urllib.parse import quote

from msgspec import Struct, field

from bot.model.base import HUB, Kind, ObjectRef
from bot.model.evidence import Desired, Log, LogRef, ProbeResult
from bot.model.objects import Lookup, TreeNode
from bot.model.world import Coverage

FORMAT = 1
OBJECTS = "objects.json"
TAKEN_AT = "taken-at"
MANIFEST = "stepwatch.json"
CLUSTERS = "clusters"

_LONGEST_FILE_NAME = 230


class Versioned(Struct):
    format: int


class Manifest(Versioned):
    """What stepwatch knew beyond the objects. A snapshot made with kubectl has none."""

    destinations: dict[str, str] = field(default_factory=dict)  # the cluster that each one matched
    coverage: list[tuple[str, Kind, str, Coverage]] = field(default_factory=list)
    logs: list[Log] = field(default_factory=list)  # also of pods that are gone
    answers: list[tuple[str, str, str, ProbeResult]] = field(default_factory=list)  # cluster, namespace, pod
    desired: dict[str, Desired] = field(default_factory=dict)
    trees: dict[str, tuple[TreeNode, ...]] = field(default_factory=dict)
    unsaved: dict[str, int] = field(default_factory=dict)  # by set's key: how many apps there was no room for
    nested: list[str] = field(default_factory=list)  # the keys of apps that are saved only as parts of others
    unread: list[tuple[str, ObjectRef, Lookup]] = field(default_factory=list)  # by cluster: absent, forbidden or failed


def file_name(name: str) -> str:
    """Any name as one harmless part of a path."""
    quoted = quote(name, safe="")
    if len(quoted) > _LONGEST_FILE_NAME:
        from hashlib import sha256  # Here, because it loads OpenSSL, which reading a snapshot otherwise does without.

        return f"{quoted[:200]}-{sha256(quoted.encode()).hexdigest()[:16]}"
    return quoted if quoted.strip(".") else quoted.replace(".", "%2E") or "%"


def cluster_folder(cluster: str) -> str:
    return "" if cluster == HUB else f"{CLUSTERS}/{file_name(cluster)}/"


def log_file(ref: LogRef, *, previous: bool) -> str:
    names = "/".join(file_name(name) for name in (ref.namespace, ref.pod, ref.container))
    return f"{cluster_folder(ref.cluster)}logs/{names}{'.previous' if previous else ''}.log"
