"""The settings that decide what a report says. The snapshot commands read them without pydantic, to start quickly."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, TypeVar

from bot.cluster.scope import Scope, Selector
from bot.diagnosis.kubernetes.images import checked_choice
from bot.diagnosis.policy import Policy
from bot.errors import UserError
from bot.settings import values
from bot.settings.environment import variable
from bot.settings.fields import Diagnosis, default_of, parsed
from bot.text.redaction import Redactor
from bot.text.user_patterns import PatternError

_T = TypeVar("_T")
_SELECTORS = ("include", "exclude", "applications")
_WITHHELD = "Meanwhile pods' logs are withheld, and in other text what it should hide is NOT redacted."


@dataclass(frozen=True)
class DiagnosisSettings:
    policy: Policy
    redactor: Redactor
    scope: Scope
    problems: tuple[str, ...]  # one line for each setting that is ignored


def read_diagnosis_settings(texts: Mapping[str, str]) -> DiagnosisSettings:
    given = {}
    for name in (*Diagnosis.__annotations__, *_SELECTORS):
        try:
            given[name] = parsed(name, texts.get(name) or default_of(name))
        except ValueError as error:
            raise UserError(f"{variable(name)} is not valid: {error}.") from None
    return diagnosis_settings(given)


def diagnosis_settings(given: Mapping[str, Any]) -> DiagnosisSettings:
    problems: list[str] = []
    version_from = _version_from(given, problems)
    policy = options_from(given, Policy, version_from=version_from, ask_argocd=bool(given.get("argocd_token")))
    return DiagnosisSettings(policy, _redactor(given, problems), _scope(given), tuple(problems))


def options_from(given: Mapping[str, Any], options: type[_T], **others: Any) -> _T:
    """Fills each field of the dataclass from `others`, else from the setting of the same name."""
    names = (field.name for field in fields(options))  # type: ignore[arg-type]
    return options(**{name: given[name] for name in names if name in given} | others)


def _version_from(given: Mapping[str, str], problems: list[str]) -> str:
    choice = given["version_from"].replace(" ", "")
    try:
        return checked_choice(choice) if choice else ""
    except ValueError as error:
        problems.append(f"{variable('version_from')} is ignored: {error}. Versions come from the usual place.")
        return ""


def _redactor(given: Mapping[str, str], problems: list[str]) -> Redactor:
    name = variable("redact_patterns")
    try:
        patterns = values.patterns(given["redact_patterns"])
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
    for name in _SELECTORS:
        try:
            if given[name]:
                selectors[name] = Selector.parse(given[name])
        except UserError as error:
            raise UserError(f"{variable(name)}: {error}") from None
    return Scope(**selectors)
