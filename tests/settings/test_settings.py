import dataclasses
from zoneinfo import ZoneInfo

import pytest

from bot.cluster.options import FleetOptions
from bot.diagnosis.policy import Policy
from bot.errors import UserError
from bot.notify.options import Options, Route
from bot.settings.diagnosis import read_diagnosis_settings
from bot.settings.environment import read_environment
from bot.settings.schedules import Crontab, Interval
from bot.slack.client import SlackOptions
from bot.slack.options import ChannelRule, ChatOptions
from bot.store.base import StoreOptions

SLACK = {"slack_bot_token": "xoxb-1", "slack_app_token": "xapp-1", "slack_channel": "#ops"}
UTC, BERLIN = ZoneInfo("UTC"), ZoneInfo("Europe/Berlin")


def test_two_tokens_and_a_channel_give_every_package_its_own_defaults(load):
    settings = load(**SLACK)
    assert settings.slack_options() == SlackOptions("xoxb-1", "xapp-1")
    assert settings.incident_options() == Options(channel="#ops")
    assert settings.chat_options() == ChatOptions(("#ops",))
    assert (settings.policy(), settings.fleet_options(), settings.store_options()) == (
        Policy(),
        FleetOptions(),
        StoreOptions(),
    )
    assert (settings.version_check(), settings.digest()) == (Interval(300), None)


def test_every_option_of_every_package_can_be_set(load):
    defaults = load(**SLACK)
    names = (
        "page_after stall_after grace hook_grace reconcile_within cluster_timeout watch_seconds slack_timeout retention"
    )
    waits = (
        "remind_after escalate_after reopen_within drift_grace notice_after held_after blind_after tenant_notice_after"
    )
    words = "tenant_label kubeconfig context namespaces argocd_namespaces include slack_channel slack_command channels"
    more = "tenant_channels log_channels slack_bot_token slack_app_token argocd_token redis_password redis_ca_file"
    changed = load(
        **dict.fromkeys(f"{names} {waits} most_objects".split(), "7"),
        **dict.fromkeys(f"{words} {more} store_path store_prefix".split(), "x"),
        **dict.fromkeys(("slack_api_url", "slack_proxy", "argocd_url", "runbook_url"), "http://localhost:1"),
        **dict.fromkeys(("owner", "escalate_to", "log_users"), "U0123"),
        **dict.fromkeys(("routes", "channel_rules"), '[{"channel": "#x"}]'),
        version_from="label:x",
        release_cards="true",
        memory_limit="1Gi",
        time_zone="Asia/Tokyo",
        owners="x=S0123",
        runbooks="x=https://wiki.example.org/?page=x",
        other_workspaces="T0123",
        redis_url="redis://localhost:1,localhost:2",
        redis_sentinel_master="x",
        redis_sentinel_password="x",
        redis_cluster="true",
    )
    unchanged = [
        field.name
        for make in ("policy", "fleet_options", "incident_options", "chat_options", "store_options", "slack_options")
        for before, after in [(getattr(defaults, make)(), getattr(changed, make)())]
        for field in dataclasses.fields(before)
        if getattr(before, field.name) == getattr(after, field.name)
    ]
    # `wait deployment/NAME` sets the first, Slack gives the second, and the store's timeout goes with its lease.
    assert unchanged == ["standalone", "channel_ids", "timeout"]


def test_slack_is_needed_only_when_it_is_asked_for(load, monkeypatch):
    monkeypatch.setenv("SLACK_APP_TOKEN", "xapp-1")
    settings = load(slack_bot_token="xoxb-1")
    assert settings.incident_options().channel
    with pytest.raises(
        UserError, match=r"STEPWATCH_SLACK_APP_TOKEN, STEPWATCH_SLACK_CHANNEL are not set .*lacks the prefix"
    ):
        settings.slack_options()


