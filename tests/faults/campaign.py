"""Deals seeded faults to several installs, which go through theirs side by side."""

import contextlib
import math
import random
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from itertools import cycle
from pathlib import Path

from tests.faults.audit import Trial, Verdict, audit, audit_release, release_shown, repeated, resolved
from tests.faults.catalogue import Kind, Moment
from tests.faults.rig import Rig
from tests.faults.story import Story
from tests.lab.argocd import install_definitions
from tests.lab.cluster import Cluster
from tests.lab.slack.records import User
from tests.lab.slack.workspace import TEAM
from tests.lab.waiting import wait_until
from tests.releases.seen import alerts

STAGES = ("fail", "retry", "mend")
AIMS = ("alert", "alert", "card", "direct")  # the message whose call a fault meets, where a stage causes all three
_ALERT_WORDS = {"fail": "Job/setup", "retry": "attempt 4", "mend": "✅"}
_MARKS = {"fail": "🔴", "retry": "🔴", "mend": "✅"}
_SHOWN_WITHIN = 120  # after the fault has ended; a watch that went silent is given up only after a minute
_MENDED_WITHIN = 65


@dataclass(frozen=True)
class Lane:
    name: str
    replicated: bool
    faults: Sequence[Kind]  # one for each stage of each incident
    group: str = ""  # "Sentinel" or "Cluster", in place of a lone Redis

    @property
    def sets(self) -> list[str]:
        return [f"{self.name}-set{number}" for number in range(len(self.faults) // len(STAGES))]


@dataclass
class Outcome:
    verdict: Verdict = field(default_factory=Verdict)
    done: list[Kind] = field(default_factory=list)
    incidents: int = 0
    failovers: list[float] = field(default_factory=list)
    broken: list[str] = field(default_factory=list)  # faults that could not be done as planned, and crashes


def deal(kinds: Sequence[Kind], faults: int, lanes: int, seed: int) -> list[Lane]:
    """Deals from a shuffled deck for each stage, so every kind meets every stage. Every sixth install is on SQLite.

    Sentinel and Cluster each get one more install, which meets only their faults.
    """
    chance, incidents = random.Random(seed), math.ceil(faults / lanes / len(STAGES))

    def deck(cards, stage):
        if stage == STAGES[0]:  # Whatever its weight, each kind comes at least once.
            yield from chance.sample(cards, len(cards))
        while True:
            yield from (kind for kind in chance.sample(cards, len(cards)) if chance.random() < kind.weight)

    def on_group(group: str) -> Lane:
        own = [deck([kind for kind in of_groups if kind.group == group], stage) for stage in STAGES]
        return Lane(group.lower(), True, [next(cards) for _ in range(incidents) for cards in own], group)

    kinds, of_groups = [kind for kind in kinds if not kind.group], [kind for kind in kinds if kind.group]
    simple = [kind for kind in kinds if not kind.needs_redis]
    decks = {both: [deck(list(kinds) if both else simple, stage) for stage in STAGES] for both in (True, False)}
    replicated = [number % 6 != 5 or not simple for number in range(lanes if kinds else 0)]
    return [
        Lane(f"lane{number}", both, [next(cards) for _ in range(incidents) for cards in decks[both]])
        for number, both in enumerate(replicated)
    ] + [on_group(group) for group in sorted({kind.group for kind in of_groups})]


def run(
    lanes: Sequence[Lane],
    seed: int,
    *,
    sabotage: str | None = None,
    logs: Path | None = None,
    tell: Callable[[str], None] = print,
    aims: Sequence[str] = AIMS,
) -> Outcome:
    outcome = Outcome()
    with Cluster("faults") as cluster, contextlib.ExitStack() as rigs, ThreadPoolExecutor(len(lanes)) as pool:
        install_definitions(cluster)

        def play(lane: Lane, rig: Rig) -> None:
            try:
                _play(rig, lane, [Story(cluster, name, lane.name) for name in lane.sets], seed, outcome, tell, aims)
            finally:
                for number, bot in enumerate(rig.bots):
                    bot.stop()
                    if logs:
                        (logs / f"{lane.name}-{number}.log").write_text(bot.output)

        # One at a time: a fork in another thread would hold, for a moment, a port that was just found free.
        built = [
            rigs.enter_context(
                Rig(cluster, lane.name, lane.sets, replicated=lane.replicated, group=lane.group, sabotage=sabotage)
            )
            for lane in lanes
        ]
        for lane, played in [(lane, pool.submit(play, lane, rig)) for lane, rig in zip(lanes, built, strict=True)]:
            if error := played.exception():
                outcome.broken.append(f"{lane.name} was given up: {error!r}")
    return outcome


def _play(rig: Rig, lane: Lane, stories: list[Story], seed: int, outcome: Outcome, tell, aims) -> None:
    trials = [Trial(story.name, follower=f"U0FOLLOWER{number}") for number, story in enumerate(stories)]
    must_follow = True
    rig.heal()
    for number, (kind, stage) in enumerate(zip(lane.faults, cycle(STAGES))):
        story, trial = stories[number // len(STAGES)], trials[number // len(STAGES)]
        rig.await_calm()
        if stage == STAGES[0] and must_follow:
            _follow(rig, trials[number // len(STAGES) :])
        must_follow = kind.forgets or (must_follow and stage != STAGES[0])
        aim = random.Random(f"{seed} {lane.name} {number} aim").choice(aims)
        aim = "alert" if stage == "retry" or (aim == "direct" and trial.forgotten) else aim
        moment = _moment(rig, random.Random(f"{seed} {lane.name} {number}"), story, trial, stage, aim)
        trial.faults.append((began := time.time(), kind))
        try:
            kind.do(moment)
            outcome.done.append(kind)
        except TimeoutError as error:
            outcome.broken.append(f"{story.name}, {stage}, {kind.name}: {error}")
        rig.heal()
        if not (shown := rig.slack.workspace.wait_for(lambda: _revive(rig) and moment.shown(), _SHOWN_WITHIN)):  # noqa: B023
            trial.unshown.append(f"{stage} after {kind.name}")
        _await_release(rig, trial, stage, outcome.verdict)
        took = f"{time.time() - began:.0f} s" if shown else "NOT SHOWN"
        tell(
            f"{time.strftime('%H:%M:%S', time.localtime(began))} {story.name:12} {stage:5} {aim:6} {kind.name}: {took}"
        )

    rig.await_calm()
    slack = rig.slack

    def tidy(trial: Trial) -> bool:
        doubled = len(slack.direct_messages(trial.follower)) > len(set(_MARKS.values()))
        # A leader that lacks the last writes shows the card as running, until it has seen the end for itself.
        ended = resolved(slack, trial.name) and all(release_shown(slack, trial, "✅"))
        return ended and not repeated(slack, trial.name) and not doubled

    slack.workspace.wait_for(lambda: all(map(tidy, trials)), _MENDED_WITHIN)
    for trial in trials:
        audit(slack, trial, outcome.verdict)
        audit_release(slack, trial, outcome.verdict)
    outcome.incidents += len(trials)
    outcome.failovers += rig.failovers
    outcome.broken += [f"{lane.name}: unexpected message: {m.notification}" for m in slack.messages("rollouts")]
    outcome.broken += [f"{lane.name}: a traceback in the log" for bot in rig.bots if "Traceback" in bot.output]


def _follow(rig: Rig, trials: Sequence[Trial]) -> None:
    """Each set has a follower of its own. The bot may have no socket just now, or may not yet have seen the set."""

    def accepted(trial: Trial) -> bool:
        request = rig.slack.connections and rig.slack.command(f"follow {trial.name}", user=trial.follower)
        with contextlib.suppress(TimeoutError):
            return bool(request) and "You follow" in request.answer(timeout=5).plain
        return False

    for trial in trials:
        rig.slack.workspace.users[trial.follower] = User(trial.follower, trial.follower.lower(), TEAM)
        wait_until(partial(accepted, trial), f"{trial.name} to be followed", timeout=240, every=0.5)


def _await_release(rig: Rig, trial: Trial, stage: str, verdict: Verdict) -> None:
    """The audit finds what is missing at the end. Only here can it be seen that a card never said "stuck"."""
    shown = partial(release_shown, rig.slack, trial, _MARKS[stage])
    rig.slack.workspace.wait_for(lambda: _revive(rig) and all(shown()), _SHOWN_WITHIN)
    if stage != "mend" and not shown()[0]:
        verdict.lost_cards.append(f"{trial.name}: no card shows that it is stuck, after {trial.faults[-1][1].name}")


def _revive(rig: Rig) -> bool:
    """A process may give up while what it needs is away."""
    for bot in rig.bots:
        bot.launch()
    return True


def _moment(rig: Rig, chance: random.Random, story: Story, trial: Trial, stage: str, aim: str) -> Moment:
    slack, channel = rig.slack, rig.slack.channel(story.name).id
    call = {"fail": "post", "retry": "edit", "mend": chance.choice(["edit", "reply", "reply"])}[stage]
    words = _ALERT_WORDS[stage]
    target = channel
    if aim == "card":
        call, words = ("post", "What changed") if stage == "fail" else ("edit", "serves on all")
    elif aim == "direct":
        call, words, target = "post", _MARKS[stage], slack.direct_channel(trial.follower)

    def change() -> None:
        if stage == "mend":
            trial.mended_at = time.time()
        getattr(story, stage)()

    def aimed_at(arguments: dict) -> bool:
        threaded = "thread_ts" in arguments
        fits = threaded == (call == "reply") and ("What changed" in str(arguments)) == (aim == "card")
        return arguments.get("channel") == target and fits and words in str(arguments)

    def shown() -> bool:
        if aim != "alert" and not all(release_shown(slack, trial, _MARKS[stage])):
            return False
        if stage == "mend":
            return resolved(slack, channel)
        return any(_ALERT_WORDS[stage] in message.plain for message in alerts(slack, channel))

    return Moment(rig, chance, change, "chat.update" if call == "edit" else "chat.postMessage", aimed_at, shown)
