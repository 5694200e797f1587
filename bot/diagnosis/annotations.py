"""The `stepwatch.io/` annotations that steer diagnosis. A bad one is named and ignored, and stops nothing else."""

import re
from functools import lru_cache
from typing import NamedTuple

from bot.diagnosis.findings import finding
from bot.diagnosis.kubernetes import images
from bot.model.base import ANNOTATION_PREFIX, NO_LABELS, Labels
from bot.model.causes import Cause
from bot.model.durations import parse_duration
from bot.model.evidence import Probe
from bot.model.report import Finding, Severity
from bot.text.user_patterns import PatternError, compile_pattern

# Scope reads `watch`, and routing reads the last four.
NAMES = {
    "stall-after",
    "version-from",
    "main-workload",
    "probe",
    "watch",
    "channel",
    "owner",
    "tenant-channel",
    "runbook",
}
_PROBE = re.compile(r":?(?P<port>[a-z0-9-]{1,15})(?P<path>/[!-~]*)(?:\s+(?P<read>json|header|pattern):(?P<what>.+))?")
_LONGEST = 500


class Overrides(NamedTuple):
    stall_after: float | None = None
    version_from: str = ""
    main_workload: str = ""
    probe: Probe | None = None
    problems: tuple[tuple[str, str], ...] = ()  # the annotation, and what is wrong with it


def read(annotations: Labels, inherited: Labels = NO_LABELS) -> Overrides:
    """An `inherited` choice holds unless a good annotation replaces it."""
    return _read((*inherited.items(), *annotations.items())) if annotations or inherited else _NONE


def invalid(subject: str, name: str, problem: str) -> Finding:
    return finding(
        Cause.BAD_ANNOTATION,
        subject,
        f"Annotation {ANNOTATION_PREFIX}{name} is ignored: {problem}.",
        "Correct it or remove it.",
        severity=Severity.NOTICE,
    )


@lru_cache(maxsize=1024)
def _read(items: tuple[tuple[str, str], ...]) -> Overrides:
    overrides = _NONE
    for name, value in items:
        try:
            overrides = _with(overrides, name, value.strip())
        except ValueError as error:
            overrides = overrides._replace(problems=(*overrides.problems, (name, str(error))))
    return overrides


def _with(overrides: Overrides, name: str, value: str) -> Overrides:
    if len(value) > _LONGEST:
        raise ValueError(f"it is longer than {_LONGEST} characters")
    if name == "stall-after":
        if not (seconds := parse_duration(value)):
            raise ValueError("the time must be above zero")
        return overrides._replace(stall_after=seconds)
    if name == "version-from":
        return overrides._replace(version_from=images.checked_choice(value))
    if name == "main-workload":
        return overrides._replace(main_workload=value)
    if name == "probe":
        return overrides._replace(probe=None if value == "off" else _probe(value))
    if name not in NAMES:
        raise ValueError("there is no such annotation")
    return overrides


def _probe(value: str) -> Probe:
    match = _PROBE.fullmatch(value)
    if not match:
        raise ValueError(f"{value!r} is not PORT/PATH, then optionally json:FIELD, header:NAME or pattern:REGEX")
    if not (match["port"].isdecimal() and 0 < int(match["port"]) < 65536):
        raise ValueError("its port must be a number from 1 to 65535")
    # The path is appended to the pod's proxy URL, and must not climb out of it to the rest of the API.
    if re.search(r"\.\.|%2e|%2f|%5c|%25|\\|#", match["path"], re.IGNORECASE):
        raise ValueError("its path may not hold .., # or escaped dots and slashes")
    if match["read"] == "pattern":
        try:
            compile_pattern(match["what"])
        except PatternError:
            raise ValueError(f"{match['what']!r} is not a valid RE2 pattern") from None
    return Probe(match["port"], match["path"], match["read"] or "body", match["what"] or "")


_NONE = Overrides()
