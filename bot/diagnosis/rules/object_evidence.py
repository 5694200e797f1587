"""What findings say of an object of any kind: its own words, or why it cannot be read."""

from bot.diagnosis.context import RuleContext
from bot.diagnosis.kubernetes import object_status
from bot.diagnosis.kubernetes.object_status import Readiness
from bot.diagnosis.kubernetes.owners import is_owner
from bot.model.base import ObjectRef
from bot.model.objects import ApiObject, Lookup, Presence

NO_ACCESS = Lookup(Presence.UNREADABLE, problem="it has no access to that cluster")

_DEEPEST = 4


def lines(context: RuleContext, ref: ObjectRef, obj: ApiObject | None) -> list[str]:
    """Returns the object's conditions and status, then its events, then the problems of the objects that it owns."""
    if obj is None:
        return events(context, ref)
    status = object_status.read(obj)
    # That an object is still ready says nothing about why its deletion does not end.
    own = status.lines[:5] if obj.deleted is None or status.readiness is not Readiness.READY else []
    return [*own, *events(context, ref, obj.uid), *_of_dependents(context, ref, obj)[:3]]


def events(context: RuleContext, ref: ObjectRef, uid: str = "") -> list[str]:
    """Returns the newest warnings. Without any, a normal event often says what the controller waits for."""
    own = context.events_about(ref.namespace, ref.kind, ref.name, uid)
    chosen = [event for event in own if event.type == "Warning"][:3] or own[:2]
    return [f"Event {event.reason}: {event.message}" for event in chosen]


def unread(ref: ObjectRef, lookup: Lookup) -> str:
    """Returns a sentence on why the object's own words are missing, or nothing if they are not."""
    return {
        Presence.FORBIDDEN: f"stepwatch lacks the right to get {lookup.problem}, so it cannot say why.",
        Presence.UNREADABLE: f"stepwatch cannot read {ref.title}: {lookup.problem}.",
        Presence.ABSENT: f"{ref.title} does not exist in the cluster.",
    }.get(lookup.presence, "")


def grant(ref: ObjectRef, lookup: Lookup) -> str:
    """Returns a sentence on how to grant a missing right, with a space in front."""
    if lookup.presence is not Presence.FORBIDDEN:
        return ""
    how = f"add {ref.group} to rbac.readGroups" if ref.group else f"grant it get on {lookup.problem}"
    return f" To let stepwatch quote it, {how}."


def describe_command(context: RuleContext, ref: ObjectRef) -> str:
    """The group tells kinds of one name apart, and kubectl ignores the namespace of a kind that has none."""
    kind = f"{ref.kind.lower()}.{ref.group}" if ref.group else ref.kind.lower()
    return context.kubectl(ref.namespace, "describe", f"{kind}/{ref.name}")


def _of_dependents(context: RuleContext, ref: ObjectRef, obj: ApiObject, depth: int = 1) -> list[str]:
    """The deepest come first, because a Certificate only repeats that it waits while its Challenge says why."""
    found = []
    for lookup in context.world.objects(context.cluster, ref.namespace).lookups.values() if depth <= _DEEPEST else ():
        if (child := lookup.object) and is_owner(ref, obj.uid, child):
            status = object_status.read(child)
            found += _of_dependents(context, child.ref, child, depth + 1)
            if status.shows_problem:
                found.append(f"{child.ref.title}: {'; '.join(status.lines[:2])}")
    return found
