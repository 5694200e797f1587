"""The life of a fault: it opens on a finding, and resolves only when its tenants are seen to have recovered."""

from collections.abc import Sequence

from msgspec.structs import replace

from bot.incidents import recovery, situation
from bot.incidents.draft import Draft
from bot.incidents.records import Happening, Incident, Phase, Situation, Topic
from bot.model.report import Finding, Rollout, Severity, Tenant
from bot.views import phrases

UNLISTED = "unlisted"
"""In `Incident.told` when it was recalled without all its tenants, so that any may still be at fault."""

_CAPTURED_APPS = 10
_SETTLING = 60  # Tenants that fail together are seen one by one, which is no news.
_LATE_LISTING = 60  # A slow cluster's old faults reach the first start this much later.
_CHANGES = {Happening.CAUSE, Happening.FAILED_AGAIN, Happening.STEP_PASSED, Happening.RETRIES_OUT, Happening.DOWN}


def follow(draft: Draft, rollout: Rollout) -> None:
    findings = [finding for finding in rollout.findings if finding.severity is Severity.FAULT]
    incident = draft.current(rollout.key, Topic.FAULT)
    if incident and UNLISTED in incident.told and draft.report.sets_visible:
        unproven = (*incident.unproven, *(t.key for t in rollout.tenants if not situation.recovered(t)))
        told = tuple(key for key in incident.told if key != UNLISTED)
        incident = replace(incident, unproven=tuple(dict.fromkeys(unproven)), told=told)
    if findings:
        _fail(draft, rollout, findings, incident or _returning(draft, rollout, findings))
    elif incident:
        recovery.await_proof(draft, rollout, incident)
    recovery.follow_waiting(draft, rollout)


def _returning(draft: Draft, rollout: Rollout, findings: Sequence[Finding]) -> Incident | None:
    """Another tenant with another cause is a new problem, however soon it comes."""
    last = draft.recent(rollout.key, Topic.FAULT)
    if last is None:
        return None
    apps = {key.partition("/")[2] for key in last.apps}
    return last if any(f.app in apps or _cause_key(f) in last.told for f in findings) else None


def _fail(draft: Draft, rollout: Rollout, findings: Sequence[Finding], known: Incident | None) -> None:
    now_seen, tenants = situation.describe(rollout, findings, known, draft.options)
    if not draft.report.sets_visible:
        stale = "Stale: Argo CD's own objects cannot be read now."
        now_seen = replace(now_seen, caveats=(stale, *now_seen.caveats))
    if known is None:
        incident = _open(draft, rollout, now_seen, tenants)
    else:
        incident = recovery.note_hand_sync(draft, known, situation.pick(rollout, known.unproven))
        incident = _change(draft, rollout, incident, now_seen)
    incident = replace(incident, told=tuple(dict.fromkeys((*incident.told, *map(_cause_key, findings)))))
    incident = note_down(draft, _note_retries(draft, incident, findings))
    if known and any(news.what in _CHANGES for news in draft.news.get(incident.id, ())):
        incident = replace(incident, inherited=False)
    earlier = (t.key for t in situation.pick(rollout, incident.unproven) if not situation.recovered(t))
    incident = replace(
        situation.involve(incident, rollout, tenants, draft.options),
        unproven=tuple(dict.fromkeys((*earlier, *(tenant.key for tenant in tenants)))),
        waiters=situation.waiters(incident, rollout, draft.options),
        urgent_since=incident.urgent_since or (None if incident.inherited else draft.now),
    )
    draft.put(incident)


def _open(draft: Draft, rollout: Rollout, seen: Situation, tenants: Sequence[Tenant]) -> Incident:
    old = seen.since is not None and seen.since < draft.started - _LATE_LISTING
    inherited = draft.ledger.started is None or (old and draft.now < draft.started + _LATE_LISTING)
    incident = draft.open(Topic.FAULT, rollout.key, rollout.name, seen, inherited=inherited)
    for other in draft.of(rollout.key):
        # Drift may be days old, and a fault must not be buried in its thread.
        if other.topic is Topic.DRIFT and other.open:
            text = f"Incident {incident.id} covers {rollout.name} for now."
            draft.put(replace(other, phase=Phase.SUPERSEDED, status=text, closed=draft.now))
        elif other.catching_up:
            draft.put(replace(other, catching_up=False))
    shown = tenants or rollout.tenants
    draft.decision.captures[incident.id] = tuple(tenant.key for tenant in shown[:_CAPTURED_APPS])
    incident = replace(incident, revisions=tenants[0].wanted_revisions if tenants else ())
    text = f"{seen.title}. {situation.cause_line(seen)}"
    return recovery.note_hand_sync(
        draft, draft.note(incident, Happening.OPENED, text, quote=situation.quote(seen)), tenants
    )


def _change(draft: Draft, rollout: Rollout, incident: Incident, seen: Situation) -> Incident:
    line, quote, was = situation.cause_line(seen), situation.quote(seen), incident.situation
    fresh = next((trouble for trouble in seen.troubles if _cause_key(trouble.finding) not in incident.told), None)
    if not incident.open:
        incident = draft.note(draft.reopen(incident), Happening.REOPENED, f"It is back. {line}", quote=quote)
        incident = replace(incident, urgent_since=draft.now)
    elif seen.step and was.step and seen.step > was.step and recovery.step_done(rollout, was.step):
        text = f"Step {was.step} passed, but step {seen.step} is stuck. {line}"
        incident = draft.note(incident, Happening.STEP_PASSED, text, quote=quote)
    elif fresh and (fresh is seen.troubles[0] or draft.now - incident.opened > _SETTLING):
        words = "The cause changed." if fresh is seen.troubles[0] else "There is another cause too."
        text = f"{words} {situation.trouble_line(fresh)}"
        incident = draft.note(incident, Happening.CAUSE, text, quote=fresh.finding.headline)
    elif recovery.TRYING in incident.told:
        incident = draft.note(incident, Happening.FAILED_AGAIN, f"That failed too. {line}", quote=quote)
    elif quote and len(incident.timeline) == 1 and not incident.timeline[0].quote:
        incident = replace(incident, timeline=(replace(incident.timeline[0], quote=quote),))  # The log came late.
    told = tuple(key for key in incident.told if key != recovery.TRYING)
    return replace(incident, situation=seen, phase=Phase.ACTIVE, status="", told=told)


def _note_retries(draft: Draft, incident: Incident, findings: Sequence[Finding]) -> Incident:
    shown = (trouble.finding for trouble in incident.situation.troubles)
    spent = next((f for f in (*shown, *findings) if f.retry and not f.retry.will_retry), None)
    if spent is None or Happening.RETRIES_OUT in incident.told:
        return incident
    text = f"{spent.tenant or incident.name}: {phrases.retry_sentence(spent.retry)}"
    return draft.note(replace(incident, told=(*incident.told, Happening.RETRIES_OUT)), Happening.RETRIES_OUT, text)


def note_down(draft: Draft, incident: Incident) -> Incident:
    """Notes, once, that a tenant is down."""
    down = incident.situation.down
    if not down.count or Happening.DOWN in incident.told:
        return incident
    text = f"{situation.listed(down)} {'is' if down.count == 1 else 'are'} down: no pod serves."
    return draft.note(replace(incident, told=(*incident.told, Happening.DOWN)), Happening.DOWN, text)


def _cause_key(finding: Finding) -> str:
    """Not the object or the log line, which may differ with every attempt."""
    return f"cause:{finding.cause}"
