"""Turns the engine's decisions into stored records."""

from collections.abc import Mapping

import msgspec
import structlog
from msgspec.structs import replace

from bot.diagnosis.memory import AppState
from bot.notify import codec
from bot.notify.dispatch import release_cards
from bot.notify.dispatch.restore import rebuild
from bot.notify.incidents.reported import Reported
from bot.notify.records import Action, Form, Incident, OutboxEntry, is_about_releases
from bot.notify.state import Decision, NotifyState
from bot.store import keys
from bot.store.base import DAY
from bot.store.blobs import CLOSED, LOGS, RELEASES, SNAPSHOTS, THREADS, Bucket, Priority
from bot.store.outbox import LeaseLost, Outbox, Recovered
from bot.store.replication.cache import Change, drop, put
from bot.store.repository import Repository, log_key

_STARTED, _DIGEST = "at", "digest"

log = structlog.get_logger()


class StateWriter:
    """Holds the engine's state for one term of leadership, and stores each change before it applies it."""

    def __init__(self, repository: Repository, term: int) -> None:
        self.outbox = Outbox(repository, term)
        self._archive_every = repository.timing.archive_every
        self._replica = replica = repository.replica
        self._blobs = repository.blobs
        self._archive_at = 0.0
        self._saving: set[tuple[Bucket, str]] = set()
        messages = {key: one for key, one in replica.all(keys.MESSAGES).items() if not one.archived}
        self.state = NotifyState(
            incidents={key: one for key, one in replica.all(keys.INCIDENTS).items() if not one.archived},
            messages={key: one for key, one in messages.items() if not is_about_releases(key)},
            release_messages={key: one for key, one in messages.items() if is_about_releases(key)},
            histories=replica.all(keys.HISTORIES),
            started=replica.get(keys.STARTED, _STARTED),
            releases={key: one for key, one in replica.all(keys.RELEASES).items() if not one.archived},
            baselines=replica.all(keys.BASELINES),
        )

    def write(self, decision: Decision, *more: Change) -> None:
        """Saves changed incidents together with their unsent messages, in one write."""
        changes = [
            *(put(keys.INCIDENTS, key, incident) for key, incident in decision.incidents.items()),
            *(
                put(keys.MESSAGES, key, message)
                for key, message in (decision.messages | decision.release_messages).items()
            ),
            *(drop(keys.FOLLOWS, key) for key in decision.ended_follows),
            *(put(keys.HISTORIES, key, history) for key, history in decision.histories.items()),
            *(put(keys.RELEASES, key, release) for key, release in decision.releases.items()),
            *(put(keys.BASELINES, key, baseline) for key, baseline in decision.baselines.items()),
            *self._queue(decision.outbox),
            *more,
        ]
        if decision.started is not None:
            changes.append(put(keys.STARTED, _STARTED, decision.started))
        self._commit(changes)
        for incident in filter(None, decision.incidents.values()):
            before = self.state.incidents.get(incident.id)
            told = incident.tell_at is None and not incident.archived
            if told and (before is None or before.tell_at is not None or before.phase is not incident.phase):
                log.info("incident", id=incident.id, set=incident.name, topic=incident.topic, phase=incident.phase)
        for release in decision.releases.values():
            known = self.state.releases.get(release.id)
            if known is None or known.outcome is not release.outcome:
                log.info("release", id=release.id, set=release.name, outcome=release.outcome or "running")
        self.state.apply(decision)

    @property
    def digest_due(self) -> float | None:
        return self._replica.get(keys.DUE, _DIGEST)

    def schedule_digest(self, due: float | None, decision: Decision) -> None:
        """Stores the next digest's time in one write with the decision that sends the last, so none is sent twice."""
        self.write(decision, put(keys.DUE, _DIGEST, due))

    def remember(self, memories: Mapping[str, AppState | None]) -> None:
        encoded = {key: None if one is None else msgspec.Raw(codec.encode(one)) for key, one in memories.items()}
        changed = {key: raw for key, raw in encoded.items() if raw != self._replica.get(keys.MEMORIES, key)}
        if changed:
            self._commit([put(keys.MEMORIES, key, raw) for key, raw in changed.items()])

    def recover(self, found: list[Recovered], now: float) -> None:
        """Takes up open messages that the store did not know. A set keeps the one open incident that it has."""
        places = {one.message: one.posted for one in reversed(found)}  # Of two copies, the first.
        if cards := release_cards.rebuild([one.marker for one in found], self.state):
            self.write(cards, *(put(keys.POSTED, key, places[key]) for key in cards.release_messages))
        rebuilt = rebuild([one.marker for one in found], now)
        ours = {(one.rollout, one.topic): one.id for one in self.state.incidents.values() if one.open}
        theirs = filter(None, rebuilt.incidents.values())
        same = {one.id: ours[one.rollout, one.topic] for one in theirs if (one.rollout, one.topic) in ours}
        shown = {(key, m.channel, m.form is Form.TEAM) for m in self.state.messages.values() for key in m.incidents}
        known = {*self._replica.all(keys.MESSAGES), *self._replica.all(keys.INCIDENTS)}
        for key, message in rebuilt.messages.items():
            members = tuple(same.get(member, member) for member in message.incidents)
            # Where the engine was quicker, delivery finds the two to be duplicates.
            if key in known or any((member, message.channel, message.form is Form.TEAM) in shown for member in members):
                continue
            new = {member: rebuilt.incidents[member] for member in members if member not in known}
            self.write(Decision(new, {key: replace(message, incidents=members)}), put(keys.POSTED, key, places[key]))
            log.info("message_recovered", message=key, channel=places[key].channel, ts=places[key].ts)

    def archive_closed(self, now: float) -> None:
        """Archives closed incidents and releases once their messages are sent, and renews the others' logs."""
        if now < self._archive_at:
            return
        self._archive_at = now + self._archive_every
        messages, places = self._replica.all(keys.MESSAGES), self._replica.all(keys.POSTED)
        pending = self.outbox.pending()
        changes = [drop(keys.POSTED, key) for key in places if key not in messages]
        needed: set[str] = set()
        for key, message in messages.items():
            entries = pending.get(key, [])
            if not message.archived or (entries and now - max(one.at for one in entries) < self.outbox.retention):
                needed.update(message.incidents, message.releases)
                continue
            posted = places.get(key)
            threads = [f"{posted.channel}/{ts}" for ts in (posted.ts, *posted.former) if ts] if posted else []
            threads = [] if message.follow else threads
            if self._save_archived(THREADS, threads, message, Form.RELEASE * bool(message.releases)):
                changes += [drop(keys.MESSAGES, key), drop(keys.POSTED, key)]
                changes += [drop(keys.OUTBOX, entry.id) for entry in entries]
        for key, incident in self._replica.all(keys.INCIDENTS).items():
            done = incident.archived and key not in needed
            self._renew_evidence(incident, older_than=4 * self._archive_every if done else DAY)
            if done and self._save_archived(CLOSED, [key], incident, incident.name):
                changes += [drop(keys.INCIDENTS, key), drop(keys.ACKS, key)]
                changes += [drop(keys.HAND_OVERS, applied) for applied in Reported.of(incident).applied]
        for key, release in self._replica.all(keys.RELEASES).items():
            if (
                release.archived
                and key not in needed
                and self._save_archived(RELEASES, [key], release, release.rollout)
            ):
                changes.append(drop(keys.RELEASES, key))
        if changes:
            self._commit(changes)

    def _save_archived(self, bucket: Bucket, names: list[str], record: object, group: str = "") -> bool:
        """True once the blob is stored. Until then the record stays live, so that a crash loses nothing."""
        for key in names:
            if (bucket, key) not in self._saving or not self._blobs.info(bucket, key):
                self._saving.add((bucket, key))
                self._blobs.save(bucket, key, codec.encode(record), Priority.USUAL, group)
        if stored := all(self._blobs.is_stored(bucket, key) for key in names):
            self._saving -= {(bucket, key) for key in names}
        return stored

    def _renew_evidence(self, incident: Incident, *, older_than: float) -> None:
        self._blobs.renew(SNAPSHOTS, incident.id, older_than=older_than)
        for ref in incident.logs:
            self._blobs.renew(LOGS, log_key(ref), older_than=older_than)

    def _queue(self, entries: list[OutboxEntry]) -> list[Change]:
        """A new edit takes the place of one that waits, so the outbox stays small however long Slack is away."""
        changes, pending = [], self.outbox.pending() if entries else {}
        for entry in entries:
            if entry.action is Action.EDIT:
                waiting = [other for other in pending.get(entry.message, []) if other.action is Action.EDIT]
                changes += [drop(keys.OUTBOX, other.id) for other in waiting]
                entry = replace(entry, at=min(one.at for one in (entry, *waiting)))
            changes.append(put(keys.OUTBOX, entry.id, entry))
        return changes

    def _commit(self, changes: list[Change]) -> None:
        if not self._replica.commit(self.outbox.term, changes):
            raise LeaseLost
