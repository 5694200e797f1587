"""The sender of a dry run: it prints what would go to Slack."""

import sys
import time
from collections.abc import Callable

from bot.notify.cards import release
from bot.notify.cards.render import draw
from bot.notify.options import Options
from bot.notify.records import Action, OutboxEntry
from bot.store.keys import Posted
from bot.store.outbox import Outbox, Outgoing, Recovered
from bot.views import terminal
from bot.views.document import Document

_WOULD = {Action.POST: "would post", Action.EDIT: "would edit", Action.REPLY: "would reply to"}


class DryRunSender:
    """Prints each post, edit and reply, and marks it as sent."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._posts = 0

    def check(self) -> None:
        """A dry run needs no Slack app."""

    def take_over(self, outbox: Outbox, recover: Callable[[list[Recovered]], None]) -> None:
        self._outbox = outbox
        recover([])

    def send(self, outgoing: Outgoing, entries: list[OutboxEntry]) -> None:
        entry, channel = entries[0], outgoing.message.channel
        if (posted := outgoing.posted) is None:
            self._posts += 1
            posted = Posted(channel, str(self._posts))
        document = self._draw(outgoing, entry)
        heading = f"── {time.strftime('%H:%M:%S')} {_WOULD[entry.action]} message {posted.ts}"
        heading += f" in {channel} ──" if channel else " ──"
        print(heading, terminal.render(document, color=sys.stdout.isatty()).rstrip(), "", sep="\n", flush=True)
        replied = entry.action is Action.REPLY
        self._outbox.finish([entry] if replied else [one for one in entries if one.action is not Action.REPLY], posted)

    def _draw(self, outgoing: Outgoing, entry: OutboxEntry) -> Document:
        message, options = outgoing.message, self._options
        if not message.releases:
            return draw(entry, message, outgoing.incidents, options)
        releases, permissions = self._outbox.releases(message), options.permissions(message.channel)
        return release.draw(message, releases, permissions, {}, options.command, time.time()) or release.NOT_SHOWN

    def tidy(self) -> bool:
        return False
