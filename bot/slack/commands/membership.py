"""Whether someone belongs to a workspace or an organisation whose members may ask."""

import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import structlog
from slack_sdk import WebClient

from bot.slack.client import Identity
from bot.slack.commands.request import Request
from bot.slack.errors import SlackFailure, failures

_REMEMBERED = 300.0  # seconds

log = structlog.get_logger()


class Membership:
    """On Enterprise Grid a request names any one of the person's workspaces, or their organisation.

    The rest is read from their profile. The payload's outer ids are the app's own, and say nothing about who speaks.
    """

    def __init__(self, client: WebClient, bot: Identity, others: tuple[str, ...]) -> None:
        self._client = client
        self._admitted = {bot.team_id, *others}
        self._on_grid = bool(bot.enterprise_id) or any(other.startswith("E") for other in others)
        self._known: dict[str, tuple[float, set[str]]] = {}

    def resolve(self, request: Request) -> Request:
        """The request, with an admitted id as its team if the person has one."""
        if request.team in self._admitted or not self._on_grid:
            return request
        return replace(request, team=min(self._ids_of(request.user) & self._admitted, default=request.team))

    def _ids_of(self, user_id: str) -> set[str]:
        now = time.monotonic()
        self._known = known = {user: entry for user, entry in self._known.copy().items() if entry[0] > now}
        if user_id not in known:
            try:
                with failures():
                    user = self._client.users_info(user=user_id)["user"]
            except SlackFailure as failure:
                log.warning("membership_unknown", user=user_id, cause=str(failure), effect="the request is denied")
                return set()
            known[user_id] = now + _REMEMBERED, ids_of(user)
        return known[user_id][1]


def ids_of(user: Mapping[str, Any]) -> set[str]:
    """The workspaces and the organisation that a profile names."""
    grid = user.get("enterprise_user") or {}
    return {user.get("team_id", ""), grid.get("enterprise_id", ""), *grid.get("teams", ())}
