"""What commands read and write.

Open incidents, acks, mutes, version history and the list of saved logs come from memory. The rest asks the store for
a bounded time, and raises StoreUnavailable at once while the store is known to be away.
"""

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, TypeVar

import msgspec

from bot.diagnosis.memory import AppState
from bot.model.evidence import Log, LogRef
from bot.model.release import Release
from bot.notify.records import Ack, Follow, HandOver, History, Incident, Message, Mute, OutboxEntry, TimelineKind
from bot.store import keys
from bot.store.base import DAY, Conflict, Put, Store, StoreUnavailable, Timing
from bot.store.blobs import CLOSED, LOGS, RELEASES, SNAPSHOTS, THREADS, BlobStore, Bucket, Priority
from bot.store.opening import FORMAT, FORMAT_KEY
from bot.store.replication.cache import drop, put
from bot.store.replication.replica import Replica

T = TypeVar("T")

_CLAIM_WAIT = 0.2
_CLOSED_LISTED = 200


class Thread(NamedTuple):
    message: Message
    incidents: tuple[Incident, ...]


class Repository:
    """All stored state, for any thread. `replica` and `blobs` are for the other modules of this package."""

    def __init__(
        self,
        store: Store,
        retention: float = 30 * DAY,
        timing: Timing = Timing(),  # noqa: B008 - frozen
        clock: Callable[[], float] = time.time,
    ) -> None:
        self.replica = Replica(store, timing)
        self.blobs = BlobStore(store, retention, timing, clock)
        self.retention = retention
        self.timing = timing
        self._store = store
        self._clock = clock
        self._readers = ThreadPoolExecutor(8, "store-read")
        self._claims: dict[str, float] = {}
        self._claiming = threading.Lock()

    def start(self) -> None:
        """Loads what is stored, and takes the lease if it is free."""
        self.replica.start()
        self.blobs.start()

    def close(self) -> None:
        """Writes what is left, and hands the lease over."""
        self.replica.stop()
        self.blobs.stop()
        self._readers.shutdown(cancel_futures=True)
        self._store.close()

    @property
    def term(self) -> int | None:
        """The number of this replica's term as leader; None on a standby."""
        return self.replica.term

    @property
    def away(self) -> str:
        """Why the store does not answer; empty while it does."""
        return self.replica.away

    @property
    def failure(self) -> Exception | None:
        """Why this replica has stopped using the store for good."""
        return self.replica.failure

    def on_change(self, callback: Callable[[], None]) -> None:
        """Calls back when the role changes, and after an ack or a mute on any replica."""
        self.replica.on_change = callback

    def unsent(self) -> list[OutboxEntry]:
        return list(self.replica.all(keys.OUTBOX).values())

    def memory(self) -> dict[str, AppState]:
        """What the leader's diagnosis remembers, by app or set."""
        stored = self.replica.all(keys.MEMORIES).items()
        return {key: state for key, raw in stored if (state := keys.decode(key, bytes(raw), AppState)) is not None}

    def incidents(self) -> list[Incident]:
        """The open ones and those that closed lately, oldest first."""
        told = (incident for incident in self.replica.all(keys.INCIDENTS).values() if incident.tell_at is None)
        return sorted(told, key=lambda incident: incident.opened)

    def closed_incidents(self, name: str = "") -> list[Incident]:
        """The last 200, and as many more of the sets whose name holds `name`. Newest first."""
        infos = self.blobs.infos(CLOSED)
        by_age = sorted(infos, key=lambda key: infos[key].saved)
        named = [key for key in by_age if name.lower() in infos[key].group.lower()]
        wanted = list({*by_age[-_CLOSED_LISTED:], *named[-_CLOSED_LISTED:]})
        closed = {incident.id: incident for incident in (*self._records(CLOSED, wanted, Incident), *self.incidents())}
        return sorted((one for one in closed.values() if not one.open), key=lambda one: -(one.closed or 0))

    def incidents_since(self, since: float) -> list[Incident]:
        """All that opened since then, archived or not."""
        archived = [key for key, info in self.blobs.infos(CLOSED).items() if info.saved >= since]
        found = {incident.id: incident for incident in (*self._records(CLOSED, archived, Incident), *self.incidents())}
        return [incident for incident in found.values() if incident.opened >= since]

    def incident(self, incident_id: str) -> Incident | None:
        return next(iter(self._incidents([incident_id])), None)

    def releases(self) -> list[Release]:
        """The running ones and those that ended lately, newest first."""
        return sorted(self.replica.all(keys.RELEASES).values(), key=lambda release: -release.began)

    def past_releases(self, wanted: Callable[[str], bool] = lambda _: True, limit: int = 50) -> list[Release]:
        """`releases` and the last `limit` archived ones, of the sets whose Rollout.key is wanted. Newest first."""
        live = [release for release in self.releases() if wanted(release.rollout)]
        infos = self.blobs.infos(RELEASES)
        by_age = sorted((key for key, info in infos.items() if wanted(info.group)), key=lambda key: -infos[key].saved)
        found = {release.id: release for release in (*self._records(RELEASES, by_age[:limit], Release), *live)}
        return sorted(found.values(), key=lambda release: -release.began)

    def release(self, release_id: str) -> Release | None:
        live = self.replica.get(keys.RELEASES, release_id)
        if live or not self.blobs.info(RELEASES, release_id):
            return live
        return next(iter(self._records(RELEASES, [release_id], Release)), None)

    def thread(self, channel_id: str, ts: str) -> Thread | None:
        """What the bot's message with this ts, the parent of a thread, is about."""
        messages = [
            message
            for key, posted in self.replica.all(keys.POSTED).items()
            if posted.channel == channel_id and ts in (posted.ts, *posted.former)
            if (message := self.replica.get(keys.MESSAGES, key))
        ]
        if not messages and self.blobs.info(THREADS, key := f"{channel_id}/{ts}"):
            messages = self._records(THREADS, [key], Message)
        return Thread(messages[0], self._incidents(messages[0].incidents)) if messages else None

    def acks(self) -> dict[str, Ack]:
        """By incident."""
        return self.replica.all(keys.ACKS)

    def ack(self, ack: Ack) -> None:
        self.replica.ask([put(keys.ACKS, ack.incident, ack)])

    def hand_overs(self) -> dict[str, HandOver]:
        return self.replica.all(keys.HAND_OVERS)

    def hand_over(self, request: HandOver) -> None:
        """An ack that it replaces is removed, or 0.1.0 would apply that again after a rollback."""
        replaces_ack = request.what in (TimelineKind.ASSIGNED, TimelineKind.UNACKED)
        stale = [drop(keys.ACKS, request.incident)] if replaces_ack else []
        self.replica.ask([put(keys.HAND_OVERS, request.id, request, self.retention), *stale])

    def mutes(self) -> dict[str, Mute]:
        """Those in force, by `Mute.key`."""
        now = self._clock()
        return {key: mute for key, mute in self.replica.all(keys.MUTES).items() if mute.until > now}

    def mute(self, mute: Mute) -> None:
        self.replica.ask([put(keys.MUTES, mute.key, mute, max(mute.until - self._clock(), 0) + 60)])

    def unmute(self, key: str) -> None:
        self.replica.ask([drop(keys.MUTES, key)])

    def card(self, message_id: str) -> Message | None:
        """A release card, until it is archived."""
        message = self.replica.get(keys.MESSAGES, message_id)
        return message if message and message.releases and not message.follow else None

    def follows(self) -> dict[str, Follow]:
        """Those in force, by `Follow.id`."""
        oldest = self._clock() - (keys.FOLLOWS.lifetime or 0)
        return {key: follow for key, follow in self.replica.all(keys.FOLLOWS).items() if follow.at > oldest}

    def follow(self, follow: Follow) -> None:
        self.replica.ask([put(keys.FOLLOWS, follow.id, follow)])

    def unfollow(self, follow: Follow) -> None:
        self.replica.ask([drop(keys.FOLLOWS, follow.id)])

    def history(self, app_key: str) -> History | None:
        return self.replica.get(keys.HISTORIES, app_key)

    def logs(self) -> list[Log]:
        """Every saved run, oldest first."""
        saved = (info.log for info in self.blobs.infos(LOGS).values() if info.log)
        return sorted(saved, key=lambda log: log.at)

    def log_text(self, ref: LogRef) -> str | None:
        """None for a run that was not saved, without asking the store."""
        if not self.blobs.info(LOGS, log_key(ref)):
            return None
        (text,) = self._read(LOGS, [log_key(ref)])
        return None if text is None else text.decode(errors="replace")

    def find_log_text(self, wanted: Callable[[Log], bool]) -> str:
        """The text of the newest saved run that is wanted. Nothing if there is none, or if the store is away."""
        found = next(filter(wanted, reversed(self.logs())), None)
        try:
            return (self.log_text(found.ref) if found else None) or ""
        except StoreUnavailable:
            return ""

    def save_log(self, log: Log, text: str) -> None:
        known = self.blobs.info(LOGS, log_key(log.ref))
        ended = known.log if known and known.log and known.log.exit_code is not None else None
        # An ended run's log does not change, and a later read may find the kubelet's copy gone. Only its excerpt may.
        if log.error or (ended and (ended.fetched != log.fetched or log.excerpt in ("", ended.excerpt))):
            return
        worth = Priority.USUAL
        if log.passed:  # Every release adds one for each tenant, and all infos are held in memory.
            worth, log = Priority.SPARE, msgspec.structs.replace(log, excerpt="", headline="")
        place = f"{log.ref.cluster}/{log.ref.namespace}"
        self.blobs.save(LOGS, log_key(log.ref), text.encode(errors="replace"), worth, place, log)

    def snapshot(self, incident_id: str) -> dict[str, bytes] | None:
        """The files of the snapshot that was saved as the incident opened, by relative path."""
        (packed,) = self._read(SNAPSHOTS, [incident_id])
        return None if packed is None else msgspec.msgpack.decode(packed, type=dict[str, bytes])

    def save_snapshot(self, incident_id: str, files: Mapping[str, bytes]) -> None:
        self.blobs.save(SNAPSHOTS, incident_id, msgspec.msgpack.encode(dict(files)), Priority.USUAL)

    def claim(self, key: str, seconds: float) -> bool:
        """True for the first to ask, among all replicas. Without the store, for the first in this one."""
        now = self._clock()
        with self._claiming:
            self._claims = {claimed: until for claimed, until in self._claims.items() if until > now}
            if key in self._claims:
                return False
            self._claims[key] = now + seconds
        name = f"{keys.CLAIMS}{key}"
        try:
            self._bounded(
                lambda: self._store.write({name: Put(b"", seconds)}, {name: None, FORMAT_KEY: FORMAT}), _CLAIM_WAIT
            )
        except Conflict as conflict:
            return conflict.args != (name,)
        except StoreUnavailable:
            pass
        return True

    def _incidents(self, ids: Sequence[str]) -> tuple[Incident, ...]:
        found = {key: incident for key in ids if (incident := self.replica.get(keys.INCIDENTS, key))}
        closed = [key for key in ids if key not in found and self.blobs.info(CLOSED, key)]
        found |= {incident.id: incident for incident in self._records(CLOSED, closed, Incident)}
        return tuple(found[key] for key in ids if key in found)

    def _records(self, bucket: Bucket, names: Sequence[str], type_: type[T]) -> list[T]:
        values = zip(names, self._read(bucket, names), strict=True)
        return [record for key, value in values if value and (record := keys.decode(key, value, type_))]

    def _read(self, bucket: Bucket, names: Sequence[str]) -> list[bytes | None]:
        found = {key: self.blobs.unstored(bucket, key) for key in names}
        if missing := [key for key in names if found[key] is None]:
            found |= zip(
                missing, self._bounded(lambda: self.blobs.read(bucket, missing), self.timing.read_wait), strict=True
            )
        return [found[key] for key in names]

    def _bounded(self, work: Callable[[], T], seconds: float) -> T:
        if away := self.replica.away:
            raise StoreUnavailable(away)
        future = self._readers.submit(work)
        try:
            return future.result(seconds)
        except TimeoutError:
            future.cancel()
            raise StoreUnavailable(f"{self._store.name} took more than {seconds:g} s") from None


def log_key(ref: LogRef) -> str:
    return f"{ref.cluster}/{ref.namespace}/{ref.key}"
