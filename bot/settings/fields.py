"""Every setting, by topic. `.env.example` and the reference tables are written from these classes.

A setting reaches each options class that has a field of the same name, and takes its default from there.
The snapshot commands read this module too and must start quickly, so it imports pydantic and the options they do not
need only once `Settings` is built.
"""

from collections.abc import Callable
from dataclasses import Field, field
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Literal

from bot.diagnosis.policy import Policy
from bot.model.durations import parse_duration
from bot.settings import values
from bot.settings.values import duration_or_off, list_of, map_of, matching, positive_duration

if TYPE_CHECKING:
    from pydantic import SecretStr

    from bot.notify.options import Route
    from bot.slack.options import ChannelRule

_FLEET, _NOTIFY, _STORE = (
    "bot.cluster.options:FleetOptions",
    "bot.notify.options:Options",
    "bot.store.base:StoreOptions",
)


def setting(default: Any, parse: Callable[[str], object], description: str, **limits: int) -> Any:
    """`parse` turns the text into the value, or raises ValueError. pydantic then checks its type and the limits."""
    make_default = default if callable(default) else lambda: default
    return field(default_factory=make_default, metadata={"parse": parse, "description": description, **limits})


def _default(options: str, name: str) -> Callable[[], object]:
    return lambda: resolve_name(f"{options}.{name}")


def _json_rules(parser: str) -> Callable[[str], object]:
    return lambda text: resolve_name(f"bot.settings.rules:{parser}")(text)


