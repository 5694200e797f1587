"""The sender of a dry run: it prints what would go to Slack."""

import sys
import time
from collections.abc import Callable

from bot.notify.cards.render import draw
from bot.notify.options import Options
from bot.notify.records import Action, OutboxEntry
from bot.slack.delivery import Recovered
from bot.store.keys import Posted
from bot.store.outbox import Outbox, Outgoing
from bot.views import terminal

_WOULD = {Action.POST: "would post", Action.EDIT: "would edit", Action.REPLY: "would reply to"}


class DryRunSender:
    def __init__(self, options: Options) -> None:
        self._options = options
        self._posts = 0

    def check(self) -> None:
        """A dry run needs no Slack app."""

    def take_over(self, outbox: Outbox, recover: Callable[[list[Recovered]], None]) -> None:
        self._outbox = outbox
        recover([])

    def send(self, parcel: Outgoing, lane: list[OutboxEntry]) -> None:
        intent, channel = lane[0], parcel.message.channel
        if (posted := parcel.posted) is None:
            self._posts += 1
            posted = Posted(channel, str(self._posts))
        document = draw(intent, parcel.message, parcel.incidents, self._options)
        heading = f"── {time.strftime('%H:%M:%S')} {_WOULD[intent.action]} message {posted.ts}"
        heading += f" in {channel} ──" if channel else " ──"
        print(heading, terminal.render(document, color=sys.stdout.isatty()).rstrip(), "", sep="\n", flush=True)
        replied = intent.action is Action.REPLY
        self._outbox.finish([intent] if replied else [one for one in lane if one.action is not Action.REPLY], posted)

    def tidy(self) -> bool:
        return False
