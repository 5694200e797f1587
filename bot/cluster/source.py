"""What live clusters and snapshots have in common."""

from collections.abc import Iterable
from typing import Protocol

from bot.model.evidence import Event, FetchRequest, HookLogRef, LogRef
from bot.model.world import World


class ClusterSource(Protocol):
    """Fills a World. One thread owns it and calls `pump` and `want`; the other methods serve any thread."""

    world: World

    @property
    def ready(self) -> bool:
        """Every kind is listed, or known to be out of reach."""

    @property
    def pending(self) -> int:
        """How many fetches have not yet reached the world."""

    def start(self) -> None:
        """Raises UserError when there is nothing to read."""

    def pump(self, timeout: float) -> None:
        """Applies what has arrived, waiting up to `timeout` seconds if nothing has."""

    def want(self, wants: Iterable[FetchRequest]) -> None:
        """Fetches into the world what is not there, or has aged."""

    def read_log(self, ref: LogRef | HookLogRef) -> str:
        """The redacted last megabyte. Raises LogUnavailable."""

    def read_events(self, cluster: str, namespace: str) -> tuple[Event, ...]:
        """Oldest first. Raises UserError when they cannot be read."""

    def close(self) -> None: ...
