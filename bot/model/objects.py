"""Objects of the kinds that are not watched, such as custom resources. They are fetched one by one, on demand."""

from enum import StrEnum

from bot.model.base import NO_LABELS, Condition, Labels, ObjectRef, Record, Value, group_of


class ApiObject(Record, frozen=True):
    """What can be read of an object without knowing its kind. Of a Secret, only the metadata is ever kept."""

    api_version: str = ""
    kind: str = ""
    labels: Labels = NO_LABELS
    annotations: Labels = NO_LABELS  # only stepwatch's own, without their prefix
    argocd_annotations: Labels = NO_LABELS  # those of Argo CD and Helm, under their whole keys
    finalizers: tuple[str, ...] = ()
    generation: int = 0
    conditions: tuple[Condition, ...] = ()
    fields: Labels = NO_LABELS
    """Single values as text, by paths like "status.traffic.0.percent". `decode/_objects.py` lists those kept."""

    @property
    def ref(self) -> ObjectRef:
        return ObjectRef(group_of(self.api_version), self.kind, self.namespace, self.name)

    @property
    def observed_generation(self) -> int | None:
        """The newest generation that its status or a condition describes. None if its controller does not say."""
        stated = self.fields.get("status.observedGeneration", "")
        if stated.removeprefix("-").isdecimal() and len(stated) < 19:
            return int(stated)
        return max((c.observed_generation for c in self.conditions), default=0) or None

    def items(self, path: str) -> list[dict[str, str]]:
        """The kept fields of each item of a list, such as "status.traffic"."""
        found: dict[str, dict[str, str]] = {}
        for key, value in self.fields.items():
            if key.startswith(f"{path}."):
                index, _, rest = key[len(path) + 1 :].partition(".")
                found.setdefault(index, {})[rest] = value
        return list(found.values())


class Presence(StrEnum):
    FOUND = "found"
    ABSENT = "absent"  # the API server said that the object, or its kind, does not exist
    FORBIDDEN = "forbidden"
    UNREADABLE = "unreadable"  # the request failed, or a snapshot does not hold the object
    PENDING = "pending"  # not fetched yet


class Lookup(Value, frozen=True):
    """What is known of one object."""

    presence: Presence = Presence.PENDING
    object: ApiObject | None = None
    problem: str = ""  # the resource that is forbidden, such as "sites.example.org", or why it is unreadable
    since: float = 0.0  # that of the request which this answers


class ObjectRequest(Value, frozen=True):
    """Asks for one object. The answer is kept under the same `ref`, also if the kind has no namespaces."""

    cluster: str
    ref: ObjectRef
    since: float = 0.0
    """When the object may last have changed. If the known answer has an older `since`, it is fetched at once."""


class TreeNode(Value, frozen=True):
    """An object in Argo CD's resource tree of an app. Of those that are Healthy, none is kept."""

    ref: ObjectRef
    root: ObjectRef  # the app's own resource that it descends from, which may be the object itself
    health: str = ""  # empty for a kind without a health check
    message: str = ""
