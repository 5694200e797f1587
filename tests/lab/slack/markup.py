"""Reads a message as Slack's clients do, into paragraphs of spans.

Plain text, pings, links, the page and the terminal all start from this one reading, so they cannot disagree.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime

EMOJI = {
    "red_circle": "🔴",
    "large_green_circle": "🟢",
    "large_yellow_circle": "🟡",
    "large_orange_circle": "🟠",
    "large_blue_circle": "🔵",
    "white_circle": "⚪",
    "white_check_mark": "✅",
    "double_vertical_bar": "⏸",
    "warning": "⚠",
    "x": "❌",
    "eyes": "👀",
    "question": "❓",
}
# Slack links any name that ends in a known top-level domain; these are the ones tenants' names tend to end in.
ADDRESS = r"https?://[^\s<>|]*[^\s<>|.,)]|(?<![\w@./-])(?:[a-z0-9-]+\.)+(?:com|org|net|io|dev|app|de|sh|py)\b(?!\.?\w)"
_BARE = re.compile(rf"(?P<address>{ADDRESS})|(?<!\w)(?P<name>[@#][a-z][\w-]*)")
_INLINE = re.compile(
    r"<(?P<angle>[^<>\n]+)>|`(?P<code>[^`\n]+)`"
    r"|(?<![^\W_])(?P<mark>[*_~])(?P<marked>[^\s*_~](?:<[^<>\n]+>|[^\n<])*?)(?P=mark)(?![^\W_])"
)
_ANGLE = re.compile(r"<([^<>\n]+)>")
_STYLES = {"*": "bold", "_": "italic", "~": "strike"}
_BROADCASTS = ("here", "channel", "everyone")


@dataclass(frozen=True)
class Span:
    text: str
    kind: str = "text"  # or link, ping, channel, date
    target: str = ""
    styles: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Paragraph:
    kind: str  # text, header, context, code, quote, field, divider or buttons
    spans: tuple[Span, ...] = ()
    buttons: tuple[dict, ...] = ()

    @property
    def plain(self) -> str:
        if self.kind == "buttons":
            return " ".join(f"[{button['text']['text']}]" for button in self.buttons)
        return "".join(span.text for span in self.spans)


def escape(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _unescape(text: str) -> str:
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def link_addresses(text: str) -> str:
    """Wrap bare addresses as Slack does in the text that it stores and delivers."""

    def wrap(match):
        found = match[0]
        if found.startswith("<"):
            return found
        return f"<{found}>" if "://" in found else f"<http://{found}|{found}>"

    return re.sub(rf"<[^<>]*>|{ADDRESS}", wrap, text)


def read_mrkdwn(text: str, *, links: bool, names: bool, kind: str = "text") -> Iterator[Paragraph]:
    """`links` and `names` say whether bare addresses and bare @names and #names come alive."""
    for index, piece in enumerate(re.split(r"```\n?(.+?)\n?```", text, flags=re.DOTALL)):
        if index % 2:
            yield Paragraph("code", tuple(_code(piece, links)))
            continue
        for quoted, part in enumerate(re.split(r"((?:^(?:>|&gt;).*\n?)+)", piece, flags=re.MULTILINE)):
            body = re.sub(r"(?m)^(?:>|&gt;) ?", "", part).strip("\n")
            if body:
                yield Paragraph("quote" if quoted % 2 else kind, tuple(_inline(body, links, names)))


def _inline(text, links, names) -> Iterator[Span]:
    position = 0
    for match in _INLINE.finditer(text):
        yield from _bare(_emoji(text[position : match.start()]), links, names)
        position = match.end()
        if match["angle"]:
            yield _angle(match["angle"])
        elif match["code"]:
            yield from _styled(_code(match["code"], links), "code")
        else:
            yield from _styled(_inline(match["marked"], links, names), _STYLES[match["mark"]])
    yield from _bare(_emoji(text[position:]), links, names)


def _emoji(text):
    return re.sub(r":(\w+):", lambda match: EMOJI.get(match[1], match[0]), text)


def _styled(spans, style):
    return (replace(span, styles=span.styles | {style}) for span in spans)


def _code(text, links) -> Iterator[Span]:
    """Backticks stop styling, but not <!here> or a link."""
    for index, piece in enumerate(_ANGLE.split(text)):
        yield from [_angle(piece)] if index % 2 else _bare(piece, links, names=False)


def _bare(text, links, names) -> Iterator[Span]:
    position = 0
    for match in _BARE.finditer(text):
        if not (links if match["address"] else names):
            continue
        yield Span(_unescape(text[position : match.start()]))
        position, found = match.end(), _unescape(match[0])
        if match["address"]:
            yield Span(found, "link", found if "://" in found else f"http://{found}")
        else:
            yield Span(found, "ping" if found[0] == "@" else "channel", found[1:])
    yield Span(_unescape(text[position:]))


