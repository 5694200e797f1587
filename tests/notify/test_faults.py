import pytest
from msgspec.structs import replace

from bot.model.causes import Cause
from bot.model.report import Progress, Report, State, Visibility
from bot.notify.records import Phase
from tests.notify.reports import (
    FIX,
    HEADLINE,
    NEW,
    OLD,
    START,
    done,
    fault,
    healthy,
    hook_failure,
    moving,
    rollout,
    sites,
    stuck,
    unseen,
    waiting,
)
from tests.notify.stage import DAY, HOUR, MINUTE, Stage


@pytest.fixture
def stage():
    """The design's incident, just posted."""
    stage = Stage(argocd_url="https://argocd.example.org")
    stage.see(sites(stuck()))
    return stage


def test_a_healthy_rollout_posts_nothing():
    stage = Stage()
    for state in (sites(waiting()), sites(moving()), rollout(done(), done(), moving(), waiting()), healthy()):
        stage.see(state, after=20 * MINUTE)
        stage.check()
    assert not stage.posts
    assert not stage.incidents


def test_a_failed_hook_is_posted_at_once_with_all_that_is_needed(stage):
    for words in (
        "🔴 sites is stuck at step 2 of 4",
        "tenant-b: PreSync hook Job/setup failed (exit 1).",
        "It passed for tenant-a. Argo CD is retrying (attempt 1 of 6).",
        "In ConfigurationManager.php line 387:",
        "Nobody is down. tenant-b still serves 1.0.0 on 2 of 2 pods.",
        "Release: 1.0.0 → 1.1.0 · bbbbbbb",
        "✅ Step 1: tenant-a\n🔴 Step 2: tenant-b\n⏸ Waiting: tenant-c, tenant-d",
        "Next: push a fix",
    ):
        assert words in stage.post.text
    link = "https://argocd.example.org/applications/argocd/sites-tenant-b"
    assert stage.post.buttons == ["logs", "ack", "snooze 2h", f"{link}?operation=true", "versions"]
    assert stage.post.at == START
    assert not stage.post.replies


def test_the_gist_alone_names_set_step_tenant_and_cause(stage):
    assert stage.post.document.gist == (
        "🔴 sites is stuck at step 2 of 4, nobody is down: tenant-b still serves 1.0.0. "
        f"PreSync hook Job/setup failed (exit 1). {HEADLINE}"
    )


def test_a_hook_that_passed_only_on_an_older_commit_is_no_contrast():
    stage = Stage()
    stage.see(rollout(done(tried_revisions=(OLD,)), stuck()))
    assert "passed for" not in stage.post.text


def test_a_cluster_is_named_unless_it_is_the_hub(stage):
    assert "cluster" not in stage.post.text
    stage.see(sites(stuck(cluster="prod-eu")))
    assert "tenant-b (cluster prod-eu):" in stage.post.text
    assert "prod-eu" in stage.post.document.gist


@pytest.mark.parametrize(("sight", "mark"), [(Visibility.HUB_ONLY, "Hub's view only"), (Visibility.STALE, "Stale")])
def test_a_limited_view_is_marked_and_claims_nothing_of_the_pods(sight, mark):
    stage = Stage()
    stage.see(sites(stuck(sight=sight)))
    assert mark in stage.post.text
    assert "still serves" not in stage.post.text


def test_a_stall_whose_start_was_not_seen_is_not_dated_exactly():
    stage = Stage()
    stage.see(sites(stuck(), since=START - HOUR, at_least=True))
    assert "or earlier" in stage.post.text
    stage.see(healthy(), after=MINUTE)
    assert "after at least 1 h 1 min" in stage.post.thread[0]


def test_a_fault_that_holds_up_no_step_claims_no_stall():
    stage = Stage()
    stage.see(rollout(stuck(), waiting(), state=State.ATTENTION))
    assert "sites needs attention" in stage.post.text
    assert "stuck" not in stage.post.text
    assert not stage.incident.situation.blocked.count
    assert "Waiting behind" not in stage.post.text


def test_the_tenants_at_fault_are_captured_as_the_incident_opens(stage):
    assert stage.decisions[0].captures == {stage.incident.id: ("argocd/sites-tenant-b",)}
    assert not stage.see(sites(stuck(hook_failure(2)))).captures


