"""Every setting, by topic. `.env.example` and the tables of docs/reference.md are written from these classes.

Defaults are those of the options that each package defines, so that they are stated once.
"""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Field, SecretStr

from bot.cluster.options import FleetOptions
from bot.diagnosis.policy import Policy
from bot.model.durations import parse_duration
from bot.notify.options import Options, Route
from bot.settings import rules, values
from bot.slack.options import ANYWHERE, ChannelRule
from bot.store.base import StoreOptions


def _read(parse: Callable[[str], Any]) -> BeforeValidator:
    return BeforeValidator(lambda value: parse(value) if value and isinstance(value, str) else value)


def _each(parse: Callable[[str], str]) -> BeforeValidator:
    def read(text: str) -> tuple[str, ...]:
        if not (items := values.words(text)):
            raise ValueError("the list is empty; leave it blank for the default")
        return tuple(map(parse, items))

    return _read(read)


def _like(pattern: str, advice: str) -> Callable[[str], str]:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(advice)
        return text

    return check


def _path(text: str) -> str:
    try:
        return str(Path(text).expanduser())
    except RuntimeError:
        raise ValueError("its ~ names no home folder") from None


_namespace = _like(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", "write namespaces by their whole names, in lower case")
_token = _like(r"[!-~]+", "a token has no spaces or special characters; copy it again")
_command = _like(r"/[\w-]{1,31}", "write it like /rollout")

Duration = Annotated[float, _read(parse_duration)]
Lasting = Annotated[float, _read(values.positive_duration)]
Wait = Annotated[float, _read(values.duration_or_off)]
Token = Annotated[SecretStr, _read(_token)]
Url = Annotated[str, _read(values.url)]
SecretUrl = Annotated[SecretStr, _read(values.url)]
File = Annotated[str, _read(_path)]
Mention = Annotated[str, _read(values.mention)]
Channels = Annotated[tuple[str, ...], _each(values.channel)]
Namespaces = Annotated[tuple[str, ...], _each(_namespace)]

_NO_SECRET = SecretStr("")


class Slack(BaseModel):
    """Slack"""

    slack_bot_token: Token = Field(default=_NO_SECRET, description="The bot token, `xoxb-…`. Needed by `run`.")
    slack_app_token: Token = Field(default=_NO_SECRET, description="The app-level token, `xapp-…`. Needed by `run`.")
    slack_channel: Annotated[str, _read(values.channel)] = Field(
        default="", description="Where incidents go when no route matches: `#name` or an id. Needed by `run`."
    )
    slack_command: Annotated[str, _read(lambda text: _command("/" + text.removeprefix("/")))] = Field(
        default=Options.command, description="The slash command, as the app's manifest names it."
    )
    slack_api_url: Url = Field(default="https://slack.com/api/", description="The Web API, for GovSlack or a stand-in.")
    slack_proxy: SecretUrl = Field(
        default=_NO_SECRET, description="A proxy for Slack alone. Blank follows `HTTPS_PROXY`."
    )
    slack_timeout: Lasting = Field(default=5, description="How long one call to Slack may take.")


class Clusters(BaseModel):
    """Clusters"""

    kubeconfig: File = Field(
        default="", description="Paths as in `KUBECONFIG`. Blank takes that, then `~/.kube/config`."
    )
    context: str = Field(
        default="",
        description="The context where Argo CD runs, or `in-cluster`. Blank takes the current one, else the pod's.",
    )
    namespaces: Namespaces = Field(
        default=(), description="Up to 50 tenant namespaces, for access by Roles. Blank is all."
    )
    argocd_namespaces: Namespaces = Field(
        default=(),
        description="Where sets and Applications are. Blank is everywhere, or `argocd` once namespaces are listed.",
    )
    include: str = Field(default="", description="A label selector. Only the sets that match are watched.")
    exclude: str = Field(default="", description="A label selector. The sets that match are not watched.")
    applications: str = Field(
        default="", description="A label selector for plain Applications to watch too, or `*` for all."
    )
    cluster_timeout: Lasting = Field(default=FleetOptions.timeout, description="How long a cluster may take to answer.")
    watch_seconds: Lasting = Field(
        default=FleetOptions.watch_seconds,
        ge=1,
        description="Watches are renewed this often, which finds silent connections.",
    )
    most_objects: int = Field(
        default=FleetOptions.most_objects,
        ge=1,
        description="Past this many of one kind in one cluster, the kind is given up.",
    )
    memory_limit: Annotated[int, _read(values.size)] = Field(
        default=FleetOptions.memory_limit,
        description="Such as `512Mi`. On Linux, a kind that grows past three quarters of it is given up. "
        "The chart passes the pod's limit.",
    )


class ArgoCD(BaseModel):
    """Argo CD's address and API"""

    argocd_url: Url = Field(default="", description="Argo CD as people open it, for links.")
    argocd_token: Token = Field(
        default=_NO_SECRET,
        description="A read-only API token. It adds wanted versions, and hook logs from unreachable clusters.",
    )
    argocd_api_url: Url = Field(
        default="", description="Argo CD as the bot reaches it. Blank takes the address for people."
    )
    argocd_ca_file: File = Field(default="", description="The CA of Argo CD's certificate.")
    argocd_insecure: bool = Field(default=False, description="Accept any certificate from Argo CD.")


class Diagnosis(BaseModel):
    """Diagnosis"""

    stall_after: Lasting = Field(
        default=Policy.stall_after, description="A step with no progress for this long is stalled."
    )
    grace: Duration = Field(
        default=Policy.grace,
        description="How long a fault that often heals (a pull, a restart, scheduling) goes unreported.",
    )
    hook_grace: Duration = Field(
        default=Policy.hook_grace, description="How long a hook's Job may keep trying after its first pod failed."
    )
    reconcile_within: Wait = Field(
        default=Policy.reconcile_within,
        description="If Argo CD has not looked at an app for this long, its controller has stopped. Or `off`.",
    )
    tenant_label: str = Field(
        default="",
        description="The Application label that names the tenant. Blank takes one called `tenant` or `customer`.",
    )
    version_from: str = Field(default="", description="`container:NAME`, `volume:NAME` or `label:KEY`. Blank finds it.")
    redact_patterns: str = Field(
        default="", description="More to redact, as RE2 patterns: a JSON list, or split by commas."
    )


class Schedules(BaseModel):
    """Scheduled checks"""

    version_schedule: str = Field(
        default="5m", description="When versions are checked: an interval, a crontab line or `off`."
    )
    digest_schedule: str = Field(
        default="", description="A crontab line for the digest, such as `0 9 * * 1-5`. Blank is none."
    )
    time_zone: str = Field(default="UTC", description="The zone of both crontab lines, such as `Europe/Berlin`.")
    drift_grace: Duration = Field(
        default=Options.drift_grace,
        description="How long a tenant may be behind, mixed or down before the check posts.",
    )


class People(BaseModel):
    """Who is told, and when"""

    owner: Mention = Field(
        default="", description="The user or group id to mention when retries run out or a tenant is down."
    )
    escalate_to: Mention = Field(
        default="", description="Who to mention when nobody takes an incident. Blank is the owner."
    )
    routes: Annotated[tuple[Route, ...], _read(rules.parse_routes)] = Field(
        default=(), description="Sets, projects or labels to channels and owners, in JSON. The first match wins."
    )
    channels: Channels = Field(default=(), description="More channels that `stepwatch.io/channel` may choose.")
    tenant_channels: Channels = Field(
        default=(), description="The channels that `stepwatch.io/tenant-channel` may choose."
    )
    owners: Annotated[
        dict[str, str], _read(lambda text: {name: values.mention(id_) for name, id_ in values.pairs(text).items()})
    ] = Field(default={}, description="What `stepwatch.io/owner` may choose, such as `web=S0123ABCD,data=U0456EFGH`.")
    remind_after: Wait = Field(
        default=Options.remind_after, description="The first reminder, or `off`. Each gap doubles."
    )
    escalate_after: Wait = Field(
        default=Options.escalate_after, description="When an untaken incident escalates, or `off`."
    )
    reopen_within: Duration = Field(
        default=Options.reopen_within, description="Trouble that returns this soon reopens."
    )
    notice_after: Duration = Field(
        default=Options.notice_after, description="How long something odd lasts before a notice."
    )
    held_after: Duration = Field(
        default=Options.held_after, description="How long an intended wait lasts before a notice."
    )
    blind_after: Duration = Field(
        default=Options.blind_after, description="How long data is stale before the bot says so."
    )
    tenant_notice_after: Duration = Field(
        default=Options.tenant_notice_after,
        description="How long a tenant waits behind an incident before its team is told.",
    )


class AccessSettings(BaseModel):
    """Who may see what"""

    answer_channels: Annotated[tuple[str, ...], _each(lambda c: c if c == ANYWHERE else values.channel(c))] = Field(
        default=(), description="Where the bot answers, besides the channels it posts incidents in. `*` is anywhere."
    )
    channel_rules: Annotated[tuple[ChannelRule, ...], _read(rules.parse_channel_rules)] = Field(
        default=(), description="Limits channels to some sets or tenants, or to versions, in JSON."
    )
    log_channels: Channels = Field(
        default=(), description="Once this or the next is set, only these channels are shown logs."
    )
    log_users: Annotated[tuple[str, ...], _each(_like(r"[UW][A-Z0-9]+", "write user ids, like U0123ABCD"))] = Field(
        default=(), description="The ids of users who are shown logs privately wherever the bot answers."
    )
    other_workspaces: Annotated[tuple[str, ...], _each(_like(r"[TE][A-Z0-9]+", "write ids, like T0123ABCD"))] = Field(
        default=(), description="The ids of other workspaces whose members may ask too."
    )


class Storage(BaseModel):
    """Store"""

    redis_url: Annotated[SecretStr, _read(lambda text: values.url(text, "redis", "rediss", "unix"))] = Field(
        default=_NO_SECRET,
        description="`redis://host:6379/0`, or `rediss://` for TLS. Blank keeps the state in SQLite.",
    )
    redis_password: SecretStr = Field(default=_NO_SECRET, description="It wins over a password in the URL.")
    redis_ca_file: File = Field(default="", description="The CA of Redis's certificate.")
    store_path: File = Field(default=str(StoreOptions.path), description="The SQLite file.")
    store_prefix: Annotated[str, _read(_like(r"[\w.-]{1,64}", "use letters, digits, dots and dashes"))] = Field(
        default=StoreOptions.prefix, description="Installs that share a store each need their own."
    )
    retention: Lasting = Field(
        default=StoreOptions.retention, description="How long closed incidents and their logs are kept."
    )


class ServerSettings(BaseModel):
    """Running it"""

    http_host: str = Field(
        default="", description="The address for `/healthz`, `/readyz` and `/metrics`. Blank is all."
    )
    http_port: int | None = Field(default=None, ge=0, le=65535, description="Their port. Blank serves none.")
    heartbeat_url: SecretUrl = Field(
        default=_NO_SECRET, description="Called while the bot is well, for a dead man's switch."
    )
    heartbeat_interval: Lasting = Field(default=60, description="How often that URL is called.")
    log_level: Annotated[Literal["debug", "info", "warning", "error"], _read(str.lower)] = Field(
        default="info", description="`debug`, `info`, `warning` or `error`."
    )
    log_format: Annotated[Literal["auto", "json", "text"], _read(str.lower)] = Field(
        default="auto", description="`json` or `text`. `auto` is text on a terminal, else JSON."
    )
