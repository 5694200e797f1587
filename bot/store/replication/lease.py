"""Which replica may change incidents and send alerts.

The holder of the lease may. While the store does not answer nobody can know who that is, and silence is worse than a
duplicate: the last holder carries on, and a standby joins it after a further minute.
"""

import math
import secrets
import time
from collections.abc import Callable, Mapping
from enum import StrEnum

from bot.store.base import Changes, Conflict, Put, Store, Timing
from bot.store.keys import LEASE_KEY
from bot.store.opening import FORMAT, FORMAT_KEY


class ReplicaRole(StrEnum):
    STANDBY = "standby"
    LEADER = "leader"
    CUT_OFF = "cut_off"  # the last leader, while the store is away
    DEPUTY = "deputy"  # a standby that has waited out the store, or a leader that woke to find it away


class Lease:
    """The right to lead, and a fence on the leader's writes. One thread calls the methods; any may read `role`."""

    def __init__(self, store: Store, timing: Timing, clock: Callable[[], float] = time.monotonic) -> None:
        self.holder = secrets.token_hex(6)
        self.other_holder = ""  # the other replica that held the lease at the last try
        self._store = store
        self._timing = timing
        self._clock = clock
        self._token: bytes | None = None  # None when the lease has to be taken before the next write
        self._held_last = False
        self._held_until = 0.0
        self._alone_until = 0.0
        self._away_since: float | None = None
        self._take_at: float | None = 0.0  # a process that has just started owes no courtesy

    @property
    def role(self) -> ReplicaRole:
        """Every right runs out unless it is renewed, so a process that was frozen wakes as a standby."""
        now = self._clock()
        if self._held_last and (now < self._held_until or not self._store.shared):
            return ReplicaRole.LEADER
        if now < self._alone_until:
            return ReplicaRole.CUT_OFF if self._held_last else ReplicaRole.DEPUTY
        return ReplicaRole.STANDBY

    @property
    def taken(self) -> bool:
        return self._token is not None

    @property
    def renewal_due(self) -> bool:
        return self._store.shared and self._held_until - self._clock() < self._timing.lease * 0.8

    def take(self) -> bool:
        """Each taking has a new token, which also fences off this process's own writes that are still under way."""
        token = f"{self.holder}:{secrets.token_hex(6)}".encode()
        if self._store.shared:
            (found,) = self._store.get(LEASE_KEY)
            holder = (found or b"").decode(errors="replace").partition(":")[0]
            self.other_holder = "" if holder == self.holder else holder
            if self.other_holder:
                self._held_last, self._alone_until, self._take_at, self._away_since = False, 0.0, None, None
                return False
            if found is None and not self._held_last and not self._courtesy_is_over():
                return False
            try:
                self._store.write({LEASE_KEY: Put(token, self._timing.lease)}, {LEASE_KEY: found, FORMAT_KEY: FORMAT})
            except Conflict:
                return False
        self._token = token
        return True

    def write(self, changes: Changes, expect: Mapping[str, bytes] = {}) -> None:
        """Writes under the fence and renews the lease in the same step. The first write after `take` confers it."""
        token, self._token = self._token, None
        began = self._clock()
        if token is None:
            raise Conflict(LEASE_KEY)
        try:
            if self._store.shared:
                renewed = {**changes, LEASE_KEY: Put(token, self._timing.lease)}
                self._store.write(renewed, {LEASE_KEY: token, FORMAT_KEY: FORMAT, **expect})
            else:
                self._store.write(changes, {FORMAT_KEY: FORMAT})
        except Conflict:
            self._held_until = 0.0
            raise
        self._token, self._held_last, self._away_since = token, True, None
        self._held_until, self._alone_until = began + self._timing.lease, 0.0

    def unanswered(self, began: float) -> None:
        """An exchange with the store that began at this time has failed."""
        self._token, self._take_at = None, None
        if self._store.shared and self._held_last and began > max(self._held_until, self._alone_until):
            # It slept past its lease, so another may have led since. It still acts, but lets that one go first.
            self._held_last, self._away_since = False, -math.inf
        if self._away_since is None:
            self._away_since = began
        waited = began - self._away_since >= self._timing.lease + self._timing.patience
        if self._held_last or waited or not self._store.shared:
            self._alone_until = began + self._timing.lease

    def resign(self) -> bytes | None:
        token, self._token = self._token, None
        self._held_last, self._alone_until = False, 0.0
        return token

    def release(self) -> None:
        if (token := self.resign()) and self._store.shared:
            self._store.write({LEASE_KEY: None}, {LEASE_KEY: token})

    def _courtesy_is_over(self) -> bool:
        if self._take_at is None:
            self._take_at = self._clock() + self._timing.courtesy
        return self._clock() >= self._take_at