def test_a_retry_edits_the_message_and_says_nothing(stage):
    stage.see(sites(stuck(hook_failure(2))), after=10)
    assert "attempt 2 of 6" in stage.post.text
    assert (stage.post.edits, stage.post.replies) == (1, [])
    assert [log.pod for log in stage.incident.logs] == ["setup-1", "setup-2"]


def test_nothing_is_written_or_sent_when_nothing_visible_changed(stage):
    assert not stage.see(sites(stuck(health="Degraded")), after=5 * MINUTE)
    assert not stage.see(sites(stuck(), since=stage.now))
    assert not stage.restart()
    assert not stage.see(sites(stuck(hook_failure(log=replace(hook_failure().log, pod="other"))))).outbox


def test_a_decision_that_was_not_stored_is_made_again():
    stage = Stage()
    report = Report(START, (sites(stuck()),))
    lost = stage.engine.consider(stage.state, report, START)
    assert lost.outbox
    assert stage.engine.consider(stage.state, report, START) == lost


def test_a_late_log_is_edited_in_and_an_earlier_one_stays_while_the_next_is_fetched():
    stage = Stage()
    stage.see(sites(stuck(hook_failure(excerpt="", headline="", log_pending=True))))
    assert stage.incident.log_pending
    stage.see(sites(stuck()), after=1)
    assert HEADLINE in stage.post.text
    assert stage.incident.timeline[0].quote == HEADLINE
    stage.see(sites(stuck(hook_failure(2, excerpt="", headline="", log_pending=True))), after=10)
    assert HEADLINE in stage.post.text
    assert not stage.post.replies


def test_the_tenant_that_is_shown_stays_when_others_fail_too():
    stage = Stage()
    stage.see(rollout([moving(), stuck()]))
    stage.see(rollout([stuck(), stuck()]))
    assert "tenant-b: PreSync" in stage.post.text
    assert "The same for tenant-a." in stage.post.text
    assert stage.incident.apps[0] == "argocd/sites-tenant-b"


def test_other_log_lines_are_not_called_the_same():
    stage = Stage()
    stage.see(rollout([stuck(), stuck(hook_failure(headline="disk full"))]))
    assert "The same for" not in stage.post.text
    assert "tenant-b" in stage.post.text


def test_a_new_cause_is_news_once(stage):
    for _ in range(5):
        stage.see(sites(stuck(fault())), after=MINUTE)
        stage.see(sites(stuck()), after=MINUTE)
    (reply,) = stage.post.thread
    assert "The cause changed. tenant-b: Deployment/web cannot pull its image." in reply


def test_a_new_cause_under_a_message_of_days_ago_is_shown_in_the_channel_too(stage):
    stage.ack()
    stage.see(sites(stuck(fault())), after=MINUTE)
    stage.see(sites(stuck(fault(Cause.CRASH_LOOP))), after=2 * DAY)
    assert [reply.broadcast for reply in stage.post.replies] == [False, True]


def test_a_new_stall_with_the_cause_of_an_old_open_fault_is_not_buried():
    stage = Stage()
    stage.see(rollout(done(), stuck(), done(), state=State.ATTENTION))
    stage.ack()
    stage.see(rollout(stuck(hook_failure(headline="disk full")), stuck(), waiting()), after=DAY)
    assert stage.post.document.gist.startswith("🔴 sites is stuck at step 1 of 3, nobody is down: tenant-a still")
    (reply,) = stage.post.replies
    assert reply.broadcast
    assert "Now also tenant-a" in reply.text
    assert "disk full" in reply.text


def test_a_fix_is_followed_from_its_commit_until_the_waiting_tenants_caught_up(stage):
    stage.see(sites(moving(FIX, commit_subject="Keep settings in a volume", commit_author="Dev")), after=10 * MINUTE)
    assert stage.incident.open
    assert "running PreSync hook Job/setup" in stage.post.text
    stage.see(rollout(done(), done(), moving(), waiting()), after=2 * MINUTE)
    assert stage.post.text.startswith("✅ Resolved: sites")
    stage.see(healthy(), after=20 * MINUTE)
    commit, passed, caught_up = stage.post.thread
    assert "A new commit is being tried: ccccccc “Keep settings in a volume” by Dev." in commit
    assert "Step 2 passed after 12 min. tenant-b serves 1.1.0 on 2 of 2 pods." in passed
    assert "tenant-c, tenant-d caught up 20 min later, 32 min after it began." in caught_up
    assert stage.post.buttons == ["logs", "timeline"]


