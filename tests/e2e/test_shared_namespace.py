"""Tenants that share a namespace: a log or an event reaches a tenant's channel only with proof that it is theirs."""

import contextlib
import copy
import json
import uuid

import pytest

from bot.diagnosis.affected_apps import MANY_APPS
from bot.model.base import HUB
from bot.model.evidence import Log, LogRef
from bot.store.opening import StoreOptions, open_store
from bot.store.repository import Repository
from tests.e2e.harness import Recording, running

pytestmark = pytest.mark.io

RECORDED_HOOK = "setup-dee929c-presync-1798211558"
RULES = json.dumps([{"channel": "#acme", "tenants": ["acme"]}])


def hook_name(second):
    return f"migrate-dee929c-presync-17982115{second}"


def shared_namespace(**hooks):
    """Each tenant's hook of the given name has failed in the namespace `shared`. Of namesakes, the last one stands."""
    recording = Recording("hook-generated-name")
    own = [o for o in recording.objects if "hgen-tenant-b" in (o["metadata"]["name"], o["metadata"]["namespace"])]
    recording.objects, recording.logs = [recording.one("AppProject"), recording.one("ApplicationSet")], {}
    appset = recording.one("ApplicationSet")
    appset["spec"].pop("strategy")
    appset["status"] = {}
    for tenant, hook in hooks.items():
        text = json.dumps(own).replace(RECORDED_HOOK, hook).replace("w5qxv", tenant)
        for uid in (obj["metadata"]["uid"] for obj in own):
            text = text.replace(uid, str(uuid.uuid5(uuid.NAMESPACE_OID, uid + tenant + hook * is_of_hook(own, uid))))
        text = text.replace('"namespace": "hgen-tenant-b"', '"namespace": "shared"').replace("tenant-b", tenant)
        recording.remove("Job", hook)
        recording.objects += json.loads(text.replace('"web', f'"{tenant}-web'))
        recording.logs[f"shared/{hook}-{tenant}/setup.log"] = f"error: secret of {tenant} in {hook}\n".encode()
    return recording


def is_of_hook(objects, uid):
    """Whether the object comes and goes with a hook."""
    return any(o["metadata"]["uid"] == uid and o["metadata"]["name"].startswith("setup") for o in objects)


def warn(recording, kind, name, message, reason="Failed", type_="Warning"):
    event = recording.add_copy(recording.all("Event")[0], name=str(uuid.uuid4()), namespace="shared")
    event |= {"involvedObject": {"kind": kind, "name": name}, "message": message, "reason": reason, "type": type_}


def ask(slack, words, channel="acme"):
    answer = slack.command(words, channel=channel).answer()
    return answer.plain + "".join(file.text for file in slack.files())


def test_a_tenant_reads_its_own_earlier_attempts_and_not_those_of_a_hook_with_the_same_stem():
    first = shared_namespace(acme=hook_name(10), globex=hook_name(11))
    with running(first, slack_channels=["rollouts", "acme"], channel_rules=RULES) as (cluster, slack, bot):
        slack.wait_for(lambda: "secret of acme" in ask(slack, "why acme"))
        slack.wait_for(lambda: "secret of globex" in ask(slack, "why globex", "rollouts"))
        for words in ("logs acme", "logs acme previous", "logs acme attempt 2", "compare acme", "events acme"):
            assert "globex" not in ask(slack, words)
        assert "globex" not in ask(slack, "logs acme previous", "rollouts")

        cluster.show(shared_namespace(acme=hook_name(20), globex=hook_name(21)))
        slack.wait_for(lambda: hook_name(20) in ask(slack, "why acme"))
        bot.restart()
        assert f"secret of acme in {hook_name(10)}" in ask(slack, "logs acme previous")
        assert "has 2 " in ask(slack, "logs acme attempt 3")


def test_the_tracking_id_decides_between_two_hooks_of_one_name():
    recording = shared_namespace(acme="migrate", globex="migrate")
    warn(recording, "Pod", "migrate-globex", "a warning of globex")
    with running(recording, slack_channels=["rollouts", "acme"], channel_rules=RULES) as (_, slack, _):
        slack.wait_for(lambda: "secret of globex" in ask(slack, "why globex", "rollouts"))
        assert "migrate failed" in ask(slack, "why acme")
        for words in ("why acme", "status", "incidents", "logs acme", "logs acme previous", "events acme"):
            assert "globex" not in ask(slack, words)


def test_the_only_watched_tenant_of_a_namespace_sees_no_strangers_events():
    recording = shared_namespace(acme=hook_name(10))
    for kind, name in (("Pod", "billing-0"), ("Pod", "acme-web-other-x1"), ("Pod", f"{hook_name(10)}-other")):
        warn(recording, kind, name, "of a stranger")
    warn(recording, "ReplicaSet", "acme-web-6d57d5649c", "Created pod: acme-web-gone", "SuccessfulCreate", "Normal")
    warn(recording, "Pod", "acme-web-gone", "of a pod that is gone")
    warn(recording, "Service", "acme-web", "of its Service")
    with running(recording, slack_channels=["rollouts", "acme"], channel_rules=RULES) as (_, slack, _):
        slack.wait_for_message("secret of acme")
        answer = ask(slack, "events acme")
        assert "stranger" not in answer
        for own in ("backoff limit", "of a pod that is gone", "of its Service"):
            assert own in answer


def test_a_log_that_names_no_tenant_is_read_only_where_the_whole_set_is_seen(tmp_path):
    path, recording = tmp_path / "state.db", shared_namespace(acme=hook_name(10))
    with contextlib.closing(Repository(open_store(StoreOptions(path=path)))) as repository:
        repository.start()
        ref = LogRef(HUB, "shared", "old-pod", "old-uid", "setup", 0, "migrate-0123abc-presync-1700000000", "old-job")
        repository.save_log(Log(ref, 1e9, "error: of old", exit_code=1, finished=1e9), "error: of old\n")
    with running(recording, slack_channels=["rollouts", "acme"], channel_rules=RULES, store_path=path) as (_, slack, _):
        slack.wait_for_message("secret of acme")
        assert "of old" not in ask(slack, "logs acme previous")
        assert "of old" in ask(slack, "logs acme previous", "rollouts")


def test_an_excerpt_quotes_no_event_of_a_neighbour_whose_name_is_alike():
    recording = shared_namespace(acme="migrate").remove("Pod", "migrate-acme")
    warn(recording, "Pod", "migrate-other", "of a stranger")
    warn(recording, "Job", "migrate", "Created pod: migrate-acme", "SuccessfulCreate", "Normal")
    warn(recording, "Pod", "migrate-acme", "its own volume is missing")
    for event in recording.all("Event"):
        event["lastTimestamp"] = recording.one("Job")["status"]["startTime"]
    with running(recording) as (_, slack, _):
        assert "stranger" not in slack.wait_for_message("its own volume is missing").plain


def test_a_failure_is_posted_from_a_namespace_that_was_empty_when_its_apps_appeared():
    names = [f"tenant{number}" for number in range(MANY_APPS)]
    failed = shared_namespace(**{name: hook_name(10 + number) for number, name in enumerate(names)})
    empty = copy.deepcopy(failed)
    empty.objects = [obj for obj in empty.objects if obj["metadata"]["namespace"] != "shared"]
    for app in empty.all("Application"):
        del app["status"]["operationState"]
    with running(empty) as (cluster, slack, _):
        cluster.show(failed)
        assert "PreSync hook" in slack.wait_for_message("error: secret of tenant").plain
