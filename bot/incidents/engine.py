"""The way in: a ledger, a report and a time give a decision."""

from msgspec.structs import replace

from bot.incidents import blindness, digest, drift, faults, history, notices, placement, silences, threads
from bot.incidents.draft import Draft, short_id
from bot.incidents.ledger import Decision, Ledger
from bot.incidents.options import Options
from bot.incidents.records import Action, Form, Incident, Intent, Message, Phase, Topic
from bot.model.report import Report, Rollout

_CATCH_UP_WITHIN = 86400


class Engine:
    """It keeps only a note of which rollouts had nothing to change, so a new one decides the same."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._ledger: Ledger | None = None
        self._recorded: dict[str, history.Recorded] = {}
        self._settled: dict[str, tuple[Rollout, bool, list[Incident]]] = {}

    def consider(self, ledger: Ledger, report: Report, now: float) -> Decision:
        """For every report, after an ack or a mute, and when the last decision is due."""
        return self._decide(ledger, report, now, check=False)

    def check_versions(self, ledger: Ledger, report: Report, now: float) -> Decision:
        """As `consider`, and tells of tenants that have stayed behind, mixed or down."""
        return self._decide(ledger, report, now, check=True)

    def digest(self, ledger: Ledger, report: Report, now: float) -> Decision:
        """As `consider`, and posts the digest."""
        decision = self.consider(ledger, report, now)
        after = Ledger(dict(ledger.incidents), histories=dict(ledger.histories), started=ledger.started)
        after.apply(decision)
        channel = self._options.channel
        message = Message(short_id(channel, Form.DIGEST, now), channel, Form.DIGEST, now, archived=True, intents=1)
        decision.messages[message.id] = message
        decision.intents.append(
            Intent(message.id, 0, Action.POST, channel, now, digest=digest.compose(after, report, now))
        )
        return decision

    def _decide(self, ledger: Ledger, report: Report, now: float, *, check: bool) -> Decision:
        if not (report.sets_visible or report.rollouts or report.blind_spots):
            return Decision()
        if ledger is not self._ledger:
            self._ledger, self._recorded, self._settled = ledger, {}, {}
        draft = Draft(ledger, report, now, self._options)
        blindness.follow(draft)
        for rollout in report.rollouts:
            self._follow(draft, rollout)
        if report.sets_visible:
            self._close_deleted(draft)
            if ledger.started is None:
                draft.decision.started = now
            if check:
                _check_versions(draft)
        silences.follow(draft)
        _stop_following(draft)
        placement.place(draft)
        threads.speak(draft)
        _archive(draft)
        return draft.decision

    def _follow(self, draft: Draft, rollout: Rollout) -> None:
        visible, incidents = draft.report.sets_visible, draft.of(rollout.key)
        settled = self._settled.get(rollout.key)
        if settled and settled[0] is rollout and settled[1] == visible and settled[2] == incidents:
            return
        # Only what changed nothing is skipped next time, because a decision may fail to be stored.
        self._settled.pop(rollout.key, None)
        histories = len(draft.decision.histories)
        self._recorded[rollout.key] = history.follow(draft, rollout, self._recorded.get(rollout.key))
        if incidents and blindness.blinks(draft, rollout):
            return
        if incidents or rollout.findings:
            faults.follow(draft, rollout)
            drift.follow(draft, rollout)
            notices.follow(draft, rollout)
        if len(draft.decision.histories) == histories and draft.of(rollout.key) == incidents:
            self._settled[rollout.key] = (rollout, visible, incidents)

    def _close_deleted(self, draft: Draft) -> None:
        present = {rollout.key for rollout in draft.report.rollouts}
        for key in self._recorded.keys() - present:
            del self._recorded[key]
            self._settled.pop(key, None)
        for incident in list(draft.incidents.values()):
            if incident.rollout in present or incident.topic is Topic.BLIND:
                continue
            if incident.open or incident.phase is Phase.SUPERSEDED:
                text = f"{incident.name} was deleted, or is no longer watched. No recovery was seen."
                draft.close(incident, Phase.DELETED, text)
            elif incident.catching_up:
                draft.put(replace(incident, catching_up=False))


def _check_versions(draft: Draft) -> None:
    history.sweep(draft)
    for rollout in draft.report.rollouts:
        drift.check(draft, rollout)
        if (fault := draft.current(rollout.key, Topic.FAULT)) and fault.strays:
            faults.follow(draft, rollout)


def _stop_following(draft: Draft) -> None:
    for incident in list(draft.incidents.values()):
        if incident.catching_up and incident.closed and draft.reached(incident.closed + _CATCH_UP_WITHIN):
            draft.put(replace(incident, catching_up=False))


def _archive(draft: Draft) -> None:
    """A message and its incidents leave the ledger together, so that it can be drawn for as long as it can change."""
    final = set()
    for incident in list(draft.incidents.values()):
        if incident.closed is None or incident.phase is Phase.SUPERSEDED:
            continue
        if not incident.catching_up and draft.reached(draft.final_at(incident)):
            final.add(incident.id)
    needed: set[str] = set()
    for message in list(draft.messages.values()):
        if message.pending or any(key in draft.incidents and key not in final for key in message.incidents):
            needed.update(message.incidents)
        else:
            draft.put_message(replace(message, archived=True))
    for key in final - needed:
        draft.put(replace(draft.incidents[key], archived=True))
