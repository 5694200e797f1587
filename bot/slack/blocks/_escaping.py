"""Text as Slack will show it literally, and its size as Slack counts it."""

import re
from datetime import UTC, datetime
from urllib.parse import urlsplit

from bot.views.document import Code, Link, Mention, Moment, Span, Strong

DATE_FORMAT = "{date_short_pretty} {time}"
_LONGEST_URL = 2000
_LAST_SECOND = 2**32
# Control characters, halves of surrogate pairs, and marks that reorder the text around them.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069]")
_MENTION = re.compile(r"here|[UWS][A-Z0-9]{2,30}")


def printable(text: str) -> str:
    return _UNPRINTABLE.sub("\N{REPLACEMENT CHARACTER}", text.replace("\r\n", "\n"))


def escape(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def size(text: str) -> int:
    """In UTF-16 units, the stricter reading of Slack's "characters"."""
    return len(text) if text.isascii() else len(text.encode("utf-16-le")) // 2


def clip(text: str, most: int) -> str:
    """At most this size, with a cut marked."""
    if size(text) <= most:
        return text
    return text[:most].encode("utf-16-le")[: 2 * max(0, most - 1)].decode("utf-16-le", "ignore") + "…"


def clip_escaped(text: str, most: int) -> str:
    """Escaped first, since Slack counts the entities, and never cut inside one."""
    return re.sub(r"&[a-z]*…$", "…", clip(escape(text), most))


def is_web_address(url: str) -> bool:
    if len(url) > _LONGEST_URL or not url.isprintable() or re.search(r"[\s<>|]", url):
        return False
    try:
        parts = urlsplit(url)
    except ValueError:
        return False
    return parts.scheme in ("http", "https") and bool(parts.netloc)


def sanitized(span: Span) -> Span:
    """The span with printable text. A link, time or mention that Slack would refuse becomes plain words."""
    match span:
        case Strong(text) | Code(text):
            return type(span)(printable(text))
        case Link(text, url):
            return Link(printable(text) or url, url) if is_web_address(url) else printable(text)
        case Moment(at):
            return span if 0 <= at < _LAST_SECOND else "an unknown time"
        case Mention(who):
            return span if _MENTION.fullmatch(who) else printable(f"@{who.removeprefix('@')}")
    return printable(span)


def plain_text(span: Span) -> str:
    """A sanitized span where there is no markup at all."""
    match span:
        case Strong(text) | Code(text) | Link(text):
            return text
        case Moment(at):
            return f"{datetime.fromtimestamp(at, UTC):%Y-%m-%d %H:%M} UTC"
        case Mention(who):
            return f"@{who}"
    return span


def as_mrkdwn(span: Span) -> str:
    """A sanitized span in mrkdwn. It cannot ping or link by its text, but `*`, `_` and `~` have no escape."""
    match span:
        case Link(text, url):
            return f"<{escape(url)}|{escape(' '.join(text.split()))}>"
        case Moment(at):
            return f"<!date^{int(at)}^{DATE_FORMAT}|{plain_text(span)}>"
        case Mention("here"):
            return "<!here>"
        case Mention(who):
            return f"<!subteam^{who}>" if who.startswith("S") else f"<@{who}>"
    return escape(plain_text(span))
