"""What the stand-in remembers. Records are frozen, so a test reads them while the server goes on.

Times are `time.time()`, to compare with timestamps from a cluster.
"""

from dataclasses import dataclass, field
from functools import cached_property

from tests.lab.slack import markup


class SlackError(Exception):
    """An answer with ok=false."""

    def __init__(self, error: str, **details):
        super().__init__(error)
        self.body = {"ok": False, "error": error, **details}


@dataclass(frozen=True)
class User:
    id: str
    name: str
    team: str
    bot_id: str | None = None
    also_in: tuple[str, ...] = ()  # further workspaces of the same organisation
    time_zone: str | None = "UTC"
    deleted: bool = False  # the account is deactivated
    guest: bool = False


@dataclass(frozen=True)
class Channel:
    id: str
    name: str
    members: frozenset[str] = frozenset()  # of apps only: people are everywhere, unless they are `absent`
    private: bool = False
    archived: bool = False
    shared: bool = False
    direct_with: str | None = None
    absent: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Token:
    user: User
    scopes: frozenset[str]
    error: str | None = None


@dataclass(frozen=True)
class File:
    id: str
    name: str
    title: str = ""
    content: bytes | None = field(default=None, repr=False)
    channel: str | None = None
    thread_ts: str | None = None
    shared_at: float | None = None

    @property
    def text(self) -> str:
        return self.content.decode()


@dataclass(frozen=True)
class Call:
    """One request to the Web API or a response_url. `error` is None when it was answered with ok."""

    method: str
    arguments: dict
    at: float
    error: str | None


@dataclass(frozen=True)
class Message:
    """One version of a message. `text` is as it was sent; the Web API hands it back rewritten, as Slack does."""

    channel: str
    ts: str
    user: str
    posted_at: float
    text: str = ""
    blocks: list = field(default_factory=list, repr=False)
    attachments: list = field(default_factory=list, repr=False)
    metadata: dict | None = None
    thread_ts: str | None = None
    only_for: str | None = None  # the one reader of an ephemeral message
    broadcast: bool = False
    files: tuple[File, ...] = ()
    auto_links: bool = True
    auto_names: bool = False
    edited_at: float | None = None
    deleted: bool = False
    earlier: tuple["Message", ...] = field(default=(), repr=False)  # the versions before this one, oldest first

    @cached_property
    def _text_paragraphs(self) -> tuple[markup.Paragraph, ...]:
        return tuple(markup.read_mrkdwn(self.text, links=self.auto_links, names=self.auto_names))

    @cached_property
    def paragraphs(self) -> tuple[markup.Paragraph, ...]:
        body = markup.read_blocks(self.blocks) if self.blocks else self._text_paragraphs
        return (*body, *markup.read_attachments(self.attachments))

    @property
    def plain(self) -> str:
        """What a reader sees, without markup; buttons as [Label]."""
        return "\n".join(paragraph.plain for paragraph in self.paragraphs)

    @property
    def notification(self) -> str:
        """What a phone's lock screen shows."""
        return "\n".join(paragraph.plain for paragraph in self._text_paragraphs)

    @property
    def buttons(self) -> dict[str, dict]:
        return {button["text"]["text"]: button for part in self.paragraphs for button in part.buttons}

    @property
    def mentions(self) -> set[str]:
        """Ids of users and groups, and "here", "channel" or "everyone", that are live in this version."""
        return self._targets("ping")

    @property
    def pings(self) -> set[str]:
        """Who was notified: the mentions of the first version, since an edit notifies nobody."""
        return (self.earlier[0] if self.earlier else self).mentions

    @property
    def links(self) -> set[str]:
        """Addresses that can be clicked in the text, buttons aside."""
        return self._targets("link")

    def _targets(self, kind) -> set[str]:
        parts = (*self.paragraphs, *self._text_paragraphs)
        return {span.target for part in parts for span in part.spans if span.kind == kind}
