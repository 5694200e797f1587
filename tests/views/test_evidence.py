"""The answers that show what was fetched: logs, events and compare."""

import pytest
from msgspec.structs import replace

from bot.errors import UserError
from bot.model.evidence import Event, Log
from bot.model.report import Visibility
from bot.views import compare, events, logs
from tests.views.reports import NOW, behind, failure, hook, incident, log_ref, report, rollout, stuck, tenant, text


def saved(ref, ago):
    return Log(ref, NOW, exit_code=1, finished=NOW - ago)


def test_the_log_is_that_of_the_failing_hook_not_of_the_last():
    ran = (hook("a", "Succeeded", "backup"), hook("a"), hook("a", "Succeeded", "notify", "SyncFail"))
    app = stuck("a", hooks=ran)
    assert logs.choose(app).ref.pod == "setup-x1"
    for word in ("backup", "Job/backup", "BACK", "backup-x1"):
        assert logs.choose(app, hook=word).ref.pod == "backup-x1"
    assert logs.choose(app, hook="syncfail").ref.pod == "notify-x1"
    with pytest.raises(UserError, match=r"no hook called 'migrate'. It has: setup, notify, backup"):
        logs.choose(app, hook="migrate")


def test_saved_attempts_are_numbered_by_their_end():
    runs = [saved(log_ref("a", "setup-second"), 100), saved(log_ref("a", "setup-first"), 200)]
    app = stuck("a")
    assert [logs.choose(app, runs, attempt=n).ref.pod for n in (1, 2, 3, -2)] == [
        "setup-first",
        "setup-second",
        "setup-x1",
        "setup-second",
    ]
    assert (logs.choose(app, runs).attempt, logs.choose(app, runs).attempts) == (3, 3)
    for absent in (0, 4, -4):
        with pytest.raises(UserError, match="has 3 pods"):
            logs.choose(app, runs, attempt=absent)


def test_attempts_of_a_hook_with_a_generated_name_belong_together():
    app = behind("a", hooks=(hook("a", name="setup-b2b2b2b-presync-1800000000"),))
    earlier = saved(log_ref("a", "earlier", owner="setup-a1a1a1a-presync-1799990000"), 100)
    assert logs.choose(app, [earlier], attempt=1).ref.pod == "earlier"


def test_no_other_tenants_log_can_be_chosen():
    strangers = [
        saved(log_ref("b"), 1),
        saved(log_ref("a", "other-x1", owner="other"), 1),
        saved(replace(log_ref("a", "setup-far"), cluster="eu"), 1),
    ]
    strangers.append(replace(saved(log_ref("a", "setup-theirs"), 1), app="argocd/sites-b"))
    strangers = logs.saved_for(report(rollout(stuck("a"))), stuck("a"), strangers, unassigned=True)
    assert logs.choose(stuck("a"), strangers).attempts == 1
    for word in ("other", "other-x1", "setup-far", "setup-theirs"):
        with pytest.raises(UserError, match="no hook called"):
            logs.choose(stuck("a"), strangers, hook=word)


def test_a_crashing_pods_log_comes_before_a_hook_that_passed():
    crash = failure("a", object="Deployment/web", log=log_ref("a", "web-1", "web", 3, "web-5d9c"))
    choice = logs.choose(stuck("a", findings=(crash,), hooks=(hook("a", "Succeeded"),)))
    assert (choice.subject, choice.ref.run) == ("Pod/web-1", 3)


def test_a_container_can_be_named():
    both = (log_ref("a", container="wait-db"), log_ref("a"))
    assert logs.choose(stuck("a", hooks=(hook("a", logs=both),)), hook="wait-db").ref.container == "wait-db"


@pytest.mark.parametrize(
    ("app", "reason"),
    [
        (tenant("a"), "its last sync ran no hook"),
        (behind("a", hooks=(hook("a", logs=()),)), "gone and none was saved"),
        (behind("a", sight=Visibility.HUB_ONLY, cluster="eu"), "no access to eu"),
    ],
)
def test_with_no_log_the_reason_is_given(app, reason):
    with pytest.raises(UserError, match=reason):
        logs.choose(app)


