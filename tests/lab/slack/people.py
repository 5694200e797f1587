"""What people do in Slack, turned into the payloads that Slack sends an app."""

import re
import time

from tests.lab.slack import markup
from tests.lab.slack.records import Channel, Message
from tests.lab.slack.sockets import Request
from tests.lab.slack.workspace import APP_ID, BOT, TEAM, Workspace


class People:
    def __init__(self, workspace: Workspace, url: str):
        self._workspace = workspace
        self._url = url

    def typed(self, text) -> str:
        """Typed text as Slack stores it: escaped, with addresses linked and known @names turned into ids."""
        ids = {user.name: user.id for user in self._workspace.users.values()}
        text = markup.link_addresses(markup.escape(text))
        return re.sub(r"(?<!\w)@([\w-]+)", lambda match: f"<@{ids[match[1]]}>" if match[1] in ids else match[0], text)

    def typed_in_command(self, text) -> str:
        """A slash command carries people's ids only if the manifest asks for them."""
        (command,) = self._workspace.manifest["features"]["slash_commands"]
        users = self._workspace.users.values() if command.get("should_escape") else ()
        escaped = {f"@{user.name}": f"<@{user.id}|{user.name}>" for user in users}
        return re.sub(r"(?<!\w)@[\w-]+", lambda match: escaped.get(match[0], match[0]), markup.escape(text))

    def command(self, name, text, user, channel: Channel) -> Request:
        request = Request(self._workspace, "slash_commands", user, channel.id)
        request.payload = self._interaction(request) | {
            "command": name,
            "text": text,
            "team_id": self._workspace.users[user].team,
            "team_domain": "standin",
            "enterprise_id": self._workspace.org_of(BOT),
            "channel_id": channel.id,
            "channel_name": _shown_name(channel),
            "user_id": user,
            "user_name": self._workspace.users[user].name,
            "is_enterprise_install": "false",
        }
        return request

    def mention(self, message: Message) -> Request | None:
        """The event for a message, or None where Slack sends none."""
        channel = self._workspace.channels[message.channel]
        events = self._workspace.manifest["settings"]["event_subscriptions"]["bot_events"]
        heard = "message.im" in events if channel.direct_with else f"<@{BOT}>" in message.text
        if not heard or BOT not in channel.members:
            return None
        kind = {"type": "message", "channel_type": "im"} if channel.direct_with else {"type": "app_mention"}
        event = self._workspace.as_json(message) | kind | {"channel": channel.id}
        event["event_ts"] = self._workspace.new_ts() if message.edited_at else message.ts
        if channel.shared or event["team"] != TEAM:
            event |= {"user_team": event["team"], "source_team": event["team"]}
        if org := self._workspace.org_of(message.user):
            # Only user_team is about the speaker, and it may name the organisation in place of a workspace.
            event |= {"team": TEAM, "user_team": org if channel.shared else event["team"]}
        request = Request(self._workspace, "events_api", message.user, channel.id, message)
        request.payload = {
            "type": "event_callback",
            "team_id": TEAM,
            "enterprise_id": self._workspace.org_of(BOT),
            "api_app_id": APP_ID,
            "event": event,
            "event_id": self._workspace.new_id("Ev"),
            "event_time": int(time.time()),
            "authorizations": [
                {"enterprise_id": self._workspace.org_of(BOT), "team_id": TEAM, "user_id": BOT, "is_bot": True}
            ],
            "is_ext_shared_channel": channel.shared,
        }
        return request

    def click(self, message: Message, button: dict, user) -> Request:
        person, channel = self._workspace.users[user], self._workspace.channels[message.channel]
        request = Request(self._workspace, "interactive", user, channel.id, message)
        container = {"type": "message", "message_ts": message.ts, "channel_id": channel.id}
        container["is_ephemeral"] = bool(message.only_for)
        request.payload = self._interaction(request) | {
            "type": "block_actions",
            "user": {"id": user, "username": person.name, "name": person.name, "team_id": person.team},
            "team": {"id": TEAM, "domain": "standin"},
            "enterprise": {"id": org, "name": "Stand-in"} if (org := self._workspace.org_of(BOT)) else None,
            "is_enterprise_install": False,
            "channel": {"id": channel.id, "name": _shown_name(channel)},
            "container": container,
            "state": {"values": {}},
            "actions": [{"action_id": "auto"} | button | {"action_ts": self._workspace.new_ts()}],
        }
        # Slack keeps no ephemeral message, so a click on one tells neither its content nor its thread.
        if not message.only_for:
            request.payload["message"] = self._workspace.as_json(message, metadata=True)
            if message.thread_ts:
                container["thread_ts"] = message.thread_ts
        return request

    def _interaction(self, request):
        return {"api_app_id": APP_ID, "response_url": f"{self._url}respond/{request.id}", "trigger_id": request.id}


def _shown_name(channel):
    return "directmessage" if channel.direct_with else "privategroup" if channel.private else channel.name
