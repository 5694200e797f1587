"""Draws every kind of message on the stand-in's page, as wide as a phone: python -m tests.notify.gallery DIR"""

import sys
from pathlib import Path

from bot.model.base import Kind
from bot.model.causes import Cause
from bot.model.report import BlindSpot, Visibility
from bot.model.world import Coverage
from bot.notify.cards.listings import incident_list
from bot.notify.cards.stats import stats
from bot.notify.cards.timeline import timeline
from bot.notify.options import Route
from bot.notify.records import TimelineKind
from bot.slack.blocks import render
from tests.e2e.harness import Recording, running
from tests.lab.slack import ONCALL, SUPPORT, SlackStandIn, screenshot
from tests.notify.reports import (
    FIX,
    START,
    done,
    down,
    fault,
    held,
    hook_failure,
    mixed,
    moving,
    odd,
    rollout,
    stuck,
    waiting,
)
from tests.notify.stage import HOUR, MINUTE, Stage
from tests.releases.sets import Set
from tests.releases.stage import ReleaseStage

QUESTIONS = (
    *("status", "why tenant-b", "why tenant-c", "impact", "what changed", "roll back", "retry", "skip", "blocked"),
    *("versions", "versions tenant-b", "history tenant-b", "logs", "events", "compare", "incidents", "timeline"),
    *("stats", "runbook", "help", "why tenant-x", "akc", "ack", "mute tenant-b", "snooze 2h", "mutes"),
)
TIMEOUT = "dial tcp: i/o timeout"
GIT = fault(Cause.REPOSITORY_UNREACHABLE, "Argo CD cannot reach its repository.", shared="repository git.example.org",
            next_step="Check the Git host.", excerpt=TIMEOUT, headline=TIMEOUT)  # fmt: skip


def fleet(size, *second, rest=None, name="sites"):
    """Four steps, of which the second is made of these tenants in turn."""
    each = size // 4
    behind = [rest or waiting(labels={"team": "acme"})] * each
    return rollout([done()] * each, [second[n % len(second)] for n in range(each)], behind, behind, name=name)


def incident(path):
    """The real bot on the recorded incident, as docs/incident.png shows it."""
    links = {"argocd_url": "https://argocd.example.org", "runbook_url": "https://wiki.example.org/rollouts"}
    with running("hook-failed-1-before", owner=ONCALL, **links) as (cluster, slack, _):
        cluster.show(Recording("hook-failed-2-retrying"))
        slack.wait_for_message("is not writable")
        print(screenshot(slack, path, scale=2))


def answers(path, recording):
    """The answer to every command, from the real bot."""
    with running(Recording(recording).aged(10 * MINUTE), argocd_url="https://argocd.example.org") as (_, slack, _):
        slack.wait_for_message("Next:")
        for words in QUESTIONS:
            slack.command(words).answer()
        print(screenshot(slack, path, scale=1))


def story(size):
    stage = Stage(owner=ONCALL)
    stage.see(fleet(size, stuck()))
    stage.see(fleet(size, stuck(hook_failure(6))), after=5 * MINUTE)
    stage.see(fleet(size, moving(FIX)), after=HOUR)
    stage.see(fleet(size, stuck(wanted_revisions=(FIX,))), after=MINUTE)
    stage.see(fleet(size, done()), after=10 * MINUTE)
    stage.see(fleet(size, done(), rest=done()), after=4 * MINUTE)
    return stage


def alarms(size):
    stage = Stage(owner=ONCALL)
    remote = fleet(size, stuck(cluster="prod-eu", sight=Visibility.HUB_ONLY), name="remote")
    several = fleet(size, stuck(), down(), stuck(fault(Cause.CRASH_LOOP, "It crashes.")), stuck(GIT), moving())
    stage.see(several, remote, fleet(size, stuck(), name="shops"))
    stage.see(several, remote, fleet(size, moving(FIX), name="shops"), after=MINUTE)
    return stage


def calm(size):
    stage = Stage(
        remind_after=0, escalate_after=0, routes=(Route(channel="#acme", labels={"team": "*"}, tenant_team=True),)
    )
    states = fleet(size, held()), fleet(size, odd(), rest=done(), name="a"), fleet(size, mixed(), rest=done(), name="b")
    stage.see(*states, blind_spots=(BlindSpot("prod-eu", Kind.POD, Coverage.STALE),))
    stage.check(after=5 * HOUR)
    stage.digest()
    return stage


def many(size):
    stage = Stage(first_start=True, owner=ONCALL)
    kinds = [stuck(), down(), stuck(fault(Cause.CRASH_LOOP, "It crashes.")), stuck(hook_failure(6))]
    old = [fleet(4, kinds[n % 4], name=f"old-{n}") for n in range(size)]
    git = [fleet(4, stuck(GIT), name=f"shop-{n}") for n in range(size)]
    burst = [fleet(4, kinds[n % 4], name=f"blog-{n}") for n in range(size + 1)]
    stage.see(*old)
    stage.see(*old, *git, *burst, after=HOUR)
    stage.see(*old, fleet(4, done(), name="shop-0"), *git[1:], *burst, after=20 * MINUTE)
    stage.wait(11 * MINUTE)
    return stage


