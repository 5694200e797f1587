"""Draws a channel and its threads in a terminal."""

import re
from datetime import UTC, datetime

from rich.console import Group
from rich.padding import Padding
from rich.text import Text

from tests.lab.slack.workspace import ONCALL

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_STYLES = {"code": "cyan", "link": "underline", "ping": "blue", "channel": "blue", "context": "dim", "header": "bold"}
_MARGINS = {"code": "│ ", "quote": "▌ "}


def draw_channel(slack) -> Group:
    """For `rich.print` or a Console. Text stays text: neither Rich's markup nor control characters act."""
    shown = slack.channel()
    parts = [Text.assemble((f"#{shown.name}", "bold"), ("  (local stand-in for Slack)", "dim"))]
    for parent, replies in slack.workspace.threads(shown.id, ONCALL):
        parts.append(Padding(_message(slack.workspace, parent), (1, 0, 0, 0), expand=False))
        parts += [Padding(_message(slack.workspace, reply), (1, 0, 0, 4), expand=False) for reply in replies]
    return Group(*parts)


def _message(workspace, message) -> Text:
    if message.deleted:
        return Text("This message was deleted.", "dim")
    notes = f"  {datetime.fromtimestamp(message.posted_at, UTC).astimezone():%H:%M:%S}"
    notes += " (edited)" * bool(message.edited_at) + " · only visible to you" * bool(message.only_for)
    author = "↳ " * bool(message.thread_ts) + workspace.users[message.user].name
    lines = [Text.assemble((author, "bold"), (notes, "dim"))]
    for paragraph in message.paragraphs:
        margin = Text(_MARGINS.get(paragraph.kind, ""))
        lines += [margin + line for line in _paragraph(workspace, paragraph).split(allow_blank=True)]
    lines += [Text(_inert(f"(file {file.name}, {len(file.content):,} bytes)"), "dim") for file in message.files]
    return Text("\n").join(lines)


def _paragraph(workspace, paragraph) -> Text:
    if not paragraph.spans:
        return Text("─" * 20 if paragraph.kind == "divider" else _inert(paragraph.plain), "bold")
    text = Text()
    for span in paragraph.spans:
        names = [_STYLES.get(paragraph.kind, ""), _STYLES.get(span.kind, ""), *(_STYLES.get(s, s) for s in span.styles)]
        text.append(_inert(workspace.label(span)), " ".join(names).strip())
    return text


def _inert(text):
    return _CONTROL.sub("\N{REPLACEMENT CHARACTER}", text)
