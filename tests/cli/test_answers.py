import csv
import io
import json
import shutil
from importlib.metadata import version
from pathlib import Path

import pytest

from tests.cli.conftest import INCIDENT, SNAPSHOTS

HANGING = SNAPSHOTS / "hook-hanging"


def test_status_prints_the_json_of_the_contract(cli):
    ran = cli("status", "--snapshot", INCIDENT, "--json")
    answer = json.loads(ran.out)
    (rollout,) = answer["rollouts"]
    (finding,) = rollout["findings"]
    assert (ran.code, ran.err, answer["schema"]) == (0, "", 1)
    promised = {"name": "sites", "namespace": "argocd", "state": "stalled", "step": 2, "steps": 4}
    assert rollout.items() >= promised.items()
    assert rollout["blocked"] == ["sites-tenant-c", "sites-tenant-d"]
    assert finding.items() >= {"app": "sites-tenant-b", "cause": "hook_failed", "object": "Job/setup"}.items()
    assert "exit 1" in finding["summary"]
    assert "settings.php is not writable" in finding["excerpt"]
    assert finding["next_step"] == "Fix the error above, or revert 987aedc. Argo CD will retry 4 more times."


def test_versions_prints_the_json_of_the_contract(cli):
    answer = json.loads(cli("versions", "tenant-b", "--snapshot", SNAPSHOTS / "mixed-versions", "--json").out)
    (tenant,) = answer["tenants"]
    assert answer["schema"] == 1
    assert (tenant["app"], tenant["verdict"], tenant["serving"]) == (
        "editors-tenant-b",
        "mixed",
        {"1.0.0": 2, "1.1.0": 1},
    )
    serving = sorted((pod["version"], pod["updated"]) for pod in tenant["pods"] if pod["role"] == "serving")
    assert serving == [("1.0.0", False), ("1.0.0", False), ("1.1.0", True)]


def _keys(value):
    if isinstance(value, list):
        return {key for item in value for key in _keys(item)}
    if isinstance(value, dict):
        return set(value) | _keys([item for key, item in value.items() if key != "serving"])
    return set()


@pytest.mark.parametrize("command", ["status", "versions"])
def test_every_field_is_documented(cli, command):
    manual = (Path(__file__).parents[2] / "docs" / "reference.md").read_text()
    fields = _keys(json.loads(cli(command, "--snapshot", INCIDENT, "--json").out))
    assert [field for field in fields if f"`{field}`" not in manual] == []


def test_status_in_words_names_step_cause_and_who_waits(cli):
    out = cli("status", "--snapshot", INCIDENT).out
    for fact in ("stuck at step 2 of 4", "Job/setup", "not writable", "still serves 1.0.0", "tenant-c, tenant-d"):
        assert fact in out
    assert "\x1b" not in out


def test_why_explains_a_waiting_tenant(cli):
    assert "It waits for step 2, which is stuck." in cli("why", "Tenant-D", "--snapshot", INCIDENT).out


def test_versions_prints_a_table_or_csv(cli):
    assert cli("versions", "--snapshot", INCIDENT).out.splitlines()[1].split()[:4] == [
        "sites-tenant-b",
        "2",
        "behind",
        "1.0.0",
    ]
    rows = csv.DictReader(io.StringIO(cli("versions", "--csv", "--snapshot", INCIDENT).out))
    assert {row["tenant"]: row["serving"] for row in rows}["tenant-a"] == "1.1.0 (2)"


def test_logs_prints_the_newest_failed_attempt_and_can_go_back(cli):
    ran = cli("logs", "tenant-b", "--snapshot", INCIDENT)
    assert ran.out == (INCIDENT / "logs/sites-tenant-b/setup-zzhnv/setup.log").read_text()
    assert "pod 2 of 2 (pod setup-zzhnv" in ran.err
    assert "pod setup-l8gpm" in cli("logs", "tenant-b", "setup", "--attempt", "1", "--snapshot", INCIDENT).err
    assert "Waiting for database" not in cli("logs", "tenant-b", "--excerpt", "--snapshot", INCIDENT).out


def test_logs_reads_a_crashing_pod(cli):
    assert "CACHE_DSN is not set" in cli("logs", "tenant-b", "--snapshot", SNAPSHOTS / "crash-loop").out


def test_events_puts_the_warning_first(cli):
    assert "BackoffLimitExceeded" in cli("events", "tenant-b", "--snapshot", INCIDENT).out.splitlines()[1]


def _status_without(cli, kind, name=""):
    items = json.loads((INCIDENT / "objects.json").read_text())["items"]
    kept = [item for item in items if not (item["kind"] == kind and name in item["metadata"]["name"])]
    Path("dump.json").write_text(json.dumps(kept))
    return cli("status", "--snapshot", "dump.json")