def night():
    """A page, hand-overs, an ack that lapses, a later step that ran, and a close."""
    stage = Stage(owner=ONCALL, escalate_to=SUPPORT)
    stage.see(fleet(4, stuck(hook_failure(2, None))))
    stage.wait(12 * MINUTE)
    stage.ack()
    stage.hand_over(TimelineKind.NOTE, "duplicate invoice rows, the DBA is cleaning up")
    stage.wait(MINUTE)
    stage.hand_over(TimelineKind.ASSIGNED, to="support")
    ahead = done(sync_started=stage.now)
    stage.see(fleet(4, stuck(hook_failure(4, None), sync_started=START), rest=ahead), after=MINUTE)
    stage.hand_over(TimelineKind.ESCALATED)
    stage.wait(MINUTE)
    stage.hand_over(TimelineKind.CLOSED, "known, fix in the morning")
    return stage


def flapping():
    stage = Stage(owner=ONCALL)
    for _ in range(5):
        stage.see(fleet(4, done(), rest=done()), after=5 * MINUTE)
        stage.see(fleet(4, down()), after=20 * MINUTE)
    return stage


def review(stage):
    incidents, names = list(stage.incidents.values()), {tenant.key: tenant.name for tenant in stage.report.tenants()}
    remarks = dict.fromkeys(stage.incidents, "tenant-c waited.")
    return [
        [timeline(incidents[0], "tenant-c waited.")],
        [incident_list(incidents, stage.now, closed=True, remarks=remarks)],
        [stats(incidents, "in sites in the last 30 d", names, "incidents closed")],
    ]


def releases(size):
    """Cards in each state, and what their followers get."""
    stage, names = ReleaseStage(release_cards=True), [f"tenant-{number}" for number in range(size)]
    steps = names[:1], names[1 : size // 2], names[size // 2 : -1], names[-1:]
    described = {"commit_subject": "Move settings into the code volume"}
    for number, name in enumerate(("moving", "stuck", "fixed", "reverted", "superseded")):
        one = Set(stage, *steps, name=name, **described).show(70)
        stage.follow(name=name)
        one.commit(str(number) * 40, "1.1.0").roll(steps[0]).begin(steps[1])
        if name == "moving":
            one.finish(steps[1]).begin(steps[2]).finish(steps[2][: size // 5])
        elif name == "superseded":
            one.finish(steps[1]).commit("f" * 40, "1.2.0").roll()
        else:
            one.fail(steps[1]).show(10)
        if name in ("fixed", "reverted"):
            one.commit("e" * 40, "1.1.1" if name == "fixed" else "1.0.0").roll(*steps[: 4 if name == "fixed" else 1])
    shops = [Set(stage, "a", "b", name=f"shop-{number}", **described) for number in range(size)]
    shops[0].show(70)
    with stage.unseen():
        for one in shops:
            one.commit("9" * 40, "4.2.0", after=0).begin("a", after=0)
    shops[0].roll()
    shops[1].fail("a").show(10)
    return [[sent.document] for sent in (*stage.cards, *stage.direct)]


def good_day():
    """The card of a release that is through, and that of the next, as docs/release.png shows them."""
    stage, names = ReleaseStage(release_cards=True), [f"tenant-{number}" for number in range(50)]
    steps = names[:5], names[5:20], names[20:]
    sites = Set(stage, *steps).show(70)
    for commit, version, seconds in (("41ebc4f", "1.0.1", 230), ("1bab5cb", "1.0.2", 350), ("4343c20", "1.0.3", 290)):
        sites.commit(commit.ljust(40, "0"), version, after=HOUR).roll(after=seconds)
    sites.commit("987aedc".ljust(40, "0"), "1.1.0", after=HOUR).roll(*steps[:2], after=230)
    sites.begin(steps[2]).finish(steps[2][:11]).show(MINUTE)
    return [[sent.document] for sent in stage.cards[-2:]]


def draw(path, threads, scale=1):
    with SlackStandIn() as slack:
        client = slack.client()
        for first, *replies in threads:
            parent = client.chat_postMessage(channel=slack.channel_id, **render(first))
            for reply in replies:
                client.chat_postMessage(channel=slack.channel_id, thread_ts=parent["ts"], **render(reply))
        print(screenshot(slack, path, scale=scale))


def threads_of(stage):
    return [[said.document for said in (post, *post.replies)] for post in stage.posts]


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    incident(folder / "incident.png")
    draw(folder / "release.png", good_day(), scale=2)
    for recording in ("hook-failed-3-failed", "available-but-dead"):
        answers(folder / f"answers-{recording}.png", recording)
    for play in (night, flapping):
        stage = play()
        draw(folder / f"{play.__name__}.png", [*threads_of(stage), *review(stage)])
    for size in (4, 500):
        draw(folder / f"releases-{size}.png", releases(min(size, 50)))
        for play in (story, alarms, calm, many):
            stage = play(size)
            threads = threads_of(stage)
            if play is story:
                threads.append([timeline(stage.incident)])
            if play is alarms:
                threads.append([incident_list(stage.incidents.values(), stage.now)])
            draw(folder / f"{play.__name__}-{size}.png", threads)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