_token = matching(r"[!-~]+", "a token has no spaces or special characters; copy it again")
_command = matching(r"/[\w-]{1,31}", "write it like /rollout")
_prefix = matching(r"[\w.-]{1,64}", "use letters, digits, dots and dashes")
_master_name = matching(r"[!-~]{1,200}", "write the name that follows `sentinel monitor`, without spaces")
_channels = list_of(values.channel)
_namespaces = list_of(
    matching(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", "write namespaces by their whole names, in lower case")
)
_users = list_of(matching(r"[UW][A-Z0-9]+", "write user ids, like U0123ABCD"))
_workspaces = list_of(matching(r"[TE][A-Z0-9]+", "write ids, like T0123ABCD"))


class Slack:
    """Slack"""

    slack_bot_token: "SecretStr" = setting("", _token, "The bot token, `xoxb-…`. Needed by `run`.")
    slack_app_token: "SecretStr" = setting("", _token, "The app-level token, `xapp-…`. Needed by `run`.")
    slack_channel: str = setting(
        "", values.channel, "Where incidents go when no route matches: `#name` or an id. Needed by `run`."
    )
    slack_command: str = setting(
        _default(_NOTIFY, "command"),
        lambda text: _command("/" + text.removeprefix("/")),
        "The slash command, as the app's manifest names it.",
    )
    slack_api_url: str = setting("https://slack.com/api/", values.url, "The Web API, for GovSlack or a stand-in.")
    slack_proxy: "SecretStr" = setting("", values.url, "A proxy for Slack alone. Blank follows `HTTPS_PROXY`.")
    slack_timeout: float = setting(5, positive_duration, "How long one call to Slack may take.")


class Clusters:
    """Clusters"""

    kubeconfig: str = setting("", values.path, "Paths as in `KUBECONFIG`. Blank takes that, then `~/.kube/config`.")
    context: str = setting(
        "", str, "The context where Argo CD runs, or `in-cluster`. Blank takes the current one, else the pod's."
    )
    namespaces: tuple[str, ...] = setting(
        (), _namespaces, "Up to 50 tenant namespaces, for access by Roles. Blank is all."
    )
    argocd_namespaces: tuple[str, ...] = setting(
        (), _namespaces, "Where sets and Applications are. Blank is everywhere, or `argocd` once namespaces are listed."
    )
    include: str = setting("", str, "A label selector. Only the sets that match are watched.")
    exclude: str = setting("", str, "A label selector. The sets that match are not watched.")
    applications: str = setting("", str, "A label selector for plain Applications to watch too, or `*` for all.")
    cluster_timeout: float = setting(
        _default(_FLEET, "timeout"), positive_duration, "How long a cluster may take to answer."
    )
    watch_seconds: float = setting(
        _default(_FLEET, "watch_seconds"),
        positive_duration,
        "Watches are renewed this often, which finds silent connections.",
        ge=1,
    )
    most_objects: int = setting(
        _default(_FLEET, "most_objects"), str, "Past this many of one kind in one cluster, the kind is given up.", ge=1
    )
    memory_limit: int = setting(
        _default(_FLEET, "memory_limit"),
        values.size,
        "Such as `512Mi`. On Linux, a kind that grows past three quarters of it is given up. "
        "The chart passes the pod's limit.",
    )


class ArgoCD:
    """Argo CD's address and API"""

    argocd_url: str = setting("", values.url, "Argo CD as people open it, for links.")
    argocd_token: "SecretStr" = setting(
        "", _token, "A read-only API token. It adds wanted versions, and hook logs from unreachable clusters."
    )
    argocd_api_url: str = setting("", values.url, "Argo CD as the bot reaches it. Blank takes the address for people.")
    argocd_ca_file: str = setting("", values.path, "The CA of Argo CD's certificate.")
    argocd_insecure: bool = setting(False, str, "Accept any certificate from Argo CD.")


class Diagnosis:
    """Diagnosis"""

    stall_after: float = setting(
        Policy.stall_after, positive_duration, "A step with no progress for this long is stalled."
    )
    grace: float = setting(
        Policy.grace,
        parse_duration,
        "How long a fault that often heals (a pull, a restart, scheduling) goes unreported.",
    )
    hook_grace: float = setting(
        Policy.hook_grace, parse_duration, "How long a hook's Job may keep trying after its first pod failed."
    )
    reconcile_within: float = setting(
        Policy.reconcile_within,
        duration_or_off,
        "If Argo CD has not looked at an app for this long, its controller has stopped. Or `off`.",
    )
    tenant_label: str = setting(
        "", str, "The Application label that names the tenant. Blank takes one called `tenant` or `customer`."
    )
    version_from: str = setting("", str, "`container:NAME`, `volume:NAME` or `label:KEY`. Blank finds it.")
    redact_patterns: str = setting("", str, "More to redact, as RE2 patterns: a JSON list, or split by commas.")


class Schedules:
    """Scheduled checks"""

    version_schedule: str = setting("5m", str, "When versions are checked: an interval, a crontab line or `off`.")
    digest_schedule: str = setting("", str, "A crontab line for the digest, such as `0 9 * * 1-5`. Blank is none.")
    time_zone: str = setting(
        "UTC", str, "Such as `Europe/Berlin`. The zone of both crontab lines, and of `till 9am` if Slack gives none."
    )
    drift_grace: float = setting(
        _default(_NOTIFY, "drift_grace"),
        parse_duration,
        "How long a tenant may be behind, mixed or down before the check posts.",
    )


class People:
    """Who is told, and when"""

    owner: str = setting(
        "", values.mention, "The user or group id to mention when retries run out or a tenant is down."
    )
    escalate_to: str = setting("", values.mention, "Who to mention when nobody takes an incident. Blank is the owner.")
    routes: "tuple[Route, ...]" = setting(
        (),
        _json_rules("parse_routes"),
        "Sets, projects or labels to channels and owners, in JSON. The first match wins.",
    )
    channels: tuple[str, ...] = setting((), _channels, "More channels that `stepwatch.io/channel` may choose.")
    tenant_channels: tuple[str, ...] = setting(
        (), _channels, "The channels that `stepwatch.io/tenant-channel` may choose."
    )
    owners: dict[str, str] = setting(
        {}, map_of(values.mention), "What `stepwatch.io/owner` may choose, such as `web=S0123ABCD,data=U0456EFGH`."
    )
    release_cards: bool = setting(
        _default(_NOTIFY, "release_cards"), str, "Post a card for each release, unless its route says otherwise."
    )
    runbook_url: str = setting(
        "", values.url, "The runbook that an alert links to, unless its route or annotation has one."
    )
    runbooks: dict[str, str] = setting(
        {}, map_of(values.url), "What `stepwatch.io/runbook` may choose, such as `db=https://wiki.example.org/db`."
    )
    page_after: float = setting(
        _default(_NOTIFY, "page_after"), duration_or_off, "When an untaken fault mentions its owner, or `off`."
    )
    remind_after: float = setting(
        _default(_NOTIFY, "remind_after"), duration_or_off, "The first reminder, or `off`. Each gap doubles."
    )
    escalate_after: float = setting(
        _default(_NOTIFY, "escalate_after"), duration_or_off, "When an untaken incident escalates, or `off`."
    )
    reopen_within: float = setting(
        _default(_NOTIFY, "reopen_within"), parse_duration, "Trouble that returns this soon reopens."
    )
    notice_after: float = setting(
        _default(_NOTIFY, "notice_after"), parse_duration, "How long something odd lasts before a notice."
    )
    held_after: float = setting(
        _default(_NOTIFY, "held_after"), parse_duration, "How long an intended wait lasts before a notice."
    )
    blind_after: float = setting(
        _default(_NOTIFY, "blind_after"), parse_duration, "How long data is stale before the bot says so."
    )
    tenant_notice_after: float = setting(
        _default(_NOTIFY, "tenant_notice_after"),
        parse_duration,
        "How long a tenant waits behind an incident before its team is told.",
    )


class AccessSettings:
    """Who may see what"""

    answer_channels: tuple[str, ...] = setting(
        (),
        list_of(lambda text: text if text == "*" else values.channel(text)),
        "Where the bot answers, besides the channels it posts incidents in. `*` is anywhere.",
    )
    channel_rules: "tuple[ChannelRule, ...]" = setting(
        (), _json_rules("parse_channel_rules"), "Limits channels to some sets or tenants, or to versions, in JSON."
    )
    log_channels: tuple[str, ...] = setting(
        (), _channels, "Once this or the next is set, only these channels are shown logs."
    )
    log_users: tuple[str, ...] = setting(
        (), _users, "The ids of users who are shown logs privately wherever the bot answers."
    )
    other_workspaces: tuple[str, ...] = setting(
        (), _workspaces, "The ids of other workspaces (`T…`) or Grid organisations (`E…`) whose members may ask too."
    )


class Storage:
    """Store"""

    redis_url: "SecretStr" = setting(
        "", values.redis_url, "`redis://host:6379/0`, or `rediss://` for TLS. Blank keeps the state in SQLite."
    )
    redis_password: "SecretStr" = setting("", str, "It wins over a password in the URL.")
    redis_ca_file: str = setting("", values.path, "The CA of Redis's certificate.")
    redis_sentinel_master: str = setting(
        "", _master_name, "The master's name, such as `argocd`. The URL then lists sentinels, with commas."
    )
    redis_sentinel_password: "SecretStr" = setting("", str, "The sentinels' own password, if they have one.")
    redis_cluster: bool = setting(False, str, "The URL lists nodes of a Redis Cluster, with commas.")
    store_path: str = setting(lambda: str(resolve_name(_STORE).path), values.path, "The SQLite file.")
    store_prefix: str = setting(_default(_STORE, "prefix"), _prefix, "Installs that share a store each need their own.")
    retention: float = setting(
        _default(_STORE, "retention"), positive_duration, "How long closed incidents and their logs are kept."
    )


class ServerSettings:
    """Running it"""

    http_host: str = setting("", str, "The address for `/healthz`, `/readyz` and `/metrics`. Blank is all.")
    http_port: int | None = setting(None, str, "Their port. Blank serves none.", ge=0, le=65535)
    heartbeat_url: "SecretStr" = setting("", values.url, "Called while the bot is well, for a dead man's switch.")
    heartbeat_interval: float = setting(60, positive_duration, "How often that URL is called.")
    log_level: Literal["debug", "info", "warning", "error"] = setting(
        "info", str.lower, "`debug`, `info`, `warning` or `error`."
    )
    log_format: Literal["auto", "json", "text"] = setting(
        "auto", str.lower, "`json` or `text`. `auto` is text on a terminal, else JSON."
    )


class AllTopics(Slack, Clusters, ArgoCD, Diagnosis, Schedules, People, AccessSettings, Storage, ServerSettings):
    """Every setting."""


SETTINGS = {
    name: found for topic in AllTopics.__bases__ for name, found in vars(topic).items() if isinstance(found, Field)
}


def parsed(name: str, value: object) -> object:
    """Only text is parsed: a program may pass a value as it is."""
    return SETTINGS[name].metadata["parse"](value) if value and isinstance(value, str) else value


def default_of(name: str) -> Any:
    return SETTINGS[name].default_factory()  # type: ignore[operator]
