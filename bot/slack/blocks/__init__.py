"""Draws a document as a Slack message.

Text goes into rich-text elements, which Slack shows literally: mrkdwn has no escape for backticks or asterisks.
Any document fits Slack's limits. The longest parts are cut first, so that a huge log cannot push out the next
step or the buttons, and every cut is marked.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from bot.slack.blocks._escaping import (
    DATE_FORMAT,
    as_mrkdwn,
    clip,
    clip_escaped,
    is_web_address,
    plain_text,
    printable,
    sanitized,
    size,
)
from bot.slack.blocks._tables import lay_out
from bot.views.document import (
    Button,
    Buttons,
    Code,
    Document,
    Link,
    Mention,
    Moment,
    Paragraph,
    Span,
    Strong,
    Table,
    Verbatim,
)

Json = dict[str, Any]
_Text = Paragraph | Verbatim

_MAX_BLOCKS = 50
_MAX_TEXT = 11_000  # Slack refuses blocks with about 13,200 characters in all; the rest is for buttons
_MAX_PLAIN_TEXT = 3_900  # UTF-8 bytes; longer text is refused in an edit, and split into several messages in a post
_MAX_BUTTONS = 25
_LONGEST_ASIDE = 3_000
_LONGEST_GIST = 500
_LONGEST_LABEL = 75
_LONGEST_WORDS = 2_000
_CUT = " … [cut to fit Slack]"
_NO_AUTO_FORMAT = {"parse": "none", "unfurl_links": False, "unfurl_media": False}
# What mrkdwn would read as a style, a quote or an emoji.
_STYLING = re.compile(r"[*~`]|(?<![^\W_])_|:[\w+-]+:|^>", re.MULTILINE)


def render(document: Document) -> Json:
    """The arguments of a post, an edit or a response that shows this document."""
    parts = _bounded(_drawable(document))
    fitted = iter(_fit([part for part in parts if not isinstance(part, Buttons)], _MAX_TEXT))
    blocks = [_actions(part) if isinstance(part, Buttons) else _block(next(fitted)) for part in parts]
    return {"text": clip_escaped(_gist(document), _LONGEST_GIST), "blocks": blocks, "mrkdwn": False} | _NO_AUTO_FORMAT


def render_plain(document: Document) -> Json:
    """The same without blocks, for when Slack refuses them. Mentions still notify; buttons are left out."""
    parts = [part for part in _bounded(_drawable(document)) if not isinstance(part, Buttons)]
    room = _MAX_PLAIN_TEXT
    # Escaping adds an unknown amount. The loop ends, because fifty parts that are cut to nothing still fit.
    while len((text := "\n".join(map(_plain, _fit(parts, room)))).encode()) > _MAX_PLAIN_TEXT:
        room = room * 3 // 4
    return {"text": text or clip_escaped(_gist(document), _LONGEST_GIST), "blocks": []} | _NO_AUTO_FORMAT


def _gist(document: Document) -> str:
    return " ".join(printable(document.gist).split()) or "stepwatch"


def _drawable(document: Document) -> list[_Text | Buttons]:
    """Sanitized parts, none empty."""
    parts: list[_Text | Buttons] = []
    room = _MAX_BUTTONS
    for part in chain.from_iterable(lay_out(part) if isinstance(part, Table) else [part] for part in document.parts):
        if isinstance(part, Buttons):
            if buttons := tuple(filter(_is_valid, part.buttons))[:room]:
                parts.append(Buttons(buttons))
                room -= len(buttons)
        elif isinstance(part, Verbatim):
            if part.text.strip():
                parts.append(Verbatim(printable(part.text).strip("\n")))
        else:
            spans = [span for span in map(sanitized, part.spans) if plain_text(span)]
            if any(plain_text(span).strip() for span in spans):
                if isinstance(last := spans[-1], str):
                    spans[-1] = last.rstrip("\n") or " "
                parts.append(Paragraph(tuple(spans), part.aside))
    return parts or [Paragraph((_gist(document),))]


def _is_valid(button: Button) -> bool:
    """A button whose command is too long is dropped, because a shortened command would ask for something else."""
    if not button.label.strip():
        return False
    return is_web_address(button.url) if button.url else 0 < size(printable(button.words)) <= _LONGEST_WORDS


def _bounded(parts: list[_Text | Buttons]) -> list[_Text | Buttons]:
    """Keeps within Slack's limit on blocks by joining consecutive paragraphs, and then by dropping the middle."""
    if len(parts) <= _MAX_BLOCKS:
        return parts
    runs: list[list[Span] | Verbatim | Buttons] = []
    for part in parts:
        if not isinstance(part, Paragraph):
            runs.append(part)
        elif runs and isinstance(runs[-1], list):
            runs[-1] += ["\n", *part.spans]
        else:
            runs.append(list(part.spans))
    parts = [Paragraph(tuple(run)) if isinstance(run, list) else run for run in runs]
    if len(parts) <= _MAX_BLOCKS:
        return parts
    return [*parts[: _MAX_BLOCKS - 4], Paragraph((_CUT.strip(),), aside=True), *parts[-3:]]


