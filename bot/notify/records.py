"""What is stored: incidents, who follows which release, the messages that show them, and what is yet to be sent.

A new field needs a default, so that older records decode. A new enum value needs a line in `codec.FALLBACKS`.
"""

from base64 import b32encode
from enum import StrEnum
from hashlib import blake2b

from bot.model.base import Value
from bot.model.evidence import LogRef
from bot.model.situation import CauseGroup as CauseGroup
from bot.model.situation import Names as Names
from bot.model.situation import ReleaseSummary
from bot.model.situation import Situation as Situation


def short_id(*parts: object) -> str:
    """Eight characters that can be typed on a phone. A decision that is made again gets the same ones."""
    return b32encode(blake2b(repr(parts).encode(), digest_size=5).digest()).decode().lower()


def release_message_id(*parts: object) -> str:
    return f"r-{short_id(*parts)}"


def is_about_releases(message_id: str) -> bool:
    """Such a message is sent after all others, and is stored where 0.1.0 does not look."""
    return message_id.startswith("r-")


class Topic(StrEnum):
    FAULT = "fault"
    DRIFT = "drift"  # tenants stay behind, mixed or down, and no fault explains it
    BLIND = "blind"  # a cluster cannot be seen
    HOLD = "hold"  # an intended wait
    NOTICE = "notice"  # odd, but nothing failed


class Phase(StrEnum):
    ACTIVE = "active"
    MENDING = "mending"  # the failure is gone, but nothing proves recovery yet
    UNSEEN = "unseen"  # what is shown is the last that was known
    RESOLVED = "resolved"
    DELETED = "deleted"  # the set, or every tenant at fault, is gone
    SUPERSEDED = "superseded"  # drift that a fault took over
    DISMISSED = "dismissed"  # a person closed it


class TimelineKind(StrEnum):
    OPENED = "opened"
    CAUSE = "cause"
    SPREAD = "spread"
    COMMIT = "commit"
    FAILED_AGAIN = "failed_again"
    RETRIES_OUT = "retries_out"
    DOWN = "down"
    SYNCED_BY_HAND = "synced_by_hand"
    STEP_PASSED = "step_passed"
    RESOLVED = "resolved"
    CAUGHT_UP = "caught_up"
    CLOSED = "closed"
    REOPENED = "reopened"
    JOINED = "joined"
    SIGHT = "sight"
    ACKED = "acked"
    MUTED = "muted"
    REMINDER = "reminder"
    ESCALATED = "escalated"
    ATTEMPT = "attempt"
    OUT_OF_ORDER = "out_of_order"
    PAGED = "paged"
    ASSIGNED = "assigned"
    UNACKED = "unacked"
    ACK_LAPSED = "ack_lapsed"
    NOTE = "note"


class TimelineEntry(Value, frozen=True):
    """A line of an incident's timeline, and perhaps of a reply."""

    at: float
    what: TimelineKind
    text: str
    incident: str = ""
    name: str = ""  # of the set
    quote: str = ""  # a line of a log, kept apart because not every reader may see logs
    user: str = ""  # the Slack user whom `text` follows


class Ack(Value, frozen=True):
    incident: str
    user: str
    at: float
    user_name: str = ""  # for timelines, which are read outside Slack

    @property
    def called(self) -> str:
        return self.user_name or self.user


class HandOver(Value, frozen=True):
    """A request to assign, unack, note, escalate or close. Any replica stores it, and the leader applies it."""

    incident: str
    what: TimelineKind
    user: str
    at: float
    user_name: str = ""
    text: str = ""  # a note, or the reason for closing
    assignee: str = ""
    assignee_name: str = ""

    @property
    def id(self) -> str:
        return short_id(self.incident, str(self.what), self.user, float(self.at), self.text, self.assignee)


class MuteScope(StrEnum):
    SET = "set"  # the target is Rollout.key
    TENANT = "tenant"  # Tenant.key
    INCIDENT = "incident"  # Incident.id; this is a snooze


class Mute(Value, frozen=True):
    scope: MuteScope
    target: str
    until: float
    user: str
    at: float
    reason: str = ""
    name: str = ""  # what people call the target
    user_name: str = ""

    @property
    def key(self) -> str:
        return mute_key(self.scope, self.target)

    @property
    def called(self) -> str:
        return self.name or self.target.rpartition("/")[2]


def mute_key(scope: MuteScope, target: str) -> str:
    return f"{scope}:{target}"


class FollowKind(StrEnum):
    SET = "set"
    TENANT = "tenant"  # the targets are Tenant.key
    REVISION = "revision"  # the one target is a commit or a version, in lower case
    RELEASE = "release"  # the targets are Release.id


class Follow(Value, frozen=True):
    """A request for direct messages about one release. Any replica stores it, and the leader ends it."""

    user: str
    team: str
    channel: str  # the id of the channel where it was asked, whose rules hold for the messages
    at: float
    kind: FollowKind
    name: str  # what people call its subject
    sets: tuple[str, ...] = ()  # Rollout.key; empty is any
    targets: tuple[str, ...] = ()
    known: tuple[str, ...] = ()  # where it was stuck already, which the answer to the request has told

    @property
    def id(self) -> str:
        return short_id(self.user, str(self.kind), self.sets, self.targets)


class Recipients(Value, frozen=True):
    channel: str
    owners: tuple[str, ...] = ()
    escalate_to: tuple[str, ...] = ()


class Waiter(Value, frozen=True):
    """A waiting tenant whose team has a channel."""

    app: str  # Tenant.key
    name: str
    channel: str
    serves: str = ""
    done: bool = False


