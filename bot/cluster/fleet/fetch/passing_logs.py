"""Keeps the log of each hook's latest passing run at hand, so that a failure is compared with it without a request."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from bot.cluster.passing_runs import HookKey, hook_key, in_cluster
from bot.errors import LogUnavailable
from bot.model.evidence import Log, LogRef
from bot.model.world import World
from bot.text.logs import START_CUT

_MOST_CHARACTERS = 4_000_000
_MOST_HOOKS = 1_000
_QUICK_COMPARISON = 200_000  # characters of both logs; longer ones would keep the post waiting
_TRIES = 3


FindSaved = Callable[[Callable[[Log], bool]], str]
"""Gives the text of the newest saved log that meets a condition, or nothing."""


class _Kept(NamedTuple):
    text: str
    final: bool  # nothing more of this run's log can be had


class PassingLogs:
    """The texts only steer the choice of a failed run's own lines, and are never shown. Any thread may call."""

    def __init__(self, world: World, find_saved: FindSaved | None = None) -> None:
        self._world, self._find_saved = world, find_saved
        self._kept: OrderedDict[HookKey, _Kept] = OrderedDict()
        self._lock = threading.Lock()

    def at_hand(self, app_key: str | None, ref: LogRef, text: str) -> str:
        """The passing log that this run's `text` can be compared with at once, or nothing."""
        kept = self._get(hook_key(self._world, app_key, ref))
        return kept.text if kept and len(kept.text) + len(text) <= _QUICK_COMPARISON else ""

    def remember(self, log: Log, text: str) -> None:
        if log.passed and (key := hook_key(self._world, log.app, log.ref)):
            self._put(key, _Kept(text, final=not text.startswith(START_CUT)))

    def may_improve(self, failed: Log, text: str) -> bool:
        """Whether `load` could give more than `at_hand` does."""
        kept = self._get(key := hook_key(self._world, failed.app, failed.ref))
        return key is not None and not (kept and kept.final and self.at_hand(failed.app, failed.ref, text))

    def load(self, failed: Log, read: Callable[[LogRef], str]) -> str:
        """Reads the whole log of a passing run from its pod, or else from the store. This may be slow."""
        if not failed.app or (key := hook_key(self._world, failed.app, failed.ref)) is None:
            return ""
        if (kept := self._get(key)) and kept.final:
            return kept.text
        text = next(self._from_pods(failed.app, key, read), "") or (kept.text if kept else self._from_store(key))
        if text:
            self._put(key, _Kept(text, final=True))
        return text

    def _from_pods(self, app_key: str, key: HookKey, read: Callable[[LogRef], str]) -> Iterator[str]:
        for ref in islice(in_cluster(self._world, app_key, key), _TRIES):
            with suppress(LogUnavailable):
                yield read(ref)

    def _from_store(self, key: HookKey) -> str:
        if self._find_saved is None:
            return ""
        return self._find_saved(lambda log: log.passed and hook_key(self._world, log.app, log.ref) == key)

    def _get(self, key: HookKey | None) -> _Kept | None:
        with self._lock:
            return self._kept.get(key) if key else None

    def _put(self, key: HookKey, kept: _Kept) -> None:
        with self._lock:
            self._kept[key] = kept
            self._kept.move_to_end(key)
            size = sum(len(each.text) for each in self._kept.values())
            while size > _MOST_CHARACTERS or len(self._kept) > _MOST_HOOKS:
                size -= len(self._kept.popitem(last=False)[1].text)
