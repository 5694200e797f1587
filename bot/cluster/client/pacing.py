"""Spreads out the lists, watches and discovery of other clusters. The hub and logs never wait here."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager

from bot.cluster.client.event_loop import Throttle
from bot.cluster.client.http import RequestError

# Thousands of TLS handshakes at once would time out, and would keep the hub's events and the logs of hooks waiting.
_ALL_CLUSTERS = Throttle(32)


class Pacer:
    """Gives the requests of one cluster their turns."""

    def __init__(self) -> None:
        self._own = Throttle(1)  # Lists that follow each other share a connection.
        self._connects = False
        self._attempt: asyncio.Event | None = None
        self._failure: tuple[str, bool] | None = None  # of the last attempt: the reason, and whether it is lasting

    @asynccontextmanager
    async def turn(self) -> AsyncGenerator[None]:
        """Until a connection is made, one request tries at a time, and those that wait for it share its failure."""
        while self._attempt:
            await self._attempt.wait()
            if self._failure:
                raise RequestError(self._failure[0], lasting=self._failure[1], unconnected=True)
        attempt = self._attempt = None if self._connects else asyncio.Event()
        failure = None
        try:
            async with _ALL_CLUSTERS.slot(), self._own.slot():
                yield
        except RequestError as error:
            failure = (str(error), not error.may_pass) if error.unconnected else None
            raise
        finally:
            self._connects = not failure
            if attempt:
                self._attempt, self._failure = None, failure
                attempt.set()
