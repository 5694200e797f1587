"""Whether someone who once asked to follow a release may still hear of it."""

import time
from collections.abc import Mapping
from typing import Any

from bot.errors import UserError
from bot.notify.channel_rules import Permissions
from bot.notify.records import Follow
from bot.slack.channels import may_escape_a_rule
from bot.slack.client import Client
from bot.slack.commands.access import Access, Denied
from bot.slack.commands.membership import ids_of
from bot.slack.commands.request import Request, Trigger
from bot.slack.errors import Postponed, Refused, Unanswered, failures
from bot.slack.options import ANYWHERE, ChatOptions

_GONE = frozenset({"user_not_found", "user_not_visible", "channel_not_found"})
_REMEMBERED = 10.0  # seconds, so that a message which waits for a rate limit does not ask Slack on every try
_PAGES = 20


class FollowerAccess:
    """A follower may hear what they would be told if they asked again now, in the channel where they asked.

    Only delivery's thread uses it. Without the optional scopes that read people and channels, the settings decide.
    """

    def __init__(self, options: ChatOptions, client: Client) -> None:
        self._options = options
        self._client = client
        self._known: dict[Follow, tuple[float, Permissions | None]] = {}

    def permissions(self, follow: Follow) -> Permissions | None:
        """None if they may no longer ask. Raises SlackFailure while Slack does not say."""
        now = time.monotonic()
        self._known = {known: entry for known, entry in self._known.items() if entry[0] > now}
        if follow not in self._known:
            self._known[follow] = now + _REMEMBERED, self._look_up(follow)
        return self._known[follow][1]

    def _look_up(self, follow: Follow) -> Permissions | None:
        options, channels = self._options, self._client.channels
        try:
            own_team = self._client.identity().team_id
        except UserError as error:
            raise Unanswered(str(error)) from None
        channels.identify(follow.channel)
        if may_escape_a_rule(follow.channel, options.rules, channels.ids):
            raise Postponed("access_rule_not_looked_up")
        try:
            user = self._ask("users.info", user=follow.user).get("user", {})
            if user.get("deleted") or not self._can_read(follow, user):
                return None
        except Refused as refusal:
            if refusal.code in _GONE:
                return None
            raise Postponed(refusal.code) from None
        admitted = ids_of(user) & {own_team, *options.other_workspaces}
        team = min(admitted, default="") if user.get("team_id") else follow.team
        try:
            request = Request(Trigger.COMMAND, follow.user, team, follow.channel, "")
            return Access(options, own_team, channels.ids).permissions(request)[1]
        except Denied:
            return None

    def _can_read(self, follow: Follow, user: Mapping[str, Any]) -> bool:
        """A public channel is open to all but guests, and one may click its buttons without joining."""
        if ANYWHERE in self._options.channels:
            return True
        channel = self._ask("conversations.info", channel=follow.channel).get("channel", {})
        if not channel or not (channel.get("is_private") or user.get("is_restricted")):
            return True
        cursor = ""
        for _ in range(_PAGES):
            page = self._ask("conversations.members", channel=follow.channel, limit=1000, cursor=cursor)
            if not page or follow.user in page["members"]:
                return True
            if not (cursor := page.get("response_metadata", {}).get("next_cursor")):
                break
        return False

    def _ask(self, method: str, **arguments: object) -> Mapping[str, Any]:
        """Empty where the app lacks the scope."""
        try:
            with failures():
                answer = self._client.api.api_call(method, params=arguments).data
        except Refused as refusal:
            if refusal.code == "missing_scope":
                return {}
            raise
        return answer if isinstance(answer, dict) else {}