def test_a_long_log_is_attached_under_a_harmless_name():
    app = stuck("a", app="../a b")
    log = "".join(f"step {n} done\n" for n in range(100)) + "error: no space left\n"
    answer = logs.show(app, logs.choose(app), log)
    assert "no space left" in text(answer)
    assert (answer.attachment.filename, answer.attachment.text) == ("a-b-setup-1.log", log)
    assert logs.show(app, logs.choose(app), "error: short\n").attachment is None


def test_events_are_the_tenants_own_and_the_routine_ones_are_counted():
    found = [
        Event("Deployment", "web", reason="ScalingReplicaSet", message="Scaled up replica set web-5d9c", last=NOW - 9),
        Event("ReplicaSet", "web-5d9c", reason="SuccessfulCreate", message="Created pod: web-5d9c-abcde", last=NOW - 8),
        Event("Job", "setup", reason="SuccessfulCreate", message="Created pod: setup-zzzzz", last=NOW - 200),
        Event("Pod", "web-5d9c-abcde", type="Normal", reason="Pulled", last=NOW - 5),
        Event("Pod", "setup-zzzzz", type="Warning", reason="BackOff", message="restarting", count=3, last=NOW - 120),
        Event("Pod", "web-5d9c-0", type="Warning", reason="BackOff", message="restarting", last=NOW - 300),
        Event("Pod", "web-77f8-abcde", type="Warning", reason="OfAStranger", last=NOW),
    ]
    own = events.gather(report(rollout(stuck("a"))), stuck("a"), (), lambda *_: found)
    assert text(events.events(stuck("a"), own, NOW)).splitlines() == [
        "a: 1 warning",
        "BackOff · Pod/setup-zzzzz · 2 min ago · 4 times",
        "restarting",
        "4 routine events: 2 SuccessfulCreate, 1 ScalingReplicaSet, 1 Pulled.",
    ]
    assert "proves nothing" in text(events.events(stuck("a"), [], NOW))


def test_a_hook_that_two_apps_list_is_a_tenants_own_only_by_its_uid():
    a, b = stuck("a"), stuck("b", hooks=(replace(hook("a"), uid="of-b"),))
    fleet, found = report(rollout(a, b)), [Event("Job", "setup", "of-b")]
    assert [events.gather(fleet, t, (), lambda _, namespace: found * (namespace == "a")) for t in (a, b)] == [[], found]


def test_compare_shows_only_what_differs():
    ours = hook(
        "b", name="b-setup", mounts=("code:/app:ro", "tmp:/tmp"), env_names=("DB",), command="x" * 300 + " --force"
    )
    theirs = hook("a", "Succeeded", "a-setup", mounts=("code:/app", "tmp:/tmp"), env_names=("DB",), command="x" * 300)
    fleet = report(rollout(tenant("a", hooks=(theirs,)), stuck("b", hooks=(ours,))))
    pair = compare.choose(fleet, fleet.rollouts[0].tenants[1])
    answer = text(compare.compare(pair, "10:01 start b\nnot writable\n", "09:58 start a\nwritten\n"))
    assert (pair.log.pod, pair.peer_log.pod) == ("b-setup-x1", "a-setup-x1")
    for shown in ("b: code:/app:ro", "a: code:/app\n", "--force", "log of b:\n┌ not writable", "log of a:\n┌ written"):
        assert shown in answer
    for hidden in ("tmp:/tmp", "DB", "site:1.1.0", "start"):
        assert hidden not in answer


def test_compare_owns_up_to_what_it_could_not_see():
    gone = replace(hook("c", "Succeeded"), template=None)
    fleet = report(rollout(stuck("b"), behind("c", hooks=(gone,))))
    answer = text(compare.compare(compare.choose(fleet, fleet.rollouts[0].tenants[0]), "log", None))
    assert "c last synced a1a1a1a, not b2b2b2b" in answer
    assert "The spec of c's hook cannot be seen" in answer
    assert "The log of c was not read" in answer


def test_compare_needs_a_hook_and_a_tenant_where_it_passed():
    with pytest.raises(UserError, match="ran no hook"):
        compare.choose(incident(), tenant("tenant-c"))
    with pytest.raises(UserError, match="not known to have passed"):
        compare.choose(report(rollout(stuck("b"))), stuck("b"))