def test_a_fix_that_fails_too_is_told(stage):
    stage.see(sites(moving(FIX)), after=MINUTE)
    stage.see(sites(stuck(hook_failure(headline="still not writable"), wanted_revisions=(FIX,))), after=MINUTE)
    assert "That failed too." in stage.post.thread[1]
    assert "still not writable" in stage.post.thread[1]
    assert stage.post.text.startswith("🔴")


@pytest.mark.parametrize("finding", [hook_failure(2), hook_failure(retry=None)])
def test_a_failure_of_the_old_commit_is_not_blamed_on_the_fix(stage, finding):
    stage.see(sites(moving(FIX)), after=MINUTE)
    stage.see(sites(stuck(finding, wanted_revisions=(FIX,), tried_revisions=(NEW,))), after=MINUTE)
    assert len(stage.post.replies) == 1
    stage.see(sites(stuck(wanted_revisions=(FIX,))), after=MINUTE)
    assert "That failed too." in stage.post.thread[1]


def test_a_fix_that_does_not_render_failed_without_a_sync():
    stage = Stage()
    broken = fault(Cause.MANIFEST_ERROR)
    for second in (stuck(broken), moving(FIX), stuck(broken, wanted_revisions=(FIX,), tried_revisions=(OLD,))):
        stage.see(sites(second), after=MINUTE)
    assert "That failed too." in stage.post.thread[1]


def test_a_commit_that_argo_cd_is_not_trying_is_no_news(stage):
    stage.see(sites(stuck(wanted_revisions=(FIX,))), after=MINUTE)
    assert not stage.post.replies


def test_a_commit_that_is_still_at_an_earlier_step_is_not_said_to_have_reached_the_tenant(stage):
    stage.see(rollout(moving(FIX), waiting(wanted_revisions=(FIX,)), waiting(), waiting()), after=MINUTE)
    assert "A new commit is being tried" in stage.post.thread[0]
    assert stage.incident.phase is Phase.MENDING


def test_a_sync_by_hand_resolves_and_is_credited(stage):
    by_hand = {"synced_by": "alice", "sync_started": START + MINUTE}
    stage.see(sites(moving(**by_hand)), after=MINUTE)
    assert "alice synced tenant-b by hand." in stage.post.text
    stage.see(rollout(done(), done(**by_hand), moving(), waiting()), after=MINUTE)
    (reply,) = stage.post.thread
    assert "alice synced tenant-b by hand." in reply
    assert "commit" not in reply


def test_a_sync_by_hand_from_before_the_incident_is_not_credited(stage):
    stage.see(sites(done(synced_by="alice", sync_started=START - HOUR)), after=MINUTE)
    assert "alice" not in stage.post.thread[0]


def test_a_step_is_not_said_to_have_passed_while_others_in_it_move():
    stage = Stage()
    stage.see(rollout([stuck(), moving()], waiting()))
    stage.see(rollout([done(), moving()], waiting()), after=MINUTE)
    assert not stage.incident.open
    assert "passed" not in stage.post.thread[0]


def test_a_later_step_that_sticks_at_once_stays_in_the_incident(stage):
    stage.see(rollout(done(), done(), stuck(), waiting()), after=MINUTE)
    assert "stuck at step 3 of 4" in stage.post.text
    assert "Step 2 passed, but step 3 is stuck. tenant-c:" in stage.post.thread[0]


def test_every_tenant_that_failed_must_recover():
    stage = Stage()
    stage.see(rollout([stuck(), stuck()]))
    stage.see(rollout([moving(), stuck()]))
    stage.see(rollout([moving(), done()]))
    assert stage.incident.open
    stage.see(rollout([done(), done()]))
    assert stage.incident.phase is Phase.RESOLVED


@pytest.mark.parametrize(
    ("rollouts", "visible"),
    [
        ((), False),
        ((healthy(),), False),
        ((sites(unseen()),), True),
        ((sites(done(sight=Visibility.STALE)),), True),
        ((sites(moving()),), True),
        ((sites(waiting()),), True),
        ((sites(replace(waiting(), progress=Progress.HELD)),), True),
    ],
)
def test_nothing_but_proof_resolves(stage, rollouts, visible):
    stage.see(*rollouts, after=MINUTE, sets_visible=visible)
    stage.check(after=2 * DAY)
    assert stage.incident.open
    assert not stage.post.replies


