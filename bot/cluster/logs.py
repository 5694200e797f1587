"""What is the same about a container's log, whether a kubelet or a file gives it."""

from collections.abc import Iterable

from msgspec.structs import replace

from bot.errors import LogUnavailable
from bot.model.evidence import Log, LogRef, runs
from bot.model.workloads import Pod, Run
from bot.text.excerpt import explain
from bot.text.logs import read_log
from bot.text.redaction import Redactor

# The kubelet, and kubectl with its errors redirected, write these where the log should be.
_REFUSALS = ("unable to retrieve container logs for ", "failed to try resolving symlinks in path ", "Error from server")


def clean_log(chunks: Iterable[bytes], redactor: Redactor) -> str:
    if not redactor.complete:
        raise LogUnavailable("it is withheld until STEPWATCH_REDACT_PATTERNS is corrected")
    text = read_log(chunks, redactor)
    if text.startswith(_REFUSALS) and "\n" not in text.strip():
        raise LogUnavailable("the node no longer has this log")
    return text


def locate(pod: Pod | None, ref: LogRef) -> tuple[bool, Run | None]:
    """Whether the kubelet calls this run the previous one, and how it ended."""
    if pod is None or pod.uid != ref.pod_uid:
        raise LogUnavailable("its pod is gone")
    restarts = next((status.restarts for status in pod.statuses if status.name == ref.container), 0)
    for known, end in runs(ref.cluster, pod):
        if (known.container, known.run) == (ref.container, ref.run):
            return ref.run < restarts, end
    raise LogUnavailable("the node keeps only the last two runs" if ref.run < restarts else "it has not started")


def summary(ref: LogRef, end: Run | None, now: float, *, text: str = "", error: str = "", passing: str = "") -> Log:
    """`passing` is the log of a run of the same hook that passed. It is only used for a run that failed."""
    found = explain(text, passing if end and end.exit_code else "")
    return Log(
        ref=ref,
        fetched=now,
        excerpt=found.excerpt,
        headline=found.headline,
        error=error,
        exit_code=end.exit_code if end else None,
        reason=end.reason if end else "",
        finished=end.finished if end else None,
    )


def compared(log: Log, text: str, passing: str) -> Log:
    """The summary of a failed run, chosen again now that a passing run's log is known."""
    found = explain(text, passing)
    return replace(log, excerpt=found.excerpt, headline=found.headline)