def _fit(parts: list[_Text], room: int) -> list[_Text]:
    """Small parts stay whole, and the large ones share what is left equally."""
    sizes = [size(part.text) if isinstance(part, Verbatim) else sum(map(_span_size, part.spans)) for part in parts]
    fitted = list(parts)
    for done, index in enumerate(sorted(range(len(parts)), key=sizes.__getitem__)):
        share = room // (len(parts) - done)
        if sizes[index] > share:
            fitted[index] = _shortened(parts[index], max(0, share - len(_CUT)))
        room -= min(sizes[index], share)
    return fitted


def _span_size(span: Span) -> int:
    """The size of its larger form. Every span costs at least two, which limits their number."""
    return max(size(as_mrkdwn(span)), size(plain_text(span))) + 2


def _shortened(part: _Text, room: int) -> _Text:
    if isinstance(part, Verbatim):
        return Verbatim(_start(part.text, room) + _CUT)
    spans: list[Span] = []
    for span in part.spans:
        if _span_size(span) > room:
            if not isinstance(span, Moment | Mention) and (start := _start(plain_text(span), room)):
                spans.append(start)
            break
        spans.append(span)
        room -= _span_size(span)
    return Paragraph((*spans, _CUT))  # no longer an aside, whose escaping would outgrow the room


def _start(text: str, room: int) -> str:
    """Whole lines, unless that wastes half the room."""
    start = clip(text, room).removesuffix("…")
    line_end = start.rfind("\n") + 1
    return start[:line_end] if line_end > len(start) // 2 else start


def _block(part: _Text) -> Json:
    if isinstance(part, Verbatim):
        return _rich_text("rich_text_preformatted", [{"type": "text", "text": part.text}])
    # Only a context block is drawn small, and it takes no rich text.
    if part.aside and not _STYLING.search("".join(map(plain_text, part.spans))):
        text = "".join(_small(span) for span in part.spans)
        if size(text) <= _LONGEST_ASIDE:
            return {"type": "context", "elements": [{"type": "mrkdwn", "text": text, "verbatim": True}]}
    return _rich_text("rich_text_section", map(_element, part.spans))


def _small(span: Span) -> str:
    return f"`{as_mrkdwn(span)}`" if isinstance(span, Code) and "\n" not in span.text else as_mrkdwn(span)


def _rich_text(kind: str, elements: Iterable[Json]) -> Json:
    return {"type": "rich_text", "elements": [{"type": kind, "elements": list(elements)}]}


def _element(span: Span) -> Json:
    match span:
        case Strong(text):
            return {"type": "text", "text": text, "style": {"bold": True}}
        case Code(text):
            return {"type": "text", "text": text, "style": {"code": True}}
        case Link(text, url):
            return {"type": "link", "text": text, "url": url}
        case Moment(at):
            return {"type": "date", "timestamp": int(at), "format": DATE_FORMAT, "fallback": plain_text(span)}
        case Mention("here"):
            return {"type": "broadcast", "range": "here"}
        case Mention(who) if who.startswith("S"):
            return {"type": "usergroup", "usergroup_id": who}
        case Mention(who):
            return {"type": "user", "user_id": who}
    return {"type": "text", "text": span}


def _actions(part: Buttons) -> Json:
    return {"type": "actions", "elements": list(_buttons(part.buttons))}


def _buttons(buttons: Iterable[Button]) -> Iterator[Json]:
    for number, button in enumerate(buttons):
        label = clip_escaped(" ".join(printable(button.label).split()), _LONGEST_LABEL)
        action = {"url": button.url} if button.url else {"value": printable(button.words)}
        text = {"type": "plain_text", "text": label, "emoji": False}
        yield {"type": "button", "action_id": f"{'open' if button.url else 'ask'}:{number}", "text": text} | action


def _plain(part: _Text) -> str:
    if isinstance(part, Verbatim):
        return f"```\n{_without_backticks(as_mrkdwn(part.text))}\n```"
    return _without_backticks("".join(map(as_mrkdwn, part.spans)))


def _without_backticks(text: str) -> str:
    """Three backticks would open or close a fence."""
    return text.replace("`", "\N{MODIFIER LETTER GRAVE ACCENT}")
