"""The settings as a whole, and the options that they make for each package."""

import os
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar
from zoneinfo import ZoneInfo

from pydantic import SecretStr, ValidationError, ValidationInfo, field_validator
from pydantic_settings import BaseSettings, InitSettingsSource, PydanticBaseSettingsSource, SettingsConfigDict

from bot.cluster.options import ArgoCDAccess, FleetOptions
from bot.diagnosis.policy import Policy
from bot.errors import UserError
from bot.notify.options import Options, Route
from bot.settings import fields, rules, schedules
from bot.settings.diagnosis import DiagnosisSettings, diagnosis_settings, options_from
from bot.settings.environment import read_environment, variable
from bot.settings.spelling import misspellings
from bot.slack.options import ChannelRule, ChatOptions
from bot.store.base import StoreOptions
from bot.text.redaction import Redactor

if TYPE_CHECKING:
    from bot.slack.client import SlackOptions

_T = TypeVar("_T")
_DRY_RUN_CHANNEL = "#dry-run"


class _Schedules(NamedTuple):
    zone: ZoneInfo
    version_check: schedules.Schedule | None
    digest: schedules.Crontab | None
    problems: list[str]


class Settings(fields.AllTopics, BaseSettings):
    """The checked value of every setting that `fields` declares."""

    model_config = SettingsConfigDict(frozen=True, extra="ignore", hide_input_in_errors=True)

    @field_validator("*", mode="before")
    @classmethod
    def _parse(cls, value: object, info: ValidationInfo) -> object:
        return fields.parsed(str(info.field_name), value)

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        """The library's own sources want lists in JSON, and read `#channel` as a comment."""
        return init_settings, InitSettingsSource(settings_cls, read_environment())

    @cached_property
    def problems(self) -> tuple[str, ...]:
        """One line for each setting that is ignored. Whoever loads the settings must show them."""
        return (*misspellings(read_environment()), *self.diagnosis.problems, *self._schedules.problems)

    @cached_property
    def diagnosis(self) -> DiagnosisSettings:
        return diagnosis_settings(self._values)

    judging = property(lambda self: self.diagnosis)

    def policy(self) -> Policy:
        return self.diagnosis.policy

    def redactor(self) -> Redactor:
        return self.diagnosis.redactor

    def version_check(self) -> schedules.Schedule | None:
        return self._schedules.version_check

    def digest(self) -> schedules.Crontab | None:
        return self._schedules.digest

    def fleet_options(self) -> FleetOptions:
        return options_from(
            self._values,
            FleetOptions,
            scope=self.diagnosis.scope,
            argocd=self._argocd_access(),
            timeout=self.cluster_timeout,
            watch_seconds=int(self.watch_seconds),
        )

    def incident_options(self) -> Options:
        """Without a channel, which only a dry run allows, messages are addressed to a made-up one."""
        return options_from(
            self._values,
            Options,
            channel=self.slack_channel or _DRY_RUN_CHANNEL,
            rules=self.channel_rules,
            log_channels=self.log_channels if self.log_channels or self.log_users else None,
            command=self.slack_command,
        )

    def chat_options(self) -> ChatOptions:
        # A tenant team's channel hears of its own tenants only, so it may ask nothing until a rule says what.
        routed = [route.channel for route in self.routes if not route.tenant_team]
        named = (self.slack_channel, *routed, *self.channels, *self.answer_channels)
        channels = tuple(filter(None, dict.fromkeys(named)))
        return options_from(
            self._values,
            ChatOptions,
            channels=channels,
            command=self.slack_command,
            rules=self.channel_rules,
            zone=self._schedules.zone,
        )

    def store_options(self) -> StoreOptions:
        ca_file = Path(self.redis_ca_file) if self.redis_ca_file else None
        return options_from(
            self._values, StoreOptions, redis_ca_file=ca_file, path=Path(self.store_path), prefix=self.store_prefix
        )

    def slack_options(self) -> "SlackOptions":
        """Raises UserError unless both tokens and the channel are set."""
        needed = ("slack_bot_token", "slack_app_token", "slack_channel")
        if missing := [name for name in needed if not getattr(self, name)]:
            unprefixed = [name.upper() for name in missing if os.environ.get(name.upper())]
            hint = f" ({unprefixed[0]} is, but it lacks the prefix)" if unprefixed else ""
            raise UserError(
                f"{', '.join(map(variable, missing))} {'is' if len(missing) == 1 else 'are'} not set{hint}. "
                "Use the environment or .env, or try `stepwatch run --dry-run`, which needs no Slack."
            )
        from bot.slack.client import SlackOptions  # This imports the Slack SDK, which terminal commands do not need.

        return SlackOptions(
            bot_token=self.slack_bot_token.get_secret_value(),
            app_token=self.slack_app_token.get_secret_value(),
            api_url=self.slack_api_url.rstrip("/") + "/",
            proxy=self.slack_proxy.get_secret_value() or None,
            timeout=self.slack_timeout,
        )

    @property
    def _values(self) -> dict[str, Any]:
        return {name: value.get_secret_value() if isinstance(value, SecretStr) else value for name, value in self}

    def _argocd_access(self) -> ArgoCDAccess | None:
        if not self.argocd_token:
            return None
        if not (url := self.argocd_api_url or self.argocd_url):
            raise UserError(
                f"{variable('argocd_token')} is set, so {variable('argocd_url')} must say where Argo CD is."
            )
        token = self.argocd_token.get_secret_value()
        return ArgoCDAccess(url=url, token=token, ca_file=self.argocd_ca_file, insecure=self.argocd_insecure)

    @cached_property
    def _schedules(self) -> _Schedules:
        problems: list[str] = []

        def read(name: str, parse: Callable[[str], _T], instead: str) -> _T:
            try:
                return parse(getattr(self, name) or instead)
            except ValueError as error:
                problems.append(f"{variable(name)} is ignored: {error}. It is taken as {instead}.")
                return parse(instead)

        zone: ZoneInfo = read("time_zone", schedules.parse_zone, "UTC")
        usual = fields.default_of("version_schedule")
        check = read("version_schedule", lambda text: schedules.parse_schedule(text, zone), usual)
        digest = read("digest_schedule", lambda text: schedules.parse_crontab(text, zone), "off")
        return _Schedules(zone, check, digest, problems)


# `fields` names these types without importing them.
Settings.model_rebuild(_types_namespace={"SecretStr": SecretStr, "Route": Route, "ChannelRule": ChannelRule})


def load(overrides: Mapping[str, str]) -> Settings:
    given: dict[str, Any] = {name: value for name, value in overrides.items() if value}
    try:
        settings = Settings(**given)
    except ValidationError as refusal:
        errors = refusal.errors(include_input=False)
        sentences = (f"{variable(str(error['loc'][0]))} is not valid: {rules.reason(error)}." for error in errors)
        raise UserError(" ".join(sentences)) from None
    # Building the options refuses a bad combination of settings now, not when it is first used.
    _ = settings.problems, settings.fleet_options(), settings.incident_options()
    return settings