class StepWait(Value, frozen=True):
    """The tenants of one step that waited behind a fault."""

    step: int | None
    apps: tuple[str, ...]  # Tenant.key of each
    tenants: Names
    since: float
    until: float | None = None  # when the last of them got the change


class Incident(Value, frozen=True):
    """One problem of one set, from its first finding to its end. Its step, cause and tenants may all change."""

    id: str
    topic: Topic
    rollout: str  # Rollout.key; for BLIND, a key of the same form for the cluster
    name: str
    opened: float
    phase: Phase = Phase.ACTIVE
    situation: Situation = Situation()  # the last in which something was wrong
    status: str = ""  # sentences on what has happened since, when the phase is not ACTIVE
    closed: float | None = None
    archived: bool = False  # it can no longer change, and may expire from the store
    inherited: bool = False  # it was there at the first start and has not changed
    tell_at: float | None = None  # when to post it; set only until then
    apps: tuple[str, ...] = ()  # Tenant.key of the first few tenants at fault, the one that the message shows first
    unproven: tuple[str, ...] = ()  # Tenant.key of all that were at fault and have not recovered
    strays: tuple[str, ...] = ()  # Tenant.key of other tenants that the version check found drifting meanwhile
    logs: tuple[LogRef, ...] = ()  # the runs that were quoted, oldest first
    revisions: tuple[str, ...] = ()  # what the first tenant at fault was last asked to sync
    told: tuple[str, ...] = ()  # what has been reported already; only `incidents.reported` reads it
    timeline: tuple[TimelineEntry, ...] = ()
    omitted: int = 0  # lines dropped from the middle of the timeline
    audiences: tuple[Recipients, ...] = ()
    waiters: tuple[Waiter, ...] = ()
    catching_up: bool = False  # resolved, and the tenants that waited are still on their way
    ack: Ack | None = None
    mute: Mute | None = None  # the one that silences it now
    unmuted: float = 0  # when `mute` last changed
    urgent_since: float | None = None  # reminders and escalation count from here
    reopenings: int = 0
    failed: tuple[str, ...] = ()  # Tenant.key of all that were ever at fault
    waits: tuple[StepWait, ...] = ()
    release: ReleaseSummary | None = None  # the one that failed first

    @property
    def open(self) -> bool:
        return self.closed is None

    @property
    def calm(self) -> bool:
        """A notice rather than an alarm. A set has at most one open alarm, and may have notices beside it."""
        return self.topic in (Topic.HOLD, Topic.NOTICE)

    @property
    def log_pending(self) -> bool:
        return any(group.finding.log_pending for group in self.situation.troubles[:1])


class Form(StrEnum):
    ALERT = "alert"  # one incident, or several with one outside cause
    BURST = "burst"  # more incidents at once than a channel should get messages
    SUMMARY = "summary"  # what was there at the first start
    TEAM = "team"  # for a tenant's team, which may learn nothing of the incident but that its tenant waits
    DIGEST = "digest"
    RELEASE = "release"  # a release card
    STUCK_RELEASE = "stuck_release"  # a direct message to a follower, like the next
    ENDED_RELEASE = "ended_release"


class Message(Value, frozen=True):
    """One message and its thread. Its subject is `incidents` or `releases`, and it goes to `channel` or a follower."""

    id: str
    channel: str  # for a direct message, the person's id
    form: Form
    created: float
    incidents: tuple[str, ...] = ()
    archived: bool = False  # as for an incident
    shared: str = ""  # the outside cause that lets other incidents join
    mentions: tuple[str, ...] = ()
    paged: tuple[str, ...] = ()  # who was already mentioned, and for what
    shown: str = ""  # a fingerprint of what was last drawn
    intents: int = 0  # how many outbox entries were made, which numbers the next
    pending: tuple[TimelineEntry, ...] = ()  # held back to keep the thread quiet
    routine_replies: int = 0
    last_reply: float = 0
    reminders: int = 0
    last_reminder: float = 0
    escalated: bool = False
    vacancies: int = 0  # incidents that it showed before the store was lost, and that could not be restored
    releases: tuple[str, ...] = ()
    follow: Follow | None = None  # the request that a direct message answers
    last_drawn: float = 0  # when a card last got an outbox entry
    last_joined: float = 0  # when a card last took an unrelated release, because too many began at once
    ended: float | None = None  # when the last of a card's releases did


class Action(StrEnum):
    POST = "post"
    EDIT = "edit"  # a later edit replaces earlier ones
    REPLY = "reply"


class Digest(Value, frozen=True):
    headline: str
    sections: tuple[tuple[str, tuple[str, ...]], ...] = ()  # a heading and its lines


class OutboxEntry(Value, frozen=True):
    """Something to send. Those of one message go out in the order of `number`."""

    message: str
    number: int
    action: Action
    channel: str
    at: float
    news: tuple[TimelineEntry, ...] = ()  # of a reply
    mentions: tuple[str, ...] = ()  # of a reply
    broadcast: bool = False  # a reply that the channel sees too
    digest: Digest | None = None

    @property
    def id(self) -> str:
        return f"{self.message}.{self.number:06d}"


class VersionPeriod(Value, frozen=True):
    version: str
    since: float
    at_least: bool = False  # its start was not seen


class History(Value, frozen=True):
    """What one tenant has served. The version check writes it again every 14 days, so that it does not expire."""

    app: str  # Tenant.key
    written: float
    served: tuple[VersionPeriod, ...] = ()  # oldest first
    serving: tuple[str, ...] = ()  # the versions that were last seen to serve
    lagging_since: float | None = None  # not current, for whatever reason
    drifting_since: float | None = None  # not current, and no moving or held rollout explains it
