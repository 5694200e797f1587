"""Who may ask what, and the report as they see it.

Answers are built from what `narrow` returns and from nothing else, so names, suggestions, counts and files cannot
give away what it left out.
"""

import re
from collections.abc import Iterable
from functools import cached_property, lru_cache

from msgspec.structs import replace

from bot.errors import UserError
from bot.model.evidence import Event, Log
from bot.model.report import Report, Tenant
from bot.notify.cards.access_filter import visible_incident, visible_rollout
from bot.notify.channel_rules import ChannelIds, Permissions, channel_key, permissions_of
from bot.notify.records import Incident, Mute, MuteScope
from bot.slack.channels import may_escape_a_rule
from bot.slack.commands.parsing import CHANGING, Verb
from bot.slack.commands.request import Request
from bot.slack.commands.vocabulary import FOLLOWING
from bot.slack.options import ANYWHERE, ChatOptions
from bot.views import events, logs

_ABOUT_VERSIONS = FOLLOWING | {Verb.VERSIONS, Verb.HISTORY, Verb.IMPACT, Verb.RELEASES, Verb.WHERE, Verb.HELP}
_SHOW_LOGS = frozenset({Verb.LOGS, Verb.COMPARE, Verb.SNAPSHOT})
_ABOUT_WHOLE_SETS = {Verb.TIMELINE, Verb.SNAPSHOT, Verb.STATS, Verb.RUNBOOK} | (CHANGING - {Verb.MUTE, Verb.UNMUTE})


class Denied(UserError):
    """Told to the one who asked, and to nobody else."""


def refusal(permissions: Permissions, verb: Verb) -> str:
    """Why these readers may not use this verb; empty if they may."""
    if permissions.versions_only and verb not in _ABOUT_VERSIONS:
        return "This channel is limited to versions. Ask for versions, history, releases or where."
    if not permissions.logs and verb in _SHOW_LOGS:
        return "Logs are limited to some channels and people. Ask in a channel that has them."
    if not permissions.whole_sets and verb in _ABOUT_WHOLE_SETS:
        return f"This channel is limited to some tenants, and {verb} is about all of a set. Ask for status or why."
    if not permissions.whole_sets and verb in (Verb.MUTE, Verb.UNMUTE):
        return "This channel is limited to some tenants, and a mute holds for every channel. Ask who is on call."
    if not permissions.whole_fleet and verb is Verb.SNAPSHOT:
        return "This channel is limited to some sets, and a snapshot holds whole namespaces, which sets may share."
    return ""


class Access:
    """Decides whether a request is answered at all, and with which permissions."""

    def __init__(self, options: ChatOptions, team: str, channel_ids: ChannelIds) -> None:
        self._options = options
        self._ids = channel_ids
        self._teams = {team, *options.other_workspaces}

    def permissions(self, request: Request) -> tuple[Permissions, Permissions]:
        """Those of the channel as a whole, and of the asker alone. Raises Denied if they may not ask at all."""
        options = self._options
        if request.team not in self._teams:
            raise Denied("I answer only members of my own workspace.")
        if may_escape_a_rule(request.channel, options.rules, self._ids):
            raise Denied("I have not yet found every channel that has an access rule, and this may be one. Ask again.")
        log_channels = options.log_channels if options.log_channels or options.log_users else None
        channel = permissions_of(request.channel, options.rules, log_channels, self._ids)
        answered = {channel_key(name, self._ids) for name in options.channels}
        if not channel.rules and answered.isdisjoint((ANYWHERE, channel_key(request.channel, self._ids))):
            raise Denied(
                "I do not answer in this channel. Ask where I post, or have it added to STEPWATCH_ANSWER_CHANNELS."
            )
        if request.user in options.log_users:
            return channel, permissions_of(request.channel, options.rules, None, self._ids)
        return channel, channel


def narrow(report: Report, permissions: Permissions, earlier: "Visible | None" = None) -> "Visible":
    """`earlier` is what the same readers saw of an earlier report. It saves going over what has not changed."""
    if earlier and earlier.whole is report:
        return earlier
    if permissions.whole_fleet and permissions.logs:
        return Visible(permissions, report, report)
    unchanged = {}
    if earlier:
        seen = {rollout.key: rollout for rollout in earlier.report.rollouts}
        unchanged = {id(rollout): seen.get(rollout.key) for rollout in earlier.whole.rollouts}
    rollouts = (unchanged[id(r)] if id(r) in unchanged else visible_rollout(r, permissions) for r in report.rollouts)
    shown = replace(report, rollouts=tuple(rollout for rollout in rollouts if rollout is not None))
    if report.blind_spots and not permissions.whole_fleet:
        places = {(t.cluster, namespace) for t in shown.tenants() for namespace in ("", t.namespace)}
        shown = replace(shown, blind_spots=tuple(s for s in report.blind_spots if (s.cluster, s.namespace) in places))
    return Visible(permissions, shown, report)


@lru_cache(maxsize=1)  # A busy fleet has ten reports a second, and nearly always the same names.
def _names_in(texts: tuple[str, ...]) -> frozenset[str]:
    return frozenset(name for text in texts for name in text.split("\n") if name)


class Visible:
    """The report as its readers may see it, and the same filter for what comes from the store or a cluster."""

    def __init__(self, permissions: Permissions, report: Report, whole: Report) -> None:
        self.permissions = permissions
        self.report = report
        self.whole = whole  # not for answers

    @cached_property
    def tenants(self) -> dict[str, Tenant]:
        return {tenant.key: tenant for tenant in self.report.tenants()}

    @cached_property
    def names(self) -> frozenset[str]:
        """All that its sets and tenants are called, in lower case."""
        return _names_in(tuple(text for r in self.report.rollouts for text in (r.name, r.tenant_names)))

    @cached_property
    def name_parts(self) -> frozenset[str]:
        return frozenset(re.split("[-._ ]", " ".join(self.names)))

    def incidents(self, incidents: Iterable[Incident]) -> list[Incident]:
        tenants = {} if self.permissions.whole_sets else self.tenants
        return [shown for incident in incidents if (shown := visible_incident(incident, self.permissions, tenants))]

    def mutes(self, mutes: Iterable[Mute], incidents: Iterable[Incident]) -> list[Mute]:
        permissions = self.permissions
        if permissions.whole_fleet:
            return list(mutes)
        ids = {incident.id for incident in self.incidents(incidents)}

        def shown(mute: Mute) -> bool:
            if mute.scope is MuteScope.TENANT:
                return mute.target in self.tenants
            # Its reason is free text, and may be about any tenant of the set.
            return permissions.whole_sets and (
                permissions.sees_set(mute.target) if mute.scope is MuteScope.SET else mute.target in ids
            )

        return list(filter(shown, mutes))

    def logs_of(self, tenant: Tenant, saved: Iterable[Log]) -> list[Log]:
        return logs.saved_for(self.whole, tenant, saved, unassigned=self.permissions.whole_sets)

    def events_of(self, tenant: Tenant, saved: Iterable[Log], read: events.Reader) -> list[Event]:
        return events.gather(self.whole, tenant, saved, read)