@pytest.mark.parametrize(
    ("name", "value", "advice"),
    [
        ("stall_after", "soon", "not a duration"),
        ("stall_after", "0", "longer than zero"),
        ("memory_limit", "512", "means bytes"),
        ("memory_limit", "512m", "such as 512Mi"),
        ("memory_limit", "-1Gi", "such as 512Mi"),
        ("http_port", "70000", "65535"),
        ("argocd_insecure", "perhaps", "boolean"),
        ("log_level", "loud", "'debug'"),
        ("redis_url", "user:hunter2@redis:6379", "redis://"),
        ("redis_url", "redis://:hunter2/x@redis", "redis://"),
        ("slack_bot_token", "xoxb-hunter2 x", "no spaces"),
        ("slack_channel", "xoxb-hunter2", "#name"),
        ("argocd_token", "hunter2", "STEPWATCH_ARGOCD_URL"),
        ("owner", "@platform", "user group"),
        ("log_users", ",", "empty"),
        ("namespaces", "team-*", "whole names"),
        ("include", "a==(", "selector"),
        ("store_prefix", "a:b", "letters"),
        ("routes", "[{channel: x}]", "not JSON"),
        ("routes", "[" * 50_000, "nested"),
        ("routes", '[{"sets": ["a"]}]', "route 1 needs a channel"),
        ("channel_rules", '[{"channel": "#a", "tenant": ["x"]}]', "unknown key 'tenant'; use tenants"),
        ("routes", '[{"channel": "#a", "owner": "@web"}]', "owner of route 1: write the id"),
        ("routes", '[{"channel": "#a"}, "#b"]', "route 2 must be an object"),
        ("routes", '[{"channel": "#a", "sets": 3}]', "list of names"),
        ("routes", '[{"runbook_url": "javascript:hunter2"}]', "https://"),
        ("routes", '[{"channel": "#a", "tenant_team": true, "release_cards": true}]', "gets no release cards"),
        ("routes", '[{"release_cards": "yes"}]', "true or false"),
        ("runbooks", "db=wiki/db", "https://"),
        ("channel_rules", '[{"chanel": "#a"}]', "unknown key 'chanel'; use channel"),
        ("channel_rules", '[{"sets": ["a"]}]', "rule 1 needs a channel"),
        ("channel_rules", '[{"channel": "", "sets": ["a"]}]', "write a channel as #name"),
        ("channel_rules", '[{"channel": "#a", "sets": []}]', "would match everything"),
        ("channel_rules", '[{"channel": "#a", "versions_only": "no"}]', "true or false"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_value_is_one_line_with_its_name_and_no_secret(load, name, value, advice):
    with pytest.raises(UserError) as refusal:
        load(slack_app_token="xapp-hunter2", **{name: value})
    line = str(refusal.value)
    assert f"STEPWATCH_{name.upper()}" in line
    assert advice in line
    assert line.isprintable()
    assert "hunter2" not in line


@pytest.mark.parametrize(
    ("text", "size"),
    [("536870912", 2**29), ("512Mi", 2**29), ("0.5Gi", 2**29), ("200 MB", 2 * 10**8), ("1G", 10**9), ("off", 0)],
)
def test_memory_is_written_as_in_kubernetes(load, text, size):
    assert load(memory_limit=text).fleet_options().memory_limit == size


@pytest.mark.parametrize(("text", "seconds"), [("1.1h", 3960), ("0.07s", 0.07), ("0.01ms", 1e-5), ("2.3d", 198720)])
def test_a_fraction_is_read_alike_with_and_without_pydantic(load, text, seconds):
    policy = load(stall_after=text, grace=text, hook_grace=text, reconcile_within=text).policy()
    assert policy.stall_after == policy.grace == policy.hook_grace == policy.reconcile_within == pytest.approx(seconds)
    assert read_diagnosis_settings(read_environment()).policy == policy


def test_secrets_stay_out_of_the_repr(load):
    secrets = {"redis_url": "redis://:hunter2@redis", "heartbeat_url": "https://example.org/hunter2"}
    assert "hunter2" not in repr(load(slack_bot_token="hunter2", slack_proxy="http://a:hunter2@proxy", **secrets))


@pytest.mark.parametrize(
    ("written", "schedule"),
    [
        ("90s", Interval(90)),
        ("off", None),
        ("*/10 8-18 * * MON-FRI", Crontab("*/10 8-18 * * MON-FRI", BERLIN)),
        ("@daily", Crontab("0 0 * * *", BERLIN)),
        ("CRON_TZ=UTC 0 9 * * 7", Crontab("0 9 * * 7", UTC)),
    ],
)
def test_the_version_check_takes_an_interval_or_a_crontab_line(load, written, schedule):
    settings = load(version_schedule=written, time_zone="Europe/Berlin")
    assert (settings.version_check(), settings.problems) == (schedule, ())


@pytest.mark.parametrize(
    "written", ["often", "0", "61 * * * *", "* * * *", "0 0 9 * * *", "0 0 31 2 *", "TZ=../x 0 9 * * *"]
)
def test_a_bad_schedule_is_named_and_stops_nothing_else(load, written):
    settings = load(version_schedule=written, digest_schedule="0 9 * * 1-5")
    (problem,) = settings.problems
    assert problem.startswith("STEPWATCH_VERSION_SCHEDULE is ignored")
    assert (settings.version_check(), settings.digest()) == (Interval(300), Crontab("0 9 * * 1-5", UTC))


def test_a_bad_zone_digest_or_version_source_is_named_and_set_aside(load):
    settings = load(time_zone="Mars/Olympus", digest_schedule="9am", version_from="sidecar")
    assert [problem.split()[0] for problem in settings.problems] == [
        "STEPWATCH_VERSION_FROM",
        "STEPWATCH_TIME_ZONE",
        "STEPWATCH_DIGEST_SCHEDULE",
    ]
    assert (settings.digest(), settings.policy()) == (None, Policy())


@pytest.mark.parametrize(("written", "cleaned"), [('["(", "LIC-1"]', "[redacted]"), ('["LIC-1", "x"', "LIC-1")])
def test_less_is_never_redacted_in_silence(load, written, cleaned):
    settings = load(redact_patterns=written)
    assert settings.redactor().clean("LIC-1") == cleaned
    assert "NOT redacted" in settings.problems[0]
    assert not settings.redactor().complete


def test_a_rule_that_limits_the_default_channel_is_refused_at_once(load):
    with pytest.raises(UserError, match="rollouts"):
        load(slack_channel="#rollouts", channel_rules='{"channel": "#rollouts", "versions_only": true}')


def test_a_tenant_teams_channel_may_ask_nothing_without_a_rule(load):
    routes = (
        '[{"sets": "a, b", "channel": "web", "owner": "<!subteam^S012>"}, {"channel": "#acme", "tenant_team": true}]'
    )
    settings = load(
        **SLACK, routes=routes, tenant_channels="#globex", channel_rules='{"channel": "support", "versions_only": true}'
    )
    assert settings.routes[0] == Route(channel="#web", owner="S012", sets=("a", "b"))
    assert settings.chat_options().channels == ("#ops", "#web")
    assert settings.chat_options().rules == (ChannelRule("#support", versions_only=True),)


def test_logs_limited_to_some_users_are_quoted_in_no_channel(load):
    assert load(log_users="U0123").incident_options().log_channels == ()
