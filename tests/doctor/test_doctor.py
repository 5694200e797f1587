"""Each failure is really produced. tests/cluster has more of those that concern clusters."""

import contextlib

import pytest

from bot.doctor.run import describe, run_checks, summarize
from bot.doctor.slack import NEEDED_SCOPES, OPTIONAL_SCOPES
from bot.settings import load_settings
from bot.store.base import Put, StoreOptions
from bot.store.opening import FORMAT_KEY, open_store
from bot.views.terminal import render
from tests.deploy import chart
from tests.lab.api import write_kubeconfig
from tests.lab.argocd import install_definitions
from tests.lab.cluster import Cluster
from tests.lab.platform import step
from tests.lab.processes import LOOPBACK, free_port
from tests.lab.redis_server import RedisServer
from tests.lab.slack import ORG, SlackStandIn

pytestmark = pytest.mark.io

SCOPES = NEEDED_SCOPES | OPTIONAL_SCOPES


@pytest.fixture
def slack():
    with SlackStandIn() as stand_in:
        yield stand_in


@pytest.fixture
def doctor(slack, monkeypatch, tmp_path):
    """Returns what is printed of each check, with the remedy on the same line."""
    monkeypatch.chdir(tmp_path)

    def run(**settings):
        usual = {"slack_api_url": slack.api_url, "slack_channel": "#rollouts", "owner": "S0123ABCD"}
        usual |= {"slack_bot_token": slack.bot_token, "slack_app_token": slack.app_token}
        checks = list(run_checks(load_settings(**usual | {name: str(value) for name, value in settings.items()})))
        lines = [" ".join(render(describe(check)).split()) for check in checks]
        assert all(" → " in line for line in lines if not line.startswith("ok")), lines
        assert not [line for line in lines if slack.bot_token in line or slack.app_token in line]
        return [*lines, render(summarize(checks))]

    return run


def assert_line(lines, start, *words):
    assert [line for line in lines if line.startswith(start) and all(word in line for word in words)], "\n".join(lines)


def test_a_good_slack_app_passes_and_nothing_is_posted(doctor, slack):
    lines = doctor()
    for subject in ("settings", "Slack bot token", "Slack app token", "Slack scopes", "channel #rollouts", "store"):
        assert_line(lines, f"ok {subject}:")
    assert not slack.everything()


def test_it_warns_when_an_incident_would_wake_nobody(doctor):
    assert_line(doctor(owner=""), "warn owner", "No owner is set", "→ Set STEPWATCH_OWNER")
    assert_line(doctor(owner="", routes='[{"sets": ["shop"], "owner": "S0456EFGH"}]'), "warn owner", "that no route")
    assert_line(doctor(), "ok owner")


def test_the_scopes_are_those_of_the_manifest(slack):
    assert set(SCOPES) == set(slack.workspace.manifest["oauth_config"]["scopes"]["bot"])


def test_one_failure_hides_no_other(doctor, slack, monkeypatch, tmp_path):
    monkeypatch.setenv("STEPWATCH_STAL_AFTER", "5m")
    (tmp_path / "file").touch()
    swapped = {"slack_bot_token": slack.app_token, "slack_app_token": slack.bot_token}
    lines = doctor(**swapped, version_schedule="61 * * * *", store_path=tmp_path / "file" / "state.db")
    assert_line(lines, "FAIL settings", "STEPWATCH_STAL_AFTER", "→ Did you mean STEPWATCH_STALL_AFTER?")
    assert_line(lines, "FAIL settings", "STEPWATCH_VERSION_SCHEDULE")
    assert_line(lines, "FAIL Slack bot token", "→ Set STEPWATCH_SLACK_BOT_TOKEN")
    assert_line(lines, "FAIL Slack app token", "→ Set STEPWATCH_SLACK_APP_TOKEN")
    assert_line(lines, "FAIL kubeconfig", "→ Set KUBECONFIG")
    assert_line(lines, "FAIL store", "→ Set STEPWATCH_STORE_PATH")
    assert lines[-1] == "6 checks failed."


def test_a_missing_and_a_revoked_token(doctor, slack):
    assert_line(doctor(slack_app_token=""), "FAIL Slack:", "STEPWATCH_SLACK_APP_TOKEN is not set")
    slack.revoke()
    assert_line(doctor(), "FAIL Slack bot token", "token_revoked")


def test_a_slack_that_is_away_is_one_failure_and_blames_no_token(doctor, slack):
    with slack.outage():
        (line,) = (line for line in doctor() if "Slack" in line)
    assert_line([line], "FAIL Slack: Cannot reach Slack", "→ Check the network")


def test_each_missing_scope_is_named_and_membership_is_not_guessed(doctor, slack):
    token = slack.workspace.issue_token("xoxb", slack.bot_user_id, ["commands"])
    lines = doctor(slack_bot_token=token, slack_channel=slack.channel_id, channels="#web")
    for scope in SCOPES.keys() - {"commands"}:
        assert_line(lines, "FAIL" if scope in NEEDED_SCOPES else "warn", f"→ Add {scope} ", "reinstall")
    assert_line(lines, f"warn channel {slack.channel_id}", "cannot be checked")
    assert_line(lines, "FAIL channel #web", "channels:read")