def test_a_set_that_was_saved_without_its_apps_does_not_pass_for_complete(cli):
    none, some = _status_without(cli, "Application"), _status_without(cli, "Application", "tenant-b")
    assert (none.code, none.out, some.code) == (2, "", 0)
    assert "none of their Applications" in none.err
    assert "lacks sites-tenant-b of set argocd/sites" in some.err


def _rollouts_of(cli, items):
    Path("objects.json").write_text(json.dumps(items))
    out = cli("status", "--snapshot", "objects.json", "--json", "--after", "15m").out
    return json.loads(out)["rollouts"] if out else []


@pytest.mark.parametrize("folder", sorted(SNAPSHOTS.glob("*/")), ids=lambda folder: folder.name)
def test_an_app_that_was_not_saved_leads_to_no_other_claim(cli, folder):
    def faults(rollout):
        return {(found["app"], found["cause"]) for found in rollout["findings"] if found["cause"] != "cannot_see"}

    shutil.copy(folder / "taken-at", ".")
    items = json.loads((folder / "objects.json").read_text())["items"]
    whole = {rollout["name"]: rollout for rollout in _rollouts_of(cli, items)}
    assert whole
    for missing in (item for item in items if item["kind"] == "Application"):
        for part in _rollouts_of(cli, [item for item in items if item is not missing]):
            assert part["state"] in (whole[part["name"]]["state"], "unknown")
            assert part["step"] in (whole[part["name"]]["step"], None)
            assert faults(part) <= faults(whole[part["name"]])


def test_a_stuck_tenant_is_shown_though_one_behind_it_was_not_saved(cli):
    out = _status_without(cli, "Application", "tenant-c").out
    assert "stuck at step 2" in out and "Job/setup failed" in out


def test_jobs_that_were_not_saved_are_not_called_deleted(cli):
    out = _status_without(cli, "Job").out
    assert "Job/setup failed" in out and "deleted" not in out


def _state(cli, *arguments):
    return json.loads(cli("status", "--snapshot", HANGING, "--json", *arguments).out)["rollouts"][0]["state"]


def test_after_and_the_stall_time_apply_to_a_snapshot(cli):
    assert (_state(cli), _state(cli, "--after", "30m")) == ("progressing", "stalled")
    Path(".env").write_text("STEPWATCH_STALL_AFTER=2h\n")
    assert _state(cli, "--after", "30m") == "progressing"


def test_version_from_applies_to_a_snapshot(cli, monkeypatch):
    monkeypatch.setenv("STEPWATCH_VERSION_FROM", "label:pod-template-hash")
    tenant = json.loads(cli("versions", "tenant-b", "--snapshot", INCIDENT, "--json").out)["tenants"][0]
    assert tenant["serving"] == {"6d57d5649c": 2}


@pytest.mark.parametrize("command", [("status",), ("status", "--json"), ("why", "tenant-b"), ("logs", "tenant-b")])
def test_no_secret_or_terminal_code_of_a_log_is_printed(cli, monkeypatch, command):
    shutil.copytree(INCIDENT, "copy")
    line = "\x1b]0;x\x07\x1b[31merror: postgres://app:hunter22@db refused licence LIC-123456\x1b[0m\n"
    Path("copy/logs/sites-tenant-b/setup-zzhnv/setup.log").write_text(line)
    monkeypatch.setenv("STEPWATCH_REDACT_PATTERNS", r"LIC-\d{4,8}")
    out = cli(*command, "--snapshot", "copy").out
    assert "refused licence [redacted]" in out
    assert not any(leak in out for leak in ("hunter22", "123456", "\x1b", "\\u001b"))


def test_excerpt_compares_with_a_passing_run_and_prints_json(cli):
    noise = "Error: cannot open the cache of {}: permission denied\n"
    Path("failed.log").write_text(noise.format("elm") + "the seed is from another release, token=Zq7xK2mWp9\n")
    Path("passed.log").write_text(noise.format("oak") + "all is well\n")
    assert "permission denied" in json.loads(cli("excerpt", "failed.log", "--json").out)["headline"]
    cause = "the seed is from another release, token=[redacted]"
    ran = cli("excerpt", "failed.log", "--passing", "passed.log", "--json")
    assert (ran.code, json.loads(ran.out)) == (0, {"schema": 1, "excerpt": cause, "headline": cause})


def test_excerpt_reads_a_file_and_names_a_pattern_that_it_cannot_use(cli, monkeypatch):
    Path("setup.log").write_text("fatal: key ABC-1 is wrong\n")
    monkeypatch.setenv("STEPWATCH_REDACT_PATTERNS", r'["(?<=x)y", "ABC-\d"]')
    ran = cli("excerpt", "setup.log")
    assert (ran.code, ran.out) == (0, "fatal: key [redacted] is wrong\n")
    assert "(?<=x)y" in ran.err
    assert "NOT redacted" in ran.err


