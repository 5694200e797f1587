"""The entry point of this package: the stored state, a report and a time give a decision."""

from msgspec.structs import replace

from bot.model.report import Report, Rollout
from bot.notify.cards import digest
from bot.notify.dispatch import grouping, handover, mutes, threads
from bot.notify.dispatch.release_messages import ReleaseMessages
from bot.notify.incidents import drift, faults, lifecycle, notices, recovery, visibility, waits
from bot.notify.options import Options
from bot.notify.pending_changes import PendingChanges
from bot.notify.records import Action, Form, Incident, Message, OutboxEntry, Phase, Topic, short_id
from bot.notify.releases import baselines, version_history
from bot.notify.releases.tracker import ReleaseTracker
from bot.notify.state import Decision, NotifyState

_CATCH_UP_WITHIN = 86400
_PRUNE_EVERY = 86400  # The version check does it too, but may be turned off.


class Engine:
    """Decides what to store and send. A restart loses only the last seconds of a release's progress."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._state: NotifyState | None = None
        self._pruned = 0.0
        self._recorded: dict[str, version_history.Recorded] = {}
        self._unchanged: dict[str, tuple[Rollout, bool, list[Incident]]] = {}
        self._releases, self._release_messages = ReleaseTracker(), ReleaseMessages()

    def consider(self, state: NotifyState, report: Report, now: float) -> Decision:
        """Call this for every report, after an ack or a mute, and when the last decision is due."""
        return self._decide(state, report, now, check=False)

    def check_versions(self, state: NotifyState, report: Report, now: float) -> Decision:
        """As `consider`, and reports tenants that have stayed behind, mixed or down."""
        return self._decide(state, report, now, check=True)

    def digest(self, state: NotifyState, report: Report, now: float) -> Decision:
        """As `consider`, and posts the digest."""
        decision = self.consider(state, report, now)
        after = NotifyState(dict(state.incidents), histories=dict(state.histories), started=state.started)
        after.apply(decision)
        channel = self._options.channel
        message = Message(short_id(channel, Form.DIGEST, now), channel, Form.DIGEST, now, archived=True, intents=1)
        decision.messages[message.id] = message
        content = digest.compose(after, report, now)
        decision.outbox.append(OutboxEntry(message.id, 0, Action.POST, channel, now, digest=content))
        return decision

    def _decide(self, state: NotifyState, report: Report, now: float, *, check: bool) -> Decision:
        if not (report.sets_visible or report.rollouts or report.blind_spots):
            return Decision()
        if state is not self._state:
            self._state, self._recorded, self._unchanged = state, {}, {}
            self._releases, self._release_messages = ReleaseTracker(), ReleaseMessages()
        changes = PendingChanges(state, report, now, self._options)
        visibility.follow(changes)
        for rollout in report.rollouts:
            self._follow(changes, rollout)
        if report.sets_visible:
            self._close_deleted(changes)
            if state.started is None:
                changes.decision.started = now
            self._pruned = self._pruned or now
            if check or now >= self._pruned + _PRUNE_EVERY:
                self._pruned = now
                version_history.prune(changes)
                baselines.renew(changes)
            if check:
                _check_versions(changes)
        handover.follow(changes)
        mutes.follow(changes)
        _stop_following(changes)
        grouping.assign_messages(changes)
        threads.send(changes)
        _archive(changes)
        self._releases.follow(changes)
        self._release_messages.follow(changes)
        return changes.decision

    def _follow(self, changes: PendingChanges, rollout: Rollout) -> None:
        visible, incidents = changes.report.sets_visible, changes.of(rollout.key)
        unchanged = self._unchanged.get(rollout.key)
        if unchanged and unchanged[0] is rollout and unchanged[1] == visible and unchanged[2] == incidents:
            return
        # A rollout is skipped next time only if it changed nothing, because a decision may fail to be stored.
        self._unchanged.pop(rollout.key, None)
        histories = len(changes.decision.histories)
        self._recorded[rollout.key] = version_history.follow(changes, rollout, self._recorded.get(rollout.key))
        if incidents and visibility.just_lost(changes, rollout):
            return
        if incidents or rollout.findings:
            lifecycle.follow_quiet(changes, rollout)
            faults.follow(changes, rollout)
            waits.follow(changes, rollout)
            recovery.follow_waiting(changes, rollout)
            drift.follow(changes, rollout)
            notices.follow(changes, rollout)
        if len(changes.decision.histories) == histories and changes.of(rollout.key) == incidents:
            self._unchanged[rollout.key] = (rollout, visible, incidents)

    def _close_deleted(self, changes: PendingChanges) -> None:
        present = {rollout.key for rollout in changes.report.rollouts}
        for key in self._recorded.keys() - present:
            del self._recorded[key]
            self._unchanged.pop(key, None)
        for incident in list(changes.incidents.values()):
            if incident.rollout in present or incident.topic is Topic.BLIND:
                continue
            if incident.open or incident.phase is Phase.SUPERSEDED:
                text = f"{incident.name} was deleted, or is no longer watched. No recovery was seen."
                changes.put(lifecycle.transition(changes, incident, Phase.DELETED, text))
            elif lifecycle.is_quiet(incident):
                lifecycle.end_quiet(changes, incident, f"{incident.name} was deleted, or is no longer watched.")
            elif incident.catching_up:
                changes.put(replace(incident, catching_up=False))


def _check_versions(changes: PendingChanges) -> None:
    for rollout in changes.report.rollouts:
        drift.check(changes, rollout)
        if (fault := changes.current(rollout.key, Topic.FAULT)) and fault.strays:
            faults.follow(changes, rollout)


def _stop_following(changes: PendingChanges) -> None:
    for incident in list(changes.incidents.values()):
        if incident.catching_up and incident.closed and changes.reached(incident.closed + _CATCH_UP_WITHIN):
            changes.put(replace(incident, catching_up=False))


def _archive(changes: PendingChanges) -> None:
    """Archives a message together with its incidents, so that it can be drawn for as long as it can change."""
    final = set()
    for incident in list(changes.incidents.values()):
        if incident.closed is None or incident.phase is Phase.SUPERSEDED or lifecycle.is_quiet(incident):
            continue
        if not incident.catching_up and changes.reached(lifecycle.final_at(changes, incident)):
            final.add(incident.id)
    needed: set[str] = set()
    for message in list(changes.messages.values()):
        if message.pending or any(key in changes.incidents and key not in final for key in message.incidents):
            needed.update(message.incidents)
        else:
            changes.put_message(replace(message, archived=True))
    for key in final - needed:
        changes.put(replace(changes.incidents[key], archived=True))
