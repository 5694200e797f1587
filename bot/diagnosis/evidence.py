"""What a finding shows as its evidence: an excerpt of a log, or the words of Kubernetes or Argo CD."""

from typing import NamedTuple

from bot.model.evidence import Log, LogRef


class Evidence(NamedTuple):
    excerpt: str = ""
    headline: str = ""
    log: LogRef | None = None
    pending: bool = False
    missing: str = ""  # a sentence on why there is no excerpt


NO_EVIDENCE = Evidence()


def saved(log: Log) -> Evidence:
    return Evidence(log.excerpt, log.headline, log.ref)


def quoted(*messages: str) -> Evidence:
    """What Kubernetes or Argo CD said, within the size of an excerpt."""
    distinct = dict.fromkeys(line.rstrip() for message in messages for line in message.splitlines() if line.strip())
    lines = [_clip(line, 700) for line in list(distinct)[:12]]
    return Evidence(_clip("\n".join(lines), 1500), _clip(lines[0].strip(), 200) if lines else "")


def _clip(text: str, most: int) -> str:
    """Cuts the middle, because a wrapped error ends with its cause."""
    if len(text) <= most:
        return text
    head = most // 3
    return f"{text[:head]} … {text[head + 3 - most :]}"
