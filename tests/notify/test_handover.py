"""What the engine makes of assign, unack, note, escalate and close."""

import pytest

from bot.model.base import Kind
from bot.model.causes import Cause
from bot.model.report import BlindSpot
from bot.model.world import Coverage
from bot.notify.records import Phase, TimelineKind
from tests.notify.reports import (
    FIX,
    START,
    done,
    down,
    fault,
    healthy,
    held,
    hook_failure,
    mixed,
    odd,
    rollout,
    sites,
    stuck,
    unseen,
    waiting,
)
from tests.notify.stage import DAY, HOUR, MINUTE, Stage
from tests.notify.test_paging import OVERTAKEN, OWNER


@pytest.fixture
def stage():
    stage = Stage(owner=OWNER, escalate_to="U0LEAD")
    stage.see(sites(stuck()))
    stage.wait(MINUTE)
    return stage


def done_by_people(stage):
    return [f"{entry.user} {entry.text}" for entry in stage.incident.timeline if entry.user]


def test_an_assignee_is_mentioned_once_and_shown_on_the_alert(stage):
    stage.ack()
    stage.wait(1)
    stage.hand_over(TimelineKind.ASSIGNED, to="bob")
    stage.restart()
    stage.wait(DAY)
    (reply,) = stage.post.replies
    assert (reply.mentions, stage.post.mentions) == (["U0BOB"], ["U0BOB"])
    stage.ack()
    assert done_by_people(stage) == ["alice took it.", "alice assigned it to bob.", "alice took over from bob."]


def test_after_an_unack_the_owner_is_paged_as_for_a_new_fault(stage):
    stage.wait(15 * MINUTE)
    stage.ack()
    stage.wait(5 * HOUR)
    stage.hand_over(TimelineKind.UNACKED)
    assert "alice gave it up. Nobody has it now." in stage.post.thread[-1]
    assert "ack" in stage.post.buttons
    stage.wait(10 * MINUTE)
    assert [reply.mentions for reply in stage.post.replies] == [[OWNER], [], [OWNER]]


def test_notes_and_an_escalation_get_through_a_snooze(stage):
    stage.snooze(2 * HOUR)
    stage.hand_over(TimelineKind.NOTE, "the DBA is cleaning up")
    stage.hand_over(TimelineKind.ESCALATED)
    stage.wait(DAY)
    note, escalation, *later = stage.post.replies
    assert note.text.startswith("📝 alice noted: the DBA is cleaning up")
    assert escalation.text.startswith("📣 alice escalated it.")
    assert escalation.mentions == ["U0LEAD"]
    assert not any("U0LEAD" in reply.mentions for reply in later)


def test_one_request_for_a_shared_message_is_one_reply():
    stage = Stage()
    stage.see(*(sites(stuck(fault(shared="registry quay.io")), name=f"set-{n}") for n in range(9)))
    stage.hand_over(TimelineKind.ASSIGNED, to="bob")
    (reply,) = stage.post.replies
    assert (reply.text.count("alice assigned it to bob."), reply.mentions) == (1, ["U0BOB"])


def test_a_long_timeline_never_loses_what_people_did(stage):
    for n in range(100):
        stage.see(healthy(), after=MINUTE)
        stage.see(sites(stuck()), after=MINUTE)
        if n == 30:
            stage.hand_over(TimelineKind.NOTE, "it is the disk")
    assert stage.incident.omitted
    assert done_by_people(stage) == ["alice noted: it is the disk"]


def test_a_closed_incident_stays_quiet_and_is_never_called_resolved(stage):
    stage.hand_over(TimelineKind.CLOSED, "false alarm")
    for second in (stuck(hook_failure(2)), unseen(), stuck(hook_failure(6))):
        stage.see(sites(second), after=DAY)
        stage.restart()
        stage.check(after=HOUR)
    assert stage.post.text.startswith("⚪ Closed: sites")
    stage.see(healthy())
    stage.wait(DAY)
    (reply,) = stage.post.thread
    assert "alice closed it: “false alarm”. No recovery was seen." in reply
    assert "esolved" not in stage.post.text
    assert (stage.incident.phase, stage.incident.archived) == (Phase.DISMISSED, True)
    stage.see(sites(stuck()))
    assert len(stage.posts) == 2


@pytest.mark.parametrize(
    "changed",
    [
        sites(stuck(fault(Cause.CRASH_LOOP))),
        sites(down(hook_failure())),
        rollout(stuck(), stuck(), waiting(), waiting()),
        sites(stuck(), findings=OVERTAKEN),
        sites(stuck(wanted_revisions=(FIX,), sync_started=START + DAY)),
    ],
    ids=["cause", "down", "tenant", "out of order", "commit"],
)
def test_a_closed_incident_reopens_in_its_message_when_it_changes(stage, changed):
    stage.hand_over(TimelineKind.CLOSED)
    stage.see(changed, after=2 * DAY)
    assert stage.post.text.startswith("🔴")
    assert "It has changed since it was closed." in stage.post.thread[-1]
    assert stage.post.replies[-1].broadcast
    stage.hand_over(TimelineKind.CLOSED)
    stage.see(changed, after=MINUTE)
    assert not stage.incident.open


def test_a_closed_outage_does_not_come_back_as_drift():
    stage = Stage()
    stage.see(rollout(down(), done()))
    stage.hand_over(TimelineKind.CLOSED)
    stage.check(after=DAY)
    assert not stage.incident.open


@pytest.mark.parametrize(
    ("state", "spots"),
    [
        (rollout(mixed()), ()),
        (rollout(odd()), ()),
        (rollout(held()), ()),
        (rollout(done()), (BlindSpot("prod-eu", Kind.POD, Coverage.STALE),)),
    ],
    ids=["drift", "notice", "hold", "blind"],
)
def test_every_kind_of_incident_can_be_closed(state, spots):
    stage = Stage()
    stage.see(state, blind_spots=spots)
    stage.check(after=5 * HOUR)
    stage.hand_over(TimelineKind.CLOSED)
    for _ in range(3):
        stage.check(after=DAY)
    assert "alice closed it." in stage.post.thread[-1]
    stage.see(rollout(done()))
    stage.wait(2 * DAY)
    assert stage.post.text.startswith("⚪ Closed")
    assert stage.incident.archived
