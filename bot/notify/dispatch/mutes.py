"""Copies mutes, which any replica may write, into the incidents that they concern."""

from msgspec.structs import replace

from bot.model.durations import format_duration
from bot.notify.pending_changes import PendingChanges
from bot.notify.records import Incident, Mute, MuteScope, TimelineKind, Waiter, mute_key


def follow(changes: PendingChanges) -> None:
    mutes = {key: mute for key, mute in changes.state.mutes.items() if mute.until > changes.now}
    for incident in list(changes.incidents.values()):
        if not incident.open:
            continue
        mute = _mute_for(incident, mutes) if mutes else None
        if mute:
            changes.reached(mute.until)
        if mute and mute != incident.mute:
            incident = changes.note(incident, TimelineKind.MUTED, _sentence(mute), user=mute.user_name or mute.user)
        if mute != incident.mute:
            incident = replace(incident, mute=mute, unmuted=changes.now)
        changes.put(incident)


def holds_back(changes: PendingChanges, waiter: Waiter) -> bool:
    """Whether a waiting tenant's own mute keeps its team from being notified."""
    mute = changes.state.mutes.get(mute_key(MuteScope.TENANT, waiter.app))
    return mute is not None and not changes.reached(mute.until)


def _mute_for(incident: Incident, mutes: dict[str, Mute]) -> Mute | None:
    whole = (mutes.get(mute_key(MuteScope.INCIDENT, incident.id)), mutes.get(mute_key(MuteScope.SET, incident.rollout)))
    if longest := max(filter(None, whole), key=lambda mute: mute.until, default=None):
        return longest
    # A muted tenant must not silence its neighbours, or a fault of the set.
    if any(group.finding.app is None for group in incident.situation.troubles):
        return None
    each = [mutes.get(mute_key(MuteScope.TENANT, key)) for key in (*incident.unproven, *incident.strays)]
    return min(filter(None, each), key=lambda mute: mute.until, default=None) if all(each) else None


def _sentence(mute: Mute) -> str:
    what = "snoozed it" if mute.scope is MuteScope.INCIDENT else f"muted {mute.called}"
    reason = f": {mute.reason[:200]}" if mute.reason else "."
    return f"{what} for {format_duration(mute.until - mute.at)}{reason}"
