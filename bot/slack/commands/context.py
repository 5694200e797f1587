"""A parsed question with its surroundings, and the sets, tenants and incidents that it refers to."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import tzinfo
from difflib import get_close_matches
from typing import Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from bot.errors import UserError
from bot.model.evidence import Event, LogRef
from bot.model.names import name_list
from bot.model.report import Report, Rollout, Tenant
from bot.notify.records import Incident, Topic
from bot.slack.commands.access import Visible
from bot.slack.commands.parsing import Question, is_small_talk
from bot.slack.commands.past_times import Period, find_period
from bot.slack.commands.request import Request, Trigger
from bot.slack.commands.times import TimeSpan
from bot.slack.options import ChatOptions
from bot.store.repository import Repository
from bot.views import names, phrases
from bot.views.document import Part, say
from bot.views.names import Target, TenantApps, UnclearName


@dataclass(frozen=True, slots=True)
class Sources:
    """Where commands get their data. Each may be called from any thread.

    The two readers raise LogUnavailable or UserError.
    """

    report: Callable[[], Report | None]  # None until the first one
    archive: Repository
    read_log: Callable[[LogRef], str]
    read_events: Callable[[str, str], Sequence[Event]]  # of a cluster and a namespace


@dataclass(frozen=True, slots=True)
class CommandContext:
    """What every command gets. It resolves the question's words among what its readers may see."""

    request: Request
    question: Question
    visible: Visible
    thread: tuple[Incident, ...]  # what the thread is about
    sources: Sources
    options: ChatOptions
    now: float

    @property
    def report(self) -> Report:
        return self.visible.report

    @property
    def repository(self) -> Repository:
        return self.sources.archive

    @property
    def zone(self) -> tzinfo:
        """The asker's time zone, else the configured one."""
        return _zone_called(self.request.time_zone) or self.options.zone

    def zone_note(self, time: TimeSpan | Period | None) -> list[Part]:
        if not (time and time.by_clock) or _zone_called(self.request.time_zone):
            return []
        return [say(f"Slack did not give me your time zone, so I used {self.options.zone}.", aside=True)]

    def with_period(self) -> tuple[Self, Period | None]:
        """The past time that the question names, and the question without its words."""
        period = find_period(self.request.text, self.now, self.zone, self.visible.names)
        return self.without(*period.words) if period else self, period

    def has(self, *words: str) -> bool:
        return any(word in words for word in self.question.words)

    def without(self, *words: str) -> Self:
        kept = tuple(word for word in self.question.words if word not in words)
        return replace(self, question=replace(self.question, words=kept))

    def name(self) -> str:
        """The word that is meant as a name, or nothing. In a sentence, most words are not."""
        words = self.question.words
        if not self.question.sentence:
            return words[0] if words else ""
        known = self.visible.names
        if (
            self.question.rest == words
            and len(words) == 1
            and len(words[0]) > 3
            and words[0] in self.visible.name_parts
        ):
            return words[0]  # alone after the verb, even "tenant" is a part of a name
        unusual = [word for word in words[:20] if not is_small_talk(word) and re.search("[a-z]", word)]
        likely = (
            (word for word in words if word in known),
            (word for word in unusual if word in self.visible.name_parts or re.search("[-./0-9]", word)),
            (word for word in unusual[:3] if get_close_matches(word, names.nearest(word, known), 1, 0.8)),
        )
        return next((word for candidates in likely for word in candidates), "")

    def target(self) -> Target | None:
        """What was named, else the set of the thread's or the named incident, else nothing, which is everything."""
        if (incident := self.incident_by_id()) is None and (name := self.name()):
            return names.find(self.report, name)
        about = [incident] if incident else self.thread
        if len({i.rollout for i in about}) != 1 or about[0].topic is Topic.BLIND:
            return None
        if rollout := next((r for r in self.report.rollouts if r.key == about[0].rollout), None):
            return rollout
        raise UserError(f"{about[0].name} is not among the sets that I see now. Its timeline and logs are kept.")

    def tenant(self) -> Tenant:
        """One app: the one named, else the first at fault in the thread, in the named set or in the fleet."""
        name = "" if (incident := self.incident_by_id()) else self.name()
        if not name and (at_fault := self.at_fault([incident] if incident else self.thread)):
            return at_fault
        target = names.find(self.report, name) if name else self.target()
        if isinstance(target, TenantApps):
            return self._in_thread(target) or names.find_app(self.report, name)
        tenants = names.tenants_of(self.report, target)
        failing = [tenant for tenant in tenants if tenant.findings]
        if len(failing or tenants) == 1:
            return (failing or tenants)[0]
        choices = names.app_names(self.report, failing or tenants)
        raise UnclearName(f"Name a tenant. {_offer(choices, bool(failing))}".strip(), choices)

    def at_fault(self, incidents: Sequence[Incident]) -> Tenant | None:
        """The first that is still in trouble, else the first that was."""
        keys = [key for incident in incidents for key in (*incident.apps, *incident.unproven)]
        tenants = [self.visible.tenants[key] for key in keys if key in self.visible.tenants]
        return max(tenants, key=lambda tenant: bool(tenant.findings), default=None)

    def incident_by_id(self) -> Incident | None:
        words = self.question.words[:5]
        found = (self.repository.incident(word) or self.repository.incident(word.upper()) for word in words)
        return next(iter(self.visible.incidents(filter(None, found))), None)

    def incidents(self, *, closed_too: bool) -> list[Incident]:
        """The one with this id, else those of the named set or tenant, else the thread's, else the only one."""
        if incident := self.incident_by_id():
            return [incident]
        name = self.name()
        if not name and self.thread:
            return list(self.thread)
        found = self._about(name, [incident for incident in self.repository.incidents() if incident.open])
        if not found and closed_too:
            found = self._about(name, self.repository.closed_incidents(name))[:1]
        if not found:
            raise self._no_incident(name, closed_too)
        # A set may have a notice open beside its alert, and people mean the alert.
        found = [incident for incident in found if not incident.calm] or found
        # In the thread of some other message, taking the only open incident would be a guess.
        elsewhere = not name and (
            self.request.in_thread or (self.request.trigger is Trigger.BUTTON and self.request.parent)
        )
        if len(found) > 1 or elsewhere:
            raise which_incident(found)
        return found

    def _about(self, name: str, incidents: Sequence[Incident]) -> list[Incident]:
        shown = self.visible.incidents(incidents)
        # The incident's own name is tried first, because its set may have been deleted.
        if not name or (called := [incident for incident in shown if incident.name.lower() == name]):
            return called if name else shown
        try:
            target = names.find(self.report, name)
        except UnclearName:
            return []
        return [incident for incident in shown if concerns(incident, target)]

    def _no_incident(self, name: str, closed_too: bool) -> UserError:
        if not name:
            return UserError("No incident is on record." if closed_too else "No incident is open.")
        try:
            names.find(self.report, name)
        except UnclearName as unclear:
            return UnclearName(f"No incident has the id '{phrases.shorten(name, 80)}'. {unclear}", unclear.choices)
        return UserError(f"{name} has no incident on record." if closed_too else f"{name} has no open incident.")

    def _in_thread(self, tenant_apps: TenantApps) -> Tenant | None:
        """Of a tenant's apps in several sets, the one in the thread's."""
        apps = [app for app in tenant_apps.apps if any(app.rollout == incident.rollout for incident in self.thread)]
        return apps[0] if len(apps) == 1 else None


def concerns(incident: Incident, target: Target) -> bool:
    """For a tenant, the incidents of its sets: it may be waiting behind any of them."""
    keys = [target.key] if isinstance(target, Rollout) else [app.rollout for app in target.apps]
    return incident.rollout in keys


def which_incident(incidents: Sequence[Incident]) -> UnclearName:
    listed = name_list([f"{incident.name} ({incident.id})" for incident in incidents])
    by_name = len({incident.name for incident in incidents if incident.open}) == len(incidents)
    return UnclearName(f"Name an incident: {listed}.", [i.name if by_name else i.id for i in incidents])


def _zone_called(name: str) -> ZoneInfo | None:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        return None


def _offer(choices: Sequence[str], failing: bool) -> str:
    return f"{'In trouble now' if failing else 'Known'}: {name_list(choices)}." if choices else ""