def _angle(inside) -> Span:
    target, _, label = map(_unescape, inside.partition("|"))
    if target.startswith("@"):
        return Span(target, "ping", target[1:])
    if target.startswith("#"):
        return Span(f"#{label}" if label else target, "channel", target[1:])
    if target.startswith("!subteam^"):
        group = target.removeprefix("!subteam^")
        return Span(label or f"@{group}", "ping", group)
    if date := re.fullmatch(r"!date\^(\d{1,11})\^([^^]+)(?:\^.*)?", target):
        return _date(int(date[1]), date[2], label)
    if target.startswith("!"):
        return Span(f"@{target[1:]}", "ping", target[1:]) if target[1:] in _BROADCASTS else Span(f"<{label or target}>")
    return Span(label or target, "link", target)


def _date(epoch, pattern, fallback) -> Span:
    moment, now = datetime.fromtimestamp(epoch, UTC).astimezone(), datetime.now(UTC).astimezone()
    day = {0: "today", -1: "yesterday", 1: "tomorrow"}.get((moment.date() - now.date()).days)
    days = {
        "date": f"{moment:%B} {moment.day}, {moment.year}",
        "date_short": f"{moment:%b} {moment.day}, {moment.year}",
        "date_long": f"{moment:%A, %B} {moment.day}, {moment.year}",
    }
    words = days | {f"{name}_pretty": day or text for name, text in days.items()}
    words |= {"date_num": f"{moment:%Y-%m-%d}", "time": f"{moment:%H:%M}", "time_secs": f"{moment:%H:%M:%S}"}
    words["ago"] = _ago((now - moment).total_seconds())
    if not set(re.findall(r"{(\w+)}", pattern)) <= words.keys():
        return Span(fallback)
    return Span(re.sub(r"{(\w+)}", lambda match: words[match[1]], pattern), "date", str(epoch))


def _ago(seconds) -> str:
    for unit, size in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if count := int(abs(seconds) // size):
            span = f"{count} {unit}{'s' * (count > 1)}"
            return f"{span} ago" if seconds > 0 else f"in {span}"
    return "just now"


def read_blocks(blocks) -> Iterator[Paragraph]:
    for block in blocks:
        match block["type"]:
            case "header" | "section":
                if "text" in block:
                    yield from _text_object(block["text"], "header" if block["type"] == "header" else "text")
                for field in block.get("fields", ()):
                    yield from _text_object(field, "field")
                if block.get("accessory", {}).get("type") == "button":
                    yield _buttons(block, [block["accessory"]])
            case "context":
                parts = [part for element in block["elements"] for part in _text_object(element, "context")]
                yield Paragraph("context", tuple(span for part in parts for span in (Span("  "), *part.spans))[1:])
            case "actions":
                yield _buttons(block, block["elements"])
            case "rich_text":
                yield from map(_rich, block["elements"])
            case "image":
                yield from _text_object(block, "context")
            case "divider":
                yield Paragraph("divider")


def _buttons(block, elements):
    return Paragraph("buttons", buttons=tuple(e | {"block_id": block.get("block_id", "")} for e in elements))


def _text_object(node, kind) -> Iterator[Paragraph]:
    if node["type"] == "mrkdwn":
        live = not node.get("verbatim", False)
        yield from read_mrkdwn(node["text"], links=live, names=live, kind=kind)
    elif node["type"] == "image":
        yield Paragraph(kind, (Span(f"(image: {node['alt_text']})"),))
    else:
        text = _unescape(node["text"])
        yield Paragraph(kind, (Span(_emoji(text) if node.get("emoji", True) else text),))


def _rich(node) -> Paragraph:
    if node["type"] != "rich_text_list":
        kind = {"rich_text_preformatted": "code", "rich_text_quote": "quote"}.get(node["type"], "text")
        return Paragraph(kind, tuple(map(_rich_span, node["elements"])))
    spans = []
    for number, item in enumerate(node["elements"], 1):
        bullet = "•" if node["style"] == "bullet" else f"{number}."
        spans += [Span("\n" * (number > 1) + f"{bullet} "), *map(_rich_span, item["elements"])]
    return Paragraph("text", tuple(spans))


def _rich_span(node) -> Span:
    match node["type"]:
        case "text":
            span = Span(node["text"])
        case "link":
            span = Span(node.get("text", node["url"]), "link", node["url"])
        case "emoji":
            span = Span(_emoji(f":{node['name']}:"))
        case "date":
            span = _date(node["timestamp"], node["format"], node.get("fallback", ""))
        case "channel":
            span = Span(f"#{node['channel_id']}", "channel", node["channel_id"])
        case _:
            target = node.get("user_id") or node.get("usergroup_id") or node["range"]
            span = Span(f"@{target}", "ping", target)
    return replace(span, styles=frozenset(name for name, on in node.get("style", {}).items() if on))


def read_attachments(attachments) -> Iterator[Paragraph]:
    """The older message format, which Argo CD Notifications still sends."""
    for attachment in attachments:
        texts = [attachment.get(name) for name in ("pretext", "title", "text")]
        texts += [f"*{field.get('title')}*\n{field.get('value')}" for field in attachment.get("fields") or ()]
        for text in filter(None, texts):
            yield from read_mrkdwn(text, links=True, names=False, kind="quote")
        yield from read_blocks(attachment.get("blocks") or ())