def test_every_channel_that_the_settings_name_is_checked(doctor, slack):
    slack.add_channel("uninvited", invited=False)
    slack.add_channel("hidden", invited=False, private=True)
    slack.add_channel("fine")
    slack.archive(slack.add_channel("old"))
    lines = doctor(
        routes='[{"channel": "#uninvited", "sets": ["a"], "tenant_team": true}, {"owner": "U0123ABCD"}]',
        channel_rules='[{"channel": "#old"}]',
        tenant_channels="#hidden,#fine",
        answer_channels="*,C0000000404",
    )
    assert_line(lines, "FAIL channel #uninvited", "→ Type /invite")
    assert_line(lines, "FAIL channel #hidden", "private")
    assert_line(lines, "FAIL channel #old", "→ Unarchive")
    assert_line(lines, "FAIL channel C0000000404", "no channel")
    assert [line.split(":")[0] for line in lines if line.startswith("ok channel")] == [
        "ok channel #rollouts",
        "ok channel #fine",
    ]


def test_on_a_grid_it_names_the_setting_that_admits_the_organisation(doctor, slack):
    assert not [line for line in doctor() if "Grid" in line]
    slack.workspace.grid = True
    assert_line(doctor(), "warn Enterprise Grid", f"add {ORG} to STEPWATCH_OTHER_WORKSPACES")
    assert_line(doctor(other_workspaces=ORG), "ok Enterprise Grid")


def test_a_file_in_use_passes_and_one_of_a_newer_format_fails(doctor, tmp_path):
    with contextlib.closing(open_store(StoreOptions(path=tmp_path / "stepwatch.db"))) as store:
        assert_line(doctor(), "ok store", "in use by a running stepwatch")
        store.write({FORMAT_KEY: Put(b"99")})
    assert_line(doctor(), "FAIL store", "format 99", "Upgrade stepwatch")


@pytest.mark.lab
def test_redis_with_a_wrong_password_an_unknown_certificate_or_no_server(doctor):
    with RedisServer(password="open sesame", tls=True) as redis:
        good = {"redis_url": redis.url, "redis_ca_file": redis.ca_file}
        assert_line(doctor(**good), "ok store")
        assert_line(doctor(**good, redis_password="wrong"), "FAIL store", "STEPWATCH_REDIS_PASSWORD")
        assert_line(doctor(redis_url=redis.url), "FAIL store", "STEPWATCH_REDIS_CA_FILE")
    lines = doctor(redis_url=redis.url)
    assert_line(lines, "FAIL store", "refused")
    assert "sesame" not in str(lines)


def add_set(cluster, destinations):
    """A RollingSync set as Argo CD leaves it while progressive syncs are off: with apps, and no record of them."""
    argo = {"apiVersion": "argoproj.io/v1alpha1"}
    strategy = {"type": "RollingSync", "rollingSync": {"steps": [step("a")]}}
    app_set = argo | {"kind": "ApplicationSet", "metadata": {"name": "sites"}, "spec": {"strategy": strategy}}
    uid = cluster.create(app_set, "argocd")["metadata"]["uid"]
    owners = [argo | {"kind": "ApplicationSet", "name": "sites", "uid": uid, "controller": True}]
    for name in destinations:
        app = {"metadata": {"name": name, "ownerReferences": owners}, "kind": "Application"}
        cluster.create(argo | app | {"spec": {"destination": {"name": name, "namespace": "default"}}}, "argocd")


@pytest.mark.lab
def test_a_cluster_from_no_argo_cd_to_each_kind_of_destination(doctor, tmp_path):
    with Cluster("hub") as cluster:

        def through(*contexts):
            return doctor(kubeconfig=write_kubeconfig(tmp_path / "config", *contexts))

        assert_line(through(cluster.context()), "FAIL Argo CD", "not installed", "→ Set STEPWATCH_CONTEXT")
        install_definitions(cluster)
        assert_line(through(cluster.context()), "warn scope", "No ApplicationSet")
        assert_line(through(cluster.context(token="expired")), "FAIL", "Cannot sign in", "→ Renew")
        cluster.create_namespace("default")
        powerless = cluster.token_of("default", "default")
        assert_line(through(cluster.context(token=powerless)), "FAIL Argo CD", "forbidden", "→ Grant")

        add_set(cluster, ["granted", "forbidden", "dead", "unknown"])
        applied = cluster.kubectl("apply", "--filename", str(chart.DEPLOY / "remote-cluster.yaml"))
        assert applied.returncode == 0, applied.stderr
        lines = through(
            cluster.context(),
            cluster.context(name="granted", token=cluster.token_of("stepwatch-remote", "stepwatch")),
            cluster.context(name="forbidden", token=powerless),
            cluster.context(name="dead", url=f"https://{LOOPBACK}:{free_port()}"),
        )
    assert_line(lines, "FAIL progressive syncs", "sites", "applicationsetcontroller.enable.progressive.syncs")
    assert_line(lines, "ok cluster granted")
    assert_line(lines, "FAIL cluster forbidden", "jobs.batch", "pods/log", "→ Grant")
    assert_line(lines, "FAIL cluster dead", "Cannot reach")
    assert_line(lines, "warn cluster unknown", "→ Add a context")
    assert lines[-1] == "3 checks failed, with 1 warning."


def test_a_rule_that_limits_the_default_channel_by_its_id_fails_as_it_would_at_the_start(doctor, slack):
    lines = doctor(channel_rules=f'[{{"channel": "{slack.channel_id}", "sets": ["sites"]}}]')
    assert_line(lines, "FAIL channel rules", "Remove that rule")
