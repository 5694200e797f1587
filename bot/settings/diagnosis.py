"""The settings that decide what a report says. They are read without pydantic, so that a snapshot is judged quickly."""

from collections.abc import Mapping
from dataclasses import dataclass

from bot.cluster.scope import Scope, Selector
from bot.diagnosis.kubernetes.images import checked_choice
from bot.diagnosis.policy import Policy
from bot.errors import UserError
from bot.model.durations import parse_duration
from bot.settings import values
from bot.settings.environment import variable
from bot.text.redaction import Redactor
from bot.text.user_patterns import PatternError

_DURATIONS = {
    "stall_after": values.positive_duration,
    "grace": parse_duration,
    "hook_grace": parse_duration,
    "reconcile_within": values.duration_or_off,
}
_WITHHELD = "Meanwhile pods' logs are withheld, and in other text what it should hide is NOT redacted."


@dataclass(frozen=True)
class DiagnosisSettings:
    policy: Policy
    redactor: Redactor
    scope: Scope
    problems: tuple[str, ...]  # what was set aside, each in one line for the user


def read_judging(given: Mapping[str, str]) -> DiagnosisSettings:
    problems: list[str] = []
    return DiagnosisSettings(_policy(given, problems), _redactor(given, problems), _scope(given), tuple(problems))


def _policy(given: Mapping[str, str], problems: list[str]) -> Policy:
    times: dict[str, float] = {}
    for name, parse in _DURATIONS.items():
        try:
            times[name] = parse(given[name]) if name in given else getattr(Policy, name)
        except ValueError as error:
            raise UserError(f"{variable(name)} is not valid: {error}.") from None
    return Policy(
        stall_after=times["stall_after"],
        grace=times["grace"],
        hook_grace=times["hook_grace"],
        reconcile_within=times["reconcile_within"],
        tenant_label=given.get("tenant_label", ""),
        version_from=_version_from(given, problems),
    )


def _version_from(given: Mapping[str, str], problems: list[str]) -> str:
    choice = given.get("version_from", "").replace(" ", "")
    try:
        return checked_choice(choice) if choice else ""
    except ValueError as error:
        problems.append(f"{variable('version_from')} is ignored: {error}. Versions come from the usual place.")
        return ""


def _redactor(given: Mapping[str, str], problems: list[str]) -> Redactor:
    name = variable("redact_patterns")
    try:
        patterns = values.patterns(given.get("redact_patterns", ""))
    except ValueError as error:
        problems.append(f"{name} is ignored: {error}. {_WITHHELD}")
        return Redactor(complete=False)
    usable = []
    for pattern in patterns:
        try:
            Redactor([pattern])
            usable.append(pattern)
        except PatternError as error:
            problems.append(f"{name}: {error} {_WITHHELD}")
    return Redactor(usable, complete=len(usable) == len(patterns))


def _scope(given: Mapping[str, str]) -> Scope:
    selectors: dict[str, Selector] = {}
    for name in ("include", "exclude", "applications"):
        try:
            if given.get(name):
                selectors[name] = Selector.parse(given[name])
        except UserError as error:
            raise UserError(f"{variable(name)}: {error}") from None
    return Scope(**selectors)
