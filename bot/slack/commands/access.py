"""Who may see what.

`narrow` is the one gate: answers are built from what it returns and from nothing else, so names, suggestions, counts
and files cannot give away what it left out.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from bot.errors import UserError
from bot.model.report import Finding, Report, Rollout, Tenant
from bot.notify.channel_rules import ChannelRule, same_name
from bot.notify.records import CauseGroup, Incident, Mute, MuteScope, Names, Situation, Topic
from bot.slack.commands.parsing import Verb
from bot.slack.commands.request import Request
from bot.slack.options import ANYWHERE, ChatOptions
from bot.views import events
from bot.views.phrases import name_list

_ABOUT_VERSIONS = frozenset({Verb.VERSIONS, Verb.HISTORY, Verb.HELP})
_HOLD_LOGS = frozenset({Verb.LOGS, Verb.COMPARE, Verb.SNAPSHOT})
_ABOUT_WHOLE_SETS = frozenset({Verb.TIMELINE, Verb.SNAPSHOT, Verb.ACK, Verb.SNOOZE})


class Denied(UserError):
    """Told to the one who asked, and to nobody else."""


@dataclass(frozen=True, slots=True)
class Permissions:
    """What those who will read an answer may see. Every rule must hold."""

    rules: tuple[ChannelRule, ...] = ()
    logs: bool = True

    @property
    def versions_only(self) -> bool:
        return any(rule.versions_only for rule in self.rules)

    @property
    def whole_sets(self) -> bool:
        return not any(rule.tenants for rule in self.rules)

    @property
    def whole_fleet(self) -> bool:
        return not any(rule.sets or rule.tenants for rule in self.rules)

    def sees_set(self, key: str) -> bool:
        return all(rule.shows_set(key) for rule in self.rules)

    def seen_of(self, tenants: tuple[Tenant, ...]) -> tuple[Tenant, ...]:
        for rule in self.rules:
            tenants = rule.shown_of(tenants)
        return tenants

    def refusal(self, verb: Verb) -> str:
        """Why this verb is not for them; empty if it is."""
        if self.versions_only and verb not in _ABOUT_VERSIONS:
            return "This channel is limited to versions. Ask for versions or history."
        if not self.logs and verb in _HOLD_LOGS:
            return "Logs are limited to some channels and people. Ask in a channel that has them."
        if not self.whole_sets and verb in _ABOUT_WHOLE_SETS:
            return f"This channel is limited to some tenants, and {verb} is about all of a set. Ask for status or why."
        if not self.whole_sets and verb in (Verb.MUTE, Verb.UNMUTE):
            return "This channel is limited to some tenants, and a mute holds for every channel. Ask who is on call."
        if not self.whole_fleet and verb is Verb.SNAPSHOT:
            return "This channel is limited to some sets, and a snapshot holds whole namespaces, which sets may share."
        return ""


class Access:
    def __init__(self, options: ChatOptions, team: str, channel_ids: Mapping[str, str]) -> None:
        """`channel_ids` has the id of each of `options.named_channels`."""
        self._options = options
        self._ids = channel_ids
        self._teams = {team, *options.other_workspaces}
        answered = (*options.channels, *(rule.channel for rule in options.rules))
        self._channels = {channel_ids[channel] for channel in answered if channel != ANYWHERE}
        # Incidents are routed by what a channel is called, and would get past a rule that calls it something else.
        for rule in options.rules:
            found = channel_ids[rule.channel]
            for channel in options.channels:
                if found and channel_ids.get(channel) == found and not same_name(channel, rule.channel):
                    raise UserError(
                        f"{rule.channel} in STEPWATCH_CHANNEL_RULES is {channel} in another setting. "
                        "Write it the same way in both."
                    )

    def audiences(self, request: Request) -> tuple[Permissions, Permissions]:
        """The channel as a whole, and the one who asks alone. Raises Denied if they may not ask at all."""
        options = self._options
        if request.team not in self._teams:
            raise Denied("I answer only members of my own workspace.")
        if request.channel not in self._channels and ANYWHERE not in options.channels:
            raise Denied(
                "I do not answer in this channel. Ask where I post, or have it added to STEPWATCH_ANSWER_CHANNELS."
            )
        rules = tuple(rule for rule in options.rules if self._ids[rule.channel] == request.channel)
        if any(rule.versions_only for rule in rules):
            return Permissions(rules, logs=False), Permissions(rules, logs=False)
        limited = options.log_channels or options.log_users
        here = not limited or any(self._ids[channel] == request.channel for channel in options.log_channels)
        return Permissions(rules, here), Permissions(rules, here or request.user in options.log_users)


def narrow(report: Report, audience: Permissions, earlier: "Visible | None" = None) -> "Visible":
    """`earlier` is what the same audience saw of an earlier report. It saves going over what has not changed."""
    if earlier and earlier.whole is report:
        return earlier
    if audience.whole_fleet and audience.logs:
        return Visible(audience, report, report)
    unchanged = {}
    if earlier:
        seen = {rollout.key: rollout for rollout in earlier.report.rollouts}
        unchanged = {id(rollout): seen.get(rollout.key) for rollout in earlier.whole.rollouts}
    rollouts = (unchanged[id(r)] if id(r) in unchanged else _rollout(r, audience) for r in report.rollouts)
    shown = replace(report, rollouts=tuple(rollout for rollout in rollouts if rollout is not None))
    if report.blind_spots and not audience.whole_fleet:
        places = {(t.cluster, namespace) for t in shown.tenants() for namespace in ("", t.namespace)}
        shown = replace(shown, blind_spots=tuple(s for s in report.blind_spots if (s.cluster, s.namespace) in places))
    return Visible(audience, shown, report)


def _rollout(rollout: Rollout, audience: Permissions) -> Rollout | None:
    if not audience.sees_set(rollout.key):
        return None
    if not audience.whole_sets:
        tenants = audience.seen_of(rollout.tenants)
        if not tenants:
            return None
        apps = {tenant.app for tenant in tenants}
        # A finding about the set goes too: it may name any tenant.
        findings = tuple(finding for finding in rollout.findings if finding.app in apps)
        blocked = tuple(app for app in rollout.blocked if app in apps)
        rollout = replace(rollout, tenants=tenants, findings=findings, blocked=blocked)
    if audience.logs:
        return rollout
    tenants = tuple(replace(t, findings=_findings(t.findings, audience)) if t.findings else t for t in rollout.tenants)
    return replace(rollout, tenants=tenants, findings=_findings(rollout.findings, audience))


def _findings(findings: Iterable[Finding], audience: Permissions) -> tuple[Finding, ...]:
    return () if audience.versions_only else tuple(map(_without_log, findings))


def _without_log(finding: Finding) -> Finding:
    return replace(finding, excerpt="", headline="", log=None, log_pending=False)


class Visible:
    """The report as one audience sees it, and the same filter for what comes from the store or a cluster."""

    def __init__(self, audience: Permissions, report: Report, whole: Report) -> None:
        self.audience = audience
        self.report = report
        self.whole = whole  # not for answers

    @cached_property
    def tenants(self) -> dict[str, Tenant]:
        return {tenant.key: tenant for tenant in self.report.tenants()}

    @cached_property
    def names(self) -> frozenset[str]:
        """All that its sets and tenants are called, in lower case."""
        tenants = (name for t in self.report.tenants() for name in (t.name.lower(), t.app, t.namespace))
        return frozenset((*tenants, *(rollout.name for rollout in self.report.rollouts))) - {""}

    @cached_property
    def name_parts(self) -> frozenset[str]:
        return frozenset(re.split("[-._ ]", " ".join(self.names)))

    def incidents(self, incidents: Iterable[Incident]) -> list[Incident]:
        return [shown for incident in incidents if (shown := self._incident(incident))]

    def mutes(self, mutes: Iterable[Mute], incidents: Iterable[Incident]) -> list[Mute]:
        audience = self.audience
        if audience.whole_fleet:
            return list(mutes)
        ids = {incident.id for incident in self.incidents(incidents)}

        def shown(mute: Mute) -> bool:
            if mute.scope is MuteScope.TENANT:
                return mute.target in self.tenants
            # Its reason is free text, and may be about any tenant of the set.
            return audience.whole_sets and (
                audience.sees_set(mute.target) if mute.scope is MuteScope.SET else mute.target in ids
            )

        return list(filter(shown, mutes))

    def lives_alone(self, tenant: Tenant) -> bool:
        """No other tenant, seen or hidden, has anything in its one namespace, so all events there are this one's."""
        return events.namespaces(tenant) == [tenant.namespace] and events.is_alone(self.whole, tenant)

    def _incident(self, incident: Incident) -> Incident | None:
        audience, situation = self.audience, incident.situation
        if audience.versions_only or not audience.sees_set(incident.rollout):
            return None
        if incident.topic is Topic.BLIND and not audience.whole_fleet:
            return None
        if not audience.whole_sets:
            return self._own_part(incident)
        if audience.logs:
            return incident
        troubles = tuple(replace(trouble, finding=_without_log(trouble.finding)) for trouble in situation.troubles)
        timeline = tuple(replace(news, quote="") for news in incident.timeline)
        return replace(incident, situation=replace(situation, troubles=troubles), timeline=timeline, logs=())

    def _own_part(self, incident: Incident) -> Incident | None:
        """An incident's sentences name any tenant of the set, so it is built anew from its bare facts."""
        apps = tuple(app for app in dict.fromkeys((*incident.apps, *incident.unproven)) if app in self.tenants)
        if not apps:
            return None
        was, first = incident.situation, self.tenants[apps[0]]
        title = f"{name_list([self.tenants[app].name for app in apps], 3)} in {incident.name}"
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
