"""Chooses the lines of a log that explain a failure."""

import re

_FAILURE = re.compile(r"error|fatal|fail|exception|panic|denied|\bnot\b", re.I)


def excerpt(log: str) -> str:
    """At most 12 lines and 1,500 characters of a cleaned log."""
    return "\n".join(line[:124] for line in [line for line in log.split("\n") if line.strip()][-12:])


def headline(log: str) -> str:
    """The one line that best states the cause, in at most 200 characters."""
    lines = [line.strip() for line in log.split("\n") if line.strip()] or [""]
    return next((line for line in reversed(lines) if _FAILURE.search(line)), lines[-1])[:200]
