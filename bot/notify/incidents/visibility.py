"""Opens an incident when the bot cannot read a cluster, because its silence would suggest that all is well."""

from collections.abc import Sequence

from msgspec.structs import replace

from bot.model.base import HUB
from bot.model.names import name_list
from bot.model.report import BlindSpot, Rollout, Severity, Visibility
from bot.model.world import Coverage
from bot.notify import routing, wording
from bot.notify.incidents import lifecycle, situation
from bot.notify.incidents.lifecycle import transition
from bot.notify.pending_changes import PendingChanges
from bot.notify.records import Phase, Situation, Topic

# Each has its own incident, so that a lasting lack of permission cannot hide an outage of the same cluster.
_UNREACHABLE, _OVER_LIMIT = "Unreachable", "Outgrown"
_KINDS_OF_LOSS = {Coverage.STALE: _UNREACHABLE, Coverage.UNLISTED: _UNREACHABLE, Coverage.FORBIDDEN: "Forbidden"}
_BRIEF_OUTAGE = 30


def follow(changes: PendingChanges) -> None:
    places: dict[str, list[BlindSpot]] = {}
    for spot in changes.report.blind_spots:
        if loss := _OVER_LIMIT if spot.outgrown else _KINDS_OF_LOSS.get(spot.coverage):
            places.setdefault(f"{loss}//{spot.cluster}", []).append(spot)
    for key, spots in places.items():
        _update(changes, key, spots)
    if not changes.report.sets_visible:
        return
    # A cluster that does not answer cannot show that a permission was granted, or that a kind fits again.
    silent = {key.partition("//")[2] for key in places if key.startswith(_UNREACHABLE)}
    watched = changes.report.clusters
    for incident in list(changes.incidents.values()):
        cluster = incident.rollout.partition("//")[2]
        if incident.topic is not Topic.BLIND or incident.rollout in places or cluster in silent:
            continue
        phase = Phase.RESOLVED
        text = f"stepwatch is no longer blind to {incident.name}, after {wording.took(incident, changes.now)}."
        if watched is not None and cluster not in watched:
            phase, text = Phase.DELETED, f"stepwatch no longer watches {incident.name}. No recovery was seen."
        if incident.open:
            changes.put(transition(changes, incident, phase, text))
        elif lifecycle.is_quiet(incident):
            lifecycle.end_quiet(changes, incident, text)


def just_lost(changes: PendingChanges, rollout: Rollout) -> bool:
    """Whether contact with its tenants was lost only seconds ago. That usually passes, and is not worth two edits."""
    known = dict.fromkeys(key for incident in changes.of(rollout.key) if incident.open for key in incident.unproven)
    tenants = situation.pick(rollout, list(known))
    if not tenants or (changes.report.sets_visible and all(tenant.sight is not Visibility.STALE for tenant in tenants)):
        return False
    fault = changes.current(rollout.key, Topic.FAULT)
    apps = {tenant.app for tenant in situation.pick(rollout, fault.unproven if fault else ())}
    if any(finding.severity is Severity.FAULT and finding.app not in apps for finding in rollout.findings):
        return False
    clusters = {HUB, *(tenant.cluster for tenant in tenants)}
    lost = (changes.current(f"{_UNREACHABLE}//{cluster}", Topic.BLIND) for cluster in clusters)
    return any(incident and not changes.reached(incident.opened + _BRIEF_OUTAGE) for incident in lost)


def _update(changes: PendingChanges, key: str, spots: Sequence[BlindSpot]) -> None:
    name = "the hub cluster" if spots[0].cluster == HUB else f"cluster {spots[0].cluster}"
    seen = _describe(name, spots, whole=spots[0].cluster == HUB and not changes.report.sets_visible)
    lost = any(spot.coverage is Coverage.STALE for spot in spots)
    incident = lifecycle.latest(changes, key, Topic.BLIND) or replace(
        changes.create(Topic.BLIND, key, name, seen, inherited=False),
        tell_at=changes.now + changes.options.blind_after,
        audiences=(routing.default_recipients(changes.options),),
    )
    if lifecycle.is_quiet(incident):
        return
    incident = transition(changes, incident, Phase.ACTIVE, seen.facts[0])
    # What was never seen may be out of reach on purpose, so only what was lost is worth reminders.
    urgent_since = incident.urgent_since or (changes.now if lost or not changes.report.sets_visible else None)
    changes.put(replace(incident, situation=replace(seen, since=incident.situation.since), urgent_since=urgent_since))


def _describe(name: str, spots: Sequence[BlindSpot], *, whole: bool) -> Situation:
    kinds = name_list([f"{kind}s" for kind in sorted({spot.kind for spot in spots})], 4)
    namespaces = sorted({spot.namespace for spot in spots})
    where = "" if "" in namespaces else f" in {name_list(namespaces, 3)}"
    if spots[0].coverage is Coverage.FORBIDDEN:
        title, fact = f"stepwatch may not see all of {name}", f"It is forbidden to read {kinds}{where}."
        advice = "Run stepwatch doctor, which names the missing permissions."
    elif spots[0].outgrown:
        title, fact = f"stepwatch cannot hold all of {name}", f"It gets no fresh data on {kinds}{where}."
        advice = "Raise the limit that its log names, or split the fleet across installs."
    else:
        title, fact = f"stepwatch is blind to {name}", f"It gets no fresh data on {kinds}{where}."
        advice = "Check that the API server answers and the credentials are valid; stepwatch doctor tests both."
    reach = "No rollout can be judged" if whole else "A failure there may be missed or told without its cause"
    facts = (fact, f"{reach}, and nothing resolves on stale data.")
    return Situation(title=title, facts=facts, advice=advice)
