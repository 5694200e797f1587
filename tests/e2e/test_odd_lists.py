"""Lists that break off, and objects that no parser takes whole."""

import json

import pytest
import yaml

from tests.demo.recording import DEEPLY_NESTED
from tests.demo.replay import Replay
from tests.e2e.harness import Recording, running
from tests.lab.stepwatch import stepwatch
from tests.lab.waiting import wait_until

pytestmark = pytest.mark.io

STUCK = "hook-failed-3-failed"
ERROR = "config/system/settings.php is not writable."
NAMED = "Application argocd/sites-tenant-a"


def with_deep_values(name, value=DEEPLY_NESTED):
    recording = Recording(name)
    app = recording.one("Application", "sites-tenant-a")
    app["spec"]["source"]["helm"] = {"valuesObject": {"brackets": ']}"[\\', "deep": value}}
    return recording


def verdicts(done):
    return {tenant["app"]: tenant["verdict"] for tenant in json.loads(done.stdout)["tenants"]}


@pytest.fixture(scope="module")
def usual(tmp_path_factory):
    folder = Recording(STUCK).save(tmp_path_factory.mktemp("usual"))
    found = verdicts(stepwatch(folder / "none", "versions", "--json", "--snapshot", str(folder)))
    assert len(found) == 4
    return found


def test_a_deeply_nested_object_in_a_list_is_named_and_hides_nothing(usual):
    with Replay(with_deep_values(STUCK)) as cluster:
        done = stepwatch(cluster.kubeconfig, "versions", "--json")
    (warning,) = done.stderr.splitlines()
    assert NAMED in warning and "skipped" in warning
    assert verdicts(done) == usual


def test_a_deeply_nested_object_in_a_watch_is_named_until_it_is_mended():
    with running(STUCK) as (cluster, slack, bot):
        alert = slack.wait_for_message(ERROR)
        cluster.show(with_deep_values("hook-failed-4-recovered"))
        slack.wait_for(lambda: "✅" in slack.current(alert).notification, 30, "the message to turn resolved")
        wait_until(lambda: NAMED in bot.output, "the object's name in the log")
        cluster.show(Recording("hook-failed-4-recovered"))
        wait_until(lambda: "sees_again" in bot.output, "the warning to end")


@pytest.mark.parametrize("form", ["list", "documents", "yaml"])
def test_a_deeply_nested_object_in_a_snapshot_is_named_and_hides_nothing(form, usual, tmp_path):
    recording = with_deep_values(STUCK)
    file = recording.save(tmp_path) / "objects.json"
    if form == "documents":
        file.write_text('{"kind": "List", "items": []}\n' + file.read_text())
    elif form == "yaml":
        text = yaml.safe_dump_all(with_deep_values(STUCK, [DEEPLY_NESTED]).objects)
        file.write_text(text.replace(DEEPLY_NESTED, "- " * 5000))
    done = stepwatch(tmp_path / "none", "versions", "--json", "--snapshot", str(tmp_path))
    (warning,) = done.stderr.splitlines()
    assert NAMED in warning and "skipped" in warning
    assert verdicts(done) == usual


def test_a_list_whose_token_expires_starts_again_and_keeps_nothing_that_went_meanwhile(usual):
    recording, expired = Recording(STUCK), set()
    recording.objects.insert(0, recording.add_copy(recording.one("Application", "sites-tenant-a"), name="sites-gone"))
    with Replay(recording, gap=0) as cluster:

        def expires_once(plural):
            first = plural not in expired
            expired.add(plural)
            if first and plural == "applications":
                cluster.show(Recording(STUCK))
            return first

        cluster.page_size, cluster.token_expired = 2, expires_once
        done = stepwatch(cluster.kubeconfig, "versions", "--json")
    assert {"applications", "pods"} <= expired
    assert (verdicts(done), done.stderr) == (usual, "")


def test_a_list_whose_token_always_expires_is_named_and_proves_nothing():
    with Replay(Recording(STUCK)) as cluster:
        cluster.page_size, cluster.token_expired = 2, lambda plural: plural == "pods"
        done = stepwatch(cluster.kubeconfig, "versions", "--json")
    assert "fails to give pods: The provided continue parameter is too old" in done.stderr
    assert set(verdicts(done).values()) == {"unknown"}