@pytest.mark.parametrize("patterns", ["(?<=x)y, LIC-1", '["LIC-1", "x"'])
def test_with_a_bad_pattern_the_failure_is_told_and_its_log_is_withheld(cli, monkeypatch, patterns):
    monkeypatch.setenv("STEPWATCH_REDACT_PATTERNS", patterns)
    status, logs = cli("status", "--snapshot", INCIDENT), cli("logs", "tenant-b", "--snapshot", INCIDENT)
    assert (status.code, logs.code, logs.out) == (0, 2, "")
    assert "Job/setup failed" in status.out and "not writable" not in status.out
    assert "withheld until" in status.out and "withheld until" in logs.err


def test_a_misspelt_setting_is_named_beside_the_answer(cli, monkeypatch):
    monkeypatch.setenv("STEPWATCH_STAL_AFTER", "1m")
    ran = cli("status", "--snapshot", INCIDENT, "--json")
    assert json.loads(ran.out)["schema"] == 1
    assert "Did you mean STEPWATCH_STALL_AFTER?" in ran.err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((), "Missing command"),
        (("stats",), "No such command 'stats'"),
        (("status", "--jsn"), "--jsn"),
        (("logs",), "TENANT"),
        (("logs", "a", "--attempt", "x"), "--attempt"),
        (("status", "a", "xoxb-1234567890-1234567890-abcdefghijklmnopqrstuvwx"), "extra argument"),
        (("status", "--after", "5m"), "--after needs --snapshot"),
        (("status", "--snapshot", INCIDENT, "--after", "soon"), "--after: 'soon' is not a duration"),
        (("status", "--snapshot", INCIDENT, "--context", "x"), "reads no cluster"),
        (("status", "--snapshot", "nowhere"), "nowhere"),
        (("status", "tenant", "--snapshot", INCIDENT), "ambiguous"),
        (("status", "tenat-b\x1b[2J\nx", "--snapshot", INCIDENT), "No set or tenant"),
        (("versions", "--json", "--csv"), "Choose one"),
        (("logs", "tenant-b", "migrate", "--snapshot", INCIDENT), "It has: setup"),
        (("logs", "tenant-b", "--snapshot", SNAPSHOTS / "hook-job-deleted"), "has no log"),
        (("excerpt", "missing.log"), "missing.log: No such file"),
        (("excerpt", "."), "Is a directory"),
        (("excerpt", INCIDENT / "taken-at", "--passing", "missing.log"), "missing.log: No such file"),
        (("excerpt", "-", "--passing", "-"), "only one of the two logs"),
        (("excerpt", "-", "--passing", ""), "it is empty"),
        (("status",), "kubeconfig"),
        (("status", "--kubeconfig", "nowhere"), "Correct --kubeconfig"),
        (("status", "--snapshot", ""), "it is empty"),
        (("status", "--snapshot", "x" * 300), "snapshot at"),
        (("status", "--snapshot", SNAPSHOTS / "crash-loop" / "logs"), "Give a snapshot's folder"),
        (("snapshot", ""), "it is empty"),
        (("wait", " "), "it is empty"),
        (("snapshot", INCIDENT), str(INCIDENT)),
        (("wait", "sites", "--timeout", "-1"), "--timeout"),
        (("wait", "sites", "--version", ""), "--version is empty"),
        (("wait", "deployment/"), "Name the Deployment"),
        (("wait", "deploy/web", "--revision", "abcdef1"), "Only Argo CD knows revisions"),
    ],
)
def test_bad_input_exits_2_with_one_line_that_names_the_cause(cli, arguments, cause):
    ran = cli(*arguments)
    assert (ran.code, ran.out) == (2, "")
    assert cause in ran.err
    assert ran.err.removesuffix("\n").isprintable()
    assert "abcdefghijklmnopqrstuvwx" not in ran.err


def test_doctor_goes_through_every_check_and_exits_1(cli):
    ran = cli("doctor")
    assert (ran.code, ran.err, ran.out.splitlines()[-1]) == (1, "", "2 checks failed, with 1 warning.")
    for subject in ("STEPWATCH_SLACK_BOT_TOKEN", "STEPWATCH_OWNER", "kubeconfig", "SQLite"):
        assert subject in ran.out


def test_version_and_help_exit_0(cli):
    assert cli("--version")[:2] == (0, f"stepwatch {version('stepwatch')}\n")
    assert cli("wait", "-h").code == 0
