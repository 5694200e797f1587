"""The Web API's methods, with Slack's tokens, scopes and errors (https://docs.slack.dev/reference/methods)."""

import secrets
import time
from collections import Counter
from dataclasses import replace
from decimal import Decimal, InvalidOperation

from tests.lab.slack.content import MAX_EDITED_TEXT, flag, read_content, structured
from tests.lab.slack.records import Channel, File, Message, SlackError, Token
from tests.lab.slack.workspace import GUEST_TEAM, TEAM, Workspace

_KINDS = {"public_channel": "channels", "private_channel": "groups", "im": "im", "mpim": "mpim"}


class WebApi:
    def __init__(self, workspace: Workspace, url: str):
        self._workspace = workspace
        self._url = url
        self._upload_sizes: dict[str, int] = {}
        self.tickets: set[str] = set()
        self._methods = {
            "auth.test": (self._auth_test, None),
            "apps.connections.open": (self._open_connection, "connections:write"),
            "chat.postMessage": (self._post, "chat:write"),
            "chat.postEphemeral": (self._post_ephemeral, "chat:write"),
            "chat.update": (self._update, "chat:write"),
            "chat.delete": (self._delete, "chat:write"),
            "chat.getPermalink": (self._permalink, None),
            "conversations.history": (self._history, None),
            "conversations.replies": (self._replies, None),
            "conversations.info": (self._info, None),
            "conversations.list": (self._list, None),
            "conversations.members": (self._members, None),
            "conversations.open": (self._open_direct, "im:write"),
            "users.conversations": (self._list_own, None),
            "users.info": (self._user, "users:read"),
            "files.getUploadURLExternal": (self._start_upload, "files:write"),
            "files.completeUploadExternal": (self._complete_upload, "files:write"),
        }

    def call(self, method, secret, arguments) -> dict:
        if method not in self._methods:
            raise SlackError("method_deprecated" if method == "files.upload" else "unknown_method")
        if not secret:
            raise SlackError("not_authed")
        token = self._workspace.tokens.get(secret)
        if token is None or token.error:
            raise SlackError(token.error if token else "invalid_auth")
        if method != "auth.test" and secret.startswith("xapp-") != (method == "apps.connections.open"):
            raise SlackError("not_allowed_token_type")
        handler, scope = self._methods[method]
        if scope:
            _require(token, scope)
        if secret.startswith("xapp-") and method == "auth.test":
            return {"ok": True, "app_name": token.user.name, "app_id": f"A{token.user.bot_id[1:]}"}
        with self._workspace.changed:
            return {"ok": True} | handler(token, arguments)

    def _auth_test(self, token, _):
        user = token.user
        team = {"team": "Local stand-in", "team_id": TEAM, "url": self._url, "is_enterprise_install": False}
        team |= {"enterprise_id": org} if (org := self._workspace.org_of(user.id)) else {}
        return team | {"user": user.name, "user_id": user.id, "bot_id": user.bot_id}

    def _open_connection(self, _token, _arguments):
        self.tickets.add(ticket := secrets.token_hex(8))
        url = self._workspace.socket_url or f"ws{self._url.removeprefix('http')}"
        return {"url": f"{url}link?ticket={ticket}"}

    def _channel(self, token, wanted, *, by_name=False) -> Channel:
        """Only posting takes a name or a user's id. A private channel does not exist for those outside it."""
        workspace, wanted = self._workspace, str(wanted or "")
        if by_name and wanted in workspace.users:
            return workspace.direct_channel(wanted, token.user.id)
        channel = workspace.find_channel(wanted) if by_name else workspace.channels.get(wanted)
        if channel is None or (channel.private and token.user.id not in channel.members):
            raise SlackError("channel_not_found")
        return channel

    def _writable(self, token, wanted, *, by_name=True) -> Channel:
        channel = self._channel(token, wanted, by_name=by_name)
        if channel.archived:
            raise SlackError("is_archived")
        if token.user.id not in channel.members and "chat:write.public" not in token.scopes:
            raise SlackError("not_in_channel")
        return channel

    def _readable(self, token, arguments) -> Channel:
        channel = self._channel(token, arguments.get("channel"))
        _require(token, f"{_KINDS[_kind(channel)]}:history")
        if token.user.id not in channel.members:
            raise SlackError("not_in_channel")
        return channel

    def _message(self, channel, ts, error="message_not_found") -> Message:
        message = self._workspace.message(channel.id, str(ts))
        if message is None or message.deleted or message.only_for:
            raise SlackError(error)
        return message

    def _thread(self, channel, arguments) -> str | None:
        if not arguments.get("thread_ts"):
            return None
        if (known := self._workspace.message(channel.id, str(arguments["thread_ts"]))) and known.deleted:
            return None  # The reply lands in the channel, and only the missing thread_ts in the answer shows it.
        parent = self._message(channel, arguments["thread_ts"], "cannot_reply_to_message")
        return parent.thread_ts or parent.ts

    def _written(self, message, warnings):
        body = {
            "channel": message.channel,
            "ts": message.ts,
            "message": self._workspace.as_json(message, metadata=True),
        }
        if warnings:
            body |= {"warning": ",".join(warnings), "response_metadata": {"warnings": warnings}}
        return body

    def _post(self, token, arguments):
        channel = self._writable(token, arguments.get("channel"))
        content, warnings = read_content(arguments, self._workspace.refused_blocks)
        thread_ts = self._thread(channel, arguments)
        content |= {"thread_ts": thread_ts, "broadcast": bool(thread_ts) and flag(arguments.get("reply_broadcast"))}
        text = content.pop("text")
        # Long text without blocks arrives as several messages, and the caller learns only of the last.
        while not content["blocks"] and len(text) > MAX_EDITED_TEXT:
            self._workspace.post(channel.id, token.user.id, text=text[:MAX_EDITED_TEXT], **content)
            text = text[MAX_EDITED_TEXT:]
        return self._written(self._workspace.post(channel.id, token.user.id, text=text, **content), warnings)

    def _post_ephemeral(self, token, arguments):
        channel = self._writable(token, arguments.get("channel"))
        if arguments.get("user") not in self._workspace.users:
            raise SlackError("user_not_in_channel")
        content, _ = read_content(arguments, self._workspace.refused_blocks)
        content |= {"thread_ts": self._thread(channel, arguments), "only_for": arguments["user"]}
        return {"message_ts": self._workspace.post(channel.id, token.user.id, **content).ts}

    def _own_message(self, token, arguments, refusal) -> Message:
        channel = self._channel(token, arguments.get("channel"))
        if channel.archived:
            raise SlackError("is_inactive")
        message = self._message(channel, arguments.get("ts"))
        if message.user != token.user.id:
            raise SlackError(refusal)
        return message

    def _update(self, token, arguments):
        message = self._own_message(token, arguments, "cant_update_message")
        content, warnings = read_content(arguments, self._workspace.refused_blocks)
        if len(content["text"].encode(errors="replace")) > MAX_EDITED_TEXT:  # documented as characters
            raise SlackError("msg_too_long")
        return self._written(self._workspace.edit(message, **content), warnings)

    def _delete(self, token, arguments):
        message = self._own_message(token, arguments, "cant_delete_message")
        self._workspace.delete(message)
        return {"channel": message.channel, "ts": message.ts}

    def _permalink(self, token, arguments):
        message = self._message(self._channel(token, arguments.get("channel")), arguments.get("message_ts"))
        path = f"archives/{message.channel}/p{message.ts.replace('.', '')}"
        return {"channel": message.channel, "permalink": self._url + path}

    def _history(self, token, arguments):
        messages = self._workspace.public(self._readable(token, arguments).id)
        shown = [m for m in reversed(messages) if (not m.thread_ts or m.broadcast) and _within(m, arguments)]
        return self._message_page(shown, messages, arguments)

    def _replies(self, token, arguments):
        channel = self._readable(token, arguments)
        parent = self._message(channel, arguments.get("ts"), "thread_not_found")
        messages = self._workspace.public(channel.id)
        # The parent comes first whatever the time range.
        shown = [parent, *(m for m in messages if m.thread_ts == parent.ts and _within(m, arguments))]
        return self._message_page(shown, messages, arguments)

    def _message_page(self, shown, messages, arguments):
        page, paging = _page(shown, arguments)
        replies = Counter(message.thread_ts for message in messages)
        bodies = [self._workspace.as_json(m, metadata=flag(arguments.get("include_all_metadata"))) for m in page]
        for body in bodies:
            if count := replies[body["ts"]]:
                body |= {"thread_ts": body["ts"], "reply_count": count}
        return {"messages": bodies} | paging

    def _info(self, token, arguments):
        channel = self._channel(token, arguments.get("channel"))
        _require(token, f"{_KINDS[_kind(channel)]}:read")
        return {"channel": _channel_json(channel, token)}

    def _members(self, token, arguments):
        channel = self._channel(token, arguments.get("channel"))
        _require(token, f"{_KINDS[_kind(channel)]}:read")
        people = [user.id for user in self._workspace.users.values() if not user.bot_id]
        page, paging = _page([*channel.members, *(one for one in people if one not in channel.absent)], arguments)
        return {"members": page} | paging

    def _list_own(self, token, arguments):
        listing = self._list(token, arguments, own=True)
        for channel in listing["channels"]:
            del channel["is_member"]
        return listing

    def _list(self, token, arguments, *, own=False):
        kinds = str(arguments.get("types") or "public_channel").split(",")
        for kind in kinds:
            if kind not in _KINDS:
                raise SlackError("invalid_types")
            _require(token, f"{_KINDS[kind]}:read")
        channels = [
            channel
            for channel in self._workspace.all_channels()
            if _kind(channel) in kinds
            and (not (channel.private or own) or token.user.id in channel.members)
            and not (channel.archived and flag(arguments.get("exclude_archived")))
        ]
        # Slack cuts pages before it filters them, so they may be short or empty.
        hidden = [None] * (self._workspace.empty_pages * _page_size(arguments))
        page, paging = _page([*hidden, *channels], arguments)
        return {"channels": [_channel_json(channel, token) for channel in page if channel]} | paging

    def _open_direct(self, token, arguments):
        return {"channel": {"id": self._workspace.direct_channel(str(arguments.get("users")), token.user.id).id}}

    def _user(self, _, arguments):
        user = self._workspace.users.get(arguments.get("user"))
        if user is None:
            raise SlackError("user_not_found")
        names = {"name": user.name, "real_name": user.name, "profile": {"display_name": user.name}}
        standing = {"team_id": user.team, "is_bot": bool(user.bot_id), "is_stranger": user.team == GUEST_TEAM}
        standing |= {"deleted": user.deleted, "is_restricted": user.guest}
        if org := self._workspace.org_of(user.id):
            standing["enterprise_user"] = {"id": user.id, "enterprise_id": org, "teams": [user.team, *user.also_in]}
        return {"user": {"id": user.id, "tz": user.time_zone} | names | standing}

    def _start_upload(self, _, arguments):
        length = str(arguments.get("length"))
        if not arguments.get("filename") or not length.isdecimal() or int(length) == 0:
            raise SlackError("invalid_arguments")
        file = File(self._workspace.new_id("F"), arguments["filename"])
        self._workspace.files[file.id] = file
        self._upload_sizes[file.id] = int(length)
        return {"file_id": file.id, "upload_url": f"{self._url}upload/{file.id}"}

    def receive_upload(self, file_id, content):
        if self._upload_sizes.get(file_id) != len(content):
            raise SlackError("upload_failed")
        self._workspace.files[file_id] = replace(self._workspace.files[file_id], content=content)

    def _complete_upload(self, token, arguments):
        entries = structured(arguments, "files", list, "invalid_arguments")
        if not entries:
            raise SlackError("invalid_arguments")
        files = [self._uploaded(entry) for entry in entries]
        if arguments.get("channel_id"):
            channel = self._writable(token, arguments["channel_id"], by_name=False)
            thread_ts = self._thread(channel, arguments)
            files = [replace(f, channel=channel.id, thread_ts=thread_ts, shared_at=time.time()) for f in files]
            comment = arguments.get("initial_comment") or ""
            self._workspace.post(channel.id, token.user.id, text=comment, thread_ts=thread_ts, files=tuple(files))
        for file in files:
            self._workspace.files[file.id] = file
            del self._upload_sizes[file.id]
        return {"files": [{"id": f.id, "title": f.title, "permalink": f"{self._url}files/{f.id}"} for f in files]}

    def _uploaded(self, entry) -> File:
        file = self._workspace.files.get(entry.get("id"))
        if file is None or file.content is None or file.id not in self._upload_sizes:
            raise SlackError("file_not_found")
        return replace(file, title=entry.get("title") or file.name)


