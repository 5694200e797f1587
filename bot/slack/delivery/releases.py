"""What sending a release card or a direct message needs, beyond what every message does."""

import time
from collections.abc import Callable
from typing import NamedTuple

from bot.notify.cards import release as release_documents
from bot.notify.channel_rules import Permissions
from bot.notify.dispatch import release_cards
from bot.notify.options import Options
from bot.notify.records import Follow, Message, OutboxEntry
from bot.slack.delivery.api import SlackApi
from bot.slack.delivery.worker import RetryLater
from bot.slack.errors import Refused
from bot.store.outbox import Outbox
from bot.views.document import Document

FollowerPermissions = Callable[[Follow], Permissions | None]
"""What a follower may see now, or None if they may no longer ask at all. It may raise SlackFailure."""

_LINKED_SETS = 8
_ALERT_WAIT = 30.0  # for an incident's message, so that it can be linked


class Drawn(NamedTuple):
    document: Document
    marker: str


class ReleaseDrawer:
    """Draws a message about releases from their newest state, for whoever will read it."""

    def __init__(self, api: SlackApi, outbox: Outbox, options: Options, follower: FollowerPermissions) -> None:
        self._api = api
        self._outbox = outbox
        self._options = options
        self._follower = follower

    def draw(self, message: Message, entry: OutboxEntry) -> Drawn | None:
        """None if its readers may see none of it. A follower's access is checked anew for each message."""
        permissions = self._follower(message.follow) if message.follow else self._options.permissions(message.channel)
        if permissions is None:
            return None
        releases = self._outbox.releases(message)
        sets = [release.rollout for release in sorted(releases, key=lambda one: not one.stuck_since) if release.open]
        links = {key: url for key in sets[:_LINKED_SETS] if (url := self._incident_link(key, message, entry))}
        document = release_documents.draw(message, releases, permissions, links, self._options.command, time.time())
        marker = (
            "" if message.follow else release_cards.marker(message, release_documents.visible(releases, permissions))
        )
        return Drawn(document, marker) if document else None

    def _incident_link(self, rollout: str, message: Message, entry: OutboxEntry) -> str:
        alerts = self._outbox.alerts_about(rollout)
        alerts.sort(key=lambda alert: alert.message.channel != message.channel)
        posted = next((alert.posted for alert in alerts if alert.posted and alert.posted.ts), None)
        if posted is None and alerts and time.time() - entry.at < _ALERT_WAIT:
            raise RetryLater(self._api.timing.idle)
        try:
            return self._api.permalink(posted.channel, posted.ts) if posted else ""
        except Refused:
            return ""
