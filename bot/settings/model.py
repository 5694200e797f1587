"""The settings as a whole, and the options that they make for each package."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar
from zoneinfo import ZoneInfo

from pydantic import ValidationError
from pydantic.fields import FieldInfo
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict

from bot.cluster.options import ArgoCDAccess, FleetOptions
from bot.diagnosis.policy import Policy
from bot.errors import UserError
from bot.notify.options import Options
from bot.settings import fields, schedules
from bot.settings.diagnosis import DiagnosisSettings, read_judging
from bot.settings.environment import read_environment, variable
from bot.settings.spelling import misspellings
from bot.slack.options import ChatOptions
from bot.store.base import StoreOptions
from bot.text.redaction import Redactor

if TYPE_CHECKING:
    from bot.slack.client import SlackOptions

_T = TypeVar("_T")
_DRY_RUN_CHANNEL = "#dry-run"


class _Environment(PydanticBaseSettingsSource):
    """Stands in for the library's own sources, which want lists in JSON and read `#channel` as a comment."""

    def get_field_value(self, field: FieldInfo, field_name: str) -> tuple[Any, str, bool]:
        return self().get(field_name), field_name, False

    def __call__(self) -> dict[str, Any]:
        return read_environment()


class Settings(
    fields.Slack,
    fields.Clusters,
    fields.ArgoCD,
    fields.Diagnosis,
    fields.Schedules,
    fields.People,
    fields.AccessSettings,
    fields.Storage,
    fields.ServerSettings,
    BaseSettings,
):
    model_config = SettingsConfigDict(frozen=True, extra="ignore", hide_input_in_errors=True, validate_default=False)

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return init_settings, _Environment(settings_cls)

    @cached_property
    def problems(self) -> tuple[str, ...]:
        """What was set aside so that the rest can run, each in one line. Whoever loads the settings must show them."""
        return (*misspellings(read_environment()), *self.judging.problems, *self._timetable[2])

    @cached_property
    def judging(self) -> DiagnosisSettings:
        names = (*fields.Diagnosis.model_fields, "include", "exclude", "applications")
        plain = read_judging({name: str(getattr(self, name)) for name in names})
        return replace(plain, policy=replace(plain.policy, ask_argocd=bool(self.argocd_token)))

    def policy(self) -> Policy:
        return self.judging.policy

    def redactor(self) -> Redactor:
        return self.judging.redactor

    def version_check(self) -> schedules.Schedule | None:
        return self._timetable[0]

    def digest(self) -> schedules.Crontab | None:
        return self._timetable[1]

    def fleet_options(self) -> FleetOptions:
        return FleetOptions(
            kubeconfig=self.kubeconfig,
            context=self.context,
            namespaces=self.namespaces,
            argocd_namespaces=self.argocd_namespaces,
            scope=self.judging.scope,
            argocd=self._argocd_access(),
            timeout=self.cluster_timeout,
            watch_seconds=int(self.watch_seconds),
            most_objects=self.most_objects,
            memory_limit=self.memory_limit,
        )

    def incident_options(self) -> Options:
        """Without a channel, which only a dry run allows, messages are addressed to a made-up one."""
        return Options(
            channel=self.slack_channel or _DRY_RUN_CHANNEL,
            owner=self.owner,
            escalate_to=self.escalate_to,
            routes=self.routes,
            channels=self.channels,
            tenant_channels=self.tenant_channels,
            owners=self.owners,
            rules=self.channel_rules,
            log_channels=self.log_channels if self.log_channels or self.log_users else None,
            argocd_url=self.argocd_url,
            command=self.slack_command,
            remind_after=self.remind_after,
            escalate_after=self.escalate_after,
            reopen_within=self.reopen_within,
            drift_grace=self.drift_grace,
            notice_after=self.notice_after,
            held_after=self.held_after,
            blind_after=self.blind_after,
            tenant_notice_after=self.tenant_notice_after,
        )

    def chat_options(self) -> ChatOptions:
        # A tenant team's channel hears of its own tenants only, so it may ask nothing until a rule says what.
        routed = [route.channel for route in self.routes if not route.tenant_team]
        channels = (self.slack_channel, *routed, *self.channels, *self.answer_channels)
        return ChatOptions(
            channels=tuple(filter(None, dict.fromkeys(channels))),
            command=self.slack_command,
            rules=self.channel_rules,
            log_channels=self.log_channels,
            log_users=self.log_users,
            other_workspaces=self.other_workspaces,
            argocd_url=self.argocd_url,
        )

    def store_options(self) -> StoreOptions:
        return StoreOptions(
            redis_url=self.redis_url.get_secret_value(),
            redis_password=self.redis_password.get_secret_value(),
            redis_ca_file=Path(self.redis_ca_file) if self.redis_ca_file else None,
            path=Path(self.store_path),
            prefix=self.store_prefix,
            retention=self.retention,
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
        from bot.slack.client import SlackOptions  # It brings the Slack SDK, which terminal commands do without.

        return SlackOptions(
            bot_token=self.slack_bot_token.get_secret_value(),
            app_token=self.slack_app_token.get_secret_value(),
            api_url=self.slack_api_url.rstrip("/") + "/",
            proxy=self.slack_proxy.get_secret_value() or None,
            timeout=self.slack_timeout,
        )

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
    def _timetable(self) -> tuple[schedules.Schedule | None, schedules.Crontab | None, list[str]]:
        problems: list[str] = []

        def read(name: str, parse: Callable[[str], _T], instead: str) -> _T:
            try:
                return parse(getattr(self, name) or instead)
            except ValueError as error:
                problems.append(f"{variable(name)} is ignored: {error}. It is taken as {instead}.")
                return parse(instead)

        zone: ZoneInfo = read("time_zone", schedules.parse_zone, "UTC")
        usual = fields.Schedules().version_schedule
        check = read("version_schedule", lambda text: schedules.parse_schedule(text, zone), usual)
        return check, read("digest_schedule", lambda text: schedules.parse_crontab(text, zone), "off"), problems


def load(overrides: Mapping[str, str]) -> Settings:
    given: dict[str, Any] = {name: value for name, value in overrides.items() if value}
    try:
        settings = Settings(**given)
    except ValidationError as refusal:
        errors = refusal.errors(include_input=False)
        reasons = [(str(error["loc"][0]), error["msg"].removeprefix("Value error, ")) for error in errors]
        told = [f"{variable(name)} is not valid: {reason[:1].lower()}{reason[1:]}." for name, reason in reasons]
        raise UserError(" ".join(told)) from None
    # What only the settings together can show is refused now too, not when it is first used.
    _ = settings.problems, settings.fleet_options(), settings.incident_options()
    return settings
