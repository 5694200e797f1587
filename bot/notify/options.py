"""Who is notified, and how soon."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from bot.errors import UserError
from bot.notify.channel_rules import ChannelIds, ChannelRule, Permissions, permissions_of


@dataclass(frozen=True, kw_only=True)
class Route:
    """Sends what matches to a channel. Every condition given must hold; names and values may be globs."""

    channel: str = ""  # empty keeps the default channel
    owner: str = ""  # a Slack user or group id, or `here`
    escalate_to: str = ""
    sets: tuple[str, ...] = ()
    projects: tuple[str, ...] = ()
    labels: Mapping[str, str] = field(default_factory=dict)  # of the Application, else of its set
    tenant_team: bool = False  # the channel only hears that its own tenants wait
    runbook_url: str = ""
    release_cards: bool | None = None  # None follows the setting


@dataclass(frozen=True, kw_only=True)
class Options:
    channel: str
    """Where messages go when no route matches. Channels are kept as configured: a name or an id."""
    owner: str = ""
    """Mentioned when retries run out, a tenant is down, a later step runs, or nobody takes a fault."""
    escalate_to: str = ""
    """Mentioned when nobody takes an incident. Empty falls back on the owner."""
    routes: tuple[Route, ...] = ()
    """The first that matches wins."""
    channels: tuple[str, ...] = ()
    """What `stepwatch.io/channel` may choose, besides the default channel and those of the routes."""
    tenant_channels: tuple[str, ...] = ()
    """What `stepwatch.io/tenant-channel` may choose, besides the channels of tenant teams' routes."""
    owners: Mapping[str, str] = field(default_factory=dict)
    """What `stepwatch.io/owner` may choose, besides the owners above: a name, and its Slack id."""
    log_channels: tuple[str, ...] | None = None
    """The channels whose messages may quote logs. None is all."""
    rules: tuple[ChannelRule, ...] = ()
    """An incident that its channel may not see in full goes to the default channel."""
    argocd_url: str = ""
    command: str = "/rollout"
    page_after: float = 600
    """A fault that nobody has taken by then mentions its owner. Zero turns that off."""
    remind_after: float = 1800
    """The first reminder. Each gap is twice the last, up to a day. Zero turns reminders off."""
    escalate_after: float = 3600
    """Zero turns escalation off."""
    reopen_within: float = 900
    """A problem that returns this soon goes on in the same message."""
    drift_grace: float = 900
    """Longer than the stall time, so that a stall is reported with its cause rather than as drift."""
    notice_after: float = 300
    """How long a notice must last before it is posted."""
    held_after: float = 4 * 3600
    """How long an intended wait must last before it is posted."""
    blind_after: float = 300
    """Long enough for an API server to restart."""
    tenant_notice_after: float = 900
    """How long a tenant waits behind an incident before its team hears of it."""
    runbook_url: str = ""
    """The runbook of an incident for which no route or annotation gives one."""
    runbooks: Mapping[str, str] = field(default_factory=dict)
    """What `stepwatch.io/runbook` may choose, besides the URLs above: a name, and its URL."""
    release_cards: bool = False
    """Whether a release gets a card, unless its route says otherwise."""
    channel_ids: ChannelIds = field(default_factory=dict, compare=False)
    """Tells when a name and an id are one channel."""

    def __post_init__(self) -> None:
        self.check_default_channel()

    def check_default_channel(self) -> None:
        """Raises UserError if a rule limits it. One that writes it another way is found once its id is known."""
        if any(rule.sets or rule.tenants or rule.versions_only for rule in self.rules_of(self.channel)):
            raise UserError(
                f"STEPWATCH_CHANNEL_RULES limits {self.channel}, which as STEPWATCH_SLACK_CHANNEL gets the digest and "
                "every incident that has no other place. Remove that rule, or choose another channel."
            )

    def permissions(self, channel: str) -> Permissions:
        return permissions_of(channel, self.rules, self.log_channels, self.channel_ids)

    def rules_of(self, channel: str) -> list[ChannelRule]:
        return list(self.permissions(channel).rules)
