"""Notices that Argo CD let a later step run although an earlier one failed."""

from bot.diagnosis.rules.step_order import went_on
from bot.model.causes import Cause
from bot.model.report import Rollout
from bot.notify.records import Incident


def warning(rollout: Rollout, incident: Incident) -> str:
    """Says who got the release too early, or nothing. For failing pods, only the incident knows which came first."""
    reported = next((finding for finding in rollout.findings if finding.cause is Cause.STEP_OUT_OF_ORDER), None)
    found = reported or went_on(f"{rollout.kind}/{rollout.name}", rollout.tenants, incident.opened)
    return f"{found.summary} {found.next_step}" if found else ""
