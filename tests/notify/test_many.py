"""Many tenants or sets at once, the first start, and growth."""

import msgspec
import pytest

from bot.model.causes import Cause
from bot.notify.dispatch.restore import marker, rebuild
from bot.notify.engine import Engine
from bot.notify.state import NotifyState
from tests.notify.reports import (
    FIX,
    HEADLINE,
    START,
    done,
    down,
    fault,
    healthy,
    hook_failure,
    mixed,
    moving,
    odd,
    rollout,
    sites,
    stuck,
    waiting,
)
from tests.notify.stage import DAY, HOUR, MINUTE, Stage

GIT_DOWN = fault(Cause.REPOSITORY_UNREACHABLE, "Git does not answer.", shared="repository git.example.org")
CAUSES = list(Cause)[:25]
FINDINGS = {
    "the same hook": lambda n: hook_failure(),
    "one outside cause": lambda n: GIT_DOWN,
    "different causes": lambda n: fault(CAUSES[n % 25], f"Trouble {n}."),
    "different outside causes": lambda n: fault(shared=f"registry {n % 40}"),
}


def several(count, second, first=0):
    return [sites(second, name=f"set-{n:03d}") for n in range(first, first + count)]


@pytest.mark.parametrize("finding", FINDINGS.values(), ids=FINDINGS)
@pytest.mark.parametrize("sets", [1, 10, 500])
@pytest.mark.parametrize("waves", [1, 8])
def test_500_tenants_failing_at_once_are_all_counted_in_at_most_ten_messages(finding, sets, waves):
    stage, size = Stage(), 500 // sets
    states = [rollout([moving()] * size, name=f"set-{n:03d}") for n in range(sets)]
    before = 0
    for failed in [1, 2, 3, 4, 5, 6, 250, 500][-waves:]:
        for n in range(before // size, (failed - 1) // size + 1):
            tenants = [stuck(finding(i)) if i < failed else moving() for i in range(n * size, (n + 1) * size)]
            states[n] = rollout(tenants, name=f"set-{n:03d}")
        before = failed
        stage.see(*states, after=3)
        assert stage.posts[0].at == START + 3
    assert len(stage.posts) <= 5
    assert sum(len(post.replies) for post in stage.posts) == 0
    shown = [key for message in stage.state.messages.values() for key in message.incidents]
    assert sum(stage.incidents[key].situation.at_fault.count for key in shown) == 500
    assert all(len(post.text) < 1500 for post in stage.posts)


def test_a_message_counts_the_tenants_that_it_does_not_name():
    stage = Stage()
    stage.see(rollout([stuck()] * 300, [waiting()] * 200))
    assert "tenant-000 and 299 more" in stage.post.document.gist
    assert "The same for 299 more tenants (tenant-001, tenant-002, …)." in stage.post.text
    assert "300 tenants affected · 200 waiting" in stage.post.text


def test_a_few_unrelated_faults_get_a_full_message_each():
    stage = Stage()
    stage.see(*several(3, stuck()))
    assert [HEADLINE in post.text for post in stage.posts] == [True] * 3


def test_sets_with_one_outside_cause_share_a_message_from_first_to_last():
    stage = Stage()
    stage.see(*several(1, stuck(GIT_DOWN)))
    stage.see(*several(100, stuck(GIT_DOWN)), after=20 * MINUTE)
    assert "100 sets fail because of repository git.example.org" in stage.post.text
    assert "Also affected: set-001" in stage.post.thread[0]
    for mended in range(10, 101, 10):
        stage.see(*several(mended, done()), *several(100 - mended, stuck(GIT_DOWN), mended), after=10)
    assert stage.post.text.startswith("✅ Resolved: all 100")
    assert len(stage.post.replies) == 2
    assert "and 95 more" in stage.post.thread[-1]


def test_a_set_that_fails_for_its_own_reason_leaves_the_shared_message():
    stage = Stage()
    stage.see(*several(3, stuck(GIT_DOWN)))
    stage.see(*several(1, stuck()), *several(2, stuck(GIT_DOWN), 1), after=MINUTE)
    shared, own = stage.posts
    assert "2 sets fail" in shared.text
    assert "set-000 is stuck" in own.text
    assert HEADLINE in own.text


def test_a_shared_message_never_blames_a_cause_that_is_gone():
    stage = Stage()
    stage.see(*several(2, stuck(GIT_DOWN)))
    stage.see(*several(1, done()), *several(1, stuck(), 1), after=MINUTE)
    assert not any("because of" in post.text for post in stage.posts)
    assert HEADLINE in stage.posts[-1].text


def test_a_burst_has_one_reminder_and_one_mention_for_all():
    stage = Stage(owner="S0ONCALL")
    stage.see(*several(50, stuck()))
    for spent in range(10, 51, 10):
        stage.see(*several(spent, stuck(hook_failure(6))), *several(50 - spent, stuck(), spent), after=10)
    stage.wait(45 * MINUTE)
    assert [reply.mentions for reply in stage.post.replies] == [["S0ONCALL"], [], []]
    assert "taken by nobody: 50 incidents" in stage.post.thread[-1]
    stage.ack()
    stage.wait(DAY)
    assert len(stage.post.replies) == 3
    assert stage.post.mentions == ["U0ALICE"]


def test_another_owner_is_mentioned_when_its_set_in_a_burst_goes_down():
    stage = Stage(owner="S0ONCALL", owners={"web": "S0WEB"})
    stage.see(*several(9, down()))
    stage.see(*several(9, down()), sites(down(), annotations={"owner": "web"}), after=10)
    assert stage.post.mentions == ["S0ONCALL"]
    assert [reply.mentions for reply in stage.post.replies] == [["S0WEB"]]


def test_a_fault_after_a_burst_gets_its_own_message():
    stage = Stage()
    stage.see(*several(50, stuck()))
    stage.see(*several(51, stuck()), after=3 * MINUTE)
    assert "set-050 is stuck" in stage.posts[1].text


def test_notices_cannot_crowd_out_an_alarm():
    stage = Stage()
    for count in range(1, 9):
        stage.see(*several(count, odd()), after=10)
    stage.see(*several(8, odd()), sites(stuck()), after=5 * MINUTE)
    assert len(stage.posts) == 4
    assert "sites is stuck" in stage.posts[-1].text


def test_a_single_stall_at_the_first_start_gets_the_full_message_and_no_reminders():
    stage = Stage(first_start=True)
    stage.see(sets_visible=False)
    assert stage.state.started is None
    stage.see(sites(stuck()), healthy(name="shops"), after=5)
    stage.wait(DAY)
    for words in ("sites is stuck at step 2 of 4", HEADLINE, "Waiting: tenant-c", "Next:"):
        assert words in stage.post.text
    assert not stage.post.replies
    stage.see(sites(stuck(fault())), healthy(name="shops"))
    stage.wait(31 * MINUTE)
    assert "Nobody has taken it" in stage.post.thread[-1]


def test_what_was_there_at_the_first_start_gets_one_summary_and_no_reminders():
    stage = Stage(first_start=True, owner="S0ONCALL")
    stage.see(*several(3, stuck(hook_failure(6))), sites(down()), rollout(odd(), name="x"), rollout(mixed(), name="y"))
    stage.restart()
    stage.check(after=HOUR)
    stage.wait(2 * DAY)
    assert "6 problems from before" in stage.post.text
    assert (stage.post.replies, stage.post.mentions) == ([], [])


def test_an_old_problem_that_changes_gets_its_own_message():
    stage = Stage(first_start=True)
    stage.see(*several(3, stuck()))
    stage.see(*several(1, stuck(fault())), *several(2, stuck(), 1), after=HOUR)
    stage.wait(31 * MINUTE)
    summary, own = stage.posts
    assert "2 problems from before" in summary.text
    assert "set-000 is stuck" in own.text
    assert (len(summary.replies), len(own.replies)) == (0, 1)


def test_an_old_fault_in_a_cluster_that_is_listed_late_joins_the_summary_but_a_new_one_does_not():
    stage = Stage(first_start=True)
    old = several(2, stuck())
    stage.see(*old)
    stage.see(*old, sites(stuck(), name="late", since=START - HOUR), sites(stuck(), since=START + 5), after=10)
    assert "3 problems from before" in stage.posts[0].text
    assert "sites is stuck" in stage.posts[1].text


def test_thirty_days_of_incidents_leave_nothing_behind_in_the_ledger():
    stage = Stage()
    for day in range(30):
        name = f"set-{day}"
        for state in (sites(stuck(), name=name), sites(moving(FIX), name=name), healthy(name=name)):
            stage.see(state, after=HOUR)
        stage.check(after=21 * HOUR)
        assert (stage.state.incidents, stage.state.messages, len(stage.state.histories)) == ({}, {}, 4)
    assert len(stage.posts) == len(stage.incidents) == 30
    assert all(incident.archived for incident in stage.incidents.values())


def test_an_incident_that_churns_for_thirty_days_stays_small():
    stage = Stage()
    for n in range(720):
        stage.see(sites(stuck(hook_failure(n, None))), after=HOUR / 2)
        stage.see(sites(moving(f"{n:040x}", synced_by="alice", sync_started=stage.now)), after=HOUR / 2)
    assert len(msgspec.json.encode(stage.state)) < 25_000
    assert len(stage.post.replies) < 30 * 14


def lose_the_store(stage):
    markers = [marker(m, [stage.incidents[key] for key in m.incidents]) for m in stage.state.messages.values()]
    assert all(len(text) <= 2500 and HEADLINE not in text for text in markers)
    stage.state, stage.engine = NotifyState(), Engine(stage.options)
    stage.state.apply(rebuild([*markers, "not a marker", "[99]"], stage.now))
    for post in stage.posts:
        post.document = None  # What a message showed is lost too, so one edit is due.


@pytest.mark.parametrize(
    "states", [several(1, stuck(hook_failure(6))), several(3, stuck(GIT_DOWN)), several(200, stuck())]
)
def test_a_lost_store_is_recalled_from_the_messages_with_nothing_said_twice(states):
    stage = Stage(owner="S0ONCALL")
    stage.see(*states)
    stage.ack()
    lose_the_store(stage)
    stage.see(*states, after=MINUTE)
    stage.wait(DAY)
    assert not stage.post.replies
    stage.see(*several(len(states), done()))
    assert stage.post.text.startswith("✅")
    assert len(stage.post.replies) == 1


def test_a_recalled_incident_still_needs_proof_from_all_its_tenants():
    stage = Stage()
    stage.see(rollout([stuck()] * 20))
    lose_the_store(stage)
    stage.see(rollout([done()] * 19 + [moving()]))
    assert stage.incident.open
    stage.see(rollout([done()] * 20))
    assert not stage.incident.open


def test_short_lived_tenants_leave_little_behind_even_without_version_checks():
    stage = Stage()
    for number in range(250):
        stage.see(rollout(stuck(), waiting(name=f"pr-{number}")), after=HOUR)
    assert len(stage.incident.waits) <= 100 and len(stage.state.histories) <= 26
