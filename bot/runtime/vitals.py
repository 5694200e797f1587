"""What the probes, the metrics and the heartbeat may read of a running bot, from any thread."""

from collections.abc import Callable
from dataclasses import dataclass

from bot.cluster.fleet import Fleet
from bot.runtime.desk import Desk
from bot.runtime.loop import Loop
from bot.store.archive import Archive


@dataclass(frozen=True, kw_only=True)
class Vitals:
    loop: Loop
    fleet: Fleet
    desk: Desk
    archive: Archive
    slack_connected: Callable[[], bool]  # always true in a dry run