def _require(token: Token, scope):
    if scope not in token.scopes:
        raise SlackError("missing_scope", needed=scope, provided=",".join(sorted(token.scopes)))


def _kind(channel) -> str:
    return "im" if channel.direct_with else "private_channel" if channel.private else "public_channel"


def _channel_json(channel, token):
    return {
        "id": channel.id,
        "name": channel.name,
        "is_channel": not channel.direct_with,
        "is_im": bool(channel.direct_with),
        "is_private": channel.private,
        "is_archived": channel.archived,
        "is_ext_shared": channel.shared,
        "is_member": token.user.id in channel.members,
    }


def _within(message, arguments) -> bool:
    oldest, latest, ts = _bound(arguments, "oldest", "0"), _bound(arguments, "latest", "inf"), Decimal(message.ts)
    return oldest <= ts <= latest if flag(arguments.get("inclusive")) else oldest < ts < latest


def _bound(arguments, name, default) -> Decimal:
    try:
        return Decimal(str(arguments.get(name) or default))
    except InvalidOperation:
        raise SlackError(f"invalid_ts_{name}") from None


def _page_size(arguments) -> int:
    if not (limit := str(arguments.get("limit") or "100")).isdecimal():
        raise SlackError("invalid_limit")
    return min(int(limit) or 100, 999)


def _page(items, arguments):
    if not (cursor := str(arguments.get("cursor") or "0")).isdecimal():
        raise SlackError("invalid_cursor")
    end = int(cursor) + _page_size(arguments)
    more = end < len(items)
    return items[int(cursor) : end], {"has_more": more, "response_metadata": {"next_cursor": str(end) if more else ""}}
