"""Seeded random reports, with hostile text, in random order."""

import random

import pytest
from msgspec.structs import replace

from bot.model.base import HUB, Kind
from bot.model.causes import Cause
from bot.model.report import BlindSpot, Finding, Progress, Retry, Severity, State, Verdict, Visibility
from bot.model.world import Coverage
from bot.notify.cards.listings import incident_list, mute_list
from bot.notify.cards.timeline import timeline
from bot.notify.dispatch.restore import marker
from bot.notify.engine import Engine
from bot.notify.incidents.lifecycle import is_quiet
from bot.notify.records import MuteScope, Phase, TimelineKind, Topic
from bot.slack.blocks import render, render_plain
from tests.lab.slack.blocks import block_problems
from tests.notify.reports import START, done, rollout, tenant
from tests.notify.stage import DAY, HOUR, MINUTE, Stage

pytestmark = pytest.mark.io

TEXTS = [
    "",
    "plain",
    "<!channel> <@U1> @here",
    "```*_~`",
    "&<>" * 1500,
    "🔥" * 4000,
    "a\nb\n" * 500,
    "x" * 20_000,
    "\0‮",
]
HAND_OVERS = [TimelineKind(name) for name in ("assigned", "unacked", "note", "escalated", "closed")]


def any_finding(rng):
    def text():
        return rng.choice(TEXTS)

    retry = rng.choice([None, Retry(2, 6, True), Retry(6, 6), Retry(9, None, True)])
    return Finding(rng.choice(list(Cause)[:6]), rng.choice([*Severity, Severity.FAULT]), text(), text(), text(),
                   excerpt=text(), headline=text(), command=text(), retry=retry, shared=rng.choice(["", "", text()]),
                   since=rng.choice([None, START - DAY, START + 99 * DAY]), log_pending=rng.random() < 0.2)  # fmt: skip


def any_tenant(rng):
    if rng.random() < 0.5:
        return done()
    serving = tuple((rng.choice(TEXTS), rng.randint(1, 3)) for _ in range(rng.randint(0, 4)))
    one = tenant(rng.choice(list(Progress)), rng.choice(list(Verdict)), serving)
    return replace(
        one,
        findings=tuple(any_finding(rng) for _ in range(rng.choice([0, 0, 1, 2]))),
        workloads=rng.choice([(), one.workloads]),
        sight=rng.choice([*Visibility, Visibility.FULL, Visibility.FULL]),
        cluster=rng.choice([HUB, "", "c" * 253]),
        activity=rng.choice(TEXTS),
        commit_subject=rng.choice(TEXTS),
        wanted_revisions=rng.choice([(), ("1",), ("2", "3")]),
        synced_by=rng.choice(TEXTS[:3]),
        sync_started=rng.choice([None, START + rng.randrange(DAY)]),
        annotations={
            f"stepwatch.io/{rng.choice(['channel', 'owner', 'tenant-channel'])}": rng.choice([*TEXTS, "team"])
        },
    )


def any_rollout(rng, name):
    steps = [[any_tenant(rng)] * rng.choice([1, 1, 1, 2, 40]) for _ in range(rng.randint(0, 4))]
    one = rollout(*steps, name=name, findings=tuple(any_finding(rng) for _ in range(rng.random() < 0.1)))
    return replace(one, state=rng.choice([one.state, one.state, *State]), since=rng.choice([None, START]))


def fits_slack(document):
    message = render(document)
    assert block_problems(message["blocks"]) == []
    assert 0 < len(message["text"]) <= 4000
    assert len(render_plain(document)["text"]) <= 4000
    assert "<!channel" not in message["text"]


def play(seed, on_send=None):
    """Yields the stage after each of thirty random reports."""
    rng = random.Random(seed)
    stage = Stage(first_start=seed % 2, on_send=on_send, owner="S0ONCALL", tenant_channels=("team",),
                  channels=("plain",), argocd_url="https://argocd.example.org")  # fmt: skip
    names = [f"{n}-{'s' * rng.choice([1, 240])}" for n in range(rng.choice([1, 2, 12]))]
    sets = {}
    for _ in range(30):
        for name in rng.sample(names, rng.choice([1, len(names)])):
            sets[name] = rng.choice([any_rollout(rng, name)] * 6 + [rollout(done(), done(), name=name), None])
        spots = tuple(BlindSpot(HUB, Kind.POD, rng.choice(list(Coverage))) for _ in range(rng.random() < 0.2))
        after = rng.choice([1, MINUTE, 20 * MINUTE, 5 * HOUR])
        stage.see(*filter(None, sets.values()), after=after, blind_spots=spots, sets_visible=rng.random() < 0.9)
        if rng.random() < 0.1:
            stage.mute(MuteScope.SET, f"ApplicationSet/argocd/{rng.choice(names)}", HOUR, rng.choice(TEXTS))
        if rng.random() < 0.15:
            what = rng.choice(HAND_OVERS)
            stage.hand_over(what, rng.choice(TEXTS)[:500], to="bob")
        rng.choice([stage.check] * 5 + [stage.restart, stage.digest, stage.ack, stage.consider])()
        yield stage


@pytest.mark.parametrize("seed", range(8))
def test_any_report_renders_within_slacks_limits(seed):
    *_, stage = play(seed, lambda entry, document: fits_slack(document))
    assert stage.posts
    for incident in stage.incidents.values():
        fits_slack(timeline(incident))
    for closed in (False, True):
        fits_slack(incident_list(stage.incidents.values(), stage.now, closed=closed))
    fits_slack(mute_list(stage.state.mutes.values(), START))
    for message in stage.state.messages.values():
        assert len(marker(message, [stage.incidents[key] for key in message.incidents]).encode()) <= 2500


@pytest.mark.parametrize("seed", range(100, 115))
def test_any_timeline_keeps_the_promises(seed):
    for stage in play(seed):
        live = stage.state.incidents.values()
        alarms = [i.rollout for i in live if i.open and not i.calm]
        assert len(alarms) == len(set(alarms))
        shown = {key for message in stage.state.messages.values() for key in message.incidents}
        faults = {i.rollout: i for i in live if i.open and i.topic is Topic.FAULT}
        for one in stage.report.rollouts:
            closed_by_hand = any(i.rollout == one.key and i.topic is Topic.FAULT and is_quiet(i) for i in live)
            if any(finding.severity is Severity.FAULT for finding in one.findings) and not closed_by_hand:
                assert faults[one.key].phase is Phase.ACTIVE
                assert faults[one.key].id in shown or faults[one.key].mute
        # What the engine remembers of earlier reports changes no decision, and a report is worked off in one go.
        afresh = Engine(stage.options).consider(stage.state, stage.report, stage.now)
        assert (afresh.outbox, afresh.histories) == ([], {})
    stage.see()
    stage.wait(3 * DAY)
    stage.check()
    assert (stage.state.incidents, stage.state.messages, stage.state.histories) == ({}, {}, {})
