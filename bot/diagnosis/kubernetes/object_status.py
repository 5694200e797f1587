"""Reads the status of an object of any kind, by the conventions that operators share."""

import re
from enum import IntEnum
from typing import NamedTuple

from bot.model.base import Condition
from bot.model.objects import ApiObject


def _words(text: str) -> re.Pattern[str]:
    return re.compile("|".join(text.split()), re.I)


# The types of conditions. A type that matches none of these, such as Active or Paused, proves nothing by its status.
_BAD_IF_TRUE = _words("""fail(?!over) error degraded stalled invalid blocked missing denied rejected conflict terminal
    unhealthy unavailable unreachable unready unschedulable unsupported (?-i:^Not[A-Z]) recoverable insufficient
    ^fallback$""")
_BAD_IF_FALSE = _words("""ready available healthy synced synchronized succeeded success established accepted programmed
    resolved reconciled bound valid$ validated initialized provisioned admitted deployed released installed running
    ^able scalingactive""")
_BUSY_IF_TRUE = _words("reconciling issuing pending provisioning creating updating upgrading resizing waiting")
_NEGATED = re.compile(r"No[A-Z]")  # as in NoConflicts
# These count even beside Ready=True, because Ready may still describe the spec before the change.
_OF_THE_CHANGE = ("Synced", "Reconciled", "Accepted", "Programmed", "ResolvedRefs")
_SUMMARIES = ("Ready", "Available", "Healthy", "Succeeded")
# The values of fields such as status.phase, and the reasons of conditions.
_FAILED = _words("fail error degraded unhealthy invalid denied rejected stuck crash unable unrecoverable ^lost ^red$")
_BUSY = _words("""pending progress creating provisioning initiali waiting applying updating upgrading starting setting
    not.?ready unready unavailable unknown ^yellow$ ^false$""")
_GOOD = _words("ready healthy running active available succeeded success complete bound synced ^ok$ ^green$ ^true$")
_STATE_FIELD = re.compile(r"status\.(\w+\.)?\w*(phase|state|status|health|ready)", re.I)
_TEXT_FIELD = re.compile(r"status\.(\w+\.)?\w*(message|reason|error)", re.I)
_ERROR_FIELD = re.compile(r".*(error|errormessage|failuremessage|failurereason)", re.I)


class Readiness(IntEnum):
    """What a status says, the worst first."""

    FAILED = 0
    NOT_READY = 1
    UNOBSERVED = 2  # its controller has not seen the newest generation
    PARTLY_READY = 3  # it is ready, and a condition about something else, such as a backup, is false
    UNCLEAR = 4  # it has a status, in words that are not known here
    NO_STATUS = 5
    READY = 6


class ObjectStatus(NamedTuple):
    readiness: Readiness
    lines: list[str]  # the object's own words, the most relevant first

    @property
    def shows_problem(self) -> bool:
        return self.readiness <= Readiness.UNOBSERVED


def read(obj: ApiObject) -> ObjectStatus:
    ready = any(c.type in _SUMMARIES and c.status == "True" for c in obj.conditions)
    rated = [(_of_condition(c, ready=ready), _line(c)) for c in sorted(obj.conditions, key=_is_detail)]
    for path, value in obj.fields.items():
        if value and (_STATE_FIELD.fullmatch(path) or _TEXT_FIELD.fullmatch(path)):
            # Conditions are kept up to date by convention. A field such as lastError may describe the past.
            readiness = Readiness.UNCLEAR if ready else _of_field(path, value)
            rated.append((readiness, f"{path.removeprefix('status.')}: {value}"))
    seen = obj.observed_generation
    if seen is not None and seen < obj.generation and obj.deleted is None:  # A deletion raises the generation too.
        # Every other word of the status describes an older spec.
        behind = f"Its status describes generation {seen}, and its spec is at generation {obj.generation}."
        return ObjectStatus(Readiness.UNOBSERVED, [behind, *(line for _, line in rated)])
    rated.sort(key=lambda pair: pair[0])
    found = [readiness for readiness, _ in rated]
    if found and found[0] < Readiness.UNCLEAR:
        return ObjectStatus(found[0], [line for readiness, line in rated if readiness is not Readiness.READY])
    overall = Readiness.READY if Readiness.READY in found else Readiness.UNCLEAR if found else Readiness.NO_STATUS
    return ObjectStatus(overall, [line for _, line in rated])


def _is_detail(condition: Condition) -> bool:
    return condition.type not in _SUMMARIES


def _of_condition(condition: Condition, *, ready: bool) -> Readiness:
    true, failed = condition.status == "True", _FAILED.search(condition.reason)
    if _BAD_IF_TRUE.search(condition.type) and not _NEGATED.match(condition.type):
        if not true:
            return Readiness.UNCLEAR
        return Readiness.FAILED if failed or _FAILED.search(condition.type) else Readiness.NOT_READY
    if _BAD_IF_FALSE.search(condition.type):
        if true:
            # One step that is done, such as Initialized, does not make the whole object ready.
            return Readiness.UNCLEAR if _is_detail(condition) and condition.type != "Programmed" else Readiness.READY
        if ready and condition.type not in (*_SUMMARIES, *_OF_THE_CHANGE):
            return Readiness.PARTLY_READY
        return Readiness.FAILED if failed else Readiness.NOT_READY
    if not ready and (_BUSY_IF_TRUE.search(condition.type) if true else failed):
        return Readiness.NOT_READY if true else Readiness.FAILED
    return Readiness.UNCLEAR


def _of_field(path: str, value: str) -> Readiness:
    if _ERROR_FIELD.fullmatch(path):
        return Readiness.UNCLEAR if value in ("false", "0") else Readiness.FAILED
    if _STATE_FIELD.fullmatch(path):
        for pattern, readiness in ((_FAILED, Readiness.FAILED), (_BUSY, Readiness.NOT_READY), (_GOOD, Readiness.READY)):
            if pattern.search(value):
                return readiness
    return Readiness.UNCLEAR


def _line(condition: Condition) -> str:
    reason = f" ({condition.reason})" if condition.reason else ""
    return f"{condition.type}={condition.status}{reason}{': ' if condition.message else ''}{condition.message}"
