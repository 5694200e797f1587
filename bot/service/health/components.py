"""What the probes, the metrics and the heartbeat may read of a running bot, from any thread."""

from collections.abc import Callable
from dataclasses import dataclass

from bot.cluster.fleet import Fleet
from bot.service.loop import Loop
from bot.service.notifier import Notifier
from bot.store.repository import Repository


@dataclass(frozen=True, kw_only=True)
class Components:
    loop: Loop
    fleet: Fleet
    notifier: Notifier
    repository: Repository
    slack_connected: Callable[[], bool]  # always true in a dry run
