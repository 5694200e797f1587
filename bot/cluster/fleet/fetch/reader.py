"""Reads logs and events from a cluster, on whatever thread calls."""

from collections.abc import AsyncGenerator, Iterator

from bot.cluster.client.api import Api, Page
from bot.cluster.client.event_loop import iterate, run
from bot.cluster.client.http import RequestError
from bot.cluster.decode import Decoder
from bot.cluster.kinds import EVENTS, RESOURCES
from bot.cluster.logs import clean_log, locate
from bot.errors import LogUnavailable
from bot.model.base import Kind
from bot.model.evidence import Event, LogRef
from bot.model.workloads import Pod, Run
from bot.text.logs import START_CUT
from bot.text.redaction import Redactor

WHOLE_LOG = 20_000
"""Lines. The kubelet can give a log's last lines but not its last bytes, and these fill a megabyte."""

LOG_SECONDS = 30
_MOST_EVENTS_READ = 10_000
_MOST_EVENTS_KEPT = 300
_PODS = RESOURCES[Kind.POD]


def read_log(
    api: Api, pod: Pod | None, ref: LogRef, lines: int, decoder: Decoder, redactor: Redactor
) -> tuple[str, Run | None]:
    """The log, and the run's end as it was known before reading. Raises LogUnavailable."""
    previous, end = locate(pod, ref)
    text = _request(api, ref, previous, lines, redactor)
    if pod and pod.owner_kind == Kind.JOB and pod.spec.restart_policy == "Never" and end:
        return text, end
    # The kubelet knows runs only as "current" and "previous", so a restart meanwhile makes this another run's log.
    if (now := _pod_now(api, ref, decoder)) and locate(now, ref)[0] != previous:
        text = _request(api, ref, not previous, lines, redactor)
    return text, end


def _request(api: Api, ref: LogRef, previous: bool, lines: int, redactor: Redactor) -> str:
    query = {"container": ref.container, "tailLines": str(lines), "previous": str(previous).lower()}

    async def chunks() -> AsyncGenerator[bytes]:
        with await api.get(f"{_PODS.path(ref.namespace, ref.pod)}/log", query, accept="*/*") as reply:
            async for chunk in reply.chunks(LOG_SECONDS):
                yield chunk

    try:
        return read_tail(iterate(chunks()), lines, redactor)
    except RequestError as error:
        reasons = {403: f"reading pods/log is forbidden in {ref.namespace}", 404: "its pod is gone"}
        raise LogUnavailable(reasons.get(error.status) or error.redacted(redactor)) from None


def read_tail(chunks: Iterator[bytes], lines: int, redactor: Redactor) -> str:
    """A log that has as many lines as were asked for is marked as cut."""
    counts: list[int] = []

    def counted(chunk: bytes) -> bytes:
        counts.append(chunk.count(b"\n"))
        return chunk

    text = clean_log(map(counted, chunks), redactor)
    return START_CUT + text.removeprefix(START_CUT) if sum(counts) >= lines else text


def _pod_now(api: Api, ref: LogRef, decoder: Decoder) -> Pod | None:
    try:
        pod = decoder.record(Kind.POD, decoder.read(Kind.POD, run(api.read(_PODS.path(ref.namespace, ref.pod)))))
    except RequestError:
        return None  # The log is all that is left of it.
    return pod if isinstance(pod, Pod) else None


def read_events(api: Api, namespace: str, decoder: Decoder) -> tuple[Event, ...]:
    """The newest, oldest first; warnings are the last to be left out. Raises RequestError."""

    async def decode(page: Page) -> list[Event]:
        return [decoder.event(item)[1] for item in page.items or ()]

    events: list[Event] = []
    for found in iterate(api.pages(EVENTS, namespace, decode)):
        events += found
        if len(events) >= _MOST_EVENTS_READ:
            break
    events.sort(key=lambda event: (event.type == "Warning", event.last or 0))
    return tuple(sorted(events[-_MOST_EVENTS_KEPT:], key=lambda event: event.last or 0))
