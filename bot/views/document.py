"""The content of a message, independent of where it is shown. Slack and the terminal draw the same document.

Every string in a document is literal text. Only the span types below carry markup, so nothing that comes from a
cluster or a user can ping, link or break out of its place.
"""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Strong:
    text: str


@dataclass(frozen=True, slots=True)
class Code:
    text: str


@dataclass(frozen=True, slots=True)
class Link:
    text: str
    url: str


@dataclass(frozen=True, slots=True)
class Moment:
    """A time, shown in the reader's zone where the destination can."""

    at: float


@dataclass(frozen=True, slots=True)
class Mention:
    """A Slack user or group by id, or `here`. It comes from the settings or from Slack, never from cluster text."""

    id: str


Span = str | Strong | Code | Link | Moment | Mention


@dataclass(frozen=True, slots=True)
class Paragraph:
    spans: tuple[Span, ...]
    aside: bool = False  # drawn smaller or dimmer


@dataclass(frozen=True, slots=True)
class Verbatim:
    """A log excerpt or other preformatted text."""

    text: str


@dataclass(frozen=True, slots=True)
class Table:
    header: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]


@dataclass(frozen=True, slots=True)
class Button:
    """Asks what `/rollout <words>` would, or opens `url`."""

    label: str
    words: str = ""
    url: str = ""


@dataclass(frozen=True, slots=True)
class Buttons:
    buttons: tuple[Button, ...]


Part = Paragraph | Verbatim | Table | Buttons


@dataclass(frozen=True, slots=True)
class Attachment:
    filename: str
    text: str


@dataclass(frozen=True, slots=True)
class Document:
    """One message or answer."""

    gist: str  # the one line that a phone's notification shows
    parts: tuple[Part, ...] = ()
    attachment: Attachment | None = None


def say(*spans: Span, aside: bool = False) -> Paragraph:
    return Paragraph(tuple(span for span in spans if span != ""), aside)


def remark(text: str) -> Document:
    """A document of one plain paragraph."""
    return Document(text, (say(text),))
