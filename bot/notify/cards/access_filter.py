"""The one access filter. Alerts and answers are built from what it returns, so no card asks who will read it."""

import re
from collections.abc import Collection, Iterable, Mapping

from msgspec.structs import replace

from bot.model.names import name_list
from bot.model.release import Release, TenantChange
from bot.model.report import Finding, OtherApp, Progress, Rollout, Tenant
from bot.notify.channel_rules import Permissions
from bot.notify.records import CauseGroup, Incident, Names, Situation, TimelineEntry, Topic


def visible_rollout(rollout: Rollout, permissions: Permissions) -> Rollout | None:
    if not permissions.sees_set(rollout.key):
        return None
    apps: set[str] = set()
    if not permissions.whole_sets:
        if not (tenants := permissions.visible_tenants(rollout.tenants)):
            return None
        apps = {tenant.app for tenant in tenants}
        # A finding about the set is left out too, because it may name any tenant.
        findings = tuple(finding for finding in rollout.findings if finding.app in apps)
        blocked = tuple(app for app in rollout.blocked if app in apps)
        rollout = replace(rollout, tenants=tenants, findings=findings, blocked=blocked)

    def visible(findings: tuple[Finding, ...]) -> tuple[Finding, ...]:
        return () if permissions.versions_only else tuple(_finding(f, permissions, apps) for f in findings)

    tenants = tuple(replace(t, findings=visible(t.findings)) if t.findings else t for t in rollout.tenants)
    return replace(rollout, tenants=tenants, findings=visible(rollout.findings))


def visible_incident(incident: Incident, permissions: Permissions, tenants: Mapping[str, Tenant]) -> Incident | None:
    """`tenants` are the visible ones by key, which only a reader who is limited to some tenants needs."""
    if permissions.whole_fleet and permissions.logs:
        return incident
    if permissions.versions_only or not permissions.sees_set(incident.rollout):
        return None
    if incident.topic is Topic.BLIND and not permissions.whole_fleet:
        return None
    if not permissions.whole_sets:
        return _own_part(incident, tenants)
    situation = incident.situation
    hidden = _hidden(situation.other_apps, permissions)
    situation = replace(
        situation,
        troubles=tuple(replace(group, finding=_finding(group.finding, permissions)) for group in situation.troubles),
        urgent=_without(situation.urgent, hidden),
        facts=tuple(_without(fact, hidden) for fact in situation.facts),
    )
    return replace(
        incident,
        situation=situation,
        status=_without(incident.status, hidden),
        timeline=visible_entries(incident.timeline, permissions, [incident]),
        logs=incident.logs if permissions.logs else (),
    )


def visible_release(release: Release, permissions: Permissions) -> Release | None:
    if not permissions.sees_set(release.rollout):
        return None
    if not permissions.whole_sets and (release := _own_tenants(release, permissions)).set_size == 0:
        return None
    if permissions.versions_only:
        changes = (TenantChange(),) * len(release.changes)
        faults = (Progress.STUCK, Progress.HELD)
        tenants = (replace(t, progress=Progress.WAITING) if t.progress in faults else t for t in release.tenants)
        release = replace(release, tenants=tuple(tenants))
        return replace(release, commits=(), changes=changes, stuck_since=None, stuck_step=None)
    return release


def visible_entries(
    entries: Iterable[TimelineEntry], permissions: Permissions, incidents: Iterable[Incident]
) -> tuple[TimelineEntry, ...]:
    hidden = _hidden((other for incident in incidents for other in incident.situation.other_apps), permissions)
    return tuple(
        replace(entry, text=_without(entry.text, hidden), quote=_without(entry.quote, hidden) * permissions.logs)
        for entry in entries
    )


def _finding(finding: Finding, permissions: Permissions, visible_apps: Collection[str] = ()) -> Finding:
    if not permissions.logs:
        finding = replace(finding, excerpt="", headline="", log=None, log_pending=False)
    if not (hidden := [other for other in _hidden(finding.other_apps, permissions) if other.app not in visible_apps]):
        return finding
    if _without(finding.command, hidden) != finding.command:
        advice = finding.next_step.removesuffix(finding.command).removesuffix(": ")
        finding = replace(finding, command="", next_step=f"{advice} (the command names an app that is not shown here).")
    texts = {name: _without(getattr(finding, name), hidden) for name in ("summary", "next_step", "excerpt", "headline")}
    return replace(finding, other_apps=(), **texts)


def _hidden(others: Iterable[OtherApp], permissions: Permissions) -> list[OtherApp]:
    return [other for other in others if not (permissions.whole_sets and permissions.sees_set(other.rollout))]


def _without(text: str, hidden: Iterable[OtherApp]) -> str:
    for other in hidden:
        text = text.replace(other.text, other.instead).strip()
        # The name alone is left where a text was shortened in the middle of the marked words.
        text = re.sub(rf"(?<![\w-]){re.escape(other.app)}(?![\w-])", "another app", text)
    return text


def _own_tenants(release: Release, permissions: Permissions) -> Release:
    """Other tenants may have versions, images and branches of their own."""
    tenants = permissions.visible_tenants(release.tenants)
    own = {tenant.change: release.change_of(tenant) for tenant in tenants}
    revisions = {revision for change in own.values() for revision in change.revisions}
    for commit in reversed(release.commits):
        if commit.revision in revisions:
            revisions.add(commit.replaces)
    versions = {version for tenant in tenants for version in (tenant.new_version, tenant.served_version)}
    steps = {tenant.step for tenant in tenants}
    return replace(
        release,
        tenants=tenants,
        set_size=len(tenants),
        changes=tuple(own.get(place, TenantChange()) for place in range(len(release.changes))),
        commits=tuple(commit for commit in release.commits if commit.revision in revisions),
        versions=tuple(version for version in release.versions if version in versions),
        steps=tuple(times for times in release.steps if times.step in steps),
    )


def _own_part(incident: Incident, tenants: Mapping[str, Tenant]) -> Incident | None:
    """An incident's sentences may name any tenant of the set, so it is rebuilt from the visible tenants."""
    apps = tuple(app for app in dict.fromkeys((*incident.apps, *incident.unproven)) if app in tenants)
    if not apps:
        return None
    was, first = incident.situation, tenants[apps[0]]
    title = f"{name_list([tenants[app].name for app in apps], 3)} in {incident.name}"
    findings = first.findings[:1] if incident.open else ()
    troubles = tuple(CauseGroup(finding, Names((first.name,), 1)) for finding in findings)
    return Incident(
        incident.id,
        incident.topic,
        incident.rollout,
        incident.name,
        incident.opened,
        incident.phase,
        Situation(title=title, step=was.step, since=was.since, at_least=was.at_least, troubles=troubles),
        closed=incident.closed,
        apps=apps,
        ack=incident.ack,
    )
