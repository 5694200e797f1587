"""The life of an incident, whatever its topic. Every change of phase goes through `transition`."""

from msgspec.structs import replace

from bot.notify import wording
from bot.notify.incidents import reported
from bot.notify.incidents.reported import Reported
from bot.notify.pending_changes import PendingChanges
from bot.notify.records import Incident, Phase, TimelineKind

_ENDINGS = {Phase.RESOLVED: TimelineKind.RESOLVED, Phase.DELETED: TimelineKind.CLOSED}


def transition(changes: PendingChanges, incident: Incident, phase: Phase, text: str, quote: str = "") -> Incident:
    """Returns the incident in this phase, with a timeline entry if the change deserves one. The caller saves it.

    For ACTIVE, `text` and `quote` say what is wrong. For the other phases, `text` becomes the incident's status.
    """
    if phase is Phase.ACTIVE and not incident.timeline:
        incident = changes.note(incident, TimelineKind.OPENED, f"{incident.situation.title}. {text}", quote=quote)
    elif phase is Phase.ACTIVE and incident.phase in _ENDINGS:
        incident = changes.note(incident, TimelineKind.REOPENED, f"It is back. {text}", quote=quote)
        incident = replace(
            incident, catching_up=False, inherited=False, urgent_since=None, reopenings=incident.reopenings + 1
        )
    elif phase is Phase.UNSEEN and incident.phase is not phase:
        incident = changes.note(incident, TimelineKind.SIGHT, text)
    elif phase in _ENDINGS:
        incident = changes.note(incident, _ENDINGS[phase], text)
        incident = reported.update(incident, trying=False, retries_out=False, down=False)
        incident = replace(incident, unproven=(), strays=(), mute=None)
    closed = changes.now if phase in (*_ENDINGS, Phase.SUPERSEDED) else None
    return replace(incident, phase=phase, status="" if phase is Phase.ACTIVE else text, closed=closed)


def mark_unseen(changes: PendingChanges, incident: Incident, what: str) -> None:
    changes.put(transition(changes, incident, Phase.UNSEEN, f"{what} cannot be seen now, so this stays open."))


def note_down(changes: PendingChanges, incident: Incident) -> Incident:
    """Notes, once, that a tenant is down."""
    down = incident.situation.down
    if not down.count or Reported.of(incident).down:
        return incident
    text = f"{wording.listed(down)} {'is' if down.count == 1 else 'are'} down: no pod serves."
    return changes.note(reported.update(incident, down=True), TimelineKind.DOWN, text)
