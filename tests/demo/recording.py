"""A recorded cluster in memory, which a test may edit before `Replay` serves it."""

import copy
import json
import uuid
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

from bot.model.base import ANNOTATION_PREFIX

FIXTURES = Path(__file__).parents[1] / "fixtures"
DEEPLY_NESTED = "<deeply nested>"
"""As a value in an object, this is served and saved as lists inside lists, deeper than any Python can parse."""


def to_json(document: object) -> bytes:
    return json.dumps(document).replace(f'"{DEEPLY_NESTED}"', "[" * 200_000 + "]" * 200_000).encode()


class Recording:
    """`snapshot` is a folder, or the name of one in tests/fixtures/snapshots or tests/fixtures/faults."""

    def __init__(self, snapshot: str | Path) -> None:
        folder = snapshot if isinstance(snapshot, Path) else next(FIXTURES.glob(f"*/{snapshot}/objects.json")).parent
        self.taken = datetime.fromisoformat((folder / "taken-at").read_text().strip()).timestamp()
        self.objects: list[dict] = json.loads((folder / "objects.json").read_text())["items"]
        # The keys are namespace/pod/container.log and namespace/pod/container.previous.log.
        self.logs = {log.relative_to(folder / "logs").as_posix(): log.read_bytes() for log in folder.glob("logs/*/*/*")}
        self.pod_pages: dict[str, bytes] = {}  # what every pod answers, by "8080/proxy/version"

    def all(self, kind: str, name: str = "", namespace: str = "") -> list[dict]:
        """The objects themselves, so a change to one is a change to the recording."""
        return [
            obj
            for obj in self.objects
            if obj["kind"] == kind
            and name in ("", obj["metadata"]["name"])
            and namespace in ("", obj["metadata"].get("namespace"))
        ]

    def one(self, kind: str, name: str = "", namespace: str = "") -> dict:
        (found,) = self.all(kind, name, namespace)
        return found

    def annotate(self, kind: str, name: str = "", namespace: str = "", **annotations: str) -> Self:
        """`tenant_channel="#b"` sets stepwatch.io/tenant-channel."""
        own = {ANNOTATION_PREFIX + key.replace("_", "-"): value for key, value in annotations.items()}
        self.one(kind, name, namespace)["metadata"].setdefault("annotations", {}).update(own)
        return self

    def add_copy(self, obj: dict, **metadata: object) -> dict:
        """Adds a copy with a UID of its own, and returns it."""
        added = copy.deepcopy(obj)
        added["metadata"] |= {"uid": str(uuid.uuid4()), **metadata}
        self.objects.append(added)
        return added

    def remove(self, kind: str, name: str = "", namespace: str = "") -> Self:
        unwanted = self.all(kind, name, namespace)
        self.objects = [obj for obj in self.objects if obj not in unwanted]
        return self

    def renamed(self, old: str, new: str) -> Self:
        """Replaces the text in every object and in the logs' names. The objects get UIDs of their own."""
        text = json.dumps(self.objects).replace(old, new)
        for obj in self.objects:
            text = text.replace(
                obj["metadata"]["uid"], str(uuid.uuid5(uuid.NAMESPACE_OID, obj["metadata"]["uid"] + new))
            )
        self.objects, self.logs = json.loads(text), {key.replace(old, new): log for key, log in self.logs.items()}
        return self

    def beside(self, other: "Recording") -> Self:
        """Adds another recording's sets and tenants."""
        self.objects += [obj for obj in other.objects if obj["kind"] != "AppProject"]
        self.logs, self.taken = self.logs | other.logs, max(self.taken, other.taken)
        return self

    def aged(self, seconds: float) -> Self:
        """Makes everything in it that much older when it is first shown. Argo CD's last look ages too."""
        self.taken += seconds
        return self

    def save(self, folder: Path) -> Path:
        """Writes it as a snapshot, and returns the folder."""
        files = {f"logs/{name}": text for name, text in self.logs.items()}
        files["objects.json"] = to_json({"kind": "List", "items": self.objects})
        files["taken-at"] = datetime.fromtimestamp(self.taken, UTC).isoformat().encode()
        for name, data in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(data)
        return folder
