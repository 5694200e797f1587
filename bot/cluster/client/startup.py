"""Waits for a hub that is away or busy when the service starts."""

import random
import threading
import time
from collections.abc import Callable

import structlog

from bot.cluster.client.problems import ClusterAway
from bot.errors import UserError

_FIRST_PAUSE = 0.5
_LONGEST_PAUSE = 8.0  # With one request's timeout, this stays under 30 s, whatever Retry-After asks.
_WARM_UP = 10.0  # An API server that is starting does not know its roles and CRDs yet.

log = structlog.get_logger()


def wait_for_hub(check: Callable[[], None], closed: threading.Event, on_away: Callable[[], None]) -> None:
    """Returns once `check` passes or `closed` is set. Raises the UserError of a wrong setting or a missing right."""
    pause, logged = _FIRST_PAUSE, ""
    refused_since: float | None = None
    while not closed.is_set():
        asked_for = 0.0
        try:
            check()
        except ClusterAway as error:
            on_away()
            if str(error) != logged:
                log.warning("waiting_for_hub", problem=str(error))
            logged, asked_for, refused_since = str(error), error.retry_after, None
        except UserError:
            refused_since = refused_since or time.monotonic()
            if not logged or time.monotonic() - refused_since >= _WARM_UP:
                raise
            pause = _FIRST_PAUSE
        else:
            if logged:
                log.info("hub_back")
            return
        closed.wait(min(max(pause * random.uniform(0.5, 1), asked_for), _LONGEST_PAUSE))
        pause = min(2 * pause, _LONGEST_PAUSE)
