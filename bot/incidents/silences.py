"""Copies acks and mutes, which any replica may write, into the incidents that they concern."""

from msgspec.structs import replace

from bot.incidents.draft import Draft
from bot.incidents.records import Happening, Incident, Mute, Scope, Waiter, mute_key
from bot.model.durations import format_duration


def follow(draft: Draft) -> None:
    mutes = {key: mute for key, mute in draft.ledger.mutes.items() if mute.until > draft.now}
    for incident in list(draft.incidents.values()):
        if not incident.open:
            continue
        ack = draft.ledger.acks.get(incident.id)
        if ack and (incident.ack is None or ack.user != incident.ack.user):
            incident = draft.note(
                replace(incident, ack=ack), Happening.ACKED, "took it.", user=ack.user_name or ack.user
            )
        mute = _silencing(incident, mutes) if mutes else None
        if mute:
            draft.reached(mute.until)
        if mute and mute != incident.mute:
            incident = draft.note(incident, Happening.MUTED, _sentence(mute), user=mute.user_name or mute.user)
        if mute != incident.mute:
            incident = replace(incident, mute=mute, unmuted=draft.now)
        draft.put(incident)


def holds_back(draft: Draft, waiter: Waiter) -> bool:
    """A tenant that only waits is no part of the incident's mute, yet its own mute holds for its team."""
    mute = draft.ledger.mutes.get(mute_key(Scope.TENANT, waiter.app))
    return mute is not None and not draft.reached(mute.until)


def _silencing(incident: Incident, mutes: dict[str, Mute]) -> Mute | None:
    whole = (mutes.get(mute_key(Scope.INCIDENT, incident.id)), mutes.get(mute_key(Scope.SET, incident.rollout)))
    if longest := max(filter(None, whole), key=lambda mute: mute.until, default=None):
        return longest
    # A muted tenant must not silence its neighbours, or a fault of the set.
    if any(trouble.finding.app is None for trouble in incident.situation.troubles):
        return None
    each = []
    for key in (*incident.unproven, *incident.strays):
        if (mute := mutes.get(mute_key(Scope.TENANT, key))) is None:
            return None
        each.append(mute)
    return min(each, key=lambda mute: mute.until, default=None)


def _sentence(mute: Mute) -> str:
    what = "snoozed it" if mute.scope is Scope.INCIDENT else f"muted {mute.called}"
    reason = f": {mute.reason[:200]}" if mute.reason else "."
    return f"{what} for {format_duration(mute.until - mute.at)}{reason}"
