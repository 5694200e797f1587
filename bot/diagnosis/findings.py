"""What a rule returns: a finding, a wait, or nothing."""

from collections.abc import Sequence
from typing import NamedTuple

from bot.diagnosis.evidence import NO_EVIDENCE, Evidence
from bot.model.causes import Cause
from bot.model.names import name_list
from bot.model.report import Finding, Retry, Severity

FIX = "Fix the error above."
UNRECOGNISED = "stepwatch does not recognise this error, so go by its own words."

_ORDER = (Severity.FAULT, Severity.HELD, Severity.NOTICE, Severity.UNKNOWN)


class Wait(NamedTuple):
    """Something with a deadline of its own is under way. Until then, a lack of progress is not reported as a stall."""

    until: float
    # A pod is failing, but not yet for long enough to report. The app is not done, and it can still be found stalled.
    pod_failing: bool = False


Result = Finding | Wait | None


def finding(
    cause: Cause,
    subject: str,
    summary: str,
    advice: str,
    *,
    command: str = "",
    severity: Severity = Severity.FAULT,
    evidence: Evidence = NO_EVIDENCE,
    since: float | None = None,
    definite: bool = False,
    shared: str = "",
) -> Finding:
    return Finding(
        cause,
        severity,
        subject,
        summary,
        next_step(advice, command),
        excerpt=evidence.excerpt,
        headline=evidence.headline,
        command=command,
        since=since,
        definite=definite,
        shared=shared,
        log=evidence.log,
        log_pending=evidence.pending,
    )


def rank(found: Finding) -> int:
    return _ORDER.index(found.severity)


def next_step(advice: str, command: str) -> str:
    return f"{advice.removesuffix('.')}: {command}" if command else advice


def advice_of(found: Finding) -> str:
    """The next step without its command and its last full stop."""
    return found.next_step.removesuffix(f": {found.command}" if found.command else ".")


def retry_sentence(retry: Retry | None) -> str:
    if retry is None:
        return ""
    if not retry.will_retry:
        return f"Argo CD gave up after {retry.attempt} attempts." if retry.attempt > 1 else "Argo CD will not retry."
    if retry.attempts is None:
        return f"{f'Retry {retry.attempt}; ' * (retry.attempt > 1)}Argo CD keeps retrying until it is fixed."
    return f"Argo CD is retrying (attempt {retry.attempt} of {retry.attempts})."


def listed(names: Sequence[str], most: int = 3) -> str:
    if len(names) > most:
        return name_list(names, most)
    return " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))