def test_what_cannot_be_seen_is_shown_as_the_last_known(stage):
    stage.see(sites(unseen()))
    assert "tenant-b cannot be seen now" in stage.post.text
    assert "Last seen: sites is stuck at step 2 of 4" in stage.post.text
    stage.see(sites(stuck()))
    assert stage.post.text.startswith("🔴 sites is stuck")
    assert not stage.post.replies


def test_recovery_seen_from_the_hub_alone_is_argo_cds_word(stage):
    stage.see(sites(done(sight=Visibility.HUB_ONLY)), after=MINUTE)
    assert "Argo CD reports tenant-b as synced; its pods cannot be seen" in stage.post.thread[0]


def test_a_fault_of_the_set_resolves_only_when_the_set_can_be_judged():
    stage = Stage()
    stage.see(healthy(findings=(fault(Cause.GENERATOR_ERROR, "A generator fails."),), state=State.STALLED))
    assert "A generator fails." in stage.post.document.gist
    stage.see(healthy(state=State.UNKNOWN))
    assert stage.incident.open
    stage.see(healthy())
    assert stage.incident.phase is Phase.RESOLVED


def test_a_fault_of_a_set_that_only_the_hub_sees_can_resolve():
    stage = Stage()
    remote = done(sight=Visibility.HUB_ONLY)
    stage.see(rollout(remote, findings=(fault(Cause.GENERATOR_ERROR),), state=State.STALLED))
    stage.see(rollout(remote, state=State.UNKNOWN))
    assert stage.incident.phase is Phase.RESOLVED


def test_a_deleted_set_closes_the_incident_and_says_so(stage):
    stage.see(after=MINUTE)
    assert "Closed: sites" in stage.post.text
    assert "sites was deleted" in stage.post.thread[0]
    assert "✅" not in stage.post.text


def test_a_deleted_tenant_is_no_recovery(stage):
    stage.see(rollout(done(), done(name="tenant-c"), done(name="tenant-d")), after=MINUTE)
    assert stage.incident.phase is Phase.DELETED
    assert "tenant-b left sites" in stage.post.thread[0]


def test_trouble_that_returns_within_minutes_reopens(stage):
    stage.see(healthy(), after=MINUTE)
    stage.see(sites(stuck()), after=10 * MINUTE)
    assert stage.incident.open
    assert stage.post.text.startswith("🔴")
    assert "It is back." in stage.post.thread[-1]


def test_trouble_that_returns_much_later_is_a_new_incident(stage):
    stage.see(healthy(), after=MINUTE)
    stage.see(sites(stuck()), after=16 * MINUTE)
    assert [post.text[0] for post in stage.posts] == ["✅", "🔴"]


def test_another_tenant_with_another_cause_is_a_new_incident(stage):
    stage.see(rollout(done(), done(), moving(), waiting()), after=MINUTE)
    stage.see(rollout(done(), done(), stuck(fault()), waiting()), after=MINUTE)
    assert len(stage.posts) == 2
    assert sum(incident.open for incident in stage.incidents.values()) == 1


def test_flapping_goes_quiet_and_the_thread_ends_on_the_truth(stage):
    for _ in range(100):
        stage.see(healthy(), after=MINUTE)
        stage.see(sites(stuck()), after=MINUTE)
    assert len(stage.post.replies) <= 8
    assert "✅" not in stage.post.thread[-1]
    stage.see(healthy(), after=MINUTE)
    stage.wait(HOUR)
    assert stage.post.thread[-1].startswith("✅")
    assert not stage.state.incidents


@pytest.mark.parametrize("commits", [False, True])
def test_three_hour_stall(commits):
    stage = Stage(owner="S0ONCALL", escalate_to="U0LEAD")
    for attempt in range(1, 201):
        revision = f"{attempt // 5 * commits:040x}"
        finding = hook_failure(attempt, 200, excerpt=f"12:{attempt} {HEADLINE}")
        stage.see(sites(stuck(finding, wanted_revisions=(revision,))), after=27)
        if attempt < 200:
            stage.see(sites(moving(revision) if attempt % 5 == 0 else stuck(finding, health="Missing")), after=27)
        if attempt % 50 == 0:
            stage.restart()
            stage.check()
    stage.wait(START + 3 * HOUR - stage.now)
    assert "gave up after 200 attempts" in stage.post.text
    assert 3 <= len(stage.post.replies) <= 8
    assert not any(reply.broadcast for reply in stage.post.replies)
