"""A web page that draws the workspace much as Slack does, and lets the on-call user type and click."""

from datetime import UTC, datetime
from html import escape
from pathlib import Path

from aiohttp import web
from yarl import URL

from tests.lab.slack.workspace import ONCALL, Workspace

_STATIC = Path(__file__).parent / "static"
_HEADERS = {"Content-Security-Policy": "default-src 'self'", "Cache-Control": "no-store"}
_TAGS = {"bold": "b", "italic": "i", "strike": "s", "code": "code"}


def routes(slack) -> list:
    workspace = slack.workspace

    async def index(_):
        return web.FileResponse(_STATIC / "index.html", headers=_HEADERS)

    async def permalink(request):
        raise web.HTTPFound(URL("/").with_query(channel=request.match_info["channel"]))

    async def view(request):
        revision = workspace.revision
        if request.query.get("seen") == str(revision):
            return web.Response(status=204)
        channel = workspace.find_channel(request.query.get("channel") or slack.channel_id)
        if channel is None:
            raise web.HTTPNotFound(text="There is no such channel.")
        drawn = {"channels": _channels(workspace, channel), "messages": _threads(workspace, channel)}
        return web.json_response(drawn | {"revision": revision, "channel": channel.id}, headers=_HEADERS)

    async def act(request):
        # Another site open in the same browser cannot send JSON here, so it cannot act for the user.
        if request.content_type != "application/json":
            raise web.HTTPUnsupportedMediaType
        try:
            _act(slack, await request.json())
        except (LookupError, ValueError) as problem:
            raise web.HTTPBadRequest(text=str(problem)) from None
        return web.Response(status=204)

    async def download(request):
        file = workspace.files.get(request.match_info["id"])
        if file is None or file.content is None:
            raise web.HTTPNotFound
        headers = _HEADERS | {"X-Content-Type-Options": "nosniff"}
        return web.Response(body=file.content, content_type="text/plain", charset="utf-8", headers=headers)

    return [
        web.get("/", index),
        web.get("/archives/{channel}/{message}", permalink),
        web.get("/view", view),
        web.post("/act", act),
        web.get("/files/{id}", download),
        web.static("/static", _STATIC),
    ]


def _act(slack, action):
    channel = slack.channel(action.get("channel")).id
    message = slack.workspace.message(channel, action.get("ts"))
    if "button" in action:
        if message is None:
            raise LookupError("That message is gone.")
        slack.click(message, action["button"])
        return
    name, _, rest = action["text"].strip().partition(" ")
    if not name.startswith("/"):
        slack.say(action["text"], thread=message, channel=channel)
    elif message:
        raise ValueError(f"{name} is not supported in threads. Mention @stepwatch instead.")
    elif name != slack.command_name:
        raise ValueError(f"{name} is not a valid command. Try {slack.command_name} help.")
    else:
        slack.command(rest, channel=channel)


def _channels(workspace: Workspace, shown) -> str:
    return "".join(
        f'<a href="/?channel={channel.id}" class="{"shown" if channel.id == shown.id else ""}">'
        f"{'Direct messages' if channel.direct_with else '# ' + escape(channel.name)}</a>"
        for channel in workspace.all_channels()
        if channel.direct_with in (None, ONCALL)
    )


def _threads(workspace: Workspace, channel) -> str:
    drawn = []
    for parent, replies in workspace.threads(channel.id, ONCALL):
        thread = "".join(_message(workspace, reply) for reply in replies)
        if not parent.only_for:
            thread += f'<button class="reply" data-thread="{parent.ts}">Reply in thread</button>'
        drawn.append(f'<section>{_message(workspace, parent)}<div class="thread">{thread}</div></section>')
    return "".join(drawn) or '<p class="empty">Nothing has been posted here.</p>'


def _message(workspace, message) -> str:
    if message.deleted:
        return '<article><div class="avatar"></div><div class="body context">This message was deleted.</div></article>'
    author = workspace.users[message.user]
    notes = f"{datetime.fromtimestamp(message.posted_at, UTC).astimezone():%H:%M}"
    notes += " (edited)" * bool(message.edited_at) + " · Only visible to you" * bool(message.only_for)
    badge = '<span class="badge">APP</span>' if author.bot_id else ""
    body = "".join(_paragraph(workspace, message, paragraph) for paragraph in message.paragraphs)
    return (
        f'<article class="{"ephemeral" if message.only_for else ""}">'
        f'<div class="avatar {"app" if author.bot_id else ""}">{escape(author.name[0].upper())}</div><div class="body">'
        f"<header><b>{escape(author.name)}</b>{badge}<small>{notes}</small></header>"
        f"{body}{''.join(map(_file, message.files))}</div></article>"
    )


def _paragraph(workspace, message, paragraph) -> str:
    inside = "".join(_span(workspace, span) for span in paragraph.spans)
    inside += "".join(_button(message, button) for button in paragraph.buttons)
    return f'<div class="{paragraph.kind}">{inside}</div>'


def _span(workspace, span) -> str:
    drawn = escape(workspace.label(span))
    if span.kind == "link":
        drawn = f"<a{_href(span.target)}>{drawn}</a>"
    elif span.kind in ("ping", "channel"):
        drawn = f'<span class="mention">{drawn}</span>'
    for style in sorted(span.styles):
        drawn = f"<{_TAGS[style]}>{drawn}</{_TAGS[style]}>"
    return drawn


def _href(url) -> str:
    safe = url.startswith(("http://", "https://"))
    return f' href="{escape(url)}" target="_blank" rel="noreferrer"' if safe else ""


def _button(message, button) -> str:
    label = escape(button["text"]["text"])
    attributes = f'class="button {button.get("style", "")}" data-ts="{message.ts}" data-button="{label}"'
    if "url" in button:
        return f"<a {attributes}{_href(button['url'])}>{label}</a>"
    return f"<button {attributes}>{label}</button>"


def _file(file) -> str:
    preview = "\n".join(file.content[:2000].decode(errors="replace").splitlines()[:5])
    return (
        f'<div class="file"><a href="/files/{file.id}" target="_blank">{escape(file.title)}</a>'
        f' <small>{len(file.content):,} bytes</small><div class="code">{escape(preview)}</div></div>'
    )
